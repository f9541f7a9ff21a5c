"""Identification of the rule behind a subject's examples, in tasks with enumerable problems."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogsim.core.space import InputSpace

LAPSE_RATE = 0.1
"""The assumed fraction of a rule follower's examples that are drawn uniformly at random."""


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The candidate rules and the features with which a subject's examples are scored.

    Problems are in the order of `core.grid.points(free)`.

    Parameters
    ----------
    free : InputSpace
        The quantities that the generator varies, which determine the rest of a problem.
    rules : dict of str to array of shape (categories, problems)
        The probability that a follower of each rule gives each answer.
    features : dict of str to array of shape (categories, problems)
        A value for each example, or NaN throughout a category to which the feature does not apply.

    Examples
    --------
    >>> first = np.array([[1, 0, 0], [0, 1, 1]])
    >>> rules = {"first": first, "last": first[:, ::-1]}
    >>> diagnosis = Diagnosis(InputSpace.box(1, 3, 1, whole=True), rules, {})
    >>> diagnosis.identify_rule(np.array([[0, 0, 1], [0.5, 0.5, 0]])).item()
    'last'
    """

    free: InputSpace
    rules: Mapping[str, np.ndarray]
    features: Mapping[str, np.ndarray]

    def identify_rule(self, problem_fractions: np.ndarray) -> np.ndarray:
        """Return the name of the most likely rule, (...), or None where none beats guessing.

        `problem_fractions` is (..., categories, problems): each problem's fraction of a category's
        examples. A rule follower samples uniformly from the problems that the rule assigns to the
        requested category, so of two rules that fit, the narrower is more likely.
        """
        evidence = np.einsum("...cp,rcp->...r", problem_fractions, self._log_likelihood_ratios)
        names = np.array([*self.rules, None])
        # Round, so that ties resolve identically on every machine.
        evidence = evidence.round(9)
        return np.asarray(names[np.where(evidence.max(axis=-1) > 0, evidence.argmax(axis=-1), -1)])

    def compute_feature_means(self, problem_fractions: np.ndarray) -> dict[str, np.ndarray]:
        """Return each feature's mean, (...), over the categories to which it applies.

        `problem_fractions` is as in `identify_rule`.
        """
        category_totals, means = problem_fractions.sum(axis=-1), {}
        for name, values in self.features.items():
            total = np.einsum("...cp,cp->...", problem_fractions, np.nan_to_num(values))
            with np.errstate(invalid="ignore"):
                means[name] = total / category_totals[..., ~np.isnan(values[:, 0])].sum(axis=-1)
        return means

    @cached_property
    def _log_likelihood_ratios(self) -> np.ndarray:
        probabilities = np.array(list(self.rules.values()), float)
        probabilities[~probabilities.any(axis=-1)] = (
            1  # Asked for a category that it lacks, a rule guesses.
        )
        return np.log(
            (1 - LAPSE_RATE) * probabilities / probabilities.mean(axis=-1, keepdims=True)
            + LAPSE_RATE
        )


def convert_difference_to_answers(difference: np.ndarray) -> np.ndarray:
    """Return 0 where `difference`, first side minus second, is positive, 1 at zero, and else 2."""
    return 1 - np.sign(difference).astype(int)


def build_deterministic_rule(answers: np.ndarray) -> np.ndarray:
    """Return the (3, problems) rule that always gives `answers`, (problems,)."""
    return (answers == np.arange(3)[:, None]).astype(float)


def build_direction_feature(difference: np.ndarray) -> np.ndarray:
    """Return a (3, problems) feature: whether `difference` favours the side that has more.

    `difference` is the first side minus the second. The feature is NaN for the "equal" category.
    """
    return np.array([difference > 0, np.full(len(difference), np.nan), difference < 0])


def build_equal_category_feature(values: np.ndarray) -> np.ndarray:
    """Return a (3, problems) feature: `values` for the "equal" category, and otherwise NaN."""
    return np.where(np.arange(3)[:, None] == 1, values, np.nan)
