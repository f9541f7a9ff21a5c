"""The groups report, on synthetic cohorts with known effects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cogsim import CogsimError, analysis
from cogsim.analysis.groups import comparisons
from cogsim.store.results import Results
from cogsim.studies.groups import findings, hassabis
from cogsim.studies.groups.report import build_report

MEASURES = {"accuracy": "learning", "validity": "imagining", "coherence": "imagining"}
SITES = {"unbinding": "memory", "gate-lapses": "generator", "weight-noise": "learner"}


@pytest.fixture(autouse=True)
def few_simulated_studies(monkeypatch):
    monkeypatch.setattr(comparisons, "SIMULATED_STUDY_COUNT", 4)


def build_synthetic_results(subject_count=40, sd=0.03, recognition_intact=True, **patients):
    """Build results in which each group of `patients` is (lesion, measures reduced by 0.3)."""
    rng, rows, groups = np.random.default_rng(1), [], {}
    for name, (lesion, impaired_measures) in {"controls": (None, []), **patients}.items():
        scores = {
            measure: rng.normal(0.5 if measure in impaired_measures else 0.8, sd, subject_count)
            for measure in MEASURES
        }
        severities = {
            f"severity_{name.replace('-', '_')}": 0.5 * (name == lesion) for name in SITES
        }
        keys = {"task": "t", "subject": range(1, subject_count + 1), "group": name}
        rows.append(pd.DataFrame(keys | severities | scores))
        lesions = {lesion: 0.5} if lesion else {}
        groups[name] = {
            "subjects": subject_count,
            "lesions": lesions,
            "learner": {},
            "generator": {},
        }
    scores = pd.concat(rows, ignore_index=True)
    return Results(
        {"scores": scores, "subjects": scores.assign(recognition_intact=recognition_intact)},
        spec={"study": "groups", "groups": groups, "control_group": "controls"},
        factors=["group"],
        lesions={name: {"site": site, "description": ""} for name, site in SITES.items()},
        measures={name: {"ability": ability} for name, ability in MEASURES.items()},
    )


def join_findings(results):
    return " ".join(findings.describe_findings(analysis.Groups(results)))


@pytest.mark.parametrize(
    ("subject_count", "impaired_measures", "answer"),
    [
        (40, ["coherence"], "on t, yes."),
        (40, ["coherence", "validity"], "no, since validity was impaired."),
        (40, [], "no, since coherence was spared."),
        (3, ["coherence"], "this was not shown, since"),
    ],
)
def test_memory_finding_follows_scores(subject_count, impaired_measures, answer):
    assert answer in join_findings(
        build_synthetic_results(subject_count, amnesic=("unbinding", impaired_measures))
    )


def test_memory_finding_requires_memory_lesion():
    assert "memory" not in join_findings(
        build_synthetic_results(patients=("gate-lapses", ["coherence"]))
    )


def test_double_dissociation_requires_both_directions():
    amnesic = ("unbinding", ["coherence"])
    double = join_findings(
        build_synthetic_results(amnesic=amnesic, other=("gate-lapses", ["validity"]))
    )
    assert "the group other lost validity and kept coherence, and the group amnesic" in double
    both = ("gate-lapses", ["validity", "coherence"])
    assert "double" not in join_findings(build_synthetic_results(amnesic=amnesic, other=both))


@pytest.mark.parametrize(
    ("lesion", "intact", "status"),
    [
        ("gate-lapses", True, "spared"),
        ("gate-lapses", False, "undecided"),
        ("weight-noise", True, "undecided"),
    ],
)
def test_learning_is_spared_by_construction_only_if_no_lesion_reached_it(lesion, intact, status):
    results = build_synthetic_results(3, recognition_intact=intact, patients=(lesion, []))
    assert analysis.Groups(results).verdicts["learning"].item() == status


def test_simulated_power_matches_noncentral_t_in_large_groups():
    results = build_synthetic_results(400, sd=0.05, patients=("weight-noise", []))
    groups = analysis.Groups(results)
    row = groups.effects.iloc[2]
    se = np.hypot(row["sd"], row["sd_baseline"]) / 8000**0.5
    # A loss of two standard errors beyond the margin gives intermediate power.
    results.scores.loc[400:, "coherence"] -= row["mean"] + 0.05 + 2 * se
    statuses = analysis.Groups(results).simulated_statuses(
        {"controls": 8000, "patients": 8000}, 300
    )
    expected = stats.norm.sf(stats.norm.ppf(0.95) - 2)
    assert (statuses[:, 2] == "impaired").mean() == pytest.approx(expected, abs=0.09)


@pytest.mark.parametrize(("sd", "is_standardized"), [(0.002, False), (0.06, True)])
def test_standardized_deficit_requires_humanlike_control_variation(sd, is_standardized):
    rows = hassabis.compute_standardized_deficits(
        analysis.Groups(build_synthetic_results(sd=sd, p=("gate-lapses", ["validity"])))
    )
    assert list(rows["z"][:2].round(1)) == [-4.4, -2.8]
    assert rows["z"][2:].notna().all() == is_standardized
    assert rows["relative"][2] == pytest.approx(-0.3 / 0.8, abs=0.04)


def test_report_shows_every_subject_and_patient():
    report = build_report(build_synthetic_results(16, amnesic=("unbinding", ["coherence"])))
    (figure,) = report.figures
    for ax in analysis.draw(figure).axes:
        points = [line for line in ax.lines if line.get_marker() in ("o", "x")]
        assert sum(len(line.get_xdata()) for line in points) == 32
    tables = {table.name: table for table in report.tables}
    assert tables["single-cases"].shown["Coherence"].str.contains("*", regex=False).sum() == 16
    assert len(tables["power"].shown) == 2


@pytest.mark.parametrize("hidden_count", [0, 2])
def test_unit_loss_without_hidden_units_is_reported(hidden_count):
    results = build_synthetic_results(3, patients=("weight-noise", []))
    results.spec["groups"]["patients"]["lesions"] = {"unit-loss": 0.5}
    results.lesions["unit-loss"] = {"site": "learner"}
    results.subjects["n_hidden"] = hidden_count
    assert ("nothing to remove" in join_findings(results)) == (hidden_count == 0)


def test_undeclared_lower_is_better_measure_is_rejected():
    synthetic = build_synthetic_results(4, patients=("gate-lapses", []))
    tables = {
        "scores": synthetic.scores.assign(errors=0.0),
        "chance": synthetic.scores.assign(errors=0.5),
    }
    results = Results(tables, spec=synthetic.spec, factors=["group"], measures={"errors": {}})
    with pytest.raises(CogsimError, match="higher_is_better=False"):
        analysis.Groups(results).sign("errors")


def test_undecided_loss_with_interval_excluding_zero_states_reason():
    text = join_findings(
        build_synthetic_results(3, sd=0.01, patients=("gate-lapses", ["validity"]))
    )
    assert "too few subjects to rule out a rare contrary one" in text
    assert "contrary" not in join_findings(
        build_synthetic_results(patients=("gate-lapses", ["validity"]))
    )
