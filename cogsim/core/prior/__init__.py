"""The familiarity prior: a distribution over stimuli that does not depend on their categories.

A sample is a vector of latent scores from a mixture of Gaussians. Each score is mapped to a value
by its column's quantile function, and dependent columns are then derived from the others.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from cogsim.core.prior.mixture import GaussianMixture
from cogsim.core.space import InputSpace


@dataclass(frozen=True, eq=False)
class Prior:
    """The parameters of a fitted prior, over encoded inputs."""

    mixture: GaussianMixture
    """The distribution of the inputs' latent scores."""
    score_ranges: np.ndarray
    """(inputs, 2): the lowest and the highest score that `quantiles` covers."""
    quantiles: np.ndarray
    """(inputs, nodes): each input's value at evenly spaced scores. No nodes means the identity."""
    flags: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), int))
    """(groups, 3): the start and stop of each run of mutually exclusive binary inputs, and whether
    exactly one of them is always on."""
    ties: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    """(equations, 1 + inputs): linear dependencies. Each row's product with (1, *x) is 0."""

    def __post_init__(self) -> None:
        # Kernels do not check bounds, so every shape and index range is validated here.
        input_count, (start, stop, _) = self.input_count, self.flags.T
        arrays = (self.score_ranges, self.quantiles, self.ties)
        if not (
            all(np.isfinite(array).all() and array.ndim == 2 for array in arrays)
            and self.score_ranges.shape == (input_count, 2)
            and (np.diff(self.score_ranges) > 0).all()
            and len(self.quantiles) == input_count
            and self.quantiles.shape[1] != 1
            and self.flags.dtype.kind == "i"
            and ((start >= 0) & (start < stop) & (stop <= input_count)).all()
            and (not len(self.ties) or self.ties.shape[1] == 1 + input_count)
        ):
            raise ValueError("the arrays of its prior have inconsistent shapes or invalid values")

    @classmethod
    def from_gaussians(
        cls, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray
    ) -> Self:
        """Build a mixture of Gaussians directly over the inputs. Samples are clipped to range."""
        input_count = means.shape[1]
        mixture = GaussianMixture.from_covariances(weights, means, covariances)
        return cls(mixture, np.tile([0.0, 1.0], (input_count, 1)), np.zeros((input_count, 0)))

    @property
    def input_count(self) -> int:
        """The number of encoded inputs."""
        return self.mixture.means.shape[1]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays that a saved model stores for this prior."""
        arrays = self.mixture.arrays | {name: getattr(self, name) for name in _ARRAY_FIELDS}
        return {f"prior_{name}": array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], space: InputSpace) -> Self | None:
        """Load the prior from a saved model's `arrays`, or return None if it has none."""
        prior_arrays = {
            key.removeprefix("prior_"): array
            for key, array in arrays.items()
            if key.startswith("prior_")
        }
        if not prior_arrays:
            return None
        if "covariances" in prior_arrays:  # format 1
            return cls.from_gaussians(**prior_arrays)
        direct_fields = {name: prior_arrays.pop(name) for name in _ARRAY_FIELDS}
        return cls(GaussianMixture(**prior_arrays), **direct_fields)


_ARRAY_FIELDS = ("score_ranges", "quantiles", "flags", "ties")
