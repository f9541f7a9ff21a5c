"""The [groups] of a spec, as an axis of the design."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import Field

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.settings import Settings
from cogsim.experiment.case import Case
from cogsim.experiment.group import Group, UniformRange
from cogsim.experiment.specs import suitability
from cogsim.experiment.specs.axes import (
    AxisChoice,
    DesignAxis,
    add_error_prefix,
    to_json_compatible,
)
from cogsim.experiment.specs.spec import Spec
from cogsim.store.names import GROUP_COLUMN, format_group_parameter_column

OVERRIDABLE_TABLES = ("learner", "generator")
"""The spec tables whose settings a group may override."""
RANGE_SYNTAX = "{uniform = [LOW, HIGH]}"


class GroupTable(Settings):
    """The keys of one [groups.NAME] table."""

    subjects: int = Field(ge=2, strict=True)
    lesions: dict[str, Any] = Field(default_factory=dict)
    learner: dict[str, Any] = Field(default_factory=dict)
    generator: dict[str, Any] = Field(default_factory=dict)


def normalize_group_tables(spec: Spec, supports_groups: bool) -> Spec:
    """Validate that `spec` has groups if and only if its study supports them, and normalise them.

    In the returned spec, any ranges in [learner] and [generator] are moved into every group.
    """
    groups = dict(spec.groups or {})
    if spec.groups is not None and not supports_groups:
        raise CogsimError(f'[groups]: study {spec.study!r} has none; write study = "groups"')
    if supports_groups and len(groups) < 2:
        raise CogsimError(
            "[groups]: give two groups or more, such as [groups.controls] and [groups.patients], "
            f"not {len(groups)}"
        )
    if supports_groups and spec.lesions:
        raise CogsimError(
            "[lesions]: in this study lesions belong to a group, as in [groups.patients] "
            "lesions = {gate-lapses = 0.5}"
        )
    for table_name in OVERRIDABLE_TABLES:
        settings = getattr(spec, table_name)
        ranges = {key: value for key, value in settings.items() if _is_uniform_range(value)}
        if ranges and not groups:
            raise CogsimError(
                f'[{table_name}]: {next(iter(ranges))}: only study = "groups" draws a setting for '
                "each subject; to sweep it, give a list"
            )
        for name, table in groups.items():
            if isinstance(group_settings := table.get(table_name, {}), dict):
                groups[name] = table | {table_name: ranges | group_settings}
        spec = spec.replace(
            **{table_name: {key: value for key, value in settings.items() if key not in ranges}}
        )
    return spec.replace(groups=groups)


def _is_uniform_range(value: Any) -> bool:
    # A `clamp` table may have a feature named "uniform", but its value is never a list.
    return isinstance(value, dict) and isinstance(value.get("uniform"), list)


def build_group_axis(spec: Spec, axes: Mapping[str, DesignAxis]) -> DesignAxis:
    """Build the axis of `Group` values from a normalised `spec` and its component `axes`."""
    groups, resolved_spec = [], {}
    for name, values in (spec.groups or {}).items():
        with add_error_prefix(f"[groups.{name}]"):
            if not name.strip():
                raise CogsimError("the group's name is blank; give one, as in [groups.patients]")
            table = GroupTable(**{"subjects": spec.subjects, **values})
            learner = _parse_setting_overrides("learner", table.learner, axes["learner"])
            generator = _parse_setting_overrides("generator", table.generator, axes["generator"])
            groups.append(Group(name, _parse_severities(table.lesions), learner, generator))
        resolved_spec[name] = to_json_compatible(table.model_dump())
    lesion_names = sorted({lesion for group in groups for lesion in group.lesions})
    choices = [
        AxisChoice(replace(group, all_lesions=lesion_names), {GROUP_COLUMN: group.name})
        for group in groups
    ]
    return DesignAxis(choices, resolved_spec)


def _parse_severities(lesions: Mapping[str, Any]) -> dict[str, Any]:
    """Validate each severity or range, and sort by name so that the spec's order has no effect."""
    severities: dict[str, Any] = {}
    for name, value in sorted(lesions.items()):
        with add_error_prefix(f"lesions: {name}"):
            severity_range = (
                _parse_uniform_range(value, is_integer=False) if isinstance(value, dict) else None
            )
            for severity in severity_range or [value]:
                if type(severity) not in (int, float) or not 0 <= severity <= 1:
                    raise CogsimError(
                        f"severity must be a number from 0 to 1, or {RANGE_SYNTAX}, "
                        f"not {severity!r}"
                    )
            severities[name] = severity_range or float(value)
    return severities


def _parse_setting_overrides(
    table_name: str, overrides: Mapping[str, Any], axis: DesignAxis
) -> dict[str, Any]:
    fields = {
        key: field
        for choice in axis.choices
        for key, field in type(choice.value).model_fields.items()
    }
    parsed_overrides = dict(overrides)
    with add_error_prefix(table_name):
        for key, value in overrides.items():
            if key not in fields:
                raise build_unknown_name_error("setting", key, fields)
            if any(key in choice.levels for choice in axis.choices):
                raise CogsimError(
                    f"{key}: is swept in [{table_name}], so a group cannot set it too"
                )
            numeric_types = _get_numeric_types(fields[key].annotation)
            if _is_uniform_range(value) and not numeric_types:
                raise CogsimError(f"{key}: is not a number, so it cannot be drawn from a range")
            if numeric_types and isinstance(value, dict):
                with add_error_prefix(key):
                    parsed_overrides[key] = _parse_uniform_range(
                        value, is_integer=float not in numeric_types
                    )
    return parsed_overrides


