"""Published answers, and agreement with scipy and statsmodels."""

import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower
from statsmodels.stats.weightstats import ttost_paired

from cogsim import CogsimError, analysis
from cogsim.analysis.stats.single_case import classify_cohort_dissociations

# Patient DF and 28 controls, from the R package singcar (Rittmo and McIntosh).
PATIENT_DF_SCORES = (0.02814921, 0.10012712)
CONTROLS = {"mean": (0.16462360, 0.17944257), "sd": (0.07776950, 0.10120696), "n": 28}


def build_paired_scores(sham, lesioned):
    subjects = np.r_[np.arange(len(sham)), np.arange(len(lesioned))]
    lesions = ["none"] * len(sham) + ["cut"] * len(lesioned)
    return pd.DataFrame({"subject": subjects, "lesion": lesions, "y": np.r_[sham, lesioned]})


def test_deficit_matches_singcar():
    result = analysis.deficit_test(-2, mean=0, sd=1, n=15)
    assert (result.t, result.p) == (approx(-1.936, abs=5e-4), approx(0.036629, abs=5e-7))
    result = analysis.deficit_test(
        PATIENT_DF_SCORES[0], mean=CONTROLS["mean"][0], sd=CONTROLS["sd"][0], n=28
    )
    assert (result.t, result.p) == (approx(-1.7243, abs=5e-5), approx(0.04804, abs=5e-6))


def test_rsdt_matches_singcar():
    t, df, p = analysis.difference_test(PATIENT_DF_SCORES, r=0.58406432, **CONTROLS)
    assert (t, df, p) == (approx(1.015, abs=5e-4), 27, approx(0.3191, abs=5e-5))


def test_equivalence_matches_toster():
    t, df, p = analysis.equivalence_test((5.25, 0.95, 95), (5.22, 0.83, 89), margin=0.384)
    assert (t, df, p) == (approx(-2.68, abs=0.02), 182, approx(0.004, abs=5e-4))


def test_raw_and_summarized_controls_agree_in_any_column_order():
    controls = pd.DataFrame(np.random.default_rng(1).normal(size=(12, 2)), columns=["a", "b"])
    summary = {"mean": controls.mean(), "sd": controls.std(), "r": controls.a.corr(controls.b)}
    raw = analysis.dissociation_test(pd.Series({"b": 0.3, "a": -5}), controls)
    assert raw.difference == approx(analysis.difference_test((-5, 0.3), n=12, **summary))
    assert raw.first.t == approx(stats.ttest_ind([-5], controls.a).statistic)
    assert raw.dissociation == "classical"


def test_control_summary_is_matched_to_patient_by_task_name():
    mean, sd = (pd.Series(CONTROLS[statistic], ["visual", "felt"]) for statistic in ("mean", "sd"))
    patient = pd.Series(PATIENT_DF_SCORES, mean.index)
    case = analysis.dissociation_test(patient, mean=mean[::-1], sd=sd[::-1], r=0.584, n=28)
    assert str(case).splitlines()[0].endswith("one-sided p = .048")
    assert str(case).splitlines()[2:] == [
        "Difference (RSDT, two-sided): t(27) = 1.01, p = .319",
        "Dissociation: none",
    ]
    with pytest.raises(CogsimError, match="felt"):
        analysis.difference_test(patient, mean=mean.rename({"felt": "age"}), sd=sd, r=0.5, n=28)


def test_deficit_interval_covers_true_effect_size():
    cohorts = np.random.default_rng(3).normal(size=(1000, 8))
    low, high = np.array([analysis.deficit_test(-2, controls).interval() for controls in cohorts]).T
    assert 0.93 < np.mean((low < -2) & (high > -2)) < 0.97


def test_cohort_labels_match_individual_dissociation_tests():
    rng = np.random.default_rng(2)
    sham, control_indices = rng.normal(size=(9, 2)), np.arange(90) % 9
    scores = sham[control_indices] - rng.exponential(3, (90, 2))
    expected = [
        analysis.dissociation_test(row, np.delete(sham, subject, axis=0)).dissociation
        for row, subject in zip(scores, control_indices, strict=True)
    ]
    assert classify_cohort_dissociations(scores, control_indices, sham, 0.05).tolist() == expected
    assert set(expected) == {"none", "classical", "strong"}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: analysis.deficit_test(1, [0.1, 0.1, 0.1]), "identical scores"),
        (lambda: analysis.deficit_test(1, mean=0, sd=-1, n=9), "cannot be negative"),
        (lambda: analysis.deficit_test(1, [2]), "2 or more rows"),
        (lambda: analysis.deficit_test(1, [2, np.nan, 3]), "row 2 is missing"),
        (lambda: analysis.deficit_test("low", [2, 3]), "must be numbers"),
        (lambda: analysis.deficit_test(1, mean=0, sd=1), "mean, sd and n"),
        (lambda: analysis.difference_test(PATIENT_DF_SCORES, **CONTROLS), "r and n"),
        (lambda: analysis.difference_test(PATIENT_DF_SCORES, r=1, **CONTROLS), "strictly between"),
        (lambda: analysis.subjects_needed(0.5, power=80), "power must be between"),
        (lambda: analysis.summarise(build_paired_scores([1], [1]), "Y"), "did you mean 'y'"),
        (
            lambda: analysis.summarise(build_paired_scores([1], [1]), "lesion"),
            "does not hold numbers",
        ),
        (
            lambda: analysis.paired_effects(build_paired_scores([], [1]), "y", "lesion"),
            "no row is in the base",
        ),
    ],
)
def test_invalid_input_error_names_cause(call, cause):
    with pytest.raises(CogsimError, match=cause):
        call()


