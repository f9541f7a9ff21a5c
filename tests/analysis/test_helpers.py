"""Worked examples for the internal helpers of `cogsim.analysis`."""

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim.analysis import applicability, methods, table_notes, words
from cogsim.analysis.groups.effects import compute_welch_difference
from cogsim.analysis.groups.resampling import resample_group_statistics
from cogsim.analysis.longitudinal.report import describe_source_attribution
from cogsim.analysis.pictures import build_example_figures
from cogsim.analysis.plots import histories, stimuli
from cogsim.analysis.plots.wiring import plot_wiring_arrays
from cogsim.analysis.regimes import describe_training_regimes
from cogsim.analysis.rivalry import get_lesion_account
from cogsim.analysis.sentences import format_status_counts
from cogsim.analysis.stats import status
from cogsim.analysis.stats.effects import compute_margin_scales
from cogsim.analysis.stats.single_case import standardize_leave_one_out
from cogsim.analysis.stats.status import SampleStatistics
from cogsim.analysis.stimuli import build_stimulus_figures
from cogsim.analysis.tables import format_cell_names
from cogsim.store.results import Results


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (words.format_number, [0.91234], "0.912"),
        (words.format_number, [15.26], "15.3"),
        (words.format_number, [1712.4], "1,712"),
        (words.format_number, [np.nan], words.MISSING_SYMBOL),
        (words.format_p_value_cell, [0.0366], ".037"),
        (words.format_p_value_cell, [1e-9], "< .001"),
        (words.format_p_value_cell, [1], "> .999"),
        (words.format_confidence_level, [0.05], "95%"),
        (words.format_setting_label, ["beta", 10.0], "beta 10"),
        (words.format_setting_label, ["learner", "cascade"], "cascade"),
        (words.format_value_range, [pd.Series([0.5, 0.931]), 2], "0.50 to 0.93"),
        (words.format_value_range, [pd.Series([0.931, 0.934]), 2], "0.93"),
        (words.join_nonempty, ["It rose.", "", "It fell."], "It rose. It fell."),
        (words.to_sentence_case, ["accuracy on XOR"], "Accuracy on XOR"),
        (words.to_mid_sentence_case, ["Accuracy on XOR"], "accuracy on XOR"),
        (words.to_mid_sentence_case, ["RMS error"], "RMS error"),
    ],
)
def test_formatter_returns_expected_text(function, arguments, expected):
    assert function(*arguments) == expected


def test_cell_names_include_swept_settings():
    rows = pd.DataFrame({"task": ["xor"], "beta": 10})
    assert format_cell_names(rows, ["task", "beta"]).item() == "xor (beta 10)"


def test_status_counts_can_include_zeros():
    phrases = {"impaired": "fell", "spared": "held"}
    text = format_status_counts(["spared", "spared"], phrases, include_zero_counts=True)
    assert text == "none fell and 2 held"


def test_source_attribution_names_citation():
    assert describe_source_attribution("Shultz (1998)").startswith(
        "The study is after Shultz (1998)"
    )


def test_training_description_states_regime_and_settings():
    spec = {"learner": {"max_recruits": 9}, "regimes": {"six": [{"name": "whole"}]}}
    assert describe_training_regimes(spec) == (
        "On six it was trained on every row, with nothing to guard against noise "
        "(max_recruits = 9)."
    )


def test_omitted_lesions_are_named_with_incompatible_component():
    results = Results({}, spec={"lesions_left_out": {"gradient-cut": ["metropolis"]}})
    assert methods.describe_omitted_lesions(results) == (
        "Some lesions do not suit every subject. Left out for metropolis: gradient-cut."
    )


def test_empty_results_have_no_table_notes_or_example_figures():
    results = Results({})
    assert table_notes.describe_table_methods(results) == ""
    assert table_notes.build_judge_findings(results) == []
    assert table_notes.build_stimulus_sections(results) == []
    assert table_notes.find_tasks_without_usable_judge(results) == set()
    assert table_notes.find_tasks_with_fitted_beta(results) == []
    assert build_example_figures(results) == []


def test_lower_is_better_measure_has_negative_sign():
    results = Results({}, measures={"errors": {"higher_is_better": False}})
    assert applicability.resolve_measure_sign(results, "errors") == -1


def test_fully_listed_task_has_no_new_items():
    results = Results({}, table_notes={"shapes": {"judge": {"listed": {"share": 1.0}}}})
    assert applicability.find_tasks_without_new_items(results) == ["shapes"]


def test_no_hidden_unit_mask_marks_subjects_without_units():
    subjects = pd.DataFrame({"task": "xor", "subject": [1, 2], "n_hidden": [0, 3]})
    scores = subjects[["task", "subject"]].assign(lesion="unit-loss")
    mask = applicability.compute_no_hidden_unit_mask(Results({"subjects": subjects}), scores)
    assert mask.tolist() == [True, False]


