"""Configuration for both the tests in tests/ and the doctests in cogsim/."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent
BRIAN2_DIRECTORIES = (ROOT / "cogsim/generator/spiking", ROOT / "tests/generator/spiking")
BRIAN2_SKIP_REASON = "brian2 is not installed (it has no wheel for Python 3.15)"
# On Python 3.14 the `test` extra installs brian2, so there its absence fails CI.
SKIP_BRIAN2 = find_spec("brian2") is None and (
    sys.version_info >= (3, 15) or not os.environ.get("CI")
)

# Both checks measure wall time, and so fail on a loaded machine.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


def pytest_make_collect_report(collector):
    """Skip the modules in BRIAN2_DIRECTORIES before they import brian2."""
    is_module = isinstance(collector, pytest.Module)
    if SKIP_BRIAN2 and is_module and collector.path.parent in BRIAN2_DIRECTORIES:
        location = (str(collector.path), 1, BRIAN2_SKIP_REASON)
        return pytest.CollectReport(collector.nodeid, "skipped", location, [])
    return None


def pytest_runtest_setup(item):
    if SKIP_BRIAN2 and item.get_closest_marker("brian2"):
        pytest.skip(BRIAN2_SKIP_REASON)


@pytest.fixture(scope="session", autouse=True)
def raise_warnings_in_subprocesses():
    """Make warnings errors in workers and commands too, which pytest's filter does not reach."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONWARNINGS", "error")
        yield


@pytest.fixture(autouse=True)
def close_figures():
    """Close each test's pyplot figures: matplotlib warns when more than 20 are open."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
