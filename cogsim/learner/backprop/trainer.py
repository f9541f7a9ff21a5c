"""The mutable training state of a fixed-size network."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng
from cogsim.core.simd import LANE_COUNT, allocate_buffers, count_lane_blocks, to_lanes
from cogsim.core.task import Task
from cogsim.learner.backprop.descent import (
    BackpropBuffers,
    BackpropParameters,
    OptimizerState,
    run_backprop_epochs,
)
from cogsim.learner.backprop.settings import BackpropSettings
from cogsim.learner.interface import SELECTION_STOPS
from cogsim.learner.network import Network
from cogsim.learner.outputs import build_stopping_criterion
from cogsim.learner.products import CHUNK_BLOCK_COUNT, TILE_ROW_COUNT
from cogsim.learner.propagation import compute_unit_activations
from cogsim.learner.quickprop import MAX_WEIGHT
from cogsim.learner.units import SIGMOID, UNITS


def initialize_layered_network(
    task: Task, settings: BackpropSettings, output_kind: str, seed: int
) -> Network:
    """Return a layered network with small random weights, after Glorot & Bengio (2010)."""
    hidden_count, output_count = settings.hidden * settings.layers, task.coding.output_count
    zero_network = Network(
        task.space,
        task.coding,
        None,
        weights=np.zeros((hidden_count + output_count, 1 + task.space.width + hidden_count)),
        kinds=np.array([SIGMOID] * hidden_count + [UNITS.index(output_kind)] * output_count),
        recruits=np.arange(hidden_count),
        layers=np.repeat(np.arange(1, settings.layers + 1), settings.hidden),
        sends=np.ones(hidden_count, bool),
    )
    connection_mask = compute_connection_mask(zero_network)
    fan_in = connection_mask.sum(axis=1) - 1
    layer_size = np.array([settings.hidden] * hidden_count + [output_count] * output_count)
    # A sigmoid's slope at 0 is a quarter of that of tanh, for which the rule was derived.
    gain = np.array([4] * hidden_count + [1] * output_count)
    limits = gain * np.sqrt(6 / (fan_in + layer_size))
    uniform = 2 * build_rng(seed, "weights").random(connection_mask.shape) - 1
    return replace(zero_network, weights=uniform * limits[:, None] * connection_mask)


def compute_connection_mask(network: Network) -> np.ndarray:
    """Return the mask of trainable weights: the bias, the previous layer and non-zero weights.

    Connections from lesioned units are excluded.
    """
    input_count, output_count = network.space.width, network.coding.output_count
    receiver_layers = np.concatenate([network.layers, np.full(output_count, network.depth + 1)])
    sender_layers = np.concatenate([np.zeros(1 + input_count, int), network.layers])
    connection_mask = (receiver_layers[:, None] == sender_layers + 1) | (network.weights != 0)
    connection_mask[:, 0] = True
    connection_mask[:, network.first :] &= network.sends
    return connection_mask


class BackpropTrainer:
    """A resumable trainer, whose results do not depend on how epochs are split among calls.

    `task` is in the scaling and codes of `initial_network`. `exposure` holds each pattern's weight,
    with shape (epochs, patterns). Its last row applies to all later epochs.
    """

    def __init__(
        self,
        task: Task,
        settings: BackpropSettings,
        initial_network: Network,
        exposure: np.ndarray | None,
    ) -> None:
        self.initial_network = initial_network
        self.epoch_errors = np.zeros(0, np.float32)
        """The summed squared error of each epoch so far."""
        self.criterion_met = False
        """Whether the latest epoch met the criterion."""
        # When held-out rows select the epoch count, the error criterion must not stop training.
        stop = "never" if settings.stop in SELECTION_STOPS else settings.stop
        self._criterion = build_stopping_criterion(
            task, settings.score_threshold, settings.error_index, stop
        )
        self._optimizer = OptimizerState(
            settings.optimiser == "adam",
            settings.learning_rate,
            settings.momentum,
            settings.weight_decay,
            decay_powers=np.ones(2),
        )
        if exposure is None:
            exposure = np.ones((1, len(task.inputs)), np.float32)
        block_count = count_lane_blocks(len(task.inputs))
        (unit_count, sender_count) = initial_network.weights.shape
        padded_unit_count = unit_count + -unit_count % TILE_ROW_COUNT
        self._buffers = BackpropBuffers(
            *allocate_buffers(
                (block_count, initial_network.first, LANE_COUNT),
                (block_count, task.coding.output_count, LANE_COUNT),
                (block_count, len(exposure), LANE_COUNT),
                *[(CHUNK_BLOCK_COUNT, initial_network.activity_row_count, LANE_COUNT)] * 2,
                (CHUNK_BLOCK_COUNT, padded_unit_count, LANE_COUNT),
            )
        )
        self._buffers.inputs[:, 0] = 1
        to_lanes(task.encoded, self._buffers.inputs[:, 1:])
        to_lanes(task.targets, self._buffers.targets)
        to_lanes(exposure.T, self._buffers.exposure)

        self._parameters = BackpropParameters(
            *allocate_buffers(*[(sender_count, padded_unit_count)] * 5)
        )
        self._parameters.limits[:, :unit_count] = (
            MAX_WEIGHT * compute_connection_mask(initial_network).T
        )
        self._weights = self._parameters.weights[:, :unit_count].T
        self._weights[:] = initial_network.weights
        # A copy, since numba would compile the kernel again for a read-only array.
        self._unit_kinds = initial_network.kinds.copy()

    @property
    def completed_epochs(self) -> int:
        return len(self.epoch_errors)

    @property
    def has_converged(self) -> bool:
        """Whether the criterion is met and the stopping rule ends training on it."""
        return self.criterion_met and self._criterion.stops_training

    def run_epochs(self, epoch_count: int) -> None:
        """Train for `epoch_count` more epochs, or until `has_converged`."""
        if self.has_converged or not epoch_count:
            return
        errors = np.empty(epoch_count, np.float32)
        completed_count, self.criterion_met = self._run_kernel(self.completed_epochs, errors)
        self.epoch_errors = np.concatenate([self.epoch_errors, errors[:completed_count]])
        self._validate_finite_weights(errors[:completed_count])

    def train_until_epoch(self, epoch: int) -> Network:
        """Train until `completed_epochs` is `epoch` or `has_converged`, and return the network."""
        self.run_epochs(epoch - self.completed_epochs)
        return self.build_network()

    def respond_after_epochs(self, encoded: np.ndarray, epochs: np.ndarray) -> np.ndarray:
        """Return the outputs after each of `epochs`, of shape (epochs, rows, outputs).

        The trainer must be unused.
        """
        activity = self._build_activity_buffer(encoded)
        output_count = self.initial_network.coding.output_count
        responses = np.empty((len(activity), len(epochs), output_count, LANE_COUNT), np.float32)
        order = np.argsort(epochs)
        for index, weights in zip(
            order.tolist(), self._iterate_weights_at_epochs(epochs[order]), strict=True
        ):
            compute_unit_activations(
                weights, self._unit_kinds, self.initial_network.first, 0, len(weights), activity
            )
            responses[:, index] = activity[:, -output_count:]
        responses_by_row = responses.transpose(1, 0, 3, 2).reshape(
            len(epochs), len(activity) * LANE_COUNT, output_count
        )
        return responses_by_row[:, : len(encoded)]

    def respond_at_row_epochs(self, encoded: np.ndarray, row_epochs: np.ndarray) -> np.ndarray:
        """Return each row's outputs after its entry of `row_epochs`, of shape (rows, outputs).

        `row_epochs` must be ascending, and the trainer must be unused.
        """
        activity = self._build_activity_buffer(encoded)
        output_count = self.initial_network.coding.output_count
        responses = np.empty((len(encoded), output_count), np.float32)
        for row, weights in enumerate(self._iterate_weights_at_epochs(row_epochs)):
            block, lane = divmod(row, LANE_COUNT)
            block_activity = activity[block : block + 1]
            compute_unit_activations(
                weights,
                self._unit_kinds,
                self.initial_network.first,
                0,
                len(weights),
                block_activity,
            )
            responses[row] = block_activity[0, -output_count:, lane]
        return responses

    def _build_activity_buffer(self, encoded: np.ndarray) -> np.ndarray:
        (activity,) = allocate_buffers(
            (count_lane_blocks(len(encoded)), self.initial_network.activity_row_count, LANE_COUNT)
        )
        activity[:, 0] = 1
        to_lanes(encoded, activity[:, 1 : self.initial_network.first])
        return activity

    def _iterate_weights_at_epochs(self, epochs: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the weights after each of the ascending `epochs`, reusing one array."""
        weights, completed_epochs = self.initial_network.weights.copy(), 0
        errors = np.zeros(epochs.max(initial=0), np.float32)
        for epoch in epochs.tolist():
            if epoch > completed_epochs:
                self._run_kernel(completed_epochs, errors[completed_epochs:epoch])
                completed_epochs, weights[:] = epoch, self._weights
            yield weights
        self._validate_finite_weights(errors)

    def _validate_finite_weights(self, epoch_errors: np.ndarray) -> None:
        if not np.isfinite(epoch_errors).all() or not (np.abs(self._weights) < MAX_WEIGHT).all():
            raise CogsimError(
                f"learning_rate={self._optimizer.learning_rate:g} made the weights diverge; "
                "reduce learning_rate"
            )

    def _run_kernel(self, completed_epochs: int, epoch_errors: np.ndarray) -> tuple[int, bool]:
        return run_backprop_epochs(
            self._buffers,
            self._parameters,
            self._weights,
            self._unit_kinds,
            self._criterion,
            self._optimizer,
            completed_epochs,
            epoch_errors,
        )

    def build_network(self) -> Network:
        return replace(self.initial_network, weights=self._weights)
