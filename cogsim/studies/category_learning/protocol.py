"""Category-learning protocol: several models learn one task from the same trial sequence."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from cogsim.core.errors import CogsimError, add_error_context
from cogsim.core.seeds import build_rng
from cogsim.core.settings import Settings
from cogsim.core.task import Task
from cogsim.experiment.protocol import Case, Protocol, Tables
from cogsim.fitting import Model, ParticipantTrials, make_model
from cogsim.fitting.learner_choices import LearnerChoiceModel
from cogsim.fitting.trials import BLANK
from cogsim.studies.category_learning import human_data
from cogsim.studies.category_learning.tuned_values import TUNED_SUFFIX, TUNED_VALUES

MAX_TRIALS = 100_000
DEFAULT_MODELS = (
    *("cascade", "attentive-cascade", "backprop"),
    *("exemplar", "prototype", "alcove", "published-alcove"),
)


class CategoryLearningSettings(Settings):
    """The `[protocol]` table of the category-learning study."""

    models: tuple[str, ...] = Field(DEFAULT_MODELS, min_length=1)
    """Models as `cogsim.fit` names them, tuned labels such as cascade-shepard, or your labels."""
    fitted: bool = False
    """Whether each model starts from the values of its -shepard label, and not its defaults."""
    values: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By model, settings and lesion severities. `name` says which model a label stands for."""
    blocks: int | None = Field(None, ge=1)
    """The blocks of training: by default 16, or 12 on partial XOR."""
    repeats: int | None = Field(None, ge=1)
    """How often a block shows each of the task's rows: by default twice, or once on partial XOR."""
    transfer: list[list[Any]] | None = None
    """Items to classify after training, each with a value for every column in turn. By default
    there are none, but for the untrained quadrant of partial XOR."""

    @model_validator(mode="after")
    def _merge_tuned_values(self) -> Self:
        """Merge each model's tuned values into `values`, so that the run records them."""
        for label in self.values.keys() - set(self.models):
            raise ValueError(f"values: {label!r} is not among the models; add it to `models`")
        if len(set(self.models)) < len(self.models):
            duplicate = next(label for label in self.models if self.models.count(label) > 1)
            raise ValueError(f"models: {duplicate!r} is listed twice; list each model once")
        merged_values = {}
        for label in self.models:
            merged_values[label] = self._get_tuned_values(label) | self.values.get(label, {})
        object.__setattr__(self, "values", merged_values)
        return self

    def _get_tuned_values(self, label: str) -> dict[str, Any]:
        name = str(self.values.get(label, {}).get("name", label))
        keys = [label, name, name + TUNED_SUFFIX] if self.fitted else [label, name]
        return next((TUNED_VALUES[key] for key in keys if key in TUNED_VALUES), {})

    def count_fitted_values(self, label: str) -> int:
        """Count the settings of model `label` that come from a human fit on Shepard's types."""
        tuned_items = self._get_tuned_values(label).items()
        return sum(key != "name" and self.values[label][key] == value for key, value in tuned_items)


class TrainingSchedule(NamedTuple):
    """The training blocks and transfer items of one task."""

    block_count: int
    repeat_count: int
    transfer: list[list[Any]]


_SHEPARD_SCHEDULE = TrainingSchedule(
    human_data.SHEPARD_BLOCK_COUNT, human_data.SHEPARD_REPEAT_COUNT, []
)
_HUMAN_SCHEDULES = {
    **dict.fromkeys(human_data.SHEPARD_TYPES, _SHEPARD_SCHEDULE),
    human_data.PARTIAL_XOR_TASK: TrainingSchedule(
        human_data.XOR_BLOCK_COUNT, human_data.XOR_REPEAT_COUNT, human_data.UNTRAINED_QUADRANT
    ),
}


def _get_human_schedule(case: Case[CategoryLearningSettings]) -> TrainingSchedule | None:
    # A user's table, which has no rule, can have the same name as a built-in task.
    return None if case.task.rule is None else _HUMAN_SCHEDULES.get(case.task_name)


