"""Completing a run directory: simulating its missing cases, and storing its pictures."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from cogsim.experiment import versions
from cogsim.experiment.runner.consistency import find_inconsistency
from cogsim.experiment.runner.dispatch import ChunkDispatcher
from cogsim.experiment.runner.engines import Engine, ProcessEngine
from cogsim.experiment.runner.progress import show_progress
from cogsim.experiment.runner.verification import find_recomputed_mismatches
from cogsim.experiment.specs.assembly import RunDesign
from cogsim.experiment.upgrade import build_different_run_error
from cogsim.experiment.worker import Chunk
from cogsim.store import pictures
from cogsim.store.manifest import Manifest
from cogsim.store.parts import (
    delete_damaged_parts,
    read_table_from_parts,
    scan_run_inventory,
    write_part,
)
from cogsim.store.run_directory import copy_data_files, mark_outputs_stale

log = logging.getLogger("cogsim")

FLUSH_INTERVAL_BOUNDS_SECONDS = (0.5, 30.0)
"""Results are flushed at intervals of 1/20 of the elapsed time, clipped to these bounds.
This limits both the work lost when the process is killed and the file count of a long run."""
MAX_BUFFERED_BYTES = 2**24


@contextmanager
def open_engine(
    design: RunDesign, job_count: int, scheduler_address: str | None = None
) -> Iterator[Engine]:
    """Start an engine for `design`, and stop it at the end of the block.

    With `job_count=1`, cases run in this process. A dask `scheduler_address` overrides `job_count`.
    """
    engine: Engine
    if scheduler_address:
        from cogsim.experiment.runner.cluster import ClusterEngine  # dask is optional.

        engine = ClusterEngine(design.workload, design.manifest, scheduler_address)
    elif job_count > 1:
        engine = ProcessEngine(design.workload, job_count)
    else:
        engine = Engine(design.workload)
    engine.start()
    try:
        yield engine
    finally:
        engine.stop()


def simulate_missing_cases(
    run_directory: Path,
    manifest: Manifest,
    design: RunDesign,
    job_count: int,
    scheduler_address: str | None,
) -> Manifest:
    """Simulate and store the cases that `run_directory` lacks, and return the finished manifest.

    This process must hold the write lock of `run_directory`.
    """
    inventory = scan_run_inventory(run_directory, manifest)
    # Failed cases are not in completed_mask, so they are retried.
    pending_cases = np.flatnonzero(manifest.get_shard_mask() & ~inventory.completed_mask)
    max_process_count = max(len(pending_cases), 1)
    if len(pending_cases) == 1 and manifest.case_number_limit > 1:
        # The last remaining case may be one that crashes its process, so run it in a worker.
        max_process_count = 2
    if manifest.has_other_code(design.manifest):
        max_process_count += int(inventory.completed_mask.sum())  # Every stored case is recomputed.
    with open_engine(design, min(job_count, max_process_count), scheduler_address) as engine:
        if cause := find_inconsistency(manifest, design.manifest, inventory, engine):
            raise build_different_run_error(run_directory, manifest, cause)
        if manifest.has_other_code(design.manifest):
            manifest = manifest.replace(
                code_digests=design.manifest.code_digests,
                numerics=manifest.numerics | {"cogsim": design.manifest.release},
            )
            pictures.delete_pictures(run_directory)
        manifest.write(run_directory)
        copy_data_files(run_directory, manifest, design.data_files)
        if len(pending_cases):
            mark_outputs_stale(run_directory)
        for cause in inventory.damaged.values():
            log.warning("%s; its subjects will be computed again", cause)
        delete_damaged_parts(run_directory, inventory)
        if completed_count := int(inventory.completed_mask.sum()):
            log.info(
                "%s subjects are already done; %s to go",
                f"{completed_count:,}",
                f"{len(pending_cases):,}",
            )
        dispatcher = ChunkDispatcher(engine, "simulate", pending_cases)
        _simulate_and_store_cases(run_directory, manifest, dispatcher, completed_count)
        return mark_run_finished(run_directory, manifest, None if manifest.shard else engine)


def _simulate_and_store_cases(
    run_directory: Path, manifest: Manifest, dispatcher: ChunkDispatcher, completed_count: int
) -> None:
    buffered_results, buffered_bytes = Chunk(), 0
    start_time = last_flush_time = time.monotonic()

    def flush_results() -> None:
        if len(buffered_results):
            write_part(
                run_directory,
                manifest,
                buffered_results.cases,
                buffered_results.blocks,
                buffered_results.failures,
            )

    total_count = completed_count + len(dispatcher.pending_cases)
    try:
        with show_progress(completed_count, total_count) as advance_progress:
            for chunk in dispatcher:
                buffered_results += chunk
                buffered_bytes += chunk.nbytes
                advance_progress(len(chunk))
                now = time.monotonic()
                flush_interval = np.clip((now - start_time) / 20, *FLUSH_INTERVAL_BOUNDS_SECONDS)
                if buffered_bytes > MAX_BUFFERED_BYTES or now - last_flush_time > flush_interval:
                    flush_results()
                    buffered_results, buffered_bytes, last_flush_time = Chunk(), 0, now
    finally:
        flush_results()  # Parts are content-addressed, so a repeated write is idempotent.


def mark_run_finished(run_directory: Path, manifest: Manifest, engine: Engine | None) -> Manifest:
    """Store one picture per cell, then write and return `manifest` marked as finished.

    This process must hold the write lock of `run_directory`. If `engine` is None, no picture is
    stored.
    """
    pictured_subjects: dict[int, int] = {}
    if engine and engine.workload.protocol.picture:
        pictured_subjects = _write_missing_pictures(run_directory, manifest, engine)
    outdated_pictures = manifest.pictures.items() - pictured_subjects.items()
    manifest = manifest.replace(finished=manifest.subjects, pictures=pictured_subjects)
    manifest.write(run_directory)
    for cell_index, subject in outdated_pictures:
        pictures.get_picture_path(run_directory, cell_index, subject).unlink(missing_ok=True)
    return manifest


def _write_missing_pictures(
    run_directory: Path, manifest: Manifest, engine: Engine
) -> dict[int, int]:
    """Store the missing pictures, and return the pictured subject's number by cell index."""
    inventory = scan_run_inventory(run_directory, manifest)
    subject_table = read_table_from_parts(manifest, inventory.parts, "subjects").to_pandas()
    cell_indices = {tuple(cell.values()): index for index, cell in enumerate(manifest.cells)}
    cohorts = subject_table.groupby(["task", *manifest.factors], sort=False)
    pictured_subjects = {
        cell_indices[levels]: pictures.select_pictured_subject(cohort) for levels, cohort in cohorts
    }
    pending_cases = [
        manifest.get_case_number(cell, subject)
        for cell, subject in pictured_subjects.items()
        if pictures.find_picture_read_error(run_directory, manifest, cell, subject)
    ]
    for change in versions.describe_release_change(manifest.numerics):  # Shards of another release.
        if differences := find_recomputed_mismatches(manifest, inventory, engine, pending_cases):
            log.warning("No subject will be pictured: %s. %s", differences[0], change)
            return {}
    for chunk in ChunkDispatcher(engine, "picture", np.array(pending_cases)):
        for case, arrays in chunk.pictures.items():
            pictures.write_picture(run_directory, manifest, case, arrays)
        for failure in chunk.failures:
            log.warning(
                "No picture of %s: %s",
                manifest.format_case_label(failure["case"]),
                failure["cause"],
            )
            cell, _ = manifest.split_case_number(failure["case"])
            del pictured_subjects[cell]
    return pictured_subjects
