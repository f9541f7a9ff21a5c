"""A straight line with a random intercept and slope for each subject, fitted by REML.

The deviance is profiled over the mean line and the residual variance (after Bates et al., 2015).
That leaves the Cholesky factor of the subjects' covariance, in residual sds. It is never inverted,
so a variance of zero is an ordinary point, as it often is for scores at ceiling.
"""

from typing import NamedTuple

import numpy as np

SEARCH_BOUND = 10.0
"""The factor's entries are searched as sinh(t), with t up to this: 11,000 residual sds."""
NOISE_FLOOR_FRACTION = 1e-6
"""The fraction of the scores' variance that is added as noise, so that no fit is perfect."""


class RandomSlopeFit(NamedTuple):
    """The mean slope, and its standard error at the fitted variances."""

    slope: float
    se: float
    converged: bool
    singular: bool
    """Whether subjects do not vary in some combination of intercept and slope."""


def fit_random_slope_model(
    x: np.ndarray, y: np.ndarray, subject_indices: np.ndarray
) -> RandomSlopeFit:
    """Fit scores `y` against the predictor `x`, both (scores,). `subject_indices` count from 0."""
    from scipy.optimize import minimize

    columns = np.column_stack([np.ones(len(x)), *((v - v.mean()) / v.std() for v in (x, y))])
    products = np.zeros((subject_indices.max() + 1, 3, 3))
    np.add.at(products, subject_indices, columns[:, :, None] * columns[:, None])
    products[:, 2, 2] += NOISE_FLOOR_FRACTION * products[:, 0, 0]

    def compute_whitened_factor(t: np.ndarray) -> tuple[float, np.ndarray]:
        """Return log |V| and the Cholesky factor of [1 x y]' V^-1 [1 x y], by Woodbury's identity.

        V is the scores' covariance in residual variances. sinh(t) gives the three entries of the
        Cholesky factor of the random effects' covariance.
        """
        factor = np.sinh([[t[0], 0], [t[1], t[2]]])
        crossed = factor.T @ products[:, :2]
        roots = np.linalg.cholesky(np.eye(2) + crossed[..., :2] @ factor)
        shared = np.linalg.solve(roots, crossed).reshape(-1, 3)
        log_determinant = 2 * np.log(np.diagonal(roots, axis1=1, axis2=2)).sum()
        return log_determinant, np.linalg.cholesky(products.sum(axis=0) - shared.T @ shared)

    def compute_deviance(t: np.ndarray) -> float:
        log_determinant, root = compute_whitened_factor(t)
        return log_determinant + 2 * np.log(np.diagonal(root)) @ [1, 1, len(x) - 2]

    # A simplex can collapse before the optimum, so restart once from its final point.
    t = np.array([1.0, 0.0, 1.0])
    for _ in range(2):
        simplex = t + np.vstack([np.zeros(3), -0.5 * np.diag(np.copysign(1, t))])
        options = {"initial_simplex": simplex, "fatol": 1e-6 * len(x), "maxfev": 2000}
        bounds = [(-SEARCH_BOUND, SEARCH_BOUND)] * 3
        optimum = minimize(
            compute_deviance, t, method="Nelder-Mead", bounds=bounds, options=options
        )
        t = optimum.x
    root = compute_whitened_factor(t)[1]
    unit = y.std() / x.std() / root[1, 1]
    slope, se = unit * root[2, 1], unit * root[2, 2] / np.sqrt(len(x) - 2)
    return RandomSlopeFit(
        float(slope), float(se), bool(optimum.success), bool(min(abs(t[[0, 2]])) < 1e-2)
    )
