import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_rel

import cogsim
from cogsim.analysis.recovery import (
    LASTING_DEFICIT,
    NO_CLEAR_DEFICIT,
    RECOVERED,
    UNDECIDED,
    Recovery,
)
from cogsim.analysis.stats.intervals import select
from cogsim.store.results import Results
from cogsim.studies.onset.protocol import OnsetSettings
from tests.studies.cases import build_spec_work, simulate_spec_case

SPEC = {"study": "onset", "tasks": ["xor"], "measures": ["accuracy", "validity"]}
COSTS = ["further_units", "further_epochs"]


def test_onset_stages_are_rounded_and_ordered_by_age():
    assert OnsetSettings().compute_onset_stages(14) == {
        "early": 4,
        "midway": 7,
        "late": 11,
        "grown": 14,
    }
    assert list(OnsetSettings(onsets={"old": 0.9, "young": 0.1}).compute_onset_stages(10)) == [
        "young",
        "old",
    ]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.floats(0, 1), st.integers(0, 50))
def test_onset_maps_to_nearest_stage(fraction, last_stage):
    stage = OnsetSettings(onsets={"when": fraction}).compute_onset_stages(last_stage)["when"]
    assert 0 <= stage <= last_stage and abs(stage - fraction * last_stage) <= 0.5 + 1e-9


@pytest.mark.parametrize("onsets", [{}, {"late": 1.5}, [0.25, 0.5]])
def test_invalid_onsets_are_rejected(onsets):
    with pytest.raises(cogsim.CogsimError, match=r"\[protocol\]: onsets"):
        build_spec_work(SPEC | {"protocol": {"onsets": onsets}})


def test_score_row_matches_direct_api_calls():
    case, tables = simulate_spec_case(SPEC | {"lesions": {"unit-loss": [0.75]}})
    subject = cogsim.grow(case.task, case.seed("growth"))
    row = select(tables["scores"], onset="midway", lesion="unit-loss").iloc[0]
    damaged = cogsim.lesion(subject.stages[row.stage], "unit-loss", 0.75, seed=case.seed("lesion"))
    regrown = cogsim.grow(case.task, case.seed("regrowth"), start=damaged)
    assert row.age == subject.stage_epochs[row.stage]
    assert row.further_epochs == regrown.epochs
    assert row.further_units == regrown.network.n_hidden - damaged.n_hidden > 0
    acute = select(tables["acute"], onset="midway", lesion="unit-loss")["accuracy"].item()
    assert acute == pytest.approx(np.mean(damaged.classify(case.task.inputs) == case.task.labels))
    assert acute < row.accuracy == 1


def test_sham_uses_same_interruption_and_seeds():
    _, tables = simulate_spec_case(SPEC | {"lesions": {"weight-noise": [0], "gate-lapses": [1]}})
    sham, zero_severity, gate = (
        select(tables["scores"], lesion=name).reset_index(drop=True)
        for name in ("none", "weight-noise", "gate-lapses")
    )
    assert sham["further_units"][0] > 0
    pd.testing.assert_frame_equal(sham[[*COSTS, "validity"]], zero_severity[[*COSTS, "validity"]])
    pd.testing.assert_frame_equal(sham[COSTS], gate[COSTS])
    assert (gate["validity"] < sham["validity"] - 0.2).all(), "growth must not repair the generator"


@pytest.fixture(scope="module")
def synthetic_recovery():
    """A run where interruption costs 300 epochs, and "transient" 100 early and 250 late."""
    rng, subject_count, acute, final = np.random.default_rng(1), 30, [], []
    # lesion -> (acute loss, lasting loss, sd of the lasting loss, early cost, late cost)
    lesions = {"none": (0, 0, 0, 0, 0), "transient": (0.3, 0, 0.01, 100, 250)}
    lesions |= {
        "permanent": (0.3, 0.3, 0.01, 0, 0),
        "harmless": (0, 0, 0, 0, 0),
        "noisy": (0.3, 0.05, 0.2, 0, 0),
    }
    for name, (acute_loss, lasting_loss, sd, *costs) in lesions.items():
        for onset, cost in zip(("early", "late"), costs, strict=True):
            keys = {
                "task": "xor",
                "subject": range(1, subject_count + 1),
                "onset": onset,
                "lesion": name,
            }
            rows = pd.DataFrame(keys).assign(site="learner", severity=float(name != "none"))
            acute.append(rows.assign(accuracy=0.5 - acute_loss))
            final.append(
                rows.assign(
                    accuracy=0.5 - lasting_loss + sd * np.resize([1, -1], subject_count),
                    further_epochs=800 + cost + rng.normal(0, 20, subject_count),
                ).assign(further_units=3, relearnt=True, stage=2, age=500, n_hidden=5)
            )
    subjects = rows[["task", "subject"]].assign(epochs=1000, n_hidden=5)
    tables = {"subjects": subjects, "acute": pd.concat(acute), "scores": pd.concat(final)}
    return Recovery(Results(tables, measures={"accuracy": {"ability": "learning"}}))


def test_synthetic_outcomes_are_classified(synthetic_recovery):
    outcomes = (
        select(synthetic_recovery.outcomes, onset="late").set_index("lesion")["outcome"].to_dict()
    )
    assert outcomes == {
        "transient": RECOVERED,
        "permanent": LASTING_DEFICIT,
        "harmless": NO_CLEAR_DEFICIT,
        "noisy": UNDECIDED,
    }


def test_interruption_cost_is_excluded_from_lesion_cost(synthetic_recovery):
    costs = select(synthetic_recovery.costs, measure="further_epochs")
    assert select(costs, status="more")["mean"].tolist() == pytest.approx([100, 250], abs=15)
    extra = select(synthetic_recovery.interruption, measure="extra_epochs")["mean"]
    assert extra.tolist() == pytest.approx([300, 300], abs=15)


def test_onset_effect_is_difference_of_differences(synthetic_recovery):
    wide = synthetic_recovery.scores.pivot(index="subject", columns=["lesion", "onset"])[
        "further_epochs"
    ]
    cost = wide["transient"] - wide["none"]
    row = select(synthetic_recovery.timing, status="more").squeeze()
    assert (row.lesion, row.onset, row.against) == ("transient", "late", "early")
    assert row.t == pytest.approx(ttest_rel(cost["late"], cost["early"]).statistic)
