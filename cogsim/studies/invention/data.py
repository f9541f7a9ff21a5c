"""The 394 participants of Austerweil, Liew, Conaway and Kurtz (2024). NOTICE.txt has the licence.

people.csv has one row per participant. A cell of the 9 x 9 grid is two digits, x and then y.
`alphas` were studied, and `betas` were generated, in order. `classified` has one letter per cell,
with y changing fastest: A or B for the response, or - if the cell was not presented.
`classified_again` has the cell and the response of any second presentation.
"""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.grid import points
from cogsim.core.space import Column, InputSpace
from cogsim.core.task import Task

GRID_SIZE = 9
SPACE = InputSpace(tuple(Column(name, 0, GRID_SIZE - 1, whole=True) for name in "xy"))
CATEGORIES = ("alpha", "beta")
TRANSFER_EXPERIMENT = 3
"""No model is fitted to this experiment."""
CIRCULAR_FEATURES = {"corner-circles": ("y",)}
"""The features that were angles, by condition."""


class InventionParticipant(NamedTuple):
    """One participant's data. Stimuli have shape (items, 2), with values from 0 to 8."""

    participant: int
    experiment: int
    condition: str
    alphas: np.ndarray
    betas: np.ndarray
    classified: np.ndarray
    beta_response_mask: np.ndarray
    """Whether the response to each row of `classified` was Beta."""


@cache
def read_participants() -> tuple[InventionParticipant, ...]:
    """Read all participants from people.csv, in order of participant number."""
    text = files("cogsim.studies.invention").joinpath("people.csv").read_text(encoding="utf-8")
    return tuple(map(_parse_participant, csv.DictReader(text.splitlines())))


def get_alphas_by_condition() -> dict[str, np.ndarray]:
    """Return each condition's four Alphas, of shape (4, 2), in order of experiment."""
    ordered = sorted(
        read_participants(), key=lambda participant: (participant.experiment, participant.condition)
    )
    return {participant.condition: participant.alphas for participant in ordered}


def build_alphas_task(name: str) -> Task:
    """Build a task called `name`, whose stimuli are the Alphas, labelled by condition."""
    coding = Coding.of(list(get_alphas_by_condition()))
    targets = np.repeat(
        coding.vectors, [len(alphas) for alphas in get_alphas_by_condition().values()], axis=0
    )
    return Task(
        name, np.concatenate(list(get_alphas_by_condition().values())), targets, SPACE, coding
    )


def _parse_participant(row: dict[str, str]) -> InventionParticipant:
    letters, repeated_text = np.array(list(row["classified"])), row["classified_again"]
    presented_mask = letters != "-"
    answers = np.array([*letters[presented_mask], *(token[2] for token in repeated_text.split())])
    return InventionParticipant(
        int(row["participant"]),
        int(row["experiment"]),
        row["condition"],
        _parse_grid_cells(row["alphas"]),
        _parse_grid_cells(row["betas"]),
        np.concatenate(
            [points(SPACE).astype(int)[presented_mask], _parse_grid_cells(repeated_text)]
        ),
        answers == "B",
    )


def _parse_grid_cells(text: str) -> np.ndarray:
    return np.array([[int(token[0]), int(token[1])] for token in text.split()], int).reshape(-1, 2)
