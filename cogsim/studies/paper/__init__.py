"""The paper study."""

from cogsim.experiment.registry import register
from cogsim.experiment.specs.builtin import BUILTIN_SPEC_DIRECTORY

register(
    "paper",
    f"{__name__}.protocol:PROTOCOL",
    report=f"{__name__}.report:build_report",
    spec=BUILTIN_SPEC_DIRECTORY / "paper.toml",
)
