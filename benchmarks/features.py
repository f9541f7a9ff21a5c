"""Time each library feature at 0.1, 1 and 10 times its base size.

    python -m benchmarks.features [WORD ...]

WORD selects the features whose names contain it. Times are the minimum CPU time on one core, after
compilation and imports. Memory is tracemalloc's peak in a further call, which covers Python, numpy
and numba, but not Arrow. Growth is the ratio from the base ("usual") size to ten times that. The
last column is the time at the base size divided by the baseline's, so below 1 is faster.
"""

from benchmarks import timing  # noqa: F401  # isort: skip

import sys
import time
import tracemalloc
import warnings
from functools import cache

from benchmarks.catalogue import FEATURES
from benchmarks.workloads import BenchmarkFeature, Job, Workload
from cogsim.generator.examples import ImaginingWarning

MAX_GROWTH_RATIO = 12
MIN_TIMING_SECONDS = 0.1
"""A job is repeated for this long, or for up to ten times as long to complete three runs."""
ROW_FORMAT = "{:32} {:>17} {:>8} {:>8} {:>8} {:>7} {:>8} {:>8} {:>7}  {}"


def measure_cpu_seconds(job: Job) -> float:
    durations: list[float] = []
    while (
        sum(durations) < MIN_TIMING_SECONDS * (10 if len(durations) < 3 else 1)
        and len(durations) < 50
    ):
        start_time = time.process_time()
        job()
        durations.append(time.process_time() - start_time)
    return min(durations)


def measure_peak_megabytes(job: Job) -> float:
    tracemalloc.start()
    job()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


@cache
def measure_baseline_seconds(workload: Workload, size: int) -> float:
    workload(size // 10 or 1)()
    return measure_cpu_seconds(workload(size))


def benchmark_feature(feature: BenchmarkFeature) -> bool:
    """Print the row of `feature`, and return whether time or memory exceeds MAX_GROWTH_RATIO."""
    jobs = [feature.workload(feature.base_size * tenths // 10 or 1) for tenths in (1, 10, 100)]
    jobs[0]()
    times, peaks = list(map(measure_cpu_seconds, jobs)), list(map(measure_peak_megabytes, jobs[1:]))
    growth_ratios = times[2] / times[1], peaks[1] / peaks[0]
    time_growth, memory_growth = (
        f"{ratio:.1f}x" + " !"[ratio > MAX_GROWTH_RATIO] for ratio in growth_ratios
    )
    baseline_comparison = ""
    if feature.baseline:
        name, workload = feature.baseline
        baseline_comparison = (
            f"{times[1] / measure_baseline_seconds(workload, feature.base_size):.2f}x {name}"
        )
    cells = [
        f"{1000 * duration:.2f}" if duration < 0.1 else f"{1000 * duration:,.0f}"
        for duration in times
    ]
    cells += [time_growth, *(f"{peak:.1f}" for peak in peaks), memory_growth, baseline_comparison]
    print(
        ROW_FORMAT.format(feature.name, f"{feature.base_size:,} {feature.size_unit}", *cells),
        flush=True,
    )
    return max(growth_ratios) > MAX_GROWTH_RATIO


def main(name_filters: list[str]) -> None:
    selected_features = [
        feature
        for feature in FEATURES
        if not name_filters or any(name_filter in feature.name for name_filter in name_filters)
    ]
    if not selected_features:
        sys.exit(f"no feature's name contains {' or '.join(map(repr, name_filters))}")
    # The largest workloads have too few rows for each category to be learnt.
    warnings.simplefilter("ignore", ImaginingWarning)
    headers = "small ms", "usual ms", "10x ms", "growth ", "usual MB", "10x MB", "growth "
    print(ROW_FORMAT.format("feature", "usual size", *headers, "against"))
    superlinear_names = [
        feature.name for feature in selected_features if benchmark_feature(feature)
    ]
    print(f"\nGrowth above {MAX_GROWTH_RATIO}x (!): {'; '.join(superlinear_names) or 'none'}")


if __name__ == "__main__":
    main(sys.argv[1:])
