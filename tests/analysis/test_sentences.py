"""Reports say what was run and what was found, and no more."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError
from cogsim.analysis import (
    Cohorts,
    Curve,
    Effect,
    build_report,
    curve_figure,
    longitudinal_report,
    methods,
    plot_examples,
    select,
)
from cogsim.analysis.applicability import BUILTIN_MEASURES, compute_no_hidden_unit_mask
from cogsim.analysis.battery.contrasts import Battery
from cogsim.core.registry import is_builtin
from cogsim.measures import MEASURES
from cogsim.store.results import Results
from tests.analysis.checks import extract_report_text
from tests.analysis.simulated import LESIONS, simulate_results

FORGETTING = {"forgetting": ("learner", 0.4, 0, 0)}


def join_findings(results):
    return " ".join(build_report(results).findings)


def drop_condition(results, **condition):
    tables = {name: results.table(name) for name in results.tables}
    tables["scores"] = results.scores.drop(select(results.scores, **condition).index)
    return Results(tables, measures=results.measures, lesions=results.lesions)


def run_small_study(output_directory, **spec):
    spec = {"subjects": 2, "trials": {"count": 16, "steps": 10}} | spec
    return cogsim.run(spec, output_directory, jobs=1, report=False)


def test_reverse_dissociation_is_double_only_within_one_task():
    lesions = FORGETTING | {"proposal-noise": LESIONS["proposal-noise"]}
    results = simulate_results(subject_count=30, tasks=["xor", "iris"], lesions=lesions)
    results = drop_condition(results, task="iris", lesion="proposal-noise")
    text = join_findings(results)
    assert '"learning impaired, imagining spared", followed forgetting.' in text
    assert "a double dissociation on xor:" in text
    results = drop_condition(results, task="xor", lesion="forgetting")
    assert "double" not in join_findings(results)


def test_three_unimpaired_subjects_leave_lesion_undecided():
    text = join_findings(
        simulate_results(subject_count=3, lesions={"blur": ("learner", 0, 0, 0)}, noise_sd=0.001)
    )
    assert "was undecided in every condition" in text and "takes 18 subjects" in text
    assert "Neither" not in text


def test_missing_secondary_measures_are_distinguished_from_spared_ones():
    results = simulate_results(lesions={"output-gain": ("learner", 0, 0, 0.4)})
    assert "Every other measure of learning was spared too" in join_findings(results)
    del results.measures["confidence"], results.measures["relearning_epochs"]
    assert "No other measure of learning was run" in join_findings(results)


def test_subjects_with_no_hidden_unit_had_nothing_to_remove():
    lesions = {"unit-loss": ("learner", 0, 0, 0), "weight-noise": LESIONS["weight-noise"]}
    results = simulate_results(subject_count=30, tasks=["line", "xor"], lesions=lesions)
    results.subjects.loc[:31, "n_hidden"] = 0
    text = join_findings(results)
    assert "On line no subject had a hidden unit, so unit-loss had nothing to remove" in text
    assert "nothing to remove in 2 of 30 subjects on xor" in text
    assert "at any severity by unit-loss (on xor)" in text
    assert select(Battery(results).verdicts, task="line", lesion="unit-loss").empty


@pytest.mark.parametrize(
    ("learner", "expected_at_stage_zero"), [("cascade", True), ("backprop", False)]
)
def test_only_cascade_starts_without_hidden_units(learner, expected_at_stage_zero):
    subjects = pd.DataFrame({"task": ["xor"], "subject": 1, "n_hidden": 4})
    scores = pd.DataFrame({"task": "xor", "subject": 1, "stage": [0, 1], "lesion": "unit-loss"})
    spec = {"kind": "two-module", "learner": {"name": learner}}
    results = Results({"subjects": subjects}, spec=spec)
    assert compute_no_hidden_unit_mask(results, scores).tolist() == [expected_at_stage_zero, False]


def test_error_measure_with_wrong_direction_raises():
    results = simulate_results(subject_count=3, lesions=FORGETTING)
    for table in (results.scores, results.table("chance")):
        table["errors"] = 1 - table.pop("accuracy")
    del results.measures["confidence"], results.measures["relearning_epochs"]
    results.measures["errors"] = {"ability": "learning", "higher_is_better": True}
    with pytest.raises(CogsimError, match=r"'errors'.*higher_is_better=False"):
        build_report(results)
    results.measures["errors"]["higher_is_better"] = False
    assert select(Battery(results).verdicts, severity=1).learning.item() == "impaired"


def test_builtin_measure_list_matches_registry():
    builtin_names = {name for name, measure in MEASURES.items() if is_builtin(measure.score)}
    assert set(BUILTIN_MEASURES) == builtin_names


def test_memory_and_coherence_are_reported_only_for_scored_tasks():
    results = simulate_results(
        subject_count=30, tasks=["xor", "iris"], lesions={"unbinding": ("memory", 0, 0, 0)}
    )
    results = drop_condition(results, task="xor", lesion="unbinding")
    scores = results.scores
    scores["coherence"] = (scores.coverage - 0.3 * scores.severity).where(scores.task == "iris")
    results.measures["coherence"] = {"ability": "imagining"}
    assert "In 2 of those 2 conditions it spared accuracy and validity" in extract_report_text(
        results
    )
    assert Battery(results).verdicts.by_construction.all()


@pytest.fixture(scope="module")
def shepard_results(tmp_path_factory):
    stimuli = np.array(list(product([0, 1], repeat=3)))
    task = cogsim.Task.from_arrays(stimuli, np.where(stimuli[:, 0], "a", "b"), name="cubes")
    return run_small_study(
        tmp_path_factory.mktemp("shepard"),
        study="development",
        tasks=[task],
        measures=["accuracy", "accuracy_new", "validity"],
        generator={"name": ["mala"], "prior": "flat"},
    )


def test_exhaustive_table_has_no_new_items(shepard_results):
    text = extract_report_text(shepard_results)
    assert "On cubes there are no new items" in text
    assert "accuracy on new items" not in text.lower()


def test_methods_name_flat_prior_and_judge(shepard_results):
    text = methods.describe_subjects(shepard_results)
    assert "prior = flat" in text and "flat over each column's range" in text
    assert "mixture" not in text and "the judge was the table itself" in text


def test_examples_of_few_stimuli_are_plotted_as_counts(shepard_results):
    arrays = dict(shepard_results.pictures[0].arrays)
    examples = np.zeros((1, 2, 16, 3))
    examples[0, 0, :5] = examples[0, 1, :2] = 1
    arrays |= {"examples": examples, "conditions": ["none"], "severities": [0]}
    ax = plot_examples(arrays)
    widths = [[bar.get_width() for bar in bars] for bars in ax.containers]
    assert widths == [[11, 0, 0, 0, 0, 0, 0, 5], [14, 0, 0, 0, 0, 0, 0, 2]]
    assert ax.containers[1][7].get_x() == 5 and ax.get_yticklabels()[7].get_text() == "1 1 1"


def test_single_generator_sweep_has_report_and_damaged_sham_is_rejected(tmp_path):
    spec = {"tasks": ["xor"], "measures": ["accuracy", "validity"]}
    spec["lesions"] = {"weight-noise": [0.3], "weaker-beta": [0.9]}
    assert "Of 2 conditions" in extract_report_text(
        run_small_study(tmp_path / "a", **spec, generator={"name": ["mala"]})
    )
    with pytest.raises(CogsimError, match="gate_lapses"):
        run_small_study(tmp_path / "b", **spec, generator={"gate_lapses": 0.3})


def test_methods_state_trial_length_per_task():
    spec = {"tasks": [{"name": "xor"}, {"name": "iris"}], "trials": {"count": 8, "steps": 50}}
    text = methods.describe_measures(simulate_results(spec=spec | {"trial_steps": {"iris": 400}}))
    assert "50 steps on xor and 400 steps on iris. On iris that length was found by a pilot" in text


def build_cohorts_and_curve_figure(tasks, subject_count):
    index = pd.MultiIndex.from_product([tasks, range(subject_count)], names=["task", "subject"])
    rows = index.to_frame(index=False).assign(epoch=1, gap=np.resize([-1.0, 1.0], len(index)))
    cohorts = Cohorts(Results({"subjects": rows}))
    return cohorts, curve_figure(cohorts, [Curve(rows, "Gap", {"gap": "Gap"})])


def test_single_subject_effect_is_reported_as_untested():
    cohorts, figure = build_cohorts_and_curve_figure(["xor"], subject_count=1)
    report = longitudinal_report(cohorts, "Pilot", figure, [Effect("gap", "a gap", "it")])
    assert report.findings == ["Not tested: a gap."]


def test_curve_figure_plots_all_cells_or_names_omitted_ones():
    assert (
        build_cohorts_and_curve_figure(list("abcdef"), subject_count=2)[1].data.task.nunique() == 6
    )
    figure = build_cohorts_and_curve_figure(list("abcdefghij"), subject_count=2)[1]
    assert set(figure.data.task) == set("abcdefgh") and "including i and j." in figure.caption


def test_judge_learns_narrow_bands_and_reports_accuracy(tmp_path):
    X = np.random.default_rng(1).random((240, 2))
    task = cogsim.Task.from_arrays(X, (X[:, 0] * 8).astype(int) % 2, name="bands")
    spec = {
        "measures": ["validity"],
        "lesions": {},
        "learner": {"stop": "victory", "max_recruits": 0},
    }
    text = join_findings(run_small_study(tmp_path, tasks=[task], **spec))
    assert float(re.search(r"put ([\d.]+)% of real members", text)[1]) > 90
