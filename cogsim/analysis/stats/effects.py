"""Paired effects, with tests of a difference, of equivalence and of impairment."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from cogsim.analysis.stats.intervals import (
    ColumnNames,
    build_row_mask,
    compute_subject_means,
    get_subject_key_columns,
    group_by_index_levels,
    select,
    summarize_subject_scores,
    to_column_list,
    validate_columns_exist,
)
from cogsim.analysis.stats.status import assign_statuses
from cogsim.analysis.words import format_number, p_value
from cogsim.core.errors import CogsimError, validate_integer

SHAM_FILTER = {"lesion": "none"}
CONDITION_COLUMNS = ("site", "lesion", "severity")
PRIMARY_MEASURES = {"learning": "accuracy", "imagining": "validity"}
"""The measures that decide a verdict, unless a run lacks them."""
DOWNSTREAM_SITES = ["generator", "pathway", "memory"]
"""The sites that cannot affect the learner, unless imagined items are replayed."""
LEARNING_MEASURES = (
    "accuracy",
    "accuracy_new",
    "confidence",
    "accuracy_noisy",
    "relearning_epochs",
    "relearning_units",
)
"""The built-in measures that do not use the generator."""
_UNPAIRED_ADVICE = "so there are no pairs; compare different subjects with unpaired_effects"


class TTest(NamedTuple):
    """A t statistic with its degrees of freedom and p value.

    >>> print(TTest(2.5, 9, 0.034))
    t(9) = 2.50, p = .034
    """

    t: float
    df: int
    p: float

    def __str__(self) -> str:
        return f"t({self.df}) = {format_number(self.t, 2)}, {p_value(self.p)}"


def paired_differences(
    frame: pd.DataFrame,
    measures: ColumnNames,
    conditions: ColumnNames = CONDITION_COLUMNS,
    baseline: Mapping[str, Any] = SHAM_FILTER,
    by: ColumnNames = (),
) -> pd.DataFrame:
    """Subtract each subject's `baseline` score from its score in each other condition.

    Parameters
    ----------
    frame : DataFrame
        Scores, with a `subject` column. If it has a `task` column, each task has subjects of its
        own.
    measures : str or sequence of str
        The columns that hold the scores.
    conditions : str or sequence of str, optional
        The columns that name a condition.
    baseline : mapping, optional
        The values that mark the baseline's rows. By default they are sham's.
    by : str or sequence of str, optional
        The columns that name a group.

    Returns
    -------
    DataFrame
        A row for each subject and condition, with a column for each measure.

    Examples
    --------
    >>> frame = pd.DataFrame({"subject": 1, "lesion": ["none", "cut"], "validity": [1.0, 0.75]})
    >>> paired_differences(frame, "validity", "lesion")
      lesion  subject  validity
    0    cut        1     -0.25
    """
    scores, sham = _align_scores_with_baseline(
        frame, to_column_list(measures), to_column_list(conditions), baseline, to_column_list(by)
    )
    return (scores - sham).reset_index()


def _align_scores_with_baseline(
    frame: pd.DataFrame,
    measures: list[str],
    conditions: list[str],
    baseline: Mapping[str, Any],
    by: list[str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each subject's scores and row-aligned baselines, each NaN wherever the other is."""
    if "group" in frame and ("group" in baseline or not set(baseline) <= set(frame)):
        raise CogsimError(f"each group has subjects of its own, {_UNPAIRED_ADVICE}")
    validate_columns_exist(frame, baseline)
    frame = frame.reset_index(drop=True)
    baseline_rows = select(frame, **baseline)
    if baseline_rows.empty and not frame.empty:
        raise CogsimError(
            f"no row is in the baseline, {dict(baseline)}; "
            "set baseline to values that occur in the table"
        )
    scores = compute_subject_means(frame.drop(baseline_rows.index), measures, [*by, *conditions])
    baseline_scores = compute_subject_means(baseline_rows, measures, by)
    condition_levels = [
        key for key in conditions if key not in (*by, *get_subject_key_columns(frame))
    ]
    keys = scores.index.droplevel(condition_levels)
    if keys.nlevels > 1:
        keys = keys.reorder_levels(baseline_scores.index.names)
    condition_subjects = frame["subject"].drop(baseline_rows.index)
    if len(condition_subjects) and not condition_subjects.isin(baseline_rows["subject"]).any():
        raise CogsimError(
            f"no subject is in both the baseline and another condition, {_UNPAIRED_ADVICE}"
        )
    baseline_scores = baseline_scores.reindex(keys).set_axis(scores.index)
    paired_mask = scores.notna() & baseline_scores.notna()
    return scores.where(paired_mask), baseline_scores.where(paired_mask)


