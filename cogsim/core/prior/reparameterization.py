"""The prior as a change of coordinates, from a sampler's position u to an encoded stimulus x.

Flat prior:         x = origin + gain u, in a box whose boundaries reflect or reject a move.
Familiarity prior:  x = Q(mean + A u) with u ~ N(0, I), for the chain's current mixture component,
                    where A A.T is its covariance and Q is each input's quantile function.

In both cases x is then rounded to the nearest valid stimulus, which the model evaluates. The
gradient treats Q and the rounding as the identity (a straight-through estimator). The target stays
exact, since the acceptance step corrects for any drift.

In the kernels, j indexes the inputs, k the components or factors, and `group` a vector of 16
chains.
"""

from typing import NamedTuple

import numpy as np

from cogsim.core.simd import LANE_COUNT, inlined
from cogsim.core.simd.elementary import Vector, clip
from cogsim.core.simd.lanes import (
    accumulate_row_sums,
    build_zero_tile,
    fill,
    fma,
    gather,
    get_lane_indices,
    load,
    load_broadcast_tile,
    load_tile,
    maximum,
    rint,
    store,
    to_float,
    where,
)

FLAT_REJECTING, FLAT_REFLECTING, GAUSSIAN = range(3)
IDENTITY, STEPPED, INTERPOLATED = range(3)
FACTOR_TILE_SIZE = 8
"""The number of factors that are summed at once, each in a separate register."""
_DERIVED_VALUE_TOLERANCE = 1e-3
"""The maximum float32 error, in sds, between a derived input and a valid value."""


class InputTable(NamedTuple):
    """Arrays with an entry for each free encoded input, followed by one for each derived input."""

    activity_rows: np.ndarray
    """Each input's row in the model's activity buffer."""
    origin: np.ndarray
    gain: np.ndarray
    support_low: np.ndarray
    support_high: np.ndarray
    """The prior is 0 outside the interval from `support_low` to `support_high`."""
    low: np.ndarray
    high: np.ndarray
    value_spacing: np.ndarray
    """Valid values are low, low + value_spacing, ..., high."""


class ExclusiveGroups(NamedTuple):
    """Groups of free inputs of which at most one is on: a column's levels, or exclusive flags."""

    spans: np.ndarray
    """(groups, 2)"""
    thresholds: np.ndarray
    """(groups,): a group's largest input is on if it is at least this threshold."""
    off_values: np.ndarray
    on_values: np.ndarray
    """(free inputs,)"""


class QuantileTable(NamedTuple):
    """Each free input's quantile function, at evenly spaced scores."""

    table: np.ndarray
    """(free inputs, nodes)"""
    min_scores: np.ndarray
    nodes_per_score: np.ndarray
    lookup_modes: np.ndarray
    """`IDENTITY` (the score itself), `STEPPED` (the nearest node) or `INTERPOLATED`."""


class PackedGaussians(NamedTuple):
    """Each component's mean, and its A = diag(sds) (I + W W.T), where W has few columns.

    The free inputs lie along the lanes, and are zero-padded to a multiple of 16.
    """

    means: np.ndarray
    sds: np.ndarray
    """(components, vectors, 16)"""
    factors: np.ndarray
    """(components, vectors, rank, 16): W, padded to a multiple of `FACTOR_TILE_SIZE` columns.

    If the inputs fit in one vector it is W W.T, which needs one product instead of two."""


class Reparameterization(NamedTuple):
    """A prior in the form that kernels take. `PriorLayout` builds it.

    Fields that a flat prior does not use are None, so that its kernels are compiled without that
    code.
    """

    kind: int
    inputs: InputTable
    exclusive_groups: ExclusiveGroups
    derivation_weights: np.ndarray
    """(derived inputs, 1 + encoded inputs): each derived input's weights on (1, *x)."""
    quantiles: QuantileTable | None
    cumulative_weights: np.ndarray
    """The cumulative sum of the components' weights, without the last entry."""
    gaussians: PackedGaussians | None


class ChainState(NamedTuple):
    """The state of a batch of chains. Each array is (groups, rows, 16)."""

    position: np.ndarray
    gradient: np.ndarray
    """The gradient of the log likelihood with respect to `position`."""
    item: np.ndarray
    """The bias and the encoded inputs, and then any rows that the model needs."""
    component: np.ndarray
    log_prior: np.ndarray
    log_likelihood: np.ndarray


