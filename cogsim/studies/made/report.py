"""MADE report: held-out likelihood against independent bits, and the structure of the masks."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas

from cogsim.analysis.estimates import Analysis
from cogsim.analysis.parts import PAGE, Figure, Report, Section
from cogsim.analysis.plots.style import BLUE, GREY, VERMILION, legend_below, panels, wrap
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.stats.status import LESS, MORE
from cogsim.analysis.tables import estimate_table
from cogsim.analysis.words import cell_name, count, estimate, format_number
from cogsim.made.masks import Mask, build_links
from cogsim.store.results import Picture, Results
from cogsim.studies.made.masks import plot_bit_rows, plot_mask, plot_wiring

TITLE = "MADE: an autoencoder, masked into a distribution"
MAX_CURVES = 20
MAX_WIRING_BITS, MAX_WIRING_UNITS = 5, 8
SCORE_LABELS = {"test_nll": "MADE", "independent_nll": "Independent bits", "gain": "Gain"}
SOURCE_LABELS = {"data": "Test rows", "samples": "MADE", "independent": "Independent bits"}

METHOD_PARAGRAPHS = [
    "Each subject is a masked autoencoder (MADE; after Germain, Gregor, Murray and Larochelle, "
    "2015) with its own random split of the task's rows: a fifth to test, a fifth to validate and "
    "the rest to train. Labels are not used. Training is by Adadelta on the mean negative "
    "log-likelihood (NLL), and the weights that did best on the validation rows are kept.",
    "Likelihoods are exact. With several masks, probabilities are averaged over them. The baseline "
    "treats the bits as independent, each at its rate in the training rows with half a count "
    "added to either value.",
    "Intervals are t intervals over subjects. Subjects share one data set, so the intervals "
    "reflect splits, masks and starting weights, and not the drawing of new data.",
]


def build_report(results: Results) -> Report:
    """Report held-out likelihood, learning curves, samples and masks."""
    analysis = Analysis(results)
    subjects = results.subjects.assign(gain=lambda rows: rows.independent_nll - rows.test_nll)
    summary = analysis.summary(subjects, list(SCORE_LABELS))
    reported_cells = [cell for cell, _ in analysis.by_cell(subjects)]
    pictures = [picture for picture in results.pictures if picture.cell in reported_cells]
    findings = [_describe_likelihood_gain(analysis, subjects, cell) for cell in reported_cells]
    findings.append(analysis.omitted(subjects, "These findings and the figures cover"))
    caption = f"NLL of the test rows in nats a row: means with {analysis.intervals}."
    table = estimate_table(
        analysis, "likelihood", caption, summary, {}, across=SCORE_LABELS, decimals=2, folded=False
    )
    sections = [
        Section("Likelihood", _build_nll_figure(subjects, reported_cells), table),
        Section("Learning", _build_learning_curve_figure(results, reported_cells)),
    ]
    if pictures:
        sections += [
            Section("Samples", results.picture_rule, _build_sample_figure(pictures)),
            Section("Masks", *_build_mask_figures(pictures[0])),
        ]
    return Report(TITLE, findings, sections, METHOD_PARAGRAPHS)


def _describe_likelihood_gain(
    analysis: Analysis, subjects: pd.DataFrame, cell: dict[str, Any]
) -> str:
    model_nll, independent_nll, gain = (
        analysis.mean(subjects, name, cell) for name in SCORE_LABELS
    )
    verbs = {MORE: "beat", LESS: "did worse than"}
    return (
        f"On {cell_name(cell)}, MADE {verbs.get(gain['status'], 'was not shown to differ from')} "
        f"independent bits: held-out NLL was {format_number(model_nll['mean'], 2)} against "
        f"{format_number(independent_nll['mean'], 2)} nats a row, a gain of "
        f"{estimate(gain, 2, analysis.alpha)}."
    )


def _build_nll_figure(subjects: pd.DataFrame, cells: list[dict[str, Any]]) -> Figure:
    groups = [select(subjects, **cell) for cell in cells]

    def draw_nll_figure(canvas: Canvas) -> None:
        ax = canvas.subplots()
        for index, rows in enumerate(groups):
            y = index + np.linspace(-0.25, 0.25, len(rows) + 2)[1:-1]
            ax.plot(rows.test_nll, y, "o", color=BLUE, label="MADE")
            ax.plot(rows.independent_nll, y, "s", color=GREY, label="Independent bits")
        ax.set_yticks(range(len(cells)), [wrap(cell_name(cell), 22) for cell in cells])
        ax.set(ylim=(len(cells) - 0.5, -0.5), xlabel="Test NLL (nats a row; lower is better)")
        ax.set_xlim(0, 1.05 * ax.get_xlim()[1])
        legend_below(canvas)

    caption = (
        "Negative log-likelihood of rows that played no part in training. Each mark is a subject."
    )
    return Figure(
        "likelihood", caption, draw_nll_figure, pd.concat(groups), (PAGE, 0.9 + 0.5 * len(cells))
    )


def _build_learning_curve_figure(results: Results, cells: list[dict[str, Any]]) -> Figure:
    curves = results.table("curves")
    curves = curves[curves.subject.isin(curves.subject.unique()[:MAX_CURVES])]
    groups = [select(curves, **cell) for cell in cells]
    baselines = [select(results.subjects, **cell).independent_nll.mean() for cell in cells]

    def draw_learning_curve_figure(canvas: Canvas) -> None:
        axes = panels(canvas, len(cells), sharey=len({cell["task"] for cell in cells}) == 1)
        for ax, cell, rows, baseline in zip(axes, cells, groups, baselines, strict=True):
            for _, subject_curve in split(rows, "subject"):
                line: dict[str, Any] = {
                    "linewidth": 0.5,
                    "marker": "." if len(subject_curve) == 1 else "",
                }
                ax.plot(
                    subject_curve.epoch,
                    subject_curve.train_nll,
                    color=VERMILION,
                    label="Training",
                    **line,
                )
                ax.plot(
                    subject_curve.epoch,
                    subject_curve.valid_nll,
                    color=BLUE,
                    label="Validation",
                    **line,
                )
            ax.axhline(baseline, color=GREY, linestyle=":", label="Independent bits (test rows)")
            ax.set(title=wrap(cell_name(cell), 36, 2), xlabel="Epoch")
        canvas.supylabel("NLL (nats a row)")
        legend_below(canvas)

    caption = (
        f"Learning curves of {count(curves.subject.nunique(), 'subject')} a panel, each until it "
        "stopped. Training NLL is under one mask at a time; validation NLL is that of the masks' "
        "ensemble, where there are several."
    )
    return Figure(
        "learning",
        caption,
        draw_learning_curve_figure,
        pd.concat(groups),
        (PAGE, 2.4 * -(-len(cells) // 3)),
    )


def _build_sample_figure(pictures: list[Picture]) -> Figure:
    def draw_sample_figure(canvas: Canvas) -> None:
        grid = canvas.subplots(
            len(pictures),
            len(SOURCE_LABELS),
            squeeze=False,
            gridspec_kw={"wspace": 0.12, "hspace": 0.08},
        )
        for axes, picture in zip(grid, pictures, strict=True):
            for ax, (source, title) in zip(axes, SOURCE_LABELS.items(), strict=True):
                plot_bit_rows(picture.arrays[source], int(picture.arrays["image_width"]), ax=ax)
                ax.set_title(title)
            axes[0].set_ylabel(wrap(cell_name(picture.cell), 22))

    data = pd.DataFrame(
        picture.cell | {"source": source, "bits": " ".join(map(str, row.astype(int)))}
        for picture in pictures
        for source in SOURCE_LABELS
        for row in picture.arrays[source]
    )
    caption = "Real rows, beside unselected draws from MADE and from independent bits. Dark is 1."
    return Figure("samples", caption, draw_sample_figure, data, (PAGE, 1.7 * len(pictures)))


def _draw_mask_matrices(canvas: Canvas, mask: Mask, has_direct_links: bool) -> None:
    layer_links = build_links(len(mask.degrees) - 2, has_direct_links, conditioning=False)
    for ax, link in zip(panels(canvas, len(layer_links)), layer_links, strict=True):
        plot_mask(mask, link.sender, link.receiver, ax=ax)


def _build_mask_figures(picture: Picture) -> list[Figure]:
    arrays = picture.arrays
    subject_label = f"subject {picture.subject} on {cell_name(picture.cell)}"
    mask = Mask(tuple(np.split(arrays["degrees"], np.cumsum(arrays["widths"])[:-1])))
    has_direct_links = bool(arrays["direct"])
    matrix_count = len(mask.degrees) - 1 + int(arrays["direct"])
    bits = np.arange(min(MAX_WIRING_BITS, len(mask.ordering)))
    submask = Mask.from_ordering(
        bits, [_subsample_degrees(layer[layer < len(bits)]) for layer in mask.degrees[1:-1]]
    )
    return [
        Figure(
            "masks",
            f"The first mask of {subject_label}, with units sorted by degree. Dark connections are "
            "on. A hidden unit hears senders up to its own degree; an output, only those below its "
            "own.",
            partial(_draw_mask_matrices, mask=mask, has_direct_links=has_direct_links),
            _build_degree_dataframe(mask),
            (PAGE, 2.3 * -(-matrix_count // 3)),
        ),
        Figure(
            "wiring",
            f"A corner of that network: its first {count(len(bits), 'bit')}, and up to "
            f"{MAX_WIRING_UNITS} units of each hidden layer. Numbers are degrees. Without masks "
            "every output would see its own input; with them, no path reaches an output from its "
            "own input or a later one. Orange marks every path to one output. Direct connections "
            "are not drawn.",
            partial(_draw_wiring_diagrams, mask=submask),
            _build_degree_dataframe(submask),
            (PAGE, 0.6 + 0.6 * len(mask.degrees)),
        ),
    ]


def _draw_wiring_diagrams(canvas: Canvas, mask: Mask) -> None:
    unmasked_ax, masked_ax = canvas.subplots(1, 2)
    plot_wiring(mask, masked=False, ax=unmasked_ax).set_title("Autoencoder")
    plot_wiring(mask, ax=masked_ax).set_title("MADE")


def _subsample_degrees(degrees: np.ndarray) -> np.ndarray:
    unit_count = min(len(degrees), MAX_WIRING_UNITS)
    return np.sort(degrees)[np.linspace(0, len(degrees) - 1, unit_count).round().astype(int)]


def _build_degree_dataframe(mask: Mask) -> pd.DataFrame:
    return pd.DataFrame(
        {"layer": layer, "unit": unit, "degree": degree}
        for layer, degrees in enumerate(mask.degrees)
        for unit, degree in enumerate(degrees)
    )