def _resolve_training_schedule(case: Case[CategoryLearningSettings]) -> TrainingSchedule:
    default_schedule, settings = _get_human_schedule(case) or _SHEPARD_SCHEDULE, case.settings
    transfer = default_schedule.transfer if settings.transfer is None else settings.transfer
    return TrainingSchedule(
        settings.blocks or default_schedule.block_count,
        settings.repeats or default_schedule.repeat_count,
        transfer,
    )


def _is_human_schedule(case: Case[CategoryLearningSettings]) -> bool:
    human_schedule, schedule = _get_human_schedule(case), _resolve_training_schedule(case)
    if case.task_name in human_data.SHEPARD_TYPES:
        # Transfer items follow training, so they cannot change the errors.
        schedule = schedule._replace(transfer=[])
    return schedule == human_schedule


def build_training_trials(
    task: Task,
    block_count: int,
    repeat_count: int,
    seed: int,
    transfer_items: np.ndarray | None = None,
) -> ParticipantTrials:
    """Build one subject's trials: `block_count` blocks, then `transfer_items` without feedback.

    Each block presents every row of `task` `repeat_count` times. The first block presents every row
    once before it repeats any. Responses are placeholders (category 0).
    """
    rng, row_indices = build_rng(seed), np.arange(len(task.inputs))
    first_block = [rng.permutation(row_indices) for _ in range(repeat_count)]
    later_blocks = [
        rng.permutation(np.tile(row_indices, repeat_count)) for _ in range(block_count - 1)
    ]
    presentation_order = np.concatenate([*first_block, *later_blocks])
    stimuli = (
        task.inputs[presentation_order]
        if transfer_items is None
        else np.vstack([task.inputs[presentation_order], transfer_items])
    )
    blank = np.full(len(stimuli), BLANK)
    feedback = np.concatenate([task.answers[presentation_order], blank[len(presentation_order) :]])
    responses = np.zeros(len(stimuli), int)
    return ParticipantTrials(
        "simulated", task.space, task.categories, stimuli, feedback, responses, blank
    )


def simulate_trial_evidence(model: Model, trials: ParticipantTrials, seed: int) -> np.ndarray:
    """Return one simulated subject's evidence, of shape (trials, categories).

    If `model` averages an ensemble of networks, the subject is a single network.
    """
    choices = model.choices
    assert choices is not None
    if not isinstance(choices, LearnerChoiceModel):
        # A user's model can depend on its own responses, so simulate them first.
        return choices.evidence(model.simulate(trials, build_rng(seed)))
    return choices.replace(seed=seed, ensemble=1).compute_output_evidence(trials)


def _build_choice_model(label: str, values: dict[str, Any]) -> Model:
    with add_error_context(f"[protocol]: model {label!r}"):
        model_settings = {key: value for key, value in values.items() if key != "name"}
        name = str(values.get("name", label))
        model = make_model(
            TUNED_VALUES[name]["name"] if name in TUNED_VALUES else name, **model_settings
        )
        if model.choices is None:
            raise CogsimError(
                f"{name!r} generates examples, and does not predict choices; remove it from "
                "`models`"
            )
    return model


def _parse_transfer_items(case: Case[CategoryLearningSettings]) -> np.ndarray:
    items, space = _resolve_training_schedule(case).transfer, case.task.space
    with add_error_context(f"[protocol]: transfer, on task {case.task_name!r}"):
        for item_number, item in enumerate(items, start=1):
            if len(item) != len(space):
                raise CogsimError(
                    f"item {item_number} needs a value for each of {', '.join(space.names)}, "
                    f"and has {len(item)}"
                )
        return space.to_numeric(pd.DataFrame(items, columns=list(space.names), dtype=object))


