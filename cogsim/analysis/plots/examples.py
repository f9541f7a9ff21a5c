"""Plots of a subject's generated examples, over its decision map or its training stimuli."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike

from cogsim.analysis.plots.style import COLOURS, MARKERS, use_or_create_axes, wrap
from cogsim.analysis.words import listing
from cogsim.core.errors import find_name_index

SubjectArrays = Mapping[str, np.ndarray]
# Per category and panel. More would hide the background.
MAX_PLOTTED_EXAMPLES = 256
_MAX_EXACT_PCA_COLUMNS = 500
MAX_COUNTED_STIMULI = 16
"""With at most this many distinct stimuli, points would overlap, so counts are plotted."""
MAX_CATEGORIES = len(COLOURS)
"""The maximum number of categories in a legend, beyond which colours and markers repeat."""


def plot_map(
    evidence: ArrayLike, low: ArrayLike, high: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Colour a plane by the category with most `evidence`, more saturated where its lead is larger.

    `evidence` is (rows, columns, categories), from 0 to 1, on an even grid from `low` to `high`.
    Rows run up the second input.

    Parameters
    ----------
    evidence : array_like of shape (rows, columns, categories)
        Each category's evidence at each point, from 0 to 1.
    low : array_like of shape (2,)
        The lower left corner, in the inputs' units.
    high : array_like of shape (2,)
        The upper right corner.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> plot_map(np.full((4, 4, 2), 0.5), [0, 0], [1, 2]).get_ylim()[1].item()
    2.0
    """
    evidence, low, high = (np.asarray(array, float) for array in (evidence, low, high))
    sorted_evidence = np.sort(evidence, axis=-1)
    evidence_margin = np.nan_to_num(sorted_evidence[..., -1] - sorted_evidence[..., -2]).clip(0, 1)[
        ..., None
    ]
    colors = to_rgba_array(COLOURS)[evidence.argmax(axis=-1) % len(COLOURS), :3]
    half_step = (high - low) / np.maximum(np.array(evidence.shape[1::-1]) - 1, 1) / 2
    (left, bottom), (right, top) = low - half_step, high + half_step
    with use_or_create_axes(ax) as ax:
        tint = 1 - 0.3 * evidence_margin * (1 - colors)
        extent = (left, right, bottom, top)
        ax.imshow(tint, origin="lower", extent=extent, aspect="auto", interpolation="none")
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    return ax


def plot_samples(
    samples: ArrayLike, categories: ArrayLike, *, size: float = 2.2, ax: Axes | None = None
) -> Axes:
    """Plot `samples` as points in a plane, in the colours that `plot_map` uses.

    Parameters
    ----------
    samples : array_like of shape (categories, samples, 2)
        The points, in the inputs' units.
    categories : array_like of shape (categories,)
        The names for the legend.
    size : float, default 2.2
        The width of a marker, in points.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> len(plot_samples(np.zeros((2, 5, 2)), ["positive", "negative"]).lines)
    2
    """
    with use_or_create_axes(ax) as ax:
        for index, points in enumerate(np.asarray(samples)):
            ax.plot(
                *points.T,
                MARKERS[index % len(MARKERS)],
                color=COLOURS[index % len(COLOURS)],
                label=str(np.asarray(categories)[index]),
                markersize=size,
                markeredgewidth=0,
            )
    return ax


def find_condition_index(
    arrays: SubjectArrays, lesion: str = "none", severity: float | None = None
) -> int:
    """Find the index of a condition in `arrays`. The default `severity` is the highest below 1."""
    lesions, severities = np.asarray(arrays["conditions"]), np.asarray(arrays["severities"], float)
    lesion_names = list(dict.fromkeys(lesions))
    indices = np.flatnonzero(
        lesions == lesion_names[find_name_index("lesion", lesion, lesion_names)]
    )
    if severity is None:
        # At severity 1 every lesion gives nearly random examples, which are uninformative.
        return int(indices[(severities[indices] % 1).argmax()])
    return int(
        indices[
            find_name_index("severity", f"{severity:g}", map("{:g}".format, severities[indices]))
        ]
    )


