"""Fit one model to the examples of experiments 1 and 2, and predict the remaining data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, ClassVar

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.grid import compute_point_frequencies
from cogsim.core.seeds import build_rng
from cogsim.core.settings import Bounds
from cogsim.core.space import InputSpace
from cogsim.experiment.protocol import Case, Tables
from cogsim.fitting.candidates import CandidateModel, build_free_parameter
from cogsim.fitting.examples.base_models import SoftmaxModel
from cogsim.fitting.examples.lattice import build_lattice
from cogsim.fitting.examples.requests import ExampleRequest, RequestSet
from cogsim.fitting.models import ChoiceModel, Model
from cogsim.fitting.probabilities import compute_chance_log_probabilities
from cogsim.fitting.registry import make_model
from cogsim.fitting.search import LikelihoodFunction, ParameterEstimate
from cogsim.fitting.trials import BLANK, ParticipantTrials
from cogsim.studies.columns import convert_rows_to_columns
from cogsim.studies.invention import data
from cogsim.studies.invention.data import InventionParticipant
from cogsim.studies.invention.variants import CLASSIFIER, get_model_variant

ALPHA, BETA = 0, 1
_LOG_TARGET_SPACE = InputSpace.box(-1, 1, 1)
"""The input space of `_LogTargetChoiceModel`'s trials. Its bounds are unused."""


class _LogTargetChoiceModel(ChoiceModel):
    """A choice model whose evidence for Beta is an item's log target minus the grid's mean.

    That difference is a trial's only feature, and `_build_log_target_trials` computes it.
    """

    free: ClassVar[Mapping[str, Bounds]] = {"bias": (-10.0, 10.0)}

    bias: float = 0.0

    def evidence(self, trials: ParticipantTrials) -> np.ndarray:
        evidence = np.zeros((len(trials), len(data.CATEGORIES)))
        evidence[:, BETA] = trials.stimuli[:, 0] + self.bias
        return evidence


def build_generation_trials(participant: InventionParticipant) -> ParticipantTrials:
    """Build the trials in which `participant` studied Alphas and generated distinct Betas."""
    generated_mask = np.repeat([False, True], [len(participant.alphas), len(participant.betas)])
    return ParticipantTrials(
        str(participant.participant),
        data.SPACE,
        data.CATEGORIES,
        np.concatenate([participant.alphas, participant.betas]),
        feedback=np.where(generated_mask, BLANK, ALPHA),
        response=np.full(len(generated_mask), BLANK),
        asked=np.where(generated_mask, BETA, BLANK),
        repeats=False,
    )


def build_classification_trials(participant: InventionParticipant) -> ParticipantTrials:
    """Build the classification trials, preceded by the Alphas and Betas as studied items."""
    generation_trials = build_generation_trials(participant)
    blank = np.full(len(participant.classified), BLANK)
    return replace(
        generation_trials,
        stimuli=np.concatenate([generation_trials.stimuli, participant.classified]),
        feedback=np.concatenate([generation_trials.labels, blank]),
        response=np.concatenate([generation_trials.response, participant.beta_response_mask]),
        asked=np.full(len(generation_trials) + len(blank), BLANK),
    )


def _is_in_fitted_experiment(participant: InventionParticipant) -> bool:
    return participant.experiment != data.TRANSFER_EXPERIMENT


def _build_fit_candidate(model: Model, extra_free_bounds: Mapping[str, Bounds]) -> CandidateModel:
    bounds = {**model.default_free(), **extra_free_bounds}
    return CandidateModel(
        model,
        tuple(build_free_parameter(model, *name_and_bounds) for name_and_bounds in bounds.items()),
    )


def build_example_model_candidate(variant_name: str) -> CandidateModel:
    """Build the model `variant_name` with its free settings, ready to be fitted."""
    variant = get_model_variant(variant_name)
    model = make_model(variant.name).suited_to(
        [build_generation_trials(data.read_participants()[0])]
    )
    if not isinstance(model.examples, SoftmaxModel):
        raise CogsimError(
            f"{variant_name!r} has no target distribution from which to predict classifications; "
            "use a model that has one, such as 'packer'"
        )
    return _build_fit_candidate(model.with_values(variant.settings), variant.extra_free_bounds)


def _apply_circular_features(participant: InventionParticipant, model: Model) -> Model:
    circular = data.CIRCULAR_FEATURES.get(participant.condition)
    return model if circular is None else model.with_values({"circular": circular})


def fit_and_predict(case: Case[Any], participants: Sequence[InventionParticipant]) -> Tables:
    """Fit the case's model and return its tables. The order of `participants` sets the folds."""
    if case.settings.model == CLASSIFIER:
        # The classifier does not support circular features, so experiment 3 is excluded.
        model, participants = (
            make_model(get_model_variant(CLASSIFIER).name),
            list(filter(_is_in_fitted_experiment, participants)),
        )
        classifications, choice_estimate = _fit_classifications(
            model, participants, build_classification_trials
        )
        return {
            "subjects": {"converged": choice_estimate.converged},
            "parameters": _build_parameter_columns({"classifications": choice_estimate}),
            "classifications": classifications,
        }
    trials = [
        build_generation_trials(participant)
        for participant in participants
        if _is_in_fitted_experiment(participant)
    ]
    likelihood = LikelihoodFunction(
        build_example_model_candidate(case.settings.model), trials, case.settings.folds
    )
    estimate = likelihood.maximize()
    held_out_log_likelihoods, folds_converged = likelihood.cross_validate()
    fitted_model = likelihood.model.with_values(estimate.values)
    choice_model = Model(fitted_model.name, _LogTargetChoiceModel(), None, fitted_model.rule)
    classifications, choice_estimate = _fit_classifications(
        choice_model, participants, partial(_build_log_target_trials, fitted_model)
    )
    return {
        "subjects": {
            "converged": estimate.converged and folds_converged and choice_estimate.converged
        },
        "parameters": _build_parameter_columns(
            {"examples": estimate, "classifications": choice_estimate}
        ),
        "examples": _build_example_columns(
            fitted_model, participants, held_out_log_likelihoods, build_rng(case.seed("examples"))
        ),
        "classifications": classifications,
    }


