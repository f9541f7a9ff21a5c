"""Partitioning cases into chunks for an engine, and retrying them after a worker crash."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.experiment.runner.engines import Engine
from cogsim.experiment.worker import Chunk, JobKind

log = logging.getLogger("cogsim")

TARGET_CHUNK_SECONDS = 0.25
"""Long enough to amortise the cost of submission, and short enough that a crash loses little."""
MAX_CHUNK_SIZE = 1000
WARM_UP_TIMEOUT_SECONDS = 60
"""The time limit on running the warm-up chunk exclusively. Compilation takes less than this."""
CRASHES_BEFORE_ISOLATION = 2
"""A case runs in isolation once it has been in flight during this many worker crashes."""
RETRY_LIMIT = 3
"""A case is recorded as failed after this many crashes, if it ran in isolation in the last."""
MAX_CONSECUTIVE_CRASHES = 15
"""The batch is aborted after this many crashes with no completed chunk between them."""

WORKER_CRASH_CAUSE = (
    "its worker process died each time that it ran (out of memory, or a crash in compiled code)"
)


class ChunkDispatcher:
    """An iterable that runs `job` on `case_numbers`, in chunks sized to keep workers busy.

    It yields each chunk as it finishes, or an empty one after `TARGET_CHUNK_SECONDS` with none.
    `engine` must be started.
    """

    def __init__(self, engine: Engine, job: JobKind, case_numbers: np.ndarray) -> None:
        self.engine = engine
        self.job = job
        self.pending_cases = np.asarray(case_numbers, int)
        self.retry_queue: deque[list[int]] = deque()
        self.running_chunks: dict[Future[Any], list[int]] = {}
        self.chunk_size = 1
        self.crashes_by_case: Counter[int] = Counter()
        self.consecutive_crash_count = 0
        self.exclusive_deadline = 0.0
        """The monotonic time until which no chunk is submitted beside the running one."""

    def __iter__(self) -> Iterator[Chunk]:
        self._submit_warm_up_chunk()
        while len(self.pending_cases) or self.retry_queue or self.running_chunks:
            self._fill_engine_queue()
            finished_futures, _ = wait(self.running_chunks, TARGET_CHUNK_SECONDS, FIRST_COMPLETED)
            yield from (
                self._collect_finished_chunks(finished_futures) if finished_futures else [Chunk()]
            )

    def _submit_warm_up_chunk(self) -> None:
        """Run one case per kernel key exclusively, so that workers do not race to compile."""
        workload, compiled_kernel_keys = self.engine.workload, self.engine.compiled_kernel_keys
        first_case_by_kernel = {
            workload.get_kernel_key(case): case
            for case in self.pending_cases[: len(workload.cell_cases)][::-1]
        }
        uncompiled_cases = sorted(
            int(case)
            for kernel_key, case in first_case_by_kernel.items()
            if kernel_key not in compiled_kernel_keys
        )
        compiled_kernel_keys.update(first_case_by_kernel)
        # With only one case per kernel key, no two workers compile the same code.
        if 0 < len(uncompiled_cases) < len(self.pending_cases):
            self.pending_cases = self.pending_cases[~np.isin(self.pending_cases, uncompiled_cases)]
            self._submit_chunk(uncompiled_cases)
            self.exclusive_deadline = time.monotonic() + WARM_UP_TIMEOUT_SECONDS

    def _submit_chunk(self, case_numbers: list[int]) -> None:
        self.running_chunks[self.engine.submit(self.job, case_numbers)] = case_numbers

    def _fill_engine_queue(self) -> None:
        if not self.running_chunks:
            self.exclusive_deadline = 0.0
        while (
            len(self.running_chunks) < self.engine.queue_capacity
            and time.monotonic() > self.exclusive_deadline
        ):
            if self.retry_queue:
                if self.crashes_by_case[self.retry_queue[0][0]] >= CRASHES_BEFORE_ISOLATION:
                    if self.running_chunks:
                        return
                    self.exclusive_deadline = float("inf")
                self._submit_chunk(self.retry_queue.popleft())
            elif len(self.pending_cases):
                # The last chunks are smaller, so that the workers finish together.
                chunk_size = max(
                    1, min(self.chunk_size, len(self.pending_cases) // self.engine.queue_capacity)
                )
                self._submit_chunk(self.pending_cases[:chunk_size].tolist())
                self.pending_cases = self.pending_cases[chunk_size:]
            else:
                return

    def _collect_finished_chunks(self, finished_futures: set[Future[Any]]) -> Iterator[Chunk]:
        is_isolated = len(self.running_chunks) == 1
        lost_cases: list[int] = []
        while finished_futures:
            cases = self.running_chunks.pop(future := finished_futures.pop())
            try:
                chunk = self.engine.collect(future)
            except self.engine.crash_errors:
                if not lost_cases:  # Wait for every running chunk before the pool is restarted.
                    finished_futures = wait(self.running_chunks).done
                lost_cases += cases
            else:
                target_chunk_size = (
                    TARGET_CHUNK_SECONDS * len(cases) / max(chunk.elapsed_seconds, 1e-6)
                )
                self.chunk_size = max(
                    1, int(min(target_chunk_size, 4 * self.chunk_size, MAX_CHUNK_SIZE))
                )
                self.consecutive_crash_count = 0
                yield chunk
        if lost_cases:
            yield self._recover_from_crash(sorted(lost_cases), is_isolated)

    def _recover_from_crash(self, lost_cases: list[int], is_isolated: bool) -> Chunk:
        self.consecutive_crash_count += 1
        self.crashes_by_case.update(lost_cases)
        if self.consecutive_crash_count >= MAX_CONSECUTIVE_CRASHES:
            raise CogsimError(
                f"workers died {MAX_CONSECUTIVE_CRASHES} times in a row, possibly out of memory. "
                "Finished subjects are kept: run again with fewer jobs"
            )
        log.warning("A worker died; retrying its subjects")
        self.engine.recover_from_crash()
        if (
            is_isolated
            and len(lost_cases) == 1
            and self.crashes_by_case[lost_cases[0]] >= RETRY_LIMIT
        ):
            failure = self.engine.workload.build_failure_record(lost_cases[0], WORKER_CRASH_CAUSE)
            return Chunk(failures=[failure])
        self.retry_queue.extend([case] for case in lost_cases)
        return Chunk()
