"""Model selection: cross-validate several training configurations, and select the best.

Unregularised cascade-correlation memorises its training set. That is correct for eight stimuli or
the two spirals, but overfits noisy measurements. The held-out error distinguishes the two cases.
"""

from dataclasses import dataclass, field
from itertools import dropwhile
from math import prod
from typing import Any, NamedTuple

import numpy as np

from cogsim.core.seeds import derive_seed
from cogsim.core.task import Task
from cogsim.cross_validation.folds import (
    SAMPLE_ROW_COUNT,
    Fold,
    build_stratified_folds,
    compute_stimulus_ids,
    sample_stratified_rows,
)
from cogsim.cross_validation.solved import (
    compute_held_out_accuracy,
    has_conflicting_targets,
    is_better_than_chance,
    is_designed_set,
)
from cogsim.learner.cascade.settings import CascadeSettings
from cogsim.learner.cascade.state import get_output_unit_kind
from cogsim.learner.interface import SELECTION_STOPS
from cogsim.learner.recoding import recode_targets_for_output_kind
from cogsim.learner.selection.early_stopping import (
    ValidationCurve,
    grow_with_early_stopping,
    grow_without_early_stopping,
    select_nested_held_out_outputs,
)
from cogsim.learner.selection.image_components import project_task_onto_components
from cogsim.learner.selection.training import build_cascade_trainer, estimate_input_noise_scale
from cogsim.learner.selection_record import (
    ConfigurationScore,
    Selection,
    TrainingConfiguration,
    round_significant,
)

DEFAULT_MAX_RECRUITS = 50
MAX_UNTESTED_STIMULI = 48
"""With this many stimuli or fewer, cross-validation has too little statistical power."""
DESIGNED_SCORE_THRESHOLD = 0.2
"""Stricter than the default of 0.4, at which Eq. 1 would still admit a few non-members."""


class RegularizationStrength(NamedTuple):
    """Weight decay and input noise for regularised training (the "careful" regime)."""

    candidate_decay: float
    """For up to 1,000 rows. More rows support larger weights, so it falls as their square root."""
    output_decay: float
    noise_fraction: float
    """The norm of the input noise, as a fraction of the nearest-neighbour distance."""


REGULARIZATION_STRENGTHS = (
    RegularizationStrength(candidate_decay=0.003, output_decay=0.01, noise_fraction=0.0),
    RegularizationStrength(candidate_decay=0.04, output_decay=0.1, noise_fraction=0.3),
    RegularizationStrength(candidate_decay=0.06, output_decay=0.1, noise_fraction=0.9),
)


@dataclass(frozen=True, eq=False)
class ConfigurationSelector:
    """The selector of training configurations for one task, with a cache of its results."""

    task: Task
    _cache: dict[frozenset[tuple[str, Any]], Selection] = field(default_factory=dict)

    def select_configuration(self, user_settings: CascadeSettings) -> Selection:
        """Select values for the fields that `user_settings` leaves unset, independently of seed.

        Explicitly set fields apply to every configuration that is evaluated.
        """
        cache_key = frozenset(
            (key, getattr(user_settings, key)) for key in user_settings.model_fields_set
        )
        if cache_key not in self._cache:
            task = self.task
            if task.components:
                task = project_task_onto_components(task, task.components)
            task = recode_targets_for_output_kind(
                task, get_output_unit_kind(task, user_settings, None)
            )
            self._cache[cache_key] = _select_best_configuration(task, user_settings)
        return self._cache[cache_key]


def get_configuration_selector(task: Task, stop_rule: str) -> ConfigurationSelector | None:
    """Return the selector of `task`, or None if it is no table and `stop_rule` is fixed.

    A table with a fixed stopping rule still needs cross-validation to determine `solved`.
    """
    if stop_rule not in SELECTION_STOPS and task.reading is None:
        return None
    # Cache it on the task, so that pickling the task sends the selections to a run's workers.
    selector: ConfigurationSelector = vars(task).setdefault(
        "_selector", ConfigurationSelector(task)
    )
    return selector


