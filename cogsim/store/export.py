"""Export of a run's tables as CSV, with a codebook."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cogsim.core.errors import CogsimError
from cogsim.runtime.files import open_atomic
from cogsim.store.names import COLUMN_DESCRIPTIONS, format_group_parameter_column
from cogsim.store.results import Results
from cogsim.store.run_directory import clear_stale_marker
from cogsim.tables.writing import encode_csv

CODEBOOK_FILE_NAME = "codebook.csv"
CODEBOOK_COLUMNS = ("table", "column", "type", "values", "missing", "meaning")
ROWS_PER_WRITE = 50_000
MAX_LISTED_LEVELS = 30
"""The maximum number of a column's distinct values that the codebook lists."""
BOM = "\ufeff".encode()  # Without it, Excel decodes the file with the local code page.


def export_tables(results: Results, export_directory: Path) -> list[Path]:
    """Write each table, any failures and the codebook as CSV, and return the files' paths.

    Files that are not from an earlier export are never replaced.
    """
    frames = {name: results.table(name) for name in results.tables}
    if len(results.failures):
        # As text, since a spreadsheet would round a seed to 15 digits.
        frames["failures"] = results.failures.assign(seed="#" + results.failures.seed.astype(str))
    frames = {
        "codebook": pd.DataFrame(_iterate_codebook_rows(results, frames), columns=CODEBOOK_COLUMNS),
        **frames,
    }
    paths = {name: export_directory / f"{name}.csv" for name in frames}
    if _is_export_directory(export_directory):
        (export_directory / "failures.csv").unlink(missing_ok=True)
    elif existing_paths := [path for path in paths.values() if path.exists()]:
        raise CogsimError(
            f"{existing_paths[0]}: exists, and is not from an export; choose another directory"
        )
    for name, frame in frames.items():
        with open_atomic(paths[name], create_parents=True) as file:
            header = encode_csv(frame.iloc[:0])
            file.write(BOM + header)
            for start in range(0, len(frame), ROWS_PER_WRITE):
                file.write(encode_csv(frame.iloc[start : start + ROWS_PER_WRITE])[len(header) :])
    if export_directory.resolve() == (results.folder / "export").resolve():
        clear_stale_marker(results.folder, "export")
    return list(paths.values())


def _is_export_directory(directory: Path) -> bool:
    path = directory / CODEBOOK_FILE_NAME
    return path.is_file() and path.read_bytes().startswith(
        BOM + ",".join(CODEBOOK_COLUMNS).encode()
    )


def _iterate_codebook_rows(
    results: Results, frames: dict[str, pd.DataFrame]
) -> Iterator[tuple[object, ...]]:
    factor_descriptions = {name: f"The swept setting {name}." for name in results.factors}
    descriptions = COLUMN_DESCRIPTIONS | factor_descriptions | results.columns
    for name, measure in results.measures.items():
        direction = "Higher" if measure["higher_is_better"] else "Lower"
        description = f"A measure of {measure['ability']}. {direction} is better."
        descriptions[name] = f"{measure['description']} {description}".strip()
    for table, frame in frames.items():
        for name, values in frame.items():
            non_null_values = values.dropna().infer_objects()
            type_label = {"b": "logical", "i": "integer", "u": "integer", "f": "number"}.get(
                non_null_values.dtype.kind, "text"
            )
            missing_count = len(values) - len(non_null_values)
            yield (
                table,
                name,
                type_label,
                _format_value_range(non_null_values),
                missing_count,
                descriptions.get(name, ""),
            )
    for name, lesion in results.lesions.items() if "scores" in frames else ():
        description = f"Site: {lesion['site']}. {lesion['description']}".strip()
        column = (
            format_group_parameter_column("lesions", name) if "groups" in results.spec else "lesion"
        )
        yield "scores", column, "level", name, "", description


def _format_value_range(values: pd.Series) -> str:
    if len(values) and values.dtype.kind in "iuf":
        return f"from {values.min():.6g} to {values.max():.6g}"
    levels = list(map(str, values.unique()))
    if len(levels) > MAX_LISTED_LEVELS:
        levels[MAX_LISTED_LEVELS:] = [f"and {len(levels) - MAX_LISTED_LEVELS:,} more"]
    return " | ".join(levels)
