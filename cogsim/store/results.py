"""A run's results in memory, for analysis and notebooks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogsim.core.errors import build_unknown_name_error


class Picture(NamedTuple):
    """The arrays that figures need for the pictured (representative) subject of one cell."""

    cell: dict[str, Any]
    """The task, and the value of each swept setting."""
    subject: int
    arrays: Mapping[str, np.ndarray]


class Results:
    """A run's tidy tables, with the metadata to interpret them without the code that made them.

    Every table starts with the key columns, which are never missing: `task`, `subject` (from 1)
    and one for each swept setting.

    Parameters
    ----------
    tables : dict of str to DataFrame
        The study's tables, with "subjects" among them. The other parameters become attributes.
    spec : dict, optional
        The resolved spec, with every default filled in. Its keys are a spec file's, each of
        `tasks` is a dict with a "name", and a swept setting is a list. `task_learner` holds, by
        task, the settings of `grow` in which the task's own defaults stand in for `learner`.
        Where learners are compared, it holds that for each of them, by name.
        `regimes` holds, by table, the regime that it was learnt in, whose settings come first.
        In a study of groups, `subjects` counts all groups together, and `control_group` names one.
    factors : sequence of str, optional
        The columns of the swept settings.
    pictures : sequence of Picture, optional
        The pictured subject of each cell.
    picture_rule : str, optional
        A sentence that describes how the pictured subjects were selected.
    failures : DataFrame, optional
        The keys, seed and cause of each subject that raised an error, and so is in no table.
    lesions : dict, optional
        The "site" and "description" of each lesion, by name.
    measures : dict, optional
        The "ability", "label", "description" and "higher_is_better" of each measure, by name.
    columns : dict of str to str, optional
        The description of each of the protocol's other columns.
    table_notes : dict, optional
        For each table of stimuli, how it was read and the accuracy of its judge.
    own_report : bool, default False
        Whether the study is a user's, and has a report that only its script can write.
    versions : dict of str to str, optional
        The versions of Python and the packages at the start of the run.
    folder : path-like, default "."
        The run directory, to which the report is written.
    name : str, default "results"
        The run's name.

    Examples
    --------
    >>> subjects = pd.DataFrame({"task": "xor", "subject": [1, 2], "n_hidden": [4, 5]})
    >>> Results({"subjects": subjects}, name="pilot")
    <Results 'pilot': 2 subjects on xor; tables: subjects>
    """

    def __init__(
        self,
        tables: Mapping[str, pd.DataFrame],
        *,
        spec: Mapping[str, Any] | None = None,
        factors: Sequence[str] = (),
        pictures: Sequence[Picture] = (),
        picture_rule: str = "",
        failures: pd.DataFrame | None = None,
        lesions: Mapping[str, Mapping[str, Any]] | None = None,
        measures: Mapping[str, Mapping[str, Any]] | None = None,
        columns: Mapping[str, str] | None = None,
        table_notes: Mapping[str, Mapping[str, Any]] | None = None,
        own_report: bool = False,
        versions: Mapping[str, str] | None = None,
        folder: str | Path = ".",
        name: str = "results",
    ) -> None:
        self._tables = tables
        self.spec: dict[str, Any] = {
            "study": "dissociation",
            "analysis": {"margin": 0.05, "alpha": 0.05},
            **(spec or {}),
        }
        self.factors = list(factors)
        self.pictures = list(pictures)
        self.picture_rule = picture_rule
        if failures is None:
            failures = pd.DataFrame(columns=["task", "subject", *factors, "seed", "cause"])
        self.failures = failures
        self.lesions = dict(lesions or {})
        self.measures = dict(measures or {})
        self.columns = dict(columns or {})
        self.table_notes = dict(table_notes or {})
        self.own_report = own_report
        self.versions = dict(versions or {})
        self.folder = Path(folder)
        self.name = name

    @property
    def tables(self) -> list[str]:
        """The names of the tables."""
        return list(self._tables)

    def table(self, name: str) -> pd.DataFrame:
        """Return the table `name`, sorted by cell and subject.

        Parameters
        ----------
        name : str
            One of `tables`.

        Returns
        -------
        DataFrame
        """
        if name not in self.tables:
            raise build_unknown_name_error("table", name, self.tables)
        return self._tables[name]

    @property
    def subjects(self) -> pd.DataFrame:
        """The table "subjects", with a row for each subject in each cell."""
        return self.table("subjects")

    @property
    def scores(self) -> pd.DataFrame:
        """The table "scores": a row for each subject and condition, and a column per measure."""
        return self.table("scores")

    @property
    def cells(self) -> list[str]:
        """The names of the columns that identify a cell of the design."""
        return ["task", *self.factors]

    def __repr__(self) -> str:
        tasks = ", ".join(map(str, self.subjects["task"].unique())) or "no task"
        factor_label = f" by {', '.join(self.factors)}" if self.factors else ""
        failure_label = f" ({len(self.failures):,} more failed)" if len(self.failures) else ""
        return (
            f"<Results {self.name!r}: {len(self.subjects):,} subjects{failure_label} "
            f"on {tasks}{factor_label}; tables: {', '.join(self.tables)}>"
        )
