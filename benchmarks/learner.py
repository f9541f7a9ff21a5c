"""Time `cogsim.grow` against vectorised numpy, and each variant against the standard learner.

python -m benchmarks.learner [--avx2]
"""

import os
import sys

from benchmarks.timing import time_interleaved_jobs

if "--avx2" in sys.argv:
    os.environ["NUMBA_CPU_NAME"] = "haswell"
    os.environ["NUMBA_CPU_FEATURES"] = "+avx2,+fma"

import numpy as np

import cogsim
from oracles import cascade as oracle

VARIANTS = {
    "SDCC": {"variant": "sdcc"},
    "Gaussian": {"units": "gaussian"},
    "asymmetric sigmoid": {"units": "asymmetric-sigmoid"},
    "linear": {"units": "linear"},
    "mixed pool": {"units": ["sigmoid", "gaussian", "asymmetric-sigmoid", "linear"]},
}


def grow_cohort(task: cogsim.Task, subject_count: int = 100, **settings: object) -> list:
    subjects = [cogsim.grow(task, seed, **settings) for seed in range(subject_count)]
    return [subject for subject in subjects if subject.network is not None]


def compare_with_numpy(task: cogsim.Task) -> None:
    cogsim_seconds, numpy_seconds = time_interleaved_jobs(
        lambda: grow_cohort(task),
        lambda: [oracle.grow_cascade(task, seed) for seed in range(100)],
        round_count=3,
    )
    subjects = grow_cohort(task)
    solved_fraction, mean_units, mean_epochs = np.mean(
        [(subject.solved, subject.network.n_hidden, subject.epochs) for subject in subjects], 0
    )
    print(
        f"{task.name:12} {solved_fraction:4.0%} solved, {mean_units:4.1f} units, "
        f"{mean_epochs:4.0f} epochs; {cogsim_seconds * 10:.2f} ms a subject, "
        f"numpy {numpy_seconds * 10:.1f} ms: {numpy_seconds / cogsim_seconds:.1f}x"
    )


def compare_variant_with_standard(task: cogsim.Task, variant_name: str, settings: dict) -> None:
    def count_unit_epochs(subjects: list) -> int:
        """Sum the number of sending units over all epochs of `subjects`."""
        return sum((subject.history.n_hidden + subject.network.first).sum() for subject in subjects)

    variant_seconds, standard_seconds = time_interleaved_jobs(
        lambda: grow_cohort(task, 30, **settings), lambda: grow_cohort(task, 30)
    )
    ratio = (
        variant_seconds
        / count_unit_epochs(grow_cohort(task, 30, **settings))
        / (standard_seconds / count_unit_epochs(grow_cohort(task, 30)))
    )
    print(f"{variant_name:20} {ratio:.2f}x the standard learner's cost per epoch and unit")


if __name__ == "__main__":
    compare_with_numpy(cogsim.tasks.two_spirals())
    compare_with_numpy(cogsim.tasks.xor())
    for name, settings in VARIANTS.items():
        compare_variant_with_standard(cogsim.tasks.two_spirals(), name, settings)
