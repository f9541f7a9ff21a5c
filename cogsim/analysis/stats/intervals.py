"""Means with intervals over subjects. An interval over raw rows would be far too narrow."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from scipy.special import stdtrit

from cogsim.core.errors import CogsimError, build_unknown_name_error

ColumnNames = str | Sequence[str]


def summarise(
    frame: pd.DataFrame, measures: ColumnNames, by: ColumnNames = (), *, alpha: float = 0.05
) -> pd.DataFrame:
    """Compute `n` subjects, `mean`, `sd` and an interval, `low` to `high`, per group and measure.

    A subject's rows within a group are averaged first. Missing scores do not count towards `n`.
    One subject has no interval, and identical scores have one of no width. The interval is a t
    interval, or Clopper and Pearson's exact one where each subject gives one yes or no.

    Parameters
    ----------
    frame : DataFrame
        Scores, with a `subject` column. If it has a `task` column, each task has subjects of its
        own.
    measures : str or sequence of str
        The columns that hold the scores.
    by : str or sequence of str, optional
        The columns that name a group.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.

    Returns
    -------
    DataFrame
        The columns `by`, then `measure`, `n`, `mean`, `sd`, `low` and `high`.

    Examples
    --------
    >>> frame = pd.DataFrame({"subject": [1, 1, 2, 3], "accuracy": [0.7, 0.9, 0.9, 1.0]})
    >>> summarise(frame, "accuracy").round(2)
        measure  n  mean   sd   low  high
    0  accuracy  3   0.9  0.1  0.65  1.15
    """
    by, measures = to_column_list(by), to_column_list(measures)
    summary = summarize_subject_scores(compute_subject_means(frame, measures, by), by, alpha)
    # A t interval on a proportion can leave 0 to 1, and has zero width if all subjects agree.
    boolean_measures = [name for name in measures if is_bool_dtype(frame[name])]
    exact_mask = summary["measure"].isin(boolean_measures) & (summary["n"] > 1)
    if (
        exact_mask.any()
        and not frame.duplicated(to_column_list([*by, *get_subject_key_columns(frame)])).any()
    ):
        summary.loc[exact_mask, ["low", "high"]] = [
            _compute_binomial_interval(round(fraction * n), n, alpha)
            for fraction, n in zip(
                summary["mean"][exact_mask], summary["n"][exact_mask], strict=True
            )
        ]
    return summary


@lru_cache(maxsize=4096)
def _compute_binomial_interval(
    success_count: int, trial_count: int, alpha: float
) -> tuple[float, float]:
    from scipy.stats import binomtest  # Slow to import, and most reports do not need it.

    return tuple(binomtest(success_count, trial_count).proportion_ci(1 - alpha))


def to_column_list(columns: ColumnNames) -> list[str]:
    """Convert one column name, or several, to a list without duplicates."""
    return [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))


def validate_columns_exist(frame: pd.DataFrame, columns: Iterable[str]) -> None:
    for column in columns:
        if column not in frame.columns:
            raise build_unknown_name_error("column", column, frame.columns)


def validate_probability(parameter_name: str, value: float) -> None:
    """Raise `CogsimError` unless `value` is strictly between 0 and 1."""
    if not 0 < value < 1:
        raise CogsimError(f"{parameter_name} must be between 0 and 1, not {value!r}")


def get_subject_key_columns(frame: pd.DataFrame) -> list[str]:
    """Return the columns that identify a subject. Numbers restart in each task and group."""
    return [*(key for key in ("task", "group") if key in frame.columns), "subject"]


def compute_subject_means(
    frame: pd.DataFrame, measures: list[str], group_columns: list[str]
) -> pd.DataFrame:
    """Compute each subject's mean scores, indexed by group and subject in order of appearance."""
    key_columns = to_column_list([*group_columns, *get_subject_key_columns(frame)])
    validate_columns_exist(frame, [*key_columns, *measures])
    for measure in measures:
        if len(frame) and not is_numeric_dtype(frame[measure]):
            raise CogsimError(
                f"column {measure!r} does not hold numbers: its type is {frame[measure].dtype}"
            )
    scores = frame[measures].astype(float)
    scores = scores.where(np.isfinite(scores))
    return group_in_order(scores, [frame[key] for key in key_columns]).mean()


def group_in_order(frame: pd.DataFrame, keys: Any) -> Any:
    """Group `frame` in order of appearance, keeping NaN keys and omitting unobserved categories."""
    return frame.groupby(keys, sort=False, observed=True, dropna=False)


def group_by_index_levels(frame: pd.DataFrame, levels: list[str]) -> Any:
    """Apply `group_in_order` to index `levels`, even if a column has the same name as one."""
    keys = [frame.index.get_level_values(level) for level in levels]
    return group_in_order(frame, keys or np.zeros(len(frame)))


def summarize_subject_scores(
    scores: pd.DataFrame, group_levels: list[str], alpha: float
) -> pd.DataFrame:
    """Compute means and t intervals from `scores`, which has one row per subject."""
    validate_probability("alpha", alpha)
    groups = group_by_index_levels(scores, group_levels)
    counts = groups.count()
    n = counts.to_numpy(int).ravel()
    mean, sd = (statistic.to_numpy(float).ravel() for statistic in (groups.mean(), groups.std()))
    # Treat an sd at the level of rounding error as zero.
    sd = np.where(sd <= 1e-12 * np.abs(mean), 0.0, sd)
    half_width = stdtrit(n - 1, 1 - alpha / 2) * sd / np.sqrt(np.maximum(n, 1))
    keys = counts.index.repeat(scores.shape[1]).to_frame(index=False)[group_levels]
    measure = list(scores.columns) * len(counts)
    return keys.assign(
        measure=measure, n=n, mean=mean, sd=sd, low=mean - half_width, high=mean + half_width
    )


def select(frame: pd.DataFrame, /, **values: Any) -> pd.DataFrame:
    """Select the rows of `frame` that have `values`. A list matches any of its members.

    Parameters
    ----------
    frame : DataFrame
        Any table.
    **values
        The value that each column must have, or a list of those that it may have.

    Returns
    -------
    DataFrame
        The rows, in their order.

    Examples
    --------
    >>> frame = pd.DataFrame({"task": ["xor", "iris"], "units": [5, 2]})
    >>> select(frame, task="iris").units.item()
    2
    """
    return frame[build_row_mask(frame, **values)]


def build_row_mask(frame: pd.DataFrame, /, **values: Any) -> np.ndarray:
    """Return the Boolean mask of the rows that `select` would keep."""
    validate_columns_exist(frame, values)
    row_mask = np.ones(len(frame), bool)
    for column, value in values.items():
        column_mask = (
            frame[column].isin(value) if isinstance(value, list) else frame[column] == value
        )
        row_mask &= column_mask.to_numpy(bool, na_value=False)
    return row_mask


def split(frame: pd.DataFrame, by: ColumnNames) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    """Split `frame` by the columns `by` into (values, rows) pairs, in order of appearance.

    Parameters
    ----------
    frame : DataFrame
        Any table.
    by : str or sequence of str
        The columns that name a group.

    Returns
    -------
    list of (dict, DataFrame)
        The values and the rows of each group.

    Examples
    --------
    >>> [cell for cell, rows in split(pd.DataFrame({"task": ["xor", "iris", "xor"]}), "task")]
    [{'task': 'xor'}, {'task': 'iris'}]
    """
    validate_columns_exist(frame, by := to_column_list(by))
    if not by:
        return [({}, frame)]
    return [(dict(zip(by, key, strict=True)), rows) for key, rows in group_in_order(frame, by)]
