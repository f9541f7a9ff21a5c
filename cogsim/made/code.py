"""The encoding of a category and its inputs as one row of bits: the label, then each column."""

from typing import Literal

import numpy as np

from cogsim.core.simd import kernel
from cogsim.core.space import InputSpace

Decoding = Literal["count", "first-zero"]


class BitCode:
    """A thermometer code: each numeric column is binned, and its bit j is 1 if the bin exceeds j.

    Labels and named levels are unordered, so more than two of them are one-hot encoded. A discrete
    column has no more bins than values, so a constant one has no bits.
    """

    def __init__(self, space: InputSpace, category_count: int, bin_count: int) -> None:
        self.space = space
        self.label_codes = np.eye(category_count, dtype=np.uint8)[:, int(category_count == 2) :]
        self.grid_steps = np.array([column.value_spacing for column in space.columns])
        # A discrete value is the centre of an interval of one grid step.
        self.origins = space.low - self.grid_steps / 2
        spans = space.high - space.low + self.grid_steps
        value_counts = np.where(
            self.grid_steps > 0, np.rint(spans / np.where(self.grid_steps, self.grid_steps, 1)), 0
        )
        self.one_hot_mask = np.array([len(column.levels) > 2 for column in space.columns])
        self.exact_mask = self.one_hot_mask | ((value_counts > 0) & (value_counts <= bin_count))
        """Whether each of a column's bins holds a single value."""
        bin_counts = np.where(
            self.exact_mask, value_counts, np.where(spans > 0, bin_count, 1)
        ).astype(int)
        self.bin_widths = np.where(spans > 0, spans / bin_counts, 1)
        bit_counts = bin_counts - ~self.one_hot_mask
        self.column_offsets = self.label_codes.shape[1] + np.cumsum([0, *bit_counts])
        self.bit_count = int(self.column_offsets[-1])
        # A bit is 1 if its column's position, in bins, is in [_lower_edges, _upper_edges).
        self._column_indices = np.repeat(np.arange(len(space)), bit_counts)
        one_hot_bit_mask = self.one_hot_mask[self._column_indices]
        self._lower_edges = (
            np.concatenate(list(map(np.arange, bit_counts)), dtype=float) + ~one_hot_bit_mask
        )
        self._upper_edges = np.where(one_hot_bit_mask, self._lower_edges + 1, np.inf)

    def encode(
        self, inputs: np.ndarray, category_indices: np.ndarray, jitter: np.ndarray | None = None
    ) -> np.ndarray:
        """Return rows of bits. `jitter` is in bins, and is not applied to `exact_mask` columns."""
        # Work on transposed arrays, since loops along short rows are slow.
        positions = (inputs.T.copy() - self.origins[:, None]) / self.bin_widths[:, None]
        if jitter is not None:
            positions += jitter.T * ~self.exact_mask[:, None]
        bits = np.empty((self.bit_count, len(inputs)), np.uint8)
        label_bit_count = self.column_offsets[0]
        bits[:label_bit_count] = self.label_codes.T.take(category_indices, axis=1)
        _set_thermometer_bits(
            positions,
            self._column_indices,
            self._lower_edges,
            self._upper_edges,
            bits[label_bit_count:],
        )
        return bits.T.copy()

    def _split_bits_by_column(self, bit_rows: np.ndarray) -> list[np.ndarray]:
        return np.split(bit_rows, self.column_offsets[:-1], axis=1)[1:]

    def decode(
        self, bit_rows: np.ndarray, decoding: Decoding, rng: np.random.Generator
    ) -> np.ndarray:
        """Return valid inputs in user units, each sampled uniformly within its bin.

        A thermometer's bin is its count of ones, or of those before its first zero, according to
        `decoding`. A level is sampled from those whose bit is 1, or from all if there is none.
        """
        positions = rng.random((len(bit_rows), len(self.space)))
        for index, bits in enumerate(self._split_bits_by_column(bit_rows)):
            if self.one_hot_mask[index]:
                positions[:, index] += (bits + rng.random(bits.shape)).argmax(axis=1)
            else:
                counted_bits = bits if decoding == "count" else bits.cumprod(axis=1)
                positions[:, index] += counted_bits.sum(axis=1)
        inputs, low = self.origins + positions * self.bin_widths, self.space.low
        discrete_mask = self.grid_steps > 0
        inputs[:, discrete_mask] = (
            low[discrete_mask]
            + np.rint((inputs - low)[:, discrete_mask] / self.grid_steps[discrete_mask])
            * self.grid_steps[discrete_mask]
        )
        return np.clip(inputs, low, self.space.high)

    def is_well_formed(self, bit_rows: np.ndarray) -> np.ndarray:
        """Return whether the input bits of each of `bit_rows` encode some point."""
        valid_mask = np.ones(len(bit_rows), bool)
        for is_one_hot, bits in zip(
            self.one_hot_mask, self._split_bits_by_column(bit_rows), strict=True
        ):
            valid_mask &= (
                bits.sum(axis=1) == 1 if is_one_hot else (bits[:, 1:] <= bits[:, :-1]).all(axis=1)
            )
        return valid_mask


@kernel
def _set_thermometer_bits(
    positions: np.ndarray,
    column_indices: np.ndarray,
    lower_edges: np.ndarray,
    upper_edges: np.ndarray,
    bits: np.ndarray,
) -> None:
    """Set bits[j] = lower_edges[j] <= positions[column_indices[j]] < upper_edges[j]."""
    for j in range(len(bits)):
        position, lower, upper = positions[column_indices[j]], lower_edges[j], upper_edges[j]
        for row in range(len(position)):
            bits[j, row] = (position[row] >= lower) & (position[row] < upper)
