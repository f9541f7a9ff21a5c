"""Paragraphs for a manuscript's methods, written from a run's resolved spec."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from cogsim.analysis import table_notes
from cogsim.analysis.estimates import Analysis
from cogsim.analysis.parts import Table
from cogsim.analysis.regimes import describe_training_regimes
from cogsim.analysis.stats.intervals import split
from cogsim.analysis.stats.status import compute_failure_loss
from cogsim.analysis.words import (
    count,
    either,
    format_confidence_level,
    join_nonempty,
    listing,
    to_mid_sentence_case,
    wrap_in_list,
)
from cogsim.store.results import Results

_GENERATOR_DESCRIPTIONS = {
    "mala": "Metropolis-adjusted Langevin sampling",
    "metropolis": "random-walk Metropolis sampling",
    "short-chain": "a short Metropolis chain that moves one input at a time",
    "spiking": "Langevin sampling in spiking neurons",
}
_IMPLICIT_GENERATOR_SETTINGS = {"prior": "own", "gradient": "backpropagation"}
"""Generator settings that the methods omit while they have these values."""
_SPIKING_SETTINGS = ("beta", "tau", "prior", "clamp", "within", "dependent", "where")
"""The spiking generator's settings that the methods state. The settings table has them all."""


def describe_subjects(
    results: Results,
    *,
    include_generator: bool = True,
    generator_override: Mapping[str, Any] | None = None,
) -> str:
    """Describe the cohort, its learners and, if `include_generator`, its generators.

    `generator_override` is the generator's name and settings, if the study replaces the spec's.
    """
    spec = results.spec
    tasks = listing(results.subjects["task"].unique())
    cohort_sizes = {len(rows) for _, rows in split(results.subjects, results.cells)}
    size_text = count(spec.get("subjects", max(cohort_sizes, default=0)), "subject")
    # In a study of groups, the size is that of all groups together.
    swept_factors = [key for key in results.factors if key != "group" or "groups" not in spec]
    factor_clause = f" and each value of {listing(swept_factors)}" if swept_factors else ""
    version_clause = (
        f" with cogsim {results.versions['cogsim']}" if "cogsim" in results.versions else ""
    )
    seed_clause = f", from seed {spec['seed']}" if "seed" in spec else ""
    sentences = [
        f"We simulated {size_text} for each task "
        f"({tasks}){factor_clause}{version_clause}{seed_clause}."
    ]
    kinds = wrap_in_list(spec.get("kind"))
    if "two-module" in kinds:
        sentences.append(_describe_learners(spec))
        if include_generator:
            sentences.append(_describe_generators(results, generator_override or spec["generator"]))
    if "one-module" in kinds:
        sentences.append(
            "A one-module subject was a masked autoencoder (after Germain et al., 2015) with "
            f"{either(spec['one-module']['hidden'])} hidden units, which both classified and "
            "imagined."
        )
    return join_nonempty(*sentences, table_notes.describe_table_methods(results))


def _group_settings_by_component_name(
    spec_table: Mapping[str, Any],
) -> dict[str, Mapping[str, Any]]:
    """Map each learner's or generator's name to its settings, from its table in a resolved spec."""
    # In runs of 0.1.0 the learner has no name, since there was only one.
    name = spec_table.get("name", "cascade")
    if isinstance(name, list):
        return {
            component_name: spec_table.get(component_name, spec_table) for component_name in name
        }
    return {name: spec_table}


def _describe_learners(spec: Mapping[str, Any]) -> str:
    learners, sentences = _group_settings_by_component_name(spec["learner"]), []
    for name, settings in learners.items():
        sentence_subject = "Each learner" if len(learners) == 1 else f"The learner {name}"
        by_task = spec.get("task_learner", {})
        if isinstance(spec["learner"].get("name"), list):
            by_task = by_task.get(name, {})
        learner_spec = {**spec, "task_learner": by_task}
        describe_user_learner = partial(
            _describe_learner_with_settings, f'a model registered by the user as "{name}"'
        )
        describe_learner = _LEARNER_DESCRIBERS.get(name, describe_user_learner)
        sentences.append(f"{sentence_subject} was {describe_learner(learner_spec, settings)}")
    return join_nonempty(*sentences)


