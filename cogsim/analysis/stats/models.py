"""Models of several conditions at once: repeated measures, and growth over stages."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import fdtrc, stdtr, stdtrit

from cogsim.analysis.stats.intervals import (
    compute_subject_means,
    get_subject_key_columns,
    validate_probability,
)
from cogsim.analysis.stats.reml import fit_random_slope_model
from cogsim.analysis.words import count, estimate, format_number, p_value


class Anova(NamedTuple):
    """An F test whose `df` and `p` carry the Greenhouse-Geisser correction, `epsilon`.

    Where there is no test, `note` says why.

    >>> print(repeated_anova([[1, 2], [1, 2]]))
    no test, because the differences are the same in every subject
    """

    n: int
    f: float = np.nan
    df: tuple[float, float] = (np.nan, np.nan)
    epsilon: float = np.nan
    p: float = np.nan
    note: str = ""

    def __str__(self) -> str:
        if self.note:
            return f"no test, because {self.note}"
        numerator_df, denominator_df = (
            format_number(df, 1).replace(",", "").removesuffix(".0") for df in self.df
        )
        return f"F({numerator_df}, {denominator_df}) = {format_number(self.f)}, {p_value(self.p)}"


def repeated_anova(scores: ArrayLike) -> Anova:
    """Test whether conditions differ, by a one-way repeated-measures ANOVA of `scores`.

    Parameters
    ----------
    scores : array_like of shape (subjects, conditions)
        A subject with a missing score is left out.

    Returns
    -------
    Anova
        With `f`, `df`, `epsilon` and `p`.

    Examples
    --------
    >>> print(repeated_anova([[1, 2], [2, 4], [3, 4], [2, 5]]))
    F(1, 3) = 13.4, p = .035
    """
    table = np.asarray(scores, float)
    table = table[np.isfinite(table).all(axis=1)]
    n, k = table.shape
    if n < 2 or k < 2:
        return Anova(n, note="it takes two subjects with scores in two conditions")
    centered_scores = table - table.mean(axis=1, keepdims=True)
    covariance = np.cov(centered_scores, rowvar=False)
    if (error := np.trace(covariance)) <= 1e-24 * (table**2).mean():
        return Anova(n, note="the differences are the same in every subject")
    f = n * (centered_scores.mean(axis=0) ** 2).sum() / error
    epsilon = error**2 / ((k - 1) * (covariance**2).sum())
    df = float(epsilon * (k - 1)), float(epsilon * (k - 1) * (n - 1))
    return Anova(n, float(f), df, float(epsilon), float(fdtrc(*df, f)))


class Trend(NamedTuple):
    """A mixed model's mean slope. Print it for a sentence that says whether the fit converged.

    >>> print(Trend("validity", "stage", 1, note="it takes three subjects with two scores each"))
    No mixed model of validity was fitted, because it takes three subjects with two scores each.
    """

    measure: str
    over: str
    n: int
    slope: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan
    converged: bool = False
    alpha: float = 0.05
    note: str = ""

    def __str__(self) -> str:
        if np.isnan(self.slope):
            return f"No mixed model of {self.measure} was fitted, because {self.note}."
        convergence_text = (
            "converged" if self.converged else "did not converge, so do not rely on it"
        )
        decimals = max(0, 1 - int(np.floor(np.log10(self.high - self.low))))
        change = {"mean": self.slope, "low": self.low, "high": self.high, "n": self.n}
        return (
            f"In a mixed model of {count(self.n, 'subject')}, {self.measure} changed with each "
            f"{self.over} by {estimate(change, decimals, self.alpha)}, {p_value(self.p)}. "
            f"The fit {convergence_text}{self.note and '; ' + self.note}."
        )


def mixed_model(
    frame: pd.DataFrame, measure: str, over: str = "stage", *, alpha: float = 0.05
) -> Trend:
    """Fit a linear trend of `measure`, with a random intercept and slope for each subject (REML).

    The interval and test use t on one less than the number of subjects.

    Parameters
    ----------
    frame : DataFrame
        Scores, with a `subject` column. If it has a `task` column, each task has subjects of its
        own.
    measure : str
        The column that holds the scores.
    over : str, default "stage"
        The column that holds the stage or the age.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.

    Returns
    -------
    Trend
        With `slope`, `low`, `high`, `p` and `converged`. The slope is the change for each unit of
        `over`.

    Examples
    --------
    >>> noise = np.random.default_rng(1).normal(0, 0.01, 40)
    >>> frame = pd.DataFrame({"subject": np.arange(40) // 4, "stage": np.arange(40) % 4})
    >>> frame["validity"] = 0.5 + (0.055 + 0.01 * frame.subject) * frame.stage + noise
    >>> round(mixed_model(frame, "validity").slope, 2)
    0.1
    """
    validate_probability("alpha", alpha)
    rows = compute_subject_means(frame, [measure], [over]).dropna().reset_index()
    subject_indices = (
        rows.groupby(get_subject_key_columns(frame), observed=True).ngroup().to_numpy()
    )
    x, y, n = rows[over].to_numpy(float), rows[measure].to_numpy(), len(np.unique(subject_indices))
    if (np.bincount(subject_indices) > 1).sum() < 3:
        return Trend(measure, over, n, note="it takes three subjects with two scores each")
    design = np.column_stack([np.ones(len(x)), (x - x.mean()) / x.std()])
    if np.allclose(design @ np.linalg.lstsq(design, y)[0], y, rtol=1e-9, atol=0):
        return Trend(measure, over, n, note="every subject's scores lie on one straight line")

    try:
        slope, se, converged, singular = fit_random_slope_model(x, y, subject_indices)
    except np.linalg.LinAlgError:
        return Trend(measure, over, n, note="the scores vary too little to estimate it")
    half_width, p = stdtrit(n - 1, 1 - alpha / 2) * se, 2 * stdtr(n - 1, -abs(slope) / se)
    slope, low, high, p = map(float, (slope, slope - half_width, slope + half_width, p))
    note = "a variance between subjects is near zero" if singular else ""
    return Trend(measure, over, n, slope, low, high, p, converged, alpha, note)
