"""The network under one mask: its forward pass, its loss and the loss's gradient."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from cogsim.core.simd import kernel
from cogsim.made.activations import ACTIVATIONS, SIGMOID, apply_activation, compute_cross_entropy
from cogsim.made.masks import LayerLink, Mask
from cogsim.made.staircase import StaircaseMask, gather_unmasked_weights, scatter_unmasked_weights
from cogsim.made.weights import MadeArchitecture

CHUNK_ROW_COUNT = 256


class _SortedConnectivity(NamedTuple):
    unit_orders: list[np.ndarray]
    """Each layer's unit indices, sorted by degree."""
    mask: Mask
    """The mask with its units in that order."""
    staircases: dict[LayerLink, StaircaseMask]
    gather_indices: dict[LayerLink, tuple[np.ndarray, np.ndarray, np.ndarray]]
    """The row indices, column indices and fan-in for `gather_unmasked_weights` and its inverse."""
    incoming_links: list[list[LayerLink]]
    """The links into each layer. The one from the layer below is first."""


@lru_cache(maxsize=100)  # Training and validation reuse a small set of masks.
def _build_sorted_connectivity(links: tuple[LayerLink, ...], mask: Mask) -> _SortedConnectivity:
    unit_orders = [degrees.argsort(kind="stable") for degrees in mask.degrees]
    sorted_mask = Mask(tuple(map(np.take, mask.degrees, unit_orders, strict=True)))
    columns = [np.concatenate(([0], order + 1)).astype(np.uint32) for order in unit_orders[:-1]]
    staircases = {link: _build_staircase(sorted_mask, link) for link in links}
    gather_indices = {
        link: (unit_orders[link.receiver], columns[link.sender], staircases[link].fan_in)
        for link in links
    }
    incoming_links = [
        [link for link in links if link.receiver == layer] for layer in range(len(unit_orders))
    ]
    return _SortedConnectivity(unit_orders, sorted_mask, staircases, gather_indices, incoming_links)


def _build_staircase(sorted_mask: Mask, link: LayerLink) -> StaircaseMask:
    sender_degrees = sorted_mask.degrees[link.sender]
    connected_counts = sender_degrees.searchsorted(
        sorted_mask.get_max_sender_degrees(link.receiver), "right"
    )
    return StaircaseMask(1 + connected_counts, 1 + len(sender_degrees))


class _LayerBuffers:
    """One layer's arrays for a batch. Their views are created once, since batches are small."""

    def __init__(self, unit_count: int, row_count: int, dtype: np.dtype) -> None:
        self.with_bias = np.empty((1 + unit_count, row_count), dtype)
        self.with_bias[0] = 1
        self.values = self.with_bias[1:]
        self.derivatives = np.empty_like(self.values)
        self.flat_values = self.values.reshape(-1)
        self.flat_derivatives = self.derivatives.reshape(-1)


