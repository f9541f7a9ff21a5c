"""Immutable settings, with the same validation for Python keywords and spec keys."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.registry import is_builtin

type Bounds = tuple[float, float]
"""The lower and upper bounds of a fitted setting."""


class Settings(BaseModel):
    """The base class of all settings. An invalid value raises `CogsimError`, naming its field.

    Parameters
    ----------
    **values
        Any of the fields that a subclass declares.

    Examples
    --------
    >>> class Delay(Settings):
    ...     days: int = 1
    >>> Delay().replace(days=7)
    Delay(days=7)
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # `cogsim new` prints the fields' docstrings, which pydantic parses from the class's source
        # file. A class from `exec` or an IDE's console has another program's file as its source.
        cls.model_config["use_attribute_docstrings"] = is_builtin(cls)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise CogsimError(describe_validation_error(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                if key not in cls.model_fields:
                    cls._reject_misplaced_key(key)
                    raise build_unknown_name_error("setting", key, cls.model_fields)
        return values

    @classmethod
    def _reject_misplaced_key(cls, key: str) -> None:
        """Raise `CogsimError` with a specific remedy, if the unknown setting `key` has one."""

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with `changes` applied.

        Parameters
        ----------
        **changes
            New values, by the names of their fields.

        Returns
        -------
        Settings
            Of the same class.
        """
        return type(self)(**({key: getattr(self, key) for key in self.model_fields_set} | changes))

    def __replace__(self, **changes: Any) -> Self:
        """Validate the copy that `copy.replace` returns. pydantic's own method does not."""
        return self.replace(**changes)

    def __repr_args__(self) -> list[tuple[str, Any]]:
        fields = type(self).model_fields
        defaults = {
            key: field.get_default(call_default_factory=True) for key, field in fields.items()
        }
        return [(key, value) for key, value in self if value != defaults[key]]


def describe_validation_error(error: ValidationError) -> str:
    """Return the first failure in `error` as a one-line message."""
    first_error = error.errors()[0]
    field = ".".join(map(str, first_error["loc"]))
    if first_error["type"] == "value_error":
        cause = str(first_error["ctx"]["error"])
    elif first_error["type"] == "literal_error":
        choices = first_error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        cause = str(build_unknown_name_error("value", first_error["input"], choices))
    elif first_error["type"] == "missing":
        cause = "is required"
    else:
        cause = f"{first_error['msg'].removeprefix('Input ')}, not {first_error['input']!r}"
    return f"{field}: {cause}" if field else cause