def simulate_case(case: Case[CategoryLearningSettings]) -> Tables:
    """Return each model's error per block, and its responses to the transfer items."""
    block_count, repeat_count, _ = _resolve_training_schedule(case)
    transfer_items = _parse_transfer_items(case)
    trials = build_training_trials(
        case.task, block_count, repeat_count, case.seed("order"), transfer_items
    )
    training_trial_count, labels = len(trials) - len(transfer_items), list(case.settings.models)
    probabilities = np.empty((len(labels), len(trials), len(trials.categories)))
    for index, label in enumerate(labels):
        model = _build_choice_model(label, case.settings.values[label])
        evidence = simulate_trial_evidence(model, trials, case.growth_seed())
        probabilities[index] = model.rule.compute_choice_probabilities(evidence)

    errors = (
        1
        - probabilities[:, np.arange(training_trial_count), trials.feedback[:training_trial_count]]
    )
    tables: dict[str, dict[str, Any]] = {
        "subjects": {"trials": training_trial_count, "like_people": _is_human_schedule(case)},
        "scores": {
            "model": np.repeat(labels, block_count),
            "fitted_values": np.repeat(
                list(map(case.settings.count_fitted_values, labels)), block_count
            ),
            "block": np.tile(np.arange(1, block_count + 1), len(labels)),
            "error": errors.reshape(len(labels) * block_count, -1).mean(axis=1),
        },
    }
    if len(transfer_items):
        tables["transfer"] = _build_transfer_columns(
            case, transfer_items, probabilities[:, training_trial_count:]
        )
    return tables


def _build_transfer_columns(
    case: Case[CategoryLearningSettings], transfer_items: np.ndarray, probabilities: np.ndarray
) -> dict[str, Any]:
    """Flatten `probabilities`, of shape (models, items, categories), into table columns."""
    rows = case.task.space.to_frame(transfer_items).to_dict("records")
    stimuli = [", ".join(f"{name} {value}" for name, value in row.items()) for row in rows]
    uniform_draws = build_rng(case.seed("responses")).random((len(transfer_items), 1))
    responses = (probabilities.cumsum(axis=2)[..., :-1] < uniform_draws).sum(axis=2)
    model_indices, item_indices, category_indices = np.indices(probabilities.shape).reshape(3, -1)
    return {
        "model": np.array(case.settings.models)[model_indices],
        "item": item_indices + 1,
        "stimulus": np.array(stimuli)[item_indices],
        "category": np.array([str(label) for label in case.task.categories])[category_indices],
        "probability": probabilities.ravel(),
        "chosen": responses[model_indices, item_indices] == category_indices,
    }


def validate_case(case: Case[CategoryLearningSettings]) -> None:
    """Raise `CogsimError` if `case` cannot run, or has a [learner] table that would be ignored."""
    case.require("separate generator")
    if case.learner:
        raise CogsimError(
            "[learner]: this study takes its learners from `models` in [protocol], and their "
            "settings from [protocol.values.MODEL]"
        )
    if not case.task.categories:
        raise CogsimError(
            f"task {case.task_name!r} has no categories to learn; use a classification task"
        )
    block_count, repeat_count, _ = _resolve_training_schedule(case)
    trial_count = block_count * repeat_count * len(case.task.inputs)
    if trial_count > MAX_TRIALS:
        raise CogsimError(
            f"[protocol]: blocks = {block_count} and repeats = {repeat_count} give task "
            f"{case.task_name!r} more than {MAX_TRIALS:,} trials ({trial_count:,}); lower `blocks` "
            "or `repeats`"
        )
    _parse_transfer_items(case)
    for label, values in case.settings.values.items():
        _build_choice_model(label, values)


PROTOCOL = Protocol(
    simulate_case,
    settings=CategoryLearningSettings,
    subject=None,  # A subject of this study is several models.
    check=validate_case,
    portable=False,
    columns={
        "trials": "The number of training trials.",
        "like_people": "Whether the task and its trials were those that the report's people had.",
        "fitted_values": "How many of the model's values were fitted to people on Shepard's types.",
        "model": "The model, or its label.",
        "block": "The block of training, from 1.",
        "error": "The mean probability of a wrong response in that block.",
        "item": "The transfer item, from 1.",
        "stimulus": "Its value in each column.",
        "category": "A category that it could be given to.",
        "probability": "The probability of that response, after training.",
        "chosen": "Whether that was the response that was drawn.",
    },
)
