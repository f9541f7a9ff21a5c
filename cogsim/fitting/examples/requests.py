"""Requests for examples, each with the participant's preceding trials."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import NamedTuple, Self

import numpy as np

from cogsim.core.errors import find_name_index
from cogsim.core.space import InputSpace
from cogsim.cross_validation.folds import compute_stimulus_ids
from cogsim.fitting.trials import BLANK, ParticipantTrials
from cogsim.runtime.caching import cache_per_instance

CONTINUOUS_BATCH_SIZE = 64
"""The examples per batch if a feature is continuous, when every example is a distinct item."""


@dataclass(frozen=True)
class ExampleRequest:
    """A request for an example of category `category_index` after `earlier_trials`.

    Equality uses only `history_digest`, which `from_trials` computes from the other two fields.
    Participants with the same history therefore share cached predictions.
    """

    history_digest: bytes
    earlier_trials: ParticipantTrials = field(compare=False)
    category_index: int = field(compare=False)

    @classmethod
    def from_trials(cls, earlier_trials: ParticipantTrials, category_index: int) -> Self:
        digest = blake2b(
            repr((earlier_trials.space, earlier_trials.categories, category_index)).encode()
        )
        for array in (earlier_trials.stimuli, earlier_trials.feedback, earlier_trials.asked):
            digest.update(array[earlier_trials.labels != BLANK].tobytes())
        return cls(digest.digest(), earlier_trials, category_index)

    @property
    def space(self) -> InputSpace:
        return self.earlier_trials.space

    @cached_property
    def previous_examples(self) -> np.ndarray:
        """The participant's earlier examples of the category, of shape (examples, features)."""
        return self.earlier_trials.stimuli[self.earlier_trials.asked == self.category_index]

    @cached_property
    def items_by_category(self) -> list[np.ndarray]:
        """For each category, its distinct studied items followed by the participant's examples."""
        trials = self.earlier_trials
        return [
            np.concatenate(
                [
                    _deduplicate_stimuli(
                        trials.stimuli[trials.feedback == category].tobytes(), self.space
                    ),
                    trials.stimuli[trials.asked == category],
                ]
            )
            for category in range(len(trials.categories))
        ]

    @cached_property
    def other_category_items(self) -> np.ndarray:
        """The items of all the other categories, of shape (items, features)."""
        other_items = (
            items
            for index, items in enumerate(self.items_by_category)
            if index != self.category_index
        )
        return np.concatenate([np.empty((0, len(self.space))), *other_items])

    @cached_property
    def is_invention(self) -> bool:
        """Whether no earlier trial had the requested category as its feedback."""
        return self.category_index not in self.earlier_trials.feedback

    @cached_property
    def training_request(self) -> Self:
        """This request restricted to the trials that a learner trains on.

        They include the participant's examples only if `is_invention`.
        """
        if self.is_invention:
            return self
        return self.from_trials(
            self.earlier_trials.subset(self.earlier_trials.feedback != BLANK), self.category_index
        )

    @cached_property
    def trained_categories(self) -> list[int]:
        """The sorted indices of the categories that have been given as feedback."""
        feedback = self.earlier_trials.feedback
        return np.unique(feedback[feedback != BLANK]).tolist()

    @cached_property
    def history_request(self) -> Self:
        """The canonical request among all that have the same training data, as a cache key."""
        if self.is_invention:
            return self
        return self.from_trials(self.training_request.earlier_trials, self.trained_categories[0])


@lru_cache(maxsize=32)
def _deduplicate_stimuli(stimulus_bytes: bytes, space: InputSpace) -> np.ndarray:
    """Return the distinct rows. Successive requests mostly repeat them, and sorting is slow."""
    return np.unique(np.frombuffer(stimulus_bytes).reshape(-1, len(space)), axis=0)


class ItemCounts(NamedTuple):
    """Occurrences of each distinct item in each request, as arrays of shape (requests, items)."""

    in_category: np.ndarray
    """Studied items and examples of the requested category."""
    in_other_categories: np.ndarray
    previous_examples: np.ndarray
    """The participant's examples of the requested category."""


