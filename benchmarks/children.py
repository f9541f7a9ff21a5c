"""Check the seven developmental studies against their targets, or summarise the children's data.

    python -m benchmarks.children [--seeds 0 1 2] [--only STUDY] [--jobs N]
    python -m benchmarks.children --summarise balance8.csv

The first runs each built-in study, and exits with 1 if a value misses its target. The second prints
the contents of studies/balance_scale/children.csv, from balance8 of the R package hmmr.
"""

import argparse
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd

import cogsim
from cogsim.studies.balance_scale import children
from oracles.children import EXPECTED_RANGES

SUMMARY_HEADER = """\
# Accuracy on the balance scale by age: summed correct over summed trials, on up to 8 occasions.
# From the data set balance8 (Brenda Jansen and Ingmar Visser) in the R package hmmr 1.0-0, which
# accompanies Visser & Speekenbrink (2021), Mixture and Hidden Markov Models with R.
# To recompute: python -m benchmarks.children --summarise balance8.csv
"""


def check_study_targets(study_name, seeds, job_count):
    """Print a row for each target, and return the count of missed targets and failed subjects."""
    values_by_seed, seconds, miss_count = [], [], 0
    for seed in seeds:
        with TemporaryDirectory() as scratch_directory:
            start_time = perf_counter()
            results = cogsim.run(
                study_name, out=f"{scratch_directory}/run", seed=seed, jobs=job_count
            )
            seconds.append(perf_counter() - start_time)
            miss_count += len(results.failures)
            values_by_seed.append(
                [measure(results, task) for task, _, measure, *_ in EXPECTED_RANGES[study_name]]
            )
    for (task, name, _, minimum, maximum), *values in zip(
        EXPECTED_RANGES[study_name], *values_by_seed, strict=True
    ):
        is_missed = not all(minimum <= value <= maximum for value in values)
        miss_count += is_missed
        cells = "".join(f"{value:8.3f}" for value in values)
        print(
            f"{task:31}{name:25}{cells}   {minimum:g} to {maximum:g}{'  MISS' if is_missed else ''}"
        )
    cells = "".join(f"{duration:8.1f}" for duration in seconds)
    print(f"{study_name:31}{'seconds, with report':25}{cells}\n")
    return miss_count


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", choices=EXPECTED_RANGES)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--summarise", metavar="CSV")
    options = parser.parse_args()
    if options.summarise:
        summary = children.summarize_balance8(pd.read_csv(options.summarise))
        print(SUMMARY_HEADER + summary.to_csv(float_format="%.3f", lineterminator="\n"), end="")
        return
    print(f"{'task':31}{'figure':25}{''.join(f'  seed {seed}' for seed in options.seeds)}   target")
    studies = [options.only] if options.only else EXPECTED_RANGES
    sys.exit(
        int(
            sum(
                check_study_targets(study_name, options.seeds, options.jobs)
                for study_name in studies
            )
            > 0
        )
    )


if __name__ == "__main__":
    main()
