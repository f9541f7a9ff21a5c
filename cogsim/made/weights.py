"""The layout of a network's weights: one flat array, with a matrix view for each link."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.made.masks import LayerLink, build_links

MAX_WEIGHTS = 100_000_000


@dataclass(frozen=True)
class MadeArchitecture:
    """A network's layers, links and activation function.

    A link's matrix is (receivers, 1 + senders). Column 0 comes from a bias unit, always at 1.
    """

    bit_count: int
    hidden_widths: tuple[int, ...]
    activation: str
    direct: bool
    conditioning: bool

    def __post_init__(self) -> None:
        if self.weight_count > MAX_WEIGHTS:
            raise CogsimError(
                f"{self.bit_count:,} bits and hidden layers of {list(self.hidden_widths)} need "
                f"{self.weight_count:,} weights, and the limit is {MAX_WEIGHTS:,}"
            )

    @cached_property
    def layer_widths(self) -> tuple[int, ...]:
        return (self.bit_count, *self.hidden_widths, self.bit_count)

    @cached_property
    def links(self) -> tuple[LayerLink, ...]:
        return build_links(len(self.hidden_widths), self.direct, self.conditioning)

    @cached_property
    def weight_slices(self) -> dict[LayerLink, slice]:
        """The slice of the flat weights that holds each link's matrix."""
        slices, start = {}, 0
        for link in self.links:
            stop = start + self.layer_widths[link.receiver] * (1 + self.layer_widths[link.sender])
            slices[link], start = slice(start, stop), stop
        return slices

    @property
    def weight_count(self) -> int:
        return self.weight_slices[self.links[-1]].stop

    def split_into_matrices(self, flat_weights: np.ndarray) -> dict[LayerLink, np.ndarray]:
        """Return each link's matrix as a view of `flat_weights`, which may also be gradients."""
        return {
            link: flat_weights[weight_slice].reshape(self.layer_widths[link.receiver], -1)
            for link, weight_slice in self.weight_slices.items()
        }

    def sample_initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Return flat orthogonal weights. Biases and conditioning weights are zero."""
        flat_weights = np.zeros(self.weight_count, np.float32)
        for link, matrix in self.split_into_matrices(flat_weights).items():
            if not link.conditioning:
                weights = matrix[:, 1:]
                tall = weights if len(weights) >= weights.shape[1] else weights.T
                q, r = np.linalg.qr(rng.standard_normal(tall.shape, np.float32))
                tall[:] = q * np.copysign(1, np.diagonal(r))
        return flat_weights
