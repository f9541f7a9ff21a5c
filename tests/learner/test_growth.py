import numpy as np
import pytest
from scipy import stats

import cogsim
from cogsim import CogsimError, grow
from oracles import cascade as oracle

XOR, SPIRALS = cogsim.tasks.xor(), cogsim.tasks.two_spirals()


def compute_cohort_statistics(task, subject_count=100, **settings):
    """Return (solved, hidden units, epochs, depth) for each subject."""
    subjects = [grow(task, seed, **settings) for seed in range(subject_count)]
    return np.array(
        [
            (subject.solved, subject.network.n_hidden, subject.epochs, subject.network.depth)
            for subject in subjects
        ]
    )


def test_spirals_match_published_statistics():
    """Fahlman & Lebiere (1989) report 15.2 units and 1,700 epochs."""
    solved, units, epochs, _ = compute_cohort_statistics(SPIRALS).mean(axis=0)
    assert solved >= 0.99 and 14.2 <= units <= 15.6 and 1550 <= epochs <= 1780


def test_xor_statistics_match_oracle():
    actual = compute_cohort_statistics(XOR)
    expected = np.array([oracle.grow_cascade(XOR, seed) for seed in range(60)])
    assert actual[:, 0].mean() >= 0.99 and 4.4 <= actual[:, 1].mean() <= 5.1
    assert (stats.mannwhitneyu(actual[:, 1:3], expected[:, 1:]).pvalue > 1e-3).all()


def test_sdcc_is_shallower():
    solved, _, _, depth = compute_cohort_statistics(SPIRALS, variant="sdcc").mean(axis=0)
    assert solved >= 0.95 and depth < 0.65 * compute_cohort_statistics(SPIRALS)[:, 3].mean()


def test_sdcc_has_no_connections_within_layer():
    network = grow(SPIRALS, 1, variant="sdcc").network
    lateral = network.weights[:-1, network.first :]
    assert ((lateral != 0) == (network.layers[:, None] > network.layers)).all()


def test_gaussian_units_solve_parity_with_four_or_five_recruits():
    assert (
        4 <= compute_cohort_statistics(cogsim.tasks.parity(8), units="gaussian")[:, 1].mean() <= 5
    )


def test_kbcc_learns_faster_with_matching_source():
    subjects = [
        grow(SPIRALS, seed, sources=[grow(SPIRALS, 100 + seed).network]) for seed in range(10)
    ]
    assert all(subject.solved for subject in subjects)
    assert (
        np.mean([subject.epochs for subject in subjects])
        < compute_cohort_statistics(SPIRALS)[:, 2].mean() / 4
    )


def test_source_network_is_independent_of_task_scaling():
    scaled = cogsim.Task.from_arrays(XOR.inputs, XOR.labels)
    source = grow(XOR, 1).network
    subject = grow(scaled, 1, sources=[source], stop="victory")
    assert subject.solved and subject.network.n_hidden == 1


def test_real_valued_outputs_are_in_user_units():
    X = np.linspace(100, 106, 60)[:, None]
    y = 1000 + 50 * np.sin(X)
    subject = grow(cogsim.Task.from_arrays(X, y, real=True), 1, stop="victory")
    assert subject.solved
    assert np.sqrt(np.mean((subject.network(X) - y) ** 2)) <= 0.2 * y.std() * 1.001
    x = cogsim.generate(subject.network, 1030, n=200, beta=100).x
    assert np.abs(subject.network(x) - 1030).mean() < 5


def test_history_is_consistent_with_stages():
    subject = grow(XOR, 1)
    history = subject.history
    assert len(history) == subject.epochs and history.wrong.iloc[-1] == 0
    assert [network.n_hidden for network in subject.stages] == list(range(len(subject.stages)))
    assert (
        history[history.phase == "output"].groupby("stage").epoch.max().tolist()
        == subject.stage_epochs
    )
    # An epoch's error is measured on the network from the previous epoch.
    for row in history[history.phase == "output"].iloc[1:10].itertuples():
        error = ((subject.after(row.output_epoch - 1)(XOR.inputs) - XOR.targets) ** 2).sum()
        assert row.error == pytest.approx(error, rel=1e-5)


def test_seed_determines_subject():
    assert (grow(XOR, 5).network.weights == grow(XOR, 5).network.weights).all()
    assert (grow(XOR, 5).stages[0].weights != grow(XOR, 6).stages[0].weights).all()


def test_encoder_has_no_direct_connections():
    network = grow(XOR, 1, encoder=True).network
    assert (network.weights[-1, 1:3] == 0).all() and (network.weights[:-1, 1:3] != 0).all()


def test_network_weights_are_read_only():
    with pytest.raises(ValueError, match="read-only"):
        grow(XOR).network.weights[0, 0] = 1


def test_resumed_growth_keeps_scaling_and_categories():
    left = XOR.inputs[:, 0] < 0.55
    old = grow(cogsim.Task.from_arrays(XOR.inputs[left], XOR.labels[left]), stop="victory").network
    new = grow(XOR, start=old).network
    assert (new.classify(XOR.inputs) == XOR.labels).all()
    assert (new.space.scale == old.space.scale).all() and (new.space.high == 1).all()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: grow(XOR, varient="sdcc"), "did you mean 'variant'"),
        (lambda: grow(XOR, units="gausian"), "did you mean 'gaussian'"),
        (lambda: grow(XOR, pool=0), "pool: should be greater than or equal to 1"),
        (lambda: grow(XOR, sources=[grow(cogsim.tasks.parity(3)).network]), "wrong shape"),
        (lambda: grow(XOR, start=grow(cogsim.tasks.parity(3)).network), "does not fit"),
        (lambda: grow(XOR, environment=np.zeros(100)), "row 0 must show some pattern"),
        (lambda: grow("xor"), "needs a Task"),
        (lambda: grow(XOR).network([[0.5, np.nan]]), "row 0, column 'x2': NaN"),
        (lambda: grow(XOR).network([[1, 2, 3]]), "rows of 2 inputs"),
    ],
)
def test_invalid_input_error_names_cause(attempt, message):
    with pytest.raises(CogsimError, match=message):
        attempt()


def test_standard_variant_rejects_sources():
    task = cogsim.tasks.xor()
    source = cogsim.grow(task, seed=1).network
    with pytest.raises(cogsim.CogsimError, match="recruits no sources"):
        cogsim.grow(task, variant="standard", sources=[source])
    assert "1 hidden unit in 1 layer," in repr(cogsim.grow(task, sources=[source]).network)
