"""One colour-blind-safe style, applied only while cogsim draws."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.rcsetup import cycler

# After Okabe and Ito's palette.
BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
ORANGE, SKY, YELLOW, INK, GREY = "#e69f00", "#56b4e9", "#f0e442", "#222222", "#777777"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK, YELLOW, GREY, "#8c510a")
MARKERS = "os^DvPX<>*"
ABILITY_COLOURS = {"learning": BLUE, "imagining": VERMILION}
SITE_COLOURS = {
    "none": INK,
    "generator": ORANGE,
    "pathway": GREEN,
    "learner": PURPLE,
    "memory": SKY,
}


@cache
def _build_rc_params() -> dict[str, Any]:
    return {
        # After seaborn's "ticks" style, which would take half a second to import.
        **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor"], ".15"),
        **dict.fromkeys(["xtick.color", "ytick.color"], ".15"),
        **dict.fromkeys(["patch.linewidth", "xtick.minor.width", "ytick.minor.width"], 0.8),
        "grid.color": ".8",
        "axes.axisbelow": True,
        "lines.solid_capstyle": "round",
        "patch.edgecolor": "w",
        "patch.force_edgecolor": True,
        # matplotlib bundles this font, so a layout is the same on every machine.
        "font.family": "DejaVu Sans",
        **dict.fromkeys(["font.size", "axes.labelsize", "legend.fontsize"], 7),
        **dict.fromkeys(["axes.titlesize", "figure.labelsize", "legend.title_fontsize"], 7.5),
        **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 6.5),
        **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2.5),
        **dict.fromkeys(["xtick.minor.size", "ytick.minor.size"], 1.5),
        **dict.fromkeys(["xtick.major.pad", "ytick.major.pad"], 2),
        **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width"], 0.6),
        **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
        "figure.titlesize": 8,
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.titlepad": 4,
        # A fixed height spares matplotlib from measuring each panel again at every save.
        "axes.titley": 1.0,
        "lines.linewidth": 1.1,
        "lines.markersize": 3,
        "image.cmap": "cividis",
        # A category named $x_$ is text. Write symbols in Unicode.
        "text.parse_math": False,
        # Journals reject the default Type 3 fonts.
        "pdf.fonttype": 42,
        "svg.hashsalt": "cogsim",
        "savefig.dpi": 300,
    }


@contextmanager
def style() -> Iterator[None]:
    """Apply the reports' style within a `with` block, and restore the caller's rcParams on exit.

    Examples
    --------
    >>> with style():
    ...     Canvas().subplots().set_title("$x_$").get_fontsize()
    7.5
    """
    with matplotlib.style.context(["default", _build_rc_params()]):
        yield


@contextmanager
def use_or_create_axes(ax: Axes | None) -> Iterator[Axes]:
    """Yield `ax`, or new styled Axes if it is None, with TeX parsing of labels disabled."""
    if ax is None:
        from matplotlib import pyplot as plt  # Reports do not need pyplot.

        # Created outside `style`, whose exit would undo a notebook's first-plot rcParams.
        canvas = plt.figure(figsize=(3.5, 2.6), dpi=200, layout="constrained")
        with style():
            yield canvas.subplots()
    else:
        # These Text objects already exist, so `rc_context` does not affect them.
        previous_texts = {
            text: text.get_text() for text in (ax.title, ax.xaxis.label, ax.yaxis.label)
        }
        with rc_context({"text.parse_math": False}):
            yield ax
        for text, previous_text in previous_texts.items():
            if text.get_text() != previous_text:
                text.set_parse_math(False)


def panels(canvas: Canvas, n: int, columns: int = 3, **shared: Any) -> list[Axes]:
    """Add `n` Axes to `canvas`, in rows of `columns`.

    Parameters
    ----------
    canvas : matplotlib.figure.Figure
        The figure.
    n : int
        The number of panels.
    columns : int, default 3
        The most panels in a row.
    **shared
        Keywords for matplotlib's `subplots`, such as `sharey`.

    Returns
    -------
    list of Axes

    Examples
    --------
    >>> len(panels(Canvas(), 5, columns=3, sharey=True))
    5
    """
    columns = min(n, columns)
    axes = list(np.ravel(canvas.subplots(-(-n // columns), columns, squeeze=False, **shared)))
    for index in range(n, len(axes)):
        axes[index].remove()
        axes[index - columns].tick_params(labelbottom=True)
    return axes[:n]


def legend_below(canvas: Canvas, handles: Sequence[Artist] = (), columns: int = 5) -> None:
    """Add one legend below all panels, for `handles` or else for every labelled artist.

    Parameters
    ----------
    canvas : matplotlib.figure.Figure
        The figure.
    handles : sequence of Artist, optional
        What to name, each by its label.
    columns : int, default 5
        The most entries in a row.

    Examples
    --------
    >>> canvas = Canvas(layout="constrained")
    >>> _ = canvas.subplots().plot([0, 1], label="sham")
    >>> legend_below(canvas)
    """
    artists = handles or [
        artist for ax in canvas.axes for artist in ax.get_legend_handles_labels()[0]
    ]
    artists_by_label = {str(artist.get_label()): artist for artist in artists}
    if artists_by_label:
        labels = [
            wrap(label, 120 // min(columns, len(artists_by_label)), 2) for label in artists_by_label
        ]
        canvas.legend(artists_by_label.values(), labels, loc="outside lower center", ncols=columns)


def wrap(text: object, width: int, lines: int = 3) -> str:
    """Wrap `text` at `width` characters, and truncate it with an ellipsis after `lines` lines.

    Parameters
    ----------
    text : object
        The text, converted with `str`.
    width : int
        The maximum number of characters in a line.
    lines : int, default 3
        The maximum number of lines.

    Examples
    --------
    >>> wrap("proposal-noise", 10)
    'proposal-\\nnoise'
    """
    return textwrap.fill(str(text), width, max_lines=lines, placeholder="\N{HORIZONTAL ELLIPSIS}")