def _describe_cascade(spec: Mapping[str, Any], learner_settings: Mapping[str, Any]) -> str:
    regimes = spec.get("regimes", {})
    text = (
        "a cascade-correlation network (after Fahlman and Lebiere, 1989; "
        f"{either(learner_settings['variant'])} variant), trained by quickprop. It recruited each "
        f"hidden unit from a pool of {either(learner_settings['pool'])} "
        f"{either(learner_settings['units'])} candidates."
    )
    if any(task["name"] not in regimes for task in spec.get("tasks", [])) or not regimes:
        text += f" It could recruit up to {either(learner_settings['max_recruits'])}."
    by_task = {
        task: task_settings
        for task, task_settings in spec.get("task_learner", {}).items()
        if task not in regimes
    }
    return join_nonempty(
        text,
        *_describe_task_overrides(by_task),
        describe_training_regimes({**spec, "learner": learner_settings}),
    )


def _describe_backprop(spec: Mapping[str, Any], learner_settings: Mapping[str, Any]) -> str:
    by_task = spec["task_learner"]
    tasks = [task["name"] for task in spec.get("tasks", [])] or [""]
    effective_settings = {
        key: value
        for key, value in learner_settings.items()
        if any(key not in by_task.get(task, {}) for task in tasks)
    }
    description = "a feedforward network of fixed size, trained by backpropagation"
    return join_nonempty(
        f"{_append_settings_in_parentheses(description, effective_settings)}.",
        *_describe_task_overrides(by_task),
    )


def _describe_learner_with_settings(
    description: str, spec: Mapping[str, Any], learner_settings: Mapping[str, Any]
) -> str:
    return f"{_append_settings_in_parentheses(description, learner_settings)}."


_LEARNER_DESCRIBERS: dict[str, Callable[[Mapping[str, Any], Mapping[str, Any]], str]] = {
    "cascade": _describe_cascade,
    "backprop": _describe_backprop,
    "exemplar": partial(
        _describe_learner_with_settings, "an exemplar model (after Nosofsky, 1986)"
    ),
    "prototype": partial(_describe_learner_with_settings, "a prototype model"),
    "alcove": partial(_describe_learner_with_settings, "ALCOVE (after Kruschke, 1992)"),
    "attentive-cascade": partial(
        _describe_learner_with_settings,
        "a cascade-correlation network with learnt attention to its inputs",
    ),
}
"""Keyed by the learner's name in a stored spec, since a report never loads a learner's class."""


