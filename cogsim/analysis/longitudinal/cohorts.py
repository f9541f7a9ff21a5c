"""The cohorts of a longitudinal run, and claims about their effects."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from cogsim.analysis.estimates import Analysis, Cell
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.stats.status import LESS, MORE, NO_JUDGE
from cogsim.analysis.words import cell_name, estimate, join_nonempty, to_sentence_case
from cogsim.core.errors import build_unknown_name_error
from cogsim.store.results import Results

_UNTESTED = "could not be tested"


class Effect(NamedTuple):
    """A column with a value for each subject, which is predicted to lie above `null`.

    With `null=None` it is described but not tested. The task `control` should eliminate it.

    Parameters
    ----------
    column : str
        A column of the table of subjects. One of true and false gets an exact binomial interval.
    name : str
        The effect, as the subject of "appeared".
    measure : str
        The quantity, as the subject of "was 0.5".
    null : float or None, default 0.0
        The value under the null hypothesis, in the column's units.
    control : str, optional
        The name of the control task.

    Examples
    --------
    >>> Effect("gap", "the preference for novelty", "new less old error").null
    0.0
    """

    column: str
    name: str
    measure: str
    null: float | None = 0.0
    control: str | None = None


class Claim(NamedTuple):
    """A computed sentence about a predicted effect.

    Parameters
    ----------
    name : str
        The predicted effect.
    text : str
        The sentence.
    appeared : bool, default True
        If false, the sentence goes under "What did not appear".
    cell : dict, optional
        The cell that the sentence is about, so that a report can say where something was absent.
    tested : bool, default True
        If false, the report says that it was not tested, and not that it was absent.

    Examples
    --------
    >>> Claim("a U-shaped curve", "Accuracy only rose.", appeared=False).appeared
    False
    """

    name: str
    text: str
    appeared: bool = True
    cell: Cell | None = None
    tested: bool = True


class Cohorts(Analysis):
    """The analysis of a longitudinal run, which separates main cells from control cells.

    Parameters
    ----------
    results : Results
        The run, as `cogsim.run` or `cogsim.read` returns it.
    controls : mapping, optional
        What each control task changes, by the task's name.

    Examples
    --------
    >>> subjects = pd.DataFrame({"task": "xor", "subject": [1, 2, 3], "gap": [0.9, 1.0, 1.1]})
    >>> cohorts = Cohorts(Results({"subjects": subjects}))
    >>> cohorts.claims(subjects, Effect("gap", "the effect", "the gap"))[0].text
    'The effect appeared: the gap was 1.00 (95% CI 0.75 to 1.25).'
    """

    def __init__(self, results: Results, controls: Mapping[str, str] | None = None) -> None:
        super().__init__(results)
        self.controls = dict(controls or {})

    @cached_property
    def shown(self) -> list[Cell]:
        """The cells that sentences and figures cover."""
        return [cell for cell, _ in self.by_cell(self.results.subjects)]

    @cached_property
    def main(self) -> list[Cell]:
        """The cells of `shown` that are not controls, or all of them if each is a control."""
        return [cell for cell in self.shown if cell["task"] not in self.controls] or self.shown

    def title(self, cell: Cell) -> str:
        """Format the name of `cell` as a panel title.

        Parameters
        ----------
        cell : dict
            A task, and the value of each swept setting.

        Returns
        -------
        str
        """
        return ("Control: " if cell["task"] in self.controls else "") + cell_name(cell)

    def say(self, cell: Cell, text: str) -> str:
        """Prefix `text` with the name of `cell`, unless that is the study's only main cell.

        Parameters
        ----------
        cell : dict
            A task, and the value of each swept setting.
        text : str
            The sentence, with no capital letter.

        Returns
        -------
        str
        """
        if self.main == [cell] and cell["task"] not in self.controls:
            return to_sentence_case(text)
        if cell["task"] in self.controls:
            return f"Under the control {cell_name(cell)}, {text}"
        return f"On {cell_name(cell)}, {text}"

    def estimate(self, frame: pd.DataFrame, column: str, cell: Cell) -> str:
        """Format the mean and interval of `column` in `cell` for a sentence.

        Parameters
        ----------
        frame : DataFrame
            One of the run's tables, or rows of it.
        column : str
            The column that holds the scores.
        cell : dict
            A task, and the value of each swept setting.

        Returns
        -------
        str
        """
        return self._format_estimate(self.mean(frame, column, cell))

    def _format_estimate(self, row: Mapping[str, Any]) -> str:
        if row["status"] == NO_JUDGE:
            return "scored by a judge that is near chance"
        return estimate(row, 3 if 0 < abs(row["mean"]) < 0.1 else 2, self.alpha)

    def claims(self, subjects: pd.DataFrame, effect: Effect) -> list[Claim]:
        """Build a claim about `effect` for each main cell, including the outcome in its control.

        Parameters
        ----------
        subjects : DataFrame
            A row for each subject, with the columns of the effects.
        effect : Effect
            The predicted effect.

        Returns
        -------
        list of Claim
        """
        if effect.control is not None and effect.control not in self.controls:
            raise build_unknown_name_error("control", effect.control, self.controls)
        claims = []
        for cell in self.main:
            row = self.mean(subjects, effect.column, cell, effect.null or 0)
            outcome, text = (
                _format_effect_outcome(row, effect),
                f"{effect.measure} was {self._format_estimate(row)}.",
            )
            text = f"{effect.name} {outcome}: {text}" if outcome else text
            # A swept setting has the same value in a cell and in its control.
            control_cell = cell | {"task": effect.control}
            text = join_nonempty(
                self.say(cell, text), self._describe_control_outcome(subjects, effect, control_cell)
            )
            appeared = row["status"] == MORE or not outcome
            claims.append(Claim(effect.name, text, appeared, cell, tested=outcome != _UNTESTED))
        return claims

    def _describe_control_outcome(
        self, subjects: pd.DataFrame, effect: Effect, control_cell: Cell
    ) -> str:
        if control_cell in self.main or select(subjects, **control_cell).empty:
            return ""
        row = self.mean(subjects, effect.column, control_cell, effect.null or 0)
        opening = f"it {outcome}:" if (outcome := _format_effect_outcome(row, effect)) else "it was"
        return self.say(control_cell, f"{opening} {self._format_estimate(row)}.")


def _format_effect_outcome(estimate_row: Mapping[str, Any], effect: Effect) -> str:
    """Format the status of `effect` as a verb phrase, or return "" if it has no null value."""
    if effect.null is None:
        return ""
    if estimate_row["n"] < 2 or estimate_row["status"] == NO_JUDGE:
        return _UNTESTED
    outcomes = {MORE: "appeared", LESS: "did not appear, and the reverse did"}
    return outcomes.get(estimate_row["status"], "did not appear")
