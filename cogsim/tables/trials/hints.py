"""Summary sentences on patterns that may be either a mistake or part of the design."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress

import numpy as np

from cogsim.tables.numerals import MISSING_MARKERS
from cogsim.tables.roles import normalize_column_name
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.trials.canonical import TrialTable
from cogsim.tables.trials.columns import (
    LOOP_COUNTER_NAME,
    RESPONSE_NAME,
    find_unassigned_columns,
    list_unassigned_columns,
)
from cogsim.tables.trials.order_checks import MIN_COPY_LENGTH
from cogsim.tables.trials.participant_checks import (
    compute_participant_accuracies,
    suggest_response_columns,
)
from cogsim.tables.trials.response_errors import parse_accuracy
from cogsim.tables.trials.sections import MAX_PHASE_COUNT, PRACTICE_PHASE, TEST_PHASE
from cogsim.tables.trials.values import factorize_cells

_FEEDBACK_FLAG_NAME = re.compile(r"(.* )?(\w*feedback|fb)( .*)?|(is )?(test|train)(ing)?( trial)?")
_NEGATED_FLAG_NAME = re.compile(r"(.* )?(no|hide|omit|skip|without|test(ing)?)( .*)?|nofeedback")
_TEST_COMPONENT_NAME = re.compile(r"(.* )?(test|transfer|generali[sz]ation).*")
_BELOW_CHANCE_P = 0.005
_MIN_SHARED_ERRORS = 5
_FEEDBACK_PHRASE = "count as taught. If they were not"


def list_hints(trials: TrialTable) -> list[str]:
    """Return the sentences on phases, on responses that are not read, and on participants."""
    hints = [
        *_describe_test_and_practice_phases(trials),
        *_describe_feedback_flags(trials),
        *_describe_test_loops(trials),
    ]
    candidates = find_unassigned_columns(trials.table, trials.columns, RESPONSE_NAME)
    if keyword := suggest_response_columns(trials, candidates):
        hints.append(f"Another column seems to hold responses. To score them, give {keyword}.")
    if not trials.options.is_design:
        hints += _describe_suspect_participants(trials)
    return hints


def _describe_test_and_practice_phases(trials: TrialTable) -> Iterator[str]:
    """Yield a sentence on a test phase that has feedback, and on a practice phase that is read."""
    for column_index in list_unassigned_columns(trials.table, trials.columns):
        cells, name = trials.table.cells[column_index], trials.table.column_names[column_index]
        if not cells.has_text or len(cells.values) > MAX_PHASE_COUNT:
            continue
        factor = factorize_cells(cells)
        for pattern, rows, keyword, problem in (
            (TEST_PHASE, trials.has_feedback, "feedback_if", _FEEDBACK_PHRASE),
            (PRACTICE_PHASE, trials.is_active, "include", "are read. To leave them out"),
        ):
            if not any(map(pattern.fullmatch, factor.texts)):
                continue
            texts = sorted(filter(None, factor.list_distinct_texts(rows)))
            matches = list(filter(pattern.fullmatch, texts))
            if matches and (other_texts := [text for text in texts if text not in matches]):
                remedy = trials.options.format_merged_keyword(keyword, {name: other_texts})
                phases = format_truncated_list(matches)
                yield f"Rows whose {name!r} is {phases} {problem}, give {remedy}."


def _describe_feedback_flags(trials: TrialTable) -> Iterator[str]:
    """Yield a sentence on feedback rows that a column such as `show_feedback` marks as hidden."""
    table, rows = trials.table, trials.has_feedback
    for column_index in find_unassigned_columns(table, trials.columns, _FEEDBACK_FLAG_NAME):
        factor, name = factorize_cells(table.cells[column_index]), table.column_names[column_index]
        texts = factor.list_distinct_texts(rows)
        if set(flags := parse_accuracy(texts)) != {True, False}:
            continue
        is_negated = bool(_NEGATED_FLAG_NAME.fullmatch(normalize_column_name(name)))
        visible_texts = list(compress(texts, (flag != is_negated for flag in flags)))
        is_hidden = rows & ~factor.match_texts(visible_texts)
        # A flag that equals the accuracy records which feedback was shown, and not whether any was.
        if (is_hidden != trials.is_error)[trials.has_response].any() or not trials.is_error.any():
            remedy = trials.options.format_merged_keyword("feedback_if", {name: visible_texts})
            hidden_texts = format_truncated_list(
                [text for text in texts if text not in visible_texts]
            )
            yield f"Rows whose {name!r} is {hidden_texts} {_FEEDBACK_PHRASE}, give {remedy}."


def _describe_test_loops(trials: TrialTable) -> Iterator[str]:
    """Yield a sentence on feedback rows with a value in a loop or response named like a test."""
    table = trials.table
    # A response is blank after a timeout, so a loop's counter selects the test more exactly.
    for columns in (
        find_unassigned_columns(table, trials.columns, LOOP_COUNTER_NAME),
        trials.columns.response,
    ):
        row_filter = {}
        for column_index in columns:
            name = table.column_names[column_index]
            if _TEST_COMPONENT_NAME.fullmatch(normalize_column_name(name)):
                factor = factorize_cells(table.cells[column_index])
                texts = factor.list_distinct_texts(trials.has_feedback)
                blanks = [text for text in texts if not text or text in MISSING_MARKERS]
                if 0 < len(blanks) < len(texts):
                    row_filter[name] = blanks
        if row_filter:
            remedy = trials.options.format_merged_keyword("feedback_if", row_filter)
            name_list = format_truncated_list(list(map(repr, row_filter)))
            yield f"Rows with {name_list} {_FEEDBACK_PHRASE}, give {remedy}."
            return


def _describe_suspect_participants(trials: TrialTable) -> Iterator[str]:
    """Yield sentences on participants who have no feedback, are below chance or are identical."""
    has_no_feedback = trials.count_by_participant(trials.has_feedback) == 0
    if has_no_feedback.any() and not has_no_feedback.all():
        names = list(compress(trials.participant_names, has_no_feedback))
        yield f"Participants with no feedback: {format_truncated_list(names)}."
    accuracies, is_low = compute_participant_accuracies(trials, _BELOW_CHANCE_P)
    if is_low.any():
        items = [
            f"{trials.participant_names[i]} ({accuracies[i]:.0%})" for i in np.flatnonzero(is_low)
        ]
        yield f"Far below chance, as with reversed keys: {format_truncated_list(items)}."
    if copies := [" = ".join(names) for names in _find_identical_participants(trials)]:
        yield f"Participants with identical trials and responses: {format_truncated_list(copies)}."


def _find_identical_participants(trials: TrialTable) -> Iterator[list[str]]:
    """Yield each group of participants with the same rows, unless that may be a coincidence."""
    counts = trials.count_by_participant(trials.is_error | trials.is_example)
    designs: dict[bytes, dict[bytes, list[int]]] = defaultdict(lambda: defaultdict(list))
    outcomes = np.column_stack([trials.feedback, trials.response, trials.asked])
    for index, (_, rows) in enumerate(trials.iterate_participants()):
        if rows.stop - rows.start >= MIN_COPY_LENGTH:
            designs[trials.stimuli[rows].tobytes()][outcomes[rows].tobytes()].append(index)
    for groups in designs.values():
        # In an order of trials that others share, a few errors may coincide.
        min_count = 1 if len(groups) == 1 else _MIN_SHARED_ERRORS
        for indices in groups.values():
            if len(indices) > 1 and counts[indices[0]] >= min_count:
                yield [str(trials.participant_names[index]) for index in indices]
