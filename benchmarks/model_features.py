"""The learners, generators and fits that `benchmarks.features` times, and their tables."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

import cogsim
from benchmarks import workloads as w
from benchmarks.workloads import BenchmarkFeature, Job, Workload
from cogsim.fitting import ParticipantTrials, make_model, read_trials
from cogsim.generator import Metropolis, ShortChain
from cogsim.learner import Backprop
from cogsim.learner.backprop.trainer import initialize_layered_network
from oracles import backprop, examples, rivals, samplers

STIMULUS_COLUMNS = ["x", "y"]
"""The feature columns of every trial table in this module."""
RIVAL_SETTINGS = {
    "exemplar": {"background": 0.1},
    "prototype": {"background": 0.1},
    "alcove": {"learning_rate": 0.2, "attention_rate": 0.01},
}
EXAMPLE_ORACLES = {
    "packer": examples.compute_packer_log_weights,
    "representativeness": examples.compute_representativeness,
}
NETWORK_MODELS = ["cascade", "attentive-cascade", "backprop"]
EPOCH_COUNT, STEP_COUNT = 100, 50
_SEEDS = count()


def build_choice_table(
    participant_count: int = 1, trial_count: int = 150, distinct: bool = False
) -> pd.DataFrame:
    """Simulate participants who learn XOR, from 16 repeated or `distinct` continuous stimuli."""
    rng, shape = np.random.default_rng(7), (participant_count * trial_count, 2)
    X = rng.uniform(0, 3, shape).round(4) if distinct else rng.integers(4, size=shape)
    participant, trial = np.divmod(np.arange(len(X)), trial_count)
    is_a = (X[:, 0] > 1.5) ^ (X[:, 1] > 1.5)
    correct = rng.random(len(X)) < 0.9 - 0.4 * np.exp(-trial / 30)
    return pd.DataFrame(X, columns=STIMULUS_COLUMNS).assign(
        participant=participant + 1,
        feedback=np.where(is_a, "a", "b"),
        response=np.where(is_a == correct, "a", "b"),
    )


def build_example_table(
    participant_count: int = 1, trial_count: int = 15, distinct: bool = False
) -> pd.DataFrame:
    """Simulate participants who study four items and then generate another category.

    Examples lie on a grid unless `distinct`. Each call uses a new seed, because a fit caches its
    networks by training history.
    """
    rng = np.random.default_rng(next(_SEEDS))
    generated = np.clip(rng.normal(6, 1.5, (participant_count, trial_count, 2)), 0, 8).round(
        4 if distinct else 0
    )
    studied = np.tile([[0, 0], [0, 2], [2, 0], [2, 2]], (participant_count, 1, 1))
    X = np.concatenate([studied, generated], axis=1).reshape(-1, 2)
    participant, trial = np.divmod(np.arange(len(X)), 4 + trial_count)
    return pd.DataFrame(X, columns=STIMULUS_COLUMNS).assign(
        participant=participant + 1,
        feedback=np.where(trial < 4, "a", None),
        asked=np.where(trial < 4, None, "b"),
    )


def build_fit_workload(
    model_name: str,
    build_table: Callable[..., pd.DataFrame],
    size_keyword: str,
    pooled: bool = False,
    **table_options: Any,
) -> Workload:
    """Return a workload of one default fit, with five held-out folds and no report."""

    def prepare_job(size: int) -> Job:
        def run_fit() -> object:
            trials = build_table(**table_options, **{size_keyword: size})
            output_directory = w.allocate_scratch_path()
            return cogsim.fit(
                trials,
                STIMULUS_COLUMNS,
                [model_name],
                output_directory,
                pooled=pooled,
                jobs=1,
                report=False,
            )

        return run_fit

    return prepare_job


def build_recovery_workload(model_name: str, size_keyword: str) -> Workload:
    def prepare_job(size: int) -> Job:
        sizes = {"participants": 1, "trials": 60} | {size_keyword: size}
        design = build_choice_table(trial_count=sizes["trials"])
        keywords = {"participants": sizes["participants"], "jobs": 1, "report": False}
        return lambda: cogsim.recover(
            design, STIMULUS_COLUMNS, [model_name], w.allocate_scratch_path(), **keywords
        )

    return prepare_job


@cache
def build_participant_choices(trial_count: int, distinct: bool) -> ParticipantTrials:
    return read_trials(build_choice_table(1, trial_count, distinct), STIMULUS_COLUMNS)[0]


def build_prediction_workload(model_name: str, distinct: bool) -> Workload:
    """Return a workload that predicts one participant's choices, on a copy with no cache."""
    model = make_model(model_name, **RIVAL_SETTINGS.get(model_name, {}))

    def prepare_job(trial_count: int) -> Job:
        participant = build_participant_choices(trial_count, distinct)
        return lambda: model.evidence(replace(participant))

    return prepare_job


