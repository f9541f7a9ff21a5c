"""Habituation as autoencoding: reconstruction error models looking time."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.space import InputSpace
from cogsim.core.task import Task


def build_encoder_task(
    name: str, stimuli: np.ndarray, space: InputSpace, **learner_settings: Any
) -> Task:
    """Return a task whose targets are its inputs, for a network with no direct connections.

    `stimuli` is (stimuli, inputs), and `learner_settings` are the task's default keywords of
    `grow`.
    """
    coding = Coding(shift=(0.0,) * len(space), scale=(1.0,) * len(space))
    settings = {"preset": "shultz", "encoder": True, **learner_settings}
    return Task(name, stimuli, stimuli, space, coding, learner=settings)


def compute_looking_time(stimuli: Iterable[Any], outputs: np.ndarray) -> np.ndarray:
    """Return the summed squared reconstruction error, averaged over stimuli.

    `stimuli` is (stimuli, inputs), `outputs` is (..., stimuli, inputs), and the result is (...).
    """
    return ((outputs - np.asarray(stimuli, float)) ** 2).sum(axis=-1).mean(axis=-1)
