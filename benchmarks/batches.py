"""Benchmark batches of the dissociation study through the command line.

python benchmarks/batches.py [scaling] [speed-up] [kernels] [kills] [instructions]

The first three measure time, and need an idle machine. The last two compare result tables.
"""

import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType

import psutil

import cogsim

COGSIM_COMMAND = [sys.executable, "-m", "cogsim.cli"]
DISCARD_OUTPUT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
TASK_COUNT = 2
KILL_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)


def build_batch_command(
    output_directory: Path, subject_count: int, job_count: int = 2
) -> list[str]:
    """Return the command that simulates `subject_count` subjects in total over both tasks."""
    options = [
        "--out",
        output_directory,
        "--subjects",
        subject_count // TASK_COUNT,
        "--jobs",
        job_count,
    ]
    return [*COGSIM_COMMAND, "run", "dissociation", *map(str, options), "--no-report"]


def measure_time_and_memory(command: list[str], **popen_options: object) -> tuple[float, float]:
    """Run `command`, and return its wall seconds and its process tree's peak RSS in MB."""
    start_time, peak_bytes = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, **popen_options) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                process_tree = [process, *process.children(recursive=True)]
                peak_bytes = max(
                    peak_bytes, sum(member.memory_info().rss for member in process_tree)
                )
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start_time, peak_bytes / 1e6


def has_identical_tables(first_directory: Path, second_directory: Path) -> bool:
    first, second = cogsim.read(first_directory), cogsim.read(second_directory)
    equalities = (first.table(name).equals(second.table(name)) for name in first.tables)
    return first.tables == second.tables and all(equalities)


def benchmark_scaling(scratch_directory: Path) -> None:
    small, large = (
        measure_time_and_memory(
            build_batch_command(scratch_directory / str(subject_count), subject_count)
        )
        for subject_count in (1000, 10_000)
    )
    for subject_count, (seconds, megabytes) in ((1000, small), (10_000, large)):
        print(f"{subject_count:,} subjects: {seconds:.1f} s, {megabytes:.0f} MB")
    print(f"ratios: time {large[0] / small[0]:.2f}, memory {large[1] / small[1]:.2f}")
    seconds, megabytes = measure_time_and_memory(
        [*COGSIM_COMMAND, "analyze", str(scratch_directory / "10000")]
    )
    print(f"report of 10,000 subjects: {seconds:.1f} s, {megabytes:.0f} MB")


def benchmark_parallel_speedup(scratch_directory: Path) -> None:
    serial_seconds, parallel_seconds = (
        measure_time_and_memory(
            build_batch_command(scratch_directory / str(job_count), 4000, job_count)
        )[0]
        for job_count in (1, 2)
    )
    print(
        f"4,000 subjects: {serial_seconds:.1f} s with one job, "
        f"{parallel_seconds:.1f} s with two: {serial_seconds / parallel_seconds:.2f} times"
    )
    is_identical = has_identical_tables(scratch_directory / "1", scratch_directory / "2")
    print(f"identical tables: {is_identical}")


def benchmark_kernel_time_fraction(scratch_directory: Path) -> None:
    """Print the fraction of a worker's CPU time that is spent in compiled kernels."""
    from numba.core.dispatcher import Dispatcher

    from cogsim.core.simd.compiler import cache_dispatch
    from cogsim.experiment.runner.batch import open_engine
    from cogsim.experiment.specs.design import build_design
    from cogsim.experiment.specs.spec import read_spec_request

    kernel_seconds = [0.0]

    def is_kernel(value: object) -> bool:
        if isinstance(value, FunctionType):
            return value.__qualname__.startswith(f"{cache_dispatch.__name__}.")
        return isinstance(value, Dispatcher) and bool(value.signatures)

    def wrap_with_timer(kernel: Callable[..., object]) -> object:
        def call_timed_kernel(*arguments: object) -> object:
            start_time = time.thread_time()
            try:
                return kernel(*arguments)
            finally:
                kernel_seconds[0] += time.thread_time() - start_time

        return call_timed_kernel

    with open_engine(build_design(read_spec_request("dissociation")), job_count=1) as engine:
        engine.workload.run_job("simulate", range(10))
        module_namespaces = [
            vars(module) for name, module in sys.modules.items() if name.startswith("cogsim.")
        ]
        dispatch_tables = [
            value
            for namespace in module_namespaces
            for value in namespace.values()
            if type(value) is dict
        ]
        kernel_bindings = [
            (namespace, key, value)
            for namespace in module_namespaces + dispatch_tables
            for key, value in namespace.items()
            if is_kernel(value)
        ]
        for namespace, key, kernel in kernel_bindings:
            namespace[key] = wrap_with_timer(kernel)
        start_time = time.thread_time()
        chunk = engine.workload.run_job("simulate", range(200))
        total_seconds = time.thread_time() - start_time
        for namespace, key, kernel in kernel_bindings:
            namespace[key] = kernel
    assert not chunk.failures, chunk.failures[0]
    print(
        f"a subject takes {total_seconds / 200 * 1e3:.1f} ms, "
        f"{kernel_seconds[0] / total_seconds:.0%} of it in kernels"
    )


