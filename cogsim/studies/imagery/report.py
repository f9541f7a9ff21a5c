"""Imagery report: effects of lesions, the gradient, the learner and memory on generated images."""

import pandas as pd

from cogsim.analysis import methods
from cogsim.analysis.battery import findings, tables
from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.comparison import compare_parts
from cogsim.analysis.estimates import Cell
from cogsim.analysis.parts import Figure, Report, Section, Table
from cogsim.analysis.plots.facets import (
    SEVERITY_AXIS,
    Band,
    XAxis,
    assign_lesion_panels,
    assign_line_styles,
    facet_figure,
)
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.stats.status import IMPAIRED, IMPROVED, SPARED
from cogsim.analysis.words import (
    cell_name,
    count,
    estimate,
    format_number,
    interval,
    join_nonempty,
    listing,
    percent,
    to_sentence_case,
)
from cogsim.store.results import Results
from cogsim.studies.imagery.figures import (
    SOURCE_LABELS,
    build_completion_figure,
    build_gallery_figure,
    build_source_figure,
)

TITLE = "What does a lesion do to an imagined picture?"
MAX_PICTURES = 4
SOURCE_MEASURES = ["validity", "coherence", "resemblance"]
_GRADIENT_ANSWERS = {IMPAIRED: "it does", SPARED: "not beyond the margin", IMPROVED: "it hinders"}
_METHOD_TEXT = (
    "To test the gradient, each subject imagined with it and with it cut, under its familiarity "
    "prior and under a flat one, in trials of several lengths. The subject itself scored these "
    "examples, since the question is whether its search succeeds. To separate the sources of a "
    "picture, the learner was silenced by a beta of 0, and memory by a flat prior. Resemblance is "
    "the cosine between an example and the most similar real member of the category asked for, "
    "each taken as its departure from the mean picture. Memory's share is its Shapley value: the "
    "mean of what it adds alone and what it adds to the learner, over what both add together. "
    "Fragments were the top halves of pictures that the subject had learnt, one from each of up "
    "to ten categories."
)


def build_report(results: Results) -> Report:
    """Report galleries and scores per lesion, the ablations, and fragment completion."""
    if "scores" not in results.tables or results.scores.empty:
        return Report(TITLE, ["No subject was scored, so there is nothing to compare."])
    battery, pictures = Battery(results), results.pictures[:MAX_PICTURES]
    gradient_effects = battery.contrast(
        results.table("gradient"),
        "validity_intact",
        conditions="gradient",
        baseline={"gradient": "intact"},
        by=["memory", "steps"],
    )
    source_means = battery.summary(results.table("sources"), SOURCE_MEASURES, "source")
    completion_effects = battery.contrast(results.table("completions"), "validity")
    part_comparison = compare_parts(
        battery, select(battery.scores, lesion="none"), battery.of("imagining"), "under sham"
    )

    sentences = [findings.describe_unsolved_cells(battery)]
    for cell, _ in battery.by_cell(battery.means):
        sentences += [
            _describe_lesion_effects(battery, cell),
            _describe_gradient_effect(battery, cell, select(gradient_effects, **cell)),
            _describe_source_contributions(battery, cell, select(source_means, **cell)),
            _describe_completion_effects(battery, cell, select(completion_effects, **cell)),
        ]
    sentences += [battery.omitted(battery.means, "These findings cover"), *part_comparison.findings]

    selection_note = "Each site is shown by its lesion that most lowered validity and coherence."
    lesion_names = list(dict.fromkeys(battery.scores["lesion"][battery.scores["lesion"] != "none"]))
    sections = [
        Section(
            "The sites",
            *(
                build_gallery_figure(
                    "sites",
                    picture,
                    _find_worst_lesion_per_site(battery, picture.cell),
                    2,
                    selection_note,
                )
                for picture in pictures
            ),
        ),
        Section(
            "Every lesion",
            *(
                build_gallery_figure(
                    "gallery",
                    picture,
                    [lesion for lesion in lesion_names if lesion in picture.arrays["conditions"]],
                    3,
                    results.picture_rule,
                )
                for picture in pictures
            ),
            _build_severity_figure(battery),
            tables.build_sham_and_chance_table(battery),
            tables.build_effect_table(battery),
        ),
        Section(
            "Does the gradient matter?",
            _build_gradient_figure(battery),
            _build_gradient_table(battery, gradient_effects),
        ),
        Section(
            "The learner and memory",
            *map(build_source_figure, pictures),
            _build_source_table(battery, source_means),
        ),
        Section(
            "Completing a fragment",
            *map(build_completion_figure, pictures),
            _build_completion_table(battery),
        ),
        *part_comparison.sections,
    ]
    paragraphs = [
        methods.describe_subjects(results),
        methods.describe_lesions(results),
        methods.describe_measures(results),
        _METHOD_TEXT,
        methods.describe_statistical_tests(results),
    ]
    sentences.append(methods.describe_omitted_lesions(results))
    return Report(TITLE, [sentence for sentence in sentences if sentence], sections, paragraphs)