def paired_effects(
    frame: pd.DataFrame,
    measures: ColumnNames,
    conditions: ColumnNames = CONDITION_COLUMNS,
    baseline: Mapping[str, Any] = SHAM_FILTER,
    by: ColumnNames = (),
    *,
    margin: float | None = 0.05,
    alpha: float = 0.05,
    lower_is_better: ColumnNames = (),
    without_a_judge: Mapping[str, Any] | None = None,
    primary: ColumnNames = (PRIMARY_MEASURES["learning"], PRIMARY_MEASURES["imagining"]),
    learning: ColumnNames = LEARNING_MEASURES,
) -> pd.DataFrame:
    """Test within-subject changes from `baseline`, with a row for each group, condition and
    measure.

    `mean`, `low` and `high` are of the change. `p` tests it against zero, `p_equivalent` is the
    larger of two one-sided tests against the margin, and `p_impaired` tests for a loss beyond
    the margin. Each has a Holm-adjusted column. `p_contrary` repeats the test against the margin
    with one more subject, who goes against the result. `status` is "impaired", "spared",
    "improved" or "undecided". For a measure that runs outside 0 to 1, the margin is a fraction of
    the baseline's mean.

    Parameters
    ----------
    frame : DataFrame
        Scores, with a `subject` column. If it has a `task` column, each task has subjects of its
        own.
    measures : str or sequence of str
        The columns that hold the scores.
    conditions : str or sequence of str, optional
        The columns that name a condition.
    baseline : mapping, optional
        The values that mark the baseline's rows. By default they are sham's.
    by : str or sequence of str, optional
        The columns that name a group.
    margin : float or None, default 0.05
        The largest change that counts as sparing. With None, changes are tested only against zero,
        and the status is "more", "less" or "undecided".
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.
    lower_is_better : str or sequence of str, optional
        The measures that are costs, such as epochs.
    without_a_judge : mapping, optional
        Values that `select` would use to pick the rows that rest on a judge near chance, such as
        {"task": "wine", "measure": "validity"}. They are not tested, and their status is "judge
        near chance".
    primary : str or sequence of str, default ("accuracy", "validity")
        The measures that decide verdicts. With a margin they are one family for Holm's
        correction, and the other measures are another.
    learning : str or sequence of str, optional
        The measures of learning, by default the built-in ones. Where `site` is "generator",
        "pathway" or "memory", and `frame` has no column `replay`, a lesion cannot reach them.
        They are then spared by construction, provided that no score changed.

    Returns
    -------
    DataFrame
        The columns of `summarise` for the change, the means `baseline` and `score`, the tests,
        `status`, `identical` (no subject's score changed), `by_construction` and `note` (why there
        is no t test).

    Examples
    --------
    >>> frame = pd.DataFrame({"subject": [1, 2, 3] * 2, "lesion": ["none"] * 3 + ["cut"] * 3})
    >>> frame["validity"], frame["accuracy"] = [0.9, 1.0, 0.95, 0.5, 0.55, 0.45], 1.0
    >>> paired_effects(frame, ["validity", "accuracy"], "lesion")[["mean", "status", "note"]]
       mean     status                        note
    0 -0.45   impaired...
    1  0.00  undecided  identical in every subject
    """
    measures, by, conditions = (
        to_column_list(measures),
        to_column_list(by),
        to_column_list(conditions),
    )
    scores, sham = _align_scores_with_baseline(frame, measures, conditions, baseline, by)
    group_columns = to_column_list([*by, *conditions])
    table = summarize_subject_scores(scores - sham, group_columns, alpha)
    for column, values in (("score", scores), ("baseline", sham)):
        means = group_by_index_levels(values, group_columns).mean().to_numpy(float).ravel()
        table.insert(len(group_columns) + 2, column, means)
    if margin is not None:
        validate_margin(margin)
    scale = compute_margin_scales(table, frame)
    by_construction = np.zeros(len(table), bool)
    if "site" in group_columns and "replay" not in frame:
        # A changed score means that a user's lesion or measure does not match its declaration.
        unchanged_mask = (table["mean"] == 0) & ~(table["sd"] > 0)
        by_construction = (
            build_row_mask(table, site=DOWNSTREAM_SITES, measure=to_column_list(learning))
            & unchanged_mask
        )
    tests = assign_statuses(
        table,
        margin=None if margin is None else margin * scale,
        scale=scale,
        higher_is_better=~table["measure"].isin(to_column_list(lower_is_better)),
        judged=~build_row_mask(table, **without_a_judge) if without_a_judge else True,
        by_construction=by_construction,
        primary=margin is None or table["measure"].isin(to_column_list(primary)),
        alpha=alpha,
    )
    table = table.assign(**tests, by_construction=by_construction)
    return table[table["n"] > 0].reset_index(drop=True)


