"""Development report: generation compared with recognition over the stages of growth."""

import pandas as pd

from cogsim.analysis import methods
from cogsim.analysis.comparison import compare_parts
from cogsim.analysis.estimates import Analysis, Cell
from cogsim.analysis.parts import Figure, Report, Section, Table
from cogsim.analysis.plots.facets import Band, assign_line_styles, facet_figure
from cogsim.analysis.stats.effects import find_measures_outside_unit_range
from cogsim.analysis.stats.intervals import group_in_order, select
from cogsim.analysis.stats.models import mixed_model
from cogsim.analysis.stats.status import (
    IMPAIRED,
    LESS,
    MORE,
    NO_JUDGE,
    NOT_IMPAIRED,
    NOTHING_TO_REMOVE,
)
from cogsim.analysis.tables import LESION_HEADINGS, estimate_table, format_cell_names
from cogsim.analysis.words import (
    cell_name,
    count,
    estimate,
    format_confidence_level,
    format_number,
    format_p_value_cell,
    interval,
    join_nonempty,
    listing,
    to_sentence_case,
)
from cogsim.store.results import Results
from cogsim.studies.development import figures

TITLE = "How does imagining develop, compared with recognising?"
HEADLINE_MEASURES = ("accuracy", "validity", "accuracy_new", "coverage", "novelty")
MAX_PICTURES = 4
SPIRAL_CAVEAT = (
    "On the spirals, the true rule gives all that lies outside the outermost turn to the nearest "
    "arm. So a straight boundary can beat chance on validity and on new items, while it stays at "
    "chance on the trained ones."
)


