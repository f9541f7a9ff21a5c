"""Bars and stripes: small binary images in which no single pixel predicts the category."""

from math import isqrt
from numbers import Real

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError, validate_integer
from cogsim.core.seeds import build_rng
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.tasks.registry import register


@register("bars-and-stripes")
def bars_and_stripes(side: int = 5, images: int = 1000, noise: float = 0.02, seed: int = 0) -> Task:
    """Square images of whole columns ("bars") or whole rows ("stripes"), some on and some off.

    Each pixel is then flipped with probability `noise`. An image counts as bars if it changes
    more often from left to right than from top to bottom.

    Parameters
    ----------
    side : int, default 5
        The width and height in pixels, from 2 to 32.
    images : int, default 1000
        The number of images, from 2 to 100,000.
    noise : float, default 0.02
        The probability that a pixel is flipped, from 0 to 0.5.
    seed : int, default 0
        The same seed gives the same images.

    Returns
    -------
    Task

    Examples
    --------
    >>> bars_and_stripes(side=3, images=50)
    <Task 'bars-and-stripes': 50 patterns, 9 inputs, categories ('bars', 'stripes')>
    """
    side = validate_integer("side", side, 2, 32)
    images = validate_integer("images", images, 2, 100_000)
    if not isinstance(noise, Real) or not 0 <= float(noise) <= 0.5:
        raise CogsimError(f"noise must be a number from 0 to 0.5, not {noise!r}")
    rng = build_rng(seed, "bars-and-stripes")
    lines = rng.integers(1, 2**side - 1, (images, 1, 1)) >> np.arange(side) & 1
    pixels = np.repeat(lines.astype(bool), side, axis=1)
    pixels[1::2] = pixels[1::2].transpose(0, 2, 1)
    pixels ^= rng.random(pixels.shape) < noise
    space, coding = InputSpace.box(0, 1, side**2, whole=True), Coding.of(["bars", "stripes"])
    inputs = pixels.reshape(images, -1).astype(float)
    return Task.from_rule("bars-and-stripes", inputs, space, coding, _classify_orientation)


def _classify_orientation(X: np.ndarray) -> np.ndarray:
    side = isqrt(X.shape[-1])
    pixels = X.reshape(*X.shape[:-1], side, side)
    horizontal_changes, vertical_changes = (
        np.abs(np.diff(pixels, axis=axis)).sum(axis=(-2, -1)) for axis in (-1, -2)
    )
    return (horizontal_changes <= vertical_changes).astype(int)
