"""The balance scale, after Shultz, Mareschal & Schmidt (1994), with Siegler's four rules."""

from functools import cache

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.grid import points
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

_COLUMN_NAMES = ("left_weight", "left_distance", "right_weight", "right_distance")
SPACE = InputSpace(tuple(Column(name, 1, 5, whole=True) for name in _COLUMN_NAMES))
CODING = Coding(("left", "balance", "right"), ((0.5, -0.5), (0.0, 0.0), (-0.5, 0.5)))
EPOCH_COUNT, INITIAL_PATTERN_COUNT, EQUAL_DISTANCE_FRACTION = 300, 100, 0.9

PROBLEM_TYPES = (
    "balance",
    "weight",
    "distance",
    "conflict_weight",
    "conflict_distance",
    "conflict_balance",
)
B, W, D, CW, CD, CB = range(len(PROBLEM_TYPES))
"""Indices into PROBLEM_TYPES, named by their initials."""
TORQUE_LEVELS = (1, 2, 6, 10)
"""The smallest torque difference of each level."""

PROBLEMS = points(SPACE)
# Each difference is left minus right.
_WEIGHT_DIFFERENCE, _DISTANCE_DIFFERENCE = (PROBLEMS[:, :2] - PROBLEMS[:, 2:]).T
_TORQUE_DIFFERENCE = PROBLEMS[:, 0] * PROBLEMS[:, 1] - PROBLEMS[:, 2] * PROBLEMS[:, 3]
_CONFLICT_MASK = _WEIGHT_DIFFERENCE * _DISTANCE_DIFFERENCE < 0
CORRECT_ANSWERS = convert_difference_to_answers(_TORQUE_DIFFERENCE)
ADDITION_ANSWERS = convert_difference_to_answers(_WEIGHT_DIFFERENCE + _DISTANCE_DIFFERENCE)
TYPE_BY_PROBLEM = np.select(
    [
        (_WEIGHT_DIFFERENCE == 0) & (_DISTANCE_DIFFERENCE == 0),
        _DISTANCE_DIFFERENCE == 0,
        _WEIGHT_DIFFERENCE == 0,
        _CONFLICT_MASK & (_TORQUE_DIFFERENCE * _WEIGHT_DIFFERENCE > 0),
        _CONFLICT_MASK & (_TORQUE_DIFFERENCE * _WEIGHT_DIFFERENCE < 0),
        _CONFLICT_MASK,
    ],
    [B, W, D, CW, CD, CB],
    -1,
)
"""Each problem's index in PROBLEM_TYPES, or -1 where weight and distance favour the same side."""
LEVEL_BY_PROBLEM = np.searchsorted(TORQUE_LEVELS, np.abs(_TORQUE_DIFFERENCE), side="right")
"""Each problem's level of torque difference, from 1, or 0 if it balances."""


@register("balance-scale")
def balance_scale() -> Task:
    """Which side goes down? Nine in ten of the problems that a subject meets have equal distances.

    Examples
    --------
    >>> import cogsim
    >>> cogsim.grow(balance_scale(), seed=1).network.classify([[5, 3, 1, 3]]).tolist()
    ['left']
    """
    return _build_balance_task("balance-scale", environment=_sample_biased_exposure)


@register("balance-scale-unbiased")
def balance_scale_unbiased() -> Task:
    """The control: a subject's problems are drawn evenly from all 625.

    Examples
    --------
    >>> balance_scale_unbiased().exposure(seed=1).sum(axis=1)[[0, -1]].tolist()
    [100.0, 399.0]
    """
    return _build_balance_task("balance-scale-unbiased", environment=_sample_unbiased_exposure)


def _build_balance_task(name: str, **task_fields: object) -> Task:
    learner = {"preset": "shultz", "stop": "never", "max_output_epochs": EPOCH_COUNT}
    return Task.from_rule(
        name, PROBLEMS, SPACE, CODING, _classify_by_torque, learner=learner, **task_fields
    )


def _classify_by_torque(X: np.ndarray) -> np.ndarray:
    return convert_difference_to_answers(X[..., 0] * X[..., 1] - X[..., 2] * X[..., 3])


def _sample_biased_exposure(task: Task, rng: np.random.Generator) -> np.ndarray:
    equal_distance_mask = task.inputs[:, 1] == task.inputs[:, 3]
    group_sizes = np.where(
        equal_distance_mask, equal_distance_mask.sum(), (~equal_distance_mask).sum()
    )
    group_fractions = np.where(
        equal_distance_mask, EQUAL_DISTANCE_FRACTION, 1 - EQUAL_DISTANCE_FRACTION
    )
    return _sample_expanding_exposure(group_fractions / group_sizes, rng)


def _sample_unbiased_exposure(task: Task, rng: np.random.Generator) -> np.ndarray:
    return _sample_expanding_exposure(np.ones(len(task.inputs)), rng)


