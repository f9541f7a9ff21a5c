"""The public plots show the numbers of the objects that they are given."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import cogsim
from cogsim import CogsimError, analysis
from cogsim.analysis.plots.style import COLOURS, VERMILION
from tests.analysis.checks import find_label_faults

XOR = cogsim.tasks.xor()


@pytest.fixture(scope="module")
def subject():
    return cogsim.grow(XOR, seed=1)


def test_plots_return_supplied_axes(subject):
    chains = cogsim.Mala().sample(subject.network, "positive", steps=20, chains=2)
    for plot, argument in [
        (analysis.plot_learned, subject.network),
        (analysis.plot_patterns, XOR),
        (analysis.plot_imagined, chains),
        (analysis.plot_error, subject),
        (analysis.plot_wiring, subject.network),
        (analysis.plot_chains, chains),
    ]:
        ax = Figure().subplots()
        assert plot(argument, ax=ax) is ax
        assert ax.has_data()
        with pytest.raises(CogsimError, match="expected"):
            plot("subject")


def test_examples_match_map_background_color():
    # No symmetry between the inputs, so that a transposed or flipped map would show.
    model = cogsim.Classifier(lambda X: (X[:, 0] > 0.7) & (X[:, 1] < 1), bounds=[(0, 1), (0, 4)])
    examples = cogsim.generate(model, 1, 32)
    ax = analysis.plot_imagined(examples, ax=analysis.plot_learned(model))
    background, (line,) = ax.images[0].get_array(), ax.lines
    np.testing.assert_array_equal(line.get_xydata(), examples.x)
    column, row = np.rint(np.median(examples.x, axis=0) / [1, 4] * (len(background) - 1)).astype(
        int
    )
    assert ax.images[0].origin == "lower"
    assert line.get_color() == COLOURS[1]
    assert np.argmax(background[row, column]) == np.argmax(to_rgb(COLOURS[1]))
    assert np.argmax(background[-1, 0]) == np.argmax(to_rgb(COLOURS[0]))


def test_map_slice_fixes_other_inputs_at_requested_values():
    frame = pd.DataFrame({"soil": list("abcabc"), "$x_$": np.arange(6) / 7, "y": [3, 1.5] * 3})
    model = cogsim.Classifier(lambda X: (X[:, 0] == 2) * X[:, 1], inputs=frame)
    ax = analysis.plot_learned(model, "$x_$", at={"soil": "c"})
    np.testing.assert_allclose(*ax.lines[1].get_xydata().T, atol=1e-9)
    ax = analysis.plot_learned(model, ["soil", "$x_$"], ax=Figure(layout="constrained").subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b", "c"]
    ax.figure.draw_without_rendering()


def test_real_valued_output_has_colorbar():
    task = cogsim.Task.from_arrays(XOR.inputs, XOR.inputs @ [10, 1], real=True)
    image = analysis.plot_learned(cogsim.grow(task).network).images[0]
    assert image.colorbar
    assert image.get_array()[0, -1] > 8 > 3 > image.get_array()[-1, 0]


def test_recruitments_are_marked_where_output_phases_resume(subject):
    history = subject.history.query("phase == 'output' and stage > 0")
    marks = analysis.plot_error(subject).lines[-1].get_xdata()
    assert marks.tolist() == (history.groupby("stage")["epoch"].min() - 1).tolist()


@pytest.mark.parametrize("settings", [{}, {"variant": "sdcc"}, {"encoder": True}])
def test_wiring_has_one_marker_per_weight(settings):
    network = cogsim.grow(cogsim.tasks.two_spirals(), seed=1, **settings).network
    ax = analysis.plot_wiring(network)
    marks = ax.collections[-1]
    receivers, senders = (
        np.unique(coordinates, return_inverse=True)[1] for coordinates in marks.get_offsets().T
    )
    weights = network.weights[receivers, senders]
    assert len(weights) == np.count_nonzero(network.weights) == np.count_nonzero(weights)
    assert (np.diff(marks.get_sizes()[np.abs(weights).argsort()]) >= 0).all()
    assert np.ptp(marks.get_sizes()) > 1
    assert ((marks.get_facecolors()[:, 0] > 0.5) == (weights < 0)).all()
    assert not find_label_faults(ax.figure)


def test_wiring_names_sources_and_lost_units(subject):
    nested = cogsim.grow(XOR, seed=2, sources=[subject.network]).network
    network = cogsim.grow(XOR, seed=3, sources=[nested]).network
    for plotted_network, kind in (
        (network, "source network"),
        (cogsim.lesion(subject.network, "unit-loss", 0.5, seed=1), "lost"),
    ):
        ax = analysis.plot_wiring(plotted_network)
        assert kind in [text.get_text() for text in ax.get_legend().get_texts()]
        assert len(ax.get_yticks()) == 3 + plotted_network.n_hidden
        assert not find_label_faults(ax.figure)


def test_stuck_chain_is_highlighted():
    network = cogsim.grow(cogsim.tasks.two_spirals(), seed=1).network
    chains = cogsim.Mala.paper(0.7, 20).sample(network, "positive", steps=200, chains=32)
    lines = analysis.plot_chains(chains, "x2", most=32).lines
    assert chains.stuck.any()
    assert [line.get_color() == VERMILION for line in lines] == chains.stuck.tolist()
    np.testing.assert_array_equal(lines[3].get_ydata(), chains.x[3, :, 1])


@pytest.mark.parametrize("columns", [None, "x1"])
def test_learned_map_legend_lists_categories(subject, columns):
    legend = analysis.plot_learned(subject.network, columns).get_legend()
    assert [text.get_text() for text in legend.texts] == list(XOR.categories)
