"""Replay protocol: train on the inner (old) items, then on the outer (new) ones with rehearsal.

Every condition of a subject starts from one network, and uses the same seeds for generation and
further training. Conditions differ only in the lesion and in the rehearsed items.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng
from cogsim.core.settings import Settings
from cogsim.core.subject import LearningRecord, SubjectState
from cogsim.core.task import Task
from cogsim.experiment import battery
from cogsim.experiment.protocol import Case, Protocol, Tables
from cogsim.measures.chance_baseline import sample_prior_items
from cogsim.measures.judge import judge
from cogsim.measures.learning import compute_balanced_accuracy
from cogsim.measures.neighbors import find_nearest_items
from cogsim.studies.columns import convert_rows_to_columns

MAX_ROUNDS = 64
"""The limit on sampling rounds, after which the rehearsal may have fewer items than requested."""


class ReplaySettings(Settings):
    """The `[protocol]` table of the replay study."""

    old_share: float = Field(0.5, gt=0, lt=1)
    """The share of each category, nearest the centre of all items, that is learnt first."""
    items: int = Field(50, ge=1, le=10_000)
    """Items rehearsed for each category."""
    cued: bool = True
    """Whether an imagined or uniform item is kept only if it lies among the old items."""


class Curriculum(NamedTuple):
    full_task: Task
    old_mask: np.ndarray
    old_task: Task
    new_task: Task

    def is_nearest_item_old(self, stimuli: np.ndarray) -> np.ndarray:
        """Return a mask of the `stimuli` whose nearest item, of any category, is old."""
        return self.old_mask[
            find_nearest_items(self.full_task.space.encode(stimuli), self.full_task.encoded)[0]
        ]


class RehearsalItems(NamedTuple):
    inputs: np.ndarray
    answers: np.ndarray
    """The category index that labels each item during rehearsal."""


# Cached, because a table's prior and regime are computed once per Task object.
@lru_cache(maxsize=16)
def build_curriculum(task: Task, old_fraction: float) -> Curriculum:
    """Split each category into inner (old) and outer (new) items, with at least one of each."""
    encoded = task.encoded.astype(float)
    distances = np.square(encoded - encoded.mean(axis=0)).sum(axis=1)
    old_mask = np.zeros(len(distances), bool)
    for index in range(len(task.categories)):
        member_indices = np.flatnonzero(task.answers == index)
        inner_count = max(1, int(old_fraction * len(member_indices)))
        old_mask[
            member_indices[np.argsort(distances[member_indices], kind="stable")[:inner_count]]
        ] = True
    return Curriculum(task, old_mask, task.subset(old_mask), task.subset(~old_mask))


def validate_case(case: Case[ReplaySettings]) -> None:
    case.require("further learning")
    battery.check(case)
    category_sizes = np.bincount(case.task.answers, minlength=len(case.task.categories))
    if category_sizes.min() < 2:
        raise CogsimError(
            f"task {case.task_name!r}: category {case.task.categories[category_sizes.argmin()]!r} "
            "needs two items or more, so that some can be old and some new"
        )


def _get_case_curriculum(case: Case[ReplaySettings]) -> Curriculum:
    return build_curriculum(case.task, case.settings.old_share)


def _collect_cued_items(
    case: Case[ReplaySettings], item_count: int, sample_round: Callable[[int], np.ndarray]
) -> list[np.ndarray]:
    """Return up to `item_count` items per group that satisfy the cue.

    `sample_round(round_index)` returns candidates of shape (groups, items, features).
    """
    rounds, cue_masks = [], []
    for round_index in range(MAX_ROUNDS):
        rounds.append(candidates := sample_round(round_index))
        rows = candidates.reshape(-1, candidates.shape[-1])
        cue_mask = (
            _get_case_curriculum(case).is_nearest_item_old(rows)
            if case.settings.cued
            else np.ones(len(rows), bool)
        )
        cue_masks.append(cue_mask.reshape(candidates.shape[:2]))
        if np.hstack(cue_masks).sum(axis=1).min() >= item_count:
            break
    groups = zip(np.hstack(rounds), np.hstack(cue_masks), strict=True)
    return [items[mask][:item_count] for items, mask in groups]


def generate_imagined_rehearsal(case: Case[ReplaySettings], state: SubjectState) -> RehearsalItems:
    """Generate the final states of short trials, each labelled with its requested category."""

    def sample_round(round_index: int) -> np.ndarray:
        return state.generate_trials(
            case.trials.count, case.trials.steps, case.seed("replay", round_index)
        )[:, :, -1]

    groups = _collect_cued_items(case, case.settings.items, sample_round)
    return RehearsalItems(np.vstack(groups), np.repeat(range(len(groups)), list(map(len, groups))))


def build_self_labeled_rehearsal(state: SubjectState, stimuli: np.ndarray) -> RehearsalItems:
    """Label `stimuli` with the categories that `state` assigns to them."""
    return RehearsalItems(
        stimuli, state.recognise(stimuli).argmax(axis=1) if len(stimuli) else np.zeros(0, int)
    )


def sample_uniform_items(case: Case[ReplaySettings]) -> np.ndarray:
    """Sample items from the old task's prior, without a generator (after Robins, 1995)."""
    old_task = _get_case_curriculum(case).old_task
    item_count = case.settings.items * len(old_task.categories)

    def sample_round(round_index: int) -> np.ndarray:
        return sample_prior_items(
            old_task, 4 * item_count, build_rng(case.seed("uniform", round_index))
        )[None]

    return _collect_cued_items(case, item_count, sample_round)[0]


