"""The protocol of a longitudinal study: train a subject once, then test it at several epochs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from cogsim.core.errors import CogsimError
from cogsim.core.settings import Settings
from cogsim.core.task import Task
from cogsim.experiment.protocol import Case, Protocol, Tables
from cogsim.learner.growth import grow
from cogsim.learner.interface import BaseSubject
from cogsim.learner.probes import MAX_EPOCH

Epochs = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_EPOCH)], ...],
    Field(min_length=1, max_length=1000),
    BeforeValidator(lambda epochs: (epochs,) if isinstance(epochs, int) else epochs),
    AfterValidator(lambda epochs: tuple(sorted(set(epochs)))),
]
"""A setting that lists output epochs."""

_COLUMN_DESCRIPTIONS = {
    "epoch": "Output epochs so far. A subject that had stopped growing is tested as it ended.",
    "output_epochs": "The output epochs that the subject grew for.",
}


class LongitudinalSettings(Settings):
    """The `[protocol]` table of a longitudinal study. Subclass it to add settings."""

    epochs: Epochs = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 1000)
    """The output epochs at which each subject is tested."""


def grow_subject(case: Case, task: Task | None = None, **changes: Any) -> BaseSubject:
    """Train the subject of `case`, or its twin: the same seed with another task or settings.

    Parameters
    ----------
    case : Case
        The source of the seed, the task and the learner's settings.
    task : Task, optional
        The training task. By default, `case.task`.
    **changes
        Learner settings that override those of `case`.

    Examples
    --------
    >>> import cogsim
    >>> case = Case(task=cogsim.tasks.xor(), task_name="xor", subject=1)
    >>> grow_subject(case, max_recruits=1).network.n_hidden
    1
    """
    return grow(task or case.task, case.growth_seed(), **{**case.learner, **changes})


def longitudinal(
    test: Callable[[Case, Any], Tables],
    *,
    settings: type[Settings] = LongitudinalSettings,
    columns: Mapping[str, str] | None = None,
    subject: Callable[[Case], BaseSubject | tuple[BaseSubject, ...]] = grow_subject,
    tasks: tuple[str, ...] = (),
    check: Callable[[Case], None] | None = None,
    lesions: bool = False,
    twin_settings: tuple[str, ...] = (),
) -> Protocol:
    """Build a protocol that trains each subject and stores the tables of `test(case, subject)`.

    The table "subjects" gains the training record, summed if `subject` trains several networks.

    Parameters
    ----------
    test : callable
        ``test(case, subject)`` returns a dict of tables for the trained subject.
    settings : subclass of Settings, default LongitudinalSettings
        The class that validates the spec's [protocol] table.
    columns : dict of str to str, optional
        The description of each column, for the codebook.
    subject : callable, optional
        ``subject(case)`` trains and returns a subject, or a tuple of them.
    tasks : tuple of str, optional
        The names of the supported tasks. By default, any task is accepted.
    check : callable, optional
        ``check(case)`` raises CogsimError for a case that cannot run.
    lesions : bool, default False
        Whether `test` applies the spec's lesions.
    twin_settings : tuple of str, optional
        The learner settings that `test` changes in a twin. A learner without them is rejected.

    Returns
    -------
    Protocol

    Examples
    --------
    >>> import cogsim
    >>> protocol = longitudinal(lambda case, subject: {})
    >>> case = Case(task=cogsim.tasks.xor(), task_name="xor", subject=1)
    >>> protocol.simulate(case)["subjects"]["ending"]
    'victory'
    """
    study = _LongitudinalStudy(test, subject, tasks, check, lesions, twin_settings)
    column_descriptions = _COLUMN_DESCRIPTIONS | dict(columns or {})
    return Protocol(
        study.simulate,
        settings,
        subject=subject,
        check=study.validate_case,
        columns=column_descriptions,
    )


@dataclass(frozen=True)
class _LongitudinalStudy:
    test_subject: Callable[[Case, Any], Tables]
    grow_subjects: Callable[[Case], BaseSubject | tuple[BaseSubject, ...]]
    supported_tasks: tuple[str, ...]
    validate_study_case: Callable[[Case], None] | None
    applies_lesions: bool
    twin_settings: tuple[str, ...]

    def simulate(self, case: Case) -> Tables:
        subjects = self.grow_subjects(case)
        tables = self.test_subject(case, subjects)
        if not isinstance(tables, Mapping) or not all(
            hasattr(columns, "items") for columns in tables.values()
        ):
            raise CogsimError(
                'a test must return tables of columns, such as {"subjects": {"gap": 0.5}}, '
                f"not {tables!r:.60}"
            )
        tables = dict(tables)
        growth_record = _summarize_growth(subjects if isinstance(subjects, tuple) else (subjects,))
        tables["subjects"] = growth_record | dict(tables.get("subjects", {}))
        return {
            table: {name: _round_float_column(values) for name, values in columns.items()}
            for table, columns in tables.items()
        }

    def validate_case(self, case: Case) -> None:
        if self.supported_tasks and case.task_name not in self.supported_tasks:
            raise CogsimError(
                f"tasks: this study cannot test {case.task_name!r}, "
                f"only {', '.join(self.supported_tasks)}"
            )
        case.require("separate generator")
        learner_class = type(case.two_module.learner)
        for setting in self.twin_settings:
            if setting not in learner_class.model_fields:
                raise CogsimError(
                    "this study grows each subject a second time (its twin) with another "
                    f"{setting}, and {learner_class.__name__} has no such setting"
                )
        if case.lesions and not self.applies_lesions:
            lesion_names = ", ".join(lesion.name for lesion, _ in case.lesions)
            raise CogsimError(f"[lesions]: this study applies none; remove {lesion_names}")
        if self.validate_study_case:
            self.validate_study_case(case)


def _summarize_growth(subjects: tuple[BaseSubject, ...]) -> dict[str, Any]:
    record = {
        "solved": all(subject.solved for subject in subjects),
        "n_hidden": sum(subject.network.n_hidden for subject in subjects),
        "epochs": sum(subject.epochs for subject in subjects),
        "output_epochs": sum(subject.output_epochs for subject in subjects),
        "ending": min(subjects, key=lambda subject: subject.solved).ending,
    }
    if not subjects[0].has_criterion:
        # Training ran for a fixed duration, with no success criterion.
        del record["solved"]
    return record


def _round_float_column(values: Any) -> Any:
    """Round floats to 9 decimals: the last bits of numpy's exp and log depend on the processor."""
    array = np.asarray(values)
    return array.astype(float).round(9) + 0.0 if array.dtype.kind == "f" else values
