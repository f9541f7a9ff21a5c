"""Compare the default sampler's effective samples per second with BlackJAX's MALA and NUTS.

python -m benchmarks.mixing

BlackJAX gets favourable conditions: unconstrained coordinates, whitened by the target's covariance,
initial states drawn from the target, and the best of several step sizes. Tuning and compilation are
not timed. The metric is the median over inputs of the bulk ESS, for 64 chains.
"""

from benchmarks.timing import time_interleaved_jobs  # isort: skip

from collections.abc import Callable

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from arviz_stats.base import array_stats
from sklearn.datasets import make_classification

import cogsim
from benchmarks import peer
from cogsim.core.prior.quantiles import invert_quantile_tables

CHAIN_COUNT = 64
STEP_SIZES = (0.03, 0.1, 0.2, 0.4, 0.8, 1.4)


def build_unconstrained_target(
    network: cogsim.Network, category: object
) -> tuple[Callable, np.ndarray]:
    """Return the log density in unconstrained coordinates, and samples in those coordinates."""
    log_likelihood = peer.build_log_likelihood(network, category, network.beta)
    space = network.space
    low, high = space.encode(np.array([space.low, space.high]))
    samples = space.encode(cogsim.generate(network, category, 4000).x)
    if network.prior is None:

        def compute_log_density(u: jax.Array) -> jax.Array:
            jacobian = jax.nn.log_sigmoid(u) + jax.nn.log_sigmoid(-u)
            return log_likelihood(low + (high - low) * jax.nn.sigmoid(u)) + jacobian.sum()

        return compute_log_density, np.log((samples - low) / (high - samples))

    # A table's prior is a mixture over normal scores, which each column's quantiles map to values.
    prior, mixture = network.prior, network.prior.mixture
    covariances = mixture.loadings @ mixture.loadings.mT
    covariances += mixture.variances[..., None] * np.eye(prior.input_count)
    whiteners = np.linalg.inv(np.linalg.cholesky(covariances))
    log_normalizers = np.log(mixture.weights) + np.linalg.slogdet(whiteners)[1]
    node_count = prior.quantiles.shape[1]
    lowest, highest = prior.score_ranges.T
    quantiles, inputs = jnp.asarray(prior.quantiles), np.arange(prior.input_count)

    def compute_log_density(scores: jax.Array) -> jax.Array:
        u = jnp.einsum("kij,kj->ki", whiteners, scores - mixture.means)
        log_prior = jax.nn.logsumexp(log_normalizers - 0.5 * (u * u).sum(axis=1))
        position = jnp.clip((scores - lowest) / (highest - lowest), 0, 1) * (node_count - 1)
        node = jnp.minimum(position.astype(int), node_count - 2)
        below, above = quantiles[inputs, node], quantiles[inputs, node + 1]
        return log_prior + log_likelihood(below + (position - node) * (above - below))

    return compute_log_density, invert_quantile_tables(prior, inputs, samples)


def compare_ess_rates(task: cogsim.Task) -> None:
    network, category = cogsim.grow(task, seed=1).network, task.categories[0]
    log_density, samples = build_unconstrained_target(network, category)
    mean, cholesky_factor = samples.mean(axis=0), np.linalg.cholesky(np.cov(samples.T))
    starts = np.linalg.solve(cholesky_factor, (samples[:CHAIN_COUNT] - mean).T).T

    def measure_best_ess_rate(build_sampler: Callable, step_count: int) -> float:
        runs = (
            peer.build_chain_runner(build_sampler(step_size), starts, step_count)
            for step_size in STEP_SIZES
        )
        rates = []
        for run in runs:
            (seconds,), x = (
                time_interleaved_jobs(run, round_count=1),
                np.asarray(run(), float) @ cholesky_factor.T,
            )
            ess = array_stats.ess(x[..., :16], chain_axis=1, draw_axis=0)
            rates.append(np.median(ess) / seconds)
        return max(rates)

    def compute_whitened_log_density(v: jax.Array) -> jax.Array:
        return log_density(mean + cholesky_factor @ v)

    identity = jnp.ones(len(mean))
    mala_rate = measure_best_ess_rate(
        lambda sd: blackjax.mala(compute_whitened_log_density, sd**2 / 2), 2000
    )
    nuts_rate = measure_best_ess_rate(
        lambda step_size: blackjax.nuts(
            compute_whitened_log_density, step_size, identity, max_num_doublings=6
        ),
        150,
    )

    start = cogsim.generate(network, category, CHAIN_COUNT).x

    def sample_with_cogsim() -> np.ndarray:
        return cogsim.Mala().sample(network, category, 2000, CHAIN_COUNT, start=start).x

    ess = array_stats.ess(sample_with_cogsim()[..., :16].astype(float), chain_axis=0, draw_axis=1)
    cogsim_rate = np.median(ess) / time_interleaved_jobs(sample_with_cogsim)[0]
    print(
        f"{task.name:12} {len(mean):2} inputs: ESS a second: "
        f"MALA {mala_rate:9,.0f}, NUTS {nuts_rate:9,.0f},"
        f" cogsim {cogsim_rate:10,.0f} ({cogsim_rate / max(mala_rate, nuts_rate):.0f}x)"
    )


if __name__ == "__main__":
    compare_ess_rates(cogsim.tasks.xor())
    compare_ess_rates(cogsim.tasks.two_spirals())
    for input_count in 16, 64:
        X, y = make_classification(
            1000,
            input_count,
            n_informative=input_count // 2,
            n_redundant=0,  # cogsim would derive such columns, and so sample fewer than its peers
            n_classes=3,
            random_state=1,
        )
        compare_ess_rates(cogsim.Task.from_arrays(X, y, name="clusters"))
