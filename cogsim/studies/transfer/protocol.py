"""Knowledge-based cascade-correlation: learn one task with each of several sources, or none."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng
from cogsim.core.settings import Settings
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.experiment import battery
from cogsim.experiment.protocol import Case, Protocol, Tables
from cogsim.learner.growth import grow
from cogsim.learner.subject import Subject
from cogsim.studies.columns import convert_rows_to_columns
from cogsim.subjects.two_module import TwoModule

SOURCES = ("none", "relevant", "shifted", "rotated", "irrelevant")


class TransferSettings(Settings):
    """The `[protocol]` table of the transfer study: the transformations of the source tasks."""

    shift: float = Field(0.25, ge=-10, le=10)
    """How far the shifted copy moves along the first numeric input, as a share of its range."""
    degrees: float = Field(45.0, ge=-360, le=360)
    """How far the rotated copy turns anticlockwise, in the plane of the first two."""


def _find_rotation_plane_columns(task: Task) -> list[int]:
    columns = enumerate(task.space.columns)
    return [index for index, column in columns if not column.levels and column.low < column.high][
        :2
    ]


def validate_case(case: Case[TransferSettings]) -> None:
    battery.check(case)
    case.require("recruiting", "separate generator")
    if case.learner.get("sources"):
        raise CogsimError(
            "[learner]: sources: this study grows its own sources; remove this setting"
        )
    if case.lesions:
        raise CogsimError("[lesions]: has no effect in this study; remove this table")
    if (column_count := len(_find_rotation_plane_columns(case.task))) < 2:
        raise CogsimError(
            f"task {case.task_name!r} needs two numeric inputs for the rotated source, and has "
            f"{column_count}"
        )


def build_source_task(case: Case[TransferSettings], source_name: str) -> Task:
    """Build the source's task: the case's task, a shifted or rotated copy, or shuffled labels."""
    task, plane = case.task, _find_rotation_plane_columns(case.task)
    if source_name == "relevant":
        return task
    inputs, targets, columns = task.inputs.copy(), task.targets, list(task.space.columns)
    if source_name == "shifted":
        column = columns[plane[0]]
        offset = case.settings.shift * (column.high - column.low)
        inputs[:, plane[0]] += offset
        # Shift the encoding's origin too: off-centre patterns would also make the task harder.
        shifted_bounds = {key: getattr(column, key) + offset for key in ("low", "high", "shift")}
        columns[plane[0]] = replace(column, **shifted_bounds)
    elif source_name == "rotated":
        center, angle = inputs[:, plane].mean(axis=0), np.radians(case.settings.degrees)
        scale = task.space.scale[plane]
        x, y = ((inputs[:, plane] - center) / scale).T
        # Rounded, so that platform differences in the last bit cannot change the subject.
        cos, sin = np.round([np.cos(angle), np.sin(angle)], 9)
        inputs[:, plane] = center + scale * np.column_stack([cos * x - sin * y, sin * x + cos * y])
    else:
        targets = build_rng(case.seed("shuffle")).permutation(targets)
    space = InputSpace(tuple(columns))
    # A source is never sampled, so it needs no prior.
    return replace(task, inputs=inputs, targets=targets, space=space, rule=None, familiar=False)


def _build_learner_settings(
    case: Case[TransferSettings], source_subject: Subject | None
) -> dict[str, Any]:
    """Return the keywords of `grow` for a subject that may recruit `source_subject`, if any."""
    settings = dict(case.learner)
    if source_subject is not None:
        settings["sources"] = [source_subject.network]
        if settings.get("variant") == "standard":
            settings["variant"] = "kbcc"
    return settings


def _grow_source_and_subject(
    case: Case[TransferSettings], source_name: str
) -> tuple[Subject | None, Subject]:
    """Grow the source `source_name`, and the subject that may recruit it.

    The subject's seed is the same for every source.
    """
    source_subject = None
    if source_name != "none":
        source_subject = grow(
            build_source_task(case, source_name), case.seed("source"), **case.learner
        )
    return source_subject, grow(
        case.task, case.growth_seed(), **_build_learner_settings(case, source_subject)
    )


def simulate_case(case: Case[TransferSettings]) -> Tables:
    rows = []
    for source_name in SOURCES:
        source_subject, subject = _grow_source_and_subject(case, source_name)
        # The subject keeps its source, and may recruit it in further training.
        record = TwoModule(
            _build_learner_settings(case, source_subject), case.generator
        ).build_learning_record(subject)
        state, recruit_sizes = record.stages[-1], np.bincount(subject.network.recruits)
        scores = battery.score(case, battery.examine(case, state), [state])
        if source_subject is None:
            subject_columns = battery.subject_row(record)
        rows.append(
            {
                "source": source_name,
                "learnt": subject.solved,
                "learning_epochs": subject.epochs,
                "recruits": len(recruit_sizes),
                "source_recruits": int((recruit_sizes > 1).sum()),
                "source_learnt": None if source_subject is None else source_subject.solved,
                "source_epochs": np.nan if source_subject is None else source_subject.epochs,
            }
            | {name: values[0] for name, values in scores.items()}
        )
    return {
        "subjects": subject_columns,
        "scores": convert_rows_to_columns(rows),
    }


def build_picture_arrays(case: Case[TransferSettings]) -> dict[str, np.ndarray]:
    grown = [_grow_source_and_subject(case, source_name) for source_name in SOURCES]
    states = [case.two_module.build_state(subject.network) for _, subject in grown]
    exam = battery.examine(case, states[0])
    arrays = battery.snapshot(exam, states) | {"sources": np.array(SOURCES)}
    if "map" in arrays:
        source_states = [
            case.two_module.build_state(source_subject.network)
            for source_subject, _ in grown
            if source_subject
        ]
        arrays["source_maps"] = battery.snapshot(exam, source_states)["map"]
    return arrays


PROTOCOL = Protocol(
    simulate_case,
    settings=TransferSettings,
    picture=build_picture_arrays,
    check=validate_case,
    columns={
        "source": "What the one source network on offer had learnt.",
        "learnt": "Whether the subject learnt the task with this source.",
        "learning_epochs": "Output and candidate epochs until growth ended, without the source's.",
        "recruits": "Single units and source networks recruited.",
        "source_recruits": "How many of those were the source.",
        "source_learnt": "Whether the source had learnt its own task.",
        "source_epochs": "The epochs that the source had taken.",
    },
)
