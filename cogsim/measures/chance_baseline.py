"""The baseline subject whose scores are every measure's chance level."""

from dataclasses import dataclass

import numpy as np

from cogsim.core.prior.sampling import sample_stimuli
from cogsim.core.seeds import build_rng
from cogsim.core.subject import LearningRecord, SingleModule, SubjectType
from cogsim.core.task import Task


def sample_prior_items(task: Task, item_count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample valid items from the prior of `task`, independently of category."""
    return sample_stimuli(task.space, task.prior, item_count, rng)


@dataclass(frozen=True, eq=False)
class ChanceBaseline(SingleModule):
    """A subject state with uniform evidence, random examples, and training from scratch."""

    task: Task
    subject_type: SubjectType

    def recognise(self, X: np.ndarray) -> np.ndarray:
        return np.full((len(X), len(self.task.categories)), 0.5)

    def generate_trials(self, trial_count: int, step_count: int, seed: int) -> np.ndarray:
        shape = (len(self.task.categories), trial_count, step_count + 1)
        return sample_prior_items(
            self.task, int(np.prod(shape)), build_rng(seed, "guesses")
        ).reshape(*shape, -1)

    def continue_learning(self, task: Task, seed: int) -> LearningRecord:
        return self.subject_type.learn_from_scratch(task, seed)
