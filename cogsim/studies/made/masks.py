"""Plots of MADE's masks, as matrices and wiring diagrams, and of bit vectors as images."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from cogsim.analysis.plots.style import BLUE, GREY, INK, VERMILION, use_or_create_axes
from cogsim.made.masks import Mask

_OFF_COLOR = "#e8e8e8"
_TILES_PER_ROW = 6


def _format_layer_name(mask: Mask, layer_index: int) -> str:
    output_index = len(mask.degrees) - 1
    hidden = "Hidden units" if output_index == 2 else f"Hidden layer {layer_index}"
    return {0: "Inputs", output_index: "Outputs"}.get(layer_index, hidden)


def plot_mask(
    mask: Mask, source_layer: int = 0, target_layer: int = 1, *, ax: Axes | None = None
) -> Axes:
    """Plot the active connections from `source_layer` to `target_layer`, sorted by degree."""
    connections = Mask(tuple(map(np.sort, mask.degrees))).build_connection_matrix(
        source_layer, target_layer
    )
    with use_or_create_axes(ax) as ax:
        extent = (0.5, connections.shape[1] + 0.5, len(connections) + 0.5, 0.5)
        colormap = ListedColormap([_OFF_COLOR, BLUE])
        ax.imshow(
            connections,
            colormap,
            vmin=0,
            vmax=1,
            aspect="auto",
            extent=extent,
            interpolation="none",
        )
        ax.set(
            xlabel=f"From: {_format_layer_name(mask, source_layer).lower()}",
            title=f"{connections.mean():.0%} on",
        )
        ax.set_ylabel(f"To: {_format_layer_name(mask, target_layer).lower()}")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    return ax


def plot_wiring(mask: Mask, *, masked: bool = True, ax: Axes | None = None) -> Axes:
    """Plot a small network, and highlight every path to its middle output."""
    layers = range(len(mask.degrees))
    x_positions = [
        (np.arange(len(degrees)) + 0.5) / max(len(degrees), 1) for degrees in mask.degrees
    ]
    traced_mask = np.arange(len(x_positions[-1])) == len(x_positions[-1]) // 2
    with use_or_create_axes(ax) as ax:
        for layer in reversed(layers):
            edge_colors = [VERMILION if is_traced else INK for is_traced in traced_mask]
            ax.scatter(
                x_positions[layer],
                [layer] * len(traced_mask),
                130,
                "white",
                edgecolors=edge_colors,
                zorder=3,
            )
            for x, degree in zip(x_positions[layer], mask.degrees[layer], strict=True):
                ax.text(x, layer, str(degree) if masked else "", ha="center", va="center_baseline")
            if layer:
                connections = mask.build_connection_matrix(layer - 1, layer) | (not masked)
                for rows, color, width in (
                    (~traced_mask, GREY, 0.4),
                    (traced_mask, VERMILION, 0.9),
                ):
                    pairs = np.argwhere(connections & rows[:, None])
                    wires = [
                        [(x_positions[layer][j], layer), (x_positions[layer - 1][i], layer - 1)]
                        for j, i in pairs
                    ]
                    ax.add_collection(LineCollection(wires, colors=color, linewidths=width))
                traced_mask = connections[traced_mask].any(axis=0)
        ax.set_yticks(layers, [_format_layer_name(mask, layer) for layer in layers])
        ax.set(xticks=[], xlim=(0, 1), ylim=(-0.25, layers[-1] + 0.25), frame_on=False)
        ax.tick_params(length=0)
    return ax


def plot_bit_rows(rows: np.ndarray, image_width: int = 0, *, ax: Axes | None = None) -> Axes:
    """Plot `rows` of bits as tiled images of `image_width`, or as one line each if that is 0."""
    image = np.asarray(rows, float)
    if image_width:
        padding = ((0, -len(image) % _TILES_PER_ROW), (0, 1), (0, 1))
        tiles = np.pad(image.reshape(len(image), -1, image_width), padding, constant_values=np.nan)
        tile_rows = tiles.reshape(-1, _TILES_PER_ROW, *tiles.shape[1:]).transpose(0, 2, 1, 3)
        image = tile_rows.reshape(-1, _TILES_PER_ROW * (image_width + 1))[:-1, :-1]
    with use_or_create_axes(ax) as ax:
        ax.imshow(image, ListedColormap([_OFF_COLOR, INK]), vmin=0, vmax=1, interpolation="none")
        ax.set_aspect("equal" if image_width else "auto")
        ax.set(xticks=[], yticks=[], frame_on=False)
    return ax