def test_pathway_lesion_belongs_to_generator_account():
    assert get_lesion_account("two-module", "pathway") == "two modules, generator"


def test_margin_scale_is_baseline_only_for_unbounded_measures():
    effects = pd.DataFrame({"measure": ["epochs", "validity"], "baseline": [200, 0.9]})
    scores = pd.DataFrame({"epochs": [200], "validity": [0.9]})
    assert compute_margin_scales(effects, scores).tolist() == [200.0, 1.0]


def test_added_score_updates_sd():
    sample = SampleStatistics(np.array([3]), np.array([0.0]), np.array([0.0]))
    assert sample.with_added_score(1.0).sd.tolist() == [0.5]


def test_degrees_of_freedom_for_one_and_two_samples():
    sample = SampleStatistics(np.array([4]), np.array([0.0]), np.array([1.0]))
    assert [array.item() for array in status.compute_standard_error_and_df(sample)] == [0.5, 3.0]
    assert compute_welch_difference(sample, sample, 0.05)["df"].item() == 6.0


def test_statuses_with_and_without_margin():
    rows = {"n": [9, 9], "mean": [1, 0.1], "sd": [1, 1], "low": [0.2, -0.7], "high": [1.8, 0.9]}
    assert status.assign_statuses(rows)["status"].tolist() == ["more", "undecided"]
    unchanged = {"n": [3, 30]} | {key: [0, 0] for key in ("mean", "sd", "low", "high")}
    statuses = status.assign_statuses(unchanged, margin=0.05)["status"]
    assert statuses.tolist() == ["undecided", "spared"]


def test_failure_loss_is_no_less_than_twice_margin():
    assert status.compute_failure_loss(np.array([0.05, 0.2])) == pytest.approx([1 / 3, 0.4])


def test_sparing_needs_eighteen_subjects_at_default_margin():
    assert status.find_minimum_cohort_for_sparing(0.05, 0.05) == 18


def test_resampled_constant_scores_have_zero_sd():
    statistics = resample_group_statistics(np.array([[0.7], [0.7]]), 5, 2, np.random.default_rng(1))
    assert statistics.sd.tolist() == [[0.0], [0.0]]


def test_standardization_excludes_case_from_its_controls():
    cases = standardize_leave_one_out([[9], [9]], [3, -1], [[1], [2], [3], [9]])
    assert cases.z.round(1).tolist() == [[7.0], [1.5]]


def test_error_plot_marks_end_of_candidate_phase():
    ax = histories.plot_error_by_epoch(np.array([9, 8, np.nan, np.nan, 5]))
    assert ax.lines[-1].get_xdata().tolist() == [4]


def test_stuck_trace_is_labeled():
    ax = histories.plot_chain_traces(np.zeros((2, 9)), np.array([False, True]), "x1")
    assert ax.lines[1].get_label() == "Stuck"


def test_wiring_plot_accepts_network_without_hidden_units():
    wiring = cogsim.grow(cogsim.tasks.xor()).stages[0].wiring()
    assert plot_wiring_arrays(wiring).get_xlabel() == "Layer"


def test_two_inputs_give_no_stimulus_figures():
    assert build_stimulus_figures({"columns": np.array(["x", "y"])}, 1, "xor") == []


def test_pixel_column_names_are_images_and_white_noise_is_not():
    assert stimuli.has_image_stimuli({"columns": np.array(["y0_x0", "y0_x1"])})
    assert stimuli.detect_square_image_side(np.random.default_rng(0).normal(size=(50, 64))) is None


def test_image_grids_have_expected_shapes():
    ax = stimuli.plot_square_image_grid(np.zeros((2, 3, 16)), ["a", "b"])
    assert ax.images[0].get_array().shape == (11, 16)
    ax = stimuli.plot_image_grid(np.zeros((2, 3, 4, 4), np.uint8), ["a", "b"])
    assert ax.images[0].get_array().shape[2] == 3


def test_gallery_rows_are_labeled_by_category():
    arrays = {"columns": ["y0_x0", "y0_x1"], "categories": ["a"], "low": [0], "high": [1]}
    ax = stimuli.plot_example_gallery(np.ones((1, 3, 2)), arrays)
    assert ax.get_yticklabels()[0].get_text() == "a"


def test_most_discriminative_column_is_selected():
    inputs = [[0, 5, 1], [1, 5, 1], [0, 5, 2], [1, 5, 2]]
    assert stimuli.select_discriminative_columns(inputs, [0, 0, 1, 1], 1) == [2]


def test_feature_pair_plot_labels_category_levels():
    inputs, levels = [[0, 1.5], [1, 2.5]], (["no", "yes"], [])
    ax = stimuli.plot_feature_pair(np.ones((2, 5, 2)), ["a", "b"], inputs, [0, 1], levels)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["no", "yes"]
