"""Dissociation protocol: train a subject, apply each lesion, and score both abilities."""

import numpy as np

from cogsim.experiment import battery
from cogsim.experiment.protocol import Case, Protocol, Tables


def simulate_case(case: Case) -> Tables:
    record = case.develop()
    intact, conditions = record.stages[-1], battery.conditions(case)
    states = [condition.apply(intact, case) for condition in conditions]
    scores, chance = battery.score_with_chance(case, battery.examine(case, intact), states)
    stage = len(record.stages) - 1
    return {
        "subjects": battery.subject_row(record),
        "scores": {"stage": stage, **battery.condition_columns(conditions), **scores},
        "chance": chance,
    }


def build_picture_arrays(case: Case) -> dict[str, np.ndarray]:
    intact = case.develop().stages[-1]
    conditions = battery.conditions(case)
    states = [condition.apply(intact, case) for condition in conditions]
    columns = battery.condition_columns(conditions)
    return battery.snapshot(battery.examine(case, intact), states) | {
        "conditions": np.array(columns["lesion"]),
        "severities": np.array(columns["severity"]),
    }


PROTOCOL = Protocol(simulate_case, picture=build_picture_arrays, check=battery.check)
