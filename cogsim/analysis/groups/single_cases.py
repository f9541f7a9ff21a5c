"""Single-case tests of every subject in a study of groups."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtr

from cogsim.analysis.stats.single_case import (
    StandardizedCases,
    compute_deficit_t,
    standardize_leave_one_out,
)
from cogsim.analysis.stats.status import SampleStatistics, compute_failure_loss

MIN_CONTROLS = 3


def run_single_case_tests(
    scores: pd.DataFrame,
    is_control: np.ndarray,
    signs: Mapping[str, int],
    scales: Mapping[str, float],
    margin: float,
    alpha: float,
) -> pd.DataFrame:
    """Test each patient against the controls, and each control against the other controls.

    The test is Crawford and Howell's, which assumes normal scores. These scores are at ceiling with
    rare large failures. So, like a group's impairment, a deficit must exceed the margin, and must
    remain significant when a failing subject is added to the controls. It must also be rare among
    the controls: in their lowest `alpha` quantile, or below them all if they are too few.

    `scores` has a row for each subject, indexed by its keys, and a column for each measure. `signs`
    is 1 where higher is better, and otherwise -1. `scales` is each measure's range in its units (1
    for a proportion), and `margin` is a fraction of that range.

    The result has a row for each measure and subject, with `score`, `z` (in control sds, negative
    for a loss), the one-sided `p`, `p_contrary` (with the failing control), `controls_as_low` (a
    count), `beyond_margin` and `deficit`. `p_difference` is the two-sided RSDT against the previous
    measure, which `against` names.
    """
    oriented_scores = scores * [signs[measure] for measure in scores]
    tables, measures = [], list(scores)
    for previous_measure, measure in zip([None, *measures], measures, strict=False):
        cases, scale = (
            _standardize_against_controls(oriented_scores[[measure]], is_control),
            scales[measure],
        )
        change = cases.change[:, 0]
        controls = SampleStatistics(cases.n, np.zeros(len(change)), np.nan_to_num(cases.sd[:, 0]))
        contrary_controls = controls.with_added_score(-compute_failure_loss(margin * scale, scale))
        table = pd.DataFrame({"measure": measure, "score": scores[measure], "z": cases.z[:, 0]})
        table["p"] = _compute_deficit_p_values(cases.z[:, 0], cases.n)
        table["p_contrary"] = _compute_deficit_p_values(
            (change - contrary_controls.mean) / contrary_controls.sd, contrary_controls.n
        )
        values = oriented_scores[measure].to_numpy(float)
        lower_control_counts = (
            np.searchsorted(np.sort(values[is_control]), values, side="right") - is_control
        )
        table["controls_as_low"] = np.where(np.isnan(values), np.nan, lower_control_counts)
        is_rare = lower_control_counts + 1 <= np.maximum(alpha * (cases.n + 1), 1)
        table["beyond_margin"] = change < -margin * scale
        # With identical controls `p` is NaN, so `p_contrary` alone decides.
        is_significant = table[["p", "p_contrary"]].max(axis=1) < alpha
        table["deficit"] = is_significant & is_rare & table["beyond_margin"]
        table["against"], table["p_difference"] = previous_measure, np.nan
        if previous_measure:
            pairs = _standardize_against_controls(
                oriented_scores[[previous_measure, measure]], is_control
            )
            table["p_difference"] = 2 * stdtr(pairs.n - 1, -pairs.difference_t)
        tables.append(table.reset_index())
    return pd.concat(tables, ignore_index=True)


def _compute_deficit_p_values(z_scores: np.ndarray, control_counts: np.ndarray) -> np.ndarray:
    return stdtr(control_counts - 1, compute_deficit_t(z_scores, control_counts))


def _standardize_against_controls(
    scores: pd.DataFrame, is_control: np.ndarray
) -> StandardizedCases:
    values = scores.to_numpy(float)
    usable_control_mask = is_control & np.isfinite(values).all(axis=1)
    if usable_control_mask.sum() < MIN_CONTROLS:
        missing = np.full(values.shape, np.nan)
        return StandardizedCases(missing[:, 0], missing, missing, missing[:, 0])
    control_indices = np.where(usable_control_mask, usable_control_mask.cumsum() - 1, -1)
    return standardize_leave_one_out(values, control_indices, values[usable_control_mask])
