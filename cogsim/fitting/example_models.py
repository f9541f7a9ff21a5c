"""Built-in models of participants' generated examples.

PACKER and representativeness follow the equations of Austerweil, Liew, Conaway and Kurtz (2024),
and their defaults are the values that those authors fitted.
"""

from collections.abc import Mapping
from functools import reduce
from itertools import product
from typing import ClassVar

import numpy as np
from pydantic import Field

from cogsim.core.settings import Bounds
from cogsim.core.space import InputSpace
from cogsim.fitting.examples.base_models import ChainModel, SoftmaxModel
from cogsim.fitting.examples.requests import RequestSet, compute_feature_periods
from cogsim.fitting.registry import register
from cogsim.fitting.trials import scale_stimuli
from cogsim.runtime.caching import cache_per_instance


@register("packer")
class Packer(SoftmaxModel):
    """PACKER: an example is like its own category's items, and unlike those of the others.

    An example's log weight is `target` times its summed similarity to the category's items, less
    `contrast` times that to the other categories' items. Similarity is exp(-`c` d), where d is the
    mean absolute difference over features that run from -1 to 1.
    """

    free: ClassVar[Mapping[str, Bounds]] = {
        "c": (0.02, 20.0),
        "contrast": (0.01, 100.0),
        "target": (0.01, 100.0),
    }

    c: float = Field(0.51, gt=0)
    """The rate at which similarity decays with distance."""
    contrast: float = Field(3.09, ge=0)
    """The negative weight of similarity to the other categories."""
    target: float = Field(3.47, ge=0)
    """The weight of similarity to the requested category."""

    def compute_log_target(self, requests: RequestSet, points: np.ndarray) -> np.ndarray:
        distances = requests.compute_item_distances(self.circular, points)
        weights = (
            self.target * requests.item_counts.in_category
            - self.contrast * requests.item_counts.in_other_categories
        )
        return weights @ np.exp(-self.c * distances)


@register("copy-and-tweak")
class CopyAndTweak(Packer):
    """Copy and tweak: an example is like its own category's items. It is PACKER with no contrast.

    The defaults of `c` and `target` differ from PACKER's.
    """

    free: ClassVar[Mapping[str, Bounds]] = {name: Packer.free[name] for name in ("c", "target")}

    c: float = Field(3.22, gt=0)
    contrast: float = Field(0.0, ge=0)
    target: float = Field(3.0, ge=0)


@register("representativeness")
class Representativeness(SoftmaxModel):
    """Representativeness: an example is likelier under its category's Gaussian than the others'.

    An example's log weight is `theta` times the log of that ratio. Features run from -1 to 1. A
    category with n items, mean a and sample covariance C has the mean m = n a / (kappa + n) and
    the covariance (nu D + C + kappa n / (kappa + n) (a - m)(a - m)') / (nu + n), where D is
    `domain_variance` times the identity, plus every category's C. Several other categories count
    equally.
    """

    free: ClassVar[Mapping[str, Bounds]] = {
        "kappa": (0.01, 1000.0),
        "nu": (1.0, 100.0),
        "domain_variance": (0.01, 100.0),
        "theta": (0.05, 10_000.0),
    }

    kappa: float = Field(12.23, gt=0)
    """The strength, in items, of the prior that a category's mean is the centre of the space."""
    nu: float = Field(1.0, gt=0)
    """The strength, in items, of the prior that a category's covariance is the domain's."""
    domain_variance: float = Field(7.04, gt=0)
    """The prior variance of each feature, which the authors call lambda."""
    theta: float = Field(10.21, ge=0)
    """The multiplier of the log ratio in the softmax."""

    def compute_log_target(self, requests: RequestSet, points: np.ndarray) -> np.ndarray:
        item_counts, sample_means, sample_covariances = _compute_category_moments(requests)
        n = item_counts[..., None, None]
        means = sample_means * (item_counts / (self.kappa + item_counts))[..., None]
        mean_shifts = sample_means - means
        shift_covariances = (
            self.kappa * n / (self.kappa + n) * mean_shifts[..., None] * mean_shifts[..., None, :]
        )
        identity = np.eye(means.shape[-1])
        domain_covariance = self.domain_variance * identity + sample_covariances.sum(axis=0)
        scatters = self.nu * domain_covariance + sample_covariances + shift_covariances
        covariances = scatters / (self.nu + n)
        periodic_copies = _build_periodic_copies(requests.space, self.circular, points)
        log_densities = reduce(
            np.logaddexp,
            (_compute_gaussian_log_densities(means, covariances, x) for x in periodic_copies),
        )
        # Empty categories are excluded. If all others are empty, the ratio is the density.
        other_log_densities = reduce(
            np.logaddexp, np.where(item_counts[1:, :, None] > 0, log_densities[1:], -np.inf)
        )
        return self.theta * (
            log_densities[0] - np.where(np.isfinite(other_log_densities), other_log_densities, 0)
        )


