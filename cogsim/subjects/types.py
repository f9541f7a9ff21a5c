"""The types of subject that a spec's `kind` can name."""

from collections.abc import Callable
from typing import NamedTuple

from cogsim.core.registry import Registry
from cogsim.core.settings import Settings
from cogsim.core.subject import SubjectType
from cogsim.generator.sampler import Sampler
from cogsim.learner.interface import BaseLearner
from cogsim.made.subject import OneModule
from cogsim.subjects.two_module import TwoModule


class SubjectComponents(NamedTuple):
    """One cell's learner, generator and subject-type settings, from a spec."""

    learner: BaseLearner
    generator: Sampler
    type_settings: Settings
    """From the spec table that is named after the subject type."""


class SubjectTypeEntry(NamedTuple):
    """A registry entry that builds a subject type from a spec."""

    build_subject_type: Callable[[SubjectComponents], SubjectType]
    settings_class: type[Settings] = Settings
    """Validates the spec table that is named after the subject type."""


def _build_two_module_type(components: SubjectComponents) -> TwoModule:
    return TwoModule(components.learner, components.generator)


def _build_one_module_type(components: SubjectComponents) -> OneModule:
    return OneModule.model_validate(components.type_settings)


SUBJECT_TYPES: Registry[SubjectTypeEntry] = Registry("kind")
SUBJECT_TYPES.add("two-module", SubjectTypeEntry(_build_two_module_type), source=TwoModule)
SUBJECT_TYPES.add(
    "one-module", SubjectTypeEntry(_build_one_module_type, OneModule), source=OneModule
)