def _build_parameter_columns(estimates: Mapping[str, ParameterEstimate]) -> dict[str, list[Any]]:
    return convert_rows_to_columns(
        [
            {
                "fitted_to": fitted_to,
                "parameter": name,
                "value": value,
                "on_bound": name in estimate.names_on_bound,
            }
            for fitted_to, estimate in estimates.items()
            for name, value in estimate.values.items()
        ]
    )


def _get_participant_keys(participant: InventionParticipant) -> dict[str, Any]:
    return {key: getattr(participant, key) for key in ("participant", "experiment", "condition")}


def _build_example_columns(
    fitted_model: Model,
    participants: Sequence[InventionParticipant],
    held_out_log_likelihoods: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, list[Any]]:
    rows, held_out_iterator = [], iter(held_out_log_likelihoods)
    for participant in participants:
        model = _apply_circular_features(participant, fitted_model)
        trials = build_generation_trials(participant)
        log_likelihoods = model.log_likelihoods(trials)
        chance = compute_chance_log_probabilities(trials)[trials.examples]
        simulated = model.simulate(trials, rng).stimuli[trials.examples].astype(int)
        for index, (x, y) in enumerate(participant.betas):
            rows.append(
                {
                    **_get_participant_keys(participant),
                    "trial": index + 1,
                    "x": x,
                    "y": y,
                    "simulated_x": simulated[index, 0],
                    "simulated_y": simulated[index, 1],
                    "log_likelihood": log_likelihoods[index],
                    "held_out_log_likelihood": next(held_out_iterator)
                    if _is_in_fitted_experiment(participant)
                    else log_likelihoods[index],
                    "chance_log_likelihood": chance[index],
                }
            )
    return convert_rows_to_columns(rows)


def _build_log_target_trials(
    fitted_model: Model, participant: InventionParticipant
) -> ParticipantTrials:
    """Build classification trials whose stimuli are the centred log targets of `fitted_model`."""
    examples = _apply_circular_features(participant, fitted_model).examples
    request = ExampleRequest.from_trials(build_generation_trials(participant), BETA)
    assert isinstance(examples, SoftmaxModel)
    lattice = build_lattice(data.SPACE)
    assert lattice is not None
    target = examples.compute_effective_log_target(RequestSet((request,)), lattice.points)[0]
    trials = build_classification_trials(participant)
    centered_target = (target - target.mean())[trials.cells, None]
    return replace(trials, space=_LOG_TARGET_SPACE, stimuli=centered_target)


def _concatenate_trials(participant_trials: Sequence[ParticipantTrials]) -> ParticipantTrials:
    field_names = ("stimuli", "feedback", "response", "asked")
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(trials, name) for trials in participant_trials])
        for name in field_names
    }
    return replace(participant_trials[0], **arrays)


def _fit_classifications(
    model: Model,
    participants: Sequence[InventionParticipant],
    build_trials: Callable[[InventionParticipant], ParticipantTrials],
) -> tuple[dict[str, list[Any]], ParameterEstimate]:
    """Fit `model` to the classifications of experiments 1 and 2.

    Return table columns with one row per participant, and the estimate.
    """
    all_trials = list(map(build_trials, participants))
    fitted_trials = list(compress(all_trials, map(_is_in_fitted_experiment, participants)))
    if isinstance(model.choices, _LogTargetChoiceModel):
        # This model has no state across trials, so one call can predict all participants.
        fitted_trials = [_concatenate_trials(fitted_trials)]
    estimate = LikelihoodFunction(
        _build_fit_candidate(model.suited_to(fitted_trials), {}), fitted_trials
    ).maximize()
    fitted_model, rows = model.with_values(estimate.values), []
    for participant, trials in zip(participants, all_trials, strict=True):
        predicted = fitted_model.rule.compute_choice_probabilities(fitted_model.evidence(trials))[
            :, BETA
        ]
        unfitted = model.log_likelihoods(trials).sum()
        row = _get_participant_keys(participant) | {
            "n_trials": len(trials.choices),
            "log_likelihood": fitted_model.log_likelihoods(trials).sum(),
            "unfitted_log_likelihood": unfitted
            if isinstance(model.choices, _LogTargetChoiceModel)
            else np.nan,
            "chance_log_likelihood": compute_chance_log_probabilities(trials).sum(),
        }
        original = build_classification_trials(participant)
        cells = original.cells[original.choices]
        others = [
            other
            for other in participants
            if other.condition == participant.condition and other is not participant
        ]
        for column_prefix, authors in (("own", [participant]), ("others", others)):
            betas = np.concatenate([author.betas for author in authors])
            weights = compute_point_frequencies(data.SPACE, betas[None])[0, cells]
            row[f"{column_prefix}_called_beta"] = np.average(
                participant.beta_response_mask, weights=weights
            )
            row[f"{column_prefix}_predicted_beta"] = np.average(predicted, weights=weights)
        rows.append(row)
    return convert_rows_to_columns(rows), estimate
