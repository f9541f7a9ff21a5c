"""Storage of the arrays of each cell's pictured (representative) subject, for use in figures."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from cogsim.core.errors import CogsimError
from cogsim.runtime.archive import Arrays, Header, read_archive, write_archive
from cogsim.runtime.files import translate_write_errors
from cogsim.store.manifest import Manifest
from cogsim.store.results import Picture

MEDIAN_SIZE_RULE = (
    "The pictured subject is, of those that solved the task, the one whose number of hidden units "
    "is nearest their median; a tie goes to the lowest subject number, as does a cohort in which "
    "none solved it."
)
FIRST_SUBJECT_RULE = "The pictured subject is the one with the lowest subject number."


def describe_picture_selection_rule(subjects: pd.DataFrame) -> str:
    """Describe in a sentence how `select_pictured_subject` selects from the table "subjects"."""
    return MEDIAN_SIZE_RULE if {"solved", "n_hidden"} <= set(subjects) else FIRST_SUBJECT_RULE


def select_pictured_subject(cohort: pd.DataFrame) -> int:
    """Return the pictured subject's number, from one cell's rows of "subjects" in subject order."""
    if describe_picture_selection_rule(cohort) == MEDIAN_SIZE_RULE:
        solved = cohort[cohort["solved"].isin([True]) & cohort["n_hidden"].notna()]
        if len(solved):
            distance = (solved["n_hidden"] - solved["n_hidden"].median()).abs()
            return int(solved["subject"].iloc[distance.argmin()])
    return int(cohort["subject"].iloc[0])


def get_picture_path(run_directory: Path, cell_index: int, subject_number: int) -> Path:
    """Return the path of a picture. `cell_index` counts from 0, and `subject_number` from 1."""
    return run_directory / "pictures" / f"cell-{cell_index + 1}-subject-{subject_number}.npz"


def delete_pictures(run_directory: Path) -> None:
    """Delete the stored pictures, so that the current code recomputes all of them."""
    with translate_write_errors(run_directory):
        for path in run_directory.glob("pictures/cell-*-subject-*.npz"):
            path.unlink()


def write_picture(
    run_directory: Path, manifest: Manifest, case_number: int, arrays: Mapping[str, np.ndarray]
) -> None:
    """Store the arrays that a protocol's `picture` returned for one case."""
    path = get_picture_path(run_directory, *manifest.split_case_number(case_number))
    with translate_write_errors(path.parent):
        path.parent.mkdir(exist_ok=True)
    named_arrays = {f"picture.{name}": array for name, array in arrays.items()}
    write_archive(path, "picture", {"run": manifest.id, "case": case_number}, named_arrays)


def read_picture(
    run_directory: Path, manifest: Manifest, cell_index: int, subject_number: int
) -> Picture:
    """Read a pictured subject's arrays, and validate that they belong to this run."""

    def build_picture(header: Header, arrays: Arrays) -> Picture:
        case_number = manifest.get_case_number(cell_index, subject_number)
        if (header["run"], header["case"]) != (manifest.id, case_number):
            raise ValueError("it belongs to another run or subject")
        named_arrays = {name.removeprefix("picture."): array for name, array in arrays.items()}
        return Picture(dict(manifest.cells[cell_index]), subject_number, named_arrays)

    return read_archive(
        get_picture_path(run_directory, cell_index, subject_number), {"picture": build_picture}
    )


def find_picture_read_error(
    run_directory: Path, manifest: Manifest, cell_index: int, subject_number: int
) -> str | None:
    """Return the error message from reading a picture, or None if it is readable."""
    try:
        read_picture(run_directory, manifest, cell_index, subject_number)
    except CogsimError as error:
        return str(error)
    return None
