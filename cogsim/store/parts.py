"""Storage of a run's rows in parts, each of which holds many cases.

A part is one Parquet file per table and a JSON receipt, written last, that lists its cases and the
files' checksums. The receipt's checksum is in its name. A part is valid only if every file is.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cogsim.core.errors import CogsimError
from cogsim.runtime.files import open_atomic
from cogsim.store.manifest import Manifest
from cogsim.store.names import CASE_COLUMN, is_valid_table_name
from cogsim.store.run_directory import compute_file_digest

PART_STEM_GLOB = f"{'[0-9]' * 8}-{'[0-9a-f]' * 16}"

Block = Mapping[str, np.ndarray]
"""Rows of one table with the same columns, the first of which is `CASE_COLUMN`."""


class ResultPart(NamedTuple):
    """The path and parsed content of a part's receipt."""

    receipt_path: Path
    cases: np.ndarray
    failures: list[dict[str, Any]]
    """The case, seed and cause of each subject that raised an error."""
    tables: dict[str, dict[str, Any]]
    """For each table, its file's "sha256", and the first [case, index] of each of its "columns"."""

    def get_table_path(self, table_name: str) -> Path:
        """Return the path of the part's Parquet file for `table_name`."""
        return self.receipt_path.parent / table_name / f"{self.receipt_path.stem}.parquet"

    def read_table(self, table_name: str) -> pa.Table:
        try:
            with pq.ParquetFile(self.get_table_path(table_name)) as file:
                return file.read(use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise CogsimError(f"{self.get_table_path(table_name)}: cannot read: {error}") from None


class RunInventory(NamedTuple):
    """The validated parts of a run directory, and the status of each case."""

    parts: list[ResultPart]
    damaged: dict[Path, str]
    """The error message of each invalid part, by receipt path."""
    completed_mask: np.ndarray
    """By case number, whether a valid part has the case's rows."""
    failures: dict[int, dict[str, Any]]
    """By case number, the record of each case that failed and has not succeeded since."""
    missing_cases: np.ndarray
    """The numbers of the shard's cases that have neither completed nor failed."""


def scan_run_inventory(run_directory: Path, manifest: Manifest) -> RunInventory:
    """Validate every part in `run_directory` against its receipt, and classify each case."""
    parts, damaged = [], {}
    completed_mask = np.zeros(manifest.case_number_limit, bool)
    for path in sorted((run_directory / "parts").glob(f"{PART_STEM_GLOB}.json")):
        try:
            part = _read_validated_part(path, manifest)
            cases = part.cases[manifest.get_design_mask(part.cases)]
            if completed_mask[cases].any():
                raise ValueError(f"{path}: repeats subjects of another part")
        except (ValueError, OSError) as error:
            damaged[path] = str(error)
        else:
            completed_mask[cases] = True
            parts.append(part)
    missing_mask = manifest.get_shard_mask() & ~completed_mask
    failures = {
        failure["case"]: failure
        for part in sorted(parts, key=lambda part: part.receipt_path.stat().st_mtime_ns)
        for failure in part.failures
        if failure["case"] < len(missing_mask) and missing_mask[failure["case"]]
    }
    missing_mask[list(failures)] = False
    return RunInventory(
        parts, damaged, completed_mask, dict(sorted(failures.items())), np.flatnonzero(missing_mask)
    )


def _read_validated_part(receipt_path: Path, manifest: Manifest) -> ResultPart:
    content = receipt_path.read_bytes()
    if not receipt_path.stem.endswith(sha256(content).hexdigest()[:16]):
        raise ValueError(f"{receipt_path}: is damaged")
    receipt = json.loads(content)
    if receipt["run"] != manifest.id:
        raise ValueError(f"{receipt_path}: belongs to another experiment")
    part = ResultPart(
        receipt_path, np.array(receipt["cases"], int), receipt["failures"], receipt["tables"]
    )
    for table, entry in part.tables.items():
        if (
            not is_valid_table_name(table)
            or compute_file_digest(part.get_table_path(table)) != entry["sha256"]
        ):
            raise ValueError(f"{part.get_table_path(table)}: is damaged")
    return part


def delete_damaged_parts(run_directory: Path, inventory: RunInventory) -> None:
    """Remove the damaged parts, and the Parquet files of any part that has no receipt."""
    for path in inventory.damaged:
        path.unlink()
    intact_stems = {part.receipt_path.stem for part in inventory.parts}
    for path in (run_directory / "parts").glob(f"*/{PART_STEM_GLOB}.parquet"):
        if path.stem not in intact_stems:
            path.unlink()


def write_part(
    run_directory: Path,
    manifest: Manifest,
    case_numbers: Sequence[int],
    blocks: Mapping[str, Sequence[Block]],
    failures: list[dict[str, Any]],
) -> None:
    """Store a part with the successful `case_numbers`, their `blocks` by table, and `failures`."""
    contents = {
        table: encode_parquet_table(manifest, table_blocks)
        for table, table_blocks in blocks.items()
    }
    tables = {
        table: {
            "sha256": sha256(contents[table]).hexdigest(),
            "columns": _merge_earliest_positions(map(_get_column_positions, table_blocks)),
        }
        for table, table_blocks in blocks.items()
    }
    _write_part_files(
        run_directory,
        manifest,
        ResultPart(run_directory, np.sort(case_numbers), failures, tables),
        contents,
    )


def copy_part(part: ResultPart, run_directory: Path, manifest: Manifest) -> None:
    """Copy a shard's `part` into `run_directory`, with `manifest.id` in its receipt."""
    _write_part_files(
        run_directory,
        manifest,
        part,
        {table: part.get_table_path(table).read_bytes() for table in part.tables},
    )


def _write_part_files(
    run_directory: Path, manifest: Manifest, part: ResultPart, parquet_by_table: Mapping[str, bytes]
) -> None:
    fields = {"cases": part.cases.tolist(), "failures": part.failures, "tables": part.tables}
    receipt = json.dumps({"run": manifest.id, **fields}, separators=(",", ":")).encode()
    first_case = part.cases[0] if len(part.cases) else part.failures[0]["case"]
    receipt_name = f"{first_case:08}-{sha256(receipt).hexdigest()[:16]}.json"
    part = part._replace(receipt_path=run_directory / "parts" / receipt_name)
    files = {part.get_table_path(table): content for table, content in parquet_by_table.items()}
    for path, content in (files | {part.receipt_path: receipt}).items():
        with open_atomic(path, create_parents=True) as file:
            file.write(content)


def encode_parquet_table(manifest: Manifest, blocks: Sequence[Block]) -> bytes:
    """Serialise the `blocks` of one table as a Parquet file, with their key columns."""
    rows = concatenate_blocks(blocks)
    key_columns = build_key_columns(manifest, rows[CASE_COLUMN].to_numpy())
    for index, (name, column) in enumerate(key_columns.items()):
        rows = rows.add_column(index, name, column)
    sink = pa.BufferOutputStream()
    pq.write_table(rows, sink, compression="zstd", store_schema=False, write_statistics=False)
    return sink.getvalue().to_pybytes()


def build_key_columns(manifest: Manifest, case_numbers: np.ndarray) -> dict[str, pa.Array]:
    """Build the columns "task", "subject" and one per factor, with a row per case number."""
    cell_indices, subject_numbers = manifest.split_case_number(case_numbers)
    levels = {
        name: pa.array([cell[name] for cell in manifest.cells]).take(cell_indices)
        for name in manifest.cells[0]
    }
    return {"task": levels.pop("task"), "subject": pa.array(subject_numbers), **levels}


def concatenate_blocks(blocks: Sequence[Block]) -> pa.Table:
    """Concatenate the blocks of one table, even if their columns differ."""
    return _concatenate_tables(
        [
            pa.table({name: pa.array(values, from_pandas=True) for name, values in block.items()})
            for block in blocks
        ]
    )


def read_table_from_parts(
    manifest: Manifest, parts: Iterable[ResultPart], table_name: str
) -> pa.Table:
    """Read a whole table, in order of cell and subject. Part boundaries do not affect it."""
    parts = [part for part in parts if table_name in part.tables]
    if not parts:
        return pa.table(build_key_columns(manifest, np.empty(0, int)))
    rows = _concatenate_tables([part.read_table(table_name) for part in parts])
    cases = rows[CASE_COLUMN].to_numpy()
    order = np.lexsort((cases, manifest.split_case_number(cases)[0]))
    first_positions = _merge_earliest_positions(
        part.tables[table_name]["columns"] for part in parts
    )
    column_names = [
        "task",
        "subject",
        *manifest.factors,
        *sorted(first_positions, key=first_positions.__getitem__),
    ]
    return rows.select(column_names).take(order[manifest.get_design_mask(cases[order])])


def _get_column_positions(block: Block) -> dict[str, list[int]]:
    """Return the [first case number, column index] of each column, which determine column order."""
    first_case = int(block[CASE_COLUMN].min())
    return {name: [first_case, index] for index, name in enumerate(block) if name != CASE_COLUMN}


def _merge_earliest_positions(
    column_positions: Iterable[Mapping[str, list[int]]],
) -> dict[str, list[int]]:
    earliest_positions: dict[str, list[int]] = {}
    for positions in column_positions:
        for name, position in positions.items():
            earliest_positions[name] = min(earliest_positions.get(name, position), position)
    return earliest_positions


def _concatenate_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Concatenate `tables` whose columns may differ in presence and in type."""
    types_by_column: dict[str, set[pa.DataType]] = {}
    for table in tables:
        for name, column in zip(table.column_names, table.columns, strict=True):
            types = types_by_column.setdefault(name, set())
            if column.null_count < len(column):
                types.add(column.type)
    common_types = {
        name: _select_common_arrow_type(types) for name, types in types_by_column.items()
    }
    return pa.concat_tables(
        [
            table.cast(
                pa.schema([(name, common_types[name]) for name in table.column_names]), safe=False
            )
            for table in tables
        ],
        promote_options="default",
    )


def _select_common_arrow_type(types: set[pa.DataType]) -> pa.DataType:
    if len(types) == 1:
        return next(iter(types))
    if pa.string() in types:
        return pa.string()
    return pa.int64() if types and not any(map(pa.types.is_floating, types)) else pa.float64()


def extract_case_values(
    case_number: int, tables: Mapping[str, pa.Table]
) -> dict[tuple[str, str], list[Any]]:
    """Return one case's values by (table, column), without the columns in which it has none."""
    case_values = {}
    for name, table in tables.items():
        rows = table.filter(pa.array(table[CASE_COLUMN].to_numpy() == case_number))
        for column, values in rows.to_pydict().items():
            if any(value is not None for value in values):
                case_values[name, column] = values
    return case_values
