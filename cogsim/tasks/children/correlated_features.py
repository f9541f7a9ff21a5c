"""Correlations among features, after Shultz & Cohen (2004).

An animal has four features, each with one of three values: "1121" names one.
"""

from collections.abc import Iterable

import numpy as np

from cogsim.core.space import Column, InputSpace
from cogsim.core.task import Task
from cogsim.tasks.children.encoding import build_encoder_task
from cogsim.tasks.registry import register

SPACE = InputSpace(
    tuple(Column(f"feature_{k}_is_{value}", -0.5, 0.5) for k in "1234" for value in "123")
)
TEST_ANIMALS = {
    "correlated": ("1111", "2222"),
    "uncorrelated": ("1211", "2122"),
    "novel": ("3333",),
}
"""None is in a training set. The first two groups have the same feature-value frequencies."""


@register("correlated-features")
def correlated_features() -> Task:
    """Four animals whose first two features agree.

    Examples
    --------
    >>> correlated_features()
    <Task 'correlated-features': 4 patterns, 12 inputs, real-valued targets>
    """
    return _build_animal_task("correlated-features", ["1112", "1121", "2212", "2221"])


@register("uncorrelated-features")
def uncorrelated_features() -> Task:
    """The control: four animals whose first two features are independent.

    Examples
    --------
    >>> uncorrelated_features().learner["score_threshold"]
    0.25
    """
    return _build_animal_task("uncorrelated-features", ["1112", "1221", "2121", "2212"])


def _build_animal_task(name: str, training_animals: list[str]) -> Task:
    return build_encoder_task(
        name, encode_animals(training_animals), SPACE, output="sigmoid", score_threshold=0.25
    )


def encode_animals(animal_codes: Iterable[str]) -> np.ndarray:
    """Return (animals, 12) inputs for codes such as "1121": +0.5 if present, otherwise -0.5."""
    return (
        np.array([[digit == value for digit in code for value in "123"] for code in animal_codes])
        - 0.5
    )