def _sample_expanding_exposure(
    sampling_weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return (epochs, patterns) counts: INITIAL_PATTERN_COUNT draws, and one more per epoch."""
    pattern_indices = rng.choice(
        len(sampling_weights),
        INITIAL_PATTERN_COUNT + EPOCH_COUNT - 1,
        p=sampling_weights / sampling_weights.sum(),
    )
    new_pattern_counts = np.zeros((EPOCH_COUNT, len(sampling_weights)), np.float32)
    np.add.at(
        new_pattern_counts,
        (
            np.maximum(np.arange(len(pattern_indices)) - INITIAL_PATTERN_COUNT + 1, 0),
            pattern_indices,
        ),
        1,
    )
    return new_pattern_counts.cumsum(axis=0)


def sample_test_items(rng: np.random.Generator) -> np.ndarray:
    """Return (types, 4) indices into PROBLEMS. An unbalanced type has one per torque level."""
    return np.array(
        [
            rng.choice(np.flatnonzero(type_index == TYPE_BY_PROBLEM), 4, replace=False)
            if type_index in (B, CB)
            else [
                rng.choice(
                    np.flatnonzero((type_index == TYPE_BY_PROBLEM) & (level == LEVEL_BY_PROBLEM))
                )
                for level in (1, 2, 3, 4)
            ]
            for type_index in range(len(PROBLEM_TYPES))
        ]
    )


def classify_siegler_rule(correct_mask: np.ndarray) -> np.ndarray:
    """Return the first of Siegler's rules that fits, in the order IV, II, III, I.

    `correct_mask` is (..., types, 4), over a test's items. The result is 1 to 4, or NaN if no rule
    fits.
    """
    correct_counts = correct_mask.sum(axis=-1)

    def count_correct(*type_indices: int) -> np.ndarray:
        return correct_counts[..., type_indices].sum(axis=-1)

    rule_masks = {
        4: count_correct(B, W, D, CW, CD, CB) >= 20,
        2: (count_correct(B, W, D, CW) >= 13) & (count_correct(CD, CB) <= 2),
        3: (count_correct(B, W, D) >= 10) & (count_correct(CW, CD, CB) <= 9),
        1: (count_correct(B, W, CW) >= 10) & (count_correct(D, CD, CB) <= 2),
    }
    return np.select(list(rule_masks.values()), list(map(float, rule_masks)), np.nan)


def compute_accuracy_by_problem_type(answers: np.ndarray) -> dict[str, np.ndarray]:
    """Return accuracy by type, by torque level, and on problems where the addition rule fails.

    `answers` is (..., 625): the category chosen for each of PROBLEMS.
    """
    addition_fails_mask = CORRECT_ANSWERS != ADDITION_ANSWERS
    subset_masks = {
        name: type_index == TYPE_BY_PROBLEM for type_index, name in enumerate(PROBLEM_TYPES)
    }
    subset_masks |= {
        f"level_{level}": (level == LEVEL_BY_PROBLEM) & (TYPE_BY_PROBLEM >= 0)
        for level in (1, 2, 3, 4)
    }
    correct_mask = answers == CORRECT_ANSWERS
    return {name: correct_mask[..., mask].mean(axis=-1) for name, mask in subset_masks.items()} | {
        "torque": correct_mask[..., addition_fails_mask].mean(axis=-1),
        "addition": (answers == ADDITION_ANSWERS)[..., addition_fails_mask].mean(axis=-1),
    }


@cache
def build_diagnosis() -> Diagnosis:
    """Return the rules and features for classifying generated problems.

    Rule III guesses on conflict problems, and Rule IV has two forms: addition and torque.
    """
    weight_first_rule = build_deterministic_rule(
        convert_difference_to_answers(
            np.where(_WEIGHT_DIFFERENCE, _WEIGHT_DIFFERENCE, _DISTANCE_DIFFERENCE)
        )
    )
    rules = {
        "I": build_deterministic_rule(convert_difference_to_answers(_WEIGHT_DIFFERENCE)),
        "II": weight_first_rule,
        "III": np.where(_CONFLICT_MASK, 1 / 3, weight_first_rule),
        "addition": build_deterministic_rule(ADDITION_ANSWERS),
        "torque": build_deterministic_rule(CORRECT_ANSWERS),
    }
    features = {
        "validity": build_deterministic_rule(CORRECT_ANSWERS),
        "heavier": build_direction_feature(_WEIGHT_DIFFERENCE),
        "further": build_direction_feature(_DISTANCE_DIFFERENCE),
        "equal_weights": build_equal_category_feature(_WEIGHT_DIFFERENCE == 0),
        "equal_distances": build_equal_category_feature(_DISTANCE_DIFFERENCE == 0),
        "compensating": build_equal_category_feature(_CONFLICT_MASK),
    }
    return Diagnosis(SPACE, rules, features)


RULE_NUMBERS = {"I": 1, "II": 2, "III": 3, "addition": 4, "torque": 4}
"""The addition rule passes Siegler's test for Rule IV, so it has that number for examples too."""
