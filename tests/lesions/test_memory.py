"""Memory lesions change the distribution of examples, but not classification."""

import numpy as np
import pytest
from scipy import stats

import cogsim
from cogsim import CogsimError, Task, lesion
from cogsim.core.prior.sampling import sample_stimuli
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request

MEMORY_LESIONS = ["memory-loss", "memory-blur", "unbinding"]


@pytest.fixture(scope="module")
def ring_task():
    """Two features lie on a ring, a third follows the first, and a fourth decides the category."""
    rng = np.random.default_rng(0)
    angle, noise = rng.uniform(0, 2 * np.pi, 240), rng.normal(0, 0.03, (240, 4))
    X = np.column_stack([np.cos(angle), np.sin(angle), np.cos(angle), rng.normal(size=240)]) + noise
    return Task.from_arrays(X, X[:, 3] > 0, name="ring")


@pytest.fixture(scope="module")
def network(ring_task):
    return cogsim.grow(ring_task).network


def sample_lesioned_prior(network, lesion_name, severity):
    prior = lesion(network, lesion_name, severity, seed=1).prior
    return sample_stimuli(network.space, prior, 4000, np.random.default_rng(0))


def test_memory_loss_is_nested_and_uniform_at_severity_1(network):
    mild, severe = (
        lesion(network, "memory-loss", severity).prior.mixture.weights == 0
        for severity in (0.2, 0.6)
    )
    assert (mild <= severe).all() and abs(severe.sum() - 0.6 * len(severe)) < 1
    range_fractions = (
        sample_lesioned_prior(network, "memory-loss", 1) - network.space.low
    ) / np.ptp([network.space.low, network.space.high], axis=0)
    assert stats.kstest(range_fractions.ravel(), "uniform").statistic < 0.02


def test_memory_blur_fills_ring_and_preserves_correlation(network):
    sham, blurred = (sample_lesioned_prior(network, "memory-blur", severity) for severity in (0, 1))
    inside = [np.mean(np.hypot(X[:, 0], X[:, 1]) < 0.7) for X in (sham, blurred)]
    assert inside[0] < 0.05 < 0.15 < inside[1]
    assert np.corrcoef(blurred[:, 0], blurred[:, 2])[0, 1] > 0.95


def test_unbinding_preserves_marginals_and_removes_correlation(ring_task, network):
    X = sample_lesioned_prior(network, "unbinding", 1)
    assert abs(np.corrcoef(X[:, 0], X[:, 2])[0, 1]) < 0.25
    assert stats.ks_2samp(X, ring_task.inputs).statistic.max() < 0.12


def test_memory_lesions_reduce_coherence_but_not_accuracy(ring_task, tmp_path):
    spec = {
        "tasks": [ring_task],
        "subjects": 1,
        "lesions": {name: [1.0] for name in MEMORY_LESIONS},
    }
    spec["measures"] = ["accuracy", "coherence"]
    scores = cogsim.run(spec, tmp_path, jobs=1, report=False).scores.set_index("lesion")
    assert scores.coherence["none"] > 0.85 > 0.7 > scores.coherence[MEMORY_LESIONS].max()
    assert scores.accuracy.nunique() == 1


def test_memory_lesions_are_defaults_only_with_prior(ring_task):
    on_table, flat, builtin = (
        build_design(read_spec_request(spec)).manifest
        for spec in (
            {"tasks": [ring_task, "xor"]},
            {"tasks": [ring_task], "generator": {"prior": "flat"}},
            {"tasks": ["xor"]},
        )
    )
    assert set(MEMORY_LESIONS) < set(on_table.lesions) and "coherence" in on_table.measures
    assert on_table.spec["lesions_left_out"] == {
        name: ["flat-prior xor"] for name in MEMORY_LESIONS
    }
    assert not set(MEMORY_LESIONS) & {*flat.lesions, *builtin.lesions}
    assert "coherence" not in builtin.measures


def test_memory_lesions_are_rejected_without_prior():
    with pytest.raises(CogsimError, match="needs a familiarity prior"):
        lesion(cogsim.grow(cogsim.tasks.xor()).network, "unbinding", 0.5)
    with pytest.raises(CogsimError, match="'unbinding' needs a familiarity prior"):
        build_design(read_spec_request({"tasks": ["xor"], "lesions": {"unbinding": [0.5]}}))
