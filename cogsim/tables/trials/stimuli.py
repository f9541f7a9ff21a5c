"""Join a table of stimuli to the trials."""

import os
from collections import defaultdict
from dataclasses import dataclass, fields
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables import checks
from cogsim.tables.arrays import convert_to_table
from cogsim.tables.files import read_table_file
from cogsim.tables.keywords import convert_to_list
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.table import ColumnCells, RawTable
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.values import factorize_cells, format_cell_value, get_match_key


@dataclass(frozen=True, eq=False, kw_only=True)
class StimulusJoinedTable(RawTable):
    """Trials with the columns of their stimuli. An error in those names the stimulus's own row."""

    stimulus_table: RawTable
    key_column: int
    stimulus_columns: dict[int, int]
    """The index in `stimulus_table` of each joined column."""
    stimulus_rows: dict[str, int]
    """The index in `stimulus_table` of each key, or -1 if it has none."""

    def build_error(
        self, cause: str, column_index: int | None = None, row_index: Any = None
    ) -> CogsimError:
        if column_index not in self.stimulus_columns:
            return super().build_error(cause, column_index, row_index)
        if row_index is None:
            return self.stimulus_table.build_error(cause, self.stimulus_columns[column_index])
        key = format_cell_value(self.cells[self.key_column][row_index])
        if self.stimulus_rows[key] >= 0:
            stimulus_row = self.stimulus_rows[key]
            return self.stimulus_table.build_error(
                cause, self.stimulus_columns[column_index], stimulus_row
            )
        cause = (
            f"{key[:60]!r} is not in {self.stimulus_table.source_name}; add it there, or if the "
            "row is not a trial, leave it out with `include`"
        )
        return super().build_error(cause, self.key_column, row_index)


def join_stimuli(trial_table: RawTable, options: TrialOptions) -> RawTable:
    """Join the columns of `options.stimuli` to `trial_table`. An unknown key gets blank cells."""
    if options.stimuli is None:
        return trial_table
    stimuli = _load_stimulus_table(options)
    key_column, stimulus_key_column = _find_join_columns(trial_table, stimuli)
    keys = factorize_cells(trial_table.cells[key_column])
    stimulus_rows = _match_stimulus_keys(keys.texts, stimuli, stimulus_key_column)
    row_indices = np.array([stimulus_rows[key] for key in keys.texts])[keys.codes]
    columns = [
        i for i, name in enumerate(stimuli.column_names) if name and i != stimulus_key_column
    ]
    stimulus_columns = dict(enumerate(columns, len(trial_table.column_names)))
    # Index -1 selects the blank row that is appended.
    cells = [
        ColumnCells.concatenate(
            [stimuli.cells[column_index], ColumnCells.from_values([""])]
        ).take_rows(row_indices)
        for column_index in columns
    ]
    arguments = {field.name: getattr(trial_table, field.name) for field in fields(trial_table)}
    arguments["column_names"] = trial_table.column_names + [
        stimuli.column_names[column_index] for column_index in columns
    ]
    arguments["cells"] = trial_table.cells + cells
    arguments["categorical_columns"] = [
        *trial_table.categorical_columns,
        *(
            index
            for index, column_index in stimulus_columns.items()
            if column_index in stimuli.categorical_columns
        ),
    ]
    arguments["read_errors"] = dict(trial_table.read_errors) | {
        index: stimuli.read_errors[column_index]
        for index, column_index in stimulus_columns.items()
        if column_index in stimuli.read_errors
    }
    return StimulusJoinedTable(
        **arguments,
        stimulus_table=stimuli,
        key_column=key_column,
        stimulus_columns=stimulus_columns,
        stimulus_rows=stimulus_rows,
    )


def _load_stimulus_table(options: TrialOptions) -> RawTable:
    if hasattr(options.stimuli, "columns"):
        return convert_to_table(options.stimuli, "the stimuli")
    if not isinstance(options.stimuli, str | os.PathLike):
        type_name = type(options.stimuli).__name__
        raise CogsimError(f"stimuli: expected a path or a DataFrame, not the type {type_name}")
    expected_names = list(map(str, convert_to_list(options.features)))
    path = Path(options.stimuli).expanduser()
    table = read_table_file(path, expected_names, None, options.encoding, keep_text=True)
    checks.validate_header(table, 0)
    return table


def _find_join_columns(trial_table: RawTable, stimulus_table: RawTable) -> tuple[int, int]:
    trial_names = set(map(str.casefold, trial_table.column_names))
    shared_names = [
        name for name in stimulus_table.column_names if name and name.casefold() in trial_names
    ]
    if len(shared_names) != 1:
        shared = format_truncated_list(list(map(repr, shared_names))) or "none"
        raise stimulus_table.build_error(
            f"must share exactly one column with {trial_table.source_name}, which names each "
            f"stimulus, but shares {shared}; rename or remove columns so that it does"
        )
    [trial_column] = trial_table.find_columns(shared_names)
    [stimulus_column] = stimulus_table.find_columns(shared_names)
    trial_table.validate_column_readable(trial_column)
    stimulus_table.validate_column_readable(stimulus_column)
    return trial_column, stimulus_column


def _match_stimulus_keys(
    keys: list[str], stimulus_table: RawTable, key_column: int
) -> dict[str, int]:
    """Return each key's row in `stimulus_table`, or -1. Paths match by longest common suffix."""
    exact_rows: dict[str, int] = {}
    rows_by_suffix = defaultdict(list)
    for row_index in range(len(stimulus_table.row_labels)):
        key = format_cell_value(stimulus_table.cells[key_column][row_index])
        if key in exact_rows:
            first_row = stimulus_table.row_labels[exact_rows[key]]
            cause = f"{key!r} is also in row {first_row}; give each stimulus one row"
            raise stimulus_table.build_error(cause, key_column, row_index)
        if key:
            exact_rows[key] = row_index
            for suffix in _list_path_suffixes(key):
                rows_by_suffix[suffix].append(row_index)
    rows = {}
    for key in keys:
        matches = filter(None, map(rows_by_suffix.get, _list_path_suffixes(key)))
        candidates = [exact_rows[key]] if key in exact_rows else next(matches, [])
        rows[key] = candidates[0] if len(candidates) == 1 else -1
    return rows


def _list_path_suffixes(key: str) -> list[tuple[str | float, ...]]:
    """Return the match keys of `key` as a path, and of each shorter path down to its file name."""
    parts = tuple(map(get_match_key, PureWindowsPath(key).parts))  # Either slash separates.
    return [parts[start:] for start in range(len(parts))]
