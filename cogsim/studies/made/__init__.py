"""The made study."""

from cogsim.experiment.registry import register
from cogsim.experiment.specs.shipped import SIMULATIONS

register(
    "made",
    f"{__name__}.protocol:PROTOCOL",
    report=f"{__name__}.report:report",
    spec=SIMULATIONS / "made.toml",
)
