"""Results of edited user code are never mixed with stored ones, and unedited code continues."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError, study
from cogsim.core.registry import temporary_parts
from cogsim.core.settings import Settings
from cogsim.experiment import versions
from cogsim.experiment.protocol import Protocol, register
from cogsim.experiment.registry import list_spec_studies
from cogsim.experiment.runner import batch, dispatch
from cogsim.experiment.runner.consistency import add_code_digests
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from cogsim.fitting import ChoiceModel
from cogsim.fitting.design import build_fit_design
from cogsim.store.manifest import Manifest
from tests.experiment.helpers import (
    assert_results_identical,
    list_receipt_paths,
    read_directory_contents,
    run_spec,
)

BASE_SPEC = {"tasks": ["xor"], "lesions": {}, "measures": ["accuracy", "validity"]}
BASE_SPEC |= {"trials": {"count": 32, "steps": 10}}


@pytest.fixture(autouse=True)
def isolated_registry():
    with temporary_parts():
        yield


# Each function registers one part that reads `gain`, and returns spec keys that use it. The first
# cell of each design does not depend on `gain`.


def register_lesion(gain):
    @cogsim.lesions.register("doubt", "generator", cogsim.Mala)
    def reduce_beta(mala, severity, seed):
        return mala.replace(beta=mala.beta * gain ** (-10 * severity))

    return {"study": "groups", "groups": {"controls": {}, "patients": {"lesions": {"doubt": 1}}}}


def register_measure(gain):
    @cogsim.measures.register("scaled", "learning")
    def compute_scaled_accuracy(performance):
        accuracy = cogsim.measures.MEASURES["accuracy"].score(performance)
        return accuracy * (gain if performance.examples.shape[2] == 8 else 1)

    return {"measures": ["scaled", "validity"], "trials": {"count": [4, 8], "steps": 2}}


def register_generator(gain):
    @cogsim.generator.register("hop")
    class Hop(cogsim.Sampler):
        size: float = 0.2

        def step(self, target, x, rng):
            size = self.size * (gain if self.size > 0.15 else 1)
            proposal = 1 - np.abs(1 - (x + size * rng.normal(size=x.shape)) % 2)
            log_ratio = target.log_density(proposal) - target.log_density(x)
            return np.where((np.log(rng.random(len(x))) < log_ratio)[:, None], proposal, x)

    return {"generator": {"name": "hop", "size": [0.1, 0.2]}}


def register_learner(gain):
    @cogsim.learner.register("polynomial")
    class Polynomial(cogsim.learner.NumpyLearner):
        degree: int = 1

        def expand(self, X):
            return np.column_stack([X, (self.degree - 1) * X.prod(axis=1)])

        def fit(self, task, rng):
            return {"weights": np.linalg.lstsq(self.expand(task.encoded), task.targets)[0]}

        def outputs(self, X):
            return self.expand(X) @ self.learnt["weights"] * (3 - 2 * gain) ** (self.degree - 1)

    return {"learner": {"name": "polynomial", "degree": [1, 2]}}


def build_task(gain, is_flipped=True):
    """The training patterns do not depend on `gain`: only the rule that judges examples does."""
    xor = cogsim.tasks.xor()
    return replace(xor, name="judged", rule=lambda X: xor.rule(X / (gain if is_flipped else 1)))


def register_task(gain):
    cogsim.tasks.register("judged")(lambda flipped=False: build_task(gain, flipped))
    return {"tasks": [{"name": "judged", "flipped": [False, True]}]}


def build_task_object_spec(gain):
    return {"tasks": ["xor", build_task(gain)]}


class LevelSettings(Settings):
    level: int = 0


def register_study(gain):
    """Only subject 2 of the last cell reads `gain`, so one subject of each cell is not enough."""

    def simulate_subject(case):
        return {"subjects": {"x": gain if (case.settings.level, case.subject) == (2, 2) else 0}}

    register(
        "swept",
        Protocol(simulate_subject, LevelSettings, picture=lambda case: {"gain": np.array(gain)}),
    )
    return {"study": "swept", "protocol": {"level": [0, 1, 2]}}


def run_with_component(register_component, gain, output_directory, subject_count=2, **options):
    spec = BASE_SPEC | register_component(gain) | {"subjects": subject_count}
    return run_spec(spec, output_directory, **options)


def build_trial_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"participant": np.repeat(["first", "second"], 20), "x": rng.random(40)})
    table["feedback"] = np.where(table["x"] > 0.5, "b", "a")
    table["response"] = np.where(table["x"] + rng.normal(0, 0.2, 40) > 0.5, "b", "a")
    return table


def update_manifest(run_directory, edit_fields):
    path = run_directory / "run.json"
    fields = json.loads(path.read_text())
    edit_fields(fields)
    path.write_text(json.dumps(fields))


def convert_to_format_2(fields):
    del fields["code_digests"]
    fields["format"] = 2


@pytest.mark.parametrize(
    ("register_component", "label"),
    [
        (register_lesion, "lesion 'doubt'"),
        (register_measure, "measure 'scaled'"),
        (register_generator, "generator 'hop'"),
        (register_learner, "learner 'polynomial'"),
        (register_task, "task 'judged'"),
        (build_task_object_spec, "task 'judged'"),
        (register_study, "study 'swept'"),
    ],
)
def test_edited_part_is_rejected_and_unedited_part_extends(register_component, label, tmp_path):
    output_directory = tmp_path / "run"
    run_with_component(register_component, 1, output_directory)
    stored_files = read_directory_contents(output_directory)
    for subjects in (2, 3):
        with pytest.raises(CogsimError, match=f"another value.* code of {label}.* has changed"):
            run_with_component(register_component, 2, output_directory, subjects)
    assert read_directory_contents(output_directory) == stored_files
    extended = run_with_component(register_component, 1, output_directory, 3)
    assert_results_identical(
        extended, run_with_component(register_component, 1, tmp_path / "expected", 3)
    )


@pytest.mark.parametrize("is_other_machine", [False, True])
def test_edited_model_is_rejected_for_later_participant(is_other_machine, tmp_path, monkeypatch):
    def fit_with_gain(gain):
        @cogsim.fitting.register("slope")
        class OffsetSlopeModel(ChoiceModel):
            def evidence(self, trials):
                offset = gain if trials.participant == "second" else 0
                return np.column_stack([np.full(len(trials), offset), trials.scaled[:, 0]])

        return cogsim.fit(table, ["x"], ["slope"], tmp_path, folds=2, jobs=1, report=False)

    table = build_trial_table()
    expected = fit_with_gain(0.25)
    if is_other_machine:
        monkeypatch.setattr(versions, "get_machine_id", lambda: "another node")
    with pytest.raises(CogsimError, match=r"subject 2 .* code of model 'slope'"):
        fit_with_gain(0.5)
    assert_results_identical(fit_with_gain(0.25), expected)


def test_unchanged_digest_recomputes_one_subject_per_cell(tmp_path):
    log_path, data_path = tmp_path / "log", tmp_path / "data"

    def simulate_subject(case):
        with log_path.open("a") as log_file:
            print(f"{case.settings.level}:{case.subject}", file=log_file)
        return {"subjects": {"x": data_path.read_text() * case.settings.level}}

    register("logged", Protocol(simulate_subject, LevelSettings))
    spec = {"study": "logged", "protocol": {"level": [0, 1]}, "subjects": 3}
    data_path.write_text("old")
    run_spec(spec, tmp_path / "run")
    log_path.unlink()
    run_spec(spec, tmp_path / "run", subjects=4)
    assert log_path.read_text().split() == ["0:1", "1:1", "0:4", "1:4"]
    data_path.write_text("new")
    with pytest.raises(CogsimError, match=r"\(level=1\).* the data that it reads has changed"):
        run_spec(spec, tmp_path / "run", subjects=5)


def test_edit_that_changes_no_stored_result_is_accepted(tmp_path):
    run_with_component(register_study, 1, tmp_path / "run", subject_count=1)
    extended = run_with_component(register_study, 2, tmp_path / "run")
    assert_results_identical(extended, run_with_component(register_study, 2, tmp_path / "expected"))
    stored, expected = (Manifest.read(tmp_path / name) for name in ("run", "expected"))
    assert stored.code_digests == expected.code_digests != {}


def test_subjects_beyond_reduced_cohort_are_checked(tmp_path):
    run_with_component(register_study, 1, tmp_path)
    update_manifest(tmp_path, lambda fields: fields.update(finished=0))  # as if interrupted
    with pytest.raises(CogsimError, match="subject 2 of xor"):
        run_with_component(register_study, 2, tmp_path, subject_count=1)


def test_run_without_digests_extends_unless_edited(tmp_path):
    run_with_component(register_study, 1, tmp_path / "run")
    update_manifest(tmp_path / "run", convert_to_format_2)
    with pytest.raises(CogsimError, match=r"subject 2 of xor \(level=2\) now gives another"):
        run_with_component(register_study, 2, tmp_path / "run", 3)
    extended = run_with_component(register_study, 1, tmp_path / "run", 3)
    assert_results_identical(
        extended, run_with_component(register_study, 1, tmp_path / "expected", 3)
    )


def test_subject_is_not_regrown_by_edited_code(tmp_path):
    run_with_component(register_study, 1, tmp_path)
    register_study(2)
    with pytest.raises(CogsimError, match=r"cannot be reproduced\. The code of study 'swept'"):
        cogsim.read(tmp_path).subject("xor", 2, level=2)


def test_shards_of_different_code_do_not_merge(tmp_path):
    def run_shard(name, index, gain):
        with temporary_parts():
            return run_with_component(
                register_study, gain, tmp_path / name, shard=(index, 2)
            ).folder

    def merge_into(name, *directories):
        return study.merge(directories, tmp_path / name, jobs=1, report=False)

    first, old, new = run_shard("first", 1, 2), run_shard("old", 2, 1), run_shard("new", 2, 2)
    with pytest.raises(CogsimError, match=r"study 'swept' differ. Call cogsim\.study\.merge"):
        merge_into("merged", first, old)
    assert merge_into("unregistered", first, new).subjects["x"].sum() == 2
    register_study(2)
    with pytest.raises(CogsimError, match=r"old: holds results of different code.* shard again"):
        merge_into("merged", first, old)
    assert not (tmp_path / "merged").exists()
    # The digest of this shard differs, but none of its subjects reads `gain`.
    merged = merge_into("merged", run_shard("equivalent", 1, 1), new)
    assert_results_identical(merged, run_with_component(register_study, 2, tmp_path / "expected"))


def test_merge_does_not_keep_parts_of_earlier_code(tmp_path):
    def merge_with_gain(gain):
        shard = run_with_component(register_study, gain, tmp_path / f"shard-{gain}", shard=(1, 1))
        return study.merge([shard.folder], tmp_path / "merged", jobs=1, report=False)

    merge_with_gain(1)
    with pytest.raises(CogsimError, match="merge into a new directory"):
        merge_with_gain(2)


def test_builtin_studies_and_tasks_have_no_code_digest():
    builtin_studies = [entry for entry in list_spec_studies().values() if entry.is_builtin]
    tasks = [cogsim.tasks.make(name) for name in ("xor", "balance-scale", "seriation")]
    base_design = build_design(read_spec_request(BASE_SPEC))
    cells = [
        replace(base_design.workload.cell_cases[0], task=task, task_name=task.name)
        for task in tasks
    ]
    for builtin_study in builtin_studies:
        work = replace(
            base_design.workload, protocol=builtin_study.load_protocol(), cell_cases=cells
        )
        assert add_code_digests(base_design._replace(workload=work)).manifest.code_digests == {}


def test_fit_stored_without_source_columns_resumes(tmp_path, monkeypatch):
    def run_fit():
        return cogsim.fit(table, ["x"], ["prototype"], tmp_path, folds=2, jobs=1, report=False)

    def build_design_as_released(dataset, *arguments):
        return build_fit_design(replace(dataset, source_columns=()), *arguments)

    table = build_trial_table().assign(room="north")
    with monkeypatch.context() as patch:
        patch.setattr("cogsim.fitting_runs.build_fit_design", build_design_as_released)
        patch.setattr(batch, "MAX_BUFFERED_BYTES", 0)
        patch.setattr(dispatch, "MAX_CHUNK_SIZE", 1)
        expected = run_fit()
    max(list_receipt_paths(tmp_path)).unlink()
    assert_results_identical(run_fit(), expected)
