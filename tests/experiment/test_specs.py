"""Specs, sweeps, limits and bad input."""

import re
from dataclasses import replace

import numpy as np
import pytest

import cogsim
from cogsim import CogsimError, study
from cogsim.experiment.registry import list_spec_studies
from cogsim.experiment.specs.builtin import get_builtin_spec_paths
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from cogsim.runtime.processes import resolve_job_count
from tests.experiment.helpers import assert_results_identical, build_toy_spec, run_spec
from tests.marks import mark_brian2

BIRDS_CSV = "size,hue,kind\n1,5,a\n2,7,a\n8,6,b\n9,4,b\n"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"subjcts": 3}, "unknown key 'subjcts'; did you mean 'subjects'"),
        ({"study": "disociation"}, "did you mean 'dissociation'"),
        ({"tasks": ["two-spiral"]}, "did you mean 'two-spirals'"),
        ({"beta": 5}, r"unknown key 'beta' \(choices: study, "),
        ({"lesions": {"gate-lapses": 1, "subjects": 20}}, "subjects belongs at the top"),
        ({"tasks": ["birds.csv"]}, 'give a table as {table = "birds.csv"'),
        (
            {"tasks": [cogsim.Task.from_arrays([[0], [n]], ["a", "b"]) for n in (1, 2)]},
            "own `name`",
        ),
        ({"tasks": []}, "tasks: .*at least 1"),
        ({"tasks": [7]}, "tasks: expected a name"),
        ({"tasks": ["xor", "xor"]}, "same cell twice"),
        ({"tasks": [{"name": "parity", "m": 3}]}, "did you mean 'n'"),
        ({"tasks": [{"name": "parity", "n": [3, 99]}]}, "n must be a whole number"),
        ({"tasks": [{"table": "absent.csv", "label": "a"}]}, "absent.csv: cannot read"),
        ({"tasks": [{"table": "absent.csv"}]}, "name the column of categories"),
        ({"tasks": [{"table": "absent.csv", "lable": "a"}]}, "did you mean 'label'"),
        ({"lesions": {"gate-lapse": [0.5]}}, "did you mean 'gate-lapses'"),
        ({"lesions": {"gate-lapses": [0.5, 1.5]}}, "gate-lapses: severity .* 0 to 1, not 1.5"),
        ({"lesions": {"gate-lapses": [float("nan")]}}, "0 to 1, not nan"),
        ({"lesions": {"gate-lapses": [True]}}, "0 to 1, not True"),
        ({"lesions": {"gate-lapses": [1, 1.0]}}, "listed twice"),
        ({"lesions": {"gate-lapses": []}}, "at least one severity"),
        (
            {"lesions": {"gate-lapses": 1}, "kind": "one-module"},
            "applies to a Mala.*choices here: .*weak-label",
        ),
        ({"measures": ["acuracy"]}, "did you mean 'accuracy'"),
        ({"kind": "one-modul"}, "did you mean 'one-module'"),
        ({"one-module": {"hidden": 8}}, "no effect unless"),
        ({"generator": {"tau": 0}}, r"\[generator\]: tau: .*greater than 0"),
        ({"generator": {"beta": [1, -1]}}, r"\[generator\]: beta"),
        ({"generator": {"beta": []}}, "beta: an empty list"),
        ({"generator": {"beta": [5, 5.0]}}, "same cell twice"),
        ({"generator": {"bta": 1}}, "did you mean 'beta'"),
        ({"generator": {"name": "malla"}}, "did you mean 'mala'"),
        ({"generator": {"beta": print}}, "not a builtin_function"),
        ({"learner": {"variant": "sdc"}}, "did you mean 'sdcc'"),
        ({"learner": {"sources": [__file__]}}, "damaged, or not a saved"),
        ({"learner": 3}, "learner: .*dictionary"),
        ({"protocol": {"gian": 2}}, "did you mean 'gain'"),
        ({"analysis": {"margn": 0.1}}, "did you mean 'margin'"),
        ({"subjects": 0}, "subjects: .*greater than or equal to 1"),
        ({"subjects": True}, "subjects: .*integer"),
        ({"seed": -1}, "seed: "),
        ({"subjects": 10**12}, "limit is 10,000,000"),
        ({"trials": {"count": range(1, 9999), "steps": range(1, 9999)}}, "limit is 10,000;"),
        (
            {"trials": {"count": range(1, 200)}, "protocol": {"gain": range(200)}},
            "limit is 10,000;",
        ),
        ({"study": "dissociation", "generator": {"where": "x1 > 2"}}, "input space empty"),
        ({"study": "onset", "generator": {"dependent": {"x2": "x1 + 5"}}}, "input space empty"),
        (
            {"study": "dissociation", "trials": {"count": 10**6, "steps": 999}},
            "count=1,000,000 and steps=999.* limit",
        ),
    ],
)
def test_invalid_spec_raises_before_run_starts(keys, message, tmp_path):
    with pytest.raises(CogsimError, match=message):
        run_spec(build_toy_spec(**keys), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options", [{"shard": "0/2"}, {"shard": "3/2"}, {"shard": "two"}, {"shard": 1}, {"jobs": 0}]
)
def test_invalid_run_option_is_rejected(options, tmp_path):
    with pytest.raises(CogsimError, match=f"{next(iter(options))} must be"):
        run_spec(build_toy_spec(), tmp_path, **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"subjects = \n", "not valid TOML.*line 1"),
        ("seed = 1".encode("utf-16"), "save it as UTF-8"),
        (b"#" * (2**20 + 1), "at most 1 MB"),
        (b"sed = 1", "unknown key 'sed'"),
        ("seed = 1\ntasks = [\u201cxor\u201d]\n".encode(), "line 2.*tasks = .*straight quotes"),
        (b'tasks = [{table = "C:\\Users\\a.csv"}]', "a path with /"),
        (b"tasks = [xor]", "text in quotes"),
        (b"[learner]\nencoder = True", "lower case"),
        (b"[lesions]\ngate-lapses = [0.1, .5]", "write 0.5"),
        (b"[generator]\nbeta = 2,5", "decimals with a point"),
    ],
    ids=["syntax", "encoding", "size", "key", "curly", "path", "bare", "truth", "point", "comma"],
)
def test_invalid_spec_file_error_names_file(content, message, tmp_path):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(CogsimError, match=f"mine.toml: .*{message}"):
        run_spec(tmp_path / "mine.toml", tmp_path / "out")


