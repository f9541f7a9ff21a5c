"""Transfer report: the effect of a recruitable source network on learning."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas

from cogsim.analysis import methods
from cogsim.analysis.comparison import compare_parts
from cogsim.analysis.estimates import Analysis, Cell
from cogsim.analysis.parts import PAGE, Figure, Report, Section, Table
from cogsim.analysis.plots.examples import (
    MAX_CATEGORIES,
    SubjectArrays,
    build_examples_frame,
    describe_example_plot,
    plot_condition_examples,
    plot_map,
)
from cogsim.analysis.plots.style import GREY, INK, SKY, legend_below, panels, wrap
from cogsim.analysis.stats.intervals import group_in_order, select, split, summarise
from cogsim.analysis.stats.status import LESS, MORE
from cogsim.analysis.tables import TEST_HEADINGS, estimate_table
from cogsim.analysis.words import (
    cell_name,
    either,
    estimate,
    format_confidence_level,
    format_number,
    listing,
    p_value,
    to_mid_sentence_case,
    to_sentence_case,
)
from cogsim.store.results import Picture, Results

TITLE = "What does a learner gain from what it already knows?"
EPOCHS_COLUMN = "learning_epochs"
MAX_PICTURES = 4
_MAX_DOTS = 500
_COST_HEADINGS = {
    EPOCHS_COLUMN: "Epochs",
    "recruits": "Recruits",
    "source_recruits": "Of them the source",
}


def build_report(results: Results) -> Report:
    """Report the epochs to learn with each source, against no source and an irrelevant one."""
    analysis = Analysis(results)
    scores = analysis.scores
    effects = pd.concat(
        [
            _compute_source_contrasts(
                analysis, scores, [EPOCHS_COLUMN, *analysis.measures], "none"
            ),
            _compute_source_contrasts(
                analysis, scores[scores["source"] != "none"], [EPOCHS_COLUMN], "irrelevant"
            ),
        ]
    )
    groups = analysis.by_cell(scores)
    findings = [
        sentence
        for cell, rows in groups
        for sentence in _describe_source_effects(analysis, cell, rows, select(effects, **cell))
    ]
    part_comparison = compare_parts(
        analysis, select(scores, source="none"), analysis.measures, "with no source"
    )
    findings += [
        *part_comparison.findings,
        analysis.omitted(scores, "These findings and the figure cover"),
    ]
    example_figures = [
        _build_example_figure(picture, results.picture_rule)
        for picture in results.pictures[:MAX_PICTURES]
    ]
    sections = [
        Section(
            "Time to learn",
            _build_epoch_figure(groups, analysis.alpha),
            _build_mean_table(analysis),
            _build_effect_table(analysis, effects),
        ),
        *part_comparison.sections,
        Section("What was learnt", *example_figures),
    ]
    shift, degrees = (either(results.spec["protocol"][key]) for key in ("shift", "degrees"))
    procedure = (
        "Each subject learnt its task five times from the same seed: with no source, and by "
        "knowledge-based cascade-correlation (after Shultz and Rivest, 2001) with one source "
        "network in its pool. The source was grown for that subject from another seed, on the "
        f"same patterns (relevant), on the patterns moved by {shift} of the first numeric input's "
        f"range (shifted), on the patterns turned by {degrees} degrees about their mean (rotated), "
        "or on the same inputs with their labels shuffled (irrelevant). Epochs are output and "
        "candidate epochs together, without the source's own. A subject that did not learn counts "
        "the epochs that it had used. The cohort table is of subjects with no source. Changes are "
        "within subjects, by t tests, Holm-corrected over all comparisons with one baseline."
    )
    return Report(
        TITLE,
        findings,
        sections,
        [methods.describe_subjects(results), procedure, methods.describe_measures(results)],
    )


def _compute_source_contrasts(
    analysis: Analysis, scores: pd.DataFrame, measures: list[str], baseline_source: str
) -> pd.DataFrame:
    effects = analysis.contrast(
        scores, measures, "source", {"source": baseline_source}, with_margin=False
    )
    return effects.assign(against=baseline_source)


def _describe_source_effects(
    analysis: Analysis, cell: Cell, scores: pd.DataFrame, effects: pd.DataFrame
) -> list[str]:
    alpha = analysis.alpha
    baseline_epochs = analysis.mean(select(scores, source="none"), EPOCHS_COLUMN, cell)
    text = (
        f"On {cell_name(cell)}, the mean number of epochs spent learning with no source was "
        f"{estimate(baseline_epochs, 0, alpha)}."
    )
    ratios = []
    for row in select(effects, against="none", measure=EPOCHS_COLUMN).to_dict("records"):
        verdict = {LESS: "faster", MORE: "slower"}.get(row["status"], "no reliable change")
        test = f" ({verdict}, {p_value(row['p_holm'])})" if row["n"] > 1 else ""
        ratio = format_number(row["score"] / row["baseline"], 2)
        ratios.append(f"{ratio} with the {row['source']} source{test}")
    text += f" As a multiple of that number, learning took {listing(ratios)}."
    notes = []
    reliable = select(effects, status=[LESS, MORE])
    if len(faster := select(effects, against="irrelevant", status=LESS)):
        notes.append(
            "Sources that gave faster learning than the irrelevant one: "
            f"{listing(faster['source'])}."
        )
    for name in ("accuracy_new", "validity"):
        changes = [
            f"{row['source']} "
            f"({'+' if row['status'] == MORE else ''}{format_number(row['mean'], 3)})"
            for row in select(reliable, against="none", measure=name).to_dict("records")
        ]
        if changes:
            notes.append(f"Sources that changed {analysis.label(name)}: {listing(changes)}.")
    for column, noun in (("learnt", "Subjects"), ("source_learnt", "Sources")):
        failed = split(select(scores, **{column: False}), "source")
        if failed:
            counts = listing(
                f"{len(failed_rows):,} ({key['source']})" for key, failed_rows in failed
            )
            notes.append(f"{noun} that did not learn their task, and are included: {counts}.")
    return (
        [text, f"On {cell_name(cell)}, {to_mid_sentence_case(' '.join(notes))}"]
        if notes
        else [text]
    )


def _build_epoch_figure(
    scores_by_cell: list[tuple[dict[str, Any], pd.DataFrame]], alpha: float
) -> Figure:
    def draw_epoch_figure(canvas: Canvas) -> None:
        for ax, (cell, rows) in zip(
            panels(canvas, len(scores_by_cell), 2), scores_by_cell, strict=True
        ):
            means = summarise(rows, EPOCHS_COLUMN, "source", alpha=alpha)
            for index, (_, source_rows) in enumerate(split(rows, "source")):
                source_rows = source_rows.head(_MAX_DOTS)
                x = index - 0.3 + 0.4 * (np.arange(len(source_rows)) + 0.5) / len(source_rows)
                for solved, label, marker in (
                    (True, "A subject", "o"),
                    (False, "Did not learn", "x"),
                ):
                    if (mask := (source_rows["learnt"] == solved).to_numpy()).any():
                        color = SKY if solved else GREY
                        ax.plot(
                            x[mask],
                            source_rows[EPOCHS_COLUMN][mask],
                            marker,
                            color=color,
                            markersize=1.8,
                            label=label,
                        )
            centers = np.arange(len(means)) + 0.25
            ax.axhline(means["mean"].iloc[0], color=GREY, linestyle=":", linewidth=0.7)
            ax.vlines(centers, means["low"], means["high"], color=INK)
            ax.plot(centers, means["mean"], "_", color=INK, markersize=8, label="Mean")
            ax.set_xticks(range(len(means)), means["source"])
            ax.set(title=wrap(cell_name(cell), 44, 2), xlabel="Source", ylabel="Epochs")
            ax.set_ylim(bottom=0)
        legend_below(canvas)

    caption = (
        f"Epochs to learn with each source, with means and their {format_confidence_level(alpha)} "
        "intervals. The dotted line is the mean with no source."
    )
    data = pd.concat(
        rows[[*cell, "subject", "source", "learnt", EPOCHS_COLUMN]] for cell, rows in scores_by_cell
    )
    figure_size = (PAGE if len(scores_by_cell) > 1 else 4, 0.3 + 2.4 * -(-len(scores_by_cell) // 2))
    return Figure("epochs", caption, draw_epoch_figure, data, figure_size)


def _build_measure_headings(analysis: Analysis) -> dict[str, str]:
    return _COST_HEADINGS | {
        name: to_sentence_case(analysis.label(name)) for name in analysis.measures
    }


def _get_decimals_by_measure(analysis: Analysis) -> dict[str, int]:
    return (
        dict.fromkeys(analysis.measures, 3) | dict.fromkeys(_COST_HEADINGS, 1) | {EPOCHS_COLUMN: 0}
    )


def _build_mean_table(analysis: Analysis) -> Table | None:
    labels, keys = _build_measure_headings(analysis), [*analysis.cells, "source"]
    means = analysis.summary(analysis.scores, list(labels), "source")
    solved_counts = group_in_order(analysis.scores, keys)["learnt"].agg(
        lambda solved: f"{solved.sum()}/{len(solved)}"
    )
    return estimate_table(
        analysis,
        "sources",
        f"Means with {analysis.intervals}.",
        means.merge(solved_counts.reset_index(), on=keys),
        {"source": "Source", "learnt": "Learnt"},
        across=labels,
        decimals=_get_decimals_by_measure(analysis),
        data=means,
        folded=False,
    )


def _build_effect_table(analysis: Analysis, effects: pd.DataFrame) -> Table | None:
    caption = f"Changes within subjects, with {analysis.intervals}."
    columns = {"source": "Source", "against": "Against", "measure": "Measure", **TEST_HEADINGS}
    return estimate_table(
        analysis, "changes", caption, effects, columns, decimals=_get_decimals_by_measure(analysis)
    )


def _build_example_figure(picture: Picture, selection_note: str) -> Figure:
    arrays, cell_label = dict(picture.arrays), cell_name(picture.cell)
    data = build_examples_frame(arrays, {"source": arrays["sources"]})
    opening, height = "What", 2.1
    if "source_maps" in arrays:
        opening, height = "Above, each source's map of the task's space. Below, what", 3.4
    caption = (
        f"Subject {picture.subject} on {cell_label}. {opening} the subject imagines once it has "
        f"learnt with that source. {describe_example_plot(arrays)} {selection_note}"
    )
    draw = partial(_draw_source_examples, arrays=arrays)
    return Figure(f"examples-{cell_label}", caption, draw, data, (PAGE, height))


def _draw_source_examples(canvas: Canvas, arrays: SubjectArrays) -> None:
    maps = arrays.get("source_maps")
    shape = 1 if maps is None else 2, len(arrays["sources"])
    grid = canvas.subplots(*shape, squeeze=False, sharex=True, sharey=True)
    for index, source in enumerate(arrays["sources"]):
        plot_condition_examples(arrays, index, ax=grid[-1, index])
        grid[0, index].set_title(str(source))
        if maps is not None and index:
            plot_map(maps[index - 1], arrays["low"], arrays["high"], ax=grid[0, index])
    for ax in grid.flat:
        ax.set_box_aspect(1)
        ax.spines[:].set_visible(True)
        ax.locator_params(nbins=2)
        ax.label_outer()
    if maps is not None:
        grid[0, 0].set_axis_off()
    legend_below(canvas, list(grid[-1, 0].lines)[:MAX_CATEGORIES])
