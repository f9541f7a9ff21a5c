"""Findings of the groups study."""

from collections.abc import Mapping
from itertools import combinations, permutations
from typing import Any

import pandas as pd

from cogsim.analysis.applicability import compute_no_hidden_unit_mask
from cogsim.analysis.groups.comparisons import (
    ALTERNATIVE_GROUP_SIZES,
    SIMULATED_STUDY_COUNT,
    Groups,
)
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.stats.status import IMPAIRED, NO_JUDGE, NOT_IMPAIRED, UNDECIDED
from cogsim.analysis.words import (
    cell_name,
    count,
    format_confidence_level,
    format_number,
    join_nonempty,
    listing,
    percent,
)
from cogsim.store.names import GROUP_COLUMN
from cogsim.studies.groups.design import find_differences_from_controls

TARGET_POWER = 0.8


def describe_findings(groups: Groups) -> list[str]:
    """Describe the result of memory lesions, each group's effects, and any double dissociations."""
    effects_by_cell = groups.by_cell(groups.effects)
    return [
        *(_describe_memory_lesion_result(groups, cell, rows) for cell, rows in effects_by_cell),
        *(_describe_group_effects(groups, cell, rows) for cell, rows in effects_by_cell),
        groups.omitted(groups.effects, "These findings cover"),
        *_describe_double_dissociations(groups),
    ]


def format_group_label(cell: Mapping[str, Any]) -> str:
    """Return a label for `cell`, such as "the group amnesic on wine"."""
    setting = {key: value for key, value in cell.items() if key != GROUP_COLUMN}
    return f"the group {cell[GROUP_COLUMN]} on {cell_name(setting)}"


def _get_status_by_measure(effects: pd.DataFrame) -> dict[str, str]:
    return dict(zip(effects["measure"], effects["status"], strict=True))


def _describe_memory_lesion_result(
    groups: Groups, cell: Mapping[str, Any], effects: pd.DataFrame
) -> str:
    """State whether memory lesions impaired coherence and spared the other main measures.

    Return "" unless the group differs from the controls only in memory lesions.
    """
    status = _get_status_by_measure(effects)
    other_measures = [measure for measure in groups.main_measures if measure != "coherence"]
    if (
        find_differences_from_controls(groups, cell[GROUP_COLUMN]) != {"memory"}
        or "coherence" not in status
        or not other_measures
    ):
        return ""
    expected = {"coherence": [IMPAIRED]} | dict.fromkeys(other_measures, NOT_IMPAIRED)
    unexpected_statuses = {
        name: status.get(name) for name in expected if status.get(name) not in expected[name]
    }
    answer = "yes"
    if unexpected_statuses:
        contradicted = set(unexpected_statuses.values()) & {IMPAIRED, *NOT_IMPAIRED}
        reasons = listing(
            f"{groups.label(measure)} was {_format_status(actual_status)}"
            for measure, actual_status in unexpected_statuses.items()
        )
        answer = f"{'no' if contradicted else 'this was not shown'}, since {reasons}"
    return (
        "Did damage to memory lower coherence and spare "
        f"{listing(map(groups.label, other_measures))}? In {format_group_label(cell)}, {answer}."
    )


def _format_status(status: str | None) -> str:
    return "not tested" if status in (None, NO_JUDGE) else str(status)


def _describe_group_effects(groups: Groups, cell: Mapping[str, Any], effects: pd.DataFrame) -> str:
    main_effects = (
        effects.set_index("measure", drop=False).reindex(groups.main_measures).dropna(subset="n")
    )
    if main_effects.empty:
        return ""
    clauses = [_describe_measure_effect(groups, row) for row in main_effects.to_dict("records")]
    sizes = (
        f"{count(int(main_effects['n'].max()), 'subject')}, against "
        f"{int(main_effects['n_baseline'].max()):,}"
    )
    text = (
        f"In {format_group_label(cell)} ({sizes} in the group {groups.controls}), "
        f"{'; '.join(clauses)}."
    )
    for verdict in select(groups.verdicts, **cell)["verdict"]:
        primary = listing(map(groups.label, groups.primary.values()))
        text += f' The verdict, which rests on {primary} alone, is "{verdict}".'
    impaired = select(effects[~effects["measure"].isin(groups.main_measures)], status=IMPAIRED)
    if len(impaired):
        text += (
            " Of the other measures, the group was impaired on "
            f"{_format_measure_labels(groups, impaired)}."
        )
    if len(
        other_effects := effects[
            ~effects["measure"].isin([*groups.main_measures, *impaired["measure"]])
        ]
    ):
        states = [
            f"{groups.label(measure)} was {_format_status(status)}"
            for measure, status in _get_status_by_measure(other_effects).items()
        ]
        text += f" Outside the verdict, {listing(states, most=100)}."
    if missing := [name for name in groups.measures if name not in set(effects["measure"])]:
        labels = listing(map(groups.label, missing), "or")
        text += f" There is no verdict on {labels}, for want of scores in one of the two groups."
    if "unit-loss" in groups.results.spec["groups"][cell[GROUP_COLUMN]]["lesions"]:
        members = select(groups.results.subjects, **cell).assign(lesion="unit-loss")
        if compute_no_hidden_unit_mask(
            groups.results, members[[*groups.cells, "subject", "lesion"]]
        ).all():
            text += " No subject in it had a hidden unit, so unit-loss had nothing to remove."
    return text


def _format_measure_labels(groups: Groups, rows: pd.DataFrame) -> str:
    return listing(map(groups.label, rows["measure"]))