def test_run_stores_copy_of_in_memory_task(tmp_path):
    def build_spec(*category_names):
        rows = np.array([[0.1, "up"], [0.3, "down"], [0.8, "left"], [0.9, "up"]], object)
        return build_toy_spec(
            tasks=["xor", cogsim.Task.from_arrays(rows, np.repeat(category_names, 2), name="a/b")]
        )

    unsharded = run_spec(build_spec("é", "b"), tmp_path / "whole")
    for shard_index in 1, 2:
        run_spec(build_spec("é", "b"), tmp_path / str(shard_index), shard=(shard_index, 2))
    study.merge([tmp_path / "1", tmp_path / "2"], tmp_path / "all", jobs=1, report=False)
    assert_results_identical(cogsim.read(tmp_path / "all"), unsharded)
    assert study.verify(tmp_path / "all", jobs=1)
    with pytest.raises(CogsimError, match=r"task-2\.npy differs"):
        run_spec(build_spec("z", "b"), tmp_path / "whole")
    next((tmp_path / "all").glob("data/*/*")).write_bytes(b"junk")
    with pytest.raises(CogsimError, match="missing or damaged"):
        study.verify(tmp_path / "all", jobs=1)


def test_builtin_name_warns_of_shadowed_spec_file(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "onset.toml").write_text("subjects = 3")
    assert read_spec_request("onset").values["study"] == "onset"
    assert "For your own spec, run onset.toml" in caplog.text


