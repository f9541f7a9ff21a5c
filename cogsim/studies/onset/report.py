"""Onset report: recovery from a lesion during growth, and its cost."""

import numpy as np
import pandas as pd

from cogsim.analysis import methods
from cogsim.analysis.comparison import compare_parts
from cogsim.analysis.estimates import MAX_NAMED_CELLS
from cogsim.analysis.parts import Figure, Report, Section, Table
from cogsim.analysis.plots.facets import (
    ZERO_REFERENCE_LEVELS,
    Band,
    LineStyles,
    XAxis,
    assign_line_styles,
    facet_figure,
)
from cogsim.analysis.recovery import (
    COST_LABELS,
    LASTING_DEFICIT,
    NO_CLEAR_DEFICIT,
    RECOVERED,
    Recovery,
)
from cogsim.analysis.sentences import (
    NO_LESION_FINDING,
    describe_insufficient_cohort_for_sparing,
    describe_untestable_effects,
    format_status_counts,
)
from cogsim.analysis.stats.effects import DOWNSTREAM_SITES
from cogsim.analysis.stats.intervals import group_in_order, select, split
from cogsim.analysis.stats.status import (
    IMPAIRED,
    LESS,
    MORE,
    NO_JUDGE,
    NOTHING_TO_REMOVE,
    UNDECIDED,
)
from cogsim.analysis.tables import LESION_HEADINGS, TEST_HEADINGS, estimate_table
from cogsim.analysis.words import (
    cell_name,
    count,
    estimate,
    format_confidence_level,
    format_number,
    format_value_range,
    join_nonempty,
    listing,
    percent,
)
from cogsim.store.results import Results

TITLE = "Does it matter when the damage is done?"
_CONDITION_HEADINGS = {"onset": "Onset", **LESION_HEADINGS}
_format_severity = "severity {:g}".format
_OUTCOME_PHRASES = {
    RECOVERED: "recovered from a deficit",
    NO_CLEAR_DEFICIT: "had no clear deficit to recover from",
    LASTING_DEFICIT: "left a lasting deficit",
    NOTHING_TO_REMOVE: "had no hidden unit to remove",
    UNDECIDED: "could not be decided",
}


def build_report(results: Results) -> Report:
    """Report each lesion at each onset, against the sham interrupted at that onset."""
    recovery = Recovery(results)
    if recovery.costs.empty:
        return Report(TITLE, [NO_LESION_FINDING])
    if not recovery.final.primary:
        return Report(TITLE, ["No measure was scored, so there is nothing to judge recovery by."])
    sham = select(recovery.scores, lesion="none")
    part_comparison = compare_parts(
        recovery, sham, list(recovery.final.primary.values()), "under sham"
    )
    sections = [
        Section("Recovery", _build_recovery_figure(recovery), *_build_recovery_tables(recovery)),
        Section("Cost", _build_cost_figure(recovery), *_build_cost_tables(recovery)),
        Section(
            "The interruption",
            _describe_interruption_effect(recovery),
            _build_growth_interruption_table(recovery),
        ),
        *part_comparison.sections,
    ]
    paragraphs = [
        methods.describe_subjects(results),
        _describe_procedure(results),
        methods.describe_lesions(results),
        methods.describe_measures(results),
        methods.describe_statistical_tests(results),
    ]
    return Report(
        TITLE, [*_describe_findings(recovery), *part_comparison.findings], sections, paragraphs
    )


def _describe_findings(recovery: Recovery) -> list[str]:
    if untestable_reason := describe_untestable_effects(
        [recovery.acute.effects, recovery.final.effects, recovery.costs]
    ):
        return [untestable_reason]
    if not select(recovery.scores, lesion="none")["relearnt"].any():
        return [
            "Even under sham, no subject had learnt its task when it stopped growing on. So there "
            "is no level to recover to, and the figures compare subjects that were cut short."
        ]
    return [
        _describe_unjudged_measures(recovery),
        _describe_learner_lesion_outcomes(recovery),
        _describe_recovery_cost(recovery),
        _describe_onset_timing_effect(recovery),
        _describe_downstream_lesion_outcomes(recovery),
        describe_insufficient_cohort_for_sparing(recovery, recovery.final.effects),
    ]


