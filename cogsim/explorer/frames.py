"""The frames of a page: one subject's examples and scores at each age, in each condition."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cogsim import tasks
from cogsim.core.errors import CogsimError, validate_integer
from cogsim.core.subject import SubjectState
from cogsim.core.task import Task
from cogsim.experiment import battery
from cogsim.experiment.case import Case
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from cogsim.learner.interface import BaseSubject
from cogsim.measures import MEASURES, Exam, Performance
from cogsim.measures.chance_baseline import ChanceBaseline

DISPLAYED_MEASURES = ("accuracy", "validity", "coherence", "coverage", "diversity", "novelty")
"""Each is a fraction from 0 to 1."""
MAX_CATEGORIES = 30
MAX_AGES = 20
MAX_FRAMES = 2000
MAX_DEFAULT_TRIALS, MIN_DEFAULT_TRIALS = 128, 16
MAX_DEFAULT_AGES, MIN_DEFAULT_AGES = 8, 4
COMPUTE_BUDGET = 2**28
"""The limit on frames x categories x trials x steps x inputs. Trials are cut before ages."""


class AgeCheckpoint(NamedTuple):
    """The intact subject after `epoch` training epochs."""

    epoch: int
    hidden_unit_count: int
    state: SubjectState


class PageFrame(NamedTuple):
    """The subject's examples and scores at one age, in one condition."""

    state: SubjectState
    examples: np.ndarray
    """(categories, trials, columns), in the user's units."""
    valid_mask: np.ndarray
    """(categories, trials): whether the judge assigns each example to the requested category."""
    scores: list[float]
    """One per measure in `case.measures`."""


@dataclass(frozen=True, eq=False)
class PagePlan:
    """A trained subject, with the ages and conditions in which the page tests it."""

    case: Case
    subject: BaseSubject
    ages: list[AgeCheckpoint]
    conditions: list[battery.Condition]
    exam: Exam

    @property
    def frame_count(self) -> int:
        return len(self.ages) * len(self.conditions)

    def generate_frames(self) -> Iterator[PageFrame]:
        """Yield frames by age and then by condition. They are lazy, because images are large."""
        for age, condition in product(self.ages, self.conditions):
            yield self._compute_frame(condition.apply(age.state, self.case))

    def compute_chance_scores(self) -> list[float]:
        return self._compute_frame(ChanceBaseline(self.case.task, self.case.kind)).scores

    def _compute_frame(self, state: SubjectState) -> PageFrame:
        performance = Performance(self.exam, [state])
        scores = [float(measure.score(performance)[0]) for measure in self.case.measures]
        return PageFrame(state, performance.examples[0], performance.valid[0], scores)


def build_page_plan(
    task: Task | str, seed: int, age_count: int | None, spec_tables: Mapping[str, Any]
) -> PagePlan:
    """Train the first subject of a dissociation study, and select its test ages and trial count.

    `age_count` is a maximum, and None derives it from the task's size. `spec_tables` may contain
    "lesions", "learner", "generator" and "trials".
    """
    if age_count is not None:
        age_count = validate_integer("ages", age_count, 1, MAX_AGES)
    case = _build_page_case(task, seed, spec_tables)
    conditions = battery.conditions(case)

    cost_per_trial = len(case.task.categories) * (case.trials.steps + 1) * case.task.space.width
    trial_budget = COMPUTE_BUDGET // (len(conditions) * cost_per_trial)  # trials x ages
    if "count" not in spec_tables.get("trials", {}):
        trial_count = int(
            np.clip(
                trial_budget // (age_count or MAX_DEFAULT_AGES),
                MIN_DEFAULT_TRIALS,
                MAX_DEFAULT_TRIALS,
            )
        )
        case = replace(case, trials=case.trials.replace(count=trial_count))
    if age_count is None:
        age_count = int(
            np.clip(trial_budget // case.trials.count, MIN_DEFAULT_AGES, MAX_DEFAULT_AGES)
        )
    frame_count = age_count * len(conditions)
    if frame_count > MAX_FRAMES:
        raise CogsimError(
            f"ages={age_count} x {len(conditions):,} conditions needs {frame_count:,} frames, "
            f"above the limit of {MAX_FRAMES:,}. Reduce ages, or list fewer lesions or severities"
        )

    subject = case.two_module.subject(case.task, case.growth_seed())
    checkpoints = [
        _build_age_checkpoint(case, subject, epoch)
        for epoch in select_test_epochs(subject.output_epochs, age_count)
    ]
    return PagePlan(
        case, subject, checkpoints, conditions, battery.examine(case, checkpoints[-1].state)
    )


def select_test_epochs(last_epoch: int, max_count: int) -> list[int]:
    """Return up to `max_count` distinct epochs from 1 to `last_epoch`, which is always included.

    The spacing is cubic, so epochs are densest early, when learning is fastest.
    """
    fractions = np.linspace(1, 0, max_count) ** 3
    return np.unique(np.rint(1 + (last_epoch - 1) * fractions).astype(int)).tolist()


def _build_page_case(task: Task | str, seed: int, spec_tables: Mapping[str, Any]) -> Case:
    """Build the case from a spec, so that the page has a run's defaults, validation and seeds."""
    if not isinstance(task, Task | str):
        raise CogsimError(f"task must be a Task or the name of one, not {task!r:.60}")
    resolved_task = task if isinstance(task, Task) else tasks.make(task)
    _validate_task_categories(resolved_task)
    spec = {"study": "dissociation", "tasks": [task], "subjects": 1, "seed": seed, **spec_tables}
    spec["measures"] = [
        name
        for name in DISPLAYED_MEASURES
        if resolved_task.familiar or not MEASURES[name].tables_only
    ]
    spec["trials"] = {"count": MIN_DEFAULT_TRIALS, **spec_tables.get("trials", {})}
    case, *other_cases = build_design(
        read_spec_request(spec)._replace(source_label="explore")
    ).workload.cell_cases
    if other_cases:
        raise CogsimError(
            f"the settings define {1 + len(other_cases)} cells, but a page shows one subject; "
            "give each setting one value, not a list"
        )
    if not case.lesions:
        raise CogsimError("lesions must name at least one lesion, such as {'gate-lapses': [0.5]}")
    return replace(
        case, lesions=[(lesion, sorted(severities)) for lesion, severities in case.lesions]
    )


def _validate_task_categories(task: Task) -> None:
    if not task.categories:
        raise CogsimError(
            f"task {task.name!r} has real-valued targets, but a page needs categories"
        )
    if len(task.categories) > MAX_CATEGORIES:
        raise CogsimError(
            f"task {task.name!r} has {len(task.categories):,} categories, "
            f"above the limit of {MAX_CATEGORIES} for a page"
        )


def _build_age_checkpoint(case: Case, subject: BaseSubject, epoch: int) -> AgeCheckpoint:
    network = subject.network if epoch == subject.output_epochs else subject.after(epoch)
    return AgeCheckpoint(epoch, network.n_hidden, case.two_module.build_state(network))
