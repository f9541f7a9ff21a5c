"""The Metropolis-adjusted Langevin algorithm (the paper's Algorithm 1), with a chain per lane.

In the docstrings, X is the current position, X* the candidate, pi the target density, q the
proposal density, tau the time step and u a uniform random number. Line numbers are Algorithm 1's.
"""

from typing import NamedTuple

import numpy as np

from cogsim.core.prior.reparameterization import (
    FLAT_REJECTING,
    GAUSSIAN,
    ChainState,
    Reparameterization,
    sample_mixture_component,
)
from cogsim.core.simd import LANE_COUNT, inlined, kernel
from cogsim.core.simd.elementary import Vector, exp, ln
from cogsim.core.simd.lanes import (
    fill,
    fma,
    get_lane_indices,
    is_any_lane_set,
    load,
    minimum,
    sqrt,
    store,
    where,
)
from cogsim.core.simd.philox import convert_uniforms_to_normals, fill_uniform
from cogsim.generator.evaluation import TargetEquation, evaluate_with_gradient
from cogsim.generator.pathway import add_gradient_noise, compute_squared_norm
from cogsim.generator.runs import MAX_START_ATTEMPTS, MAX_TOTAL_START_DRAWS, ChainRecord

DONE, STOPPED, NO_VALID_START = range(3)

# Separate random streams keep the numbers of sham and lesioned chains identical where possible.
_MOVE_STREAM, _START_STREAM, _JUMP_STREAM, _LAPSE_STREAM = range(4)
# The rows of a step's random numbers: the log of a uniform, a uniform, and then normals.
_ACCEPTANCE_ROW, _STEP_SIZE_ROW, _FIRST_NORMAL_ROW = range(3)


class ProposalParameters(NamedTuple):
    """The proposal's sd is log-uniform from `sd` to `sd * exp(log_sd_range)`; tau is sd^2 / 2."""

    sd: float
    log_sd_range: float
    max_drift: float
    """The maximum length of the drift, in sds."""
    component_jump_probability: float
    """The probability that a proposal resamples the prior's mixture component."""
    active_step_count: int
    """After this many steps, a chain's state is constant."""
    lapse_probability: float
    gradient_gain: float
    gradient_noise: float


class ScratchBuffers(NamedTuple):
    """Temporary arrays, each of shape (groups, rows, 16)."""

    step_randoms: np.ndarray
    auxiliary_randoms: np.ndarray
    move: np.ndarray
    sd: np.ndarray


