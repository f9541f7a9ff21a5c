"""Ensembles of subjects trained on a participant's trials, as `grow` and `invent` train them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from cogsim.core.likelihood import compute_log_likelihood
from cogsim.core.model import DEFAULT_BETA
from cogsim.core.seeds import build_rng
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.fitting.examples.lattice import Lattice
from cogsim.fitting.examples.requests import ExampleRequest, RequestSet, compute_feature_periods
from cogsim.fitting.settings import hash_scalars
from cogsim.fitting.trials import BLANK
from cogsim.learner.growth import grow
from cogsim.learner.interface import BaseLearner
from cogsim.learner.model import LearntModel
from cogsim.lesions.registry import apply_compatible_lesions
from cogsim.runtime.caching import cache_per_instance
from cogsim.subjects.inventing import build_invention_task, build_one_class_task, center_input_space
from cogsim.subjects.table_tasks import build_table_task


@dataclass(frozen=True)
class SubjectEnsemble:
    """The settings that determine the subjects' models.

    It is a cache key that excludes the generator, so changing the generator retrains nothing.
    Subject i grows from the seed i, which is also the seed of its lesions.
    """

    learner_type: type[BaseLearner]
    settings: Mapping[str, Any]
    subject_count: int
    circular_features: tuple[str, ...]
    needs_default_beta: bool = True
    """Whether to estimate each subject's default beta, which can take longer than its growth."""
    response_settings: Mapping[str, Any] = field(default_factory=dict)
    """Learner settings that are applied after growth."""
    lesions: Mapping[str, float] = field(default_factory=dict)

    def __hash__(self) -> int:
        values = *self.settings.values(), *self.response_settings.values(), *self.lesions.values()
        return hash_scalars([self.subject_count, *values])

    def build_subject_models(self, request: ExampleRequest) -> list[LearntModel]:
        """Return each subject's intact model after training on the trials before `request`."""
        growth_ensemble = replace(self, response_settings={}, lesions={})
        # A search over growth settings never revisits a subject, so it uses the small cache.
        is_reused = self.response_settings or self.lesions
        grow_models = _grow_with_large_cache if is_reused else _grow_with_small_cache
        models: list[Any] = grow_models(growth_ensemble, request.history_request)
        changes = self.response_settings
        return [model.replace(**changes) for model in models] if changes else models

    def compute_log_target(
        self, request: ExampleRequest, points: np.ndarray, beta: float | None
    ) -> np.ndarray:
        """Return Eq. 1 at `points`, with f the subjects' mean output.

        If `beta` is None, the subjects' mean default beta is used.
        """
        log_likelihoods, default_beta = _compute_ensemble_log_likelihood(self, request, points)
        return (beta or default_beta) * log_likelihoods

    def compute_lattice_log_target(
        self, requests: RequestSet, lattice: Lattice, beta: float | None
    ) -> np.ndarray:
        """Return `compute_log_target` for each request at each cell, from a cache."""
        log_likelihoods, default_betas = _stack_lattice_log_likelihoods(requests, self, lattice)
        return (beta or default_betas[:, None]) * log_likelihoods


def get_requested_code(model: LearntModel, request: ExampleRequest) -> np.ndarray:
    """Return Eq. 1's L: `model`'s code for the category of `request`."""
    if request.is_invention or len(request.trained_categories) == 1:
        return model.coding.vectors[1]
    return model.coding.vectors[request.trained_categories.index(request.category_index)]


@lru_cache(maxsize=16)
def _build_training_task(history: ExampleRequest, seed: int) -> Task:
    """Return the task that `invent`, `learn_category` or a table would build from `history`."""
    trials, space = history.earlier_trials, history.space
    if history.is_invention:
        return build_invention_task(space, history.other_category_items, history.previous_examples)
    feedback_mask = trials.feedback != BLANK
    if len(history.trained_categories) == 1:
        return build_one_class_task(space, trials.stimuli[feedback_mask], "member", seed)
    # Only a background depends on the seed, and subjects that share a task share its prior.
    if seed:
        return _build_training_task(history, 0)
    return build_table_task(
        space, trials.stimuli[feedback_mask], trials.feedback[feedback_mask], trials.categories
    )