@dataclass(frozen=True, eq=False)
class RequestSet:
    """Requests in one space, which a model evaluates in one call. It hashes by identity."""

    members: tuple[ExampleRequest, ...]

    def __len__(self) -> int:
        return len(self.members)

    @property
    def space(self) -> InputSpace:
        return self.members[0].space

    @cached_property
    def first_example_mask(self) -> np.ndarray:
        """Whether each request is for the participant's first example of its category."""
        return np.array([not len(request.previous_examples) for request in self.members])

    @property
    def distinct_items(self) -> np.ndarray:
        """The distinct items of all the requests, of shape (items, features)."""
        return self._items_and_counts[0]

    @property
    def item_counts(self) -> ItemCounts:
        """The occurrences of each of `distinct_items` in each request."""
        return self._items_and_counts[1]

    def compute_item_distances(
        self, circular_features: tuple[str, ...], points: np.ndarray
    ) -> np.ndarray:
        """Return cached distances from `distinct_items` to `points`, of shape (items, points)."""
        return _compute_cached_distances(
            self, circular_features, np.asarray(points, float).tobytes()
        )

    @cached_property
    def _items_and_counts(self) -> tuple[np.ndarray, ItemCounts]:
        groups = [
            rows
            for request in self.members
            for rows in (
                request.items_by_category[request.category_index],
                request.other_category_items,
                request.previous_examples,
            )
        ]
        rows = np.concatenate(groups)
        _, first_indices, item_indices = np.unique(
            compute_stimulus_ids(rows), return_index=True, return_inverse=True
        )
        counts = np.zeros((len(groups), len(first_indices)), np.int32)
        np.add.at(counts, (np.repeat(range(len(groups)), list(map(len, groups))), item_indices), 1)
        return rows[first_indices], ItemCounts(counts[0::3], counts[1::3], counts[2::3])


@cache_per_instance(1)
def _compute_cached_distances(
    requests: RequestSet, circular_features: tuple[str, ...], point_bytes: bytes
) -> np.ndarray:
    rows = np.frombuffer(point_bytes).reshape(-1, len(requests.space))
    return compute_mean_absolute_distances(
        requests.space, circular_features, requests.distinct_items, rows
    )


@dataclass(frozen=True, eq=False)
class ExampleBatch:
    """Examples that a model predicts in one call. It hashes by identity.

    Attributes
    ----------
    requests : RequestSet
        The distinct requests of the examples.
    request_indices : ndarray of shape (examples,)
        The index in `requests` of each example's request.
    examples : ndarray of shape (examples, features)
        In user units.
    allowed_mask : ndarray of shape (examples, cells), or True
        The grid cells that the participant could choose. It is True if repeats were allowed.
    """

    requests: RequestSet
    request_indices: np.ndarray
    examples: np.ndarray
    allowed_mask: np.ndarray | bool


@lru_cache(maxsize=2)
def build_example_batches(participants: tuple[ParticipantTrials, ...]) -> list[ExampleBatch]:
    """Split the examples of `participants` into batches, in order.

    On a grid they form one batch. Otherwise each batch has at most `CONTINUOUS_BATCH_SIZE`
    examples, since its cost is proportional to its requests times its items.
    """
    example_trials = [(trials, index) for trials in participants for index in trials.examples]
    batch_size = (
        len(example_trials) if participants[0].space.discrete_mask.all() else CONTINUOUS_BATCH_SIZE
    )
    return [
        _build_example_batch(example_trials[start : start + batch_size])
        for start in range(0, len(example_trials), batch_size)
    ]


def _build_example_batch(example_trials: list[tuple[ParticipantTrials, int]]) -> ExampleBatch:
    index_by_request: dict[ExampleRequest, int] = {}
    request_indices = [
        index_by_request.setdefault(build_trial_request(*example_trial), len(index_by_request))
        for example_trial in example_trials
    ]
    examples = np.array([trials.stimuli[trial_index] for trials, trial_index in example_trials])
    allowed_mask: np.ndarray | bool = True
    if not all(trials.repeats for trials, _ in example_trials):
        allowed_mask = np.array(
            [trials.allowed(trial_index) for trials, trial_index in example_trials]
        )
    return ExampleBatch(
        RequestSet(tuple(index_by_request)), np.array(request_indices), examples, allowed_mask
    )


def build_trial_request(trials: ParticipantTrials, trial_index: int) -> ExampleRequest:
    """Return the request of example trial `trial_index`, with only the trials before it."""
    return ExampleRequest.from_trials(
        trials.subset(slice(trial_index)), int(trials.asked[trial_index])
    )


@lru_cache(maxsize=32)
def compute_feature_periods(space: InputSpace, circular_features: tuple[str, ...]) -> np.ndarray:
    """Return each feature's period in user units, or infinity if it is not circular.

    A circular feature's highest value is adjacent to its lowest, as an angle's is.
    """
    periods = np.full(len(space), np.inf)
    circular_indices = [
        find_name_index("circular feature", name, space.names) for name in circular_features
    ]
    periods[circular_indices] = (space.high - space.low + space.value_spacing)[circular_indices]
    return periods


def compute_mean_absolute_distances(
    space: InputSpace, circular_features: tuple[str, ...], points: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """Return the mean absolute difference over features, of shape (points, items).

    `points` and `items` have shape (rows, features), in user units. Each feature is scaled to
    [-1, 1], and any two named levels differ by 2.
    """
    total = np.zeros((len(points), len(items)))
    periods = compute_feature_periods(space, circular_features)
    for feature_index, period in enumerate(periods.tolist()):
        column = space.columns[feature_index]
        differences = np.abs(points[:, feature_index, None] - items[:, feature_index])
        if column.levels:
            total += differences > 0
        else:
            total += np.minimum(differences, period - differences) / (column.high - column.low or 1)
    return total * (2 / len(space))
