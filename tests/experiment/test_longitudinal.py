"""Environments, encoders, cessation and probes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim import CogsimError, tasks
from cogsim.core.space import InputSpace
from cogsim.experiment.imagination import Imagining, imagine
from cogsim.experiment.longitudinal import longitudinal
from cogsim.experiment.protocol import Case
from cogsim.tasks.children import balance_scale

BUILTIN_TASK_FACTORIES = [
    tasks.balance_scale,
    tasks.conservation,
    tasks.transitivity_ring,
    tasks.seriation,
    tasks.habituation,
    tasks.correlated_features,
    tasks.probability_learning,
]


@pytest.mark.parametrize("build_task", BUILTIN_TASK_FACTORIES)
def test_probing_every_epoch_leaves_final_network_bit_identical(build_task):
    task = build_task()
    probed, unprobed = cogsim.grow(task, seed=3), cogsim.grow(task, seed=3)
    X, epochs = task.inputs[:20], range(1, probed.output_epochs + 1)
    per_epoch_outputs = np.array([probed.after(epoch)(X) for epoch in epochs])
    assert np.array_equal(cogsim.probe(probed, X, epochs), per_epoch_outputs)
    assert probed.network.weights.tobytes() == unprobed.network.weights.tobytes()
    assert probed.after(epochs[-1]).weights.tobytes() == unprobed.network.weights.tobytes()


@settings(derandomize=True, deadline=None, max_examples=20)
@given(seed=st.integers(0, 1000), epoch=st.integers(1, 300))
def test_probe_matches_training_stopped_at_epoch(seed, epoch):
    task = tasks.balance_scale()
    stopped = cogsim.grow(task, seed, max_output_epochs=epoch).network
    assert np.array_equal(
        cogsim.probe(cogsim.grow(task, seed), task.inputs, [epoch])[0], stopped(task.inputs)
    )


def test_probe_after_last_epoch_uses_final_network():
    subject = cogsim.grow(tasks.transitivity(), seed=1)
    X = subject.task.inputs
    late, early = cogsim.probe(subject, X, [10**6, 1])
    assert np.array_equal(late, subject.network(X))
    assert not np.array_equal(early, late)


@pytest.mark.parametrize("epochs", [[0], [1.5], 3, ["ten"]])
def test_probe_rejects_invalid_epochs(epochs):
    with pytest.raises(CogsimError, match="epoch"):
        cogsim.probe(cogsim.grow(tasks.xor()), [[0, 0]], epochs)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(seed=st.integers(0, 1000))
def test_count_environment_equals_repeated_patterns(seed):
    task = tasks.xor()
    counts = np.random.default_rng(seed).integers(0, 4, len(task.inputs))
    # Growth is chaotic, so phases are short enough that rounding errors are not amplified.
    short_training = {"phase_epochs": 4, "max_recruits": 1, "preset": "shultz"}
    counted = cogsim.grow(task, seed, environment=counts, **short_training)
    repeated = cogsim.grow(task.subset(np.repeat(np.arange(100), counts)), seed, **short_training)
    assert counted.network.n_hidden == 1
    np.testing.assert_allclose(counted.network.weights, repeated.network.weights, atol=2e-3)
    unweighted = cogsim.grow(task, seed, **short_training).network.weights
    assert np.abs(unweighted - counted.network.weights).max() > 2e-3


def test_environment_change_takes_effect_at_specified_epoch():
    task, short_training = tasks.xor(), {"stop": "never", "max_output_epochs": 8}
    environment = np.ones((8, 100))
    environment[5:, 50:] = 0
    changed, same = (
        cogsim.probe(
            cogsim.grow(task, 1, environment=counts, **short_training), task.inputs, range(1, 9)
        )
        for counts in (environment, None)
    )
    assert (changed == same).all(axis=(1, 2)).tolist() == [True] * 5 + [False] * 3


def test_task_environment_is_default_and_can_be_overridden():
    task = tasks.balance_scale()
    default_weights = cogsim.grow(task, 4).network.weights
    explicit_subject = cogsim.grow(replace(task, environment=None), 4, environment=task.exposure(4))
    assert np.array_equal(default_weights, explicit_subject.network.weights)
    assert not np.array_equal(
        default_weights, cogsim.grow(task, 4, environment=np.ones(625)).network.weights
    )
    assert not np.array_equal(task.exposure(4), task.exposure(5))


def test_encoder_has_no_direct_connections():
    network = cogsim.grow(tasks.habituation(), seed=1).network
    outputs = network.weights[-6:]
    assert not outputs[:, 1 : network.first].any()
    assert outputs[:, 0].all() and outputs[:, network.first :].all()


def test_cessation_follows_exactly_three_plateau_phases():
    subject = cogsim.grow(tasks.probability_learning(), seed=2)
    errors = subject.history.dropna(subset="error").groupby("stage").error.last().to_numpy()
    plateau_flags = "".join(
        "1" if is_plateau else "0" for is_plateau in abs(np.diff(errors)) < 0.01 * errors[:-1]
    )
    assert subject.ending == "cessation"
    assert plateau_flags.index("111") == len(plateau_flags) - 3


def test_invalid_environment_is_rejected():
    task, counts = tasks.parity(2), np.ones((2, 4))
    with pytest.raises(CogsimError, match="belongs to the task"):
        cogsim.grow(task, environment=lambda task, rng: counts)
    with pytest.raises(CogsimError, match="takes a function"):
        replace(task, environment=counts)
    with pytest.raises(CogsimError, match="returned no counts"):
        cogsim.grow(replace(task, environment=lambda task, rng: None))


@pytest.mark.parametrize("returned", [None, {"gap": 0.5}])
def test_non_table_result_raises_with_expected_format(returned):
    case = Case(task=tasks.xor(), task_name="xor", subject=1)
    with pytest.raises(CogsimError, match="must return tables"):
        longitudinal(lambda case, subject: returned).simulate(case)


def test_imagining_scores_all_problems_regardless_of_task_subset():
    task, subject = tasks.balance_scale(), cogsim.grow(tasks.balance_scale(), seed=1)

    def compute_validity(task, diagnosis):
        case = Case(
            task=task,
            task_name="scale",
            subject=1,
            generator=cogsim.Mala(),
            settings=Imagining(epochs=[300]),
        )
        return imagine(case, subject, diagnosis)["imagining"]["validity"].tolist()

    scale = balance_scale.build_diagnosis()
    assert compute_validity(task.subset(np.arange(624, 100, -1)), scale) == compute_validity(
        task, scale
    )
    with pytest.raises(CogsimError, match=r"625 patterns, and needs one for each of .* 9 problems"):
        compute_validity(task, replace(scale, free=InputSpace.box(1, 3, 2, whole=True)))
