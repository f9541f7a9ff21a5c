"""The registry of task factories, by their names in specs."""

from annotationlib import Format
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.registry import Registry
from cogsim.core.task import Task

TASKS: Registry[Callable[..., Task]] = Registry("task")
"""The factory function of each task, by name."""


def register[Maker: Callable[..., Task]](name: str) -> Callable[[Maker], Maker]:
    """Register the decorated task factory under `name`. Its keywords are the task's settings.

    Parameters
    ----------
    name : str
        The task's name in specs. It cannot be that of a built-in task.

    Returns
    -------
    function
        A decorator that returns the function unchanged.

    Examples
    --------
    >>> import cogsim
    >>> @register("half-xor")
    ... def half_xor():
    ...     return cogsim.tasks.xor().subset(slice(50))
    >>> len(make("half-xor").inputs)
    50
    >>> TASKS.remove("half-xor")
    """

    def register_factory(factory: Maker) -> Maker:
        TASKS.add(name, factory, source=factory)
        return factory

    return register_factory


def make(name: str, /, **settings: Any) -> Task:
    """Build the registered task `name` with `settings`.

    Parameters
    ----------
    name : str
        The task's name, such as "xor".
    **settings
        The keywords of the task's factory function.

    Returns
    -------
    Task

    Examples
    --------
    >>> import cogsim
    >>> len(cogsim.tasks.make("parity", n=3).inputs)
    8
    """
    factory = TASKS.find(name)
    parameters = signature(factory, annotation_format=Format.FORWARDREF).parameters
    for key in settings:
        if key not in parameters:
            raise build_unknown_name_error(f"setting of {name}:", key, parameters)
    for key, parameter in parameters.items():
        if parameter.default is Parameter.empty and key not in settings:
            raise CogsimError(f"task {name!r} needs the setting {key!r}")
    return factory(**settings)