def compute_margin_scales(effects: pd.DataFrame, scores: pd.DataFrame) -> np.ndarray:
    """Return the unit of each effect's margin: 1, or its baseline if scores fall outside 0 to 1.

    `effects` has the columns `measure` and `baseline`, and `scores` a column for each measure.
    """
    unbounded_measures = find_measures_outside_unit_range(scores, list(effects["measure"].unique()))
    # A baseline of 0 gets a tiny positive scale, so that any change exceeds the margin.
    return np.where(
        effects["measure"].isin(unbounded_measures), effects["baseline"].abs().clip(1e-12), 1.0
    )


def find_measures_outside_unit_range(scores: pd.DataFrame, measures: list[str]) -> list[str]:
    return [
        measure for measure in measures if ((scores[measure] < 0) | (scores[measure] > 1)).any()
    ]


def equivalence_test(
    first: tuple[float, float, int], second: tuple[float, float, int], margin: float
) -> TTest:
    """Run two one-sided tests of equivalence between independent groups, with pooled variance.

    It returns the weaker test. A small p says that the means are within `margin` of each other.

    Parameters
    ----------
    first : (float, float, int)
        One group's mean, sd and size.
    second : (float, float, int)
        The other group's.
    margin : float
        The largest difference that counts as none, in the scores' units.

    Returns
    -------
    TTest
        With `t`, `df` and `p`.

    Examples
    --------
    >>> round(equivalence_test((5.25, 0.95, 95), (5.22, 0.83, 89), margin=0.384).p, 3)
    0.004
    """
    validate_margin(margin)
    (mean_a, sd_a, n_a), (mean_b, sd_b, n_b) = first, second
    df = validate_integer("n", n_a, 2, 10**9) + validate_integer("n", n_b, 2, 10**9) - 2
    if not np.isfinite([*first, *second]).all() or min(sd_a, sd_b) < 0 or sd_a == sd_b == 0:
        raise CogsimError(
            f"each group needs a finite mean and sd, with no sd below 0 and one above 0, "
            f"not first={first!r} and second={second!r}"
        )
    se = np.sqrt(((n_a - 1) * sd_a**2 + (n_b - 1) * sd_b**2) / df * (1 / n_a + 1 / n_b))
    t = float((abs(mean_a - mean_b) - margin) / se)
    return TTest(t if mean_a >= mean_b else -t, df, float(stdtr(df, t)))


def validate_margin(margin: float) -> None:
    if not 0 <= margin < np.inf:
        raise CogsimError(f"margin must be a number from 0 up, not {margin!r}")
