"""The rivals' exponential function, against numpy's."""

import numba
import numpy as np

from cogsim.learner.rivals.exponential import exp


@numba.njit
def compute_exponentials(x, out):
    for i in range(len(x)):
        out[i] = exp(x[i])


def test_exp_matches_numpy_including_subnormals():
    rng = np.random.default_rng(0)
    x = np.r_[0, -np.inf, -1e300, rng.uniform(-760, 709, 100_000), rng.normal(size=100_000)]
    compute_exponentials(x, actual := np.empty_like(x))
    np.testing.assert_array_max_ulp(actual, np.exp(x), maxulp=2)
    assert actual[:3].tolist() == [1, 0, 0]