def _list_image_quality_measures(battery: Battery) -> list[str]:
    """List the run's measures of an image's category (validity) and structure (coherence)."""
    return [name for name in ("validity", "coherence") if name in battery.measures]


def _find_worst_lesion_per_site(battery: Battery, cell: Cell) -> list[str]:
    scores = select(battery.scores, **cell)
    scores = scores[scores["lesion"] != "none"]
    means = scores.assign(looks=scores[_list_image_quality_measures(battery)].sum(axis=1))
    image_quality = means.groupby(["site", "lesion"], sort=False, observed=True)["looks"].mean()
    return [
        lesion for _, lesion in image_quality.groupby("site", sort=False, observed=True).idxmin()
    ]


def _format_impairing_lesions(effects: pd.DataFrame) -> str:
    """List the lesions that impaired a measure in `effects`, grouped by site."""
    impaired = select(effects, status=IMPAIRED)
    by_site = [
        f"{listing(rows['lesion'].unique())} ({key['site']})"
        for key, rows in split(impaired, ["site"])
    ]
    return "; ".join(by_site)


def _describe_lesion_effects(battery: Battery, cell: Cell) -> str:
    if battery.effects.empty:
        return ""
    sentences = []
    for measure in [*_list_image_quality_measures(battery), *battery.of("learning")[:1]]:
        if not battery.is_judged(cell, measure):
            continue
        impairing_lesions = _format_impairing_lesions(
            select(battery.effects, **cell, measure=measure)
        )
        outcome = (
            f"was impaired by {impairing_lesions}"
            if impairing_lesions
            else "no lesion was shown to impair it"
        )
        sham = format_number(battery.sham(cell, measure)["mean"], 2)
        sentences.append(f"{battery.label(measure)} was {sham} under sham, and {outcome}.")
    if not sentences:
        return ""
    return join_nonempty(
        f"On {cell_name(cell)}, {sentences[0]}", *map(to_sentence_case, sentences[1:])
    )


def _describe_gradient_effect(battery: Battery, cell: Cell, effects: pd.DataFrame) -> str:
    sentences = [f"Does the gradient matter on {cell_name(cell)}?"]
    for key, rows in split(effects, ["memory"]):
        longest_trial = rows.sort_values("steps").to_dict("records")[-1]
        answer = _GRADIENT_ANSWERS.get(longest_trial["status"], "that is undecided")
        sentences.append(
            f"{key['memory'].capitalize()} memory, {answer}: after "
            f"{count(longest_trial['steps'], 'step')}, cutting it changed the share of examples "
            f"that the subject itself accepts by {estimate(longest_trial, 3, battery.alpha)}."
        )
        largest_loss = rows.sort_values("mean").to_dict("records")[0]
        if largest_loss["steps"] != longest_trial["steps"] and largest_loss["high"] < 0:
            impairment_text = (
                "impaired shorter trials, and " if largest_loss["status"] == IMPAIRED else ""
            )
            sentences.append(
                f"The cut {impairment_text}cost most after {count(largest_loss['steps'], 'step')}: "
                f"{estimate(largest_loss, 3, battery.alpha)}."
            )
    return join_nonempty(*sentences)


def _compute_memory_shapley_fractions(battery: Battery) -> pd.DataFrame:
    """Return each subject's Shapley fraction for memory, of the resemblance both sources add."""
    keys = [*battery.cells, "subject"]
    table = battery.results.table("sources").astype({"source": str})
    by_source = table.pivot(index=keys, columns="source", values="resemblance")
    both, memory, learner, neither = (by_source[name] for name in SOURCE_LABELS)
    gain = (both - neither).where(both > neither)
    return (((memory - neither) + (both - learner)) / 2 / gain).rename("share").reset_index()


def _describe_source_contributions(battery: Battery, cell: Cell, means: pd.DataFrame) -> str:
    def get_source_mean(source: str, measure: str) -> float:
        return select(means, source=source, measure=measure)["mean"].item()

    memory_fraction = battery.mean(
        _compute_memory_shapley_fractions(battery), "share", cell, null=0.5
    )
    answers = {"more": "More from memory.", "less": "More from the learner."}
    resemblances = listing(
        f"{format_number(get_source_mean(source, 'resemblance'), 2)} from {name}"
        for source, name in SOURCE_LABELS.items()
    )
    sentences = [
        f"How much of a picture on {cell_name(cell)} comes from the learner, and how much from "
        "memory?",
        answers.get(memory_fraction["status"], "Neither was shown to give more."),
        f"Resemblance to a real member of the category was {resemblances}, so memory's share was "
        f"{estimate(memory_fraction, 2, battery.alpha)}.",
    ]
    if battery.is_judged(cell, "validity"):
        sentences += [
            f"From {SOURCE_LABELS[source]}, {percent(get_source_mean(source, 'validity'))} of "
            "pictures were of the right category and "
            f"{percent(get_source_mean(source, 'coherence'))} were coherent."
            for source in ("memory", "learner")
        ]
    return join_nonempty(*sentences)


