"""Status assignment, on scores that are at ceiling with rare large failures."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_1samp, ttest_ind

import cogsim
from cogsim.analysis import paired_effects, select, verdicts
from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.stats.status import assign_statuses
from cogsim.analysis.stats.verdicts import DISSOCIATION, REVERSE_DISSOCIATION
from tests.analysis.simulated import simulate_results


def build_estimates(scores, controls=None):
    """Build the input of `assign_statuses` from `scores` of shape (rows, subjects)."""
    ones = np.ones(len(scores))
    rows = {"n": ones * scores.shape[1], "mean": scores.mean(1), "sd": scores.std(1, ddof=1)}
    if controls is not None:
        rows["mean"] = rows["mean"] - controls.mean(1)
        rows |= {"n_baseline": ones * controls.shape[1], "sd_baseline": controls.std(1, ddof=1)}
    return rows | {"low": rows["mean"], "high": rows["mean"]}


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 1000), st.integers(2, 30), st.sampled_from([0.0, 0.3]))
def test_contrary_subject_p_values_match_scipy(seed, subject_count, loss):
    rng = np.random.default_rng(seed)
    changes, controls = rng.uniform(-0.02, 0.02, subject_count) - loss, rng.uniform(-0.01, 0.01, 7)
    side, contrary_score = ("less", 0) if loss else ("greater", -1 / 3)
    paired = assign_statuses(build_estimates(changes[None]), margin=0.05)
    expected = ttest_1samp([*changes, contrary_score], -0.05, alternative=side)
    assert paired["p_contrary"] == pytest.approx(expected.pvalue)

    unpaired = assign_statuses(build_estimates(changes[None], controls[None]), margin=0.05)
    assert unpaired["p"] == pytest.approx(ttest_ind(changes, controls, equal_var=False).pvalue)
    patients = np.append(changes, controls.mean() + contrary_score)
    if loss:
        controls = np.append(controls, controls.mean() - 1 / 3)
    expected = ttest_ind(patients + 0.05, controls, equal_var=False, alternative=side)
    assert unpaired["p_contrary"] == pytest.approx(expected.pvalue)


@pytest.fixture(scope="module")
def cohort_scores(tmp_path_factory):
    spec = {"tasks": ["xor"], "subjects": 40, "measures": ["accuracy", "validity"]}
    spec |= {"lesions": {"unit-loss": [0.1], "weight-noise": [0.1], "gate-lapses": [0.1, 1.0]}}
    return cogsim.run(spec, tmp_path_factory.mktemp("cohort"), jobs=1, report=False).scores


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("subject_count", [2, 3, 5, 10, 30, 100])
def test_resampled_cohorts_rarely_make_false_claims(cohort_scores, subject_count, paired):
    rng = np.random.default_rng(subject_count)
    for measure in ("accuracy", "validity"):
        wide = cohort_scores.pivot(index="subject", columns=["lesion", "severity"], values=measure)
        sham = wide.pop(("none", 0)).to_numpy()
        for scores in wide.to_numpy().T:
            subject_indices, control_indices = rng.integers(len(sham), size=(2, 400, subject_count))
            rows = (scores - sham)[subject_indices], None
            if not paired:
                rows = scores[subject_indices], sham[control_indices]
            tests = assign_statuses(build_estimates(*rows), margin=0.05)
            # Each row is a study of one test, so its p needs no correction.
            false_claim_column = "p_equivalent" if np.mean(sham - scores) > 0.05 else "p_impaired"
            assert (
                np.mean((tests[false_claim_column] < 0.05) & (tests["p_contrary"] < 0.05)) <= 0.05
            )


def test_ten_subjects_show_dissociation_and_three_unimpaired_are_undecided(cohort_scores):
    def compute_verdict(rows, lesion, severity):
        effects = paired_effects(rows, ["accuracy", "validity"])
        return select(verdicts(effects), lesion=lesion, severity=severity).iloc[0]

    assert (
        compute_verdict(cohort_scores[cohort_scores.subject <= 10], "gate-lapses", 1).verdict
        == DISSOCIATION
    )
    lesioned = select(cohort_scores, lesion="unit-loss")
    assert lesioned.accuracy.mean() < 0.95
    best_subjects = list(lesioned.nlargest(3, "accuracy").subject)
    assert (
        compute_verdict(select(cohort_scores, subject=best_subjects), "unit-loss", 0.1).learning
        == "undecided"
    )


def test_identical_scores_in_small_cohort_are_spared_only_by_construction():
    scores = simulate_results(subject_count=3).scores
    effects = paired_effects(scores, "accuracy").set_index(["lesion", "severity"])
    assert effects.identical["output-gain", 1] and effects.identical["gradient-cut", 1]
    assert effects.status["output-gain", 1] == "undecided"
    assert effects.status["gradient-cut", 1] == "spared"
    replayed = paired_effects(scores.assign(replay="imagined"), "accuracy")
    assert "spared" not in set(replayed.status)


def test_few_identical_changes_are_undecided():
    statuses = [
        assign_statuses(build_estimates(np.ones((1, subject_count))))["status"].item()
        for subject_count in (2, 5, 6)
    ]
    assert statuses == ["undecided", "undecided", "more"]


def test_adding_measures_changes_no_verdict():
    results = simulate_results(
        subject_count=25, lesions={"blur": ("learner", 0.09, 0, 0)}, severities=[1], noise_sd=0.04
    )
    before = Battery(results)
    assert before.verdicts.verdict.item() == REVERSE_DISSOCIATION
    rng = np.random.default_rng(2)
    noise = pd.DataFrame(rng.random((len(results.scores), 50))).add_prefix("noise")
    results.scores[list(noise)] = noise
    results.measures.update({key: {"ability": "learning"} for key in noise})
    after = Battery(results)
    assert len(after.effects) > 50
    for test in ("p_impaired_holm", "p_equivalent_holm"):
        old, new = (
            select(battery.effects, measure="accuracy")[test] for battery in (before, after)
        )
        assert old.item() == new.item()
