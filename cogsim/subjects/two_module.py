"""The paper's two-module subject type, which combines a learner and a generator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, overload

import numpy as np

from cogsim.core.subject import Capability, LearningRecord
from cogsim.core.task import Task
from cogsim.generator import GENERATORS
from cogsim.generator.sampler import Sampler
from cogsim.learner.growth import grow
from cogsim.learner.interface import BaseLearner, BaseSubject
from cogsim.learner.model import LearntModel
from cogsim.learner.registry import LEARNERS, build_learner


class TwoModule:
    """Any learner with any generator. It implements `cogsim.core.subject.SubjectType`.

    `learner` is an instance, or the keywords of `grow` that specify one.
    """

    def __init__(self, learner: BaseLearner | Mapping[str, Any], generator: Sampler) -> None:
        self.learner = build_learner(**learner) if isinstance(learner, Mapping) else learner
        self.generator = generator

    @property
    def name(self) -> str:
        learner_name = _get_registered_name(self.learner, LEARNERS)
        return f"{learner_name} with {_get_registered_name(self.generator, GENERATORS)}"

    @property
    def module_types(self) -> tuple[type, ...]:
        return self.learner.model_type, type(self.generator)

    @property
    def capabilities(self) -> frozenset[Capability]:
        return self.learner.capabilities | {"separate generator"}

    @property
    def portable(self) -> bool:
        return self.learner.portable and self.generator.portable

    @property
    def preload(self) -> tuple[str, ...]:
        return self.generator.preload

    def validate_task(self, task: Task) -> None:
        build_learner(task, self.learner).check(task)

    def subject(self, task: Task, seed: int) -> BaseSubject:
        return grow(task, seed, learner=self.learner)

    def develop(self, task: Task, seed: int) -> LearningRecord:
        return self.build_learning_record(self.subject(task, seed))

    def learn_from_scratch(self, task: Task, seed: int) -> LearningRecord:
        return self.develop(task, seed)

    def build_learning_record(self, subject: BaseSubject) -> LearningRecord:
        """Return the record of `subject`, with this generator paired with each stage's network."""
        return LearningRecord(
            _LazyStageSequence(subject, self),
            subject.stage_epochs,
            subject.solved,
            subject.epochs,
            subject.n_hidden,
            subject.ending,
            subject.recruited,
            subject.held_out_accuracy,
            subject.snapshot,
        )

    def build_state(self, network: LearntModel) -> TwoModuleState:
        """Return the subject state for an intact `network`, with the generator's beta resolved.

        A generator lesion then reads a numeric beta, and a network lesion cannot change it.
        """
        return TwoModuleState(network, TwoModule(self.learner, self.generator.for_model(network)))


def _get_registered_name(instance: object, registry: Mapping[str, type]) -> str:
    names = (
        name for name, registered_class in registry.items() if registered_class is type(instance)
    )
    return next(names, type(instance).__name__)


@dataclass(frozen=True, eq=False)
class TwoModuleState:
    """A trained model paired with a generator. `TwoModule.build_state` creates one."""

    network: LearntModel
    subject_type: TwoModule

    @property
    def generator(self) -> Sampler:
        return self.subject_type.generator

    @property
    def modules(self) -> tuple[object, ...]:
        return self.network, self.generator

    def with_modules(self, modules: tuple[Any, ...]) -> Self:
        network, generator = modules
        return replace(
            self, network=network, subject_type=TwoModule(self.subject_type.learner, generator)
        )

    @property
    def learned_module(self) -> LearntModel:
        return self.network

    def with_learned_module_of(self, other: Self) -> Self:
        return replace(self, network=other.network)

    def recognise(self, X: np.ndarray) -> np.ndarray:
        return self.network.evidence(X)

    def generate_trials(self, trial_count: int, step_count: int, seed: int) -> np.ndarray:
        return self.generator.trials(self.network, trial_count, step_count, seed)

    def continue_learning(self, task: Task, seed: int) -> LearningRecord:
        return self.subject_type.build_learning_record(
            grow(task, seed, learner=self.subject_type.learner, start=self.network)
        )


@dataclass(frozen=True)
class _LazyStageSequence(Sequence[TwoModuleState]):
    """A subject's states by stage, built on access, since most protocols use only the last."""

    subject: BaseSubject
    subject_type: TwoModule

    def __len__(self) -> int:
        return len(self.subject.stage_epochs)

    @overload
    def __getitem__(self, index: int) -> TwoModuleState: ...
    @overload
    def __getitem__(self, index: slice) -> list[TwoModuleState]: ...
    def __getitem__(self, index: int | slice) -> TwoModuleState | list[TwoModuleState]:
        if isinstance(index, slice):
            return list(self)[index]
        return self.subject_type.build_state(
            self.subject.network if index == -1 else self.subject.stages[index]
        )
