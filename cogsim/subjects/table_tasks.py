"""Construction of a table task from stimuli whose input space is already known."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.tables.columns import standardize_column
from cogsim.tables.reading import TaskData


def build_table_task(
    space: InputSpace, stimuli: np.ndarray, labels: np.ndarray, categories: Sequence[Any]
) -> Task:
    """Return the task that `Task.from_table` builds for `stimuli` with the domain of `space`.

    `labels` index `categories`. The task has only the categories that occur.
    """
    columns = map(standardize_column, space.columns, stimuli.T, strict=True)
    present, answers = np.unique(labels, return_inverse=True)
    coding = Coding.of([categories[index] for index in present])
    contents = TaskData(stimuli, coding.vectors[answers], InputSpace(tuple(columns)), coding, None)
    return Task._from_contents("trials", contents)
