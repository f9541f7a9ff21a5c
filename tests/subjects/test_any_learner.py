"""Any learner with any generator: in specs, in studies and under lesions."""

import numpy as np
import pytest

import cogsim
from cogsim import CogsimError
from cogsim.core.registry import temporary_parts
from cogsim.experiment import battery
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from cogsim.learner import subject as cascade_subject
from cogsim.learner import trained
from tests.learner.test_own_learner import LinearRegressionLearner
from tests.studies.cases import build_spec_work, simulate_spec_case

BOTH_LEARNERS = {"name": ["cascade", "backprop"]}


@pytest.fixture(autouse=True)
def _isolated_registries():
    with temporary_parts():
        yield


def test_two_learners_cross_with_two_generators(tmp_path):
    spec = {
        "tasks": ["xor"],
        "subjects": 4,
        "learner": BOTH_LEARNERS,
        "generator": {"name": ["mala", "metropolis"]},
        "lesions": {"weaker-beta": [1]},
    }
    results = cogsim.run(spec, tmp_path, jobs=1, report=False)
    sham = results.scores.query("lesion == 'none'").groupby(["learner", "generator"])
    means = sham[["accuracy", "validity"]].mean()
    assert len(means) == 4 and (means > 0.85).all(axis=None)
    assert sham["relearning_units"].count().tolist() == [0, 0, 4, 4]
    assert results.spec["measures_left_out"] == {
        "relearning_units": ["backprop with mala", "backprop with metropolis"]
    }
    regrown = results.subject("xor", 2, learner="backprop", generator="mala")
    stored = results.subjects.query("subject == 2 and learner == 'backprop'")
    assert set(stored["epochs"]) == {regrown.epochs}


def test_learner_sweep_routes_settings_to_matching_learner():
    spec = {
        "tasks": ["xor"],
        "learner": BOTH_LEARNERS | {"pool": 4, "hidden": [3, 5], "stop": "cessation"},
    }
    study_design = build_design(read_spec_request(spec))
    assert [tuple(cell.values()) for cell in study_design.manifest.cells] == [
        ("xor", "cascade", "n/a"),
        ("xor", "backprop", "3"),
        ("xor", "backprop", "5"),
    ]
    resolved = study_design.manifest.spec["learner"]
    assert resolved["cascade"]["pool"] == 4 and resolved["backprop"]["stop"] == "cessation"
    # A protocol that passes case.learner to grow, as the manual's does, gets the right learner.
    case = study_design.workload.cell_cases[2]
    assert cogsim.grow(case.task, **case.learner).network.n_hidden == 5
    with pytest.raises(CogsimError, match=r"\[learner\]: unknown setting 'pool'"):
        build_spec_work({"learner": {"name": "backprop", "pool": 4}})


@pytest.mark.parametrize(
    "study",
    [
        *("balance-scale", "conservation", "correlated-features", "development", "habituation"),
        *("onset", "paper", "probability-learning", "replay", "seriation", "transitivity"),
    ],
)
def test_study_without_recruitment_requirement_accepts_backprop(study):
    spec = {"study": study, "learner": {"name": "backprop", "hidden": 7, "max_output_epochs": 60}}
    if study in ("balance-scale", "conservation"):
        spec["trials"] = {"count": 8, "steps": 10}
    _, tables = simulate_spec_case(spec)
    assert tables["subjects"]["n_hidden"].item() == (14 if study == "seriation" else 7)


@pytest.mark.parametrize(
    ("spec", "learner", "message"),
    [
        ({"study": "transfer"}, "backprop", "recruits hidden units, which rules out backprop"),
        ({"study": "made"}, "backprop", "subjects are MADEs"),
        ({"measures": ["relearning_units"]}, "backprop", "'relearning_units' needs a subject"),
        ({"study": "replay"}, "linear", "can go on learning, which rules out linear with mala"),
        ({"study": "onset"}, "linear", "learns over epochs"),
        ({"study": "transitivity"}, "linear", "with another score_threshold"),
        ({"study": "balance-scale"}, "linear", "environment"),
        ({"lesions": {"unit-loss": [1]}}, "linear", "'unit-loss' applies to a"),
    ],
)
def test_unsupported_spec_is_rejected_before_simulation(spec, learner, message):
    cogsim.learner.register("linear")(LinearRegressionLearner)
    with pytest.raises(CogsimError, match=message):
        build_spec_work(spec | {"learner": {"name": learner}})


def test_omitted_lesion_is_recorded_and_logged(caplog):
    assert (
        "lesions_left_out" not in build_design(read_spec_request({"tasks": ["xor"]})).manifest.spec
    )
    assert not caplog.text
    cogsim.learner.register("linear")(LinearRegressionLearner)
    spec = build_design(
        read_spec_request({"tasks": ["xor"], "learner": {"name": "linear"}})
    ).manifest.spec
    names = ["weight-noise", "unit-loss", "output-gain"]
    assert spec["lesions_left_out"] == {name: ["linear with mala"] for name in names}
    assert any("linear with mala" in line and ", ".join(names) in line for line in caplog.messages)


def test_generator_subclass_inherits_all_lesions():
    @cogsim.generator.register("my-mala")
    class UserMalaSubclass(cogsim.Mala):
        pass

    assert len(build_spec_work({"generator": {"name": "my-mala"}}).cell_cases[0].lesions) == 9


@pytest.mark.parametrize("learner", ["cascade", "backprop"])
def test_beta_of_final_intact_network_applies_to_all_stages_and_lesions(learner, monkeypatch):
    for module in cascade_subject, trained:
        # A beta that depends on the weights, as a table's does.
        monkeypatch.setattr(
            module,
            "estimate_default_beta",
            lambda task, f: 5 + float(np.abs(f(task.encoded)).mean()),
        )

    @cogsim.lesions.register("doubt", "generator", cogsim.Mala)
    def reduce_beta(mala, severity, seed):
        return mala.replace(beta=mala.beta * (1 - severity))

    lesions = {"output-gain": [0.9], "doubt": [0.5]}
    case = build_spec_work({"learner": {"name": learner}, "lesions": lesions}).cell_cases[0]
    stages = case.develop().stages
    beta = stages[-1].network.beta
    assert 5 < beta < 5.5 and len(stages) > 2
    for stage in stages:
        states = [condition.apply(stage, case) for condition in battery.conditions(case)]
        assert [state.generator.beta for state in states] == [beta, beta, beta / 2]
    assert states[1].continue_learning(case.task, 1).stages[-1].generator.beta == beta


def test_builtin_task_or_measure_cannot_be_replaced():
    with pytest.raises(CogsimError, match="task 'xor' is one of cogsim's own"):
        cogsim.tasks.register("xor")(lambda: None)
    with pytest.raises(CogsimError, match="measure 'accuracy' is one of cogsim's own"):
        cogsim.measures.register("accuracy", "learning")(lambda performance: None)
