"""The file format of saved models: numpy arrays and a JSON header in one .npz, with no pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.runtime.files import open_atomic

ARCHIVE_FORMAT = 2
MAX_UNCOMPRESSED_BYTES = 2**31

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def write_archive(path: str | os.PathLike[str], kind: str, header: Header, arrays: Arrays) -> None:
    """Write a model's `kind`, such as "network", its `header` and its `arrays` atomically."""
    header_json = json.dumps({"format": ARCHIVE_FORMAT, "kind": kind, **header})
    with open_atomic(path) as file:
        np.savez(file, header=np.array(header_json), allow_pickle=False, **arrays)


def read_archive[T](
    path: str | os.PathLike[str], builders: Mapping[str, Callable[[Header, Arrays], T]]
) -> T:
    """Read the archive at `path`, and return `builders[kind](header, arrays)`.

    A builder raises ValueError if the header and arrays are inconsistent.
    """
    try:
        with Path(path).open("rb") as file, zipfile.ZipFile(file) as archive:
            # A corrupt central directory can omit the last members. The end record has their count.
            file.seek(-12, os.SEEK_END)
            if int.from_bytes(file.read(2), "little") != len(archive.infolist()):
                raise ValueError("some of its arrays are missing")
            if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
                raise ValueError("it unpacks to more than 2 GB")
            # numpy stops reading at an array's end, and so would never reach zipfile's checksum.
            if corrupt_member := archive.testzip():
                raise ValueError(f"{corrupt_member} fails its checksum")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
        header = json.loads(str(arrays.pop("header")))
        if header["format"] <= ARCHIVE_FORMAT:
            return builders[header["kind"]](header, arrays)
    except OSError as error:
        raise CogsimError(f"{path}: cannot read: {error.strerror or error}") from None
    except (
        ValueError,
        LookupError,
        TypeError,
        EOFError,
        MemoryError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise CogsimError(f"{path}: damaged, or not a saved cogsim model ({cause})") from None
    raise CogsimError(
        f"{path}: has format {header['format']}, and this release reads up to {ARCHIVE_FORMAT}; "
        "upgrade cogsim"
    )
