"""Results are identical in every execution mode, including after a process is killed."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import cogsim
from cogsim import CogsimError, study
from cogsim.core.seeds import derive_seed
from cogsim.experiment.protocol import Protocol, register
from cogsim.experiment.runner import dispatch
from cogsim.experiment.runner.batch import open_engine
from cogsim.experiment.runner.engines import Engine, ProcessEngine
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from cogsim.runtime.processes import WorkerPool
from tests.experiment import toy
from tests.experiment.helpers import (
    HANG_TIMEOUT_SECONDS,
    REFERENCE_SPEC,
    assert_results_identical,
    build_toy_spec_with_faults,
    list_receipt_paths,
    run_spec,
    wait_until,
)

TEST_DIRECTORY = Path(__file__).parent


def is_process_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def get_command_line(process):
    with suppress(psutil.Error):
        return process.cmdline()


@contextmanager
def start_python_process(*arguments, **options):
    """Start Python in a new process group, and kill the group at the end of the block."""
    arguments = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(arguments, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_killed_worker_does_not_change_results(reference, tmp_path, caplog, monkeypatch):
    def list_worker_processes():
        children = psutil.Process().children()
        return [child for child in children if "--pipe" in (get_command_line(child) or ())]

    existing_workers = set(list_worker_processes())
    submit = ProcessEngine.submit

    def submit_and_kill_worker(engine, job, cases):
        monkeypatch.setattr(ProcessEngine, "submit", submit)
        future = submit(engine, job, cases)
        killed_worker = wait_until(lambda: set(list_worker_processes()) - existing_workers).pop()
        killed_worker.kill()
        wait_until(lambda: not is_process_alive(killed_worker))
        return future

    monkeypatch.setattr(ProcessEngine, "submit", submit_and_kill_worker)
    results = run_spec(REFERENCE_SPEC, tmp_path, jobs=2)
    assert "A worker died" in caplog.text and set(list_worker_processes()) <= existing_workers
    assert_results_identical(results, reference)


def test_extended_run_matches_reference(reference, tmp_path):
    run_spec(REFERENCE_SPEC, tmp_path, subjects=2)
    assert_results_identical(run_spec(REFERENCE_SPEC, tmp_path), reference)


def test_merged_shards_match_reference(reference, tmp_path):
    shards = [run_spec(REFERENCE_SPEC, tmp_path / f"{i}", shard=f"{i}/2") for i in (1, 2)]
    assert list(shards[0].subjects.groupby("task").size()) == [3, 3]
    merged = study.merge([shard.folder for shard in shards], tmp_path / "all", report=False)
    assert_results_identical(merged, reference)
    assert study.verify(merged.folder, jobs=1)


def test_regrown_subject_matches_stored_row(reference):
    subject = cogsim.read(reference.folder).subject("two-spirals", 4)
    row = reference.subjects.query("task == 'two-spirals' and subject == 4").iloc[0]
    assert (subject.epochs, subject.network.n_hidden) == (row.epochs, row.n_hidden)
    task = cogsim.tasks.two_spirals()
    expected_subject = cogsim.grow(task, seed=derive_seed(0, "two-spirals", 4, "growth"))
    np.testing.assert_array_equal(
        subject.network(task.inputs), expected_subject.network(task.inputs)
    )
    assert reference.subjects.query("task == 'two-spirals'").epochs.nunique() > 1


def test_signals_lose_no_part_and_leave_no_worker(tmp_path):
    spec, write_faults = build_toy_spec_with_faults(tmp_path, subjects=2000)
    faults_path = json.dumps(spec["protocol"]["orders"])
    (tmp_path / "s.toml").write_text(
        f'study = "toy"\nsubjects = 2000\nprotocol.orders = {faults_path}'
    )
    output_directory, stored_receipts = tmp_path / "out", set()
    command = (
        toy.__file__,
        "run",
        tmp_path / "s.toml",
        "--out",
        output_directory,
        "--jobs",
        2,
        "--no-report",
    )
    # A terminal sends Ctrl-C to the whole group; the others reach the parent alone.
    for send_signal, signal_number, last_subject in (
        (os.killpg, 2, 10),
        (os.kill, 15, 20),
        (os.kill, 9, 30),
    ):
        write_faults({"block_after": last_subject})
        with start_python_process(*command, stderr=subprocess.PIPE) as process:
            stored_receipts |= wait_until(
                lambda stored_receipts=stored_receipts: (
                    list_receipt_paths(output_directory) - stored_receipts
                )
            )
            with pytest.raises(CogsimError, match="another run is writing"):
                run_spec(spec, output_directory)
            children = psutil.Process(process.pid).children(recursive=True)
            send_signal(process.pid, signal_number)
            wait_until(lambda children=children: not any(map(is_process_alive, children)))
            errors = process.communicate()[1]
        assert len(children) >= 2 and "Traceback" not in errors
        assert signal_number == 9 or "Warning" not in errors
        assert process.returncode == (-9 if signal_number == 9 else 128 + signal_number)
        assert (
            stored_receipts <= list_receipt_paths(output_directory)
            and study.status(output_directory).state == "unfinished"
        )
        stored_receipts = list_receipt_paths(output_directory)
    write_faults({})
    spec["subjects"] = int(cogsim.read(output_directory, partial=True).subjects.subject.max()) + 5
    assert_results_identical(run_spec(spec, output_directory), run_spec(spec, tmp_path / "whole"))


def test_subject_that_crashes_worker_is_recorded_as_failed(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "CRASHES_BEFORE_ISOLATION", 1)  # Each new pool is slow to start.
    monkeypatch.setattr(dispatch, "RETRY_LIMIT", 2)
    spec, write_faults = build_toy_spec_with_faults(tmp_path)
    write_faults({"die": [4], "parent_pid": os.getpid()})
    results = run_spec(spec, tmp_path / "out", jobs=2)
    assert list(results.subjects.subject) == [1, 2, 3, 5, 6]
    assert "worker process died" in results.failures.cause.item()


def get_thread_counts():
    return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}


def test_run_in_this_process_limits_and_restores_thread_pools(tmp_path):
    def simulate_subject(case):
        return {"subjects": {"threads": max(get_thread_counts().values())}}

    def get_thread_counts_under_limit():
        with threadpool_limits(3):
            return get_thread_counts()

    register("threads", Protocol(simulate_subject))
    with threadpool_limits(2):
        assert (
            run_spec({"study": "threads", "subjects": 1}, tmp_path / "a").subjects.threads.item()
            == 1
        )
        assert set(get_thread_counts().values()) == {2}

    # threadpoolctl ignores a thread's limits while another thread controls OpenBLAS.
    engine = Engine(build_design(read_spec_request({"study": "threads", "subjects": 1})).workload)
    engine.start()
    engine.stop()
    with ThreadPoolExecutor(1) as executor:
        assert set(executor.submit(get_thread_counts_under_limit).result().values()) == {3}


def test_closing_pool_ends_its_threads_despite_unread_call():
    other_threads = set(threading.enumerate())
    pool = WorkerPool(1)
    pool.submit(signal.pause)
    future = pool.submit(len, bytes(2**22))  # It exceeds the pipe's buffer, so the write blocks.
    wait_until(future.running)
    pool.close()
    assert set(threading.enumerate()) <= other_threads


def test_worker_that_starts_after_parent_death_exits_silently(tmp_path):
    script = (
        "import multiprocessing, pathlib, threading\n"
        "from cogsim.runtime.processes import _initialize_worker\n"
        "threading.Thread.start = lambda self: None  # The initializer wins the race.\n"
        "parent_pipe = multiprocessing.Pipe(duplex=False)[0]\n"
        "_initialize_worker(parent_pipe, pathlib.Path('removed').read_bytes, None)"
    )
    with start_python_process("-c", script, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        assert process.communicate()[1] == "" and process.returncode == 1


def test_script_with_user_components_runs_in_workers(tmp_path):
    with start_python_process(
        TEST_DIRECTORY / "own_script.txt", tmp_path / "out", cwd=tmp_path
    ) as process:
        assert process.wait() == 0
    results = cogsim.read(tmp_path / "out")  # here, none of its code exists
    assert results.failures.empty and list(results.subjects.task.unique()) == ["halves"]
    assert results.lesions["doubt"] == {"site": "generator", "description": "Weakens the target."}
    assert results.measures["threads"]["description"] == "The most BLAS threads."
    assert set(results.scores.lesion) == {"none", "doubt"}
    assert set(results.scores.threads) == {1} and set(results.scores.elsewhere) == {1}


@pytest.fixture
def get_library_logs(caplog):
    """A function that returns the messages that dask, tornado and asyncio have logged."""
    import distributed  # noqa: F401 (configures these loggers, some not to propagate)

    names = ("distributed", "distributed.client", "tornado", "tornado.application")
    for name in names:
        logging.getLogger(name).addHandler(caplog.handler)
    yield lambda: [record.getMessage() for record in caplog.records if record.name != "cogsim"]
    for name in names:
        logging.getLogger(name).removeHandler(caplog.handler)


def test_dask_run_survives_killed_worker_and_reports_lost_scheduler(
    reference, tmp_path, monkeypatch, long_dask_timeouts, get_library_logs
):
    from distributed import Client, WorkerPlugin

    from cogsim.experiment.runner.cluster import ClusterEngine

    # The cluster has access to neither the run directory nor the test modules.
    cluster_directory = tmp_path / "cluster"
    cluster_directory.mkdir()
    environment = os.environ | {"PYTHONPATH": str(Path(cogsim.__file__).parents[1])}
    options = {"cwd": cluster_directory, "env": environment, "stderr": subprocess.DEVNULL}
    common_arguments = ("--host", "127.0.0.1", "--scheduler-file", "address.json", "--no-dashboard")
    common_arguments += ("--dashboard-address", "127.0.0.1:0")
    worker_arguments = ("-m", "dask", "worker", "--nthreads", 1, "--no-nanny", *common_arguments)

    def record_process(case):
        (cluster_directory / f"{os.getpid()}.pid").touch()
        # Subject 1 runs alone. The others block until both workers have had a subject.
        while case.subject > 1 and len(list(cluster_directory.glob("*.pid"))) < 2:
            time.sleep(0.02)
        return {"subjects": {"process": os.getpid(), "preloaded": "colorsys" in sys.modules}}

    class KillFirstBusyWorker(WorkerPlugin):
        def transition(self, key, start, finish, **details):
            if finish == "executing":
                with suppress(FileExistsError):
                    (cluster_directory / "killed").mkdir()
                    os.kill(os.getpid(), signal.SIGKILL)

    with (
        start_python_process(
            "-m", "dask", "scheduler", "--port", 0, *common_arguments, **options
        ) as scheduler,
        start_python_process(*worker_arguments, **options) as first_worker,
        start_python_process(*worker_arguments, **options) as second_worker,
    ):
        with Client(
            scheduler_file=cluster_directory / "address.json", set_as_default=False
        ) as client:
            client.wait_for_workers(2, timeout=HANG_TIMEOUT_SECONDS)
            address = client.scheduler.address

            client.run(lambda: sys.modules.pop("colorsys", None) and None)
            register("processes", Protocol(record_process, preload=("colorsys",)))
            results = run_spec(
                {"study": "processes", "subjects": 12}, tmp_path / "p", scheduler=address
            )
            assert results.failures.empty and results.subjects.process.nunique() == 2
            assert results.subjects.preloaded.all()

            client.register_plugin(KillFirstBusyWorker())
        results = run_spec(REFERENCE_SPEC, tmp_path / "real", scheduler=address)
        assert wait_until(lambda: first_worker.poll() or second_worker.poll()) == -9
        assert results.failures.empty
        assert_results_identical(results, reference)

        spec, write_faults = build_toy_spec_with_faults(tmp_path, subjects=10_000)
        submit = ClusterEngine.submit

        def submit_and_kill_scheduler(engine, job, cases):
            if cases[0] < 100:
                return submit(engine, job, cases)
            write_faults({"block_after": 0})
            future = submit(engine, job, cases)
            scheduler.kill()
            wait_until(lambda: engine._client.status != "running")
            return future

        monkeypatch.setattr(ClusterEngine, "submit", submit_and_kill_scheduler)
        with pytest.raises(CogsimError, match="lost the scheduler"):
            run_spec(spec, tmp_path / "toy", scheduler=address)
    assert get_library_logs() == []
    assert study.status(tmp_path / "toy").completed_count


@pytest.fixture
def threaded_client(long_dask_timeouts):
    """A client of a cluster in this process, whose one worker has two threads."""
    from distributed import Client, LocalCluster

    addresses = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **addresses) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def open_cluster_engine(client, study_name):
    study_design = build_design(read_spec_request({"study": study_name, "subjects": 2}))
    with open_engine(
        study_design, job_count=1, scheduler_address=client.scheduler.address
    ) as engine:
        yield engine


def test_dask_worker_limits_thread_pools_until_last_chunk_ends(threaded_client, tmp_path):
    def simulate_subject(case):
        (tmp_path / f"started-{case.subject}").touch()
        while not (tmp_path / f"released-{case.subject}").exists():
            time.sleep(0.02)
        return {"subjects": {"threads": max(get_thread_counts().values())}}

    def set_blas_thread_counts(thread_counts):
        threadpool_limits(thread_counts)
        with threadpool_limits(None):  # Its exit gives up this thread's control of OpenBLAS.
            pass

    register("overlapping", Protocol(simulate_subject))
    original_counts = get_thread_counts()
    set_blas_thread_counts({"blas": 3})
    try:
        expected_counts = threaded_client.submit(get_thread_counts, pure=False).result()
        with open_cluster_engine(threaded_client, "overlapping") as engine:
            futures = {}
            for subject in (1, 2):
                futures[subject] = engine.submit("simulate", [subject - 1])
                wait_until((tmp_path / f"started-{subject}").exists)
            for subject in (1, 2):
                (tmp_path / f"released-{subject}").touch()
                [block] = engine.collect(futures[subject]).blocks["subjects"]
                assert block["threads"].tolist() == [1]
        assert threaded_client.submit(get_thread_counts, pure=False).result() == expected_counts
    finally:
        (tmp_path / "released-2").touch()
        set_blas_thread_counts(original_counts)


def test_dask_scheduler_lost_during_result_transfer_is_reported(threaded_client, monkeypatch):
    from distributed import Client
    from distributed.comm import CommClosedError

    async def raise_transfer_error(*arguments, **options):
        raise CommClosedError

    monkeypatch.setattr(Client, "_gather", raise_transfer_error)
    with open_cluster_engine(threaded_client, "toy") as engine:
        future = engine.submit("simulate", [0])
        wait_until(future.done)
        with pytest.raises(CogsimError, match="lost the scheduler"):
            engine.collect(future)


def test_dask_engine_suppresses_only_engine_client_logs(threaded_client, get_library_logs):
    logger_names = ("distributed.batched", "tornado.application", "asyncio")

    async def log_errors(message):
        for name in logger_names:
            logging.getLogger(name).error(message)

    with open_cluster_engine(threaded_client, "toy") as engine:
        engine._client.sync(log_errors, "engine's client")
        threaded_client.sync(log_errors, "user's client")
    assert "engine's client" not in get_library_logs()
    assert get_library_logs().count("user's client") >= len(logger_names)
    assert not any(logging.getLogger(name).filters for name in logger_names)


def test_kernels_run_without_writable_cache(tmp_path):
    (tmp_path / "plain_file").touch()
    (tmp_path / "script.py").write_text(
        "from cogsim.core.simd import kernel\n"
        "twice = kernel(lambda x: 2 * x)\n"
        "assert twice(2) == 4 and twice.stats.cache_path is None\n"
    )
    unwritable_cache_environment = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "plain_file" / "cache"),
    }
    with start_python_process(
        tmp_path / "script.py", env=os.environ | unwritable_cache_environment
    ) as process:
        assert process.wait() == 0
