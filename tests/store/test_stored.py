"""Runs stored by earlier releases are readable, and are recomputed exactly or rejected."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest

import cogsim
from cogsim import CogsimError, study
from cogsim.core.registry import temporary_parts
from cogsim.experiment import versions
from cogsim.experiment.protocol import Protocol, register
from cogsim.runtime import archive
from cogsim.store import manifest
from tests.experiment.helpers import assert_results_identical, read_directory_contents, run_spec
from tests.store import remake_stored
from tests.store.remake_stored import STORED_DIRECTORY

STORED_RUN_NAMES = sorted(path.name for path in STORED_DIRECTORY.glob("format-*"))


def copy_stored_run(name, tmp_path, edit_fields=None):
    """Copy the stored run `name` to `tmp_path`. `edit_fields` may modify its run.json fields."""
    run_directory = shutil.copytree(STORED_DIRECTORY / name, tmp_path / name)
    if edit_fields:
        fields = json.loads((run_directory / "run.json").read_text())
        edit_fields(fields)
        (run_directory / "run.json").write_text(json.dumps(fields))
    return run_directory


def test_current_format_has_stored_run():
    fields = json.loads(
        (STORED_DIRECTORY / f"format-{manifest.MANIFEST_FORMAT}" / "run.json").read_text()
    )
    assert set(fields) == {"format", *manifest.Manifest.model_fields}


@pytest.mark.parametrize("name", STORED_RUN_NAMES)
def test_stored_run_is_read_analyzed_and_exported(name, tmp_path, command):
    run_directory = copy_stored_run(name, tmp_path)
    before = read_directory_contents(run_directory)
    assert "finished, 3 of 3 subjects" in command("status", run_directory)[1]
    assert (
        command("analyze", run_directory, "--jobs", 1)[0]
        == command("export", run_directory)[0]
        == 0
    )
    results = cogsim.read(run_directory)
    assert results.tables == ["subjects", "chance", "scores"] and len(results.pictures) == 1
    for table in results.tables:
        files = sorted(run_directory.glob(f"parts/{table}/*.parquet"))
        stored = pd.concat([pq.ParquetFile(path).read().to_pandas() for path in files])
        stored = stored.drop(columns="_case").reset_index(drop=True)
        pd.testing.assert_frame_equal(results.table(table), stored, check_exact=True)
        exported = pd.read_csv(run_directory / "export" / f"{table}.csv")
        pd.testing.assert_frame_equal(exported, stored, check_dtype=False)
    report_html = (run_directory / "report.html").read_text(encoding="utf-8")
    assert all(lesion in report_html for lesion in results.lesions)
    assert f"cogsim {results.versions['cogsim']}" in report_html
    assert before.items() <= read_directory_contents(run_directory).items()


def test_reading_and_analyzing_load_no_compiler(tmp_path):
    script = (
        "import sys, cogsim.study as study\n"
        "study.status(sys.argv[1]), study.analyze(sys.argv[1], jobs=1), study.export(sys.argv[1])\n"
        "sys.exit('numba' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script, copy_stored_run("format-1", tmp_path)], check=True
    )


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_released_run_on_builtin_task_regrows_and_extends_exactly(name, tmp_path):
    run_directory = copy_stored_run(name, tmp_path)
    results, parts = cogsim.read(run_directory), read_directory_contents(run_directory / "parts")
    assert results.subject("xor", 2).epochs == results.subjects.epochs[1]
    verification = study.verify(run_directory, jobs=1)
    assert (verification.checked, verification.mismatches) == (3, [])
    extended = run_spec(STORED_DIRECTORY / "tiny.toml", run_directory, subjects=5)
    assert parts.items() < read_directory_contents(run_directory / "parts").items()
    assert_results_identical(
        extended, run_spec(STORED_DIRECTORY / "tiny.toml", tmp_path / "new", subjects=5)
    )
    assert study.verify(run_directory, jobs=1)
    assert manifest.Manifest.read(run_directory).release == cogsim.__version__


def test_released_run_with_removed_setting_is_rejected_with_its_release(tmp_path):
    run_directory = copy_stored_run("format-1-table", tmp_path)  # Its spec sets `gate_lapses`.
    before, results = read_directory_contents(run_directory), cogsim.read(run_directory)
    [table] = run_directory.glob("data/*/*.csv")
    for recompute in (
        lambda: results.subject(results.subjects.task[0], 1),
        lambda: study.verify(run_directory, jobs=1),
        lambda: run_spec({"tasks": [{"table": table, "label": "bird"}]}, run_directory, subjects=5),
    ):
        with pytest.raises(CogsimError, match=r"made with cogsim 0\.1\.0.* can still be read"):
            recompute()
    assert read_directory_contents(run_directory) == before


def run_as_earlier_release(monkeypatch, output_directory):
    """Store a non-portable run in which only subject 3 differs from this release's."""

    def simulate_subject(case):
        return {"subjects": {"value": case.subject == 3 and cogsim.__version__ == "0.2.0"}}

    simulate_subject.__module__ = "cogsim.studies"  # No digest records a built-in study's code.
    protocol = Protocol(simulate_subject, portable=False)
    register("changed", protocol, spec={"subjects": 3, "lesions": {}})
    with monkeypatch.context() as patch:
        patch.setattr(cogsim, "__version__", "0.2.0")
        patch.setattr(versions, "get_machine_id", lambda: "another machine")
        return run_spec("changed", output_directory)