def _describe_task_overrides(settings_by_task: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Return a sentence for each task that overrides the learner's settings."""
    assignments_by_task = {
        task: listing(_format_setting_assignments(settings))
        for task, settings in settings_by_task.items()
    }
    return [f"On {task} it had {text}." for task, text in assignments_by_task.items() if text]


def list_learner_names(results: Results) -> list[str]:
    """List the learners of a run's two-module subjects: none if every subject had one module."""
    spec = results.spec
    return (
        list(_group_settings_by_component_name(spec["learner"]))
        if "two-module" in wrap_in_list(spec.get("kind"))
        else []
    )


def _describe_generators(results: Results, generator_table: Mapping[str, Any]) -> str:
    fitted_beta_tasks, descriptions = table_notes.find_tasks_with_fitted_beta(results), []
    fixed_beta_tasks = [
        task for task in results.subjects["task"].unique() if task not in fitted_beta_tasks
    ]
    for name, settings in _group_settings_by_component_name(generator_table).items():
        description = _GENERATOR_DESCRIPTIONS.get(
            name, f'a sampler registered by the user as "{name}"'
        )
        reported_settings = {
            key: value
            for key, value in settings.items()
            if value != _IMPLICIT_GENERATOR_SETTINGS.get(key)
            and (name != "spiking" or key in _SPIKING_SETTINGS)
        }
        if name == "mala":
            # Runs of 0.1.0 list each kind of damage as a setting, which is 0 in an intact sampler.
            reported_settings = {
                key: value
                for key, value in reported_settings.items()
                if value != 0 or key == "beta"
            }
        if fitted_beta_tasks:
            reported_settings["beta"] = (
                f"{either(settings['beta'])} on {listing(fixed_beta_tasks)}"
                if fixed_beta_tasks
                else None
            )
        descriptions.append(_append_settings_in_parentheses(description, reported_settings))
    return (
        "A separate generator drew examples from the learner's knowledge, after Nobandegani and "
        f"Shultz (2017), by {listing(descriptions, 'or')}."
    )


def _append_settings_in_parentheses(description: str, settings: Mapping[str, Any]) -> str:
    assignments = _format_setting_assignments(settings)
    return f"{description} ({', '.join(assignments)})" if assignments else description


def _format_setting_assignments(settings: Mapping[str, Any]) -> list[str]:
    """Format each of `settings` that has a value as "key = value"."""
    return [
        f"{key} = {either(value)}"
        for key, value in settings.items()
        if key != "name" and value not in (None, [], {})
    ]


def describe_omitted_lesions(results: Results) -> str:
    """Describe the lesions that were omitted from some cells, with the incompatible components."""
    return _describe_omitted_components(results, "lesions")


def _describe_omitted_components(results: Results, kind: str) -> str:
    names_by_reason: dict[str, list[str]] = {}
    for name, incompatible_components in results.spec.get(f"{kind}_left_out", {}).items():
        names_by_reason.setdefault(
            listing(f"for {component}" for component in incompatible_components), []
        ).append(name)
    if not names_by_reason:
        return ""
    groups = (
        f"Left out {reason}: {listing(names, most=30)}."
        for reason, names in names_by_reason.items()
    )
    return join_nonempty(f"Some {kind} do not suit every subject.", *groups)


def describe_lesions(results: Results) -> str:
    """Describe each lesion, with its site and severities."""
    conditions = results.scores.loc[
        results.scores["lesion"] != "none", ["site", "lesion", "severity"]
    ]
    if conditions.empty:
        return describe_omitted_lesions(results)
    sentences = []
    lesions_by_severity_text: dict[str, list[str]] = {}
    for key, rows in split(conditions.drop_duplicates(), "lesion"):
        name = key["lesion"]
        severity_text = listing(
            (f"{severity:g}" for severity in sorted(set(rows["severity"]))), most=30
        )
        lesions_by_severity_text.setdefault(severity_text, []).append(name)
        description = results.lesions.get(name, {}).get("description", "")
        sentences.append(
            _append_description_in_parentheses(
                f"{name}, in the {listing(rows['site'].unique())}", description
            )
        )
    groups = [
        f"{severity_text} for {listing(names, most=30)}"
        for severity_text, names in lesions_by_severity_text.items()
    ]
    severities = severity_text if len(lesions_by_severity_text) == 1 else "; ".join(groups)
    return join_nonempty(
        "Each subject was tested under sham and after each lesion in turn, with all other random "
        "numbers shared. Severity runs from 0, which is sham, to 1, and was set to "
        f"{severities}. The lesions were {'; '.join(sentences)}.",
        describe_omitted_lesions(results),
    )


def describe_measures(results: Results) -> str:
    """Describe the trials and each measure."""
    text = ""
    if trials := results.spec.get("trials"):
        text = (
            f"In each condition a subject was asked for {count(trials['count'], 'example')} of "
            f"each category, and each trial lasted {format_trial_length(results)}. "
        )
    if pilot_steps_by_task := results.spec.get("trial_steps"):
        text += (
            f"On {listing(pilot_steps_by_task)} that length was found by a pilot, which lengthened "
            "the trials of an intact subject until its examples had settled, or as far as memory "
            "allowed. "
        )
    scored_measures = Analysis(results).measures
    for ability in ("learning", "imagining"):
        definitions = [
            _append_description_in_parentheses(
                to_mid_sentence_case(metadata.get("label", name)),
                _format_measure_description(metadata),
            )
            for name, metadata in results.measures.items()
            if metadata["ability"] == ability and name in scored_measures
        ]
        if definitions:
            text += f"{ability.capitalize()} was measured by {'; '.join(definitions)}. "
    return join_nonempty(text.strip(), _describe_omitted_components(results, "measures"))


def _format_measure_description(measure_metadata: Mapping[str, Any]) -> str:
    direction = "" if measure_metadata.get("higher_is_better", True) else "Lower is better."
    return join_nonempty(measure_metadata.get("description", ""), direction)


def format_trial_length(results: Results) -> str:
    """Format the number of steps in a generation trial, by task if it differs between tasks."""
    spec, tasks_by_length = results.spec, defaultdict(list)
    for name in [task["name"] for task in spec.get("tasks", [])] or [""]:
        steps = spec.get("trial_steps", {}).get(name, spec["trials"]["steps"])
        length = f"{either(steps)} steps" if isinstance(steps, list) else count(steps, "step")
        tasks_by_length[length].append(name)
    if len(tasks_by_length) == 1:
        return length
    return listing(
        f"{length_text} on {listing(tasks)}" for length_text, tasks in tasks_by_length.items()
    )


def describe_statistical_tests(results: Results) -> str:
    """Describe how `paired_effects` assigns a status, at the run's margin and alpha."""
    margin, alpha = (results.spec["analysis"][key] for key in ("margin", "alpha"))
    return (
        "The subject was the unit of analysis. An effect is the mean change from sham within "
        f"subjects, with an unadjusted {format_confidence_level(alpha)} t interval. The margin, "
        f"fixed in the spec, was {margin:g}, or {100 * margin:g}% of the sham mean for a measure "
        "that runs outside 0 to 1. A measure was impaired if a one-sided t test showed a loss "
        "greater than the margin, and spared if two one-sided tests showed the change to lie "
        "within it; a significant gain also counted as sparing. Each kind of test was "
        f"Holm-corrected over all tasks and conditions, at an alpha of {alpha:g}, with the "
        "measures that decide a verdict as one family and any others as a second. Since scores can "
        "sit at ceiling and fail rarely, each result also had to hold, uncorrected, with one "
        "contrary subject added: against impairment an unharmed one, and against sparing one that "
        f"lost {compute_failure_loss(margin):.2g} of the scale. Learning counted as spared with no "
        "test only where the lesion could not reach it and no score changed."
    )


def build_settings_table(results: Results) -> Table:
    """Tabulate every setting of the run, including defaults."""
    data = pd.DataFrame(_flatten_settings(results.spec), columns=["setting", "value"])
    caption = "Every setting of this run, defaults included."
    if override_keys := [key for key in ("task_learner", "regimes") if results.spec.get(key)]:
        caption += (
            f" Those under {listing(override_keys)} take the place of the learner's, "
            "for their task."
        )
    if fitted_beta_tasks := table_notes.find_tasks_with_fitted_beta(results):
        caption += (
            f" On {listing(fitted_beta_tasks)}, each subject had a beta of its own, "
            "and not this one."
        )
    return Table("settings", caption, data, folded=True)


def _flatten_settings(value: Any, key_path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _flatten_settings(item, f"{key_path}.{key}" if key_path else str(key))
    elif value is not None and value != []:
        yield key_path, ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _append_description_in_parentheses(name: str, description: str) -> str:
    clauses = map(to_mid_sentence_case, description.rstrip(".").split(". "))
    return f"{name} ({'; '.join(clauses)})" if description else name
