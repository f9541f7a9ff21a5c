"""Conversion of a table with a row for each trial to each participant's `ParticipantTrials`."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any, Literal

import numpy as np

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.user_warnings import warn_at_caller
from cogsim.fitting.prediction_columns import SourceColumns, list_reserved_column_names
from cogsim.fitting.trials import BLANK, ParticipantTrials
from cogsim.tables.declarations import Levels, Names, Ranges, Steps
from cogsim.tables.table import TableWarning
from cogsim.tables.trials.canonical import TrialTable
from cogsim.tables.trials.loading import get_dataset_name
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.reader import read_trial_table
from cogsim.tables.trials.source_columns import extract_source_columns
from cogsim.tables.trials.summary import TrialSummary, format_trial_summary


@dataclass(frozen=True)
class TrialDataset:
    """All participants' trials, with the source table's metadata that a run stores."""

    name: str
    participants: Sequence[ParticipantTrials]
    source_columns: Sequence[SourceColumns] = ()
    """For each participant, the user's own columns, with a value for each trial."""
    summary: TrialSummary | None = None


def read_trials(
    table: Any,
    features: Names,
    *,
    participant: Names | None = "participant",
    order: Names | Literal[False] | None = None,
    include: Mapping[str, Any] | None = None,
    feedback: str | None = "feedback",
    feedback_if: Mapping[str, Any] | None = None,
    correct: str | None = None,
    response: Names | None = "response",
    response_map: Mapping[Any, Any] | None = None,
    timeout_codes: Iterable[Any] | None = None,
    asked: str | None = "asked",
    stimuli: Any = None,
    categories: Sequence[Any] | None = None,
    repeats: bool = True,
    categorical: Names = (),
    missing: Iterable[Any] = (),
    ranges: Ranges | None = None,
    steps: Steps | None = None,
    levels: Levels | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> list[ParticipantTrials]:
    """Read each participant's trials, check them, and print a summary to standard error.

    Parameters
    ----------
    table : path, list of paths, or DataFrame
        A CSV, TSV, JSON or workbook file, which if text may end in `.gz`, or a directory of them.
    features : list of str
        The columns that describe the stimulus. Integers form a grid over their range.
    participant : str, list of str, or None
        The columns that together name a participant. With None, all trials are one participant's.
        If the default column is absent, each file is a participant, named by its stem.
    order : str, list of str, or False, optional
        The columns by which each participant's rows are sorted. By default the file's order is
        used, and checked against any column such as `trial`. False uses it without that check.
    include : dict of str to list, optional
        Read only the rows that have one of these values in each of these columns.
    feedback : str or None
        The column of the category that was taught. Under its default name it may be absent.
    feedback_if : dict of str to list, optional
        Only the rows that have these values showed their feedback.
    correct : str, optional
        In place of `feedback`, the column that says whether the response was right. With two
        categories, it and the response give the category.
    response : str, list of str, or None
        The column of the category that was chosen, or several of which one is filled in each row.
    response_map : dict, optional
        The category that each response, such as a key, stands for.
    timeout_codes : list, optional
        The responses that stand for no response. Such a trial still teaches, and is not scored.
    asked : str or None
        The column of the category of which the participant was asked to make an example.
    stimuli : path or DataFrame, optional
        A table of features with a row for each stimulus, joined on the one column that it shares
        with `table`.
    categories : list, optional
        Every participant's categories, in order. By default, each participant has those that they
        were taught or asked for.
    repeats : bool, default True
        Whether a participant could make the same example of a category twice.
    categorical : list of str
        Features whose values are names, even if they look like numbers.
    missing : list
        Codes that stand for a blank cell, in the features and in the columns of categories.
    ranges : dict of str to (low, high), optional
        The valid range of each of these features.
    steps : dict of str to float, optional
        The distance between the valid values of each of these features.
    levels : dict of str to list, optional
        All the values of each of these columns, in order.
    sheet : str, optional
        The workbook's sheet.
    decimal : {".", ","}, optional
        The decimal mark, where the cells leave it ambiguous.
    encoding : str, default "utf-8-sig"
        The encoding of a text file.

    Returns
    -------
    list of ParticipantTrials
        In order of first appearance.

    Examples
    --------
    >>> import pandas as pd
    >>> trials = pd.DataFrame(
    ...     {"size": [1, 4, 2], "feedback": ["a", "b", None], "key": [None, "f", "f"]}
    ... )
    >>> keys = {"f": "a", "j": "b"}
    >>> read_trials(trials, ["size"], participant=None, response="key", response_map=keys)
    [<Participant 1: 3 trials, with 2 choices and 0 examples>]
    """
    keywords = {name: value for name, value in locals().items() if name in _KEYWORD_DEFAULTS}
    return list(read_trial_dataset(table, features, keywords).participants)


_KEYWORD_DEFAULTS = {
    name: parameter.default
    for name, parameter in signature(read_trials).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY
}


def read_trial_dataset(
    table: Any, features: Names, keywords: Mapping[str, Any], is_design: bool = False
) -> TrialDataset:
    """Read `table` with the `keywords` of `read_trials`, and print a summary to standard error.

    With `is_design`, responses and examples are placeholders, and are not used to check the table.
    """
    for name in keywords:
        if name not in _KEYWORD_DEFAULTS:
            raise build_unknown_name_error(
                "keyword for reading the table:", name, _KEYWORD_DEFAULTS
            )
    options = TrialOptions(
        features=features, is_design=is_design, **_KEYWORD_DEFAULTS | dict(keywords)
    )
    trials, summary = read_trial_table(table, options)
    if not options.repeats and not trials.space.discrete_mask.all():
        raise CogsimError(
            "repeats=False is valid only if the features form a grid. Give `steps` for each "
            "continuous feature, or allow repeats."
        )
    columns = extract_source_columns(
        trials, list_reserved_column_names(trials.space, trials.categories)
    )
    participants, source_columns = [], []
    for name, rows in trials.iterate_participants():
        participants.append(_build_participant_trials(trials, name, rows))
        source_columns.append({key: values[rows] for key, values in columns.items()})
    for notice in dict.fromkeys(trials.table.notices):
        warn_at_caller(f"{trials.table.source_name}: {notice}", TableWarning)
    print(format_trial_summary(summary), file=sys.stderr)
    return TrialDataset(get_dataset_name(table), participants, source_columns, summary)


def _build_participant_trials(
    trials: TrialTable, participant_name: Any, rows: slice
) -> ParticipantTrials:
    """Return the trials in `rows`, with indices into the participant's own categories."""
    has_category = trials.has_category[trials.participant_indices[rows.start]]
    # BLANK selects the last entry.
    participant_category_indices = np.append(has_category.cumsum() - 1, BLANK)
    participant = ParticipantTrials(
        participant_name,
        trials.space,
        tuple(trials.categories[index] for index in np.flatnonzero(has_category)),
        trials.stimuli[rows],
        participant_category_indices[trials.feedback[rows]],
        participant_category_indices[trials.response[rows]],
        participant_category_indices[trials.asked[rows]],
        trials.options.repeats,
    )
    for index in () if participant.repeats else participant.examples:
        if not participant.allowed(index)[participant.cells[index]]:
            cause = (
                f"participant {participant_name!r} has made this example before, but repeats are "
                "forbidden"
            )
            raise trials.table.build_error(cause, row_index=rows.start + index)
    return participant
