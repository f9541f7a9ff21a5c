"""Measures by name. Each becomes a column of a run's scores."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from cogsim.core.errors import build_unknown_name_error
from cogsim.core.registry import Registry, get_docstring_summary
from cogsim.core.subject import CAPABILITIES, Capability, SubjectType

if TYPE_CHECKING:
    from cogsim.measures.performance import Performance

Ability = Literal["learning", "imagining"]
ScoreFunction = Callable[["Performance"], np.ndarray]


class Measure(NamedTuple):
    """One score of a subject's performance. `register` makes one.

    Parameters
    ----------
    name : str
        Its column in a run's scores.
    ability : {"learning", "imagining"}
        The ability that it measures.
    label : str
        Its name in figures.
    description : str
        One sentence, for reports.
    higher_is_better : bool
        Whether a higher score means better performance.
    score : function
        From a `Performance` to an array of shape (conditions,).
    needs : tuple of str
        The capabilities that a subject must have, as for `register`.
    tables_only : bool
        Whether it is a default measure only in runs that have a table or images.

    Examples
    --------
    >>> MEASURES["validity"].ability
    'imagining'
    """

    name: str
    ability: Ability
    label: str
    description: str
    higher_is_better: bool
    score: ScoreFunction
    needs: tuple[Capability, ...] = ()
    tables_only: bool = False

    def suits(self, kind: SubjectType) -> bool:
        """Return whether the subject type `kind` has every capability in `needs`."""
        return kind.capabilities.issuperset(self.needs)


MEASURES: Registry[Measure] = Registry("measure")
"""Each measure, by name, in the order of a run's columns."""


def register(
    name: str,
    ability: Ability,
    label: str = "",
    higher_is_better: bool = True,
    *,
    needs: Sequence[Capability] = (),
    tables_only: bool = False,
) -> Callable[[ScoreFunction], ScoreFunction]:
    """Register the decorated function as a measure, described by its docstring's first line.

    Parameters
    ----------
    name : str
        Its column in a run's scores. It cannot be the name of a built-in measure.
    ability : {"learning", "imagining"}
        The ability that it measures.
    label : str, optional
        Its name in figures. By default, `name`.
    higher_is_better : bool, default True
        Whether a higher score means better performance.
    needs : list of {"recruiting", "epochs", "further learning", "separate generator"}, optional
        The score is missing for a subject that lacks one of these, and the run says so.
    tables_only : bool, default False
        Whether it is a default measure only in runs that have a table or images.

    Returns
    -------
    function
        A decorator for a function from a `Performance` to an array of shape (conditions,).

    Examples
    --------
    >>> @register("mean_x1", "imagining")
    ... def mean_x1(performance):
    ...     return performance.examples[..., 0].mean(axis=(1, 2))
    >>> MEASURES["mean_x1"].score is mean_x1
    True
    >>> MEASURES.remove("mean_x1")
    """
    if ability not in (abilities := ("learning", "imagining")):
        raise build_unknown_name_error("ability", ability, abilities)
    for need in needs:
        if need not in CAPABILITIES:
            raise build_unknown_name_error("need", need, CAPABILITIES)

    def register_measure(score: ScoreFunction) -> ScoreFunction:
        measure = Measure(
            name,
            ability,
            label or name,
            get_docstring_summary(score),
            higher_is_better,
            score,
            tuple(needs),
            tables_only,
        )
        MEASURES.add(name, measure, source=score)
        return score

    return register_measure
