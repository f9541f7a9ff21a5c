"""Time series: a subject's training error, and a chain's states."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from cogsim.analysis.plots.planes import MAX_VECTOR_POINTS, validate_has_attribute
from cogsim.analysis.plots.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    VERMILION,
    use_or_create_axes,
    wrap,
)
from cogsim.core.errors import find_name_index, validate_integer

if TYPE_CHECKING:
    from cogsim.generator.chains import Chains
    from cogsim.learner.subject import Subject

_MOVING_CHAIN_COLORS = [color for color in COLOURS if color != VERMILION]


def plot_error(subject: "Subject", *, ax: Axes | None = None) -> Axes:
    """Plot the summed squared error of `subject` by epoch, with a triangle at each recruitment.

    The line is dotted while candidates train, when the network does not change.

    Parameters
    ----------
    subject : Subject
        What `cogsim.grow` returns.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import cogsim
    >>> subject = cogsim.grow(cogsim.tasks.xor(), seed=1)
    >>> len(plot_error(subject).lines[-1].get_xdata()) == subject.network.n_hidden
    True
    """
    validate_has_attribute(subject, "history", "a subject, which is what grow returns")
    return plot_error_by_epoch(subject.history["error"].to_numpy(), ax=ax)


def plot_error_by_epoch(
    error: np.ndarray, y_label: str = "Summed squared error", *, ax: Axes | None = None
) -> Axes:
    """Draw the plot of `plot_error` from `error`, (epochs,), with NaN while candidates train."""
    epochs, candidate_phase_mask = np.arange(1, len(error) + 1), np.isnan(error)
    filled_error = error[np.maximum.accumulate(np.where(candidate_phase_mask, 0, epochs - 1))]
    recruitment_indices = np.flatnonzero(candidate_phase_mask[:-1] & ~candidate_phase_mask[1:])
    with use_or_create_axes(ax) as ax:
        if len(recruitment_indices):
            ax.plot(
                epochs, filled_error, ":", color=GREY, linewidth=0.7, label="Candidates training"
            )
        ax.plot(epochs, error, color=BLUE, label="Outputs training")
        if len(recruitment_indices):
            ax.plot(
                epochs[recruitment_indices],
                filled_error[recruitment_indices],
                "v",
                color=INK,
                label="Recruitment",
            )
            ax.legend(loc="best")
        ax.set(xlabel="Epoch", ylabel=y_label)
        # With many outputs, the large initial error would compress the rest of the curve.
        ax.set_ylim(
            0, min(ax.get_ylim()[1], 3 * filled_error[recruitment_indices].max(initial=0) or np.inf)
        )
    return ax


def plot_chains(
    chains: "Chains", column: str | None = None, *, most: int = 8, ax: Axes | None = None
) -> Axes:
    """Plot one input, by default the first that varies, against step for the first `most` chains.

    Stuck chains are thick and vermilion.

    Parameters
    ----------
    chains : Chains
        What a generator's `sample` returns.
    column : str, optional
        The name of an input.
    most : int, default 8
        The most chains to draw.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> chains = cogsim.Mala().sample(network, "positive", steps=100, chains=3)
    >>> len(plot_chains(chains, "x2").lines)
    3
    """
    validate_has_attribute(chains, "stuck", "chains, which are what Mala.sample returns")
    most, names = validate_integer("most", most, 1, 1000), chains.space.names
    if column is None:
        index = int(np.argmax(np.ptp(chains.x[:most], axis=(0, 1)) > 0))
    else:
        index = find_name_index("column", column, names)
    return plot_chain_traces(chains.x[:most, :, index], chains.stuck[:most], names[index], ax=ax)


def plot_chain_traces(
    states: np.ndarray, stuck_mask: np.ndarray, feature_name: str, *, ax: Axes | None = None
) -> Axes:
    """Draw the plot of `plot_chains` from one feature's `states`, of shape (chains, steps)."""
    with use_or_create_axes(ax) as ax:
        for index, (trace, is_stuck) in enumerate(zip(states, stuck_mask, strict=True)):
            ax.plot(
                trace,
                color=VERMILION
                if is_stuck
                else _MOVING_CHAIN_COLORS[index % len(_MOVING_CHAIN_COLORS)],
                linewidth=1.6 if is_stuck else 0.5,
                zorder=3 if is_stuck else 2,
                label="Stuck" if is_stuck and not stuck_mask[:index].any() else None,
                rasterized=len(trace) > MAX_VECTOR_POINTS,
            )
        if stuck_mask.any():
            ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
        ax.set(xlabel="Step", ylabel=wrap(feature_name, 40, 2), xlim=(0, states.shape[1] - 1))
    return ax
