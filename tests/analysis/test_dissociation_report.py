import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from scipy.stats import ttest_rel

from cogsim import CogsimError, analysis
from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.pictures import build_example_figures
from cogsim.store.results import Results
from tests.analysis.checks import (
    check_report,
    extract_report_text,
    find_figure_faults,
    find_label_faults,
)
from tests.analysis.simulated import LESIONS, build_picture, simulate_results

SPECIAL_CHARACTER_LESIONS = {"=1+1": ("generator", 0, 0, 0.4), "<b>$x_$": ("learner", 0, 0.6, 0.4)}


def test_report_with_special_characters_passes_browser_check(tmp_path):
    tasks = ["$x_$", "a task with a name that is much too long for any panel to hold"]
    pictures = [
        build_picture(tasks[0], SPECIAL_CHARACTER_LESIONS, ["=1+1", "<b>", "$x_$"], feature_count=4)
    ]
    results = simulate_results(
        tasks=tasks, lesions=SPECIAL_CHARACTER_LESIONS, pictures=pictures, folder=tmp_path
    )
    text = check_report(results)
    assert "sparing accuracy: <b>$x_$." in text
    verdicts = pd.read_csv(tmp_path / "tables/verdicts.csv")
    assert set(verdicts.lesion) == {"'=1+1", "<b>$x_$"}


def test_findings_name_simulated_effects():
    findings = analysis.build_report(simulate_results()).findings
    assert "spared learning: proposal-noise." in findings[0]
    assert "by construction" in findings[0]
    assert "output-gain" in findings[1]
    assert "weight-noise" not in findings[1]
    assert "confidence" in findings[1]
    assert "relearning" not in findings[1]
    assert "gradient-cut" in findings[2]
    assert findings[3].startswith("Of 8 conditions, 4 impaired imagining and spared learning")


def test_mimicry_on_secondary_imagining_measure_is_reported():
    results = simulate_results(lesions={"output-gain": ("learner", 0, 0.6, 0)})
    results.scores["coverage"] -= 0.3 * results.scores.severity
    finding = analysis.build_report(results).findings[0]
    assert finding.startswith("No lesion of the learner was shown to impair validity")
    assert "impairing coverage with accuracy spared" in finding
    assert "revealed by confidence (2 of 2 such conditions)" in finding


def test_example_figure_with_many_conditions_plots_one_severity_per_lesion():
    subject_picture = build_picture("xor", ["a"] * 6 + ["b"] * 6)
    subject_picture.arrays["severities"][1:] = [0.1, 0.2, 0.9, 0.4, 0.5, 1] * 2
    (figure,) = build_example_figures(simulate_results(pictures=[subject_picture]))
    plotted_conditions = figure.data[["lesion", "severity"]].drop_duplicates().to_numpy().tolist()
    assert plotted_conditions == [["none", 0], ["a", 0.9], ["b", 0.9]]
    assert (
        figure.data.iloc[-1, -2:].tolist() == subject_picture.arrays["examples"][9, -1, -1].tolist()
    )


def test_sparing_by_construction_requires_unreachable_learner():
    results = simulate_results(lesions=LESIONS | {"replayed": ("generator", 0.01, 0.3, 0.4)})
    by_construction_verdicts = analysis.select(Battery(results).verdicts, by_construction=True)
    assert set(by_construction_verdicts.lesion) == {"proposal-noise", "gradient-cut"}


def test_interaction_matches_simulated_effect_size():
    battery = Battery(simulate_results(subject_count=400))
    contrast = analysis.select(battery.interaction, site="generator", against="learner")
    assert contrast["mean"].item() == pytest.approx(-0.3 + 0.15, abs=0.005)


def test_interaction_is_computed_per_task():
    results = simulate_results(tasks=["xor", "iris"])
    scores = results.scores
    scores.loc[(scores.task == "iris") & (scores.site == "pathway"), "validity"] = np.nan
    table = Battery(results).interaction
    assert table.task.tolist() == ["xor"] * 3 + ["iris"]
    iris = scores[scores.task == "iris"]
    gaps = (iris.validity - iris.accuracy).groupby([iris.site, iris.subject]).mean()
    t = ttest_rel(gaps["generator"], gaps["learner"]).statistic
    assert (table.t.iloc[-1], table.f.iloc[-1]) == pytest.approx((t, t**2))


