"""Load, parse and validate a table of trials."""

from typing import Any

import numpy as np

from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.keywords import convert_to_list
from cogsim.tables.table import RawTable
from cogsim.tables.trials import (
    accuracy_checks,
    category_checks,
    order_checks,
    participant_checks,
    screen_checks,
)
from cogsim.tables.trials.canonical import TrialTable
from cogsim.tables.trials.categories import CategoryEncoder
from cogsim.tables.trials.columns import resolve_role_columns
from cogsim.tables.trials.features import parse_features
from cogsim.tables.trials.feedback_checks import validate_feedback_filter
from cogsim.tables.trials.loading import load_trial_files
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.ordering import compute_row_order
from cogsim.tables.trials.participants import fill_down_participant_names, identify_participants
from cogsim.tables.trials.rows import (
    find_non_trial_rows,
    find_rows_without_stimulus,
    get_declared_categories,
    read_raw_outcomes,
)
from cogsim.tables.trials.stimuli import join_stimuli
from cogsim.tables.trials.summary import TrialSummary, summarize_trials
from cogsim.tables.trials.values import evaluate_row_filter


def read_trial_table(source: Any, options: TrialOptions) -> tuple[TrialTable, TrialSummary]:
    """Return the validated trials in `source`, and a summary of how they were interpreted."""
    notes: list[str] = []
    trials, declarations = _build_trial_table(
        join_stimuli(load_trial_files(source, options, notes), options), options, notes
    )
    screen_checks.validate_row_kinds(trials)
    participant_checks.validate_scored_trials(trials)
    screen_checks.validate_one_row_per_trial(trials)
    order_checks.validate_trial_order(trials, declarations)
    accuracy_checks.validate_feedback_is_category(trials)
    category_checks.validate_inferred_categories(trials)
    return trials, summarize_trials(trials, notes)


def _build_trial_table(
    table: RawTable, options: TrialOptions, notes: list[str]
) -> tuple[TrialTable, ColumnDeclarations]:
    """Apply `options` to `table`. `notes` receives the counts of rows that were left out."""
    columns = resolve_role_columns(table, options)
    declarations = ColumnDeclarations.from_keywords(
        table,
        categorical=options.categorical,
        missing=options.missing,
        ranges=options.ranges,
        steps=options.steps,
        levels=options.levels,
        decimal=options.decimal,
    )
    table = fill_down_participant_names(table, columns)
    is_included = evaluate_row_filter(table, "include", options.include)
    table = table.take_rows(is_included)

    raw_outcomes = read_raw_outcomes(table, columns, options, declarations)
    has_no_stimulus = find_rows_without_stimulus(table, columns, declarations)
    is_trial = ~find_non_trial_rows(raw_outcomes, has_no_stimulus)
    if not is_trial.any():
        raise table.build_error("no row has a stimulus", columns.features[0], 0)
    table = table.take_rows(is_trial)

    participants = identify_participants(table, columns, options, declarations)
    order_columns = table.find_columns(convert_to_list(options.order or None))
    order = compute_row_order(table, participants.indices, order_columns, declarations)
    table, rows = table.take_rows(order), np.flatnonzero(is_trial)[order]
    participants = participants._replace(indices=participants.indices[order])
    raw_outcomes = raw_outcomes.take_rows(rows)

    is_example = ~raw_outcomes.asked.is_blank
    space, stimuli = parse_features(
        table, columns, options, declarations, is_example, has_no_stimulus[rows]
    )
    if get_declared_categories(options, columns, declarations) is None:
        validate_feedback_filter(table, options, participants, raw_outcomes)
    outcomes = CategoryEncoder(
        table, columns, options, declarations, participants, raw_outcomes
    ).encode_outcomes()
    for description, mask in (
        ("Rows left out by `include`", ~is_included),
        ("Rows skipped, with no stimulus or feedback", ~is_trial),
        ("Timeouts, which are not scored", raw_outcomes.is_timeout),
    ):
        if mask.any():
            notes.append(f"{description}: {mask.sum():,}.")
    trials = TrialTable(
        table,
        columns,
        options,
        participants.names,
        participants.indices,
        space,
        stimuli,
        **outcomes._asdict(),
    )
    return trials, declarations
