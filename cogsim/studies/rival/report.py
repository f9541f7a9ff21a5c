"""Rival report: the observations that would distinguish two-module from one-module subjects."""

import numpy as np
import pandas as pd

from cogsim.analysis import methods
from cogsim.analysis.battery import findings, tables
from cogsim.analysis.battery.dissociations import describe_reverse_dissociations
from cogsim.analysis.battery.figures import build_verdict_figure
from cogsim.analysis.comparison import compare_parts
from cogsim.analysis.parts import Report, Section, Table
from cogsim.analysis.rivalry import MATCH_DEPTHS, PARTICIPANT_SD, UNOBSERVABLE_MEASURES, Rivalry
from cogsim.analysis.sentences import (
    NO_LESION_FINDING,
    ONE_SUBJECT_FINDING,
    describe_tasks_without_usable_judge,
    describe_unit_loss_without_hidden_units,
    describe_untestable_effects,
)
from cogsim.analysis.stats.effects import DOWNSTREAM_SITES, PRIMARY_MEASURES
from cogsim.analysis.stats.intervals import group_in_order, select, split
from cogsim.analysis.stats.status import LESS, MORE, assign_statuses_without_margin
from cogsim.analysis.stats.verdicts import DISSOCIATION
from cogsim.analysis.tables import estimate_table, format_cell_names
from cogsim.analysis.words import count, format_value_range, listing
from cogsim.store.results import Results
from cogsim.studies.rival.figures import (
    build_depth_trace_figure,
    build_matched_gap_figure,
    build_state_trace_figure,
)

TITLE = "Two modules, or one?"
_MAX_LISTED_NAMES = 4
_UNSOLVED_TEXT = (
    "The kinds can be compared only if some subjects of each learn their task, so this report "
    "cannot say what to look for in patients. The figures show the subjects as they stood."
)
_MATCH_HEADINGS = {"depth": "Depth", "account": "Account", "lesion": "Lesion"}


def build_report(results: Results) -> Report:
    """Report the battery for both kinds, and their differences at equal impairment."""
    scores = results.scores
    if "kind" not in scores or scores["kind"].nunique() < 2:
        required_setting = 'kind = ["two-module", "one-module"]'
        return Report(
            TITLE, [f"Only one kind of subject was scored. This study needs {required_setting}."]
        )
    scored = [measure for name, measure in results.measures.items() if scores[name].notna().any()]
    if {measure["ability"] for measure in scored} != set(PRIMARY_MEASURES):
        return Report(TITLE, ["This study needs a measure of learning and one of imagining."])
    rivalry = Rivalry(results)
    if rivalry.effects.empty:
        return Report(TITLE, [NO_LESION_FINDING])
    if not rivalry.has_verdicts:
        return Report(
            TITLE,
            [
                describe_tasks_without_usable_judge(
                    rivalry, rivalry.effects, rivalry.primary.values()
                )
            ],
        )
    sham = select(scores, kind="two-module", lesion="none")
    part_comparison = compare_parts(rivalry, sham, list(rivalry.primary.values()), "under sham")
    conclusion = _get_incomparability_reason(rivalry) or " ".join(
        filter(None, _describe_distinguishing_measures(rivalry))
    )
    sections = [
        Section(
            "One battery, two kinds",
            build_verdict_figure(rivalry),
            tables.build_sham_and_chance_table(rivalry),
            tables.build_verdict_table(rivalry),
            tables.build_effect_table(rivalry),
        ),
        *part_comparison.sections,
        Section("State trace", build_state_trace_figure(rivalry), _build_crossing_table(rivalry)),
        Section(
            "At equal impairment",
            build_depth_trace_figure(rivalry),
            build_matched_gap_figure(rivalry),
            *_build_match_tables(rivalry),
        ),
        Section("What to look for in patients", _build_sample_size_table(rivalry), conclusion),
    ]
    paragraphs = [
        methods.describe_subjects(results),
        methods.describe_lesions(results),
        methods.describe_measures(results),
        methods.describe_statistical_tests(results),
        _describe_procedure(rivalry),
    ]
    return Report(
        TITLE, [*_describe_findings(rivalry), *part_comparison.findings], sections, paragraphs
    )


def _describe_findings(rivalry: Rivalry) -> list[str]:
    if reason := describe_untestable_effects([rivalry.effects]):
        return [reason]
    if not _has_solved_subject_per_kind(rivalry):
        return [_UNSOLVED_TEXT]
    conclusion = (
        [reason]
        if (reason := _get_incomparability_reason(rivalry))
        else _describe_distinguishing_measures(rivalry)
    )
    return [
        findings.describe_unsolved_cells(rivalry),
        describe_tasks_without_usable_judge(rivalry, rivalry.effects, rivalry.primary.values()),
        _describe_dissociations_by_kind(rivalry),
        describe_reverse_dissociations(rivalry),
        describe_unit_loss_without_hidden_units(rivalry),
        _describe_state_trace(rivalry),
        *conclusion,
    ]


