"""Growing one subject, with any learner."""

from typing import Any, overload

from cogsim.core.errors import CogsimError
from cogsim.core.task import Task
from cogsim.learner.interface import BaseSubject, validate_environment
from cogsim.learner.model import LearntModel
from cogsim.learner.recoding import recode_task_for_network
from cogsim.learner.registry import DEFAULT_LEARNER, AnyLearner, build_learner
from cogsim.learner.subject import Subject


@overload
def grow(  # type: ignore[overload-overlap]
    task: Task,
    seed: int = ...,
    *,
    learner: AnyLearner,
    start: LearntModel | None = ...,
    environment: Any = ...,
    **settings: Any,
) -> BaseSubject: ...
@overload
def grow(
    task: Task,
    seed: int = ...,
    *,
    start: LearntModel | None = ...,
    environment: Any = ...,
    **settings: Any,
) -> Subject: ...
def grow(
    task: Task,
    seed: int = 0,
    *,
    learner: AnyLearner = DEFAULT_LEARNER,
    start: LearntModel | None = None,
    environment: Any = None,
    **settings: Any,
) -> BaseSubject:
    """Train one subject on `task`.

    Parameters
    ----------
    task : Task
        The task to learn.
    seed : int
        The seed for all of the subject's random numbers.
    learner : str, class or instance
        A registered name such as "cascade" or "backprop", or a user-defined learner.
    start : model, optional
        A model to resume training from, such as an earlier stage or a lesioned network.
    environment : array of shape (epochs, patterns), optional
        How often each of the task's patterns is presented in each output epoch. The last row
        applies to all later epochs. By default it is the task's environment.
    **settings
        The learner's settings: those of `cogsim.Learner` for cascade-correlation.

    Returns
    -------
    BaseSubject
        The training record. Its `network` is the trained model.

    Examples
    --------
    >>> import cogsim
    >>> cogsim.grow(cogsim.tasks.xor(), seed=1, variant="sdcc").solved
    True
    >>> cogsim.grow(cogsim.tasks.xor(), seed=1, learner="backprop", hidden=8).network.n_hidden
    8
    """
    if not isinstance(task, Task):
        raise CogsimError(f"grow needs a Task, such as cogsim.tasks.xor(), not {task!r:.60}")
    learner_instance = build_learner(task, learner, **settings)
    if start is not None and not isinstance(start, learner_instance.model_type):
        raise CogsimError(
            f"start must be a {learner_instance.model_type.__name__}, such as subject.stages[2], "
            f"not {start!r:.60}"
        )
    if environment is None:
        environment = task.exposure(seed)
    exposure = None if environment is None else validate_environment(environment, task)
    if start is not None:
        task = recode_task_for_network(task, start)
    return learner_instance.grow(task, seed, start, exposure)
