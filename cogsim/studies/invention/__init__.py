"""The invention study."""

from cogsim.experiment.registry import register
from cogsim.experiment.specs.shipped import SIMULATIONS

register(
    "invention",
    f"{__name__}.protocol:PROTOCOL",
    report=f"{__name__}.report:report",
    spec=SIMULATIONS / "invention.toml",
)
