"""The spiking study's findings, as sentences and tables computed from its summaries."""

from itertools import takewhile

import pandas as pd

from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.estimates import MAX_NAMED_CELLS
from cogsim.analysis.parts import Table
from cogsim.analysis.sentences import NO_LESION_FINDING, describe_insufficient_cohort_for_sparing
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.stats.status import IMPAIRED, NO_JUDGE, SPARED
from cogsim.analysis.tables import LESION_HEADINGS, estimate_table
from cogsim.analysis.words import (
    cell_name,
    either,
    format_confidence_level,
    format_number,
    listing,
    percent,
)

SAMPLING_HEADINGS = {
    "in_category": "In category",
    "spiking_to_exact": "Spiking to quadrature",
    "spiking_to_mala": "Spiking to MALA",
    "mala_to_exact": "MALA to quadrature",
}
ACTIVITY_HEADINGS = {
    "neurons": "Neurons",
    "rate": "Rate (Hz)",
    "cv": "CV",
    "spikes_per_step": "Spikes per step",
    "distance": "Distance from MALA",
}


def _list_means_by_cell(battery: Battery, summary: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    cells = battery.by_cell(summary, MAX_NAMED_CELLS)
    return [(cell_name(cell), rows.set_index("measure")["mean"]) for cell, rows in cells]


def describe_sampling_fidelity(battery: Battery, sampling: pd.DataFrame) -> str:
    """Describe the distance from the intact circuit's examples to the target distribution."""
    sentences = []
    for name, mean in _list_means_by_cell(battery, sampling):
        distance = f"{format_number(mean['spiking_to_mala'], 2)} from MALA's"
        if pd.notna(mean["spiking_to_exact"]):
            distance = (
                f"{format_number(mean['spiking_to_exact'], 2)} from the exact distribution (by "
                f"quadrature), against MALA's {format_number(mean['mala_to_exact'], 2)}"
            )
        sentences.append(
            f"On {name}, the network accepted {percent(mean['in_category'])} of the intact "
            f"circuit's examples, and their total variation distance was {distance}."
        )
    return " ".join(sentences)


def describe_intact_firing(battery: Battery, activity: pd.DataFrame) -> str:
    """Describe the firing rate and regularity of intact neurons."""
    clauses = [
        f"at {format_number(mean['rate'], 1)} Hz on {name} (CV of intervals "
        f"{format_number(mean['cv'], 2)})"
        for name, mean in _list_means_by_cell(battery, select(activity, lesion="none"))
    ]
    return f"Intact neurons fired {listing(clauses)}."


def describe_impairment_thresholds(battery: Battery) -> list[str]:
    """Describe, per cell, the lowest severity at which each lesion impaired imagining."""
    if battery.effects.empty:
        return [NO_LESION_FINDING]
    if battery.effects["n"].max() < 2:
        return ["With one subject to a task there are no tests of the lesions. Run more subjects."]
    measures = [
        name for name in (battery.primary["imagining"], "coverage") if name in battery.measures
    ]
    findings = []
    for cell, rows in battery.by_cell(battery.effects, MAX_NAMED_CELLS):
        sentences = []
        for measure in dict.fromkeys(measures):
            if not battery.is_judged(cell, measure):
                continue
            impaired = select(rows, measure=measure, status=IMPAIRED)
            mildest = impaired.groupby("lesion", sort=False, observed=True)["severity"].min()
            other_lesions = [name for name in rows["lesion"].unique() if name not in mildest]
            thresholds_text = ", ".join(
                f"at {severity:g} by {listing(lesions.index)}"
                for severity, lesions in mildest.groupby(mildest)
            )
            text = f"was first shown to be impaired {thresholds_text}"
            if not thresholds_text:
                text = "was never shown to be impaired"
            if thresholds_text and other_lesions:
                text += f", and never by {listing(other_lesions, 'or')}"
            sentences.append(f"{battery.label(measure)} {text}")
        if sentences:
            findings.append(f"On {cell_name(cell)}, {'; '.join(sentences)}.")
    omission_note = battery.omitted(battery.effects, "These findings cover", MAX_NAMED_CELLS)
    return [
        sentence
        for sentence in (
            *findings,
            omission_note,
            describe_insufficient_cohort_for_sparing(battery, battery.effects),
        )
        if sentence
    ]


def describe_rate_compensation(battery: Battery, activity: pd.DataFrame) -> str:
    """Describe the surviving neurons' rate at the highest neuron loss that spared imagining."""
    effects = select(battery.effects, lesion="neuron-loss", measure=battery.of("imagining"))
    effects = effects[effects["status"] != NO_JUDGE]
    sentences = []
    for cell, rows in battery.by_cell(effects, MAX_NAMED_CELLS):
        cell_activity = select(activity, **cell)
        spared, severities = "every measure of imagining", _list_sparing_severities(rows)
        if not severities:
            primary = battery.primary["imagining"]
            spared = battery.label(primary)
            severities = _list_sparing_severities(select(rows, measure=primary))
        if not severities:
            continue
        sham, lesioned = (
            select(cell_activity, **keys).set_index("measure")["mean"]
            for keys in ({"lesion": "none"}, {"lesion": "neuron-loss", "severity": max(severities)})
        )
        sentences.append(
            f"On {cell_name(cell)}, {lesioned['neurons']:.0f} of {sham['neurons']:.0f} neurons "
            f"were enough to spare {spared}. They fired at {format_number(lesioned['rate'], 1)} "
            f"Hz, against {format_number(sham['rate'], 1)} Hz when intact."
        )
    return " ".join(sentences)


def _list_sparing_severities(effects: pd.DataFrame) -> list[float]:
    """List the severities below 1 that were shown to spare, as were all lower severities."""
    severities = split(effects[effects["severity"] < 1].sort_values("severity"), "severity")
    spared = takewhile(lambda group: (group[1]["status"] == SPARED).all(), severities)
    return [key["severity"] for key, _ in spared]


def describe_sparing_by_construction(battery: Battery) -> str:
    """State that learning is spared by construction, or return "" if it is not."""
    if not battery.effects["by_construction"].any():
        return ""
    return (
        "Damage to the circuit or its pathway spares learning by construction: nothing flows back "
        "to the learner, so that sparing is no evidence for two modules."
    )


def build_sampling_table(battery: Battery, sampling: pd.DataFrame) -> Table | None:
    """Tabulate the intact circuit's distances from MALA and from quadrature."""
    protocol = battery.results.spec["protocol"]
    caption = (
        f"The settled, intact circuit, from {either(protocol['examples'])} examples of the first "
        f"category: means over subjects with {format_confidence_level(battery.alpha)} intervals. "
        "In category: by the network's own answer. Distances are total variation on "
        f"{either(protocol['bins'])} bins along each input, averaged over pairs of inputs, from 0 "
        "(the same) to 1. MALA is exact, so its distance is that of sampling error. Quadrature "
        "needs two continuous inputs, a flat prior and no constraint."
    )
    return estimate_table(
        battery, "sampling", caption, sampling, {}, across=SAMPLING_HEADINGS, folded=False
    )


def build_activity_table(battery: Battery, activity: pd.DataFrame) -> Table | None:
    """Tabulate the neurons' firing statistics in each condition."""
    caption = (
        f"The living neurons during the trials, with {format_confidence_level(battery.alpha)} "
        "intervals over subjects. A circuit can fire once in a step at most, and damage can drive "
        "it that far."
    )
    return estimate_table(
        battery, "activity", caption, activity, LESION_HEADINGS, across=ACTIVITY_HEADINGS
    )
