"""The pool of worker processes that simulates subjects and renders figures."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path
from shutil import rmtree
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from cogsim.core.errors import validate_integer

MAX_JOBS = 1024
CRASH_ERRORS = (BrokenExecutor, BrokenPipeError)
"""The exception types that a future raises if a worker of its pool has crashed."""

_THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_MALLOC_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}
"""These keep glibc from releasing freed arrays, which would cause page faults in the next case."""


def resolve_job_count(jobs: int | None) -> int:
    """Validate the `jobs` argument, and return the number of worker processes.

    None or -1 means every core that the system, a container or Slurm allocates.
    """
    if jobs not in (None, -1):
        return validate_integer("jobs", jobs, 1, MAX_JOBS)
    # joblib accounts for CPU affinity and container limits, but not for Slurm.
    slurm_cpu_count = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get(
        "SLURM_CPUS_ON_NODE", ""
    )
    if slurm_cpu_count.isdecimal() and int(slurm_cpu_count) > 0:
        return min(cpu_count(), int(slurm_cpu_count))
    return cpu_count()


class WorkerPool:
    """A pool of joblib worker processes with one BLAS thread each, which exit with this process.

    The workers start at the first `submit`, and each calls `initializer` once in its main thread.
    `scratch_directory` is removed when the pool ends, even if this process is killed.
    """

    def __init__(
        self,
        worker_count: int,
        initializer: Callable[[], object] | None = None,
        scratch_directory: Path | None = None,
    ) -> None:
        # Nothing is sent on this pipe. Workers see it close when this process dies.
        self._parent_pipe = Pipe(duplex=False)
        self._scratch_directory = scratch_directory
        self._executor = ProcessPoolExecutor(
            worker_count,
            initializer=_initialize_worker,
            initargs=(self._parent_pipe[0], initializer, scratch_directory),
            env=dict.fromkeys(_THREAD_COUNT_VARIABLES, "1") | _MALLOC_ENVIRONMENT,
        )

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Call `function` in a worker. After a crash, the future holds one of `CRASH_ERRORS`."""
        try:
            with _mask_sigint():
                return self._executor.submit(function, *arguments)
        except CRASH_ERRORS as error:
            future: Future[Any] = Future()
            future.set_exception(error)
            return future

    def close(self) -> None:
        """Kill the workers without waiting for running calls, and remove the scratch directory."""
        call_queue = self._executor._call_queue
        self._executor.shutdown(kill_workers=True)
        # loky does not join the queue's daemon thread, which releases the queue's semaphores. If
        # this process exited meanwhile, loky's resource tracker would warn of a leak.
        if call_queue is not None and call_queue._thread is not None:
            call_queue._reader.close()  # This ends a write that no worker is left to read.
            call_queue._thread.join()
        for connection in self._parent_pipe:
            connection.close()
        if self._scratch_directory:
            rmtree(self._scratch_directory, ignore_errors=True)


@contextmanager
def _mask_sigint() -> Iterator[None]:
    """Block SIGINT in this thread, so that workers started in the block inherit the signal mask.

    A terminal sends SIGINT to the whole process group, and a worker that is still importing would
    print a traceback. With the mask, only this process handles it.
    """
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # This comes first, because starting it unblocks signals.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialize_worker(
    parent_pipe: Connection,
    initializer: Callable[[], object] | None,
    scratch_directory: Path | None,
) -> None:
    def terminate_after_parent_exit() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv_bytes()
        if scratch_directory:
            rmtree(scratch_directory, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=terminate_after_parent_exit, daemon=True).start()
    try:
        if initializer:
            initializer()
    except OSError:
        if parent_pipe.poll():  # The parent died, and another worker removed `scratch_directory`.
            terminate_after_parent_exit()
        raise