def test_single_case_tests_load_no_plotting_library():
    code = (
        "import sys; from cogsim.analysis import deficit_test; deficit_test(0, [1, 2]); "
        "sys.exit(bool({'matplotlib', 'statsmodels', 'numba'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 1000), st.integers(3, 40))
def test_paired_effects_agree_with_scipy_in_any_row_order(seed, n):
    rng = np.random.default_rng(seed)
    sham = rng.uniform(0.3, 0.7, n + 1)
    lesioned = sham[:n] + rng.uniform(-0.2, 0.1, n)
    frame = build_paired_scores(sham, lesioned).sample(frac=1, random_state=seed)
    row = analysis.paired_effects(frame, "y", "lesion").iloc[0]
    test = stats.ttest_rel(lesioned, sham[:n])
    assert (row.n, row.t, row.p) == approx((n, test.statistic, test.pvalue))
    assert (row.low, row.high) == approx(test.confidence_interval())
    assert row.baseline == approx(sham[:n].mean())
    assert row.p_equivalent == approx(ttost_paired(lesioned, sham[:n], -0.05, 0.05)[0])
    beyond = stats.ttest_rel(lesioned + 0.05, sham[:n], alternative="less")
    assert row.p_impaired == approx(beyond.pvalue)


@patch("gc.collect", int)  # statsmodels collects garbage at each call, which is slow.
@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_holm_agrees_with_statsmodels(p):
    assert analysis.holm([*p, np.nan])[:-1] == approx(multipletests(p, method="holm")[1])


def test_summary_counts_subjects_per_task_and_ignores_repeated_rows():
    frame = pd.DataFrame({"task": "a", "subject": range(5), "y": [1, 4, 2, 8, 5]})
    pd.testing.assert_frame_equal(
        analysis.summarise(pd.concat([frame] * 50), "y"), analysis.summarise(frame, "y")
    )
    assert analysis.summarise(pd.concat([frame, frame.assign(task="b")]), "y").n.item() == 10


def test_cost_measure_has_relative_margin_and_increases_when_impaired():
    sham = np.arange(180.0, 240)
    noise = np.tile([-1, 1], 30)
    frames = (build_paired_scores(sham, sham + noise + cost) for cost in (5, 30, -30))
    effects = (
        analysis.paired_effects(frame, "y", "lesion", lower_is_better="y") for frame in frames
    )
    assert [effect.status.item() for effect in effects] == ["spared", "impaired", "improved"]


def test_repeated_anova_agrees_with_statsmodels():
    scores = np.random.default_rng(3).normal(size=(12, 3)) * [1, 1, 4] + [0, 1, 2]
    long = pd.DataFrame(scores).melt(ignore_index=False, var_name="site").reset_index()
    result = analysis.repeated_anova(scores)
    assert result.f == approx(
        AnovaRM(long, "value", "index", ["site"]).fit().anova_table.iloc[0, 0]
    )
    contrasts = np.array([[1, -1, 0] / np.sqrt(2), [1, 1, -2] / np.sqrt(6)])
    roots = np.linalg.eigvalsh(np.cov(contrasts @ scores.T))
    assert result.epsilon == approx(roots.sum() ** 2 / (2 * (roots**2).sum()))


def test_balanced_mixed_model_matches_t_test_of_slopes():
    rng = np.random.default_rng(4)
    stages = np.arange(6)
    scores = rng.normal(0.5, 0.1, (25, 1)) + rng.normal(0.02, 0.02, (25, 1)) * stages
    scores += rng.normal(0, 0.02, scores.shape)
    frame = pd.DataFrame({"subject": np.arange(150) // 6, "stage": np.tile(stages, 25)})
    trend = analysis.mixed_model(frame.assign(y=scores.ravel()), "y")
    slopes = stats.ttest_1samp(np.polyfit(stages, scores.T, 1)[0], 0)
    assert (trend.low, trend.high) == approx(slopes.confidence_interval(), rel=0.01)
    assert "The fit converged" in str(trend)
    assert "one straight line" in str(analysis.mixed_model(frame.assign(y=1.0), "y"))
    assert "three subjects" in str(analysis.mixed_model(frame.assign(y=scores.ravel())[:6], "y"))


@pytest.mark.parametrize("dz", [0.05, 0.3, -0.8])
def test_subjects_needed_agrees_with_statsmodels(dz):
    assert analysis.subjects_needed(dz) == np.ceil(TTestPower().solve_power(dz, None, 0.05, 0.8))


def test_extreme_effects_give_minimum_sample_size_or_none():
    assert [analysis.subjects_needed(dz) for dz in (0, 500)] == [None, 2]


def test_sample_sizes_achieve_target_power():
    rng, study_count = np.random.default_rng(5), 8000
    controls = rng.normal(size=(study_count, 10))
    patients = rng.normal(-2, 2, (study_count, analysis.patients_needed(2, 10, patient_sd=2)))
    significant_mask = stats.ttest_ind(patients, controls, axis=1, equal_var=False).pvalue < 0.05
    assert 0.79 < significant_mask.mean() < 0.85

    changes = rng.normal(0, 0.1, (study_count, analysis.subjects_needed_for_sparing(0.1, 0.05)))
    low, high = stats.ttest_1samp(changes, 0, axis=1).confidence_interval(0.9)
    assert 0.79 < ((low > -0.05) & (high < 0.05)).mean() < 0.83

    case = stats.ttest_ind(
        rng.normal(-2, 1, (study_count, 1)), controls, axis=1, alternative="less"
    )
    assert (case.pvalue < 0.05).mean() == approx(analysis.single_case_power(2, 10), abs=0.02)
