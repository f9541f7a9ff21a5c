"""Fitting the familiarity prior to a table's inputs, without their labels.

Each value is mapped to a latent score, which is nearly normal for any column distribution. k-means
clusters the rows' scores, and a Gaussian is fitted to each cluster, so a sample interpolates
between similar stimuli. A value that most of a cluster has, such as a number of legs, gets a
component in which it is constant.
"""

from dataclasses import replace

import numpy as np

from cogsim.core.prior import Prior
from cogsim.core.prior.dependencies import find_exclusive_flag_groups, find_linear_dependencies
from cogsim.core.prior.fixed_values import apply_fixed_values, split_clusters_on_majority
from cogsim.core.prior.mixture import GaussianMixture, fit_low_rank_covariance
from cogsim.core.seeds import build_rng
from cogsim.core.space import InputSpace

ROWS_PER_COMPONENT = 8
"""At least half of these rows are distinct stimuli."""
RANK_SCORE_WEIGHT = 0.25
"""The weight of a value's normal score in its latent score. The rest is the value's arcsinh."""
RIDGE_VARIANCE = 1e-3
"""Added to the variance of each score, so that every covariance has full rank."""
VARIANCE_INFLATIONS = (0, 0.25, 0.5, 1, 2)
"""Multiples of a component's variances that are added in turn, until duplicates are rare enough."""
MAX_DUPLICATE_FRACTION = 0.04
"""The limit on samples that duplicate a training row, unless new rows would do so more often."""
MIN_VALID_FRACTION = 0.1
"""Linear dependencies are retained only if this fraction of samples satisfies them within range."""

# Size limits.
MAX_CLUSTER_COUNT = 64
"""`split_clusters_on_majority` can divide each k-means cluster into two components."""
MAX_CLUSTERED_ROWS = 5_000
"""The size of the sample that k-means fits its centres to."""
QUANTILE_NODE_COUNT = 513


def fit_familiarity_prior(
    space: InputSpace, encoded: np.ndarray, preserve_variance: bool = False
) -> Prior:
    """Fit a prior to the rows of `encoded`, deterministically.

    `preserve_variance` is passed to `compute_interpolated_quantiles` for each continuous column.
    """
    from threadpoolctl import threadpool_limits

    from cogsim.core.prior.sampling import BATCH_SIZE, sample_valid_batch

    _, unique_indices, repeat_counts = np.unique(
        _hash_rows(encoded), return_index=True, return_counts=True
    )
    stimuli = encoded[unique_indices]
    flags = find_exclusive_flag_groups(space, stimuli)

    grouped_mask = np.zeros(space.width, bool)
    flag_slices = [slice(start, stop) for start, stop, _ in flags]
    for span in [span for _, span in space.one_hot_slices] + flag_slices:
        grouped_mask[span] = True

    with threadpool_limits(1):  # The order of a parallel sum would change the last bits.
        scores = _compute_latent_scores(space, encoded, unique_indices, grouped_mask)
        clusters = _cluster_scores(scores, int(repeat_counts.sum()))
        components, fixed_values = split_clusters_on_majority(stimuli, scores, clusters)
        mixture = _fit_mixture(scores, repeat_counts, components)
        ties = find_linear_dependencies(stimuli)

    # Rounding to a discrete column's values can turn an interpolated sample into a duplicate.
    training_hashes = _hash_rows(space.decode(stimuli))
    max_duplicate_fraction = max(
        _estimate_duplicate_probability(space, repeat_counts), MAX_DUPLICATE_FRACTION
    )
    base_variances = mixture.total_variances
    for inflation in VARIANCE_INFLATIONS:
        inflated_mixture = replace(
            mixture, variances=mixture.variances + inflation * base_variances
        )
        inflated_mixture = apply_fixed_values(inflated_mixture, fixed_values)
        tables = _build_quantile_tables(
            space, encoded, inflated_mixture, grouped_mask, preserve_variance
        )
        prior = Prior(inflated_mixture, *tables, flags, ties)
        samples = sample_valid_batch(space, prior, build_rng(0, "check"))
        if len(samples) < MIN_VALID_FRACTION * BATCH_SIZE:  # The dependencies are coincidental.
            prior = replace(prior, ties=(ties := ties[:0]))
            samples = sample_valid_batch(space, prior, build_rng(0, "check"))
        duplicate_mask = np.isin(_hash_rows(space.decode(samples)), training_hashes)
        if duplicate_mask.mean() <= max_duplicate_fraction:
            break
    return prior


def _compute_latent_scores(
    space: InputSpace, encoded: np.ndarray, row_indices: np.ndarray, grouped_mask: np.ndarray
) -> np.ndarray:
    """Return the latent scores of `encoded[row_indices]`. Ranks are taken over all rows."""
    from cogsim.core.prior.quantiles import compute_normal_scores

    # The inputs of an exclusive group are decoded by argmax, so their scores are 0 and 1.
    scores = (encoded > (space.encoded_low + space.encoded_high) / 2)[row_indices].astype(float)
    for input_index in np.flatnonzero(~grouped_mask).tolist():
        # Ranks alone would remove a gap between two groups of values, and samples would fall in it.
        rank_scores = compute_normal_scores(encoded[:, input_index])[row_indices]
        value_scores = np.arcsinh(encoded[row_indices, input_index])
        scores[:, input_index] = (
            RANK_SCORE_WEIGHT * rank_scores + (1 - RANK_SCORE_WEIGHT) * value_scores
        )
    return scores


