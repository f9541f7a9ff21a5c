"""The interfaces through which protocols and measures use every type of subject."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np

from cogsim.core.task import Task

Capability = Literal["recruiting", "epochs", "further learning", "separate generator"]
"""An optional feature of a subject type, which a study or a measure may require."""

CAPABILITIES: dict[Capability, str] = {
    "recruiting": "recruits hidden units",
    "epochs": "learns over epochs",
    "further learning": "can go on learning",
    "separate generator": 'is "two-module", with a learner and a separate generator',
}
"""Each capability, in words that complete "a subject that ..."."""


class SubjectState(Protocol):
    """An immutable subject at one stage of development, intact or lesioned."""

    @property
    def modules(self) -> tuple[object, ...]:
        """The modules that a lesion can be applied to."""

    def with_modules(self, modules: tuple[Any, ...]) -> Self:
        """Return a copy of this state with its modules replaced by `modules`."""

    @property
    def learned_module(self) -> object:
        """The module that recognises and learns. States with the same one do both identically."""

    def with_learned_module_of(self, other: Self) -> Self:
        """Return a copy of this state with the `learned_module` of `other`."""

    def recognise(self, X: np.ndarray) -> np.ndarray:
        """Return evidence from 0 to 1, as (rows of `X`, categories). The argmax is the response."""

    def generate_trials(self, trial_count: int, step_count: int, seed: int) -> np.ndarray:
        """Generate chains of shape (categories, trials, states, columns), in the task's units.

        A trial's last state is its example. A subject that samples directly has one state.
        """

    def continue_learning(self, task: Task, seed: int) -> LearningRecord:
        """Train on the patterns of `task`, starting from this state."""


class SingleModule:
    """A mixin that implements part of `SubjectState` for a state that is its only module."""

    @property
    def modules(self) -> tuple[object, ...]:
        return (self,)

    def with_modules(self, modules: tuple[Any, ...]) -> Self:
        (module,) = modules
        return module

    @property
    def learned_module(self) -> object:
        return self

    def with_learned_module_of(self, other: Self) -> Self:
        return other


class LearningRecord(NamedTuple):
    """The result of training a subject on a task."""

    stages: Sequence[SubjectState]
    """In chronological order. The last is the fully trained subject."""
    stage_epochs: Sequence[int]
    """The number of elapsed epochs at each stage."""
    solved: bool
    epochs: int
    n_hidden: int
    ending: str
    """The reason that training stopped."""
    recruited: int | None = None
    """The number of units that this training added, or None if the subject does not recruit."""
    held_out_accuracy: float | None = None
    snapshot: Callable[[], dict[str, np.ndarray]] = dict
    """Returns the arrays that a figure of this training needs, such as the error in each epoch."""


class SubjectType(Protocol):
    """A type of subject, with all of its settings."""

    @property
    def name(self) -> str:
        """The name in messages, such as "cascade with mala"."""

    @property
    def module_types(self) -> tuple[type, ...]:
        """The classes of its modules, which determine the applicable lesions."""

    @property
    def capabilities(self) -> frozenset[Capability]:
        """The optional features that it supports."""

    @property
    def portable(self) -> bool:
        """Whether its results are bit-identical on every machine."""

    @property
    def preload(self) -> tuple[str, ...]:
        """Modules that a worker must import in its main thread."""

    def validate_task(self, task: Task) -> None:
        """Raise `CogsimError` if this type of subject cannot learn `task`."""

    def develop(self, task: Task, seed: int) -> LearningRecord:
        """Train a new subject on `task`."""

    def learn_from_scratch(self, task: Task, seed: int) -> LearningRecord:
        """Return the result of `SubjectState.continue_learning` for an untrained subject."""

    def subject(self, task: Task, seed: int) -> object:
        """Train the same subject as `develop`, as the object that `results.subject` returns."""
