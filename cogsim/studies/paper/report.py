"""Paper report: the published figures and values, compared with a cohort's."""

from typing import Any

import numpy as np
import pandas as pd

from cogsim.analysis import methods
from cogsim.analysis.comparison import compare_parts
from cogsim.analysis.estimates import Analysis
from cogsim.analysis.parts import Report, Section, Table
from cogsim.analysis.stats.intervals import select, split, summarise
from cogsim.analysis.tables import estimate_table
from cogsim.analysis.words import (
    cell_name,
    count,
    format_confidence_level,
    format_number,
    listing,
    percent,
)
from cogsim.store.results import Picture, Results
from cogsim.studies.paper.constants import JUDGED_STATE_COUNT
from cogsim.studies.paper.figures import BETA, TAU, build_acceptance_figure, build_numbered_figures

TITLE = "Nobandegani and Shultz (2017), over a cohort"
# From the paper's text and captions. Fig. 2's rates are printed only inside its panels.
PUBLISHED_LAYER_COUNTS = {"xor": 6, "two-spirals": 14}
PUBLISHED_ACCEPTANCE_PERCENT = {"3": 65.13, "3*": 65.13, "5a": 40.69, "5b": 40.28, "6": 39.82}
MIN_EVEN_BALANCE = 0.4
"""A chain explores evenly if the less visited quadrant has at least this fraction of states."""

ASSUMPTION_PARAGRAPHS = (
    "Edges. The paper's target cannot be normalised without bounds, and it gives none. Here the "
    "target is flat on the task's box, [0, 1]² or [-6.5, 6.5]², and a proposal outside the box "
    "counts as a rejection. Panel 3* repeats Fig. 3 on [0.1, 1]², which the patterns span.",
    'Starts. Algorithm 1 picks its start "arbitrarily". Here it is uniform on the box.',
    f"Settings. The text gives no {BETA} for Fig. 2a, and neither {TAU} nor {BETA} for Fig. 6. "
    f"Here Fig. 2a has the {BETA} of Fig. 2b, and Fig. 6 has the settings of Fig. 3. In Fig. 6 the "
    "chain moves x1 and x2 follows, so the prior is uniform in x1, and not along the curve.",
    "Growth. The paper gives no settings for cascade-correlation. Those used here are listed "
    "with the other settings below, where the generator, trials and measures play no part.",
)


def build_report(results: Results) -> Report:
    """Report Figures 1 to 6, and each published value against the cohort's."""
    analysis, chains = Analysis(results), results.table("chains")
    comparison = _compare_with_published_values(analysis)
    # In a sweep, figures and findings cover each task's first cell, and tables cover all cells.
    pictures: dict[str, Picture] = {}
    for picture in results.pictures:
        pictures.setdefault(str(picture.arrays["problem"]), picture)
    first_cells = [split(rows, results.cells)[0] for _, rows in split(chains, "task")]
    first_cell_chains = pd.concat(rows for _, rows in first_cells)
    first_cell_comparison = pd.concat(select(comparison, **cell) for cell, _ in first_cells)
    measure_labels = {
        "acceptance": "the acceptance rate",
        "stuck": "the share stuck",
        "validity": "validity",
    }
    part_comparison = compare_parts(
        analysis, select(chains, sampler="paper"), measure_labels, "over all panels"
    )
    findings = [
        *_describe_agreement_with_paper(first_cell_comparison, analysis.alpha),
        _describe_stuck_chains(first_cell_chains),
        _describe_quadrant_balance(first_cell_chains),
        *part_comparison.findings,
    ]
    if results.factors:
        names = listing(cell_name(cell) for cell, _ in first_cells)
        findings.insert(
            0,
            f"The figures, and the findings that name no cell, are of {names}. "
            "Tables have all cells.",
        )

    figures = {
        key: figure
        for picture in pictures.values()
        for key, figure in build_numbered_figures(picture).items()
    }
    published = select(
        first_cell_chains,
        sampler="paper",
        panel=[panel for panel in PUBLISHED_ACCEPTANCE_PERCENT if "*" not in panel],
    )
    selection_note = (
        f"{results.picture_rule} Each panel shows its first chain that is not stuck, if any."
    )
    sections = [
        Section("Published numbers", _build_published_comparison_table(analysis, comparison)),
        Section("The six figures", selection_note, *(figures[key] for key in sorted(figures))),
        Section(
            "Stuck chains",
            build_acceptance_figure(published, PUBLISHED_ACCEPTANCE_PERCENT),
            _build_sampler_table(analysis),
        ),
        *part_comparison.sections,
        Section("Where the paper is silent", *ASSUMPTION_PARAGRAPHS),
    ]
    procedure = (
        "Each subject ran independent chains of Algorithm 1 for each of the paper's panels, with "
        "its settings and no burn-in. A chain was stuck if it stayed on one item for half of its "
        f"steps in a row. Validity and balance were taken on {JUDGED_STATE_COUNT:,} evenly spaced "
        "states of a chain. Intervals are t intervals over subjects, whose chains were averaged "
        "first."
    )
    cohort_text = methods.describe_subjects(
        results, generator_override={"name": "mala", "algorithm": "paper"}
    )
    return Report(
        TITLE, [sentence for sentence in findings if sentence], sections, [cohort_text, procedure]
    )


