"""Figures that compare participants' responses with each fitted model's predictions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from cogsim.analysis.parts import PAGE, Figure
from cogsim.analysis.plots.curves import plot_curve
from cogsim.analysis.plots.style import BLUE, COLOURS, GREY, INK, legend_below, panels, wrap
from cogsim.analysis.stats.intervals import summarise
from cogsim.analysis.words import format_confidence_level, join_nonempty, listing
from cogsim.store.results import Results

OBSERVED_LABEL = "People"
MAX_BLOCKS = 12
MAX_BINS = 15
"""The maximum number of bins along one feature of a map."""
MAX_CATEGORIES = 3
"""The maximum number of categories whose examples are plotted."""
PANELS_PER_ROW = 5

FeatureRanges = dict[str, dict[str, Any]]


def build_prediction_figures(results: Results, predictions: pd.DataFrame) -> list[Figure | None]:
    """Build the figures that apply to `predictions`, whose participants must have every fit."""
    spec, figures = results.spec, []
    choices = predictions[predictions["response"].notna()]
    if len(choices):
        figures += [
            _build_learning_curve_figure(
                choices[choices["feedback"].notna()], spec["categories"], spec["analysis"]["alpha"]
            ),
            _build_choice_map_figure(choices, spec["categories"], spec["features"]),
            _build_calibration_figure(choices, spec["categories"]),
        ]
    examples = predictions[predictions["asked"].notna()]
    requested_categories = examples["asked"].value_counts().index[:MAX_CATEGORIES]
    return figures + [
        _build_example_map_figure(examples[examples["asked"] == category], spec["features"])
        for category in requested_categories
    ]


def _get_choice_probabilities(choices: pd.DataFrame, categories: list[str]) -> np.ndarray:
    return choices[[f"probability_{name}" for name in categories]].to_numpy(float)


def _stack_observed_and_predicted(
    rows: pd.DataFrame, observed_columns: dict[str, Any], predicted_columns: dict[str, Any]
) -> pd.DataFrame:
    """Stack the observed rows, once, and each model's rows, labelled by the column `source`."""
    first_model_mask = (rows["model"] == rows["model"].iloc[0]).to_numpy()
    observed = rows.assign(source=OBSERVED_LABEL, **observed_columns)[first_model_mask]
    labels = rows["model"].replace({OBSERVED_LABEL: f"{OBSERVED_LABEL} (model)"})
    return pd.concat([observed, rows.assign(source=labels, **predicted_columns)], ignore_index=True)


def _build_learning_curve_figure(
    feedback_choices: pd.DataFrame, categories: list[str], alpha: float
) -> Figure | None:
    if feedback_choices.empty:
        return None
    trial_indices = feedback_choices.groupby(["model", "participant"]).cumcount()
    block_size = int(trial_indices.max()) // MAX_BLOCKS + 1
    correct_indices = pd.Index(categories).get_indexer(feedback_choices["feedback"])
    probabilities = _get_choice_probabilities(feedback_choices, categories)
    predicted = probabilities[np.arange(len(feedback_choices)), correct_indices]
    chance = float(np.mean(1 / np.isfinite(probabilities).sum(axis=1)))
    correct = (feedback_choices["response"] == feedback_choices["feedback"]).astype(float)
    rows = feedback_choices.assign(
        subject=feedback_choices["participant"], block=trial_indices // block_size + 1
    )
    stacked = _stack_observed_and_predicted(rows, {"accuracy": correct}, {"accuracy": predicted})
    data = summarise(stacked, "accuracy", ["source", "block"], alpha=alpha)
    caption = (
        f"Accuracy on classifications with feedback, in blocks of {block_size:,}. People's has a "
        f"{format_confidence_level(alpha)} interval over participants. The models are at their "
        "fitted values."
    )
    return Figure("learning", caption, partial(_plot_learning_curves, data, chance), data)