def _has_solved_subject_per_kind(rivalry: Rivalry) -> bool:
    subjects = rivalry.results.subjects
    return "solved" not in subjects or bool(group_in_order(subjects, "kind")["solved"].any().all())


def _describe_dissociations_by_kind(rivalry: Rivalry) -> str:
    learning, imagining = map(rivalry.label, rivalry.primary.values())
    clauses = []
    for key, rows in split(rivalry.verdicts, "kind"):
        dissociations = select(rows, verdict=DISSOCIATION)
        lesions = f" ({listing(dissociations['lesion'].unique())})" if len(dissociations) else ""
        clauses.append(f"{len(dissociations)} of {len(rows)} {key['kind']} conditions{lesions}")
    text = f"Damage impaired {imagining} and spared {learning} in {', and in '.join(clauses)}."
    if len(select(rivalry.verdicts, kind="one-module", verdict=DISSOCIATION)):
        text += " So that dissociation does not show that there are two modules."
    return text


def _describe_state_trace(rivalry: Rivalry) -> str:
    rows = rivalry.crossings
    clauses = [
        f"for {key['kind']} subjects on "
        f"{listing(format_cell_names(kind_rows, rivalry.groups), most=_MAX_LISTED_NAMES)}"
        for key, kind_rows in split(rows[rows["crossed"] > 0], "kind")
    ]
    if not clauses:
        return "Neither kind's state trace was shown to depart from a single rising curve."
    text = f"The state trace reliably departed from a single rising curve {', and '.join(clauses)}."
    if select(rows, kind="one-module")["crossed"].any():
        text += " Since one module can do that, such a departure is no proof of two modules."
    else:
        text += " No departure was shown for one-module subjects, which does not rule one out."
    return text


def _get_incomparability_reason(rivalry: Rivalry) -> str:
    """Return why the kinds cannot be compared at equal impairment, or "" if they can."""
    if rivalry.effects["n"].max() < 2:
        return ONE_SUBJECT_FINDING
    if not _has_solved_subject_per_kind(rivalry):
        return _UNSOLVED_TEXT
    if not rivalry.compared:
        return "No other measure was scored in both kinds, so there is nothing to compare them on."
    if rivalry.gaps.empty:
        return (
            "This run cannot say what to look for in patients. That takes a generator lesion and "
            f"a one-module lesion that each bring {rivalry.label(rivalry.matched_on)} "
            f"{MATCH_DEPTHS[0]:.0%} of the way from sham to chance, and no task had both."
        )
    return ""


def _describe_distinguishing_measures(rivalry: Rivalry) -> list[str]:
    needs = rivalry.needs
    total = count(len(needs), "one-module match", "one-module matches")
    equal_loss_text = f"at an equal loss of {rivalry.label(rivalry.matched_on)}"
    matching_text = (
        "Lesions were compared at the severities where imagining had fallen "
        f"{listing(needs['depth'].unique(), 'or')} of the way from sham to chance. That share is "
        "the depth, and a match is one lesion at one depth on one task."
    )
    if not rivalry.tests:
        return [
            f"No observation in this battery was shown to tell the kinds apart: {equal_loss_text}, "
            f"none of the {total} differed from generator damage on any measure by reliably more "
            f"than {rivalry.margin:g}. {matching_text}"
        ]
    clauses = []
    for measure, sign in rivalry.tests.items():
        rows = select(rivalry.gaps, measure=measure, excluded=True)
        gaps = rows["mean"][np.sign(rows["mean"]) == sign].abs()
        direction = "lower" if sign < 0 else "higher"
        clauses.append(
            f"{direction} {rivalry.label(measure)} in {len(gaps)} of them (by "
            f"{format_value_range(gaps, 2)})"
        )
    distinguished, undistinguished = needs.dropna(subset="measure"), needs[needs["measure"].isna()]
    labels = listing(map(rivalry.label, rivalry.tests))
    text = (
        f"The observation that would tell the kinds apart is {labels} in patients whose imagining "
        f"is impaired. {matching_text} Compared with generator damage {equal_loss_text}, the "
        f"{total} showed {listing(clauses)}. "
    )
    if undistinguished.empty:
        text += "So every match could be distinguished from generator damage."
    else:
        text += (
            "No measure was shown to distinguish generator damage from "
            f"{_format_match_names(rivalry, undistinguished)}."
        )
    return [text, _describe_required_sample_sizes(distinguished), _describe_caveats(rivalry)]


def _format_match_names(rivalry: Rivalry, matches: pd.DataFrame) -> str:
    keys = zip(
        matches["lesion"], format_cell_names(matches, rivalry.groups), matches["depth"], strict=True
    )
    names = (f"{lesion} on {cell} at depth {depth:g}" for lesion, cell, depth in keys)
    return listing(names, "or", most=_MAX_LISTED_NAMES)


