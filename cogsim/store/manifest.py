"""The manifest, `run.json`: a run's metadata, and its comparison with another run's."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from cogsim.core.errors import CogsimError
from cogsim.core.settings import Settings
from cogsim.runtime.files import open_atomic
from cogsim.store.names import GROUP_COLUMN

MANIFEST_FORMAT = 3
MANIFEST_FILE_NAME = "run.json"
MAX_CELLS = 10_000
MAX_CASES = 10_000_000
_MAX_LISTED_DIFFERENCES = 2
"""A message lists this many of a long list of changed settings, and counts the rest."""
_STABLE_SPEC_KEYS = ("study", "seed", "lesions")
"""The keys of a resolved spec that every release writes identically."""

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Manifest(Settings):
    """A run's metadata, as stored in run.json.

    A *case* is one subject in one cell, numbered (subject - 1) * cell count + cell index. A larger
    cohort therefore only appends cases, and an unfinished run has equal progress in every cell.

    In a study of groups, `subjects` is the total over all groups, so that it increases when any
    group does. A case number beyond the size of its group is unused.
    """

    name: str
    request: dict[str, Any]
    """The spec as given, from which the design can be built again."""
    spec: dict[str, Any]
    """The resolved spec, with every default filled in."""
    subjects: int = Field(ge=1, le=MAX_CASES)
    cells: list[dict[str, Any]] = Field(min_length=1, max_length=MAX_CELLS)
    """The task and the swept settings of each cell."""
    files: dict[str, Digest]
    """The SHA-256 of each data file that the spec names."""
    patterns: dict[str, Digest]
    """The SHA-256 of each task's patterns."""
    lesions: dict[str, dict[str, Any]]
    measures: dict[str, dict[str, Any]]
    columns: dict[str, str]
    table_notes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """For each table of stimuli, how it was read and the accuracy of its judge."""
    own_report: bool = False
    """Whether the study is a user's, and has a report that only its script can write."""
    code_digests: dict[str, Digest] = Field(default_factory=dict)
    """The digest of each user-defined part, by a label such as "lesion 'doubt'". From format 3."""
    portable: bool
    numerics: dict[str, str]
    """The versions whose change could change a result."""
    versions: dict[str, str]
    machine: str
    id: Digest
    """The run's digest. Each part records it, so that a part of another run is detected."""
    shard: tuple[int, int] | None = None
    finished: int = 0
    """The largest value of `subjects` for which the run has finished."""
    pictures: dict[int, int] = Field(default_factory=dict)
    """The pictured subject's number by cell index, in that cohort."""

    @classmethod
    def read(cls, run_directory: Path) -> Manifest:
        """Read and validate the run.json in `run_directory`, of this format or an earlier one."""
        path = run_directory / MANIFEST_FILE_NAME
        if not path.is_file():
            cause = (
                f"it has no {MANIFEST_FILE_NAME}"
                if run_directory.is_dir()
                else "there is no such folder"
            )
            raise CogsimError(f"{run_directory}: not a cogsim run: {cause}")
        try:
            fields = json.loads(path.read_bytes())
            if (format_version := fields.pop("format")) <= MANIFEST_FORMAT:
                manifest = cls(**fields)
                if manifest.case_number_limit > MAX_CASES:
                    raise ValueError(f"its design has more than {MAX_CASES:,} cases")
                return manifest
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            raise CogsimError(f"{path}: damaged, or not from a cogsim run ({cause})") from None
        raise CogsimError(
            f"{path}: has format {format_version}, and this release reads up to "
            f"{MANIFEST_FORMAT}; upgrade cogsim"
        )

    def write(self, run_directory: Path) -> None:
        """Write run.json in `run_directory` atomically."""
        text = json.dumps(
            {"format": MANIFEST_FORMAT, **self.model_dump()}, indent=1, ensure_ascii=False
        )
        with open_atomic(run_directory / MANIFEST_FILE_NAME) as file:
            file.write(f"{text}\n".encode())

    @property
    def release(self) -> str:
        """The release of cogsim that computed the results, or last recomputed all of them."""
        return self.numerics["cogsim"]

    @property
    def factors(self) -> list[str]:
        """The columns of the swept settings."""
        return list(self.cells[0])[1:]

    @property
    def case_number_limit(self) -> int:
        """The exclusive upper bound of the design's case numbers."""
        return max(self.cell_sizes) * len(self.cells)

    @property
    def group_sizes(self) -> dict[str, int]:
        """The subject count by group name. It is empty unless the study has groups."""
        return {name: group["subjects"] for name, group in self.spec.get("groups", {}).items()}

    @property
    def control_group(self) -> str | None:
        """The name of the control group, or None unless the study has groups."""
        return self.spec.get("control_group")

    @property
    def cell_sizes(self) -> list[int]:
        """The subject count of each cell."""
        if sizes := self.group_sizes:
            return [sizes[cell[GROUP_COLUMN]] for cell in self.cells]
        return [self.subjects] * len(self.cells)

    def get_design_mask(self, case_numbers: Any) -> np.ndarray:
        """Mark the `case_numbers` that are in the design. A reduced run also stores later ones."""
        cell_index, subject = self.split_case_number(np.asarray(case_numbers, int))
        return subject <= np.array(self.cell_sizes)[cell_index]

    def split_case_number(self, case_number: Any) -> tuple[Any, Any]:
        """Return the cell index (from 0) and subject number (from 1) of a case, or of an array."""
        return case_number % len(self.cells), case_number // len(self.cells) + 1

    def get_case_number(self, cell_index: int, subject_number: int) -> int:
        """Return the case number: the inverse of `split_case_number`."""
        return (subject_number - 1) * len(self.cells) + cell_index

    def format_case_label(self, case_number: int) -> str:
        """Format `case_number` for a message, as in "subject 3 of xor (beta=10)"."""
        cell_index, subject = self.split_case_number(case_number)
        (_, task), *levels = self.cells[cell_index].items()
        level_labels = ", ".join(f"{factor}={level}" for factor, level in levels)
        return f"subject {subject} of {task}" + (f" ({level_labels})" if level_labels else "")

    def get_shard_mask(self) -> np.ndarray:
        """Mark, by case number, the cases of this shard, or of the whole design if unsharded."""
        subject_indices, cell_indices = np.arange(max(self.cell_sizes)), np.arange(len(self.cells))
        design_mask = np.less.outer(subject_indices, self.cell_sizes).ravel()
        if self.shard is None:
            return design_mask
        # Assigning cases along diagonals spreads a slow cell evenly over the shards.
        diagonal = np.add.outer(subject_indices, cell_indices).ravel()
        return design_mask & (diagonal % self.shard[1] == self.shard[0] - 1)

    def list_changed_code(self, other: Manifest) -> list[str]:
        """List the labels of the user-defined parts whose digests differ in `other`."""
        differing_items = self.code_digests.items() ^ other.code_digests.items()
        return sorted({label for label, _ in differing_items})

    def has_other_code(self, other: Manifest) -> bool:
        """Return whether `other` has another release of cogsim or other user code."""
        return self.release != other.release or self.code_digests != other.code_digests

    def list_differences(self, other: Manifest) -> list[str]:
        """Describe how the experiment of `other` differs from this one, versions aside.

        Each release fills in defaults differently, so between releases most of the spec is not
        compared, and the caller must recompute the stored results.
        """
        old_spec, new_spec = extract_spec_identity(self.spec), extract_spec_identity(other.spec)
        if self.release != other.release:
            old_spec = {key: old_spec.get(key) for key in _STABLE_SPEC_KEYS}
            new_spec = {key: new_spec.get(key) for key in _STABLE_SPEC_KEYS}
        differences = list(describe_dict_changes("", old_spec, new_spec))
        if (omitted_count := len(differences) - _MAX_LISTED_DIFFERENCES) > 1:
            differences[_MAX_LISTED_DIFFERENCES:] = [f"{omitted_count} more settings differ"]
        if not differences:
            differences += [
                f"group {name} has {size:,} subjects, and cannot be cut to {new_size:,}"
                for name, size in self.group_sizes.items()
                if self.finished == self.subjects
                and (new_size := other.group_sizes.get(name, size)) < size
            ]
            differences += [
                f"the patterns of task {name} differ"
                for name, digest in self.patterns.items()
                if other.patterns.get(name) != digest
            ]
            if list(self.spec["lesions"]) != list(other.spec["lesions"]):
                differences.append("the lesions are in another order")
            old_groups, new_groups = list(self.group_sizes), list(other.group_sizes)
            if old_groups != new_groups and set(old_groups) == set(new_groups):
                differences.append("the groups are in another order")
            elif self.cells != other.cells:
                differences.append("the swept settings differ")
        return differences + [
            f"the content of {name} differs"
            for name, digest in self.files.items()
            if other.files.get(name, digest) != digest
        ]


def extract_spec_identity(spec: dict[str, Any]) -> dict[str, Any]:
    """Return `spec` with None for the entries that a resumed run may change: sizes and analysis."""
    identity = spec | {"subjects": None, "analysis": None}
    if "groups" in spec:
        identity["groups"] = {
            name: group | {"subjects": None} for name, group in spec["groups"].items()
        }
    return identity


def describe_dict_changes(prefix: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    """Describe each differing value of two nested dicts, with `prefix` before its key."""
    for key in old | new:
        old_value, new_value = old.get(key), new.get(key)
        if isinstance(old_value, dict) and isinstance(new_value, dict):
            yield from describe_dict_changes(f"{prefix}{key}.", old_value, new_value)
        elif isinstance(old_value, dict) and new_value is None:
            yield f"{prefix}{key} has been removed"
        elif old_value is None and isinstance(new_value, dict):
            yield f"{prefix}{key} has been added"
        elif old_value != new_value:
            old_text, new_text = _format_setting_value(old_value), _format_setting_value(new_value)
            yield f"{prefix}{key} was {old_text} and is now {new_text}"


def _format_setting_value(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)
