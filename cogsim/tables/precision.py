"""Inference of the values that a numeric column can take between its minimum and its maximum."""

import numpy as np

MAX_DISCRETE_VALUES = 16
"""A column with more distinct values is a measurement, and may take intermediate values."""


def compute_common_step(distinct_values: np.ndarray) -> float:
    """Return the greatest common divisor of the differences of `distinct_values`, or 0."""
    decimal_count = 0
    # Beyond twelve digits, float64 rounding error could be mistaken for a step.
    while (
        np.abs(scaled := distinct_values * 10.0**decimal_count).max() < 1e12 and decimal_count < 300
    ):
        rounded = np.rint(scaled)
        if (np.abs(scaled - rounded) <= 1e-14 * np.abs(rounded)).all():
            return int(np.gcd.reduce(np.diff(rounded).astype(np.int64))) / 10**decimal_count
        decimal_count += 1
    return 0.0


def infer_discrete_values(distinct_values: np.ndarray, row_counts: np.ndarray) -> tuple[float, ...]:
    """Return the sorted `distinct_values` if they are few and most of them repeat, or else ()."""
    is_discrete = len(distinct_values) <= MAX_DISCRETE_VALUES and np.median(row_counts) > 1
    return tuple(distinct_values.tolist()) if is_discrete else ()