def sample_real_rehearsal(case: Case[ReplaySettings]) -> RehearsalItems:
    """Sample as many old items as are generated, repeating them if there are too few."""
    old_task, rng = _get_case_curriculum(case).old_task, build_rng(case.seed("real"))
    rows = [
        np.resize(rng.permutation(np.flatnonzero(old_task.answers == index)), case.settings.items)
        for index in range(len(old_task.categories))
    ]
    return RehearsalItems(old_task.inputs[np.hstack(rows)], old_task.answers[np.hstack(rows)])


def _train_with_rehearsal(
    case: Case[ReplaySettings], state: SubjectState, rehearsal: RehearsalItems
) -> LearningRecord:
    new_task = _get_case_curriculum(case).new_task
    training_task = replace(
        new_task,
        inputs=np.vstack([new_task.inputs, rehearsal.inputs]),
        targets=np.vstack([new_task.targets, new_task.coding.vectors[rehearsal.answers]]),
        rule=None,
        familiar=False,
        reading=None,
        environment=None,
        # Otherwise a table task would select its own training regime in each condition.
        learner={**new_task.learner, "stop": "victory"},
    )
    return state.continue_learning(training_task, case.seed("regrowth"))


def _compute_accuracy(state: SubjectState, task: Task) -> float:
    return float(compute_balanced_accuracy(state.recognise(task.inputs), task.answers))


def _compute_label_validity(case: Case[ReplaySettings], rehearsal: RehearsalItems) -> float:
    if not len(rehearsal.inputs):
        return np.nan
    return float(np.mean(judge(case.task)(rehearsal.inputs) == rehearsal.answers))


def _train_and_score(
    case: Case[ReplaySettings], state: SubjectState, rehearsal: RehearsalItems
) -> tuple[SubjectState, dict[str, Any]]:
    """Train `state` on the new items and `rehearsal`, and return the new state and its scores."""
    record, curriculum = _train_with_rehearsal(case, state, rehearsal), _get_case_curriculum(case)
    trained_state = record.stages[-1]
    return trained_state, {
        "rehearsed": len(rehearsal.inputs),
        "rehearsed_truth": _compute_label_validity(case, rehearsal),
        "retention": _compute_accuracy(trained_state, curriculum.old_task),
        "acquisition": _compute_accuracy(trained_state, curriculum.new_task),
        "lesson_learnt": record.solved,
        "further_epochs": record.epochs,
        "further_units": record.recruited or 0,
    }


