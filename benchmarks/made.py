"""Compare MADE with its paper, PyTorch and naive sampling, and score the one-module subject.

    python benchmarks/made.py FOLDER [--seed N] [--only nll|speed|rival]

FOLDER holds the splits of Germain et al. (2015) as dna.npz and mushrooms.npz, each with arrays
train, valid and test. Everything runs on one thread, and times are CPU times.
"""

import argparse
import sys
from importlib.util import find_spec
from itertools import repeat
from pathlib import Path
from time import process_time

import numpy as np
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

import cogsim
from cogsim.core.seeds import derive_seed
from cogsim.made.activations import SOFTPLUS, apply_activation
from cogsim.made.descent import AdadeltaTrainer
from cogsim.made.network import MaskedNetwork
from cogsim.made.subject import OneModule
from cogsim.made.training import build_architecture, generate_masks
from cogsim.measures.judge import judge

# Test NLL in nats (Germain et al., 2015).
PUBLISHED_NLL = [("dna", 1, 83.63), ("mushrooms", 1, 9.68), ("dna", "fresh", 79.66)]


def compare_test_likelihoods(datasets, seed):
    print(f"{'test NLL, defaults':24}{'cogsim':>8}{'s.e.':>7}{'paper':>8}{'CPU s':>8}")
    for name, masks, published_nll in PUBLISHED_NLL:
        if name in datasets:
            start_time, splits = process_time(), datasets[name]
            model = cogsim.Made(masks=masks).fit(
                splits["train"], splits["valid"], seed=seed, progress=False
            )
            nll = -model.log_prob(splits["test"])
            label = f"{name}, {'one mask' if masks == 1 else 'mask sampling'}"
            standard_error, seconds = nll.std(ddof=1) / len(nll) ** 0.5, process_time() - start_time
            print(
                f"{label:24}{nll.mean():8.2f}{standard_error:7.2f}{published_nll:8.2f}{seconds:8.1f}"
            )


def print_timing_comparison(label, cogsim_job, reference_jobs, round_count):
    """Print the minimum CPU time of `cogsim_job`, and that of the fastest of `reference_jobs`.

    The jobs are interleaved, so that all run under the same machine load.
    """
    times = np.empty((round_count, 1 + len(reference_jobs)))
    for round_times in times:
        for job_index, job in enumerate([cogsim_job, *reference_jobs]):
            start_time = process_time()
            job()
            round_times[job_index] = 1e3 * (process_time() - start_time)
    cogsim_milliseconds, reference_milliseconds = times[:, 0].min(), times[:, 1:].min()
    print(
        f"{label:48}{cogsim_milliseconds:9.2f}{reference_milliseconds:9.2f}"
        f"{reference_milliseconds / cogsim_milliseconds:7.1f}"
    )


def build_torch_epoch_function(model, architecture, weights, masks, training_rows, foreach):
    """Return one epoch of idiomatic PyTorch, with the same model, batch size and optimiser.

    W, V and A are the input-hidden, hidden-output and direct weights, and b and c are the biases.
    """
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    W, V, A = (
        torch.tensor(matrix[:, 1:]) for matrix in architecture.split_into_matrices(weights).values()
    )
    b, c = torch.zeros(len(W)), torch.zeros(len(V))
    parameters = [tensor.requires_grad_() for tensor in (W, V, A, b, c)]
    optimizer = torch.optim.Adadelta(parameters, rho=0.95, eps=model.epsilons[0], foreach=foreach)
    rows = torch.tensor(training_rows, dtype=torch.float32)
    activation = getattr(functional, model.units)

    def build_mask_matrices(mask):
        inputs, hidden, _ = (torch.tensor(degrees, dtype=torch.float32) for degrees in mask.degrees)
        connection_masks = (
            hidden[:, None] >= inputs,
            inputs[:, None] > hidden,
            inputs[:, None] > inputs,
        )
        return [connected.float() for connected in connection_masks]

    mask_matrices = (
        map(build_mask_matrices, masks)
        if model.has_multiple_masks
        else repeat(build_mask_matrices(next(masks)))
    )

    def train_epoch():
        for x in rows[torch.randperm(len(rows))].split(model.batch):
            mask_w, mask_v, mask_a = next(mask_matrices)
            h = activation(functional.linear(x, W * mask_w, b))
            logits = functional.linear(h, V * mask_v, c) + functional.linear(x, A * mask_a)
            loss = functional.binary_cross_entropy_with_logits(logits, x, reduction="sum")
            optimizer.zero_grad()
            (loss / len(x)).backward()
            optimizer.step()

    return train_epoch


