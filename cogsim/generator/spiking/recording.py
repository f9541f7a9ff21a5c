"""The spikes of simulated circuits, and the paths that are decoded from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogsim.core.simd import kernel
from cogsim.generator.spiking.wiring import NEURON_COUNT, TIME_STEP_SECONDS

MIN_INTERVAL_COUNT = 5


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """The result of `SpikingLangevin.record`. Times are in seconds, and negative during the cue.

    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> recording = cogsim.SpikingLangevin(codegen="numpy").record(network, "positive", 0.2)
    >>> recording.x.shape, recording.rates.shape
    ((1, 11, 2), (1, 64))
    """

    x: np.ndarray
    """(circuits, states, columns): the decoded path, in the task's units."""
    times: np.ndarray
    """(states,)"""
    readout: np.ndarray
    """(circuits, states, dimensions): the sum of the spikes' jumps, each of which decays."""
    spike_times: np.ndarray
    spike_circuits: np.ndarray
    spike_neurons: np.ndarray
    jumps: np.ndarray
    """(neurons, dimensions): the change in the read-out for each neuron's spike."""
    alive: np.ndarray
    """(neurons,)"""

    @property
    def rates(self) -> np.ndarray:
        """(circuits, neurons): the firing rates after the cue, in Hz."""
        return self._sum_by_neuron(self._spikes_after_cue[0]) / self.times[-1]

    @property
    def spikes_per_step(self) -> float:
        """A circuit's mean number of spikes in a time step, which cannot exceed 1."""
        return float(self.rates.sum(axis=1).mean() * TIME_STEP_SECONDS)

    @property
    def intervals(self) -> np.ndarray:
        """The interspike intervals of all neurons, in seconds."""
        return self._interspike_intervals[1]

    @property
    def cv(self) -> np.ndarray:
        """(circuits, neurons): the intervals' coefficient of variation, or NaN if under 5."""
        neuron_indices, intervals = self._interspike_intervals
        interval_counts = self._sum_by_neuron(neuron_indices)
        interval_counts = np.where(interval_counts < MIN_INTERVAL_COUNT, np.nan, interval_counts)
        mean = self._sum_by_neuron(neuron_indices, intervals) / interval_counts
        squares = self._sum_by_neuron(
            neuron_indices, (intervals - mean.ravel()[neuron_indices]) ** 2
        )
        return np.sqrt(squares / (interval_counts - 1)) / mean

    @cached_property
    def _spikes_after_cue(self) -> tuple[np.ndarray, np.ndarray]:
        after_cue_mask = self.spike_times > 0
        neuron_indices = self.spike_circuits * NEURON_COUNT + self.spike_neurons
        return neuron_indices[after_cue_mask], self.spike_times[after_cue_mask]

    @cached_property
    def _interspike_intervals(self) -> tuple[np.ndarray, np.ndarray]:
        neuron_indices, times = self._spikes_after_cue
        intervals = np.empty(len(times))
        _compute_interspike_intervals(
            neuron_indices, times, np.full(len(self.x) * NEURON_COUNT, np.nan), intervals
        )
        has_interval = ~np.isnan(intervals)
        return neuron_indices[has_interval], intervals[has_interval]

    def _sum_by_neuron(
        self, neuron_indices: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        return np.bincount(neuron_indices, weights, len(self.x) * NEURON_COUNT).reshape(
            -1, NEURON_COUNT
        )

    def __repr__(self) -> str:
        return (
            f"<Recording: {len(self.x)} x {self.times[-1]:g} s, {len(self.spike_times):,} spikes "
            f"from {self.alive.sum()} of {NEURON_COUNT} neurons>"
        )


@kernel
def _compute_interspike_intervals(
    neuron_indices: np.ndarray,
    spike_times: np.ndarray,
    last_spike_times: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the time since each neuron's previous spike to `out`, for spikes sorted by time.

    `last_spike_times` is initially NaN, so a neuron's first spike gets NaN.
    """
    for spike in range(len(neuron_indices)):
        out[spike] = spike_times[spike] - last_spike_times[neuron_indices[spike]]
        last_spike_times[neuron_indices[spike]] = spike_times[spike]
