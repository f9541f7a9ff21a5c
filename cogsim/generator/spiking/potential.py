"""The mapping from a circuit's read-out to a stimulus and its log target density.

Flat prior:         the box is -1 to 1 on each axis, and a read-out outside it is reflected.
Familiarity prior:  a read-out is in the sds of one component. Two more axes, the context, range
                    over a grid of slots, each of which holds a component sampled by its weight. So
                    a circuit changes its component by spikes alone.
"""

from math import sqrt

import numpy as np

from cogsim.core.model import DifferentiableModel
from cogsim.core.prior.reparameterization import ChainState, Reparameterization
from cogsim.core.simd import LANE_COUNT, cache_dispatch, count_lane_blocks, from_lanes, kernel
from cogsim.generator.coordinates import ChainCoordinates
from cogsim.generator.evaluation import TargetEquation, TargetEvaluator, evaluate_without_gradient
from cogsim.generator.runs import MAX_START_ATTEMPTS, build_invalid_start_error

FLAT_JUMP, GAUSSIAN_JUMP = 0.02, 0.16
"""The default jump: as a fraction of the box, and in the prior's sds."""
SLOTS_PER_AXIS = 8
"""A slot of the context is one sd wide, and the grid of slots is periodic."""
_ATTEMPTS_PER_BATCH = 100


