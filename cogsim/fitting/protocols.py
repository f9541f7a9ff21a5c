"""The protocols of a fit and of a recovery, and the tables that they return."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np

from cogsim.core.registry import is_builtin
from cogsim.core.seeds import build_rng
from cogsim.experiment.case import BaseCase
from cogsim.experiment.protocol import Protocol, Tables
from cogsim.fitting.candidates import CandidateModel, FreeParameter
from cogsim.fitting.models import Model
from cogsim.fitting.prediction_columns import SourceColumns, build_prediction_columns
from cogsim.fitting.search import LikelihoodFunction, ParameterEstimate
from cogsim.fitting.trials import ParticipantTrials
from cogsim.lesions import LESIONS, Lesion

POOLED_PARTICIPANT_LABEL = "pooled"
"""The value of the column `participant` in a pooled fit's table of parameters."""

FIT_COLUMN_DESCRIPTIONS = {
    "task": "The name of the table of trials.",
    "subject": "The participant's number, in order of first appearance. It is 1 in a pooled fit.",
    "participant": "The participant's name in the table of trials.",
    "n_participants": "The participants who share this fit's values.",
    "n_trials": "The responses and examples that were scored.",
    "n_parameters": "The free settings.",
    "log_likelihood": "At the fitted values, in nats.",
    "held_out_log_likelihood": "At values that were fitted without these trials, in nats.",
    "chance_log_likelihood": "That of a uniform guess on every trial, in nats.",
    "bic": "n_parameters x log(n_trials) - 2 x log_likelihood. In a pooled fit, the penalty is "
    "that of all the trials, shared among participants in proportion to their trials.",
    "converged": "Whether the search converged, on all the trials and in every fold.",
    "on_bound": "Whether a fitted value lies at one of its bounds.",
    "parameter": "The name of a free setting, or of a lesion whose severity is free.",
    "value": "The fitted value.",
    "low": "The lower bound of the search.",
    "high": "The upper bound of the search.",
    "trial": "The trial's number among this participant's, from 1.",
    "feedback": "The category that the trial taught.",
    "response": "The category that the participant chose.",
    "asked": "The category of which the participant made an example.",
}
"""The codebook's entries, by column name."""
RECOVERY_COLUMN_DESCRIPTIONS = FIT_COLUMN_DESCRIPTIONS | {
    "length": "The number of scored trials, as a multiple of the design's.",
    "true_value": "The value from which the participant was simulated.",
}


def _list_user_lesions() -> list[Lesion]:
    return [lesion for lesion in LESIONS.list_parts() if not is_builtin(lesion.damage)]


@dataclass(frozen=True, kw_only=True)
class CandidateCase(BaseCase):
    """A case that fits one model. `task_name` is the name of the table of trials."""

    candidate: CandidateModel
    participants: Sequence[ParticipantTrials]
    user_lesions: Sequence[Lesion] = field(default_factory=_list_user_lesions)

    @property
    def kernel_key(self) -> str:
        return self.candidate.model.name

    def list_parts(self) -> list[Any]:
        damage_functions = (lesion.damage for lesion in self.user_lesions)
        return [*self.candidate.model.list_user_parts(), *damage_functions]

    def get_code_sources(self) -> dict[str, list[Any]]:
        model = self.candidate.model
        sources = [part if callable(part) else type(part) for part in model.list_user_parts()]
        return {f"model {model.name!r}": sources}

    def register_parts(self) -> None:
        for lesion in self.user_lesions:
            LESIONS.add(lesion.name, lesion, source=lesion.damage, target_type=lesion.module)

    def describe_failure(self, cause: str) -> str:
        return f"model {self.candidate.model.name!r}: {cause}"


@dataclass(frozen=True, kw_only=True)
class FitCase(CandidateCase):
    """One model, to be fitted to participant number `subject`, or to all if `pooled`."""

    pooled: bool
    fold_count: int
    categories: tuple[Any, ...]
    """All participants' categories."""
    source_columns: Sequence[SourceColumns]
    """For each participant, the user's own columns. It is empty if the run keeps none."""

    @property
    def recheck_key(self) -> Hashable | None:
        # Rechecking a pooled case repeats a whole fit, so do it only if user code may have changed.
        return None if self.pooled and not self.list_parts() else self.kernel_key

    def describe_failure(self, cause: str) -> str:
        if self.pooled:
            return super().describe_failure(cause)
        participant = self.participants[self.subject - 1].participant
        return f"model {self.candidate.model.name!r}, participant {participant!r}: {cause}"


@dataclass(frozen=True, kw_only=True)
class RecoveryCase(CandidateCase):
    """One model, to be fitted to a subject that is simulated from `true_model`."""

    model_label: str
    true_model: Model
    true_model_label: str
    simulation_values: Sequence[Mapping[str, FreeParameter | float]]
    """Subjects cycle through these. Each holds fixed values, or ranges to sample from."""
    length_factors: Sequence[float]


