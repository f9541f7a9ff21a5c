"""The registry of fittable models, which also resolves the name of any registered learner."""

from collections.abc import Callable
from dataclasses import replace
from inspect import isabstract
from typing import Any

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.registry import Registry, is_builtin
from cogsim.fitting.examples.learners import LearnerModel
from cogsim.fitting.learner_choices import LearnerChoiceModel
from cogsim.fitting.models import ChoiceModel, ExampleModel, Model
from cogsim.fitting.settings import Fittable, ResponseRule
from cogsim.generator.short_chain import ShortChain
from cogsim.learner.registry import LEARNERS

MODELS: Registry[type[Fittable]] = Registry("model")
"""The `ChoiceModel` and `ExampleModel` of each name. An entry's target type is its base class."""


def register[ModelClass: type[Fittable]](name: str) -> Callable[[ModelClass], ModelClass]:
    """Register the decorated `ChoiceModel` or `ExampleModel` as `name`, for `cogsim.fit`.

    Parameters
    ----------
    name : str
        A model of choices and a model of examples may share it. They are then fitted as one, and
        settings of the same name take the same value.

    Returns
    -------
    function
        A class decorator. The first line of the class's docstring describes it in reports.

    Examples
    --------
    >>> import numpy as np
    >>> @register("guessing")
    ... class Guessing(ChoiceModel):
    ...     def evidence(self, trials):
    ...         return np.zeros((len(trials), len(trials.categories)))
    >>> make_model("guessing", lapse=0.1).values()
    {'determinism': 1.0, 'lapse': 0.1, 'example_lapse': None}
    >>> MODELS.remove("guessing")
    """

    def register_class(model_class: Any) -> Any:
        bases = [base for base in (ChoiceModel, ExampleModel) if base in model_class.__mro__]
        if not bases or isabstract(model_class):
            raise CogsimError(
                f"model {name!r} must be a ChoiceModel that defines evidence, or an ExampleModel "
                "that defines log_weights"
            )
        if is_builtin(LEARNERS.get(name)):
            raise CogsimError(f"model {name!r} is one of cogsim's own; choose another name")
        _validate_setting_names(name, model_class)
        for base in bases:
            MODELS.add(name, model_class, source=model_class, target_type=base)
        return model_class

    return register_class


def make_model(name: str, /, **values: Any) -> Model:
    """Return the model or the learner that is registered as `name`, with some settings fixed.

    Parameters
    ----------
    name : str
        The name of a registered model or learner.
    **values
        Settings or lesion severities. They are not fitted unless `free` names them.

    Returns
    -------
    Model

    Examples
    --------
    >>> make_model("no such model")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    cogsim.core.errors.CogsimError: unknown model 'no such model'...
    """
    if not isinstance(name, str) or name not in [*LEARNERS, *MODELS]:
        raise build_unknown_name_error("model", name, [*LEARNERS, *MODELS])
    classes: list[Any] = [
        MODELS.select_for_types(base).get(name) for base in (ChoiceModel, ExampleModel)
    ]
    choices, examples = (part_type and part_type() for part_type in classes)
    if learner_type := LEARNERS.get(name):
        _validate_setting_names(name, learner_type)
        choices = choices or LearnerChoiceModel(
            subject_learner=learner_type(**learner_type.trial_defaults)
        )
        examples = examples or LearnerModel(
            subject_learner=learner_type(), subject_generator=ShortChain()
        )
    model = Model(name, choices, examples, ResponseRule()).with_values(values)
    return replace(model, fixed=frozenset(map(model.resolve_setting_name, values)))


def _validate_setting_names(model_name: str, settings_type: Any) -> None:
    for setting in settings_type.model_fields.keys() & ResponseRule.model_fields.keys():
        raise CogsimError(
            f"model {model_name!r}: every model already has the setting {setting!r}. Rename it."
        )
