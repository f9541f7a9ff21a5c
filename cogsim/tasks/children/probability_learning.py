"""Learning probabilities from single outcomes, after Kharratzadeh & Shultz (2016)."""

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.space import Column, InputSpace
from cogsim.core.task import Task
from cogsim.tasks.registry import register

PROBABILITIES = np.array([0.2, 0.8, 0.4, 0.1, 0.9, 0.5, 0.3, 0.7, 0.6, 0.2])
OUTCOMES_PER_EVENT = 50
EVENTS = np.arange(1.0, len(PROBABILITIES) + 1)[:, None]
SPACE = InputSpace((Column("event", 1, len(PROBABILITIES), whole=True),))
CODING = Coding(shift=(0.0,), scale=(1.0,))
_LEARNER_SETTINGS = {
    "preset": "shultz",
    "variant": "sdcc",
    "output": "asymmetric-sigmoid",
    "stop": "cessation",
}


@register("probability-learning")
def probability_learning() -> Task:
    """Ten events, each of which a subject sees happen (1) or not (0) on 50 occasions.

    Examples
    --------
    >>> import cogsim
    >>> cogsim.grow(probability_learning(), seed=1).ending
    'cessation'
    """
    return _build_probability_task("probability-learning", environment=_sample_exposure)


@register("probability-learning-shuffled")
def probability_learning_shuffled() -> Task:
    """The control: the outcomes are shuffled among the events.

    Examples
    --------
    >>> probability_learning_shuffled().exposure(seed=1).sum().item()
    500
    """
    return _build_probability_task(
        "probability-learning-shuffled", environment=_sample_shuffled_exposure
    )


def _build_probability_task(name: str, **task_fields: object) -> Task:
    """Build one pattern per event and outcome. The environment gives each pattern's count."""
    targets = np.repeat([[1.0], [0.0]], len(EVENTS), axis=0)
    settings: dict = {"learner": _LEARNER_SETTINGS, **task_fields}
    return Task(name, np.tile(EVENTS, (2, 1)), targets, SPACE, CODING, **settings)


def _sample_outcomes(rng: np.random.Generator) -> np.ndarray:
    return rng.random((len(EVENTS), OUTCOMES_PER_EVENT)) < PROBABILITIES[:, None]


def _count_pattern_occurrences(task: Task, outcomes: np.ndarray) -> np.ndarray:
    event_outcomes = outcomes[task.inputs[:, 0].astype(int) - 1]
    return (event_outcomes == task.targets).sum(axis=1)[None]


def _sample_exposure(task: Task, rng: np.random.Generator) -> np.ndarray:
    return _count_pattern_occurrences(task, _sample_outcomes(rng))


def _sample_shuffled_exposure(task: Task, rng: np.random.Generator) -> np.ndarray:
    return _count_pattern_occurrences(task, rng.permuted(_sample_outcomes(rng)))


def compute_observed_frequencies(exposure: np.ndarray) -> np.ndarray:
    """Return (events,): the fraction of occasions on which each event occurred.

    `exposure` is (epochs, patterns), from `task.exposure(seed)`.
    """
    return exposure[-1, : len(EVENTS)] / OUTCOMES_PER_EVENT


def score_probability_estimates(estimates: np.ndarray) -> dict[str, np.ndarray]:
    """Compare `estimates`, (..., events), with PROBABILITIES. "r" is NaN if they are constant."""
    estimates = np.asarray(estimates, float)
    x, y = (values - values.mean(axis=-1, keepdims=True) for values in (estimates, PROBABILITIES))
    with np.errstate(invalid="ignore"):
        r = (x * y).sum(axis=-1) / np.sqrt((x * x).sum(axis=-1) * (y * y).sum())
    return {"r": r, "error": np.abs(estimates - PROBABILITIES).mean(axis=-1)}