def _describe_measure_effect(groups: Groups, effect: Mapping[str, Any]) -> str:
    status_text = (
        "spared by construction" if effect["by_construction"] else _format_status(effect["status"])
    )
    details = f"{format_number(effect['score'], 3)} against {format_number(effect['baseline'], 3)}"
    if pd.notna(effect["low"]):
        interval_text = f"{format_number(effect['low'], 3)} to {format_number(effect['high'], 3)}"
        details += f", {format_confidence_level(groups.alpha)} CI of the difference {interval_text}"
        if effect["status"] == UNDECIDED and (effect["low"] > 0 or effect["high"] < 0):
            details += f", but {_describe_undecided_reason(effect, groups.alpha)}"
    elif effect["status"] == UNDECIDED:
        details += ", with too few subjects or too little variation for an interval"
    return f"{groups.label(effect['measure'])} was {status_text} ({details})"


def _describe_undecided_reason(effect: Mapping[str, Any], alpha: float) -> str:
    """Explain why `effect` is undecided although its interval excludes 0."""
    if (
        min(abs(effect["low"]), abs(effect["high"]))
        <= effect["margin"]
        <= max(-effect["low"], effect["high"])
    ):
        return f"it may lie on either side of the margin of {format_number(effect['margin'], 3)}"
    if effect["p_contrary"] >= alpha:
        return "there were too few subjects to rule out a rare contrary one"
    return "that did not survive the correction for several tests"


def _describe_double_dissociations(groups: Groups) -> list[str]:
    sentences = []
    for cell, rows in split(groups.effects, groups.within):
        status = {
            key[GROUP_COLUMN]: _get_status_by_measure(group_rows)
            for key, group_rows in split(rows, GROUP_COLUMN)
        }
        for first_measure, second_measure in combinations(groups.main_measures, 2):
            sentences += [
                f"On {cell_name(cell)} there was a double dissociation: the group {first_group} "
                f"lost {groups.label(first_measure)} and kept {groups.label(second_measure)}, and "
                f"the group {second_group} did the reverse."
                for first_group, second_group in permutations(status, 2)
                if status[first_group].get(first_measure)
                == status[second_group].get(second_measure)
                == IMPAIRED
                and status[first_group].get(second_measure) in NOT_IMPAIRED
                and status[second_group].get(first_measure) in NOT_IMPAIRED
            ]
    if len(sentences) > groups.max_cells:
        sentences[groups.max_cells :] = [
            f"There were {len(sentences):,} double dissociations in all."
        ]
    return sentences


def describe_single_cases(groups: Groups) -> str:
    """Describe how many subjects in each group, controls included, have a single-case deficit."""
    cases = groups.cases
    if cases.empty or cases["p_contrary"].isna().all():
        return (
            "No single case was tested. That needs three controls, and scores that can be judged."
        )
    sentences = []
    for cell, rows in groups.by_cell(cases):
        counts = [
            _format_deficit_count(groups, key["measure"], measure_rows)
            for key, measure_rows in split(rows, "measure")
        ]
        group_size_text = count(rows["subject"].nunique(), "subject")
        sentences.append(
            f"Of {group_size_text} in {format_group_label(cell)}, the number with a deficit was "
            f"{listing(counts)}."
        )
    return join_nonempty(
        "Each patient was tested alone against the controls. Each control was tested against the "
        "other controls, which shows how often a deficit is a false alarm.",
        *sentences,
        groups.omitted(cases, "This covers"),
    )


def _format_deficit_count(groups: Groups, measure: str, cases: pd.DataFrame) -> str:
    text = f"{cases['deficit'].sum():,} on {groups.label(measure)}"
    if unreliable_count := (cases["beyond_margin"] & ~cases["deficit"]).sum():
        text += f" ({unreliable_count:,} more lay beyond the margin, but not reliably)"
    return text


def describe_power(groups: Groups) -> str:
    """Describe the run's power, and the smallest simulated group size with `TARGET_POWER`."""
    tested = select(groups.power, by_construction=False)
    if tested.empty:
        return ""
    sentences = []
    for cell, rows in groups.by_cell(tested):
        clauses = [
            f"{percent(row['power'])} to show that {groups.label(row['measure'])} is {row['truth']}"
            for row in select(rows, own_design=True).to_dict("records")
        ]
        min_power_by_size = select(rows, own_design=False).groupby("n")["power"].min()
        sufficient_sizes = min_power_by_size.index[min_power_by_size >= TARGET_POWER]
        advice = f"No size up to {ALTERNATIVE_GROUP_SIZES[-1]} in each group gives"
        if len(sufficient_sizes):
            advice = (
                f"Of the sizes tried, {sufficient_sizes[0]} in each group is the least that gives"
            )
        sentences.append(
            f"For {format_group_label(cell)}, this design has a power of {listing(clauses)}. "
            f"{advice} {percent(TARGET_POWER)} on {'each' if len(clauses) > 1 else 'it'}."
        )
    min_group_size = int(groups.effects[["n", "n_baseline"]].min(axis=None))
    return join_nonempty(
        f"Power comes from {SIMULATED_STUDY_COUNT} simulated studies of each size, whose subjects "
        "were drawn from these groups and judged by the same rule. It takes the observed "
        "differences for the true ones, though they rest on as few as "
        f"{count(min_group_size, 'subject')} in a group. Use it to plan another study, and not to "
        "support this one.",
        *sentences,
        groups.omitted(tested, "This covers"),
    )
