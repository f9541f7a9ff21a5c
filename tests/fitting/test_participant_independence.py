"""A participant's fit depends on their own trials alone, and stays joined to their rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim.analysis import draw
from cogsim.fitting import make_model, read_trials
from cogsim.fitting.candidates import build_candidates
from cogsim.fitting.reports import build_report
from cogsim.fitting.search import LikelihoodFunction
from tests.tables.trials.experiments import FEATURES, build_tidy_trials

RANGES = {"size": (0, 9), "tilt": (0, 9)}
NAMES = ["A", "b", "zib", "dax", "7", "Type 2", "ü", "_", "10", "Q"]
MODELS = {
    "exemplar": {},
    "prototype": {},
    "alcove": {"weight-noise": 0.3},
    "cascade": {"ensemble": 2, "epochs_per_trial": 3.0},
    "backprop": {"ensemble": 2},
}


def build_participant_table(name, categories, rng):
    """Return 24 trials, which teach and choose each of `categories`."""
    stimuli = rng.integers(0, 10, (24, 2))
    labels, responses = (rng.permutation(np.arange(24) % len(categories)) for _ in range(2))
    names = np.array(categories, object)
    frame = pd.DataFrame(stimuli, columns=FEATURES).assign(participant=name, trial=range(24))
    feedback = np.where(rng.random(24) < 0.15, None, names[labels])
    return frame.assign(feedback=feedback, response=names[responses])


def compute_log_likelihoods(frame):
    [trials] = [
        candidate
        for candidate in read_trials(frame, FEATURES, ranges=RANGES)
        if candidate.participant == "target"
    ]
    return [make_model(name, **values).log_likelihoods(trials) for name, values in MODELS.items()]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.integers(2, 4), st.permutations(NAMES), st.integers(0, 3))
def test_choice_likelihood_ignores_interleaving_names_and_others(
    seed, category_count, names, other_count
):
    isolated = build_participant_table(
        "target", list("wxyz")[:category_count], np.random.default_rng(seed)
    )
    rng = np.random.default_rng(seed)
    frames = [build_participant_table("target", names[:category_count], rng)]
    frames += [
        build_participant_table(f"other {i}", list(rng.permutation(NAMES)[: 2 + i]), rng)
        for i in range(other_count)
    ]
    times = np.concatenate([np.sort(rng.random(24)) for _ in frames])
    mixed = pd.concat(frames).iloc[times.argsort()]
    np.testing.assert_allclose(
        compute_log_likelihoods(mixed), compute_log_likelihoods(isolated), rtol=1e-12
    )


@pytest.fixture
def unequal_categories():
    rng = np.random.default_rng(0)
    sets = {"first": ["dax", "wug"], "second": ["fep", "wug", "zib"]}
    return pd.concat(
        [build_participant_table(*item, rng) for item in sets.items()], ignore_index=True
    )


@pytest.mark.parametrize("pooled", [False, True])
def test_fit_with_unequal_categories(tmp_path, unequal_categories, pooled):
    results = cogsim.fit(
        unequal_categories,
        FEATURES,
        ["exemplar"],
        tmp_path,
        pooled=pooled,
        folds=2,
        jobs=1,
        report=False,
    )
    fits, predictions = results.table("fits"), results.table("predictions")
    np.testing.assert_allclose(fits["chance_log_likelihood"], -24 * np.log([2, 3]))
    chosen = [row[f"probability_{row['response']}"] for _, row in predictions.iterrows()]
    np.testing.assert_allclose(np.log(chosen), predictions["log_likelihood"])
    probabilities = predictions.filter(like="probability_")
    assert probabilities.notna().sum(axis=1).tolist() == [2] * 24 + [3] * 24
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert cogsim.study.verify(tmp_path, jobs=1)
    report = build_report(results)
    for figure in report.figures if pooled else ():
        assert draw(figure).axes
    [summary] = [table.data for table in report.tables if table.name == "trials"]
    assert summary["categories"].tolist() == ["dax, wug", "fep, wug, zib"]


def test_predictions_keep_source_columns(tmp_path):
    frame = build_tidy_trials(2, 20)
    frame["phase"] = np.where(frame["trial"] > 10, "test", "training")
    frame["trial"] = (frame["trial"] - 1) % 10 + 1
    frame = frame.assign(model="Ford", source_trial="x", code="007", rt=frame.index / 4, group=1)
    frame.loc[3, "response"] = None
    frame.to_csv(tmp_path / "trials.csv", index=False)
    results = cogsim.fit(
        tmp_path / "trials.csv",
        FEATURES,
        ["exemplar"],
        tmp_path / "fit",
        free={},
        jobs=1,
        report=False,
    )
    predictions, scored = results.table("predictions"), frame.drop(3)
    assert predictions["trial"].tolist() == [i % 20 + 1 for i in scored.index]
    assert predictions["source_row"].tolist() == (scored.index + 2).tolist()
    assert set(predictions["source_file"]) == {"trials.csv"}
    renamed = {"trial": "source_source_trial", "model": "source_model"}
    for name in ("trial", "model", "source_trial", "phase", "code", "rt", "group"):
        assert predictions[renamed.get(name, name)].tolist() == scored[name].tolist()
    assert cogsim.study.verify(results.folder, jobs=1)
    assert "Ford" not in "".join(figure.data.to_csv() for figure in build_report(results).figures)


def test_report_compares_models_without_constant_responder(tmp_path):
    frame = build_tidy_trials(3, 30)
    frame.loc[frame["participant"] == "p2", "response"] = "alpha"

    def fit_and_report(table, name):
        keywords = {"free": {}, "jobs": 1, "report": False, "ranges": RANGES}
        return build_report(
            cogsim.fit(table, FEATURES, ["exemplar", "prototype"], tmp_path / name, **keywords)
        )

    report = fit_and_report(frame, "all")
    others = fit_and_report(frame[frame["participant"] != "p2"], "others")
    [finding] = [text for text in report.findings if "p2 chose alpha on 30 of 30" in text]
    assert others.findings[0] in finding and others.findings[0] not in report.findings
    tables = {table.name: table.data for table in report.tables}
    pd.testing.assert_frame_equal(
        tables["comparison-without-constant-responders"], others.tables[0].data
    )
    assert not any("constant" in table.name for table in others.tables)


@pytest.mark.parametrize(
    "bounds",
    [
        {"background": (0, 10_000), "determinism": (0, 1000)},
        {"background": (1e-9, 1e9), "determinism": (1e-6, 1e6), "sensitivity": (1e-6, 1e4)},
    ],
)
def test_wider_bounds_reach_default_maximum(bounds):
    defaults = dict.fromkeys(["sensitivity", "background", "determinism", "lapse"])
    for trials in read_trials(build_tidy_trials(4, 48), FEATURES):
        narrow, wide = (
            LikelihoodFunction(
                build_candidates(["exemplar"], [trials], free)["exemplar"], [trials]
            ).maximize()
            for free in (defaults, defaults | bounds)
        )
        assert wide.log_likelihoods.sum() > narrow.log_likelihoods.sum() - 0.01