def _describe_completion_effects(battery: Battery, cell: Cell, effects: pd.DataFrame) -> str:
    if not battery.is_judged(cell, "validity"):
        return ""
    sham = battery.mean(
        select(battery.results.table("completions"), lesion="none"), "validity", cell
    )
    text = (
        f"On {cell_name(cell)}, the judge put {percent(sham['mean'])} of sham subjects' completed "
        "halves in the category asked for."
    )
    if effects.empty:
        return text
    impairing_lesions = _format_impairing_lesions(effects)
    return join_nonempty(
        text,
        f"That was impaired by {impairing_lesions}."
        if impairing_lesions
        else "No lesion was shown to impair that.",
    )


def _build_severity_figure(battery: Battery) -> Figure | None:
    measures = [*_list_image_quality_measures(battery), *battery.of("learning")[:1]]
    bands = []
    for cell, cell_means in battery.by_cell(select(battery.means, measure=measures)):
        rows = assign_lesion_panels(cell_means)
        bands.append(
            Band(f"Score on\n{cell_name(cell)}", rows.assign(line=rows["measure"]), covers=(0, 1))
        )
    lines = assign_line_styles({name: to_sentence_case(battery.label(name)) for name in measures})
    caption = (
        f"Scores against the severity of each lesion; severity 0 is sham. Bands are "
        f"{battery.intervals} over subjects."
    )
    return facet_figure("severity", caption, bands, lines, SEVERITY_AXIS)


def _build_gradient_figure(battery: Battery) -> Figure | None:
    table = battery.results.table("gradient")
    means = battery.summary(table, "validity_intact", "memory", "steps", "gradient")
    titles = {"with": "With memory", "without": "Without memory"}
    means = means.assign(
        panel=means["memory"].map(titles), line=means["gradient"], x=means["steps"]
    )
    bands = [
        Band(f"Accepted on\n{cell_name(cell)}", rows, covers=(0, 1))
        for cell, rows in battery.by_cell(means)
    ]
    lines = assign_line_styles({"intact": "Gradient intact", "cut": "Gradient cut"})
    caption = (
        "The share of examples that the subject itself puts in the category asked for, by the "
        f"length of the trial. Bands are {battery.intervals} over subjects."
    )
    ticks = {steps: str(steps) for steps in sorted(means["steps"].unique())}
    return facet_figure("gradient", caption, bands, lines, XAxis("Steps", ticks))


def _format_intervals(rows: pd.DataFrame) -> list[str]:
    return [interval(row["mean"], row["low"], row["high"], 2) for row in rows.to_dict("records")]


def _build_gradient_table(battery: Battery, effects: pd.DataFrame) -> Table:
    caption = f"What cutting the gradient changed in the same share, with {battery.intervals}."
    display_table = effects[[*battery.cells, "memory", "steps"]].assign(
        change=_format_intervals(effects), status=effects["status"]
    )
    return Table("gradient", caption, effects, display_table)


def _pivot_estimates_by_measure(means: pd.DataFrame, index_columns: list[str]) -> pd.DataFrame:
    """Pivot `means` to one column of formatted estimates per measure."""
    cells = means.assign(text=_format_intervals(means))
    wide = cells.pivot_table("text", index_columns, "measure", "first", observed=True, sort=False)
    return wide.rename_axis(columns=None).reset_index()


def _build_source_table(battery: Battery, means: pd.DataFrame) -> Table:
    caption = f"Pictures from each source, with {battery.intervals}."
    return Table(
        "sources", caption, means, _pivot_estimates_by_measure(means, [*battery.cells, "source"])
    )


def _build_completion_table(battery: Battery) -> Table:
    keys = ["site", "lesion", "severity"]
    means = battery.summary(
        battery.results.table("completions"), ["validity", "pixel_error"], *keys
    )
    caption = (
        f"Completed halves, with {battery.intervals}. Pixel error is the mean absolute difference "
        "from the real half, as a share of the range from black to white."
    )
    return Table(
        "completions", caption, means, _pivot_estimates_by_measure(means, [*battery.cells, *keys])
    )
