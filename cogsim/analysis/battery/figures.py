"""A lesion battery's figures."""

from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.figure import Figure as Canvas

from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.parts import PAGE, Figure
from cogsim.analysis.plots.curves import plot_state_trace
from cogsim.analysis.plots.facets import SEVERITY_AXIS, Band, assign_lesion_panels, facet_figure
from cogsim.analysis.plots.grids import (
    VERDICT_TILES,
    build_tile_legend_handles,
    plot_measure_by_lesion_tiles,
    plot_verdicts,
    select_verdict_layout,
)
from cogsim.analysis.plots.style import ABILITY_COLOURS, legend_below, panels, wrap
from cogsim.analysis.stats.intervals import group_in_order, select, split
from cogsim.analysis.stats.status import IMPAIRED, NO_JUDGE, NOTHING_TO_REMOVE, UNDECIDED
from cogsim.analysis.words import (
    MISSING_SYMBOL,
    cell_name,
    format_confidence_level,
    format_value_range,
    join_nonempty,
    listing,
    to_sentence_case,
)

_MAX_LESION_PANELS_PER_ROW = 9
_PROFILE_TILE_COLORS = {"undecided": "#f7efa8", "spared": "#e8e8e8", "not tested": "white"}
_BY_CONSTRUCTION_NOTE = "*Learning is spared by construction."


def build_dose_response_figure(battery: Battery) -> Figure | None:
    """Plot both primary measures against severity, with a panel for each cell and lesion."""
    if battery.effects.empty:
        return None
    ability_by_measure = {measure: ability for ability, measure in battery.primary.items()}
    means = select(battery.means, measure=list(ability_by_measure))
    chance = select(battery.chance, measure=list(ability_by_measure))
    by_construction_lesions = set(select(battery.effects, by_construction=True)["lesion"])
    titles = {}
    for key, _ in split(battery.effects, ["lesion", "site"]):
        mark = "*" if key["lesion"] in by_construction_lesions else ""
        titles[key["lesion"]] = f"{key['lesion']}{mark}\n({key['site']})"
    bands = []
    for cell, cell_means in battery.by_cell(means):
        rows = assign_lesion_panels(cell_means)
        rows = rows.assign(line=rows["measure"], panel=rows["panel"].map(titles))
        chance_levels = [
            (row["mean"], ABILITY_COLOURS[ability_by_measure[row["measure"]]])
            for row in select(chance, **cell).to_dict("records")
        ]
        bands.append(Band(f"Score on\n{cell_name(cell)}", rows, chance_levels, covers=(0.5, 1)))
    line_styles = {
        measure: {
            "label": f"{ability.capitalize()}: {battery.label(measure)}",
            "color": ABILITY_COLOURS[ability],
            # Learning has larger markers, so that they stay visible where the curves overlap.
            "marker": "o" if ability == "learning" else "s",
            "markersize": 3.6 if ability == "learning" else 2,
        }
        for measure, ability in ability_by_measure.items()
    }
    caption = join_nonempty(
        f"{to_sentence_case(listing(battery.primary))} against the severity of each lesion; "
        "severity 0 is sham. Sites are in brackets. Points are means, and bands "
        f"{battery.intervals} over subjects (n = "
        f"{format_value_range(means['n'][means['n'] > 0], 0)}), which may be thinner than the "
        "line.",
        "Dotted lines are chance, in the same colours." if len(chance) else "",
        _BY_CONSTRUCTION_NOTE if by_construction_lesions else "",
        battery.omitted(means),
    )
    figure = facet_figure(
        "dose-response",
        caption,
        bands,
        line_styles,
        SEVERITY_AXIS,
        across=_MAX_LESION_PANELS_PER_ROW,
    )
    data = pd.concat([means, chance.assign(lesion="chance")], ignore_index=True)
    return figure and replace(figure, data=data)


def build_verdict_figure(battery: Battery) -> Figure:
    """Build a grid of verdicts by lesion and severity for each cell."""
    rows = battery.verdicts
    rows = rows.assign(lesion=_mark_lesions_spared_by_construction(rows))
    learning, imagining = map(battery.label, battery.primary.values())
    cell_groups = battery.by_cell(rows)
    layouts = {select_verdict_layout(cell_rows) for _, cell_rows in cell_groups}
    caption = join_nonempty(
        f"Verdicts, from {learning} and {imagining}. Impaired: the loss is reliably greater than "
        f"the margin of {battery.margin:g}. Spared: the change is reliably within it, or is a "
        "gain.",
        "Severities are in brackets." if "ranked" in layouts else "",
        "A dot: that condition was not run." if "dotted" in layouts else "",
        _BY_CONSTRUCTION_NOTE if rows["by_construction"].any() else "",
        battery.omitted(rows),
    )
    column_count = 2 if "dotted" not in layouts and rows["severity"].nunique() <= 12 else 1

    def draw_verdict_panels(canvas: Canvas) -> None:
        for ax, (cell, cell_rows) in zip(
            panels(canvas, len(cell_groups), column_count), cell_groups, strict=True
        ):
            plot_verdicts(cell_rows, ax=ax).set_title(wrap(cell_name(cell), 34, 2))
        tiles = {f"{letter}  {name}": fill for name, (letter, fill) in VERDICT_TILES.items()}
        legend_below(canvas, build_tile_legend_handles(tiles), columns=3)

    height = 0.45 + -(-len(cell_groups) // column_count) * (
        0.75 + 0.15 * _count_max_lesions_per_cell(cell_groups)
    )
    data = battery.verdicts.drop(columns="also_impaired")
    return Figure("verdicts", caption, draw_verdict_panels, data, (PAGE, height))


