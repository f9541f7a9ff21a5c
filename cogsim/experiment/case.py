"""The case: the unit of work for one subject in one cell of a design."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

from pydantic import Field

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng, derive_seed
from cogsim.core.settings import Settings
from cogsim.core.subject import CAPABILITIES, Capability, LearningRecord, SubjectType
from cogsim.core.task import Task
from cogsim.experiment.group import Group
from cogsim.generator.mala import Mala
from cogsim.generator.sampler import Sampler
from cogsim.lesions import LESIONS, Lesion
from cogsim.measures import MEASURES, Measure
from cogsim.subjects.two_module import TwoModule


class Trials(Settings):
    """The number and length of a subject's generation trials.

    Parameters
    ----------
    count : int, default 128
        Trials for each category.
    steps : int, default 50
        Steps of the generator in one trial.

    Examples
    --------
    >>> Trials(count=64)
    Trials(count=64)
    """

    count: int = Field(default=128, ge=1, le=1_000_000)
    """Trials for each category."""
    steps: int = Field(default=50, ge=1, le=1_000_000)
    """Steps of the generator in one trial."""


@dataclass(frozen=True, kw_only=True)
class BaseCase:
    """The fields of a case that the runner needs. A subclass adds those that its protocol reads.

    Parameters
    ----------
    task_name : str
        The value of the key column "task".
    subject : int
        The subject's number, from 1.
    spec_seed : int, default 0
        The run's seed, from which every other seed is derived.
    """

    task_name: str
    subject: int
    spec_seed: int = 0

    def seed(self, *purpose: object) -> int:
        """Derive a seed for `purpose`. It ignores swept settings, so their cells are paired."""
        return derive_seed(self.spec_seed, self.task_name, self.subject, *purpose)

    def growth_seed(self, *part: object) -> int:
        """Derive the seed that trains this subject, or one named component of it.

        Parameters
        ----------
        *part : object
            Keys that name the component.
        """
        return self.seed("growth", *part)

    @property
    def preload(self) -> tuple[str, ...]:
        """The modules that a worker must import in its main thread."""
        return ()

    @property
    def kernel_key(self) -> str:
        """A key that is equal for cases that run the same compiled code."""
        return ""

    @property
    def recheck_key(self) -> Hashable | None:
        """Before a run resumes, one stored case is recomputed for each key other than None."""
        return self.task_name, self.kernel_key

    def list_parts(self) -> list[Any]:
        """Return the functions and objects that a user may have written, to send to workers."""
        return []

    def get_code_sources(self) -> dict[str, list[Any]]:
        """Return, by label, the functions and classes to digest even if they are unregistered."""
        return {}

    def register_parts(self) -> None:
        """Register the parts that code may look up by name: a worker has not run the script."""

    def describe_failure(self, cause: str) -> str:
        """Return the stored message for an error that this case raised."""
        return cause


@dataclass(frozen=True, kw_only=True)
class Case[StudySettings: Settings](BaseCase):
    """One subject in one cell of the design: the only input that a protocol may depend on.

    Parameters
    ----------
    task : Task
        What the subject learns.
    task_name : str
        The task's name in the spec and in the tables.
    subject : int
        The subject's number, from 1.
    spec_seed : int, default 0
        The spec's seed.
    kind : SubjectType, optional
        The type of subject, with all of its settings. By default, a cascade with MALA.
    learner : dict, optional
        The keywords of `grow` that the spec gave, `learner` among them unless it is cascade.
    generator : Sampler, optional
        As the spec gave it. `generator.for_model(network)` has the beta that a subject uses.
    trials : Trials, optional
        How long the subject is asked to imagine.
    lesions : sequence of (Lesion, sequence of float), optional
        The spec's lesions that apply to this subject type, each with its severities.
    measures : sequence of Measure, optional
        The measures to score.
    settings : Settings, optional
        The spec's [protocol] table, as an instance of `Protocol.settings`.
    group : Group, optional
        In a study of groups, the one that the subject belongs to.

    Examples
    --------
    >>> import cogsim
    >>> case = Case(task=cogsim.tasks.xor(), task_name="xor", subject=1)
    >>> case.seed("items") == case.seed("items") != case.seed("trials")
    True
    >>> case.develop().solved
    True
    """

    task: Task
    kind: SubjectType = field(default_factory=lambda: TwoModule({}, Mala()))
    learner: Mapping[str, Any] = field(default_factory=dict)
    generator: Sampler = field(default_factory=Mala)
    trials: Trials = field(default_factory=Trials)
    lesions: Sequence[tuple[Lesion, Sequence[float]]] = ()
    measures: Sequence[Measure] = ()
    settings: StudySettings = field(default_factory=lambda: cast("StudySettings", Settings()))
    group: Group | None = None

    def seed(self, *purpose: object) -> int:
        """Derive a seed for `purpose` from the spec's seed, the task and the subject's number.

        The seed is independent of swept settings, so their cells are paired. It depends on the
        group's name, so groups are independent samples.

        Parameters
        ----------
        *purpose : object
            Keys that name the random stream, such as "items".
        """
        if self.group:
            purpose = ("group", self.group.name, *purpose)
        return super().seed(*purpose)

    @property
    def preload(self) -> tuple[str, ...]:
        return self.kind.preload

    @property
    def kernel_key(self) -> str:
        return self.kind.name

    def list_parts(self) -> list[Any]:
        return [
            *(self.task.rule, self.generator, self.kind, self.learner.get("learner")),
            *self.kind.module_types,
            *(lesion.damage for lesion, _ in self.lesions),
            *(measure.score for measure in self.measures),
        ]

    def get_code_sources(self) -> dict[str, list[Any]]:
        return {f"task {self.task_name!r}": [self.task.rule, self.task.environment]}

    def register_parts(self) -> None:
        for lesion, _ in self.lesions:
            LESIONS.add(lesion.name, lesion, source=lesion.damage, target_type=lesion.module)
        for measure in self.measures:
            MEASURES.add(measure.name, measure, source=measure.score)

    def develop(self, task: Task | None = None) -> LearningRecord:
        """Train this subject, and return its learning record.

        Parameters
        ----------
        task : Task, optional
            The training task. By default, `self.task`.
        """
        return self.kind.develop(task or self.task, self.growth_seed())

    @property
    def two_module(self) -> TwoModule:
        """The cell's learner and generator, for a study that requires a "separate generator"."""
        return TwoModule(self.learner, self.generator)

    @property
    def has_two_modules(self) -> bool:
        """Whether the subject has a learner and a separate generator."""
        return "separate generator" in self.kind.capabilities

    def individual(self) -> Self:
        """Return a copy of this case with a value sampled from each range of its group."""
        if self.group is None:
            return self
        sampled_group = self.group.replace_ranges(
            lambda table, key, value_range: value_range.sample(
                build_rng(self.seed("drawn", table, key))
            )
        )
        return self.with_settings(sampled_group)

    def with_settings(self, group: Group) -> Self:
        """Return a copy of this case with the learner and generator settings of `group`.

        Parameters
        ----------
        group : Group
            A group whose ranges have all been replaced by values.
        """
        if not self.has_two_modules:
            return replace(self, group=group)
        learner = {**self.learner, **group.learner}
        generator = self.generator.replace(**group.generator)
        kind = TwoModule(learner, generator)
        return replace(self, group=group, learner=learner, generator=generator, kind=kind)

    def require(self, *needs: Capability) -> None:
        """Raise `CogsimError` if the subject type lacks a capability. Call it from a `check`.

        Parameters
        ----------
        *needs : str
            The required capabilities, such as "separate generator".
        """
        for capability in needs:
            if capability not in self.kind.capabilities:
                raise CogsimError(
                    f"this study needs a subject that {CAPABILITIES[capability]}, "
                    f"which rules out {self.kind.name}"
                )


def grow_case_subject(case: Any) -> object:
    """Train and return the subject of `case`. This is the default `Protocol.subject`."""
    return case.kind.subject(case.task, case.growth_seed())
