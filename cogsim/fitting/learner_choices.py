"""A trial-by-trial model of a participant's choices, for any learner."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import Field

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import MAX_SEED, derive_seed
from cogsim.core.settings import Bounds
from cogsim.fitting.learner_settings import LearnerSettings
from cogsim.fitting.models import ChoiceModel
from cogsim.fitting.trials import BLANK, ParticipantTrials
from cogsim.learner.interface import BaseLearner
from cogsim.learner.trial_sequence import TrialSequence
from cogsim.lesions.registry import LESIONS, apply_compatible_lesions
from cogsim.runtime.caching import cache_per_instance

FEATURE_WEIGHTS = tuple(f"weight_{number}" for number in range(1, 9))
"""The names under which the first eight of a learner's `column_weights` are set and fitted."""
_REHEARSAL_SETTINGS = ("epochs_per_trial", "forgetting")
_REHEARSAL_BOUNDS = {"epochs_per_trial": (0.05, 20.0)}


class LearnerChoiceModel(LearnerSettings, ChoiceModel):
    """The mean evidence of subjects that are trained on a participant's trials.

    Lesions are applied to the current model before each prediction.
    """

    seed: int = Field(0, ge=0, le=MAX_SEED)
    """The seed of the subjects' initial weights and of their lesions."""
    epochs_per_trial: float = Field(1.0, gt=0, le=100)
    """The epochs of rehearsal for each trial with feedback."""
    forgetting: float = Field(0.0, ge=0, le=1)
    """The fraction by which a trial's rehearsal weight decays with each later trial."""
    feature_weights: dict[str, float] = Field(default_factory=dict)
    """Those of `FEATURE_WEIGHTS` that were given. The rest are 1."""

    def modules(self) -> tuple[type, ...]:
        return (self.subject_learner.model_type,)

    def default_free(self) -> dict[str, Bounds]:
        learner = self.subject_learner
        return {
            **learner.default_fit_bounds,
            **(_REHEARSAL_BOUNDS if learner.rehearses_trials else {}),
        }

    def is_smooth(self, space: Any, names: set[str]) -> bool:
        return self.subject_learner.has_smooth_predictions and "epochs_per_trial" not in names

    def values(self) -> dict[str, Any]:
        learner = self.subject_learner
        # Lesions of memory damage a generator's prior, which has no part in a choice.
        lesions = LESIONS.select_for_types(*self.modules())
        hidden_names = {name for name, lesion in lesions.items() if lesion.site != "learner"}
        hidden_names |= {"feature_weights", *learner.growth_only_settings}
        if learner.default_ensemble_size == 1:
            hidden_names.add("ensemble")
        if not learner.rehearses_trials:
            hidden_names |= set(_REHEARSAL_SETTINGS) - type(learner).model_fields.keys()
        values = {
            name: value for name, value in super().values().items() if name not in hidden_names
        }
        if values.pop("column_weights", False) is False:
            return values
        return values | dict.fromkeys(FEATURE_WEIGHTS, 1.0) | self.feature_weights

    def with_values(self, values: Mapping[str, Any]) -> Self:
        changes = {name: value for name, value in values.items() if name not in FEATURE_WEIGHTS}
        if weights := {name: value for name, value in values.items() if name in FEATURE_WEIGHTS}:
            changes["feature_weights"] = self.feature_weights | weights
        return super().with_values(changes)

    def evidence(self, trials: ParticipantTrials) -> np.ndarray:
        if self.subject_learner.default_ensemble_size == 1 and not any(self.lesions.values()):
            return self.compute_output_evidence(trials)
        # Outputs get different random numbers, so their order must not depend on category names.
        renumbered, output_indices, untrained_mask = _renumber_categories(trials)
        evidence = self.compute_output_evidence(renumbered)
        # The order of untrained outputs comes from later trials, so equalise their evidence.
        rows = np.flatnonzero(untrained_mask.sum(axis=1) > 1)
        means = evidence[rows].mean(axis=1, where=untrained_mask[rows], keepdims=True)
        evidence[rows] = np.where(untrained_mask[rows], means, evidence[rows])
        return evidence[:, output_indices]

    def compute_output_evidence(self, trials: ParticipantTrials) -> np.ndarray:
        """Return evidence of shape (trials, categories), with category k on the k-th output."""
        sequence = _build_trial_sequence(trials, self.epochs_per_trial, self.forgetting)
        learner, evidence = self._apply_feature_weights(len(trials.space)), []
        for index in range(self.ensemble_size):
            seed = derive_seed(self.seed, "subject", index)
            apply_lesions = partial(apply_compatible_lesions, severities=self.lesions, seed=seed)
            is_lesioned = any(self.lesions.values())
            evidence.append(
                learner.predict_trial_evidence(
                    sequence, seed, apply_lesions if is_lesioned else None
                )
            )
            if index == 1 and not is_lesioned and np.array_equal(evidence[0], evidence[1]):
                break  # The learner is deterministic.
        return sum(evidence[1:], evidence[0]) / len(evidence)

    def _apply_feature_weights(self, feature_count: int) -> BaseLearner:
        if not self.feature_weights:
            return self.subject_learner
        names = [f"weight_{number}" for number in range(1, feature_count + 1)]
        for name in self.feature_weights.keys() - names:
            raise CogsimError(f"{name}: the features are numbered from 1 to {feature_count}")
        weights = [self.feature_weights.get(name, 1) for name in names]
        return self.subject_learner.replace(column_weights=weights)


@cache_per_instance(1)
def _build_trial_sequence(
    trials: ParticipantTrials, epochs_per_trial: float, forgetting: float
) -> TrialSequence:
    return TrialSequence(
        trials.space,
        trials.scaled,
        trials.labels,
        len(trials.categories),
        epochs_per_trial,
        forgetting,
    )


@cache_per_instance(1)
def _renumber_categories(
    trials: ParticipantTrials,
) -> tuple[ParticipantTrials, np.ndarray, np.ndarray]:
    """Renumber the categories by first labelled trial, an order that is independent of names.

    Return the renumbered trials, each category's new index, and a mask of shape
    (trials, categories) of the new indices that label no earlier trial.
    """
    first_trials = np.full(len(trials.categories), len(trials))
    labeled_indices = np.flatnonzero(trials.labels != BLANK)
    np.minimum.at(first_trials, trials.labels[labeled_indices], labeled_indices)
    order = first_trials.argsort(kind="stable")
    new_indices = np.append(order.argsort(), BLANK)  # BLANK selects the last entry.
    renumbered = replace(
        trials,
        categories=tuple(trials.categories[index] for index in order),
        feedback=new_indices[trials.feedback],
        response=new_indices[trials.response],
        asked=new_indices[trials.asked],
    )
    return renumbered, new_indices[:-1], np.arange(len(trials))[:, None] <= first_trials[order]