def _describe_unjudged_measures(recovery: Recovery) -> str:
    rows = select(
        recovery.final.effects, measure=list(recovery.final.primary.values()), status=NO_JUDGE
    )
    if rows.empty:
        return ""
    return (
        f"On {listing(rows['task'].unique())} the judge is near chance, so the outcomes there "
        f"leave out {listing(map(recovery.label, rows['measure'].unique()))}."
    )


def _format_primary_measures(recovery: Recovery) -> str:
    return listing(map(recovery.final.label, recovery.final.primary.values()))


def _describe_outcome_counts(outcomes: pd.DataFrame) -> str:
    counts = outcomes["outcome"].value_counts()
    if len(counts) == 1 < len(outcomes):
        return f"all {len(outcomes)} conditions {_OUTCOME_PHRASES[counts.index[0]]}"
    return (
        f"of {count(len(outcomes), 'condition')}, "
        f"{format_status_counts(outcomes['outcome'], _OUTCOME_PHRASES)}"
    )


def _describe_learner_lesion_outcomes(recovery: Recovery) -> str:
    if (rows := select(recovery.outcomes, site="learner")).empty:
        return ""
    text = (
        "Subjects went on growing after damage to the learner. Judged by "
        f"{_format_primary_measures(recovery)}, {_describe_outcome_counts(rows)}."
    )
    if len(lasting := select(rows, outcome=LASTING_DEFICIT)):
        text += f" The deficit lasted after {listing(lasting['lesion'].unique())}."
    effects = select(recovery.final.effects, site="learner", status=IMPAIRED)
    secondary_effects = effects[~effects["measure"].isin(recovery.final.primary.values())]
    if len(secondary_effects):
        labels = listing(map(recovery.final.label, secondary_effects["measure"].unique()))
        text += f" In some conditions there was a lasting loss of {labels}."
    worst = rows.loc[rows["relearnt"].idxmin()]
    if worst["relearnt"] == 1:
        return f"{text} In every condition, every subject went on to learn its task."
    cell = {key: worst[key] for key in recovery.final.cells}
    sham = select(recovery.scores, lesion="none", **cell)["relearnt"].mean()
    return (
        f"{text} In the worst condition {percent(worst['relearnt'])} of subjects went on to learn "
        f"their task, against {percent(sham)} under its sham."
    )


