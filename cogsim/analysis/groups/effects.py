"""Between-subject differences, with the same statuses as paired effects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cogsim.analysis.stats.effects import PRIMARY_MEASURES, compute_margin_scales, validate_margin
from cogsim.analysis.stats.intervals import (
    ColumnNames,
    build_row_mask,
    compute_subject_means,
    select,
    summarize_subject_scores,
    to_column_list,
)
from cogsim.analysis.stats.status import (
    SampleStatistics,
    assign_statuses,
    compute_standard_error_and_df,
)
from cogsim.core.errors import build_unknown_name_error


def unpaired_effects(
    frame: pd.DataFrame,
    measures: ColumnNames,
    groups: str = "group",
    controls: Any = "controls",
    by: ColumnNames = (),
    *,
    margin: float = 0.05,
    alpha: float = 0.05,
    lower_is_better: ColumnNames = (),
    without_a_judge: Mapping[str, Any] | None = None,
    primary: ColumnNames = (PRIMARY_MEASURES["learning"], PRIMARY_MEASURES["imagining"]),
    by_construction: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Compare each group's mean with the controls' by Welch's test, with a row for each measure.

    The tests and the statuses are those of `paired_effects`, and `verdicts` takes the result.

    Parameters
    ----------
    frame : DataFrame
        Scores, with a `subject` column. Each group has subjects of its own.
    measures : str or sequence of str
        The columns that hold the scores.
    groups : str, default "group"
        The column that names each subject's group.
    controls : object, default "controls"
        The group that the others are compared with.
    by : str or sequence of str, optional
        Columns, such as `task`, within whose values the groups are compared.
    margin : float, default 0.05
        The largest difference that counts as sparing, as a fraction of the measure's scale.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.
    lower_is_better : str or sequence of str, optional
        The measures that are costs, such as epochs.
    without_a_judge : mapping, optional
        Keywords of `select` for the rows scored by a judge near chance, which are not tested.
    primary : str or sequence of str, default ("accuracy", "validity")
        The measures that decide verdicts. They are one family for Holm's correction.
    by_construction : DataFrame, optional
        The comparisons in which the design rules out any difference, as rows of `by`, `groups`
        and `measure`. They are spared with no test.

    Returns
    -------
    DataFrame
        The group's `n`, `score` and `sd`; the controls' `n_baseline`, `baseline` and
        `sd_baseline`; the difference `mean`, from `low` to `high`, on `df` degrees of freedom;
        the tests; and `status`.

    Examples
    --------
    >>> frame = pd.DataFrame({"group": ["controls"] * 8 + ["patients"] * 6, "subject": range(14)})
    >>> frame["validity"] = [0.9, 1.0] * 4 + [0.4, 0.5] * 3
    >>> unpaired_effects(frame, "validity")[["group", "n", "n_baseline", "mean", "status"]]
          group  n  n_baseline  mean    status
    0  patients  6           8  -0.5  impaired
    """
    measures, by = to_column_list(measures), to_column_list(by)
    validate_margin(margin)
    means = summarize_subject_scores(
        compute_subject_means(frame, measures, [*by, groups]), [*by, groups], alpha
    )
    if controls not in set(means[groups]):
        raise build_unknown_name_error("control group", controls, means[groups].unique())
    baseline = select(means, **{groups: controls})[[*by, "measure", "n", "mean", "sd"]]
    baseline.columns = [*by, "measure", "n_baseline", "baseline", "sd_baseline"]
    table = means[means[groups] != controls].drop(columns=["low", "high"])
    table = table.rename(columns={"mean": "score"}).merge(baseline, on=[*by, "measure"])
    table = table[(table["n"] > 0) & (table["n_baseline"] > 0)].reset_index(drop=True)

    group = SampleStatistics(*(table[key].to_numpy(float) for key in ("n", "score", "sd")))
    control = SampleStatistics(
        *(table[key].to_numpy(float) for key in ("n_baseline", "baseline", "sd_baseline"))
    )
    estimates = compute_welch_difference(group, control, alpha)
    table = table.assign(**{key: estimates[key] for key in ("mean", "low", "high", "df")})
    table["scale"] = compute_margin_scales(table, frame)
    table["by_construction"] = False
    if by_construction is not None:
        keys = pd.MultiIndex.from_frame(table[[*by, groups, "measure"]])
        table["by_construction"] = keys.isin(pd.MultiIndex.from_frame(by_construction[keys.names]))
    tests = assign_statuses(
        table,
        margin=margin * table["scale"].to_numpy(),
        scale=table["scale"].to_numpy(),
        higher_is_better=~table["measure"].isin(to_column_list(lower_is_better)),
        judged=~build_row_mask(table, **without_a_judge) if without_a_judge else True,
        by_construction=table["by_construction"],
        primary=table["measure"].isin(to_column_list(primary)),
        alpha=alpha,
    )
    return table.assign(**tests)


def compute_welch_difference(
    group: SampleStatistics, controls: SampleStatistics, alpha: float
) -> dict[str, np.ndarray]:
    """Compute differences of means with Welch's intervals, as the input of `assign_statuses`.

    All arrays have shape (rows,). Intervals cover 1 - `alpha`, and are NaN where no score varies.
    """
    standard_error, df = compute_standard_error_and_df(group, controls)
    mean, half_width = group.mean - controls.mean, stdtrit(df, 1 - alpha / 2) * standard_error
    return {
        "n": group.n,
        "sd": group.sd,
        "n_baseline": controls.n,
        "sd_baseline": controls.sd,
        "mean": mean,
        "low": mean - half_width,
        "high": mean + half_width,
        "df": df,
    }
