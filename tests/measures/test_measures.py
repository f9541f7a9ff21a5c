"""Measures on subjects whose scores are known, and against plain loops."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import norm

import cogsim
from cogsim.core.subject import SingleModule
from cogsim.lesions import apply_lesion, find_lesion
from cogsim.measures import MEASURES, Exam, Performance
from cogsim.measures.chance_baseline import ChanceBaseline
from cogsim.measures.learning import compute_balanced_accuracy
from cogsim.measures.neighbors import find_nearest_items
from cogsim.subjects.two_module import TwoModule

XOR = cogsim.tasks.xor()
SUBJECT_TYPE = TwoModule(cogsim.Learner(), cogsim.Mala())


@dataclass
class MemorizingSubject(SingleModule):
    """A subject state that applies the true rule, and generates only its trained items."""

    evidence_margin: float
    distinct_item_count: int = 50

    def recognise(self, X):
        return 0.5 + self.evidence_margin * (np.eye(2)[XOR.rule(X)] - 0.5)

    def generate_trials(self, trial_count, step_count, seed):
        items = [XOR.inputs[XOR.answers == index][: self.distinct_item_count] for index in range(2)]
        return np.array([np.resize(category_items, (trial_count, 2)) for category_items in items])[
            :, :, None
        ]


def compute_scores(states, measure_name, trial_count=100):
    return MEASURES[measure_name].score(
        Performance(Exam(XOR, states[0], trial_count, 20, seed=1), states)
    )


@pytest.fixture(scope="module")
def states():
    intact = SUBJECT_TYPE.develop(XOR, 1).stages[-1]
    lesions = [("proposal-noise", 0.9), ("weight-noise", 0.5), ("unit-loss", 1)]
    return [
        intact,
        *(
            apply_lesion(intact, find_lesion(name, *SUBJECT_TYPE.module_types), s)
            for name, s in lesions
        ),
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("accuracy", [1, 1, 0]),
        ("accuracy_new", [1, 1, 0]),
        ("confidence", [1, 0.1, 0.3]),
        ("accuracy_noisy", [1, norm.cdf(0.1 / 0.02**0.5), norm.cdf(-0.3 / 0.02**0.5)]),
        ("validity", [1, 1, 1]),
        ("validity_intact", [1, 1, 1]),
        ("coverage", [1, 0.2, 0.02]),
        ("novelty", [0, 0, 0]),
        ("exploration", [np.nan] * 3),
        ("steps_to_valid", [np.nan] * 3),
    ],
)
def test_known_scores(name, expected):
    subjects = [
        MemorizingSubject(1),
        MemorizingSubject(0.1, distinct_item_count=10),
        MemorizingSubject(-0.3, distinct_item_count=1),
    ]
    np.testing.assert_allclose(
        compute_scores(subjects, name), expected, atol=0.05 * (name == "accuracy_noisy") + 1e-9
    )


def test_diversity_is_ratio_of_pairwise_distances():
    def compute_mean_squared_distance(subject):
        return np.mean([(pdist(x[:, 0]) ** 2).mean() for x in subject.generate_trials(100, 0, 0)])

    subjects = [
        MemorizingSubject(1),
        MemorizingSubject(1, distinct_item_count=10),
        MemorizingSubject(1, distinct_item_count=1),
    ]
    expected = [
        np.sqrt(compute_mean_squared_distance(subject) / compute_mean_squared_distance(subjects[0]))
        for subject in subjects
    ]
    np.testing.assert_allclose(compute_scores(subjects, "diversity"), expected, atol=1e-6)


def test_steps_to_valid_matches_reference_loop(states):
    performance = Performance(Exam(XOR, states[0], 30, 20, seed=1), states)
    expected = [
        np.mean(
            [
                [*np.flatnonzero(XOR.rule(trial) == index), 20][0]
                for index in range(2)
                for trial in path[index]
            ]
        )
        for path in performance.paths
    ]
    np.testing.assert_allclose(MEASURES["steps_to_valid"].score(performance), expected)


def test_chance_baseline_scores_at_chance():
    baseline = [ChanceBaseline(XOR, SUBJECT_TYPE)]
    assert (
        compute_scores(baseline, "accuracy") == 0.5 and compute_scores(baseline, "confidence") == 0
    )
    assert compute_scores(baseline, "validity", 4000) == pytest.approx(0.5, abs=0.02)
    assert compute_scores(baseline, "steps_to_valid", 4000) == pytest.approx(1, abs=0.06)


def test_majority_class_response_scores_at_chance():
    assert (
        compute_balanced_accuracy(np.tile([0.9, 0.1, 0.0], (10, 1)), np.array([0] * 8 + [1, 2]))
        == 1 / 3
    )


def test_relearning_task_is_novel_and_costs_lesioned_learner_more(states):
    task = Exam(XOR, states[0], 1, 1, seed=1).relearning_task
    wrong = states[0].recognise(task.inputs).argmax(axis=1) != task.answers
    assert wrong.tolist() == [False] * 100 + [True] * 4
    sham, generator, _, no_units = compute_scores(states, "relearning_units")
    assert sham == generator and 0 < sham < no_units


@pytest.mark.parametrize("name", MEASURES)
def test_score_is_independent_of_other_conditions(states, name):
    together = compute_scores(states, name)
    alone = Performance(Exam(XOR, states[0], 100, 20, seed=1), states[2:3])
    assert together.shape == (4,) and np.isfinite(together).all()
    assert MEASURES[name].score(alone) == pytest.approx(together[2], rel=1e-12)
    assert MEASURES[name].description


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 70), st.integers(1, 40), st.integers(1, 9))
def test_nearest_items_match_scipy(point_count, item_count, input_count):
    rng = np.random.default_rng(point_count)
    a = rng.random((point_count, input_count), np.float32)
    b = rng.random((item_count, input_count), np.float32)
    indices, distances = find_nearest_items(a, b)
    assert (indices == cdist(a, b).argmin(axis=1)).all()
    np.testing.assert_allclose(distances, cdist(a, b).min(axis=1), rtol=1e-5)
