"""Eq. 1 of Nobandegani & Shultz (2017):  p(x | category) ~ prior(x) exp(-beta |L - f(x)|^2)."""

from typing import Any

from cogsim.core.simd import inlined
from cogsim.core.simd.lanes import fma, load_row


@inlined
def compute_log_likelihood(beta: float, code: Any, outputs: Any) -> Any:
    """Return -beta |L - f(x)|^2, in numpy or in a kernel.

    `code` is L and `outputs` is f(x), each (outputs, ...). Their other axes broadcast; in a kernel
    they are the 16 lanes.
    """
    residual = load_row(code, 0) - load_row(outputs, 0)
    squared_distance = residual * residual
    for output_index in range(1, len(code)):
        residual = load_row(code, output_index) - load_row(outputs, output_index)
        squared_distance = fma(residual, residual, squared_distance)
    return -beta * squared_distance
