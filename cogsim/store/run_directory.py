"""The run directory's write lock, stale-output markers and copies of data files."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import file_digest
from io import BytesIO
from pathlib import Path, PureWindowsPath
from shutil import copyfileobj
from tempfile import TemporaryFile

from filelock import FileLock, SoftFileLock, Timeout

from cogsim.core.errors import CogsimError
from cogsim.runtime.files import PARTIAL_SUFFIX, open_atomic, translate_write_errors
from cogsim.store.manifest import MANIFEST_FILE_NAME, Manifest

LOCK_FILE_NAME, LOCK_MARKER_FILE_NAME = ".lock", ".lock-marker"
DERIVED_OUTPUTS = {
    "report": ("report.html", "report-is-stale.txt"),
    "export": ("export", "export/is-stale.txt"),
}
"""The path of each output that is derived from the results, and the path of its stale marker."""


@contextmanager
def lock_run_directory(run_directory: Path) -> Iterator[Manifest | None]:
    """Lock a new, empty or run directory for writing, and yield its manifest if it has one.

    The directory is created if necessary. The system releases the lock when its process ends. On a
    file system with no locks, a marker file replaces it, and a killed process may leave that file.
    """
    with translate_write_errors(run_directory):
        if (run_directory / MANIFEST_FILE_NAME).exists():
            Manifest.read(run_directory)
        elif run_directory.exists() and (
            user_files := sorted(filter(_is_user_file, run_directory.iterdir()))
        ):
            raise CogsimError(
                f"{run_directory}: holds something other than a cogsim run ({user_files[0].name}); "
                "choose a new or empty directory"
            )
        run_directory.mkdir(parents=True, exist_ok=True)
        lock = (
            FileLock(run_directory / LOCK_FILE_NAME)
            if _supports_file_locks(run_directory)
            else SoftFileLock(run_directory / LOCK_MARKER_FILE_NAME)
        )
        try:
            lock.acquire(timeout=0.3)  # `is_run_locked` may hold the lock briefly.
        except Timeout:
            cause = f"{run_directory}: another run is writing to this directory"
            if (run_directory / LOCK_MARKER_FILE_NAME).exists():
                cause += (
                    f", or was killed while it did. If none is running, delete {lock.lock_file}"
                )
            raise CogsimError(cause) from None
    try:
        for temporary_path in run_directory.rglob(f".{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"):
            temporary_path.unlink()
        yield (
            Manifest.read(run_directory) if (run_directory / MANIFEST_FILE_NAME).exists() else None
        )
    finally:
        lock.release()


def _supports_file_locks(directory: Path) -> bool:
    """Return whether flock works in `directory`. Lustre and NFS are often mounted without it."""
    if sys.platform == "win32":
        return True
    import fcntl

    with TemporaryFile(dir=directory) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def _is_user_file(path: Path) -> bool:
    # File managers create these metadata files in any directory that they display.
    is_system_file = path.name.removeprefix("._") in (".DS_Store", "Thumbs.db", "desktop.ini")
    return not (
        is_system_file
        or path.name in (LOCK_FILE_NAME, LOCK_MARKER_FILE_NAME, MANIFEST_FILE_NAME)
        or path.suffix == PARTIAL_SUFFIX
    )


def mark_outputs_stale(run_directory: Path) -> None:
    """Write a marker beside any existing report or export, to say that it omits new subjects."""
    for name, (output_path, marker_path) in DERIVED_OUTPUTS.items():
        if (run_directory / output_path).exists():
            with open_atomic(run_directory / marker_path) as file:
                file.write(f"The run has gained subjects since its {name} was written.\n".encode())


def list_stale_outputs(run_directory: Path) -> list[str]:
    """List the keys of `DERIVED_OUTPUTS` that have a stale marker."""
    return [
        name
        for name, (_, marker_path) in DERIVED_OUTPUTS.items()
        if (run_directory / marker_path).exists()
    ]


def clear_stale_marker(run_directory: Path, output_name: str) -> None:
    """Remove the stale marker of `output_name`, which is a key of `DERIVED_OUTPUTS`."""
    with translate_write_errors(run_directory):
        (run_directory / DERIVED_OUTPUTS[output_name][1]).unlink(missing_ok=True)


def is_run_locked(run_directory: Path) -> bool:
    """Return whether any process holds the write lock of `run_directory`."""
    if (run_directory / LOCK_MARKER_FILE_NAME).exists():
        return True
    if not (run_directory / LOCK_FILE_NAME).exists():
        return False
    try:
        if not _supports_file_locks(run_directory):
            return False
        with FileLock(run_directory / LOCK_FILE_NAME, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def compute_file_digest(path: Path) -> str:
    """Return a file's SHA-256, in hexadecimal."""
    try:
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise CogsimError(f"{path}: cannot read: {error.strerror or error}") from None


def get_data_file_paths(run_directory: Path, manifest: Manifest) -> dict[str, Path]:
    """Return the path of the run's copy of each data file, by the file's name in the spec."""
    return {
        # PureWindowsPath splits at both separators, so no name can escape the run directory.
        name: run_directory / "data" / digest[:12] / PureWindowsPath(name).name
        for name, digest in manifest.files.items()
    }


def copy_data_files(
    run_directory: Path, manifest: Manifest, sources: Mapping[str, Path | bytes]
) -> None:
    """Copy the data files into `run_directory`, so that the run can be verified after a move.

    `sources` has each file's path or content, by its name in the spec.
    """
    for name, copy_path in get_data_file_paths(run_directory, manifest).items():
        if copy_path.is_file() and compute_file_digest(copy_path) == manifest.files[name]:
            continue
        source = sources[name]
        if isinstance(source, Path) and compute_file_digest(source) != manifest.files[name]:
            raise CogsimError(f"{source}: has changed since the run began")
        with (
            open_atomic(copy_path, create_parents=True) as file,
            source.open("rb") if isinstance(source, Path) else BytesIO(source) as source_file,
        ):
            copyfileobj(source_file, file)
