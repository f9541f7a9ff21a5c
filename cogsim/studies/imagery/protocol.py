"""Imagery protocol: lesion a subject trained on images, and ablate the sources of its examples."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, cast

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng
from cogsim.core.subject import SubjectState
from cogsim.experiment import battery
from cogsim.experiment.battery import Condition
from cogsim.experiment.protocol import Case, Protocol, Tables
from cogsim.images.pixels import convert_to_images, get_image_shape
from cogsim.measures import Exam, Performance
from cogsim.measures.imagining import compute_coherence, compute_intact_validity, compute_validity
from cogsim.studies.columns import convert_rows_to_columns
from cogsim.subjects.two_module import TwoModuleState

MAX_GALLERY_CATEGORIES = 10
"""The maximum number of categories in a gallery, and of fragments to complete."""
GALLERY_COLUMN_COUNT = 10
COMPLETION_COUNT = 16
"""The number of completions per fragment and condition."""
TRIAL_LENGTH_FRACTIONS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
"""The trial lengths of the gradient ablation, as fractions of the spec's `steps`."""
PRIOR_BY_MEMORY = {"with": "own", "without": "flat"}
"""The generator's prior, with memory and without it."""


def simulate_case(case: Case) -> Tables:
    """Return the tables "subjects", "scores", "chance", "completions", "gradient" and "sources"."""
    record = case.develop()
    intact, conditions = cast("TwoModuleState", record.stages[-1]), battery.conditions(case)
    exam = battery.examine(case, intact)
    states = [condition.apply(intact, case) for condition in conditions]
    scores, chance = battery.score_with_chance(case, exam, states)

    fragment_indices = _sample_fragment_indices(case)
    completion_conditions = _list_completion_conditions(case)
    completions = _complete_fragments(case, intact, completion_conditions, fragment_indices)
    return {
        "subjects": battery.subject_row(record),
        "scores": battery.condition_columns(conditions) | scores,
        "chance": chance,
        "completions": battery.condition_columns(completion_conditions)
        | _score_completions(exam, fragment_indices, completions),
        "gradient": _score_gradient_ablation(exam, intact),
        "sources": _score_source_ablations(exam, intact),
    }


def build_picture_arrays(case: Case) -> dict[str, np.ndarray]:
    """Return one subject's generated images and completions, as uint8."""
    intact, space = cast("TwoModuleState", case.develop().stages[-1]), case.task.space
    category_count = min(len(case.task.categories), MAX_GALLERY_CATEGORIES)
    examples_per_category = GALLERY_COLUMN_COUNT // category_count
    exam = replace(battery.examine(case, intact), trials=examples_per_category)

    def generate_gallery(states: Sequence[SubjectState]) -> np.ndarray:
        examples = Performance(exam, states).examples[:, :category_count]
        return convert_to_images(
            space, examples.reshape(len(states), category_count * examples_per_category, -1)
        )

    conditions = battery.conditions(case)
    fragment_indices = _sample_fragment_indices(case)
    completion_conditions = _list_completion_conditions(case)
    completions = _complete_fragments(case, intact, completion_conditions, fragment_indices)[
        :, :, 0
    ]
    columns = battery.condition_columns(conditions)
    completion_columns = battery.condition_columns(completion_conditions)
    return {
        "asked": np.array(case.task.categories[:category_count], str).repeat(examples_per_category),
        "conditions": np.array(columns["lesion"]),
        "sites": np.array(columns["site"]),
        "severities": np.array(columns["severity"]),
        "gallery": np.concatenate(
            [generate_gallery([condition.apply(intact, case)]) for condition in conditions]
        ),
        "sources": generate_gallery(list(_build_states_by_source(intact).values())),
        "fragment_categories": case.task.labels[fragment_indices].astype(str),
        "originals": convert_to_images(space, case.task.inputs[fragment_indices]),
        "completing": np.array(completion_columns["lesion"]),
        "completing_severities": np.array(completion_columns["severity"]),
        "completions": convert_to_images(space, completions),
    }


def validate_case(case: Case) -> None:
    """Raise `CogsimError` unless `case` has image stimuli and a separate generator."""
    shape = case.task.space.picture_shape
    if shape is None or shape[0] < 2:
        raise CogsimError(
            f'this study needs pictures, such as "digits" or {{images = "FOLDER"}}, and '
            f"{case.task_name!r} has none"
        )
    case.require("separate generator")
    battery.check(case)


def _replace_generator_settings(state: TwoModuleState, **settings: Any) -> TwoModuleState:
    return state.with_modules((state.network, state.generator.replace(**settings)))


def _apply_full_generator_lesion(state: TwoModuleState, lesion_name: str) -> TwoModuleState:
    return state.with_modules((state.network, state.generator.damaged(lesion_name, 1.0)))


