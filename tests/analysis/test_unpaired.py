"""Groups of different subjects, against scipy, singcar's published figures and simulation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from cogsim import CogsimError, analysis
from cogsim.analysis.groups.resampling import resample_group_statistics
from cogsim.analysis.groups.single_cases import run_single_case_tests


def build_group_scores(**scores):
    return pd.concat(
        pd.DataFrame({"group": name, "subject": range(len(group_scores)), "validity": group_scores})
        for name, group_scores in scores.items()
    )


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(2, 30), st.integers(2, 30), st.floats(0.4, 0.6))
def test_effects_match_scipy_welch_tests(patient_count, control_count, mean):
    rng = np.random.default_rng(patient_count)
    patients, controls = (
        rng.normal(mean, 0.08, patient_count),
        rng.normal(0.55, 0.03, control_count),
    )
    row = analysis.unpaired_effects(
        build_group_scores(controls=controls, patients=patients), "validity"
    )
    row = row.iloc[0]

    def run_welch_test(shift, alternative):
        return stats.ttest_ind(patients + shift, controls, equal_var=False, alternative=alternative)

    test = run_welch_test(0, "two-sided")
    expected = [test.statistic, test.df, test.pvalue, *test.confidence_interval()]
    assert list(row[["t", "df", "p", "low", "high"]]) == pytest.approx(expected)
    assert row["p_impaired"] == pytest.approx(run_welch_test(0.05, "less").pvalue)
    tost = max(run_welch_test(0.05, "greater").pvalue, run_welch_test(-0.05, "less").pvalue)
    assert row["p_equivalent"] == pytest.approx(tost)


def test_identical_scores_show_sparing_only_in_large_groups():
    frame = build_group_scores(controls=[1.0] * 40, few=[1.0] * 3, many=[1.0] * 40)
    assert list(analysis.unpaired_effects(frame, "validity")["status"]) == ["undecided", "spared"]


def test_missing_control_group_is_named_in_error():
    with pytest.raises(CogsimError, match="control group"):
        analysis.unpaired_effects(build_group_scores(young=[1, 1], old=[0, 1]), "validity")


def compute_single_cases(scores, control_count, margin=0.0):
    ones = dict.fromkeys(scores, 1)
    return run_single_case_tests(
        scores, np.arange(len(scores)) < control_count, ones, ones, margin, 0.05
    )


def test_single_cases_match_singcar_for_patient_df():
    # Any 28 controls with the published means, sds and correlation give the same tests.
    noise = np.random.default_rng(1).normal(size=(28, 2))
    whitened = np.linalg.qr(noise - noise.mean(axis=0))[0] * 27**0.5
    correlated = whitened @ np.linalg.cholesky([[1, 0.584], [0.584, 1]]).T
    rows = [*(correlated * (0.0778, 0.1012) + (0.1646, 0.1794)), (0.0281, 0.1001)]
    patient = compute_single_cases(pd.DataFrame(rows, columns=["visual", "touch"]), 28).iloc[
        [28, 57]
    ]
    assert patient["p"].iloc[0] == pytest.approx(0.04804, abs=2e-4)
    assert patient["p_difference"].iloc[1] == pytest.approx(0.3191, abs=2e-3)


def test_control_is_tested_against_other_controls_without_missing_scores():
    values = np.array([0.9, 0.8, np.nan, 0.95, 0.7, 0.85, 0.3])
    p = compute_single_cases(pd.DataFrame({"x": values}), 6)["p"]
    for index in (0, 4, 6):
        others = values[
            [control_index for control_index in (0, 1, 3, 4, 5) if control_index != index]
        ]
        pooled = stats.ttest_ind([values[index]], others, alternative="less")
        assert p[index] == pytest.approx(pooled.pvalue)
    assert np.isnan(p[2])


def test_trivial_loss_against_ceiling_controls_is_not_deficit():
    scores = pd.DataFrame({"x": [1.0, 0.999] * 200 + [0.96, 0.9]})
    patients = compute_single_cases(scores, 400, margin=0.05).tail(2)
    assert (patients["p"] < 0.001).all()
    assert list(patients["deficit"]) == [False, True]


@pytest.mark.parametrize(("control_count", "deficit"), [(4, False), (20, True)])
def test_deficit_must_survive_added_failing_control(control_count, deficit):
    patient = compute_single_cases(
        pd.DataFrame({"x": [1.0] * control_count + [0.7]}), control_count
    ).iloc[-1]
    pooled = stats.ttest_ind([0.7], [1.0] * control_count + [2 / 3], alternative="less")
    assert (patient["p_contrary"], patient["deficit"]) == (pytest.approx(pooled.pvalue), deficit)


def test_failure_common_among_controls_is_not_deficit():
    patients = compute_single_cases(
        pd.DataFrame({"x": [1.0] * 90 + [0.5] * 10 + [0.5, 0.4]}), 100
    ).tail(2)
    assert (patients["p_contrary"] < 0.01).all()
    assert list(patients["deficit"]) == [False, True]


def test_resampled_groups_match_source_moments():
    scores = np.array([[0.0, 1.0], [1.0, np.nan], [1.0, 1.0], [1.0, 1.0]])
    statistics = resample_group_statistics(scores, 12, 4000, np.random.default_rng(1))
    assert statistics.n.mean(axis=0) == pytest.approx([12, 9], rel=0.02)
    assert statistics.mean.mean(axis=0) == pytest.approx([0.75, 1], rel=0.02)
    assert (statistics.sd**2).mean(axis=0) == pytest.approx([0.75 * 0.25, 0], rel=0.02)


def test_patients_needed_searches_beyond_one_thousand():
    n = np.arange(2, 3000)
    patient_variance, control_variance = 25**2 / n, 1 / 10
    df = (patient_variance + control_variance) ** 2 / (
        patient_variance**2 / (n - 1) + control_variance**2 / 9
    )
    critical, shift = stats.t.ppf(0.975, df), 2 / np.sqrt(patient_variance + control_variance)
    power = stats.nct.sf(critical, df, shift) + stats.nct.sf(critical, df, -shift)
    assert analysis.patients_needed(2, 10, patient_sd=25) == n[np.argmax(power >= 0.8)] > 1500
