"""Validation of inferred categories against the responses. A wrong one alters every likelihood."""

from typing import Any

import numpy as np

from cogsim.tables.keywords import format_keyword
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.trials.canonical import BLANK, TrialTable
from cogsim.tables.trials.columns import find_separating_filter
from cogsim.tables.trials.label_checks import (
    MIN_COMMON_COUNT,
    validate_labels_are_chosen,
    validate_no_missing_code_labels,
    validate_no_rare_labels,
)
from cogsim.tables.trials.participant_checks import validate_key_assignment


def validate_inferred_categories(trials: TrialTable) -> None:
    """Raise `CogsimError` if the rest of the table contradicts the inferred categories."""
    if trials.are_categories_declared:
        return
    if not trials.has_feedback.any() and trials.options.feedback is not None:
        trials.table.notices.append(
            "no trial has feedback, so the models learn from the participants' examples alone. If "
            "a column holds the category that was shown, give it as `feedback`; if none does, give "
            "`feedback=None` or `categories`"
        )
    validate_no_missing_code_labels(trials)
    validate_no_rare_labels(trials)
    if not trials.options.is_design:
        _validate_single_category_set(trials)
        validate_labels_are_chosen(trials)
        validate_key_assignment(trials)


def _validate_single_category_set(trials: TrialTable) -> None:
    """Raise `CogsimError` if a participant has two disjoint category sets, as after practice."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    candidates = trials.has_category.sum(axis=1) >= 4
    if not candidates.any():
        return
    # Two categories are linked if any participant chose one when the other was correct.
    confusions = trials.feedback[trials.is_error], trials.response[trials.is_error]
    graph = coo_array((np.ones(len(confusions[0])), confusions), (len(trials.categories),) * 2)
    confusion_sets = connected_components(graph, directed=False)[1]
    is_classified = trials.has_feedback & trials.has_response
    for index, (name, rows) in enumerate(trials.iterate_participants()):
        if not candidates[index]:
            continue
        partitions = [_partition_categories_by_time(trials, rows)]
        if len(confusions[0]) >= 2 * MIN_COMMON_COUNT:
            partitions.append(confusion_sets)
        for set_indices in partitions:
            row_sets = set_indices[trials.feedback[rows][is_classified[rows]]]
            sizes = np.bincount(set_indices[trials.has_category[index]], minlength=len(set_indices))
            row_counts = np.bincount(row_sets, minlength=len(sizes))
            set_count = np.count_nonzero((sizes >= 2) & (row_counts >= 2))
            if set_count >= 2 and row_counts.max() >= MIN_COMMON_COUNT:
                is_main = (set_indices == row_counts.argmax()) & trials.has_category[index]
                raise _build_category_sets_error(trials, name, rows, is_main)


def _partition_categories_by_time(trials: TrialTable, rows: slice) -> np.ndarray:
    """Return a set index for each category, such that no two sets overlap in time in `rows`."""
    outcomes = np.stack([trials.feedback[rows], trials.response[rows], trials.asked[rows]])
    roles, times = np.nonzero(outcomes != BLANK)
    category_count = len(trials.categories)
    first_times, last_times = np.full(category_count, rows.stop), np.full(category_count, rows.stop)
    last_times[outcomes[roles, times]] = 0
    np.minimum.at(first_times, outcomes[roles, times], times)
    np.maximum.at(last_times, outcomes[roles, times], times)
    order = first_times.argsort()
    starts_set = np.append(
        False, first_times[order][1:] > np.maximum.accumulate(last_times[order])[:-1]
    )
    return starts_set.cumsum()[order.argsort()]


def _build_category_sets_error(
    trials: TrialTable, participant_name: Any, rows: slice, main_category_mask: np.ndarray
) -> Exception:
    table, has_category = trials.table, trials.has_category[trials.participant_indices[rows.start]]
    labels = np.maximum.reduce([trials.feedback[rows], trials.response[rows], trials.asked[rows]])
    indices = np.arange(rows.start, rows.stop)
    main_rows, other_rows = (
        indices[(labels != BLANK) & (main_category_mask[labels] == flag)] for flag in (1, 0)
    )
    main_names = trials.list_categories(main_category_mask)
    other_names = trials.list_categories(has_category & ~main_category_mask)
    row_filter = find_separating_filter(table, trials.columns, main_rows, other_rows) or {
        table.column_names[(trials.columns.feedback or trials.columns.response)[0]]: main_names
    }
    include = trials.options.format_merged_keyword("include", row_filter)
    cause = (
        f"participant {participant_name!r} has two sets of categories that never mix: "
        f"{format_truncated_list(other_names)}, and {format_truncated_list(main_names)}. To leave "
        f"the first out, as for a practice block, give {include}. If all were options on every "
        "trial, give "
        f"{format_keyword('categories', trials.list_categories(has_category))}"
    )
    return table.build_error(cause, row_index=other_rows[0])
