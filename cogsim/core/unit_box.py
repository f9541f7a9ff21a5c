"""Mapping an input space to the unit box, with an equal interval for each discrete value."""

import numpy as np

from cogsim.core.space import InputSpace


def count_valid_values(space: InputSpace) -> np.ndarray:
    """Return the number of valid values in each column, or 0 for a continuous column."""
    value_spacing = np.where(space.discrete_mask, space.value_spacing, 1)
    return np.where(space.discrete_mask, np.rint((space.high - space.low) / value_spacing) + 1, 0)


def from_unit_box(space: InputSpace, points: np.ndarray) -> np.ndarray:
    """Map `points`, (..., columns) from 0 to 1, to valid rows in the task's units."""
    discrete_offsets = np.floor(points * count_valid_values(space)) * space.value_spacing
    offsets = np.where(space.discrete_mask, discrete_offsets, points * (space.high - space.low))
    return np.minimum(space.low + offsets, space.high)


def to_unit_box(space: InputSpace, rows: np.ndarray) -> np.ndarray:
    """Map `rows` to the unit box. A discrete value maps to the centre of its interval."""
    side_lengths = space.high - space.low + space.value_spacing
    offsets = rows - space.low + space.value_spacing / 2
    return offsets / np.where(side_lengths > 0, side_lengths, 1)
