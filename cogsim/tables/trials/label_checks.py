"""Detection of labels that are not categories: missing-value codes and misspellings."""

from difflib import get_close_matches

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables.keywords import convert_to_list, format_keyword
from cogsim.tables.numerals import is_number
from cogsim.tables.trials.canonical import BLANK, TrialTable
from cogsim.tables.trials.response_errors import NO_VALUE_CODE, NO_VALUE_WORD
from cogsim.tables.trials.values import (
    factorize_cells,
    find_equivalent_spellings,
    format_cell_value,
)

MIN_COMMON_COUNT = 10
"""A label is rare if the typical category has this many times its rows."""
_MIN_FEEDBACK_COUNT = 4
"""A category is frequent for a participant if it is the feedback on this many of their trials."""
_NUMBER_P, _WORD_P = 0.001, 0.05
"""Significance levels for below-chance choice of a code. 0 is a likelier category than "none"."""


def _count_by_category(trials: TrialTable, category_indices: np.ndarray) -> np.ndarray:
    return np.bincount(
        category_indices[category_indices != BLANK], minlength=len(trials.categories)
    )


def validate_no_missing_code_labels(trials: TrialTable) -> None:
    """Raise `CogsimError` for a label such as "None" or 0, unless it is chosen like a category."""
    if not trials.columns.feedback:
        return
    names = list(map(format_cell_value, trials.categories))
    codes = convert_to_list(trials.options.timeout_codes)
    timeout_names = {name for code in codes for name in find_equivalent_spellings(str(code), names)}
    for category_index in np.flatnonzero(_count_by_category(trials, trials.feedback)).tolist():
        name = names[category_index]
        if name in timeout_names or NO_VALUE_WORD.fullmatch(name):
            raise _build_missing_code_error(
                trials, category_index, "reads like a code for no value"
            )
        if NO_VALUE_CODE.fullmatch(name) and _is_likely_missing_code(trials, category_index):
            raise _build_missing_code_error(
                trials, category_index, "is not chosen as the categories are"
            )


def _is_likely_missing_code(trials: TrialTable, category_index: int) -> bool:
    """Return whether a third label has accuracy far below chance, or is rare and in no error."""
    from scipy.special import bdtr

    category_counts = trials.has_category.sum(axis=1)[trials.participant_indices]
    is_feedback = (trials.feedback == category_index) & (category_counts > 2)
    if trials.options.is_design or not is_feedback.any():
        return False
    is_chosen = trials.response == category_index
    if (
        trials.is_error.sum() >= _MIN_FEEDBACK_COUNT
        and not trials.is_error[is_feedback | is_chosen].any()
    ):
        other_counts = np.delete(_count_by_category(trials, trials.feedback), category_index)
        return bool(np.median(other_counts) >= max(MIN_COMMON_COUNT, 4 * is_feedback.sum()))
    rows = is_feedback & trials.has_response
    if not (rows.any() and is_chosen.any()):
        return False  # `validate_labels_are_chosen` handles a label that is never a response.
    chance, correct_count = np.mean(1 / category_counts[rows]), is_chosen[rows].sum()
    significance = _NUMBER_P if is_number(trials.categories[category_index]) else _WORD_P
    is_far_below = correct_count < chance * rows.sum() / 2
    return bool(is_far_below and bdtr(correct_count, rows.sum(), chance) < significance)


def validate_labels_are_chosen(trials: TrialTable) -> None:
    """Raise `CogsimError` for a label that is frequent feedback and never a response."""
    if not trials.columns.feedback:
        return
    feedback_counts, response_counts = np.zeros((2, *trials.has_category.shape), int)
    for counts, indices in ((feedback_counts, trials.feedback), (response_counts, trials.response)):
        rows = indices != BLANK
        np.add.at(counts, (trials.participant_indices[rows], indices[rows]), 1)
    do_responses_vary = np.count_nonzero(response_counts, axis=1) > 1
    participant_counts = (feedback_counts[do_responses_vary] >= _MIN_FEEDBACK_COUNT).sum(axis=0)
    is_unchosen = (participant_counts > 0) & (response_counts.sum(axis=0) == 0)
    for index in np.flatnonzero(is_unchosen).tolist():
        if participant_counts[index] >= 2 or NO_VALUE_CODE.fullmatch(str(trials.categories[index])):
            raise _build_missing_code_error(trials, index, "nobody ever chose it")


def _build_missing_code_error(
    trials: TrialTable, category_index: int, evidence: str
) -> CogsimError:
    table, options, name = trials.table, trials.options, trials.categories[category_index]
    [column_index], is_feedback = trials.columns.feedback, trials.feedback == category_index
    is_chosen = (trials.response == category_index).any()
    remedy = options.format_merged_keyword("missing", [name])
    if is_number(name):  # `missing` would blank the same number in the features too.
        texts = factorize_cells(table.cells[column_index]).list_distinct_texts(
            trials.has_feedback & ~is_feedback
        )
        remedy = options.format_merged_keyword(
            "feedback_if", {table.column_names[column_index]: sorted(texts)}
        )
        if is_chosen:
            remedy += f" with {options.format_merged_keyword('timeout_codes', [name])}"
    cause = (
        f"{name!r} is taught on {is_feedback.sum():,} trials, and {evidence}. If it means that no "
        f"feedback was shown{' or no response was made' * bool(is_chosen)}, give {remedy}. If it "
        f"was an option, give {format_keyword('categories', list(trials.categories))}"
    )
    return table.build_error(cause, column_index, is_feedback.argmax())


def validate_no_rare_labels(trials: TrialTable) -> None:
    """Raise `CogsimError` for a label that occurs once, or that is rare and never chosen."""
    labels = np.where(trials.has_feedback, trials.feedback, trials.asked)
    counts = _count_by_category(
        trials, np.append(labels, trials.response[trials.response != labels])
    )
    is_used = _count_by_category(trials, np.append(trials.response, trials.asked)) > 0
    is_rare = counts == 1
    if is_used.sum() >= 2 and not trials.options.is_design:
        is_rare |= (
            ~is_used & (counts > 0) & (MIN_COMMON_COUNT * counts <= np.median(counts[is_used]))
        )
    is_common = (counts > 1) & ~is_rare
    if not 0 < is_rare.sum() <= is_common.sum() or np.median(counts[is_common]) < MIN_COMMON_COUNT:
        return
    row_index = np.argmax(is_rare[labels] & (labels != BLANK))
    name = trials.categories[labels[row_index]]
    count = counts[labels[row_index]]
    columns = trials.columns
    common_names = {str(other).casefold(): other for other in trials.list_categories(is_common)}
    close_matches = get_close_matches(str(name).casefold(), common_names, n=1, cutoff=0.5)
    if count > 1 and not close_matches:
        raise _build_missing_code_error(trials, labels[row_index], "nobody ever chose it")
    cause = f"no other row has the category {name!r}"
    if count > 1:
        cause = f"only {count:,} rows have the category {name!r}, and nobody ever chose it"
    cause += f"; did you mean {common_names[close_matches[0]]!r}?" if close_matches else "."
    cause += " Correct it, or if it is a category, list them all in `categories`"
    [column_index, *_] = (
        columns.asked if trials.is_example[row_index] else columns.feedback or columns.response
    )
    raise trials.table.build_error(cause, column_index, row_index)