@inlined
def compute_stimuli(
    transform: Reparameterization, state: ChainState, group_count: int, product_buffer: np.ndarray
) -> None:
    """Compute the encoded stimuli and `state.log_prior` from `state.position`."""
    inputs, free_count = transform.inputs, state.position.shape[1]
    _apply_covariance_roots(
        transform.gaussians,
        state.component,
        state.position,
        state.gradient,
        group_count,
        product_buffer,
        False,
    )
    for group in range(group_count):
        log_prior = fill(0.0)
        for j in range(free_count):
            u = load(state.position, (group, j))
            if transform.kind == GAUSSIAN:
                x = _interpolate_quantile(transform.quantiles, j, load(state.gradient, (group, j)))
                log_prior = fma(-0.5 * u, u, log_prior)
            else:
                if transform.kind == FLAT_REFLECTING:
                    # The reflected target is an even function with period 2.
                    u = fma(rint(0.5 * u), -2.0, u)
                    store(state.position, (group, j), u)
                    u = abs(u)
                x = fma(inputs.gain[j], u, inputs.origin[j])
            if transform.kind != FLAT_REFLECTING:
                support_mask = (x >= inputs.support_low[j]) & (x <= inputs.support_high[j])
                log_prior = where(support_mask, log_prior, -np.inf)
            store(state.item, (group, inputs.activity_rows[j]), _round_to_valid_value(inputs, j, x))
        for span_index in range(len(transform.exclusive_groups.spans)):
            _apply_one_hot_argmax(
                transform.exclusive_groups, span_index, inputs.activity_rows, state.item, group
            )
        for j in range(free_count, len(inputs.activity_rows)):
            x = fill(0.0)
            for row in range(transform.derivation_weights.shape[1]):
                if transform.derivation_weights[j - free_count, row]:
                    x = fma(
                        transform.derivation_weights[j - free_count, row],
                        load(state.item, (group, row)),
                        x,
                    )
            valid_value = _round_to_valid_value(inputs, j, x)
            log_prior = where(abs(valid_value - x) < _DERIVED_VALUE_TOLERANCE, log_prior, -np.inf)
            store(state.item, (group, inputs.activity_rows[j]), valid_value)
        store(state.log_prior, group, log_prior)


@inlined
def backpropagate_to_position(
    transform: Reparameterization,
    state: ChainState,
    input_gradients: np.ndarray,
    group_count: int,
    product_buffer: np.ndarray,
) -> None:
    """Compute `state.gradient` from `input_gradients`, which is with respect to the stimuli."""
    for group in range(group_count):
        for j in range(state.position.shape[1]):
            derivative = transform.inputs.gain[j] * load(
                input_gradients, (group, transform.inputs.activity_rows[j])
            )
            if transform.kind == FLAT_REFLECTING:
                derivative = where(load(state.position, (group, j)) < 0.0, -derivative, derivative)
            store(state.gradient, (group, j), derivative)
    _apply_covariance_roots(
        transform.gaussians,
        state.component,
        state.gradient,
        state.gradient,
        group_count,
        product_buffer,
        True,
    )


@inlined
def sample_mixture_component(cumulative_weights: np.ndarray, uniform: Vector) -> Vector:
    component = fill(0.0)
    for k in range(len(cumulative_weights)):
        component += where(uniform > cumulative_weights[k], fill(1.0), 0.0)
    return component


@inlined
def _interpolate_quantile(
    quantiles: QuantileTable | None, input_index: int, score: Vector
) -> Vector:
    if quantiles is None:
        return score
    if quantiles.lookup_modes[input_index] == IDENTITY:
        return score
    last_node = quantiles.table.shape[1] - 1.0
    offset = score - quantiles.min_scores[input_index]
    node_position = offset * quantiles.nodes_per_score[input_index]
    # This clip also maps NaN to a valid index.
    node_position = where(
        node_position > 0.0, where(node_position < last_node, node_position, last_node), 0.0
    )
    if quantiles.lookup_modes[input_index] == STEPPED:
        return gather(quantiles.table, input_index, rint(node_position))
    node = clip(rint(node_position - 0.5), 0.0, last_node - 1.0)
    lower_value = gather(quantiles.table, input_index, node)
    return fma(
        node_position - node,
        gather(quantiles.table, input_index, node + 1.0) - lower_value,
        lower_value,
    )