def _hash_rows(rows: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash of each row. Hashes are much faster to sort than rows."""
    bits = np.add(rows, 0.0, dtype=np.float32, order="C").view(np.uint32)
    multipliers = build_rng(0, "fingerprints").integers(2**63, size=rows.shape[1], dtype=np.uint64)
    return np.einsum("ri,i->r", bits, multipliers)


def _estimate_duplicate_probability(space: InputSpace, repeat_counts: np.ndarray) -> float:
    """Estimate the probability that a new row equals a stimulus that is already in the table.

    `repeat_counts` holds each distinct stimulus's number of rows. The estimate is the fraction of
    rows that are repeated (after Good and Turing), or the fraction of `space` that the stimuli
    occupy, whichever is larger.
    """
    steps = np.maximum(space.precision, space.value_spacing)
    value_counts = [
        len(column.values) or (1 + (column.high - column.low) / step if step else np.inf)
        for column, step in zip(space.columns, steps, strict=True)
        if column.low < column.high
    ]
    covered_fraction = len(repeat_counts) * np.exp(-np.log(value_counts).sum())
    return max(repeat_counts[repeat_counts > 1].sum() / repeat_counts.sum(), covered_fraction)


def _fit_mixture(
    scores: np.ndarray, repeat_counts: np.ndarray, rows_by_component: list[np.ndarray]
) -> GaussianMixture:
    """Fit a Gaussian to each of `rows_by_component`, with rows weighted by `repeat_counts`."""
    means = np.array(
        [np.average(scores[rows], 0, repeat_counts[rows]) for rows in rows_by_component]
    )
    weights = (
        np.array([repeat_counts[rows].sum() for rows in rows_by_component]) / repeat_counts.sum()
    )
    covariance_factors = [
        _compute_covariance_factor(scores[rows] - mean, repeat_counts[rows])
        for rows, mean in zip(rows_by_component, means, strict=True)
    ]
    pooled = fit_low_rank_covariance(
        np.vstack(
            [
                np.sqrt(weight) * factor
                for weight, factor in zip(weights, covariance_factors, strict=True)
            ]
        )
    )

    variances, loadings = [], []
    for rows, component_factor in zip(rows_by_component, covariance_factors, strict=True):
        # Shrink to the pooled covariance by one stimulus's weight, so no component is degenerate.
        pooled_weight = 1 / (len(rows) + 1)
        blended_factor = np.vstack(
            [np.sqrt(1 - pooled_weight) * component_factor, np.sqrt(pooled_weight) * pooled[1].T]
        )
        residual, factors = fit_low_rank_covariance(blended_factor)
        variances.append(residual + pooled_weight * pooled[0] + RIDGE_VARIANCE)
        loadings.append(factors)
    return GaussianMixture(weights, means, np.array(variances), np.array(loadings))


def _compute_covariance_factor(
    centered_scores: np.ndarray, repeat_counts: np.ndarray
) -> np.ndarray:
    """Return D, with no more rows than columns, such that D.T @ D is the weighted covariance."""
    weighted = centered_scores * np.sqrt(repeat_counts / repeat_counts.sum())[:, None]
    row_count, input_count = weighted.shape
    return weighted if row_count <= input_count else np.asarray(np.linalg.qr(weighted, mode="r"))


def _cluster_scores(scores: np.ndarray, total_row_count: int) -> list[np.ndarray]:
    from sklearn.cluster import KMeans

    cluster_count = np.clip(
        min(total_row_count, 2 * len(scores)) // ROWS_PER_COMPONENT, 1, MAX_CLUSTER_COUNT
    )
    sample_indices = build_rng(0, "neighbourhoods").permutation(len(scores))[:MAX_CLUSTERED_ROWS]
    restart_count = min(1 + 2**17 // scores[sample_indices].size, 10)  # Bounds the total work.
    cluster_labels = (
        KMeans(cluster_count, n_init=restart_count, random_state=0)
        .fit(scores[sample_indices])
        .predict(scores)
    )
    return [
        np.flatnonzero(cluster_labels == cluster_index)
        for cluster_index in np.unique(cluster_labels)
    ]


def _build_quantile_tables(
    space: InputSpace,
    encoded: np.ndarray,
    mixture: GaussianMixture,
    grouped_mask: np.ndarray,
    preserve_variance: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each input's range of scores, and its value at each node.

    Scores pass through the mixture's marginal distribution function, so that samples have exactly
    the column's distribution.
    """
    from cogsim.core.prior.quantiles import (
        compute_discrete_quantiles,
        compute_interpolated_quantiles,
    )

    ranges = np.tile([0.0, 1.0], (space.width, 1))
    tables = np.zeros((space.width, QUANTILE_NODE_COUNT), np.float32)
    for input_index in np.flatnonzero(~grouped_mask).tolist():
        means = mixture.means[:, input_index]
        half_widths = 5 * mixture.compute_input_sds(input_index)
        nodes = np.linspace(
            (means - half_widths).min(), (means + half_widths).max(), QUANTILE_NODE_COUNT
        )
        values = encoded[:, input_index]
        probabilities = mixture.compute_marginal_cdf(input_index, nodes)
        ranges[input_index] = nodes[[0, -1]]
        column = space.columns[space.source_column_indices[input_index]]
        if column.values or np.ptp(values) == 0:
            tables[input_index] = compute_discrete_quantiles(values, probabilities)
        else:
            low, high = np.array(
                [space.encoded_low[input_index], space.encoded_high[input_index]], np.float32
            )
            step = max(column.precision, column.value_spacing) / column.scale
            tables[input_index] = compute_interpolated_quantiles(
                values, probabilities, low, high, step, preserve_variance
            )
    return ranges, tables
