"""The library jobs that `benchmarks.race` times, each in a separate process.

python -P benchmarks/race_jobs.py JOB ARGUMENT

A job writes figures.json. It also runs against earlier commits, so it must work with their
names, and may import nothing else from `benchmarks`.
"""

import json
import sys
import timeit
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np

import cogsim

Measurements = dict[str, float]


def get_renamed_attribute(owner: object, current_name: str, released_name: str) -> Any:
    """Return `owner.<current_name>`, or `owner.<released_name>` in a commit before the rename."""
    return getattr(owner, current_name if hasattr(owner, current_name) else released_name)


def measure_min_cpu_seconds(job: Callable[[], object], round_count: int) -> float:
    """Return the minimum CPU time of `job`, after one untimed call that compiles it."""
    job()
    return min(timeit.repeat(job, timer=process_time, number=1, repeat=round_count))


def time_xor_growth(subject_count: str) -> Measurements:
    task, seeds = cogsim.tasks.xor(), range(int(subject_count))
    seconds = measure_min_cpu_seconds(lambda: [cogsim.grow(task, seed) for seed in seeds], 10)
    return {"CPU ms": 1e3 * seconds / len(seeds)}


def measure_generation_cost(table_path: str) -> Measurements:
    """Measure generation time, file size, and peak memory over prior fit, growth and generation."""

    def grow_network() -> cogsim.Network:
        # `stop` is explicit, because commits differ in the settings that they select for a table.
        task = cogsim.Task.from_table(table_path, "label")
        return cogsim.grow(task, seed=1, stop="victory").network

    network = grow_network()
    seconds = measure_min_cpu_seconds(lambda: cogsim.generate(network, "c0", 200), 1)
    tracemalloc.start()
    cogsim.generate(grow_network(), "c0", 200)
    _, peak_bytes = tracemalloc.get_traced_memory()
    network.save(network_path := Path("network.npz"))
    return {
        "CPU s": seconds,
        "MB of memory": peak_bytes / 1e6,
        "MB of file": network_path.stat().st_size / 1e6,
    }


def time_csv_read(table_path: str) -> Measurements:
    return {
        "CPU s": measure_min_cpu_seconds(lambda: cogsim.Task.from_table(table_path, "label"), 2)
    }


def time_made_epoch(library: str) -> Measurements:
    """Time one epoch with mask sampling, on random rows with the shape of the DNA data set."""
    from cogsim.made import descent, training

    build_architecture = get_renamed_attribute(training, "build_architecture", "architecture_of")
    generate_masks = get_renamed_attribute(training, "generate_masks", "draw_masks")
    trainer_class = get_renamed_attribute(descent, "AdadeltaTrainer", "Descent")

    model, rng = cogsim.Made(masks="fresh"), np.random.default_rng(1)
    training_rows = rng.integers(2, size=(1400, 180), dtype=np.uint8)
    architecture, masks = build_architecture(model, 180), generate_masks(model, 180, rng)
    weights = get_renamed_attribute(architecture, "sample_initial_weights", "initial_weights")(rng)
    trainer = trainer_class(architecture, weights, masks, model.epsilons[0])
    train_epoch = get_renamed_attribute(trainer, "train_epoch", "epoch")
    epoch_jobs = [lambda: train_epoch(training_rows, model.batch, rng)]
    if library == "pytorch":
        # This branch runs only in the current checkout.
        from benchmarks.made import build_torch_epoch_function

        epoch_jobs = [
            build_torch_epoch_function(model, architecture, weights, masks, training_rows, foreach)
            for foreach in (False, True)
        ]
    return {"CPU ms": 1e3 * min(measure_min_cpu_seconds(job, 20) for job in epoch_jobs)}


if __name__ == "__main__":
    jobs = {
        "grow_xor": time_xor_growth,
        "generate": measure_generation_cost,
        "read": time_csv_read,
        "made_epoch": time_made_epoch,
    }
    name, argument = sys.argv[1:]
    Path("figures.json").write_text(json.dumps(jobs[name](argument)))
