"""Base classes of example models: a softmax of a target density, and a short chain on it."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng
from cogsim.core.settings import Bounds
from cogsim.core.space import InputSpace
from cogsim.core.unit_box import count_valid_values, from_unit_box, to_unit_box
from cogsim.fitting.examples.density import estimate_kernel_log_density
from cogsim.fitting.examples.lattice import (
    MAX_CELLS,
    Lattice,
    build_lattice,
    compute_chain_distribution,
    compute_jump_probabilities,
)
from cogsim.fitting.examples.requests import (
    ExampleBatch,
    ExampleRequest,
    RequestSet,
    build_example_batches,
    build_trial_request,
    compute_feature_periods,
)
from cogsim.fitting.models import ExampleModel
from cogsim.fitting.probabilities import (
    build_quadrature_points,
    compute_log_softmax,
    estimate_quadrature_log_density,
)
from cogsim.fitting.settings import GENERATOR_PREFIX
from cogsim.fitting.trials import ParticipantTrials
from cogsim.generator.short_chain import (
    CONTINUED_CHAIN_LENGTH,
    DEFAULT_JUMP_SD,
    INITIAL_CHAIN_LENGTH,
    ShortChain,
    propose_single_axis_jumps,
    sample_acceptance_mask,
)
from cogsim.lesions.registry import apply_compatible_lesions
from cogsim.runtime.caching import cache_per_instance

SHORT_CHAIN_SETTINGS = ("jump", "steps", "first_steps")
SIMULATED_CHAIN_COUNT = 2048
"""The number of chains simulated for each request in a space that has no lattice."""


class SoftmaxModel(ExampleModel):
    """A model that samples each example directly from a subclass's `compute_log_target`."""

    circular: tuple[str, ...] = ()
    """The features whose highest value is adjacent to their lowest, as an angle's is."""

    @abstractmethod
    def compute_log_target(self, requests: RequestSet, points: np.ndarray) -> np.ndarray:
        """Return a finite log density of shape (requests, points), up to a constant.

        `points` has shape (points, features), in user units.
        """

    def compute_effective_log_target(self, requests: RequestSet, points: np.ndarray) -> np.ndarray:
        """Return `compute_log_target` with any generator lesions and any prior applied."""
        return self.compute_log_target(requests, points)

    def log_weights(
        self, earlier: ParticipantTrials, category: int, points: np.ndarray
    ) -> np.ndarray:
        request = ExampleRequest.from_trials(earlier, category)
        return self.compute_log_target(RequestSet((request,)), points)[0]

    def log_probabilities(self, trials: ParticipantTrials) -> np.ndarray:
        return self.pooled_log_probabilities((trials,))

    def pooled_log_probabilities(self, people: tuple[ParticipantTrials, ...]) -> np.ndarray:
        lattice = self._select_lattice(people[0].space)
        if lattice is None:
            return self._compute_log_probabilities_without_lattice(people)
        return np.concatenate(
            [
                self._compute_lattice_log_probabilities(batch, lattice)
                for batch in build_example_batches(people)
            ]
        )

    def _compute_lattice_log_probabilities(
        self, batch: ExampleBatch, lattice: Lattice
    ) -> np.ndarray:
        cell_indices = _find_example_cells(batch, lattice)
        log_probabilities = compute_log_softmax(
            self._compute_cell_log_weights(batch.requests, lattice)[batch.request_indices],
            batch.allowed_mask,
        )
        return (
            log_probabilities[np.arange(len(cell_indices)), cell_indices] - lattice.log_cell_volume
        )

    def _select_lattice(self, space: InputSpace) -> Lattice | None:
        # A softmax has a closed-form density, so continuous features need no bins.
        return build_lattice(space) if space.discrete_mask.all() else None

    def _compute_log_probabilities_without_lattice(
        self, participants: tuple[ParticipantTrials, ...]
    ) -> np.ndarray:
        if participants[0].space.discrete_mask.all():
            return np.concatenate(
                [ExampleModel.log_probabilities(self, trials) for trials in participants]
            )
        return np.concatenate(
            [
                self._compute_quadrature_log_densities(batch)
                for batch in build_example_batches(participants)
            ]
        )

    def _compute_quadrature_log_densities(self, batch: ExampleBatch) -> np.ndarray:
        space = batch.requests.space
        points = build_quadrature_points(space)
        all_points = np.vstack([points, batch.examples])
        log_weights = self.compute_log_target(batch.requests, all_points)[batch.request_indices]
        example_log_weights = log_weights[:, len(points) :].diagonal()
        return estimate_quadrature_log_density(
            space, np.c_[log_weights[:, : len(points)], example_log_weights]
        )

    def _compute_cell_log_weights(self, requests: RequestSet, lattice: Lattice) -> np.ndarray:
        """Return each cell's log probability, up to a constant, of shape (requests, cells)."""
        return self.compute_log_target(requests, lattice.points)

    @field_validator("circular", mode="before")
    @classmethod
    def _wrap_single_feature_name(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value


class ChainModel(SoftmaxModel):
    """A model that generates each example by a short chain on `compute_log_target`.

    The chain starts at one of the participant's earlier examples of the category, or uniformly for
    the first, and moves as `cogsim.generator.ShortChain` does. Its distribution is computed exactly
    on a lattice of up to 2,500 cells, and is simulated in a larger space.
    """

    free: ClassVar[Mapping[str, Bounds]] = {"jump": ShortChain.default_fit_bounds["jump"]}

    jump: float = Field(DEFAULT_JUMP_SD, gt=0, le=100)
    """The sd of a jump along one feature, as a fraction of its range."""
    steps: float = Field(CONTINUED_CHAIN_LENGTH, ge=0, le=10_000)
    """The steps from an earlier example. A fractional part is the probability of one more."""
    first_steps: float = Field(INITIAL_CHAIN_LENGTH, ge=0, le=10_000)
    """The steps from a random start, for a category's first example."""
    attraction: float = Field(0.0, ge=0)
    """The decrease in log density per unit of mean distance from the participant's examples."""
    lesions: dict[str, float] = Field(default_factory=dict)
    """The severity of each lesion, by name."""

    def modules(self) -> tuple[type, ...]:
        return (ShortChain,)

    def list_aliases(self) -> dict[str, str]:
        return {GENERATOR_PREFIX + name: name for name in SHORT_CHAIN_SETTINGS}

    def is_smooth(self, space: InputSpace, names: set[str]) -> bool:
        return self.smooth and build_lattice(space) is not None

    def compute_effective_log_target(self, requests: RequestSet, points: np.ndarray) -> np.ndarray:
        chain = _build_lesioned_chain(self)
        log_target = (
            chain.beta
            * (1 - chain.damage["weaker-beta"])
            * self.compute_log_target(requests, points)
        )
        if self.attraction:
            example_counts = requests.item_counts.previous_examples
            distances = requests.compute_item_distances(self.circular, points)
            log_target -= (
                self.attraction
                * (example_counts / np.maximum(example_counts.sum(axis=1, keepdims=True), 1))
                @ distances
            )
        return log_target

    def log_weights(
        self, earlier: ParticipantTrials, category: int, points: np.ndarray
    ) -> np.ndarray:
        request = ExampleRequest.from_trials(earlier, category)
        lattice = build_lattice(earlier.space)
        if lattice is None:
            return estimate_kernel_log_density(
                request.space, self._simulate_examples(request), points
            )
        log_weights = self._compute_cell_log_weights(RequestSet((request,)), lattice)[0]
        return log_weights[lattice.find_cell_indices(points)]

    def draw(self, trials: ParticipantTrials, index: int, rng: np.random.Generator) -> np.ndarray:
        request, lattice = build_trial_request(trials, index), build_lattice(trials.space)
        if lattice is not None:
            log_weights = self._compute_cell_log_weights(RequestSet((request,)), lattice)[0]
            probabilities = np.exp(
                compute_log_softmax(log_weights, True if trials.repeats else trials.allowed(index))
            )
            return lattice.sample_stimulus(rng.choice(len(probabilities), p=probabilities), rng)
        samples = self._simulate_examples(request)
        if not trials.repeats:
            repeat_mask = (samples[:, None] == request.previous_examples).all(axis=2).any(axis=1)
            samples = samples[~repeat_mask]
        return rng.choice(samples) if len(samples) else super().draw(trials, index, rng)

    def _select_lattice(self, space: InputSpace) -> Lattice | None:
        return build_lattice(space)

    def _compute_log_probabilities_without_lattice(
        self, participants: tuple[ParticipantTrials, ...]
    ) -> np.ndarray:
        return np.concatenate(
            [self._estimate_simulated_log_probabilities(trials) for trials in participants]
        )

    def _estimate_simulated_log_probabilities(self, trials: ParticipantTrials) -> np.ndarray:
        log_probabilities = np.empty(len(trials.examples))
        for example_index, trial_index in enumerate(trials.examples):
            request = build_trial_request(trials, trial_index)
            forbidden_examples = (
                request.previous_examples[:0] if trials.repeats else request.previous_examples
            )
            points = np.vstack([trials.stimuli[trial_index], forbidden_examples])
            log_densities = estimate_kernel_log_density(
                trials.space, self._simulate_examples(request), points
            )
            allowed_mass = max(1 - np.exp(log_densities[1:]).sum(), 1e-9)
            log_probabilities[example_index] = log_densities[0] - np.log(allowed_mass)
        return log_probabilities

    def _compute_cell_log_weights(self, requests: RequestSet, lattice: Lattice) -> np.ndarray:
        chain = _build_lesioned_chain(self)
        circular_axes = tuple(
            np.isfinite(compute_feature_periods(requests.space, self.circular)).tolist()
        )
        probabilities = compute_chain_distribution(
            _compute_start_probabilities(requests, lattice),
            self.compute_effective_log_target(requests, lattice.points),
            lattice.shape,
            compute_jump_probabilities(lattice.shape, chain.jump, circular_axes),
            self._compute_step_counts(requests),
            chain.damage["gate-lapses"],
        )
        return np.log(np.maximum(probabilities, np.finfo(float).tiny))

    def _simulate_examples(self, request: ExampleRequest) -> np.ndarray:
        """Return the chains' final states. All settings use common random numbers."""
        space, chain, rng = request.space, _build_lesioned_chain(self), build_rng(0, "chains")
        if self.circular:
            raise CogsimError(
                f"circular={self.circular} needs a space of at most {MAX_CELLS:,} cells. Remove "
                "circular, or use fewer features or values."
            )
        states = rng.random((SIMULATED_CHAIN_COUNT, len(space)))
        if len(request.previous_examples):
            states = np.resize(to_unit_box(space, request.previous_examples), states.shape)
        requests = RequestSet((request,))
        step_counts = np.floor(self._compute_step_counts(requests) + rng.random(len(states)))

        def evaluate_target(unit_points: np.ndarray) -> np.ndarray:
            return self.compute_effective_log_target(requests, from_unit_box(space, unit_points))[0]

        current_log_target = evaluate_target(states)
        for step in range(int(step_counts.max())):
            proposal = propose_single_axis_jumps(states, chain.jump, rng, count_valid_values(space))
            proposal_log_target = evaluate_target(proposal)
            log_ratios = proposal_log_target - current_log_target
            accepted_mask = sample_acceptance_mask(log_ratios, chain.damage["gate-lapses"], rng)
            accepted_mask &= step < step_counts
            states[accepted_mask] = proposal[accepted_mask]
            current_log_target[accepted_mask] = proposal_log_target[accepted_mask]
        return from_unit_box(space, states)

    def _compute_step_counts(self, requests: RequestSet) -> np.ndarray:
        step_counts = np.where(requests.first_example_mask, self.first_steps, self.steps)
        return step_counts * (1 - _build_lesioned_chain(self).damage["fewer-steps"])


@lru_cache(maxsize=8)
def _build_lesioned_chain(model: ChainModel) -> ShortChain:
    """Return `model`'s chain at a beta of 1 before lesions, since the target includes its beta."""
    return apply_compatible_lesions(ShortChain(jump=model.jump, beta=1.0), model.lesions)


@cache_per_instance(1)
def _compute_start_probabilities(requests: RequestSet, lattice: Lattice) -> np.ndarray:
    counts = np.array(
        [lattice.count_stimuli_per_cell(request.previous_examples) for request in requests.members]
    )
    counts[~counts.any(axis=1)] = 1
    return counts / counts.sum(axis=1, keepdims=True)


@cache_per_instance(1)
def _find_example_cells(batch: ExampleBatch, lattice: Lattice) -> np.ndarray:
    return lattice.find_cell_indices(batch.examples)
