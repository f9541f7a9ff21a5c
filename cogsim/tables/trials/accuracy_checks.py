"""Detection of an accuracy column that has the same codes as the two categories.

With codes 0 and 1, a column of accuracy and a column of categories determine each other through
the response, so the codes alone cannot distinguish them. The stimuli can: a category is a function
of the stimulus, and an error is not.
"""

import numpy as np

from cogsim.tables.keywords import format_keyword
from cogsim.tables.trials.canonical import TrialTable
from cogsim.tables.trials.columns import (
    CATEGORY_NAME,
    find_unassigned_columns,
    list_unassigned_columns,
)
from cogsim.tables.trials.response_errors import is_accuracy_coding, parse_accuracy
from cogsim.tables.trials.values import factorize_cells, find_matching_index, format_cell_value

_MAX_COMPARED_TRIALS = 200
"""The number of each participant's first trials that are compared."""
_MIN_KAPPA_GAIN = 0.3
_MIN_Z_SCORE = 3.5


def validate_feedback_is_category(trials: TrialTable) -> None:
    """Raise `CogsimError` if the `feedback` column is more plausibly accuracy than category."""
    names = list(map(format_cell_value, trials.categories))
    row_indices = np.flatnonzero(trials.has_feedback & trials.has_response)
    is_candidate = trials.columns.feedback and len(names) == 2 and is_accuracy_coding(names)
    if not is_candidate or trials.options.is_design or len(row_indices) < 2:
        return
    is_correct = trials.feedback[row_indices] == parse_accuracy(names).index(True)
    implied_categories = np.where(
        is_correct, trials.response[row_indices], 1 - trials.response[row_indices]
    )
    trial_indices, neighbor_indices = _find_nearest_neighbors(trials, row_indices)
    if not len(trial_indices):
        return
    stated_kappa = _compute_neighbor_kappa(
        trials.feedback[row_indices], trial_indices, neighbor_indices
    )
    implied_kappa = _compute_neighbor_kappa(implied_categories, trial_indices, neighbor_indices)
    table = trials.table
    category_column = _find_category_column(trials, row_indices, implied_categories)
    is_named = category_column in find_unassigned_columns(table, trials.columns, CATEGORY_NAME)
    is_better = implied_kappa > stated_kappa + _MIN_KAPPA_GAIN
    is_reliable = implied_kappa * np.sqrt(len(trial_indices)) > _MIN_Z_SCORE
    # Declared categories override the statistical evidence, but not a column that confirms it.
    if not (is_named and implied_kappa > stated_kappa) and not (
        is_better and is_reliable and not trials.are_categories_declared
    ):
        return
    [column_index] = trials.columns.feedback
    remedy = format_keyword("correct", table.column_names[column_index])
    if category_column is not None:
        remedy = f"{format_keyword('feedback', table.column_names[category_column])} or {remedy}"
    cause = f"looks like right or wrong, and not like the category; give {remedy}"
    if not is_named:
        keyword = format_keyword("categories", list(trials.categories))
        cause += f". If it is the category, give {keyword}"
    raise table.build_error(cause, column_index)


def _find_nearest_neighbors(
    trials: TrialTable, row_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair trials with the same participant's most similar one. Both index `row_indices`."""
    from scipy.spatial.distance import cdist

    span = trials.space.high - trials.space.low
    stimuli = trials.stimuli[row_indices] / np.where(span > 0, span, 1)
    boundaries = np.flatnonzero(np.diff(trials.participant_indices[row_indices])) + 1
    trial_indices, neighbor_indices = [np.empty(0, int)], [np.empty(0, int)]
    for indices in np.split(np.arange(len(row_indices)), boundaries):
        if len(indices := indices[:_MAX_COMPARED_TRIALS]) > 1:
            distances = cdist(stimuli[indices], stimuli[indices])
            np.fill_diagonal(distances, np.inf)
            trial_indices.append(indices)
            neighbor_indices.append(indices[distances.argmin(axis=1)])
    return np.concatenate(trial_indices), np.concatenate(neighbor_indices)


def _compute_neighbor_kappa(
    labels: np.ndarray, trial_indices: np.ndarray, neighbor_indices: np.ndarray
) -> float:
    """Return Cohen's kappa between binary `labels` at `trial_indices` and `neighbor_indices`."""
    trial_rate, neighbor_rate = labels[trial_indices].mean(), labels[neighbor_indices].mean()
    expected = trial_rate * neighbor_rate + (1 - trial_rate) * (1 - neighbor_rate)
    observed = np.mean(labels[trial_indices] == labels[neighbor_indices])
    return float((observed - expected) / (1 - expected)) if expected < 1 else 0.0


def _find_category_column(
    trials: TrialTable, row_indices: np.ndarray, category_indices: np.ndarray
) -> int | None:
    """Return an unassigned column that equals `category_indices` at `row_indices`, or None."""
    names = list(map(format_cell_value, trials.categories))
    for column_index in list_unassigned_columns(trials.table, trials.columns):
        factor = factorize_cells(trials.table.cells[column_index].take_rows(row_indices))
        if len(factor.texts) == 2:
            indices = np.array([find_matching_index(text, names) for text in factor.texts], object)
            if (indices[factor.codes] == category_indices).all():
                return column_index
    return None
