"""The coordinate system of chains, over the constrained region."""

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.prior import Prior
from cogsim.core.prior.layout import PriorLayout
from cogsim.generator.constraints import ConstrainedRegion

_EDGE_QUANTILE = 1e-9
"""The boundaries of the unit box map to this quantile of the prior, and to its complement."""


class ChainCoordinates(PriorLayout):
    """A prior's layout over a region, with mappings to and from the unit box of `Target`."""

    def __init__(
        self, region: ConstrainedRegion, prior: Prior | None, rejects_out_of_bounds: bool
    ) -> None:
        super().__init__(
            region.space,
            prior,
            region.low,
            region.high,
            region.dependent_columns,
            rejects_out_of_bounds,
        )
        if not len(self.free_indices):
            raise CogsimError("the constraints fix every input, and leave nothing to imagine")
        self.region, self.cumulative_weights = region, self.reparameterization.cumulative_weights
        inputs = self.reparameterization.inputs
        self._side_lengths = (
            (inputs.support_high - inputs.support_low) / inputs.gain
            if rejects_out_of_bounds
            else 1.0
        )

    @property
    def is_gaussian(self) -> bool:
        """Whether positions are standard normal under the prior, and not uniform."""
        return self.mixture is not None

    @property
    def box_dimension_count(self) -> int:
        """One dimension for each free input, plus one that selects a mixture component."""
        return len(self.free_indices) + (len(self.cumulative_weights) > 0)

    def from_unit_box(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map `points` of the unit box, on which the prior is flat, to positions and components."""
        inputs = points[:, : len(self.free_indices)].clip(0, 1)
        components = np.searchsorted(self.cumulative_weights, points[:, -1])
        if self.is_gaussian:
            from scipy.special import ndtri

            return ndtri(inputs.clip(_EDGE_QUANTILE, 1 - _EDGE_QUANTILE)), components
        return inputs * self._side_lengths, components

    def to_unit_box(self, positions_and_components: np.ndarray) -> np.ndarray:
        """Map the result of `invert_stimuli` to the unit box. This inverts `from_unit_box`."""
        positions = positions_and_components[:, :-1]
        components = positions_and_components[:, -1].astype(int)
        if not self.is_gaussian:
            return (positions / self._side_lengths).clip(0, 1)
        from scipy.special import ndtr

        bounds = np.concatenate([[0], self.cumulative_weights, [1]])
        midpoints = (bounds[components] + bounds[components + 1]) / 2
        return np.column_stack([ndtr(positions), midpoints])[:, : self.box_dimension_count]

    def transform_gradient_to_unit_box(
        self, points: np.ndarray, gradient: np.ndarray
    ) -> np.ndarray:
        """Apply the chain rule to `gradient`, which is taken in the positions at `points`."""
        derivatives = self._side_lengths
        if self.is_gaussian:
            derivatives = np.sqrt(2 * np.pi) * np.exp(self.from_unit_box(points)[0] ** 2 / 2)
        box_gradient = np.zeros(points.shape)
        box_gradient[:, : len(self.free_indices)] = gradient * derivatives
        return box_gradient

    def invert_stimuli(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the position and a sampled component, (rows, free inputs + 1), of each row of `X`.

        `X` is in the task's units.
        """
        X, free_columns = self.space.to_numeric(X), self.region.free_columns
        if ((self.region.low > X) | (self.region.high < X))[:, free_columns].any():
            raise CogsimError("start: a row lies outside the input space or its constraints")
        x = self.space.encode(X)[:, self.free_indices].astype(float)
        if self.mixture is None:
            inputs = self.reparameterization.inputs
            return np.column_stack([(x - inputs.origin) / inputs.gain, np.zeros(len(x))])
        u, log_weights = self.mixture.whiten_points(
            self.compute_latent_scores(self.free_indices, x)
        )
        component = (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=0)
        return np.column_stack([u[component, np.arange(len(x))], component])
