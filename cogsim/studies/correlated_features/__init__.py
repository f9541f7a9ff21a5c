"""The correlated-features study."""

from cogsim.experiment.registry import register
from cogsim.experiment.specs.builtin import BUILTIN_SPEC_DIRECTORY

register(
    "correlated-features",
    f"{__name__}.protocol:PROTOCOL",
    report=f"{__name__}.report:build_report",
    spec=BUILTIN_SPEC_DIRECTORY / "correlated-features.toml",
)
