"""The rule that assigns a status to an estimate. Every claim in a report derives from it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import comb, stdtr

IMPAIRED, SPARED, IMPROVED = "impaired", "spared", "improved"
"""The statuses of a change that is tested against a margin."""
MORE, LESS = "more", "less"
"""The statuses of an estimate that is tested only against a null value."""
UNDECIDED = "undecided"
NO_JUDGE = "judge near chance"
"""The status of a measure that the judge scores, on a task where the judge cannot be trusted."""
NOTHING_TO_REMOVE = "nothing to remove"
"""The status of a loss of hidden units in subjects that had none."""
NOT_TESTED = [NO_JUDGE, NOTHING_TO_REMOVE]
NOT_IMPAIRED = [SPARED, IMPROVED]
FAILURE_LOSS_FRACTION = 1 / 3
"""The fraction of a measure's scale that a failing subject is assumed to lose.

It approximates the loss from removing a necessary unit. `benchmarks.calibration` checks it.
"""


class SampleStatistics(NamedTuple):
    """The size, mean and sd of several samples of scores, each an array of shape (rows,)."""

    n: np.ndarray
    mean: np.ndarray
    sd: np.ndarray

    def with_added_score(self, score: Any) -> SampleStatistics:
        """Return the statistics after adding `score` to each sample."""
        n, deviation = self.n + 1, score - self.mean
        variance = (self.n - 1) * self.sd**2 / np.maximum(self.n, 1) + deviation**2 / n
        return SampleStatistics(n, self.mean + deviation / n, np.sqrt(variance))


def compute_standard_error_and_df(
    group: SampleStatistics, controls: SampleStatistics | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the standard error of a mean, or Welch's of its difference from `controls`, and df.

    Both are NaN where no score varies.
    """
    samples = [group] if controls is None else [group, controls]
    sizes = np.array([np.where(sample.n > 1, sample.n, np.nan) for sample in samples])
    variances = np.array([sample.sd**2 for sample in samples]) / sizes
    total_variance = np.where(variances.sum(axis=0) > 0, variances.sum(axis=0), np.nan)
    return np.sqrt(total_variance), 1 / ((variances / total_variance) ** 2 / (sizes - 1)).sum(
        axis=0
    )