class MaskedNetwork:
    """A copy of the unmasked weights, with each layer's units sorted by degree.

    Sorting gives every mask the form of a `StaircaseMask`. Arguments and results keep the caller's
    column order.
    """

    def __init__(self, architecture: MadeArchitecture, weights: np.ndarray, mask: Mask) -> None:
        self.architecture = architecture
        self.activation = ACTIVATIONS.index(architecture.activation)
        connectivity = _build_sorted_connectivity(architecture.links, mask)
        self.unit_orders, self.mask, self.staircases, self._gather_indices, self._incoming_links = (
            connectivity
        )
        # An epoch has at most two batch sizes.
        self._buffers_by_batch_size: dict[int, list[_LayerBuffers]] = {}
        self.weights = np.zeros_like(weights)
        self.matrices = architecture.split_into_matrices(self.weights)
        for link, matrix in architecture.split_into_matrices(weights).items():
            gather_unmasked_weights(matrix, *self._gather_indices[link], self.matrices[link])

    def restore_unit_order(self, sorted_weights: np.ndarray) -> np.ndarray:
        """Return flat weights or gradients in the original unit order, with zeros where masked."""
        restored = np.zeros_like(sorted_weights)
        matrices = self.architecture.split_into_matrices(restored)
        for link, matrix in self.architecture.split_into_matrices(sorted_weights).items():
            scatter_unmasked_weights(matrix, *self._gather_indices[link], matrices[link])
        return restored

    @cached_property
    def active_spans(self) -> np.ndarray:
        """The (start, stop) of the unmasked flat weights of each receiver of each link."""
        spans = []
        for link, weight_slice in self.architecture.weight_slices.items():
            starts = np.arange(
                weight_slice.start, weight_slice.stop, self.staircases[link].sender_count
            )
            spans.append(np.column_stack([starts, starts + self.staircases[link].fan_in]))
        return np.concatenate(spans)

    def _allocate_layer_buffers(self, row_count: int) -> list[_LayerBuffers]:
        return [
            _LayerBuffers(unit_count, row_count, self.weights.dtype)
            for unit_count in self.architecture.layer_widths
        ]

    def _run_forward_pass(self, rows: np.ndarray, layers: list[_LayerBuffers]) -> None:
        """Write each layer's values, ending in the logits, and the hidden layers' derivatives.

        h = g((W * M) x + (U * M) 1), and logits = (V * M) h + (A * M) x + (U * M) 1. Here x is the
        input, g the activation and M a link's mask. W, V, A and U are the hidden, output, direct
        and conditioning weights.
        """
        _gather_input_columns(np.ascontiguousarray(rows), self.unit_orders[0], layers[0].values)
        for layer, (first_link, *other_links) in zip(
            layers[1:], self._incoming_links[1:], strict=True
        ):
            sums, inputs = layer.values, layers[first_link.sender].with_bias
            self.staircases[first_link].forward(self.matrices[first_link], inputs, sums)
            for link in other_links:
                weights, inputs = self.matrices[link], layers[link.sender].with_bias
                if link.conditioning:
                    sums += weights.sum(axis=1, keepdims=True)
                else:  # The derivatives are not yet written, so their array serves as scratch.
                    sums += self.staircases[link].forward(weights, inputs, layer.derivatives)
            if layer is not layers[-1]:
                apply_activation(self.activation, layer.flat_values, layer.flat_derivatives)

    @staticmethod
    def _compute_bit_losses(
        layers: list[_LayerBuffers], derivative_scale: float = 1.0
    ) -> np.ndarray:
        """Overwrite each logit with its bit's NLL, and write the scaled derivatives."""
        inputs, outputs = layers[0], layers[-1]
        compute_cross_entropy(
            outputs.flat_values, inputs.flat_values, outputs.flat_derivatives, derivative_scale
        )
        return outputs.values

    def compute_gradient(
        self, rows: np.ndarray, gradient_matrices: dict[LayerLink, np.ndarray]
    ) -> float:
        """Write the mean NLL's unmasked gradient to `gradient_matrices`, and return that NLL."""
        if len(rows) not in self._buffers_by_batch_size:
            self._buffers_by_batch_size[len(rows)] = self._allocate_layer_buffers(len(rows))
        layers = self._buffers_by_batch_size[len(rows)]
        self._run_forward_pass(rows, layers)
        loss, delta = self._compute_bit_losses(layers, 1 / len(rows)), layers[-1].derivatives
        row_major_values = [layer.with_bias.T.copy() for layer in layers[:-1]]
        for layer in range(len(layers) - 1, 0, -1):
            incoming = self._incoming_links[layer]
            for link in incoming:
                if link.conditioning:
                    gradient_matrices[link][:] = delta.sum(axis=1, keepdims=True)
                else:
                    self.staircases[link].compute_weight_gradient(
                        delta, row_major_values[link.sender], gradient_matrices[link]
                    )
            if layer > 1:
                delta = self.staircases[incoming[0]].backward(self.matrices[incoming[0]], delta)
                delta *= layers[layer - 1].derivatives
        return float(loss.sum()) / len(rows)

    def _iterate_forward_passes(
        self, rows: np.ndarray
    ) -> Iterator[tuple[slice, list[_LayerBuffers]]]:
        for start in range(0, len(rows), CHUNK_ROW_COUNT):
            chunk = slice(start, start + CHUNK_ROW_COUNT)
            layers = self._allocate_layer_buffers(len(rows[chunk]))
            self._run_forward_pass(rows[chunk], layers)
            yield chunk, layers

    def compute_log_probabilities(
        self, rows: np.ndarray, included_mask: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each row's sum of log p(bit | earlier bits), over the bits in `included_mask`."""
        log_probabilities = np.empty(len(rows))
        for chunk, layers in self._iterate_forward_passes(rows):
            loss = self._compute_bit_losses(layers)
            if included_mask is not None:
                loss *= included_mask[chunk].T[self.unit_orders[0]]
            log_probabilities[chunk] = -loss.sum(axis=0, dtype=float)
        return log_probabilities

    def compute_activations(self, rows: np.ndarray, layer_index: int) -> np.ndarray:
        """Return activations of shape (rows, units), which are logits if `layer_index` is -1."""
        activations = np.empty(
            (len(rows), self.architecture.layer_widths[layer_index]), self.weights.dtype
        )
        inverse_order = self.unit_orders[layer_index].argsort()
        for chunk, layers in self._iterate_forward_passes(rows):
            activations[chunk] = layers[layer_index].values[inverse_order].T
        return activations

    def compute_output_probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Return each output's probability of a 1 given its inputs, of shape (rows, bits)."""
        logits = self.compute_activations(rows, -1)
        apply_activation(SIGMOID, logits.reshape(-1), np.empty(logits.size, logits.dtype))
        return logits


@kernel
def _gather_input_columns(rows: np.ndarray, column_order: np.ndarray, out: np.ndarray) -> None:
    """Set out = rows.T[column_order]."""
    for unit in range(len(column_order)):
        column = rows[:, column_order[unit]]
        for row in range(len(column)):
            out[unit, row] = column[row]
