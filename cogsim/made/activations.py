"""Activation functions and cross-entropy, as loops that compile to vector instructions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from cogsim.core.simd import kernel

ACTIVATIONS = ("relu", "softplus", "sigmoid", "tanh")
RELU, SOFTPLUS, SIGMOID, TANH = range(4)

# Constants are float32, since a Python float would promote float32 arithmetic to float64.
f32 = np.float32
ZERO, ONE, TWO = f32(0), f32(1), f32(2)


def _compute_negative_exp(t: float) -> float:
    """Return exp(-t), for t >= 0."""
    return math.exp(-t)


def _compute_log1p(e: float) -> float:
    """Return log(1 + e), for e from 0 to 1."""
    return math.log1p(e)


# A libm call prevents vectorisation, so float32 uses series with an error of 1 or 2 last bits.
@overload(_compute_negative_exp, jit_options={"error_model": "numpy", "forceinline": True})
def _select_negative_exp_implementation(t: Any) -> Callable[..., Any]:
    def evaluate_exactly(t: Any) -> Any:
        return math.exp(-t)

    def evaluate_series(t: Any) -> Any:
        t = min(t, f32(30))  # A smaller result has a subnormal square, which is slow.
        halvings = np.int32(t * f32(1 / math.log(2)) + f32(0.5))
        r = f32(halvings) * f32(0.693359375) - t - f32(halvings) * f32(2.12194440e-4)
        tail = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
        power = np.int32((127 - halvings) << 23).view(np.float32)
        return (ONE + r * (ONE + r * (f32(1 / 2) + r * tail))) * power

    return evaluate_series if t == types.float32 else evaluate_exactly


@overload(_compute_log1p, jit_options={"error_model": "numpy", "forceinline": True})
def _select_log1p_implementation(e: Any) -> Callable[..., Any]:
    def evaluate_exactly(e: Any) -> Any:
        return math.log1p(e)

    def evaluate_series(e: Any) -> Any:
        s = e / (TWO + e)  # log(1 + e) = 2 artanh(s)
        q = s * s
        tail = f32(2 / 7) + q * (f32(2 / 9) + q * (f32(2 / 11) + q * f32(2 / 13)))
        return s * (TWO + q * (f32(2 / 3) + q * (f32(2 / 5) + q * tail)))

    return evaluate_series if e == types.float32 else evaluate_exactly


@kernel
def apply_activation(activation_index: int, z: np.ndarray, derivatives: np.ndarray) -> None:
    """Overwrite the flat net inputs `z` with activations, and write their `derivatives`.

    `activation_index` indexes `ACTIVATIONS`. `e` is exp(-|net|), and `p` is the logistic function.
    """
    if activation_index == RELU:
        for i in range(len(z)):
            derivatives[i] = ONE if z[i] > ZERO else ZERO
            z[i] = max(z[i], ZERO)
    elif activation_index == SOFTPLUS:
        for i in range(len(z)):
            net = z[i]
            e = _compute_negative_exp(abs(net))
            derivatives[i] = (ONE if net > ZERO else e) / (ONE + e)
            z[i] = max(net, ZERO) + _compute_log1p(e)
    else:
        scale = TWO if activation_index == TANH else ONE  # tanh(z) = 2 sigmoid(2 z) - 1
        for i in range(len(z)):
            net = z[i]
            e = _compute_negative_exp(abs(scale * net))
            p = (ONE if net > ZERO else e) / (ONE + e)
            derivatives[i] = scale * scale * p * (ONE - p)
            z[i] = scale * p - (scale - ONE)


@kernel
def compute_cross_entropy(
    logits: np.ndarray, bits: np.ndarray, derivatives: np.ndarray, derivative_scale: float
) -> None:
    """Overwrite the flat `logits` with each bit's NLL, and write the scaled `derivatives`."""
    # -log p(bit) = softplus(logit) for a 0, and softplus(-logit) for a 1.
    for i in range(len(logits)):
        logits[i] *= ONE - TWO * bits[i]
    apply_activation(SOFTPLUS, logits, derivatives)
    factor = derivatives.dtype.type(derivative_scale)
    for i in range(len(logits)):
        derivatives[i] *= factor * (ONE - TWO * bits[i])
