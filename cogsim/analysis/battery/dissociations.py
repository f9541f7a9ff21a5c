"""Findings that describe the dissociations in a lesion battery, in either direction."""

from collections import Counter

import pandas as pd

from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.estimates import MAX_NAMED_CELLS
from cogsim.analysis.sentences import describe_double_dissociations
from cogsim.analysis.stats.effects import DOWNSTREAM_SITES
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.stats.status import IMPAIRED, NOT_IMPAIRED, NOT_TESTED
from cogsim.analysis.stats.verdicts import (
    BOTH_IMPAIRED,
    DISSOCIATION,
    NEITHER_IMPAIRED,
    REVERSE_DISSOCIATION,
    UNDECIDED,
)
from cogsim.analysis.words import cell_name, count, format_number, join_nonempty, listing


def describe_downstream_lesions(battery: Battery) -> str:
    """Describe whether lesions outside the learner impaired imagining and spared learning."""
    rows = select(battery.verdicts, site=DOWNSTREAM_SITES)
    if rows.empty:
        return ""
    dissociations = select(rows, verdict=DISSOCIATION)
    if dissociations.empty:
        sites = listing(rows["site"].unique(), "or")
        text = f"No damage to the {sites} was shown to impair imagining and spare learning."
        if (rows["verdict"] == UNDECIDED).all():
            text = f"The effect of damage to the {sites} was undecided in every condition."
    else:
        measure = battery.primary["imagining"]
        effects = select(battery.effects, measure=measure).merge(
            dissociations[battery.condition_columns]
        )
        largest_changes = []
        for cell, cell_effects in battery.by_cell(effects, MAX_NAMED_CELLS):
            row = cell_effects.loc[cell_effects["mean"].abs().idxmax()]
            sham_text, lesioned_text = (
                format_number(row["baseline"], 2),
                format_number(row["score"], 2),
            )
            largest_changes.append(f"from {sham_text} to {lesioned_text} on {cell_name(cell)}")
        ending = ", for example." if len(largest_changes) < len(battery.cells_of(effects)) else "."
        text = (
            f"Damage to the {listing(dissociations['site'].unique(), 'or')} impaired imagining and "
            f"spared learning: {format_lesion_list(battery, dissociations)}. At worst, "
            f"{battery.label(measure)} went {listing(largest_changes)}{ending}"
        )
    if rows["by_construction"].all():
        text += (
            " Learning is spared here by construction: nothing flows back to the learner, so "
            "this sparing is no evidence for the hypothesis."
        )
    return text


def describe_learner_lesions(battery: Battery) -> str:
    """Describe whether learner lesions mimicked the dissociation, and what else they impaired."""
    rows = select(battery.verdicts, site="learner")
    if rows.empty:
        return ""
    learning, imagining = map(battery.label, battery.primary.values())
    if len(mimicking_conditions := select(rows, verdict=DISSOCIATION)):
        return (
            f"Damage to the learner mimicked the dissociation, impairing {imagining} and sparing "
            f"{learning}: {format_lesion_list(battery, mimicking_conditions)}. So these two "
            "measures cannot show where a lesion is. "
            f"{_describe_secondary_deficits(battery, mimicking_conditions)}"
        )
    text = f"No lesion of the learner was shown to impair {imagining} and spare {learning}"
    double_impairment_text = format_lesion_list(battery, select(rows, verdict=BOTH_IMPAIRED))
    text += f"; {double_impairment_text} impaired both." if double_impairment_text else "."
    if (rows["verdict"] == UNDECIDED).all():
        text = "The effect of damage to the learner was undecided in every condition."
    learning_spared_rows = select(rows, learning=NOT_IMPAIRED)
    impaired_effects = select(battery.effects, measure=battery.of("imagining"), status=IMPAIRED)
    if (
        impaired_effects := impaired_effects.merge(learning_spared_rows[battery.condition_columns])
    ).empty:
        return text
    mimicking_conditions = learning_spared_rows.merge(
        impaired_effects[battery.condition_columns].drop_duplicates()
    )
    labels = listing(map(battery.label, impaired_effects["measure"].unique()), "or")
    return (
        f"{text} But {format_lesion_list(battery, mimicking_conditions)} mimicked the dissociation "
        f"on other measures, impairing {labels} with {learning} spared. "
        f"{_describe_secondary_deficits(battery, mimicking_conditions)}"
    )