def test_spec_with_bom_and_crlf_is_accepted(tmp_path):
    text = '\ufeff# é\r\nstudy = "toy"\r\ntasks = "xor"\r\nsubjects = 6\r\n'
    (tmp_path / "s.toml").write_bytes(text.encode())
    assert_results_identical(
        run_spec(tmp_path / "s.toml", tmp_path / "a"), run_spec(build_toy_spec(), tmp_path / "b")
    )


@pytest.mark.parametrize("name", mark_brian2(get_builtin_spec_paths()))
def test_builtin_specs_are_valid_and_have_summary(name):
    assert build_design(read_spec_request(name)).manifest.name == name
    assert list_spec_studies()[name].summary


def test_empty_spec_inherits_builtin_defaults():
    empty, builtin = (
        build_design(read_spec_request(source)).manifest.spec for source in ({}, "dissociation")
    )
    assert (empty["tasks"], empty["lesions"]) == (builtin["tasks"], builtin["lesions"])
    assert empty["trials"] == {"count": 128, "steps": 50}
    assert empty["learner"]["pool"] == cogsim.Learner().pool
    assert empty["generator"]["beta"] == cogsim.Mala().beta


def test_sweep_is_cartesian_product_with_paired_cells(tmp_path):
    spec = build_toy_spec(
        tasks=[{"name": "parity", "n": [2, 3]}],
        learner={"pool": np.array([4, 8])},
        protocol={"gain": [1, 2]},
    )
    results = run_spec(spec, tmp_path)
    assert results.factors == ["n", "pool", "gain"]
    assert list(results.subjects.groupby(results.cells).size()) == [6] * 8
    assert (results.subjects.patterns == 2**results.subjects.n).all()
    unit_gain_scores, double_gain_scores = (
        results.scores.query(f"gain == {gain}").score for gain in (1, 2)
    )
    np.testing.assert_array_equal(2 * unit_gain_scores, double_gain_scores)
    case = results.subject("parity", 5, n=3, pool=4, gain=2)
    assert (case.subject, len(case.task.inputs), case.learner) == (5, 8, {"pool": 4})
    with pytest.raises(CogsimError, match=r"several cells match.* gain=1"):
        results.subject("parity", 5, n=3)
    with pytest.raises(CogsimError, match="unknown n '7'"):
        results.subject("parity", 5, n=7)


def test_list_valued_setting_is_swept_by_nested_list(tmp_path):
    pool = ["sigmoid", "gaussian"]
    unswept = run_spec(
        build_toy_spec(learner={"units": pool}, protocol={"layers": [2, 3]}), tmp_path / "one"
    )
    assert unswept.factors == []
    swept = run_spec(build_toy_spec(learner={"units": [["sigmoid"], pool]}), tmp_path / "two")
    assert list(swept.subjects.units.unique()) == ["sigmoid", "sigmoid, gaussian"]
    assert swept.subject("xor", 1, units=pool).learner == {"units": tuple(pool)}


def test_key_columns_have_no_missing_values(tmp_path):
    tasks = ["xor", {"name": "parity", "n": 2}, {"name": "parity", "n": 3}]
    results = run_spec(build_toy_spec(tasks=tasks), tmp_path)
    cells = results.subjects.groupby(results.cells, sort=False).size()
    assert dict(cells) == {("xor", "n/a"): 6, ("parity", "2"): 6, ("parity", "3"): 6}


def test_subject_types_receive_only_applicable_lesions():
    spec = {"kind": ["two-module", "one-module"], "lesions": {"gate-lapses": 1, "unit-loss": 1}}
    run_design = build_design(read_spec_request(spec | {"tasks": "xor"}))
    names = [[lesion.name for lesion, _ in cell.lesions] for cell in run_design.workload.cell_cases]
    assert names == [["gate-lapses", "unit-loss"], ["unit-loss"]]
    assert not run_design.manifest.portable


