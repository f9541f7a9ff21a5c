"""Interleaved timing. Import this first: it restricts the process to one thread on one core."""

import os
import time
from collections.abc import Callable

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def time_interleaved_jobs(*jobs: Callable[[], object], round_count: int = 5) -> list[float]:
    """Return each job's minimum CPU seconds over `round_count` rounds, after an untimed round."""
    min_seconds = [float("inf")] * len(jobs)
    for round_index in range(round_count + 1):
        for job_index, job in enumerate(jobs):
            start_time = time.process_time()
            job()
            if round_index:
                min_seconds[job_index] = min(
                    min_seconds[job_index], time.process_time() - start_time
                )
    return min_seconds
