"""Extraction of each row's response and feedback as text, and detection of non-trial rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.keywords import convert_to_list
from cogsim.tables.numerals import EMPTY_TEXTS, MISSING_MARKERS
from cogsim.tables.table import RawTable
from cogsim.tables.trials.columns import TrialColumns
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.values import (
    TextFactor,
    evaluate_row_filter,
    factorize_cells,
    factorize_texts,
    find_equivalent_spellings,
    find_matching_index,
    format_cell_value,
)

_PUNCTUATION_KEYS = {".", "-", "?"}
"""Missing-value markers that are also keys. Under a `response_map` they must be declared."""


class RawOutcomes(NamedTuple):
    """Each row's outcome as text, which is "" where there is none."""

    feedback: TextFactor
    """The category, or under `correct`, whether the response was right."""
    response: TextFactor
    asked: TextFactor
    is_timeout: np.ndarray

    def take_rows(self, row_selector: np.ndarray) -> RawOutcomes:
        """Return the rows that `row_selector` selects, and drop the texts that no longer occur."""
        factors = []
        for factor in (self.feedback, self.response, self.asked):
            used_codes, codes = np.unique(factor.codes[row_selector], return_inverse=True)
            factors.append(TextFactor(codes, [factor.texts[code] for code in used_codes]))
        return RawOutcomes(factors[0], factors[1], factors[2], self.is_timeout[row_selector])


def get_declared_categories(
    options: TrialOptions, columns: TrialColumns, declarations: ColumnDeclarations
) -> list[Any] | None:
    """Return `options.categories`, or else the `levels` of a column of categories, or None."""
    if options.categories is not None:
        return convert_to_list(options.categories)
    for column_index in (*columns.feedback, *columns.response, *columns.asked):
        if column_index in declarations.levels:
            return list(declarations.levels[column_index])
    return None


def read_raw_outcomes(
    table: RawTable, columns: TrialColumns, options: TrialOptions, declarations: ColumnDeclarations
) -> RawOutcomes:
    """Apply `missing`, `timeout_codes`, `feedback_if` and `response_map` to the outcome columns."""
    keys = list(map(format_cell_value, options.response_map or {}))
    markers = MISSING_MARKERS - set(keys) - (_PUNCTUATION_KEYS if keys else set())
    markers -= set(
        map(format_cell_value, get_declared_categories(options, columns, declarations) or ())
    )
    outcome_columns = [*columns.feedback, *columns.response, *columns.asked]
    if any(table.cells[column_index].match_text("+").any() for column_index in outcome_columns):
        markers -= {"-"}

    def read_outcome_column(
        column_indices: list[int], blank_codes: Iterable[Any] = ()
    ) -> TextFactor:
        if not column_indices:
            return TextFactor(np.zeros(len(table.row_labels), np.intp), [""])
        factor = factorize_cells(table.cells[column_indices[0]])
        blanks = find_blank_texts(factor, markers, [*declarations.missing, *blank_codes])
        return factorize_texts(("" if t in blanks else t for t in factor.texts), factor.codes)

    timeout_codes = convert_to_list(options.timeout_codes)
    response, is_timeout = read_outcome_column([]), np.zeros(len(table.row_labels), bool)
    for column_index in columns.response:
        answered = read_outcome_column([column_index], timeout_codes)
        is_timeout |= answered.is_blank & ~read_outcome_column([column_index]).is_blank
        response = _merge_response_columns(table, column_index, response, answered)
    is_timeout &= response.is_blank

    feedback = read_outcome_column(columns.feedback or columns.correct)
    if options.feedback_if:
        has_feedback = evaluate_row_filter(table, "feedback_if", options.feedback_if)
        feedback = factorize_texts(
            [*feedback.texts, ""], np.where(has_feedback, feedback.codes, -1)
        )
    if options.response_map:
        targets = list(map(format_cell_value, options.response_map.values()))
        response = _recode_factor(response, keys, targets)
        # A column such as PsychoPy's corrAns holds the correct key.
        all_rows = np.ones(len(table.row_labels), bool)
        feedback_texts = set(feedback.list_distinct_texts(all_rows)) - {""}
        holds_keys = all(find_matching_index(text, keys) is not None for text in feedback_texts)
        holds_targets = any(
            find_matching_index(text, targets) is not None for text in feedback_texts
        )
        if columns.feedback and holds_keys and not holds_targets:
            feedback = _recode_factor(feedback, keys, targets)
    return RawOutcomes(feedback, response, read_outcome_column(columns.asked), is_timeout)


def find_blank_texts(factor: TextFactor, markers: Iterable[str], codes: Iterable[Any]) -> set[str]:
    """Return the texts that mean no value: empty cells, `markers`, and spellings of `codes`."""
    spellings = (find_equivalent_spellings(str(code), factor.texts) for code in codes)
    return set(EMPTY_TEXTS).union(markers, *spellings)


def find_rows_without_stimulus(
    table: RawTable, columns: TrialColumns, declarations: ColumnDeclarations
) -> np.ndarray:
    """Return a mask of the rows in which every feature is blank."""
    mask = np.ones(len(table.row_labels), bool)
    for column_index in columns.features:
        if mask.any():
            factor = factorize_cells(table.cells[column_index])
            markers = MISSING_MARKERS - {"-"} if "+" in factor.texts else MISSING_MARKERS
            markers -= set(map(format_cell_value, declarations.levels.get(column_index, ())))
            mask &= factor.match_texts(find_blank_texts(factor, markers, declarations.missing))
    return mask


def find_non_trial_rows(outcomes: RawOutcomes, has_no_stimulus: np.ndarray) -> np.ndarray:
    """Return a mask of the rows with no stimulus, feedback or example, such as instructions.

    Such a row may hold the key that dismissed the screen, unless that key also answers trials.
    """
    trial_responses = set(outcomes.response.list_distinct_texts(~has_no_stimulus)) - {""}
    return (
        has_no_stimulus
        & outcomes.feedback.is_blank
        & outcomes.asked.is_blank
        & ~outcomes.response.match_texts(trial_responses)
    )


def _merge_response_columns(
    table: RawTable, column_index: int, earlier: TextFactor, current: TextFactor
) -> TextFactor:
    """Return whichever of two response columns is filled in each row."""
    is_filled = ~current.is_blank
    merged = factorize_texts(
        earlier.texts + current.texts,
        np.stack([earlier.codes, current.codes + len(earlier.texts)]),
    )
    conflicts = is_filled & ~earlier.is_blank & (merged.codes[0] != merged.codes[1])
    if conflicts.any():
        row_index = conflicts.argmax()
        cause = (
            f"holds {current.get_text(row_index)[:40]!r}, but another response column holds "
            f"{earlier.get_text(row_index)[:40]!r}; list in `response` only the columns of "
            "classifications, and list any code for no response in `timeout_codes`"
        )
        raise table.build_error(cause, column_index, row_index)
    return TextFactor(np.where(is_filled, merged.codes[1], merged.codes[0]), merged.texts)


def _recode_factor(factor: TextFactor, keys: list[str], targets: list[str]) -> TextFactor:
    matches = [find_matching_index(text, keys) if text else None for text in factor.texts]
    texts = (
        text if match is None else targets[match]
        for text, match in zip(factor.texts, matches, strict=True)
    )
    return factorize_texts(texts, factor.codes)