def _get_numeric_types(annotation: Any) -> set[type]:
    """Return the subset of {int, float} that `annotation` accepts."""
    if annotation in (int, float):
        return {annotation}
    if get_origin(annotation) in (Union, UnionType, Annotated):
        return set().union(*map(_get_numeric_types, get_args(annotation)))
    return set()


def _parse_uniform_range(value: dict[str, Any], is_integer: bool) -> UniformRange:
    bounds = value.get("uniform")
    if list(value) != ["uniform"] or not isinstance(bounds, list) or len(bounds) != 2:
        raise CogsimError(f"expected a number or {RANGE_SYNTAX}, not {value!r}")
    if not all(type(bound) in (int, float) and isfinite(bound) for bound in bounds):
        raise CogsimError(f"the bounds of a range must be finite numbers, not {bounds!r}")
    if is_integer and any(type(bound) is float for bound in bounds):
        raise CogsimError(f"takes whole numbers, so its bounds must be integers, not {bounds!r}")
    low, high = bounds if is_integer else map(float, bounds)
    if low > high:
        raise CogsimError(f"the range {bounds!r} is reversed; give the lower bound first")
    return UniformRange(low, high)


def assign_case_to_group(case: Case, group: Group) -> Case:
    """Return a copy of `case` in `group`, after validating both bounds of the group's ranges.

    The returned settings are at their lower bounds until `Case.individual` samples them.
    """
    # If learners or generators are compared, a cell samples only the settings that it declares.
    group = replace(
        group,
        learner=_select_supported_settings(group.learner, case.two_module.learner),
        generator=_select_supported_settings(group.generator, case.generator),
    )
    lower_bound_group = group.replace_ranges(lambda table, key, value_range: value_range.low)
    upper_bound_group = group.replace_ranges(lambda table, key, value_range: value_range.high)
    with add_error_prefix(f"[groups.{group.name}]"):
        if (group.learner or group.generator) and not case.has_two_modules:
            raise CogsimError(f"a {case.kind.name} subject has no separate learner or generator")
        for bound_group in (upper_bound_group, lower_bound_group):
            member_case = case.with_settings(bound_group)
            member_case.kind.validate_task(case.task)
        # A lesion must apply in every cell, or a subject's row would record one that it lacks.
        suitability.validate_lesions_apply(list(group.lesions), [member_case])
    severities = {
        name: (lower_bound_group.lesions[name], upper_bound_group.lesions[name])
        for name in group.lesions
    }
    return replace(
        member_case, group=group, lesions=suitability.select_case_lesions(member_case, severities)
    )


def _select_supported_settings(overrides: Mapping[str, Any], component: Settings) -> dict[str, Any]:
    return {key: value for key, value in overrides.items() if key in type(component).model_fields}


def select_control_group(groups: Sequence[Group], stored_name: str | None = None) -> str:
    """Return the name of the group that the others are compared with.

    It is the one named "controls", or else the only one with no lesion, provided that it has no
    distinct learner or generator setting. `stored_name`, the control group of a run that is being
    resumed, takes precedence. Raises `CogsimError` if these rules do not identify one group.
    """
    names = [group.name for group in groups]
    if stored_name is not None and stored_name in names:
        return stored_name
    control_names = [name for name in names if name.casefold() in ("control", "controls")]
    if len(control_names) == 1:
        return control_names[0]
    if control_names:
        raise CogsimError(
            f"[groups]: {' and '.join(control_names)} are each named as the control group. "
            "Rename all but one"
        )
    # A severity of 0 is no lesion.
    unlesioned = [
        group
        for group in groups
        if not any(
            group.replace_ranges(lambda table, key, value_range: value_range.high).lesions.values()
        )
    ]
    if not unlesioned:
        cause = f"every group has a lesion ({', '.join(names)})"
    elif len(unlesioned) > 1:
        cause = f"several groups have no lesion ({', '.join(group.name for group in unlesioned)})"
    elif distinct_settings := _list_distinct_settings(unlesioned[0], groups):
        cause = f"{unlesioned[0].name} has no lesion, but sets its own {distinct_settings[0]}"
    else:
        return unlesioned[0].name
    raise CogsimError(
        f"[groups]: the control group is ambiguous: {cause}. "
        "Rename the group that the others are compared with to [groups.controls]"
    )


def _list_distinct_settings(group: Group, groups: Sequence[Group]) -> list[str]:
    """List the settings of `group` that are not the same in all `groups`."""
    return [
        f"{table_name}.{key}"
        for table_name in OVERRIDABLE_TABLES
        for key, value in group.spec_tables[table_name].items()
        if any(other.spec_tables[table_name].get(key) != value for other in groups)
    ]


def describe_group_columns(cases: Sequence[Case]) -> dict[str, str]:
    """Describe, by name, the columns that record each subject's severities and sampled settings."""
    descriptions = {}
    for case in cases:
        for table, key in case.group.recorded_keys if case.group else ():
            description = f"The {table}'s {key}, as drawn. It is missing in a group that drew none."
            if table == "lesions":
                description = f"The severity of {key}, from 0 to 1. It is 0 in a group without it."
            descriptions[format_group_parameter_column(table, key)] = description
    return descriptions
