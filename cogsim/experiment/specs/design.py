"""Building a design from a spec. Every cell is constructed and validated before any case runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from cogsim.core.errors import CogsimError
from cogsim.core.registry import get_docstring_summary
from cogsim.core.settings import Settings
from cogsim.core.subject import SubjectType
from cogsim.core.task import Task
from cogsim.experiment.protocol import Case, Protocol, Trials, find_protocol
from cogsim.experiment.specs import groups, suitability, sweeps
from cogsim.experiment.specs.assembly import RunDesign, assemble_design
from cogsim.experiment.specs.axes import (
    AxisChoice,
    DesignAxis,
    add_error_prefix,
    build_component_axis,
    build_settings_axis,
    to_json_compatible,
)
from cogsim.experiment.specs.contracts import validate_user_components
from cogsim.experiment.specs.images import load_image_tasks
from cogsim.experiment.specs.notes import build_table_notes
from cogsim.experiment.specs.regimes import select_training_regimes
from cogsim.experiment.specs.spec import Spec, SpecRequest, parse_spec
from cogsim.experiment.specs.task_axis import DataPathResolver, build_task_axis
from cogsim.experiment.specs.trial_length import apply_trial_steps, estimate_steps_by_task
from cogsim.generator import GENERATORS
from cogsim.learner.registry import DEFAULT_LEARNER, LEARNERS, get_grow_keywords
from cogsim.measures import MEASURES
from cogsim.store import models
from cogsim.store import tasks as task_store
from cogsim.store.manifest import MAX_CASES, Manifest
from cogsim.store.names import COLUMN_DESCRIPTIONS, GROUP_COLUMN
from cogsim.store.run_directory import compute_file_digest
from cogsim.subjects.types import SUBJECT_TYPES, SubjectComponents

_STORED_MEASURE_FIELDS = ("ability", "label", "description", "higher_is_better")
"""The attributes of each measure that the manifest stores."""


def build_design(request: SpecRequest) -> RunDesign:
    """Build the design of a new run, and log any lesion or measure that some cells omit."""
    design = _expand_spec_to_design(request, {}, is_new=True)
    suitability.log_omitted_lesions_and_measures(design.manifest.spec)
    return design


def _expand_spec_to_design(
    request: SpecRequest, data_path_overrides: Mapping[str, Path], is_new: bool
) -> RunDesign:
    """Expand and validate `request`. `data_path_overrides` replaces its file paths, by name."""
    data_paths: dict[str, Path] = {}

    def resolve_data_path(file_name: str) -> Path:
        if not isinstance(file_name, str):
            raise CogsimError(f"expected the path of a file, not {file_name!r}")
        if file_name not in data_paths:
            data_paths[file_name] = (
                data_path_overrides.get(file_name)
                or request.base_directory / Path(file_name).expanduser()
            )
            # An unreadable file raises here, where the error gets its location in the spec.
            compute_file_digest(data_paths[file_name])
        return data_paths[file_name]

    with add_error_prefix(request.source_label), threadpool_limits(1):
        spec, inherits_lesions = parse_spec(request.values)
        spec = load_image_tasks(spec, request.base_directory)
        protocol = find_protocol(spec.study)
        spec = groups.normalize_group_tables(spec, protocol.groups)
        axes = _build_design_axes(spec, protocol, resolve_data_path)
        _validate_design_size(axes, spec)
        control_group = None
        if protocol.groups:
            all_groups = [choice.value for choice in axes["groups"].choices]
            control_group = groups.select_control_group(all_groups, request.stored_control_group)
        combinations = [
            dict(zip(axes, choices, strict=True))
            for choices in product(*(axis.choices for axis in axes.values()))
        ]
        cells = _build_cell_keys(
            combinations, reserved_columns=[*COLUMN_DESCRIPTIONS, *MEASURES, *protocol.columns]
        )
        cases = [_build_first_case(spec, combination) for combination in combinations]
        if inherits_lesions:
            spec = spec.replace(lesions=suitability.add_memory_lesions(spec.lesions or {}, cases))
        else:
            with add_error_prefix("[lesions]"):
                suitability.validate_lesions_apply(list(spec.lesions or ()), cases)
        measures = suitability.select_measures(spec.measures, cases)
        if is_new:
            suitability.validate_measures_apply(measures, [case.kind for case in cases])
        cases = [
            replace(
                case,
                lesions=suitability.select_case_lesions(case, spec.lesions or {}),
                measures=measures,
            )
            for case in cases
        ]
        if protocol.groups:
            cases = [
                groups.assign_case_to_group(case, combination["groups"].value)
                for case, combination in zip(cases, combinations, strict=True)
            ]
        for case in cases:
            if protocol.check:
                protocol.check(case)
            case.kind.validate_task(case.task)
        if is_new:
            validate_user_components(cases)
        steps_by_task = estimate_steps_by_task(
            [case for case in cases if not case.group or case.group.name == control_group]
        )
        cases = [apply_trial_steps(case, steps_by_task) for case in cases]
    serialized_tasks = {
        task_store.format_task_file_name(index): content
        for index, task in enumerate(spec.tasks)
        if isinstance(task, Task) and (content := task_store.serialize_task(task))
    }
    design_keywords = _build_design_keywords(
        request, spec, axes, cases, steps_by_task, control_group
    )
    return assemble_design(
        request.name, cases, cells, {**data_paths, **serialized_tasks}, **design_keywords
    )


def rebuild_spec_design(stored: Manifest, data_paths: Mapping[str, Path]) -> RunDesign:
    """Rebuild the design of a stored run whose study takes a spec."""
    tasks = list(stored.request["tasks"])
    for index in range(len(tasks)):
        if path := data_paths.get(task_store.format_task_file_name(index)):
            tasks[index] = task_store.read_task(path)
    values = stored.request | {"tasks": tasks}
    request = SpecRequest(stored.name, values, "spec", Path(), stored.control_group)
    rebuilt = _expand_spec_to_design(request, data_paths, is_new=False)
    # The stored request no longer names the lesions and measures that were omitted.
    omissions = {key: stored.spec.get(key) for key in suitability.OMISSION_KEYS}
    return rebuilt._replace(
        manifest=rebuilt.manifest.replace(spec=rebuilt.manifest.spec | omissions)
    )


def _build_design_axes(
    spec: Spec, protocol: Protocol, resolve_data_path: DataPathResolver
) -> dict[str, DesignAxis]:
    @cache
    def load_network(file_name: str) -> Any:
        return models.load(resolve_data_path(file_name))

    def load_source_networks(file_names: Any) -> list[Any]:
        return [
            load_network(str(name))
            for name in (file_names if isinstance(file_names, list) else [file_names])
        ]

    swept_keys = sweeps.find_swept_keys({"kind": spec.kind}, {})
    subject_type_names = list(spec.kind) if swept_keys else [str(spec.kind)]
    subject_types = {name: SUBJECT_TYPES.find(name) for name in subject_type_names}
    axes = {
        "kind": DesignAxis(
            [AxisChoice(name, dict.fromkeys(swept_keys, name)) for name in subject_type_names],
            spec.kind,
        )
    }
    with add_error_prefix("[learner]"):
        axes["learner"] = build_component_axis(
            LEARNERS, DEFAULT_LEARNER, spec.learner, {"sources": load_source_networks}
        )
    with add_error_prefix("[generator]"):
        axes["generator"] = build_component_axis(GENERATORS, "mala", spec.generator)
    with add_error_prefix("[one-module]"):
        one_module_type = subject_types.get("one-module")
        if spec.one_module and one_module_type is None:
            raise CogsimError('has no effect unless kind = "one-module"')
        settings_class = Settings if one_module_type is None else one_module_type.settings_class
        axes["one-module"] = build_settings_axis(settings_class, spec.one_module)
    with add_error_prefix("[trials]"):
        axes["trials"] = build_settings_axis(Trials, spec.trials)
    with add_error_prefix("[protocol]"):
        axes["protocol"] = build_settings_axis(protocol.settings, spec.protocol)
    if protocol.groups:
        axes["groups"] = groups.build_group_axis(spec, axes)
    _validate_design_size(axes, spec)
    with add_error_prefix("tasks"):  # Last, since a large table is the slowest to validate.
        return {"tasks": build_task_axis(spec.tasks, resolve_data_path), **axes}


def _validate_design_size(axes: Mapping[str, DesignAxis], spec: Spec) -> None:
    cell_count = prod(len(axis.choices) for axis in axes.values())
    subject_count = max(_list_group_sizes(axes), default=spec.subjects)
    sweeps.validate_cell_count(cell_count)
    if cell_count * subject_count > MAX_CASES:
        raise CogsimError(
            f"subjects: {subject_count:,} in each cell make {cell_count * subject_count:,} or "
            f"more, and the limit is {MAX_CASES:,}. Reduce subjects"
        )


def _list_group_sizes(axes: Mapping[str, DesignAxis]) -> list[int]:
    group_tables = axes["groups"].resolved_spec if "groups" in axes else {}
    return [group["subjects"] for group in group_tables.values()]


def _build_cell_keys(
    combinations: list[dict[str, AxisChoice]], reserved_columns: list[str]
) -> list[dict[str, Any]]:
    """Build each cell's key columns: "task", and one for each swept setting.

    A column has its setting's name, prefixed with the spec table's if another column has that name.
    """
    swept_settings = dict.fromkeys(
        (table, key)
        for table in combinations[0]
        for combination in combinations
        for key in combination[table].levels
    )
    name_counts = Counter([*reserved_columns, *(key for _, key in swept_settings)])
    columns = {"task": [combination["tasks"].value[0] for combination in combinations]}
    for table, key in swept_settings:
        is_unprefixed = name_counts[key] == 1 or (table, key) == ("groups", GROUP_COLUMN)
        name = key if is_unprefixed else f"{table.replace('-', '_')}_{key}"
        levels = [
            combination[table].levels.get(key, sweeps.ABSENT_LEVEL) for combination in combinations
        ]
        columns[name] = sweeps.coerce_levels_to_common_type(levels)
    rows = list(zip(*columns.values(), strict=True))
    cells = [dict(zip(columns, row, strict=True)) for row in rows]
    row, occurrence_count = Counter(rows).most_common(1)[0]
    if occurrence_count > 1:
        duplicate_label = ", ".join(
            f"{key}={level}" for key, level in cells[rows.index(row)].items()
        )
        raise CogsimError(
            f"the design has the same cell twice ({duplicate_label}); list each value once"
        )
    return cells


def _build_subject_type(choices: dict[str, AxisChoice]) -> SubjectType:
    name = choices["kind"].value
    type_settings = choices[name].value if name in choices else Settings()
    parts = SubjectComponents(choices["learner"].value, choices["generator"].value, type_settings)
    return SUBJECT_TYPES[name].build_subject_type(parts)


def _build_first_case(spec: Spec, choices: dict[str, AxisChoice]) -> Case:
    task_name, task = choices["tasks"].value
    _ = task.prior  # Fit and cache the prior now, so that every worker receives the same one.
    return Case(
        task=task,
        task_name=task_name,
        subject=1,
        spec_seed=spec.seed,
        kind=_build_subject_type(choices),
        learner=get_grow_keywords(choices["learner"].value),
        generator=choices["generator"].value,
        trials=choices["trials"].value,
        settings=choices["protocol"].value,
    )


def _build_design_keywords(
    request: SpecRequest,
    spec: Spec,
    axes: dict[str, DesignAxis],
    cases: Sequence[Case],
    steps_by_task: dict[str, int],
    control_group: str | None,
) -> dict[str, Any]:
    """Return the keywords of `assemble_design` that follow from `spec`."""
    lesions = {lesion.name: lesion for case in cases for lesion, _ in case.lesions}
    measures = cases[0].measures
    effective_values = {
        "measures": [measure.name for measure in measures],
        "lesions": {
            name: severities for name, severities in (spec.lesions or {}).items() if name in lesions
        },
    }
    subject_count = sum(_list_group_sizes(axes)) or spec.subjects
    resolved_spec = {
        "study": spec.study,
        "subjects": subject_count,
        "seed": spec.seed,
        **{table: axis.resolved_spec for table, axis in axes.items()},
        "task_learner": _collect_task_defaults_by_learner(
            cases, axes["learner"].resolved_spec["name"]
        ),
        **effective_values,
        "analysis": spec.analysis.model_dump(),
    }
    if regimes := select_training_regimes(
        [case for case in cases if "learner" not in case.learner]
    ):
        resolved_spec["regimes"] = regimes
    if control_group is not None:
        resolved_spec["control_group"] = control_group
    if steps_by_task:
        resolved_spec["trial_steps"] = steps_by_task
    resolved_spec |= suitability.find_omitted_lesions_and_measures(
        list(spec.lesions or ()),
        list(MEASURES if spec.measures is None else spec.measures),
        cases,
    )
    pattern_hashes: dict[str, Any] = {}
    for name, task in (choice.value for choice in axes["tasks"].choices):
        # Hash the float32 arrays: rounding removes machine differences in the last bit of a sine.
        for array in (task.encoded, task.targets):
            pattern_hashes.setdefault(name, sha256()).update(array.tobytes())
    tasks = [task.name if isinstance(task, Task) else task for task in spec.tasks]
    requested_values = request.values | effective_values | {"tasks": tasks, "kind": spec.kind}
    return {
        "request": to_json_compatible(
            requested_values | {"groups": spec.groups} if spec.groups else requested_values
        ),
        "spec": resolved_spec,
        "subjects": subject_count,
        "patterns": {name: checksum.hexdigest() for name, checksum in pattern_hashes.items()},
        "lesions": {
            name: {
                "site": lesions[name].site,
                "description": get_docstring_summary(lesions[name].damage),
            }
            for name in dict.fromkeys([*effective_values["lesions"], *lesions])
        },
        "measures": {
            measure.name: {key: getattr(measure, key) for key in _STORED_MEASURE_FIELDS}
            for measure in measures
        },
        "columns": groups.describe_group_columns(cases),
        "table_notes": build_table_notes(cases),
        "portable": all(case.kind.portable and not case.task.familiar for case in cases),
    }


def _collect_task_defaults_by_learner(
    cases: Sequence[Case], learner_names: str | list[str]
) -> dict[str, Any]:
    """Collect the tasks' learner defaults, by learner name if `learner_names` is a list."""
    if isinstance(learner_names, str):
        return _collect_task_learner_defaults(cases)
    by_learner = {
        name: _collect_task_learner_defaults(
            [case for case in cases if type(case.two_module.learner) is LEARNERS[name]]
        )
        for name in learner_names
    }
    return {name: task_defaults for name, task_defaults in by_learner.items() if task_defaults}


def _collect_task_learner_defaults(cases: Sequence[Case]) -> dict[str, Any]:
    """Collect, by task name, the task's learner defaults that take effect in at least one cell."""
    defaults_by_task: dict[str, Any] = {}
    for case in cases:
        defaults = case.two_module.learner.task_defaults(case.task)
        if effective_defaults := {
            key: value for key, value in defaults.items() if key not in case.learner
        }:
            defaults_by_task.setdefault(case.task_name, {}).update(
                to_json_compatible(effective_defaults)
            )
    return defaults_by_task
