"""Recomputing stored cases, and comparing every value with the stored one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cogsim.experiment import versions
from cogsim.experiment.runner.dispatch import ChunkDispatcher
from cogsim.experiment.runner.engines import Engine
from cogsim.experiment.worker import Chunk
from cogsim.store.manifest import Manifest
from cogsim.store.parts import RunInventory, concatenate_blocks, extract_case_values


class Verification(NamedTuple):
    """The return value of `cogsim.study.verify`. It is true if `mismatches` is empty."""

    checked: int
    mismatches: list[str]
    notes: list[str]
    """The reasons why results may not be reproducible on this machine."""

    def __bool__(self) -> bool:
        return not self.mismatches


def select_verification_cases(
    manifest: Manifest, inventory: RunInventory, sample_size: int
) -> list[int]:
    """Select at most `sample_size` stored cases, spread evenly over the cells and the subjects."""
    completed_cases = np.flatnonzero(inventory.completed_mask)
    completed_cases = completed_cases[
        np.argsort(manifest.split_case_number(completed_cases)[0], kind="stable")
    ]
    indices = (
        np.linspace(0, len(completed_cases) - 1, min(sample_size, len(completed_cases)))
        .round()
        .astype(int)
    )
    return sorted(completed_cases[indices].tolist())


def find_recomputed_mismatches(
    manifest: Manifest,
    inventory: RunInventory,
    engine: Engine,
    case_numbers: Sequence[int],
) -> list[str]:
    """Recompute `case_numbers` on a started `engine`, and describe each that has changed."""
    recomputed = sum(ChunkDispatcher(engine, "simulate", np.array(case_numbers)), Chunk())
    mismatch_by_case = {
        failure["case"]: f"now fails with {failure['cause']}" for failure in recomputed.failures
    }
    recomputed_tables = {
        table: concatenate_blocks(blocks) for table, blocks in recomputed.blocks.items()
    }
    for part in inventory.parts:
        if common_cases := np.intersect1d(part.cases, recomputed.cases).tolist():
            stored_tables = {
                table: part.read_table(table).drop_columns(list(engine.workload.key_columns))
                for table in part.tables
            }
            for case in common_cases:
                stored_values = extract_case_values(case, stored_tables)
                recomputed_values = extract_case_values(case, recomputed_tables)
                if changed_columns := [
                    key
                    for key in stored_values | recomputed_values
                    if stored_values.get(key) != recomputed_values.get(key)
                ]:
                    mismatch_by_case[case] = (
                        "now gives another value in table {}, column {}".format(*changed_columns[0])
                    )
    return [
        f"{manifest.format_case_label(case)} {mismatch_by_case[case]}"
        for case in sorted(mismatch_by_case)
    ]


def describe_reproducibility_limits(stored: Manifest, current: Manifest) -> list[str]:
    """List the reasons why results may differ between the `stored` and `current` manifests."""
    notes = versions.describe_version_changes(stored.numerics, current.numerics)
    if not stored.portable:
        machine_label = "this machine" if stored.machine == current.machine else "another machine"
        notes.append(
            "Parts of this run rest on BLAS or brian2, which promise identical numbers on one "
            f"machine only. It was started on {machine_label}."
        )
    return notes
