"""The findings, sections and methods that every report gives about a user's stimulus tables.

They are computed from `Results.table_notes`, which `experiment.specs.notes` describes.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from scipy.special import betaincinv

from cogsim.analysis.parts import Section, Table
from cogsim.analysis.words import join_nonempty, listing, percent, wrap_in_list
from cogsim.store.results import Results
from cogsim.tables.summary import TableMetadata, format_image_size

TableNote = Mapping[str, Any]

MAX_UNFOLDED_ROWS = 40
"""A table that lists more columns, such as an image's pixels, is collapsed in the page."""

_MIXTURE_PRIOR_DESCRIPTION = (
    "a label-blind mixture of Gaussians on each column's normal scores, mapped back through the "
    "column's own quantiles"
)
_IMAGE_PRIOR_DESCRIPTION = (
    "a label-blind mixture of Gaussians, each spanning up to nine pictures that resemble each "
    "other, with shades matched to those of the real pictures"
)


def describe_table_methods(results: Results) -> str:
    """Describe each table's loading, prior and judge, or return "" if the run has no tables."""
    notes = results.table_notes
    if not notes:
        return _describe_legacy_table_methods(results)
    fitted_prior_tasks = [task for task, note in notes.items() if note["familiar"]]
    image_tasks = [task for task in fitted_prior_tasks if notes[task].get("picture_shape")]
    sentences = [
        _describe_loaded_tables(results),
        _describe_generator_prior(
            results,
            [task for task in fitted_prior_tasks if task not in image_tasks],
            _MIXTURE_PRIOR_DESCRIPTION,
        ),
        _describe_generator_prior(results, image_tasks, _IMAGE_PRIOR_DESCRIPTION),
    ]
    sentences += [
        f"On {task}, the judge and any cascade were trained on the first {note['components']} "
        "principal components of the pixels, and the cascade's weights were then rewritten as "
        "weights from the pixels."
        for task, note in notes.items()
        if note.get("components")
    ]
    fitted_beta_tasks = find_tasks_with_fitted_beta(results)
    if fitted_beta_tasks and _get_generator_priors(results):
        sentences.append(
            f"On {listing(fitted_beta_tasks)}, beta was chosen for each subject, by maximum "
            "likelihood on the table's own rows, and raised if need be until the subject confused "
            "its examples no more often than real members and retained any count that is fixed "
            "within a category, up to 20."
        )
    judges = _get_judges_by_task(results)
    sentences += [
        f"On {task} the judge was {_format_judge_name(judge)}." for task, judge in judges.items()
    ]
    if candidates := {name: None for judge in judges.values() for name in judge["compared"]}:
        sentences.append(
            f"A judge's classifier was the fastest of {listing(candidates)} (scikit-learn) to "
            "come within one standard error of the best cross-validated accuracy. Folds held out "
            "whole stimuli, and categories were weighed alike."
        )
    return join_nonempty(*sentences)


def build_judge_findings(results: Results) -> list[str]:
    """Build a finding for each table: its judge's accuracy on real members, and sham validity."""
    unusable_tasks, findings = find_tasks_without_usable_judge(results), []
    for task, judge in _get_judges_by_task(results).items():
        text = (
            f"On {task} the judge of validity was {_format_judge_name(judge)}. "
            f"{_describe_judge_accuracy(judge)}"
        )
        if task not in unusable_tasks:
            findings.append(join_nonempty(text, _describe_sham_validity(results, task)))
            continue
        reason = (
            "That is not clearly above chance" if _get_judge_accuracy(judge) else "It is untested"
        )
        findings.append(
            f"{text} {reason}, so no claim is made from validity or from any other measure that "
            "this judge scores."
        )
    return findings


def build_stimulus_sections(results: Results) -> list[Section]:
    """Build the section on each column's inferred role and each candidate judge's accuracy."""
    notes = results.table_notes
    if not notes:
        return []
    columns = pd.DataFrame(
        {"task": task, **row} for task, note in notes.items() for row in note["columns"]
    )
    caption = "How each column was understood."
    column_table = Table("columns", caption, columns, folded=len(columns) > MAX_UNFOLDED_ROWS)
    return [
        Section(
            "Stimuli", _describe_loaded_tables(results), column_table, _build_judge_table(results)
        )
    ]


def find_tasks_without_usable_judge(results: Results) -> set[str]:
    """Find the tasks whose judge is near chance. No claim may depend on a measure that it scores.

    A judge is near chance unless a one-sided binomial test, at the spec's alpha, shows that its
    accuracy on real members exceeds chance by more than the spec's margin.
    """
    alpha, margin = (results.spec["analysis"][key] for key in ("alpha", "margin"))
    judges = _get_judges_by_task(results)
    return {
        task for task, judge in judges.items() if not _is_judge_above_chance(judge, alpha, margin)
    }


def find_tasks_with_fitted_beta(results: Results) -> list[str]:
    """Find the tasks on which beta is fitted for each subject, overriding the resolved spec."""
    notes = results.table_notes.items()
    return [
        task
        for task, note in notes
        if note.get("familiar") and not note["beta_given"] and not note.get("picture_shape")
    ]


def _describe_loaded_tables(results: Results) -> str:
    return " ".join(
        f"In {task}, {_describe_loaded_rows(note)}."
        for task, note in results.table_notes.items()
        if note["reading"]
    )


def _describe_loaded_rows(note: TableNote) -> str:
    reading = TableMetadata(**note["reading"])
    if shape := note.get("picture_shape"):
        return f"there are {reading.rows_read:,} pictures, {format_image_size(shape)}"
    return str(reading)


def _get_judges_by_task(results: Results) -> dict[str, TableNote]:
    return {task: note["judge"] for task, note in results.table_notes.items() if note["judge"]}


