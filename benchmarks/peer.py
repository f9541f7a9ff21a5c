"""Eq. 1 in JAX, for BlackJAX's samplers: float32, with the network unrolled and jitted."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

import cogsim


def build_log_likelihood(network: cogsim.Network, category: object, beta: float) -> Callable:
    """Return the log-likelihood as a function of encoded inputs. Units must be sigmoid."""
    target_code, first_hidden_index = network.coding.encode_target(category), network.first

    def compute_log_likelihood(x: jax.Array) -> jax.Array:
        if len(x) <= 4:  # XLA is faster on scalars for few inputs, and on a product for many.
            net_inputs = [
                w[0] + sum(w[1 + i] * x[i] for i in range(len(x))) for w in network.weights
            ]
        else:
            net_inputs = list(network.weights[:, 0] + network.weights[:, 1:first_hidden_index] @ x)
        activations: list[jax.Array] = []
        for z, weights in zip(net_inputs, network.weights, strict=True):
            z += sum(w * v for w, v in zip(weights[first_hidden_index:], activations, strict=False))
            activations.append(jax.nn.sigmoid(z) - 0.5)
        return -beta * sum(
            (a - b) ** 2 for a, b in zip(target_code, activations[-len(target_code) :], strict=True)
        )

    return compute_log_likelihood


def restrict_to_input_bounds(log_density: Callable, network: cogsim.Network) -> Callable:
    low, high = np.float32([network.space.low, network.space.high])
    return lambda x: jnp.where(((low <= x) & (x <= high)).all(), log_density(x), -jnp.inf)


def build_chain_runner(
    sampler: object, initial_positions: np.ndarray, step_count: int
) -> Callable[[], jax.Array]:
    """Return a function that runs a chain per initial position, giving (steps, chains, inputs)."""
    is_single_chain = len(initial_positions) == 1
    init, step = (
        method if is_single_chain else jax.vmap(method) for method in (sampler.init, sampler.step)
    )

    def advance_chains(state: object, keys: jax.Array) -> tuple:
        state = step(keys, state)[0]
        return state, state.position

    @jax.jit
    def run_chains(key: jax.Array, x: jax.Array) -> jax.Array:
        keys = jax.random.split(key, step_count if is_single_chain else (step_count, len(x)))
        return jax.lax.scan(advance_chains, init(x[0] if is_single_chain else x), keys)[1].reshape(
            step_count, *x.shape
        )

    return lambda: run_chains(jax.random.key(1), jnp.float32(initial_positions)).block_until_ready()
