"""Estimating the time and disk space of a design from a sample of its cases."""

import time
from typing import Any, NamedTuple

import numpy as np

from cogsim.core.seeds import build_rng
from cogsim.experiment.runner.batch import open_engine
from cogsim.experiment.specs.assembly import RunDesign
from cogsim.experiment.worker import Chunk
from cogsim.store.parts import encode_parquet_table

SAMPLE_SECONDS = 1.0


class CostEstimate(NamedTuple):
    """The return value of `cogsim.study.plan`: a design, with its approximate time and storage."""

    spec: dict[str, Any]
    cells: list[dict[str, Any]]
    case_count: int
    """The number of subjects over all cells."""
    job_count: int
    sampled_count: int
    simulation_seconds: float
    """The elapsed time on `job_count` workers, excluding compilation and the report."""
    storage_bytes: int
    failures: list[str]


def estimate_run_cost(design: RunDesign, job_count: int) -> CostEstimate:
    """Time a sample of cases in this process, and extrapolate to `job_count` workers."""
    manifest = design.manifest
    case_count, cell_count = int(manifest.get_shard_mask().sum()), len(manifest.cells)
    cell_order = build_rng(0, "estimate").permutation(cell_count).tolist()
    sample, start_time = Chunk(), time.monotonic()
    with open_engine(design, job_count=1) as engine:
        while len(sample) < min(min(manifest.cell_sizes) * cell_count, 200):
            subject_index, index = divmod(len(sample), cell_count)
            case = manifest.get_case_number(cell_order[index], subject_index + 1)
            kernel_key = engine.workload.get_kernel_key(case)
            if kernel_key not in engine.compiled_kernel_keys:
                engine.compiled_kernel_keys.add(kernel_key)
                # The first call may compile, so it is excluded from the timing.
                start_time += engine.workload.run_job("simulate", [case]).elapsed_seconds
            sample += engine.workload.run_job("simulate", [case])
            # Cost varies most between cells, so allow extra time to finish a pass over all of them.
            timeout_multiplier = 1 if index == cell_count - 1 else 5
            if time.monotonic() - start_time > timeout_multiplier * SAMPLE_SECONDS:
                break
    storage_bytes = 0
    for blocks in sample.blocks.values():
        first_row = {name: values[:1] for name, values in blocks[0].items()}
        overhead_bytes = len(encode_parquet_table(manifest, [first_row]))
        sample_bytes = len(encode_parquet_table(manifest, blocks)) - overhead_bytes
        storage_bytes += overhead_bytes + sample_bytes * case_count // len(sample)
    job_count = int(np.clip(case_count, 1, job_count))
    simulation_seconds = sample.elapsed_seconds / len(sample) * case_count / job_count
    failures = [
        f"{manifest.format_case_label(failure['case'])}: {failure['cause']}"
        for failure in sample.failures
    ]
    return CostEstimate(
        manifest.spec,
        manifest.cells,
        case_count,
        job_count,
        len(sample),
        simulation_seconds,
        storage_bytes,
        failures,
    )
