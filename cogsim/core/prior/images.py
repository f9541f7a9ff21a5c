"""Fitting the familiarity prior to a set of images, without their labels.

It is a mixture of Gaussians, as for a table. Each component spans a few similar images, so a
sample is a new linear combination of them. Unlike a table's columns, pixels get no independent
noise, which would appear as speckle, and they all use one quantile function.
"""

from dataclasses import replace
from math import ceil

import numpy as np
from threadpoolctl import threadpool_limits

from cogsim.core.prior import Prior
from cogsim.core.prior.mixture import GaussianMixture
from cogsim.core.seeds import build_rng
from cogsim.core.space import InputSpace

IMAGES_PER_COMPONENT = 9
"""More images would blur the samples, and fewer would make them near-duplicates."""
RIDGE_VARIANCE = 1e-4
"""Each pixel's independent variance, in encoded units. It only gives the covariance full rank."""
MIN_COMPONENT_COUNT, MAX_COMPONENT_COUNT = 64, 256
MAX_MEAN_ELEMENTS = 2**19
"""The limit on components x inputs, within the limits above. It bounds time and memory."""
MAX_CLUSTERED_IMAGES = 5_000
"""The size of the sample that k-means fits its centres to."""
QUANTILE_NODE_COUNT = 65
STRICT_OBSERVATION_COUNT, TOLERANT_OBSERVATION_COUNT = 256, 8
"""The effective number of independent observations in a full image, when matching a fragment."""
TOLERANT_WEIGHT_FRACTION = 0.2
"""The fraction of the components' weight that comes from the tolerant match."""
_HISTOGRAM_IMAGE_COUNT = 128
"""The number of sampled images, and of training images, whose intensity histograms are matched."""


def fit_image_prior(space: InputSpace, encoded: np.ndarray, component_scores: np.ndarray) -> Prior:
    """Fit a prior to the images in `encoded`, deterministically.

    Distances between images are measured on `component_scores`, (images, dimensions). In the prior,
    a pixel's latent score is its encoded value.
    """
    with threadpool_limits(1):  # The order of a parallel sum would change the last bits.
        weights, rows_by_component = _cluster_images(component_scores, space.width)
        means = np.array([encoded[rows].mean(axis=0) for rows in rows_by_component])
        loadings = np.array([_compute_factor_loadings(encoded[rows]) for rows in rows_by_component])
        mixture = GaussianMixture(
            weights, means, np.full(means.shape, RIDGE_VARIANCE, np.float32), loadings
        )
        return Prior(mixture, *_build_histogram_matching_tables(space, encoded, mixture))


def condition_on_fragment(
    mixture: GaussianMixture, pixel_indices: np.ndarray, pixel_values: np.ndarray
) -> GaussianMixture:
    """Return the mixture of the other pixels, given the encoded `pixel_values` at `pixel_indices`.

    A new image differs from every combination of training images, and the errors of adjacent pixels
    are correlated. So the known pixels are treated as noisy, with a variance proportional to the
    pixel count. A strict match alone would select only the fragment's most probable category. Part
    of the weight therefore comes from a tolerant match, so that the generator can reach other
    categories.
    """
    input_count = mixture.means.shape[1]
    weights, _, _ = mixture.select_marginal(pixel_indices).compute_factor_posterior(
        pixel_values, noise_variance=input_count / TOLERANT_OBSERVATION_COUNT
    )
    tolerant_weights = weights / weights.sum()
    strict_mixture = mixture.condition_on_inputs(
        pixel_indices, pixel_values, noise_variance=input_count / STRICT_OBSERVATION_COUNT
    )
    return replace(
        strict_mixture,
        weights=(1 - TOLERANT_WEIGHT_FRACTION) * strict_mixture.normalized_weights
        + TOLERANT_WEIGHT_FRACTION * tolerant_weights,
    )


def _cluster_images(
    component_scores: np.ndarray, input_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each k-means centre's fraction of the images, and its nearest distinct images."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances

    distinct_indices = np.unique(component_scores, axis=0, return_index=True)[1]
    distinct_indices = build_rng(0, "neighbourhoods").permutation(distinct_indices)
    distinct_indices = distinct_indices[:MAX_CLUSTERED_IMAGES]
    # In a small set, the nine nearest images would be dissimilar.
    images_per_cluster = int(np.clip(len(distinct_indices) // 8, 3, IMAGES_PER_COMPONENT))
    # Clusters overlap, so that nearly every image belongs to one.
    covering_count = ceil(len(distinct_indices) / max(images_per_cluster // 2, 2))
    cluster_count = min(
        covering_count,
        int(np.clip(MAX_MEAN_ELEMENTS // input_count, MIN_COMPONENT_COUNT, MAX_COMPONENT_COUNT)),
    )
    clusters = KMeans(cluster_count, n_init=1, random_state=0).fit(
        component_scores[distinct_indices]
    )
    distances = pairwise_distances(clusters.cluster_centers_, component_scores[distinct_indices])
    member_indices = distinct_indices[
        np.argsort(distances, axis=1, kind="stable")[:, :images_per_cluster]
    ]
    cluster_sizes = np.bincount(clusters.predict(component_scores), minlength=cluster_count)
    return cluster_sizes / len(component_scores), member_indices


def _compute_factor_loadings(encoded_images: np.ndarray) -> np.ndarray:
    """Return L, (inputs, images - 1), such that L @ L.T is the covariance of `encoded_images`."""
    from scipy.linalg import helmert

    return (
        encoded_images.T @ helmert(len(encoded_images)).T / np.sqrt(len(encoded_images))
    ).astype(np.float32)


def _build_histogram_matching_tables(
    space: InputSpace, encoded: np.ndarray, mixture: GaussianMixture
) -> tuple[np.ndarray, np.ndarray]:
    """Return each input's range of scores, and its value at each node.

    Combining images turns their edges grey. One curve for all pixels restores the intensity
    histogram of the training images.
    """
    rng = build_rng(0, "shades")
    sampled_images = [
        mixture.means[k] + mixture.loadings[k] @ rng.standard_normal(mixture.loadings.shape[2])
        for k in rng.choice(len(mixture.weights), _HISTOGRAM_IMAGE_COUNT, p=mixture.weights)
    ]
    training_images = encoded[rng.permutation(len(encoded))[:_HISTOGRAM_IMAGE_COUNT]]
    # The curve is the same for every pixel in the task's units, where none is centred.
    nodes = np.linspace(space.low.min(), space.high.max(), QUANTILE_NODE_COUNT)
    sampled_intensities = np.sort(np.array(sampled_images) * space.scale + space.shift, axis=None)
    probabilities = np.searchsorted(sampled_intensities, nodes) / len(sampled_intensities)
    curve = np.quantile(training_images * space.scale + space.shift, probabilities)
    ranges, tables = (
        (intensities[:, None] - space.shift) / space.scale
        for intensities in (nodes[[0, -1]], curve)
    )
    return ranges.T, tables.T.astype(np.float32)