def test_single_subject_report_has_explanation_and_figures():
    results = simulate_results(
        subject_count=1,
        lesions=SPECIAL_CHARACTER_LESIONS,
        pictures=[build_picture("xor", SPECIAL_CHARACTER_LESIONS, feature_count=1)],
    )
    assert "With one subject to a task there are no intervals" in extract_report_text(results)
    assert find_figure_faults(analysis.build_report(results)) == []


def test_identical_scores_are_reported():
    results = simulate_results(noise_sd=0, lesions={"gradient-cut": LESIONS["gradient-cut"]})
    assert "identical under sham and under every lesion" in extract_report_text(results)
    assert "impaired**" in extract_report_text(simulate_results(noise_sd=0))


def test_report_opens_with_unsolved_cohort():
    results = simulate_results(subject_count=2)
    results.subjects["solved"] = False
    assert extract_report_text(results).startswith(
        "No subject learnt its task (2 on xor). Subjects that did not learn were tested"
    )
    results = Results({"subjects": results.subjects, "scores": results.scores[:0]})
    assert "Subjects that did not learn were not scored" in extract_report_text(results)


def test_report_accepts_any_subset_of_measures_and_lesions():
    assert "No lesion was scored" in extract_report_text(simulate_results(lesions={}))
    results = simulate_results(tasks=["xor", "iris"])
    results.scores.loc[results.scores.task == "iris", "validity"] = np.nan
    assert "validity was not measured" in extract_report_text(results)
    del results.measures["validity"]
    assert "Verdicts, from accuracy and coverage" in extract_report_text(results)
    del results.measures["coverage"]
    assert "No measure of imagining was scored" in extract_report_text(results)


def test_sweep_is_analyzed_per_cell():
    results = simulate_results(
        tasks=["10", "20"], lesions=SPECIAL_CHARACTER_LESIONS, factors=["beta"]
    )
    for name in results.tables:
        table = results.table(name)
        table["beta"], table["task"] = table.task.astype(float), "xor"
    assert "on xor (beta 20)" in extract_report_text(results)
    assert set(Battery(results).effects.n) == {20}


def test_plots_use_caller_axes_and_preserve_rc_params():
    scores = simulate_results(lesions=SPECIAL_CHARACTER_LESIONS).scores.rename(
        columns={"validity": "$x_$"}
    )
    staged_scores = scores.assign(stage=scores.subject % 4 * scores.severity * 2)
    left, right = Canvas(dpi=300, layout="constrained").subplots(1, 2)
    assert analysis.plot_dose_response(scores, "<b>$x_$", ["accuracy", "$x_$"], ax=left) is left
    assert analysis.plot_development(staged_scores, "$x_$", ax=right) is right
    assert matplotlib.rcParams["text.parse_math"]
    assert find_label_faults(left.figure) == []
    means = scores[scores.lesion != "=1+1"].groupby("severity")["$x_$"].mean()
    curve = next(line for line in left.lines if line.get_label() == "$x_$")
    assert curve.get_ydata() == pytest.approx(means.to_numpy())
    assert "0\n(20)" in [label.get_text() for label in right.get_xticklabels()]
    with pytest.raises(CogsimError, match="one task"):
        analysis.plot_dose_response(simulate_results(tasks=["a", "b"]).scores, "output-gain")


def test_map_orientation_matches_inputs():
    evidence = np.zeros((2, 3, 2))
    evidence[1, 0, 1] = 1  # High on the second input, low on the first.
    canvas = Canvas(figsize=(1, 1), dpi=30)
    FigureCanvasAgg(canvas)
    analysis.plot_map(evidence, [0, 0], [1, 1], ax=canvas.add_axes((0, 0, 1, 1)))
    canvas.canvas.draw()
    blue = np.asarray(canvas.canvas.buffer_rgba())[3::23, 3::23, 2]
    assert (blue < 250).tolist() == [[True, False], [False, False]]
