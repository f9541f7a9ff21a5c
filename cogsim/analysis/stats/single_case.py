"""One patient against a small sample of controls.

The tests are after Crawford and Howell (1998) and Crawford and Garthwaite (2005). A deficit is a
low score, so negate a measure on which lower is better.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import nctdtrinc, stdtr, stdtrit

from cogsim.analysis.stats.effects import TTest
from cogsim.analysis.stats.intervals import validate_probability
from cogsim.analysis.words import format_number, p_value
from cogsim.core.errors import CogsimError, find_name_index, validate_integer


class Deficit(NamedTuple):
    """A deficit test. `p` is one-sided, and estimates the fraction of controls who score lower.

    >>> print(deficit_test(-2, mean=0, sd=1, n=15))
    z = −2.00, t(14) = −1.94, one-sided p = .037
    """  # noqa: RUF002

    z: float
    t: float
    df: int
    p: float

    def __str__(self) -> str:
        z, t = format_number(self.z, 2), format_number(self.t, 2)
        return f"z = {z}, t({self.df}) = {t}, one-sided {p_value(self.p)}"

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """Compute the confidence interval of `z`, after Crawford and Garthwaite (2002).

        >>> [round(limit, 2) for limit in deficit_test(-2, mean=0, sd=1, n=15).interval()]
        [-2.88, -1.1]
        """
        validate_probability("alpha", alpha)
        # z * sqrt(n) is a noncentral t, with noncentrality (true z) * sqrt(n).
        root = np.sqrt(self.df + 1)
        low, high = nctdtrinc(self.df, [1 - alpha / 2, alpha / 2], self.z * root) / root
        return float(low), float(high)


class SingleCase(NamedTuple):
    """Two deficit tests and their difference. `dissociation` is "classical", "strong" or "none".

    >>> dissociation_test((-4, 0), mean=(0, 0), sd=(1, 1), r=0.5, n=15).dissociation
    'classical'
    """

    first: Deficit
    second: Deficit
    difference: TTest
    dissociation: str

    def __str__(self) -> str:
        return (
            f"First task: {self.first}\nSecond task: {self.second}\n"
            f"Difference (RSDT, two-sided): {self.difference}\nDissociation: {self.dissociation}"
        )


def deficit_test(
    score: float,
    controls: ArrayLike | None = None,
    *,
    mean: float | None = None,
    sd: float | None = None,
    n: int | None = None,
) -> Deficit:
    """Test whether a patient's `score` is below that of `controls`, or of their `mean`, `sd`, `n`.

    Parameters
    ----------
    score : float
        The patient's score.
    controls : array_like of shape (controls,), optional
        The controls' scores.
    mean : float, optional
        The controls' mean, if their scores are not given.
    sd : float, optional
        Their sd.
    n : int, optional
        The number of controls, if their scores are not given.

    Returns
    -------
    Deficit
        With `z`, `t`, `df`, `p` and `interval()`.

    Examples
    --------
    >>> round(deficit_test(12, [18, 21, 19, 24, 20, 17]).p, 3)
    0.016
    """
    (z,), _, n = _standardize_patient_scores(1, score, controls, mean, sd, n)
    t = compute_deficit_t(z, n)
    return Deficit(float(z), float(t), n - 1, float(stdtr(n - 1, t)))


def difference_test(
    scores: ArrayLike,
    controls: ArrayLike | None = None,
    *,
    mean: ArrayLike | None = None,
    sd: ArrayLike | None = None,
    r: float | None = None,
    n: int | None = None,
) -> TTest:
    """Run the two-sided revised standardised difference test (RSDT) on a patient's two `scores`.

    Give `controls` with a row per person and a column per task, or give two means, two sds, the
    controls' correlation `r` and `n`. As published, `t` has no sign.

    Parameters
    ----------
    scores : array_like of shape (2,)
        The patient's score on each task.
    controls : array_like of shape (controls, 2), optional
        The controls' scores.
    mean : array_like of shape (2,), optional
        The controls' means, if their scores are not given.
    sd : array_like of shape (2,), optional
        Their sds.
    r : float, optional
        The correlation of the two tasks in the controls.
    n : int, optional
        The number of controls, if their scores are not given.

    Returns
    -------
    TTest
        With `t`, `df` and `p`.

    Examples
    --------
    >>> round(difference_test((-3, 0), mean=(0, 0), sd=(1, 1), r=0.5, n=15).p, 3)
    0.017
    """
    return dissociation_test(scores, controls, mean=mean, sd=sd, r=r, n=n).difference


def dissociation_test(
    scores: ArrayLike,
    controls: ArrayLike | None = None,
    *,
    mean: ArrayLike | None = None,
    sd: ArrayLike | None = None,
    r: float | None = None,
    n: int | None = None,
    alpha: float = 0.05,
) -> SingleCase:
    """Run both deficit tests and the RSDT, with the arguments of `difference_test`.

    A dissociation needs a significant difference. It is classical with a deficit on one task,
    and strong with a deficit on both. The RSDT is too liberal when both deficits are large.

    Parameters
    ----------
    scores : array_like of shape (2,)
        The patient's score on each task.
    controls : array_like of shape (controls, 2), optional
        The controls' scores.
    mean : array_like of shape (2,), optional
        The controls' means, if their scores are not given.
    sd : array_like of shape (2,), optional
        Their sds.
    r : float, optional
        The correlation of the two tasks in the controls.
    n : int, optional
        The number of controls, if their scores are not given.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.

    Returns
    -------
    SingleCase
        With the deficits `first` and `second`, their `difference`, and `dissociation`.

    Examples
    --------
    >>> dissociation_test((-6, -2.5), mean=(0, 0), sd=(1, 1), r=0.5, n=15).dissociation
    'strong'
    """
    validate_probability("alpha", alpha)
    z, rows, n = _standardize_patient_scores(2, scores, controls, mean, sd, n)
    if (rows is None) == (r is None):
        raise CogsimError("give either the controls' scores, or their mean, sd, r and n")
    correlation = (
        float(_convert_to_finite_array("r", r)) if rows is None else np.corrcoef(rows.T)[0, 1]
    )
    if not abs(correlation) < 1 - 1e-12:
        raise CogsimError(f"r must lie strictly between -1 and 1, but it is {correlation:g}")
    first, second = (deficit_test(z_score, mean=0, sd=1, n=n) for z_score in z)
    t = float(compute_rsdt_t(z[0], z[1], correlation, n))
    difference = TTest(t, n - 1, float(2 * stdtr(n - 1, -t)))
    return SingleCase(
        first, second, difference, str(_classify_dissociation(z[0], z[1], t, n, alpha))
    )


def compute_deficit_t(z_score: Any, control_count: Any) -> Any:
    """Compute Crawford and Howell's t, on `control_count` - 1 degrees of freedom."""
    return z_score / np.sqrt((control_count + 1) / control_count)


