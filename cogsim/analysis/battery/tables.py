"""A lesion battery's tables."""

import numpy as np
import pandas as pd

from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.parts import Table
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.stats.status import NOT_TESTED
from cogsim.analysis.tables import LESION_HEADINGS, estimate_table
from cogsim.analysis.words import format_confidence_level, interval, listing, percent


def build_verdict_table(battery: Battery) -> Table | None:
    """Tabulate each condition's change in both primary measures, and its verdict."""
    data, changes = battery.verdicts.copy(), {}
    for measure in battery.primary.values():
        effects = data[battery.condition_columns].merge(
            select(battery.effects, measure=measure), how="left"
        )
        intervals = map(interval, effects["mean"], effects["low"], effects["high"], strict=True)
        changes[f"Change in {battery.label(measure)}"] = list(intervals)
        for column in ("n", "mean", "low", "high"):
            data[f"{measure}_{column}"] = effects[column]
    data["also_impaired"] = data["also_impaired"].map(" ".join)
    caption = f"Verdicts, with paired changes from sham and their {battery.intervals}."
    if data["by_construction"].any():
        caption += " *Learning is spared by construction."
    marked_verdicts = data["verdict"].mask(data["by_construction"], data["verdict"] + "*")
    rows = data.assign(**changes, verdict=marked_verdicts)
    columns = LESION_HEADINGS | {heading: heading for heading in changes} | {"verdict": "Verdict"}
    return estimate_table(battery, "verdicts", caption, rows, columns, data=data)


def build_effect_table(battery: Battery) -> Table | None:
    """Tabulate the paired effect of every condition on every measure."""
    rows = battery.effects
    marks = np.select(
        [rows["status"].isin(NOT_TESTED), rows["by_construction"], rows["sd"] == 0],
        ["", "*", "**"],
        "",
    )
    columns = LESION_HEADINGS | {"measure": "Measure", "n": "n", "mean": "Change", "dz": "dz"}
    columns |= {"p_holm": "p change", "p_equivalent_holm": "p spared"}
    columns |= {"p_impaired_holm": "p impaired", "p_contrary": "p contrary", "status": "Status"}
    caption = (
        f"Paired effects on every measure: lesion less sham, with {battery.intervals} "
        "and Holm-adjusted p values. The measures that decide verdicts are one family, and the "
        "others another. dz is the mean change over its sd. A status also needs p contrary, the "
        "unadjusted test against the margin with one more subject who goes against the result. "
        "There is no other t test where scores are identical to sham by construction (*), "
        "or the change is otherwise the same in every subject (**)."
    )
    marked_rows = rows.assign(
        status=[status + mark for status, mark in zip(rows["status"], marks, strict=True)]
    )
    return estimate_table(battery, "effects", caption, marked_rows, columns, data=rows)


def build_sham_and_chance_table(battery: Battery) -> Table | None:
    """Tabulate each measure's ability, sham mean and chance level."""
    key_columns = [*battery.cells, "measure"]
    chance = battery.chance[[*key_columns, "mean"]].rename(columns={"mean": "chance"})
    rows = select(battery.means, lesion="none").drop(columns=["site", "lesion", "severity"])
    rows = rows[rows["n"] > 0].reset_index(drop=True)
    rows = (
        rows.merge(chance, how="left", on=key_columns) if len(chance) else rows.assign(chance=None)
    )
    rows["ability"] = [battery.results.measures[measure]["ability"] for measure in rows["measure"]]
    columns = {"ability": "Ability", "measure": "Measure", "n": "n", "mean": "Sham"}
    caption = (
        f"Every measure under sham, with {battery.intervals}, and its chance level: "
        "the score of a subject that guesses. Random examples are varied and new, so chance is a "
        "reference and not always a floor."
    )
    return estimate_table(battery, "sham-and-chance", caption, rows, columns | {"chance": "Chance"})


def build_interaction_table(battery: Battery) -> Table | None:
    """Tabulate the contrasts between sites in the imagining deficit minus the learning deficit."""
    if (rows := battery.interaction).empty:
        return None
    labeled_rows = rows.assign(sites=rows["site"] + " less " + rows["against"])
    columns = {"sites": "Sites", "n": "n", "mean": "Contrast", "t": "t", "p_holm": "p (Holm)"}
    learning, imagining = map(battery.label, battery.primary.values())
    caption = (
        f"Site by ability. A site's gap is the change in {imagining} less the change in "
        f"{learning}, averaged over its lesions and severities. A negative contrast means that "
        "the first site harms imagining more selectively. Intervals are "
        f"{format_confidence_level(battery.alpha)}."
    )
    return estimate_table(
        battery, "site-by-ability", caption, labeled_rows, columns, data=rows, folded=False
    )


def build_single_case_table(battery: Battery) -> Table | None:
    """Tabulate the fraction of subjects that meet the single-case criteria for a dissociation."""
    if (rows := battery.single_cases).empty:
        return None
    formatted_rows = rows.assign(
        classical=rows["classical"].map(percent), strong=rows["strong"].map(percent)
    )
    columns = LESION_HEADINGS | {"n": "n", "classical": "Classical", "strong": "Strong"}
    measure_labels = listing(
        map(battery.label, pd.concat([rows["learning"], rows["imagining"]]).unique())
    )
    caption = (
        f"Subjects labelled dissociated, in either direction, as single cases on {measure_labels}. "
        "A measure must vary under sham to be used. Classical: a deficit on one measure and a "
        "significant difference between the two. Strong: a deficit on both and that difference."
    )
    return estimate_table(battery, "single-cases", caption, formatted_rows, columns, data=rows)
