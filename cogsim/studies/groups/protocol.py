"""Groups protocol: train one member of a group, apply all of its lesions, and score it."""

from typing import NamedTuple

import numpy as np

from cogsim.core.subject import SubjectState
from cogsim.experiment import battery
from cogsim.experiment.case import grow_case_subject
from cogsim.experiment.protocol import Case, Protocol, Tables
from cogsim.generator import Sampler
from cogsim.store.names import GROUP_COLUMN, format_group_parameter_column


class Individual(NamedTuple):
    """One subject of a group, as returned by `results.subject`.

    Parameters
    ----------
    network : object
        The subject's trained model, with its lesions applied.
    generator : Sampler or None
        Its generator, with its settings and lesions applied. None for a one-module subject.
    severities : dict of str to float
        The severity of each of its lesions, from 0 to 1.
    intact : object
        The subject before any lesion, as returned by `cogsim.grow`.
    """

    network: object
    generator: Sampler | None
    severities: dict[str, float]
    intact: object


def simulate_case(case: Case) -> Tables:
    """Return one row of scores, with the subject's sampled severities and settings."""
    member_case = case.individual()
    record = member_case.develop()
    intact = record.stages[-1]
    state, exam = _apply_group_lesions(intact, member_case), battery.examine(member_case, intact)
    # The report infers sparing from the actual outputs, not from the lesions' declared sites.
    is_recognition_intact = np.array_equal(
        intact.recognise(exam.old.inputs), state.recognise(exam.old.inputs)
    )
    sampled_values = _get_sampled_severities_and_settings(case, member_case)
    scores, chance = battery.score_with_chance(member_case, exam, [state])
    return {
        "subjects": battery.subject_row(record)
        | {"recognition_intact": is_recognition_intact}
        | sampled_values,
        "scores": sampled_values | scores,
        "chance": chance,
    }


def _get_sampled_severities_and_settings(case: Case, member_case: Case) -> dict[str, float]:
    assert case.group
    assert member_case.group
    # A subject's severity is 0 for the lesions of other groups.
    return {
        format_group_parameter_column(table, key): member_case.group.spec_tables[table].get(
            key, 0.0
        )
        for table, key in case.group.recorded_keys
    }


def build_individual(case: Case) -> Individual:
    """Rebuild the subject of `case` as it was scored, with its lesions applied."""
    case = case.individual()
    assert case.group
    state = _apply_group_lesions(case.develop().stages[-1], case)
    generator = getattr(state, "generator", None)
    return Individual(
        state.learned_module, generator, dict(case.group.lesions), grow_case_subject(case)
    )


def _apply_group_lesions(state: SubjectState, case: Case) -> SubjectState:
    assert case.group
    for lesion, _ in case.lesions:
        state = battery.Condition(lesion, case.group.lesions[lesion.name]).apply(state, case)
    return state


PROTOCOL = Protocol(
    simulate_case,
    subject=build_individual,
    check=battery.check,
    columns={
        GROUP_COLUMN: "The subject's group.",
        "subject": "The subject's number in its group. Each group has subjects of its own.",
        "recognition_intact": "Whether its lesions left every answer to a trained item as it was.",
    },
    groups=True,
)
