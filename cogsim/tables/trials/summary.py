"""The summary of a parsed trial file, for the terminal and for the report."""

from typing import Any, TypedDict

import numpy as np

from cogsim.tables.summary import describe_column, format_truncated_list
from cogsim.tables.trials.canonical import TrialTable
from cogsim.tables.trials.hints import list_hints

_MAX_PRINTED_PARTICIPANTS = 12


class TrialSummary(TypedDict):
    """A JSON-serialisable summary of a `TrialTable`."""

    sentences: list[str]
    participants: dict[str, list[Any]]
    """A table by column, with a row for each participant."""


def summarize_trials(trials: TrialTable, notes: list[str]) -> TrialSummary:
    """Return the summary of `trials`. `notes` holds sentences on the rows that were not read."""
    is_classified = trials.has_feedback & trials.has_response
    masks = {
        "studied": trials.has_feedback & ~trials.has_response,
        "choices with feedback": is_classified,
        "choices without feedback": trials.has_response & ~trials.has_feedback,
        "examples": trials.is_example,
    }
    counts = {kind: trials.count_by_participant(mask).tolist() for kind, mask in masks.items()}
    error_counts = trials.count_by_participant(trials.is_error).tolist()
    participants: dict[str, list[Any]] = {
        "participant": list(map(str, trials.participant_names)),
        **counts,
        "accuracy": [
            1 - error_count / count if count and not trials.options.is_design else None
            for error_count, count in zip(
                error_counts, counts["choices with feedback"], strict=True
            )
        ],
        "categories": [
            format_truncated_list(trials.list_categories(mask)) for mask in trials.has_category
        ],
    }
    features = [f"{c.name} ({': '.join(describe_column(c))})" for c in trials.space.columns]
    participant_count = len(trials.participant_names)
    sentences = [
        f"Read {trials.is_active.sum():,} trials of {participant_count:,} "
        f"participant{'s' * (participant_count != 1)}.",
        f"Features: {format_truncated_list(features)}.",
        *notes,
    ]
    if inactive_count := np.count_nonzero(~trials.is_active):
        sentences.append(
            f"Rows with a stimulus that neither teach nor are scored: {inactive_count:,}."
        )
    if trials.has_feedback[trials.is_active].all():
        sentences.append("Every trial taught its category.")
    sentences += list_hints(trials)
    return TrialSummary(sentences=sentences, participants=participants)


def format_trial_summary(summary: TrialSummary) -> str:
    """Return the summary as lines of text, with a line for each of the first participants."""
    columns = dict(summary["participants"])
    columns["accuracy"] = ["" if value is None else f"{value:.0%}" for value in columns["accuracy"]]
    cells = [
        [name, *map(str, values[:_MAX_PRINTED_PARTICIPANTS])]
        for name, values in columns.items()
        if any(values)
    ]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in cells]
    lines = ["  " + "  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    if (hidden_count := len(columns["participant"]) - _MAX_PRINTED_PARTICIPANTS) > 0:
        lines.append(f"  and {hidden_count:,} more, whom the report lists")
    return "\n".join([*summary["sentences"], *lines])
