"""Contract checks for user-defined parts. cogsim's tests run them on every built-in part.

Each returns None if the part meets its contract, and otherwise raises a CogsimError that names the
part and the violation. One call is therefore a complete test, in pytest or at the top of a script.
"""

import re
from dataclasses import replace
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np

import cogsim
from cogsim.core.errors import CogsimError, add_error_context
from cogsim.core.subject import SubjectState, SubjectType
from cogsim.core.task import Task
from cogsim.generator import GENERATORS
from cogsim.generator.checks import check_sampler
from cogsim.learner import LEARNERS
from cogsim.learner.checks import check_learner
from cogsim.lesions import LESIONS, Lesion, apply_lesion
from cogsim.made.subject import OneModule
from cogsim.store.results import Results
from cogsim.subjects.two_module import TwoModule

__all__ = ["check_learner", "check_lesion", "check_report", "check_sampler"]

MISSING_VALUE_PATTERN = re.compile(r"\b(nan|NaN|inf)\b|<NA>")


def check_lesion(lesion: str | Lesion, task: Task | None = None) -> None:
    """Apply `lesion` to a compatible subject, and check its contract.

    At severity 0 it must leave the subject's responses unchanged. At any severity it must give
    finite responses, be deterministic given the seed, and not modify the intact subject.

    Parameters
    ----------
    lesion : str or Lesion
        A name selects every version of that lesion. Its module class must be a registered
        generator, or the model type of a registered learner.
    task : Task, optional
        The training task. By default XOR, which is treated as a table for a lesion of memory.

    Raises
    ------
    CogsimError
        The message names the lesion and the violation.

    Examples
    --------
    >>> check_lesion("gate-lapses")
    """
    if isinstance(lesion, str):
        name = LESIONS.find(lesion).name
        versions = [candidate for candidate in LESIONS.list_parts() if candidate.name == name]
    else:
        versions = [lesion]
    for version in versions:
        with add_error_context(f"lesion {version.name!r}"):
            _validate_lesion_contract(version, task or _build_default_task(version))


def check_report(results: Results) -> None:
    """Build and render the report of `results`, and check its contract. The run is not modified.

    The study's report function must return a `Report`. Each figure and the page must render, and
    no sentence or caption may contain a missing value.

    Parameters
    ----------
    results : Results
        The result of `cogsim.run` or `cogsim.read`. Also test one subject, and a swept setting.

    Raises
    ------
    CogsimError
        The message names the study and the violation.

    Examples
    --------
    >>> import pandas as pd
    >>> subjects = pd.DataFrame({"task": "xor", "subject": [1, 2], "solved": True})
    >>> check_report(Results({"subjects": subjects}, spec={"study": "pilot"}))
    """
    with add_error_context(f"the report of study {results.spec['study']!r}"):
        report = cogsim.analysis.build_report(results)
        blocks = [block for section in report.sections for block in section.blocks]
        texts = [block if isinstance(block, str) else block.caption for block in blocks]
        for text in filter(None, [*report.findings, *texts, *report.methods]):
            if MISSING_VALUE_PATTERN.search(text):
                raise CogsimError(f"it prints a missing value: {text[:200]!r}")
        with TemporaryDirectory() as output_directory:
            cogsim.analysis.save_report(report, output_directory, jobs=1)


def _build_default_task(lesion: Lesion) -> Task:
    xor = cogsim.tasks.xor()
    return replace(xor, familiar=True) if lesion.site == "memory" else xor


def _validate_lesion_contract(lesion: Lesion, task: Task) -> None:
    intact_state = _find_compatible_subject_type(lesion).develop(task, seed=1).stages[-1]

    def compute_responses(state: SubjectState) -> np.ndarray:
        return np.append(state.recognise(task.inputs), state.generate_trials(4, 3, seed=1))

    def compute_lesioned_responses(severity: float) -> np.ndarray:
        return compute_responses(apply_lesion(intact_state, lesion, severity, seed=1))

    sham_responses = compute_responses(intact_state)
    if (compute_lesioned_responses(0) != sham_responses).any():
        raise CogsimError("at severity 0 it must leave the subject's responses unchanged")
    for severity in (0.5, 1):
        lesioned_responses = compute_lesioned_responses(severity)
        if not np.isfinite(lesioned_responses).all():
            raise CogsimError(f"at severity {severity} it produced NaN or infinite responses")
        if (compute_responses(intact_state) != sham_responses).any():
            raise CogsimError("it modified the intact subject; apply the damage to a copy")
        if (compute_lesioned_responses(severity) != lesioned_responses).any():
            raise CogsimError("one seed gave two results; draw random numbers only from the seed")


def _find_compatible_subject_type(lesion: Lesion) -> SubjectType:
    for learner_class, generator_class in product(LEARNERS.values(), GENERATORS.values()):
        if any(
            issubclass(module_type, lesion.module)
            for module_type in (learner_class().model_type, generator_class)
        ):
            return TwoModule(learner_class(), generator_class())
    if any(issubclass(module_type, lesion.module) for module_type in OneModule().module_types):
        return OneModule()
    raise CogsimError(f"it applies to a {lesion.module.__name__}, which no registered subject has")
