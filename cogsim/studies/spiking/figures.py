"""Figures of one circuit's activity, and of the effects of circuit lesions."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.parts import PAGE, Figure
from cogsim.analysis.plots.examples import SubjectArrays, plot_map
from cogsim.analysis.plots.facets import (
    SEVERITY_AXIS,
    Band,
    assign_lesion_panels,
    assign_line_styles,
    facet_figure,
)
from cogsim.analysis.plots.style import GREY, INK, legend_below, wrap
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.tables import format_cell_names
from cogsim.analysis.words import cell_name, format_number, join_nonempty, listing, to_sentence_case
from cogsim.store.results import Picture
from cogsim.studies.spiking.spikes import plot_interspike_intervals, plot_spike_raster

_CIRCUIT_NAMES = ("intact", "halved")
_MAX_TRACES = 4
_ACTIVITY_LABELS = {
    "distance": "Distance from MALA",
    "rate": "Survivors' rate (Hz)",
    "cv": "CV of intervals",
}


def build_circuit_figure(picture: Picture, selection_note: str) -> Figure:
    """Plot a spike raster and the decoded path, with all neurons and with half of them."""
    arrays, cell_label = picture.arrays, cell_name(picture.cell)
    seconds, raster_seconds = float(arrays["times"][-1]), float(arrays["raster_seconds"])
    path_text = (
        "over the subject's own map (orange or blue for the category that it would answer); the "
        "stretch of the raster is in black"
    )
    if "map" not in arrays:
        path_text = f"for up to {_MAX_TRACES} inputs, each in a band that spans its range"
    caption = (
        f'Subject {picture.subject}\'s circuit imagines "{arrays["categories"][0]}" on '
        f"{cell_label}, intact (top) and with half of its neurons lost (bottom; grey rows), from "
        f"the same start and the same noise. Left: the spikes of the last {raster_seconds:g} s. "
        f"Middle: the path decoded from {seconds:g} s of spikes, {path_text}. Right: the intervals "
        f"between a neuron's spikes, pooled, with the neurons' mean rate and CV. {selection_note}"
    )
    data = pd.concat(
        pd.DataFrame(
            {
                "circuit": circuit,
                "time": arrays[f"{circuit}_spike_times"],
                "neuron": arrays[f"{circuit}_spike_neurons"],
            }
        )
        for circuit in _CIRCUIT_NAMES
    )
    draw = partial(_draw_circuit_activity, arrays=dict(arrays))
    return Figure(f"circuit-{cell_label}", caption.strip(), draw, data, (PAGE, 3.9))


def _draw_circuit_activity(canvas: Canvas, arrays: SubjectArrays) -> None:
    end = arrays["times"][-1]
    begin = end - arrays["raster_seconds"]
    grid = canvas.subplots(2, 3, width_ratios=[2, 1.15, 1.15])
    for name, (raster_ax, path_ax, intervals_ax) in zip(_CIRCUIT_NAMES, grid, strict=True):
        alive_mask, cv = arrays[f"{name}_alive"], arrays[f"{name}_cv"]
        plot_spike_raster(
            arrays[f"{name}_spike_times"], arrays[f"{name}_spike_neurons"], alive_mask, ax=raster_ax
        )
        raster_ax.set(xlim=(begin, end), title=f"{alive_mask.sum()} of {len(alive_mask)} neurons")
        _plot_decoded_path(path_ax, arrays, arrays[f"{name}_path"], arrays["times"] >= begin)
        plot_interspike_intervals(arrays[f"{name}_intervals"], ax=intervals_ax, color=INK)
        rate, cv = (
            pd.Series(values).mean() for values in (arrays[f"{name}_rates"][alive_mask], cv)
        )
        intervals_ax.set_title(f"{format_number(rate, 1)} Hz, CV {format_number(cv, 2)}")
    legend_below(canvas)


def _plot_decoded_path(
    ax: Axes, arrays: SubjectArrays, path: np.ndarray, highlight_mask: np.ndarray
) -> None:
    names = [wrap(name, 18, 2) for name in arrays["columns"]]
    low = arrays["low"]
    high = arrays["high"]
    if "map" in arrays:
        plot_map(arrays["map"][0], low, high, ax=ax)
        ax.plot(*path.T, color=GREY, linewidth=0.35)
        ax.plot(*path[highlight_mask].T, color=INK, linewidth=0.8)
        ax.plot(*path[0], "o", color=INK, markerfacecolor="white", label="Start", clip_on=False)
        ax.set(xlabel=names[0], ylabel=names[1], box_aspect=1)
        ax.spines[:].set_visible(True)
    else:
        normalized_path = (path - low) / np.where(high > low, high - low, 1)
        offsets = -1.3 * np.arange(min(len(names), _MAX_TRACES))
        for offset, trace in zip(offsets, normalized_path.T, strict=False):
            ax.axhspan(offset, offset + 1, color="#f0f0f0", linewidth=0)
            ax.plot(arrays["times"], offset + trace, color=INK, linewidth=0.4)
        ax.set_yticks(offsets + 0.5, [wrap(name, 12, 2) for name in names[: len(offsets)]])
        ax.set_xlabel("Time (s)")


def build_damage_figure(battery: Battery, activity: pd.DataFrame) -> Figure | None:
    """Plot sampling quality and the surviving neurons' activity against lesion severity."""
    if battery.effects.empty:
        return None
    scored = [name for name in ("validity_intact", "coverage") if name in battery.measures]
    labels = {name: to_sentence_case(battery.label(name)) for name in scored} | _ACTIVITY_LABELS
    rows = pd.concat([battery.means, activity], ignore_index=True)
    plot_rows = assign_lesion_panels(pd.concat(cell_rows for _, cell_rows in battery.by_cell(rows)))
    plot_rows["line"] = format_cell_names(plot_rows, battery.cells)
    caption = join_nonempty(
        f"{to_sentence_case(listing([*map(battery.label, scored), 'distance from MALA']))}, and "
        "the living neurons' firing, against the severity of each lesion; severity 0 is sham. The "
        "distance is the total variation from the second halves of the trials to MALA's examples. "
        "Trials are few and short, so it is above 0 even under sham. Bands are "
        f"{battery.intervals} over subjects.",
        battery.omitted(rows),
    )
    bands = [
        Band(
            label, select(plot_rows, measure=name), covers=[0] if name in ("rate", "cv") else [0, 1]
        )
        for name, label in labels.items()
    ]
    lines = assign_line_styles({name: name for name in plot_rows["line"]})
    return facet_figure("damage", caption, bands, lines, SEVERITY_AXIS)