def _describe_secondary_deficits(battery: Battery, mimicking_conditions: pd.DataFrame) -> str:
    """Describe which secondary measures of learning `mimicking_conditions` impaired."""
    impairment_counts = Counter(
        measure
        for impaired_measures in mimicking_conditions["also_impaired"]
        for measure in impaired_measures
    )
    if not impairment_counts:
        secondary_measures = [
            name for name in battery.of("learning") if name != battery.primary["learning"]
        ]
        rows = select(battery.effects, measure=secondary_measures).merge(
            mimicking_conditions[battery.condition_columns]
        )
        if rows["status"].isin(NOT_TESTED).all():
            return "No other measure of learning was run that could have revealed the damage."
        if rows["status"].isin(NOT_IMPAIRED).all():
            return "Every other measure of learning was spared too, so none revealed the damage."
        return "No other measure of learning was shown to be impaired, but not all were decided."
    count_phrases = [
        f"{battery.label(measure)} ({condition_count} of {len(mimicking_conditions)})"
        for measure, condition_count in impairment_counts.most_common()
    ]
    count_phrases[0] = (
        f"{count_phrases[0][:-1]} such "
        f"{'conditions' if len(mimicking_conditions) > 1 else 'condition'})"
    )
    undetected_count = int((mimicking_conditions["also_impaired"].map(len) == 0).sum())
    ending = (
        f"; in {undetected_count}, no measure of learning was shown to be impaired."
        if undetected_count
        else "."
    )
    return f"The damage to the learner was revealed by {listing(count_phrases)}{ending}"


def describe_memory_lesions(battery: Battery) -> str:
    """Describe whether memory lesions impaired coherence while sparing both primary measures."""
    rows = select(battery.effects, site="memory", measure="coherence")
    if rows.empty or battery.primary["imagining"] == "coherence":
        return ""
    if (impaired_effects := select(rows, status=IMPAIRED)).empty:
        if rows["status"].isin(NOT_IMPAIRED).all():
            return "Damage to memory spared coherence in every condition."
        return "No damage to memory was shown to impair coherence."
    primary_labels = listing(map(battery.label, battery.primary.values()))
    text = f"Damage to memory impaired coherence: {format_lesion_list(battery, impaired_effects)}."
    coherence_only_rows = impaired_effects.merge(
        select(battery.verdicts, verdict=NEITHER_IMPAIRED)[battery.condition_columns]
    )
    if coherence_only_rows.empty:
        return f"{text} In none of those conditions were both {primary_labels} shown to be spared."
    return (
        f"{text} In {len(coherence_only_rows)} of those "
        f"{count(len(impaired_effects), 'condition')} it spared {primary_labels}, so the examples "
        f"were fragmented but not wrong: {format_lesion_list(battery, coherence_only_rows)}."
    )


def describe_reverse_dissociations(battery: Battery) -> str:
    """Describe the lesions that impaired only learning, and any double dissociation."""
    if (rows := select(battery.verdicts, verdict=REVERSE_DISSOCIATION)).empty:
        return ""
    measure = battery.primary["learning"]
    effects = select(battery.effects, measure=measure).merge(rows[battery.condition_columns])
    largest_effect = effects.loc[effects["mean"].abs().idxmax()]
    text = (
        f'The reverse dissociation, "{REVERSE_DISSOCIATION}", followed '
        f"{format_lesion_list(battery, rows)}. At worst, "
        f"{battery.label(measure)} went from {format_number(largest_effect['baseline'], 2)} to "
        f"{format_number(largest_effect['score'], 2)}."
    )
    return join_nonempty(text, describe_double_dissociations(battery, battery.verdicts))


def format_lesion_list(battery: Battery, rows: pd.DataFrame, conjunction: str = "and") -> str:
    """List the lesions in `rows`, naming the cells of any that appears in only some of its cells.

    `rows` are effects or verdicts of `battery`.
    """
    lesion_labels = []
    for key, lesion_rows in split(rows, "lesion"):
        cell_phrase = battery.where(lesion_rows, select(battery.effects, **key))
        lesion_labels.append(f"{key['lesion']} ({cell_phrase})" if cell_phrase else key["lesion"])
    return listing(lesion_labels, conjunction)
