"""The mixed model, against statsmodels and against a fit with the dense covariance matrix."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.optimize import minimize
from statsmodels.regression.mixed_linear_model import MixedLM

from cogsim import analysis
from cogsim.analysis.stats.reml import fit_random_slope_model


def simulate_growth_curves(seed, subject_count, intercept_sd):
    """Simulate scores that rise linearly to 1, over a random number of stages for each subject."""
    rng = np.random.default_rng(seed)
    stages = rng.integers(3, 9, subject_count)
    subject_indices, x = (
        np.repeat(np.arange(subject_count), stages),
        np.concatenate(list(map(np.arange, stages))),
    )
    y = 0.5 + 0.5 * x / (stages[subject_indices] - 1) + rng.normal(0, 0.05, len(x))
    return (
        x.astype(float),
        y + intercept_sd * rng.normal(size=subject_count)[subject_indices],
        subject_indices,
    )


def fit_dense_reml(x, y, subject_indices):
    X = np.column_stack([np.ones(len(x)), x])

    def evaluate_parameters(theta):
        Z = X @ [[theta[0], 0], [theta[1], theta[2]]]
        V = (subject_indices[:, None] == subject_indices) * (Z @ Z.T) + np.exp(theta[3]) * np.eye(
            len(x)
        )
        precision = X.T @ np.linalg.solve(V, X)
        beta = np.linalg.solve(precision, X.T @ np.linalg.solve(V, y))
        deviance = np.linalg.slogdet(V)[1] + np.linalg.slogdet(precision)[1]
        deviance += (y - X @ beta) @ np.linalg.solve(V, y - X @ beta)
        return deviance, beta[1], np.sqrt(np.linalg.inv(precision)[1, 1])

    return evaluate_parameters(
        minimize(lambda theta: evaluate_parameters(theta)[0], [0.1, 0, 0.1, -5]).x
    )[1:]


@pytest.mark.parametrize("intercept_sd", [0, 0.2])
def test_fit_matches_dense_covariance_reml(intercept_sd):
    fit = fit_random_slope_model(*simulate_growth_curves(1, 12, intercept_sd))
    assert (fit.slope, fit.se) == approx(
        fit_dense_reml(*simulate_growth_curves(1, 12, intercept_sd)), rel=1e-3
    )
    assert fit.converged


def test_identical_subjects_give_least_squares_fit():
    x, y = np.tile(np.arange(5.0), 10), np.tile([0.5, 0.8, 0.95, 1, 1], 10)
    fit, least_squares = fit_random_slope_model(x, y, np.arange(50) // 5), stats.linregress(x, y)
    assert (fit.slope, fit.se) == approx((least_squares.slope, least_squares.stderr), rel=1e-4)
    assert fit.converged and fit.singular


@pytest.mark.filterwarnings("ignore:The MLE may be on the boundary")
def test_fit_matches_statsmodels():
    x, y, subject_indices = simulate_growth_curves(2, 30, 0.2)
    X = np.column_stack([np.ones(len(x)), x])
    expected, fit = (
        MixedLM(y, X, subject_indices, exog_re=X).fit(),
        fit_random_slope_model(x, y, subject_indices),
    )
    assert fit.slope == approx(expected.fe_params[1], rel=1e-3)
    assert fit.se == approx(expected.bse_fe[1], rel=0.05)


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.integers(0, 1000), st.integers(2, 6), st.sampled_from([0, 1e-4, 0.01]))
def test_subject_specific_lines_match_t_test_of_slopes(seed, stage_count, noise_sd):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(20, 1)) + rng.normal(1, 0.5, (20, 1)) * np.arange(stage_count)
    scores += rng.normal(0, noise_sd, scores.shape)
    subject_indices, stage = np.indices(scores.shape).reshape(2, -1)
    frame = pd.DataFrame({"subject": subject_indices, "stage": stage, "y": scores.ravel()})
    trend = analysis.mixed_model(frame, "y")
    slopes = stats.ttest_1samp(np.polyfit(np.arange(stage_count), scores.T, 1)[0], 0)
    assert trend.converged
    assert (trend.low, trend.high) == approx(tuple(slopes.confidence_interval()), rel=1e-3)