class DevelopmentAnalysis(Analysis):
    """A run's scores by stage."""

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.sham = select(self.scores, lesion="none")
        unbounded_measures = find_measures_outside_unit_range(self.sham, self.measures)
        unit_range_measures = [name for name in self.measures if name not in unbounded_measures]
        self.headline_measures = [
            name for name in HEADLINE_MEASURES if name in unit_range_measures
        ] or unit_range_measures[: len(HEADLINE_MEASURES)]
        """The measures that the figures and findings cover. All range from 0 to 1."""
        self.line_styles = assign_line_styles(
            {name: self.format_heading(name) for name in self.headline_measures}
        )
        self.sham_by_cell = self.by_cell(self.sham)

    def format_heading(self, measure: str) -> str:
        """Return the label of `measure` for a legend or a table."""
        return to_sentence_case(self.label(measure))

    def has_scores(self, cell: Cell, measure: str) -> bool:
        """Return whether `cell` has scores on `measure`, from a reliable judge."""
        return self.is_judged(cell, measure) and select(self.sham, **cell)[measure].count() > 0

    def select_first_and_last_stages(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return each subject's row for its first stage, and its row for its last."""
        subjects = group_in_order(
            rows.sort_values("stage", kind="stable"), [*self.cells, "subject"]
        )
        return subjects.head(1).sort_index(), subjects.tail(1).sort_index()


def build_report(results: Results) -> Report:
    """Report scores by stage, their trends, one subject's growth, and any lesions."""
    analysis = DevelopmentAnalysis(results)
    part_comparison = compare_parts(
        analysis,
        analysis.select_first_and_last_stages(analysis.sham)[1],
        analysis.headline_measures,
        "in grown subjects",
    )
    findings = [
        _describe_developmental_change(analysis, cell, rows) for cell, rows in analysis.sham_by_cell
    ]
    findings += [
        *part_comparison.findings,
        analysis.omitted(analysis.sham, "Sentences, curves and trends cover"),
    ]
    sections = []
    if analysis.measures:
        score_blocks = (
            _build_stage_score_figure(analysis),
            _build_trend_table(analysis),
            _build_stage_table(analysis),
        )
        spiral_note = SPIRAL_CAVEAT if "two-spirals" in set(analysis.sham["task"]) else ""
        sections.append(Section("Scores by stage", spiral_note, *score_blocks))
    sections += part_comparison.sections
    for index, picture in enumerate(results.pictures[:MAX_PICTURES]):
        subject_scores = select(analysis.sham, **picture.cell, subject=picture.subject)
        subject_figures = figures.build_subject_figures(
            picture, subject_scores, analysis.line_styles
        )
        selection_note = "" if index else results.picture_rule
        sections.append(
            Section(f"One subject on {cell_name(picture.cell)}", selection_note, *subject_figures)
        )
    has_lesions = len(analysis.sham) < len(results.scores)
    if analysis.headline_measures and has_lesions:
        sentence, section = _summarize_lesion_effects(analysis)
        findings.append(sentence)
        sections.append(section)

    notes = _describe_stage_definitions(results)
    if has_lesions:
        notes.append(
            "A lesion was made at a stage and tested there, and did not alter later growth."
        )
    procedure = (
        "Each subject was tested at every stage, on the same items and with the same random "
        f"numbers. {' '.join(notes)} Trends are from linear mixed models with a random intercept "
        "and slope for each subject, fitted by REML. Intervals are over subjects, and are not "
        "adjusted for their number."
    )
    paragraphs = (
        methods.describe_subjects(results),
        procedure,
        methods.describe_lesions(results),
        methods.describe_measures(results),
        methods.describe_statistical_tests(results) if has_lesions else "",
    )
    return Report(
        TITLE, [text for text in findings if text], sections, [text for text in paragraphs if text]
    )


def _describe_stage_definitions(results: Results) -> list[str]:
    """Define a stage for each learner and subject kind in `results`."""
    learners, notes = methods.list_learner_names(results), []
    if "cascade" in learners:
        notes.append("A cascade's stage is the end of an output phase, so stage k has k recruits.")
    if others := [name for name in learners if name != "cascade"]:
        notes.append(
            f"With {listing(others, 'or')}, a stage is a point in training, whose mean epoch is in "
            "the table of stages."
        )
    if "one-module" in results.spec["kind"]:
        notes.append("A one-module subject's stages are fixed points in its training.")
    return notes


def _describe_developmental_change(
    analysis: DevelopmentAnalysis, cell: Cell, rows: pd.DataFrame
) -> str:
    if not (
        measures := [name for name in analysis.headline_measures if analysis.has_scores(cell, name)]
    ):
        return ""
    first_stage, last_stage = analysis.select_first_and_last_stages(rows)
    changes = [
        f"{analysis.label(name)} from {format_number(first_stage[name].mean(), 2)} to "
        f"{format_number(last_stage[name].mean(), 2)}"
        for name in measures
    ]
    text = f"On {cell_name(cell)}, growth took {listing(changes)}."
    if not rows["stage"].any():
        levels = (
            f"{analysis.label(name)} was {format_number(last_stage[name].mean(), 2)}"
            for name in measures
        )
        text = f"On {cell_name(cell)} every subject had just one stage, at which {listing(levels)}."
    accuracy_measures = [name for name in ("accuracy", "accuracy_new") if name in measures]
    if "validity" in measures and accuracy_measures:
        periods = {"Averaged over each subject's stages": rows} if rows["stage"].any() else {}
        for period_label, scores in (periods | {"In grown subjects": last_stage}).items():
            leads = (
                _describe_validity_lead(analysis, cell, scores, name) for name in accuracy_measures
            )
            text += f" {period_label}, validity {listing(leads)}."
    return text


def _describe_validity_lead(
    analysis: DevelopmentAnalysis, cell: Cell, scores: pd.DataFrame, other_measure: str
) -> str:
    lead = analysis.mean(
        scores.assign(lead=scores["validity"] - scores[other_measure]), "lead", cell
    )
    name, alpha = analysis.label(other_measure), analysis.alpha
    if lead["status"] == LESS:
        lag = {"n": lead["n"], "mean": -lead["mean"], "low": -lead["high"], "high": -lead["low"]}
        return f"trailed {name} by {estimate(lag, 3, alpha)}"
    if lead["status"] == MORE:
        return f"led {name} by {estimate(lead, 3, alpha)}"
    return f"was not shown to differ from {name}, with a gap of {estimate(lead, 3, alpha)}"


def _build_stage_score_figure(analysis: DevelopmentAnalysis) -> Figure | None:
    if not analysis.headline_measures:
        return None
    groups = analysis.sham_by_cell
    means = analysis.summary(
        pd.concat(rows for _, rows in groups), analysis.headline_measures, "stage"
    )
    rows = means.assign(
        panel=format_cell_names(means, analysis.cells), line=means["measure"], x=means["stage"]
    )
    caption = (
        f"Means by stage, in bands of their {format_confidence_level(analysis.alpha)} intervals "
        "over subjects."
    )
    if any(group_in_order(cell_rows, "stage").size().nunique() > 1 for _, cell_rows in groups):
        caption += (
            " A subject leaves once it is grown, so the last stages hold only the slowest "
            "learners; n is in brackets."
        )
    caption = join_nonempty(caption, analysis.omitted(analysis.sham))
    bands = [Band("Score", rows, covers=(0, 1))]
    return facet_figure(
        "development", caption, bands, analysis.line_styles, figures.STAGE_AXIS, across=2
    )


def _build_trend_table(analysis: DevelopmentAnalysis) -> Table | None:
    data, display_rows = [], []
    for cell, rows in analysis.sham_by_cell:
        chance = select(analysis.results.table("chance"), **cell)
        for name in (
            measure for measure in analysis.headline_measures if analysis.has_scores(cell, measure)
        ):
            trend = mixed_model(rows, name, alpha=analysis.alpha)
            first_stage, last_stage = (
                analysis.mean(stage_rows, name, cell)
                for stage_rows in analysis.select_first_and_last_stages(rows)
            )
            ends = {"first": first_stage, "grown": last_stage}
            data.append(
                cell
                | trend._asdict()
                | {
                    f"{end}_{key}": row[key]
                    for end, row in ends.items()
                    for key in ("mean", "low", "high")
                }
                | {"chance": chance[name].mean()}
            )
            fit = "converged" if trend.converged else "did not converge"
            display_rows.append(
                {"Task": cell_name(cell), "Measure": analysis.format_heading(name)}
                | {"Guessing": format_number(chance[name].mean(), 2)}
                | {
                    end.title(): interval(row["mean"], row["low"], row["high"], 2)
                    for end, row in ends.items()
                }
                | {"Change a stage": interval(trend.slope, trend.low, trend.high, 4)}
                | {
                    "p": format_p_value_cell(trend.p if trend.converged else float("nan")),
                    "Fit": f"none: {trend.note}" if pd.isna(trend.slope) else fit,
                }
            )
    caption = (
        "Each measure for a subject that guesses, at a subject's first stage and at its last, with "
        f"{format_confidence_level(analysis.alpha)} intervals. The change per stage is a mixed "
        "model's mean slope: a straight-line summary of curves that need not be straight."
    )
    return (
        Table("trends", caption, pd.DataFrame(data), pd.DataFrame(display_rows)) if data else None
    )


def _build_stage_table(analysis: DevelopmentAnalysis) -> Table | None:
    measure_headings = {"epoch": "Epoch"} | {
        name: analysis.format_heading(name) for name in analysis.measures
    }
    rows = analysis.summary(analysis.sham, list(measure_headings), "stage")
    caption = f"Every measure at every stage, with n and {analysis.intervals}."
    columns = {"stage": "Stage", "n": "n"}
    decimals = dict.fromkeys(measure_headings, 2) | {"epoch": 0}
    return estimate_table(
        analysis, "stages", caption, rows, columns, across=measure_headings, decimals=decimals
    )


def _summarize_lesion_effects(analysis: DevelopmentAnalysis) -> tuple[str, Section]:
    scores, primary = analysis.scores, analysis.headline_measures[:2]
    overall = analysis.contrast(scores, analysis.headline_measures)
    by_stage = analysis.contrast(scores, analysis.headline_measures, by="stage")
    tallies = []
    for name in primary:
        status = select(overall, measure=name)["status"]
        text = (
            f"{analysis.label(name)} was impaired in {(status == IMPAIRED).sum()} and spared in "
            f"{status.isin(NOT_IMPAIRED).sum()}"
        )
        if untested_count := (status == NO_JUDGE).sum():
            text += f", and was not tested in {untested_count}, where the judge is near chance"
        if no_unit_count := (status == NOTHING_TO_REMOVE).sum():
            text += f", and there was no hidden unit to remove in {no_unit_count}"
        tallies.append(text)
    conditions = count(len(select(overall, measure=primary[0])), "lesioned condition")
    sentence = to_sentence_case(f"of {conditions}, averaged over stages, {'; '.join(tallies)}.")

    if len(sites := select(overall, by_construction=True)["site"].unique()):
        sentence += f" A lesion of the {listing(sites, 'or')} spares learning by construction."

    def build_effect_table(
        name: str, effects: pd.DataFrame, period_text: str, *group_columns: str
    ) -> Table | None:
        columns = LESION_HEADINGS | {key: key.title() for key in group_columns}
        columns |= {"measure": "Measure", "n": "n", "mean": "Change", "status": "Status"}
        caption = (
            f"The change from sham {period_text}, with {format_confidence_level(analysis.alpha)} "
            f"intervals. A status is against a margin of {analysis.margin:g}, with Holm's "
            "correction."
        )
        return estimate_table(
            analysis, name, caption, effects, columns, decimals=3, folded=bool(group_columns)
        )

    lesion_figures = [
        figures.build_lesion_figure(
            cell_name(cell),
            analysis.summary(rows, primary, "lesion", "severity", "stage"),
            {name: analysis.line_styles[name] for name in primary},
            analysis.intervals,
        )
        for cell, rows in analysis.by_cell(scores, MAX_PICTURES)
        if rows["lesion"].nunique() > 1
    ]
    return sentence, Section(
        "Lesions",
        *lesion_figures,
        build_effect_table("lesions", overall, "averaged over each subject's stages"),
        build_effect_table("lesions-by-stage", by_stage, "at each stage", "stage"),
    )
