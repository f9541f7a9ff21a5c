"""The invention study: its data, the published fits, and a small run."""

import numpy as np
import pytest

import cogsim
from cogsim.analysis import build_report
from cogsim.core.errors import CogsimError
from cogsim.fitting import make_model
from cogsim.studies.invention import data, variants
from cogsim.studies.invention.fits import build_generation_trials

FITTED_PARTICIPANTS = [
    participant for participant in data.read_participants() if participant.experiment < 3
]


def test_participant_data_are_complete():
    assert (len(data.read_participants()), len(FITTED_PARTICIPANTS)) == (394, 305)
    assert {
        (len(participant.betas), len(participant.beta_response_mask))
        for participant in data.read_participants()
    } == {(4, 81)}


@pytest.mark.parametrize("name", variants.PUBLISHED_LOG_LIKELIHOODS)
def test_published_values_reproduce_published_likelihood(name):
    trials = tuple(map(build_generation_trials, FITTED_PARTICIPANTS))
    total = make_model(name).examples.pooled_log_probabilities(trials).sum()
    assert total == pytest.approx(variants.PUBLISHED_LOG_LIKELIHOODS[name], abs=2)


def test_small_run_stores_and_reports_predictions(tmp_path):
    protocol = {"model": ["packer", "cascade"], "people": 2, "folds": 2}
    spec = {"study": "invention", "subjects": 1, "protocol": protocol}
    results = cogsim.run(spec, tmp_path, jobs=1, report=False)
    rows = results.table("examples").query("model == 'cascade'")
    fitted, transfer = rows.query("experiment < 3"), rows.query("experiment == 3")
    assert fitted["held_out_log_likelihood"].sum() < fitted["log_likelihood"].sum()

    # Experiment 3 is scored at the stored values, with the angle wrapped.
    values = results.table("parameters").query("model == 'cascade' and fitted_to == 'examples'")
    model = make_model("cascade", circular="y", **values.set_index("parameter")["value"])
    circular_participant = next(
        participant
        for participant in data.read_participants()
        if participant.condition == "corner-circles"
    )
    stored = transfer[transfer["participant"] == circular_participant.participant]["log_likelihood"]
    np.testing.assert_allclose(
        stored, model.log_likelihoods(build_generation_trials(circular_participant)), rtol=1e-6
    )

    text = " ".join(build_report(results).findings).replace("\N{MINUS SIGN}", "-")
    assert f"log likelihood of {fitted['held_out_log_likelihood'].sum():.0f}," in text
    on_edge = (fitted["x"].isin([0, 8]) | fitted["y"].isin([0, 8])).mean()
    assert f"People put {on_edge:.0%} of examples on an edge" in text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tasks": ["xor"]}, "its own data"),
        ({"learner": {"pool": 2}}, "no effect"),
        ({"protocol": {"model": "pakcer"}}, "unknown model"),
    ],
)
def test_invalid_spec_is_rejected(changes, message, tmp_path):
    with pytest.raises(CogsimError, match=message):
        cogsim.run({"study": "invention"} | changes, tmp_path, jobs=1, report=False)
