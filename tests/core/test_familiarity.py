from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import cogsim
from cogsim import Task
from cogsim.core.prior.mixture import GaussianMixture
from cogsim.core.prior.sampling import sample_stimuli
from cogsim.tables.table import TableWarning


def build_task(X):
    return Task.from_arrays(X, np.arange(len(X)) % 2)


def sample_prior(task, sample_count=4000):
    return sample_stimuli(task.space, task.prior, sample_count, np.random.default_rng(0))


def test_prior_preserves_data_covariance():
    X = np.random.default_rng(0).normal(size=(1000, 3)) @ [[1, 2, 0], [0, 1, 0], [0, -1, 3]]
    assert np.cov(sample_prior(build_task(X), 20_000).T) == pytest.approx(np.cov(X.T), abs=0.4)


def test_prior_leaves_gap_between_clusters_empty():
    X = np.random.default_rng(0).normal(size=(100, 2)) + np.repeat([[-10], [10]], 50, axis=0)
    assert np.mean(np.abs(sample_prior(build_task(X))[:, 0]) < 5) < 0.002


@pytest.mark.parametrize("row_count", [25, 200])
def test_outlier_does_not_widen_other_samples(row_count):
    X = np.random.default_rng(0).normal(size=(row_count, 3))
    X[7, 0] = 9999
    with pytest.warns(TableWarning, match="has 9999 in row 7"):
        task = build_task(X)
    assert np.mean(np.abs(sample_prior(task)[:, 0]) < 4) > 0.98 - 1 / row_count


def test_prior_samples_rare_cluster_of_large_table():
    X = np.random.default_rng(0).normal(size=(20_000, 5))
    X[:20] += 8
    assert np.mean(sample_prior(build_task(X), 100_000).mean(axis=1) > 6) == pytest.approx(
        0.001, rel=0.4
    )


def test_prior_covers_small_space_uniformly():
    _, counts = np.unique(
        sample_prior(build_task(list(product([0, 1], repeat=3)))), axis=0, return_counts=True
    )
    assert counts / 4000 == pytest.approx(np.full(8, 1 / 8), abs=0.03)


def test_discrete_samples_rarely_duplicate_training_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(4, 24))[np.arange(60) % 4] ^ (rng.random((60, 24)) < 0.15)
    training_rows = set(map(tuple, X))
    assert np.mean([tuple(row) in training_rows for row in sample_prior(build_task(X))]) < 0.12


def test_level_frequencies_match_table():
    rng, probabilities = np.random.default_rng(0), [0.6, 0.3, 0.08, 0.02]
    frame = pd.DataFrame(
        {"c": rng.choice(list("abcd"), 1000, p=probabilities), "x": rng.normal(size=1000)}
    )
    frequencies = np.bincount(sample_prior(build_task(frame))[:, 0].astype(int)) / 4000
    assert frequencies == pytest.approx(probabilities, rel=0.4)


def test_prior_is_independent_of_labels():
    X = np.random.default_rng(0).normal(size=(100, 3))
    assert (sample_prior(build_task(X)) == sample_prior(Task.from_arrays(X, X[:, 0] > 0))).all()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    arrays(
        float,
        st.tuples(st.integers(2, 70), st.integers(1, 4)),
        elements=st.sampled_from([0, 1, 2, -1.5, 1e-9, 1e9]),
    ).filter(lambda X: np.ptp(X, axis=0).any())
)
def test_samples_stay_in_range_for_any_table(X):
    samples = sample_prior(build_task(X), 100)
    assert ((X.min(axis=0) <= samples) & (samples <= X.max(axis=0))).all()


def test_prior_preserves_skewed_marginal():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(2, 2, 300), rng.normal(size=300)]).round(2)
    samples = sample_prior(build_task(X))[:, 0]
    assert stats.ks_2samp(samples, X[:, 0]).statistic < 0.04
    assert np.mean(samples == X[:, 0].min()) < 0.01


def test_prior_preserves_point_mass_at_zero():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.exponential(size=300) * (rng.random(300) < 0.4), rng.random(300)])
    assert np.mean(sample_prior(build_task(X))[:, 0] == 0) == pytest.approx(
        np.mean(X[:, 0] == 0), abs=0.03
    )


@pytest.mark.parametrize("decimals", [1, 2, 15])
@pytest.mark.parametrize("row_count", [8, 12])
def test_small_table_rarely_gives_extreme_samples(row_count, decimals):
    X = np.random.default_rng(row_count).normal(20, 3, size=(row_count, 3)).round(decimals)
    samples = sample_prior(build_task(X))
    assert ((samples == X.min(axis=0)) | (samples == X.max(axis=0))).any(axis=1).mean() < 0.1


def test_samples_preserve_column_steps_and_precision():
    rng = np.random.default_rng(0)
    columns = {
        "angle": 15 * rng.integers(24, size=200),
        "wheels": rng.choice([0, 2, 3, 4, 18], 200),
        "thirds": rng.integers(1, 4, 200) / 3,
        "grams": rng.normal(360, 50, 200).round(1),
    }
    angle, wheels, thirds, grams = sample_prior(build_task(pd.DataFrame(columns))).T
    assert (angle % 15 == 0).all() and (grams == grams.round(1)).all()
    assert set(wheels) == {0, 2, 3, 4, 18} and set(thirds) == {1 / 3, 2 / 3, 1}
    assert len(set(grams) - set(columns["grams"])) > 500


