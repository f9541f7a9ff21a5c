"""Invariants of every cascade variant and unit kind."""

import numpy as np
import pytest

import cogsim
from cogsim.core.coding import Coding
from cogsim.generator.evaluation import TargetEvaluator
from cogsim.learner.units import UNITS
from cogsim.lesions import LESIONS
from oracles import cascade as oracle
from tests.generator import exact

XOR = cogsim.tasks.xor()
THREE_CATEGORY_TASK = cogsim.Task.from_rule(
    "three", XOR.inputs, XOR.space, Coding.of("abc"), lambda X: (X > 0.55).sum(axis=-1)
)
REAL_VALUED_TASK = cogsim.Task(
    "real",
    XOR.inputs,
    np.sin(4 * XOR.inputs.prod(axis=1))[:, None],
    XOR.space,
    Coding(shift=(0,), scale=(1,)),
)


def build_kbcc_case(*sources, task=XOR):
    return task, {
        "sources": [
            cogsim.grow(source_task, 9, **settings).network for source_task, settings in sources
        ]
    }


LEARNER_CASES = {
    "standard": lambda: (XOR, {}),
    "sdcc": lambda: (XOR, {"variant": "sdcc"}),
    "kbcc": lambda: build_kbcc_case((XOR, {})),
    "kbcc of kbcc": lambda: build_kbcc_case(
        build_kbcc_case((XOR, {"units": "gaussian"})), (REAL_VALUED_TASK, {})
    ),
    "kbcc with three outputs": lambda: build_kbcc_case(
        (THREE_CATEGORY_TASK, {}), task=THREE_CATEGORY_TASK
    ),
    "mixed pool": lambda: (XOR, {"units": UNITS}),
    "encoder": lambda: (XOR, {"encoder": True}),
    "three categories": lambda: (THREE_CATEGORY_TASK, {}),
    "real-valued": lambda: (REAL_VALUED_TASK, {}),
    **{f"{unit} units": lambda unit=unit: (XOR, {"units": unit}) for unit in UNITS[1:]},
    **{f"{unit} outputs": lambda unit=unit: (XOR, {"output": unit}) for unit in UNITS[1:]},
}


@pytest.fixture(scope="module", params=LEARNER_CASES)
def learner(request):
    return LEARNER_CASES[request.param]()


@pytest.fixture(scope="module")
def subject(learner):
    return cogsim.grow(learner[0], 1, **learner[1])


@pytest.fixture(scope="module")
def target_output(subject):
    return subject.network.categories[0] if subject.network.categories else 0.8


def test_variant_solves_task(subject, learner):
    # Linear hidden units add no capacity, so that variant is expected not to solve the task.
    assert subject.solved == (learner[1].get("units") != "linear")
    assert np.isfinite(subject.network.weights).all()
    if subject.solved and learner[0].categories:
        assert (subject.network.classify(XOR.inputs) == learner[0].labels).all()
    if "sources" in learner[1]:
        assert len(subject.network.recruits) > subject.network.n_hidden


def test_forward_pass_matches_oracle(subject):
    X = np.random.default_rng(1).random((5000, 2), np.float32)
    differences = np.abs(subject.network(X) - oracle.compute_network_outputs(subject.network, X))
    assert np.median(differences) < 1e-5 and differences.max() < 0.01


@pytest.mark.parametrize("uses_finite_differences", [False, True])
def test_gradient_matches_finite_differences(subject, target_output, uses_finite_differences):
    network = subject.network
    target = TargetEvaluator(
        network, cogsim.Mala().coordinates(network), 3.0, uses_finite_differences, group_count=5
    )
    target.state.position[:] = np.random.default_rng(1).random((5, 2, 16))
    target.equation.codes[:] = network.coding.encode_target(target_output)[:, None]
    target.evaluate()
    X, actual = (array.transpose(0, 2, 1).reshape(-1, 2) for array in target.state[:2])
    step = 2.0**-10 if uses_finite_differences else 1e-7
    expected = exact.estimate_gradient(
        lambda X: np.log(exact.compute_likelihood(network, target_output, 3, X)),
        X.astype(float),
        step,
    )
    assert np.abs(expected).max() > 0.1 or not subject.solved
    np.testing.assert_allclose(actual, expected, rtol=0.01, atol=0.02)


@pytest.mark.parametrize("generator", [cogsim.Mala(beta=3), cogsim.Mala.paper(0.01, 3)], ids=repr)
def test_samplers_leave_target_distribution_invariant(subject, target_output, generator):
    move = exact.build_twenty_step_transition(generator, subject.network, target_output)
    assert (
        exact.compute_invariance_p_value(
            move, subject.network, target_output, beta=3, sample_count=20_000
        )
        > 1e-6
    )


def test_network_survives_save_and_load(subject, target_output, tmp_path):
    subject.network.save(tmp_path / "net.npz")
    network, loaded = subject.network, cogsim.load(tmp_path / "net.npz")
    assert repr(loaded) == repr(network) and loaded.coding == network.coding
    assert (loaded(XOR.inputs) == network(XOR.inputs)).all()
    assert (
        cogsim.generate(loaded, target_output, 20).x
        == cogsim.generate(network, target_output, 20).x
    ).all()


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, lesion in LESIONS.select_for_types(cogsim.Network).items()
        if lesion.site == "learner"
    ],
)
def test_severity_0_is_sham_and_growth_resumes_after_lesion(subject, learner, name):
    network = subject.network
    assert cogsim.lesion(network, name, 0, seed=3).weights.tobytes() == network.weights.tobytes()
    damaged = cogsim.lesion(network, name, 0.5, seed=3)
    regrown = cogsim.grow(learner[0], 2, start=damaged, **learner[1])
    hidden_count, sender_count = len(damaged.recruits), damaged.weights.shape[1]
    assert regrown.solved == subject.solved
    assert (
        regrown.network.weights[:hidden_count, :sender_count] == damaged.weights[:hidden_count]
    ).all()
    assert not regrown.network.weights[hidden_count:, damaged.first : sender_count][
        :, ~damaged.sends
    ].any()


def test_growth_resumes_from_any_stage(subject, learner):
    for stage in subject.stages[:3]:
        assert cogsim.grow(learner[0], 2, start=stage, **learner[1]).solved == subject.solved
