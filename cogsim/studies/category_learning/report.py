"""Category-learning report: each model's fit to human errors, and its transfer responses."""

import pandas as pd
from scipy.stats import binom

from cogsim.analysis.parts import Report, Section, Table
from cogsim.analysis.plots.facets import Band, XAxis, assign_line_styles, facet_figure
from cogsim.analysis.stats.intervals import select, split, summarise
from cogsim.analysis.words import (
    cell_name,
    count,
    format_confidence_level,
    format_number,
    interval,
    join_nonempty,
    listing,
    percent,
)
from cogsim.store.results import Results
from cogsim.studies.category_learning import human_data
from cogsim.studies.category_learning.shepard import ShepardTypeComparison

MAX_FINDINGS = 4
"""The maximum number of tasks with a finding about errors. The table covers all tasks."""


def build_report(results: Results) -> Report:
    """Report each model's learning curves and transfer, with human data where available."""
    alpha = results.spec["analysis"]["alpha"]
    scores, findings, sections = _read_table_with_model_variants(results, "scores"), [], []

    shepard_scores = select(scores, task=list(human_data.SHEPARD_TYPES), like_people=True)
    if shepard_scores["task"].nunique() == len(human_data.SHEPARD_TYPES):
        shepard_comparison = ShepardTypeComparison(shepard_scores, alpha)
        findings += shepard_comparison.describe_findings()
        sections.append(shepard_comparison.build_section())
        scores = scores.drop(shepard_scores.index)
    if len(scores):
        findings += _describe_final_errors(scores)
        sections.append(_build_learning_section(scores, alpha))
    if "transfer" in results.tables:
        transfer = _read_table_with_model_variants(results, "transfer")
        quadrant = select(
            transfer,
            task=human_data.PARTIAL_XOR_TASK,
            like_people=True,
            category=human_data.FAR_CATEGORY,
        )
        if len(quadrant):
            finding, table = _summarize_extrapolation(quadrant, alpha)
            findings.append(finding)
            sections.append(Section("Extrapolation on partial XOR", table))
        sections.append(Section("Transfer items", _build_transfer_table(transfer, alpha)))
    return Report("Learning categories", findings, sections, _describe_methods(results))


def _read_table_with_model_variants(results: Results, table_name: str) -> pd.DataFrame:
    """Read `table_name`, and append the values of any swept settings to each model's name."""
    keys = [*results.cells, "subject"]
    rows = results.table(table_name).merge(results.subjects[[*keys, "like_people"]], on=keys)
    cells = rows[["model", *results.factors]].rename(columns={"model": "task"})
    unique_cells = cells.drop_duplicates()
    labeled_cells = unique_cells.assign(
        model=[cell_name(cell) for cell in unique_cells.to_dict("records")]
    )
    return rows.assign(model=cells.merge(labeled_cells, how="left")["model"].to_numpy())


def _select_last_block(scores: pd.DataFrame) -> pd.DataFrame:
    last_block = scores.groupby(["task", "model"])["block"].transform("max")
    return scores[scores["block"] == last_block]


def _describe_final_errors(scores: pd.DataFrame) -> list[str]:
    findings = []
    for cell, rows in split(_select_last_block(scores), "task")[:MAX_FINDINGS]:
        means = rows.groupby("model", sort=False)["error"].mean().sort_values(kind="stable")
        errors = [f"{format_number(error, 3)} for {model}" for model, error in means.items()]
        findings.append(f"On {cell['task']}, error in the last block was {listing(errors)}.")
    return findings


def _build_learning_section(scores: pd.DataFrame, alpha: float) -> Section:
    curves = summarise(scores, "error", ["task", "model", "block"], alpha=alpha)
    rows = curves.assign(panel=curves["task"], line=curves["model"], x=curves["block"])
    interval_text = f"with {format_confidence_level(alpha)} intervals over simulated subjects"
    figure = facet_figure(
        "learning",
        f"Error by block, {interval_text}.",
        [Band("Probability of error", rows, covers=[0, 0.5])],
        assign_line_styles({model: model for model in rows["model"].unique()}),
        XAxis("Block"),
        across=3,
    )
    overall = summarise(scores, "error", ["task", "model"], alpha=alpha)
    last_block = summarise(_select_last_block(scores), "error", ["task", "model"], alpha=alpha)
    display_table = pd.DataFrame(
        {
            "Task": overall["task"],
            "Model": overall["model"],
            "All blocks": _format_intervals(overall),
            "Last block": _format_intervals(last_block),
        }
    )
    data = pd.concat(
        [overall.assign(blocks="all"), last_block.assign(blocks="last")], ignore_index=True
    )
    return Section(
        "Learning", figure, Table("learning", f"Mean error, {interval_text}.", data, display_table)
    )


def _format_intervals(rows: pd.DataFrame, decimals: int = 3) -> list[str]:
    estimates = rows[["mean", "low", "high"]].to_numpy()
    return [interval(mean, low, high, decimals) for mean, low, high in estimates]


