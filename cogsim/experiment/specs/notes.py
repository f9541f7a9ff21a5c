"""The metadata that a run stores about each table of stimuli, for use in its report."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from cogsim.core.prior.sampling import sample_stimuli
from cogsim.core.seeds import build_rng
from cogsim.core.task import Task
from cogsim.experiment.case import Case
from cogsim.measures.exam import NEW_ITEM_COUNT
from cogsim.measures.judge import get_table_judge
from cogsim.tables.summary import column_summary


def build_table_notes(cases: Sequence[Case]) -> dict[str, dict[str, Any]]:
    """Record how each table in `cases` was read, and how its examples are generated and judged.

    This fits each table's judge, which is then sent to the workers with its task. The result maps
    each task's name to JSON with these keys:

    - `reading`: the fields of `task.reading`, or None if no file was read;
    - `columns`: a summary of each column;
    - `familiar`: whether the task has a familiarity prior;
    - `picture_shape`: the image shape of the task's space, or empty if its stimuli are not images;
    - `components`: the number of principal components that represent large images, or None;
    - `beta_given`: whether the spec sets the generator's beta;
    - `judge`: its `name`, the accuracy of each classifier `compared`, and the coverage and accuracy
      of lookup in the table (`listed`); or None if the task has a true rule or no categories.
    """
    cases_by_task: dict[str, list[Case]] = {}
    for case in cases:
        # A built-in task with no rule needs a judge only if the study applies lesions.
        if case.task.reading or case.task.familiar or (case.lesions and case.task.rule is None):
            cases_by_task.setdefault(case.task_name, []).append(case)
    return {name: _build_table_note(task_cases) for name, task_cases in cases_by_task.items()}


def _build_table_note(cases: Sequence[Case]) -> dict[str, Any]:
    task, generators = cases[0].task, [case.generator for case in cases]
    has_flat_prior = any(generator.prior == "flat" for generator in generators)
    return {
        "reading": asdict(task.reading) if task.reading else None,
        "columns": column_summary(task),
        "familiar": task.familiar,
        "components": len(task.components.axes) if task.components else None,
        "picture_shape": list(task.space.picture_shape or ()),
        "beta_given": all("beta" in generator.model_fields_set for generator in generators),
        "judge": _build_judge_note(task, has_flat_prior)
        if task.categories and task.rule is None
        else None,
    }


def _build_judge_note(task: Task, has_flat_prior: bool) -> dict[str, Any]:
    judge = get_table_judge(task)
    lookup_note = None
    if judge.lookup:
        prior = None if has_flat_prior else task.prior
        items = sample_stimuli(task.space, prior, NEW_ITEM_COUNT, build_rng(0, "listed"))
        listed_fraction = np.mean(judge.lookup.find_category_indices(task.space.encode(items)) >= 0)
        lookup_note = {"share": float(listed_fraction), "accuracy": judge.lookup.accuracy._asdict()}
    return {
        "name": judge.name,
        "compared": {
            name: accuracy._asdict() for name, accuracy in judge.candidate_accuracies.items()
        },
        "listed": lookup_note,
    }
