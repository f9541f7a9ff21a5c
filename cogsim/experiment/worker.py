"""Running a chunk of cases: the same code in this process, in a local worker or on a cluster.

Workers import this, so it imports neither pandas nor pyarrow.
"""

import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cogsim.experiment.case import BaseCase
from cogsim.experiment.procedure import Protocol, Tables
from cogsim.store.names import CASE_COLUMN, is_valid_table_name

JobKind = Literal["simulate", "picture"]
Block = dict[str, np.ndarray]


@dataclass
class Chunk:
    """The results of a batch of cases."""

    cases: list[int] = field(default_factory=list)
    """The numbers of the cases that succeeded."""
    blocks: dict[str, list[Block]] = field(default_factory=dict)
    pictures: dict[int, Block] = field(default_factory=dict)
    failures: list[dict[str, Any]] = field(default_factory=list)
    elapsed_seconds: float = 0.0

    def __len__(self) -> int:
        return len(self.cases) + len(self.failures)

    def __add__(self, other: Chunk) -> Chunk:
        """Return a new chunk: an interrupted in-place update could leave cases without rows."""
        blocks = {
            table: self.blocks.get(table, []) + other.blocks.get(table, [])
            for table in self.blocks | other.blocks
        }
        return Chunk(
            self.cases + other.cases,
            blocks,
            self.pictures | other.pictures,
            self.failures + other.failures,
            self.elapsed_seconds + other.elapsed_seconds,
        )

    @property
    def nbytes(self) -> int:
        """The size of its tables, in bytes."""
        blocks = (block for table in self.blocks.values() for block in table)
        return sum(column.nbytes for block in blocks for column in block.values())


