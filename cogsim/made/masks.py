"""Autoregressive masks, which disable connections so that each bit depends only on earlier bits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class LayerLink(NamedTuple):
    """A matrix of connections between two layers. Layer 0 is the inputs; the last, the outputs."""

    name: str
    sender: int
    receiver: int
    conditioning: bool = False
    """Whether every sender's value is 1, so that the receivers get the mask itself as input."""


def build_links(hidden_layer_count: int, direct: bool, conditioning: bool) -> tuple[LayerLink, ...]:
    layers = range(hidden_layer_count + 1)
    links = [
        LayerLink(f"W{sender + 1}" if sender < hidden_layer_count else "V", sender, sender + 1)
        for sender in layers
    ]
    if direct:
        links.append(LayerLink("A", 0, hidden_layer_count + 1))
    if conditioning:
        links += [LayerLink(f"U{sender + 1}", sender, sender + 1, True) for sender in layers]
    return tuple(links)


@dataclass(frozen=True, eq=False)
class Mask:
    """Each unit's degree, layer by layer. A unit of degree d may depend on the first d bits."""

    degrees: tuple[np.ndarray, ...]

    @classmethod
    def from_ordering(
        cls, ordering: Sequence[int] | np.ndarray, hidden_degrees: Sequence[np.ndarray]
    ) -> Mask:
        """Build a mask whose input and output degrees are 1-based positions in `ordering`."""
        input_degrees = np.argsort(ordering) + 1
        return cls((input_degrees, *hidden_degrees, input_degrees))

    @classmethod
    def build_unmasked(cls, bit_count: int, hidden_widths: Sequence[int]) -> Mask:
        """Build the plain autoencoder's mask, which fully connects adjacent layers."""
        return cls(
            (*(np.ones(width, int) for width in (bit_count, *hidden_widths)), np.full(bit_count, 2))
        )

    @property
    def ordering(self) -> np.ndarray:
        """The columns, in the order in which they are predicted."""
        return np.argsort(self.degrees[0], kind="stable")

    def get_max_sender_degrees(self, layer_index: int) -> np.ndarray:
        """Return the highest sender degree that each unit of layer `layer_index` is connected to.

        This is MADE's masking rule. A hidden unit receives from degrees up to its own, and an
        output only from degrees below its own.
        """
        return self.degrees[layer_index] - (layer_index == len(self.degrees) - 1)

    def build_connection_matrix(self, sender_layer: int, receiver_layer: int) -> np.ndarray:
        """Return a mask of the enabled connections, of shape (receivers, senders)."""
        return self.get_max_sender_degrees(receiver_layer)[:, None] >= self.degrees[sender_layer]


def sample_hidden_degrees(
    bit_count: int, hidden_widths: Sequence[int], rng: np.random.Generator
) -> list[np.ndarray]:
    """Sample each layer's degrees uniformly, up to `bit_count` - 1.

    The minimum is the previous layer's lowest degree, so that every unit has an input.
    """
    degrees, min_degree = [], 1
    for width in hidden_widths:
        degrees.append(rng.integers(min_degree, max(bit_count, 2), width))
        min_degree = int(degrees[-1].min())
    return degrees


def build_evenly_spaced_degrees(bit_count: int, hidden_widths: Sequence[int]) -> list[np.ndarray]:
    """Return each layer's degrees, evenly spaced from 1 to `bit_count` - 1."""
    return [1 + np.arange(width) * (bit_count - 1) // width for width in hidden_widths]