def compute_rsdt_t(first_z: Any, second_z: Any, r: Any, n: Any) -> Any:
    """Compute the RSDT's t for two z scores, on n - 1 degrees of freedom.

    `n` is the number of controls and `r` their correlation between the tasks. t squared is the
    positive root of the quadratic with coefficients a, b and c.
    """
    a = (1 + r) * (1 - r**2)
    b = (1 - r) * (4 * (n - 1) ** 2 + 4 * (1 + r) * (n - 1) + (1 + r) * (5 + r))
    c = -2 * (first_z - second_z) ** 2 * n * (n - 1.0) ** 2 / (n + 1)
    return np.sqrt(-2 * c / (b + np.sqrt(b**2 - 4 * a * c)))


def _classify_dissociation(
    first_z: Any, second_z: Any, difference_t: Any, control_count: Any, alpha: float
) -> np.ndarray:
    critical_t = -stdtrit(control_count - 1, alpha)
    deficit_count = sum(
        compute_deficit_t(z, control_count) < -critical_t for z in (first_z, second_z)
    )
    is_different = difference_t > stdtrit(control_count - 1, 1 - alpha / 2)
    return np.array(["none", "classical", "strong"])[deficit_count * is_different]


def classify_cohort_dissociations(
    scores: ArrayLike, control_indices: ArrayLike, sham_scores: ArrayLike, alpha: float
) -> np.ndarray:
    """Label each row of `scores`, (cases, 2), as "classical", "strong" or "none".

    A case's controls are `sham_scores` without its row in `control_indices`. The label is "" where
    those controls do not vary or are perfectly correlated.
    """
    cases = standardize_leave_one_out(scores, control_indices, sham_scores)
    n, z, t = cases.n, cases.z, cases.difference_t
    return np.where(np.isnan(t), "", _classify_dissociation(z[:, 0], z[:, 1], t, n, alpha))


class StandardizedCases(NamedTuple):
    """Single cases, each standardised against the controls other than itself."""

    n: np.ndarray
    """(cases,): the number of controls."""
    change: np.ndarray
    """(cases, tasks): each score minus the controls' mean."""
    sd: np.ndarray
    """(cases, tasks): the controls' sd. It is missing if they do not vary."""
    r: np.ndarray
    """(cases,): the controls' correlation of the first and last task, unless it is perfect."""

    @property
    def z(self) -> np.ndarray:
        """(cases, tasks): the change in control sds."""
        return self.change / self.sd

    @property
    def difference_t(self) -> np.ndarray:
        """(cases,): the RSDT's t, of the first task against the last."""
        return compute_rsdt_t(self.z[:, 0], self.z[:, -1], self.r, self.n)