@dataclass(frozen=True)
class Workload[CaseType: BaseCase = Any]:
    """The part of a design that is sent to workers, including user code and data by value."""

    protocol: Protocol[CaseType]
    cell_cases: Sequence[CaseType]
    """The case of the first subject in each cell."""
    key_columns: tuple[str, ...]

    @property
    def preload(self) -> tuple[str, ...]:
        """The modules that a worker must import in its main thread."""
        modules = (module for cell in self.cell_cases for module in cell.preload)
        return tuple(dict.fromkeys([*self.protocol.preload, *modules]))

    def build_case(self, case_number: int) -> CaseType:
        subject_index, cell_index = divmod(case_number, len(self.cell_cases))
        return replace(self.cell_cases[cell_index], subject=subject_index + 1)

    def get_kernel_key(self, case_number: int) -> str:
        return self.cell_cases[case_number % len(self.cell_cases)].kernel_key

    def list_components(self) -> list[Any]:
        """List the possibly user-defined functions and objects whose code a worker needs."""
        cell_components = (part for cell in self.cell_cases for part in cell.list_parts())
        return [*vars(self.protocol).values(), *cell_components]

    def prepare_process(self) -> None:
        """Import `preload` and BLAS, and register the cases' components in this process.

        Call it in the main thread before limiting threads: only a loaded BLAS can be limited.
        """
        for module in ("scipy.linalg", *self.preload):
            import_module(module)
        for cell in self.cell_cases:
            cell.register_parts()

    def build_failure_record(self, case_number: int, cause: str) -> dict[str, Any]:
        """Build the stored record of a case that failed with the message `cause`."""
        case = self.build_case(case_number)
        return {
            "case": case_number,
            "seed": case.growth_seed(),
            "cause": case.describe_failure(cause),
        }

    def run_job(self, job: JobKind, case_numbers: Sequence[int]) -> Chunk:
        """Run `job` on `case_numbers`. An exception fails only the case that raised it."""
        chunk, start_time = Chunk(), time.perf_counter()
        blocks_by_schema: dict[tuple[Any, ...], list[Block]] = {}
        for case_number in case_numbers:
            try:
                if job == "picture":
                    chunk.pictures[case_number] = self._compute_picture_arrays(
                        self.build_case(case_number)
                    )
                else:
                    tables = self.protocol.simulate(self.build_case(case_number))
                    for table, block in list(self._convert_tables_to_blocks(case_number, tables)):
                        schema = (
                            (name, _get_column_type_key(values)) for name, values in block.items()
                        )
                        blocks_by_schema.setdefault((table, *schema), []).append(block)
                chunk.cases.append(case_number)
            except (Exception, SystemExit) as error:
                chunk.failures.append(
                    self.build_failure_record(case_number, _format_failure_cause(error))
                )
        for (table, *_), blocks in blocks_by_schema.items():
            concatenated = {
                name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]
            }
            chunk.blocks.setdefault(table, []).append(concatenated)
        chunk.elapsed_seconds = time.perf_counter() - start_time
        return chunk

    def _compute_picture_arrays(self, case: CaseType) -> Block:
        assert self.protocol.picture
        arrays = {name: np.asarray(values) for name, values in self.protocol.picture(case).items()}
        for name, array in arrays.items():
            if array.dtype.hasobject:
                raise TypeError(f"the picture's {name!r} is not an array of numbers or text")
        return arrays

    def _convert_tables_to_blocks(
        self, case_number: int, tables: Tables
    ) -> Iterator[tuple[str, Block]]:
        if not isinstance(tables, Mapping) or "subjects" not in tables:
            raise TypeError('a protocol must return a dict of tables, with one called "subjects"')
        for table, raw_columns in tables.items():
            if not is_valid_table_name(table):
                raise ValueError(f"{table!r} cannot name a table: use letters, digits and hyphens")
            columns = {
                str(name): _to_column_array(name, values) for name, values in raw_columns.items()
            }
            if reserved_columns := columns.keys() & {CASE_COLUMN, *self.key_columns}:
                raise ValueError(
                    f"table {table!r}: the runner adds the column {reserved_columns.pop()!r}"
                )
            lengths = {len(values) for values in columns.values() if values.ndim} or {1}
            if len(lengths) > 1 or (table == "subjects" and lengths != {1}):
                raise ValueError(
                    f"table {table!r} has columns of length {sorted(lengths)}; "
                    'a table\'s columns must have equal length, and "subjects" one row'
                )
            if row_count := lengths.pop():
                # np.full copies, since a protocol may reuse an array for the next subject.
                columns = {CASE_COLUMN: np.asarray(case_number), **columns}
                yield table, {name: np.full(row_count, values) for name, values in columns.items()}


def _get_column_type_key(values: np.ndarray) -> Any:
    if values.dtype.hasobject:
        return next((type(value) for value in values if value is not None), None)
    return "text" if values.dtype.kind == "U" else values.dtype


def _to_column_array(column_name: str, values: Any) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple) and "nan" in array:
        array = np.array(values, object)  # numpy converts a NaN among strings to "nan".
    if array.ndim <= 1 and array.dtype.kind in "biufU":
        return array
    if array.ndim <= 1 and array.dtype.hasobject:
        missing_mask = np.equal(array, None) | (array != array)  # type: ignore[call-overload]
        for accepted_types, target_type in ((str, str), ((bool, np.bool_), bool), (Real, float)):
            if all(isinstance(value, accepted_types) for value in array[~missing_mask]):
                converted = np.full(array.shape, None)
                converted[~missing_mask] = [target_type(value) for value in array[~missing_mask]]
                return converted.astype(float) if target_type is float else converted
    raise TypeError(
        f"column {column_name!r} must be a scalar or a 1-D array, all numbers or all text"
    )


def _format_failure_cause(error: BaseException) -> str:
    # Compiled code wraps a KeyboardInterrupt in a SystemError. Re-raise it: the case did not fail.
    chained_error: BaseException | None = error
    while chained_error:
        if isinstance(chained_error, KeyboardInterrupt):
            raise chained_error
        chained_error = chained_error.__cause__ or chained_error.__context__
    frame = traceback.extract_tb(error.__traceback__)[-1]
    location = f"{Path(frame.filename).name}, line {frame.lineno}"
    return f"{type(error).__name__}: {str(error)[:500]} ({location})"
