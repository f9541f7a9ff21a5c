"""Check that a row is one trial, and not one of the several screens that a trial showed."""

import re

import numpy as np

from cogsim.tables.keywords import format_keyword
from cogsim.tables.trials.canonical import TrialTable
from cogsim.tables.trials.columns import find_separating_filter
from cogsim.tables.trials.ordering import compute_diffs_within_groups, parse_counter_columns
from cogsim.tables.trials.values import TextFactor, factorize_cells

_MIN_PAIR_COUNT = 6
_MIN_PAIR_FRACTION = 0.8
"""The fraction of a participant's choices that must lie beside a row with the same stimulus."""
_SCREEN_COUNTER = re.compile("index|idx", re.IGNORECASE)
"""jsPsych's `trial_index` counts screens."""


def validate_row_kinds(trials: TrialTable) -> None:
    """Raise `CogsimError` if a row has both `asked` and a response or feedback."""
    for role, is_filled in (("response", trials.has_response), ("feedback", trials.has_feedback)):
        if (is_both := trials.is_example & is_filled).any():
            cause = (
                f"is of two kinds, since it has both `asked` and `{role}`. A row is an example "
                "that the person made, or else an item that the person was shown"
            )
            raise trials.table.build_error(cause, row_index=is_both.argmax())


def validate_one_row_per_trial(trials: TrialTable) -> None:
    """Raise `CogsimError` if most choices have an adjacent feedback row with the same stimulus."""
    rows = np.flatnonzero(trials.is_active)
    earlier_rows, later_rows = rows[:-1], rows[1:]
    is_pair = trials.participant_indices[earlier_rows] == trials.participant_indices[later_rows]
    is_pair &= (trials.stimuli[earlier_rows] == trials.stimuli[later_rows]).all(axis=1)
    is_pair &= trials.has_feedback[earlier_rows]
    is_study = trials.has_feedback & ~trials.has_response
    is_leak = is_pair & is_study[earlier_rows] & trials.has_response[later_rows]
    if is_leak.any():  # A study trial and its test have a trial number each.
        is_leak &= (
            trials.has_feedback[later_rows]
            | ~_flag_rows_with_increasing_counter(trials, rows)[earlier_rows]
        )
    is_repeat = is_pair & trials.has_response[earlier_rows] & is_study[later_rows]
    # Some programs copy the response into the row of the feedback screen as well.
    is_copy = (
        is_pair
        & trials.has_response[earlier_rows]
        & (trials.response[earlier_rows] == trials.response[later_rows])
    )
    is_copy &= ~np.append(False, is_copy[:-1]) & (not trials.options.is_design)
    choice_counts = trials.count_by_participant(trials.has_response)
    for choice_rows, extra_rows, choices_per_pair in (
        (later_rows[is_leak], earlier_rows[is_leak], 1),
        (earlier_rows[is_repeat], later_rows[is_repeat], 1),
        (earlier_rows[is_copy], later_rows[is_copy], 2),
    ):
        counts = np.bincount(trials.participant_indices[choice_rows], minlength=len(choice_counts))
        minimum = np.maximum(_MIN_PAIR_COUNT, _MIN_PAIR_FRACTION * choice_counts / choices_per_pair)
        if (is_affected := counts >= minimum).any():
            in_affected = is_affected[trials.participant_indices[choice_rows]]
            _raise_extra_screens_error_unless_confirmed(
                trials, choice_rows[in_affected], extra_rows[in_affected]
            )


def _flag_rows_with_increasing_counter(trials: TrialTable, row_indices: np.ndarray) -> np.ndarray:
    """Return, for each row, whether a counter increases over its participant's `row_indices`."""
    participant_indices = trials.participant_indices[row_indices]
    is_numbered = np.zeros(len(trials.feedback), bool)
    for column_index, values in parse_counter_columns(trials.table, trials.columns).items():
        if not _SCREEN_COUNTER.search(trials.table.column_names[column_index]):
            is_violation = (
                compute_diffs_within_groups(values[row_indices], participant_indices) <= 0
            ) | np.isnan(values[row_indices])
            violation_counts = np.bincount(
                participant_indices, is_violation, len(trials.participant_names)
            )
            is_numbered |= (violation_counts == 0)[trials.participant_indices]
    return is_numbered


def _list_extra_screens(trials: TrialTable, screens: TextFactor) -> list[str]:
    """Return the screens with no response that mostly repeat the stimulus of a feedback trial."""
    rows = np.flatnonzero(trials.is_active)
    is_new = np.diff(trials.stimuli[rows], axis=0, prepend=np.nan).any(axis=1)
    runs = np.cumsum(is_new | (np.diff(trials.participant_indices[rows], prepend=-1) != 0))
    is_extra = np.bincount(runs, (trials.has_response & trials.has_feedback)[rows])[runs] > 0
    codes, choice_texts = screens.codes[rows], screens.list_distinct_texts(trials.has_response)
    is_common = np.bincount(codes, is_extra) > np.bincount(codes) / 2
    texts = (screens.texts[code] for code in np.flatnonzero(is_common))
    return [text for text in texts if text not in choice_texts]


def _raise_extra_screens_error_unless_confirmed(
    trials: TrialTable, choice_rows: np.ndarray, extra_rows: np.ndarray
) -> None:
    table, options = trials.table, trials.options
    row_filter = find_separating_filter(table, trials.columns, choice_rows, extra_rows)
    if row_filter:
        [name] = row_filter
        if table.column_names.index(name) in table.find_columns(list(options.include or {})):
            return  # The user listed both kinds of row.
        factor = factorize_cells(table.cells[table.column_names.index(name)])
        all_texts = sorted(factor.list_distinct_texts(trials.is_active))
        extra_texts = factor.list_distinct_texts(extra_rows) + _list_extra_screens(trials, factor)
        row_filter = {name: [text for text in all_texts if text and text not in extra_texts]}
        remedy = f"give {options.format_merged_keyword('include', row_filter)}"
        confirmation = options.format_merged_keyword("include", {name: all_texts})
    elif options.order is False:
        return
    else:
        remedy, confirmation = "remove the extra rows", format_keyword("order", False)
    cause = (
        f"has the same stimulus as the choice in row {table.row_labels[choice_rows[0]]}, and so do "
        f"the neighbors of {len(choice_rows):,} choices in all. If each row is one screen of a "
        f"trial, {remedy}. If every row was a trial of its own, give {confirmation}"
    )
    raise table.build_error(cause, row_index=extra_rows[0])
