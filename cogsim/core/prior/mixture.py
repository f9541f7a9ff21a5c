"""A mixture of Gaussians whose covariances are diagonal plus low rank (factor analysers)."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from cogsim.core.batches import iter_row_slices

MAX_RANK = 16
_BATCH_ELEMENT_COUNT = 2**16
"""The approximate number of loadings that are processed at once, so that they fit in the cache."""


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """A mixture in which component k has covariance diag(variances[k]) + L @ L.T, L = loadings[k].

    At a fixed rank, every method takes time and memory that are linear in the number of inputs.
    """

    weights: np.ndarray
    """(components,)"""
    means: np.ndarray
    """(components, inputs)"""
    variances: np.ndarray
    """(components, inputs)"""
    loadings: np.ndarray
    """(components, inputs, rank)"""

    def __post_init__(self) -> None:
        component_count, input_count, _ = self.loadings.shape
        shapes = (self.weights.shape, self.means.shape, self.variances.shape)
        if not (
            shapes
            == ((component_count,), (component_count, input_count), (component_count, input_count))
            and all(np.isfinite(part).all() for part in self.arrays.values())
            and (self.variances > 0).all()
            and (self.weights >= 0).all()
            and self.weights.any()
        ):
            raise ValueError("the arrays of its prior have inconsistent shapes or invalid values")

    @classmethod
    def from_covariances(
        cls, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray
    ) -> GaussianMixture:
        """Build the exactly equivalent full-rank mixture from dense `covariances`."""
        eigenvalues, eigenvectors = np.linalg.eigh(covariances)
        min_eigenvalues = eigenvalues[:, :1]
        loadings = eigenvectors * np.sqrt(eigenvalues - min_eigenvalues)[:, None]
        return cls(weights, means, np.broadcast_to(min_eigenvalues, eigenvalues.shape), loadings)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The four arrays, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def normalized_weights(self) -> np.ndarray:
        return self.weights / self.weights.sum()

    @property
    def total_variances(self) -> np.ndarray:
        """(components, inputs): the diagonals of the covariances."""
        return self.variances + (self.loadings**2).sum(axis=2)

    @cached_property
    def single_gaussian(self) -> GaussianMixture:
        """One Gaussian with the mixture's mean, and a low-rank approximation of its covariance."""
        weights = self.normalized_weights.astype(self.loadings.dtype)
        mean = weights @ self.means
        factors = np.concatenate([(self.means - mean)[:, None], self.loadings.mT], axis=1)
        factors *= np.sqrt(weights)[:, None, None]
        residual, loadings = fit_low_rank_covariance(factors.reshape(-1, len(mean)))
        variances = residual + weights @ self.variances
        return GaussianMixture(np.ones(1), mean[None], variances[None], loadings[None])

    def select_marginal(self, input_indices: np.ndarray) -> GaussianMixture:
        parts = (self.means, self.variances, self.loadings)
        # Indexing would put the input axis first in memory, which prevents BLAS multiplication.
        return GaussianMixture(self.weights, *(part.take(input_indices, axis=1) for part in parts))

    def condition_on_inputs(
        self, input_indices: np.ndarray, values: np.ndarray, noise_variance: float = 0.0
    ) -> GaussianMixture:
        """Condition on `values` at `input_indices`. The other inputs retain their indices.

        `noise_variance` is the variance of the observation error of each value.
        """
        # Inputs are independent given the factors, so only the factors' posterior is needed.
        weights, factors, covariance = self.select_marginal(input_indices).compute_factor_posterior(
            values, noise_variance
        )
        dtype = self.loadings.dtype
        return GaussianMixture(
            weights,
            self.means + (self.loadings @ factors.astype(dtype))[..., 0],
            self.variances,
            self.loadings @ np.linalg.cholesky(covariance).astype(dtype),
        )

    def compute_factor_posterior(
        self, input_values: np.ndarray, noise_variance: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compute the posterior given `input_values`, each observed with `noise_variance`.

        Returns the components' weights, of which the largest is 1, and the factors' means
        (components, rank, 1) and covariances (components, rank, rank).
        """
        variances = self.variances + noise_variance
        residuals = (input_values - self.means).astype(float)
        weighted = self.loadings / variances[..., None]
        covariance = np.linalg.inv(np.eye(weighted.shape[2]) + weighted.mT @ self.loadings)
        evidence = np.einsum("kir,ki->kr", weighted, residuals)[..., None]
        factors = covariance @ evidence
        # The observed inputs' density, by the Woodbury identity and the determinant lemma.
        mahalanobis_squares = (residuals**2 / variances).sum(axis=1)
        mahalanobis_squares -= (evidence * factors).sum(axis=(1, 2))
        log_determinants = (
            np.log(variances).sum(axis=1, dtype=float) - np.linalg.slogdet(covariance)[1]
        )
        with np.errstate(divide="ignore"):
            log_weights = np.log(self.weights) - (mahalanobis_squares + log_determinants) / 2
        return np.exp(log_weights - log_weights.max()), factors, covariance

    def compute_covariance_roots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return (sds, W, g), such that A = diag(sds) (I + W W.T) and W.T W = diag(g).

        A A.T is a component's covariance, and its W has the shape (inputs, rank).
        """
        sds = np.sqrt(self.variances, dtype=self.loadings.dtype)
        factors = np.empty(self.loadings.shape, self.loadings.dtype)
        gram_diagonals = np.empty(factors.shape[::2])
        # A (rank, rank) eigenproblem is many times quicker than an SVD of the loadings, but it
        # squares their condition number, and so needs float64.
        for batch in iter_row_slices(len(sds), self.loadings[0].size, _BATCH_ELEMENT_COUNT):
            scaled = self.loadings[batch] / sds[batch, :, None].astype(float)
            eigenvalues, eigenvectors = np.linalg.eigh(scaled.mT @ scaled)
            root_eigenvalues = np.sqrt(1 + eigenvalues.clip(0))
            factors[batch] = scaled @ (eigenvectors / np.sqrt(root_eigenvalues + 1)[:, None])
            gram_diagonals[batch] = root_eigenvalues - 1
        return sds, factors, gram_diagonals

    def whiten_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return u = A^-1 (point - mean), and log(weight x density), by component and point."""
        sds, factors, gram_diagonals = self.compute_covariance_roots()
        scaled = (points - self.means[:, None]) / sds[:, None]
        u = scaled - (scaled @ factors / (1 + gram_diagonals)[:, None]) @ factors.mT
        with np.errstate(divide="ignore"):
            log_normalizers = (
                np.log(self.weights) - np.log(sds).sum(1) - np.log1p(gram_diagonals).sum(1)
            )
        return u, log_normalizers[:, None] - 0.5 * (u**2).sum(axis=2)

    def compute_input_sds(self, input_index: int) -> np.ndarray:
        """Return the standard deviation of one input in each component, of shape (components,)."""
        return np.sqrt(
            self.variances[:, input_index] + (self.loadings[:, input_index] ** 2).sum(axis=1)
        )

    def compute_marginal_cdf(self, input_index: int, scores: np.ndarray) -> np.ndarray:
        """Evaluate the marginal distribution function of one input at each of `scores`."""
        from scipy.special import ndtr

        component_cdfs = ndtr(
            (scores[:, None] - self.means[:, input_index]) / self.compute_input_sds(input_index)
        )
        return component_cdfs @ self.normalized_weights


def fit_low_rank_covariance(covariance_factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Approximate D.T @ D (D is `covariance_factor`) by variances and (inputs, rank) loadings."""
    from sklearn.utils.extmath import randomized_svd

    input_count = covariance_factor.shape[1]
    _, singular_values, axes = randomized_svd(
        covariance_factor, min(MAX_RANK, input_count), n_iter=2, random_state=0
    )
    loadings = np.zeros((input_count, min(MAX_RANK, input_count)), axes.dtype)
    loadings[:, : len(singular_values)] = axes.T * singular_values
    variances = np.einsum("ri,ri->i", covariance_factor, covariance_factor)
    return np.maximum(variances - (loadings**2).sum(axis=1), 0), loadings
