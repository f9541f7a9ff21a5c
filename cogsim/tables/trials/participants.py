"""Assign each row to a participant."""

from collections import defaultdict
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.files import remove_gzip_suffix
from cogsim.tables.keywords import format_keyword
from cogsim.tables.levels import parse_levels
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.table import RawTable
from cogsim.tables.trials.columns import (
    PARTICIPANT_NAME,
    TrialColumns,
    find_unassigned_columns,
)
from cogsim.tables.trials.loading import SOURCE_FILE
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.ordering import parse_counter_columns
from cogsim.tables.trials.sections import find_section_columns
from cogsim.tables.trials.values import TextFactor, combine_codes, factorize_cells


class ParticipantAssignment(NamedTuple):
    """The participant of each row. They are numbered from 0 in order of first appearance."""

    indices: np.ndarray
    names: list[Any]


def fill_down_participant_names(table: RawTable, columns: TrialColumns) -> RawTable:
    """Copy each name down its rows, if only a participant's first row has it.

    A counter is required, since its restart exposes a participant whose name was left out.
    """
    if len(columns.participant) != 1:
        return table
    [column_index] = columns.participant
    cells = table.cells[column_index]
    factor = factorize_cells(cells)
    is_named = ~factor.is_blank
    if is_named.all() or is_named.sum() != len(factor.texts) - 1:
        return table
    files = table.cells[table.column_names.index(SOURCE_FILE)].codes
    if not (
        is_named[np.diff(files, prepend=-1) != 0].all() and parse_counter_columns(table, columns)
    ):
        return table
    filled = cells.take_rows(np.flatnonzero(is_named)[is_named.cumsum() - 1])
    return replace(
        table, cells=[*table.cells[:column_index], filled, *table.cells[column_index + 1 :]]
    )


def identify_participants(
    table: RawTable, columns: TrialColumns, options: TrialOptions, declarations: ColumnDeclarations
) -> ParticipantAssignment:
    """Return each row's participant, from `columns.participant` or else from the row's file."""
    is_default = options.participant == "participant"
    # PsychoPy leaves the column blank if the experimenter skips its dialog.
    if is_default and all(
        table.cells[column_index].match_text("").all() for column_index in columns.participant
    ):
        return _infer_participants_from_files(table, columns)
    if not columns.participant:
        return ParticipantAssignment(np.zeros(len(table.row_labels), np.intp), [1])
    parts = [
        _parse_participant_column(table, columns, column_index, declarations)
        for column_index in columns.participant
    ]
    codes = combine_codes((part.indices for part in parts), len(table.row_labels))
    first_rows = np.unique(codes, return_index=True)[1]
    names = [[part.names[part.indices[row]] for part in parts] for row in first_rows]
    joined = [name[0] if len(parts) == 1 else "/".join(map(str, name)) for name in names]
    return _index_participants_by_first_row(codes, joined)


def _index_participants_by_first_row(codes: np.ndarray, names: list[Any]) -> ParticipantAssignment:
    used_codes, first_rows, inverse = np.unique(codes, return_index=True, return_inverse=True)
    order = first_rows.argsort()
    return ParticipantAssignment(
        order.argsort()[inverse], [names[code] for code in used_codes[order]]
    )