def standardize_leave_one_out(
    scores: ArrayLike, control_indices: ArrayLike, controls: ArrayLike
) -> StandardizedCases:
    """Standardise each case against `controls`, excluding the case's row of `controls`.

    `scores` is (cases, tasks), and `controls` is (controls, tasks) with at least three rows.
    `control_indices` is each case's row of `controls`, or -1 if it is not a control.
    """
    controls, control_indices = np.asarray(controls, float), np.asarray(control_indices)
    n, control_mean = len(controls) - (control_indices >= 0), controls.mean(axis=0)
    centered, control_counts = controls - control_mean, n[:, None]
    left_out = np.where(control_indices[:, None] >= 0, centered[control_indices], 0)
    # Leave-one-out sums of squares and products of the controls.
    total = (centered**2).sum(axis=0)
    squares = total - left_out**2 * (control_counts + 1) / control_counts
    squares[squares <= 1e-9 * total + 1e-24] = np.nan
    products = centered[:, 0] @ centered[:, -1] - left_out[:, 0] * left_out[:, -1] * (n + 1) / n
    r = products / np.sqrt(squares[:, 0] * squares[:, -1])
    r[np.abs(r) >= 1 - 1e-9] = np.nan
    change = np.asarray(scores) - control_mean + left_out / control_counts
    return StandardizedCases(n, change, np.sqrt(squares / (control_counts - 1)), r)


def _standardize_patient_scores(
    task_count: int, scores: Any, controls: Any, mean: Any, sd: Any, n: Any
) -> tuple[np.ndarray, np.ndarray | None, int]:
    """Return the patient's z scores, the controls' raw scores if given, and the control count."""
    summary_provided = [statistic is not None for statistic in (mean, sd, n)]
    if not all(summary_provided) if controls is None else any(summary_provided):
        raise CogsimError("give either the controls' scores, or their mean, sd and n")
    control_rows = None
    if controls is not None:
        control_rows = _convert_to_finite_array("controls", controls)
        control_rows = control_rows[:, None] if control_rows.ndim == 1 else control_rows
        if (
            control_rows.ndim != 2
            or control_rows.shape[1] != task_count
            or len(control_rows) <= task_count
        ):
            raise CogsimError(
                f"controls must have {task_count + 1} or more rows, one a person, with "
                f"{task_count} score(s) in each, but their shape is {np.shape(controls)}"
            )
        mean, n = control_rows.mean(axis=0), len(control_rows)
        sd = np.where(np.ptp(control_rows, axis=0) > 0, control_rows.std(axis=0, ddof=1), 0)
    arguments = {"the patient's score": scores, "mean": mean, "sd": sd}
    task_order = next(filter(None, map(_get_task_labels, (controls, *arguments.values()))), [])
    values = {
        parameter_name: _convert_to_finite_array(
            parameter_name,
            _reorder_by_task_labels(parameter_name, value, task_order) if task_count > 1 else value,
        ).ravel()
        for parameter_name, value in arguments.items()
    }
    for parameter_name, value in values.items():
        if len(value) != task_count:
            raise CogsimError(
                f"{parameter_name} must be {task_count} number(s), one a task, not {len(value)}"
            )
    score, mean, sd = values.values()
    if (sd < 0).any():
        raise CogsimError(f"sd cannot be negative, but it is {sd.min():g}")
    if (sd == 0).any():
        raise CogsimError(
            "the controls' sd must be above 0: with identical scores there is no test"
        )
    return (score - mean) / sd, control_rows, validate_integer("n", n, task_count + 1, 10**9)


def _get_task_labels(values: Any) -> list[str]:
    """Return the string labels of a DataFrame's columns or of a Series' index."""
    labels = values.axes[-1] if isinstance(values, pd.Series | pd.DataFrame) else []
    return [label for label in labels if isinstance(label, str)]


def _reorder_by_task_labels(parameter_name: str, values: Any, task_order: list[str]) -> Any:
    """Reorder `values` to `task_order` if they have task labels, or else return them unchanged."""
    labels = _get_task_labels(values)
    if len(labels) != len(task_order) or labels == task_order:
        return values
    return values[
        [labels[find_name_index(f"task of {parameter_name}:", task, labels)] for task in task_order]
    ]


def _convert_to_finite_array(parameter_name: str, values: Any) -> np.ndarray:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise CogsimError(f"{parameter_name} must be numbers: {error}") from None
    if len(invalid_indices := np.argwhere(~np.isfinite(np.atleast_1d(numbers)))):
        row_phrase = f" in row {invalid_indices[0][0] + 1}" if parameter_name == "controls" else ""
        raise CogsimError(f"{parameter_name}: a value{row_phrase} is missing or not finite")
    return numbers
