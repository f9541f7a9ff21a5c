"""Benchmark workloads. A workload takes a size, prepares its inputs, and returns the job to time.

The `get_` functions cache their results, so that setup is not timed.
"""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import cogsim
from cogsim import analysis
from cogsim.generator.grid import GridModel
from cogsim.measures import MEASURES, Exam, Performance
from cogsim.subjects.two_module import TwoModule, TwoModuleState
from cogsim.tasks.children.conservation import build_diagnosis

Job = Callable[[], object]
Workload = Callable[[int], Job]


class BenchmarkFeature(NamedTuple):
    name: str
    base_size: int
    size_unit: str
    workload: Workload
    baseline: tuple[str, Workload] | None = None


_SCRATCH_DIRECTORY = TemporaryDirectory()
_PATH_COUNTER = count()


def allocate_scratch_path(suffix: str = "") -> Path:
    return Path(_SCRATCH_DIRECTORY.name, f"{next(_PATH_COUNTER)}{suffix}")


@cache
def get_synthetic_table(
    row_count: int = 400, input_count: int = 8, category_count: int = 3, mixed: bool = False
) -> Any:
    """Return overlapping, nonlinear clusters. `mixed` adds a categorical and a count column."""
    rng = np.random.default_rng(7)
    category_indices = np.arange(row_count) % category_count
    X = rng.normal(size=(category_count, input_count))[category_indices] + rng.normal(
        size=(row_count, input_count)
    )
    X[:, 0] += X[:, 1] ** 2
    table = pd.DataFrame(X.round(4), columns=[f"x{index + 1}" for index in range(input_count)])
    if mixed:
        table["colour"] = np.array(["red", "green", "blue", "grey"])[
            (category_indices + rng.integers(2, size=row_count)) % 4
        ]
        table["legs"] = rng.poisson(2 + category_indices)
    return table.assign(label=[f"c{category_index}" for category_index in category_indices])


@cache
def get_table_path(row_count: int, suffix: str = ".csv", input_count: int = 8) -> Path:
    path = allocate_scratch_path(suffix)
    table = get_synthetic_table(row_count, input_count, mixed=True)
    (table.to_csv if suffix == ".csv" else table.to_excel)(path, index=False)
    return path


@cache
def get_task(task_name: str = "table", **table_options: Any) -> cogsim.Task:
    """Return a built-in task, or for "table" a synthetic one with `table_options`."""
    if task_name == "table":
        return cogsim.Task.from_table(get_synthetic_table(**table_options), "label")
    return cogsim.tasks.TASKS[task_name]()


@cache
def get_grown_subject(task_name: str = "table", **table_options: Any) -> Any:
    return cogsim.grow(get_task(task_name, **table_options), seed=1)


def get_trained_network(task_name: str = "table", **table_options: Any) -> cogsim.Network:
    return get_grown_subject(task_name, **table_options).network


def sample_uniform_points(row_count: int) -> np.ndarray:
    return np.random.default_rng(7).uniform(-6, 6, (row_count, 2))


def build_cohort_workload(**settings: Any) -> Workload:
    """Grow subjects on two spirals. A callable in `settings` is called to get its value."""

    def prepare_job(subject_count: int) -> Job:
        resolved_settings = {
            key: value() if callable(value) else value for key, value in settings.items()
        }
        return lambda: [
            cogsim.grow(get_task("two-spirals"), seed, **resolved_settings)
            for seed in range(subject_count)
        ]

    return prepare_job


def build_five_unit_growth_workload(size_keyword: str) -> Workload:
    """Fix the number of hidden units, which would otherwise depend on the table's size."""
    fixed_settings = {"stop": "never", "max_recruits": 5, "phase_epochs": 8}
    return lambda size: partial(cogsim.grow, get_task(**{size_keyword: size}), **fixed_settings)


def build_uncached_task_workload(
    size_keyword: str, operation: Callable[[cogsim.Task], object]
) -> Workload:
    """Apply `operation` to a fresh copy of the task at each call, since a task caches its prior."""

    def prepare_job(size: int) -> Job:
        task = get_task(**{size_keyword: size})
        return lambda: operation(replace(task))

    return prepare_job


def prepare_save_and_load_job(input_count: int) -> Job:
    model, path = get_trained_network(input_count=input_count), allocate_scratch_path(".npz")
    return lambda: (model.save(path), cogsim.load(path))


def build_generation_workload(
    task_name: str = "two-spirals", lesion_name: str = "", **settings: Any
) -> Workload:
    def prepare_job(example_count: int) -> Job:
        model = (
            get_trained_network(task_name, mixed=True)
            if task_name == "table"
            else get_trained_network(task_name)
        )
        modules = {cogsim.Network: model, cogsim.Mala: cogsim.Mala(**settings)}

        def generate_examples() -> object:
            lesioned_modules = dict(modules)
            if lesion_name:
                lesioned_type = next(
                    module_type
                    for module_type in lesioned_modules
                    if lesion_name in cogsim.lesions.LESIONS.select_for_types(module_type)
                )
                lesioned_modules[lesioned_type] = cogsim.lesion(
                    lesioned_modules[lesioned_type], lesion_name, 0.5
                )
            generator = lesioned_modules[cogsim.Mala]
            return cogsim.generate(
                lesioned_modules[cogsim.Network],
                model.categories[0],
                example_count,
                generator=generator,
            )

        return generate_examples

    return prepare_job


