"""Writing a report: one self-contained page, and each figure and table as files."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cogsim.analysis.document import latex, tables
from cogsim.analysis.document.figures import FileContents, render_figures
from cogsim.analysis.document.template import render_html_page
from cogsim.analysis.parts import Animation, Figure, Report, Table
from cogsim.runtime.files import write_files
from cogsim.runtime.processes import resolve_job_count
from cogsim.tables.writing import add_bom_for_excel, encode_csv


def save_report(
    report: Report,
    folder: str | Path,
    jobs: int | None = None,
    versions: Mapping[str, object] | None = None,
) -> Path:
    """Write `report` as an HTML page, with its figures and tables as separate files.

    Parameters
    ----------
    report : Report
    folder : path-like
        Where report.html, figures/, tables/ and methods.txt go. It is created if need be.
    jobs : int, optional
        The most cores to draw on. By default, all of them.
    versions : dict, optional
        The software to name in the page's footer, as {name: version}.

    Returns
    -------
    Path
        That of report.html.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_report(Report("Pilot", ["Nothing changed."]), folder).name
    'report.html'
    """
    renderings = render_figures(report.figures, resolve_job_count(jobs))
    files: FileContents = {}
    block_values: dict[object, dict[str, Any]] = {}
    rendered_figures = zip(
        report.figures, _build_unique_file_stems(report.figures), renderings, strict=True
    )
    for index, (figure, stem, images) in enumerate(rendered_figures, 1):
        contents = images | {
            "csv": add_bom_for_excel(encode_csv(figure.data)),
            "txt": f"{figure.caption}\n".encode(),
        }
        files |= {f"figures/{stem}.{suffix}": content for suffix, content in contents.items()}
        media_subtype, image = (
            ("gif", images["gif"]) if "gif" in images else ("svg+xml", images["svg"])
        )
        data_uri = f"data:image/{media_subtype};base64,{b64encode(image).decode()}"
        block_values[figure] = {
            "number": index,
            "stem": stem,
            "source": data_uri,
            "formats": [*images],
        }
    for index, (table, stem) in enumerate(
        zip(report.tables, _build_unique_file_stems(report.tables), strict=True), 1
    ):
        cells = tables.format_table_cells(table)
        files[f"tables/{stem}.csv"] = add_bom_for_excel(encode_csv(table.data))
        files[f"tables/{stem}.tex"] = latex.format_latex_table(table, cells, stem).encode()
        block_values[table] = {
            "number": index,
            "stem": stem,
            "columns": list(cells.columns),
            "rows": cells.to_numpy().tolist(),
            "numeric": tables.detect_numeric_columns(cells),
            "is_truncated": len(cells) == tables.MAX_PRINTED_ROWS,
        }
    if report.methods:
        files["methods.txt"] = ("\n\n".join(report.methods) + "\n").encode()
    # The page is written last, so that it never links to a missing file.
    files["report.html"] = render_html_page(
        report=report, block_values=block_values, versions=versions
    ).encode()
    write_files({Path(folder, name): content for name, content in files.items()})
    return Path(folder, "report.html")


def _build_unique_file_stems(blocks: Sequence[Figure | Animation | Table]) -> list[str]:
    """Derive a distinct, portable file stem from the name of each of `blocks`."""
    stems: list[str] = []
    for block in blocks:
        stem = base = re.sub(r"[^a-z0-9]+", "-", block.name.lower())[:60].strip("-") or "untitled"
        occurrence = 1
        while stem in stems:
            occurrence += 1
            stem = f"{base}-{occurrence}"
        stems.append(stem)
    return stems
