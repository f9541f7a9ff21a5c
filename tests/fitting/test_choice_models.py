"""Learners as choice models, compared with numpy oracles and with separately grown subjects."""

from dataclasses import replace

import numpy as np
import pytest

import cogsim
from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError
from cogsim.core.seeds import derive_seed
from cogsim.core.space import InputSpace
from cogsim.fitting import ParticipantTrials, make_model
from oracles import rivals as oracle

RIVALS = {
    "exemplar": {"background": 0.2},
    "prototype": {"background": 0.2},
    "alcove": {"learning_rate": 0.3, "attention_rate": 0.02},
}
NETWORKS = ["cascade", "attentive-cascade", "backprop"]
SPACE = InputSpace.box(0, 4, 2, whole=True)


def build_random_trials(seed=0, trial_count=30):
    rng = np.random.default_rng(seed)
    stimuli = rng.integers(0, 5, (trial_count, 2))
    feedback = np.where(rng.random(trial_count) < 0.8, stimuli.sum(axis=1) // 3, -1)
    blank = np.full(trial_count, -1)
    return ParticipantTrials(
        "1", SPACE, tuple("abc"), stimuli, feedback, rng.integers(0, 3, trial_count), blank
    )


def compute_evidence(model_name, trials, **values):
    if model_name in NETWORKS:
        values = {"ensemble": 1, "epochs_per_trial": 2.5} | values
    return make_model(model_name, **values).choices.evidence(trials)


@pytest.mark.parametrize("name", RIVALS)
def test_rival_likelihood_matches_numpy_oracle(name):
    trials, settings = build_random_trials(), RIVALS[name]
    model = make_model(name, sensitivity=4, weight_2=3, determinism=2, lapse=0.1, **settings)
    feature_weights = np.array([0.25, 0.75])
    odds = np.exp(
        2
        * getattr(oracle, f"compute_{name}_evidence")(
            trials.stimuli / 4, trials.feedback, 3, feature_weights, c=4, **settings
        )
    )
    response_probabilities = odds[np.arange(len(trials)), trials.response] / odds.sum(axis=1)
    np.testing.assert_allclose(
        model.log_likelihoods(trials), np.log(0.9 * response_probabilities + 0.1 / 3)
    )


@pytest.mark.parametrize("name", RIVALS)
def test_participant_cache_is_not_reused_across_settings(name):
    trials = build_random_trials()
    for values in {}, {"sensitivity": 2}, {"weight_1": 3}, {"distance": "euclidean"}, {}:
        uncached = compute_evidence(name, replace(trials), **values)
        np.testing.assert_array_equal(compute_evidence(name, trials, **values), uncached)


@pytest.mark.parametrize("name", NETWORKS)
def test_network_evidence_matches_network_grown_on_earlier_trials(name):
    trials, epochs_per_trial, retention = build_random_trials(), 2.5, 0.9
    actual = compute_evidence(
        name, trials, forgetting=1 - retention, score_threshold=1e-9
    )  # It never wins.
    coding, inputs = Coding.of(trials.categories), trials.stimuli / 2 - 1
    # The outputs are ordered by each category's first trial with feedback.
    output_indices = np.argsort(list(dict.fromkeys(trials.feedback[trials.feedback >= 0])))
    for t in (6, 14):
        earlier = np.flatnonzero(trials.feedback[:t] >= 0)
        targets = coding.vectors[output_indices[trials.feedback[earlier]]]
        task = cogsim.Task("earlier", inputs[earlier], targets, InputSpace.box(-1, 1, 2), coding)
        epochs = int(epochs_per_trial * len(earlier))
        ages = (
            np.ceil(np.arange(1, epochs + 1) / epochs_per_trial)[:, None]
            - 1
            - np.arange(len(earlier))
        )
        settings = {"stop": "never", "max_output_epochs": epochs}
        environment, seed = np.where(ages >= 0, retention**ages, 0), derive_seed(0, "subject", 0)
        environment /= environment.sum(axis=1, keepdims=True)
        subject = cogsim.grow(task, seed, learner=name, environment=environment, **settings)
        expected = subject.network.evidence(inputs[t])[0, output_indices]
        np.testing.assert_allclose(actual[t], expected, atol=2e-3)


@pytest.mark.parametrize("lesions", [{}, {"unit-loss": 0.4}])
@pytest.mark.parametrize("name", [*RIVALS, *NETWORKS])
def test_evidence_ignores_current_feedback_and_later_trials(name, lesions):
    trials, other, t = build_random_trials(), build_random_trials(1), 20
    stimuli = np.concatenate([trials.stimuli[: t + 1], other.stimuli[t + 1 :]])
    feedback = np.concatenate([trials.feedback[:t], (trials.feedback[t:] + 1) % 3])
    changed = replace(trials, stimuli=stimuli, feedback=feedback)
    before, after = (compute_evidence(name, variant, **lesions) for variant in (trials, changed))
    np.testing.assert_allclose(before[: t + 1], after[: t + 1], atol=1e-12)
    assert not np.allclose(before[t + 1 :], after[t + 1 :])


@pytest.mark.parametrize("name", [*RIVALS, *NETWORKS])
def test_lesion_severity_ranges_from_intact_to_chance(name):
    trials, lesion = build_random_trials(), "output-gain" if name in NETWORKS else "unit-loss"
    intact = compute_evidence(name, trials)
    np.testing.assert_allclose(compute_evidence(name, trials, **{lesion: 1e-12}), intact, atol=1e-6)
    assert (
        np.ptp(compute_evidence(name, trials, **{lesion: 1.0}), axis=1).max()
        == 0
        < np.ptp(intact[-1])
    )


@pytest.mark.parametrize("name", [*RIVALS, *NETWORKS])
def test_likelihood_without_feedback_is_chance(name):
    trials = replace(build_random_trials(), feedback=np.full(30, -1))
    np.testing.assert_allclose(make_model(name).log_likelihoods(trials), -np.log(3))


def test_cascade_recruits_during_trial_sequence():
    stimuli, blank = np.tile([[0, 0], [0, 4], [4, 0], [4, 4]], (25, 1)), np.full(100, -1)
    feedback = np.tile([0, 1, 1, 0], 25)
    xor = ParticipantTrials("1", SPACE, ("a", "b"), stimuli, feedback, feedback, blank)
    actual = compute_evidence("cascade", xor, epochs_per_trial=1, ensemble=4)
    assert actual[-4:].argmax(axis=1).tolist() == [0, 1, 1, 0] and np.ptp(actual[-4:]) > 0.6


def test_cascade_without_errors_recruits_no_units():
    stimuli, feedback = np.tile([[0, 0], [4, 4]], (30, 1)), np.tile([0, 1], 30)
    easy = ParticipantTrials("1", SPACE, ("a", "b"), stimuli, feedback, feedback, np.full(60, -1))
    unrestricted = compute_evidence("cascade", easy)
    without_recruits = compute_evidence("cascade", easy, max_recruits=0)
    np.testing.assert_array_equal(unrestricted, without_recruits)


def test_ensemble_averages_distinct_subjects():
    one, two = (
        compute_evidence("cascade", build_random_trials(), ensemble=size) for size in (1, 2)
    )
    second = 2 * two - one
    assert not np.allclose(one, second) and second.min() > -1e-6 and second.max() < 1 + 1e-6


def test_inapplicable_settings_are_rejected():
    with pytest.raises(CogsimError, match="weight_3: the features are numbered from 1 to 2"):
        compute_evidence("exemplar", build_random_trials(), weight_3=2)
    assert not {"stop", "memory-loss", "learner"} & make_model("cascade").choices.values().keys()
