"""Reports of runs that sweep the learner and the generator."""

import pytest
from scipy.stats import ttest_rel

from cogsim.analysis import build_report, select
from tests.analysis.checks import find_figure_faults
from tests.analysis.simulated import LESIONS, combine_swept_results, simulate_results


@pytest.fixture(scope="module")
def results():
    """A sweep: backprop has lower validity and resists output-gain; metropolis has no gradient."""
    results_by_levels = []
    for learner in ("cascade", "backprop"):
        for generator in ("mala", "metropolis"):
            lesions = dict(LESIONS)
            if generator == "metropolis":
                del lesions["gradient-cut"]
            if learner == "backprop":
                lesions["output-gain"] = ("learner", 0, 0, 0)
            cell = simulate_results(
                lesions=lesions, noise_sd=0.01 if learner == "backprop" else 0.02
            )
            if learner == "backprop":
                cell.scores["validity"] -= 0.2
            results_by_levels.append(((learner, generator), cell))
    results = combine_swept_results(results_by_levels, ["learner", "generator"])
    results.spec["lesions_left_out"] = {"gradient-cut": ["metropolis"]}
    return results


def test_findings_compare_learners(results):
    text = " ".join(build_report(results).findings)
    assert "output-gain (with cascade)" in text
    assert "8 of 14 with cascade and 4 of 14 with backprop" in text
    assert "4 had a verdict that depended on the learner, after output-gain." in text
    assert "none had a verdict that depended on the generator" in text
    assert "validity was lower (0.70 against 0.90)" in text
    assert "Left out for metropolis: gradient-cut." in text


def test_learner_comparison_matches_paired_t_test(results):
    table = next(
        report_table
        for report_table in build_report(results).tables
        if report_table.name == "learners"
    ).data
    sham = select(results.scores, lesion="none", generator="metropolis")
    scores = (select(sham, learner=learner)["validity"] for learner in ("backprop", "cascade"))
    row = select(table, generator="metropolis", measure="validity")
    assert row["t"].item() == pytest.approx(ttest_rel(*scores).statistic)


def test_comparison_figures_have_no_label_faults(results):
    assert find_figure_faults(build_report(results)) == []
