"""Development protocol: score recognition and generation at every stage of growth."""

import numpy as np

from cogsim.experiment import battery
from cogsim.experiment.protocol import Case, Protocol, Tables

MAX_SNAPSHOT_STAGES = 26


def simulate_case(case: Case) -> Tables:
    record = case.develop()
    conditions, stage_count = battery.conditions(case), len(record.stages)
    stage_scores = []
    for stage, intact in enumerate(record.stages, 1):
        # All stages use the same test items and seeds, so only the stage changes the scores.
        exam = battery.examine(case, intact)
        states = [condition.apply(intact, case) for condition in conditions]
        if stage < stage_count:
            scores = battery.score(case, exam, states)
        else:
            scores, chance = battery.score_with_chance(case, exam, states)
        stage_scores.append(scores)
    return {
        "subjects": battery.subject_row(record),
        "scores": {
            "stage": np.repeat(range(stage_count), len(conditions)),
            "epoch": np.repeat(record.stage_epochs, len(conditions)),
            **battery.condition_columns(conditions * stage_count),
            **{
                name: np.concatenate([columns[name] for columns in stage_scores]) for name in scores
            },
        },
        "chance": chance,
    }


def build_picture_arrays(case: Case) -> dict[str, np.ndarray]:
    record = case.develop()
    states, growth = record.stages, record.snapshot()
    stages = np.unique(np.linspace(0, len(states) - 1, MAX_SNAPSHOT_STAGES).round().astype(int))
    selected_states = [states[stage] for stage in stages]
    return (
        battery.snapshot(battery.examine(case, selected_states[-1]), selected_states)
        | growth
        | {"stages": stages}
    )


PROTOCOL = Protocol(
    simulate_case,
    picture=build_picture_arrays,
    check=battery.check,
    columns={"epoch": "The epochs that had passed at the end of this stage."},
)
