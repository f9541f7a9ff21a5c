"""`fit` recovers what `grow`, `lesion` and `generate` simulated, for built-in and user parts."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError
from cogsim.core.registry import temporary_parts
from cogsim.fitting import make_model, read_trials
from cogsim.fitting.candidates import build_candidates
from cogsim.fitting.examples.ensembles import SubjectEnsemble
from cogsim.fitting.examples.requests import build_trial_request
from cogsim.fitting.reports.shared import describe_fitting_method
from cogsim.fitting.search import LikelihoodFunction
from tests import pages
from tests.tables.trials.experiments import FEATURES, build_tidy_trials

RANGES = dict.fromkeys(FEATURES, (0, 20))
MALA = {"subject": {"name": "cascade", "generator": "mala"}}
FIRST_SEED = 101
"""A fit's subjects have the seeds below its ensemble's size."""


def build_stimuli():
    """Return 48 stimuli in four clusters, which two categories share as in XOR."""
    centers = np.repeat([[5, 5], [15, 15], [5, 15], [15, 5]], 12, axis=0)
    points = np.random.default_rng(0).normal(centers, 1.5).round().astype(int)
    return pd.DataFrame(points, columns=FEATURES).assign(feedback=np.repeat(["dax", "wug"], 24))


def simulate_participant(lesion, severity, seed, example_count=400):
    stimuli = build_stimuli()
    network = cogsim.grow(cogsim.Task.from_table(stimuli, "feedback", ranges=RANGES), seed).network
    generator = cogsim.Mala()
    if cogsim.lesions.LESIONS[lesion].site == "generator":
        generator = cogsim.lesion(generator, lesion, severity)
    else:
        network = cogsim.lesion(network, lesion, severity, seed=seed)
    examples = [
        cogsim.generate(network, name, example_count // 2, seed, generator=generator)
        .to_frame()[FEATURES]
        .assign(asked=name)
        for name in network.categories
    ]
    return pd.concat([stimuli, *examples]).assign(participant=seed)


@pytest.mark.parametrize("lesion", ["gate-lapses", "memory-blur"])
def test_severity_is_recovered(tmp_path, lesion):
    severities = [0.0, 0.4, 0.8]
    frames = [simulate_participant(lesion, s, FIRST_SEED + i) for i, s in enumerate(severities)]
    keywords = {"ranges": RANGES, "folds": 2, "jobs": 1, "report": False}
    results = cogsim.fit(
        pd.concat(frames), FEATURES, MALA, tmp_path, free={lesion: None}, **keywords
    )
    fitted = results.table("parameters").query("parameter == @lesion")["value"]
    np.testing.assert_allclose(fitted, severities, atol=0.2)
    methods = describe_fitting_method(results)[0]
    assert "generator mala" in methods and f"{lesion} (severity fitted)" in methods


@pytest.mark.parametrize("learner", ["cascade", "backprop", "exemplar", "alcove"])
def test_fitted_subjects_equal_grown_subjects(learner):
    frame = simulate_participant("gate-lapses", 0.5, FIRST_SEED, example_count=10)
    [trials] = read_trials(frame, FEATURES, ranges=RANGES)
    ensemble = SubjectEnsemble(cogsim.learner.LEARNERS[learner], {}, 2, ())
    task = cogsim.Task.from_table(build_stimuli(), "feedback", ranges=RANGES)
    for seed, fitted in enumerate(
        ensemble.build_subject_models(build_trial_request(trials, len(trials) - 1))
    ):
        grown = cogsim.grow(task, seed, learner=learner).network
        assert fitted.beta == grown.beta
        np.testing.assert_array_equal(
            *(cogsim.generate(m, "dax", 20, steps=30).x for m in (fitted, grown))
        )


def test_simulated_likelihood_has_one_peak():
    [trials] = read_trials(
        simulate_participant("gate-lapses", 0.4, FIRST_SEED), FEATURES, ranges=RANGES
    )
    model = make_model("cascade", generator="mala")
    totals = [
        model.with_values({"gate-lapses": s}).log_likelihoods(trials).sum()
        for s in np.linspace(0, 1, 6)
    ]
    assert np.count_nonzero(np.diff(np.sign(np.diff(totals)))) == 1


def get_free_names(frame, model, **keywords):
    [candidate] = build_candidates(model, read_trials(frame, FEATURES), **keywords).values()
    return [parameter.name for parameter in candidate.free_parameters]


def test_lesions_alone_add_to_default_free_settings():
    frame = build_tidy_trials(1)
    defaults = get_free_names(frame, ["exemplar"])
    assert get_free_names(frame, ["exemplar"], free={"unit-loss": None}) == [*defaults, "unit-loss"]
    assert get_free_names(frame, ["exemplar"], free={"unit-loss": None, "lapse": None}) == [
        "unit-loss",
        "lapse",
    ]
    assert get_free_names(frame, ["exemplar"], free={"exemplar": {}}) == []


@pytest.mark.parametrize(
    ("name", "expected_terms"),
    [
        ("gate-lapses", "lesion of the generator.*examples"),
        ("unbinding", "lesion of the memory.*examples"),
        ("weight-noise", "lesion of the learner.*choices: .*unit-loss"),
    ],
)
def test_inapplicable_lesion_error_names_cause(name, expected_terms):
    with pytest.raises(CogsimError, match=expected_terms):
        get_free_names(build_tidy_trials(1), ["exemplar"], free={name: None})


@pytest.mark.parametrize("name", ["unbinding", "generator.tau"])
def test_suggested_generator_accepts_setting(name):
    frame = simulate_participant("gate-lapses", 0, FIRST_SEED, example_count=4)
    free = {name: (0.01, 0.1)}
    with pytest.raises(CogsimError, match="--fixed generator=mala"):
        get_free_names(frame, ["exemplar"], free=free)
    free_names = get_free_names(frame, ["exemplar"], free=free, fixed={"generator": "mala"})
    assert name.removeprefix("generator.") in free_names


def test_free_lesion_fits_no_worse_than_intact_model():
    participants = read_trials(build_tidy_trials(2, 12), FEATURES)
    for trials in participants:
        intact, lesioned = (
            LikelihoodFunction(
                build_candidates(["prototype"], participants, free, {"background": 0.1})[
                    "prototype"
                ],
                [trials],
            ).maximize()
            for free in (None, {"unit-loss": None})
        )
        assert lesioned.log_likelihoods.sum() > intact.log_likelihoods.sum() - 0.01


def test_example_lapse_is_fitted_separately(tmp_path):
    choices = build_tidy_trials(1, 60).assign(response=lambda frame: frame["feedback"])
    guesses = pd.DataFrame(np.random.default_rng(1).integers(1, 9, (60, 2)), columns=FEATURES)
    frame = pd.concat([choices, guesses.assign(participant="p1", asked="alpha")])
    fixed = {"beta": 20, "jump": 0.1, "sensitivity": 20, "background": 0.001}
    results = cogsim.fit(frame, FEATURES, ["exemplar"], tmp_path, fixed=fixed, jobs=1, report=False)
    values = results.table("parameters").set_index("parameter")["value"]
    assert values["lapse"] < 0.05 and values["example_lapse"] > 0.4

    [trials] = read_trials(frame, FEATURES)
    implicit, explicit, other = (
        make_model("exemplar", lapse=0.2, example_lapse=value).log_likelihoods(trials)
        for value in (None, 0.2, 0.4)
    )
    np.testing.assert_array_equal(implicit, explicit)
    assert (explicit == other).tolist() == [True] * 60 + [False] * 60


def test_generator_settings_have_flat_and_prefixed_names(command):
    frame = simulate_participant("gate-lapses", 0, FIRST_SEED, example_count=4)
    with temporary_parts():

        @cogsim.generator.register("clashing")
        class NameCollisionGenerator(cogsim.generator.Metropolis):
            reach: float = 1.0
            pool: float = 0.5  # A cascade has a setting of this name too.
            default_fit_bounds = {"reach": (0, 2), "pool": (0, 1)}  # noqa: RUF012

        fixed = {"generator": "clashing"}
        assert get_free_names(frame, ["cascade"], fixed=fixed) == [
            "reach",
            "generator.pool",
            "lapse",
        ]
        for free in (
            {"generator.reach": None},
            {"generator": {"reach": None}},
            {"cascade": {"reach": None}},
        ):
            assert get_free_names(
                frame, ["cascade"], fixed=fixed | {"generator.pool": 0.1}, free=free
            ) == ["reach"]
        model = make_model(
            "cascade", pool=3, **fixed, **{"generator.pool": 0.1, "generator.beta": 2}
        )
        assert [model.values()[name] for name in ("pool", "generator.pool", "beta")] == [3, 0.1, 2]

        frame.to_csv("trials.csv", index=False)
        options = [
            "--fixed",
            "generator=clashing",
            "--fixed",
            "generator.pool=0.1",
            "--fixed",
            "ensemble=1",
        ]
        options += ["--fixed", "generator_steps=2", "--free", "cascade.generator.reach=0:1"]
        code, _, errors = command(
            "fit",
            "trials.csv",
            "--features",
            "size,tilt",
            "--models",
            "cascade",
            *options,
            "--jobs",
            1,
            "--no-report",
        )
        assert code == 0, errors
    assert cogsim.read("results/fit-trials").table("parameters")["parameter"].tolist() == ["reach"]
    with pytest.raises(CogsimError, match="reserved"):
        get_free_names(frame, {"generator": "cascade"})


def read_first_code_block(page):
    """Return the classes in a page's first example, without the lines that use them."""
    code = pages.CODE_BLOCK_PATTERN.search(
        (pages.ROOT / "docs" / page).read_text(encoding="utf-8")
    )["code"]
    return code.partition("\ncogsim.")[0]