def _compare_with_published_values(analysis: Analysis) -> pd.DataFrame:
    """Return one row per cell and published value, with the cohort's estimate."""
    results, alpha, rows = analysis.results, analysis.alpha, []

    def append_summary_row(cell: dict[str, Any], frame: pd.DataFrame, **extra_columns: Any) -> None:
        summary = summarise(frame, "value", alpha=alpha).to_dict("records") or [{"n": 0}]
        lower_quantile, median, upper_quantile = frame["value"].quantile(
            [alpha / 2, 0.5, 1 - alpha / 2]
        )
        spread = {"median": median, "single_low": lower_quantile, "single_high": upper_quantile}
        rows.append(cell | extra_columns | summary[0] | spread)

    for cell, chains in split(select(results.table("chains"), sampler="paper"), results.cells):
        problem = "xor" if (chains["panel"] == "3").any() else "two-spirals"
        subjects = select(results.subjects, **cell)
        layers = subjects.assign(value=subjects["depth"])
        append_summary_row(
            cell,
            layers,
            quantity="Hidden layers",
            panel="",
            published=PUBLISHED_LAYER_COUNTS[problem],
        )
        for key, panel_chains in split(chains.assign(value=100 * chains["acceptance"]), "panel"):
            append_summary_row(
                cell,
                select(panel_chains, stuck=False),
                quantity=f"Fig. {key['panel']}, acceptance (%)",
                panel=key["panel"],
                published=PUBLISHED_ACCEPTANCE_PERCENT.get(key["panel"], np.nan),
                stuck=panel_chains["stuck"].mean(),
            )
    return pd.DataFrame(rows).drop(columns="measure")


def _build_published_comparison_table(analysis: Analysis, comparison: pd.DataFrame) -> Table | None:
    confidence_level = format_confidence_level(analysis.alpha)
    records = comparison.to_dict("records")
    rows = comparison.assign(
        published=[format_number(row["published"], 2 if row["panel"] else 0) for row in records],
        median=[format_number(median, 1) for median in comparison["median"]],
        central=[
            f"{format_number(row['single_low'], 1)} to {format_number(row['single_high'], 1)}"
            for row in records
        ],
        stuck=comparison["stuck"].map(percent),
    )
    columns = {
        "quantity": "Quantity",
        "published": "Paper",
        "mean": f"Mean [{confidence_level} CI]",
    }
    columns |= {"median": "Median", "central": f"Central {confidence_level}", "stuck": "Stuck"}
    caption = (
        "Each published number beside the cohort's. Acceptance is of chains that are not stuck. "
        "The paper's number is of one network or one chain, so compare it with the central range "
        "of single ones; the interval is of the mean. The paper's text gives no rates for Fig. 2. "
        "Panel 3* is Fig. 3 on the box [0.1, 1]²."
    )
    return estimate_table(
        analysis, "published", caption, rows, columns, decimals=1, data=comparison, folded=False
    )


