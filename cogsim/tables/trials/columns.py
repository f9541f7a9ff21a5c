"""Lookup of columns by role, and by the naming conventions of experiment software."""

import re
from dataclasses import dataclass

import numpy as np

from cogsim.tables.keywords import convert_to_list, format_keyword
from cogsim.tables.roles import normalize_column_name
from cogsim.tables.table import RawTable
from cogsim.tables.trials.loading import SOURCE_FILE, SOURCE_ROW
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.values import factorize_cells

COUNTER_NAME = re.compile(r"trial ?(n|no|nr|num|number|index|idx|count|counter)?")
LOOP_COUNTER_NAME = re.compile(r".* this n")
"""PsychoPy's counter of a loop. It is blank outside the loop, and restarts in a nested one."""
WEAK_COUNTER_NAME = re.compile(r"event index|time elapsed|((utc|local) )?time ?stamp|trial ?id")
"""Columns that usually increase, but may be in another order in a valid file."""
PARTICIPANT_NAME = re.compile(
    r"(participant|subject|subj|sub|sbj|ppt?|person|worker|prolific|user)"
    r" ?(id|no|nr|num|number|code|pid|public id|private id)?|p?id|sid|run id"
)
CATEGORY_NAME = re.compile(
    r"(.* )?(category|cat|label|class)|(correct|corr|true) ?(response|resp|answer|ans|key)"
)
RESPONSE_NAME = re.compile(r".* keys|(.* )?resp(onse)? ?\d*|choice|answer|key( press(ed)?)?")
_MAX_FILTER_VALUES = 8
"""The maximum number of values in a suggested `include`."""


@dataclass(frozen=True)
class TrialColumns:
    """The indices of the columns that have each role. A role that the table lacks has none."""

    features: list[int]
    participant: list[int]
    feedback: list[int]
    correct: list[int]
    response: list[int]
    asked: list[int]

    def list_indices(self) -> list[int]:
        """Return the index of every column that has a role."""
        return [column_index for columns in vars(self).values() for column_index in columns]


def resolve_role_columns(table: RawTable, options: TrialOptions) -> TrialColumns:
    """Find each role's columns. A column under its default name may be absent."""
    present_names = set(map(str.casefold, table.column_names))
    roles: dict[str, list[int]] = {}
    for role in ("features", "participant", "feedback", "correct", "response", "asked"):
        names = getattr(options, role)
        has_default_name = role not in ("features", "correct") and names == role
        is_absent = role not in present_names or (role == "feedback" and options.correct)
        roles[role] = (
            [] if has_default_name and is_absent else table.find_columns(convert_to_list(names))
        )
    columns = TrialColumns(**roles)
    if not columns.response and not columns.asked:
        names = [
            name
            for name in table.column_names
            if RESPONSE_NAME.fullmatch(normalize_column_name(name))
        ]
        raise table.build_error(
            "has no column 'response' or 'asked', and so nothing to fit. If the column has another "
            "name, give it as `response` or `asked`"
            + (f", such as {format_keyword('response', names)}" if names else "")
        )
    indices = columns.list_indices()
    for column_index in indices:
        table.validate_column_readable(column_index)
        if indices.count(column_index) > 1:
            raise table.build_error(
                "is given two roles, and a column can have only one", column_index
            )
    return columns


def list_unassigned_columns(table: RawTable, columns: TrialColumns) -> list[int]:
    """Return the columns that have no role and that a keyword can name, `SOURCE_FILE` last."""
    assigned_indices = set(columns.list_indices())
    unassigned_indices = [
        column_index
        for column_index, name in enumerate(table.column_names)
        if name not in ("", SOURCE_ROW)
        and column_index not in assigned_indices
        and table.column_names.count(name) == 1
    ]
    return sorted(
        unassigned_indices, key=lambda column_index: table.column_names[column_index] == SOURCE_FILE
    )


def find_unassigned_columns(
    table: RawTable, columns: TrialColumns, name_pattern: re.Pattern[str]
) -> list[int]:
    """Return the columns with no role whose normalised name matches `name_pattern`."""
    unassigned_indices = list_unassigned_columns(table, columns)
    return [
        column_index
        for column_index in unassigned_indices
        if name_pattern.fullmatch(normalize_column_name(table.column_names[column_index]))
    ]


def find_separating_filter(
    table: RawTable, columns: TrialColumns, included_rows: np.ndarray, excluded_rows: np.ndarray
) -> dict[str, list[str]]:
    """Return the shortest `include` that keeps `included_rows` and drops `excluded_rows`, or {}."""
    filters = []
    for column_index in list_unassigned_columns(table, columns):
        factor = factorize_cells(table.cells[column_index])
        texts = factor.list_distinct_texts(included_rows)
        is_usable = 0 < len(texts) <= _MAX_FILTER_VALUES and all(0 < len(t) < 60 for t in texts)
        if is_usable and not factor.match_texts(texts)[excluded_rows].any():
            filters.append((table.column_names[column_index], texts))
    return dict([min(filters, key=lambda item: len(item[1]))]) if filters else {}
