"""The cohort summary and tables that every report includes."""

import pandas as pd

from cogsim.analysis.parts import Table
from cogsim.analysis.stats.intervals import select, split, summarise
from cogsim.analysis.words import cell_name, count, format_confidence_level, interval, listing
from cogsim.store.results import Results

_GROWTH_HEADINGS = {"n_hidden": "Hidden units", "epochs": "Epochs"}


def describe_cohort_outcomes(results: Results) -> str:
    """State how many subjects learnt their task, did not learn it, or failed with an error."""
    subjects, failure_count = results.subjects, len(results.failures)
    if subjects.empty:
        return (
            f"No subject finished ({failure_count:,} failed with an error), "
            "so nothing was analysed."
        )
    total_text = count(len(subjects), "subject")
    if "solved" not in subjects.columns:
        text = f"{total_text} ran."
    elif not len(unsolved := select(subjects, solved=False)):
        text = f"All {total_text} learnt their task."
        if len(subjects) == 1:
            text = "The one subject learnt its task."
    else:
        cell_phrases = [
            f"{len(rows):,} on {cell_name(cell)}" for cell, rows in split(unsolved, results.cells)
        ]
        text = (
            f"{len(unsolved):,} of {total_text} did not learn their task ({listing(cell_phrases)})."
        )
        if len(unsolved) == len(subjects):
            text = f"No subject learnt its task ({listing(cell_phrases)})."
        text += _describe_unsolved_subject_inclusion(results, unsolved)
    if failure_count:
        return f"{text} A further {failure_count:,} failed with an error, and are in no result."
    return f"{text} None failed with an error."


def _describe_unsolved_subject_inclusion(results: Results, unsolved_subjects: pd.DataFrame) -> str:
    """State whether `unsolved_subjects` were scored."""
    key_columns = [*results.cells, "subject"]
    if "scores" not in results.tables:
        return ""
    if (
        results.scores.empty
        or results.scores[key_columns].merge(unsolved_subjects[key_columns]).empty
    ):
        return " Subjects that did not learn were not scored."
    return " Subjects that did not learn were tested all the same, and are included."


def has_only_successful_subjects(results: Results) -> bool:
    """Return whether every subject ran without an error and learnt its task."""
    subjects = results.subjects
    return results.failures.empty and ("solved" not in subjects or bool(subjects["solved"].all()))


def build_cohort_table(results: Results) -> Table | None:
    """Tabulate subject counts, hidden units and epochs by cell."""
    subjects, alpha = results.subjects, results.spec["analysis"]["alpha"]
    if subjects.empty:
        return None
    growth_columns = [column for column in _GROWTH_HEADINGS if column in subjects.columns]
    data_rows, display_rows = [], []
    for cell, rows in split(subjects, results.cells):
        counts = {"subjects": len(rows)}
        if "solved" in rows.columns:
            counts["learnt"] = int(rows["solved"].sum())
        counts["failed"] = len(select(results.failures, **cell))
        data_rows.append(cell | counts)
        display_rows.append(
            {"Task": cell_name(cell)}
            | {key.title(): subject_count for key, subject_count in counts.items()}
        )
        for row in summarise(rows, growth_columns, alpha=alpha).to_dict("records"):
            data_rows[-1] |= {
                f"{row['measure']}_{key}": row[key] for key in ("mean", "low", "high")
            }
            display_rows[-1][_GROWTH_HEADINGS[row["measure"]]] = interval(
                row["mean"], row["low"], row["high"]
            )
    caption = "The cohort."
    if growth_columns:
        caption += (
            f" Means are over all subjects that ran, with "
            f"{format_confidence_level(alpha)} intervals."
        )
    return Table("cohort", caption, pd.DataFrame(data_rows), pd.DataFrame(display_rows))


def build_failure_table(results: Results) -> Table | None:
    """Tabulate the subjects that raised an error, with each cause."""
    if results.failures.empty:
        return None
    caption = "Subjects that failed with an error."
    return Table("failures", caption, results.failures, results.failures.astype(str))
