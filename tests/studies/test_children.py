"""The seven longitudinal studies on small cohorts: their effects, controls and reports."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import cogsim
from cogsim import CogsimError
from cogsim.analysis import Cohorts, Effect, build_report, select
from cogsim.learner.cascade.stopping import CESSATION_CHANGE, CESSATION_PHASES
from cogsim.store.results import Results
from cogsim.studies.balance_scale import children
from cogsim.studies.balance_scale import protocol as balance_scale
from cogsim.studies.seriation import protocol as seriation
from cogsim.tasks.children.conservation import LARGE_NUMBER_LIMIT, SMALL_NUMBER_LIMIT
from oracles.children import EXPECTED_RANGES
from tests.analysis.checks import NON_FINITE_PATTERN, check_report, find_figure_faults

QUICK_SPEC = {"trials": {"count": 16, "steps": 30}, "lesions": {"gate-lapses": [1.0]}}
SPECS = {
    "balance-scale": QUICK_SPEC | {"protocol": {"epochs": [10, 20, 40, 80, 120, 160, 200]}},
    "conservation": QUICK_SPEC | {"protocol": {"epochs": [50, 100, 2600]}, "subjects": 16},
}


@pytest.fixture(scope="module")
def spec_runner(tmp_path_factory):
    def run_spec(**spec):
        return cogsim.run(spec, out=tmp_path_factory.mktemp("run") / "out", jobs=1, report=False)

    return run_spec


@pytest.fixture(scope="module")
def cohort_results(spec_runner):
    return cache(
        lambda study: spec_runner(**{"study": study, "subjects": 40} | SPECS.get(study, {}))
    )


def join_report_text(report):
    blocks = [block for section in report.sections for block in section.blocks]
    return " ".join([*report.findings, *(block for block in blocks if isinstance(block, str))])


@pytest.mark.parametrize("study", EXPECTED_RANGES)
def test_effects_appear_and_controls_remove_them(cohort_results, study):
    results = cohort_results(study)
    assert results.failures.empty
    for task, name, measure, minimum, maximum in EXPECTED_RANGES[study]:
        assert minimum <= measure(results, task) <= maximum, f"{task}: {name}"


@pytest.mark.parametrize("study", EXPECTED_RANGES)
def test_reports_are_legible_and_list_absent_effects(cohort_results, study):
    results = cohort_results(study)
    report = build_report(results)
    if study == "balance-scale":
        assert "chosen after looking" in check_report(results)
    else:
        assert not find_figure_faults(report)
    assert "Looked for, and not found" in join_report_text(report)
    assert "not a replication" in " ".join(report.methods)
    assert ("generator" in report.methods[0]) == (study in SPECS)
    described = {*results.columns, "task", "subject", "lesion", "site", "severity"}
    described |= {"solved", "n_hidden", "epochs", "ending"}
    assert {column for name in results.tables for column in results.table(name)} <= described


@pytest.mark.parametrize("study", EXPECTED_RANGES)
def test_single_undertrained_subject_gets_report(spec_runner, study):
    spec = SPECS.get(study, {}) | {"subjects": 1, "learner": {"max_output_epochs": 1}}
    results = spec_runner(study=study, **spec)
    assert results.failures.empty
    assert not NON_FINITE_PATTERN.search(join_report_text(build_report(results)))


def test_balance_scale_scores_every_subject_and_epoch(cohort_results):
    results = cohort_results("balance-scale")
    scores = results.scores
    assert scores.groupby(["task", "subject"]).epoch.agg(list).tolist() == [[*range(1, 301)]] * 80
    assert set(scores.rule.dropna()) == {1, 2, 3, 4}
    assert set(scores.dropna(subset="imagined_rule").epoch) == {10, 20, 40, 80, 120, 160, 200}
    assert "did not learn" not in join_report_text(build_report(results))


@pytest.mark.parametrize("study", SPECS)
def test_generator_lesion_impairs_examples_but_not_judgments(cohort_results, study):
    results = cohort_results(study)
    sham, lapsing = (
        select(results.table("lesions"), task=study, lesion=lesion).reset_index()
        for lesion in ("none", "gate-lapses")
    )
    assert sham.accuracy.equals(lapsing.accuracy)
    assert lapsing.validity.mean() < sham.validity.mean() - 0.15
    intact = select(results.table("imagining"), task=study, source="imagined", epoch=sham.epoch[0])
    assert intact.validity.tolist() == sham.validity.tolist()


def test_habituation_counterbalances_grammars(cohort_results):
    assert cohort_results("habituation").subjects.grammar.value_counts().tolist() == [40, 40]


def test_sweep_without_control_is_reported_per_cell(spec_runner):
    sweep = {"tasks": ["transitivity"], "learner": {"score_threshold": [0.5, 0.45, 0.4, 0.3, 0.2]}}
    report = build_report(spec_runner(study="transitivity", subjects=3, **sweep))
    text = join_report_text(report)
    assert "On transitivity (score_threshold 0.45), the distance effect" in text
    assert "cover" not in text and "This run has no control." in text
    assert not find_figure_faults(report)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"study": "seriation", "tasks": ["xor"]}, "cannot test 'xor'"),
        ({"study": "transitivity", "lesions": {"gate-lapses": 0.5}}, "applies none"),
        ({"study": "transitivity", "kind": "one-module"}, "two-module"),
        ({"study": "habituation", "protocol": {"epochs": [0]}}, "epochs"),
        ({"study": "balance-scale", "generator": {"clamp": {"left_weight": 2}}}, "no constraint"),
    ],
)
def test_invalid_spec_is_rejected(spec_runner, spec, message):
    with pytest.raises(CogsimError, match=message):
        spec_runner(**spec)


@pytest.mark.parametrize(
    ("values", "verdict", "appeared"),
    [
        ([1, 1.1, 0.9], "appeared", True),
        ([-1, -1.1, -0.9], "did not appear, and the reverse did", False),
        ([-1, 1, 0.5], "did not appear", False),
        ([0, 0, 0], "did not appear", False),
        ([1, np.nan, np.nan], "could not be tested", False),
    ],
)
def test_verdict_follows_confidence_interval(values, verdict, appeared):
    subjects = pd.DataFrame({"task": "a", "subject": [1, 2, 3], "gap": values})
    (claim,) = Cohorts(Results({"subjects": subjects})).claims(subjects, Effect("gap", "it", "gap"))
    assert claim.text.startswith(f"It {verdict}:") and claim.appeared == appeared


def test_jackknife_matches_correlation_and_its_standard_error():
    children_accuracy = children.read_children_summary()[list(children.PROBLEM_TYPES)].to_numpy()
    rng = np.random.default_rng(1)
    cohorts = children_accuracy + rng.normal(0, 0.1, (5, 5)) + rng.normal(0, 0.3, (300, 50, 5, 5))
    mean = cohorts[0].mean(axis=0)
    r = np.corrcoef(
        (mean - mean.mean(axis=0)).ravel(),
        (children_accuracy - children_accuracy.mean(axis=0)).ravel(),
    )[0, 1]
    values = np.array([children.compute_jackknife_pseudo_values(accuracy) for accuracy in cohorts])
    assert values[0].mean() == pytest.approx(r)
    errors = values.std(axis=1, ddof=1) / np.sqrt(50)
    assert errors.mean() == pytest.approx(values.mean(axis=1).std(), rel=0.15)


def test_children_summary_pools_trials_and_skips_missed_occasions():
    rows = pd.DataFrame({"id": [1, 1, 2], "age": [7.9, 7.9, 6.5], "totalTrials": [5, 15, None]})
    for kind in ("w", "d", "cw", "cd", "cb"):
        rows[f"{kind}c"], rows[f"{kind}s"] = [1, 0, 0], [1, 3, 0]
    assert children.summarize_balance8(rows).loc["6-7"].tolist() == [1] + [0.25] * 5


@pytest.mark.parametrize("success_count", [0, 4, 6])
def test_subject_proportion_has_exact_binomial_interval(success_count):
    subjects = pd.DataFrame(
        {"task": "a", "subject": range(6), "passed": np.arange(6) < success_count}
    )
    row = Cohorts(Results({"subjects": subjects})).mean(subjects, "passed", {"task": "a"})
    assert (row["low"], row["high"]) == pytest.approx(binomtest(success_count, 6).proportion_ci())


def test_misspelled_control_raises_error():
    subjects = pd.DataFrame({"task": ["a", "even"], "subject": 1, "gap": 1.0})
    cohorts = Cohorts(Results({"subjects": subjects}), {"even": "nothing was biased"})
    with pytest.raises(CogsimError, match="did you mean 'even'"):
        cohorts.claims(subjects, Effect("gap", "it", "gap", control="evn"))


@pytest.mark.parametrize(
    ("study", "phrase"),
    [
        ("balance-scale", f"taken at epoch {balance_scale.YOUNG_EPOCH},"),
        ("conservation", "over epochs 50, 60, 70,"),
        (
            "conservation",
            f"under {SMALL_NUMBER_LIMIT} items, and large ones over {LARGE_NUMBER_LIMIT}.",
        ),
        ("transitivity", "twin learnt to a score threshold of 0.2."),
        ("seriation", f"Young means epoch {seriation.YOUNG_EPOCH}."),
        ("probability-learning", f"after {CESSATION_PHASES} output phases"),
        ("probability-learning", f"its error by under {CESSATION_CHANGE:.0%},"),
        ("correlated-features", "twin stopped at a score threshold of 0.6."),
    ],
)
def test_methods_define_terms_used_in_findings(cohort_results, study, phrase):
    assert phrase in " ".join(build_report(cohort_results(study)).methods)


def test_methods_list_all_swept_values(spec_runner):
    results = spec_runner(
        study="transitivity", subjects=2, protocol={"deeper_threshold": [0.3, 0.2]}
    )
    assert "threshold of 0.3 or 0.2." in " ".join(build_report(results).methods)


def test_report_counts_examples_that_follow_earlier_rule(cohort_results):
    results, order = cohort_results("balance-scale"), ["I", "II", "III", "addition"]
    rows = select(results.table("imagining"), task="balance-scale")
    imagined, judged = (
        select(rows, source=source).diagnosis.astype(object).replace("torque", "addition")
        for source in ("imagined", "judged")
    )
    earlier = [
        order.index(imagined_rule) < order.index(judged_rule)
        for imagined_rule, judged_rule in zip(imagined, judged, strict=True)
        if imagined_rule in order and judged_rule in order
    ]
    assert f"an earlier one in {np.mean(earlier):.0%} " in join_report_text(build_report(results))