class ReadoutPotential:
    """Eq. 1 over a circuit's read-out, for one model under one set of constraints."""

    def __init__(
        self,
        model: DifferentiableModel,
        coordinates: ChainCoordinates,
        beta: float,
        jump: float | None,
    ) -> None:
        self.model, self.coordinates, self.beta = model, coordinates, beta
        self.free_count, self.is_gaussian = len(coordinates.free_indices), coordinates.is_gaussian
        self.is_mixture = len(coordinates.cumulative_weights) > 0
        # In one dimension, half of the neurons would be identical.
        self.dimension_count = max(2, self.free_count + 2 * self.is_mixture)
        base_jump = (jump or GAUSSIAN_JUMP) if self.is_gaussian else 2 * (jump or FLAT_JUMP)
        self.jump = base_jump * sqrt(self.dimension_count / 2)
        """The length of one spike's jump. Its projection on an axis is independent of dimension."""

    def sample_component_slots(self, circuit_count: int, rng: np.random.Generator) -> np.ndarray:
        """Sample each slot's component, (circuits, slots, slots), regardless of the category."""
        if not self.is_mixture:
            return np.zeros((circuit_count, 0, 0), np.float32)
        stratified_uniforms = (
            np.arange(SLOTS_PER_AXIS**2) + rng.random((circuit_count, 1))
        ) / SLOTS_PER_AXIS**2
        component_indices = np.searchsorted(
            self.coordinates.cumulative_weights, rng.permuted(stratified_uniforms, axis=1)
        )
        return np.ascontiguousarray(component_indices, np.float32).reshape(
            circuit_count, SLOTS_PER_AXIS, SLOTS_PER_AXIS
        )

    def decode_readouts(
        self, readouts: np.ndarray, slots: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Decode `readouts`, (states, circuits, dimensions), to stimuli and a validity mask."""
        state_count, circuit_count, _ = readouts.shape
        input_count, zero_offset = self.model.space.width, np.zeros((1, self.dimension_count))
        probe = PotentialProbe(
            self, np.zeros((circuit_count, self.model.coding.output_count)), slots, len(zero_offset)
        )
        encoded = np.empty((state_count, circuit_count, input_count), np.float32)
        valid_mask = np.empty((state_count, circuit_count), bool)
        for state in range(state_count):
            probe.evaluate(readouts[state], 1.0, zero_offset)
            encoded[state] = from_lanes(probe.state.item[:, 1 : 1 + input_count])[:circuit_count]
            valid_mask[state] = probe.state.log_prior.ravel()[:circuit_count] > -np.inf
        return self.coordinates.region.decode(encoded), valid_mask

    def encode_start_readouts(
        self, X: np.ndarray, slots: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return each circuit's read-out for its row of `X`, in a slot with its component."""
        positions_and_components = self.coordinates.invert_stimuli(X, rng)
        starts = np.zeros((len(X), self.dimension_count))
        position = positions_and_components[:, :-1]
        starts[:, : self.free_count] = position if self.is_gaussian else 2 * position - 1
        if self.is_mixture:
            component, flat_slots = positions_and_components[:, -1], slots.reshape(len(X), -1)
            context = (
                np.indices(slots.shape[1:]).reshape(2, -1).T + SLOTS_PER_AXIS // 2
            ) % SLOTS_PER_AXIS - SLOTS_PER_AXIS // 2
            # Sample the context's prior. A component that has no slot overwrites one in `slots`.
            log_odds = rng.gumbel(size=flat_slots.shape) - (context**2).sum(axis=1) / 2
            slot_indices = (log_odds + 100 * (flat_slots == component[:, None])).argmax(axis=1)
            flat_slots[np.arange(len(X)), slot_indices], starts[:, self.free_count :] = (
                component,
                context[slot_indices],
            )
        if not self.decode_readouts(starts[None], slots)[1].all():
            raise build_invalid_start_error(is_user_supplied=True)
        return starts

    def sample_prior_readouts(self, readout_count: int, rng: np.random.Generator) -> np.ndarray:
        """Sample (readout_count, dimensions) from the prior, or a shifted lattice if it is flat."""
        if self.is_gaussian:
            return rng.standard_normal((readout_count, self.dimension_count))
        ratio = 2.0
        for _ in range(30):  # The golden ratio, generalised to this many dimensions.
            ratio = (1 + ratio) ** (1 / (self.dimension_count + 1))
        strides = ratio ** -np.arange(1.0, self.dimension_count + 1)
        lattice = np.arange(readout_count)[:, None] * strides + rng.random(self.dimension_count)
        return 2 * (lattice % 1) - 1

    def sample_valid_starts(self, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Sample a read-out from the prior for each circuit, subject to the constraints."""
        starts = self.sample_prior_readouts(len(slots), rng)
        pending_indices = np.flatnonzero(~self.decode_readouts(starts[None], slots)[1][0])
        attempt_count = _ATTEMPTS_PER_BATCH
        for _ in range(MAX_START_ATTEMPTS // attempt_count):
            if not len(pending_indices):
                return starts
            candidates = self.sample_prior_readouts(attempt_count * len(pending_indices), rng)
            valid_mask = self.decode_readouts(
                candidates[None], slots[pending_indices].repeat(attempt_count, axis=0)
            )[1]
            valid_mask = valid_mask.reshape(-1, attempt_count)
            candidates = candidates.reshape(len(pending_indices), attempt_count, -1)
            starts[pending_indices] = candidates[
                np.arange(len(pending_indices)), valid_mask.argmax(axis=1)
            ]
            pending_indices = pending_indices[~valid_mask.any(axis=1)]
        raise build_invalid_start_error(is_user_supplied=False)


class PotentialProbe:
    """An evaluator of a potential at `points_per_circuit` points. `state` holds the results."""

    def __init__(
        self,
        potential: ReadoutPotential,
        codes: np.ndarray,
        slots: np.ndarray,
        points_per_circuit: int,
    ) -> None:
        block_count = count_lane_blocks(len(codes) * points_per_circuit)
        evaluator = TargetEvaluator(
            potential.model, potential.coordinates, potential.beta, False, block_count
        )
        code_indices = np.minimum(
            np.arange(block_count * LANE_COUNT) // points_per_circuit, len(codes) - 1
        )
        evaluator.equation.codes[:] = codes[code_indices].reshape(block_count, LANE_COUNT, -1).mT
        self.state, self._evaluator = evaluator.state, evaluator
        self._constant_arguments = (
            evaluator.equation,
            evaluator.transform,
            self.state,
            potential.is_gaussian,
            slots,
        )
        self._kernel = cache_dispatch(_evaluate_at_offsets)

    def evaluate(self, centers: np.ndarray, scale: float, offsets: np.ndarray) -> None:
        """Evaluate at `scale` x (centre + offset), for each circuit's centre and each offset.

        `centers` and `offsets` are float64, with a column for each dimension.
        """
        if self._kernel(*self._constant_arguments, centers, scale, offsets):
            self._evaluator.raise_callback_error()


@kernel
def _evaluate_at_offsets(
    equation: TargetEquation,
    transform: Reparameterization,
    state: ChainState,
    is_gaussian: bool,
    slots: np.ndarray,
    centers: np.ndarray,
    scale: float,
    offsets: np.ndarray,
) -> int:
    position, component = state.position, state.component
    free_count = position.shape[1]
    for circuit in range(len(centers)):
        for k in range(len(offsets)):
            index = circuit * len(offsets) + k
            group, lane = index >> 4, index & 15
            for j in range(free_count):
                coordinate = scale * (centers[circuit, j] + offsets[k, j])
                position[group, j, lane] = coordinate if is_gaussian else (coordinate + 1) / 2
            if slots.shape[1]:
                context_x = scale * (centers[circuit, free_count] + offsets[k, free_count])
                context_y = scale * (centers[circuit, free_count + 1] + offsets[k, free_count + 1])
                slot = (
                    int(np.rint(context_x)) % SLOTS_PER_AXIS,
                    int(np.rint(context_y)) % SLOTS_PER_AXIS,
                )
                component[group, 0, lane] = slots[circuit, slot[0], slot[1]]
    return evaluate_without_gradient(equation, transform, state, len(position))