@kernel
def run_mala_chains(
    equation: TargetEquation,
    transform: Reparameterization,
    candidate: ChainState,
    current: ChainState,
    scratch: ScratchBuffers,
    proposal: ProposalParameters,
    codes: np.ndarray,
    chains_per_code: int,
    starts: np.ndarray,
    precomputed_randoms: np.ndarray,
    state_count: int,
    seed: int,
    begin_chain: int,
    end_chain: int,
    record: ChainRecord,
) -> int:
    """Run the chains from `begin_chain` to `end_chain`, write them to `record`, and return a
    status.

    Each row of `codes` gets `chains_per_code` consecutive chains. `starts` is (blocks, free inputs
    + 1, 16), positions and components, or empty to sample the prior. `precomputed_randoms` is the
    output of `fill_randoms_for_all_steps` for this `seed`, or empty to generate the numbers in each
    step.
    """
    free_count = current.position.shape[1]
    for first_chain in range(begin_chain, end_chain, len(current.position) * LANE_COUNT):
        group_count = min(
            len(current.position), (end_chain - first_chain + LANE_COUNT - 1) // LANE_COUNT
        )
        chain_indices = get_lane_indices() + first_chain
        _reset_chain_batch(equation, current, codes, chains_per_code, first_chain, group_count)
        step = attempt_count = 0
        while step < state_count:
            if step <= proposal.active_step_count:
                randoms = scratch.step_randoms
                if not step:
                    batch_starts = starts[first_chain // LANE_COUNT :]
                    _propose_start_states(
                        transform,
                        candidate,
                        randoms,
                        batch_starts,
                        group_count,
                        seed,
                        chain_indices,
                        attempt_count,
                    )
                else:
                    if len(precomputed_randoms):
                        randoms = precomputed_randoms[step - 1][first_chain // LANE_COUNT :]
                    else:
                        _fill_step_randoms(
                            randoms, group_count, free_count, seed, chain_indices, step
                        )
                    _propose_langevin_moves(
                        transform.kind, current, candidate, randoms, scratch, proposal, group_count
                    )
                    if len(transform.cumulative_weights):
                        fill_uniform(
                            scratch.auxiliary_randoms,
                            group_count,
                            2,
                            seed,
                            chain_indices,
                            step,
                            _JUMP_STREAM,
                        )
                        _propose_component_jumps(
                            transform.cumulative_weights,
                            proposal.component_jump_probability,
                            scratch.auxiliary_randoms,
                            current.component,
                            candidate.component,
                            group_count,
                        )
                if evaluate_with_gradient(equation, transform, candidate, group_count):
                    return STOPPED
                if proposal.gradient_noise:
                    noise_fraction = proposal.gradient_noise
                    noise_buffer = scratch.auxiliary_randoms
                    add_gradient_noise(
                        candidate.gradient,
                        noise_buffer,
                        noise_fraction,
                        group_count,
                        seed,
                        chain_indices,
                        step,
                    )
                if proposal.lapse_probability:
                    fill_uniform(
                        scratch.auxiliary_randoms,
                        group_count,
                        1,
                        seed,
                        chain_indices,
                        step,
                        _LAPSE_STREAM,
                    )

                needs_retry = has_valid_start = False
                for group in range(group_count):
                    valid_mask = load(candidate.log_prior, group) > -np.inf
                    if step:
                        accept_mask = valid_mask & _compute_acceptance_mask(
                            transform.kind, current, candidate, randoms, scratch, proposal, group
                        )
                        chain_offset = first_chain + LANE_COUNT * group
                        store(
                            record.accepted_counts,
                            chain_offset,
                            load(record.accepted_counts, chain_offset)
                            + where(accept_mask, fill(1.0), 0.0),
                        )
                    else:
                        accept_mask = load(current.log_prior, group) == -np.inf
                        needs_retry |= is_any_lane_set(accept_mask & ~valid_mask)
                        has_valid_start |= is_any_lane_set(valid_mask | ~accept_mask)
                    _apply_accepted_proposals(accept_mask, candidate, current, group)
                if needs_retry:
                    attempt_count += 1
                    draw_limit_exceeded = (
                        not has_valid_start
                        and attempt_count * group_count * LANE_COUNT > MAX_TOTAL_START_DRAWS
                    )
                    if draw_limit_exceeded or attempt_count == MAX_START_ATTEMPTS or len(starts):
                        return NO_VALID_START
                    continue
            _record_state(
                current, record, min(step, len(record.trace) - 1), first_chain, group_count
            )
            step += 1
    return DONE


@kernel
def fill_randoms_for_all_steps(out: np.ndarray, free_count: int, seed: int) -> None:
    """Fill `out`, (steps, blocks, random rows, 16), with the random numbers of steps 1, 2, ..."""
    for step in range(len(out)):
        _fill_step_randoms(out[step], out.shape[1], free_count, seed, get_lane_indices(), step + 1)


def count_random_rows_per_step(free_count: int) -> int:
    """Return the rows that one step needs, rounded up to Philox's block of four."""
    return _FIRST_NORMAL_ROW + free_count + -(_FIRST_NORMAL_ROW + free_count) % 4


@inlined
def _fill_step_randoms(
    out: np.ndarray, group_count: int, free_count: int, seed: int, chain_indices: Vector, step: int
) -> None:
    fill_uniform(
        out, group_count, _FIRST_NORMAL_ROW + free_count, seed, chain_indices, step, _MOVE_STREAM
    )
    convert_uniforms_to_normals(out, group_count, _FIRST_NORMAL_ROW, free_count)
    for group in range(group_count):
        store(out, (group, _ACCEPTANCE_ROW), ln(load(out, (group, _ACCEPTANCE_ROW))))


@inlined
def _propose_langevin_moves(
    prior_kind: int,
    current: ChainState,
    candidate: ChainState,
    randoms: np.ndarray,
    scratch: ScratchBuffers,
    proposal: ProposalParameters,
    group_count: int,
) -> None:
    """Sample X* ~ N(X + tau grad log pi(X), 2 tau I) into `candidate` (line 4).

    A Gaussian prior's term of the drift is applied exactly, as a contraction by sqrt(1 - sd^2), so
    that the step size need not fall as the dimension rises (after Cotter et al. 2013).
    """
    free_count = current.position.shape[1]
    for group in range(group_count):
        sd = fill(proposal.sd)
        if proposal.log_sd_range:
            sd *= exp(proposal.log_sd_range * load(randoms, (group, _STEP_SIZE_ROW)))
        shrink = fill(1.0)
        if prior_kind == GAUSSIAN:
            sd = minimum(sd, 1.0)
            shrink = sqrt(fma(-sd, sd, 1.0))
        store(scratch.sd, group, sd)
        tau = _compute_capped_time_step(current.gradient, group, sd, proposal)
        for j in range(free_count):
            noise = load(randoms, (group, _FIRST_NORMAL_ROW + j))
            move = fma(tau, load(current.gradient, (group, j)), sd * noise)
            store(scratch.move, (group, j), move)
            store(
                candidate.position,
                (group, j),
                fma(shrink, load(current.position, (group, j)), move),
            )


@inlined
def _propose_component_jumps(
    cumulative_weights: np.ndarray,
    jump_probability: float,
    randoms: np.ndarray,
    current_components: np.ndarray,
    candidate_components: np.ndarray,
    group_count: int,
) -> None:
    """Propose mixture components by their prior weights, which cancel in the acceptance ratio."""
    for group in range(group_count):
        jump_mask = load(randoms, (group, 0)) < jump_probability
        sampled_components = sample_mixture_component(cumulative_weights, load(randoms, (group, 1)))
        store(
            candidate_components,
            group,
            where(jump_mask, sampled_components, load(current_components, group)),
        )


@inlined
def _compute_acceptance_mask(
    prior_kind: int,
    current: ChainState,
    candidate: ChainState,
    randoms: np.ndarray,
    scratch: ScratchBuffers,
    proposal: ProposalParameters,
    group: int,
) -> Vector:
    """Test u < pi(X*) q(X | X*) / (pi(X) q(X* | X)) for each chain of `group` (line 5)."""
    sd = load(scratch.sd, group)
    prior_contraction, shrink = fill(0.0), fill(1.0)
    if prior_kind == GAUSSIAN:
        prior_contraction, shrink = sd * sd, sqrt(fma(-sd, sd, 1.0))
    tau, inverse_sd = _compute_capped_time_step(candidate.gradient, group, sd, proposal), 1.0 / sd
    squared_noise_difference = fill(0.0)
    for j in range(current.position.shape[1]):
        # The reverse noise is computed from the move, since X* may have been reflected.
        reverse_noise = fma(
            shrink,
            load(scratch.move, (group, j)),
            -prior_contraction * load(current.position, (group, j)),
        )
        reverse_noise = fma(tau, load(candidate.gradient, (group, j)), reverse_noise) * inverse_sd
        forward_noise = load(randoms, (group, _FIRST_NORMAL_ROW + j))
        squared_noise_difference = fma(
            forward_noise - reverse_noise, forward_noise + reverse_noise, squared_noise_difference
        )
    log_ratio = 0.5 * squared_noise_difference + (
        load(candidate.log_prior, group) - load(current.log_prior, group)
    )
    log_ratio += load(candidate.log_likelihood, group) - load(current.log_likelihood, group)
    accept_mask = load(randoms, (group, _ACCEPTANCE_ROW)) < log_ratio
    if proposal.lapse_probability:
        accept_mask |= load(scratch.auxiliary_randoms, group) < proposal.lapse_probability
    return accept_mask


@inlined
def _compute_capped_time_step(
    gradient: np.ndarray, group: int, sd: Vector, proposal: ProposalParameters
) -> Vector:
    """Return tau, reduced where necessary so that the drift is at most `proposal.max_drift`.

    Where the gradient is steep, an uncapped drift overshoots and every proposal is rejected.
    """
    tau = (0.5 * proposal.gradient_gain) * sd * sd
    if proposal.max_drift < np.inf:
        tau = minimum(proposal.max_drift * sd / sqrt(compute_squared_norm(gradient, group)), tau)
    return tau


@inlined
def _propose_start_states(
    transform: Reparameterization,
    candidate: ChainState,
    randoms: np.ndarray,
    starts: np.ndarray,
    group_count: int,
    seed: int,
    chain_indices: Vector,
    attempt: int,
) -> None:
    """Copy `starts` into `candidate`, or sample the prior if `starts` is empty (line 1)."""
    free_count = candidate.position.shape[1]
    fill_uniform(
        randoms,
        group_count,
        _FIRST_NORMAL_ROW + free_count,
        seed,
        chain_indices,
        attempt,
        _START_STREAM,
    )
    if transform.kind == GAUSSIAN:
        convert_uniforms_to_normals(randoms, group_count, _FIRST_NORMAL_ROW, free_count)
    for group in range(group_count):
        component = sample_mixture_component(transform.cumulative_weights, load(randoms, group))
        store(
            candidate.component,
            group,
            load(starts, (group, free_count)) if len(starts) else component,
        )
        for j in range(free_count):
            u = load(randoms, (group, _FIRST_NORMAL_ROW + j))
            if transform.kind == FLAT_REJECTING:
                u *= (
                    transform.inputs.support_high[j] - transform.inputs.support_low[j]
                ) / transform.inputs.gain[j]
            store(candidate.position, (group, j), load(starts, (group, j)) if len(starts) else u)


@inlined
def _reset_chain_batch(
    equation: TargetEquation,
    current: ChainState,
    codes: np.ndarray,
    chains_per_code: int,
    first_chain: int,
    group_count: int,
) -> None:
    for group in range(group_count):
        store(current.log_prior, group, fill(-np.inf))
        for lane in range(LANE_COUNT):
            code_index = min(
                (first_chain + LANE_COUNT * group + lane) // chains_per_code, len(codes) - 1
            )
            for output_index in range(codes.shape[1]):
                equation.codes[group, output_index, lane] = codes[code_index, output_index]


@inlined
def _apply_accepted_proposals(
    accept_mask: Vector, candidate: ChainState, current: ChainState, group: int
) -> None:
    """Copy `candidate` to `current` in the accepted lanes, without branching (lines 6 and 8)."""
    for j in range(current.position.shape[1]):
        _copy_masked_lanes(accept_mask, candidate.position, current.position, (group, j))
        _copy_masked_lanes(accept_mask, candidate.gradient, current.gradient, (group, j))
    for row in range(1, current.item.shape[1]):
        _copy_masked_lanes(accept_mask, candidate.item, current.item, (group, row))
    _copy_masked_lanes(accept_mask, candidate.component, current.component, (group, 0))
    _copy_masked_lanes(accept_mask, candidate.log_prior, current.log_prior, (group, 0))
    _copy_masked_lanes(accept_mask, candidate.log_likelihood, current.log_likelihood, (group, 0))


@inlined
def _copy_masked_lanes(
    mask: Vector, source: np.ndarray, destination: np.ndarray, index: tuple[int, int]
) -> None:
    # Without the addition LLVM emits a masked store, which is very slow on AMD processors.
    store(destination, index, where(mask, load(source, index), load(destination, index)) + 0.0)


@inlined
def _record_state(
    current: ChainState, record: ChainRecord, trace_index: int, first_chain: int, group_count: int
) -> None:
    for group in range(group_count):
        chain_offset = first_chain + LANE_COUNT * group
        store(record.log_likelihood, chain_offset, load(current.log_likelihood, group))
        for i in range(record.trace.shape[1]):
            store(record.trace, (trace_index, i, chain_offset), load(current.item, (group, 1 + i)))
