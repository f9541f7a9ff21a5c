"""Measure the wall time, CPU time and peak memory of CLI commands.

    python -m benchmarks.commands [WORD ...]

WORD selects the commands whose names contain it. A "first call" starts with an empty
NUMBA_CACHE_DIR. Every other command has a warm-up run, with two subjects for a study. CPU time
includes the workers', and memory is that of the largest process.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cogsim.experiment.specs.builtin import get_builtin_spec_paths

COGSIM_ARGUMENTS = ["-m", "cogsim.cli"]
ROW_COUNTS = (40, 400, 4000)
EXAMPLE_COUNTS = (100, 1000, 10_000)
PARTICIPANT_COUNTS = (4, 40)
# A child inherits its parent's peak RSS, so a subprocess writes the input files.
INPUT_FILES_SCRIPT = f"""
import sys
from benchmarks.model_features import build_choice_table, build_example_table
from benchmarks.picture_features import write_command_files
from benchmarks.workloads import get_synthetic_table, get_trained_network
for row_count in {ROW_COUNTS}:
    table = get_synthetic_table(row_count, mixed=True)
    table.to_csv(f"{{sys.argv[1]}}/{{row_count}}.csv", index=False)
get_trained_network(mixed=True).save(f"{{sys.argv[1]}}/net.npz")
for participant_count in {PARTICIPANT_COUNTS}:
    table = build_choice_table(participant_count)
    table.to_csv(f"{{sys.argv[1]}}/choices-{{participant_count}}.csv", index=False)
build_example_table(40, 4).to_csv(f"{{sys.argv[1]}}/examples.csv", index=False)
write_command_files(sys.argv[1])
"""


class TimedCommand(NamedTuple):
    name: str
    arguments: list[str]
    """Arguments of the Python interpreter."""
    warmup_arguments: list[str] | None = None
    """A small job that compiles this command's kernels. If None, the best of three runs counts."""
    uses_empty_cache: bool = False


def generate_timed_commands() -> Iterator[TimedCommand]:
    def build_arguments(command_line: str) -> list[str]:
        return [*COGSIM_ARGUMENTS, *command_line.split()]

    yield TimedCommand("python alone", ["-c", "pass"])
    yield TimedCommand("import cogsim", ["-c", "import cogsim"])
    yield TimedCommand("cogsim --help", build_arguments("--help"))
    yield TimedCommand("cogsim list", build_arguments("list"))
    for row_count in ROW_COUNTS:
        grow = build_arguments(f"grow {row_count}.csv --label label --out grown.npz")
        yield TimedCommand(f"cogsim grow, {row_count:,} rows", grow)
    for example_count in EXAMPLE_COUNTS:
        generate = build_arguments(f"generate net.npz --category c0 -n {example_count}")
        yield TimedCommand(f"cogsim generate, {example_count:,} examples", generate)
    for size in ("few", "many"):
        for command_line in (
            f"grow {size}-pictures --out grown.npz",
            f"generate {size}-pictures.npz --category circle --out sheet.png --force",
        ):
            yield TimedCommand(
                f"cogsim {command_line.split()[0]}, {size} pictures", build_arguments(command_line)
            )
    for name, source in {"two spirals": "two-spirals", "few pictures": "few-pictures"}.items():
        explore = build_arguments(f"explore {source} --out page.html --force")
        yield TimedCommand(f"cogsim explore, {name}", explore, [*explore, "--ages", "1"])
    fits = {
        f"{participant_count} people": f"choices-{participant_count}.csv"
        for participant_count in PARTICIPANT_COUNTS
    } | {
        "recovering 20": f"choices-{PARTICIPANT_COUNTS[0]}.csv --recover 20",
        "pooled examples": "examples.csv --models packer,cascade --pooled",
    }
    for fit_index, (name, command_line) in enumerate(fits.items()):
        fit = f"fit {command_line} --features x,y --out fit-{fit_index}"
        yield TimedCommand(
            f"cogsim fit, {name}",
            build_arguments(fit),
            build_arguments(f"{fit}-before --no-report"),
        )
    yield TimedCommand(
        "first call of grow",
        build_arguments("grow 40.csv --label label --out a.npz"),
        uses_empty_cache=True,
    )
    yield TimedCommand(
        "first call of generate",
        build_arguments("generate net.npz --category c0"),
        uses_empty_cache=True,
    )
    yield TimedCommand(
        "first call of run dissociation",
        build_arguments("run dissociation --out a"),
        uses_empty_cache=True,
    )
    for name in get_builtin_spec_paths():
        warmup_arguments = build_arguments(
            f"run {name} --subjects 2 --shard 1/1 --out small-{name}"
        )
        yield TimedCommand(f"cogsim run {name}", build_arguments(f"run {name}"), warmup_arguments)


def measure_python_process(
    arguments: list[str], working_directory: str, **environment_variables: str
) -> tuple[float, float, float]:
    """Run Python with `arguments`, and return its wall seconds, CPU seconds and peak MB."""
    log_path = Path(working_directory, "log")
    with log_path.open("wb") as output:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=working_directory,
            env=os.environ | environment_variables,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"python {' '.join(arguments)} failed:\n{log_path.read_text()}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return seconds, usage.ru_utime + usage.ru_stime, megabytes


def measure_command(command: TimedCommand, working_directory: str) -> tuple[float, float, float]:
    if command.uses_empty_cache:
        with TemporaryDirectory() as cache_directory:
            return measure_python_process(
                command.arguments, working_directory, NUMBA_CACHE_DIR=cache_directory
            )
    measure_python_process(command.warmup_arguments or command.arguments, working_directory)
    return min(
        measure_python_process(command.arguments, working_directory)
        for _ in range(1 if command.warmup_arguments else 3)
    )


def time_commands(name_filters: list[str]) -> None:
    selected_commands = [
        command
        for command in generate_timed_commands()
        if not name_filters or any(name_filter in command.name for name_filter in name_filters)
    ]
    if not selected_commands:
        sys.exit(f"no command's name contains {' or '.join(map(repr, name_filters))}")
    with TemporaryDirectory() as working_directory:
        subprocess.run([sys.executable, "-c", INPUT_FILES_SCRIPT, working_directory], check=True)
        for command in selected_commands:
            wall_seconds, cpu_seconds, megabytes = measure_command(command, working_directory)
            print(
                f"{command.name:36} {wall_seconds:7.2f} s "
                f"{cpu_seconds:7.2f} s CPU {megabytes:5.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", metavar="WORD")
    time_commands(parser.parse_args().words)