def _score_gradient_ablation(exam: Exam, intact: TwoModuleState) -> dict[str, list[Any]]:
    """Score validity at several trial lengths, with and without the gradient and memory."""
    rows = []
    trial_lengths = sorted(
        {max(1, round(fraction * exam.steps)) for fraction in TRIAL_LENGTH_FRACTIONS}
    )
    for (memory, prior), steps in product(PRIOR_BY_MEMORY.items(), trial_lengths):
        uncut = _replace_generator_settings(intact, prior=prior)
        states = {"intact": uncut, "cut": _apply_full_generator_lesion(uncut, "gradient-cut")}
        performance = Performance(replace(exam, steps=steps), list(states.values()))
        for gradient, validity_score in zip(
            states, compute_intact_validity(performance), strict=True
        ):
            rows.append(
                {
                    "memory": memory,
                    "steps": steps,
                    "gradient": gradient,
                    "validity_intact": validity_score,
                }
            )
    return convert_rows_to_columns(rows)


def _build_states_by_source(intact: TwoModuleState) -> dict[str, TwoModuleState]:
    """Return states that generate from the learner and memory, from each alone, and from neither.

    A beta of 0 removes the learner's contribution, and a flat prior removes memory's.
    """
    learner_only = _replace_generator_settings(intact, prior="flat")
    return {
        "both": intact,
        "memory": _apply_full_generator_lesion(intact, "weaker-beta"),
        "learner": learner_only,
        "neither": _apply_full_generator_lesion(learner_only, "weaker-beta"),
    }


def _score_source_ablations(exam: Exam, intact: TwoModuleState) -> dict[str, Any]:
    states = _build_states_by_source(intact)
    performance = Performance(exam, list(states.values()))
    return {
        "source": list(states),
        "validity": compute_validity(performance),
        "coherence": compute_coherence(performance),
        "resemblance": _compute_resemblance(exam, performance.encoded),
    }


def _compute_resemblance(exam: Exam, encoded_examples: np.ndarray) -> np.ndarray:
    """Return, per condition, the mean cosine of an example with its category's most similar item.

    Images are encoded as differences from the mean image, so the mean image scores 0.
    """
    from sklearn.metrics.pairwise import cosine_similarity

    training_items = exam.old
    return np.mean(
        [
            [
                cosine_similarity(
                    examples[index], training_items.encoded[training_items.answers == index]
                ).max(axis=1)
                for examples in encoded_examples
            ]
            for index in np.unique(training_items.answers)
        ],
        axis=(0, 2),
    )


def _list_completion_conditions(case: Case) -> list[Condition]:
    """Return sham, and each lesion at its highest severity below 1 (or at 1, if it has none)."""
    return [
        Condition(),
        *(
            Condition(lesion, max(severities, key=lambda severity: (severity < 1, severity)))
            for lesion, severities in case.lesions
        ),
    ]


def _sample_fragment_indices(case: Case) -> np.ndarray:
    """Sample one row index of the task from each of its first categories."""
    rng, answers = build_rng(case.seed("fragments")), case.task.answers
    return np.array(
        [
            rng.choice(np.flatnonzero(answers == index))
            for index in np.unique(answers)[:MAX_GALLERY_CATEGORIES]
        ]
    )


def _complete_fragments(
    case: Case,
    intact: TwoModuleState,
    conditions: Sequence[Condition],
    fragment_indices: np.ndarray,
) -> np.ndarray:
    """Complete the top half of each image in `fragment_indices`, as the image's own category.

    The result has shape (conditions, fragments, completions, columns).
    """
    task, shape = case.task, get_image_shape(case.task.space)
    states = [condition.apply(intact, case) for condition in conditions]
    completions = np.empty(
        (len(states), len(fragment_indices), COMPLETION_COUNT, len(task.space)), np.float32
    )
    for column, row in enumerate(fragment_indices):
        top_half = task.inputs[row].reshape(shape)[: shape[0] // 2].ravel()
        clamp = dict(zip(task.space.names, top_half.tolist(), strict=False))
        seed = case.seed("completion", int(row))
        code = intact.network.coding.vectors[task.answers[row]]
        for index, state in enumerate(states):
            completions[index, column] = state.generator.replace(clamp=clamp).examples(
                state.network, code, COMPLETION_COUNT, seed, case.trials.steps
            )
    return completions


def _score_completions(
    exam: Exam, fragment_indices: np.ndarray, completions: np.ndarray
) -> dict[str, Any]:
    task = exam.task
    hidden_pixel_mask = np.array(
        [column.pixel[0] >= get_image_shape(task.space)[0] // 2 for column in task.space.columns]
    )
    errors = np.abs(completions - task.inputs[fragment_indices, None]) / (
        task.space.high - task.space.low
    )
    return {
        "validity": (exam.judge(completions) == task.answers[fragment_indices, None]).mean(
            axis=(1, 2)
        ),
        "pixel_error": errors[..., hidden_pixel_mask].mean(axis=(1, 2, 3)),
    }


PROTOCOL = Protocol(
    simulate_case,
    picture=build_picture_arrays,
    check=validate_case,
    columns={
        "memory": "Whether the subject imagined with its familiarity prior, or with a flat one.",
        "steps": "The length of the trial.",
        "gradient": "Whether the learner's gradient reached the generator, or was cut.",
        "validity_intact": "The share of examples that the subject puts in the asked category.",
        "source": "What had a say in the examples: the learner, memory, both or neither.",
        "resemblance": (
            "The cosine between an example and the real member of the asked category that is most "
            "like it, each taken as its departure from the mean picture."
        ),
        "pixel_error": (
            "The mean absolute difference between a completed half and the real one, as a share "
            "of the range from black to white."
        ),
    },
    portable=False,
)
