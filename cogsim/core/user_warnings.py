"""Warnings that are attributed to the user's line of code."""

import os
import warnings
from pathlib import Path

_PACKAGE_PREFIX = f"{Path(__file__).parents[1]}{os.sep}"


def warn_at_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that is attributed to the nearest caller outside cogsim."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE_PREFIX,))
