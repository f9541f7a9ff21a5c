"""Onset protocol: interrupt a subject's growth, apply a lesion, and resume growth.

Sham is interrupted at the same stage and resumes from the same seed, so a difference from sham
is the cost of the lesion and not of the interruption.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from cogsim.core.settings import Settings
from cogsim.core.subject import SubjectState
from cogsim.experiment import battery
from cogsim.experiment.protocol import Case, Protocol, Tables


class OnsetSettings(Settings):
    """The `[protocol]` table of the onset study."""

    onsets: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        {"early": 0.25, "midway": 0.5, "late": 0.75, "grown": 1.0}, min_length=1, max_length=12
    )
    """Each onset's name, and the share of the subject's own stages that have passed by then."""

    def compute_onset_stages(self, last_stage: int) -> dict[str, int]:
        """Return each onset's nearest stage, in order of age. A tie rounds to the later stage."""
        by_age = sorted(self.onsets.items(), key=lambda onset: onset[1])
        return {name: int(fraction * last_stage + 0.5) for name, fraction in by_age}


def validate_case(case: Case[OnsetSettings]) -> None:
    case.require("epochs", "further learning")
    battery.check(case)


def simulate_case(case: Case[OnsetSettings]) -> Tables:
    record = case.develop()
    conditions = battery.conditions(case)
    acute, final = [], []
    for onset, stage in case.settings.compute_onset_stages(len(record.stages) - 1).items():
        keys = {"onset": onset, "stage": stage, **battery.condition_columns(conditions)}
        states = [condition.apply(record.stages[stage], case) for condition in conditions]
        acute.append(keys | _score_states(case, states))
        regrown = [state.continue_learning(case.task, case.seed("regrowth")) for state in states]
        costs = {
            "age": record.stage_epochs[stage],
            "relearnt": [regrowth.solved for regrowth in regrown],
            "n_hidden": [regrowth.n_hidden for regrowth in regrown],
            "further_epochs": [regrowth.epochs for regrowth in regrown],
            "further_units": [regrowth.recruited or 0 for regrowth in regrown],
        }
        final.append(
            keys | costs | _score_states(case, [regrowth.stages[-1] for regrowth in regrown])
        )
    exam = battery.examine(case, record.stages[-1])
    return {
        "subjects": battery.subject_row(record),
        "scores": _concatenate_column_blocks(final, len(conditions)),
        "acute": _concatenate_column_blocks(acute, len(conditions)),
        "chance": battery.score_with_chance(case, exam, [])[1],
    }


def _score_states(case: Case[OnsetSettings], states: list[SubjectState]) -> dict[str, np.ndarray]:
    """Score `states`. The first is sham's, and serves as the intact subject at that age."""
    return battery.score(case, battery.examine(case, states[0]), states)


def _concatenate_column_blocks(
    blocks: list[dict[str, Any]], rows_per_block: int
) -> dict[str, np.ndarray]:
    return {
        name: np.concatenate([np.broadcast_to(block[name], rows_per_block) for block in blocks])
        for name in blocks[0]
    }


PROTOCOL = Protocol(
    simulate_case,
    settings=OnsetSettings,
    check=validate_case,
    columns={
        "onset": 'When growth was interrupted. Table "acute" has the scores just after the '
        'lesion, and "scores" has those after growing on.',
        "age": "The epochs that had passed at the onset.",
        "relearnt": "Whether the subject had learnt the task when it stopped growing on.",
        "further_epochs": "Epochs from the onset to the end of growth.",
        "further_units": "Units recruited from the onset to the end of growth.",
    },
)
