"""One participant's trials as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from cogsim.core import grid
from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.tables.levels import get_level_sort_key
from cogsim.tables.trials.canonical import BLANK


@dataclass(frozen=True, eq=False, repr=False)
class ParticipantTrials:
    """One participant's trials, in order. It hashes by identity, so it can key a cache.

    Parameters
    ----------
    participant : str or int
        The participant's name in the table of trials.
    space : InputSpace
        The features and their ranges, which all participants share.
    categories : tuple
        The names of this participant's categories.
    stimuli : ndarray of shape (trials, features)
        In the user's units: the item that was shown, or the example that the participant made.
    feedback : ndarray of shape (trials,)
        The index of the category that was taught, or -1 where the table's cell is empty.
    response : ndarray of shape (trials,)
        The index of the category that was chosen, or -1.
    asked : ndarray of shape (trials,)
        The index of the category of which an example was requested, or -1.
    repeats : bool
        Whether the participant could make the same example of a category twice.

    Examples
    --------
    An item that was studied, a classification without feedback, and an example:

    >>> line = InputSpace.box(0, 4, 1, whole=True)
    >>> trials = ParticipantTrials(
    ...     "1", line, ("a", "b"), [[0], [1], [4]], [0, -1, -1], [-1, 0, -1], [-1, -1, 1]
    ... )
    >>> trials.labels.tolist(), trials.choices.tolist(), trials.examples.tolist()
    ([0, -1, 1], [1], [2])
    """

    participant: Any
    space: InputSpace
    categories: tuple[Any, ...]
    stimuli: np.ndarray
    feedback: np.ndarray
    response: np.ndarray
    asked: np.ndarray
    repeats: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "stimuli", np.asarray(self.stimuli, float))
        for name in ("feedback", "response", "asked"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), np.int64))

    def __len__(self) -> int:
        return len(self.stimuli)

    def __repr__(self) -> str:
        counts = f"{len(self.choices)} choices and {len(self.examples)} examples"
        return f"<Participant {self.participant!r}: {len(self)} trials, with {counts}>"

    @cached_property
    def choices(self) -> np.ndarray:
        """The indices of the trials that have a response."""
        return np.flatnonzero(self.response != BLANK)

    @cached_property
    def examples(self) -> np.ndarray:
        """The indices of the trials on which the participant made an example."""
        return np.flatnonzero(self.asked != BLANK)

    @cached_property
    def scored(self) -> np.ndarray:
        """The indices of the choices and the examples together, in order."""
        return np.union1d(self.choices, self.examples)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each trial's training label: its feedback, or else its requested category, or else -1."""
        return np.where(self.feedback != BLANK, self.feedback, self.asked)

    @cached_property
    def scaled(self) -> np.ndarray:
        """The stimuli scaled to [0, 1], of shape (trials, space.width). See `scale_stimuli`."""
        return scale_stimuli(self.space, self.stimuli)

    @property
    def grid(self) -> np.ndarray | None:
        """Every valid stimulus, of shape (cells, features), or None if a feature is continuous."""
        return _build_grid_points(self.space) if self.space.discrete_mask.all() else None

    @cached_property
    def cells(self) -> np.ndarray:
        """Each stimulus's row in `grid`, of shape (trials,)."""
        cell_coordinates = np.rint(
            (self.stimuli - self.space.low) / self.space.value_spacing
        ).astype(int)
        return np.ravel_multi_index(tuple(cell_coordinates.T), grid.compute_grid_shape(self.space))

    def allowed(self, index: int) -> np.ndarray:
        """Return a mask of the grid cells that the participant could choose on trial `index`.

        Parameters
        ----------
        index : int
            The index of a trial on which an example was requested.

        Returns
        -------
        ndarray of bool, of shape (cells,)
        """
        allowed_mask = np.ones(len(_build_grid_points(self.space)), bool)
        if not self.repeats:
            allowed_mask[self.cells[:index][self.asked[:index] == self.asked[index]]] = False
        return allowed_mask

    def subset(self, rows: Any) -> Self:
        """Return a copy with only the trials that `rows` selects.

        Parameters
        ----------
        rows : slice, array of indices, or Boolean mask of shape (trials,)
            The trials to keep.

        Returns
        -------
        ParticipantTrials
        """
        return replace(
            self,
            stimuli=self.stimuli[rows],
            feedback=self.feedback[rows],
            response=self.response[rows],
            asked=self.asked[rows],
        )

    def task(self) -> Task:
        """Return the labelled trials, in order, as a task that a learner can grow on.

        Returns
        -------
        Task
        """
        labeled_mask = self.labels != BLANK
        if not labeled_mask.any():
            raise CogsimError(f"participant {self.participant!r} has no trial to learn from")
        coding = Coding.of(list(self.categories))
        targets = coding.vectors[self.labels[labeled_mask]]
        return Task("trials", self.stimuli[labeled_mask], targets, self.space, coding)


def find_first_participant(
    participants: Iterable[ParticipantTrials], response_kind: str
) -> ParticipantTrials | None:
    """Return the first of `participants` with any "choices" or "examples", or None."""
    return next((trials for trials in participants if len(getattr(trials, response_kind))), None)


def list_all_categories(participants: Iterable[ParticipantTrials]) -> tuple[Any, ...]:
    """Return the categories that all `participants` share, or else their sorted union."""
    category_sets = {participant.categories for participant in participants}
    if len(category_sets) == 1:
        return category_sets.pop()
    return tuple(sorted(set().union(*category_sets), key=get_level_sort_key))


def scale_stimuli(space: InputSpace, stimuli: np.ndarray) -> np.ndarray:
    """Scale each feature of `stimuli`, of shape (rows, features) in user units, to [0, 1].

    The result has shape (rows, space.width): a feature with more than two named levels is one-hot
    encoded.
    """
    span = np.where(space.high > space.low, space.high - space.low, 1)
    scaled = ((stimuli - space.low) / span)[:, space.source_column_indices]
    for feature, columns in space.one_hot_slices:
        scaled[:, columns] = stimuli[:, feature, None] == np.arange(columns.stop - columns.start)
    return scaled


@lru_cache(maxsize=8)
def _build_grid_points(space: InputSpace) -> np.ndarray:
    points = grid.points(space)
    points.flags.writeable = False
    return points
