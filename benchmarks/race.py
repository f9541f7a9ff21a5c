"""Compare the speed of this checkout with an earlier commit, on the same jobs.

    python -m benchmarks.race COMMIT [RACE ...] [--small] [--rounds N]

The two alternate, each in fresh processes, and their medians are compared. A gain is the earlier
value divided by the current one, so higher is better. A study runs with two jobs and writes its
report, and its CPU time includes the workers'. With --small, inputs are reduced and a study only
simulates. COMMIT may also be a directory that contains another checkout.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.commands import COGSIM_ARGUMENTS, measure_python_process

CURRENT_CHECKOUT = Path(__file__).resolve().parents[1]
SINGLE_THREAD_VARIABLES = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)

Measurements = dict[str, float]
CheckoutJob = Callable[[Path], Measurements]
"""A function that runs a job with the cogsim of the given checkout."""


class CommitComparison(NamedTuple):
    title: str
    job: CheckoutJob
    warmup_job: CheckoutJob | None = None
    """A small job that compiles the kernels of `job`, unless `job` does so itself."""
    round_count: int = 3
    peer_job: CheckoutJob | None = None
    """The same job in another library, which then replaces the earlier commit as the reference."""


def time_study_run(
    study_name: str, options: list[str], checkout: Path, **environment_variables: str
) -> Measurements:
    with TemporaryDirectory() as working_directory:
        arguments = [*COGSIM_ARGUMENTS, "run", study_name, "--jobs", "2", *options]
        wall_seconds, cpu_seconds, _ = measure_python_process(
            arguments, working_directory, PYTHONPATH=str(checkout), **environment_variables
        )
    return {"CPU s": cpu_seconds, "wall s": wall_seconds}


def build_simulation_only_options(subject_count: int) -> list[str]:
    """Return the options of a run that writes no figures and no report."""
    return ["--subjects", str(subject_count), "--shard", "1/1"]


def measure_compilation_time(checkout: Path) -> Measurements:
    """Return the time that an empty numba cache adds to the dissociation study."""
    with TemporaryDirectory() as cache_directory:
        run = partial(
            time_study_run,
            "dissociation",
            ["--subjects", "4"],
            checkout,
            NUMBA_CACHE_DIR=cache_directory,
        )
        cold, warm = run(), run()
    return {unit: cold[unit] - warm[unit] for unit in cold}


def run_library_job(job_name: str, argument: object, checkout: Path) -> Measurements:
    """Run the job `job_name` of race_jobs.py with the cogsim in `checkout`."""
    with TemporaryDirectory() as working_directory:
        arguments = [
            "-P",
            str(CURRENT_CHECKOUT / "benchmarks/race_jobs.py"),
            job_name,
            str(argument),
        ]
        measure_python_process(
            arguments, working_directory, PYTHONPATH=str(checkout), **SINGLE_THREAD_VARIABLES
        )
        measurements: Measurements = json.loads(Path(working_directory, "figures.json").read_text())
    return measurements


def build_comparisons(
    use_small_inputs: bool, scratch_directory: Path
) -> dict[str, CommitComparison]:
    def build_study_comparison(
        study_name: str, small_subject_count: int, options: str = "", round_count: int = 1
    ) -> CommitComparison:
        run_options = (
            build_simulation_only_options(small_subject_count)
            if use_small_inputs
            else options.split()
        )
        # The spiking study's figures are slow to draw, and need no further kernels.
        warmup_options = (
            build_simulation_only_options(1)
            if use_small_inputs or study_name == "spiking"
            else ["--subjects", "2"]
        )
        title = " ".join(["run", study_name, *run_options[:2]])
        return CommitComparison(
            title,
            partial(time_study_run, study_name, run_options),
            partial(time_study_run, study_name, warmup_options),
            round_count,
        )

    def run_table_job(
        job_name: str, row_count: int, input_count: int, checkout: Path
    ) -> Measurements:
        path = scratch_directory / f"{row_count}x{input_count}.csv"
        if not path.exists():
            script = (
                "from benchmarks.workloads import get_synthetic_table\n"
                f"table = get_synthetic_table({row_count}, {input_count})\n"
                f"table.to_csv({path.name!r}, index=False)"
            )
            measure_python_process(
                ["-c", script], str(scratch_directory), PYTHONPATH=str(CURRENT_CHECKOUT)
            )
        return run_library_job(job_name, path, checkout)

    def build_generation_comparison(input_count: int) -> CommitComparison:
        job = partial(run_table_job, "generate", 400, input_count)
        return CommitComparison(f"generate, {input_count:,} inputs", job, round_count=1)

    row_count, input_count = (10_000, 200) if use_small_inputs else (100_000, 1000)
    epoch_job = partial(run_library_job, "made_epoch", "cogsim")
    comparisons = {
        "main": build_study_comparison("dissociation", 10, round_count=3),
        "compile": CommitComparison(
            "compiling for run dissociation", measure_compilation_time, round_count=1
        ),
        "spiking": build_study_comparison("spiking", 1),
        "rival": build_study_comparison("rival", 4),
        "cohort": build_study_comparison("dissociation", 50, "--subjects 1000"),
        "grow": CommitComparison(
            "grow on XOR", partial(run_library_job, "grow_xor", 50 if use_small_inputs else 500)
        ),
        "generate-narrow": build_generation_comparison(input_count // 10),
        "generate": build_generation_comparison(input_count),
        "csv": CommitComparison(
            f"reading {row_count:,} rows of CSV",
            partial(run_table_job, "read", row_count, 50),
            round_count=1,
        ),
        "made": CommitComparison("MADE's epoch, mask sampling", epoch_job),
    }
    if find_spec("torch"):
        torch_job = partial(run_library_job, "made_epoch", "pytorch")
        comparisons["pytorch"] = CommitComparison(
            "MADE's epoch, against PyTorch", epoch_job, peer_job=torch_job
        )
    return comparisons


def run_comparison(comparison: CommitComparison, earlier_checkout: Path, round_count: int) -> None:
    """Print one line for each measurement of `comparison`."""
    if comparison.warmup_job:
        for checkout in (earlier_checkout, CURRENT_CHECKOUT):
            comparison.warmup_job(checkout)
    reference_job = (
        partial(comparison.peer_job, CURRENT_CHECKOUT)
        if comparison.peer_job
        else partial(comparison.job, earlier_checkout)
    )
    rounds = [(reference_job(), comparison.job(CURRENT_CHECKOUT)) for _ in range(round_count)]
    for unit in rounds[0][0]:
        reference_value, current_value = (
            median(pair[side][unit] for pair in rounds) for side in (0, 1)
        )
        cells = (
            f"{reference_value:10.3f}{current_value:10.3f}{reference_value / current_value:7.2f}x"
        )
        print(f"{comparison.title:36}{unit:14}{cells}", flush=True)


def extract_checkout(commit: str, target_directory: Path) -> Path:
    """Return the root of a checkout of `commit`, which may already be a directory."""
    if Path(commit, "cogsim").is_dir():
        return Path(commit).resolve()
    archive = subprocess.run(
        ["git", "archive", commit], cwd=CURRENT_CHECKOUT, stdout=subprocess.PIPE
    )
    if archive.returncode:
        sys.exit(f"git cannot unpack {commit}")
    target_directory.mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=target_directory, check=True)
    return target_directory


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    with TemporaryDirectory() as scratch_directory:
        names = list(build_comparisons(False, Path(scratch_directory)))
        parser.add_argument("commit", metavar="COMMIT")
        parser.add_argument("races", nargs="*", metavar="RACE", help=f"of {', '.join(names)}")
        parser.add_argument("--small", action="store_true", help="reduced sizes")
        parser.add_argument("--rounds", type=int, metavar="N", help="by default 1, or 3 if quick")
        options = parser.parse_args()
        if unknown_names := [name for name in options.races if name not in names]:
            parser.error(f"unknown race {unknown_names[0]!r}; choose from {', '.join(names)}")
        if options.rounds is not None and options.rounds < 1:
            parser.error("--rounds must be at least 1")
        earlier_checkout = extract_checkout(options.commit, Path(scratch_directory, "earlier"))
        comparisons = build_comparisons(options.small, Path(scratch_directory))
        print(f"{'':50}{'earlier':>10}{'now':>10}{'gain':>8}", flush=True)
        for name in options.races or names:
            run_comparison(
                comparisons[name], earlier_checkout, options.rounds or comparisons[name].round_count
            )


if __name__ == "__main__":
    main()
