"""Matching a spec's lesions and measures to the cells that they apply to, and logging omissions."""

import logging
from collections.abc import Mapping, Sequence

from cogsim.core.errors import CogsimError
from cogsim.core.registry import is_builtin
from cogsim.core.subject import CAPABILITIES, SubjectType
from cogsim.experiment.case import Case
from cogsim.lesions import LESIONS, Lesion
from cogsim.measures import MEASURES, Measure

log = logging.getLogger("cogsim")

Omissions = dict[str, list[str]]
"""The subject types that a lesion or measure does not apply to, by its name."""

OMISSION_KEYS = {"lesions_left_out": "lesions", "measures_left_out": "measures"}
"""The resolved spec's keys that hold `Omissions`, each with its noun for log messages."""


MEMORY_SEVERITIES = [0.1, 0.5, 0.75, 0.9, 1.0]


def select_case_lesions(
    case: Case, severities_by_lesion: Mapping[str, Sequence[float]]
) -> list[tuple[Lesion, tuple[float, ...]]]:
    """Select the lesions that apply to the cell of `case`, each with its severities."""
    applicable_lesions = _get_applicable_lesions(case)
    return [
        (applicable_lesions[name], tuple(levels))
        for name, levels in severities_by_lesion.items()
        if name in applicable_lesions
    ]


def _get_applicable_lesions(case: Case) -> dict[str, Lesion]:
    uses_familiarity_prior = case.task.familiar and case.generator.uses_own_prior
    module_lesions = LESIONS.select_for_types(*case.kind.module_types)
    return {
        name: lesion
        for name, lesion in module_lesions.items()
        if uses_familiarity_prior or lesion.site != "memory"
    }


def add_memory_lesions(
    default_severities: Mapping[str, list[float]], cases: Sequence[Case]
) -> dict[str, list[float]]:
    """Add the applicable built-in memory lesions, if the defaults cover every other site."""
    sites = {LESIONS[name].site for name in default_severities if name in LESIONS}
    if not sites >= {"generator", "pathway", "learner"}:
        return dict(default_severities)
    memory_lesions = (
        lesion
        for case in cases
        for lesion in _get_applicable_lesions(case).values()
        if lesion.site == "memory"
    )
    memory_severities = {
        lesion.name: MEMORY_SEVERITIES for lesion in memory_lesions if is_builtin(lesion.damage)
    }
    return {
        **default_severities,
        **{
            name: severities
            for name, severities in memory_severities.items()
            if name not in default_severities
        },
    }


def validate_lesions_apply(lesion_names: Sequence[str], cases: Sequence[Case]) -> None:
    """Raise `CogsimError` if one of `lesion_names` applies to none of `cases`."""
    module_types = dict.fromkeys(module for case in cases for module in case.kind.module_types)
    for name in lesion_names:
        LESIONS.find(name, *module_types)
        if not any(name in _get_applicable_lesions(case) for case in cases):
            raise CogsimError(
                f"lesion {name!r} needs a familiarity prior, so the task must be a table or "
                'pictures, and the generator\'s prior must be "own"'
            )


def select_measures(measure_names: Sequence[str] | None, cases: Sequence[Case]) -> list[Measure]:
    """Look up `measure_names` or, if it is None, select all that apply to any of `cases`."""
    if measure_names is not None:
        return [MEASURES.find(name) for name in dict.fromkeys(measure_names)]
    has_table = any(case.task.familiar for case in cases)
    return [
        measure
        for measure in MEASURES.values()
        if any(measure.suits(case.kind) for case in cases)
        and (has_table or not measure.tables_only)
    ]


def validate_measures_apply(
    measures: Sequence[Measure], subject_types: Sequence[SubjectType]
) -> None:
    """Raise `CogsimError` if one of `measures` applies to none of `subject_types`."""
    for measure in measures:
        if not any(map(measure.suits, subject_types)):
            requirements = " and ".join(CAPABILITIES[capability] for capability in measure.needs)
            subject_type_names = ", ".join(
                dict.fromkeys(subject_type.name for subject_type in subject_types)
            )
            raise CogsimError(
                f"measure {measure.name!r} needs a subject that {requirements}, "
                f"which rules out {subject_type_names}"
            )


def find_omitted_lesions_and_measures(
    lesion_names: Sequence[str], measure_names: Sequence[str], cases: Sequence[Case]
) -> dict[str, Omissions]:
    """Build the resolved spec's entries for `OMISSION_KEYS`. A key with no omissions is absent."""
    omissions: dict[str, Omissions] = {}

    def record_omission(spec_key: str, component_name: str, subject_label: str) -> None:
        subject_labels = omissions.setdefault(spec_key, {}).setdefault(component_name, [])
        if subject_label not in subject_labels:
            subject_labels.append(subject_label)

    for case in cases:
        subject_type, applicable_lesions = case.kind, _get_applicable_lesions(case)
        module_lesions = LESIONS.select_for_types(*subject_type.module_types)
        for lesion in lesion_names:
            if lesion not in module_lesions:
                record_omission("lesions_left_out", lesion, subject_type.name)
            elif lesion not in applicable_lesions:
                record_omission("lesions_left_out", lesion, f"flat-prior {case.task_name}")
        for measure in measure_names:
            if not MEASURES[measure].suits(subject_type):
                record_omission("measures_left_out", measure, subject_type.name)
    return omissions


def log_omitted_lesions_and_measures(resolved_spec: Mapping[str, Omissions]) -> None:
    """Log one warning per subject type for its omitted lesions, and one for its measures."""
    for key, noun in OMISSION_KEYS.items():
        names_by_subject_label: dict[str, list[str]] = {}
        for name, subject_labels in resolved_spec.get(key, {}).items():
            for subject_label in subject_labels:
                names_by_subject_label.setdefault(subject_label, []).append(name)
        for subject_label, names in names_by_subject_label.items():
            log.warning(
                "These %s do not suit %s subjects, and are left out of their cells: %s.",
                noun,
                subject_label,
                ", ".join(names),
            )
