"""Networks with analytic target distributions, for the tests and the benchmarks."""

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.space import InputSpace
from cogsim.learner.network import Network
from cogsim.learner.units import LINEAR


def build_linear_network(matrix, prior=None):
    """Return a network on the box from -1 to 1 whose outputs are `matrix` times its inputs."""
    output_count, input_count = np.shape(matrix)
    return Network(
        InputSpace.box(-1, 1, input_count),
        Coding(shift=(0.0,) * output_count, scale=(1.0,) * output_count),
        prior,
        np.column_stack([np.zeros(output_count), matrix]),
        [LINEAR] * output_count,
        *[[]] * 3,
    )


def build_gaussian_network(beta, sd=0.3, rho=0.8):
    """Return a network whose Eq. 1 for outputs of 0 is a Gaussian, and that covariance matrix."""
    covariance = sd**2 * np.array([[1, rho], [rho, 1]])
    return build_linear_network(
        np.linalg.cholesky(np.linalg.inv(covariance) / (2 * beta)).T
    ), covariance
