"""Metropolis chains on Eq. 1 in plain numpy, for a network with continuous inputs."""

import numpy as np

from oracles.cascade import compute_network_outputs


def propose_random_walk(x, rng, step_size=0.2):
    moved = x + step_size * rng.normal(size=x.shape)
    return np.abs((moved + 1) % 2 - 1)


def propose_single_feature_move(x, rng, jump=0.7):
    moves = np.eye(x.shape[1])[rng.integers(x.shape[1], size=len(x))]
    return np.clip(x + moves * jump * rng.normal(size=(len(x), 1)), 0, 1)


def sample_final_states(network, code, propose, chain_count, step_count, seed=0):
    """Return the final states in the user's units, from uniform starts and a flat prior."""
    space, rng = network.space, np.random.default_rng(seed)

    def scale_to_user_units(x):
        return space.low + x * (space.high - space.low)

    def compute_log_density(x):
        return -network.beta * np.square(
            compute_network_outputs(network, space.encode(scale_to_user_units(x))) - code
        ).sum(1)

    x = rng.random((chain_count, len(space)))
    current_log_density = compute_log_density(x)
    for _ in range(step_count):
        proposal = propose(x, rng)
        proposal_log_density = compute_log_density(proposal)
        accepted = np.log(rng.random(chain_count)) < proposal_log_density - current_log_density
        x[accepted], current_log_density[accepted] = (
            proposal[accepted],
            proposal_log_density[accepted],
        )
    return scale_to_user_units(x)
