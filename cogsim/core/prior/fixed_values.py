"""Values that are constant within a group of similar stimuli, such as the six legs of insects.

A Gaussian component would spread such a value over the adjacent ones. These functions detect it
from the inputs alone, without labels, and make the component reproduce it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogsim.core.prior.mixture import GaussianMixture

SIGNIFICANCE_LEVEL = 0.05
"""For the binomial test that a value is more frequent in a cluster than in the table."""
MIN_STIMULUS_COUNT = 3
"""The minimum number of distinct stimuli in a cluster that must have the same value."""
GAP_IN_SDS = 24
"""The distance from a fixed value's score to the nearest other score, in sds of its component."""


class FixedValues(NamedTuple):
    """Parallel arrays, with an entry for each input that is constant within a component."""

    component_indices: np.ndarray
    input_indices: np.ndarray
    score_sds: np.ndarray


def find_multivalued_inputs(encoded: np.ndarray) -> np.ndarray:
    """Return the indices of the inputs that take more than two values in the rows of `encoded`.

    Only these are tested for fixed values. A two-valued input has a single threshold, which lies
    far from both of its values.
    """
    is_interior = (encoded > encoded.min(axis=0)) & (encoded < encoded.max(axis=0))
    return np.flatnonzero(is_interior.any(axis=0))


def split_clusters_on_majority(
    stimuli: np.ndarray, scores: np.ndarray, clusters: list[np.ndarray]
) -> tuple[list[np.ndarray], FixedValues]:
    """Split each of `clusters` in two if a significant majority of it has the same value.

    `stimuli` and `scores` are (distinct stimuli, inputs), and `clusters` holds the row indices of
    each k-means cluster. Returns the row indices of each mixture component, and each value that was
    significant in any cluster and is constant in a component.
    """
    tested_inputs = find_multivalued_inputs(stimuli)
    components: list[np.ndarray] = []
    significant: set[tuple[int, float]] = set()
    for rows in clusters:
        majorities = _find_significant_majorities(stimuli, rows, tested_inputs)
        significant.update(majorities)
        matches = np.ones(len(rows), bool)
        if majorities:
            input_index, value = majorities[0]
            matches = stimuli[rows, input_index] == value
        components += [part for part in (rows[matches], rows[~matches]) if len(part)]

    entries = []
    for input_index, value in sorted(significant):
        matches = stimuli[:, input_index] == value
        gap = np.abs(scores[~matches, input_index] - scores[matches.argmax(), input_index]).min()
        entries += [
            (component_index, input_index, gap / GAP_IN_SDS)
            for component_index, rows in enumerate(components)
            if len(rows) > 1 and matches[rows].all()
        ]
    component_indices, input_indices, sds = np.reshape(entries, (-1, 3)).T
    return components, FixedValues(component_indices.astype(int), input_indices.astype(int), sds)


def apply_fixed_values(mixture: GaussianMixture, fixed_values: FixedValues) -> GaussianMixture:
    """Return `mixture` with each fixed value's sd set to `score_sds`, and its loadings to 0."""
    indices = fixed_values.component_indices, fixed_values.input_indices
    variances, loadings = mixture.variances.copy(), mixture.loadings.copy(order="K")
    variances[indices], loadings[indices] = fixed_values.score_sds**2, 0
    return replace(mixture, variances=variances, loadings=loadings)


def _find_significant_majorities(
    stimuli: np.ndarray, rows: np.ndarray, tested_inputs: np.ndarray
) -> list[tuple[int, float]]:
    """Return (input index, value) for each significant majority in `rows`, lowest p-value first."""
    from scipy.special import bdtrc

    values = stimuli[np.ix_(rows, tested_inputs)]
    # A value that a majority has is always the median.
    medians = np.partition(values, len(rows) // 2, axis=0)[len(rows) // 2]
    match_counts = (values == medians).sum(axis=0)
    is_majority = match_counts >= max(len(rows) // 2 + 1, MIN_STIMULUS_COUNT)
    input_indices, medians = tested_inputs[is_majority], medians[is_majority]
    base_rates = (stimuli[:, input_indices] == medians).mean(axis=0)
    p_values = bdtrc(match_counts[is_majority] - 1, len(rows), base_rates)
    return [
        (int(input_indices[index]), float(medians[index]))
        for index in np.argsort(p_values, kind="stable")
        if p_values[index] < SIGNIFICANCE_LEVEL
    ]