def build_chain_sampling_workload(
    task_name: str = "two-spirals", chain_count: int = 16, **settings: Any
) -> Workload:
    def prepare_job(step_count: int) -> Job:
        model = (
            get_trained_network(task_name, mixed=True)
            if task_name == "table"
            else get_trained_network(task_name)
        )
        return partial(
            cogsim.Mala(**settings).sample, model, model.categories[0], step_count, chain_count
        )

    return prepare_job


def prepare_grid_sampling_job(step_count: int) -> Job:
    task, model = get_task("conservation"), get_trained_network("conservation")
    grid = GridModel(build_diagnosis(task).free, model.coding, model.respond(task.encoded))
    return partial(cogsim.Mala().sample, grid, "equal", step_count, 16)


@cache
def get_sampled_chains(step_count: int) -> Any:
    return build_chain_sampling_workload()(step_count)()


def prepare_chain_diagnostics_job(step_count: int) -> Job:
    chains = get_sampled_chains(step_count)
    return lambda: (chains.ess(), chains.rhat())


@cache
def get_fitted_classifier(kind: str) -> cogsim.Classifier:
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    X, y = get_task().inputs, get_task().labels
    weights = np.random.default_rng(7).normal(size=(8, 3))
    if kind == "function":
        return cogsim.Classifier(lambda X: X @ weights, task=get_task(), outputs="logits")
    if kind == "PyTorch":
        import torch

        torch.manual_seed(7)
        layers = torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Linear(32, 3)
        return cogsim.Classifier(torch.nn.Sequential(*layers), task=get_task())
    mlp = MLPClassifier(32, learning_rate_init=0.02, tol=1e-2, random_state=7)
    return cogsim.Classifier(
        (mlp if kind == "MLP" else LogisticRegression()).fit(X, y), task=get_task()
    )


def build_measure_workload(measure_name: str, task_name: str = "two-spirals") -> Workload:
    """Score ten conditions. Their chains are precomputed, and everything else is timed."""

    def prepare_job(trial_count: int) -> Job:
        sham_state = TwoModuleState(get_trained_network(task_name), TwoModule({}, cogsim.Mala()))
        lesioned_states = [
            sham_state.with_modules(
                (cogsim.lesion(sham_state.network, "weight-noise", index / 20), cogsim.Mala())
            )
            for index in range(10)
        ]
        exam = Exam(get_task(task_name), sham_state, trial_count, 50, 1)
        paths = Performance(exam, lesioned_states).paths

        def score_measure() -> object:
            performance = Performance(exam, lesioned_states)
            vars(performance)["paths"] = paths
            return MEASURES[measure_name].score(performance)

        return score_measure

    return prepare_job


@cache
def get_binary_rows(row_count: int, bit_count: int = 64) -> np.ndarray:
    """Return noisy copies of ten random binary prototypes."""
    rng = np.random.default_rng(7)
    prototypes = rng.random((10, bit_count)) < 0.5
    return (
        prototypes[rng.integers(10, size=row_count)] ^ (rng.random((row_count, bit_count)) < 0.1)
    ) * 1.0


def prepare_made_fit_job(training_rows: np.ndarray, **settings: Any) -> Job:
    model = cogsim.Made(**{"hidden": 100, "max_epochs": 3, "epsilon": 1e-5} | settings)
    return partial(model.fit, training_rows, training_rows[:100], progress=False)


@cache
def get_fitted_made(bit_count: int = 64, **settings: Any) -> cogsim.Made:
    return prepare_made_fit_job(get_binary_rows(500, bit_count), **settings)()


def run_small_batch(subject_count: int, **spec_overrides: Any) -> Any:
    lesions = {"gate-lapses": [0.1, 0.5, 1.0], "weight-noise": [0.1, 0.5, 1.0]}
    spec_overrides = {"tasks": ["xor"], "lesions": lesions} | spec_overrides
    return cogsim.run(
        spec_overrides, allocate_scratch_path(), subjects=subject_count, jobs=1, report=False
    )


get_stored_batch = cache(run_small_batch)


def prepare_results_read_job(subject_count: int) -> Job:
    run_directory = get_stored_batch(subject_count).folder
    return lambda: cogsim.read(run_directory).scores


@cache
def get_synthetic_scores(subject_count: int) -> pd.DataFrame:
    """Return scores for sham and five severities of two lesions. Severities double as stages."""
    rng = np.random.default_rng(7)
    conditions = [("none", "none", 0.0, 0)] + [
        (lesion, site, stage / 5, stage)
        for lesion, site in (("gate-lapses", "generator"), ("unit-loss", "learner"))
        for stage in range(1, 6)
    ]
    table = pd.DataFrame({"subject": range(subject_count)}).merge(
        pd.DataFrame(conditions, columns=["lesion", "site", "severity", "stage"]), how="cross"
    )
    for measure in "accuracy", "validity":
        intercept, slope = rng.normal([[0.9], [0.3]], 0.05, (2, subject_count))[:, table.subject]
        table[measure] = intercept - slope * table.severity + rng.normal(0, 0.03, len(table))
    return table


def build_plot_workload(
    plot_name: str, build_arguments: Callable[[int], tuple], file_format: str = "png"
) -> Workload:
    """Time the plot function `cogsim.analysis.<plot_name>`, from its data to the encoded file."""

    def prepare_job(size: int) -> Job:
        from matplotlib.figure import Figure

        plot_arguments = build_arguments(size)

        def render_figure() -> None:
            with analysis.style():
                figure = Figure(figsize=(3.5, 2.6), layout="constrained")
                getattr(analysis, plot_name)(*plot_arguments, ax=figure.subplots())
                figure.savefig(io.BytesIO(), format=file_format)

        return render_figure

    return prepare_job
