"""The category-learning study."""

from cogsim.experiment.registry import register
from cogsim.experiment.specs.shipped import SIMULATIONS

register(
    "category-learning",
    f"{__name__}.protocol:PROTOCOL",
    report=f"{__name__}.report:report",
    spec=SIMULATIONS / "category-learning.toml",
)
