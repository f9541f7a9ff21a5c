"""Registration of built-in and user studies."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError, study
from cogsim.analysis import Report, Section
from cogsim.core.registry import temporary_parts
from cogsim.experiment.case import BaseCase
from cogsim.experiment.protocol import Protocol, register
from cogsim.experiment.registry import get_study, list_spec_studies
from cogsim.experiment.specs.assembly import assemble_design
from cogsim.experiment.specs.builtin import BUILTIN_SPEC_DIRECTORY, get_builtin_spec_paths
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from cogsim.studies.dissociation.protocol import PROTOCOL

PATTERN_COUNT_PROTOCOL = Protocol(lambda case: {"subjects": {"patterns": len(case.task.inputs)}})
SPEC = {"tasks": ["parity"], "subjects": 2, "lesions": {"unit-loss": [0.5]}, "trials": {"count": 4}}
REPORT_PATH = Path("results/mine/report.html")


def build_count_report(results):
    return Report("Sizes", [f"I counted {len(results.subjects)} subjects."])


@pytest.fixture(autouse=True)
def isolated_registry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with temporary_parts():
        yield


def test_every_builtin_spec_has_protocol_and_report():
    assert sorted(get_builtin_spec_paths().values()) == sorted(
        BUILTIN_SPEC_DIRECTORY.glob("*.toml")
    )
    for name in get_builtin_spec_paths():
        builtin_study = list_spec_studies()[name]
        assert isinstance(builtin_study.load_protocol(), Protocol)
        assert name.replace("-", "_") in builtin_study.load_report().__module__


def test_study_runs_by_name_and_writes_user_report():
    register("mine", PATTERN_COUNT_PROTOCOL, report=build_count_report, spec=SPEC)
    results = cogsim.run("mine", jobs=1)
    assert list(results.subjects.task) == ["parity", "parity"]
    assert "I counted 2 subjects." in REPORT_PATH.read_text()
    cogsim.run("mine", subjects=3, jobs=1)
    assert "I counted 3 subjects." in REPORT_PATH.read_text()


def test_spec_inherits_defaults_from_user_study():
    register("mine", PATTERN_COUNT_PROTOCOL, spec=SPEC)
    spec = build_design(read_spec_request({"study": "mine", "trials": {"count": 8}})).manifest.spec
    assert spec["tasks"] == [{"name": "parity"}] and spec["lesions"] == {"unit-loss": [0.5]}
    assert (spec["trials"]["count"], spec["subjects"]) == (8, 100)


def test_spec_file_resolves_table_from_any_working_directory(tmp_path, monkeypatch):
    Path("lab").mkdir()
    rows = "".join(f"{size},{'ab'[size > 5]}\n" for size in (1, 2, 3, 4, 8, 9, 11, 12))
    Path("lab/items.csv").write_text(f"size,kind\n{rows}")
    Path("lab/s.toml").write_text('tasks = [{table = "items.csv", label = "kind"}]\nsubjects = 1')
    register("mine", PATTERN_COUNT_PROTOCOL, spec="lab/s.toml")
    monkeypatch.chdir(tmp_path.parent)
    for index, spec in enumerate(["mine", {"study": "mine", "subjects": 1}]):
        results = cogsim.run(spec, tmp_path / str(index), jobs=1, report=False)
        assert list(results.subjects.patterns) == [8]


def test_spec_file_takes_precedence_over_study_without_spec():
    register("mine", PATTERN_COUNT_PROTOCOL)
    assert read_spec_request("mine").values == {"study": "mine"}
    Path("mine.toml").write_text('study = "mine"\nsubjects = 7')
    assert read_spec_request("mine").values["subjects"] == 7


@pytest.mark.parametrize("protocol", [PROTOCOL, "cogsim.studies.dissociation.protocol:PROTOCOL"])
def test_builtin_protocol_is_reusable_but_name_is_reserved(protocol):
    for _ in range(2):
        register("mine", protocol, report=build_count_report)
    assert list_spec_studies()["mine"].load_protocol() is PROTOCOL
    with pytest.raises(CogsimError, match="one of cogsim's own"):
        register("dissociation", protocol)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"protocol": build_count_report}, r"such as Protocol\(simulate\), not a function"),
        ({"report": Report("Sizes", [])}, "must be a function from results to a Report"),
        ({"spec": 3}, "spec must be a dict or a path"),
        ({"report": "absent:report"}, "cannot import 'absent:report'"),
        ({"spec": "absent.toml"}, r"absent\.toml: cannot read"),
    ],
)
def test_invalid_registration_raises_before_run_starts(arguments, message):
    with pytest.raises(CogsimError, match=message):
        register("mine", **{"protocol": PATTERN_COUNT_PROTOCOL} | arguments)
        cogsim.run("mine", jobs=1)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("invalid_report", "message"),
    [
        (lambda results: None, "must return a cogsim.analysis.Report, not NoneType"),
        (lambda results: Report("Sizes", "One sentence."), "findings must be a list"),
        (lambda results: Report("Sizes", [], ["Text."]), "sections must be a Section"),
        (lambda results: Report("Sizes", [], [Section("A", pd.DataFrame())]), "not a DataFrame"),
    ],
)
def test_invalid_report_leaves_results_stored(invalid_report, message):
    register("mine", PATTERN_COUNT_PROTOCOL, report=invalid_report, spec=SPEC)
    with pytest.raises(CogsimError, match=f"{message}.* results are stored in results.mine"):
        cogsim.run("mine", jobs=1)
    assert len(cogsim.read(REPORT_PATH.parent).subjects) == 2 and not REPORT_PATH.exists()
    register("mine", PATTERN_COUNT_PROTOCOL, report=build_count_report, spec=SPEC)
    study.analyze(REPORT_PATH.parent, jobs=1)
    assert "I counted" in REPORT_PATH.read_text()


@pytest.mark.parametrize("first_report", [build_count_report, None])
def test_unregistered_user_report_is_not_overwritten(first_report, command):
    with temporary_parts():
        register("mine", PATTERN_COUNT_PROTOCOL, report=first_report, spec=SPEC)
        cogsim.run("mine", jobs=1, report=False)
        register("mine", PATTERN_COUNT_PROTOCOL, report=build_count_report, spec=SPEC)
        study.analyze(REPORT_PATH.parent, jobs=1)
    exit_code, _, errors = command("analyze", REPORT_PATH.parent)
    assert exit_code == 1 and "has its own report, which is not registered here" in errors
    assert "I counted" in REPORT_PATH.read_text() and command("export", REPORT_PATH.parent)[0] == 0


def test_unregistered_study_without_report_is_analyzed_with_warning(command):
    with temporary_parts():
        register("mine", PATTERN_COUNT_PROTOCOL, spec=SPEC)
        cogsim.run("mine", jobs=1, report=False)
    exit_code, _, errors = command("analyze", REPORT_PATH.parent, "--jobs", 1)
    assert exit_code == 0 and "not registered here" in errors and REPORT_PATH.exists()


def test_worker_imports_no_report_or_matplotlib():
    script = (
        "import sys, cogsim.experiment.runner.engines\n"
        "from cogsim.experiment.registry import list_spec_studies\n"
        "protocols = [study.load_protocol() for study in list_spec_studies().values()]\n"
        "print([name for name in sys.modules if name.endswith('.report') or name == 'matplotlib'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@dataclass(frozen=True, kw_only=True)
class ScalingCase(BaseCase):
    factor: int


def build_scaling_design(factors_json, subject_count):
    factors = json.loads(factors_json)
    cases = [ScalingCase(task_name="numbers", subject=1, factor=factor) for factor in factors]
    cells = [{"task": "numbers", "factor": factor} for factor in factors]
    files = {"factors.json": factors_json}
    spec = {"study": "scaling"}
    return assemble_design("scaling", cases, cells, files, spec=spec, subjects=subject_count)


def test_study_without_spec_needs_one_registration():
    register(
        "scaling",
        Protocol(lambda case: {"subjects": {"product": case.factor * case.subject}}, subject=None),
        report=build_count_report,
        rebuild_design=lambda manifest, data_paths: build_scaling_design(
            data_paths["factors.json"].read_bytes(), manifest.subjects
        ),
    )
    for subject_count in (1, 2):
        scaling_design = build_scaling_design(b"[2, 5]", subject_count)
        results = study.run_design(scaling_design, jobs=1)
    assert results.subjects["product"].tolist() == [2, 4, 5, 10]
    assert "I counted 4 subjects." in Path("results/scaling/report.html").read_text()
    assert study.verify("results/scaling", jobs=1).mismatches == []


@pytest.mark.parametrize("name", ["cogsim.fit", "cogsim.recover"])
def test_fit_and_recovery_are_not_specs(name, command):
    assert get_study(name).is_builtin and name not in command("list")[1]
    exit_code, _, errors = command("new", "mine", "--like", name)
    assert exit_code == 1 and "unknown study" in errors
    with pytest.raises(CogsimError, match="unknown study"):
        cogsim.run({"study": name})
    with pytest.raises(CogsimError, match="one of cogsim's own"):
        register(name, PATTERN_COUNT_PROTOCOL)
