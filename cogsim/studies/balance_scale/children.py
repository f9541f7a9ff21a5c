"""Comparison of a cohort's balance-scale accuracy with children's."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from cogsim.analysis.estimates import Cell
from cogsim.analysis.longitudinal.cohorts import Claim, Cohorts
from cogsim.analysis.parts import Figure, Section, Table
from cogsim.analysis.plots.facets import Band, XAxis, assign_line_styles, facet_figure
from cogsim.analysis.plots.style import INK
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.words import cell_name, format_number
from cogsim.tasks.children import balance_scale

CHILDREN_SUMMARY_PATH = Path(__file__).with_name("children.csv")
CITATION = (
    "The children's figures are summed correct over summed trials, on up to eight occasions, in "
    "the data set balance8 of the R package hmmr (Visser and Speekenbrink, 2021), collected by "
    "Brenda Jansen and Ingmar Visser."
)
PROBLEM_TYPES = tuple(name for name in balance_scale.PROBLEM_TYPES if name != "balance")
"""The problem types on which the children were tested."""
EPOCHS_PER_AGE_BAND = 40
CANDIDATE_EPOCHS_PER_BAND = (10, 20, 30, 40, 50, 60)


def read_children_summary() -> pd.DataFrame:
    """Read one row per age band: the number of children, and their accuracy per problem type."""
    return pd.read_csv(CHILDREN_SUMMARY_PATH, comment="#")


def summarize_balance8(rows: pd.DataFrame) -> pd.DataFrame:
    """Aggregate `rows` of hmmr's data set balance8 into children.csv's table, indexed by ages."""
    rows = rows.query("totalTrials > 0")  # Other rows are missed test occasions.
    age_edges = (6, 8, 10, 12, 14, 17)
    labels = [f"{low}-{high - 1}" for low, high in pairwise(age_edges)]
    ages = pd.cut(rows["age"], age_edges, right=False, labels=labels).rename("ages")
    age_bands = rows.groupby(ages, observed=False)
    accuracy = {}
    for problem_type in PROBLEM_TYPES:
        # For example, cwc and cws count the correct and presented conflict-weight problems.
        initials = "".join(word[0] for word in problem_type.split("_"))
        accuracy[problem_type] = age_bands[f"{initials}c"].sum() / age_bands[f"{initials}s"].sum()
    return pd.DataFrame({"children": age_bands["id"].nunique(), **accuracy})


def select_accuracy_by_age_band(
    problem_scores: pd.DataFrame, epochs_per_band: int = EPOCHS_PER_AGE_BAND
) -> np.ndarray | None:
    """Return one cell's accuracy as (subjects, age bands, problem types).

    Return None if `problem_scores` lacks the epoch of any age band.
    """
    epochs = (epochs_per_band * np.arange(1, len(read_children_summary()) + 1)).tolist()
    if not set(epochs) <= set(problem_scores["epoch"]):
        return None
    rows = select(problem_scores, epoch=epochs).sort_values(["subject", "epoch"])
    return rows[list(PROBLEM_TYPES)].to_numpy().reshape(-1, len(epochs), len(PROBLEM_TYPES))


def compute_correlation_with_children(accuracy: np.ndarray) -> np.ndarray:
    """Correlate `accuracy`, of shape (..., age bands, problem types), with the children's.

    Each problem type's mean is subtracted first.
    """
    children_accuracy = read_children_summary()[list(PROBLEM_TYPES)].to_numpy()
    x, y = (
        values - values.mean(axis=-2, keepdims=True) for values in (accuracy, children_accuracy)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return (x * y).sum(axis=(-2, -1)) / np.sqrt((x * x).sum(axis=(-2, -1)) * (y * y).sum())


def compute_jackknife_pseudo_values(accuracy: np.ndarray) -> np.ndarray:
    """Return one jackknife pseudo-value per subject, from `accuracy` of (subjects, bands, types).

    The values are centred on the cohort's correlation, so their t interval is the jackknife's.
    """
    subject_count = len(accuracy)
    correlation = compute_correlation_with_children(accuracy.mean(axis=0))
    if subject_count == 1:
        return correlation[None]
    leave_one_out_correlations = compute_correlation_with_children(
        (accuracy.sum(axis=0) - accuracy) / (subject_count - 1)
    )
    return correlation + (subject_count - 1) * (
        leave_one_out_correlations.mean() - leave_one_out_correlations
    )


def compare_with_children(cohorts: Cohorts) -> tuple[list[Claim], list[Section]]:
    """Build the claims about the fit and misfit to children, and their report section."""
    problem_scores, title = cohorts.results.table("problems"), "Against children"
    accuracy_by_cell = [
        (cell, accuracy)
        for cell in cohorts.shown
        if (accuracy := select_accuracy_by_age_band(select(problem_scores, **cell))) is not None
    ]
    if not accuracy_by_cell:
        note = f"This needs visits at the first five multiples of {EPOCHS_PER_AGE_BAND} epochs."
        return [], [Section(title, note)]
    fit_sentences = [
        _describe_fit_to_children(cohorts, cell, accuracy) for cell, accuracy in accuracy_by_cell
    ]
    post_hoc_note = (
        f"The scale of {EPOCHS_PER_AGE_BAND} epochs to a band of ages was chosen after looking."
    )
    claims = [Claim("the fit to children", " ".join([*fit_sentences, post_hoc_note]))]
    claims += [
        _build_misfit_claim(cohorts, cell, accuracy)
        for cell, accuracy in accuracy_by_cell
        if cell in cohorts.main
    ]
    figure = _build_children_figure(cohorts, problem_scores, [cell for cell, _ in accuracy_by_cell])
    return claims, [
        Section(title, figure, _build_age_scale_table(cohorts, problem_scores), CITATION)
    ]


def _describe_fit_to_children(cohorts: Cohorts, cell: Cell, accuracy: np.ndarray) -> str:
    rows = pd.DataFrame(
        {**cell, "subject": range(len(accuracy)), "r": compute_jackknife_pseudo_values(accuracy)}
    )
    correlation_text = cohorts.estimate(rows, "r", cell)
    if cell not in cohorts.main:
        return cohorts.say(cell, f"r was {correlation_text}.")
    text = (
        "changes with age on five types of problem correlated with children's at r = "
        f"{correlation_text}."
    )
    return cohorts.say(cell, text)


def _build_misfit_claim(cohorts: Cohorts, cell: Cell, accuracy: np.ndarray) -> Claim:
    age_bands = read_children_summary()
    children_accuracy, means = age_bands[list(PROBLEM_TYPES)].to_numpy(), accuracy.mean(axis=0)
    absolute_errors = np.abs(means - children_accuracy)
    band_index, type_index = divmod(int(absolute_errors.argmax()), len(PROBLEM_TYPES))
    text = (
        f"the cohort missed the children's accuracy by {format_number(absolute_errors.mean(), 2)} "
        f"on average. It was furthest off on {PROBLEM_TYPES[type_index].replace('_', '-')} "
        f"problems at ages {age_bands.ages[band_index]}: "
        f"{format_number(means[band_index, type_index], 2)} against their "
        f"{format_number(children_accuracy[band_index, type_index], 2)}."
    )
    return Claim("the misfit to children", cohorts.say(cell, text))


def _build_children_figure(
    cohorts: Cohorts, problem_scores: pd.DataFrame, cells: list[Cell]
) -> Figure | None:
    age_bands = read_children_summary()
    age_bands["epoch"] = EPOCHS_PER_AGE_BAND * (age_bands.index + 1)
    summary = cohorts.summary(
        select(problem_scores, epoch=age_bands["epoch"].tolist()), PROBLEM_TYPES, "epoch"
    )
    children_accuracy = age_bands.melt(["epoch", "ages"], PROBLEM_TYPES, "measure", "mean")
    curves = [select(summary, **cell).assign(line=cohorts.title(cell)) for cell in cells]
    rows = pd.concat([*curves, children_accuracy.assign(line="Children")], ignore_index=True)
    titles = rows["measure"].str.replace("_", "-").str.capitalize()
    band = Band("Accuracy", rows.assign(panel=titles, x=rows["epoch"]), covers=(0, 1))
    lines = assign_line_styles({title: title for title in map(cohorts.title, cells)})
    lines["Children"] = {"label": "Children", "color": INK, "marker": "s", "linestyle": "--"}
    caption = (
        f"Accuracy by type of problem in {age_bands['children'].sum():,} children, and in subjects "
        f"at {EPOCHS_PER_AGE_BAND} epochs to each band of ages. Subjects judged all problems of a "
        f"type, so their items are not the children's. Bands are {cohorts.intervals}."
    )
    x_axis = XAxis("Age (years)", dict(zip(age_bands["epoch"], age_bands["ages"], strict=True)))
    figure = facet_figure("children", caption, [band], lines, x_axis)
    data = summary.merge(children_accuracy.rename(columns={"mean": "in_children"}))
    return figure and replace(figure, data=data)


def _build_age_scale_table(cohorts: Cohorts, problem_scores: pd.DataFrame) -> Table:
    data = pd.DataFrame(
        {
            "task": cell_name(cell),
            "epochs": epochs_per_band,
            "r": float(compute_correlation_with_children(accuracy.mean(axis=0))),
        }
        for cell in cohorts.shown
        for epochs_per_band in CANDIDATE_EPOCHS_PER_BAND
        if (
            accuracy := select_accuracy_by_age_band(select(problem_scores, **cell), epochs_per_band)
        )
        is not None
    )
    display_table = data.pivot(index="task", columns="epochs", values="r").reset_index()
    caption = "The correlation with children, by the number of epochs to a band of ages."
    return Table("age-scales", caption, data, display_table.rename(columns={"task": "Task"}))
