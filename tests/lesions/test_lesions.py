"""The contract of every two-module lesion, and its effect at severity 1."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim import CogsimError, Mala, lesion
from cogsim.core.registry import temporary_parts
from cogsim.lesions import LESIONS, apply_lesion
from cogsim.subjects.two_module import TwoModule
from tests.generator import exact

XOR = cogsim.tasks.xor()
SUBJECT_TYPE = TwoModule({}, Mala())
PARAMETRIZE_BY_LESION = pytest.mark.parametrize(
    "damage",
    [
        entry
        for entry in LESIONS.select_for_types(*SUBJECT_TYPE.module_types).values()
        if entry.site != "memory"
    ],
    ids=lambda entry: entry.name,
)


@pytest.fixture(scope="module")
def subject_states():
    return [SUBJECT_TYPE.develop(XOR, seed).stages[-1] for seed in range(30)]


@PARAMETRIZE_BY_LESION
def test_severity_0_is_sham_bit_for_bit(subject_states, damage):
    sham, zero = subject_states[0], apply_lesion(subject_states[0], damage, 0, seed=1)
    assert zero.generate_trials(40, 20, 1).tobytes() == sham.generate_trials(40, 20, 1).tobytes()
    assert zero.recognise(XOR.inputs).tobytes() == sham.recognise(XOR.inputs).tobytes()
    examples = [
        cogsim.generate(state.network, "positive", 50, generator=state.modules[1]).x
        for state in (sham, zero)
    ]
    assert (examples[0] == examples[1]).all()


@PARAMETRIZE_BY_LESION
def test_lesion_keeps_sham_start_states_and_does_not_mutate_module(subject_states, damage):
    sham = subject_states[0].generate_trials(40, 20, 1)
    damaged = apply_lesion(subject_states[0], damage, 0.5, seed=1).generate_trials(40, 20, 1)
    assert (damaged[:, :, 0] == sham[:, :, 0]).all() and (damaged != sham).any()
    assert (subject_states[0].generate_trials(40, 20, 1) == sham).all()
    assert damage.damage.__doc__


@PARAMETRIZE_BY_LESION
def test_severity_1_abolishes_function(subject_states, damage):
    damaged = [
        apply_lesion(state, damage, 1, seed=seed) for seed, state in enumerate(subject_states)
    ]
    if damage.site == "learner":
        accuracy = [state.recognise(XOR.inputs).argmax(axis=1) == XOR.answers for state in damaged]
        assert np.mean(accuracy) < 0.6
    elif damage.site == "generator":
        examples = cogsim.generate(
            subject_states[0].network, "positive", generator=damaged[0].modules[1]
        )
        assert (XOR.rule(examples.x) == 0).mean() < 0.7
    else:  # With every proposal accepted, the learner affects only the drift.
        ungated = damage.damage(lesion(Mala.paper(1e-3), "gate-lapses", 1), 1, 0)
        x = ungated.sample(exact.build_smooth_network(), "positive", 2, 50_000, start=[0.45, 0.5]).x
        np.testing.assert_allclose(x[:, 1].mean(axis=0), [0.45, 0.5], atol=1e-3)


def test_rare_gate_lapse_leaves_most_trials_equal_to_sham(subject_states):
    network = subject_states[0].network
    sham = Mala().sample(network, "positive", 20, 200).x
    lapsing = lesion(Mala(), "gate-lapses", 0.01).sample(network, "positive", 20, 200).x
    assert 0.8 < (sham == lapsing).all(axis=(1, 2)).mean() < 1


def test_weaker_beta_samples_target_with_reduced_beta():
    network, weak = exact.build_smooth_network(), lesion(Mala(beta=10), "weaker-beta", 0.6)
    assert (
        exact.compute_invariance_p_value(
            exact.build_twenty_step_transition(weak, network), network, beta=4
        )
        > 1e-6
    )


def test_fewer_steps_truncates_sham_chain(subject_states):
    sham = Mala().trials(subject_states[0].network, 20, 50, seed=1)
    short = lesion(Mala(), "fewer-steps", 0.8).trials(subject_states[0].network, 20, 50, seed=1)
    assert (short == sham[:, :, np.minimum(np.arange(51), 10)]).all()


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.floats(0, 1), st.floats(0, 1), st.integers(0, 1000))
def test_unit_loss_is_nested_and_proportional_to_severity(
    subject_states, first_severity, second_severity, seed
):
    network = subject_states[0].network
    mild, severe = (
        ~lesion(network, "unit-loss", severity, seed=seed).sends
        for severity in sorted([first_severity, second_severity])
    )
    assert (mild <= severe).all() and abs(
        severe.sum() - max(first_severity, second_severity) * network.n_hidden
    ) < 1


def test_repeated_lesions_compose_multiplicatively():
    assert lesion(lesion(Mala(), "weaker-beta", 0.5), "weaker-beta", 0.5) == lesion(
        Mala(), "weaker-beta", 0.75
    )


@pytest.mark.parametrize(
    ("name", "severity", "message"),
    [
        ("gate-lapse", 0.5, "did you mean 'gate-lapses'"),
        ("weight-noise", 0.5, "applies to a Network"),
        ("gate-lapses", 1.5, "from 0 to 1, not 1.5"),
        ("gate-lapses", float("nan"), "from 0 to 1"),
        ("gate-lapses", "half", "from 0 to 1"),
    ],
)
def test_invalid_input_error_names_cause(name, severity, message):
    with pytest.raises(CogsimError, match=message):
        lesion(Mala(), name, severity)


@temporary_parts()
def test_invalid_user_lesion_is_rejected(subject_states):
    network, register = subject_states[0].network, cogsim.lesions.register
    for damage, message in [
        (lambda network, severity, seed: None, "must return a Network, not None"),
        (lambda n, severity, seed: replace(n, weights=n.weights * np.nan), "NaN or infinite"),
    ]:
        register("mine", "learner", cogsim.Network)(damage)
        with pytest.raises(CogsimError, match=message):
            lesion(network, "mine", 0.5)
    for name, message in [("unit-loss", "choose another name"), ("none", "undamaged")]:
        with pytest.raises(CogsimError, match=message):
            register(name, "learner", cogsim.Network)(damage)
