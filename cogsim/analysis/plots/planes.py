"""Plots of networks, tasks and examples on the plane of two inputs, for interactive use."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from cogsim.analysis.plots.examples import plot_map
from cogsim.analysis.plots.style import COLOURS, MARKERS, use_or_create_axes, wrap
from cogsim.core.errors import CogsimError, find_name_index

if TYPE_CHECKING:
    from cogsim.core.space import InputSpace
    from cogsim.core.task import Task
    from cogsim.generator.chains import Chains
    from cogsim.generator.examples import Examples
    from cogsim.learner.network import Network

MAP_POINTS_PER_AXIS = 200
MAX_VECTOR_POINTS = 2000
"""More points than this are saved as an image, so that a PDF stays small."""


def validate_has_attribute(value: object, attribute_name: str, expected_description: str) -> None:
    """Raise `CogsimError`, quoting `expected_description`, unless `value` has `attribute_name`."""
    if not hasattr(value, attribute_name):
        raise CogsimError(f"expected {expected_description}, not {value!r:.80}")


def plot_learned(
    network: "Network",
    columns: Sequence[str] | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the category that `network` predicts at each point, paler where it is less confident.

    It spans two `columns`, by default the first two that hold numbers. The others stay `at` the
    given values, or else at their mean (a table's) or their middle. A real-valued output gets a
    colour bar, and a network with one input gets a curve.

    Parameters
    ----------
    network : Network
        Such as `subject.network`.
    columns : sequence of str, optional
        The names of one or two inputs. By default the first two that hold numbers.
    at : mapping, optional
        The value of each input that is not drawn, in your units.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import cogsim
    >>> plot_learned(cogsim.grow(cogsim.tasks.xor(), seed=1).network).get_xlabel()
    'x1'
    """
    validate_has_attribute(network, "evidence", "a network, such as subject.network")
    space, categories = network.space, network.coding.categories
    indices = _resolve_plotted_column_indices(space, columns)
    low, high = space.low[indices], space.high[indices]
    grid = np.stack(np.meshgrid(*np.linspace(low, high, MAP_POINTS_PER_AXIS).T), axis=-1)
    rows = np.tile(_build_baseline_stimulus(space, at or {}), (grid[..., 0].size, 1))
    rows[:, indices] = grid.reshape(len(rows), -1)
    for index in indices:
        if space.columns[index].levels:
            rows[:, index] = np.rint(rows[:, index])
    values = (network.evidence if categories else network)(rows).reshape(*grid.shape[:-1], -1)
    with use_or_create_axes(ax) as ax:
        if len(indices) == 1:
            for index, curve in enumerate(values.T):
                label = str(categories[index]) if categories else f"output {index + 1}"
                ax.plot(grid, curve, color=COLOURS[index % len(COLOURS)], label=label)
            ax.set_ylabel("Evidence" if categories else "Output")
            if values.shape[-1] > 1:
                _add_side_legend(ax, list(ax.lines[-values.shape[-1] :]))
        elif categories:
            plot_map(values, low, high, ax=ax)
            winning_indices = np.unique(values.argmax(axis=-1))
            tints = [to_rgba(COLOURS[index % len(COLOURS)], 0.3) for index in winning_indices]
            _add_side_legend(
                ax,
                [
                    Patch(color=tint, label=str(categories[category_index]))
                    for category_index, tint in zip(winning_indices, tints, strict=True)
                ],
            )
        else:
            extent = (low[0], high[0], low[1], high[1])
            image = ax.imshow(values[..., 0], origin="lower", extent=extent, aspect="auto")
            label = "Output" if values.shape[-1] == 1 else "First output"
            ax.figure.colorbar(image, ax=ax, label=label)
        _label_feature_axes(ax, space, indices)
    return ax


