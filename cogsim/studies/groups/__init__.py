"""The study of patient groups."""

from cogsim.experiment.registry import register
from cogsim.experiment.specs.shipped import SIMULATIONS

register(
    "groups",
    f"{__name__}.protocol:PROTOCOL",
    report=f"{__name__}.report:report",
    spec=SIMULATIONS / "groups.toml",
)
