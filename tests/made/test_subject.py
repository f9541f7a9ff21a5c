from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim import CogsimError, Task
from cogsim.core.coding import Coding
from cogsim.core.space import Column, InputSpace
from cogsim.made.code import BitCode
from cogsim.made.subject import OneModule
from cogsim.measures.chance_baseline import ChanceBaseline
from tests.made import oracle

XOR = cogsim.tasks.xor()
LESIONS = ["unit-loss", "weight-noise", "weak-label", "output-gain"]
MIXED_SPACE = InputSpace(
    (
        Column("constant", 3, 3),
        Column("size", -2.5, 40),
        Column("few", 1, 4, whole=True),
        Column("many", 0, 1000, whole=True),
        Column("sign", -1, 1, step=2),
        Column("sex", 0, 1, levels=("f", "m")),
        Column("colour", 0, 2, levels=("red", "green", "blue")),
        Column("one", 7, 7, whole=True),
    )
)


def compute_accuracy(network, task=XOR):
    return np.mean(network.recognise(task.inputs).argmax(axis=1) == task.answers)


def compute_validity(network):
    return np.mean(XOR.rule(network.generate_trials(500, 1, seed=1)[:, :, -1]) == [[0], [1]])


def build_xor_with_flipped_targets(row_indices):
    targets = XOR.targets.copy()
    targets[row_indices] *= -1
    return replace(XOR, targets=targets)


def assert_within_mixed_space(X):
    assert ((MIXED_SPACE.low <= X) & (MIXED_SPACE.high >= X)).all()
    assert (X[:, 2:] == X[:, 2:].round()).all() and (np.abs(X[:, 4]) == 1).all()


@pytest.fixture(scope="module")
def subject():
    return OneModule().subject(XOR, seed=1)


def test_subject_develops_recognition_and_generation(subject):
    first_stage, final_stage = subject.stages[0], subject.network
    assert subject.solved and subject.development.stage_epochs == [13, 38, 112, 334, 1000]
    assert compute_accuracy(final_stage) >= 0.99 and compute_validity(
        final_stage
    ) >= 0.98 > compute_validity(first_stage)
    assert final_stage.well_formed("positive") > 0.9 > first_stage.well_formed("positive")
    assert (XOR.rule(final_stage.generate("negative", 200)) == 1).mean() > 0.95
    assert not OneModule(epochs=1).develop(XOR, 1).solved


def test_recognition_equals_normalized_joint(subject):
    network = subject.stages[1]
    ensemble, rows = network.ensemble, network.bit_code.encode(XOR.inputs, XOR.answers)
    labeled = [np.column_stack([np.full(100, label), rows[:, 1:]]) for label in (0, 1)]
    p = np.exp(
        [
            oracle.compute_log_probabilities(
                ensemble.architecture, ensemble.weights, ensemble.masks[0], x
            )
            for x in labeled
        ]
    )
    np.testing.assert_allclose(network.recognise(XOR.inputs), (p / p.sum(axis=0)).T, atol=1e-5)


@pytest.mark.parametrize("name", LESIONS)
def test_severity_ranges_from_sham_to_chance(subject, name):
    intact = subject.network
    before = intact.ensemble.weights.copy()
    assert (cogsim.lesion(intact, name, 0, seed=1).ensemble.weights == before).all()
    worst = [cogsim.lesion(intact, name, 1, seed=seed) for seed in range(8)]
    assert np.mean(list(map(compute_accuracy, worst))) == pytest.approx(0.5, abs=0.1)
    assert np.mean(list(map(compute_validity, worst))) == pytest.approx(0.5, abs=0.1)
    assert (intact.ensemble.weights == before).all()


def test_low_gain_scales_every_logit(subject):
    rows = subject.network.bit_code.encode(XOR.inputs, XOR.answers)
    intact, low = (
        cogsim.lesion(subject.network, "output-gain", severity)
        .ensemble.get_network()
        .compute_activations(rows, -1)
        for severity in (0, 0.75)
    )
    np.testing.assert_allclose(low, intact / 4, atol=1e-5)


def test_weak_label_favors_neither_category(subject):
    rows = subject.network.bit_code.encode(XOR.inputs, XOR.answers).astype(float)
    weak = (
        cogsim.lesion(subject.network, "weak-label", 0.5)
        .ensemble.get_network()
        .compute_activations(rows, -1)
    )
    rows[:, 0] = np.where(rows[:, 0], 0.75, 0.25)
    np.testing.assert_allclose(
        weak, subject.network.ensemble.get_network().compute_activations(rows, -1), atol=1e-4
    )


