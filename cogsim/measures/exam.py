"""The items and random numbers that one subject is tested on, the same in every condition."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cogsim.core.seeds import build_rng
from cogsim.core.subject import SubjectState
from cogsim.core.task import Task
from cogsim.measures.chance_baseline import sample_prior_items
from cogsim.measures.judge import Judge, judge
from cogsim.measures.neighbors import find_nearest_items

MAX_TRAINED_ITEM_COUNT = 2048
"""A larger task's trained items are randomly subsampled to this number."""
NEW_ITEM_COUNT = 512
EXCEPTION_COUNT = 4
MAX_REHEARSED_COUNT = 256


@dataclass(frozen=True, eq=False)
class Exam:
    """The test items and seed of one subject.

    Parameters
    ----------
    task : Task
        The task on which the subject was trained.
    intact : SubjectState
        The subject before any lesion.
    trials : int
        The number of generation trials for each category.
    steps : int
        The number of sampler steps in each trial.
    seed : int
        The seed of the test items and of the trials.

    Examples
    --------
    >>> import cogsim
    >>> round(Exam(cogsim.tasks.xor(), intact=None, trials=8, steps=50, seed=1).spacing, 3)
    0.1
    """

    task: Task
    intact: SubjectState
    trials: int
    steps: int
    seed: int

    @cached_property
    def judge(self) -> Judge:
        return judge(self.task)

    @cached_property
    def old(self) -> Task:
        """The trained items."""
        if len(self.task.inputs) <= MAX_TRAINED_ITEM_COUNT:
            return self.task
        return self.task.subset(
            build_rng(self.seed, "old").choice(
                len(self.task.inputs), MAX_TRAINED_ITEM_COUNT, replace=False
            )
        )

    @cached_property
    def new(self) -> tuple[np.ndarray, np.ndarray]:
        """Items from the prior, and the indices of their true categories."""
        items = sample_prior_items(self.task, NEW_ITEM_COUNT, build_rng(self.seed, "new"))
        return items, self.judge(items)

    @cached_property
    def gaps(self) -> np.ndarray:
        """The distance from each trained item to the nearest other one."""
        return find_nearest_items(self.old.encoded, self.old.encoded, min_distance=0.0)[1]

    @cached_property
    def spacing(self) -> float:
        """The median distance from a trained item to the nearest other one."""
        return float(np.median(self.gaps))

    @cached_property
    def spread(self) -> float:
        """The root-mean-square distance between two trained items of one category."""
        items_by_category = [
            self.old.encoded[self.old.answers == index] for index in np.unique(self.old.answers)
        ]
        return float(
            np.sqrt(
                2 * np.mean([items.var(axis=0, dtype=float).sum() for items in items_by_category])
            )
        )

    @cached_property
    def relearning_task(self) -> Task:
        """A task of exceptions to the intact subject's predictions, among its correct items.

        The exceptions are the random candidates furthest from the trained items, so that they
        conflict with those items as little as possible.
        """
        trained, candidates = self.old, self.new[0][: 8 * EXCEPTION_COUNT]
        distances = find_nearest_items(trained.space.encode(candidates), trained.encoded)[1]
        exception_count = min(EXCEPTION_COUNT, max(1, len(trained.inputs) // 8))
        exceptions = np.unique(
            candidates[np.argsort(-distances, kind="stable")[:exception_count]], axis=0
        )
        evidence = self.intact.recognise(np.concatenate([trained.inputs, exceptions]))
        predictions = evidence.argmax(axis=1)
        exception_categories = (predictions[len(trained.inputs) :] + 1) % len(trained.categories)

        replaced_mask = (
            find_nearest_items(trained.encoded, trained.space.encode(exceptions))[1] == 0
        )
        rehearsed_indices = np.flatnonzero(
            (predictions[: len(trained.inputs)] == trained.answers) & ~replaced_mask
        )
        if len(rehearsed_indices) > MAX_REHEARSED_COUNT:
            rehearsed_indices = build_rng(self.seed, "rehearsed").choice(
                rehearsed_indices, MAX_REHEARSED_COUNT, replace=False
            )
        return replace(
            trained,
            inputs=np.concatenate([trained.inputs[rehearsed_indices], exceptions]),
            targets=np.concatenate(
                [trained.targets[rehearsed_indices], trained.coding.vectors[exception_categories]]
            ),
            rule=None,
            environment=None,
            familiar=False,
            reading=None,
            learner={**trained.learner, "stop": "victory"},
        )
