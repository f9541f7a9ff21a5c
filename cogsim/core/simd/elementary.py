"""Elementary functions on lanes, accurate to about 3e-7 and the same on every processor."""

from math import factorial, log, pi
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from cogsim.core.simd.compiler import inlined
from cogsim.core.simd.lanes import (
    fill,
    fma,
    from_bits,
    maximum,
    minimum,
    rint,
    to_bits,
    to_float,
    where,
)

Vector = Any
"""The annotation for a value of the `Lanes` type."""


def _compute_tanh_convergent(term_count: int) -> tuple[tuple[float, ...], ...]:
    """Return the coefficients of P and Q in tanh(z/2)/2 = z P(z^2)/Q(z^2).

    They come from Lambert's continued fraction, tanh x = x/(1 + x^2/(3 + x^2/(5 + ...))).
    """
    numerator, denominator = Polynomial([1.0]), Polynomial([2.0 * term_count - 1])
    for odd in range(2 * term_count - 3, 0, -2):
        numerator, denominator = denominator, odd * denominator + Polynomial([0, 0.25]) * numerator
    constant_term = denominator.coef[0]
    return tuple(numerator.coef / constant_term / 4), tuple(denominator.coef / constant_term)


_TANH_NUMERATOR, _TANH_DENOMINATOR = _compute_tanh_convergent(13)
_EXP_COEFFICIENTS = tuple(1 / factorial(k) for k in range(7))
_ATANH_COEFFICIENTS = tuple(2 / (2 * k + 1) for k in range(7))
_SIN_COEFFICIENTS = tuple((-1) ** k / factorial(2 * k + 1) for k in range(7))
_COS_COEFFICIENTS = tuple((-1) ** k / factorial(2 * k) for k in range(7))
_LN2 = log(2)
_LN2_HIGH = float(np.float16(_LN2))
_SQRT_HALF_BITS = int(np.float32(0.5**0.5).view(np.uint32))


@inlined
def _evaluate_sextic_polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """Return c[0] + c[1] x + ... + c[6] x^6, where c is `coefficients`."""
    # Even and odd powers are evaluated in parallel, which halves the latency for a single chain.
    c, square = coefficients, x * x
    even = fma(fma(fma(c[6], square, c[4]), square, c[2]), square, c[0])
    return fma(fma(fma(c[5], square, c[3]), square, c[1]), x, even)


@inlined
def clip(x: Vector, low: Any, high: Any) -> Vector:
    return minimum(maximum(x, low), high)


@inlined
def sigmoid(z: Vector) -> Vector:
    """Return 1/(1 + exp(-z)) - 1/2. The approximation is clipped at +-0.5, near |z| = 15."""
    z = clip(z, -20.0, 20.0)
    square = z * z
    return clip(
        z
        * _evaluate_sextic_polynomial(square, _TANH_NUMERATOR)
        / _evaluate_sextic_polynomial(square, _TANH_DENOMINATOR),
        -0.5,
        0.5,
    )


@inlined
def exp(x: Vector) -> Vector:
    """Return exp(x), with x clipped to +-40 so that no product of results is a slow subnormal."""
    x = clip(x, -40.0, 40.0)
    exponent = rint(x * (1 / _LN2))
    remainder = fma(exponent, _LN2_HIGH - _LN2, fma(exponent, -_LN2_HIGH, x))
    # Adding 2^23 puts the integer in the lowest bits, from where it is shifted to the exponent.
    power_of_two = from_bits(to_bits(exponent + (2.0**23 + 127)) << 23)
    return _evaluate_sextic_polynomial(remainder, _EXP_COEFFICIENTS) * power_of_two


@inlined
def ln(x: Vector) -> Vector:
    """Return the logarithm of a positive x = m 2^k, with m near 1 and ln m = 2 atanh s."""
    exponent_bits = (to_bits(x) - _SQRT_HALF_BITS) & 0xFF800000
    mantissa = from_bits(to_bits(x) - exponent_bits)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return fma(
        to_float(exponent_bits),
        _LN2 / 2**23,
        s * _evaluate_sextic_polynomial(s * s, _ATANH_COEFFICIENTS),
    )


@inlined
def compute_cos_sin(revolutions: Vector) -> tuple[Vector, Vector]:
    """Return the cosine and sine of an angle from 0 to 1 `revolutions`."""
    half_revolutions = rint(2.0 * revolutions)
    angle = fma(2.0, revolutions, -half_revolutions) * pi
    sign = where(half_revolutions == 1.0, fill(-1.0), 1.0)
    square = angle * angle
    cosine = sign * _evaluate_sextic_polynomial(square, _COS_COEFFICIENTS)
    sine = sign * angle * _evaluate_sextic_polynomial(square, _SIN_COEFFICIENTS)
    return cosine, sine
