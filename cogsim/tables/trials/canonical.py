"""The canonical table of trials, which no longer depends on how the files were written."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from cogsim.core.space import InputSpace
from cogsim.tables.table import RawTable
from cogsim.tables.trials.columns import TrialColumns
from cogsim.tables.trials.options import TrialOptions

BLANK = -1
"""The category index of an empty cell."""


@dataclass(frozen=True, eq=False)
class TrialTable:
    """Trials sorted by participant and then by time. Each array has one entry for each row."""

    table: RawTable
    """The user's cells for the same rows, for messages and for the columns that have no role."""
    columns: TrialColumns
    options: TrialOptions
    participant_names: list[Any]
    participant_indices: np.ndarray
    space: InputSpace
    stimuli: np.ndarray
    categories: tuple[Any, ...]
    """All participants' categories. `feedback`, `response` and `asked` index them, or are BLANK."""
    has_category: np.ndarray
    """Of shape (participants, categories): whether the participant has the category."""
    are_categories_declared: bool
    feedback: np.ndarray
    response: np.ndarray
    asked: np.ndarray

    def iterate_participants(self) -> Iterator[tuple[Any, slice]]:
        """Yield each participant's name and rows."""
        stops = np.bincount(self.participant_indices).cumsum().tolist()
        for name, (start, stop) in zip(self.participant_names, pairwise([0, *stops]), strict=True):
            yield name, slice(start, stop)

    def count_by_participant(self, row_mask: np.ndarray) -> np.ndarray:
        """Count each participant's rows in `row_mask`."""
        return np.bincount(
            self.participant_indices[row_mask], minlength=len(self.participant_names)
        )

    def list_categories(self, category_mask: np.ndarray) -> list[Any]:
        """Return the names of the categories in `category_mask`."""
        return [self.categories[index] for index in np.flatnonzero(category_mask)]

    def format_participant(self, row_index: Any) -> str:
        """Return a phrase such as "participant 'p1'" for the row at `row_index`."""
        return f"participant {self.participant_names[self.participant_indices[row_index]]!r}"

    @cached_property
    def has_feedback(self) -> np.ndarray:
        return self.feedback != BLANK

    @cached_property
    def has_response(self) -> np.ndarray:
        return self.response != BLANK

    @cached_property
    def is_example(self) -> np.ndarray:
        return self.asked != BLANK

    @cached_property
    def is_active(self) -> np.ndarray:
        """Whether each row has feedback, a response or a requested example."""
        return self.has_feedback | self.has_response | self.is_example

    @cached_property
    def is_error(self) -> np.ndarray:
        """Whether the row has a response that differs from its feedback."""
        return self.has_feedback & self.has_response & (self.feedback != self.response)