def _plot_learning_curves(data: pd.DataFrame, chance_accuracy: float, canvas: Canvas) -> None:
    ax = canvas.subplots()
    (_, observed), *models = data.groupby("source", sort=False)
    plot_curve(
        observed,
        "block",
        chance=chance_accuracy,
        color=GREY,
        label=OBSERVED_LABEL,
        linewidth=2,
        ax=ax,
    )
    for index, (model, rows) in enumerate(models):
        rows = rows.sort_values("block")
        ax.plot(rows["block"], rows["mean"], ".-", color=COLOURS[index % len(COLOURS)], label=model)
    low, high = ax.get_ylim()
    ax.set(xlabel="Block", ylabel="Accuracy", ylim=(max(low, -0.02), min(high, 1.02)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(canvas)


def _build_calibration_figure(choices: pd.DataFrame, categories: list[str]) -> Figure:
    probabilities = _get_choice_probabilities(choices, categories)
    chosen_mask = choices["response"].to_numpy()[:, None] == np.array(categories, object)
    # With two categories, the first one's points would only mirror the second's.
    plotted_columns = slice(1, None) if len(categories) == 2 else slice(None)
    probabilities, chosen_mask = probabilities[:, plotted_columns], chosen_mask[:, plotted_columns]
    option_mask = np.isfinite(probabilities)  # Participants may differ in their categories.
    rows = pd.DataFrame(
        {
            "model": np.repeat(choices["model"].to_numpy(), option_mask.sum(axis=1)),
            "tenth": np.minimum(probabilities[option_mask] * 10, 9).astype(int),
            "predicted": probabilities[option_mask],
            "observed": chosen_mask[option_mask],
        }
    )
    data = (
        rows.groupby(["model", "tenth"], sort=False)
        .agg(predicted=("predicted", "mean"), observed=("observed", "mean"), n=("observed", "size"))
        .reset_index()
    )
    category_phrase = f"the category {categories[1]}" if len(categories) == 2 else "a category"
    caption = (
        f"How often people chose {category_phrase}, against the probability that each model gave "
        "it, in tenths. A dot's area shows its share of the trials. A good model has dots on the "
        "diagonal, and large ones near its ends."
    )
    return Figure(
        "calibration",
        caption,
        partial(_plot_calibration, data),
        data,
        _compute_figure_size(data["model"].nunique()),
    )


def _plot_calibration(data: pd.DataFrame, canvas: Canvas) -> None:
    groups = data.groupby("model", sort=False)
    axes = panels(canvas, len(groups), PANELS_PER_ROW, sharex=True, sharey=True)
    for ax, (model, rows) in zip(axes, groups, strict=True):
        ax.axline((0, 0), (1, 1), color=GREY, linewidth=0.6, zorder=0)
        ax.scatter(
            rows["predicted"],
            rows["observed"],
            2 + 120 * rows["n"] / rows["n"].sum(),
            BLUE,
            linewidths=0,
        )
        ax.set(title=wrap(model, 22, 2), xlim=(-0.06, 1.06), ylim=(-0.06, 1.06), aspect=1)
        ax.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    canvas.supxlabel("Predicted probability")
    axes[0].set_ylabel("Share chosen")


def _build_choice_map_figure(
    choices: pd.DataFrame, categories: list[str], features: FeatureRanges
) -> Figure:
    test_choices = choices[choices["feedback"].isna()]
    rows, qualifier = (test_choices, " without feedback") if len(test_choices) else (choices, "")
    option_counts = np.isfinite(_get_choice_probabilities(rows, categories)).sum(axis=0)
    category = categories[np.flatnonzero(option_counts == option_counts.max())[-1]]
    population = "all participants" if option_counts.max() == len(rows) else "those who had it"
    rows = rows[rows[f"probability_{category}"].notna()]
    chosen = (rows["response"] == category).astype(float)
    stacked = _stack_observed_and_predicted(
        rows, {"share": chosen}, {"share": rows[f"probability_{category}"]}
    )
    bin_centers = _compute_bin_centers(stacked, features, "stimulus")
    data = (
        stacked.groupby([stacked["source"], *bin_centers], sort=False)["share"].mean().reset_index()
    )
    caption = join_nonempty(
        f"The share of classifications{qualifier} on which people chose {category}, and each "
        f"model's mean probability of that choice, over {population}.",
        _describe_pooled_features(features),
    )
    return _build_feature_map_figure(
        "choices", caption, data, features, f"Share choosing {category}", max_value=1.0
    )


def _build_example_map_figure(examples: pd.DataFrame, features: FeatureRanges) -> Figure:
    category = examples["asked"].iloc[0]
    coordinate_columns = (
        {f"made_{name}": examples[f"{prefix}_{name}"] for name in features}
        for prefix in ("stimulus", "predicted")
    )
    stacked = _stack_observed_and_predicted(examples, *coordinate_columns)
    counts = stacked.groupby(
        [stacked["source"], *_compute_bin_centers(stacked, features, "made")], sort=False
    ).size()
    data = (counts / counts.groupby("source").transform("sum")).rename("share").reset_index()
    caption = join_nonempty(
        f"Where people's examples of {category} lay, over all participants. Each model made one "
        "example on each of those trials, after that person's own earlier trials.",
        _describe_pooled_features(features),
    )
    return _build_feature_map_figure(
        f"examples-{category}",
        caption,
        data,
        features,
        "Share of examples",
        data["share"].max(),
        fill_value=0,
    )


def _describe_pooled_features(features: FeatureRanges) -> str:
    pooled_features = list(features)[2:]
    return f"Trials are pooled over {listing(pooled_features)}." if pooled_features else ""


def _compute_bin_edges(feature: dict[str, Any]) -> np.ndarray:
    """Return a feature's bin edges. On a grid, each bin spans the same number of values."""
    low, high, step = feature["low"], feature["high"], feature["step"]
    if not step:
        return np.linspace(low, high if high > low else low + 1, MAX_BINS + 1)
    value_count = round((high - low) / step) + 1
    values_per_bin = -(-value_count // MAX_BINS)
    return low - step / 2 + step * values_per_bin * np.arange(-(-value_count // values_per_bin) + 1)


def _compute_bin_centers(
    rows: pd.DataFrame, features: FeatureRanges, column_prefix: str
) -> list[pd.Series]:
    """Return the centre of each row's bin, for each of the first two `features`."""
    centers = []
    for axis, name in zip(("across", "up"), features, strict=False):
        edges = _compute_bin_edges(features[name])
        bin_indices = np.searchsorted(
            edges[1:-1], rows[f"{column_prefix}_{name}"].to_numpy(float), side="right"
        )
        centers.append(
            pd.Series((edges[bin_indices] + edges[bin_indices + 1]) / 2, rows.index, name=axis)
        )
    return centers


def _compute_figure_size(panel_count: int) -> tuple[float, float]:
    return min(PAGE, 1.3 + 1.6 * panel_count), 0.45 + 1.4 * -(-panel_count // PANELS_PER_ROW)


def _build_feature_map_figure(
    name: str,
    caption: str,
    data: pd.DataFrame,
    features: FeatureRanges,
    value_label: str,
    max_value: float,
    fill_value: float = np.nan,
) -> Figure:
    plot_function = partial(
        _plot_feature_maps,
        data,
        dict(list(features.items())[:2]),
        value_label,
        max_value,
        fill_value,
    )
    return Figure(
        name, caption, plot_function, data, _compute_figure_size(data["source"].nunique())
    )


def _plot_feature_maps(
    data: pd.DataFrame,
    features: FeatureRanges,
    value_label: str,
    max_value: float,
    fill_value: float,
    canvas: Canvas,
) -> None:
    groups = data.groupby("source", sort=False)
    axes = panels(canvas, len(groups), PANELS_PER_ROW, sharex=True, sharey=True)
    names, edges = list(features), [_compute_bin_edges(feature) for feature in features.values()]
    for ax, (source, rows) in zip(axes, groups, strict=True):
        fractions = np.full([len(axis_edges) - 1 for axis_edges in edges], fill_value, float)
        cells = (
            np.searchsorted(axis_edges, rows[axis]) - 1
            for axis_edges, axis in zip(edges, ("across", "up"), strict=False)
        )
        fractions[tuple(cells)] = rows["share"]
        ax.set_title(wrap(source, 22, 2))
        if len(names) == 1:
            centers = (edges[0][1:] + edges[0][:-1]) / 2
            ax.bar(
                centers,
                fractions,
                np.diff(edges[0]),
                color=INK if source == OBSERVED_LABEL else BLUE,
            )
            ax.set_ylim(0, max_value)
        else:
            mesh = ax.pcolormesh(*edges, fractions.T, vmin=0, vmax=max_value, rasterized=True)
            ax.set_box_aspect(1)
        _set_feature_ticks(ax, list(features.values()))
    canvas.supxlabel(wrap(names[0], 60, 1))
    axes[0].set_ylabel(wrap(names[1] if len(names) > 1 else value_label, 24, 2))
    if len(names) > 1:
        canvas.colorbar(mesh, ax=axes, shrink=0.8).set_label(wrap(value_label, 24, 2))


def _set_feature_ticks(ax: Axes, features: list[dict[str, Any]]) -> None:
    for axis, feature in zip((ax.xaxis, ax.yaxis), features, strict=False):
        if 0 < len(levels := feature["levels"]) <= MAX_BINS:
            axis.set_ticks(range(len(levels)), [wrap(level_name, 8, 1) for level_name in levels])
        else:
            axis.set_major_locator(MaxNLocator(4, integer=feature["step"] >= 1))