def build_lesion_profile_figure(battery: Battery) -> Figure | None:
    """Build a grid of the lowest severity at which each lesion impairs each measure."""
    if battery.effects.empty:
        return None
    effects = battery.effects
    key_columns = [*battery.cells, "lesion", "measure"]
    flagged_effects = effects.assign(
        mildest=effects["severity"].where(effects["status"] == IMPAIRED),
        undecided=effects["status"] == UNDECIDED,
        no_judge=effects["status"] == NO_JUDGE,
        nothing_to_remove=effects["status"] == NOTHING_TO_REMOVE,
    )
    aggregations = {"mildest": "min", "undecided": "any", "no_judge": "any"}
    aggregations |= {"nothing_to_remove": "all", "by_construction": "all"}
    rows = group_in_order(flagged_effects, key_columns).agg(aggregations).reset_index()
    tiles = [_get_profile_tile_text_and_color(battery, row) for row in rows.to_dict("records")]
    cell_groups = battery.by_cell(
        rows.assign(text=[tile[0] for tile in tiles], fill=[tile[1] for tile in tiles])
    )
    measure_order = [*battery.of("learning"), *battery.of("imagining")]
    labels = {name: to_sentence_case(battery.label(name)) for name in measure_order}
    legend = {
        f"{ability.capitalize()} impaired": ABILITY_COLOURS[ability] for ability in battery.primary
    }
    legend |= {
        "Spared throughout": _PROFILE_TILE_COLORS["spared"],
        "Undecided": _PROFILE_TILE_COLORS["undecided"],
    }

    def draw_profile_panels(canvas: Canvas) -> None:
        axes = panels(canvas, len(cell_groups), 2, sharey=True)
        for ax, (cell, cell_rows) in zip(axes, cell_groups, strict=True):
            plot_measure_by_lesion_tiles(cell_rows, labels, ax).set_title(
                wrap(cell_name(cell), 34, 2)
            )
        legend_below(canvas, build_tile_legend_handles(legend))

    caption = join_nonempty(
        "The profile of each lesion. A number is the mildest severity at which the measure was "
        "impaired. A question mark: never shown to be impaired, but not always shown to be spared.",
        "An asterisk: spared by construction." if rows["by_construction"].any() else "",
        "A dash: not tested, since the judge is near chance." if rows["no_judge"].any() else "",
        "A circle: there was nothing to remove." if rows["nothing_to_remove"].any() else "",
        battery.omitted(rows),
    )
    height = 0.3 + -(-len(cell_groups) // 2) * (1.2 + 0.16 * len(measure_order))
    return Figure("profiles", caption, draw_profile_panels, rows, (PAGE, height))


def _get_profile_tile_text_and_color(battery: Battery, row: dict[str, Any]) -> tuple[str, str]:
    if pd.notna(row["mildest"]):
        ability = battery.results.measures[row["measure"]]["ability"]
        return f"{row['mildest']:.3g}".removeprefix("0"), ABILITY_COLOURS[ability]
    if row["no_judge"]:
        return MISSING_SYMBOL, _PROFILE_TILE_COLORS["not tested"]
    if row["nothing_to_remove"]:
        return "\N{WHITE CIRCLE}", _PROFILE_TILE_COLORS["not tested"]
    if row["undecided"]:
        return "?", _PROFILE_TILE_COLORS["undecided"]
    return "*" if row["by_construction"] else "", _PROFILE_TILE_COLORS["spared"]


def build_state_trace_figure(battery: Battery) -> Figure:
    """Plot imagining against learning, with a point for each condition."""
    learning, imagining = battery.primary.values()
    rows = select(battery.means, measure=[learning, imagining])
    cell_groups = battery.by_cell(rows)
    x_label, y_label = (
        wrap(to_sentence_case(battery.label(measure)), 34, 2) for measure in (learning, imagining)
    )

    def draw_state_trace_panels(canvas: Canvas) -> None:
        for ax, (cell, cell_rows) in zip(
            panels(canvas, len(cell_groups), 2), cell_groups, strict=True
        ):
            plot_state_trace(cell_rows, learning, imagining, ax=ax)
            ax.set(title=wrap(cell_name(cell), 40, 2), xlabel=x_label, ylabel=y_label)
        legend_below(canvas)

    caption = join_nonempty(
        "State trace: a point for each lesion and severity, by site, with "
        f"{format_confidence_level(battery.alpha)} intervals. Points on one rising curve would "
        "give no evidence for two modules. A broken curve does not prove two, since damage to one "
        "module can break it.",
        battery.omitted(rows),
    )
    size = (PAGE if len(cell_groups) > 1 else 4.7, 0.3 + 2.3 * -(-len(cell_groups) // 2))
    return Figure("state-trace", caption, draw_state_trace_panels, rows, size)


def _mark_lesions_spared_by_construction(verdict_rows: pd.DataFrame) -> pd.Series:
    """Return the lesion names, with "*" after those that always spare learning by construction."""
    by_construction_mask = group_in_order(verdict_rows, "lesion")["by_construction"].transform(
        "all"
    )
    return verdict_rows["lesion"].astype(str) + by_construction_mask.map({True: "*", False: ""})


def _count_max_lesions_per_cell(cell_groups: list[tuple[dict[str, Any], pd.DataFrame]]) -> int:
    return max(rows["lesion"].nunique() for _, rows in cell_groups)