def build_numpy_prediction_workload(model_name: str, distinct: bool) -> Workload:
    def prepare_job(trial_count: int) -> Job:
        participant = build_participant_choices(trial_count, distinct)
        settings = {"c": 6.0} | RIVAL_SETTINGS[model_name]
        arguments = participant.scaled, participant.labels, 2, np.full(2, 0.5)
        return partial(getattr(rivals, f"compute_{model_name}_evidence"), *arguments, **settings)

    return prepare_job


def build_participant_examples(participant_count: int) -> list[ParticipantTrials]:
    ranges = dict.fromkeys(STIMULUS_COLUMNS, (0, 8))
    return read_trials(build_example_table(participant_count, 4), STIMULUS_COLUMNS, ranges=ranges)


def build_example_scoring_workload(model_name: str) -> Workload:
    """Return a workload that scores all participants' examples, on copies with no cache."""

    def prepare_job(participant_count: int) -> Job:
        model, all_trials = make_model(model_name), build_participant_examples(participant_count)
        return lambda: model.example_log_probabilities(*map(replace, all_trials))

    return prepare_job


def build_numpy_example_scoring_workload(model_name: str) -> Workload:
    example_model = make_model(model_name).examples
    equation = partial(
        EXAMPLE_ORACLES[model_name],
        **{key: getattr(example_model, key) for key in example_model.free},
    )

    def score_example(participant: ParticipantTrials, trial_index: int) -> float:
        items = 2 * participant.scaled - 1
        weights = np.exp(equation(participant.grid / 4 - 1, items[:4], items[4:trial_index]))
        return examples.compute_example_probability(weights, participant.cells[trial_index], [], 0)

    def prepare_job(participant_count: int) -> Job:
        all_trials = build_participant_examples(participant_count)
        return lambda: [
            score_example(participant, index)
            for participant in all_trials
            for index in participant.examples
        ]

    return prepare_job


def build_task_with_prior(row_count: int) -> cogsim.Task:
    """Return a table task with its prior already fitted, so that no learner is timed for that."""
    task = w.get_task(row_count=row_count)
    assert task.prior is not None
    return task


def prepare_backprop_job(row_count: int) -> Job:
    learner = Backprop(stop="never", max_output_epochs=EPOCH_COUNT)
    return partial(cogsim.grow, build_task_with_prior(row_count), learner=learner)


def prepare_numpy_backprop_job(row_count: int) -> Job:
    task = w.get_task(row_count=row_count)
    initial_network = initialize_layered_network(task, Backprop(), "sigmoid", seed=0)
    return partial(
        backprop.train_and_predict, initial_network, task, np.ones((EPOCH_COUNT, row_count))
    )


def build_growth_workload(learner_name: str) -> Workload:
    """Return a workload with a table's defaults, including cross-validated model selection."""
    return lambda row_count: partial(
        cogsim.grow, build_task_with_prior(row_count), learner=learner_name
    )


def build_sampler_workload(generator: cogsim.Sampler) -> Workload:
    def prepare_job(example_count: int) -> Job:
        network = w.get_trained_network("two-spirals")
        category = network.categories[0]
        return partial(
            cogsim.generate, network, category, example_count, generator=generator, steps=STEP_COUNT
        )

    return prepare_job


def build_numpy_sampler_workload(propose: Callable[..., np.ndarray]) -> Workload:
    def prepare_job(example_count: int) -> Job:
        network = w.get_trained_network("two-spirals")
        return partial(
            samplers.sample_final_states,
            network,
            network.coding.vectors[0],
            propose,
            example_count,
            STEP_COUNT,
        )

    return prepare_job


def build_batch_workload(**part_names: str) -> Workload:
    """Return a workload of `workloads.run_small_batch` with another learner or generator."""
    parts = {part: {"name": name} for part, name in part_names.items()}
    spec = {"lesions": {"weaker-beta": [0.5, 1.0]}, "measures": ["accuracy", "validity"]}
    return lambda subject_count: partial(w.run_small_batch, subject_count, **spec, **parts)