def test_data_files_are_resolved_from_spec_checked_and_copied(tmp_path):
    spec_directory = tmp_path / "home"
    spec_directory.mkdir()
    (spec_directory / "birds.csv").write_text(BIRDS_CSV)
    cogsim.grow(cogsim.tasks.xor(), seed=1).network.save(spec_directory / "source.npz")
    (spec_directory / "s.toml").write_text(
        'study = "toy"\nsubjects = 2\n'
        'tasks = [{table = "birds.csv", label = "kind", columns = ["size", "hue"]}]\n'
        '[learner]\nsources = [[], ["source.npz"]]\n'
    )
    results = run_spec(spec_directory / "s.toml", tmp_path / "out")
    assert list(results.subjects.task + "/" + results.subjects.sources)[1:3] == [
        "birds/none",
        "birds/source.npz",
    ]
    (spec_directory / "birds.csv").write_text(BIRDS_CSV.replace("9,4", "9,3"))
    with pytest.raises(CogsimError, match=re.escape("the content of birds.csv differs")):
        run_spec(spec_directory / "s.toml", tmp_path / "out")
    spec_directory.rename(tmp_path / "gone")
    moved_directory = (tmp_path / "out").rename(tmp_path / "moved")
    verification = study.verify(moved_directory, jobs=1)
    assert verification and "one machine only" in verification.notes[0]
    case = cogsim.read(moved_directory).subject("birds", 1, sources="source.npz")
    assert case.task.inputs[-1].tolist() == [9, 4] and len(case.learner["sources"]) == 1


def test_dict_spec_accepts_task_object(tmp_path):
    task = cogsim.Task.from_arrays([[0.0], [1.0], [5.0]], list("aab"), name="mine")
    assert run_spec(build_toy_spec(tasks=[task]), tmp_path).subject("mine", 1).task is task
    assert cogsim.read(tmp_path).subject("mine", 1).task.labels.tolist() == list("aab")
    run_spec(build_toy_spec(tasks=[replace(cogsim.tasks.xor(), name="mine")]), tmp_path / "ruled")
    with pytest.raises(CogsimError, match="register any parts of your own"):
        cogsim.read(tmp_path / "ruled").subject("mine", 1)
    other = cogsim.Task.from_arrays([[0.0], [2.0], [5.0]], list("aab"), name="mine")
    with pytest.raises(CogsimError, match="patterns of task mine differ"):
        run_spec(build_toy_spec(tasks=[other]), tmp_path)


def test_job_count_respects_slurm_and_container_limits(monkeypatch):
    monkeypatch.setattr("cogsim.runtime.processes.cpu_count", lambda: 8)
    for slurm_cpu_count, expected in (("3", 3), ("64", 8), ("0", 8), ("", 8)):
        monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)
        monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm_cpu_count)
        assert resolve_job_count(None) == expected


def test_swept_setting_is_prefixed_on_column_name_collision():
    spec = {"kind": "one-module", "one-module": {"epochs": [5, 9], "hidden": [8]}}
    assert build_design(read_spec_request(spec)).manifest.factors == ["hidden", "one_module_epochs"]


def test_task_defaults_are_stored_per_compared_learner():
    def get_stored_task_defaults(learner_name):
        values = {"tasks": ["balance-scale"], "learner": {"name": learner_name}, "lesions": {}}
        return build_design(read_spec_request(values)).manifest.spec["task_learner"]

    single_learner_defaults = {
        name: get_stored_task_defaults(name) for name in ("cascade", "backprop")
    }
    assert single_learner_defaults["cascade"] != single_learner_defaults["backprop"]
    assert get_stored_task_defaults(["cascade", "backprop"]) == {
        name: defaults for name, defaults in single_learner_defaults.items() if defaults
    }