def _compute_gaussian_log_densities(
    means: np.ndarray, covariances: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Return log densities of shape (..., points), up to a constant.

    The quadratic form is expanded, so that it needs no loop.
    """
    precisions = np.linalg.inv(covariances)
    precision_means = np.einsum("...ij,...j->...i", precisions, means)
    constants = (precision_means * means).sum(axis=-1) - np.linalg.slogdet(precisions)[1]
    outer_products = (points[:, :, None] * points[:, None]).reshape(len(points), -1)
    quadratic_terms = precisions.reshape(*constants.shape, -1) @ outer_products.T
    return precision_means @ points.T - (quadratic_terms + constants[..., None]) / 2


@cache_per_instance(1)
def _compute_category_moments(requests: RequestSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return item counts, means and covariances, indexed by category and then by request.

    The requested category has index 0.
    """
    shape = (max(len(requests.members[0].items_by_category), 2), len(requests))
    width = requests.space.width
    item_counts, sample_means = np.zeros(shape), np.zeros((*shape, width))
    sample_covariances = np.zeros((*shape, width, width))
    for request_index, request in enumerate(requests.members):
        for category, items in enumerate(request.items_by_category):
            array_index = (category - request.category_index) % shape[0], request_index
            scaled_items = 2 * scale_stimuli(requests.space, items) - 1
            item_counts[array_index] = len(items)
            if len(items):
                sample_means[array_index] = scaled_items.mean(axis=0)
            if len(items) > 1:
                sample_covariances[array_index] = np.cov(scaled_items, rowvar=False)
    return item_counts, sample_means, sample_covariances


def _build_periodic_copies(
    space: InputSpace, circular_features: tuple[str, ...], points: np.ndarray
) -> list[np.ndarray]:
    """Return `points` scaled to [-1, 1], shifted by -5 to 5 periods of each circular feature."""
    periods = compute_feature_periods(space, circular_features)
    offsets = [period * np.arange(-5, 6) if period < np.inf else [0] for period in periods]
    return [2 * scale_stimuli(space, points + offset) - 1 for offset in product(*offsets)]


@register("chain")
class UniformTargetChain(ChainModel):
    """The short chain with no knowledge of the categories: it accepts every move."""

    def compute_log_target(self, requests: RequestSet, points: np.ndarray) -> np.ndarray:
        return np.zeros((len(requests), len(points)))


@register("packer-chain")
class PackerChain(Packer, ChainModel):
    """The short chain on PACKER."""

    free: ClassVar[Mapping[str, Bounds]] = {**Packer.free, **ChainModel.free}


@register("representativeness-chain")
class RepresentativenessChain(Representativeness, ChainModel):
    """The short chain on representativeness."""

    free: ClassVar[Mapping[str, Bounds]] = {**Representativeness.free, **ChainModel.free}
