"""Eq. 1 as a plain log density on the unit box, for generators that are written in numpy."""

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.model import DifferentiableModel
from cogsim.core.seeds import derive_seed
from cogsim.core.simd import LANE_COUNT, count_lane_blocks, from_lanes, to_lanes
from cogsim.generator.coordinates import ChainCoordinates
from cogsim.generator.damage import Damage
from cogsim.generator.evaluation import TargetEvaluator
from cogsim.generator.pathway import apply_gradient_lesions

_MAX_GROUP_COUNT = 256
"""The maximum number of 16-point groups that are evaluated at once."""


class Target:
    """The distribution that a generator should sample, for one category of one model.

    It is defined on the unit box. Under a flat prior, that box is the input space. Under a
    familiarity prior, it is transformed so that a uniform point maps to a sample of the prior, and
    its last axis selects the prior's component. In both cases the prior is flat on the box, so the
    log density is Eq. 1's -beta |L - f(x)|^2. A generator receives one in `Sampler.step`.

    Parameters
    ----------
    model : DifferentiableModel
        The trained function f.
    coordinates : ChainCoordinates
        The prior and the constraints.
    code : ndarray of shape (outputs,)
        L, the category's target output vector.
    beta : float
        Eq. 1's damping factor.
    damage : Damage
        The generator's lesions. Those of the pathway act on `gradient`.
    seed : int
        The seed of the gradient noise, if a lesion adds any.

    Attributes
    ----------
    dimensions : int
        The number of axes of the box.

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> target = cogsim.Mala().target(network, "positive")
    >>> target.log_density([[0.1, 0.9], [0.9, 0.9], [0.5, 1.5]]).round(-1) + 0
    array([  0., -20., -inf])
    """

    def __init__(
        self,
        model: DifferentiableModel,
        coordinates: ChainCoordinates,
        code: np.ndarray,
        beta: float,
        damage: Damage,
        seed: int,
    ) -> None:
        self.dimensions = coordinates.box_dimension_count
        self._model, self._coordinates, self._code, self._beta = model, coordinates, code, beta
        self._damage = damage
        self._seed = derive_seed(seed, "pathway")
        self._gradient_call_count = 0
        self._evaluator: TargetEvaluator | None = None

    def log_density(self, x: np.ndarray) -> np.ndarray:
        """Return the log density at `x`, up to an additive constant.

        Parameters
        ----------
        x : ndarray of shape (..., dimensions)
            Any number of points.

        Returns
        -------
        ndarray of shape (...)
            It is -inf outside the unit box, and where a constraint is violated.
        """
        x = self._validate_points(x)
        points = x.reshape(-1, self.dimensions)
        log_prior, log_likelihood = self._evaluate_state_fields(
            points, "log_prior", "log_likelihood"
        )
        valid_mask = ((points >= 0) & (points <= 1)).all(axis=1) & (log_prior[:, 0] > -np.inf)
        log_density = np.where(valid_mask, log_likelihood[:, 0].astype(float), -np.inf)
        return log_density.reshape(x.shape[:-1])

    def gradient(self, x: np.ndarray) -> np.ndarray:
        """Return the gradient of the log density at `x`, after any lesions of the pathway.

        It ignores the rounding of discrete inputs, so use it to propose moves, and use
        `log_density` to accept or reject them.

        Parameters
        ----------
        x : ndarray of shape (..., dimensions)
            Any number of points. One outside the box gets the gradient of the nearest one inside.

        Returns
        -------
        ndarray of shape (..., dimensions)
        """
        x = self._validate_points(x)
        points = x.reshape(-1, self.dimensions)
        (gradient,) = self._evaluate_state_fields(points, "gradient")
        self._gradient_call_count += 1
        gradient = apply_gradient_lesions(
            gradient, self._damage, self._seed, self._gradient_call_count
        )
        return self._coordinates.transform_gradient_to_unit_box(points, gradient).reshape(x.shape)

    def encoded(self, x: np.ndarray) -> np.ndarray:
        """Return the encoded stimuli that the points `x` map to.

        Parameters
        ----------
        x : ndarray of shape (..., dimensions)
            Any number of points of the unit box.

        Returns
        -------
        ndarray of shape (..., encoded inputs)
        """
        (item,) = self._evaluate_state_fields(x.reshape(-1, self.dimensions), "item")
        return item[:, 1 : 1 + self._model.space.width].reshape(*x.shape[:-1], -1)

    def _validate_points(self, x: np.ndarray) -> np.ndarray:
        x = np.asarray(x, float)
        if x.shape[-1:] != (self.dimensions,):
            raise CogsimError(
                f"the target takes points of shape (..., {self.dimensions}), not {x.shape}"
            )
        return x

    def _evaluate_state_fields(self, points: np.ndarray, *field_names: str) -> list[np.ndarray]:
        """Evaluate `points`, and return these fields of `ChainState`, each with a row per point."""
        group_count = min(count_lane_blocks(max(len(points), 1)), _MAX_GROUP_COUNT)
        if self._evaluator is None or len(self._evaluator.state.position) < group_count:
            self._evaluator = TargetEvaluator(
                self._model, self._coordinates, self._beta, False, group_count
            )
            self._evaluator.equation.codes[:] = self._code[:, None]
        state = self._evaluator.state
        positions, components = self._coordinates.from_unit_box(points)
        results = [
            np.empty((len(points), getattr(state, name).shape[1]), np.float32)
            for name in field_names
        ]
        for start in range(0, len(points), group_count * LANE_COUNT):
            batch = slice(start, start + group_count * LANE_COUNT)
            point_count = len(positions[batch])
            to_lanes(positions[batch], state.position)
            to_lanes(components[batch, None], state.component)
            self._evaluator.evaluate(
                count_lane_blocks(point_count), needs_gradient="gradient" in field_names
            )
            for field_name, result in zip(field_names, results, strict=True):
                result[batch] = from_lanes(
                    getattr(state, field_name)[: count_lane_blocks(point_count)]
                )[:point_count]
        return results
