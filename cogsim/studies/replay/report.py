"""Replay report: effects of generator lesions on retention when generated items are rehearsed."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas

from cogsim.analysis import methods
from cogsim.analysis.comparison import compare_parts
from cogsim.analysis.estimates import MAX_NAMED_CELLS
from cogsim.analysis.parts import PAGE, Figure, Report, Section, Table
from cogsim.analysis.plots.examples import MAX_CATEGORIES, SubjectArrays, plot_map, plot_samples
from cogsim.analysis.plots.facets import SEVERITY_AXIS, Band, assign_lesion_panels, facet_figure
from cogsim.analysis.plots.style import BLUE, GREEN, GREY, INK, VERMILION, legend_below, wrap
from cogsim.analysis.retention import GENERATED_SOURCES, REPLAY_SOURCE_LABELS, Retention
from cogsim.analysis.sentences import (
    NO_LESION_FINDING,
    ONE_SUBJECT_FINDING,
    describe_double_dissociations,
    describe_insufficient_cohort_for_sparing,
    describe_tasks_without_usable_judge,
    describe_unit_loss_without_hidden_units,
    format_status_counts,
)
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.stats.status import (
    IMPAIRED,
    IMPROVED,
    LESS,
    MORE,
    SPARED,
    assign_statuses_without_margin,
)
from cogsim.analysis.stats.verdicts import (
    BOTH_IMPAIRED,
    DISSOCIATION,
    NEITHER_IMPAIRED,
    REVERSE_DISSOCIATION,
    UNDECIDED,
)
from cogsim.analysis.tables import LESION_HEADINGS, TEST_HEADINGS, estimate_table, format_cell_names
from cogsim.analysis.words import (
    cell_name,
    count,
    either,
    estimate,
    format_confidence_level,
    format_number,
    format_value_range,
    join_nonempty,
    listing,
    percent,
)
from cogsim.store.results import Picture, Results

TITLE = "Can damage to imagining harm learning?"
_LINE_STYLES: dict[str, dict[str, Any]] = {
    "imagined": {"color": VERMILION, "marker": "o", "zorder": 4},
    "self-labelled": {"color": BLUE, "marker": "s", "zorder": 3},
    "uniform": {"color": GREEN, "marker": "", "linestyle": "-."},
    "real": {"color": INK, "marker": "", "linestyle": "--"},
    "none": {"color": GREY, "marker": "", "linestyle": ":"},
}
_VERDICT_PHRASES = {
    BOTH_IMPAIRED: "impaired both",
    DISSOCIATION: "impaired imagining and spared retention",
    REVERSE_DISSOCIATION: "impaired retention and spared imagining",
    NEITHER_IMPAIRED: "spared both",
    UNDECIDED: "could not be decided",
}
_CONDITION_HEADINGS = {"replay": "Replay", **LESION_HEADINGS}


def build_report(results: Results) -> Report:
    """Report the retention of old items, by rehearsal source and by lesion."""
    retention = Retention(results)
    map_figures = [
        _build_map_figure(picture, results.picture_rule)
        for picture in results.pictures
        if picture.arrays
    ]
    sham = select(retention.scores, lesion="none", replay="imagined")
    part_comparison = compare_parts(
        retention, sham, ["retention"], "under sham and with imagined replay"
    )
    sections = [
        Section(
            "Retention",
            _build_retention_figure(retention),
            _describe_manipulation_checks(retention),
            *_build_lesion_tables(retention),
        ),
        Section("Controls", *_build_control_tables(retention)),
        *part_comparison.sections,
        Section("What is rehearsed", *map_figures[:MAX_NAMED_CELLS]),
    ]
    paragraphs = [
        methods.describe_subjects(results),
        _describe_procedure(results),
        methods.describe_lesions(results),
        methods.describe_statistical_tests(results),
    ]
    findings = [*_describe_findings(retention), *part_comparison.findings]
    return Report(TITLE, findings, [section for section in sections if section.blocks], paragraphs)


def _describe_findings(retention: Retention) -> list[str]:
    if retention.protection["n"].max() < 2:
        return [ONE_SUBJECT_FINDING]
    if not retention.results.subjects["solved"].any():
        return ["No subject learnt the old items, so the figures do not show what was retained."]
    if retention.protection["identical"].all():
        protection = ["Under sham, retention was identical whatever was rehearsed."]
    else:
        cells = retention.by_cell(
            assign_statuses_without_margin(retention.protection, retention.alpha), MAX_NAMED_CELLS
        )
        protection = [
            _describe_replay_benefit(retention, cell_name(cell), rows) for cell, rows in cells
        ]
        protection.append(
            retention.omitted(retention.protection, "These figures cover", MAX_NAMED_CELLS)
        )
    if retention.effects.empty:
        return [*protection, NO_LESION_FINDING]
    return [
        *protection,
        _describe_imagined_replay_lesions(retention),
        _describe_self_labeled_replay_lesions(retention),
        describe_tasks_without_usable_judge(retention, retention.effects, ["imagined_validity"]),
        _describe_uniform_control(retention),
        describe_unit_loss_without_hidden_units(retention),
        describe_insufficient_cohort_for_sparing(retention, retention.effects),
        _describe_cueing(retention),
    ]


def _describe_replay_benefit(retention: Retention, cell_label: str, rows: pd.DataFrame) -> str:
    row = select(rows, replay="imagined").iloc[0]
    verb = {MORE: "raised", LESS: "lowered"}.get(row["status"], "did not reliably change")
    controls = rows[rows["replay"] != "imagined"].to_dict("records")
    return (
        f"On {cell_label}, rehearsing imagined items {verb} retention of the old items: "
        f"{percent(row['score'])} against {percent(row['baseline'])} with no replay, a change of "
        f"{estimate(row, 2, retention.alpha)}. Retention was "
        + listing(
            f"{percent(control['score'])} with {REPLAY_SOURCE_LABELS[control['replay']]}"
            for control in controls
        )
        + "."
    )


def _describe_verdict_counts(retention: Retention, replay_source: str) -> str:
    rows = select(retention.verdicts, replay=replay_source)
    if rows.empty:
        return ""
    phrases = dict(_VERDICT_PHRASES)
    for verdict in (DISSOCIATION, REVERSE_DISSOCIATION):
        phrases[verdict] += f" ({listing(select(rows, verdict=verdict)['lesion'].unique())})"
    text = f"Of {count(len(rows), 'condition')}, {format_status_counts(rows['verdict'], phrases)}."
    return join_nonempty(text, describe_double_dissociations(retention, rows))


def _describe_imagined_replay_lesions(retention: Retention) -> str:
    impaired = select(retention.effects, replay="imagined", measure="retention", status=IMPAIRED)
    if impaired.empty:
        opening = "With imagined replay, no lesion was shown to impair retention."
        return join_nonempty(opening, _describe_verdict_counts(retention, "imagined"))
    worst = impaired.loc[impaired["mean"].idxmin()]
    return join_nonempty(
        f"With imagined replay, damage to the {listing(impaired['site'].unique(), 'or')} impaired "
        f"retention: {listing(impaired['lesion'].unique())}. At worst it fell from "
        f"{percent(worst['baseline'])} to {percent(worst['score'])}, on "
        f"{cell_name(worst[retention.cells].to_dict())}.",
        _describe_verdict_counts(retention, "imagined"),
    )


def _describe_self_labeled_replay_lesions(retention: Retention) -> str:
    rows = select(retention.effects, replay="self-labelled", measure="retention")
    impairing_lesions = select(rows, status=IMPAIRED)["lesion"].unique()
    extremes = dict.fromkeys(map(percent, rows["score"].agg(["min", "max"])))
    lesion_text = listing(impairing_lesions) or "no lesion was shown to have"
    text = join_nonempty(
        f"When the subject labelled the same items by its own answers, {lesion_text} impaired "
        f"retention, which was {' to '.join(extremes)}.",
        _describe_verdict_counts(retention, "self-labelled"),
    )
    keys = [key for key in retention.condition_columns if key != "replay"]
    losses = select(retention.effects, replay="imagined", measure="retention", status=IMPAIRED)
    if len(
        rescue := assign_statuses_without_margin(retention.rescue, retention.alpha).merge(
            losses[keys]
        )
    ):
        reduced_mask = rescue["status"] == MORE
        text += (
            f" Labelling the items itself reliably reduced {reduced_mask.sum()} of the "
            f"{count(len(rescue), 'loss', 'losses')} found with imagined replay."
        )
    return text


def _describe_uniform_control(retention: Retention) -> str:
    phrases = {
        SPARED: "did as well as imagined items, within the margin,",
        IMPROVED: "did better than imagined items",
        IMPAIRED: "did worse than imagined items",
        UNDECIDED: "were shown neither to match nor to fall short of imagined items",
    }
    clauses = [
        f"{phrases[key['status']]} on "
        f"{listing(format_cell_names(rows, retention.cells), most=MAX_NAMED_CELLS)}"
        for key, rows in split(select(retention.controls, replay="uniform"), "status")
    ]
    return (
        "Random (uniform) points that the subject labelled itself, which need no generator, "
        f"{'; and '.join(clauses)}."
    )


def _describe_cueing(retention: Retention) -> str:
    if retention.results.spec["protocol"]["cued"] is not True:
        return ""
    return (
        "By construction, imagined and uniform items were rehearsed only if they lay among the old "
        "items. The subject is given that cue; cued = false in the spec takes it away."
    )


def _describe_manipulation_checks(retention: Retention) -> str:
    """Describe the quantities that should be equal across conditions."""
    rehearsing = retention.scores[retention.scores["replay"] != "none"]
    acquisition = select(retention.means, measure="acquisition")["mean"]
    solved_fractions = select(retention.means, measure="lesson_learnt")["mean"]
    return (
        "Before the new lesson, mean accuracy on the old items was "
        f"{format_number(retention.results.subjects['old_accuracy'].mean(), 2)}. After it, mean "
        f"accuracy on the new items was {format_value_range(acquisition, 2)} over all conditions. "
        f"At worst {percent(solved_fractions.min())} of subjects learnt the whole lesson, "
        "rehearsed items and all; the others are scored as they stood. Subjects rehearsed "
        f"{format_value_range(rehearsing['rehearsed'], 0)} items."
    )


def _build_retention_figure(retention: Retention) -> Figure | None:
    labels = {"retention": "retention", "rehearsed_truth": "share of labels true"}
    means = select(retention.means, measure=list(labels))
    means = means[(means["measure"] == "retention") | means["replay"].isin(GENERATED_SOURCES)]
    bands = [
        Band(
            f"{cell_name(cell)}\n{label}",
            assign_lesion_panels(measure_rows.assign(line=measure_rows["replay"])),
            covers=(0.5, 1),
        )
        for cell, rows in split(means, retention.cells)
        for measure, label in labels.items()
        for measure_rows in [select(rows, measure=measure)]
    ]
    caption = (
        "Retention, which is accuracy on the old items after learning the new, and the share of "
        "rehearsed items that bore their true label. Severity 0 is sham. Uniform points, real "
        "items and no replay do not use the generator, so its lesions cannot affect them. Bands "
        f"are {format_confidence_level(retention.alpha)} intervals over subjects (n = "
        f"{format_value_range(means['n'], 0)})."
    )
    lines = {
        key: line | {"label": REPLAY_SOURCE_LABELS[key].capitalize()}
        for key, line in _LINE_STYLES.items()
    }
    return facet_figure("retention", caption, bands, lines, SEVERITY_AXIS)


def _build_map_figure(picture: Picture, selection_note: str) -> Figure:
    arrays, cell_label = dict(picture.arrays), cell_name(picture.cell)
    caption = (
        f"Subject {picture.subject} on {cell_label}: before the new lesson, with the old items, "
        "and after it, with the items that it rehearsed in the colours of their labels. The "
        "background shows the category that it would answer. Under each panel is its retention. "
        f"{selection_note}"
    )
    data = pd.DataFrame(arrays["points"], columns=["x", "y"]).assign(
        panel=arrays["titles"][arrays["panel"]], label=arrays["categories"][arrays["labels"]]
    )
    return Figure(
        f"maps-{cell_label}",
        caption,
        partial(_draw_category_maps, arrays=arrays),
        data,
        (PAGE, 2.1),
    )


def _draw_category_maps(canvas: Canvas, arrays: SubjectArrays) -> None:
    axes = canvas.subplots(1, len(arrays["titles"]))
    for index, ax in enumerate(axes):
        plot_map(arrays["map"][index], arrays["low"], arrays["high"], ax=ax)
        labels = np.where(arrays["panel"] == index, arrays["labels"], -1)
        category_masks = labels == np.arange(len(arrays["categories"]))[:, None]
        plot_samples(
            np.where(category_masks[..., None], arrays["points"], np.nan),
            arrays["categories"],
            ax=ax,
        )
        title = "\n".join(wrap(part, 20, 1) for part in arrays["titles"][index].split(", "))
        ax.set(title=title, xlabel=percent(arrays["retention"][index]), box_aspect=1)
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(True)
    legend_below(canvas, list(axes[0].lines)[:MAX_CATEGORIES])


def _build_lesion_tables(retention: Retention) -> list[Table | None]:
    interval_text = f"with {retention.intervals}."
    verdict_caption = "Verdicts, from retention and from the validity of the imagined items."
    ability_headings = {"learning": "Retention", "imagining": "Imagining", "verdict": "Verdict"}
    effect_caption = f"Each lesion less sham, {interval_text}"
    labeling_caption = (
        f"A lesion's effect with self-labelled items, less that with imagined, {interval_text}"
    )
    measure_headings = _CONDITION_HEADINGS | {"measure": "Measure"}
    return [
        estimate_table(
            retention,
            "verdicts",
            verdict_caption,
            retention.verdicts,
            _CONDITION_HEADINGS | ability_headings,
        ),
        estimate_table(
            retention,
            "effects",
            effect_caption,
            retention.effects,
            measure_headings | TEST_HEADINGS,
        ),
        estimate_table(
            retention,
            "self-labelling",
            labeling_caption,
            retention.rescue,
            _CONDITION_HEADINGS | TEST_HEADINGS,
        ),
        estimate_table(
            retention,
            "means",
            f"Every score, {interval_text}",
            retention.means,
            measure_headings | {"mean": "Mean"},
        ),
    ]


def _build_control_tables(retention: Retention) -> list[Table | None]:
    caption = (
        "Under sham, retention with each control, and its change from retention with imagined "
        f"items, with {format_confidence_level(retention.alpha)} intervals. Spared: within "
        f"{retention.margin:g} of it."
    )
    benefit_caption = "Under sham, the change from retention with no replay."
    headings = {"replay": "Replay", "score": "Retention"} | TEST_HEADINGS
    return [
        estimate_table(retention, "controls", caption, retention.controls, headings, folded=False),
        estimate_table(retention, "protection", benefit_caption, retention.protection, headings),
    ]


def _describe_procedure(results: Results) -> str:
    def format_setting(key: str) -> str:
        return either(results.spec["protocol"][key])

    cued = results.spec["protocol"]["cued"]
    if isinstance(cued, list):
        cue = "If cued, such items were kept only where the nearest item was old."
    elif cued:
        cue = "An imagined or uniform item was kept only if the nearest of all items was old."
    else:
        cue = "Imagined and uniform items could lie anywhere."
    return (
        f"A subject first learnt the old items: the share ({format_setting('old_share')}) of each "
        "category that lies nearest the centre of all items. It was lesioned, and went on to learn "
        f"the others, together with {format_setting('items')} rehearsed items for each category. "
        f"Imagined items were the ends of trials of {methods.format_trial_length(results)}, "
        "labelled as the category asked for. The controls were the same items labelled by the "
        "subject's own answers; as many uniform points (for a table, points from its familiarity "
        "prior) labelled in that way, after Robins (1995); as many real old items; and no replay. "
        f"{cue} All conditions of a subject shared their random numbers. Retention was accuracy on "
        "the old items, and validity the share of imagined items that were truly in the category "
        "asked for. Each table of tests was corrected on its own."
    )
