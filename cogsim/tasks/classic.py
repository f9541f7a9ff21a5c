"""The paper's two tasks (its section 5), and parity."""

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import validate_integer
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.tasks.registry import register

# The rules below return 0 for "positive" and 1 for "negative".
SIGN_CODING = Coding(("positive", "negative"), ((0.5,), (-0.5,)))


@register("xor")
def xor() -> Task:
    """Continuous XOR: a 10 x 10 grid, positive where exactly one coordinate exceeds 0.55.

    Examples
    --------
    >>> xor()
    <Task 'xor': 100 patterns, 2 inputs, categories ('positive', 'negative')>
    """
    grid = np.indices((10, 10)).reshape(2, -1).T
    return Task.from_rule(
        "xor", (grid + 1) / 10, InputSpace.box(0, 1, 2), SIGN_CODING, _classify_xor_quadrant
    )


def _classify_xor_quadrant(X: np.ndarray) -> np.ndarray:
    return ((X[..., 0] > 0.55) == (X[..., 1] > 0.55)).astype(int)


@register("two-spirals")
def two_spirals() -> Task:
    """Two interlocked spirals of 97 points each. A point belongs to the radially nearest arm.

    Examples
    --------
    >>> two_spirals().inputs[:2].tolist()
    [[0.0, 6.5], [-0.0, -6.5]]
    """
    i = np.arange(97)
    angle, radius = i * np.pi / 16, 6.5 * (104 - i) / 104
    arm = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    inputs = np.stack([arm, -arm], axis=1).reshape(-1, 2)
    return Task.from_rule(
        "two-spirals",
        inputs,
        InputSpace.box(-6.5, 6.5, 2),
        SIGN_CODING,
        _classify_by_nearest_spiral_arm,
    )


def _classify_by_nearest_spiral_arm(X: np.ndarray) -> np.ndarray:
    # An arm moves inwards by 1 each half turn, so along a ray the two arms alternate at unit
    # spacing. The positive arm crosses it at t + 0, 2, ... half turns, and arms end after 6.
    x, y = X[..., 0].astype(float), X[..., 1].astype(float)
    t = np.arctan2(x, y) / np.pi
    crossing = np.rint(6.5 - np.sqrt(x * x + y * y) - t)
    return np.clip(crossing, np.ceil(-t - 1e-9), np.floor(6 - t + 1e-9)).astype(int) & 1


@register("parity")
def parity(n: int = 4) -> Task:
    """Every row of n inputs at +-0.5, positive where an odd number of them are high.

    Parameters
    ----------
    n : int, default 4
        The number of inputs, from 1 to 16.

    Returns
    -------
    Task

    Examples
    --------
    >>> parity(2).labels.tolist()
    ['negative', 'positive', 'positive', 'negative']
    """
    n = validate_integer("n", n, 1, 16)
    inputs = np.indices((2,) * n).reshape(n, -1).T - 0.5
    return Task.from_rule(
        f"parity-{n}", inputs, InputSpace.box(-0.5, 0.5, n), SIGN_CODING, _classify_parity
    )


def _classify_parity(X: np.ndarray) -> np.ndarray:
    return 1 - (X > 0).sum(axis=-1) % 2
