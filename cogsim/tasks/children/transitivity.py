"""Transitive inference, after Shultz & Vogel (2004): learn the neighbours, and infer the rest."""

from itertools import permutations

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.space import Column, InputSpace
from cogsim.core.task import Task
from cogsim.tasks.registry import register

STICKS = tuple("ABCDEF")
"""From longest to shortest."""
SPACE = InputSpace(tuple(Column(side, 0, 5, levels=STICKS) for side in ("left", "right")))
CODING = Coding(("longer", "not longer"), ((0.5,), (-0.5,)))
"""The left stick relative to the right."""

PAIRS = np.array(list(permutations(range(len(STICKS)), 2)), float)
PAIR_DISTANCES = np.abs(PAIRS[:, 0] - PAIRS[:, 1])
_END_STICK_MASK = np.isin(PAIRS, (0, 5)).any(axis=1)
_LEARNER_SETTINGS = {"preset": "shultz", "score_threshold": 0.5}


@register("transitivity")
def transitivity() -> Task:
    """The ten ordered pairs of neighbours among six sticks.

    Examples
    --------
    >>> import cogsim
    >>> cogsim.grow(transitivity(), seed=1).network.classify([[1, 4]]).tolist()
    ['longer']
    """
    return Task.from_rule(
        "transitivity",
        PAIRS[PAIR_DISTANCES == 1],
        SPACE,
        CODING,
        _classify_by_stick_order,
        learner=_LEARNER_SETTINGS,
    )


@register("transitivity-ring")
def transitivity_ring() -> Task:
    """The control: the shortest stick also beats the longest, so there is no order to infer.

    Examples
    --------
    >>> len(transitivity_ring().inputs)
    12
    """
    training_mask = (PAIR_DISTANCES == 1) | (PAIR_DISTANCES == 5)
    targets = CODING.vectors[_classify_by_stick_order(PAIRS) ^ (PAIR_DISTANCES == 5)][training_mask]
    return Task(
        "transitivity-ring", PAIRS[training_mask], targets, SPACE, CODING, learner=_LEARNER_SETTINGS
    )


def _classify_by_stick_order(X: np.ndarray) -> np.ndarray:
    return (X[..., 0] >= X[..., 1]).astype(int)


def score_pair_evidence(evidence: np.ndarray) -> dict[str, np.ndarray]:
    """Score `evidence`, (..., 30, 2), which is the coding's evidence on PAIRS.

    A pair's margin is its output, signed by the correct answer. It is a proxy for response speed.
    """
    margin = (evidence[..., 0] - evidence[..., 1]) / 2 * (1 - 2 * _classify_by_stick_order(PAIRS))

    def compute_mean_margin(distance: int, has_end_stick: bool) -> np.ndarray:
        return margin[..., (distance == PAIR_DISTANCES) & (has_end_stick == _END_STICK_MASK)].mean(
            axis=-1
        )

    return {
        "trained": (margin[..., PAIR_DISTANCES == 1] > 0).mean(axis=-1),
        "untrained": (margin[..., (PAIR_DISTANCES > 1) & (PAIR_DISTANCES < 5)] > 0).mean(axis=-1),
        "distance": compute_mean_margin(3, False) - compute_mean_margin(1, False),
        "anchor": np.mean(
            [
                compute_mean_margin(distance, True) - compute_mean_margin(distance, False)
                for distance in (1, 2, 3)
            ],
            axis=0,
        ),
    }
