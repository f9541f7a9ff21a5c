"""Seriation, after Mareschal & Shultz (1999): sort six sticks, one move at a time.

The correct move inserts the smallest misplaced stick at its sorted position.
"""

from dataclasses import replace
from functools import cache, partial
from itertools import permutations

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError
from cogsim.core.space import Column, InputSpace
from cogsim.core.task import Task
from cogsim.tasks.registry import register

STICK_COUNT, TRAINING_ARRAY_COUNT, MAX_MOVES = 6, 100, 20
SPACE = InputSpace(
    tuple(Column(f"size_{index + 1}", 1, STICK_COUNT) for index in range(STICK_COUNT))
)
_MOVES = [(source, destination) for source in range(STICK_COUNT) for destination in range(source)]
_POSITION_CODING = Coding.of(range(1, STICK_COUNT + 1))
CODING = Coding(
    tuple(f"{source + 1} to {destination + 1}" for source, destination in _MOVES),
    tuple(
        _POSITION_CODING.codes[source] + _POSITION_CODING.codes[destination]
        for source, destination in _MOVES
    ),
)
"""Six outputs encode the source position of a move, and six its destination."""

_RANKS = np.array(list(permutations(range(STICK_COUNT))))
"""All permutations. Index 0 is the sorted array."""
_CORRECT_DESTINATION = (np.arange(STICK_COUNT) != _RANKS).argmax(axis=1)
_CORRECT_SOURCE = (_CORRECT_DESTINATION[:, None] == _RANKS).argmax(axis=1)
_PARTLY_ORDERED_MASK = (np.diff(_RANKS) == 1).sum(axis=1) >= 2


@register("seriation")
def seriation(repeats: bool = True) -> Task:
    """All 719 unsorted arrays. A subject learns 100 that it meets along correct sorts.

    Sorts converge, so nearly ordered arrays recur. Without `repeats`, each counts only once.

    Parameters
    ----------
    repeats : bool, default True
        Whether an array that is met again counts again.

    Returns
    -------
    Task

    Examples
    --------
    >>> seriation().inputs[0].tolist(), seriation().labels[0].item()
    ([1.0, 2.0, 3.0, 4.0, 6.0, 5.0], '6 to 5')
    """
    if not isinstance(repeats, bool):
        raise CogsimError(f"repeats must be true or false, not {repeats!r}")
    return _build_seriation_task(
        "seriation", environment=partial(_sample_exposure_along_sorts, repeats=repeats)
    )


@register("seriation-uniform")
def seriation_uniform() -> Task:
    """The control: the 100 arrays are drawn evenly, so few of them are nearly in order.

    Examples
    --------
    >>> seriation_uniform().exposure(seed=1).sum().item()
    100.0
    """
    return _build_seriation_task("seriation-uniform", environment=_sample_uniform_exposure)


def _build_seriation_task(name: str, **task_fields: object) -> Task:
    moves = list(map(_MOVES.index, zip(_CORRECT_SOURCE[1:], _CORRECT_DESTINATION[1:], strict=True)))
    settings: dict = {"learner": {"preset": "shultz"}, **task_fields}
    return Task(name, _RANKS[1:] + 1.0, CODING.vectors[moves], SPACE, CODING, **settings)


def _find_permutation_indices(ranks: np.ndarray) -> np.ndarray:
    """Return the index in _RANKS of each array in `ranks`, (..., sticks)."""
    positional_weights = STICK_COUNT ** np.arange(STICK_COUNT)[::-1]
    return np.searchsorted(
        (_RANKS * positional_weights).sum(axis=-1), (ranks * positional_weights).sum(axis=-1)
    )


@cache
def _build_transition_table() -> np.ndarray:
    """Return (arrays, source, destination): the next array's index. Index 0 is absorbing."""
    orders = [
        [
            np.insert(np.delete(np.arange(STICK_COUNT), source), destination, source)
            for destination in range(STICK_COUNT)
        ]
        for source in range(STICK_COUNT)
    ]
    transitions = _find_permutation_indices(_RANKS[:, orders])
    transitions[0] = 0
    return transitions


def _sample_exposure_along_sorts(task: Task, rng: np.random.Generator, repeats: bool) -> np.ndarray:
    visited_indices: list[int] = []
    for array_index in rng.permutation(len(_RANKS)):
        while array_index and len(visited_indices) < TRAINING_ARRAY_COUNT:
            if repeats or array_index not in visited_indices:
                visited_indices.append(array_index)
            array_index = _build_transition_table()[
                array_index, _CORRECT_SOURCE[array_index], _CORRECT_DESTINATION[array_index]
            ]
    ranks = task.inputs.argsort(axis=1).argsort(axis=1)
    visit_counts = np.bincount(visited_indices, minlength=len(_RANKS))
    return visit_counts[None, _find_permutation_indices(ranks)].astype(float)


def _sample_uniform_exposure(task: Task, rng: np.random.Generator) -> np.ndarray:
    return (rng.permutation(len(task.inputs)) < TRAINING_ARRAY_COUNT)[None].astype(float)


def split_into_module_tasks(task: Task, size_step: float = 1.0) -> tuple[Task, Task]:
    """Return the tasks of the "which" and "where" networks, with sizes `size_step` apart."""
    middle = (STICK_COUNT + 1) / 2
    inputs = middle + size_step * (task.inputs - middle)
    which_task, where_task = (
        replace(task, inputs=inputs, targets=targets, coding=_POSITION_CODING)
        for targets in np.hsplit(task.targets, 2)
    )
    return which_task, where_task


def classify_sorting_stages(
    source_positions: np.ndarray, destination_positions: np.ndarray
) -> np.ndarray:
    """Return the stage of the sort from each unsorted array, given the move chosen at each array.

    Both arguments and the result are (..., 719), and positions count from 0. Stage 4 makes only
    correct moves, and stage 3 sorts by trial and error. Stage 2 ends with two or more adjacent
    pairs of consecutive sizes in ascending order, and stage 1 with fewer.
    """
    shape, array_count = source_positions.shape, len(_RANKS)
    source_positions, destination_positions = (
        np.pad(positions.reshape(-1, array_count - 1), ((0, 0), (1, 0)))
        for positions in (source_positions, destination_positions)
    )
    # One flat index covers the arrays of all subjects and ages, so that a move is one look-up.
    offsets = array_count * np.arange(len(source_positions))[:, None]
    next_indices = (
        _build_transition_table()[np.arange(array_count), source_positions, destination_positions]
        + offsets
    ).ravel()
    correct_move_mask = (
        (source_positions == _CORRECT_SOURCE) & (destination_positions == _CORRECT_DESTINATION)
    ).ravel()
    current_indices, error_free_mask = (np.arange(1, array_count) + offsets).ravel(), True
    for _ in range(MAX_MOVES):
        error_free_mask = error_free_mask & correct_move_mask[current_indices]
        current_indices = next_indices[current_indices]
    current_indices %= array_count
    return np.select(
        [error_free_mask, current_indices == 0, _PARTLY_ORDERED_MASK[current_indices]], [4, 3, 2], 1
    ).reshape(shape)