SCRIPT = """
import pandas as pd

choices, examples = pd.read_csv("choices.csv"), pd.read_csv("examples.csv")
keywords = {"jobs": 2, "folds": 2, "report": False}
cogsim.fit(choices, ["size", "tilt"], ["voting"], "choices", **keywords)
cogsim.fit(examples, ["size", "tilt"], ["voting"], "examples", **keywords)
model = {"voting": {"generator": "hop", "generator_steps": 2, "ensemble": 1, "sharpness": 5}}
cogsim.fit(examples, ["size", "tilt"], model, "hop", free={"generator.size": (0.01, 1)}, **keywords)
"""


def test_documented_learner_and_generator_are_fitted_on_two_jobs(tmp_path):
    build_tidy_trials(2, 20).to_csv(tmp_path / "choices.csv", index=False)
    frames = [simulate_participant("gate-lapses", 0, FIRST_SEED + i, 10) for i in range(2)]
    pd.concat(frames).to_csv(tmp_path / "examples.csv", index=False)
    script = (
        read_first_code_block("own-learner.md") + read_first_code_block("own-generator.md") + SCRIPT
    )
    (tmp_path / "script.py").write_text(script, encoding="utf-8")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    expected = {
        "choices": {"sharpness", "determinism", "lapse"},
        "examples": {"sharpness", "beta", "jump", "lapse"},
        "hop": {"size"},
    }
    for name, parameters in expected.items():
        results = cogsim.read(tmp_path / name)
        fits = results.table("fits")
        assert (
            results.failures.empty and set(results.table("parameters")["parameter"]) == parameters
        )
        assert len(fits) == 2 and (fits["log_likelihood"] > fits["chance_log_likelihood"]).all()