def _infer_participants_from_files(table: RawTable, columns: TrialColumns) -> ParticipantAssignment:
    """Treat each file as a participant, unless one file may hold several participants."""
    files = factorize_cells(table.cells[table.column_names.index(SOURCE_FILE)])
    for column_index in find_unassigned_columns(table, columns, PARTICIPANT_NAME):
        codes = [files.codes, factorize_cells(table.cells[column_index]).codes]
        if combine_codes(codes, len(table.row_labels)).max() >= len(files.texts):
            name = table.column_names[column_index]
            raise table.build_error(
                f"has no column 'participant'. If {name!r} names the participants, give "
                f"{format_keyword('participant', name)}. If all rows are one person's, give "
                f"{format_keyword('participant', None)}"
            )
    if len(files.texts) > 1:
        paths = [remove_gzip_suffix(PurePosixPath(name)) for name in files.texts]
        stems = [path.stem for path in paths]
        if len(set(stems)) < len(stems):
            stems = [path.with_suffix("").as_posix() for path in paths]
        if len(set(stems)) < len(stems):
            stem = next(stem for stem in stems if stems.count(stem) > 1)
            raise table.build_error(f"several files have the stem {stem!r}; list only one of them")
        return _index_participants_by_first_row(files.codes, stems)
    # With a counter, a second participant is detected later as a restart.
    if not parse_counter_columns(table, columns):
        raise table.build_error(
            "has no column 'participant'. If another column names the participants, give it as "
            "`participant`. If all rows are one person's, give "
            f"{format_keyword('participant', None)}"
        )
    return ParticipantAssignment(np.zeros(len(table.row_labels), np.intp), [1])


def _parse_participant_column(
    table: RawTable, columns: TrialColumns, column_index: int, declarations: ColumnDeclarations
) -> ParticipantAssignment:
    """Read one column of identifiers, to which the codes in `missing` do not apply."""
    factor = factorize_cells(table.cells[column_index])
    spellings = defaultdict(list)
    for code, text in enumerate(factor.texts):
        spellings[text.casefold()].append(code)
    variant_groups = [codes for codes in spellings.values() if len(codes) > 1]
    levels = (
        {column_index: declarations.levels[column_index]}
        if column_index in declarations.levels
        else {}
    )
    if variant_groups and not levels:
        return _resolve_participant_name_case(table, columns, column_index, factor, variant_groups)
    variable = parse_levels(table, column_index, ColumnDeclarations(levels=levels))
    _validate_participant_present(table, column_index, variable.missing_mask)
    return ParticipantAssignment(variable.numbers.astype(np.intp), list(variable.levels))


def _validate_participant_present(
    table: RawTable, column_index: int, is_missing: np.ndarray
) -> None:
    if is_missing.any():
        cause = "names no participant; fill in the name on every row"
        raise table.build_error(cause, column_index, is_missing.argmax())


def _resolve_participant_name_case(
    table: RawTable,
    columns: TrialColumns,
    column_index: int,
    factor: TextFactor,
    variant_groups: list[list[int]],
) -> ParticipantAssignment:
    """Keep ab12 and AB12 apart if they share a trial number, and merge them if they do not."""
    _validate_participant_present(table, column_index, factor.is_blank)
    counters, merged_codes = parse_counter_columns(table, columns), np.arange(len(factor.texts))
    if not counters:
        names = format_truncated_list([repr(factor.texts[code]) for code in variant_groups[0]])
        cause = (
            f"{names} differ only in letter case. If they are one person, correct the spelling. If "
            "they are two, list every participant in `levels`, or add a column 'trial'"
        )
        raise table.build_error(cause, column_index)
    position_columns = [*find_section_columns(table, columns), next(iter(counters))]
    factors = (factorize_cells(table.cells[index]) for index in position_columns)
    positions = combine_codes((position.codes for position in factors), len(table.row_labels))
    # Each spelling's distinct positions are one slice of `pairs`.
    position_count = positions.max() + 1
    pairs = np.unique(factor.codes.astype(np.int64) * position_count + positions)
    bounds = np.searchsorted(pairs, np.arange(len(factor.texts) + 1) * position_count)
    for group in variant_groups:
        group_pairs = np.concatenate([pairs[bounds[code] : bounds[code + 1]] for code in group])
        if len(np.unique(group_pairs % position_count)) == len(group_pairs):
            merged_codes[group] = group[0]
            names = format_truncated_list([repr(factor.texts[code]) for code in group])
            table.notices.append(f"read {names} as one participant, whose trial numbers continue")
    return ParticipantAssignment(merged_codes[factor.codes], list(factor.texts))
