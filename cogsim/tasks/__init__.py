"""The built-in tasks. Each is a function that returns a `Task`, registered under a spec's name."""

from cogsim.tasks.bars import bars_and_stripes
from cogsim.tasks.categories import partial_xor, shepard
from cogsim.tasks.children.balance_scale import balance_scale, balance_scale_unbiased
from cogsim.tasks.children.conservation import (
    conservation,
    conservation_equal_length,
    conservation_proportional,
)
from cogsim.tasks.children.correlated_features import correlated_features, uncorrelated_features
from cogsim.tasks.children.habituation import habituation, habituation_both
from cogsim.tasks.children.probability_learning import (
    probability_learning,
    probability_learning_shuffled,
)
from cogsim.tasks.children.seriation import seriation, seriation_uniform
from cogsim.tasks.children.transitivity import transitivity, transitivity_ring
from cogsim.tasks.classic import parity, two_spirals, xor
from cogsim.tasks.handwriting import digits
from cogsim.tasks.registry import TASKS, make, register
from cogsim.tasks.wine import wine

__all__ = [
    "TASKS",
    "balance_scale",
    "balance_scale_unbiased",
    "bars_and_stripes",
    "conservation",
    "conservation_equal_length",
    "conservation_proportional",
    "correlated_features",
    "digits",
    "habituation",
    "habituation_both",
    "make",
    "parity",
    "partial_xor",
    "probability_learning",
    "probability_learning_shuffled",
    "register",
    "seriation",
    "seriation_uniform",
    "shepard",
    "transitivity",
    "transitivity_ring",
    "two_spirals",
    "uncorrelated_features",
    "wine",
    "xor",
]
