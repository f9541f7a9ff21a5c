"""The search finds independently known maxima, and is not influenced by held-out trials."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from cogsim.core.space import InputSpace
from cogsim.fitting import Model, ParticipantTrials, read_trials
from cogsim.fitting.candidates import FreeParameter, build_candidates
from cogsim.fitting.search import LikelihoodFunction
from cogsim.fitting.settings import ResponseRule
from tests.fitting.toy_models import (
    BiasChoiceModel,
    ExponentialExampleModel,
    ThresholdChoiceModel,
    build_choice_table,
)

NO_LAPSES = ResponseRule(lapse=1e-12)


class NonSmoothThresholdModel(ThresholdChoiceModel):
    smooth: ClassVar = False


class IntegerBiasModel(BiasChoiceModel):
    bias: int = 0


def build_likelihood(choice_model, participants, free, fold_count=1):
    model = Model("model", choice_model, None, NO_LAPSES)
    return LikelihoodFunction(
        build_candidates([model], participants, free)["model"], participants, fold_count
    )


@pytest.mark.parametrize(
    ("part", "tolerance"), [(ThresholdChoiceModel(), 2e-3), (NonSmoothThresholdModel(), 0.03)]
)
def test_threshold_fit_matches_logistic_regression(part, tolerance):
    [trials] = read_trials(build_choice_table(1, 200), "x")
    estimate = build_likelihood(part, [trials], {"criterion": None, "determinism": None}).maximize()
    reference = LogisticRegression(alpha=1e-9, tol=1e-9).fit(trials.scaled, trials.response)
    slope, intercept = reference.coef_.item(), reference.intercept_.item()
    assert estimate.values["criterion"] == pytest.approx(-intercept / slope, abs=tolerance)
    assert estimate.values["determinism"] == pytest.approx(slope, rel=tolerance)
    assert estimate.converged and not estimate.names_on_bound


@pytest.mark.parametrize("participant_count", [1, 7])
def test_held_out_likelihood_uses_training_fold_base_rate(participant_count):
    frame = build_choice_table(participant_count, 23)
    actual, converged = build_likelihood(
        BiasChoiceModel(), read_trials(frame, "x"), {"bias": None}, 5
    ).cross_validate()
    chose_b = (frame["response"] == "b").to_numpy()
    fold = (frame["participant"].to_numpy() - 1 if participant_count > 1 else np.arange(23)) % 5
    base_rates = np.array([chose_b[fold != fold_index].mean() for fold_index in fold])
    assert converged
    assert actual == pytest.approx(np.log(np.where(chose_b, base_rates, 1 - base_rates)), abs=2e-3)


@pytest.mark.parametrize("part", [ThresholdChoiceModel(), NonSmoothThresholdModel()])
def test_held_out_fold_does_not_affect_its_estimate(part):
    [trials] = read_trials(build_choice_table(1), "x")
    flipped = np.where(np.arange(40) % 4 == 2, 1 - trials.response, trials.response)
    values = []
    for variant in trials, replace(trials, response=flipped):
        likelihood = build_likelihood(part, [variant], None, fold_count=4)
        likelihood.maximize()
        values.append(likelihood.maximize(held_out_fold=2).values)
    assert values[0] == values[1]


def test_bound_and_exhausted_budget_are_flagged(monkeypatch):
    participants = read_trials(build_choice_table(1), "x")
    assert build_likelihood(
        BiasChoiceModel(), participants, {"bias": (2, 3)}
    ).maximize().names_on_bound == ["bias"]
    assert build_likelihood(
        NonSmoothThresholdModel(), participants, {"criterion": (2, 3)}
    ).maximize().names_on_bound == ["criterion"]
    monkeypatch.setattr(NonSmoothThresholdModel, "evaluations", 2)
    assert (
        not build_likelihood(NonSmoothThresholdModel(), participants, {"criterion": None})
        .maximize()
        .converged
    )


def test_integer_setting_is_fitted_as_integer():
    frame = build_choice_table(1, 100).assign(response=["b"] * 88 + ["a"] * 12)
    estimate = build_likelihood(
        IntegerBiasModel(), read_trials(frame, "x"), {"bias": (-4, 4)}
    ).maximize()
    assert estimate.values == {"bias": round(logit(0.88))}
    assert estimate.converged


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(-5, 5), st.floats(0.01, 1e3), st.floats(0, 1))
def test_position_and_value_conversions_are_inverses(low, width, position):
    parameter = FreeParameter("any", low, low + width)
    assert low <= parameter.convert_to_value(position) <= low + width
    assert parameter.convert_to_position(parameter.convert_to_value(position)) == pytest.approx(
        position, abs=1e-6
    )


def build_example_trials(stimuli, is_integer, repeats=True):
    blank, space = [-1] * len(stimuli), InputSpace.box(0, 4, 1, is_integer)
    return ParticipantTrials(1, space, ("a",), stimuli, blank, blank, [0] * len(stimuli), repeats)


def test_example_probability_is_normalized_over_allowed_cells():
    model = Model("slope", None, ExponentialExampleModel(rate=np.log(2)), ResponseRule(lapse=0.2))
    actual = np.exp(
        model.log_likelihoods(build_example_trials([[0], [2]], is_integer=True, repeats=False))
    )
    assert actual == pytest.approx([0.8 * 16 / 31 + 0.2 / 5, 0.8 * 4 / 15 + 0.2 / 4])


def test_continuous_example_density_is_in_table_units():
    model = Model("slope", None, ExponentialExampleModel(rate=1), ResponseRule(lapse=0.2))
    density = 0.8 * np.exp(-np.array([0.3, 3.1])) / (1 - np.exp(-4)) + 0.2 / 4
    actual = np.exp(model.log_likelihoods(build_example_trials([[0.3], [3.1]], is_integer=False)))
    assert actual == pytest.approx(density, rel=0.01)


def test_simulated_responses_match_likelihood():
    rng = np.random.default_rng(0)
    choice_model = Model(
        "bias", BiasChoiceModel(bias=1), None, ResponseRule(determinism=2, lapse=0.3)
    )
    [design] = read_trials(build_choice_table(1, 4000), "x")
    response_rate = choice_model.simulate(design, rng).response.mean()
    assert response_rate == pytest.approx(0.7 * expit(2) + 0.15, abs=0.02)
    example_model = Model("slope", None, ExponentialExampleModel(rate=2), ResponseRule(lapse=0.5))
    assert sorted(
        example_model.simulate(build_example_trials([[0]] * 5, True, False), rng).cells
    ) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("evidence", [[0, -np.inf], [-np.inf, -np.inf], [np.inf, 0], [1e300, 0]])
def test_every_response_has_positive_probability(evidence):
    probabilities = ResponseRule(determinism=50).compute_choice_probabilities(np.array([evidence]))
    assert probabilities.min() >= 0.0005 and probabilities.sum() == pytest.approx(1)
