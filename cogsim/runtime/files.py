"""Atomic file writes."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from cogsim.core.errors import CogsimError

PARTIAL_SUFFIX = ".partial"
"""The suffix of a file that is still being written."""


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an OSError in the block to a `CogsimError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise CogsimError(f"{path}: cannot write: {error.strerror or error}") from None


@contextmanager
def open_atomic(
    path: str | os.PathLike[str], *, create_parents: bool = False
) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` once it is complete and synced to disk."""
    path = Path(path)
    if create_parents:
        with translate_write_errors(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.parent / f".{uuid4().hex}{PARTIAL_SUFFIX}"
    try:
        with translate_write_errors(path):
            with temporary_path.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(path)
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


def write_files(contents_by_path: Mapping[Path, bytes]) -> None:
    """Write every writable file atomically, then raise `CogsimError` if any write failed.

    On Windows, a file cannot be replaced while a program such as Excel has it open.
    """
    errors = []
    for path, content in contents_by_path.items():
        try:
            with open_atomic(path, create_parents=True) as file:
                file.write(content)
        except CogsimError as error:
            errors.append(error)
    if len(errors) == len(contents_by_path) > 0:
        raise errors[0]
    if errors:
        written_count = len(contents_by_path) - len(errors)
        raise CogsimError(
            f"{errors[0]}. If another program has it open, close it and try again. "
            f"{written_count:,} of the {len(contents_by_path):,} files were written"
        )
