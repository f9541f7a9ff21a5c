import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import cogsim
from cogsim import Mala, Task
from cogsim.analysis import table_notes
from cogsim.analysis.reporting import build_report
from cogsim.experiment.case import Case
from cogsim.experiment.specs.notes import build_table_notes as take_notes
from cogsim.store.results import Results
from cogsim.tables.summary import TableMetadata
from oracles.shepard import build_shepard_table


def build_results_with_notes(task, **generator_settings):
    case = Case(task=task, task_name="mine", subject=1, generator=Mala(**generator_settings))
    notes = json.loads(json.dumps(take_notes([case])))
    return Results(
        {}, spec={"generator": {"name": "mala", **generator_settings}}, table_notes=notes
    )


def build_two_cluster_task(distance, row_count=120):
    labels = np.arange(row_count) % 2
    X = np.random.default_rng(0).normal(size=(row_count, 2)) + distance * labels[:, None]
    return Task.from_arrays(X, labels)


@pytest.fixture(scope="module")
def separable_task():
    return build_two_cluster_task(3)


def test_report_states_judge_validity_and_columns(tmp_path, separable_task):
    spec = {
        "tasks": [
            replace(separable_task, name="apart"),
            replace(build_two_cluster_task(0), name="noise"),
        ],
        "subjects": 2,
        "measures": ["accuracy", "validity"],
        "trials": {"count": 8, "steps": 10},
        "lesions": {"weaker-beta": [0.5]},
    }
    cogsim.run(spec, tmp_path, jobs=1, report=False)
    results = cogsim.read(tmp_path)
    assert table_notes.find_tasks_without_usable_judge(results) == {"noise"}
    separable_finding, noise_finding = table_notes.build_judge_findings(results)
    sham = results.scores.query("task == 'apart' and lesion == 'none'")["validity"].mean()
    assert "logistic regression" in separable_finding
    assert f"{sham:.0%} of sham subjects' examples" in separable_finding
    assert "no claim is made" in noise_finding
    assert "sham" not in noise_finding

    report = build_report(results)
    assert {separable_finding, noise_finding} <= set(report.findings)
    tables = {table.name: table.data for table in report.tables}
    assert tables["columns"]["role"].tolist() == ["input", "input", "label"] * 2
    assert tables["judges"].groupby("task")["chosen"].sum().tolist() == [1, 1]


@pytest.mark.parametrize("correct_count", range(60, 72))
def test_near_chance_matches_binomial_test_against_chance_plus_margin(correct_count):
    accuracy = {"value": correct_count / 100, "chance": 0.5, "n": 100}
    judge = {"name": "a", "compared": {"a": accuracy, "b": accuracy}, "listed": None}
    results = Results({}, table_notes={"mine": {"judge": judge}})
    p = binomtest(correct_count, 100, 0.55, alternative="greater").pvalue
    assert bool(table_notes.find_tasks_without_usable_judge(results)) == (2 * p >= 0.05)


def test_designed_table_judges_itself_when_no_classifier_generalizes():
    results = build_results_with_notes(Task.from_table(build_shepard_table("VI"), "category"))
    assert not table_notes.find_tasks_without_usable_judge(results)
    assert "was the table itself." in table_notes.build_judge_findings(results)[0]


@pytest.mark.parametrize(("agreeing_count", "usable"), [(9, True), (5, False)])
def test_probabilistic_feedback_is_judged_only_with_majority_category(agreeing_count, usable):
    trials = [build_shepard_table("VI")] * agreeing_count + [
        build_shepard_table("VI").assign(category=list("BAABABBA"))
    ] * (10 - agreeing_count)
    results = build_results_with_notes(Task.from_table(pd.concat(trials), "category"))
    assert (not table_notes.find_tasks_without_usable_judge(results)) == usable


def test_untestable_judge_supports_no_claim():
    task = Task.from_arrays(np.random.default_rng(0).normal(size=(6, 2)), list("abcdef"))
    results = build_results_with_notes(task, prior="flat")
    assert table_notes.find_tasks_without_usable_judge(results) == {"mine"}
    assert "untested" in table_notes.build_judge_findings(results)[0]


def test_methods_name_effective_prior_and_beta(separable_task):
    default_text = table_notes.describe_table_methods(build_results_with_notes(separable_task))
    assert "normal scores" in default_text
    assert "maximum likelihood" in default_text
    explicit_text = table_notes.describe_table_methods(
        build_results_with_notes(separable_task, prior="flat", beta=20)
    )
    assert "prior was flat" in explicit_text
    assert "mixture" not in explicit_text
    assert "maximum likelihood" not in explicit_text


def test_methods_count_omitted_rows(separable_task):
    task = replace(separable_task, reading=TableMetadata("y", 123, 3, {"x1": 3}))
    assert "3 of 123 rows were left out" in table_notes.describe_table_methods(
        build_results_with_notes(task)
    )


def test_real_valued_targets_have_columns_but_no_judge(separable_task):
    results = build_results_with_notes(
        Task.from_arrays(separable_task.inputs, separable_task.inputs.sum(axis=1), real=True)
    )
    assert table_notes.build_judge_findings(results) == []
    (section,) = table_notes.build_stimulus_sections(results)
    assert section.blocks[-1].data["column"].tolist() == ["x1", "x2", "y"]


def test_released_run_is_described_with_legacy_methods():
    manifest_path = Path(__file__).parents[1] / "store" / "stored" / "format-1-table" / "run.json"
    text = table_notes.describe_table_methods(
        Results({}, spec=json.loads(manifest_path.read_text())["spec"])
    )
    assert "support-vector" in text
    assert "standardised columns" in text
    assert "maximum likelihood" not in text