def _select_best_configuration(task: Task, user_settings: CascadeSettings) -> Selection:
    allows_memorization = user_settings.stop != "held-out" and is_designed_set(task)
    if allows_memorization and _is_too_small_or_factorial(task):
        return Selection(_build_unregularized_configuration(task, user_settings))
    sample = task.subset(sample_stratified_rows(task))
    configurations = _list_training_configurations(task, sample, user_settings)
    folds = build_stratified_folds(sample)
    if not folds:
        return Selection(next(iter(configurations)))

    curves = {
        configuration: _cross_validate_configuration(fold_configuration, sample, folds)
        for configuration, fold_configuration in configurations.items()
    }
    scores = [
        _score_configuration(configuration, sample, curve)
        for configuration, curve in curves.items()
    ]
    ranking = sorted(scores, key=lambda score: score.error)
    # On the two spirals only an overfitted network is better than chance, yet an untrained one has
    # less error. So select the best-ranked configuration that is better than chance, if any is.
    eligible_scores = list(
        dropwhile(
            lambda score: (
                not is_better_than_chance(sample, curves[score.configuration].get_best_outputs())
            ),
            ranking,
        )
    )
    if not eligible_scores:
        eligible_scores = [
            score
            for score in ranking
            if score.configuration.regime == "whole" or not allows_memorization
        ]
    best_score = eligible_scores[0]
    held_out = select_nested_held_out_outputs(
        sample, [curves[score.configuration] for score in eligible_scores]
    )
    is_regularized = best_score.configuration.regime == "careful"
    return Selection(
        best_score.configuration,
        recruit_count=best_score.recruit_count if is_regularized else None,
        scores=tuple(scores),
        fold_count=len(folds),
        row_count=len(sample.inputs),
        held_out_accuracy=compute_held_out_accuracy(sample, held_out),
        better_than_chance=is_better_than_chance(sample, held_out),
        per_subject_size=is_regularized and _count_stimuli(task) > SAMPLE_ROW_COUNT,
    )


def _is_too_small_or_factorial(task: Task) -> bool:
    """Return whether `task` has too few stimuli to hold any out, or is a full factorial design."""
    stimulus_count = _count_stimuli(task)
    combination_count = prod(len(np.unique(column)) for column in task.inputs.T)
    is_factorial = len(task.space) > 1 and stimulus_count == combination_count
    return stimulus_count <= MAX_UNTESTED_STIMULI or is_factorial


def _count_stimuli(task: Task) -> int:
    return int(compute_stimulus_ids(task.inputs).max()) + 1


def _score_configuration(
    configuration: TrainingConfiguration, task: Task, curve: ValidationCurve
) -> ConfigurationScore:
    error, size_index = curve.find_best_size()
    return ConfigurationScore(
        configuration,
        curve.recruit_counts[size_index],
        error,
        compute_held_out_accuracy(task, curve.get_best_outputs()),
    )


def _list_training_configurations(
    task: Task, sampled_task: Task, user_settings: CascadeSettings
) -> dict[TrainingConfiguration, TrainingConfiguration]:
    """Map each configuration for `task` to the variant to cross-validate on `sampled_task`."""
    configurations = {}
    if user_settings.stop != "held-out":
        unregularized = _build_unregularized_configuration(task, user_settings)
        # Memorising noise is slow, so the folds use the user's or the standard max_recruits.
        configurations[unregularized] = unregularized._replace(
            learner=unregularized.learner.replace(max_recruits=user_settings.max_recruits)
        )
    if user_settings.stop in SELECTION_STOPS:
        noise_scale = estimate_input_noise_scale(task)
        for strength in REGULARIZATION_STRENGTHS:
            noise = round_significant(strength.noise_fraction * noise_scale)
            configuration = TrainingConfiguration(
                "careful", _build_regularized_settings(task, user_settings, strength), noise
            )
            configurations[configuration] = configuration._replace(
                learner=_build_regularized_settings(sampled_task, user_settings, strength)
            )
    return configurations


def _build_unregularized_configuration(
    task: Task, user_settings: CascadeSettings
) -> TrainingConfiguration:
    if user_settings.stop not in SELECTION_STOPS:
        return TrainingConfiguration("whole", user_settings)
    stop = "cessation" if has_conflicting_targets(task) else "victory"
    if task.categories and is_designed_set(task):
        return TrainingConfiguration(
            "whole",
            _apply_default_settings(user_settings, stop, score_threshold=DESIGNED_SCORE_THRESHOLD),
        )
    return TrainingConfiguration("whole", _apply_default_settings(user_settings, stop))


def _build_regularized_settings(
    task: Task, user_settings: CascadeSettings, strength: RegularizationStrength
) -> CascadeSettings:
    decay = round_significant(strength.candidate_decay / max(1, len(task.inputs) / 1_000) ** 0.5)
    return _apply_default_settings(
        user_settings, "victory", candidate_decay=decay, output_decay=strength.output_decay
    )


def _apply_default_settings(
    user_settings: CascadeSettings, stop_rule: str, **defaults: Any
) -> CascadeSettings:
    """Return `user_settings` with `stop_rule`, and with `defaults` for its unset fields."""
    defaults = {"max_recruits": DEFAULT_MAX_RECRUITS, **defaults}
    unset_defaults = {
        key: value for key, value in defaults.items() if key not in user_settings.model_fields_set
    }
    return user_settings.replace(stop=stop_rule, **unset_defaults)


def _cross_validate_configuration(
    configuration: TrainingConfiguration, task: Task, folds: list[Fold]
) -> ValidationCurve:
    cascades = [
        build_cascade_trainer(configuration, task, fold.train, derive_seed(0, "fold", fold_index))
        for fold_index, fold in enumerate(folds)
    ]
    grow_cascades = (
        grow_with_early_stopping
        if configuration.regime == "careful"
        else grow_without_early_stopping
    )
    return grow_cascades(task, cascades, [fold.test for fold in folds])
