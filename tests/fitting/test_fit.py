"""`cogsim.fit` and `cogsim.recover`, from a table to a run directory and its report."""

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError, study
from cogsim.analysis import draw
from cogsim.core.registry import is_builtin, temporary_parts
from cogsim.fitting import make_model, read_trials, register
from cogsim.fitting.checks import validate_no_lookahead
from cogsim.fitting.registry import MODELS
from cogsim.fitting.reports import build_report
from cogsim.learner import LEARNERS
from tests.fitting.toy_models import (
    BiasChoiceModel,
    ExponentialExampleModel,
    ThresholdChoiceModel,
    build_choice_table,
)

SERIAL_NO_REPORT = {"jobs": 1, "report": False}


@pytest.fixture(autouse=True)
def registered_toy_models():
    with temporary_parts():
        register("threshold")(ThresholdChoiceModel)
        register("threshold")(ExponentialExampleModel)
        register("bias")(BiasChoiceModel)
        yield


def run_fit(output_directory, table=None, models=("threshold", "bias"), **keywords):
    table = build_choice_table() if table is None else table
    return cogsim.fit(
        table, ["x"], models, output_directory, **{"folds": 2} | SERIAL_NO_REPORT | keywords
    )


def append_examples(frame):
    examples = pd.DataFrame({"participant": 1, "x": [0, 1, 1, 3], "asked": "b"})
    return pd.concat([frame, examples], ignore_index=True)


@pytest.mark.parametrize("pooled", [False, True])
def test_result_tables_match_numpy_oracle(tmp_path, pooled):
    frame = append_examples(build_choice_table())
    results = run_fit(tmp_path, frame, ["threshold"], pooled=pooled)
    fits, parameters = results.table("fits"), results.table("parameters")
    for row in fits.itertuples():
        participant_parameters = (
            parameters if pooled else parameters[parameters["participant"] == row.participant]
        )
        values = dict(
            zip(participant_parameters["parameter"], participant_parameters["value"], strict=True)
        )
        trials = frame[frame["participant"] == row.participant]
        choices, x = trials[trials["response"].notna()], trials["x"][trials["asked"].notna()]
        p = 1 / (1 + np.exp(-values["determinism"] * (choices["x"] / 9 - values["criterion"])))
        p = (1 - values["lapse"]) * p + values["lapse"] / 2
        total = np.log(np.where(choices["response"] == "b", p, 1 - p)).sum()
        if len(x):
            q = np.exp(-values["rate"] * x) / np.exp(-values["rate"] * np.arange(10)).sum()
            total += np.log((1 - values["example_lapse"]) * q + values["example_lapse"] / 10).sum()
        assert (row.n_trials, row.n_parameters) == (len(trials), len(values))
        assert row.log_likelihood == pytest.approx(total)
        assert pooled or row.bic == pytest.approx(len(values) * np.log(len(trials)) - 2 * total)
    assert fits["n_parameters"].tolist() == ([5, 5, 5] if pooled else [5, 3, 3])
    if pooled:
        assert fits["bic"].sum() == pytest.approx(
            5 * np.log(124) - 2 * fits["log_likelihood"].sum()
        )
    by_trial = results.table("predictions").groupby("participant")["held_out_log_likelihood"]
    assert by_trial.sum().tolist() == pytest.approx(fits["held_out_log_likelihood"].tolist())
    for figure in build_report(results).figures if pooled else ():
        assert draw(figure).axes


def test_run_directory_resumes_merges_verifies_and_exports(tmp_path):
    unsharded_fits = run_fit(tmp_path / "whole").table("fits")
    for shard_number in 1, 2:
        run_fit(tmp_path / str(shard_number), shard=(shard_number, 2))
    merged_directory = study.merge(
        [tmp_path / "1", tmp_path / "2"], tmp_path / "merged", **SERIAL_NO_REPORT
    ).folder
    next((merged_directory / "parts").glob("*.json")).unlink()
    assert study.status(merged_directory).state == "damaged"
    run_fit(merged_directory)
    pd.testing.assert_frame_equal(cogsim.read(merged_directory).table("fits"), unsharded_fits)
    assert study.verify(merged_directory, sample=2, jobs=1)
    codebook = pd.read_csv(study.export(merged_directory)[0])
    assert codebook["meaning"].notna().all() and "predictions" in set(codebook["table"])
    with pytest.raises(CogsimError, match=r"the content of trials\.json differs"):
        run_fit(merged_directory, build_choice_table(seed=1))
    with pytest.raises(CogsimError, match="folds was 2 and is now 3"):
        run_fit(merged_directory, folds=3)


def test_edited_model_is_rejected_on_resume(tmp_path, monkeypatch):
    run_fit(tmp_path, build_choice_table(2), pooled=True)
    monkeypatch.setattr(
        BiasChoiceModel, "evidence", lambda self, trials: np.zeros((len(trials), 2))
    )
    with pytest.raises(CogsimError, match=r"\(model=bias\) now gives another value"):
        run_fit(tmp_path, build_choice_table(2), pooled=True)


