"""The location of the built-in spec files."""

from pathlib import Path

import cogsim
from cogsim.experiment.registry import list_spec_studies

_PACKAGE_DIRECTORY = Path(cogsim.__file__).parent
_INSTALLED_SPEC_DIRECTORY = _PACKAGE_DIRECTORY / "simulations"

BUILTIN_SPEC_DIRECTORY = (
    _INSTALLED_SPEC_DIRECTORY
    if _INSTALLED_SPEC_DIRECTORY.is_dir()
    else _PACKAGE_DIRECTORY.parent / "simulations"
)
"""A wheel has this directory inside the package. A checkout has it at the repository root."""


def get_builtin_spec_paths() -> dict[str, Path]:
    """Return the spec file of each built-in study, by study name."""
    return {
        name: study.spec
        for name, study in list_spec_studies().items()
        if study.is_builtin and isinstance(study.spec, Path)
    }
