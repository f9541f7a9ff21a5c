"""A lesion battery's findings, as sentences computed from its tables."""

import pandas as pd

from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.battery.dissociations import (
    describe_downstream_lesions,
    describe_learner_lesions,
    describe_memory_lesions,
    describe_reverse_dissociations,
    format_lesion_list,
)
from cogsim.analysis.comparison import list_swept_components
from cogsim.analysis.estimates import ABILITIES, MAX_NAMED_CELLS
from cogsim.analysis.sentences import (
    describe_insufficient_cohort_for_sparing,
    describe_tasks_without_usable_judge,
    describe_unit_loss_without_hidden_units,
    describe_untestable_effects,
    format_status_counts,
)
from cogsim.analysis.stats.intervals import group_in_order, select, split
from cogsim.analysis.stats.status import IMPAIRED
from cogsim.analysis.stats.verdicts import (
    BOTH_IMPAIRED,
    DISSOCIATION,
    NEITHER_IMPAIRED,
    REVERSE_DISSOCIATION,
    UNDECIDED,
)
from cogsim.analysis.words import cell_name, count, estimate, join_nonempty, listing, percent

_VERDICT_PHRASES = {
    DISSOCIATION: "impaired imagining and spared learning",
    REVERSE_DISSOCIATION: "did the reverse",
    BOTH_IMPAIRED: "impaired both",
    NEITHER_IMPAIRED: "spared both",
    UNDECIDED: "remained undecided",
}


def build_battery_findings(battery: Battery) -> list[str]:
    """Build the sentences that open a lesion report, in order of importance."""
    if untestable_reason := describe_untestable_effects([battery.effects]):
        return [untestable_reason]
    unusable_judge_text = describe_tasks_without_usable_judge(
        battery, battery.effects, battery.primary.values()
    )
    if not battery.has_verdicts:
        reason = unusable_judge_text
        if missing_abilities := sorted(set(ABILITIES) - set(battery.primary)):
            missing_text = listing(missing_abilities, "or")
            reason = f"No measure of {missing_text} was scored, so there are no verdicts."
        if impairing_lesions := format_lesion_list(
            battery, select(battery.effects, status=IMPAIRED)
        ):
            impairment_text = f"At least one measure was impaired by {impairing_lesions}."
        else:
            impairment_text = "No lesion was shown to impair any measure."
        return [
            sentence
            for sentence in (
                reason,
                describe_unit_loss_without_hidden_units(battery),
                impairment_text,
            )
            if sentence
        ]
    sentences = [
        describe_unsolved_cells(battery),
        unusable_judge_text,
        describe_downstream_lesions(battery),
        describe_memory_lesions(battery),
        describe_learner_lesions(battery),
        describe_reverse_dissociations(battery),
        describe_null_effects(battery),
        describe_unit_loss_without_hidden_units(battery),
        describe_verdict_counts(battery),
        *(
            describe_verdict_agreement(battery, factor)
            for factor in list_swept_components(battery, battery.verdicts)
        ),
    ]
    return [sentence for sentence in sentences if sentence]


def describe_unsolved_cells(battery: Battery) -> str:
    """Warn about the cells in which no subject learnt, where sparing is uninformative."""
    if "solved" not in (subjects := battery.results.subjects):
        return ""
    unsolved_cells = [
        cell for cell, rows in split(subjects, battery.cells) if not rows["solved"].any()
    ]
    if not unsolved_cells:
        return ""
    return (
        f"On {listing(map(cell_name, unsolved_cells), most=MAX_NAMED_CELLS)}, where no subject "
        "learnt, "
        '"spared" below means only that a score did not change.'
    )


def describe_null_effects(battery: Battery) -> str:
    """Describe the lesions that spared both primary measures at every severity."""
    null_effect_groups = [
        rows
        for _, rows in split(battery.verdicts, [*battery.cells, "lesion"])
        if (rows["verdict"] == NEITHER_IMPAIRED).all()
    ]
    if not null_effect_groups:
        return ""
    rows = pd.concat(null_effect_groups)
    text = (
        f"Neither {listing(map(battery.label, battery.primary.values()), 'nor')} was impaired at "
        f"any severity by {format_lesion_list(battery, rows, 'or')}."
    )
    secondary_impairments = select(battery.effects, status=IMPAIRED).merge(
        rows[battery.condition_columns]
    )
    lesions_by_impaired_labels: dict[str, list[str]] = {}
    for key, lesion_effects in split(secondary_impairments, "lesion"):
        labels = listing(map(battery.label, lesion_effects["measure"].unique()))
        lesions_by_impaired_labels.setdefault(labels, []).append(key["lesion"])
    for labels, lesions in lesions_by_impaired_labels.items():
        text += f" In some of those conditions {listing(lesions)} did impair {labels}."
    return text