def _summarize_extrapolation(quadrant_responses: pd.DataFrame, alpha: float) -> tuple[str, Table]:
    """Report how many subjects assign the untrained quadrant to the far category.

    Subjects are counted both by their sampled responses and by their most probable ones.
    """
    subjects = (
        quadrant_responses.assign(preferred=quadrant_responses["probability"] > 0.5)
        .groupby(["model", "subject"], sort=False, as_index=False)
        .agg({"probability": "mean", "chosen": "sum", "preferred": "sum"})
    )
    for column in ("chosen", "preferred"):
        subjects[column] = subjects[column] >= human_data.MIN_EXTRAPOLATED_ITEMS
    headings = {
        "chosen": "Share who extrapolated",
        "preferred": "Share who would without noise",
        "probability": f"Mean probability of {human_data.FAR_CATEGORY}",
    }
    rows = summarise(subjects, list(headings), "model", alpha=alpha)
    by_measure = {measure: select(rows, measure=measure) for measure in headings}
    display_columns = {"Model": list(by_measure["chosen"]["model"])}
    display_columns |= {
        headings[measure]: _format_intervals(measure_rows, 2)
        for measure, measure_rows in by_measure.items()
    }

    item_count = len(human_data.UNTRAINED_QUADRANT)
    sampled, preferred = (
        by_measure[measure].set_index("model") for measure in ("chosen", "preferred")
    )
    sampled_percentages = [
        f"{percent(fraction)} for {model}" for model, fraction in sampled["mean"].items()
    ]
    noiseless_percentages = [
        f"{percent(fraction)} for {model}"
        for model, fraction in preferred["mean"].items()
        if fraction
    ]
    without_noise = "no simulated subject did"
    if noiseless_percentages:
        remainder_text = (
            ", and none for the rest"
            if len(noiseless_percentages) < len(sampled_percentages)
            else ""
        )
        without_noise = f"it was {listing(noiseless_percentages)}{remainder_text}"
    finding = (
        f"On partial XOR, {human_data.EXTRAPOLATOR_COUNT} of {human_data.XOR_PARTICIPANT_COUNT} "
        f"people ({percent(human_data.EXTRAPOLATOR_COUNT / human_data.XOR_PARTICIPANT_COUNT)}) "
        f"extrapolated: they gave {human_data.MIN_EXTRAPOLATED_ITEMS} or more of the {item_count} "
        f"untrained items to the far category. That share was {listing(sampled_percentages)}. "
        "Guessing alone gives "
        f"{percent(binom.sf(human_data.MIN_EXTRAPOLATED_ITEMS - 1, item_count, 0.5))}. Counting "
        f"each item's likelier response in place of a drawn one, {without_noise}."
    )
    caption = (
        f"Simulated subjects who gave {human_data.MIN_EXTRAPOLATED_ITEMS} or more of the "
        f"{item_count} items in the untrained quadrant to the far category, "
        f"{human_data.FAR_CATEGORY}, with {format_confidence_level(alpha)} intervals. Without "
        "noise, each item gets its likelier response."
    )
    return finding, Table("extrapolation", caption, rows, pd.DataFrame(display_columns))


def _build_transfer_table(transfer_responses: pd.DataFrame, alpha: float) -> Table:
    keys = ["task", "item", "stimulus", "category"]
    rows = summarise(transfer_responses, "probability", [*keys, "model"], alpha=alpha)
    wide = rows.pivot_table("mean", keys, "model", sort=False)
    formatted = wide.map(
        lambda probability: format_number(probability, 2), na_action="ignore"
    ).fillna("")
    formatted.index.names = [key.capitalize() for key in keys]
    caption = "The mean probability of each response to each transfer item, after training."
    display_table = formatted.rename_axis(columns=None).reset_index(allow_duplicates=True)
    return Table("transfer", caption, rows, display_table)


def _describe_methods(results: Results) -> list[str]:
    spec = results.spec
    trial_counts = results.subjects.groupby("task", sort=False)["trials"].unique()
    lengths = [
        f"{task} ({listing(task_trial_counts, 'or')} trials)"
        for task, task_trial_counts in trial_counts.items()
    ]
    design_text = (
        f"We simulated {count(spec['subjects'], 'subject')} of each model "
        f"({listing(results.scores['model'].unique())}) on {listing(lengths)}, from seed "
        f"{spec['seed']}. Each block showed the stimuli in a new random order, which was the same "
        "for every model. A model answered each trial before its feedback, and its error was the "
        "probability of a wrong response. Transfer items followed training, with no feedback."
    )
    models_text = (
        "Every model chose by a softmax of its evidence, with a share of lapses. The exemplar, "
        "prototype and ALCOVE models learn from each trial as it comes. Networks learn in epochs "
        "that rehearse all the earlier trials. The table of settings gives each model's values "
        "under protocol.values; those under learner, generator and trials played no part."
    )
    fitting_text = ""
    if results.scores["fitted_values"].any():
        fitting_text = (
            "Fitted values minimised the squared error from the means of Nosofsky et al. (1994) on "
            "Shepard's six types, and were not fitted again to any other task. The intervals "
            "cover the sampling of simulated subjects, and not that of the people."
        )
    return [design_text, join_nonempty(models_text, fitting_text)]
