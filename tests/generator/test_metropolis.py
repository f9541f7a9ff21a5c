"""The generators that are written in numpy, against chains that use none of their code."""

import pytest
from scipy.stats import ks_2samp

import cogsim
from cogsim.generator import Metropolis, ShortChain
from oracles import samplers


@pytest.mark.parametrize(
    ("generator", "propose"),
    [
        (Metropolis(), samplers.propose_random_walk),
        (ShortChain(), samplers.propose_single_feature_move),
    ],
)
def test_short_chains_match_reference_implementation(generator, propose):
    network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    actual = cogsim.generate(network, "positive", 20_000, generator=generator, steps=3).x
    code = network.coding.vectors[network.categories.index("positive")]
    expected = samplers.sample_final_states(network, code, propose, 20_000, 3)
    assert ks_2samp(actual @ [1, -1], expected @ [1, -1]).statistic < 0.02
