"""Category structures from laboratory experiments on human learning."""

from functools import partial

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import validate_integer
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.tasks.registry import TASKS, register

_CODING = Coding.of(["A", "B"])
_MEMBERS_OF_A = {
    1: (0b000, 0b001, 0b010, 0b011),
    2: (0b000, 0b001, 0b110, 0b111),
    3: (0b000, 0b001, 0b010, 0b101),
    4: (0b000, 0b001, 0b010, 0b100),
    5: (0b000, 0b001, 0b010, 0b111),
    6: (0b000, 0b011, 0b101, 0b110),
}


def shepard(number: int) -> Task:
    """One of the six ways to divide eight stimuli in two, after Shepard, Hovland & Jenkins (1961).

    Type 1 depends on one feature, type 2 on two, and the rest on all three. Specs name them
    "shepard-1" to "shepard-6".

    Parameters
    ----------
    number : int
        The type, from 1 to 6.

    Returns
    -------
    Task

    Examples
    --------
    >>> "".join(shepard(2).labels)
    'AABBBBAA'
    """
    number = validate_integer("number", number, 1, 6)
    inputs = np.indices((2, 2, 2)).reshape(3, -1).T
    space = InputSpace.box(0, 1, 3, whole=True)
    return Task.from_rule(
        f"shepard-{number}", inputs, space, _CODING, partial(_classify_shepard_stimuli, number)
    )


def _classify_shepard_stimuli(shepard_type: int, X: np.ndarray) -> np.ndarray:
    return np.isin((X > 0.5) @ [4, 2, 1], _MEMBERS_OF_A[shepard_type], invert=True).astype(int)


for _number in _MEMBERS_OF_A:
    TASKS.add(f"shepard-{_number}", partial(shepard, _number), source=shepard)


@register("partial-xor")
def partial_xor() -> Task:
    """XOR on a 7 x 7 grid with one quadrant untrained, after Conaway & Kurtz (2017).

    Each of B's two items is listed twice, so that the categories are shown equally often. The
    rule is that of the full XOR, which gives the untrained quadrant to B.

    Examples
    --------
    >>> "".join(partial_xor().labels)
    'AAAABBBB'
    """
    inputs = np.array([[0, 0], [1, 1], [5, 5], [6, 6], [0, 6], [1, 5], [0, 6], [1, 5]])
    space = InputSpace.box(0, 6, 2, whole=True)
    return Task.from_rule("partial-xor", inputs, space, _CODING, _classify_partial_xor)


def _classify_partial_xor(X: np.ndarray) -> np.ndarray:
    return ((X[..., 0] > 3) != (X[..., 1] > 3)).astype(int)
