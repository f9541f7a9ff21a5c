"""Plots of spike trains."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from cogsim.analysis.plots.style import INK, use_or_create_axes


def plot_spike_raster(
    spike_times: ArrayLike,
    neuron_indices: ArrayLike,
    alive_mask: ArrayLike,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot one tick per spike of a circuit. The rows of dead neurons are grey."""
    alive_mask = np.asarray(alive_mask, bool)
    with use_or_create_axes(ax) as ax:
        for dead_index in np.flatnonzero(~alive_mask):
            ax.axhspan(dead_index - 0.5, dead_index + 0.5, color="#e6e6e6", linewidth=0)
        ax.plot(spike_times, neuron_indices, "|", color=INK, markersize=1.4, markeredgewidth=0.5)
        ax.set(xlabel="Time (s)", ylabel="Neuron", ylim=(-0.5, len(alive_mask) - 0.5))
    return ax


def plot_interspike_intervals(
    intervals_seconds: ArrayLike, *, ax: Axes | None = None, **line_style: Any
) -> Axes:
    """Plot the density of `intervals_seconds` on a log scale, where a Poisson train is linear."""
    milliseconds, edges = 1000 * np.asarray(intervals_seconds, float), np.arange(-0.25, 250, 5)
    density = np.histogram(milliseconds, edges)[0] / max(len(milliseconds), 1) / 5
    with use_or_create_axes(ax) as ax:
        ax.stairs(np.where(density > 0, density, np.nan), edges, baseline=None, **line_style)
        ax.set(xlabel="Interval (ms)", ylabel="Density (1/ms)", xlim=(0, 250), ylim=(1e-5, 0.1))
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter(lambda y, _: np.format_float_positional(y, precision=5))
    return ax
