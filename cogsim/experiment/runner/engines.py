"""Engines that run chunks of cases in this process or in worker processes. See also `cluster`."""

import pickle
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from uuid import uuid4

from threadpoolctl import threadpool_limits

from cogsim.core.errors import CogsimError
from cogsim.experiment.runner.transport import deserialize_workload, serialize_workload
from cogsim.experiment.worker import Chunk, JobKind, Workload
from cogsim.runtime.files import translate_write_errors
from cogsim.runtime.processes import CRASH_ERRORS, WorkerPool

_WORKLOAD_FILE_NAME = "work"


class Engine:
    """An engine that runs chunks serially in this process, and the base class of the others."""

    crash_errors: tuple[type[BaseException], ...] = ()
    """The exception types that `collect` raises if a chunk's worker crashed."""
    queue_capacity = 1
    """The maximum number of chunks in flight."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.compiled_kernel_keys: set[str] = set()
        """The kernel keys of the cases that have run, whose compiled code is now cached."""

    def start(self) -> None:
        """Acquire the resources for running chunks."""
        self.workload.prepare_process()
        # Unless it is used as a context manager, threadpoolctl goes on ignoring the limits that
        # other threads set, even after the original values are restored.
        self._cleanup = ExitStack()
        self._cleanup.enter_context(threadpool_limits(1))

    def submit(self, job: JobKind, case_numbers: Sequence[int]) -> Future[Any]:
        """Start `job` on `case_numbers`, and return a future for `collect`."""
        future: Future[Chunk] = Future()
        future.set_result(self.workload.run_job(job, case_numbers))
        return future

    def collect(self, future: Future[Any]) -> Chunk:
        """Return the chunk that a `future` from `submit` computed."""
        return future.result()

    def recover_from_crash(self) -> None:
        """Make the engine accept chunks again after `collect` has raised one of `crash_errors`."""

    def stop(self) -> None:
        """Release the resources that `start` acquired."""
        self._cleanup.close()


class ProcessEngine(Engine):
    """An engine that runs chunks in a pool of worker processes on this machine.

    The workload and the chunks are exchanged as files in a scratch directory. If a worker were
    killed partway through a long message on the pool's pipe, the pool would block indefinitely.
    """

    crash_errors = CRASH_ERRORS

    def __init__(self, workload: Workload, worker_count: int) -> None:
        super().__init__(workload)
        self.queue_capacity = 2 * worker_count
        self._payload, self._worker_count = serialize_workload(workload), worker_count

    def start(self) -> None:
        self._scratch_directory = Path(mkdtemp(prefix="cogsim-"))
        self._pool = WorkerPool(
            self._worker_count,
            partial(_load_workload, self._scratch_directory),
            self._scratch_directory,
        )
        try:
            with translate_write_errors(self._scratch_directory):
                (self._scratch_directory / _WORKLOAD_FILE_NAME).write_bytes(self._payload)
        except BaseException:
            self.stop()
            raise

    def submit(self, job: JobKind, case_numbers: Sequence[int]) -> Future[Any]:
        return self._pool.submit(_run_chunk_to_file, self._scratch_directory, job, case_numbers)

    def collect(self, future: Future[Any]) -> Chunk:
        path = future.result()
        chunk = pickle.loads(path.read_bytes())
        path.unlink()
        return chunk

    def recover_from_crash(self) -> None:
        self.stop()
        self.start()

    def stop(self) -> None:
        self._pool.close()


@cache
def _load_workload(scratch_directory: Path) -> Workload | CogsimError:
    return deserialize_workload((scratch_directory / _WORKLOAD_FILE_NAME).read_bytes())


def _run_chunk_to_file(scratch_directory: Path, job: JobKind, case_numbers: Sequence[int]) -> Path:
    workload = _load_workload(scratch_directory)
    if isinstance(workload, CogsimError):
        raise workload
    content = pickle.dumps(workload.run_job(job, case_numbers), pickle.HIGHEST_PROTOCOL)
    path = scratch_directory / uuid4().hex
    with translate_write_errors(scratch_directory):
        path.write_bytes(content)
    return path
