"""The default `predict_trial_evidence` serves any learner, and the fast overrides match it."""

import numpy as np
import pytest

import cogsim
from cogsim.core.space import InputSpace
from cogsim.learner import Backprop, BaseLearner, NumpyLearner
from cogsim.learner.trial_sequence import TrialSequence

RNG = np.random.default_rng(0)
STIMULI = RNG.integers(0, 5, (20, 2)) / 4
LABELS = np.where(RNG.random(20) < 0.8, STIMULI.sum(axis=1) * 4 // 3, -1).astype(int)
SEQUENCE = TrialSequence(InputSpace.box(0, 1, 2), STIMULI, LABELS, 3, 2.0, 0.1)


class BaseRate(NumpyLearner):
    def fit(self, task, rng):
        return {"mean": task.targets.mean(axis=0)}

    def outputs(self, X):
        return np.tile(self.learnt["mean"], (len(X), 1))


class RehearsedBaseRate(BaseRate):
    def fit(self, task, rng, environment):
        for weights in environment[:10]:
            yield {"mean": weights @ task.targets}


def compute_base_rates(retention, max_feedback_count):
    rates, counts, feedback_count = [], np.zeros(3), 0
    for label in LABELS:
        rates.append(counts / counts.sum() if counts.any() else np.full(3, 0.5))
        if label >= 0 and (feedback_count := feedback_count + 1) <= max_feedback_count:
            counts = retention * counts + np.eye(3)[label]
    return rates


def test_learner_without_epochs_is_refitted_after_each_feedback():
    evidence = BaseRate().predict_trial_evidence(SEQUENCE, 0)
    np.testing.assert_allclose(evidence, compute_base_rates(1, 20), atol=1e-6)


def test_learner_with_epochs_rehearses_until_its_last_epoch():
    evidence = RehearsedBaseRate().predict_trial_evidence(SEQUENCE, 0)
    np.testing.assert_allclose(evidence, compute_base_rates(0.9, 5), atol=1e-6)


@pytest.mark.parametrize("learner_type", [Backprop, cogsim.Learner])
def test_fast_override_matches_default(learner_type):
    limits = {"stop": "never", "max_output_epochs": int(SEQUENCE.epoch_counts.max())}
    learner = learner_type(score_threshold=1e-9, **limits)
    expected = BaseLearner.predict_trial_evidence(learner, SEQUENCE, 3)
    np.testing.assert_allclose(learner.predict_trial_evidence(SEQUENCE, 3), expected, atol=1e-6)
