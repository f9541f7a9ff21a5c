"""Selection of the training regime for each table in a design."""

from collections.abc import Sequence
from typing import Any

from cogsim.core.task import Task
from cogsim.experiment.case import Case
from cogsim.learner.cascade_learner import Learner
from cogsim.learner.interface import SELECTION_STOPS
from cogsim.learner.network import Network
from cogsim.learner.selection.selector import get_configuration_selector
from cogsim.learner.selection_record import Selection


def select_training_regimes(cases: Sequence[Case]) -> dict[str, list[dict[str, Any]]]:
    """Select the cascade's training settings for each table, and return them for the resolved spec.

    The selections are cached with the tasks, so no worker repeats them. Each table with settings to
    select has a list of configurations: one, unless a sweep changes the selection. Each has the
    regime's `name`, the selected settings and any cross-validation record under `selection`.
    """
    configurations_by_task: dict[str, list[dict[str, Any]]] = {}
    for case in cases:
        if Network not in case.kind.module_types or case.task.environment is not None:
            continue
        requested_learner = Learner(**{**case.task.learner, **case.learner})
        selector = get_configuration_selector(case.task, requested_learner.stop)
        if selector is None:
            continue
        selection = selector.select_configuration(requested_learner)
        if requested_learner.stop in SELECTION_STOPS:
            configuration = _serialize_training_selection(case.task, selection, requested_learner)
            if configuration not in configurations_by_task.setdefault(case.task_name, []):
                configurations_by_task[case.task_name].append(configuration)
    return configurations_by_task


def _serialize_training_selection(
    task: Task, selection: Selection, requested_learner: Learner
) -> dict[str, Any]:
    training = selection.configuration
    selected_keys = sorted(training.learner.model_fields_set - requested_learner.model_fields_set)
    configuration = {
        "name": training.regime,
        **{key: getattr(training.learner, key) for key in selected_keys},
    }
    if training.input_noise:
        configuration["input_noise"] = training.input_noise
    if selection.scores:
        configuration["selection"] = {
            "folds": selection.fold_count,
            "rows": selection.row_count,
            "sampled": selection.row_count < len(task.inputs),
            "recruits": selection.recruit_count,
            "per_subject_size": selection.per_subject_size,
            "held_out_accuracy": selection.held_out_accuracy,
            "better_than_chance": selection.better_than_chance,
            "tried": selection.summary(),
        }
    return configuration
