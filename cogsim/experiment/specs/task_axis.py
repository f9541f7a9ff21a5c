"""The tasks of a spec, as an axis of the design."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cogsim import tasks
from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.task import Task
from cogsim.experiment.specs import sweeps
from cogsim.experiment.specs.axes import AxisChoice, DesignAxis

DataPathResolver = Callable[[str], Path]
"""A function from a file name in the spec to the file's path."""


def build_task_axis(task_entries: list[Any], resolve_data_path: DataPathResolver) -> DesignAxis:
    """Build the axis of the spec's `task_entries`. Each choice's value is (name, task).

    Each task is built once.
    """
    resolved_entries, named_settings = [], []
    factors: dict[str, None] = {}
    task_objects: dict[str, Task] = {}
    for entry in task_entries:
        if isinstance(entry, Task):
            if task_objects.setdefault(entry.name, entry) is not entry:
                raise CogsimError(f"two tasks are named {entry.name!r}; give each its own `name`")
            entry = entry.name
        entry = {"name": entry} if isinstance(entry, str) else entry
        if not isinstance(entry, dict) or not {"name", "table"} & set(entry):
            raise CogsimError(
                'expected a name, {name = "...", ...}, {table = "...", ...} or {images = "..."}, '
                f"not {entry!r}"
            )
        if not isinstance(entry.get("name", ""), str):
            raise CogsimError(f"a task's name must be text, not {entry['name']!r}")
        task_factory = Task.from_table if "table" in entry else tasks.TASKS.get(entry["name"])
        swept_keys = sweeps.find_swept_keys(
            entry, sweeps.get_parameter_list_depths(task_factory) if task_factory else {}
        )
        factors |= dict.fromkeys(key for key in swept_keys if key != "table")
        for settings in sweeps.expand_sweep(entry, swept_keys):
            named_settings.append(
                (settings.pop("name", None) or Path(str(settings.get("table"))).stem, settings)
            )
        resolved_entries.append({"name": named_settings[-1][0], **entry})
        sweeps.validate_cell_count(len(named_settings))
    # Settings that differ between entries of the same name become factors.
    first_settings_by_name: dict[str, dict[str, Any]] = {}
    for name, settings in named_settings:
        first_settings = first_settings_by_name.setdefault(name, settings)
        factors |= dict.fromkeys(
            key for key in first_settings | settings if first_settings.get(key) != settings.get(key)
        )
    choices = []
    for name, settings in named_settings:
        is_task_object = name in task_objects and not settings
        task = (
            task_objects[name] if is_task_object else _build_task(name, settings, resolve_data_path)
        )
        levels = {key: settings[key] for key in factors if key in settings}
        choices.append(AxisChoice((name, task), levels))
    return DesignAxis(choices, resolved_entries)


def _build_task(name: str, settings: dict[str, Any], resolve_data_path: DataPathResolver) -> Task:
    if "table" not in settings:
        if name not in tasks.TASKS and Path(name).suffix:
            raise CogsimError(f'give a table as {{table = "{name}", label = "COLUMN"}}')
        try:
            task = tasks.make(name, **settings)
        except TypeError as error:
            raise CogsimError(f"{name} cannot be made with {settings}: {error}") from error
        if not isinstance(task, Task):
            raise CogsimError(f"{name} must return a Task, not {type(task).__name__}")
        return task
    keywords = {key: value for key, value in settings.items() if key != "table"}
    _, *valid_keys = sweeps.get_parameter_list_depths(Task.from_table)
    for key in keywords:
        if key not in valid_keys:
            raise build_unknown_name_error("setting of a table:", key, valid_keys)
    if "label" not in keywords:
        raise CogsimError(f'{settings["table"]}: name the column of categories, as label = "..."')
    task = Task.from_table(resolve_data_path(settings["table"]), **keywords)
    return task if task.name == name else replace(task, name=name)