def check_recovery_after_kills(scratch_directory: Path, kill_count: int = 20) -> None:
    """Kill and resume one run `kill_count` times, and compare it with an uninterrupted run.

    Signals arrive at random times: a fifth during start-up, and the rest after a chunk is stored.
    """
    rng, run_directory, saved_contents = random.Random(0), scratch_directory / "killed", {}
    startup_seconds, _ = measure_time_and_memory(
        build_batch_command(scratch_directory / "brief", 4)
    )
    lost_file_count = orphan_count = 0
    for kill_index in range(kill_count):
        process = subprocess.Popen(
            build_batch_command(run_directory, 100_000), start_new_session=True, **DISCARD_OUTPUT
        )
        if kill_index % 5:
            while (
                not set(run_directory.glob("parts/*.json")) - set(saved_contents)
                and process.poll() is None
            ):
                time.sleep(0.05)
        time.sleep(rng.uniform(0, 2 if kill_index % 5 else startup_seconds))
        signal_number = KILL_SIGNALS[kill_index % len(KILL_SIGNALS)]
        # A terminal sends SIGINT to the process group. The other signals reach only the parent.
        (os.killpg if signal_number == signal.SIGINT else os.kill)(process.pid, signal_number)
        process.wait()
        deadline = time.monotonic() + 10
        while (orphans := list_session_processes(process.pid)) and time.monotonic() < deadline:
            time.sleep(0.1)
        orphan_count += len(orphans)
        for orphan in orphans:
            orphan.kill()
        lost_file_count += sum(
            not path.exists() or path.read_bytes() != content
            for path, content in saved_contents.items()
        )
        saved_contents = {
            path: path.read_bytes()
            for receipt_path in run_directory.glob("parts/*.json")
            for path in run_directory.glob(f"parts/**/{receipt_path.stem}.*")
        }
    finished_subjects = cogsim.read(run_directory, partial=True).subjects
    subject_count = TASK_COUNT * (int(finished_subjects["subject"].max()) + 5)
    for directory in (run_directory, scratch_directory / "whole"):
        measure_time_and_memory(
            build_batch_command(directory, subject_count), stderr=subprocess.DEVNULL
        )
    print(
        f"{kill_count} kills over {len(finished_subjects):,} subjects: "
        f"{lost_file_count} files lost, {orphan_count} processes left"
    )
    is_identical = has_identical_tables(run_directory, scratch_directory / "whole")
    print(f"identical to a run in one go: {is_identical}")


def list_session_processes(session_id: int) -> list[psutil.Process]:
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == session_id and process.status() != psutil.STATUS_ZOMBIE:
                processes.append(process)
    return processes


def compare_instruction_sets(scratch_directory: Path) -> None:
    """Compare the tables from native kernels and from AVX2-only kernels (x86-64, empty cache)."""
    avx2_variables = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    measure_time_and_memory(build_batch_command(scratch_directory / "native", 200))
    measure_time_and_memory(
        build_batch_command(scratch_directory / "avx2", 200),
        env=os.environ | avx2_variables | {"NUMBA_CACHE_DIR": str(scratch_directory)},
    )
    is_identical = has_identical_tables(scratch_directory / "native", scratch_directory / "avx2")
    print(f"AVX2 and native tables are identical: {is_identical}")


if __name__ == "__main__":
    parts_by_name = {
        "scaling": benchmark_scaling,
        "speed-up": benchmark_parallel_speedup,
        "kernels": benchmark_kernel_time_fraction,
        "kills": check_recovery_after_kills,
        "instructions": compare_instruction_sets,
    }
    if unknown_parts := set(sys.argv[1:]) - set(parts_by_name):
        sys.exit(f"unknown part {unknown_parts.pop()!r}; choose from {', '.join(parts_by_name)}")
    with TemporaryDirectory() as scratch_directory:
        measure_time_and_memory(
            build_batch_command(Path(scratch_directory, "warm"), 2, job_count=1)
        )
        for part in sys.argv[1:] or parts_by_name:
            Path(scratch_directory, part).mkdir()
            parts_by_name[part](Path(scratch_directory, part))
