"""Maximum-likelihood estimation of one model's free settings, on all trials or on a subset.

The starting points depend only on the fitted trials, so a held-out trial has no influence on the
values that predict it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize
from scipy.stats import qmc

from cogsim.fitting.candidates import CandidateModel, FreeParameter
from cogsim.fitting.models import Model, ResponseRule
from cogsim.fitting.probabilities import (
    apply_choice_rule,
    apply_lapse_mixture,
    compute_chance_log_probabilities,
    compute_relative_evidence,
)
from cogsim.fitting.trials import ParticipantTrials

START_COUNT, FOLD_START_COUNT = 4, 2
"""The number of best screened points that start a local search, on all trials and in a fold."""
SCREENING_POINT_COUNT = 8
"""The points screened per free model setting, and the rule points screened at each of those."""
LOG_LIKELIHOOD_TOLERANCE = 1e-4
"""A local search ends when a step gains less than about this many nats."""
FINITE_DIFFERENCE_STEP = 1e-6
"""As a fraction of a setting's range."""
DIRECT_RESOLUTION = 0.02
"""A gradient-free search ends when it has narrowed each setting to this fraction of its range."""
_MAX_BATCH_ELEMENTS = 2**14


class ParameterEstimate(NamedTuple):
    """The result of a maximum-likelihood search."""

    values: dict[str, float]
    log_likelihoods: np.ndarray
    """The log likelihood of every scored trial at `values`, including held-out trials."""
    converged: bool
    names_on_bound: list[str]