def _grow_models(ensemble: SubjectEnsemble, history: ExampleRequest) -> list[LearntModel]:
    defaults = ensemble.learner_type.invention_defaults if history.is_invention else {}
    learner, models = ensemble.learner_type(**{**defaults, **ensemble.settings}), []
    for seed in range(ensemble.subject_count):
        task = _build_training_task(history, 0 if history.is_invention else seed)
        if ensemble.circular_features:
            inputs = _encode_circular_features(
                history.space, ensemble.circular_features, task.inputs
            )
            task = replace(task, inputs=inputs, space=InputSpace.box(-1, 1, inputs.shape[1]))
        subject = grow(task, seed, learner=learner)
        models.append(
            subject.network
            if ensemble.needs_default_beta
            else subject.get_network_with_beta(DEFAULT_BETA)
        )
        if seed == 1 and _are_outputs_identical(models, task):
            return models[:1] * ensemble.subject_count  # The learner is deterministic.
    return models


_grow_with_small_cache = lru_cache(maxsize=128)(_grow_models)
_grow_with_large_cache = lru_cache(maxsize=4096)(_grow_models)


def _are_outputs_identical(models: list[LearntModel], task: Task) -> bool:
    """Return whether `models` have equal outputs at random points near the task's patterns."""
    points = build_rng(0, "probes").normal(task.encoded[:256], 0.5).astype(np.float32)
    return not np.ptp([model.respond(points) for model in models], axis=0).any()


def _encode_circular_features(
    space: InputSpace, circular_features: tuple[str, ...], points: np.ndarray
) -> np.ndarray:
    """Return `points` scaled to [-1, 1], with a cosine and a sine for each circular feature."""
    encoded = center_input_space(space).encode(points)
    periods = compute_feature_periods(space, circular_features)
    is_circular = np.isfinite(periods)
    angles = 2 * np.pi * (points - space.low)[:, is_circular] / periods[is_circular]
    parts = [encoded[:, ~is_circular[space.source_column_indices]], np.cos(angles), np.sin(angles)]
    return np.hstack(parts).astype(np.float32)


def _compute_ensemble_log_likelihood(
    ensemble: SubjectEnsemble, request: ExampleRequest, points: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return Eq. 1 at a beta of 1, and the subjects' mean default beta."""
    models = _build_lesioned_models(ensemble, request.history_request)
    if ensemble.circular_features:
        inputs = _encode_circular_features(request.space, ensemble.circular_features, points)
    else:
        inputs = models[0].space.encode(points)
    distinct_models = {id(model): model for model in models}.values()
    outputs = np.mean([model.respond(inputs) for model in distinct_models], axis=0, dtype=float)
    log_likelihoods = compute_log_likelihood(
        1.0, get_requested_code(models[0], request).astype(float), outputs.T
    )
    return log_likelihoods, float(np.mean([model.beta for model in models]))


@lru_cache(maxsize=8)
def _build_lesioned_models(ensemble: SubjectEnsemble, history: ExampleRequest) -> list[LearntModel]:
    models = ensemble.build_subject_models(history)
    return [
        apply_compatible_lesions(model, ensemble.lesions, seed) for seed, model in enumerate(models)
    ]


@lru_cache(maxsize=4096)
def _compute_lattice_log_likelihood(
    ensemble: SubjectEnsemble, request: ExampleRequest, lattice: Lattice
) -> tuple[np.ndarray, float]:
    return _compute_ensemble_log_likelihood(ensemble, request, lattice.points)


@cache_per_instance(2)
def _stack_lattice_log_likelihoods(
    requests: RequestSet, ensemble: SubjectEnsemble, lattice: Lattice
) -> tuple[np.ndarray, np.ndarray]:
    results = [
        _compute_lattice_log_likelihood(ensemble, request.training_request, lattice)
        for request in requests.members
    ]
    log_likelihoods, betas = zip(*results, strict=True)
    return np.array(log_likelihoods), np.array(betas)
