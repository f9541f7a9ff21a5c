"""Descriptions of a run's groups and statistical methods."""

from collections.abc import Mapping
from typing import Any

from cogsim.analysis.groups.comparisons import Groups
from cogsim.analysis.stats.status import compute_failure_loss
from cogsim.analysis.words import (
    count,
    either,
    format_confidence_level,
    join_nonempty,
    listing,
    to_mid_sentence_case,
)
from cogsim.store.results import Results

SETTINGS_TABLES = ("learner", "generator")


def find_differences_from_controls(groups: Groups, group_name: str) -> set[str]:
    """Return the lesion sites and settings tables in which `group_name` differs from controls."""
    group_specs = groups.results.spec["groups"]
    group_spec, control_spec = group_specs[group_name], group_specs[groups.controls]
    sites = {
        groups.results.lesions[lesion]["site"]
        for lesion in group_spec["lesions"] | control_spec["lesions"]
        if group_spec["lesions"].get(lesion) != control_spec["lesions"].get(lesion)
    }
    return sites | {part for part in SETTINGS_TABLES if group_spec[part] != control_spec[part]}


def describe_group_methods(results: Results) -> str:
    """Describe each group's size, lesions and settings, and the effect of each lesion."""
    group_specs = results.spec["groups"]
    sentences = [
        f"The group {name} had {count(group['subjects'], 'subject')}, with "
        f"{_describe_lesions_and_settings(group)}."
        for name, group in group_specs.items()
    ]
    lesions = [
        f"{name}, in the {lesion['site']}"
        + (
            f" ({to_mid_sentence_case(lesion['description']).rstrip('.')})"
            if lesion["description"]
            else ""
        )
        for name, lesion in results.lesions.items()
    ]
    tables_with_ranges = {
        table
        for group in group_specs.values()
        for table in ("lesions", *SETTINGS_TABLES)
        if any(map(_is_uniform_range, group[table].values()))
    }
    if tables_with_ranges:
        sentences.append("Each subject's value in a range was drawn uniformly and independently.")
    if any(group[part] for group in group_specs.values() for part in SETTINGS_TABLES):
        sentences.append("A group's settings took the place of those given above.")
    if "learner" in tables_with_ranges and "regimes" in results.spec:
        sentences.append(
            "On a table, the way of training was chosen anew for each subject's settings. The one "
            "described above was chosen at the low ends of their ranges."
        )
    if lesions:
        sentences.append(
            "A subject was tested once, with all of its lesions. Severity runs from 0, which is no "
            f"damage, to 1. The lesions were {'; '.join(lesions)}."
        )
    return join_nonempty("Each group had subjects of its own.", *sentences)


def _describe_lesions_and_settings(group_spec: Mapping[str, Any]) -> str:
    lesions = [
        f"{name} {_format_value_or_range(value, 'at')}"
        for name, value in group_spec["lesions"].items()
    ]
    settings = [
        f"the {part}'s {key} {_format_value_or_range(value, 'set to')}"
        for part in SETTINGS_TABLES
        for key, value in group_spec[part].items()
    ]
    return listing([*(lesions or ["no lesion"]), *settings], most=100)


def _is_uniform_range(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("uniform"), list)


def _format_value_or_range(value: Any, fixed_value_prefix: str) -> str:
    if _is_uniform_range(value):
        return "from {} to {}".format(*map(either, value["uniform"]))
    return f"{fixed_value_prefix} {listing(value) if isinstance(value, list) else either(value)}"


def describe_statistical_methods(groups: Groups) -> str:
    """Describe the tests of groups and of single cases."""
    margin, alpha = groups.margin, groups.alpha
    primary = listing(map(groups.label, groups.primary.values()))
    return (
        f"An effect is a group's mean less that of the group {groups.controls}, with an unadjusted "
        f"{format_confidence_level(alpha)} Welch interval. The margin, fixed in the spec, was "
        f"{margin:g}, or {100 * margin:g}% of the controls' mean for a measure that runs outside 0 "
        "to 1. A measure was impaired if a one-sided Welch test showed a loss greater than the "
        "margin, and spared if two one-sided tests showed the difference to lie within it. Either "
        "result had to hold, uncorrected, with contrary subjects added: against sparing, a patient "
        f"who failed and so lost {compute_failure_loss(margin):.2g} of the scale; against "
        "impairment, an unharmed patient and a control who failed. Tests were Holm-corrected at an "
        f"alpha of {alpha:g}, with {primary} as one family and any other measures as another. "
        "Learning was spared by construction if a group's learners were made as the controls' "
        "were, and no lesion in either group reached them. Single cases were tested after Crawford "
        "and Howell (1998), with no correction. A deficit also had to exceed the margin, to hold "
        f"when the controls gained a subject who failed, and to lie in the lowest {100 * alpha:g}% "
        "of the controls' scores, or below them all. Differences between a case's scores were "
        "tested after Crawford and Garthwaite (2005)."
    )