LEARNER_FEATURES = [
    BenchmarkFeature(
        "backprop, 100 epochs",
        400,
        "rows",
        prepare_backprop_job,
        ("numpy", prepare_numpy_backprop_job),
    ),
    *(
        BenchmarkFeature(f"grow {name}", 200, "rows", build_growth_workload(name))
        for name in RIVAL_SETTINGS
    ),
    BenchmarkFeature(
        "grow attentive-cascade",
        10,
        "subjects",
        w.build_cohort_workload(learner="attentive-cascade"),
        ("cascade", w.build_cohort_workload()),
    ),
    *(
        BenchmarkFeature(
            f"batch of {name}",
            2,
            "subjects",
            build_batch_workload(learner=name),
            ("cascade", build_batch_workload()),
        )
        for name in ("backprop", "exemplar")
    ),
]
GENERATOR_FEATURES = [
    BenchmarkFeature(
        "generate, metropolis",
        1000,
        "examples",
        build_sampler_workload(Metropolis()),
        ("numpy", build_numpy_sampler_workload(samplers.propose_random_walk)),
    ),
    BenchmarkFeature(
        "generate, short chain",
        1000,
        "examples",
        build_sampler_workload(ShortChain()),
        ("numpy", build_numpy_sampler_workload(samplers.propose_single_feature_move)),
    ),
    BenchmarkFeature(
        "batch of metropolis",
        2,
        "subjects",
        build_batch_workload(generator="metropolis"),
        ("MALA", build_batch_workload()),
    ),
]
PREDICTION_FEATURES = [
    *(
        BenchmarkFeature(
            f"predict {name}, {kind}",
            150,
            "trials",
            build_prediction_workload(name, kind == "distinct"),
            ("numpy", build_numpy_prediction_workload(name, kind == "distinct")),
        )
        for name in RIVAL_SETTINGS
        for kind in ("repeated", "distinct")
    ),
    *(
        BenchmarkFeature(f"predict {name}", 150, "trials", build_prediction_workload(name, False))
        for name in NETWORK_MODELS
    ),
    *(
        BenchmarkFeature(
            f"predict {name}, distinct", 150, "trials", build_prediction_workload(name, True)
        )
        for name in ("cascade", "backprop")
    ),
    *(
        BenchmarkFeature(
            f"predict {name}",
            30,
            "people",
            build_example_scoring_workload(name),
            ("numpy", build_numpy_example_scoring_workload(name)),
        )
        for name in EXAMPLE_ORACLES
    ),
    BenchmarkFeature(
        "predict packer-chain", 30, "people", build_example_scoring_workload("packer-chain")
    ),
]
FIT_FEATURES = [
    *(
        BenchmarkFeature(
            f"fit {name}",
            150,
            "trials",
            build_fit_workload(name, build_choice_table, "trial_count"),
        )
        for name in (*RIVAL_SETTINGS, "cascade", "backprop")
    ),
    *(
        BenchmarkFeature(
            f"fit {name}, distinct",
            1,
            "people",
            build_fit_workload(name, build_choice_table, "participant_count", distinct=True),
        )
        for name in ("exemplar", "cascade")
    ),
    BenchmarkFeature(
        "fit exemplar, pooled",
        2,
        "people",
        build_fit_workload("exemplar", build_choice_table, "participant_count", pooled=True),
    ),
    BenchmarkFeature(
        "fit packer",
        15,
        "examples",
        build_fit_workload("packer", build_example_table, "trial_count"),
    ),
    BenchmarkFeature(
        "fit cascade, inventing",
        10,
        "examples",
        build_fit_workload("cascade", build_example_table, "trial_count"),
    ),
    BenchmarkFeature(
        "fit packer, pooled",
        10,
        "people",
        build_fit_workload(
            "packer", build_example_table, "participant_count", pooled=True, trial_count=4
        ),
    ),
    BenchmarkFeature(
        "recover exemplar", 1, "people", build_recovery_workload("exemplar", "participants")
    ),
    BenchmarkFeature(
        "recover exemplar, trials", 60, "trials", build_recovery_workload("exemplar", "trials")
    ),
]

MODEL_FEATURES = [*LEARNER_FEATURES, *GENERATOR_FEATURES, *PREDICTION_FEATURES, *FIT_FEATURES]
