"""Models of examples, against their equations and against the generator that they describe."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError
from cogsim.core.grid import compute_point_frequencies, points
from cogsim.core.space import Column, InputSpace
from cogsim.fitting import ExampleModel, ParticipantTrials, make_model
from cogsim.fitting.examples import base_models, requests
from cogsim.fitting.examples.density import estimate_kernel_log_density
from cogsim.fitting.examples.lattice import compute_chain_distribution, compute_jump_probabilities
from cogsim.generator import ShortChain
from cogsim.generator.grid import GridModel
from cogsim.subjects.inventing import build_invention_task
from oracles import examples as oracle

SHAPE = (4, 3)
GRID = InputSpace((Column("x", 0, 3, whole=True), Column("y", 2, 4, whole=True)))
POINTS = points(GRID)
SCALED = 2 * (POINTS - GRID.low) / (GRID.high - GRID.low) - 1
LEARNERS = ["cascade", "backprop", "exemplar", "prototype", "alcove"]


def build_invention_trials(alphas, betas, space=GRID, repeats=False):
    """Return trials that teach `alphas` as category a, and then request `betas` as category b."""
    example_mask = np.repeat([False, True], [len(alphas), len(betas)])
    repeats = repeats or not space.discrete_mask.all()
    columns = (
        np.where(example_mask, -1, 0),
        np.full(len(example_mask), -1),
        np.where(example_mask, 1, -1),
    )
    return ParticipantTrials("1", space, ("a", "b"), [*alphas, *betas], *columns, repeats)


def compute_expected_log_likelihoods(cells, compute_weights, lapse):
    return [
        np.log(
            oracle.compute_example_probability(compute_weights(cells[:n]), cell, cells[:n], lapse)
        )
        for n, cell in enumerate(cells)
    ]


def compute_oracle_chain_distribution(
    log_target, previous_cells, jump, gate_lapses=0.0, circular=()
):
    start = (
        np.bincount(previous_cells, minlength=12) / len(previous_cells)
        if previous_cells
        else np.full(12, 1 / 12)
    )
    matrix = oracle.compute_transition_matrix(SHAPE, log_target, jump, gate_lapses, circular)
    return start @ np.linalg.matrix_power(matrix, 3 if previous_cells else 9)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(order=st.permutations(range(12)), numbers=st.tuples(*[st.floats(0.2, 8)] * 4))
def test_softmax_models_match_oracle_equations(order, numbers):
    alphas, betas = order[:3], order[2:6]
    for name, equation, names in [
        ("packer", oracle.compute_packer_log_weights, ["c", "contrast", "target"]),
        (
            "representativeness",
            oracle.compute_representativeness,
            ["kappa", "nu", "domain_variance", "theta"],
        ),
    ]:
        values = dict(zip(names, numbers, strict=False))

        def compute_weights(previous_cells, equation=equation, values=values):
            return np.exp(equation(SCALED, SCALED[alphas], SCALED[previous_cells], **values))

        model = make_model(name, lapse=0.05, **values)
        actual = model.log_likelihoods(build_invention_trials(POINTS[alphas], POINTS[betas]))
        np.testing.assert_allclose(
            actual, compute_expected_log_likelihoods(betas, compute_weights, 0.05), atol=1e-9
        )


@pytest.mark.parametrize(("gate_lapses", "theta"), [(0.0, 4.0), (0.4, 4.0), (0.0, 5000.0)])
def test_chain_matches_transition_matrix(gate_lapses, theta):
    alphas, betas, values = [0, 1, 3], [11, 8, 2], {"kappa": 1, "nu": 1, "domain_variance": 1}

    def compute_weights(previous_cells):
        target = oracle.compute_representativeness(
            SCALED, SCALED[alphas], SCALED[previous_cells], theta=theta, **values
        )
        return compute_oracle_chain_distribution(target, previous_cells, 0.5, gate_lapses)

    model = make_model("representativeness-chain", jump=0.5, theta=theta, **values)
    model = model.with_values({"gate-lapses": gate_lapses})
    if theta > 1000:  # The target underflows in most cells, and the chain cannot leave its peak.
        betas = betas[:1]
    actual = model.log_likelihoods(build_invention_trials(POINTS[alphas], POINTS[betas]))
    np.testing.assert_allclose(
        actual, compute_expected_log_likelihoods(betas, compute_weights, 0.001), atol=1e-7
    )


def test_chain_wraps_circular_feature():
    actual = make_model("chain", circular="x", jump=0.2).log_likelihoods(
        build_invention_trials([], POINTS[[0, 9]])
    )
    expected = compute_expected_log_likelihoods(
        [0, 9],
        lambda previous_cells: compute_oracle_chain_distribution(
            np.zeros(12), previous_cells, 0.2, circular=[0]
        ),
        0.001,
    )
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["packer", "representativeness"])
def test_batched_continuous_examples_match_unbatched(name, monkeypatch):
    monkeypatch.setattr(requests, "CONTINUOUS_BATCH_SIZE", 3)
    plane, rng = InputSpace.box(0, 4, 2), np.random.default_rng(0)
    participants = tuple(
        build_invention_trials(*rng.uniform(0, 4, (2, n, 2)), plane) for n in (4, 1, 2)
    )
    model = make_model(name).examples
    unbatched = np.concatenate(
        [ExampleModel.log_probabilities(model, trials) for trials in participants]
    )
    np.testing.assert_allclose(model.pooled_log_probabilities(participants), unbatched)


@pytest.mark.parametrize("name", ["exemplar", "prototype"])
def test_rival_target_matches_grown_model_with_same_sensitivity(name):
    trials = build_invention_trials(POINTS[:2], POINTS[-2:])
    task = build_invention_task(GRID, POINTS[:2], POINTS[-2:])
    request = requests.ExampleRequest.from_trials(trials, 1)
    for c in 3, 11:
        model = make_model(name, sensitivity=c, beta=1).examples
        network = cogsim.grow(task, learner=name, sensitivity=c).network
        actual = model.compute_log_target(requests.RequestSet((request,)), POINTS)[0]
        np.testing.assert_allclose(actual, -np.square(network(POINTS)[:, 0] - 0.5), atol=1e-6)


def test_cascade_likelihood_matches_chain_on_mean_network_output():
    alphas, betas = [[0, 0], [2, 0]], [[8, 8], [8, 4]]
    lattice = 2 * points(InputSpace.box(0, 4, 2, whole=True))
    plane, coding = InputSpace.box(0, 8, 2, whole=True), Coding.of("ab")
    inputs = np.array([*alphas, betas[0], *lattice]) / 4 - 1
    task = cogsim.Task(
        "", inputs, coding.vectors[[0, 0] + [1] * 26], InputSpace.box(-1, 1, 2), coding
    )
    settings = {"environment": [2, 2, 1] + [1 / 25] * 25, "max_output_epochs": 5}
    networks = [cogsim.grow(task, seed, **settings).network for seed in range(8)]
    f = np.mean([network(points(plane) / 4 - 1)[:, 0] for network in networks], axis=0)
    matrix = oracle.compute_transition_matrix((9, 9), -3 * (0.5 - f) ** 2, 0.7)
    expected = oracle.compute_example_probability(
        np.linalg.matrix_power(matrix, 3)[80], 76, [80], 0.001
    )
    actual = make_model("cascade", beta=3).log_likelihoods(
        build_invention_trials(alphas, betas, plane)
    )
    assert np.exp(actual[1]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("gate_lapses", [0.0, 0.5])
def test_short_chain_generator_matches_exact_distribution(gate_lapses):
    outputs = np.sin(POINTS @ [[1.3], [-0.9]]) / 2
    model = GridModel(GRID, Coding.of("ab"), outputs)
    generator = cogsim.lesion(ShortChain(jump=0.3, beta=4), "gate-lapses", gate_lapses)
    final_states = generator.sample(model, "b", steps=4, chains=40_000, seed=1, start=POINTS[4]).x[
        :, -1
    ]
    jumps = compute_jump_probabilities(SHAPE, 0.3, (False, False))
    target = -4 * (0.5 - outputs[:, 0]) ** 2
    exact = compute_chain_distribution(np.eye(12)[[4]], [target], SHAPE, jumps, [3], gate_lapses)[0]
    assert np.abs(compute_point_frequencies(GRID, final_states[None])[0] - exact).sum() / 2 < 0.012


def test_fractional_step_count_interpolates_probabilities():
    trials = build_invention_trials([], POINTS[[0, 5]], repeats=True)
    two, between, three = (
        np.exp(make_model("chain", steps=steps).log_likelihoods(trials)[1])
        for steps in (2, 2.25, 3)
    )
    assert between == pytest.approx(0.75 * two + 0.25 * three)
    shortened = make_model("chain", **{"fewer-steps": 0.25}).log_likelihoods(trials)[1]
    assert np.exp(shortened) == pytest.approx(between)


def test_simulated_chain_approximates_exact_distribution(monkeypatch):
    model = make_model("packer-chain").examples
    earlier = build_invention_trials(POINTS[:2], POINTS[[7]])
    exact = np.exp(model.log_weights(earlier, 1, POINTS))
    monkeypatch.setattr(base_models, "build_lattice", lambda space: None)
    assert np.abs(np.exp(model.log_weights(earlier, 1, POINTS)) - exact).sum() / 2 < 0.08


def test_kernel_density_integrates_to_one():
    space = InputSpace((Column("x", 10, 30), Column("n", 0, 2, whole=True)))
    simulated = np.array([[10, 0], [11, 2], [25, 2]])
    nodes = np.array([[x, n] for x in np.arange(10.1, 30, 0.2) for n in range(3)])
    assert np.exp(
        estimate_kernel_log_density(space, simulated, nodes)
    ).sum() * 0.2 == pytest.approx(1, abs=1e-3)


def test_binned_chain_integrates_to_one():
    line, model = InputSpace.box(2, 10, 1), make_model("packer-chain")
    logs = [
        model.log_likelihoods(build_invention_trials([[3]], [[x]], line))[0]
        for x in np.arange(2.25, 10, 0.5)
    ]
    assert np.exp(logs).sum() * 0.5 == pytest.approx(1)


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_invents_far_from_studied_items(name):
    model = make_model(
        name, ensemble=1, **({"max_output_epochs": 50} if name == "backprop" else {})
    )
    weights = model.examples.log_weights(build_invention_trials(POINTS[[0, 1, 3]], []), 1, POINTS)
    assert weights[11] > weights[0] + 1


def test_single_studied_category_is_learned_against_background():
    weights = make_model("exemplar").examples.log_weights(
        build_invention_trials(POINTS[:1], []), 0, POINTS
    )
    assert weights.argmax() == 0


@pytest.mark.parametrize("name", ["cascade", "packer-chain", "representativeness"])
def test_models_support_many_mixed_features(name):
    space = InputSpace((*InputSpace.box(0, 1, 5).columns, Column("c", 0, 2, levels=tuple("rgb"))))
    rows = np.column_stack([np.random.default_rng(1).random((5, 5)), [0, 1, 2, 0, 1]])
    model, trials = make_model(name), build_invention_trials(rows[:3], rows[3:], space)
    assert np.isfinite(model.log_likelihoods(trials)).all()
    simulated = model.simulate(trials, np.random.default_rng(1)).stimuli
    assert ((simulated >= space.low) & (simulated <= space.high)).all()
    assert set(simulated[:, -1]) <= {0, 1, 2}


def test_example_likelihood_ignores_later_examples():
    model = make_model("cascade")
    first, second = (
        model.log_likelihoods(build_invention_trials(POINTS[:2], POINTS[[9, 7, n]]))
        for n in (3, 11)
    )
    assert first[:2].tolist() == second[:2].tolist()
    assert first[2] != second[2]


def test_likelihood_peaks_at_true_gate_lapse_severity():
    xor = cogsim.tasks.xor()
    task = cogsim.Task.from_arrays(xor.inputs, xor.labels, ranges={"x1": (0, 1), "x2": (0, 1)})
    network = cogsim.grow(task, seed=99).network
    model, severities = make_model("cascade", generator="mala", ensemble=2), [0.0, 0.3, 1.0]
    for severity in severities:
        generator = cogsim.lesion(cogsim.Mala(), "gate-lapses", severity)
        examples = cogsim.generate(network, task.categories[1], 200, generator=generator).x
        trials = build_invention_trials(task.inputs, examples, task.space)
        trials = replace(trials, feedback=np.append(task.answers, [-1] * 200))
        totals = [
            model.with_values({"gate-lapses": candidate_severity}).log_likelihoods(trials).sum()
            for candidate_severity in severities
        ]
        assert severities[np.argmax(totals)] == severity


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"generator": "nope"}, "unknown generator"),
        ({"pool": 0}, "pool"),
        ({"circular": "z"}, "circular feature"),
        ({"proposal-noise": 0.5}, "proposal-noise"),
        ({"generator": "mala", "attraction": 1}, "need the generator"),
    ],
)
def test_invalid_setting_error_names_setting(values, message):
    with pytest.raises(CogsimError, match=message):
        make_model("cascade", **values).log_likelihoods(
            build_invention_trials(POINTS[:1], POINTS[1:2])
        )