def test_report_names_true_model_and_flags_bound(tmp_path):
    results = run_fit(tmp_path, build_choice_table(6, 80), free={"bias": (1, 2)})
    findings = " ".join(build_report(results).findings)
    assert "The model threshold had the highest held-out likelihood" in findings
    assert "favoured threshold for 6." in findings
    assert "predicted worse by bias than by guessing" in findings
    assert "bias of bias (6)" in findings


def test_free_and_fixed_apply_to_models_with_matching_setting(tmp_path):
    models = {"a": "threshold", "b": {"name": "threshold", "criterion": 0.2}, "c": "bias"}
    free, fixed = {"a": {"criterion": (0.1, 0.9)}}, {"lapse": 0.1}
    descriptions = run_fit(tmp_path, build_choice_table(1), models, free=free, fixed=fixed).spec[
        "models"
    ]
    assert {label: list(description["free"]) for label, description in descriptions.items()} == {
        "a": ["criterion"],
        "b": ["determinism"],
        "c": ["bias", "determinism"],
    }
    assert descriptions["b"]["fixed"] == {"criterion": 0.2, "lapse": 0.1}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        (
            {"table": append_examples(build_choice_table())},
            "model 'bias' does not predict examples",
        ),
        ({"models": ["treshold"]}, "did you mean 'threshold'"),
        ({"models": ["bias", "bias"]}, "'bias' is listed twice"),
        ({"free": {"criterium": (0, 1)}}, "free: unknown setting 'criterium'; did you mean"),
        ({"free": {"bias": (1, 0)}}, "model 'bias': bias: bounds .*low < high"),
        ({"free": {"lapse": (0, 1)}}, "lapse: should be greater than 0"),
        ({"models": ["cascade"], "free": {"unit-loss": (0, 2)}}, "severity must be a number"),
        ({"models": ["exemplar"], "free": {"weight_2": (1, 2)}}, "numbered from 1 to 1"),
        ({"folds": 1}, "folds must be a whole number"),
        ({"respons": "x"}, "did you mean 'response'"),
    ],
)
def test_invalid_request_writes_nothing(tmp_path, keywords, message):
    with pytest.raises(CogsimError, match=message):
        run_fit(tmp_path / "out", **keywords)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "name", [name for name, part in {**LEARNERS, **MODELS}.items() if is_builtin(part)]
)
def test_builtin_models_ignore_later_trials(name):
    frame = pd.concat(
        [append_examples(build_choice_table(1, 6)), build_choice_table(1, 3, seed=1)],
        ignore_index=True,
    )
    [trials], model = read_trials(frame, "x"), make_model(name)
    if model.choices is None:
        trials = trials.subset(slice(3, 10))
        trials.response[:] = -1
    if model.examples is None:
        trials = trials.subset(trials.asked < 0)
    validate_no_lookahead(model, [trials])
    truncated = model.log_likelihoods(trials.subset(slice(-2)))
    assert truncated == pytest.approx(model.log_likelihoods(trials)[:-2])


def test_lookahead_model_is_rejected(tmp_path):
    @register("hindsight")
    class LookaheadChoiceModel(BiasChoiceModel):
        def evidence(self, trials):
            return np.tile([0, trials.feedback.mean()], (len(trials), 1))

    with pytest.raises(CogsimError, match="model 'hindsight': its prediction of trial 1 changes"):
        run_fit(tmp_path, models=["hindsight"])


def test_failed_fit_is_reported_and_others_are_stored(tmp_path):
    @register("fragile")
    class NanEvidenceChoiceModel(BiasChoiceModel):
        def evidence(self, trials):
            return super().evidence(trials) * (np.nan if trials.participant == 2 else 1)

    results = run_fit(tmp_path, models=["bias", "fragile"])
    cause = results.failures["cause"].item()
    assert "participant 2" in cause and "gave NaN as evidence" in cause
    findings = build_report(results).findings
    assert findings[0].startswith("1 of 6 fits failed") and "2 participants" in findings[-1]


def test_recovery_distinguishes_only_distinct_models(tmp_path):
    results = cogsim.recover(
        build_choice_table(1, 150),
        ["x"],
        {"threshold": "threshold", "bias": "bias", "twin": "bias"},
        tmp_path,
        free={"criterion": (0.2, 0.8), "bias": None},
        fixed={"threshold": {"determinism": 20}},
        participants=6,
        lengths=[0.02],
        **SERIAL_NO_REPORT,
    )
    report = build_report(results)
    assert "tells threshold from bias" in report.findings[0]
    assert report.findings[1].startswith("This design cannot tell bias from twin")
    rows = results.table("parameters").query("model == 'threshold' and length == 1")
    r = np.corrcoef(rows["value"], rows["true_value"])[0, 1]
    assert r > 0.9 and f"recovers criterion (r = {r:.2f}" in report.findings[2]
    true_model_fits = results.table("fits").query("simulated == model == 'bias' and length == 1")
    chance_level_fraction = (true_model_fits["bic"] > 2 * 150 * np.log(2)).mean()
    assert (f"{chance_level_fraction:.0%} of those from bias" in " ".join(report.findings)) == (
        chance_level_fraction > 0
    )
    assert draw(report.figures[0]).axes and draw(report.figures[1]).axes
    assert study.verify(tmp_path, sample=1, jobs=1)