class LikelihoodFunction:
    """The likelihood of trials as a function of a model's free settings.

    All `participants` share one set of values. Several participants are assigned round-robin to
    `fold_count` folds, as are a single participant's scored trials.
    """

    def __init__(
        self,
        candidate: CandidateModel,
        participants: Sequence[ParticipantTrials],
        fold_count: int = 1,
    ) -> None:
        candidate = candidate.drop_unused_parts(participants)
        # Copy the trials, so that the caches keyed by them are freed after the search.
        self.model = candidate.model
        self.participants = [replace(trials) for trials in participants]
        self.model_parameters = [
            parameter
            for parameter in candidate.free_parameters
            if parameter.name not in ResponseRule.model_fields
        ]
        self.rule_parameters = [
            parameter
            for parameter in candidate.free_parameters
            if parameter.name in ResponseRule.model_fields
        ]
        self.free_parameters = [*self.model_parameters, *self.rule_parameters]
        self.chance_log_likelihoods = np.concatenate(
            [compute_chance_log_probabilities(trials)[trials.scored] for trials in participants]
        )
        responses = np.concatenate([trials.response[trials.scored] for trials in participants])
        self._choice_indices = np.flatnonzero(responses >= 0)
        self._example_indices = np.flatnonzero(responses < 0)
        choice_count = len(self._choice_indices)
        row_offsets = responses[self._choice_indices] * choice_count
        self._response_flat_indices = row_offsets + np.arange(choice_count)
        category_counts = np.repeat(
            [len(trials.categories) for trials in participants],
            [len(trials.choices) for trials in participants],
        )
        option_mask = np.arange(category_counts.max(initial=0))[:, None] < category_counts
        self._option_mask = None if option_mask.all() else option_mask
        trial_counts = [len(trials.scored) for trials in participants]
        unit_indices = (
            np.repeat(np.arange(len(participants)), trial_counts)
            if len(participants) > 1
            else np.arange(trial_counts[0])
        )
        self.fold_indices = unit_indices % fold_count

        parts = {role: part for role, part in self.model.parts.items() if role != "rule"}
        free_names = {parameter.name for parameter in self.model_parameters}
        self._free_names_by_role = {
            role: free_names & part.values().keys() for role, part in parts.items()
        }
        varied_parts = [part for role, part in parts.items() if self._free_names_by_role[role]]
        is_smooth = all(part.is_smooth(participants[0].space, free_names) for part in varied_parts)
        self.is_smooth = is_smooth and not any(
            parameter.is_integer for parameter in self.model_parameters
        )
        self._max_evaluations = len(self.model_parameters) * max(
            (part.evaluations for part in varied_parts), default=0
        )
        # Gradient-free searches revisit the same points in each fold. Local searches seldom do.
        cache_size = (
            4 * (len(self.model_parameters) + 1) if self.is_smooth else 8 * self._max_evaluations
        )
        self._predict = lru_cache(cache_size)(
            partial(_compute_predictions, self.model, self.participants)
        )
        self._screening_results: list[tuple[np.ndarray, np.ndarray]] = []

    def __len__(self) -> int:
        return len(self.chance_log_likelihoods)

    def decode_unit_point(self, unit_point: np.ndarray) -> dict[str, float]:
        """Return the free settings' values at `unit_point`, a point of the unit box."""
        return {
            parameter.name: parameter.convert_to_value(position)
            for parameter, position in zip(self.free_parameters, unit_point.tolist(), strict=True)
        }

    def __call__(self, unit_points: np.ndarray) -> np.ndarray:
        """Return log likelihoods of shape (points, scored trials) at `unit_points`."""
        # Batch small arrays only: a batch that exceeds the processor's cache is slower.
        if len(unit_points) > 1 and len(unit_points) * len(self) > _MAX_BATCH_ELEMENTS:
            return np.concatenate([self(point[None]) for point in unit_points])
        values = [self.decode_unit_point(point) for point in unit_points]
        rules = [vars(self.model.rule) | point_values for point_values in values]
        determinism, lapse, example_lapse = np.transpose(
            [
                (rule["determinism"], rule["lapse"], rule["example_lapse"] or rule["lapse"])
                for rule in rules
            ]
        )[..., None]
        log_likelihoods = np.empty((len(unit_points), len(self)))
        for role, names in self._free_names_by_role.items():
            settings = (
                tuple([(name, point_values[name]) for name in names]) for point_values in values
            )
            predicted = np.array([self._predict(role, setting_items) for setting_items in settings])
            if role == "choices":
                probabilities = apply_choice_rule(
                    predicted, determinism[:, None], lapse[:, None], self._option_mask
                )
                response_probabilities = probabilities.reshape(len(unit_points), -1).take(
                    self._response_flat_indices, axis=1
                )
                log_likelihoods[:, self._choice_indices] = np.log(response_probabilities)
            else:
                chance = self.chance_log_likelihoods[self._example_indices]
                log_likelihoods[:, self._example_indices] = apply_lapse_mixture(
                    predicted, chance, example_lapse
                )
        return log_likelihoods

    def maximize(self, held_out_fold: int = -1) -> ParameterEstimate:
        """Maximise the likelihood of the trials outside `held_out_fold`, by default all of them."""
        trial_weights = (self.fold_indices != held_out_fold).astype(float)
        if not self.free_parameters or not trial_weights.any():
            point, converged = self._compute_default_point(), True
        elif self.is_smooth:
            point, converged = self._run_multistart_search(trial_weights, held_out_fold)
        else:
            point, converged = self._run_direct_search(trial_weights)
        values = self.decode_unit_point(point)
        names_on_bound = [
            parameter.name
            for parameter in self.free_parameters
            if self._is_at_bound(parameter, values[parameter.name])
        ]
        return ParameterEstimate(values, self(point[None])[0], converged, names_on_bound)

    def cross_validate(self) -> tuple[np.ndarray, bool]:
        """Return each scored trial's held-out log likelihood, and whether every fold converged."""
        log_likelihoods, converged = np.empty(len(self)), True
        for fold in np.unique(self.fold_indices):
            estimate, held_out_mask = self.maximize(fold), self.fold_indices == fold
            log_likelihoods[held_out_mask] = estimate.log_likelihoods[held_out_mask]
            converged &= estimate.converged
        return log_likelihoods, converged

    def _is_at_bound(self, parameter: FreeParameter, value: float) -> bool:
        is_precise = self.is_smooth or parameter.is_integer or parameter in self.rule_parameters
        position = parameter.convert_to_position(value)
        return min(position, 1 - position) < (1e-3 if is_precise else DIRECT_RESOLUTION)

    def _compute_default_point(self) -> np.ndarray:
        current_values = self.model.values()
        return np.array(
            [
                0.5
                if current_values[parameter.name] is None
                else parameter.convert_to_position(current_values[parameter.name])
                for parameter in self.free_parameters
            ]
        )

    def _run_multistart_search(
        self, trial_weights: np.ndarray, held_out_fold: int
    ) -> tuple[np.ndarray, bool]:
        """Return the best local optimum from the top screened points, and whether it converged."""
        if not self._screening_results:
            model_points = _generate_sobol_points(
                len(self.model_parameters), SCREENING_POINT_COUNT * len(self.model_parameters)
            )
            rule_points = _generate_sobol_points(len(self.rule_parameters), SCREENING_POINT_COUNT)
            unit_points = np.array(
                [
                    [np.append(model_point, rule_point) for rule_point in rule_points]
                    for model_point in model_points
                ]
            )
            for points in _map_to_start_regions(unit_points, self.free_parameters):
                scores = [
                    [
                        np.bincount(self.fold_indices, log_likelihoods)
                        for log_likelihoods in self(row)
                    ]
                    for row in points
                ]
                self._screening_results.append((points, np.array(scores)))
        starts, start_count = [], START_COUNT if held_out_fold < 0 else FOLD_START_COUNT
        for points, fold_scores in self._screening_results:
            training_mask = np.arange(fold_scores.shape[-1]) != held_out_fold
            totals = fold_scores[..., training_mask].sum(axis=-1)
            best_indices = np.argsort(-totals.max(axis=1), kind="stable")[:start_count]
            starts += [points[index, totals[index].argmax()] for index in best_indices]
        local_optima = [_run_local_optimizer(self, start, trial_weights) for start in starts]
        point, _, converged = max(local_optima, key=lambda optimum: optimum[1])
        return point, converged

    def _run_direct_search(self, trial_weights: np.ndarray) -> tuple[np.ndarray, bool]:
        """Run DIRECT over the model's settings, refitting the response rule at each point.

        Return the best point, and whether the search converged.
        """
        rule_points = np.vstack(
            _map_to_start_regions(
                _generate_sobol_points(len(self.rule_parameters), SCREENING_POINT_COUNT),
                self.rule_parameters,
            )
        )
        optima_by_values: dict[tuple[float, ...], tuple[np.ndarray, float, bool]] = {}

        def compute_profile_cost(model_point: np.ndarray) -> float:
            def evaluate_rule_points(points: np.ndarray) -> np.ndarray:
                return self(
                    np.concatenate([model_point[None].repeat(len(points), axis=0), points], axis=1)
                )

            key = tuple(
                parameter.convert_to_value(position)
                for parameter, position in zip(self.model_parameters, model_point, strict=True)
            )
            if key not in optima_by_values:
                start = rule_points[
                    np.vecdot(evaluate_rule_points(rule_points), trial_weights).argmax()
                ]
                rule_point, log_likelihood, converged = _run_local_optimizer(
                    evaluate_rule_points, start, trial_weights
                )
                optima_by_values[key] = (
                    np.append(model_point, rule_point),
                    log_likelihood,
                    converged,
                )
            return -optima_by_values[key][1]

        bounds = [(0.0, 1.0)] * len(self.model_parameters)
        result = optimize.direct(
            compute_profile_cost,
            bounds,
            maxfun=self._max_evaluations,
            len_tol=DIRECT_RESOLUTION,
            vol_tol=0,
        )
        if not result.success:  # Many regions score about equally, so refine the best point.
            inward_steps = np.where(result.x < 0.5, 0.1, -0.1)
            simplex = np.vstack([result.x, result.x + np.diag(inward_steps)])
            options = {
                "initial_simplex": simplex,
                "xatol": DIRECT_RESOLUTION,
                "fatol": np.inf,
                "maxfev": self._max_evaluations,
            }
            result = optimize.minimize(
                compute_profile_cost, result.x, method="Nelder-Mead", bounds=bounds, options=options
            )
        point, _, converged = max(optima_by_values.values(), key=lambda optimum: optimum[1])
        return point, converged and bool(result.success)


