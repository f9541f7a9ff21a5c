import pytest
from sklearn.datasets import load_iris

import cogsim


@pytest.fixture(scope="session")
def xor():
    return cogsim.grow(cogsim.tasks.xor(), seed=1).network


@pytest.fixture(scope="session")
def iris():
    return cogsim.grow(cogsim.Task.from_arrays(*load_iris(return_X_y=True)), seed=1).network


@pytest.fixture(scope="session")
def circuit():
    """brian2's numpy target needs no compiler."""
    return cogsim.SpikingLangevin(codegen="numpy", circuits=64, settling=0.1)
