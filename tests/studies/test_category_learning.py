"""The category-learning study: its trials, its comparison with human data, and user designs."""

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim.analysis.reporting import build_report
from cogsim.core.errors import CogsimError
from cogsim.experiment.case import Case
from cogsim.fitting import make_model
from cogsim.studies.category_learning import human_data
from cogsim.studies.category_learning.protocol import (
    CategoryLearningSettings,
    build_training_trials,
    simulate_case,
    simulate_trial_evidence,
)
from cogsim.studies.category_learning.shepard import ShepardTypeComparison
from cogsim.studies.category_learning.tuned_values import TUNED_VALUES
from tests.analysis.checks import extract_report_text, find_figure_faults

STUDY = {"study": "category-learning"}


def run_study(run_directory, subject_count, **spec):
    return cogsim.run(STUDY | spec, run_directory, subjects=subject_count, jobs=1, report=False)


def build_scores(**curves):
    """Build scores for three subjects per model, whose mean is `curves[model]` (types, blocks)."""
    rows = [
        (model, task, subject, block + 1, error + 0.001 * subject, 2)
        for model, curve in curves.items()
        for task, errors in zip(human_data.SHEPARD_TYPES, curve, strict=True)
        for subject in (-1, 0, 1)
        for block, error in enumerate(errors)
    ]
    columns = ["model", "task", "subject", "block", "error", "fitted_values"]
    return pd.DataFrame(rows, columns=columns)


def test_blocks_repeat_stimuli_twice_and_first_block_covers_all_before_repeating():
    cells = build_training_trials(cogsim.tasks.shepard(3), 4, 2, seed=1).cells
    assert (np.sort(cells.reshape(4, 16)) == np.repeat(np.arange(8), 2)).all()
    assert len(set(cells[:8])) == 8


def test_published_alcove_matches_catlearn_squared_error():
    settings = CategoryLearningSettings(models=["published-alcove"])
    cases = [
        Case(task=cogsim.tasks.make(name), task_name=name, subject=subject, settings=settings)
        for name in human_data.SHEPARD_TYPES
        for subject in range(1, 21)
    ]
    errors = np.array([simulate_case(case)["scores"]["error"] for case in cases])
    means = errors.reshape(6, 20, 16).mean(axis=1)
    assert np.square(means - human_data.read_human_error_rates()).sum() == pytest.approx(
        0.142, abs=0.015
    )


def build_case(**settings):
    settings = CategoryLearningSettings(blocks=4, **settings)
    return Case(task=cogsim.tasks.shepard(2), task_name="type-2", subject=1, settings=settings)


@pytest.mark.parametrize("name", ["cascade", "alcove"])
def test_model_name_has_default_settings(name):
    case, model = build_case(models=[name, f"{name}-shepard"]), make_model(name)
    trials = build_training_trials(case.task, 4, 2, case.seed("order"))
    probabilities = model.rule.compute_choice_probabilities(
        simulate_trial_evidence(model, trials, case.growth_seed())
    )
    expected = 1 - probabilities[np.arange(len(trials)), trials.feedback].reshape(4, -1).mean(1)
    scores = simulate_case(case)["scores"]
    default_errors, tuned_errors = scores["error"].reshape(2, 4)
    assert default_errors == pytest.approx(expected) and tuned_errors != pytest.approx(expected)
    assert scores["fitted_values"][0] == 0 < scores["fitted_values"][-1]


@pytest.mark.parametrize(
    "settings",
    [
        {"models": ["alcove"], "fitted": True},
        {"models": ["mine"], "values": {"mine": {"name": "alcove-shepard"}}},
    ],
)
def test_tuned_values_apply_on_request(settings):
    expected = simulate_case(build_case(models=["alcove-shepard"]))["scores"]
    scores = simulate_case(build_case(**settings))["scores"]
    for column in ("error", "fitted_values"):
        assert scores[column].tolist() == expected[column].tolist()


def test_report_lists_difficulty_order_violations():
    human_errors = human_data.read_human_error_rates()
    easy_type_four_errors = human_errors[[0, 1, 2, 0, 4, 5]]
    comparison = ShepardTypeComparison(
        build_scores(cascade=easy_type_four_errors, alcove=human_errors), alpha=0.05
    )
    assert comparison.find_order_violations("alcove") == (
        [],
        [],
    ) and comparison.find_order_violations("cascade") == (["IV < II"], ["I = IV"])
    assert comparison.compute_squared_error("cascade")[0] == pytest.approx(
        np.square(human_errors[3] - human_errors[0]).sum()
    )
    text = " ".join(comparison.describe_findings())
    assert "cascade fitted worse than ALCOVE" in text and "It held for alcove." in text


@pytest.mark.parametrize(("better", "verdict"), [(True, "narrowed"), (False, "widened")])
def test_attention_effect_is_reported_in_both_directions(better, verdict):
    human_errors = human_data.read_human_error_rates()
    curves = [human_errors[[0, 1, 2, 0, 4, 5]], human_errors][:: 1 if better else -1]
    scores = build_scores(**dict(zip(["cascade", "attentive-cascade"], curves, strict=True)))
    assert (
        f"attention {verdict} the gap"
        in ShepardTypeComparison(scores, 0.05).describe_findings()[-1]
    )


def test_builtin_spec_reports_every_model(tmp_path):
    results = cogsim.run("category-learning", tmp_path, subjects=2, jobs=1, report=False)
    assert list(results.scores["model"].unique()) == list(TUNED_VALUES)
    assert results.failures.empty and results.subjects["like_people"].all()
    text = extract_report_text(results)
    assert "31 of 91 people" in text and "Guessing alone gives 25%" in text
    assert "with 11 fitted values against 5" in text and "With attention to inputs" in text
    assert not find_figure_faults(build_report(results))


def test_user_task_with_transfer_items(tmp_path):
    birds = pd.DataFrame({"size": [1, 2, 8, 9], "colour": ["red", "blue", "red", "green"]})
    task = cogsim.Task.from_arrays(birds, ["wren", "wren", "hawk", "hawk"], name="birds")
    values = {
        "exemplar": {"background": 0, "sensitivity": 20},
        "amnesic": {"name": "exemplar", "unit-loss": 1},
    }
    protocol = {"models": list(values), "values": values, "fitted": False, "blocks": [1, 2]}
    protocol["transfer"] = [[7, "green"]]
    results = run_study(tmp_path, 1, tasks=[task], protocol=protocol)
    hawk = results.table("transfer").query("category == 'hawk' and blocks == 2").set_index("model")
    assert hawk.probability["exemplar"] > 0.95 and hawk.probability["amnesic"] == 0.5
    text = extract_report_text(results)
    assert "size 7, colour green" in text and "amnesic (blocks 2)" in text
    assert "Nosofsky" not in text


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"learner": {"name": "backprop"}}, "takes its learners from `models`"),
        ({"protocol": {"models": ["packer"]}}, "does not predict choices"),
        ({"protocol": {"values": {"gcm": {}}}}, "'gcm' is not among the models"),
        ({"protocol": {"values": {"alcove": {"sensitivty": 1}}}}, "sensitivty"),
        ({"protocol": {"transfer": [[1]]}}, "item 1 needs a value for each of"),
        ({"protocol": {"transfer": [[1, 0, "x"]]}}, "'x' is not a number"),
        ({"protocol": {"blocks": 10**6}}, "more than 100,000 trials"),
    ],
)
def test_invalid_spec_is_rejected_before_run_starts(spec, message, tmp_path):
    with pytest.raises(CogsimError, match=message):
        run_study(tmp_path / "run", 1, **spec)
    assert not (tmp_path / "run").exists()
