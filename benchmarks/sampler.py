"""Compare the step rates of `Mala.sample` and jitted float32 BlackJAX, storing every sample.

python -m benchmarks.sampler
"""

from benchmarks.timing import time_interleaved_jobs  # isort: skip

import blackjax
import numpy as np

import cogsim
from benchmarks import peer


def compare_step_rates(
    task: cogsim.Task, tau: float, beta: float, chain_count: int, step_count: int
) -> None:
    network = cogsim.grow(task, seed=1).network
    log_density = peer.restrict_to_input_bounds(
        peer.build_log_likelihood(network, "positive", beta), network
    )
    starts = np.random.default_rng(1).uniform(task.space.low, task.space.high, (chain_count, 2))
    blackjax_seconds, paper_seconds, default_seconds = time_interleaved_jobs(
        peer.build_chain_runner(blackjax.mala(log_density, tau), starts, step_count),
        lambda: cogsim.Mala.paper(tau, beta).sample(network, "positive", step_count, chain_count).x,
        lambda: cogsim.Mala(beta=beta).sample(network, "positive", step_count, chain_count).x,
    )
    million_steps = chain_count * step_count / 1e6
    print(
        f"{task.name:12} {network.n_hidden:2} units {chain_count:5} chains: million steps a second:"
        f" BlackJAX {million_steps / blackjax_seconds:5.2f},"
        f" paper {million_steps / paper_seconds:5.1f} ({blackjax_seconds / paper_seconds:4.1f}x),"
        f" default {million_steps / default_seconds:5.1f}"
        f" ({blackjax_seconds / default_seconds:4.1f}x)"
    )


if __name__ == "__main__":
    for task, tau, beta in (cogsim.tasks.xor(), 5e-3, 10), (cogsim.tasks.two_spirals(), 0.7, 20):
        for chain_count, step_count in (1, 20_000), (16, 10_000), (1024, 2000):
            compare_step_rates(task, tau, beta, chain_count, step_count)