@pytest.mark.parametrize("drop_first", [False, True])
def test_dummy_groups_remain_mutually_exclusive(drop_first):
    rng = np.random.default_rng(0)
    groups = pd.DataFrame({f"g{i}_": rng.choice(list("abcd"), 150) for i in range(30)})
    samples = sample_prior(
        build_task(pd.get_dummies(groups, drop_first=drop_first).to_numpy(float))
    )
    flags = samples.reshape(len(samples), 30, -1).sum(axis=2)
    assert set(flags.ravel()) == ({0, 1} if drop_first else {1})


def build_dependent_table(row_count=120):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=row_count), "b": rng.integers(40, size=row_count)})
    table["c"] = rng.integers(40, size=row_count)
    table["word"] = rng.choice(["ox", "cat", "wolf"], row_count)
    return table.assign(
        twin=table.a, total=table.b + table.c, echo=table.word, letters=table.word.str.len()
    )


def assert_dependencies_hold(table):
    assert (table.a == table.twin).all() and (table.total == table.b + table.c).all()
    assert (table.word == table.echo).all() and (table.letters == table.word.str.len()).all()


@pytest.mark.parametrize(
    "constraint",
    [{}, {"clamp": {"twin": 0.3, "total": 50, "echo": "cat"}}, {"within": {"total": (10, 20)}}],
)
def test_examples_satisfy_exact_linear_dependencies(constraint):
    table = build_dependent_table()
    task = Task.from_table(table.assign(y=table.a > 0), "y", columns=list(table))
    examples = cogsim.generate(cogsim.grow(task).network, True, 300, **constraint).to_frame()
    assert_dependencies_hold(examples.round(5))
    assert examples.b.nunique() > 10


def test_conditioning_matches_closed_form():
    rng = np.random.default_rng(0)
    means, variances = rng.normal(size=(2, 5)), rng.uniform(0.5, 1, (2, 5))
    mixture = GaussianMixture(np.array([0.3, 0.7]), means, variances, rng.normal(size=(2, 5, 2)))
    values = np.array([0.4, -1.0])
    conditioned = mixture.condition_on_inputs(np.array([0, 1]), values).select_marginal(
        np.array([2, 3, 4])
    )
    sds, factors, gram_diagonals = conditioned.compute_covariance_roots()
    expected_weights = []
    for k in range(2):
        covariance = np.diag(variances[k]) + mixture.loadings[k] @ mixture.loadings[k].T
        slopes = covariance[2:, :2] @ np.linalg.inv(covariance[:2, :2])
        root = np.diag(sds[k]) @ (np.eye(3) + factors[k] @ factors[k].T)
        assert factors[k].T @ factors[k] == pytest.approx(np.diag(gram_diagonals[k]))
        assert conditioned.means[k] == pytest.approx(
            means[k, 2:] + slopes @ (values - means[k, :2])
        )
        assert root @ root.T == pytest.approx(covariance[2:, 2:] - slopes @ covariance[:2, 2:])
        expected_weights.append(
            stats.multivariate_normal(means[k, :2], covariance[:2, :2]).pdf(values)
        )
    expected_weights = expected_weights * mixture.weights
    assert conditioned.weights / conditioned.weights.sum() == pytest.approx(
        expected_weights / expected_weights.sum()
    )


def test_covariance_root_is_exact_for_large_repeated_factors(monkeypatch):
    """Image priors have such factors, and store them in float32."""
    monkeypatch.setattr("cogsim.core.prior.mixture._BATCH_ELEMENT_COUNT", 400)
    rng = np.random.default_rng(0)
    loadings = rng.standard_normal((5, 40, 2), np.float32)[..., [0, 1, 1, 0]]
    mixture = GaussianMixture(np.ones(5), np.zeros((5, 40)), np.full((5, 40), 1e-4), loadings)
    sds, factors, _ = mixture.compute_covariance_roots()
    root = sds[..., None] * (np.eye(40) + factors @ factors.mT)
    expected = 1e-4 * np.eye(40) + loadings.astype(float) @ loadings.mT
    np.testing.assert_allclose(root @ root.mT, expected, atol=2e-5)


def test_prior_size_is_linear_in_input_count():
    X = np.random.default_rng(0).normal(size=(60, 400))
    narrow, wide = (
        build_task(X[:, :input_count]).prior.to_arrays().values() for input_count in (40, 400)
    )
    assert sum(array.nbytes for array in wide) <= 10 * sum(array.nbytes for array in narrow)


@pytest.mark.parametrize("declarations", [{}, {"ranges": {"x1": (1, 5)}}, {"steps": {"x1": 1}}])
def test_rating_frequencies_are_independent_of_declaration(declarations):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.choice(5, 200, p=[0.5, 0.2, 0.05, 0.1, 0.15]) + 1, rng.random(200)])
    samples = sample_prior(Task.from_arrays(X, np.arange(200) % 2, **declarations))[:, 0]
    expected = np.bincount(X[:, 0].astype(int)) / 200
    assert np.bincount(samples.astype(int)) / 4000 == pytest.approx(expected, abs=0.025)


def test_examples_cover_declared_range():
    X = np.random.default_rng(0).normal(600, 80, (100, 2)).round()
    task = Task.from_arrays(X, X[:, 1] > 600, ranges={"x1": (200, 3000)})
    x = cogsim.generate(cogsim.grow(task).network, True, 200, within={"x1": (1200, None)}).x
    assert np.histogram(x[:, 0], 3, (1200, 3000))[0].min() > 30