@temporary_parts()
def test_every_subject_of_earlier_release_is_compared(tmp_path, monkeypatch):
    run_as_earlier_release(monkeypatch, tmp_path)
    with pytest.raises(CogsimError, match=r"subject 3 of xor now gives another.*cogsim 0\.2\.0"):
        run_spec("changed", tmp_path, subjects=4)
    results = cogsim.read(tmp_path)
    assert results.subject("xor", 1).solved
    with pytest.raises(CogsimError, match="cannot be reproduced"):
        results.subject("xor", 3)


def test_other_seed_is_named_for_earlier_release(tmp_path):
    with pytest.raises(CogsimError, match=r"seed was \d+ and is now 99.*cogsim 0\.2\.0"):
        run_spec(STORED_DIRECTORY / "tiny.toml", copy_stored_run("format-2", tmp_path), seed=99)


@pytest.mark.parametrize(("seed_offset", "picture_count"), [(0, 1), (1, 0)])
def test_shard_of_earlier_release_is_pictured_only_if_unchanged(
    seed_offset, picture_count, tmp_path
):
    def convert_to_shard(fields):
        fields |= {"shard": [1, 1], "pictures": {}}
        fields["request"]["seed"] = fields["spec"]["seed"] = fields["spec"]["seed"] + seed_offset

    shard = copy_stored_run("format-2", tmp_path, convert_to_shard)
    merged = study.merge([shard], tmp_path / "merged", jobs=1, report=False)
    assert (len(merged.subjects), len(merged.pictures)) == (3, picture_count)


def test_release_0_1_0_subject_with_changed_result_is_rejected(tmp_path):
    def replace_seed(fields):
        fields["request"]["seed"] = fields["spec"]["seed"] = 1

    run_directory = copy_stored_run("format-1", tmp_path, replace_seed)
    with pytest.raises(CogsimError, match=r"made with cogsim 0\.1\.0.*another value"):
        cogsim.read(run_directory).subject("xor", 1)


@pytest.mark.parametrize(
    "path", sorted(STORED_DIRECTORY.glob("network-format-?.npz")), ids=lambda path: path.stem
)
def test_stored_network_solves_its_task(path):
    task = cogsim.tasks.xor()
    assert (cogsim.load(path).classify(task.inputs) == task.labels).all()


def test_regeneration_preserves_released_formats(tmp_path, monkeypatch):
    stored = shutil.copytree(STORED_DIRECTORY, tmp_path / "stored")
    for path in stored.rglob("*"):
        if path.is_file() and path.name != "tiny.toml":
            path.write_text("as released")
    before = read_directory_contents(stored)
    monkeypatch.setattr(remake_stored, "RELEASED_RUN_FORMAT", manifest.MANIFEST_FORMAT)
    monkeypatch.setattr(remake_stored, "RELEASED_MODEL_FORMAT", archive.ARCHIVE_FORMAT)
    remake_stored.rebuild_unreleased_fixtures(stored)
    assert read_directory_contents(stored) == before