def _compute_predictions(
    model: Model,
    participants: Sequence[ParticipantTrials],
    role: str,
    setting_items: tuple[tuple[str, Any], ...],
) -> np.ndarray:
    """Return all participants' relative evidence, or example log probabilities, by `role`."""
    updated_parts: dict[str, Any] = {role: getattr(model, role).with_values(dict(setting_items))}
    model = replace(model, **updated_parts)
    participants = [trials for trials in participants if len(getattr(trials, role))]
    if role == "choices":
        category_count = max(len(trials.categories) for trials in participants)
        evidence = [
            _pad_categories(model.evidence(trials), category_count) for trials in participants
        ]
        return compute_relative_evidence(np.concatenate(evidence))
    return model.example_log_probabilities(*participants)


def _map_to_start_regions(
    unit_points: np.ndarray, free_parameters: Sequence[FreeParameter]
) -> list[np.ndarray]:
    """Return `unit_points`, and also their image within any narrower default bounds.

    Bounds much wider than the defaults are mostly a plateau, on which a local search stalls.
    """
    if not any(parameter.default_bounds for parameter in free_parameters):
        return [unit_points]
    positions = []
    for parameter in free_parameters:
        bounds = parameter.default_bounds or (parameter.low, parameter.high)
        positions.append([parameter.convert_to_position(bound) for bound in bounds])
    low, high = np.transpose(positions)
    return [unit_points, low + unit_points * (high - low)]


