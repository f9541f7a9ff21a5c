"""The engine for a dask.distributed cluster, which needs no shared file system."""

import asyncio
import logging
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any
from uuid import uuid4

from threadpoolctl import get_cached_controller

from cogsim.core.errors import CogsimError
from cogsim.experiment import versions
from cogsim.experiment.runner.engines import Engine
from cogsim.experiment.runner.transport import deserialize_workload, serialize_workload
from cogsim.experiment.worker import Chunk, JobKind, Workload
from cogsim.store.manifest import Manifest

try:
    from distributed import Client, KilledWorker, WorkerPlugin, get_worker
except ImportError:
    _install = f'{sys.executable} -m pip install "dask[distributed]"'
    raise CogsimError(f"a scheduler needs dask (the extra 'cluster'): {_install}") from None

log = logging.getLogger("cogsim")

CONNECT_TIMEOUT_SECONDS = 10


class ClusterEngine(Engine):
    """An engine that runs chunks on dask workers.

    dask retries the chunks of a lost worker, and raises `KilledWorker` for one that kills several.
    A worker whose numerical versions differ from those in `manifest` raises `CogsimError`.
    """

    crash_errors = (KilledWorker,)

    def __init__(self, workload: Workload, manifest: Manifest, scheduler_address: str) -> None:
        super().__init__(workload)
        self.scheduler_address = scheduler_address
        self._plugin = _WorkloadPlugin(
            serialize_workload(workload), manifest.portable, manifest.numerics
        )

    def start(self) -> None:
        try:
            self._client = Client(
                self.scheduler_address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise CogsimError(
                f"cannot reach a dask scheduler at {self.scheduler_address}: {error}"
            ) from None
        with ExitStack() as cleanup:
            cleanup.enter_context(_suppress_client_logs(self._client))
            cleanup.callback(self._client.close)
            try:
                self._client.register_plugin(self._plugin)
                self._update_worker_capacity()
            except Exception as error:
                if self._is_connection_error(error):
                    raise self._build_connection_lost_error() from error
                raise CogsimError(
                    f"{self.scheduler_address}: the scheduler and its workers need cogsim "
                    f"installed ({error})"
                ) from None
            self._cleanup = cleanup.pop_all()
        if not self._thread_count:
            log.warning("%s has no workers yet; waiting for some", self.scheduler_address)

    def _update_worker_capacity(self) -> None:
        self._thread_count = sum(self._client.nthreads().values())
        self.queue_capacity = 3 * max(self._thread_count, 1)
        self._submissions_since_update = 0

    def submit(self, job: JobKind, case_numbers: Sequence[int]) -> Future[Any]:
        if self._client.status != "running":
            raise self._build_connection_lost_error()
        try:
            self._submissions_since_update += 1
            if self._submissions_since_update > self.queue_capacity:  # Workers may join or leave.
                self._update_worker_capacity()
            task = self._client.submit(
                _run_chunk_on_dask_worker, self._plugin.name, job, tuple(case_numbers), pure=False
            )
        except Exception as error:
            raise self._build_connection_lost_error() from error

        # A future from Client.get_executor() never completes if the scheduler is lost between the
        # end of its task and the transfer of the result.
        async def fetch_chunk() -> Chunk:
            return await task

        return asyncio.run_coroutine_threadsafe(fetch_chunk(), _get_event_loop(self._client))

    def collect(self, future: Future[Any]) -> Chunk:
        try:
            return future.result()
        except Exception as error:
            if self._is_connection_error(error):
                raise self._build_connection_lost_error() from error
            raise

    def _is_connection_error(self, error: Exception) -> bool:
        # A client that has given up reconnecting raises several other types.
        return isinstance(error, CancelledError | OSError) or self._client.status != "running"

    def _build_connection_lost_error(self) -> CogsimError:
        return CogsimError(
            f"lost the scheduler at {self.scheduler_address}. Finished subjects are kept: "
            "run the same command again to continue"
        )

    def stop(self) -> None:
        with self._cleanup, suppress(OSError):
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._plugin.name)


def _get_event_loop(client_or_worker: Any) -> asyncio.AbstractEventLoop:
    return client_or_worker.loop.asyncio_loop


@contextmanager
def _suppress_client_logs(client: Client) -> Iterator[None]:
    """Drop the log records of the event loop thread that `client` owns.

    When the scheduler is lost, whichever callback is pending logs a traceback, through any logger
    of distributed, tornado or asyncio. `ClusterEngine` reports the loss as one error instead.
    Logger levels, and the records of the user's other clients, are unaffected.
    """

    async def get_thread_id() -> int:
        return threading.get_ident()

    client_thread_id = client.sync(get_thread_id)

    def is_from_other_thread(record: logging.LogRecord) -> bool:
        return record.thread != client_thread_id

    with ExitStack() as cleanup:
        for name, logger in list(logging.root.manager.loggerDict.items()):
            is_client_logger = name.partition(".")[0] in ("distributed", "tornado", "asyncio")
            if is_client_logger and isinstance(logger, logging.Logger):
                logger.addFilter(is_from_other_thread)
                cleanup.callback(logger.removeFilter, is_from_other_thread)
        yield


_workloads_by_plugin_name: dict[str, Workload | CogsimError] = {}
_global_state_lock = threading.Lock()
_thread_limits: list[ExitStack] = []
"""One entry per running chunk. The first restores the worker's original thread counts."""


class _WorkloadPlugin(WorkerPlugin):
    """A plugin that loads the workload in the main thread of each present or future worker."""

    def __init__(self, payload: bytes, portable: bool, numerics: dict[str, str]) -> None:
        self.name = f"cogsim-{uuid4().hex}"
        self.payload, self.portable, self.numerics = payload, portable, numerics

    def setup(self, worker: Any) -> None:
        workload = deserialize_workload(self.payload)
        worker_numerics = versions.get_numerical_versions(
            self.portable, getattr(workload, "preload", ())
        )
        if changes := versions.describe_version_changes(self.numerics, worker_numerics):
            workload = CogsimError(
                f"worker {worker.address} could give other results. {changes[0]}"
            )
        _workloads_by_plugin_name[self.name] = workload

    def teardown(self, worker: Any) -> None:
        _workloads_by_plugin_name.pop(self.name, None)


def _run_chunk_on_dask_worker(plugin_name: str, job: JobKind, case_numbers: Sequence[int]) -> Chunk:
    if isinstance(workload := _workloads_by_plugin_name[plugin_name], CogsimError):
        raise workload
    # A preloaded module, such as brian2, has global state, so its chunks run serially.
    with _global_state_lock if workload.preload else nullcontext(), _limit_worker_threads():
        return workload.run_job(job, case_numbers)


@contextmanager
def _limit_worker_threads() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread for as long as any chunk is running on this worker.

    OpenBLAS's limit is process-wide, and threadpoolctl lets only the thread that set it restore
    it. Chunks overlap in several threads, so the worker's event loop thread does both.
    """

    async def acquire_thread_limit() -> None:
        _thread_limits.append(ExitStack())
        _thread_limits[-1].enter_context(get_cached_controller().limit(limits=1))

    async def release_thread_limit() -> None:
        _thread_limits.pop().close()

    loop = _get_event_loop(get_worker())
    asyncio.run_coroutine_threadsafe(acquire_thread_limit(), loop).result()
    try:
        with get_cached_controller().limit(limits=1):  # OpenMP's limit is per thread.
            yield
    finally:
        asyncio.run_coroutine_threadsafe(release_thread_limit(), loop).result()
