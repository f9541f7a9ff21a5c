"""Activation functions (the paper's section 2 and its footnote 2)."""

from typing import Literal, get_args

from cogsim.core.simd import inlined
from cogsim.core.simd.elementary import Vector, exp, sigmoid
from cogsim.core.simd.lanes import fma
from cogsim.core.task import Task

UnitKind = Literal["sigmoid", "asymmetric-sigmoid", "gaussian", "linear"]
UNITS: tuple[UnitKind, ...] = get_args(UnitKind)
SIGMOID, ASYMMETRIC, GAUSSIAN, LINEAR = range(len(UNITS))


def get_default_output_kind(task: Task) -> UnitKind:
    return "sigmoid" if task.categories else "linear"


@inlined
def compute_activation_and_slope(unit_kind: int, z: Vector) -> tuple[Vector, Vector]:
    """Return the activation and its derivative for the summed input `z`."""
    if unit_kind <= ASYMMETRIC:
        value = sigmoid(z)
        slope = fma(-value, value, 0.25)
        if unit_kind == ASYMMETRIC:
            value += 0.5
    elif unit_kind == GAUSSIAN:
        value = exp(-0.5 * z * z)
        slope = -z * value
    else:
        value, slope = z, 0.0 * z + 1.0
    return value, slope
