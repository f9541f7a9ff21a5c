"""Evaluating Eq. 1 and its gradient for 16 chains at a time, through the model interface."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cogsim.core.likelihood import compute_log_likelihood
from cogsim.core.model import BACKWARD, FORWARD, CompiledRoutine, DifferentiableModel
from cogsim.core.prior.reparameterization import (
    ChainState,
    Reparameterization,
    backpropagate_to_position,
    compute_stimuli,
)
from cogsim.core.simd import LANE_COUNT, allocate_buffers, inlined, kernel
from cogsim.core.simd.lanes import call_function_pointer, fill, load, store
from cogsim.generator.coordinates import ChainCoordinates

FINITE_DIFFERENCE_STEP = 2.0**-10
"""In encoded units: small relative to a network's sharp transitions, large relative to rounding."""

_CALLBACK_TYPE = ctypes.CFUNCTYPE(*[ctypes.c_ssize_t] * 7)


class TargetEquation(NamedTuple):
    """The parameters and buffers of Eq. 1, in the form that kernels take."""

    beta: float
    codes: np.ndarray
    """L, for each chain: (groups, outputs, 16)"""
    routine: CompiledRoutine
    constraint_address: int
    """The address of the callback that computes dependent inputs, or 0."""
    uses_finite_differences: bool
    input_count: int
    input_gradients: np.ndarray
    product_buffer: np.ndarray


@inlined
def evaluate_with_gradient(
    equation: TargetEquation, transform: Reparameterization, state: ChainState, group_count: int
) -> int:
    """Compute the other fields of `state` from its position.

    Returns 0, or a positive number if a Python callback raised an exception.
    """
    status = _compute_constrained_stimuli(equation, transform, state, group_count)
    if equation.uses_finite_differences:
        status += _estimate_gradient_by_finite_differences(equation, state, group_count)
    status += _evaluate_log_likelihood(equation, state, group_count)
    if not equation.uses_finite_differences:
        status += _run_model_pass(equation, state, group_count, BACKWARD)
    if equation.constraint_address:
        status += call_function_pointer(
            equation.constraint_address, (0, 0, 0, 0, group_count, BACKWARD)
        )
    backpropagate_to_position(
        transform, state, equation.input_gradients, group_count, equation.product_buffer
    )
    return status


@inlined
def evaluate_without_gradient(
    equation: TargetEquation, transform: Reparameterization, state: ChainState, group_count: int
) -> int:
    """Compute only the stimuli, log prior and log likelihood. See `evaluate_with_gradient`."""
    status = _compute_constrained_stimuli(equation, transform, state, group_count)
    return status + _evaluate_log_likelihood(equation, state, group_count)


@inlined
def _compute_constrained_stimuli(
    equation: TargetEquation, transform: Reparameterization, state: ChainState, group_count: int
) -> int:
    compute_stimuli(transform, state, group_count, equation.product_buffer)
    return (
        call_function_pointer(equation.constraint_address, (0, 0, 0, 0, group_count, FORWARD))
        if equation.constraint_address
        else 0
    )


@inlined
def _evaluate_log_likelihood(equation: TargetEquation, state: ChainState, group_count: int) -> int:
    """Compute the log likelihood, and overwrite the outputs f with its gradient in f."""
    status = _run_model_pass(equation, state, group_count, FORWARD)
    output_count = equation.codes.shape[1]
    for group in range(group_count):
        code, f = equation.codes[group], state.item[group, state.item.shape[1] - output_count :]
        store(state.log_likelihood, group, compute_log_likelihood(equation.beta, code, f))
        for output_index in range(output_count):
            store(
                f,
                output_index,
                2 * equation.beta * (load(code, output_index) - load(f, output_index)),
            )
    return status


@inlined
def _estimate_gradient_by_finite_differences(
    equation: TargetEquation, state: ChainState, group_count: int
) -> int:
    """Estimate the gradient by a central difference in each input (the paper's section 4)."""
    status, saved_inputs = 0, state.gradient
    for row in range(1, 1 + equation.input_count):
        for group in range(group_count):
            store(saved_inputs, group, load(state.item, (group, row)))
            store(equation.input_gradients, (group, row), fill(0.0))
        for sign in range(-1, 2, 2):
            for group in range(group_count):
                store(
                    state.item,
                    (group, row),
                    load(saved_inputs, group) + sign * FINITE_DIFFERENCE_STEP,
                )
            status += _evaluate_log_likelihood(equation, state, group_count)
            for group in range(group_count):
                difference_term = load(state.log_likelihood, group) * (
                    sign / (2 * FINITE_DIFFERENCE_STEP)
                )
                store(
                    equation.input_gradients,
                    (group, row),
                    load(equation.input_gradients, (group, row)) + difference_term,
                )
                store(state.item, (group, row), load(saved_inputs, group))
    return status


