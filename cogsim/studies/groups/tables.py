"""Tables of the groups report."""

import pandas as pd

from cogsim.analysis.groups.comparisons import SIMULATED_STUDY_COUNT, Groups
from cogsim.analysis.parts import Table
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.tables import estimate_table, format_cell_names
from cogsim.analysis.words import (
    MISSING_SYMBOL,
    format_number,
    format_p_value_cell,
    join_nonempty,
    percent,
    to_sentence_case,
)
from cogsim.store.names import GROUP_COLUMN, format_group_parameter_column


def build_verdict_table(groups: Groups) -> Table | None:
    """Tabulate each group's status on the two abilities, and its verdict."""
    headings = {
        ability: to_sentence_case(groups.label(name)) for ability, name in groups.primary.items()
    }
    columns = {GROUP_COLUMN: "Group", **headings, "verdict": "Verdict"}
    caption = f"Verdicts against the group {groups.controls}, with a margin of {groups.margin:g}."
    return estimate_table(groups, "verdicts", caption, groups.verdicts, columns, folded=False)


def build_effect_table(groups: Groups) -> Table | None:
    """Tabulate each group's difference from the controls on every measure."""
    columns = {GROUP_COLUMN: "Group", "measure": "Measure", "n": "n", "score": "Mean"}
    columns |= {"baseline": "Controls", "mean": "Difference", "status": "Status", "note": "Note"}
    caption = (
        f"Each group's mean less that of the group {groups.controls}, with Welch's "
        f"{groups.intervals}. The CSV file has the tests."
    )
    return estimate_table(groups, "effects", caption, groups.effects, columns)


def build_single_case_table(groups: Groups) -> Table | None:
    """Tabulate each patient's lesions, scores and single-case tests."""
    if groups.cases.empty:
        return None
    keys, lesions = [*groups.cells, "subject"], groups.results.lesions
    severities = {format_group_parameter_column("lesions", name): name for name in lesions}
    patients = groups.scores[groups.scores[GROUP_COLUMN] != groups.controls].set_index(
        keys, drop=False
    )
    display_table = pd.DataFrame(
        {"Task": format_cell_names(patients, groups.within), "Group": patients[GROUP_COLUMN]}
    )
    display_table["Subject"] = patients["subject"]
    for column, name in severities.items():
        display_table[name] = [format_number(severity, 2) for severity in patients[column]]
    for key, rows in split(groups.cases, "measure"):
        patient_rows = rows.set_index(keys).reindex(patients.index)
        label = groups.label(key["measure"])
        display_table[to_sentence_case(label)] = list(
            map(
                _format_case_score,
                patient_rows["score"],
                patient_rows["p"],
                patient_rows["deficit"],
                strict=True,
            )
        )
        for other_measure in rows["against"].dropna().unique():
            display_table[f"p ({label} against {groups.label(other_measure)})"] = patient_rows[
                "p_difference"
            ].where(patient_rows["against"] == other_measure)
    caption = (
        "Each patient as a single case, with the severity of each lesion. After a score comes its "
        "one-sided p, and a star if it meets every condition for a deficit (see Methods). "
        "The columns headed p test whether two scores "
        "differ in control sds (RSDT). That test finds too many differences if both deficits are "
        "large or the controls are at ceiling. The CSV file has the controls too."
    )
    data = groups.cases.merge(groups.scores[[*keys, *severities]], on=keys)
    return Table("single-cases", caption, data, display_table.reset_index(drop=True), folded=True)


def _format_case_score(score: float, p_value: float, has_deficit: bool) -> str:
    if pd.isna(score):
        return MISSING_SYMBOL
    text = format_number(score, 3) + ("*" if has_deficit else "")
    return join_nonempty(text, "" if pd.isna(p_value) else f"({format_p_value_cell(p_value)})")


def build_power_table(groups: Groups) -> Table | None:
    """Tabulate the power on each main measure, with one column per design."""
    rows = select(groups.power, by_construction=False)
    if rows.empty:
        return None
    current_design = select(rows, own_design=True)
    display_columns = {
        "Task": list(format_cell_names(current_design, groups.within)),
        "Group": list(current_design[GROUP_COLUMN]),
        "To show that": [
            f"{groups.label(name)} is {truth}"
            for name, truth in zip(current_design["measure"], current_design["truth"], strict=True)
        ],
        "This design": list(map(percent, current_design["power"])),
    }
    for key, design in split(select(rows, own_design=False), "n"):
        display_columns[f"n = {key['n']}"] = list(map(percent, design["power"]))
    caption = (
        f"The share of {SIMULATED_STUDY_COUNT} simulated studies that show a difference to lie on "
        "the side of the margin where it was observed, at this run's sizes and with n subjects in "
        "every group."
    )
    return Table("power", caption, rows, pd.DataFrame(display_columns))