def _pad_categories(evidence: np.ndarray, category_count: int) -> np.ndarray:
    """Return `evidence` with columns of -inf appended, up to `category_count` columns."""
    if evidence.shape[1] == category_count:
        return evidence
    return np.pad(
        evidence, ((0, 0), (0, category_count - evidence.shape[1])), constant_values=-np.inf
    )


def _run_local_optimizer(
    compute_log_likelihoods: Callable[[np.ndarray], np.ndarray],
    start_point: np.ndarray,
    trial_weights: np.ndarray,
) -> tuple[np.ndarray, float, bool]:
    """Return the local maximum near `start_point`, its log likelihood, and whether it converged."""
    trial_count = trial_weights.sum()
    # The point itself, and then a step along each axis.
    directions = np.eye(len(start_point) + 1, len(start_point), k=-1)

    # Use the mean over trials, so that the first step's length is independent of `trial_count`.
    def compute_costs(points: np.ndarray) -> np.ndarray:
        return -np.vecdot(compute_log_likelihoods(points), trial_weights) / trial_count

    def compute_cost(point: np.ndarray) -> float:
        return compute_costs(point[None])[0]

    def compute_cost_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        steps = np.where(
            point > 1 - FINITE_DIFFERENCE_STEP, -FINITE_DIFFERENCE_STEP, FINITE_DIFFERENCE_STEP
        )
        costs = compute_costs(point + directions * steps)
        return costs[0], (costs[1:] - costs[0]) / steps

    if not len(start_point):
        return start_point, -compute_cost(start_point) * trial_count, True
    bounds, tolerance = [(0.0, 1.0)] * len(start_point), LOG_LIKELIHOOD_TOLERANCE / trial_count
    options = {"ftol": tolerance / 10, "gtol": 10 * tolerance, "maxfun": 500}
    result = optimize.minimize(
        compute_cost_and_gradient,
        start_point,
        method="L-BFGS-B",
        jac=True,
        bounds=bounds,
        options=options,
    )
    if not result.success:  # The line search fails at a kink, where a simplex does not.
        options = {"fatol": tolerance, "xatol": 1e-3}
        result = optimize.minimize(
            compute_cost, result.x, method="Nelder-Mead", bounds=bounds, options=options
        )
    return result.x, -result.fun * trial_count, bool(result.success)


@lru_cache
def _generate_sobol_points(dimension_count: int, min_point_count: int) -> np.ndarray:
    """Return at least `min_point_count` deterministic points that cover the unit box evenly."""
    if not dimension_count:
        return np.empty((1, 0))
    return qmc.Sobol(dimension_count, seed=0).random_base2(int(np.ceil(np.log2(min_point_count))))
