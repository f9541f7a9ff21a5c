"""Summaries and statuses, and their use in reports."""

import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_rel
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import cogsim
from cogsim.analysis import Analysis, Cohorts, Effect, build_report, select, summarise, table_notes
from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.stats import effects
from cogsim.analysis.stats.status import NO_JUDGE, assign_statuses
from cogsim.store.results import Results
from tests.analysis.checks import find_figure_faults
from tests.analysis.simulated import LESIONS, simulate_results


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.booleans(), min_size=2, max_size=40), st.sampled_from([0.01, 0.05]))
def test_boolean_measure_has_exact_interval_in_all_summaries(answers, alpha):
    subjects = pd.DataFrame({"task": "a", "subject": range(len(answers)), "passed": answers})
    results = Results({"subjects": subjects}, spec={"analysis": {"alpha": alpha, "margin": 0.05}})
    exact = proportion_confint(sum(answers), len(answers), alpha, "beta")
    direct = summarise(subjects, "passed", alpha=alpha).iloc[0]
    for row in (direct, Cohorts(results).mean(subjects, "passed", {"task": "a"})):
        assert (row["low"], row["high"]) == pytest.approx(exact)


def test_repeated_answers_are_not_counted_as_subjects():
    answers = pd.DataFrame({"subject": [1, 1, 2, 2, 3, 3], "passed": [True, False] * 3})
    row = summarise(answers, "passed").iloc[0]
    assert (row.n, row.low, row.high) == (3, 0.5, 0.5)


@patch("gc.collect", int)  # statsmodels collects garbage at each call, which is slow.
@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 1000))
def test_status_without_margin_matches_holm_corrected_t_tests(seed):
    scores = np.random.default_rng(seed).normal([[0], [-1], [0.5], [1.5]], 1, (4, 12))
    keys = {"task": "a", "source": np.repeat(range(4), 12), "subject": np.tile(range(12), 4)}
    frame = pd.DataFrame(keys).assign(epochs=scores.ravel())
    rows = Analysis(Results({})).contrast(
        frame, "epochs", "source", {"source": 0}, with_margin=False
    )
    tests = ttest_rel(scores[1:], scores[:1], axis=1)
    significant_mask = multipletests(tests.pvalue, method="holm")[0]
    expected = np.where(
        significant_mask, np.where(tests.statistic > 0, "more", "less"), "undecided"
    )
    assert rows["status"].tolist() == expected.tolist()


def test_findings_do_not_depend_on_note_wording(monkeypatch):
    results = simulate_results(noise_sd=0, lesions={"gradient-cut": LESIONS["gradient-cut"]})
    before = build_report(results).findings
    assert "identical" in before[0]
    monkeypatch.setattr(
        effects,
        "assign_statuses",
        lambda *arguments, **keywords: (
            assign_statuses(*arguments, **keywords) | {"note": "reworded"}
        ),
    )
    assert "reworded" in set(Battery(results).effects["note"])
    assert build_report(results).findings == before


@pytest.fixture
def near_chance_judge(monkeypatch):
    monkeypatch.setattr(table_notes, "find_tasks_without_usable_judge", lambda results: {"noise"})


def test_near_chance_judge_yields_no_verdicts(near_chance_judge):
    results = simulate_results(tasks=["noise", "xor"])
    battery = Battery(results)
    untested = select(battery.effects, status=NO_JUDGE)
    assert set(zip(untested.task, untested.measure, strict=True)) == {
        ("noise", "validity"),
        ("noise", "coverage"),
    }
    assert untested.filter(regex="^p").isna().all(axis=None)
    assert len(select(battery.effects, task="noise", measure="accuracy", status="impaired")) == 2
    for table in (
        battery.verdicts,
        battery.interaction,
        battery.single_cases,
    ):
        assert set(table["task"]) == {"xor"}
    report = build_report(results)
    assert report.findings[0].startswith("There are no verdicts on noise")
    assert not any(" on noise" in finding for finding in report.findings[1:])
    assert find_figure_faults(report) == []


@pytest.mark.parametrize("study", ["dissociation", "development"])
def test_findings_ignore_scores_from_near_chance_judge(near_chance_judge, study):
    spec = {"study": study, "kind": "one-module", "one-module": {"hidden": 8}}
    results = simulate_results(tasks=["noise"], spec=spec)
    results.scores["epoch"] = 1
    results.table("chance")["confidence"] = 0.0
    before = build_report(results).findings
    results.scores["validity"] = 0.5
    results.scores["coverage"] *= 1 - results.scores["severity"]
    assert build_report(results).findings == before


def test_effect_scored_by_near_chance_judge_does_not_appear(near_chance_judge):
    subjects = pd.DataFrame({"task": "noise", "subject": [1, 2, 3], "validity": [0.9, 0.91, 0.92]})
    cohorts = Cohorts(Results({"subjects": subjects}))
    (claim,) = cohorts.claims(subjects, Effect("validity", "imagining", "validity", 0.5))
    assert not claim.appeared and "0.91" not in claim.text


def test_table_with_random_labels_gets_no_verdict(tmp_path):
    rng = np.random.default_rng(1)
    task = cogsim.Task.from_arrays(
        rng.normal(size=(60, 2)), rng.choice(["a", "b"], 60), name="noise"
    )
    spec = {"tasks": [task], "subjects": 3, "measures": ["accuracy", "validity"]}
    spec |= {"trials": {"count": 16, "steps": 10}, "lesions": {"gate-lapses": [1.0]}}
    battery = Battery(cogsim.run(spec, tmp_path, jobs=1, report=False))
    assert select(battery.effects, measure="validity")["status"].item() == NO_JUDGE
    assert not battery.has_verdicts


def test_report_modules_do_not_import_numba():
    script = (
        "import importlib, pkgutil, sys, cogsim.studies as studies\n"
        "for each in pkgutil.iter_modules(studies.__path__):\n"
        "    if each.ispkg:\n"
        "        importlib.import_module(f'cogsim.studies.{each.name}.report')\n"
        "sys.exit('numba' in sys.modules or 'cogsim.studies.onset.report' not in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