@inlined
def _run_model_pass(
    equation: TargetEquation, state: ChainState, group_count: int, direction: int
) -> int:
    routine = equation.routine
    addresses = (
        routine.weights.ctypes.data,
        routine.layout.ctypes.data,
        state.item.ctypes.data,
        equation.input_gradients.ctypes.data,
    )
    return call_function_pointer(
        routine.address,
        (addresses[0], addresses[1], addresses[2], addresses[3], group_count, direction),
    )


@kernel
def _run_evaluation_kernel(
    equation: TargetEquation, transform: Reparameterization, state: ChainState, group_count: int
) -> int:
    return evaluate_with_gradient(equation, transform, state, group_count)


class TargetEvaluator:
    """An evaluator of Eq. 1 for one model, with buffers for `group_count` x 16 points.

    Set `equation.codes` and `state.position`, and `evaluate` computes the other fields of `state`.
    """

    def __init__(
        self,
        model: DifferentiableModel,
        coordinates: ChainCoordinates,
        beta: float,
        uses_finite_differences: bool,
        group_count: int,
    ) -> None:
        self.transform, free_count = coordinates.reparameterization, len(coordinates.free_indices)
        activity, input_gradients, position, gradient, codes, *scalars = allocate_buffers(
            *[(group_count, model.activity_row_count, LANE_COUNT)] * 2,
            *[(group_count, free_count, LANE_COUNT)] * 2,
            (group_count, model.coding.output_count, LANE_COUNT),
            *[(group_count, 1, LANE_COUNT)] * 3,
        )
        activity[:, 0] = 1
        activity[:, 1 : 1 + len(coordinates.fixed_inputs)] = coordinates.fixed_inputs[:, None]
        self.state = ChainState(position, gradient, activity, *scalars)
        self._errors: list[BaseException] = []
        self._callbacks: list[object] = []
        self._skipped_directions: set[int] = set()
        routine = model.bind(activity, input_gradients)
        if not isinstance(routine, CompiledRoutine):
            routine = CompiledRoutine(
                self._register_callback(
                    partial(_run_pass_unless_skipped, routine, self._skipped_directions)
                )
            )
        constraint_pass = coordinates.region.bind(activity, input_gradients, self.state.log_prior)
        constraint_address = self._register_callback(constraint_pass) if constraint_pass else 0
        self.equation = TargetEquation(
            beta,
            codes,
            routine,
            constraint_address,
            uses_finite_differences,
            len(coordinates.fixed_inputs),
            input_gradients,
            coordinates.allocate_product_buffer(),
        )

    def _register_callback(self, function: Callable[[int, int], None]) -> int:
        """Return a C address for `function`. Exceptions are stored for `raise_callback_error`."""
        errors = self._errors

        def call_and_capture_error(*arguments: int) -> int:
            try:
                if not errors:
                    function(*arguments[-2:])
            except BaseException as error:
                errors.append(error)
            return len(errors)

        self._callbacks.append(callback := _CALLBACK_TYPE(call_and_capture_error))
        return ctypes.cast(callback, ctypes.c_void_p).value or 0

    def raise_callback_error(self) -> None:
        """Re-raise the exception, if any, that stopped a kernel."""
        if self._errors:
            raise self._errors[0]

    def evaluate(self, group_count: int | None = None, needs_gradient: bool = True) -> None:
        """Evaluate the first `group_count` groups of `state`, or by default all of them.

        Without `needs_gradient`, a Python model skips its backward pass, which is most of its cost.
        """
        self._skipped_directions.clear()
        self._skipped_directions.update(() if needs_gradient else [BACKWARD])
        _run_evaluation_kernel(
            self.equation, self.transform, self.state, group_count or len(self.state.position)
        )
        self.raise_callback_error()


def _run_pass_unless_skipped(
    routine: Callable[[int, int], None],
    skipped_directions: set[int],
    group_count: int,
    direction: int,
) -> None:
    if direction not in skipped_directions:
        routine(group_count, direction)
