"""Design axes: the validated choices that each table of a spec expands to."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.registry import Registry
from cogsim.core.settings import Settings
from cogsim.experiment.specs import sweeps


class AxisChoice(NamedTuple):
    """One value on a design axis, with the factor levels that identify it."""

    value: Any
    levels: dict[str, Any]
    """The value of each swept setting."""


class DesignAxis(NamedTuple):
    """The choices that one table or key of a spec expands to."""

    choices: list[AxisChoice]
    resolved_spec: Any
    """The spec's value for this axis, with defaults filled in."""


@contextmanager
def add_error_prefix(location: str) -> Iterator[None]:
    """Prefix the message of any `CogsimError` raised in the block with `location`."""
    try:
        yield
    except CogsimError as error:
        raise CogsimError(f"{location}: {error}") from None


def to_json_compatible(value: Any) -> Any:
    return to_jsonable_python(value, fallback=repr)


def build_settings_axis(
    settings_class: type[Settings],
    spec_table: Mapping[str, Any],
    loaders: Mapping[str, Callable[[Any], Any]] | None = None,
) -> DesignAxis:
    """Expand the sweeps in `spec_table` into validated instances of `settings_class`.

    `loaders` convert spec values, such as paths, to the values of the settings, by key.
    """
    loaders = loaders or {}
    swept_keys = sweeps.find_swept_keys(spec_table, sweeps.get_field_list_depths(settings_class))
    choices = []
    distinct_values: dict[str, dict[str, Any]] = {key: {} for key in settings_class.model_fields}
    for cell_values in sweeps.expand_sweep(spec_table, swept_keys):
        loaded_values = {
            key: load(cell_values[key]) for key, load in loaders.items() if key in cell_values
        }
        settings = settings_class(**cell_values | loaded_values)
        resolved_values = {
            key: cell_values[key] if key in loaded_values else to_json_compatible(value)
            for key, value in settings
        }
        choices.append(AxisChoice(settings, {key: resolved_values[key] for key in swept_keys}))
        for key, value in resolved_values.items():
            distinct_values[key][repr(value)] = value
    # A default that depends on a swept setting, as a preset's do, is listed like a swept one.
    resolved_spec = {
        key: list(options.values())
        if key in swept_keys or len(options) > 1
        else next(iter(options.values()))
        for key, options in distinct_values.items()
    }
    return DesignAxis(choices, resolved_spec)


def build_component_axis[Part: Settings](
    registry: Registry[type[Part]],
    default_name: str,
    spec_table: Mapping[str, Any],
    loaders: Mapping[str, Callable[[Any], Any]] | None = None,
) -> DesignAxis:
    """Build the axis of a `spec_table` that selects from `registry`, such as [learner].

    If `name` lists several components, each receives only the settings that it declares, and a
    column named `registry.kind` distinguishes them.
    """
    spec_table = dict(spec_table)
    name = spec_table.pop("name", default_name)
    names = name if sweeps.find_swept_keys({"name": name}, {}) else [name]
    fields_by_name = {
        component_name: registry.find(component_name).model_fields
        for component_name in map(str, names)
    }
    valid_keys = dict.fromkeys(key for keys in fields_by_name.values() for key in keys)
    for key in spec_table:
        if key not in valid_keys:
            registry[next(iter(fields_by_name))]._reject_misplaced_key(key)
            raise build_unknown_name_error("setting", key, ["name", *valid_keys])
    axes = {
        component_name: build_settings_axis(
            registry[component_name],
            {key: value for key, value in spec_table.items() if key in field_names},
            loaders,
        )
        for component_name, field_names in fields_by_name.items()
    }
    if isinstance(name, str):
        return DesignAxis(axes[name].choices, {"name": name, **axes[name].resolved_spec})
    choices = [
        AxisChoice(choice.value, {registry.kind: component_name, **choice.levels})
        for component_name in names
        for choice in axes[component_name].choices
    ]
    return DesignAxis(
        choices,
        {"name": names}
        | {component_name: axis.resolved_spec for component_name, axis in axes.items()},
    )
