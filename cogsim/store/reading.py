"""Reading the results and the status of a run directory."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cogsim.core.errors import CogsimError
from cogsim.store import pictures
from cogsim.store.manifest import Manifest
from cogsim.store.parts import (
    RunInventory,
    build_key_columns,
    read_table_from_parts,
    scan_run_inventory,
)
from cogsim.store.run_directory import is_run_locked, list_stale_outputs


class StoredTables(Mapping[str, pd.DataFrame]):
    """A run's tables by name, each of which is read on first access."""

    def __init__(self, manifest: Manifest, inventory: RunInventory) -> None:
        self._manifest, self._parts = manifest, inventory.parts
        table_names = {name for part in inventory.parts for name in part.tables}
        self._frames: dict[str, Any] = dict.fromkeys(["subjects", *sorted(table_names)])

    def __getitem__(self, name: str) -> pd.DataFrame:
        if self._frames[name] is None:
            self._frames[name] = read_table_from_parts(
                self._manifest, self._parts, name
            ).to_pandas()
        return self._frames[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)


def require_complete_inventory(run_directory: Path, manifest: Manifest) -> RunInventory:
    """Return the inventory of `run_directory`, or raise `CogsimError` if any case is missing."""
    inventory = scan_run_inventory(run_directory, manifest)
    if missing_count := len(inventory.missing_cases):
        default_cause = f"{run_directory}: is unfinished, or has lost a part"
        cause = next(iter(inventory.damaged.values()), default_cause)
        raise CogsimError(
            f"{cause}; {missing_count:,} of {manifest.get_shard_mask().sum():,} subjects are "
            f"missing, such as {manifest.format_case_label(int(inventory.missing_cases[0]))}. "
            "Run the same command again to compute them"
        )
    return inventory


def require_finished_inventory(run_directory: Path, manifest: Manifest) -> RunInventory:
    """Return the complete inventory, or raise `CogsimError` for a shard or an unfinished run."""
    if manifest.shard:
        raise CogsimError(
            f"{run_directory}: is only shard {manifest.shard[0]} of {manifest.shard[1]}; "
            "join the shards with `cogsim merge`"
        )
    inventory = require_complete_inventory(run_directory, manifest)
    if manifest.finished != manifest.subjects:
        raise CogsimError(
            f"{run_directory}: is unfinished. Run the same command again to finish it"
        )
    return inventory


def build_failure_table(manifest: Manifest, inventory: RunInventory) -> pa.Table:
    """Build a table of the keys, seed and cause of each subject that raised an error."""
    cases = np.array(sorted(inventory.failures, key=manifest.split_case_number), int)
    failures = [inventory.failures[case] for case in cases]
    seeds = pa.array([failure["seed"] for failure in failures], pa.int64())
    causes = pa.array([failure["cause"] for failure in failures], pa.string())
    return pa.table(build_key_columns(manifest, cases) | {"seed": seeds, "cause": causes})


def read_results_keywords(
    run_directory: Path, manifest: Manifest, allow_partial: bool = False
) -> dict[str, Any]:
    """Read the keywords of `Results`. With `allow_partial`, accept an unfinished or damaged run."""
    read_inventory = scan_run_inventory if allow_partial else require_finished_inventory
    inventory = read_inventory(run_directory, manifest)
    tables = StoredTables(manifest, inventory)
    try:
        stored_pictures = [
            pictures.read_picture(run_directory, manifest, cell, subject)
            for cell, subject in manifest.pictures.items()
        ]
    except CogsimError as error:
        if not allow_partial:
            raise CogsimError(f"{error}. Run the same command again to recompute it") from None
        stored_pictures = []
    return {
        "tables": tables,
        "spec": manifest.spec,
        "factors": manifest.factors,
        "pictures": stored_pictures,
        "picture_rule": pictures.describe_picture_selection_rule(tables["subjects"]),
        "failures": build_failure_table(manifest, inventory).to_pandas(),
        "lesions": manifest.lesions,
        "measures": manifest.measures,
        "columns": manifest.columns,
        "table_notes": manifest.table_notes,
        "own_report": manifest.own_report,
        "versions": manifest.versions,
        "folder": run_directory,
        "name": manifest.name,
    }


class RunStatus(NamedTuple):
    """The return value of `cogsim.study.status`: a run's progress, failures and damaged files."""

    name: str
    state: str
    """One of "running", "damaged", "unfinished" and "finished"."""
    shard: tuple[int, int] | None
    expected_count: int
    completed_count: int
    failures: list[str]
    damage: list[str]
    stale: list[str]
    """Which of "report" and "export" lack some of the subjects."""


def read_run_status(run_directory: Path) -> RunStatus:
    manifest = Manifest.read(run_directory)
    is_locked = is_run_locked(run_directory)
    inventory = scan_run_inventory(run_directory, manifest)
    damage = list(inventory.damaged.values())
    for cell, subject in manifest.pictures.items():
        if read_error := pictures.find_picture_read_error(run_directory, manifest, cell, subject):
            damage.append(read_error)
    is_finished = manifest.finished == manifest.subjects
    if is_finished and len(inventory.missing_cases) and not inventory.damaged:
        damage.append(f"{run_directory / 'parts'}: has lost a part")
    failures = [
        f"{manifest.format_case_label(case)}, seed {failure['seed']}: {failure['cause']}"
        for case, failure in inventory.failures.items()
    ]
    if is_locked:
        state = "running"
    elif damage:
        state = "damaged"
    else:
        state = "finished" if is_finished else "unfinished"
    expected_count = int(manifest.get_shard_mask().sum())
    completed_count = int(inventory.completed_mask.sum())
    return RunStatus(
        manifest.name,
        state,
        manifest.shard,
        expected_count,
        completed_count,
        failures,
        damage,
        list_stale_outputs(run_directory),
    )
