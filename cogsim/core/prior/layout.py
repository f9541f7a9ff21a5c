"""Packing a prior into the kernels' arrays, over a box in which some columns may be clamped."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cogsim.core.prior import Prior
from cogsim.core.prior.dependencies import solve_for_derived_inputs
from cogsim.core.prior.images import condition_on_fragment
from cogsim.core.prior.mixture import GaussianMixture
from cogsim.core.prior.reparameterization import (
    FACTOR_TILE_SIZE,
    FLAT_REFLECTING,
    FLAT_REJECTING,
    GAUSSIAN,
    IDENTITY,
    INTERPOLATED,
    STEPPED,
    ExclusiveGroups,
    InputTable,
    PackedGaussians,
    QuantileTable,
    Reparameterization,
)
from cogsim.core.simd import LANE_COUNT, allocate_buffers, count_lane_blocks, to_lanes
from cogsim.core.space import InputSpace

_MixtureTables = tuple[np.ndarray, PackedGaussians | None]
"""The last two fields of a `Reparameterization`."""


class PriorLayout:
    """A `Reparameterization` of `prior` over the box from `low` to `high`, with its index arrays.

    `low` and `high` are (columns,), in the task's units, and a column is clamped where they are
    equal. A `prior` of None is flat on the box. The caller computes the `dependent_columns` itself.
    With `rejects_out_of_bounds`, a flat prior is in the task's units and is 0 outside the box.
    Otherwise each side has length 1, and the boundaries reflect.

    Attributes
    ----------
    free_indices : ndarray
        The encoded inputs that have a sampler coordinate each.
    fixed_inputs : ndarray of shape (encoded inputs,)
        An encoded row that holds the value of each clamped input.
    mixture : GaussianMixture or None
        The distribution of the free inputs' scores, conditioned on the clamped inputs.
    """

    def __init__(
        self,
        space: InputSpace,
        prior: Prior | None,
        low: np.ndarray,
        high: np.ndarray,
        dependent_columns: Sequence[int] = (),
        rejects_out_of_bounds: bool = False,
    ) -> None:
        self.space, self.prior, self.fixed_inputs = space, prior, space.encode(low)
        dependent_mask = np.isin(space.source_column_indices, dependent_columns)
        movable_mask = (low < high)[space.source_column_indices] & ~dependent_mask
        groups = [(span.start, span.stop, True) for _, span in space.one_hot_slices]
        groups += [] if prior is None else prior.flags.tolist()
        self._grouped_mask = np.zeros(space.width, bool)
        for start, stop, _ in groups:
            self._grouped_mask[start:stop] = True

        derived_indices, derivation_weights = np.zeros(0, int), np.zeros((0, 1))
        if prior is not None:
            candidates = self._list_derivable_inputs(movable_mask, groups)
            derived_indices, derivation_weights = solve_for_derived_inputs(
                prior.ties, candidates, np.flatnonzero(dependent_mask)
            )
        self.free_indices = np.setdiff1d(np.flatnonzero(movable_mask), derived_indices)

        self.mixture = None
        tables: _MixtureTables = np.zeros(0, np.float32), None
        if prior is not None:
            clamped_indices = np.flatnonzero(
                ((low == high) & (space.low < space.high))[space.source_column_indices]
            )
            clamped_scores = self.compute_latent_scores(
                clamped_indices, self.fixed_inputs[None, clamped_indices]
            )[0]
            self.mixture, tables = _condition_and_pack_mixture(
                prior,
                tuple(self.free_indices),
                tuple(clamped_indices),
                tuple(clamped_scores),
                bool(space.picture_shape),
            )
        flat_kind = FLAT_REJECTING if rejects_out_of_bounds else FLAT_REFLECTING
        self.reparameterization = Reparameterization(
            flat_kind if prior is None else GAUSSIAN,
            self._build_input_table(derived_indices, low, high, rejects_out_of_bounds),
            self._build_exclusive_groups(groups, movable_mask | dependent_mask),
            np.ascontiguousarray(derivation_weights, np.float32),
            self._build_quantile_table(),
            *tables,
        )

    @staticmethod
    @lru_cache(maxsize=4)
    def from_full_space(space: InputSpace, prior: Prior | None) -> PriorLayout:
        return PriorLayout(space, prior, space.low, space.high)

    def allocate_product_buffer(self) -> np.ndarray:
        """Allocate the buffer for matrix products: a row for each chain's inputs and factors."""
        gaussians = self.reparameterization.gaussians
        _, vector_count, rank, _ = (0, 0, 0, 0) if gaussians is None else gaussians.factors.shape
        # Rows whose length is a power of two would all map to the same cache sets.
        odd_vector_count = (vector_count + count_lane_blocks(rank)) // 2 * 2 + 1
        return allocate_buffers((LANE_COUNT, odd_vector_count * LANE_COUNT))[0]

    def compute_latent_scores(
        self, input_indices: np.ndarray, encoded_values: np.ndarray
    ) -> np.ndarray:
        """Return the latent scores of `encoded_values`, which is (rows, len(input_indices))."""
        from cogsim.core.prior.quantiles import invert_quantile_tables

        assert self.prior is not None
        if not self.prior.quantiles.size or self.space.picture_shape:
            return encoded_values
        midpoints = ((self.space.encoded_low + self.space.encoded_high) / 2)[input_indices]
        return np.where(
            self._grouped_mask[input_indices],
            encoded_values > midpoints,
            invert_quantile_tables(self.prior, input_indices, encoded_values),
        )

    def _list_derivable_inputs(
        self, movable_mask: np.ndarray, exclusive_groups: list
    ) -> list[np.ndarray]:
        """List inputs in order of preference: a total before its terms, a small group first."""
        ranges = (self.space.high - self.space.low)[self.space.source_column_indices]
        ungrouped_indices = sorted(
            np.flatnonzero(movable_mask & ~self._grouped_mask), key=lambda i: (-ranges[i], -i)
        )
        grouped_indices = [
            start + np.flatnonzero(movable_mask[start:stop]) for start, stop, _ in exclusive_groups
        ]
        return [np.array([i]) for i in ungrouped_indices] + sorted(
            filter(len, grouped_indices[::-1]), key=len
        )

    def _build_input_table(
        self,
        derived_indices: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        rejects_out_of_bounds: bool,
    ) -> InputTable:
        space, input_indices = self.space, np.concatenate([self.free_indices, derived_indices])
        column_indices = space.source_column_indices[input_indices]
        free_mask = np.arange(len(input_indices)) < len(self.free_indices)
        one_hot_mask = np.diff(space.encoded_offsets)[column_indices] > 1
        # Samples are rounded to the table's precision, unless that would leave the box empty.
        steps = space.precision * (space.precision <= high - low)
        step = np.where(
            free_mask,
            np.maximum(steps, space.value_spacing)[column_indices],
            space.value_spacing[column_indices],
        )
        start, stop = (bound[column_indices] for bound in (low, high))
        divisor = np.where(step > 0, step, 1)
        first_step = np.ceil((start - space.low[column_indices]) / divisor - 1e-9)
        last_step = np.floor((stop - space.low[column_indices]) / divisor + 1e-9)
        inner_bounds = space.low[column_indices] + step * np.array([first_step, last_step])
        start, stop = np.where(
            step > space.value_spacing[column_indices], inner_bounds, [start, stop]
        )

        scale = np.where(one_hot_mask, 1, space.scale[column_indices])
        encoded_low = np.where(one_hot_mask, 0, start - space.shift[column_indices]) / scale
        encoded_high = np.where(one_hot_mask, 1, stop - space.shift[column_indices]) / scale
        value_spacing = np.where(one_hot_mask, 0, step) / scale
        floor, ceiling = encoded_low - value_spacing / 2, encoded_high + value_spacing / 2
        origin, gain = floor, 1 / scale if rejects_out_of_bounds else ceiling - floor
        if self.prior is not None:
            # The prior has no mass outside the space, so only a smaller box truncates it.
            floor = np.where((low > space.low)[column_indices], floor, -np.inf)
            ceiling = np.where((high < space.high)[column_indices], ceiling, np.inf)
            gain = np.ones(len(input_indices))
        # The inputs of an exclusive group remain unclipped scores until the argmax is taken.
        deferred_mask = self._grouped_mask[input_indices] & free_mask
        encoded_low = np.where(deferred_mask, -np.inf, encoded_low)
        encoded_high = np.where(deferred_mask, np.inf, encoded_high)
        fields = [
            origin,
            gain,
            floor,
            ceiling,
            encoded_low,
            encoded_high,
            np.where(deferred_mask, 0, value_spacing),
        ]
        return InputTable(1 + input_indices, *np.array(fields, np.float32))

    def _build_exclusive_groups(
        self, group_ranges: list, varying_mask: np.ndarray
    ) -> ExclusiveGroups:
        off_values, on_values = self.space.encoded_low, self.space.encoded_high
        clamped_on_mask = ~varying_mask & (self.fixed_inputs > (off_values + on_values) / 2)
        spans, thresholds = [], []
        for start, stop, is_exactly_one in group_ranges:
            span = np.searchsorted(self.free_indices, [start, stop])
            if span[0] < span[1]:
                spans.append(span)
                threshold = -np.inf if is_exactly_one else 0.5
                thresholds.append(np.inf if clamped_on_mask[start:stop].any() else threshold)
        float_arrays = (
            np.array(values, np.float32)
            for values in (thresholds, off_values[self.free_indices], on_values[self.free_indices])
        )
        return ExclusiveGroups(np.array(spans, np.int64).reshape(-1, 2), *float_arrays)

    def _build_quantile_table(self) -> QuantileTable | None:
        if self.prior is None:
            return None
        table = self.prior.quantiles
        (min_scores, max_scores) = self.prior.score_ranges[self.free_indices].T
        stepped_mask = np.array([bool(column.values) for column in self.space.columns])
        lookup_modes = np.where(
            stepped_mask[self.space.source_column_indices], STEPPED, INTERPOLATED
        )
        lookup_modes[self._grouped_mask | (table.size == 0)] = IDENTITY
        return QuantileTable(
            np.ascontiguousarray(table[self.free_indices], np.float32),
            min_scores.astype(np.float32),
            ((table.shape[1] - 1) / (max_scores - min_scores)).astype(np.float32),
            lookup_modes[self.free_indices].astype(np.int64),
        )


