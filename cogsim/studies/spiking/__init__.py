"""The spiking study."""

from cogsim.experiment.registry import register
from cogsim.experiment.specs.builtin import BUILTIN_SPEC_DIRECTORY

register(
    "spiking",
    f"{__name__}.protocol:PROTOCOL",
    report=f"{__name__}.report:build_report",
    spec=BUILTIN_SPEC_DIRECTORY / "spiking.toml",
)
