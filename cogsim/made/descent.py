"""Gradient descent on the mean NLL by Adadelta (Zeiler, 2012), under one mask or many."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from cogsim.core.simd import kernel
from cogsim.made.masks import Mask
from cogsim.made.network import MaskedNetwork
from cogsim.made.weights import MadeArchitecture

DECAY, DECAY_COMPLEMENT = np.float32(0.95), np.float32(0.05)
MIN_RUNNING_AVERAGE = np.float32(1e-30)  # Prevents decay to subnormal numbers, which are slow.

_get_threadpool_controller = cache(ThreadpoolController)


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread: the products are small, and threads change their rounding."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


class AdadeltaTrainer:
    """An optimiser of a copy of `weights`. `masks` is one mask, or yields one for each batch."""

    def __init__(
        self,
        architecture: MadeArchitecture,
        weights: np.ndarray,
        masks: Mask | Iterator[Mask],
        epsilon: float,
    ) -> None:
        self.architecture, self.epsilon = architecture, np.float32(epsilon)
        self.gradient = np.zeros_like(weights)
        self.gradient_matrices = architecture.split_into_matrices(self.gradient)
        self.running_averages = np.zeros((2, len(weights)), weights.dtype)
        if isinstance(masks, Mask):
            self.network: MaskedNetwork | None = MaskedNetwork(architecture, weights, masks)
            self._weights, self.active_spans = self.network.weights, self.network.active_spans
        else:
            self.network, self.masks = None, masks
            self._weights, self.active_spans = weights.copy(), np.array([[0, len(weights)]])

    def copy_weights(self) -> np.ndarray:
        return (
            self.network.restore_unit_order(self._weights) if self.network else self._weights.copy()
        )

    def train_epoch(self, rows: np.ndarray, batch_size: int, rng: np.random.Generator) -> float:
        """Train on shuffled batches of about equal size, and return the mean NLL over the epoch."""
        batch_count, total_nll = -(-len(rows) // batch_size), 0.0
        rows = rows.take(rng.permutation(len(rows)), axis=0)
        for batch_index in range(batch_count):
            start = len(rows) * batch_index // batch_count
            stop = len(rows) * (batch_index + 1) // batch_count
            batch_rows = rows[start:stop]
            total_nll += self._train_batch(batch_rows) * len(batch_rows)
        return total_nll / len(rows)

    def _train_batch(self, rows: np.ndarray) -> float:
        if self.network:
            # With a single mask, update the sorted weights in place and skip the masked ones.
            nll = self.network.compute_gradient(rows, self.gradient_matrices)
            gradient = self.gradient
        else:
            network = MaskedNetwork(self.architecture, self._weights, next(self.masks))
            nll = network.compute_gradient(rows, self.gradient_matrices)
            gradient = network.restore_unit_order(self.gradient)
        apply_adadelta_update(
            self._weights, gradient, self.running_averages, self.active_spans, self.epsilon
        )
        return nll


@kernel
def apply_adadelta_update(
    weights: np.ndarray,
    gradient: np.ndarray,
    running_averages: np.ndarray,
    active_spans: np.ndarray,
    epsilon: np.float32,
) -> None:
    """Subtract RMS(steps) / RMS(gradients) x gradient from `weights`, in each (start, stop) span.

    `running_averages` has shape (2, weights): the mean squared gradient and the mean squared step.
    `w` and `g` are one span's weights and gradient.
    """
    for span in range(len(active_spans)):
        start, stop = active_spans[span, 0], active_spans[span, 1]
        w, g = weights[start:stop], gradient[start:stop]
        mean_square_gradients = running_averages[0, start:stop]
        mean_square_steps = running_averages[1, start:stop]
        for i in range(len(w)):
            mean_square = (
                DECAY * mean_square_gradients[i]
                + DECAY_COMPLEMENT * g[i] * g[i]
                + MIN_RUNNING_AVERAGE
            )
            step = np.sqrt((mean_square_steps[i] + epsilon) / (mean_square + epsilon)) * g[i]
            mean_square_gradients[i] = mean_square
            mean_square_steps[i] = (
                DECAY * mean_square_steps[i] + DECAY_COMPLEMENT * step * step + MIN_RUNNING_AVERAGE
            )
            w[i] -= step
