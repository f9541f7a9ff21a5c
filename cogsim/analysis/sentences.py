"""Sentences about statuses and verdicts, for any report. Each is "" if it does not apply."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from cogsim.analysis.applicability import compute_no_hidden_unit_mask, find_tasks_without_new_items
from cogsim.analysis.estimates import MAX_NAMED_CELLS, Analysis
from cogsim.analysis.stats.intervals import group_in_order, select
from cogsim.analysis.stats.status import (
    NO_JUDGE,
    NOTHING_TO_REMOVE,
    find_minimum_cohort_for_sparing,
)
from cogsim.analysis.stats.verdicts import DISSOCIATION, REVERSE_DISSOCIATION
from cogsim.analysis.words import cell_name, listing
from cogsim.store.results import Results

NO_LESION_FINDING = "No lesion was scored, so there is nothing to compare with sham."
ONE_SUBJECT_FINDING = (
    "With one subject to a task there are no intervals or tests, so nothing is decided. The "
    "figures show that subject's scores. Run more subjects."
)
NO_UNITS_FINDING = (
    "No subject had a hidden unit, so unit-loss had nothing to remove and was not tested."
)
ALL_IDENTICAL_FINDING = "Every subject's scores were identical under sham and under every lesion."


def describe_untestable_effects(effect_tables: Sequence[pd.DataFrame]) -> str:
    """Explain why tables from `Analysis.contrast` allow no finding, or else return ""."""
    if all(table.empty for table in effect_tables):
        return NO_LESION_FINDING
    if all((table["status"] == NOTHING_TO_REMOVE).all() for table in effect_tables):
        return NO_UNITS_FINDING
    if not any((table["n"] > 1).any() for table in effect_tables):
        return ONE_SUBJECT_FINDING
    if all(table["identical"].all() for table in effect_tables):
        return ALL_IDENTICAL_FINDING
    return ""


def format_status_counts(
    statuses: Iterable[str], phrases: Mapping[str, str], *, include_zero_counts: bool = False
) -> str:
    """Format the count of each of `statuses`, in the order of `phrases`.

    `phrases` maps each status or verdict to the text that follows its count.
    """
    counts = Counter(statuses)
    return listing(
        f"{counts[key] or 'none'} {phrase}"
        for key, phrase in phrases.items()
        if include_zero_counts or counts[key]
    )


def describe_tasks_without_usable_judge(
    analysis: Analysis, effects: pd.DataFrame, measures: Iterable[str]
) -> str:
    """Name the tasks that have no verdicts because their judge is near chance.

    `effects` is from `Analysis.contrast`, and `measures` are those that decide a verdict.
    """
    rows = select(effects, measure=list(measures), status=NO_JUDGE)
    if rows.empty:
        return ""
    return (
        f"There are no verdicts on {listing(rows['task'].unique(), most=MAX_NAMED_CELLS)}, since "
        f"a verdict would rest on {listing(map(analysis.label, rows['measure'].unique()))} as "
        "scored by a judge that is near chance."
    )


def describe_double_dissociations(analysis: Analysis, verdicts: pd.DataFrame) -> str:
    """Describe the cells that have a dissociation in each direction, within the same task."""
    forward_cells, reverse_cells = (
        analysis.cells_of(select(verdicts, verdict=verdict))
        for verdict in (DISSOCIATION, REVERSE_DISSOCIATION)
    )
    if not (
        double_dissociation_names := [
            cell_name(cell) for cell in reverse_cells if cell in forward_cells
        ]
    ):
        return ""
    return (
        "There was a double dissociation on "
        f"{listing(double_dissociation_names, most=MAX_NAMED_CELLS)}: each ability was impaired in "
        "some condition that spared the other."
    )


def describe_unit_loss_without_hidden_units(analysis: Analysis) -> str:
    """Name the cells in which `unit-loss` was applied to subjects with no hidden unit."""
    rows = select(analysis.scores, lesion="unit-loss")
    rows = rows.assign(none=compute_no_hidden_unit_mask(analysis.results, rows))
    subjects = group_in_order(rows, [*analysis.cells, "subject"])["none"].all().reset_index()
    fully_affected_cells, partly_affected_cells = [], []
    for cell, cell_subjects in analysis.by_cell(subjects, len(subjects)):
        if cell_subjects["none"].all():
            fully_affected_cells.append(cell_name(cell))
        elif cell_subjects["none"].any():
            partly_affected_cells.append(
                f"{cell_subjects['none'].sum():,} of {len(cell_subjects):,} subjects on "
                f"{cell_name(cell)}"
            )
    sentences = []
    if fully_affected_cells:
        sentences.append(
            f"On {listing(fully_affected_cells, most=MAX_NAMED_CELLS)} no subject had a hidden "
            "unit, so unit-loss had nothing to remove and was not tested."
        )
    if partly_affected_cells:
        sentences.append(
            "Unit-loss had nothing to remove in "
            f"{listing(partly_affected_cells, most=MAX_NAMED_CELLS)}. They had no hidden unit, and "
            "are included in its effects."
        )
    return " ".join(sentences)


def describe_tasks_without_new_items(results: Results) -> str:
    """Name the tasks on which `accuracy_new` was requested although no stimulus is new."""
    tasks = find_tasks_without_new_items(results)
    if not tasks or "scores" not in results.tables or "accuracy_new" not in results.scores:
        return ""
    return (
        f"On {listing(tasks, most=MAX_NAMED_CELLS)} there are no new items, since the subjects "
        "were trained on every item that could be drawn. So generalisation was not tested."
    )


def describe_insufficient_cohort_for_sparing(analysis: Analysis, effects: pd.DataFrame) -> str:
    """State that a cohort is too small to show sparing in `effects`, whatever its scores."""
    minimum_size = find_minimum_cohort_for_sparing(analysis.margin, analysis.alpha)
    if minimum_size is None or effects["n"].max() >= minimum_size:
        return ""
    return (
        "A study with so few subjects could miss a rare failure. Unless sparing holds by "
        f"construction, it takes {minimum_size} subjects to show, even if no score changes."
    )
