"""Tables of coloured, lettered tiles."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from cogsim.analysis.plots.style import BLUE, INK, VERMILION, use_or_create_axes, wrap
from cogsim.analysis.stats.verdicts import (
    BOTH_IMPAIRED,
    DISSOCIATION,
    NEITHER_IMPAIRED,
    REVERSE_DISSOCIATION,
    UNDECIDED,
)
from cogsim.core.errors import CogsimError

# Each verdict also has a letter, so that it is legible in greyscale.
VERDICT_TILES = {
    DISSOCIATION: ("I", VERMILION),
    REVERSE_DISSOCIATION: ("L", BLUE),
    BOTH_IMPAIRED: ("B", "#3b3b3b"),
    NEITHER_IMPAIRED: ("N", "#e8e8e8"),
    UNDECIDED: ("?", "#f7efa8"),
}
_MAX_LABELED_COLUMNS = 40
# The characters that fit across a row of tiles, in a panel one journal column wide.
_ROW_CHARACTERS = 44
NOT_RUN_SYMBOL = "\N{MIDDLE DOT}"


def plot_tiles(texts: pd.DataFrame, colours: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot a tile for each entry of `texts` and `colours`, labelled by their index and columns.

    Parameters
    ----------
    texts : DataFrame
        The text of each tile.
    colours : DataFrame
        The colour of each tile, in the same shape.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> plot_tiles(pd.DataFrame([["A"]]), pd.DataFrame([["black"]])).texts[0].get_color()
    'white'
    """
    row_count, column_count = texts.shape
    fills = to_rgba_array(colours.fillna("white").to_numpy().ravel()).reshape(
        row_count, column_count, 4
    )
    dark_mask = fills[..., :3] @ [0.3, 0.59, 0.11] < 0.55
    step = -(-column_count // _MAX_LABELED_COLUMNS)
    with use_or_create_axes(ax) as ax:
        edges = np.arange(column_count + 1) - 0.5, np.arange(row_count + 1) - 0.5
        ax.pcolormesh(*edges, fills, edgecolors="white", linewidth=0.8 / step)
        for (row, column), text in np.ndenumerate(texts.fillna("").to_numpy()):
            if text and step == 1:
                text_color = "white" if dark_mask[row, column] else INK
                tile = ax.text(
                    column, row, text, ha="center", va="center_baseline", color=text_color
                )
                tile.set(fontsize=6.5, in_layout=False)
        ax.set_xticks(
            range(0, column_count, step), list(map(str, texts.columns[::step])), parse_math=False
        )
        ax.set_yticks(
            range(row_count), [wrap(label, 36, 1) for label in texts.index], parse_math=False
        )
        ax.set_ylim(row_count - 0.5, -0.5)
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    return ax


def plot_measure_by_lesion_tiles(
    tiles: pd.DataFrame, measure_labels: Mapping[str, str], ax: Axes
) -> Axes:
    """Plot the columns `text` and `fill` of `tiles` as a grid of measures by lesions."""
    texts, fills = (
        tiles.pivot(index="measure", columns="lesion", values=value_column)
        .reindex(index=list(measure_labels), columns=tiles["lesion"].unique())
        .rename(index=measure_labels, columns=lambda name: wrap(name, 18, 1))
        for value_column in ("text", "fill")
    )
    plot_tiles(texts, fills, ax=ax).tick_params("x", rotation=90)
    return ax


def plot_verdicts(verdicts: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot one task's `verdicts` as a grid of lesions by severities.

    Where lesions differ in their severities, each tile gives its own. If there are too many for
    that, they share an axis, and a dot marks each condition that was not run.

    Parameters
    ----------
    verdicts : DataFrame
        One task's rows of `verdicts`.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> table = pd.DataFrame({"lesion": "cut", "severity": [0.5, 1]})
    >>> table["verdict"] = ["neither impaired", "both impaired"]
    >>> [text.get_text() for text in plot_verdicts(table).texts]
    ['N', 'B']
    """
    if verdicts.duplicated(["lesion", "severity"]).any():
        raise CogsimError("verdicts are drawn for one task; pick one with select(..., task=NAME)")
    tiles = verdicts.assign(
        text=[VERDICT_TILES[verdict][0] for verdict in verdicts["verdict"]],
        fill=[VERDICT_TILES[verdict][1] for verdict in verdicts["verdict"]],
        column=verdicts["severity"],
    )
    if is_ranked := select_verdict_layout(verdicts) == "ranked":
        tiles["text"] += tiles["severity"].map(" ({:g})".format)
        tiles["column"] = tiles.groupby("lesion", observed=True)["severity"].rank()
    texts, fills = (
        tiles.pivot(index="lesion", columns="column", values=value_column)
        .loc[verdicts["lesion"].unique()]
        .rename(columns="{:g}".format)
        for value_column in ("text", "fill")
    )
    with use_or_create_axes(ax) as ax:
        if is_ranked:
            plot_tiles(texts, fills, ax=ax).set(xticks=[], xlabel="Severity, mildest first")
        else:
            plot_tiles(texts.fillna(NOT_RUN_SYMBOL), fills, ax=ax).set_xlabel("Severity")
            if sum(len(label) + 1 for label in texts.columns) > 30:
                ax.tick_params("x", rotation=90)
    return ax


def select_verdict_layout(verdicts: pd.DataFrame) -> str:
    """Select the layout of one task's `verdicts`: "full", "ranked" within lesions, or "dotted"."""
    if len(verdicts) == verdicts["lesion"].nunique() * verdicts["severity"].nunique():
        return "full"
    tile_width = max(len(f"B {severity:g} ") for severity in verdicts["severity"])
    max_tiles_per_row = verdicts["lesion"].value_counts().max()
    return "ranked" if tile_width * max_tiles_per_row <= _ROW_CHARACTERS else "dotted"


def build_tile_legend_handles(colors_by_label: Mapping[str, str]) -> list[Patch]:
    return [Patch(facecolor=color, label=label) for label, color in colors_by_label.items()]