def describe_verdict_counts(battery: Battery) -> str:
    verdicts = battery.verdicts["verdict"]
    counts_text = format_status_counts(verdicts, _VERDICT_PHRASES, include_zero_counts=True)
    text = f"Of {count(len(verdicts), 'condition')}, {counts_text}."
    if (verdicts == UNDECIDED).mean() > 0.25:
        text += " Undecided does not mean spared: more subjects would settle more."
        return join_nonempty(
            text, describe_insufficient_cohort_for_sparing(battery, battery.effects)
        )
    return text


def describe_verdict_agreement(battery: Battery, factor: str) -> str:
    """Describe whether the verdicts depend on the swept `factor`: "learner" or "generator"."""
    count_phrases = [
        f"{(rows['verdict'] == DISSOCIATION).sum()} of {len(rows)} with {key[factor]}"
        for key, rows in split(battery.verdicts, factor)
    ]
    text = f"By {factor}, the conditions that impaired imagining and spared learning were "
    text += f"{listing(count_phrases)}."
    decided_verdicts = battery.verdicts[battery.verdicts["verdict"] != UNDECIDED]
    other_columns = [key for key in battery.condition_columns if key != factor]
    comparable_conditions = (
        group_in_order(decided_verdicts, other_columns)["verdict"]
        .agg(["size", "nunique"])
        .query("size > 1")
    )
    if comparable_conditions.empty:
        return f"{text} No condition was decided with more than one {factor}."
    condition_count_text = count(len(comparable_conditions), "condition")
    text += f" Of {condition_count_text} decided with more than one {factor}, "
    if (
        differing_conditions := comparable_conditions[
            comparable_conditions["nunique"] > 1
        ].reset_index()
    ).empty:
        return f"{text}none had a verdict that depended on the {factor}."
    return (
        f"{text}{len(differing_conditions)} had a verdict that depended on the {factor}, after "
        f"{listing(differing_conditions['lesion'].unique())}."
    )


def describe_sham_baseline(battery: Battery) -> str:
    """Describe the scores on the primary measures under sham."""
    sentences = []
    for cell, _ in battery.by_cell(battery.means, MAX_NAMED_CELLS):
        score_phrases = [
            f"{battery.label(measure)} was "
            f"{estimate(battery.sham(cell, measure), alpha=battery.alpha)}"
            for measure in battery.primary.values()
            if battery.is_judged(cell, measure)
        ]
        sentences += (
            [f"Under sham on {cell_name(cell)}, {listing(score_phrases)}."] if score_phrases else []
        )
    sham = select(battery.means, lesion="none", measure=list(battery.primary.values()))
    if len(ceiling_measures := sham.loc[(sham["mean"] == 1) & (sham["n"] > 1), "measure"].unique()):
        labels = listing(map(battery.label, ceiling_measures), "or")
        sentences.append(f"Where {labels} is at ceiling, it may hide a mild loss.")
    return join_nonempty(*sentences, battery.omitted(battery.means, "This covers", MAX_NAMED_CELLS))


def describe_site_by_ability_interaction(battery: Battery) -> str:
    """Describe the omnibus test of site x ability in each cell."""
    cell_groups = battery.by_cell(battery.interaction)
    test_sentences = [
        f"On {cell_name(cell)}: {rows['overall'].iloc[0]}." for cell, rows in cell_groups
    ]
    if not test_sentences:
        return "The interaction of site and ability needs lesions at two sites or more."
    return join_nonempty(
        "The interaction of site and ability asks whether the gap between the two deficits depends "
        f"on where the damage is (Greenhouse-Geisser corrected). {' '.join(test_sentences)} "
        "Severity has no common scale across lesions, so the size of a contrast depends on the "
        "lesions chosen.",
        battery.omitted(battery.interaction, "These tests cover"),
    )


def describe_single_case_false_positives(battery: Battery) -> str:
    """Describe how often single-case tests label a sham subject as dissociated."""
    sham = select(battery.single_cases, lesion="none")
    if sham.empty:
        return (
            "No subject could be tested as a single case: that takes four subjects, and a measure "
            "of each ability that varies under sham."
        )
    rate_phrases = [
        f"{percent(row['classical'] + row['strong'])} on {cell_name(cell)}"
        for cell, rows in split(sham, battery.cells)
        for row in rows.to_dict("records")
    ]
    return (
        "Each subject was also tested as a single case against the others. Under sham, the share "
        f"labelled dissociated was {listing(rate_phrases, most=MAX_NAMED_CELLS)}. The test finds "
        "too many dissociations when both deficits are large, so rely on the comparisons of whole "
        "groups first."
    )