def plot_examples(
    arrays: SubjectArrays,
    lesion: str = "none",
    severity: float | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot a subject's examples after `lesion`, by default at its highest severity below 1.

    With two inputs they lie over the learned map. With more, they lie over the training items,
    on the first two principal components of those. Examples of up to 16 stimuli are counted.

    Parameters
    ----------
    arrays : mapping
        Those of one of `results.pictures`.
    lesion : str, default "none"
        The name of a lesion. Sham is "none".
    severity : float, optional
        One of the severities at which the lesion was made.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> arrays = {"categories": ["a", "b"], "columns": ["x", "y", "z"], "conditions": ["none"]}
    >>> arrays |= {"inputs": np.eye(3), "answers": [0, 1, 1], "examples": np.ones((1, 2, 4, 3))}
    >>> plot_examples(arrays | {"severities": [0]}).get_xlabel()
    'Component 1'
    """
    return plot_condition_examples(arrays, find_condition_index(arrays, lesion, severity), ax=ax)


def plot_condition_examples(
    arrays: SubjectArrays, condition_index: int, *, ax: Axes | None = None
) -> Axes:
    """Draw the plot of `plot_examples` for `condition_index`, which may index lesions or stages."""
    if (stimuli := _find_countable_stimuli(arrays)) is not None:
        return _plot_stimulus_counts(arrays, condition_index, stimuli, ax)
    examples, training_points, labels = _project_to_plane(
        arrays, np.asarray(arrays["examples"][condition_index], float)
    )
    with use_or_create_axes(ax) as ax:
        if "map" in arrays:
            plot_map(arrays["map"][condition_index], arrays["low"], arrays["high"], ax=ax)
        else:
            stride = -(-len(training_points) // 500)
            colors = to_rgba_array(COLOURS)[np.asarray(arrays["answers"])[::stride] % len(COLOURS)]
            x, y = training_points[::stride].T
            ax.scatter(x, y, s=16, c=colors, alpha=0.13, linewidths=0)
        plot_samples(examples[:, :MAX_PLOTTED_EXAMPLES], arrays["categories"], ax=ax)
        ax.set(xlabel=wrap(labels[0], 18, 2), ylabel=wrap(labels[1], 18, 2), box_aspect=1)
    return ax


def _find_countable_stimuli(arrays: SubjectArrays) -> np.ndarray | None:
    """Return the distinct stimuli, (stimuli, columns), or None if they are too many for a bar
    chart.
    """
    # Examples are stored in single precision.
    training_inputs, examples = (
        np.asarray(arrays[key], np.float32) for key in ("inputs", "examples")
    )
    if len(np.unique(training_inputs[: 10 * MAX_COUNTED_STIMULI], axis=0)) > MAX_COUNTED_STIMULI:
        return None
    items = np.concatenate(
        [
            training_inputs,
            examples[:, :, :MAX_PLOTTED_EXAMPLES].reshape(-1, training_inputs.shape[1]),
        ]
    )
    stimuli = np.unique(items, axis=0)
    return stimuli if len(stimuli) <= min(MAX_COUNTED_STIMULI, len(items) / 4) else None


def _plot_stimulus_counts(
    arrays: SubjectArrays, condition_index: int, stimuli: np.ndarray, ax: Axes | None
) -> Axes:
    examples = np.asarray(arrays["examples"], np.float32)[:, :, :MAX_PLOTTED_EXAMPLES]
    counts = np.stack(
        [(examples == stimulus).all(axis=-1).sum(axis=-1) for stimulus in stimuli], axis=-1
    )
    levels = parse_column_levels(arrays)
    names = [
        " ".join(
            column_levels[int(value)] if column_levels else f"{value:g}"
            for value, column_levels in zip(stimulus, levels, strict=True)
        )
        for stimulus in stimuli
    ]
    with use_or_create_axes(ax) as ax:
        y_positions, condition_counts = np.arange(len(stimuli)), counts[condition_index]
        for index, (widths, ends) in enumerate(
            zip(condition_counts, condition_counts.cumsum(axis=0), strict=True)
        ):
            ax.barh(
                y_positions, widths, left=ends - widths, color=COLOURS[index % len(COLOURS)], lw=0
            )
        # Empty lines give the legend the same markers as in a scatter plot.
        plot_samples(np.empty((len(condition_counts), 0, 2)), arrays["categories"], ax=ax)
        ax.set_yticks(y_positions, [wrap(name, 24, 1) for name in names], parse_math=False)
        ax.tick_params("y", length=0, labelsize=min(6.5, 60 / len(stimuli)))
        ax.set(xlim=(0, counts.sum(axis=1).max()), ylim=(-0.6, len(stimuli) - 0.4))
        ax.set(xlabel="Examples", box_aspect=1)
    return ax


def limit_tick_count(ax: Axes, arrays: SubjectArrays, max_intervals: int) -> None:
    """Limit each numeric axis of an example plot to about `max_intervals` tick intervals."""
    ax.locator_params(
        "both" if _find_countable_stimuli(arrays) is None else "x", nbins=max_intervals
    )


def describe_example_plot(
    arrays: SubjectArrays, condition_phrase: str = "in that condition"
) -> str:
    """Describe the plot of `plot_examples` for a caption."""
    if _find_countable_stimuli(arrays) is not None:
        return (
            "A bar counts the examples of one stimulus, coloured by the category asked for. "
            f"Stimuli are named by their {listing(arrays['columns'])}."
        )
    point_sentence = "A point is an example, coloured by the category asked for."
    if "map" in arrays:
        return (
            f"{point_sentence} The ground is the subject's own map {condition_phrase}: the colour "
            "of the category that it would answer, paler where it is less sure."
        )
    plane_phrase = "on their first two principal components"
    if len(arrays["columns"]) <= 2:
        plane_phrase = "in the task's own units"
    return f"{point_sentence} Pale discs are training items, {plane_phrase}."


def format_condition_titles(arrays: SubjectArrays) -> list[str]:
    """Format each condition's panel title: "sham", or the lesion with its severity."""
    return [
        "sham" if lesion == "none" else f"{wrap(lesion, 18, 2)} ({severity:.2g})"
        for lesion, severity in zip(arrays["conditions"], arrays["severities"], strict=True)
    ]


def parse_column_levels(arrays: SubjectArrays) -> list[list[str]]:
    """Parse each column's category levels from JSON. A numeric column has an empty list."""
    return list(map(json.loads, arrays.get("levels", ["[]"] * len(arrays["columns"]))))


def build_examples_frame(
    arrays: SubjectArrays, condition_columns: SubjectArrays | None = None
) -> pd.DataFrame:
    """Tabulate the examples in `arrays`, one per row.

    `condition_columns` identifies each condition, by default by its lesion and severity.
    """
    examples = np.asarray(arrays["examples"])[:, :, :MAX_PLOTTED_EXAMPLES]
    condition_indices, category_indices, _ = np.indices(examples.shape[:3]).reshape(3, -1)
    condition_columns = condition_columns or {
        "lesion": arrays["conditions"],
        "severity": arrays["severities"],
    }
    key_columns = {
        name: np.asarray(values)[condition_indices] for name, values in condition_columns.items()
    }
    key_columns["category"] = np.asarray(arrays["categories"])[category_indices]
    columns = [
        f"{name} (input)" if name in key_columns else str(name) for name in arrays["columns"]
    ]
    values = pd.DataFrame(examples.reshape(len(condition_indices), -1), columns=columns)
    for column, levels in zip(columns, parse_column_levels(arrays), strict=True):
        if levels:
            values[column] = np.array(levels)[values[column].to_numpy(int)]
    return pd.concat([pd.DataFrame(key_columns), values], axis=1)


def _project_to_plane(
    arrays: SubjectArrays, examples: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return `examples` and the training inputs projected to a plane, and its axis labels."""
    training_inputs, columns = (
        np.asarray(arrays["inputs"], float),
        list(map(str, arrays["columns"])),
    )
    if len(columns) == 2:
        return examples, training_inputs, columns
    if len(columns) == 1:
        order = (
            np.indices(array.shape)[-2] / array.shape[-2] for array in (examples, training_inputs)
        )
        examples, training_inputs = (
            np.concatenate(pair, axis=-1)
            for pair in zip((examples, training_inputs), order, strict=True)
        )
        return examples, training_inputs, [columns[0], "Order"]
    # scikit-learn is slow to import, and tasks with two inputs do not need it.
    from sklearn.decomposition import PCA
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    # The covariance of thousands of pixels would take minutes to decompose.
    is_high_dimensional = len(columns) > _MAX_EXACT_PCA_COLUMNS
    pca = PCA(
        2, svd_solver="randomized" if is_high_dimensional else "covariance_eigh", random_state=0
    )
    projection = make_pipeline(StandardScaler(), pca).fit(
        training_inputs[:: -(-len(training_inputs) // 200) if is_high_dimensional else 1]
    )
    points = projection.transform(examples.reshape(-1, len(columns)))
    labels = ["Component 1", "Component 2"]
    return points.reshape(*examples.shape[:-1], 2), projection.transform(training_inputs), labels
