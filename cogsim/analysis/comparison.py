"""Comparisons between the learners, and between the generators, that a run sweeps."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from cogsim.analysis.estimates import Analysis
from cogsim.analysis.parts import Section
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.stats.status import LESS, MORE, UNDECIDED
from cogsim.analysis.tables import TEST_HEADINGS, estimate_table
from cogsim.analysis.words import (
    COMPONENT_FACTORS,
    format_value_range,
    join_nonempty,
    listing,
    to_sentence_case,
)

_RELATION_PHRASES = {MORE: "higher", LESS: "lower", UNDECIDED: "not shown to differ"}


class ComponentComparison(NamedTuple):
    """Findings and sections to add to a report. Both are empty if nothing was compared."""

    findings: list[str]
    sections: list[Section]


def list_swept_components(analysis: Analysis, rows: pd.DataFrame) -> list[str]:
    """List which of the columns `learner` and `generator` have several values in `rows`."""
    return [
        factor
        for factor in COMPONENT_FACTORS
        if factor in analysis.cells and rows[factor].nunique() > 1
    ]


def compare_parts(
    analysis: Analysis,
    frame: pd.DataFrame,
    measures: Sequence[str] | Mapping[str, str],
    when: str = "",
) -> ComponentComparison:
    """Compare each learner, and each generator, with the first, holding other settings fixed.

    Subjects are paired by number, because subjects with the same number have the same test items.

    Parameters
    ----------
    analysis : Analysis
        The run's analysis.
    frame : DataFrame
        One of the run's tables, or rows of it.
    measures : sequence of str, or mapping
        The columns of `frame` to compare, or a mapping from each to its label in a sentence.
    when : str, optional
        A phrase that describes the scores, such as "under sham".

    Returns
    -------
    ComponentComparison
        A finding for each learner or generator after the first, and sections of tables.
    """
    if not isinstance(measures, Mapping):
        measures = {name: analysis.label(name) for name in measures}
    findings, sections = [], []
    for factor in list_swept_components(analysis, frame) if measures else []:
        reference_level = frame[factor].iloc[0]
        rows = analysis.contrast(
            frame, list(measures), factor, {factor: reference_level}, with_margin=False
        )
        tested_rows = select(rows[rows["n"] > 1], status=list(_RELATION_PHRASES))
        for key, level_rows in split(tested_rows, factor):
            opening = join_nonempty(
                f"With the {factor} {key[factor]} against {reference_level}", when, separator=", "
            )
            if level_rows["identical"].all():
                findings.append(f"{opening}, no score that was compared differed in any subject.")
                continue
            clauses = (
                f"{measures[name['measure']]} was "
                f"{_describe_measure_differences(analysis, measure_rows)}"
                for name, measure_rows in split(level_rows, "measure")
            )
            findings.append(f"{opening}: {'; '.join(clauses)}.")
        caption = (
            f"{join_nonempty(f'Each {factor} less {reference_level}', when, separator=', ')}, with "
            f"{analysis.intervals}. Subjects are paired by number, and the t tests are "
            "Holm-corrected over this table."
        )
        columns = {factor: to_sentence_case(factor), "label": "Measure", "score": "Mean"}
        columns |= {"baseline": f"With {reference_level}", **TEST_HEADINGS, "mean": "Difference"}
        labels = [to_sentence_case(measures[name]).removesuffix(",") for name in rows["measure"]]
        table = estimate_table(
            analysis,
            f"{factor}s",
            caption,
            rows.assign(label=labels),
            columns,
            data=rows,
            folded=False,
        )
        if table:
            sections.append(Section(f"The {factor}s compared", table))
    return ComponentComparison(findings, sections)


def _describe_measure_differences(analysis: Analysis, rows: pd.DataFrame) -> str:
    """Describe one measure's differences, grouping the cells of `rows` by direction."""
    relations: Any = rows["status"].map(_RELATION_PHRASES).mask(rows["identical"], "the same")
    phrases = []
    for key, relation_rows in split(rows.assign(relation=relations), "relation"):
        value_text = format_value_range(relation_rows["score"], 2)
        if not relation_rows["identical"].all():
            value_text += f" against {format_value_range(relation_rows['baseline'], 2)}"
        phrases.append(
            join_nonempty(key["relation"], analysis.where(relation_rows, rows), f"({value_text})")
        )
    return listing(phrases)