def test_recovery_with_one_participant_gives_no_verdict(tmp_path):
    keywords = {"participants": 1, "lengths": [1], "free": {}, "fixed": {"determinism": 20}}
    results = cogsim.recover(
        build_choice_table(1), ["x"], ["threshold", "bias"], tmp_path, **keywords | SERIAL_NO_REPORT
    )
    assert build_report(results).findings[0].startswith("Too few simulated participants")


def test_recovery_simulates_from_fitted_values(tmp_path):
    fitted = run_fit(tmp_path / "fit", build_choice_table(2), ["threshold"])
    keywords = {"values": fitted, "participants": 2, "lengths": [1], **SERIAL_NO_REPORT}
    results = cogsim.recover(
        build_choice_table(2), ["x"], ["threshold"], tmp_path / "again", **keywords
    )
    assert results.table("parameters")["true_value"].equals(fitted.table("parameters")["value"])


def test_fit_command_runs_and_analyze_writes_report(command, tmp_path, monkeypatch):
    monkeypatch.setattr("cogsim.fitting.reports.fits.build_prediction_figures", lambda *_: [])
    build_choice_table(2).rename(columns={"feedback": "label"}).to_csv("trials.csv", index=False)
    arguments = (
        "trials.csv --features x --feedback label --models threshold,bias --jobs 1 --no-report"
    )
    settings = "--free threshold.criterion=0:1 --fixed lapse=0.2"
    assert command("fit", *arguments.split(), *settings.split())[0] == 0
    assert command("analyze", "results/fit-trials", "--jobs", 1)[0] == 0
    page = (tmp_path / "results/fit-trials/report.html").read_text(encoding="utf-8")
    assert "criterion (0 to 1)" in page and "models.bias.fixed.lapse" in page
    code, _, errors = command("fit", *arguments.split(), "--free", "lapse=much")
    assert code == 1 and "--free takes NAME=LOW:HIGH" in errors


def test_recovery_makes_no_claim_from_chance_level_participants(tmp_path):
    keywords = {"free": {"bias": None}, "fixed": {"lapse": 0.99}, "participants": 4, "lengths": [1]}
    models = {"bias": "bias", "twin": "bias"}
    results = cogsim.recover(
        build_choice_table(1), ["x"], models, tmp_path, **keywords, **SERIAL_NO_REPORT
    )
    first, *others = build_report(results).findings
    assert first.startswith("Too few simulated participants did better than guessing")
    assert not any(word in " ".join(others) for word in ("this design", "This design", "fewest"))
    assert cogsim.analysis.build_report(results).findings == [first, *others]


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (["alcove"], "models.exemplar has been removed; models.alcove has been added"),
        ({"exemplar": "alcove"}, 'name was "exemplar" and is now "alcove".*more settings differ'),
    ],
)
def test_changed_models_in_existing_run_give_short_error(models, message, tmp_path):
    keywords = {"out": tmp_path, "free": {}, "jobs": 1, "report": False}
    cogsim.fit(build_choice_table(1, 6), "x", ["exemplar"], **keywords)
    with pytest.raises(CogsimError, match=message) as exception_info:
        cogsim.fit(build_choice_table(1, 6), "x", models, **keywords)
    assert len(str(exception_info.value).replace(str(tmp_path), "")) < 400


def test_fit_has_no_subject_to_regrow(tmp_path):
    results = run_fit(tmp_path, build_choice_table(1), ["bias"])
    with pytest.raises(CogsimError, match=r"study 'cogsim\.fit' has no single subject"):
        cogsim.read(tmp_path).subject(results.subjects["task"][0], 1)


def test_report_says_that_no_fit_finished(tmp_path, monkeypatch):
    monkeypatch.setattr("cogsim.fitting.protocols.LikelihoodFunction", None)
    report = build_report(run_fit(tmp_path, build_choice_table(2), ["bias"]))
    assert "2 failed with an error" in report.findings[0]
    assert "failures" in [table.name for table in report.tables]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["generator=mala", "generator.tau=2"], {"generator": "mala", "generator.tau": 2}),
        (
            ["a.generator.tau=2", "a.generator=mala"],
            {"a": {"generator.tau": 2, "generator": "mala"}},
        ),
        (["v1.5.lapse=0.1"], {"v1.5": {"lapse": 0.1}}),
    ],
)
def test_command_separates_model_label_from_setting(options, expected, command, monkeypatch):
    def raise_with_fixed_values(*_, fixed, **keywords):
        raise CogsimError(repr(fixed))

    monkeypatch.setattr(cogsim, "fit", raise_with_fixed_values)
    arguments = [f"--fixed={option}" for option in options]
    assert repr(expected) in command("fit", "trials.csv", "--features", "x", *arguments)[2]
