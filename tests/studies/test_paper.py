"""The paper, development and transfer studies on small cohorts: scores, reports and validation."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_iris

import cogsim
from cogsim import CogsimError
from cogsim.analysis import build_report, select
from cogsim.experiment.protocol import Case
from cogsim.studies.transfer.protocol import TransferSettings, build_source_task
from tests.analysis.checks import check_report, find_figure_faults


def run_study(run_directory, study, **spec):
    return cogsim.run({"study": study, **spec}, run_directory, jobs=1, report=False)


def join_findings(report):
    return " ".join(report.findings)


@pytest.fixture(scope="module")
def paper_results(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("paper"), "paper", subjects=4)


def test_acceptance_is_near_published_rates(paper_results):
    chains = select(paper_results.table("chains"), sampler="paper", stuck=False)
    medians = 100 * chains.groupby("panel")["acceptance"].median()
    published = {"3": 65.13, "5a": 40.69, "5b": 40.28, "6": 39.82}
    assert all(abs(medians[panel] - rate) < 6 for panel, rate in published.items())
    assert medians["2a"] > medians["2b"] > medians["2c"]


def test_only_paper_sampler_gets_stuck(paper_results):
    stuck = (
        select(paper_results.table("chains"), panel=["5a", "5b"]).groupby("sampler")["stuck"].mean()
    )
    assert stuck["paper"] > 0.05
    assert stuck["default"] == 0


def test_paper_report_has_six_figures_and_median_acceptance(paper_results):
    text, report = check_report(paper_results), build_report(paper_results)
    assert [figure.name for figure in report.figures[:6]] == [f"figure-{n}" for n in range(1, 7)]
    chains = select(paper_results.table("chains"), sampler="paper", stuck=False, panel="5a")
    assert f"{100 * np.median(chains['acceptance']):.1f}% for Fig. 5a (paper 40.69%)" in text
    curve = report.figures[5].data
    np.testing.assert_allclose(curve["x2"], 0.25 * np.sin(8 * np.pi * curve["x1"]) + 0.5, atol=1e-5)


def test_development_scores_match_stage_networks(tmp_path):
    results = run_study(
        tmp_path,
        "development",
        tasks="xor",
        subjects=3,
        measures=["accuracy", "validity"],
        lesions={"weaker-beta": [0, 1]},
    )
    task, subject = cogsim.tasks.xor(), results.subject("xor", 2)
    subject_scores = select(results.scores, subject=2)
    sham, intact, cut = (
        select(subject_scores, lesion=lesion, severity=severity)
        for lesion, severity in (("none", 0), ("weaker-beta", 0), ("weaker-beta", 1))
    )
    expected = [np.mean(stage.classify(task.inputs) == task.labels) for stage in subject.stages]
    assert sham["epoch"].tolist() == subject.stage_epochs
    np.testing.assert_allclose(sham["accuracy"], expected)
    np.testing.assert_allclose(cut["accuracy"], expected)
    assert intact["validity"].tolist() == sham["validity"].tolist()
    assert cut["validity"].between(0.35, 0.65).all()
    assert sham["validity"].iloc[-1] > 0.9
    first_stage_accuracy = select(results.scores, lesion="none", stage=0)["accuracy"].mean()
    assert f"accuracy from {first_stage_accuracy:.2f} to 1.00" in check_report(results)


def test_development_reports_single_subject_per_kind_on_table(tmp_path):
    iris = load_iris(as_frame=True)
    results = run_study(
        tmp_path,
        "development",
        tasks=[cogsim.Task.from_arrays(iris.data, iris.target, name="$iris_$")],
        subjects=1,
        kind=["two-module", "one-module"],
        measures=["accuracy", "validity"],
        learner={"max_recruits": 0},
        **{"one-module": {"epochs": 9, "stages": 2, "hidden": 16}},
    )
    assert select(results.scores, kind="one-module")["epoch"].tolist() == [3, 9]
    report = build_report(results)
    assert "just one stage" in join_findings(report)
    assert not find_figure_faults(report)


def test_relevant_source_reduces_learning_epochs(tmp_path):
    results = run_study(tmp_path, "transfer", tasks="two-spirals", subjects=3, measures="validity")
    means = results.scores.groupby("source")[["learning_epochs", "source_recruits"]].mean()
    ratios = means["learning_epochs"] / means.loc["none", "learning_epochs"]
    assert ratios["relevant"] < 0.25 < ratios["irrelevant"]
    assert means.loc[["none", "relevant"], "source_recruits"].tolist() == [0, 1]
    assert f"{ratios['rotated']:.2f} with the rotated source" in check_report(results)


def test_source_tasks_are_rotated_shifted_and_shuffled():
    task = cogsim.tasks.two_spirals()
    case = Case(task=task, task_name="s", subject=1, settings=TransferSettings(degrees=90))
    x, y = task.inputs.T
    np.testing.assert_allclose(build_source_task(case, "rotated").inputs, np.c_[-y, x], atol=1e-9)
    shifted = build_source_task(case, "shifted")
    np.testing.assert_allclose(shifted.inputs, np.c_[x + 3.25, y])
    np.testing.assert_allclose(shifted.encoded, task.encoded, atol=1e-6)
    shuffled, other = (
        build_source_task(source_case, "irrelevant")
        for source_case in (case, replace(case, subject=2))
    )
    assert shuffled.answers.sum() == task.answers.sum()
    assert 0.35 < np.mean(shuffled.answers == task.answers) < 0.65
    assert (shuffled.answers != other.answers).any()


@pytest.mark.parametrize(
    ("study", "tasks"), [("paper", "two-spirals"), ("development", "xor"), ("transfer", "xor")]
)
def test_single_unsolved_subject_is_reported(tmp_path, study, tasks):
    results = run_study(tmp_path, study, tasks=tasks, subjects=1, learner={"max_recruits": 0})
    text = join_findings(build_report(results))
    assert text.startswith("No subject learnt")
    assert "nan" not in text


@pytest.mark.parametrize(
    ("study", "spec", "message"),
    [
        ("paper", {"tasks": "parity"}, "only xor and two-spirals"),
        ("paper", {"kind": "one-module"}, "two-module"),
        ("paper", {"generator": {"beta": 5}}, r"\[generator\]: has no effect"),
        ("transfer", {"kind": "one-module"}, "recruits hidden units"),
        ("transfer", {"lesions": {"unit-loss": 0.5}}, "has no effect"),
        ("transfer", {"tasks": [{"name": "parity", "n": 1}]}, "two numeric inputs"),
    ],
)
def test_invalid_spec_is_rejected(tmp_path, study, spec, message):
    with pytest.raises(CogsimError, match=message):
        run_study(tmp_path, study, **spec)
