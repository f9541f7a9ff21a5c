"""Dependencies between inputs: mutually exclusive flags, and exact linear equations."""

from collections.abc import Sequence

import numpy as np

from cogsim.core.space import InputSpace

_ROUNDING_TOLERANCE = 1e-5
"""The maximum float32 residual of an exact linear dependency, in sds."""


def find_exclusive_flag_groups(space: InputSpace, encoded: np.ndarray) -> np.ndarray:
    """Find runs of adjacent binary inputs of which no row has two on, in `Prior.flags` format."""
    groups: list[list[int]] = []
    covered_mask = np.zeros(len(encoded), bool)
    for column, input_index in zip(space.columns, space.encoded_offsets.tolist(), strict=False):
        if column.width > 1 or not 0 < column.high - column.low < 1.5 * column.value_spacing:
            continue
        on_mask = (
            encoded[:, input_index]
            > (space.encoded_low[input_index] + space.encoded_high[input_index]) / 2
        )
        if groups and groups[-1][1] == input_index and not (covered_mask & on_mask).any():
            covered_mask = covered_mask | on_mask
            groups[-1][1:] = input_index + 1, int(covered_mask.all())
        else:
            covered_mask = on_mask
            groups.append([input_index, input_index + 1, 0])
    return np.array([group for group in groups if group[1] > group[0] + 1], int).reshape(-1, 3)


def find_linear_dependencies(unique_rows: np.ndarray) -> np.ndarray:
    """Find the linear equations that all `unique_rows` satisfy, in `Prior.ties` format."""
    varying_indices = np.flatnonzero(np.ptp(unique_rows, axis=0) > 0)
    standardized = unique_rows[:, varying_indices].astype(float)
    means, sds = standardized.mean(axis=0), standardized.std(axis=0)
    standardized -= means
    standardized /= sds * np.sqrt(len(unique_rows))
    if len(unique_rows) <= len(varying_indices) + 1:
        # So few rows satisfy some equations trivially, unless the rows are also linearly dependent.
        rank = (np.linalg.eigvalsh(standardized @ standardized.T) > _ROUNDING_TOLERANCE**2).sum()
        if rank >= len(unique_rows) - 1:
            return np.zeros((0, 1 + unique_rows.shape[1]))
    variances, directions = np.linalg.eigh(standardized.T @ standardized)
    coefficients = directions[:, variances < _ROUNDING_TOLERANCE**2].T / sds
    equations = np.zeros((len(coefficients), 1 + unique_rows.shape[1]))
    equations[:, 0], equations[:, 1 + varying_indices] = -coefficients @ means, coefficients
    return equations


def eliminate_inputs(equations: np.ndarray, input_indices: np.ndarray) -> np.ndarray:
    """Return the combinations of `equations` that do not involve the inputs at `input_indices`."""
    if not len(equations) or not len(input_indices):
        return equations
    combinations, singular_values, _ = np.linalg.svd(equations[:, 1 + input_indices])
    return combinations[:, (singular_values > _ROUNDING_TOLERANCE).sum() :].T @ equations


def solve_for_derived_inputs(
    equations: np.ndarray, candidate_indices: Sequence[np.ndarray], ignored_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Select inputs to derive from the others by `equations`, which is (equations, 1 + inputs).

    `candidate_indices` lists the derivable inputs in order of preference, and the inputs of one
    entry are derived together. No equation that involves one of `ignored_indices` is used. Returns
    the derived inputs' indices, and weights (derived, 1 + inputs) whose product with (1, *x) gives
    their values.
    """
    equations = eliminate_inputs(equations, ignored_indices)
    derived, residual_coefficients = [], equations[:, 1:].copy()
    for input_indices in candidate_indices if len(equations) else ():
        basis, singular_values, _ = np.linalg.svd(
            residual_coefficients[:, input_indices], full_matrices=False
        )
        if (singular_values > np.sqrt(_ROUNDING_TOLERANCE)).sum() == len(input_indices):
            derived += input_indices.tolist()
            residual_coefficients -= basis @ (basis.T @ residual_coefficients)
    derived_indices = np.array(derived, int)
    if not derived:
        return derived_indices, np.zeros((0, 1))
    derivation_weights = -np.linalg.pinv(equations[:, 1 + derived_indices]) @ equations
    derivation_weights[:, 1 + derived_indices] = 0
    return derived_indices, np.where(
        np.abs(derivation_weights) > _ROUNDING_TOLERANCE / 10, derivation_weights, 0
    )
