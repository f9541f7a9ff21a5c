"""Running the chains of a generator that implements only `step`."""

from collections.abc import Callable

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng, derive_seed
from cogsim.generator.damage import Damage
from cogsim.generator.runs import (
    MAX_START_ATTEMPTS,
    MAX_TOTAL_START_DRAWS,
    ChainRecord,
    ChainRun,
    build_invalid_start_error,
)
from cogsim.generator.target import Target

StepFunction = Callable[[Target, np.ndarray, np.random.Generator], np.ndarray]

_BATCH_ELEMENT_COUNT = 2**20
"""Chains run in batches whose stored states have about this many elements."""


def run_step_function(
    run: ChainRun,
    step_function: StepFunction,
    generator_name: str,
    beta: float,
    step_count: int,
    damage: Damage,
) -> ChainRecord:
    """Apply `step_function` `step_count` times to each chain. Any later states repeat the last."""
    record = run.allocate_record()
    stored_state_count, input_count, _ = record.trace.shape
    batch_size = max(256, _BATCH_ELEMENT_COUNT // (stored_state_count * input_count))
    for code_index, code in enumerate(run.codes):
        target = Target(
            run.model, run.coordinates, code, beta, damage, derive_seed(run.seed, code_index)
        )
        end_chain = (code_index + 1) * run.chains_per_code
        for first_chain in range(code_index * run.chains_per_code, end_chain, batch_size):
            chain_slice = slice(first_chain, min(first_chain + batch_size, end_chain))
            x = _build_start_points(run, target, chain_slice)
            rng = build_rng(run.seed, "steps", first_chain)
            path = np.empty((stored_state_count, *x.shape))
            path[0] = x
            for step_number in range(1, step_count + 1):
                # A copy, since a step may change its points in place.
                next_x = _validate_step_result(
                    step_function(target, x.copy(), rng), x.shape, generator_name
                )
                record.accepted_counts[chain_slice] += (next_x != x).any(axis=1)
                x = path[min(step_number, stored_state_count - 1)] = next_x
            path[step_count + 1 :] = x
            log_density = target.log_density(path)
            if not (log_density > -np.inf).all():
                raise CogsimError(
                    f"generator {generator_name}: step moved a chain out of the unit box or "
                    "broke a constraint; reject a move to where target.log_density is -inf"
                )
            record.log_likelihood[chain_slice] = log_density[-1]
            record.trace[..., chain_slice] = target.encoded(path).transpose(0, 2, 1)
    return record


def _build_start_points(run: ChainRun, target: Target, chain_slice: slice) -> np.ndarray:
    """Return valid points of the unit box: those of `run.starts`, or else samples of the prior."""
    if run.starts is not None:
        x = run.coordinates.to_unit_box(run.starts[chain_slice])
        if not (target.log_density(x) > -np.inf).all():
            raise build_invalid_start_error(is_user_supplied=True)
        return x
    rng = build_rng(run.seed, "starts", chain_slice.start)
    x = np.empty((chain_slice.stop - chain_slice.start, target.dimensions))
    pending_indices = np.arange(len(x))
    for attempt in range(1, MAX_START_ATTEMPTS + 1):
        x[pending_indices] = rng.random((len(pending_indices), target.dimensions))
        pending_indices = pending_indices[target.log_density(x[pending_indices]) == -np.inf]
        if not len(pending_indices):
            return x
        if len(pending_indices) == len(x) and attempt * len(x) > MAX_TOTAL_START_DRAWS:
            break
    raise build_invalid_start_error(is_user_supplied=False)


def _validate_step_result(
    x: object, expected_shape: tuple[int, ...], generator_name: str
) -> np.ndarray:
    if not isinstance(x, np.ndarray) or x.shape != expected_shape:
        actual_text = f"one of shape {x.shape}" if isinstance(x, np.ndarray) else f"{x!r:.60}"
        raise CogsimError(
            f"generator {generator_name}: step must return an array of shape {expected_shape}, "
            f"like x, not {actual_text}"
        )
    if not np.isfinite(x).all():
        raise CogsimError(f"generator {generator_name}: step returned NaN or an infinite number")
    return x