def _describe_required_sample_sizes(distinguished_matches: pd.DataFrame) -> str:
    sizes = [
        f"{rows['patients'].max():,} patients at depth {key['depth']:g} "
        f"({rows['patients_as_simulated'].max():,} if people varied no more than these subjects)"
        for key, rows in split(
            distinguished_matches.dropna(subset="patients").sort_values("depth"), "depth"
        )
    ]
    if not sizes:
        return "No sample of up to a million patients would find those gaps."
    return (
        "To have 80% power even for the hardest of the matches that could be distinguished, a "
        f"study would need {listing(sizes)}, each with a control. That assumes an sd of "
        f"{PARTICIPANT_SD:g} among people beyond that of the simulated subjects."
    )


def _describe_caveats(rivalry: Rivalry) -> str:
    sentences = []
    effects = select(rivalry.effects, site=DOWNSTREAM_SITES, measure=list(rivalry.tests))
    spared_measures = [
        rivalry.label(key["measure"])
        for key, rows in split(effects, "measure")
        if rows["by_construction"].all()
    ]
    if spared_measures:
        sentences.append(f"Generator damage spares {listing(spared_measures)} by construction.")
    changed = select(
        assign_statuses_without_margin(rivalry.effects, rivalry.alpha), status=[MORE, LESS]
    )
    rows = select(changed, kind="two-module", site="learner")
    shift = rows["mean"] * rows["measure"].map(rivalry.tests).astype(float)
    if len(similar_effects := rows[shift > rows["margin"]]):
        sentences.append(
            "The evidence works in only one direction, since damage to the two-module learner "
            f"could shift {listing(map(rivalry.label, similar_effects['measure'].unique()))} in "
            f"the same way ({listing(similar_effects['lesion'].unique())}). Patients without that "
            "change would count against the one-module lesions that cause it, but patients with it "
            "would not refute two modules."
        )
    return " ".join(sentences)


def _build_crossing_table(rivalry: Rivalry) -> Table | None:
    caption = (
        "Pairs of conditions that cross: one is reliably better at learning and reliably worse at "
        "imagining (paired t tests, Holm-corrected over a row's pairs). One such pair rules out a "
        "single rising curve."
    )
    headings = {"kind": "Kind", "pairs": "Pairs", "crossed": "Crossed"}
    return estimate_table(rivalry, "crossings", caption, rivalry.crossings, headings, folded=False)


def _build_match_tables(rivalry: Rivalry) -> list[Table | None]:
    interval_text = f"with {rivalry.intervals}."
    match_caption = (
        f"The severity of each match, and each measure's change from sham, {interval_text}"
    )
    change_headings = _MATCH_HEADINGS | {
        "severity": "Severity",
        "measure": "Measure",
        "mean": "Change",
    }
    gap_caption = (
        f"Each one-module match minus the nearest matched generator lesion, {interval_text}"
    )
    gap_headings = _MATCH_HEADINGS | {"measure": "Measure", "nearest": "Nearest", "mean": "Gap"}
    return [
        estimate_table(
            rivalry,
            "matches",
            match_caption,
            rivalry.matches.round({"severity": 3}),
            change_headings,
        ),
        estimate_table(
            rivalry,
            "gaps",
            gap_caption,
            rivalry.gaps,
            gap_headings | {"p_holm": "p (Holm)", "status": "Status"},
        ),
    ]


def _build_sample_size_table(rivalry: Rivalry) -> Table | None:
    caption = (
        "For each one-module match, the deciding measure that would take fewest patients, and its "
        "gap from generator damage. Patients: for 80% power, each with one control, in a two-sided "
        f"paired t test at an alpha of {rivalry.alpha:g} shared among the deciding measures, with "
        f"an added sd of {PARTICIPANT_SD:g} and with none. A dash means that no measure "
        "distinguished the match. Gaps that are picked for being reliable tend to be "
        "overestimates, so a real study may need more patients."
    )
    headings = {"depth": "Depth", "lesion": "Lesion", "measure": "Measure", "mean": "Gap"}
    headings |= {"patients": "Patients", "patients_as_simulated": "With no added sd"}
    rows = rivalry.needs.sort_values("depth", kind="stable")
    return estimate_table(rivalry, "patients-needed", caption, rows, headings, folded=False)


def _describe_procedure(rivalry: Rivalry) -> str:
    text = (
        f"The kinds were compared at equal impairment of {rivalry.label(rivalry.matched_on)}: at "
        f"depths of {listing(MATCH_DEPTHS)} of the way from each kind's own sham to chance. Each "
        "subject's scores were interpolated linearly between the two severities at which a "
        "lesion's mean first passed that depth, and a lesion that never did was left out. Those "
        "severities were treated as known. A measure distinguished a one-module lesion from "
        "generator damage if the two changes from sham differed by more than the margin, in one "
        "direction, for every matched generator lesion. The largest of those paired t tests' p "
        "values was Holm-corrected over all matches and measures. The deciding measures were "
        "picked in turn, each time taking the one that distinguished the most of the remaining "
        "one-module matches."
    )
    if excluded_measures := [
        measure
        for measure in rivalry.measures
        if measure in [*rivalry.unshared_measures, *UNOBSERVABLE_MEASURES]
    ]:
        text += (
            " Measures that only one kind has, or that need the subject as it was before its "
            f"lesion, were not compared: {listing(map(rivalry.label, excluded_measures))}."
        )
    return text
