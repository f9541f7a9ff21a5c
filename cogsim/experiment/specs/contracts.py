"""Contract checks that run each user-defined component once, before a batch starts."""

from collections.abc import Sequence
from dataclasses import replace

from cogsim.core.errors import add_error_context
from cogsim.core.registry import is_builtin
from cogsim.experiment import battery
from cogsim.experiment.case import Case
from cogsim.generator.checks import check_sampler
from cogsim.learner.checks import check_learner


def validate_user_components(cases: Sequence[Case]) -> None:
    """Raise CogsimError for a learner, generator, lesion or measure that breaks its contract."""
    first_case_by_subject_type = {case.kind.name: case for case in reversed(cases)}
    for case in first_case_by_subject_type.values():
        if case.has_two_modules:
            if not is_builtin(type(case.two_module.learner)):
                check_learner(case.two_module.learner, case.task)
            if not is_builtin(type(case.generator)):
                check_sampler(case.generator, tolerance=None)
        _validate_user_lesions_and_measures(case)


def _validate_user_lesions_and_measures(case: Case) -> None:
    lesions = [entry for entry in case.lesions if not is_builtin(entry[0].damage)]
    measures = [measure for measure in case.measures if not is_builtin(measure.score)]
    if not (lesions or measures) or not case.task.categories:
        return
    intact_state = case.develop().stages[-1]
    for lesion, severities in lesions:
        with add_error_context(f"lesion {lesion.name!r}"):
            for severity in severities:
                lesioned_state = battery.Condition(lesion, severity).apply(intact_state, case)
                lesioned_state.recognise(case.task.inputs[:1])
    for measure in measures:
        with add_error_context(f"measure {measure.name!r}"):
            single_measure_case = replace(case, measures=[measure])
            exam = battery.examine(single_measure_case, intact_state)
            battery.score(single_measure_case, exam, [intact_state] * 3)