def simulate_case(case: Case[ReplaySettings]) -> Tables:
    old_task = _get_case_curriculum(case).old_task
    record = case.develop(old_task)
    intact = record.stages[-1]
    uniform_items = sample_uniform_items(case)
    real_items = sample_real_rehearsal(case)
    empty_rehearsal = RehearsalItems(real_items.inputs[:0], real_items.answers[:0])
    rows, states, row_conditions = [], [], []
    # Controls that do not use the generator are computed once per distinct model.
    controls_by_learner: dict[int, dict[str, Any]] = {}
    lesioned = [
        (lesion_condition, lesion_condition.apply(intact, case))
        for lesion_condition in battery.conditions(case)
    ]
    for condition, state in lesioned:
        if id(state.learned_module) not in controls_by_learner:
            controls_by_learner[id(state.learned_module)] = {
                "uniform": _train_and_score(
                    case, state, build_self_labeled_rehearsal(state, uniform_items)
                ),
                "real": _train_and_score(case, state, real_items),
                "none": _train_and_score(case, state, empty_rehearsal),
            }
        examples = generate_imagined_rehearsal(case, state)
        outcomes = {
            "imagined": _train_and_score(case, state, examples),
            "self-labelled": _train_and_score(
                case, state, build_self_labeled_rehearsal(state, examples.inputs)
            ),
            **controls_by_learner[id(state.learned_module)],
        }
        validity = _compute_label_validity(case, examples)
        for source, (trained_state, outcome) in outcomes.items():
            rows.append({"replay": source, "imagined_validity": validity, **outcome})
            states.append(state.with_learned_module_of(trained_state))
            row_conditions.append(condition)
    return {
        "subjects": battery.subject_row(record)
        | {"old_accuracy": _compute_accuracy(intact, old_task)},
        "scores": {
            "stage": len(record.stages) - 1,
            **battery.condition_columns(row_conditions),
            **convert_rows_to_columns(rows),
            **battery.score(case, battery.examine(case, states[0]), states),
        },
    }


def _grow_subject_on_old_items(case: Case[ReplaySettings]) -> object:
    return case.kind.subject(_get_case_curriculum(case).old_task, case.growth_seed())


def build_picture_arrays(case: Case[ReplaySettings]) -> dict[str, np.ndarray]:
    """Return one subject's category maps before the new training, and after it in 4 conditions."""
    curriculum = _get_case_curriculum(case)
    intact = case.develop(curriculum.old_task).stages[-1]
    real_items = sample_real_rehearsal(case)
    panels = [("no replay", intact, RehearsalItems(real_items.inputs[:0], real_items.answers[:0]))]
    panels.append(("imagined, sham", intact, generate_imagined_rehearsal(case, intact)))
    for lesion, severities in case.lesions[:1]:
        state = battery.Condition(lesion, max(severities)).apply(intact, case)
        examples = generate_imagined_rehearsal(case, state)
        name = f"{lesion.name} {max(severities):g}"
        panels.append((f"imagined, {name}", state, examples))
        panels.append(
            (f"self-labelled, {name}", state, build_self_labeled_rehearsal(state, examples.inputs))
        )
    states = [
        intact,
        *(
            _train_with_rehearsal(case, state, rehearsal).stages[-1]
            for _, state, rehearsal in panels
        ),
    ]
    arrays = battery.snapshot(battery.examine(case, intact), states)
    if "map" not in arrays:
        return {}
    rehearsals = [
        RehearsalItems(curriculum.old_task.inputs, curriculum.old_task.answers),
        *(rehearsal for *_, rehearsal in panels),
    ]
    return {key: arrays[key] for key in ("categories", "columns", "low", "high", "map")} | {
        "titles": np.array(["before", *(title for title, *_ in panels)]),
        "retention": np.array([_compute_accuracy(state, curriculum.old_task) for state in states]),
        "panel": np.repeat(range(len(states)), [len(rehearsal.inputs) for rehearsal in rehearsals]),
        "points": np.vstack([rehearsal.inputs for rehearsal in rehearsals]),
        "labels": np.hstack([rehearsal.answers for rehearsal in rehearsals]),
    }


PROTOCOL = Protocol(
    simulate_case,
    settings=ReplaySettings,
    picture=build_picture_arrays,
    subject=_grow_subject_on_old_items,
    check=validate_case,
    columns={
        "old_accuracy": "Accuracy on the old items before any lesion or new learning.",
        "replay": "What was rehearsed beside the new items: imagined items as asked for, the same "
        "items self-labelled, self-labelled uniform points, real old items, or none.",
        "imagined_validity": "The share of this condition's imagined items that are truly in the "
        "category asked for, whether or not they were rehearsed.",
        "rehearsed": "How many items were rehearsed.",
        "rehearsed_truth": "The share of them that were rehearsed as their true category.",
        "retention": "Accuracy on the old items after the new lesson.",
        "acquisition": "Accuracy on the new items after the new lesson.",
        "lesson_learnt": "Whether the new and the rehearsed items were all learnt.",
        "further_epochs": "Epochs that the new lesson took.",
        "further_units": "Units recruited during the new lesson.",
    },
)
