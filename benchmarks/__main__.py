"""Run each benchmark in a separate process, from the repository's root.

python -m benchmarks [PART ...] [--speed] [--against COMMIT] [--data FOLDER]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

PARTS = {
    "features": ["features"],
    "commands": ["commands"],
    "learner": ["learner"],
    "learner-avx2": ["learner", "--avx2"],
    "sampler": ["sampler"],
    "mixing": ["mixing"],
    "made": ["made"],
    "tables": ["tables"],
    "realism": ["realism"],
    "large-table": ["tables", "--large"],
    "batches": ["batches"],
    "spiking": ["spiking"],
    "children": ["children"],
    "explorer": ["explorer"],
}
PARTS_WITH_DATA = ("made", "realism")
SPEED_OPTIONS = {
    **{
        part: [] for part in ("learner", "sampler", "mixing", "large-table", "commands", "features")
    },
    "batches": ["scaling", "speed-up", "kernels"],
    "made": ["--only", "speed"],
    "spiking": ["--only", "speed"],
}
"""The parts that measure time, each with the options that omit its other measurements."""


def run_benchmark_part(part: str, module_name: str, options: list[str]) -> bool:
    """Run `benchmarks.<module_name>` in a subprocess, and return whether it succeeded."""
    print(f"== {part}", flush=True)
    start_time = time.perf_counter()
    process = subprocess.run([sys.executable, "-m", f"benchmarks.{module_name}", *options])
    print(f"({time.perf_counter() - start_time:.0f} s)\n", flush=True)
    return not process.returncode


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; else all")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="dna.npz and mushrooms.npz for made, sonar.csv for tables, and the files of realism",
    )
    parser.add_argument("--speed", action="store_true", help="only figures of time and memory")
    parser.add_argument("--against", metavar="COMMIT", help="begin with every race against it")
    arguments = parser.parse_args()
    if unknown_parts := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"unknown part {unknown_parts[0]!r}; choose from {', '.join(PARTS)}")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"--data: there is no directory {arguments.data}")
    if "made" in arguments.parts and not arguments.data:
        parser.error("made needs --data")

    failed_parts = []
    if arguments.against and not run_benchmark_part("race", "race", [arguments.against]):
        failed_parts.append("race")
    for part in arguments.parts or (SPEED_OPTIONS if arguments.speed else PARTS):
        if part == "made" and not arguments.data:
            print("== made\nLeft out: it needs --data.\n", flush=True)
            continue
        module_name, *options = PARTS[part]
        if arguments.data and part in PARTS_WITH_DATA:
            options.append(str(arguments.data))
        if arguments.data and part == "tables":
            options += map(str, arguments.data.glob("sonar.csv"))
        if arguments.speed:
            options += SPEED_OPTIONS.get(part, [])
        if not run_benchmark_part(part, module_name, options):
            failed_parts.append(part)
    if failed_parts:
        sys.exit(f"Failed: {', '.join(failed_parts)}")


if __name__ == "__main__":
    main()