def _is_judged_mostly_by_lookup(judge: TableNote) -> bool:
    """Return whether table lookup labels most of the stimuli sampled from the prior."""
    return bool(judge["listed"]) and judge["listed"]["share"] > 0.5


def _get_judge_accuracy(judge: TableNote) -> TableNote | None:
    """Return the accuracy of table lookup or of the classifier, whichever labels more stimuli."""
    if _is_judged_mostly_by_lookup(judge):
        return judge["listed"]["accuracy"]
    return judge["compared"].get(judge["name"])


def _is_judge_above_chance(judge: TableNote, alpha: float, margin: float) -> bool:
    accuracy = _get_judge_accuracy(judge)
    if accuracy is None:
        return False
    if not _is_judged_mostly_by_lookup(judge):
        alpha /= len(judge["compared"])  # Bonferroni, since the best of several was chosen.
    elif accuracy["value"] == 1:
        return True  # The table defines its categories, so there is no sampling error.
    correct_count = accuracy["value"] * accuracy["n"]
    # The Clopper-Pearson bound, in the form that accepts a fractional effective n.
    lower_bound = (
        betaincinv(correct_count, accuracy["n"] - correct_count + 1, alpha) if correct_count else 0
    )
    return lower_bound > accuracy["chance"] + margin


def _format_judge_name(judge: TableNote) -> str:
    classifier, lookup_note = f"a {judge['name']}", judge["listed"]
    if not lookup_note or lookup_note["share"] == 0:
        return classifier
    if lookup_note["share"] == 1:
        return "the table itself"
    return (
        f"the table itself for the stimuli that it lists ({percent(lookup_note['share'])} of items "
        f"drawn from the prior), and {classifier} for the others"
    )


def _describe_judge_accuracy(judge: TableNote) -> str:
    accuracy = _get_judge_accuracy(judge)
    if accuracy is None:
        return "Too few categories have a second stimulus to cross-validate the classifier on."
    score = f"{percent(accuracy['value'])} of real members"
    chance = f"(the mean over categories; chance is {percent(accuracy['chance'])})"
    if not _is_judged_mostly_by_lookup(judge):
        return f"In cross-validation the classifier put {score} in their own category {chance}."
    if accuracy["value"] == 1:
        return "The table gives each of its stimuli one category."
    return f"The other rows of the same stimulus put {score} in their own category {chance}."


def _describe_sham_validity(results: Results, task: str) -> str:
    if "scores" not in results.tables or not {"validity", "lesion"} <= set(results.scores):
        return ""
    scores = results.scores
    sham = scores[(scores["task"] == task) & (scores["lesion"] == "none")].dropna(subset="validity")
    # A study that tests each subject at several ages has no single sham validity.
    if sham.empty or sham.duplicated([*results.cells, "subject"]).any():
        return ""
    means = sham.groupby(results.cells, observed=True)["validity"].mean()
    low, high = percent(means.min()), percent(means.max())
    validity_text = low if low == high else f"{low} to {high}"
    return f"The judge put {validity_text} of sham subjects' examples in the category asked for."


def _build_judge_table(results: Results) -> Table | None:
    data = pd.DataFrame(
        {
            "task": task,
            "classifier": name,
            "accuracy": accuracy["value"],
            "chance": accuracy["chance"],
            "chosen": name == judge["name"],
        }
        for task, judge in _get_judges_by_task(results).items()
        for name, accuracy in judge["compared"].items()
    )
    if data.empty:
        return None
    caption = (
        "The candidates for judge, from fastest to slowest, with their cross-validated accuracy "
        "on real members, averaged over categories."
    )
    display_data = data.assign(**{key: data[key].map(percent) for key in ("accuracy", "chance")})
    return Table("judges", caption, data, display_data)


def _get_generator_priors(results: Results) -> set[str]:
    """Return the values of the generators' setting `prior`. A one-module subject has none."""
    if "generator" not in results.spec or results.spec.get("kind") == "one-module":
        return set()
    generator = results.spec["generator"]
    settings_by_generator = [
        generator.get(name, generator) for name in wrap_in_list(generator["name"])
    ]
    return {
        "flat" if algorithm == "paper" else prior
        for generator_settings in settings_by_generator
        for prior in wrap_in_list(generator_settings.get("prior", "own"))
        for algorithm in wrap_in_list(generator_settings.get("algorithm"))
    }


def _describe_generator_prior(
    results: Results, tasks: Sequence[str], mixture_description: str
) -> str:
    descriptions_by_prior = {"flat": "flat over each column's range", "own": mixture_description}
    descriptions = [
        descriptions_by_prior[prior] for prior in sorted(_get_generator_priors(results))
    ]
    if not tasks or not descriptions:
        return ""
    prefix = "either " if len(descriptions) > 1 else ""
    return f"On {listing(tasks)} the generator's prior was {prefix}{listing(descriptions, 'or')}."


def _describe_legacy_table_methods(results: Results) -> str:
    """Describe the tables of a 0.1.0 run, which had no notes, another prior and a fixed judge."""
    settings_by_task = results.spec.get("task_learner", {})
    table_tasks = [
        task["name"]
        for task in results.spec.get("tasks", [])
        if "table" in task or settings_by_task.get(task["name"], {}).get("stop") == "auto"
    ]
    if not table_tasks:
        return ""
    prior = _describe_generator_prior(
        results, table_tasks, "a label-blind mixture of Gaussians on the standardised columns"
    )
    judge = (
        f"On {listing(table_tasks)} the judge was an RBF support-vector classifier or, in a small "
        "discrete space, the table where it listed an item. Its accuracy was not recorded."
    )
    return join_nonempty(prior, judge)
