"""Validation that each participant has scored trials, and responses consistent with feedback."""

import numpy as np

from cogsim.tables.keywords import format_keyword
from cogsim.tables.trials.canonical import TrialTable
from cogsim.tables.trials.columns import list_unassigned_columns
from cogsim.tables.trials.response_errors import assign_responses_to_categories
from cogsim.tables.trials.values import factorize_cells, format_cell_value

_REVERSED_KEYS_P = 0.001
"""A participant whose accuracy has a lower p-value than this may have had reversed keys."""
_FAR_BELOW_CHANCE = 0.7
"""The fraction of the chance level below which an accuracy is far below it."""


def validate_scored_trials(trials: TrialTable) -> None:
    """Raise `CogsimError` if a participant has no scored trial, or choices among one category."""
    choice_counts = trials.count_by_participant(trials.has_response)
    example_counts = trials.count_by_participant(trials.is_example)
    for index, (name, rows) in enumerate(trials.iterate_participants()):
        if not choice_counts[index] + example_counts[index]:
            cause = f"participant {name!r} has no response and no example to score"
            if keyword := suggest_response_columns(
                trials, list_unassigned_columns(trials.table, trials.columns)
            ):
                cause += f". If the responses are in another column, give {keyword}. Otherwise"
            else:
                cause += ";"
            raise trials.table.build_error(
                f"{cause} remove those rows, or use `include`", row_index=rows.start
            )
        if choice_counts[index] and trials.has_category[index].sum() < 2:
            [category] = trials.list_categories(trials.has_category[index])
            cause = (
                f"participant {name!r} has only the category {category!r}, so a choice has nothing "
                "to predict. List every option in `categories`, including any named like a blank, "
                "such as NA"
            )
            raise trials.table.build_error(cause, row_index=rows.start)


def suggest_response_columns(trials: TrialTable, candidate_indices: list[int]) -> str:
    """Return a `response` keyword that adds those of `candidate_indices` with responses, or "".

    A candidate must be filled only in rows that have no response.
    """
    table, columns, names = trials.table, trials.columns, []
    if trials.has_response.all() or not trials.has_response.any():
        return ""
    factors = (factorize_cells(table.cells[column_index]) for column_index in columns.response)
    responses = {
        text for factor in factors for text in factor.list_distinct_texts(trials.has_response)
    }
    first_row = trials.has_response.argmax()
    for column_index in candidate_indices:
        if not format_cell_value(table.cells[column_index][first_row]):
            factor = factorize_cells(table.cells[column_index])
            is_response = factor.match_texts(responses - {""})
            is_filled = ~factor.is_blank
            if 2 * is_response.sum() > is_filled.sum() and not is_filled[trials.has_response].any():
                names.append(table.column_names[column_index])
    return trials.options.format_merged_keyword("response", names) if names else ""


def compute_participant_accuracies(
    trials: TrialTable, significance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each participant's accuracy, or NaN, and whether it is far below chance."""
    counts = trials.count_by_participant(trials.has_feedback & trials.has_response)
    correct_counts = counts - trials.count_by_participant(trials.is_error)
    chance = 1 / np.maximum(trials.has_category.sum(axis=1), 1)
    accuracies = np.divide(
        correct_counts, counts, out=np.full(len(counts), np.nan), where=counts > 0
    )
    return accuracies, _is_far_below_chance(correct_counts, counts, chance, significance)


def _is_far_below_chance(
    correct_counts: np.ndarray,
    trial_counts: np.ndarray,
    chance_level: np.ndarray,
    significance: float,
) -> np.ndarray:
    from scipy.special import bdtr

    is_far = correct_counts < _FAR_BELOW_CHANCE * chance_level * trial_counts
    return is_far & (bdtr(correct_counts, trial_counts, chance_level) < significance)


def validate_key_assignment(trials: TrialTable) -> None:
    """Raise `CogsimError` if a quarter of the participants, or all pooled, are below chance."""
    rows = trials.has_feedback & trials.has_response
    if not rows.any():
        return
    accuracies, is_reversed = compute_participant_accuracies(trials, _REVERSED_KEYS_P)
    chance = np.mean(1 / trials.has_category.sum(axis=1)[trials.participant_indices[rows]])
    correct_count = rows.sum() - trials.is_error.sum()
    is_pooled_reversed = _is_far_below_chance(
        correct_count, rows.sum(), chance, _REVERSED_KEYS_P**2
    )
    if not is_pooled_reversed and 4 * is_reversed.sum() < len(is_reversed):
        return
    index, remedy = np.nanargmin(accuracies), ""
    subject = f"{is_reversed.sum():,} of {len(is_reversed):,} participants"
    if is_pooled_reversed or is_reversed.all():
        subject, remedy = "the participants", _suggest_reversed_response_map(trials, rows)
    raise trials.table.build_error(
        f"{subject} are far below chance, such as {trials.participant_names[index]!r} with "
        f"{accuracies[index]:.0%} right. {remedy}If keys were counterbalanced, give the column of "
        "the correct key as `feedback` with no `response_map`, or fit each assignment with "
        "`include`. If the responses are right, give "
        f"{format_keyword('categories', list(trials.categories))}"
    )


def _suggest_reversed_response_map(trials: TrialTable, row_mask: np.ndarray) -> str:
    """Return a sentence with the `response_map` that maximises accuracy in `row_mask`."""
    if trials.columns.correct:
        return "Check that `correct` is 1 for right, and not for wrong. "
    names = list(map(format_cell_value, trials.categories))
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (trials.response[row_mask], trials.feedback[row_mask]), 1)
    response_map = dict(
        zip(names, (names[i] for i in assign_responses_to_categories(counts)), strict=True)
    )
    keyword = trials.options.format_merged_keyword("response_map", response_map)
    return f"If the codes are reversed, give {keyword}. "
