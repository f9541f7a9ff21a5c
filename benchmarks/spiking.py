"""Compare the spiking generator with quadrature and MALA, and measure its cost.

    python -m benchmarks.spiking [--subjects N] [--only accuracy|tables|speed]

Run it from the repository's root. Subjects grow from seeds 1 to N, and times are CPU times.
"""

import argparse
from time import process_time

import numpy as np
from sklearn.datasets import load_iris, load_wine
from threadpoolctl import threadpool_limits

import cogsim
from cogsim.experiment.distances import (
    compute_bin_fractions,
    compute_target_bin_fractions,
    compute_total_variation,
)
from oracles.targets import build_gaussian_network


def grow_networks(task, subject_count):
    return [cogsim.grow(task, seed=seed).network for seed in range(1, subject_count + 1)]


def print_measurements(title, values_by_label):
    print(title)
    for label, values in values_by_label.items():
        formatted_values = " ".join(f"{value:.3f}" for value in values)
        print(f"  {label:28}median {np.median(values):.3f}   each {formatted_values}", flush=True)


def measure_firing_statistics(circuit, network, category, seed):
    recording = circuit.record(network, category, seconds=10, circuits=8, seed=seed)
    return {"rate (Hz)": recording.rates.mean(), "CV of intervals": np.nanmean(recording.cv)}


def transpose_records(records):
    return {key: [record[key] for record in records] for key in records[0]}


def benchmark_accuracy(subject_count):
    for name, networks, category, beta, example_count, bin_count in [
        ("Gaussian", [build_gaussian_network(10)[0]] * subject_count, [0, 0], 10, 100_000, 10),
        ("xor", grow_networks(cogsim.tasks.xor(), subject_count), "positive", 10, 100_000, 10),
        (
            "two-spirals",
            grow_networks(cogsim.tasks.two_spirals(), subject_count),
            "positive",
            20,
            300_000,
            20,
        ),
    ]:
        rows, circuit = [], cogsim.SpikingLangevin(beta=beta)
        for seed, network in enumerate(networks, 1):
            x = cogsim.generate(network, category, example_count, seed, generator=circuit).x
            exact_fractions = compute_target_bin_fractions(
                network, network.coding.encode_target(category), beta, bin_count
            )
            row = {
                "TV from quadrature": compute_total_variation(
                    compute_bin_fractions(x, network.space, bin_count), exact_fractions
                )
            }
            if network.categories:
                row["in category"] = np.mean(network.classify(x) == category)
            rows.append(row | measure_firing_statistics(circuit, network, category, seed))
        print_measurements(
            f"{name}: beta {beta}, {example_count:,} examples, {bin_count} x {bin_count} bins",
            transpose_records(rows),
        )


def benchmark_tables(subject_count):
    circuit = cogsim.SpikingLangevin()
    for name, load_dataset in [("iris", load_iris), ("wine", load_wine)]:
        task, rows = cogsim.Task.from_arrays(*load_dataset(return_X_y=True)), []
        for seed, network in enumerate(grow_networks(task, subject_count), 1):
            valid, distances = [], []
            for category in task.categories:
                x, mala = (
                    cogsim.generate(network, category, 20_000, seed, generator=generator).x
                    for generator in (circuit, cogsim.Mala())
                )
                valid.append(np.mean(network.classify(x) == category))
                distances.append(
                    compute_total_variation(
                        *(compute_bin_fractions(examples, task.space, 10) for examples in (x, mala))
                    )
                )
            row = {"in category, worst": min(valid), "TV from MALA, over pairs": np.mean(distances)}
            rows.append(row | measure_firing_statistics(circuit, network, category, seed))
        print_measurements(
            f"{name}: 20,000 examples of each category, 10 x 10 bins", transpose_records(rows)
        )


def benchmark_speed(subject_count):
    (network,) = grow_networks(cogsim.tasks.xor(), 1)

    def time_call(function, *arguments, **keywords):
        start_time = process_time()
        function(network, "positive", *arguments, **keywords)
        return process_time() - start_time

    for codegen in ("cython", "numpy"):
        circuit = cogsim.SpikingLangevin(codegen=codegen)
        circuit.record(network, "positive", 0.02)
        for circuit_count in (1, 64, 256):
            cost = time_call(circuit.record, 5, circuit_count) / 5
            print(f"{codegen:7}{circuit_count:4} circuits: {cost:.3f} s for each simulated second")
        seconds = time_call(cogsim.generate, 2000, generator=circuit)
        print(f"{codegen:7}2,000 examples: {seconds:.1f} s")


if __name__ == "__main__":
    parts = {"accuracy": benchmark_accuracy, "tables": benchmark_tables, "speed": benchmark_speed}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--subjects", type=int, default=5)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in [options.only] if options.only else parts:
            parts[name](options.subjects)