def compare_training_speed(dataset_name, training_rows, masks, rng):
    model = cogsim.Made(masks=masks)
    architecture = build_architecture(model, training_rows.shape[1])
    weights = architecture.sample_initial_weights(rng)
    mask_generator = generate_masks(model, training_rows.shape[1], rng)
    schedule = mask_generator if model.has_multiple_masks else next(mask_generator)
    trainer = AdadeltaTrainer(architecture, weights, schedule, model.epsilons[0])
    torch_jobs = [
        build_torch_epoch_function(
            model, architecture, weights, mask_generator, training_rows, foreach
        )
        for foreach in (False, True)
    ]
    label = f"{dataset_name}, an epoch, {'one mask' if masks == 1 else 'mask sampling'}: PyTorch"
    print_timing_comparison(
        label, lambda: trainer.train_epoch(training_rows, model.batch, rng), torch_jobs, 20
    )


def compare_sampling_speed(dataset_name, training_rows, sample_count, rng):
    model = cogsim.Made(max_epochs=2).fit(training_rows)
    architecture, mask = build_architecture(model, model.bits), model.kept_masks[0]
    network = MaskedNetwork(architecture, architecture.sample_initial_weights(rng), mask)
    W, V, A = network.matrices.values()

    def sample_with_full_passes():
        # An optimised baseline: sorted units, masks applied once, and cogsim's softplus.
        x = np.zeros((1 + model.bits, sample_count), np.float32)
        h = np.ones((1 + len(W), sample_count), np.float32)
        x[0], derivative_buffer = 1, np.empty(len(W) * sample_count, np.float32)
        for bit, noise in enumerate(rng.logistic(size=(model.bits, sample_count))):
            apply_activation(SOFTPLUS, np.matmul(W, x, out=h[1:]).reshape(-1), derivative_buffer)
            x[1 + bit] = (V @ h + A @ x)[bit] > noise

    label = f"{dataset_name}, drawing {sample_count:,}: a full pass a bit"
    print_timing_comparison(
        label,
        lambda: model.sample(sample_count),
        [sample_with_full_passes],
        4 if sample_count > 100 else 50,
    )


def compare_speeds(datasets, seed):
    rng, has_torch = np.random.default_rng(seed), find_spec("torch")
    print(f"{'against':48}{'ours, ms':>9}{'its, ms':>9}{'ratio':>7}")
    for name, splits in datasets.items():
        for masks in (1, "fresh") if has_torch else ():
            compare_training_speed(name, splits["train"], masks, rng)
        for sample_count in (1000, 1):
            compare_sampling_speed(name, splits["train"], sample_count, rng)
    if not has_torch:
        print("Training was not raced: PyTorch is not installed (it is in the extra 'bench').")


def evaluate_one_module_subjects(seed, subject_count=20):
    """Print accuracy and validity on XOR and on iris.

    XOR is scored on its training patterns and by its true rule. Iris is scored on 45 held-out rows
    and by a judge fitted to all 150.
    """
    X, y = load_iris(return_X_y=True)
    xor, iris = cogsim.tasks.xor(), cogsim.Task.from_arrays(X, y, name="iris")
    print(
        f"{f'one module, {subject_count} subjects':28}{'accuracy':>10}{'validity':>10}{'CPU s':>8}"
    )
    for task in (xor, iris):
        rule, scores, start_time = judge(task), [], process_time()
        for subject in range(subject_count):
            subject_seed = derive_seed(seed, task.name, subject)
            rows = np.random.default_rng(subject_seed).permutation(len(task.inputs))
            training_indices, test_indices = (
                (rows[45:], rows[:45]) if task is iris else (rows, rows)
            )
            network = OneModule().subject(task.subset(training_indices), subject_seed).network
            correct_mask = network.classify(task.inputs[test_indices]) == task.labels[test_indices]
            examples = network.generate_trials(500, 1, subject_seed)[:, :, 0]
            valid = [
                rule(category_examples) == category
                for category, category_examples in enumerate(examples)
            ]
            scores.append([correct_mask.mean(), np.mean(valid)])
        (accuracy, validity), seconds = np.mean(scores, axis=0), process_time() - start_time
        print(f"{task.name:28}{accuracy:10.1%}{validity:10.1%}{seconds:8.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["nll", "speed", "rival"])
    arguments = parser.parse_args()
    paths = [arguments.folder / f"{name}.npz" for name in ("dna", "mushrooms")]
    datasets = {path.stem: dict(np.load(path)) for path in paths if path.exists()}
    if not datasets:
        sys.exit(f"{arguments.folder}: holds neither dna.npz nor mushrooms.npz")
    with threadpool_limits(1):
        if arguments.only in (None, "nll"):
            compare_test_likelihoods(datasets, arguments.seed)
        if arguments.only in (None, "speed"):
            compare_speeds(datasets, arguments.seed)
        if arguments.only in (None, "rival"):
            evaluate_one_module_subjects(arguments.seed)


if __name__ == "__main__":
    main()
