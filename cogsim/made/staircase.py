"""The mask between two layers sorted by degree, and matrix products that skip its zeros."""

from collections.abc import Callable

import numpy as np

from cogsim.core.simd import LANE_COUNT, inlined, kernel
from cogsim.core.simd.lanes import fill, fma, load, store

BAND_HEIGHT = 6
"""The rows of a product that are summed together. Six fill the registers of AVX2."""


class StaircaseMask:
    """A mask in which receiver j has the first `fan_in[j]` senders, with `fan_in` non-decreasing.

    About half of such a matrix is zeros, which the products skip. Activations have shape
    (units, rows), and all arrays are contiguous.
    """

    def __init__(self, fan_in: np.ndarray, sender_count: int) -> None:
        self.fan_in, self.sender_count = fan_in, sender_count

    def forward(self, weights: np.ndarray, inputs: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Write weights @ inputs to `out`, and return it."""
        return self._multiply_matrices(_multiply_forward, weights, inputs, out)

    def backward(self, weights: np.ndarray, delta: np.ndarray) -> np.ndarray:
        """Return weights.T @ delta, without the bias unit's row."""
        out = np.empty((self.sender_count, delta.shape[1]), delta.dtype)
        return self._multiply_matrices(_multiply_backward, weights.T, delta, out)[1:]

    def compute_weight_gradient(
        self, delta: np.ndarray, inputs: np.ndarray, out: np.ndarray
    ) -> None:
        """Write delta @ inputs to the unmasked entries of `out`. The others are undefined.

        In this method only, `inputs` has shape (rows, units).
        """
        self._multiply_matrices(_multiply_outer, delta, inputs, out)

    def _multiply_matrices(
        self,
        sparse_kernel: Callable[..., None],
        left: np.ndarray,
        right: np.ndarray,
        out: np.ndarray,
    ) -> np.ndarray:
        """Write left @ right to `out`, by `sparse_kernel` if `out` is float32 and large enough.

        The kernel needs at least one band of rows and one vector of columns.
        """
        row_count, column_count = out.shape
        if row_count < BAND_HEIGHT or column_count < LANE_COUNT or out.dtype != np.float32:
            return np.matmul(left, right, out=out)
        sparse_kernel(self.fan_in, left, right, out)
        return out


# A final band or vector that would exceed the result is shifted back, and recomputes some entries.
@kernel
def _multiply_forward(
    fan_in: np.ndarray, weights: np.ndarray, inputs: np.ndarray, out: np.ndarray
) -> None:
    for start in range(0, len(out), BAND_HEIGHT):
        j = min(start, len(out) - BAND_HEIGHT)
        _multiply_row_band(weights, inputs, out, j, 0, fan_in[j + BAND_HEIGHT - 1], out.shape[1])


@kernel
def _multiply_backward(
    fan_in: np.ndarray, weights: np.ndarray, delta: np.ndarray, out: np.ndarray
) -> None:
    first_receiver = 0
    for start in range(0, len(out), BAND_HEIGHT):
        i = min(start, len(out) - BAND_HEIGHT)
        while first_receiver < len(fan_in) and fan_in[first_receiver] <= i:
            first_receiver += 1
        _multiply_row_band(weights, delta, out, i, first_receiver, len(fan_in), out.shape[1])


@kernel
def _multiply_outer(
    fan_in: np.ndarray, delta: np.ndarray, inputs: np.ndarray, out: np.ndarray
) -> None:
    for start in range(0, len(out), BAND_HEIGHT):
        j = min(start, len(out) - BAND_HEIGHT)
        _multiply_row_band(delta, inputs, out, j, 0, len(inputs), fan_in[j + BAND_HEIGHT - 1])


@inlined
def _multiply_row_band(
    a: np.ndarray,
    b: np.ndarray,
    out: np.ndarray,
    first_row: int,
    inner_start: int,
    inner_stop: int,
    column_count: int,
) -> None:
    """Write `BAND_HEIGHT` rows of a @ b to `out`, from `first_row` and for `column_count` columns.

    The sum is over the inner index k in [inner_start, inner_stop). `x` is a vector of row k of `b`,
    and `z0` to `z5` accumulate the band's rows. Further columns of `out` may also be written.
    """
    # A provably non-negative index removes numba's wraparound check from the inner loop.
    first_row, inner_start = max(first_row, 0), max(inner_start, 0)
    for start in range(0, column_count, LANE_COUNT):
        column = min(start, out.shape[1] - LANE_COUNT)
        z0 = z1 = z2 = z3 = z4 = z5 = fill(0.0)
        for k in range(inner_start, inner_stop):
            x = load(b, (k, column))
            z0 = fma(a[first_row, k], x, z0)
            z1 = fma(a[first_row + 1, k], x, z1)
            z2 = fma(a[first_row + 2, k], x, z2)
            z3 = fma(a[first_row + 3, k], x, z3)
            z4 = fma(a[first_row + 4, k], x, z4)
            z5 = fma(a[first_row + 5, k], x, z5)
        for offset, z in enumerate((z0, z1, z2, z3, z4, z5)):
            store(out, (first_row + offset, column), z)


@kernel
def gather_unmasked_weights(
    matrix: np.ndarray,
    row_indices: np.ndarray,
    column_indices: np.ndarray,
    fan_in: np.ndarray,
    out: np.ndarray,
) -> None:
    """Copy the unmasked weights of `matrix` to `out` in sorted order.

    `column_indices` must be unsigned.
    """
    for j in range(len(row_indices)):
        source, target = matrix[row_indices[j]], out[j]
        for i in range(fan_in[j]):
            target[i] = source[column_indices[i]]


@kernel
def scatter_unmasked_weights(
    sorted_matrix: np.ndarray,
    row_indices: np.ndarray,
    column_indices: np.ndarray,
    fan_in: np.ndarray,
    out: np.ndarray,
) -> None:
    """Copy the unmasked weights of `sorted_matrix` to `out` in the original order."""
    for j in range(len(row_indices)):
        source, target = sorted_matrix[j], out[row_indices[j]]
        for i in range(fan_in[j]):
            target[column_indices[i]] = source[i]