def test_unit_loss_is_nested_and_survives_learning(subject):
    def find_lost_units(network):
        hidden, output, _ = network.ensemble.architecture.split_into_matrices(
            network.ensemble.weights
        ).values()
        return set(np.flatnonzero(~hidden.any(axis=1) & ~output[:, 1:].any(axis=0)))

    mild, severe = (
        cogsim.lesion(subject.network, "unit-loss", severity, seed=3) for severity in (0.25, 0.5)
    )
    assert len(find_lost_units(mild)) == 32 and find_lost_units(mild) < find_lost_units(severe)
    after = severe.continue_learning(build_xor_with_flipped_targets([11]), seed=1)
    assert after.epochs > 0 and find_lost_units(after.stages[-1]) == find_lost_units(severe)


def test_relearning_chance_level_uses_further_epoch_limit():
    task = build_xor_with_flipped_targets([22])
    record = ChanceBaseline(task, OneModule(further_epochs=2000)).continue_learning(task, seed=1)
    assert 0 < record.epochs < 2000 and compute_accuracy(record.stages[-1], task) == 1
    assert (
        ChanceBaseline(task, OneModule(further_epochs=3)).continue_learning(task, seed=1).epochs
        == 3
    )


def test_learning_stops_at_criterion(subject):
    task, grown = build_xor_with_flipped_targets([22]), subject.network
    high_limit_network = replace(grown, further_epochs=1000)
    after = high_limit_network.continue_learning(task, seed=1)
    assert after.solved and compute_accuracy(after.stages[-1], task) == 1
    low_limit_network = replace(grown, further_epochs=after.epochs - 1)
    assert low_limit_network.continue_learning(task, seed=1).ending == "epoch limit"
    assert after.stages[-1].continue_learning(task, seed=1).epochs == 0


def test_patterns_with_identical_bins_are_excluded_from_criterion(subject):
    twice = XOR.subset([*range(100), 0])
    task = replace(twice, targets=np.vstack([XOR.targets, -XOR.targets[:1]]))
    assert subject.network.continue_learning(task, seed=1).solved


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(2, 30), st.integers(2, 4), st.sampled_from(["count", "first-zero"]))
def test_arbitrary_bits_decode_to_valid_point_and_round_trip(bins, categories, rule):
    code, rng = BitCode(MIXED_SPACE, categories, bins), np.random.default_rng(0)
    X = code.decode(rng.integers(2, size=(200, code.bit_count)), rule, rng)
    rows = code.encode(X, rng.integers(categories, size=200))
    decoded = code.decode(rows, rule, rng)
    assert_within_mixed_space(X)
    assert code.is_well_formed(rows).all()
    assert (np.abs(decoded - X) <= code.bin_widths + code.grid_steps).all()
    assert (decoded == X)[:, code.exact_mask].all()


def test_decoding_rules_differ_on_invalid_thermometer_code():
    code, rng = BitCode(InputSpace.box(0, 5, 1), 2, 5), np.random.default_rng(0)
    rows = np.array([[0, 1, 0, 1, 1]])
    assert [code.decode(rows, rule, rng).item() // 1 for rule in ("count", "first-zero")] == [3, 1]
    assert not code.is_well_formed(rows).any()


def test_subject_learns_table_with_all_column_types():
    code, rng = BitCode(MIXED_SPACE, 3, 20), np.random.default_rng(0)
    X = code.decode(rng.integers(2, size=(90, code.bit_count)), "count", rng)
    task = Task.from_rule(
        "mixed", X, MIXED_SPACE, Coding.of("abc"), lambda X: X[..., 6].astype(int)
    )
    grown = OneModule(epochs=300, epsilon=1e-4).subject(task).network
    examples = grown.generate_trials(100, 50, seed=1)
    assert examples.shape == (3, 100, 1, 8) and compute_accuracy(grown, task) == 1
    assert (task.rule(examples[:, :, 0]) == np.arange(3)[:, None]).mean() > 0.9
    assert_within_mixed_space(
        cogsim.lesion(grown, "weight-noise", 1).generate_trials(100, 1, seed=1).reshape(-1, 8)
    )


def test_unsuitable_tasks_are_rejected(subject):
    with pytest.raises(CogsimError, match="needs categories"):
        OneModule().develop(Task.from_arrays([[0.0], [1], [2]], [0.1, 0.5, 2], real=True), 1)
    with pytest.raises(CogsimError, match="other columns or categories"):
        subject.network.continue_learning(cogsim.tasks.parity(3), 1)


def test_bit_code_has_label_followed_by_thermometer():
    code = BitCode(InputSpace.box(0, 1, 1), category_count=2, bin_count=4)
    assert code.encode(np.array([[0.6]]), np.array([1])).tolist() == [[1, 1, 1, 0]]