def _describe_agreement_with_paper(comparison: pd.DataFrame, alpha: float) -> list[str]:
    comparable = comparison.dropna(subset=["published", "mean"])
    rows = comparable[comparable["panel"] != "3*"].to_dict("records")

    def format_quantity_name(row: dict[str, Any]) -> str:
        return f"Fig. {row['panel']}" if row["panel"] else f"hidden layers on {row['task']}"

    rates = [
        f"{format_number(row['median'], 1)}% for {format_quantity_name(row)} (paper "
        f"{row['published']:g}%)"
        for row in sorted(rows, key=format_quantity_name)
        if row["panel"]
    ]
    sentences = [f"Median acceptance, in chains that were not stuck, was {listing(rates)}."]
    sentences = sentences if rates else []
    tested = [row for row in rows if row["n"] > 1]
    if not tested:
        return sentences
    outside = [
        row for row in tested if not row["single_low"] <= row["published"] <= row["single_high"]
    ]
    text = (
        f"The central {format_confidence_level(alpha)} of our single networks or chains held "
        f"{len(tested) - len(outside)} of the {count(len(tested), 'published number')}."
    )
    if outside:
        text += f" It missed {listing(map(format_quantity_name, outside))}."
    sentences.append(text)
    discrepancies = [
        f"{format_quantity_name(row)} ({format_number(row['mean'], 1)} against "
        f"{row['published']:g})"
        for row in tested
        if not row["low"] <= row["published"] <= row["high"]
    ]
    if discrepancies:
        text = f"The interval of our mean excluded the paper's number for {listing(discrepancies)}."
        for row in select(comparable, panel="3*").to_dict("records"):
            text += (
                f" On the box [0.1, 1]², the mean for Fig. 3 was {format_number(row['mean'], 1)}."
            )
        sentences.append(text)
    return sentences


def _describe_stuck_chains(chains: pd.DataFrame) -> str:
    paper, default = (select(chains, sampler=name) for name in ("paper", "default"))
    stuck_phrases = [
        f"{percent(rows['stuck'].mean())} of {count(len(rows), 'chain')} for Fig. {key['panel']}"
        for key, rows in split(
            select(paper, panel=["2c", "3", "5a", "5b", "6"]).sort_values("panel"), "panel"
        )
    ]
    return (
        f"The paper's sampler got stuck in {listing(stuck_phrases)}. The default sampler, which "
        f"caps the drift, got stuck in {default['stuck'].sum():,} of {len(default):,} on the same "
        "unconstrained targets."
    )


def _describe_quadrant_balance(chains: pd.DataFrame) -> str:
    paper, default = (select(chains, panel="2c", sampler=name) for name in ("paper", "default"))
    unstuck = select(paper, stuck=False)
    if unstuck.empty:
        return ""
    return (
        'For Fig. 2c the paper reports "virtually all" samples in the desired regions, which are '
        '"almost evenly explored". In our chains that were not stuck, '
        f"{percent(unstuck['own_validity'].mean())} of states were positive by the network's own "
        f"answer, and {percent((unstuck['balance'] >= MIN_EVEN_BALANCE).mean())} of chains gave "
        f"each quadrant at least {percent(MIN_EVEN_BALANCE)} of their valid states (default "
        f"sampler: {percent((default['balance'] >= MIN_EVEN_BALANCE).mean())})."
    )


def _build_sampler_table(analysis: Analysis) -> Table | None:
    labels = {
        "stuck": "Stuck",
        "own_validity": "Valid by the network",
        "validity": "Valid by the rule",
        "balance": "Balance",
    }
    data = analysis.summary(analysis.results.table("chains"), list(labels), "panel", "sampler")
    caption = (
        f"All chains, stuck ones included: mean shares with {analysis.intervals}. "
        f"The default sampler has the same {BETA}, steps and target. Balance is the share of valid "
        "states in the less visited quadrant, and is at most 0.5."
    )
    columns = {"panel": "Fig.", "sampler": "Sampler"}
    return estimate_table(
        analysis, "samplers", caption, data, columns, across=labels, decimals=3, folded=False
    )