@lru_cache(maxsize=1)
def _condition_and_pack_mixture(
    prior: Prior,
    free_indices: tuple[int, ...],
    clamped_indices: tuple[int, ...],
    clamped_scores: tuple[float, ...],
    is_image: bool,
) -> tuple[GaussianMixture, _MixtureTables]:
    """Return the free inputs' mixture and its tables. Cached: most lesions change neither."""
    mixture = prior.mixture
    if clamped_indices:
        condition_mixture = (
            condition_on_fragment if is_image else GaussianMixture.condition_on_inputs
        )
        mixture = condition_mixture(mixture, np.array(clamped_indices), np.array(clamped_scores))
    if len(free_indices) < prior.input_count:
        mixture = mixture.select_marginal(np.array(free_indices, int))
    return mixture, _pack_mixture(mixture)


def _pack_mixture(mixture: GaussianMixture) -> _MixtureTables:
    sds, factors, _ = mixture.compute_covariance_roots()
    if factors.shape[1] <= LANE_COUNT:
        factors = factors @ factors.mT
    component_count, input_count, rank = factors.shape
    vector_count, padded_rank = count_lane_blocks(input_count), rank + -rank % FACTOR_TILE_SIZE
    shape = (component_count, vector_count, LANE_COUNT)
    gaussians = PackedGaussians(
        *allocate_buffers(shape, shape, (component_count, vector_count, padded_rank, LANE_COUNT))
    )
    gaussians.means.reshape(component_count, -1)[:, :input_count] = mixture.means
    gaussians.sds.reshape(component_count, -1)[:, :input_count] = sds
    for component_factors, lanes in zip(factors, gaussians.factors, strict=True):
        to_lanes(component_factors, lanes[:, :rank])
    return (mixture.weights.cumsum() / mixture.weights.sum())[:-1].astype(np.float32), gaussians