def run_fit_case(case: FitCase) -> Tables:
    """Fit one model to one participant, or to all participants if `case.pooled`."""
    selection = slice(None) if case.pooled else slice(case.subject - 1, case.subject)
    participants = case.participants[selection]
    likelihood = LikelihoodFunction(case.candidate, participants, case.fold_count)
    estimate = likelihood.maximize()
    held_out_log_likelihoods, folds_converged = likelihood.cross_validate()
    trial_counts = np.array([len(trials.scored) for trials in participants])
    participant_names = [trials.participant for trials in participants]

    def sum_by_participant(trial_values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(trial_values, trial_counts.cumsum() - trial_counts)

    bic_penalties = _compute_bic_penalty(likelihood) * trial_counts / trial_counts.sum()
    fits = {
        "participant": participant_names,
        "n_trials": trial_counts,
        "n_parameters": len(likelihood.free_parameters),
        "log_likelihood": sum_by_participant(estimate.log_likelihoods),
        "bic": bic_penalties - 2 * sum_by_participant(estimate.log_likelihoods),
        "held_out_log_likelihood": sum_by_participant(held_out_log_likelihoods),
        "chance_log_likelihood": sum_by_participant(likelihood.chance_log_likelihoods),
        "converged": estimate.converged and folds_converged,
        "on_bound": bool(estimate.names_on_bound),
    }
    fitted_model = likelihood.model.with_values(estimate.values)
    rng = build_rng(case.seed("predicted examples"))
    predictions = _concatenate_columns(
        [
            build_prediction_columns(fitted_model, trials, case.categories, rng)
            for trials in participants
        ]
    )
    predictions |= {
        "log_likelihood": estimate.log_likelihoods,
        "held_out_log_likelihood": held_out_log_likelihoods,
    }
    if source_columns := case.source_columns[selection]:
        predictions |= _concatenate_columns(
            [
                {name: values[trials.scored] for name, values in columns.items()}
                for trials, columns in zip(participants, source_columns, strict=True)
            ]
        )
    participant_column = {
        "participant": POOLED_PARTICIPANT_LABEL if case.pooled else participant_names[0]
    }
    return {
        "subjects": {"n_participants": len(participants), "n_trials": len(likelihood)},
        "fits": fits,
        "parameters": participant_column | _build_parameter_table(likelihood, estimate),
        "predictions": predictions,
    }


def _concatenate_columns(tables: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _compute_bic_penalty(likelihood: LikelihoodFunction) -> float:
    return len(likelihood.free_parameters) * np.log(len(likelihood))


def _build_parameter_table(
    likelihood: LikelihoodFunction, estimate: ParameterEstimate
) -> dict[str, Any]:
    free_parameters = likelihood.free_parameters
    return {
        "parameter": [parameter.name for parameter in free_parameters],
        "value": [float(estimate.values[parameter.name]) for parameter in free_parameters],
        "low": [parameter.low for parameter in free_parameters],
        "high": [parameter.high for parameter in free_parameters],
        "on_bound": [parameter.name in estimate.names_on_bound for parameter in free_parameters],
    }


def run_recovery_case(case: RecoveryCase) -> Tables:
    """Simulate one subject, and fit one model to a prefix of its trials for each length factor."""
    design_trials = case.participants[(case.subject - 1) % len(case.participants)]
    # The seed excludes the fitted model, so that all models are fitted to the same subject.
    rng = build_rng(case.seed("simulated", case.true_model_label))
    values = case.simulation_values[(case.subject - 1) % len(case.simulation_values)]
    sampled_values = {
        name: value.convert_to_value(rng.random()) if isinstance(value, FreeParameter) else value
        for name, value in values.items()
    }
    true_model = case.true_model.with_values(sampled_values)
    simulated_trials = true_model.simulate(
        resize_trials(design_trials, max(case.length_factors)), rng
    )
    fit_rows, parameter_tables = [], []
    for length_factor in case.length_factors:
        trials = simulated_trials.subset(slice(len(resize_trials(design_trials, length_factor))))
        likelihood = LikelihoodFunction(case.candidate, [trials])
        estimate = likelihood.maximize()
        log_likelihood = estimate.log_likelihoods.sum()
        fit_rows.append(
            {
                "length": float(length_factor),
                "n_trials": len(likelihood),
                "n_parameters": len(likelihood.free_parameters),
                "log_likelihood": log_likelihood,
                "bic": _compute_bic_penalty(likelihood) - 2 * log_likelihood,
                "chance_log_likelihood": likelihood.chance_log_likelihoods.sum(),
                "converged": estimate.converged,
                "on_bound": bool(estimate.names_on_bound),
            }
        )
        if case.model_label == case.true_model_label:
            parameter_table = _build_parameter_table(likelihood, estimate)
            true_settings = [true_model.values()[name] for name in parameter_table["parameter"]]
            true_values = np.array(true_settings, float)
            parameter_tables.append(
                {
                    "length": [float(length_factor)] * len(true_settings),
                    **parameter_table,
                    "true_value": true_values,
                }
            )
    tables: dict[str, Any] = {
        "subjects": {"participant": design_trials.participant},
        "fits": {name: [row[name] for row in fit_rows] for name in fit_rows[0]},
    }
    if parameter_tables:
        tables["parameters"] = {
            name: [value for table in parameter_tables for value in table[name]]
            for name in parameter_tables[0]
        }
    return tables


def resize_trials(trials: ParticipantTrials, length_factor: float) -> ParticipantTrials:
    """Truncate or repeat `trials` until it has `length_factor` times as many scored trials."""
    scored_count = max(1, round(length_factor * len(trials.scored)))
    repeated_trials = trials.subset(
        np.tile(np.arange(len(trials)), ceil(scored_count / len(trials.scored)))
    )
    return repeated_trials.subset(slice(repeated_trials.scored[scored_count - 1] + 1))


FIT = Protocol(run_fit_case, columns=FIT_COLUMN_DESCRIPTIONS, subject=None, portable=False)
RECOVERY = Protocol(
    run_recovery_case, columns=RECOVERY_COLUMN_DESCRIPTIONS, subject=None, portable=False
)