def _describe_recovery_cost(recovery: Recovery) -> str:
    rows = select(recovery.costs, site="learner")
    if (rows := rows[rows["status"] != NOTHING_TO_REMOVE]).empty:
        return ""
    increases = {
        noun: select(rows, measure=name, status=MORE) for name, noun in COST_LABELS.items()
    }
    total = count(len(rows) // len(COST_LABELS), "condition")
    if not any(map(len, increases.values())):
        return (
            f"In none of {total} was further growth shown to take more units or epochs than under "
            "sham."
        )
    sentences = []
    for cell, cell_costs in recovery.by_cell(
        select(rows, measure="further_epochs"), MAX_NAMED_CELLS
    ):
        epochs = cell_costs.loc[cell_costs["mean"].idxmax()]
        keys = {key: epochs[key] for key in recovery.condition_columns}
        units = select(rows, measure="further_units", **keys).iloc[0]
        sentences.append(
            f"On {cell_name(cell)} the costliest lesion was {keys['lesion']} {keys['severity']:g} "
            f"at onset '{keys['onset']}': extra units {estimate(units, 1, recovery.alpha)}, and "
            f"extra epochs {estimate(epochs, 0, recovery.alpha)}."
        )
    if not select(recovery.scores, site="learner")["relearnt"].all():
        sentences.append(
            "Some subjects reached the limit on growth before they had learnt the task, so their "
            "cost is a lower bound."
        )
    return join_nonempty(
        f"Further growth took more units than sham in {len(increases['units'])} of {total}, and "
        f"more epochs in {len(increases['epochs'])}.",
        *sentences,
    )


def _describe_onset_timing_effect(recovery: Recovery) -> str:
    rows = select(recovery.timing, site="learner", measure="further_epochs")
    if rows.empty:
        return ""
    costlier_count, cheaper_count = ((rows["status"] == status).sum() for status in (MORE, LESS))
    text = (
        "Compared with the same lesion at onset "
        f"{listing(map(repr, rows['against'].unique()), 'or')}, a later one cost reliably more "
        f"epochs in {costlier_count or 'none'} of {count(len(rows), 'comparison')}, and fewer in "
        f"{cheaper_count or 'none'}."
    )
    if len(acute := select(recovery.acute.effects, site="learner", measure="accuracy")):
        levels = group_in_order(acute, "onset")[["baseline", "score"]].mean().iloc[[0, -1]]
        drops = [
            f"from {format_number(before, 2)} to {format_number(after, 2)} at '{onset}'"
            for onset, (before, after) in levels.iterrows()
        ]
        text += (
            " The onsets also differ in how much the subject has to lose: on average these "
            f"lesions took accuracy {listing(drops)}."
        )
    return text


def _describe_downstream_lesion_outcomes(recovery: Recovery) -> str:
    if (rows := select(recovery.outcomes, site=DOWNSTREAM_SITES)).empty:
        return ""
    text = (
        f"After damage to the {listing(rows['site'].unique(), 'or')}, "
        f"{_describe_outcome_counts(rows)}."
    )
    if select(recovery.costs, site=DOWNSTREAM_SITES)["identical"].all():
        text += (
            " Growth was the same as sham's, by construction: the generator neither teaches the "
            "learner nor learns, so growth cannot mend it."
        )
    return text


def _describe_interruption_effect(recovery: Recovery) -> str:
    units, epochs = (
        select(recovery.interruption, measure=name)["mean"]
        for name in ("extra_units", "extra_epochs")
    )
    return (
        "A subject that is interrupted keeps its weights and loses its momentum, and goes on with "
        "new random numbers. Against the same subject left alone, sham's mean size changed by "
        f"{format_value_range(units, 1)} units, and its age by {format_value_range(epochs, 0)} "
        "epochs. Every cost above is measured from this sham, so the effect of the interruption is "
        "not counted as an effect of a lesion."
    )


def _build_onset_facet_figure(
    recovery: Recovery, name: str, caption: str, rows: pd.DataFrame, line_styles: LineStyles
) -> Figure | None:
    """Build a figure with one row per cell and `quantity`, and one panel per lesion."""
    onsets = list(recovery.scores["onset"].unique())
    rows = rows.assign(panel=rows["lesion"], x=[onsets.index(onset) for onset in rows["onset"]])
    bands = [
        Band(
            f"{cell_name(cell)}\n{key['quantity']}",
            quantity_rows.drop(columns="quantity"),
            ZERO_REFERENCE_LEVELS,
        )
        for cell, cell_rows in split(rows, recovery.cells)
        for key, quantity_rows in split(cell_rows, "quantity")
    ]
    caption += (
        f" Points are means, and bands {recovery.intervals} over subjects "
        f"(n = {format_value_range(recovery.costs['n'], 0)})."
    )
    return facet_figure(name, caption, bands, line_styles, XAxis("Onset", dict(enumerate(onsets))))


def _build_severity_line_styles(rows: pd.DataFrame) -> dict[str, dict[str, str]]:
    return assign_line_styles(
        {name: name for name in map(_format_severity, np.unique(rows["severity"]))}
    )


def _build_recovery_figure(recovery: Recovery) -> Figure | None:
    battery = recovery.final
    phases = {"at once": recovery.acute, "in the end": battery}
    rows = pd.concat(
        [phase_battery.effects.assign(phase=name) for name, phase_battery in phases.items()]
    )
    rows = select(rows, measure=list(battery.primary.values())).reset_index(drop=True)
    rows["quantity"] = [f"change in {battery.label(measure)}" for measure in rows["measure"]]
    lines = {}
    for name, line in _build_severity_line_styles(rows).items():
        hollow = {"linestyle": "--", "markerfacecolor": "white"}
        for phase, phase_style in zip(phases, (hollow, {}), strict=True):
            lines[f"{name}, {phase}"] = line | phase_style | {"label": f"{name}, {phase}"}
    caption = (
        f"The change in {_format_primary_measures(recovery)} from the sham of the same onset, just "
        "after the lesion (dashed) and after growing on (solid)."
    )
    rows["line"] = rows["severity"].map(_format_severity) + ", " + rows["phase"]
    return _build_onset_facet_figure(recovery, "recovery", caption, rows, lines)


def _build_cost_figure(recovery: Recovery) -> Figure | None:
    rows = recovery.costs
    rows = rows.assign(
        quantity="extra " + rows["measure"].map(COST_LABELS),
        line=rows["severity"].map(_format_severity),
    )
    caption = (
        "The cost of a lesion: the units and epochs that growing on took, less those that it took "
        "in the same subject under sham."
    )
    return _build_onset_facet_figure(
        recovery, "cost", caption, rows, _build_severity_line_styles(rows)
    )


def _build_recovery_tables(recovery: Recovery) -> list[Table | None]:
    outcome_caption = (
        f"Outcomes, by {_format_primary_measures(recovery)}. Recovered: impaired just after the "
        "lesion, and shown to be within the margin of sham, or better, after growing on. Learnt: "
        "the share of subjects that had by then learnt the task."
    )
    headings = _CONDITION_HEADINGS | {"outcome": "Outcome", "relearnt": "Learnt"}
    tables = [estimate_table(recovery, "outcomes", outcome_caption, recovery.outcomes, headings)]
    for name, phase_text, battery in (
        ("acute-effects", "just after the lesion", recovery.acute),
        ("lasting-effects", "after growing on", recovery.final),
    ):
        caption = (
            f"Every measure {phase_text}: lesion less sham, with "
            f"{format_confidence_level(recovery.alpha)} intervals."
        )
        headings = _CONDITION_HEADINGS | {"measure": "Measure"} | TEST_HEADINGS
        tables.append(estimate_table(recovery, name, caption, battery.effects, headings))
    return tables


def _build_cost_tables(recovery: Recovery) -> list[Table | None]:
    headings = _CONDITION_HEADINGS | {"measure": "Cost"} | TEST_HEADINGS
    confidence_level = format_confidence_level(recovery.alpha)
    cost_caption = (
        f"Costs: lesion less sham, with {confidence_level} intervals, tested against zero."
    )
    timing_caption = (
        f"Each cost less the same lesion's at the first onset, with {confidence_level} intervals."
    )
    return [
        estimate_table(recovery, "costs", cost_caption, recovery.costs, headings),
        estimate_table(recovery, "onset-contrasts", timing_caption, recovery.timing, headings),
    ]


def _build_growth_interruption_table(recovery: Recovery) -> Table | None:
    caption = (
        "Sham at each onset: its stage and its age in epochs, the units and epochs that it took "
        "in all beyond those of uninterrupted growth, and the share that learnt the task."
    )
    headings = {"onset": "Onset", "measure": "Measure", "n": "n", "mean": "Mean"}
    return estimate_table(recovery, "interruption", caption, recovery.interruption, headings)


def _describe_procedure(results: Results) -> str:
    onset_spec = results.spec["protocol"]["onsets"]
    onset_labels = dict.fromkeys(
        f"{fraction:g} ('{name}')"
        for onsets in (onset_spec if isinstance(onset_spec, list) else [onset_spec])
        for name, fraction in sorted(onsets.items(), key=lambda onset: onset[1])
    )
    return (
        "Each subject first grew to the end, which fixed its number of stages. It was then taken "
        "back to the stage nearest to each of these shares of that number: "
        f"{listing(onset_labels)}. In a short development two onsets can share a stage. There it "
        "was lesioned, tested, left to grow on with the same items and a fresh allowance of "
        "growth, and tested again. Since growth goes on until the task is learnt, regained "
        "accuracy on the trained items shows only that the allowance was enough. Sham was "
        "interrupted at the same stage and grew on from the same seed. Costs, and the differences "
        "between onsets in cost, were tested against zero by paired t tests. Each table of tests "
        "was corrected on its own."
    )
