"""Loading the image sets that a spec names.

Each is read before the design is built, and is then treated like a `Task` given as an object. A run
therefore stores the reduced pixels in one file, and does not need the original files again.
"""

from pathlib import Path
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.task import Task
from cogsim.experiment.case import Trials
from cogsim.experiment.specs import sweeps
from cogsim.experiment.specs.axes import add_error_prefix
from cogsim.experiment.specs.spec import Spec
from cogsim.tasks import TASKS

MAX_PIXELS_PER_STEP = 2**18
"""The default limit on categories x trials x inputs, since a trial stores every state."""
MIN_TRIAL_COUNT = 4
_TEXT_KEYWORDS = ("images", "label", "file_column", "sheet", "encoding", "name")


def load_image_tasks(spec: Spec, base_directory: Path) -> Spec:
    """Return `spec` with its image entries read into tasks, and a default trial count that fits.

    The spec's paths are relative to `base_directory`.
    """
    with add_error_prefix("tasks"):
        tasks = [
            _read_image_task(entry, base_directory) if _is_image_task_entry(entry) else entry
            for entry in spec.tasks
        ]
    image_tasks = [task for task in tasks if isinstance(task, Task) and task.space.picture_shape]
    if not image_tasks:
        return spec
    max_pixels_per_trial = max(len(task.categories) * task.space.width for task in image_tasks)
    trial_count = int(
        np.clip(
            MAX_PIXELS_PER_STEP // max(max_pixels_per_trial, 1), MIN_TRIAL_COUNT, Trials().count
        )
    )
    return spec.replace(tasks=tasks, trials={"count": trial_count, **spec.trials})


def _read_image_task(task_entry: dict[str, Any], base_directory: Path) -> Task:
    valid_keys = list(sweeps.get_parameter_list_depths(Task.from_images))
    for key, value in task_entry.items():
        if key not in valid_keys:
            raise build_unknown_name_error("setting of pictures:", key, valid_keys)
        if isinstance(value, list) and key != "intensity_range":
            raise CogsimError(
                f"{key}: an image task takes one value, not {value!r:.40}; to compare several, "
                "list them as tasks of different names"
            )
        if key in _TEXT_KEYWORDS and not isinstance(value, str):
            raise CogsimError(f"{key}: expected text, not {value!r:.40}")
    keywords = {key: value for key, value in task_entry.items() if key != "images"}
    return Task.from_images(base_directory / Path(task_entry["images"]).expanduser(), **keywords)


def _is_image_task_entry(entry: object) -> bool:
    # A registered task may have a setting named "images", as bars-and-stripes does.
    return (
        isinstance(entry, dict)
        and "images" in entry
        and (isinstance(entry["images"], str) or str(entry.get("name")) not in TASKS)
    )
