"""Learners by the names that `cogsim.grow` and specs use."""

from collections.abc import Callable
from inspect import isabstract
from typing import Any

from cogsim.core.errors import CogsimError
from cogsim.core.task import Task
from cogsim.learner.attention import AttentiveCascade
from cogsim.learner.backprop_learner import Backprop
from cogsim.learner.cascade_learner import Learner
from cogsim.learner.interface import LEARNERS as LEARNERS
from cogsim.learner.interface import BaseLearner
from cogsim.learner.rivals.alcove import Alcove
from cogsim.learner.rivals.summed_similarity import Exemplar, Prototype

AnyLearner = str | BaseLearner | type[BaseLearner]
"""A learner's name, its class, or an instance that holds its settings."""

DEFAULT_LEARNER = "cascade"

_RESERVED_SETTING_NAMES = ("name", "task", "seed", "learner", "start", "environment")
"""Names that a spec's [learner] table or `grow` already uses."""


def register[LearnerClass: type[BaseLearner]](name: str) -> Callable[[LearnerClass], LearnerClass]:
    """Register the decorated class as the learner `name`, for `cogsim.grow` and specs.

    Parameters
    ----------
    name : str
        As in `grow(task, learner=name)`. It cannot be the name of a built-in learner.

    Returns
    -------
    function
        A decorator for a subclass of `NumpyLearner`. The first line of that class's docstring
        describes the learner.

    Examples
    --------
    >>> import cogsim
    >>> @register("tiny-backprop")
    ... class Tiny(Backprop):
    ...     hidden: int = 3
    >>> cogsim.grow(cogsim.tasks.xor(), learner="tiny-backprop").network.n_hidden
    3
    >>> LEARNERS.remove("tiny-backprop")
    """
    if not isinstance(name, str):
        raise CogsimError(
            f'name must be a string, as in @cogsim.learner.register("my-learner"), not {name!r:.60}'
        )

    def register_class(learner_class: LearnerClass) -> LearnerClass:
        LEARNERS.add(name, _validate_learner_class(learner_class), source=learner_class)
        return learner_class

    return register_class


def _validate_learner_class(learner: Any) -> type[BaseLearner]:
    if not (isinstance(learner, type) and issubclass(learner, BaseLearner)):
        raise CogsimError(
            'a learner is a name such as "backprop", or a subclass of '
            f"cogsim.learner.NumpyLearner, not {learner!r:.60}"
        )
    if isabstract(learner):
        missing = " and ".join(sorted(learner.__abstractmethods__))
        raise CogsimError(f"learner {learner.__name__} must define {missing}")
    for key in learner.model_fields:
        if key in _RESERVED_SETTING_NAMES or hasattr(learner, key):
            raise CogsimError(
                f"learner {learner.__name__}: {key!r} is reserved by cogsim; rename that setting"
            )
    return learner


def build_learner(
    task: Task | None = None, /, learner: AnyLearner = DEFAULT_LEARNER, **settings: Any
) -> BaseLearner:
    """Build the learner that the `grow` keywords `learner` and `settings` specify.

    `settings` override those of a `learner` instance, and the defaults of `task` apply to the rest.
    """
    if isinstance(learner, BaseLearner):
        settings = learner.given | settings
        learner_class = type(learner)
    elif isinstance(learner, str):
        learner_class = LEARNERS.find(learner)
    else:
        learner_class = _validate_learner_class(learner)
    defaults = {} if task is None else learner_class.task_defaults(task)
    return learner_class(**{**defaults, **settings})


def get_grow_keywords(learner: BaseLearner) -> dict[str, Any]:
    """Return the keywords of `grow` that specify `learner`. This inverts `build_learner`."""
    if type(learner) is LEARNERS[DEFAULT_LEARNER]:
        return learner.given
    return {"learner": type(learner), **learner.given}


register(DEFAULT_LEARNER)(Learner)
register("backprop")(Backprop)
register("exemplar")(Exemplar)
register("prototype")(Prototype)
register("alcove")(Alcove)
register("attentive-cascade")(AttentiveCascade)
