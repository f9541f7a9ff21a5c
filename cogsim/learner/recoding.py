"""Conversion of a task to the scaling and codes of the network that learns it."""

from dataclasses import replace

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.learner.model import LearntModel

_OUTPUT_RANGES = {"sigmoid": (-0.5, 0.5), "asymmetric-sigmoid": (0.0, 1.0), "gaussian": (0.0, 1.0)}


def recode_targets_for_output_kind(task: Task, output_kind: str) -> Task:
    """Return `task` with targets in the range of `output_kind`, shifting +-0.5 to 0 and 1."""
    if output_kind not in _OUTPUT_RANGES:
        return task
    low, high = _OUTPUT_RANGES[output_kind]
    min_target = (task.coding.vectors if task.categories else task.targets).min()
    max_target = task.targets.max()
    if low <= min_target and max_target <= high:
        return task
    if task.categories and low <= min_target + 0.5 and max_target + 0.5 <= high:
        codes = tuple(map(tuple, (task.coding.vectors + 0.5).tolist()))
        return replace(task, targets=task.targets + 0.5, coding=replace(task.coding, codes=codes))
    raise CogsimError(
        f"output: a {output_kind} unit runs from {low:g} to {high:g}, and the targets from "
        f"{min_target:.3g} to {max_target:.3g}; use output='linear'"
    )


def recode_task_for_network(task: Task, network: LearntModel) -> Task:
    """Return `task` in the scaling, levels and codes of `network`, so that training can resume."""
    if task.space == network.space and task.coding == network.coding:
        return task
    network_space, coding = network.space, network.coding
    if len(task.space) != len(network_space) or bool(task.categories) != bool(coding.categories):
        raise CogsimError(f"start: {network!r} does not fit {task!r}")
    if set(task.space.names) == set(network_space.names):
        inputs = network_space.to_numeric(task.space.to_frame(task.inputs))
    elif any(column.levels for column in network_space.columns + task.space.columns):
        raise CogsimError(
            f"start: the network's columns are {network_space.names}, and the task's "
            f"{task.space.names}; use the same column names"
        )
    else:
        inputs = task.inputs
    space = InputSpace(
        tuple(
            replace(
                column,
                low=min(column.low, float(values.min())),
                high=max(column.high, float(values.max())),
                whole=column.whole and bool((np.rint(values) == values).all()),
            )
            for column, values in zip(network_space.columns, inputs.T, strict=True)
        )
    )
    if task.categories:
        targets = coding.vectors[[coding.find_category_index(name) for name in task.categories]][
            task.answers
        ]
    elif task.coding.output_count == coding.output_count:
        targets = coding.encode(task.labels)
    else:
        raise CogsimError(
            f"start: the network has {coding.output_count} outputs, and the task "
            f"{task.coding.output_count}; the counts must be equal"
        )
    return replace(task, inputs=inputs, targets=targets, space=space, coding=coding, rule=None)
