"""The comparison of subjects' generated examples with their judgments, at each age."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cogsim.analysis.estimates import Cell
from cogsim.analysis.longitudinal.cohorts import Claim, Cohorts
from cogsim.analysis.longitudinal.figures import build_age_axis
from cogsim.analysis.methods import format_trial_length
from cogsim.analysis.parts import Figure, Section, Table
from cogsim.analysis.plots.facets import Band, assign_line_styles, facet_figure
from cogsim.analysis.plots.style import (
    BLUE,
    GREY,
    INK,
    VERMILION,
)
from cogsim.analysis.stats.effects import paired_differences
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.stats.status import LESS, MORE
from cogsim.analysis.tables import LESION_HEADINGS, estimate_table
from cogsim.analysis.words import cell_name, count, format_number, listing, percent
from cogsim.tasks.children.examples import LAPSE_RATE

_LINE_STYLES: dict[str, dict[str, Any]] = {
    "judged": {"label": "Problems judged to be of the category", "color": BLUE},
    "imagined": {"label": "Imagined examples", "color": VERMILION},
    "exact": {"label": "Exact draws from Eq. 1", "color": INK, "linestyle": ":", "marker": ""},
}
PREDICTION_CAVEAT = (
    "These predictions have not been compared with any data. They are for children who build or "
    "draw examples with the same few values to choose from. One network underlies both judging and "
    "imagining here, and Eq. 1 favours the cases of which it is surest. That alone can make "
    "examples both truer and easier than the problems that a subject accepts. How far it does "
    "depends on beta, which was not fitted to children: a low beta can turn a lead into a lag. The "
    "comparison of hard cases was chosen after looking."
)


class ImaginationAnalysis:
    """The analysis of a run's table "imagining".

    `rules` maps each diagnosis to its label. `mature_rules` are those of a mature subject.
    """

    def __init__(self, cohorts: Cohorts, rules: Mapping[str, str], mature_rules: list[str]) -> None:
        self.cohorts, self.rules = cohorts, {**rules, "none": "No rule"}
        table = cohorts.results.table("imagining")
        diagnoses = table["diagnosis"].astype(object).fillna("none")
        self.table = table.assign(
            mature=diagnoses.isin(mature_rules),
            **{f"is_{rule}": diagnoses == rule for rule in self.rules},
        )

    def subtract_source_scores(self, baseline_source: str, measures: list[str]) -> pd.DataFrame:
        """Subtract the scores of `baseline_source` from the imagined ones, by subject and epoch."""
        rows = select(self.table, source=["imagined", baseline_source])
        group_columns = [*self.cohorts.results.cells, "epoch"]
        return paired_differences(
            rows, measures, "source", {"source": baseline_source}, group_columns
        )

    def compare_examples_with_judgments(self, cell: Cell, column: str) -> tuple[str, str]:
        """Return the status of examples minus judgments on `column`, and the values as text."""
        differences = select(self.subtract_source_scores("judged", [column]), **cell).dropna(
            subset=column
        )
        row = self.cohorts.mean(differences, column, cell)
        paired = select(self.table, **cell).merge(differences[["subject", "epoch"]])
        imagined, judged = (
            format_number(self.cohorts.mean(select(paired, source=source), column, cell)["mean"], 2)
            for source in ("imagined", "judged")
        )
        return row["status"], (
            f"{imagined} in examples and {judged} in judgments, a difference of "
            f"{self.cohorts.estimate(differences, column, cell)}"
        )

    def build_lag_claims(
        self, cell: Cell, mature_rule_label: str, hard_case_column: str, hard_case_label: str
    ) -> list[Claim]:
        """Build two claims that imagining lags judging: in the mature rule, and in hard cases."""
        (status, rule_text), (_, validity_text) = (
            self.compare_examples_with_judgments(cell, "mature"),
            self.compare_examples_with_judgments(cell, "validity"),
        )
        verbs = {MORE: "ran ahead of", LESS: "lagged behind"}
        verdict = verbs.get(status, "were not shown to differ from")
        text = (
            f"examples {verdict} judgments in showing {mature_rule_label}. The share of visits "
            f"that showed it was {rule_text}. The share of problems that were truly in the "
            f"category was {validity_text}."
        )
        hard_case_status, hard_case_text = self.compare_examples_with_judgments(
            cell, hard_case_column
        )
        verdict = {MORE: "favoured", LESS: "avoided"}.get(
            hard_case_status, "were not shown to avoid"
        )
        avoidance_text = (
            f"examples {verdict} the hard cases. "
            f"The share of {hard_case_label} was {hard_case_text}."
        )
        return [
            Claim(
                f"a lag in imagining by {mature_rule_label}",
                self.cohorts.say(cell, text),
                status == LESS,
                cell,
            ),
            Claim(
                "a lag in imagining hard cases",
                self.cohorts.say(cell, avoidance_text),
                hard_case_status == LESS,
                cell,
            ),
        ]

    def describe_validity_prediction(self, cell: Cell) -> str:
        """Predict the validity of children's examples and of their judgments."""
        imagined, judged = (
            self.format_mean_percentage(select(self.table, source=source), "validity", cell)
            for source in ("imagined", "judged")
        )
        text = (
            f"over these ages, {imagined} of a child's examples should truly be what was asked "
            f"for, against {judged} of the problems that the child judges to be so."
        )
        return self.cohorts.say(cell, text)

    def format_mean_percentage(self, visit_rows: pd.DataFrame, column: str, cell: Cell) -> str:
        """Format the mean of `column` over `visit_rows` in `cell` as a percentage."""
        return percent(self.cohorts.mean(visit_rows, column, cell)["mean"])

    def describe_generator_accuracy(self, cell: Cell, feature_labels: Mapping[str, str]) -> str:
        """Describe how closely the generated examples match exact samples from Eq. 1."""
        cohorts, differences = (
            self.cohorts,
            select(self.subtract_source_scores("exact", [*feature_labels, "misfit"]), **cell),
        )
        means = differences.groupby("epoch")[list(feature_labels)].mean().abs()
        feature = means.max().idxmax()
        text = (
            "the generator was checked against as many independent draws from Eq. 1, worked out on "
            "every problem. Its examples' total variation distance from Eq. 1, less that of the "
            f"draws, was {cohorts.estimate(differences, 'misfit', cell)}. The largest gap between "
            "their cohort means, in any panel at any visit, was "
            f"{format_number(means.max().max(), 3)} "
            f'("{feature_labels[feature]}", epoch {means[feature].idxmax():,}). More steps a trial '
            "narrow such gaps, and more trials lessen their noise."
        )
        return cohorts.say(cell, text)

    def build_sections(
        self,
        feature_labels: Mapping[str, str],
        predictions: list[str],
        *extra_tables: Table | None,
        log_age: bool,
    ) -> list[Section]:
        """Build the sections on imagining, on predictions for children, and on any lesions."""
        sections = [
            Section(
                "Imagining",
                self._build_rule_figure(log_age),
                self._build_feature_figure(feature_labels, log_age),
                *extra_tables,
                *(
                    self.describe_generator_accuracy(cell, feature_labels)
                    for cell in self.cohorts.main
                ),
            ),
            Section(
                "Predictions for children",
                *predictions,
                *map(self.describe_validity_prediction, self.cohorts.main),
                PREDICTION_CAVEAT,
            ),
        ]
        if "lesions" in self.cohorts.results.tables:
            sections.append(Section("Lesions", self._build_lesion_table()))
        return sections

    def _build_cell_bands(self, rows: pd.DataFrame, y_label: str) -> list[Band]:
        main_cells = self.cohorts.main
        labels = (
            [y_label]
            if len(main_cells) == 1
            else [f"{y_label} on\n{cell_name(cell)}" for cell in main_cells]
        )
        return [
            Band(
                text,
                select(rows, **cell).assign(x=lambda cell_rows: cell_rows["epoch"]),
                covers=(0, 1),
            )
            for text, cell in zip(labels, main_cells, strict=True)
        ]

    def _build_rule_figure(self, log_age: bool) -> Figure | None:
        line_styles = assign_line_styles({f"is_{rule}": name for rule, name in self.rules.items()})
        line_styles["is_none"]["color"] = GREY
        titles = {source: _LINE_STYLES[source]["label"] for source in ("judged", "imagined")}
        rows = pd.concat(
            self.cohorts.summary(
                select(self.table, source=source), list(line_styles), "source", "epoch"
            ).assign(panel=title)
            for source, title in titles.items()
        )
        bands = self._build_cell_bands(rows.assign(line=rows["measure"]), "Share of subjects")
        caption = (
            f"The rule behind judgments and behind examples on {self._format_main_cell_names()}, "
            f"by one and the same diagnosis. Bands are {self.cohorts.intervals}."
        )
        return facet_figure("imagined-rules", caption, bands, line_styles, build_age_axis(log_age))

    def _format_main_cell_names(self) -> str:
        return listing(map(cell_name, self.cohorts.main))

    def _build_feature_figure(
        self, feature_labels: Mapping[str, str], log_age: bool
    ) -> Figure | None:
        rows = self.cohorts.summary(self.table, list(feature_labels), "source", "epoch")
        rows = rows.assign(panel=rows["measure"].map(feature_labels), line=rows["source"])
        caption = (
            f"What the examples on {self._format_main_cell_names()} are like, beside the problems "
            f"that the same subjects accept. Bands are {self.cohorts.intervals}."
        )
        bands = self._build_cell_bands(rows, "Share")
        panels_per_row = 3 if len(bands) == 1 else len(feature_labels)
        x_axis = build_age_axis(log_age)
        return facet_figure(
            "imagined-features", caption, bands, _LINE_STYLES, x_axis, across=panels_per_row
        )

    def _build_lesion_table(self) -> Table | None:
        cohorts, abilities = self.cohorts, {"accuracy": "judging", "validity": "imagining"}
        effects = cohorts.contrast(cohorts.results.table("lesions"), list(abilities), by="epoch")
        rows = pd.concat(select(effects, **cell) for cell in cohorts.main)
        rows = rows.assign(ability=rows["measure"].map(abilities))
        columns = {"epoch": "Epoch", **LESION_HEADINGS, "ability": "Ability", "baseline": "Sham"}
        columns |= {"mean": "Change", "status": "Status"}
        caption = (
            "Changes from sham in the accuracy of judgments and the validity of examples, with "
            f"{cohorts.intervals}. Status is by Holm-corrected tests against a margin of "
            f"{cohorts.margin:g}. A lesion outside the learner cannot alter judging."
        )
        return estimate_table(
            cohorts, "lesions", caption, rows, columns, decimals=3, data=effects, folded=False
        )

    def describe_method(self) -> str:
        """Describe how examples were generated, and how a rule was diagnosed from them."""
        results = self.cohorts.results
        trials = results.spec["trials"]
        return (
            f"At each visit a subject imagined {count(trials['count'], 'example')} of each "
            f"category, each after {format_trial_length(results)} from a random legal problem, "
            "with the category's own target vector in Eq. 1. Its rule was the one under which the "
            "examples were likeliest, if a rule's follower draws evenly from the problems that the "
            f"rule puts in the category, and at random in {percent(LAPSE_RATE)} of draws. No rule "
            "was assigned if none beat guessing. The same diagnosis was applied to all of the "
            "problems that the subject judged to be of each category."
        )
