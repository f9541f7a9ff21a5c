"""The invention study's model variants, published fits, and post hoc modelling choices."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

CASCADE, UNINFORMED_CHAIN, PACKER_CHAIN = "cascade", "chain", "packer-chain"
CLASSIFIER = "exemplar-classifier"
"""The exemplar model of choices. It generates no examples, and is fitted to the classifications."""


class ModelVariant(NamedTuple):
    """A registered model, with its fixed settings and the bounds of any extra free settings."""

    title: str
    name: str
    settings: Mapping[str, Any] = MappingProxyType({})
    extra_free_bounds: Mapping[str, tuple[float, float]] = MappingProxyType({})


_ATTRACTION_BOUNDS = {"attraction": (0.0, 20.0)}
_RECRUITING_SETTINGS = {"phase_epochs": 5, "max_output_epochs": None, "stop": "victory"}

VARIANTS = {
    CASCADE: ModelVariant("the cascade", "cascade"),
    UNINFORMED_CHAIN: ModelVariant("the chain with no knowledge", "chain"),
    PACKER_CHAIN: ModelVariant("PACKER in the chain", "packer-chain"),
    "copy-and-tweak": ModelVariant("copy and tweak", "copy-and-tweak"),
    "packer": ModelVariant("PACKER", "packer"),
    "representativeness": ModelVariant("representativeness", "representativeness"),
    "cascade-near-own": ModelVariant(
        "the cascade kept near its examples", "cascade", extra_free_bounds=_ATTRACTION_BOUNDS
    ),
    "chain-near-own": ModelVariant(
        "the chain alone kept near its examples", "chain", extra_free_bounds=_ATTRACTION_BOUNDS
    ),
    "cascade-recruiting": ModelVariant(
        "the cascade with hidden units", "cascade", _RECRUITING_SETTINGS
    ),
    CLASSIFIER: ModelVariant("the exemplar classifier", "exemplar"),
}

PUBLISHED_LOG_LIKELIHOODS = {"copy-and-tweak": -4905, "packer": -4531, "representativeness": -4388}
"""Austerweil and colleagues' log likelihoods on experiments 1 and 2, in sample."""
PUBLISHED_TRANSFER_LOG_LIKELIHOOD = -1474
"""The log likelihood of their PACKER model on experiment 3, in sample."""

CHAIN_CHOICES = (
    "a short Metropolis chain in place of equilibrium",
    "a start at one of the person's own examples",
    "three steps",
    "nine steps for the first example",
    "one slider at a time",
    "normal jumps",
    "stopping an overshoot at the end with no Hastings correction",
)
NETWORK_CHOICES = (
    "learning from the person's own examples",
    "a background of 25 points",
    "weighing that background as one item",
    "five epochs",
    "a mean over eight subjects",
)


def get_model_variant(model_name: str) -> ModelVariant:
    """Return the variant `model_name`, or else that registered model with default settings."""
    return VARIANTS.get(model_name, ModelVariant(model_name, model_name))