def holm(p: ArrayLike) -> np.ndarray:
    """Apply Holm's correction to `p`. A missing value stays missing, and is not counted as a test.

    Parameters
    ----------
    p : array_like of shape (tests,)
        One family of p values.

    Returns
    -------
    ndarray of shape (tests,)
        In the order given.

    Examples
    --------
    >>> holm([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    adjusted = np.array(p, float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    stepped = np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1))
    adjusted[order] = np.minimum(stepped, 1)
    return adjusted


def assign_statuses(
    estimates: Any,
    *,
    null: float = 0.0,
    margin: Any = None,
    scale: Any = 1.0,
    higher_is_better: Any = True,
    judged: Any = True,
    by_construction: Any = False,
    primary: Any = True,
    adjust: bool = True,
    alpha: float = 0.05,
) -> dict[str, np.ndarray]:
    """Test paired or unpaired `estimates`, and assign a status to each.

    With a `margin`, the status is "impaired", "spared", "improved" or "undecided". Without one it
    is "more", "less" or "undecided", relative to `null`.

    Scores are at ceiling with rare large failures, which a small cohort may not sample. A status
    against a margin must therefore pass two t tests: the usual one, with Holm's correction, and the
    same one with a contrary subject added. Against sparing, that subject loses
    `FAILURE_LOSS_FRACTION` of the scale. Against impairment it is unharmed, and a control group
    gains a subject that fails.

    `estimates` has the columns `n`, `mean`, `sd`, `low` and `high` of `summarise`, with intervals
    computed at `alpha`. For Welch's test it also has the controls' `n_baseline` and `sd_baseline`;
    `n` and `sd` are then the other group's, and `mean` is the difference from the controls.

    These arguments are scalars or arrays of shape (rows,):

    - `margin` is the largest change that counts as sparing, in the measure's units.
    - `scale` is the measure's range in its units: 1 for a proportion.
    - `higher_is_better` matters only with a margin.
    - `judged` is False for a score from a judge near chance, which is not tested.
    - `by_construction` is True where the design rules out an effect. The row is spared untested.
    - `primary` splits the rows into two families for Holm's correction.

    If not `adjust`, the interval alone decides a difference, and no p value is given for it.

    The result has columns to add to `estimates`: the tests, `status`, `identical` (every subject is
    at `null`) and `note` (why there is no t test). `p_contrary` is the test with a contrary
    subject, on whichever side of the margin the mean lies.
    """
    n, sd = (np.asarray(estimates[key], float) for key in ("n", "sd"))
    mean, low, high = (np.asarray(estimates[key], float) - null for key in ("mean", "low", "high"))
    judged, by_construction, primary = (
        np.broadcast_to(np.asarray(flag, bool), n.shape)
        for flag in (judged, by_construction, primary)
    )
    group, controls = SampleStatistics(n, mean, sd), None
    smaller_group_size, pooled_sd, p_sign = n, sd, 2.0 ** (1 - n)
    if "n_baseline" in estimates:
        size, control_sd = (np.asarray(estimates[f"{key}_baseline"], float) for key in ("n", "sd"))
        controls = SampleStatistics(size, np.zeros(n.shape), control_sd)
        smaller_group_size, pooled_sd = np.minimum(n, size), np.sqrt((sd**2 + control_sd**2) / 2)
        p_sign = np.minimum(2 / comb(n + size, n), 1)
    tested = judged & ~by_construction & (smaller_group_size > 1)
    constant, varied = tested & (pooled_sd == 0), tested & (pooled_sd > 0)
    se, df = compute_standard_error_and_df(group, controls)
    se = np.where(varied, se, np.nan)
    columns = {}

    def record_holm_test(column_name: str, p: np.ndarray, p_constant: np.ndarray) -> np.ndarray:
        # With zero variance there is no t. `p_constant` decides, outside Holm's family.
        adjusted = np.where(
            primary,
            *(holm(np.where(family_mask, p, np.nan)) for family_mask in (primary, ~primary)),
        )
        columns[column_name] = np.where(constant, p_constant, p)
        columns[f"{column_name}_holm"] = np.where(constant, p_constant, adjusted)
        return columns[f"{column_name}_holm"] < alpha

    # A zero-width interval is uninformative, so identical scores get an exact permutation test.
    p_sign = np.where(mean == 0, 1.0, p_sign)
    differs = ((low > 0) | (high < 0)) & ((low < high) | (p_sign < alpha))
    if adjust:
        columns |= {"dz": mean / np.where(varied, pooled_sd, np.nan), "t": mean / se}
        differs = record_holm_test("p", 2 * stdtr(df, -np.abs(mean) / se), p_sign)
    statuses = {NO_JUDGE: ~judged}
    if margin is None:
        statuses |= {MORE: differs & (mean > 0), LESS: differs & (mean < 0)}
    else:
        loss, size = np.where(higher_is_better, -mean, mean), np.abs(mean)
        columns["margin"] = margin = np.broadcast_to(margin, n.shape)
        p_contrary = _compute_contrary_subject_p(group._replace(mean=loss), controls, margin, scale)
        within_margin = record_holm_test(
            "p_equivalent", stdtr(df, (size - margin) / se), np.where(size <= margin, p_contrary, 1)
        )
        beyond_margin = record_holm_test(
            "p_impaired", stdtr(df, (margin - loss) / se), np.where(loss > margin, p_contrary, 1)
        )
        columns["p_contrary"] = np.where(tested, p_contrary, np.nan)
        survives_contrary = columns["p_contrary"] < alpha
        statuses |= {
            IMPAIRED: beyond_margin & survives_contrary,
            SPARED: (within_margin & survives_contrary)
            | (by_construction & (smaller_group_size > 1)),
            IMPROVED: differs & (loss < 0) & survives_contrary,
        }
    identical = (mean == 0) & ~(pooled_sd > 0)
    notes = {
        "one subject, so no test": smaller_group_size == 1,
        "identical by construction": by_construction & identical,
        "unaffected by construction": by_construction,
        "identical in every subject": identical,
        "the same change in every subject": constant,
    }
    return columns | {
        "status": np.select(list(statuses.values()), list(statuses), UNDECIDED),
        "note": np.select(list(notes.values()), list(notes), ""),
        "identical": identical,
    }


def compute_failure_loss(margin: Any, scale: Any = 1.0) -> Any:
    """Compute a failing subject's loss in the measure's units: at least twice `margin`.

    The lower bound makes that subject count against sparing, however wide `margin` is.
    """
    return np.maximum(FAILURE_LOSS_FRACTION * np.asarray(scale, float), 2 * margin)


def _compute_contrary_subject_p(
    losses: SampleStatistics, controls: SampleStatistics | None, margin: np.ndarray, scale: Any
) -> np.ndarray:
    """Compute the p of a t test against `margin`, after adding a subject that opposes the mean."""
    impaired_mask = losses.mean > margin
    failure_loss = compute_failure_loss(margin, scale)
    losses = losses.with_added_score(np.where(impaired_mask, 0.0, failure_loss))
    loss = losses.mean
    if controls is not None:
        controls = SampleStatistics(
            *np.where(impaired_mask, controls.with_added_score(failure_loss), controls)
        )
        loss = loss - controls.mean
    se, df = compute_standard_error_and_df(losses, controls)
    return stdtr(df, np.where(impaired_mask, margin - loss, loss - margin) / se)


def assign_statuses_without_margin(effects: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Replace the statuses of one family of `effects` with statuses from tests against zero."""
    tested_mask = ~effects["status"].isin(NOT_TESTED)
    status = assign_statuses(effects, judged=tested_mask, alpha=alpha)["status"]
    return effects.assign(status=np.where(tested_mask, status, effects["status"]))


def find_minimum_cohort_for_sparing(margin: float, alpha: float) -> int | None:
    """Find the smallest cohort whose unchanged scores show sparing, on a scale of 0 to 1.

    The result is None if 10,000 subjects are not enough.
    """
    cohort_sizes = np.arange(2, 10_001)
    unchanged = SampleStatistics(
        cohort_sizes, np.zeros(len(cohort_sizes)), np.zeros(len(cohort_sizes))
    )
    sufficient_sizes = cohort_sizes[
        _compute_contrary_subject_p(unchanged, None, np.asarray(margin), 1.0) < alpha
    ]
    return int(sufficient_sizes[0]) if len(sufficient_sizes) else None
