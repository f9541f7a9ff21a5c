"""Sample sizes and power, from the noncentral t distribution."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from scipy.special import nctdtr, stdtrit

from cogsim.analysis.stats.intervals import validate_probability
from cogsim.analysis.stats.status import find_minimum_cohort_for_sparing
from cogsim.core.errors import CogsimError, validate_integer

MAX_SAMPLE_SIZE = 1_000_000


def subjects_needed(dz: float, *, power: float = 0.8, alpha: float = 0.05) -> int | None:
    """Compute the sample size for a two-sided paired t test of `dz`, or None if over a million.

    Parameters
    ----------
    dz : float
        The mean change within subjects, over the sd of that change.
    power : float, default 0.8
        The target probability of a significant result.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.

    Returns
    -------
    int or None

    Examples
    --------
    >>> subjects_needed(0.5)
    34
    """
    _validate_power_arguments(power, alpha, dz=dz)
    return _find_minimum_sample_size(
        lambda n: _compute_two_sided_power(n - 1, dz * n**0.5, alpha) >= power
    )


def subjects_needed_for_sparing(
    sd: float, margin: float, *, power: float = 0.8, alpha: float = 0.05
) -> int | None:
    """Compute the sample size to show that a change with mean 0 and this `sd` is within `margin`.

    Parameters
    ----------
    sd : float
        The sd of the change within subjects, in the scores' units.
    margin : float
        The largest difference that counts as none, in the scores' units.
    power : float, default 0.8
        The target probability of a significant result.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.

    Returns
    -------
    int or None

    Examples
    --------
    >>> subjects_needed_for_sparing(sd=0.1, margin=0.05)
    36
    """
    _validate_power_arguments(power, alpha, sd=sd, margin=margin)
    if sd <= 0 or margin <= 0:
        raise CogsimError(f"sd and margin must be above 0, not {sd!r} and {margin!r}")
    # Both one-sided tests must pass, and either is as likely to fail.
    sample_size = _find_minimum_sample_size(
        lambda n: 2 * _compute_one_sided_power(n - 1, margin / sd * n**0.5, alpha) - 1 >= power
    )
    # However small `sd` is, a small cohort cannot rule out a rare failure.
    return sample_size and max(sample_size, find_minimum_cohort_for_sparing(margin, alpha) or 0)


def patients_needed(
    deficit: float,
    controls: int = 10,
    *,
    patient_sd: float = 1.0,
    power: float = 0.8,
    alpha: float = 0.05,
) -> int | None:
    """Compute the number of patients for a two-sided Welch test, or None if over a million.

    Parameters
    ----------
    deficit : float
        The true loss, in sds of the controls.
    controls : int, default 10
        The number of controls.
    patient_sd : float, default 1.0
        The patients' sd, in sds of the controls.
    power : float, default 0.8
        The target probability of a significant result.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.

    Returns
    -------
    int or None

    Examples
    --------
    >>> patients_needed(1.0, controls=30), patients_needed(0.5, controls=10)
    (13, None)
    """
    _validate_power_arguments(power, alpha, deficit=deficit, patient_sd=patient_sd)
    controls = validate_integer("controls", controls, 2, MAX_SAMPLE_SIZE)

    def has_target_power(patient_count: int) -> bool:
        patient_variance, control_variance = patient_sd**2 / patient_count, 1 / controls
        df = (patient_variance + control_variance) ** 2 / (
            patient_variance**2 / (patient_count - 1) + control_variance**2 / (controls - 1)
        )
        return (
            _compute_two_sided_power(
                df, deficit / np.sqrt(patient_variance + control_variance), alpha
            )
            >= power
        )

    # Welch's df decrease once patients far outnumber controls, so power is not monotonic.
    # Bisection needs a sufficient upper bound, which a grid with 1% steps provides.
    sizes = np.unique(np.geomspace(2, MAX_SAMPLE_SIZE, 1300).round().astype(int)).tolist()
    sufficient_size = next(filter(has_target_power, sizes), None)
    return (
        None
        if sufficient_size is None
        else _find_minimum_sample_size(has_target_power, sufficient_size)
    )


def single_case_power(deficit: float, controls: int, *, alpha: float = 0.05) -> float:
    """Compute the probability that `deficit_test` detects a true loss of `deficit` control sds.

    Parameters
    ----------
    deficit : float
        The true loss, in sds of the controls.
    controls : int
        The number of controls.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.

    Returns
    -------
    float

    Examples
    --------
    >>> round(single_case_power(2, controls=15), 2)
    0.58
    """
    _validate_power_arguments(0.5, alpha, deficit=deficit)
    n = validate_integer("controls", controls, 2, MAX_SAMPLE_SIZE)
    return _compute_one_sided_power(n - 1, abs(deficit) / ((n + 1) / n) ** 0.5, alpha)


def _compute_one_sided_power(df: float, noncentrality: float, alpha: float) -> float:
    miss_probability = nctdtr(df, noncentrality, stdtrit(df, 1 - alpha))
    # scipy gives NaN where the tail underflows.
    return float(noncentrality > 0) if np.isnan(miss_probability) else float(1 - miss_probability)


def _compute_two_sided_power(df: float, noncentrality: float, alpha: float) -> float:
    return _compute_one_sided_power(df, noncentrality, alpha / 2) + _compute_one_sided_power(
        df, -noncentrality, alpha / 2
    )


def _find_minimum_sample_size(
    is_sufficient: Callable[[int], bool], maximum_size: int = MAX_SAMPLE_SIZE
) -> int | None:
    sample_size = 2 + bisect_left(range(2, maximum_size + 1), True, key=is_sufficient)
    return sample_size if sample_size <= maximum_size else None


def _validate_power_arguments(power: float, alpha: float, **finite_values: float) -> None:
    validate_probability("power", power)
    validate_probability("alpha", alpha)
    for parameter_name, value in finite_values.items():
        if not np.isfinite(value):
            raise CogsimError(f"{parameter_name} must be a finite number, not {value!r}")
