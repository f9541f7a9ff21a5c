"""The methods describe the learner and the generator that a spec names."""

import pandas as pd
import pytest

from cogsim.analysis import methods, table_notes
from cogsim.store.results import Results

CASCADE = {"variant": "standard", "pool": 8, "units": ["sigmoid"], "max_recruits": 25}
MALA = {"name": "mala", "algorithm": "capped", "beta": 20.0, "tau": None}


def build_results(tasks=("xor",), notes=None, **spec):
    default_spec = {"kind": "two-module", "learner": CASCADE, "generator": MALA}
    spec = default_spec | {"tasks": [{"name": task} for task in tasks]} | spec
    subjects = pd.DataFrame({"task": tasks, "subject": 1})
    return Results({"subjects": subjects}, spec=spec, table_notes=notes)


def test_unnamed_learner_is_described_as_cascade():
    assert "Each learner was a cascade-correlation network" in methods.describe_subjects(
        build_results()
    )


def test_user_components_are_described_by_name_and_settings():
    learner = {"name": "nearest-mean", "width": [0.5, 2.0]}
    generator = {"name": "gibbs", "beta": 5.0, "prior": "own", "clamp": {}, "sweeps": 3}
    text = methods.describe_subjects(build_results(learner=learner, generator=generator))
    assert (
        '"nearest-mean" (width = 0.5 or 2).' in text and '"gibbs" (beta = 5, sweeps = 3).' in text
    )
    assert "cascade" not in text and "Langevin" not in text


def test_backprop_description_lists_only_effective_settings():
    backprop = {"hidden": 7, "stop": "victory"}
    learner = {"name": ["cascade", "backprop"], "cascade": CASCADE, "backprop": backprop}
    task_overrides = {
        "cascade": {"xor": {"preset": "shultz", "stop": "never"}},
        "backprop": {"xor": {"stop": "never"}},
    }
    text = methods.describe_subjects(build_results(learner=learner, task_learner=task_overrides))
    cascade_text, backprop_text = text.split("The learner backprop")
    assert "preset = shultz and stop = never" in cascade_text
    assert "(hidden = 7). On xor it had stop = never." in backprop_text


@pytest.mark.parametrize(
    ("tasks", "is_beta_explicit", "expected"),
    [
        (["iris"], False, "(algorithm = capped)"),
        (["iris", "xor"], False, "(algorithm = capped, beta = 20 on xor)"),
        (["iris"], True, "(algorithm = capped, beta = 20)"),
    ],
)
def test_fitted_beta_is_omitted_from_generator_settings(
    monkeypatch, tasks, is_beta_explicit, expected
):
    monkeypatch.setattr(table_notes, "describe_table_methods", lambda results: "")
    results = build_results(tasks, {"iris": {"familiar": True, "beta_given": is_beta_explicit}})
    assert expected in methods.describe_subjects(results)
    assert (
        "a beta of its own" in methods.build_settings_table(results).caption
    ) != is_beta_explicit
