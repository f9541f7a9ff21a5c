"""The distribution that a MADE defines: the mean of its masks' distributions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogsim.made.masks import Mask
from cogsim.made.network import MaskedNetwork
from cogsim.made.sampling import IncrementalSampler, clamp_noise
from cogsim.made.weights import MadeArchitecture


@dataclass(frozen=True, eq=False)
class MaskEnsemble:
    """One set of weights under one or more masks."""

    architecture: MadeArchitecture
    weights: np.ndarray
    masks: tuple[Mask, ...]

    # Cache only the first mask's network, since each network copies the weights.
    @cached_property
    def _first_network(self) -> MaskedNetwork:
        return MaskedNetwork(self.architecture, self.weights, self.masks[0])

    @cached_property
    def _first_sampler(self) -> IncrementalSampler:
        return IncrementalSampler(self._first_network)

    def get_network(self, mask_index: int = 0) -> MaskedNetwork:
        """Return the network under mask `mask_index`, which is cached only for index 0."""
        if mask_index == 0:
            return self._first_network
        return MaskedNetwork(self.architecture, self.weights, self.masks[mask_index])

    def compute_log_probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Return the log of each row's mean probability. The mean log would not be normalised."""
        log_total = self.get_network().compute_log_probabilities(rows)
        for mask_index in range(1, len(self.masks)):
            log_total = np.logaddexp(
                log_total, self.get_network(mask_index).compute_log_probabilities(rows)
            )
        return log_total - np.log(len(self.masks))

    def sample_rows(
        self, row_count: int, rng: np.random.Generator, known_bits: np.ndarray | None = None
    ) -> np.ndarray:
        """Sample `row_count` rows, conditional on any entries of `known_bits` that are not NaN.

        Those entries must be a prefix of every mask's ordering.
        """
        noise = rng.random((row_count, self.architecture.bit_count), np.float32)
        if known_bits is not None:
            noise = clamp_noise(noise, known_bits)
        if len(self.masks) == 1:
            return self._first_sampler.sample_rows(noise)
        mask_indices = (
            rng.integers(len(self.masks), size=row_count)
            if known_bits is None
            else self._sample_posterior_mask_indices(known_bits, rng)
        )
        samples = np.empty(noise.shape, np.uint8)
        for mask_index in np.unique(mask_indices):
            sampler = IncrementalSampler(self.get_network(mask_index))
            selected_rows = mask_indices == mask_index
            samples[selected_rows] = sampler.sample_rows(noise[selected_rows])
        return samples

    def _sample_posterior_mask_indices(
        self, known_bits: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Sample each row's mask in proportion to p(known bits | mask), by the Gumbel-max trick."""
        rows, known_mask = np.nan_to_num(known_bits), ~np.isnan(known_bits)
        best_scores, mask_indices = np.full(len(rows), -np.inf), np.zeros(len(rows), int)
        for mask_index in range(len(self.masks)):
            network = self.get_network(mask_index)
            scores = network.compute_log_probabilities(rows, known_mask) + rng.gumbel(
                size=len(rows)
            )
            mask_indices[scores > best_scores] = mask_index
            best_scores = np.maximum(best_scores, scores)
        return mask_indices
