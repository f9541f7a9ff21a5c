"""The default report, for a study that registers none."""

from pandas.api.types import is_numeric_dtype

from cogsim.analysis.estimates import Analysis
from cogsim.analysis.parts import Report, Section, Table
from cogsim.analysis.words import count, listing
from cogsim.store.results import Results

_CONDITION_COLUMNS = ("lesion", "severity", "stage", "epoch")
_MAX_LEVELS = 50


def build_default_report(results: Results) -> Report:
    """Report the mean of every numeric column of every table, by cell and condition."""
    analysis = Analysis(results)
    sections = []
    for name in results.tables:
        frame = results.table(name)
        numeric_columns = [column for column in frame if is_numeric_dtype(frame[column])]
        conditions = [
            column
            for column in frame
            if name != "subjects"
            and (column in _CONDITION_COLUMNS or column not in numeric_columns)
            and frame[column].nunique() <= _MAX_LEVELS
        ]
        group_columns = list(dict.fromkeys([*results.cells, *conditions]))
        measures = [
            column
            for column in numeric_columns
            if column not in (*group_columns, "subject", "seed")
        ]
        if measures and len(frame):
            caption = (
                f'Means of the table "{name}" by {listing(group_columns)}, with '
                f"{analysis.intervals} "
                "over subjects (low to high). A subject's rows in a group are averaged first."
            )
            means = analysis.summary(frame, measures, *conditions)
            sections.append(Section(f"Table: {name}", Table(f"{name}-means", caption, means)))
    table_descriptions = [
        f"{name} ({count(len(results.table(name)), 'row')})" for name in results.tables
    ]
    finding = (
        f'The study "{results.spec["study"]}" has no report of its own, so this page gives '
        f"means and makes no tests. Its tables: {listing(table_descriptions)}."
    )
    return Report(results.name, [finding], sections)
