"""Serialisation of a task that was built from a DataFrame or arrays, and has no source file."""

import io
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.tables.summary import TableMetadata


def format_task_file_name(task_index: int) -> str:
    """Return the file name for the task at `task_index` (from 0) in a spec's `tasks`."""
    return f"task-{task_index + 1}.npy"


def serialize_task(task: Task) -> bytes | None:
    """Serialise `task` as three .npy arrays, or return None if it holds code, which is not stored.

    The bytes identify the task, and those of an .npz would vary with the system that zipped it.
    """
    if task.rule or task.environment:
        return None
    header = {
        "name": task.name,
        "space": [vars(column) for column in task.space.columns],
        "coding": asdict(task.coding),
        "familiar": task.familiar,
        "learner": dict(task.learner),
    }
    if task.reading:
        header["reading"] = asdict(task.reading)
    try:
        header_json = json.dumps(header)
    except TypeError:  # The learner settings hold objects, such as source networks.
        return None
    file = io.BytesIO()
    for array in np.array(header_json), task.inputs, task.targets:
        np.save(file, array.copy(order="C"))
    return file.getvalue()


def read_task(path: Path) -> Task:
    """Read the task at `path`, in the format of `serialize_task`."""
    try:
        with path.open("rb") as file:
            header_json, inputs, targets = (np.lib.format.read_array(file) for _ in range(3))
        header = json.loads(str(header_json))
        space, coding = InputSpace.from_json(header["space"]), Coding.from_json(header["coding"])
        settings = {key: header[key] for key in ("familiar", "learner")}
        if "reading" in header:
            settings["reading"] = TableMetadata(**header["reading"])
        return Task(header["name"], inputs, targets, space, coding, **settings)
    except (OSError, ValueError, LookupError, TypeError, MemoryError) as error:
        raise CogsimError(f"{path}: is missing or damaged ({error})") from None
