"""The `Protocol` class. Users import it from `protocol`, which also imports the registry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cogsim.core.settings import Settings
from cogsim.experiment.case import BaseCase, Case, grow_case_subject

Tables = Mapping[str, Mapping[str, Any]]
"""Table name -> column name -> a 1-D array or list, or a scalar that fills the column."""


@dataclass(frozen=True)
class Protocol[CaseType: BaseCase = Case]:
    """A study's procedure for simulating one subject.

    Parameters
    ----------
    simulate : callable
        ``simulate(case)`` returns a dict of tables: a one-row table "subjects", usually "scores",
        and any others. A table is a dict of columns, in which None or NaN marks a missing value.
        The runner adds the key columns: task, subject and each swept setting.
    settings : type, optional
        A subclass of `cogsim.core.settings.Settings` that validates the spec's [protocol] table,
        any of whose values may be swept. `case.settings` is an instance of it.
    picture : callable, optional
        ``picture(case)`` returns a dict of the arrays that figures need. It is called for one
        representative ("pictured") subject in each cell.
    subject : callable, optional
        ``subject(case)`` computes the return value of `results.subject`. With None, that method
        raises CogsimError.
    check : callable, optional
        ``check(case)`` raises CogsimError for a cell that cannot run, before any work starts.
    columns : dict of str to str, optional
        The description of each column, for the codebook. Keys and measures need none.
    preload : tuple of str, optional
        Modules that a worker must import in its main thread.
    portable : bool, default True
        Whether results are identical on every machine. Pass False if they use BLAS or brian2.
    groups : bool, default False
        Whether the study compares the [groups] of a spec. `case.individual()` then samples a
        subject's settings, and its severities in `group.lesions`.

    Examples
    --------
    >>> def simulate(case):
    ...     return {"subjects": {"patterns": len(case.task.inputs)}}
    >>> Protocol(simulate).portable
    True
    """

    simulate: Callable[[CaseType], Tables]
    settings: type[Settings] = Settings
    picture: Callable[[CaseType], Mapping[str, np.ndarray]] | None = None
    subject: Callable[[CaseType], Any] | None = grow_case_subject
    check: Callable[[CaseType], None] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    preload: tuple[str, ...] = ()
    portable: bool = True
    groups: bool = False
