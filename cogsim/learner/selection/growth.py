"""Training one cascade subject on a table, with the selected configuration."""

from dataclasses import replace

import numpy as np

from cogsim.core.task import Task
from cogsim.cross_validation.folds import build_stratified_folds
from cogsim.cross_validation.solved import compute_held_out_accuracy, is_task_solved
from cogsim.learner.cascade.settings import CascadeSettings
from cogsim.learner.cascade.stopping import get_stop_reason, train_cascade_until_stopped
from cogsim.learner.interface import SELECTION_STOPS
from cogsim.learner.network import Network
from cogsim.learner.selection.early_stopping import (
    grow_with_early_stopping,
    select_nested_held_out_outputs,
)
from cogsim.learner.selection.image_components import (
    PixelSpaceUnits,
    project_network_onto_components,
    project_task_onto_components,
)
from cogsim.learner.selection.selector import ConfigurationSelector
from cogsim.learner.selection.training import build_cascade_trainer
from cogsim.learner.subject import Subject

VALIDATION_FOLD_COUNT = 10
"""A subject on a large table holds out one of this many folds for early stopping."""


def grow_with_model_selection(
    task: Task,
    selector: ConfigurationSelector,
    user_settings: CascadeSettings,
    seed: int,
    initial_network: Network | None,
) -> Subject:
    """Grow a subject with the configuration that `selector` selects for `user_settings`.

    `task` must already be in the network's output coding.
    """
    components = task.components
    if components is None:
        return _grow_with_selected_configuration(
            task, selector, user_settings, seed, initial_network
        )
    if initial_network is not None:
        initial_network, components = project_network_onto_components(initial_network, components)
    subject = _grow_with_selected_configuration(
        project_task_onto_components(task, components),
        selector,
        user_settings,
        seed,
        initial_network,
    )
    pixel_units = PixelSpaceUnits(task, components, subject._installed_units)
    return replace(subject, _installed_units=pixel_units)  # type: ignore[arg-type]


def _grow_with_selected_configuration(
    task: Task,
    selector: ConfigurationSelector,
    user_settings: CascadeSettings,
    seed: int,
    initial_network: Network | None,
) -> Subject:
    selection = selector.select_configuration(user_settings)
    configuration, recruit_count = selection.configuration, selection.recruit_count
    accuracy, held_out = selection.held_out_accuracy, None

    if recruit_count is not None and selection.per_subject_size:
        train, test = build_stratified_folds(task, VALIDATION_FOLD_COUNT, seed)[0]
        cascade = build_cascade_trainer(configuration, task, train, seed, initial_network)
        curve = grow_with_early_stopping(task, [cascade], [test], min_recruits=recruit_count)
        stages = cascade.stages[: curve.recruit_counts[curve.find_best_size()[1]] + 1]
        reason = get_stop_reason(cascade) if len(stages) == len(cascade.stages) else None
        if initial_network is None:
            held_out = select_nested_held_out_outputs(task, [curve])
            accuracy = compute_held_out_accuracy(task, held_out)
    else:
        if recruit_count is not None:
            configuration = configuration._replace(
                learner=configuration.learner.replace(max_recruits=recruit_count)
            )
        cascade = build_cascade_trainer(
            configuration, task, np.arange(len(task.inputs)), seed, initial_network
        )
        reason, stages = train_cascade_until_stopped(cascade), cascade.stages

    settings = selection.configuration.learner.replace(stop=user_settings.stop)
    if reason is None or (reason == "recruit limit" and len(stages) <= settings.max_recruits):
        reason = "held-out error"
    # Reuse the selection's permutation test, which `is_task_solved` would otherwise repeat.
    is_solved = selection.better_than_chance
    if not is_solved:
        outputs = cascade.installed_units.build_network(stages[-1]).respond(task.encoded)
        is_solved = is_task_solved(task, stages[-1].criterion_met, outputs, held_out)
    return Subject(
        settings,
        is_solved,
        reason,
        cascade.installed_units._replace(task=task),
        stages,
        # `initial_network` may have been trained on the held-out rows.
        held_out_accuracy=accuracy if initial_network is None else None,
        regime=configuration.regime if user_settings.stop in SELECTION_STOPS else None,
        selection=selection,
    )
