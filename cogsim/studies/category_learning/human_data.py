"""Designs and results of the human category-learning experiments."""

from pathlib import Path

import numpy as np

SHEPARD_TYPES = {
    f"shepard-{number}": numeral
    for number, numeral in enumerate(["I", "II", "III", "IV", "V", "VI"], start=1)
}
"""The tasks of Shepard's six types, with the names that the field gives them."""
SHEPARD_BLOCK_COUNT, SHEPARD_REPEAT_COUNT = 16, 2
"""The blocks, and presentations of each stimulus per block, in Nosofsky et al. (1994)."""

PARTIAL_XOR_TASK = "partial-xor"
XOR_BLOCK_COUNT, XOR_REPEAT_COUNT = 12, 1
UNTRAINED_QUADRANT = [[x, y] for x in (4, 5, 6) for y in (0, 1, 2)]
FAR_CATEGORY = "B"
"""The category whose training items are further from `UNTRAINED_QUADRANT`."""
MIN_EXTRAPOLATED_ITEMS = 6
"""Extrapolation means assigning at least this many of the quadrant's items to `FAR_CATEGORY`."""
EXTRAPOLATOR_COUNT, XOR_PARTICIPANT_COUNT = 31, 91
"""From Conaway and Kurtz (2017)."""


def read_human_error_rates() -> np.ndarray:
    """Read the mean error rates of Nosofsky et al. (1994), of shape (types, blocks)."""
    path = Path(__file__).with_name("people.csv")
    return np.loadtxt(path, delimiter=",", comments=("#", "block"))[:, 1:].T