def plot_patterns(
    task: "Task", columns: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the training patterns of `task`, as hollow markers in their categories' colours.

    Parameters
    ----------
    task : Task
        The task.
    columns : sequence of str, optional
        The names of one or two inputs. By default the first two that hold numbers.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import cogsim
    >>> [line.get_label() for line in plot_patterns(cogsim.tasks.xor()).lines]
    ['positive', 'negative']
    """
    validate_has_attribute(task, "targets", "a task, such as cogsim.tasks.xor()")
    indices = _resolve_plotted_column_indices(task.space, columns)
    with use_or_create_axes(ax) as ax:
        for index, category in enumerate(task.categories or ["patterns"]):
            rows = task.inputs[task.answers == index] if task.categories else task.inputs
            _plot_category_points(
                ax, rows[:, indices], index, label=str(category), markerfacecolor="none"
            )
        _label_feature_axes(ax, task.space, indices)
    return ax


def plot_imagined(
    examples: "Examples | Chains",
    columns: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    **points: Any,
) -> Axes:
    """Plot `examples` in their category's colour on the map, or plot every state of some chains.

    Parameters
    ----------
    examples : Examples or Chains
        What `cogsim.generate` or a generator's `sample` returns.
    columns : sequence of str, optional
        The names of one or two inputs. By default the first two that hold numbers.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.
    **points
        Keywords for matplotlib's `plot`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> ax = plot_imagined(cogsim.generate(network, "negative", 50), ax=plot_learned(network))
    >>> ax.lines[0].get_label()
    'negative'
    """
    validate_has_attribute(examples, "x", "what generate or Mala.sample returns")
    space = examples.space
    indices = _resolve_plotted_column_indices(space, columns)
    style: dict[str, Any] = {"markersize": 2.2, "markeredgewidth": 0}
    index, categories = 0, getattr(examples, "categories", ())
    if categories:
        index = find_name_index("category", examples.category, categories)  # type: ignore[union-attr]
        style["label"] = str(categories[index])
    else:
        style["color"] = "black"
    with use_or_create_axes(ax) as ax:
        _plot_category_points(
            ax, examples.x[..., indices].reshape(-1, len(indices)), index, **style | points
        )
        _label_feature_axes(ax, space, indices)
    return ax


def _add_side_legend(ax: Axes, handles: list[Artist]) -> None:
    """Add a legend to the right of `ax`, since a map has no empty area for one."""
    labels = [wrap(handle.get_label(), 16, 2) for handle in handles]
    ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), ncols=-(-len(labels) // 12))


def _resolve_plotted_column_indices(space: InputSpace, columns: Sequence[str] | None) -> list[int]:
    if columns is None:
        varying_indices = np.flatnonzero(space.low < space.high).tolist()
        return sorted(varying_indices, key=lambda index: bool(space.columns[index].levels))[:2]
    if isinstance(columns, Axes):
        raise CogsimError("columns: expected names of inputs, not an Axes; pass the Axes as ax=")
    names = [columns] if isinstance(columns, str) else columns
    indices = [find_name_index("column", name, space.names) for name in names]
    if not 1 <= len(set(indices)) == len(indices) <= 2:
        raise CogsimError(f"columns: name one or two different inputs, not {columns!r}")
    return indices


def _build_baseline_stimulus(space: InputSpace, fixed_values: Mapping[str, Any]) -> np.ndarray:
    """Build a stimulus with `fixed_values`, and every other input at its mean or midpoint."""
    middle = (space.low + space.high) / 2 if space.is_unscaled else space.shift
    row = np.where([bool(column.levels) for column in space.columns], np.rint(middle), middle)
    for name, value in fixed_values.items():
        index = find_name_index("column", name, space.names)
        row[index] = space.columns[index].to_numeric(value)
    return row


def _plot_category_points(ax: Axes, points: np.ndarray, category_index: int, **style: Any) -> None:
    """Plot `points`, (points, 1 or 2). With one input they form a rug along the x axis."""
    default_style: dict[str, Any] = {
        "linestyle": "none",
        "marker": MARKERS[category_index % len(MARKERS)],
        "color": COLOURS[category_index % len(COLOURS)],
        "rasterized": len(points) > MAX_VECTOR_POINTS,
    }
    if points.shape[1] == 1:
        points = np.column_stack(
            [points, np.full(len(points), 0.02 + 0.03 * (category_index % 10))]
        )
        default_style["transform"] = ax.get_xaxis_transform()
    ax.plot(*points.T, **default_style | style)


def _label_feature_axes(ax: Axes, space: InputSpace, column_indices: list[int]) -> None:
    for axis, index in zip((ax.xaxis, ax.yaxis), column_indices, strict=False):
        column = space.columns[index]
        axis.set_label_text(wrap(column.name, 40, 2))
        if column.levels:
            names = [wrap(level, 12, 2) for level in column.levels]
            axis.set_ticks(range(len(names)), names, parse_math=False)