@inlined
def _round_to_valid_value(inputs: InputTable, input_index: int, x: Vector) -> Vector:
    if inputs.value_spacing[input_index]:
        x = fma(
            rint((x - inputs.low[input_index]) / inputs.value_spacing[input_index]),
            inputs.value_spacing[input_index],
            inputs.low[input_index],
        )
    return clip(x, inputs.low[input_index], inputs.high[input_index])


@inlined
def _apply_one_hot_argmax(
    exclusive_groups: ExclusiveGroups,
    span_index: int,
    activity_rows: np.ndarray,
    activity: np.ndarray,
    group: int,
) -> None:
    """Turn on the first of the largest inputs in one exclusive group, and turn off the others."""
    start, stop = exclusive_groups.spans[span_index, 0], exclusive_groups.spans[span_index, 1]
    largest = fill(exclusive_groups.thresholds[span_index])
    for j in range(start, stop):
        largest = maximum(largest, load(activity, (group, activity_rows[j])))
    for j in range(start, stop):
        argmax_mask = load(activity, (group, activity_rows[j])) == largest
        store(
            activity,
            (group, activity_rows[j]),
            where(argmax_mask, fill(exclusive_groups.on_values[j]), exclusive_groups.off_values[j]),
        )
        largest = where(argmax_mask, np.inf, largest)


@inlined
def _apply_covariance_roots(
    gaussians: PackedGaussians | None,
    component_indices: np.ndarray,
    operands: np.ndarray,
    out: np.ndarray,
    group_count: int,
    product_buffer: np.ndarray,
    transpose: bool,
) -> None:
    """Write mean + A `operands` to `out`, or A.T `operands` if `transpose`.

    Each chain has a separate component, so its column is processed as a row of `product_buffer`.
    """
    if gaussians is None:
        return
    free_count, vector_count = operands.shape[1], gaussians.sds.shape[1]
    for group in range(group_count):
        for chain in range(LANE_COUNT):
            store(product_buffer, (chain, LANE_COUNT * (vector_count - 1)), fill(0.0))
        for j in range(free_count):
            for chain in range(LANE_COUNT):
                product_buffer[chain, j] = operands[group, j, chain]
        for chain in range(LANE_COUNT):
            _apply_covariance_root_to_row(
                gaussians, int(component_indices[group, 0, chain]), product_buffer[chain], transpose
            )
        row_offsets = to_float(get_lane_indices()) * product_buffer.shape[1]
        for j in range(free_count):
            store(out, (group, j), gather(product_buffer, (0, j), row_offsets))


@inlined
def _apply_covariance_root_to_row(
    gaussians: PackedGaussians, component_index: int, row: np.ndarray, transpose: bool
) -> None:
    """Replace u, the start of `row`, by mean + A u, or by A.T u if `transpose`."""
    sds, factors = gaussians.sds[component_index], gaussians.factors[component_index]
    vector_count, rank, _ = factors.shape
    if transpose:
        for vector_index in range(vector_count):
            store(
                row,
                LANE_COUNT * vector_index,
                load(row, LANE_COUNT * vector_index) * load(sds, vector_index),
            )
    projection_offset = _project_onto_factors(factors, row) if vector_count > 1 else 0
    for vector_index in range(vector_count):
        x = load(row, LANE_COUNT * vector_index)
        for tile_start in range(0, rank, FACTOR_TILE_SIZE):
            for k in range(FACTOR_TILE_SIZE):
                x = fma(
                    load_broadcast_tile(row, projection_offset + tile_start + k, x),
                    load(factors, (vector_index, tile_start + k)),
                    x,
                )
        if not transpose:
            x = fma(
                load(sds, vector_index), x, load(gaussians.means, (component_index, vector_index))
            )
        store(row, LANE_COUNT * vector_index, x)


@inlined
def _project_onto_factors(factors: np.ndarray, row: np.ndarray) -> int:
    """Write W.T u after u, the start of `row`, and return its offset. `factors` is W."""
    vector_count, rank, _ = factors.shape
    projection_offset = LANE_COUNT * vector_count
    for tile_start in range(0, rank, LANE_COUNT):
        store(row, projection_offset + tile_start, fill(0.0))
    for tile_start in range(0, rank, FACTOR_TILE_SIZE):
        sums = build_zero_tile(FACTOR_TILE_SIZE)
        for vector_index in range(vector_count):
            sums = fma(
                load_tile(factors, (vector_index, tile_start), sums),
                load(row, LANE_COUNT * vector_index),
                sums,
            )
        accumulate_row_sums(row, projection_offset + tile_start, sums)
    return projection_offset
