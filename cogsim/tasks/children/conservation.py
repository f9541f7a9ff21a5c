"""Conservation of number, after Shultz (1998).

Two rows of items are seen before and after one of them is changed. Which has more now?
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.grid import points
from cogsim.core.prior import Prior
from cogsim.core.space import Column, InputSpace
from cogsim.core.task import Task
from cogsim.tasks.children.examples import (
    Diagnosis,
    build_deterministic_rule,
    build_direction_feature,
    build_equal_category_feature,
    convert_difference_to_answers,
)
from cogsim.tasks.registry import register

FREE_SPACE = InputSpace(
    (
        Column("length", 2, 6, whole=True),
        Column("density", 2, 6, whole=True),
        Column("extra_items", -1, 1, whole=True),
        Column("row", 1, 2, whole=True),
        Column("changes", 0, 1, levels=("number", "length")),
        Column("direction", 0, 1, levels=("less", "more")),
    )
)
"""Row 1's length and density, row 2's extra items, and the change. The inputs follow from these."""
CODING = Coding.of(("row 1", "equal", "row 2"))
TRAINING_FRACTION = 0.7
SMALL_NUMBER_LIMIT, LARGE_NUMBER_LIMIT = 12, 24

_SIZE_COLUMNS = [f"{size}_{row}" for row in (1, 2) for size in ("length", "density")]
_SIGN_COLUMNS = ["row", "subtract", "add", "compress", "elongate"]
_COLUMN_NAMES = [*_SIZE_COLUMNS, *(f"{name}_after" for name in _SIZE_COLUMNS), *_SIGN_COLUMNS]
AFTER_CHANGE_COLUMNS = slice(4, 8)
_LENGTH, _DENSITY, _EXTRA_ITEMS, _CHANGED_ROW, _CHANGES_LENGTH, _INCREASES = points(FREE_SPACE).T
_ITEM_COUNT = _LENGTH * _DENSITY
CONSERVATION_MASK = (_EXTRA_ITEMS == 0) & (_CHANGES_LENGTH == 1)
"""Piaget's problems: equal rows, of which one changes length."""


class ConservationTask(Task):
    """A task whose prior is a point mass at each problem, since other inputs are not problems."""

    @cached_property
    def prior(self) -> Prior:
        problem_count, width = self.encoded.shape
        covariances = np.broadcast_to(1e-18 * np.eye(width), (problem_count, width, width))
        return Prior.from_gaussians(
            np.full(problem_count, 1 / problem_count), self.encoded.astype(float), covariances
        )


@register("conservation")
def conservation() -> Task:
    """All 600 problems. Each subject learns from 420 of them.

    Examples
    --------
    >>> conservation()
    <Task 'conservation': 600 patterns, 13 inputs, categories ('row 1', 'equal', 'row 2')>
    """
    return _build_conservation_task("conservation", item_size=1.0, adding_lengthens=True)


@register("conservation-proportional")
def conservation_proportional() -> Task:
    """The control for the size effect: an "item" is a sixteenth of row 1, however long that is.

    Examples
    --------
    >>> conservation_proportional().inputs[0, :4].tolist()
    [2.0, 2.0, 1.875, 2.0]
    """
    return _build_conservation_task(
        "conservation-proportional", item_size=_ITEM_COUNT / 16, adding_lengthens=True
    )


@register("conservation-equal-length")
def conservation_equal_length() -> Task:
    """The control for the length bias: rows start equally long, and items change their density.

    Examples
    --------
    >>> conservation_equal_length().inputs[0, :4].tolist()
    [2.0, 2.0, 2.0, 1.5]
    """
    return _build_conservation_task(
        "conservation-equal-length", item_size=1.0, adding_lengthens=False
    )


