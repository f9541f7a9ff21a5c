"""Checking that the optional brian2 simulator is installed, without importing it."""

import sys
from importlib.util import find_spec

from cogsim.core.errors import CogsimError


def require_brian2() -> None:
    """Raise CogsimError, with the remedy for this Python version, if brian2 is not installed."""
    if find_spec("brian2") is not None:
        return
    if sys.version_info >= (3, 15):
        major, minor = sys.version_info[:2]
        raise CogsimError(
            f"the spiking generator needs brian2, which has no wheel for Python {major}.{minor}. "
            "Use Python 3.14, and install cogsim with the extra 'spiking'"
        )
    install_command = f"{sys.executable} -m pip install brian2"
    raise CogsimError(
        f"the spiking generator needs brian2 (the extra 'spiking'): {install_command}"
    )
