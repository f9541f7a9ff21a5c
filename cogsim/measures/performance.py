"""One subject's responses in several conditions, from which measures compute scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cogsim.core.seeds import derive_seed
from cogsim.core.subject import SubjectState
from cogsim.core.task import Task
from cogsim.measures.exam import Exam
from cogsim.measures.neighbors import find_nearest_items


@dataclass(frozen=True, eq=False)
class Performance:
    """One subject's responses, as lazily computed arrays whose first axis is the conditions.

    Parameters
    ----------
    exam : Exam
        The items and seeds, which are the same in every condition.
    states : list of SubjectState
        The subject in each condition.

    Examples
    --------
    >>> import cogsim
    >>> from cogsim.subjects.two_module import TwoModule
    >>> task = cogsim.tasks.xor()
    >>> state = TwoModule(cogsim.Learner(), cogsim.Mala()).develop(task, seed=1).stages[-1]
    >>> Performance(Exam(task, state, trials=8, steps=50, seed=1), [state]).examples.shape
    (1, 2, 8, 2)
    """

    exam: Exam
    states: Sequence[SubjectState]

    @property
    def task(self) -> Task:
        return self.exam.task

    def by_learner(self, observe: Callable[[SubjectState], Any]) -> np.ndarray:
        """Apply `observe` to each condition's state, once for each distinct `state.knowledge`.

        Parameters
        ----------
        observe : function
            From a subject's state to a number or an array, such as `state.recognise(X)`.

        Returns
        -------
        array of shape (conditions, ...)
        """
        results_by_knowledge: dict[int, Any] = {}
        for state in self.states:
            if id(state.learned_module) not in results_by_knowledge:
                results_by_knowledge[id(state.learned_module)] = observe(state)
        return np.array([results_by_knowledge[id(state.learned_module)] for state in self.states])

    @cached_property
    def evidence(self) -> np.ndarray:
        """The evidence on the trained items, of shape (conditions, items, categories)."""
        return self.by_learner(lambda state: state.recognise(self.exam.old.inputs))

    @cached_property
    def relearning(self) -> np.ndarray:
        """The epochs and recruited units for `exam.relearning_task`, of shape (conditions, 2)."""
        task, seed = self.exam.relearning_task, derive_seed(self.exam.seed, "lesson")

        def measure_relearning_cost(state: SubjectState) -> tuple[float, float]:
            record = state.continue_learning(task, seed)
            return record.epochs, np.nan if record.recruited is None else record.recruited

        return self.by_learner(measure_relearning_cost)

    @cached_property
    def paths(self) -> list[np.ndarray]:
        """For each condition, (categories, trials, states, columns) in the user's units."""
        exam, seed = self.exam, derive_seed(self.exam.seed, "trials")
        return [state.generate_trials(exam.trials, exam.steps, seed) for state in self.states]

    @cached_property
    def examples(self) -> np.ndarray:
        """Each trial's final state, of shape (conditions, categories, trials, columns)."""
        return np.stack([path[:, :, -1] for path in self.paths])

    @cached_property
    def asked(self) -> np.ndarray:
        """The index of each requested category, of shape (categories, 1)."""
        return np.arange(len(self.task.categories))[:, None]

    @cached_property
    def valid(self) -> np.ndarray:
        """Whether the judge confirms each example, of shape (conditions, categories, trials)."""
        return self.exam.judge(self.examples) == self.asked

    @cached_property
    def encoded(self) -> np.ndarray:
        """The examples as network inputs. Distances are measured in these units."""
        return self.task.space.encode(self.examples)

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The index of each example's nearest trained item, and its distance."""
        indices, distances = find_nearest_items(
            self.encoded.reshape(-1, self.encoded.shape[-1]), self.exam.old.encoded
        )
        return indices.reshape(self.encoded.shape[:-1]), distances.reshape(self.encoded.shape[:-1])
