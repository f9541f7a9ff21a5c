"""The exponential function in a form that the compiler can vectorise.

A fit spends most of its compiled time on exp. numba calls the C library's scalar version, and the
one in `cogsim.core.simd.elementary` is single precision, too coarse for finite differences.
"""

from math import factorial, log

import numpy as np

from cogsim.core.simd import inlined

_TAYLOR_COEFFICIENTS = tuple(1 / factorial(power) for power in range(13, -1, -1))
_LOG2_E = 1 / log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
"""ln 2 in two parts. The first has so few bits that its multiples are exact."""


@inlined
def exp(x: float) -> float:
    """Return exp(x) to within 2 ULP. It is 0 at -inf, and overflows to inf."""
    x = min(max(x, -750.0), 750.0)
    binary_exponent = np.rint(x * _LOG2_E)
    remainder = (x - binary_exponent * _LN2_HIGH) - binary_exponent * _LN2_LOW
    series = 0.0
    for term in range(len(_TAYLOR_COEFFICIENTS)):
        series = series * remainder + _TAYLOR_COEFFICIENTS[term]
    # Use two factors, since 2 ** binary_exponent itself may be out of range.
    half_exponent = np.int32(binary_exponent) >> 1
    return (
        series
        * _compute_power_of_two(half_exponent)
        * _compute_power_of_two(np.int32(binary_exponent) - half_exponent)
    )


@inlined
def _compute_power_of_two(exponent: np.signedinteger) -> float:
    return np.int64((exponent + 1023) << 52).view(np.float64)