def _build_conservation_task(
    name: str, item_size: float | np.ndarray, adding_lengthens: bool
) -> Task:
    # Each array below is (2, problems): row 1 and row 2.
    change = (np.array([[1], [2]]) == _CHANGED_ROW) * (2 * _INCREASES - 1)
    number = np.array([_ITEM_COUNT, _ITEM_COUNT + item_size * _EXTRA_ITEMS])
    number_after = number + item_size * change * (1 - _CHANGES_LENGTH)
    length, length_after = (
        count / _DENSITY if adding_lengthens else np.array([_LENGTH, _LENGTH])
        for count in (number, number_after)
    )
    length_after = length_after + change * _CHANGES_LENGTH
    sizes = [
        size[row]
        for count, extent in ((number, length), (number_after, length_after))
        for row in (0, 1)
        for size in (extent, count / extent)
    ]
    signs = (
        2
        * np.array(
            [_CHANGED_ROW == 2, *(np.arange(4)[:, None] == 2 * _CHANGES_LENGTH + _INCREASES)]
        )
        - 1
    )
    inputs = np.column_stack([*sizes, *signs])
    columns = [
        Column(name, float(values.min()), float(values.max()), step=2.0 * (name in _SIGN_COLUMNS))
        for name, values in zip(_COLUMN_NAMES, inputs.T, strict=True)
    ]
    return ConservationTask.from_rule(
        name,
        inputs,
        InputSpace(tuple(columns)),
        CODING,
        _classify_by_item_count,
        learner={"preset": "shultz"},
        environment=_sample_training_exposure,
    )


def _classify_by_item_count(X: np.ndarray) -> np.ndarray:
    return convert_difference_to_answers(np.round(X[..., 4] * X[..., 5] - X[..., 6] * X[..., 7], 3))


def _sample_training_exposure(task: Task, rng: np.random.Generator) -> np.ndarray:
    return (rng.permutation(len(task.inputs)) < TRAINING_FRACTION * len(task.inputs))[None].astype(
        float
    )


def _compute_row_difference_after_change(task: Task, quantity_name: str) -> np.ndarray:
    """Return row 1 minus row 2 after the change. `quantity_name` is "length" or "density"."""
    first_row, second_row = (
        task.inputs[:, _COLUMN_NAMES.index(f"{quantity_name}_{row}_after")] for row in (1, 2)
    )
    return np.round(first_row - second_row, 9)


def build_screened_inputs(task: Task) -> np.ndarray:
    """Return (600, columns) inputs in which a screen hides the change: "after" equals "before"."""
    inputs = task.inputs.copy()
    inputs[:, AFTER_CHANGE_COLUMNS] = inputs[:, :4]
    return inputs


def score_answers(task: Task, answers: np.ndarray) -> Mapping[str, np.ndarray]:
    """Score `answers`, (..., 600), to all problems of `task`.

    "wrong_rows" counts the wrong choices between rows of unequal length after a change of length,
    and "wrong_longer" counts those that select the longer row.
    """
    correct_mask = answers == task.answers
    length_answers = convert_difference_to_answers(
        _compute_row_difference_after_change(task, "length")
    )
    wrong_row_mask = ~correct_mask & (answers != 1) & (_CHANGES_LENGTH == 1) & (length_answers != 1)
    return {
        "accuracy": correct_mask.mean(axis=-1),
        "conserving": correct_mask[..., CONSERVATION_MASK].mean(axis=-1),
        "small": correct_mask[..., _ITEM_COUNT < SMALL_NUMBER_LIMIT].mean(axis=-1),
        "large": correct_mask[..., _ITEM_COUNT > LARGE_NUMBER_LIMIT].mean(axis=-1),
        "wrong_rows": wrong_row_mask.sum(axis=-1),
        "wrong_longer": (wrong_row_mask & (answers == length_answers)).sum(axis=-1),
    }


def build_diagnosis(task: Task) -> Diagnosis:
    """Return the rules and features for classifying generated problems.

    The rules select the longer row, the denser row, the row that had more before, the row that the
    change favoured, or the row that has more items.
    """
    length_difference = _compute_row_difference_after_change(task, "length")
    density_difference = _compute_row_difference_after_change(task, "density")
    rules = {
        "length": convert_difference_to_answers(length_difference),
        "density": convert_difference_to_answers(density_difference),
        "before": convert_difference_to_answers(-_EXTRA_ITEMS),
        "change": convert_difference_to_answers((3 - 2 * _CHANGED_ROW) * (2 * _INCREASES - 1)),
        "number": task.answers,
    }
    features = {
        "validity": build_deterministic_rule(task.answers),
        "longer": build_direction_feature(length_difference),
        "conserved": build_equal_category_feature(CONSERVATION_MASK),
        "items": np.array([_ITEM_COUNT] * 3),
    }
    return Diagnosis(
        FREE_SPACE,
        {name: build_deterministic_rule(answers) for name, answers in rules.items()},
        features,
    )
