"""A cascade's wiring diagram, after Fahlman & Lebiere (1989).

Each sender is a horizontal line, and each receiver is a vertical line.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D

from cogsim.analysis.plots.planes import validate_has_attribute
from cogsim.analysis.plots.style import BLUE, GREY, INK, VERMILION, use_or_create_axes, wrap

if TYPE_CHECKING:
    from cogsim.learner.network import Network

MAX_SEPARATE_LINES = 12
"""With more inputs or outputs than this, they are merged into one line."""
_UNIT_MARKERS = {
    "sigmoid": "o",
    "asymmetric-sigmoid": "D",
    "gaussian": "^",
    "linear": "d",
    "source network": "p",
    "lost": "X",
}


class WiringLine(NamedTuple):
    """A set of rows or columns of the weight matrix that is drawn as one line."""

    label: str
    indices: np.ndarray
    kind: str = ""


def plot_wiring(network: "Network", *, ax: Axes | None = None) -> Axes:
    """Plot every connection of a standard, SDCC or KBCC `network`.

    A unit sums the marks on its vertical line, and sends along its horizontal one. A mark's
    area is the size of a weight, up to the 90th centile. Siblings share a layer's number. A source
    network is one unit, and a grey mark is the root mean square of several weights.

    Parameters
    ----------
    network : Network
        Such as `subject.network`.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> [label.get_text() for label in plot_wiring(network).get_yticklabels()[:4]]
    ['bias', 'x1', 'x2', 'unit 1']
    """
    validate_has_attribute(
        network, "recruits", "a cascade-correlation network, such as subject.network"
    )
    return plot_wiring_arrays(network.wiring(), ax=ax)


def plot_wiring_arrays(wiring: Mapping[str, np.ndarray], *, ax: Axes | None = None) -> Axes:
    """Draw the plot of `plot_wiring` from the arrays of `Network.wiring`, which a run stores."""
    senders, receivers, hidden_count = _build_sender_and_receiver_lines(wiring)
    first_hidden_index, kinds = (
        len(senders) - hidden_count,
        np.array([line.kind for line in receivers]),
    )
    weights, single_weight_mask = _aggregate_line_weights(wiring["weights"], senders, receivers)
    rows, columns = np.nonzero(weights)
    magnitudes = np.abs(weights[rows, columns])
    colors = np.where(single_weight_mask, np.where(weights > 0, BLUE, VERMILION), GREY)[
        rows, columns
    ]
    with use_or_create_axes(ax) as ax:
        # In points, excluding the space for the labels and the legend.
        width, height = np.multiply(ax.bbox.size, (0.65, 0.8)) * 72 / ax.figure.dpi
        x_positions = _assign_line_positions_and_ticks(
            ax.xaxis, receivers, range(hidden_count), width / 1.7
        )
        y_positions = _assign_line_positions_and_ticks(
            ax.yaxis, senders, range(first_hidden_index, len(senders)), height / 1.3
        )
        right, top = x_positions[-1] + 0.6, y_positions[-1] + max(1, 0.06 * y_positions[-1])
        pitch = min(11, width / (right + 1), height / (top + 1))
        # A hidden unit is drawn where its two lines cross. The outputs are drawn at the top.
        tops = np.append(
            y_positions[first_hidden_index:], np.full(len(x_positions) - hidden_count, top)
        )
        starts = np.append(np.full(first_hidden_index, -0.6), x_positions[:hidden_count])
        ax.hlines(y_positions, starts, right, color="#bbbbbb", linewidth=0.5, zorder=1)
        ax.vlines(x_positions, -0.6, tops, color="#bbbbbb", linewidth=0.5, zorder=1)
        if len(magnitudes):
            areas = 0.5 + (0.7 * pitch) ** 2 * np.minimum(
                magnitudes / np.quantile(magnitudes, 0.9), 1
            )
            ax.scatter(
                x_positions[columns], y_positions[rows], s=areas, c=colors, marker="s", linewidths=0
            )
        handles = [
            Line2D([], [], color=color, marker="s", linestyle="none", label=label)
            for color, label in (
                (BLUE, "weight > 0"),
                (VERMILION, "weight < 0"),
                (GREY, "several"),
            )
            if color in colors
        ]
        marker_style: dict[str, Any] = {
            "color": INK,
            "markeredgewidth": 0.7,
            "markersize": 0.75 * pitch,
        }
        for kind in dict.fromkeys(kinds.tolist()):
            positions = x_positions[kinds == kind], tops[kinds == kind]
            handles += ax.plot(
                *positions, _UNIT_MARKERS[kind], markerfacecolor="white", label=kind, **marker_style
            )
        marker_style["markersize"] /= 2
        handles += ax.plot(
            x_positions[hidden_count:], tops[hidden_count:], ".", label="output", **marker_style
        )
        for label in ax.get_xticklabels()[hidden_count - len(x_positions) :]:
            label.set_rotation(90)
        ax.set(xlim=(-0.6, right), ylim=(-0.6, top + 0.7), xlabel="Layer")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.2)
    return ax


def _assign_line_positions_and_ticks(
    axis: Axis, lines: list[WiringLine], hidden_indices: range, axis_length_points: float
) -> np.ndarray:
    """Set the ticks of `axis`, and return the position of each of `lines`.

    If space is short, hidden units are packed closer and only some are labelled.
    """
    label_capacity = int(axis_length_points / float(axis.get_majorticklabels()[0].get_fontsize()))
    step = max(
        1, -(-len(hidden_indices) // max(label_capacity - len(lines) + len(hidden_indices), 2))
    )
    gaps = [1 if index in hidden_indices else step for index in range(len(lines))]
    positions = np.cumsum([0, *gaps[:-1]])
    labeled_hidden_indices = hidden_indices[: len(hidden_indices) - step + 1 : step]
    labeled_indices = [
        index
        for index in range(len(lines))
        if index in labeled_hidden_indices or index not in hidden_indices
    ]
    axis.set_ticks(
        positions[labeled_indices],
        [lines[index].label for index in labeled_indices],
        parse_math=False,
    )
    return positions


def _build_sender_and_receiver_lines(
    wiring: Mapping[str, np.ndarray],
) -> tuple[list[WiringLine], list[WiringLine], int]:
    """Return the sender lines, the receiver lines, and the number of hidden units among each."""
    recruits, kinds, widths = wiring["recruits"], wiring["kinds"], wiring["widths"]
    first_unit_index, unit_count = 1 + widths.sum(), len(recruits)
    senders, receivers = [WiringLine("bias", np.array([0]))], []
    spans = np.split(np.arange(1, first_unit_index), np.cumsum(widths)[:-1])
    senders += _build_labeled_lines(wiring["columns"], spans, "inputs")
    for recruit_index in np.unique(recruits):
        unit_indices = np.flatnonzero(recruits == recruit_index)
        sending_indices = unit_indices[wiring["sends"][unit_indices]]
        # A source network receives connections only at the linear units that copy its inputs.
        receiving_indices = unit_indices[: first_unit_index - 1]
        kind = (
            "lost"
            if not len(sending_indices)
            else "source network"
            if len(unit_indices) > 1
            else kinds[unit_indices[0]]
        )
        senders.append(WiringLine(f"unit {recruit_index + 1}", first_unit_index + sending_indices))
        receivers.append(
            WiringLine(str(wiring["layers"][unit_indices[0]]), receiving_indices, str(kind))
        )
    hidden_count = len(receivers)
    outputs = list(np.arange(unit_count, len(kinds))[:, None])
    return (
        senders,
        receivers + _build_labeled_lines(wiring["outputs"], outputs, "outputs", kinds[-1]),
        hidden_count,
    )


def _build_labeled_lines(
    names: np.ndarray, index_groups: list[np.ndarray], plural_noun: str, unit_kind: str = ""
) -> list[WiringLine]:
    if len(names) > MAX_SEPARATE_LINES:
        return [
            WiringLine(f"{len(names):,} {plural_noun}", np.concatenate(index_groups), unit_kind)
        ]
    return [
        WiringLine(wrap(name, 16, 1), indices, unit_kind)
        for name, indices in zip(names, index_groups, strict=True)
    ]


def _aggregate_line_weights(
    weight_matrix: np.ndarray, senders: list[WiringLine], receivers: list[WiringLine]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight at each crossing and a mask of single weights, both (senders, receivers).

    A crossing of several weights has their root mean square.
    """
    weights = np.zeros((len(senders), len(receivers)))
    for receiver_index, receiver in enumerate(receivers):
        rows = weight_matrix[receiver.indices].astype(float)
        for sender_index, sender in enumerate(senders):
            block = rows[:, sender.indices]
            if block.size:
                weights[sender_index, receiver_index] = (
                    block.item() if block.size == 1 else np.sqrt(np.mean(block**2))
                )
    sender_sizes, receiver_sizes = (
        [len(line.indices) for line in lines] for lines in (senders, receivers)
    )
    return weights, np.outer(sender_sizes, receiver_sizes) == 1
