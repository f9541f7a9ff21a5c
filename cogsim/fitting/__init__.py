"""Maximum-likelihood fitting of models to participants' choices and generated examples."""

from cogsim.fitting import example_models  # noqa: F401
from cogsim.fitting.models import ChoiceModel, ExampleModel, Model
from cogsim.fitting.reading import read_trials
from cogsim.fitting.registry import make_model, register
from cogsim.fitting.trials import ParticipantTrials

__all__ = [
    "ChoiceModel",
    "ExampleModel",
    "Model",
    "ParticipantTrials",
    "make_model",
    "read_trials",
    "register",
]
