"""Resuming, extending, damage, failures and merging, in one process."""

import errno
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim import CogsimError, study
from cogsim.core.seeds import derive_seed
from cogsim.experiment import versions
from cogsim.experiment.protocol import Protocol, register
from cogsim.experiment.runner import batch, dispatch
from cogsim.experiment.runner.engines import Engine
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from cogsim.experiment.worker import Chunk
from cogsim.store import parts, pictures
from cogsim.store.manifest import MANIFEST_FORMAT
from cogsim.store.run_directory import lock_run_directory
from tests.experiment.helpers import (
    assert_results_identical,
    build_toy_spec,
    build_toy_spec_with_faults,
    list_receipt_paths,
    read_directory_contents,
    run_spec,
)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(batch, "MAX_BUFFERED_BYTES", 0)
    monkeypatch.setattr(dispatch, "MAX_CHUNK_SIZE", 1)


def test_resume_computes_only_missing_cases(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_CHUNK_SIZE", 1)
    spec, write_faults = build_toy_spec_with_faults(tmp_path, subjects=8)
    write_faults({"interrupt": [6]})
    with pytest.raises(KeyboardInterrupt):
        run_spec(spec, tmp_path / "out")
    assert study.status(tmp_path / "out")[1:5] == ("unfinished", None, 8, 5)
    with pytest.raises(CogsimError, match="3 of 8 subjects are missing, such as subject 6 of xor"):
        cogsim.read(tmp_path / "out")
    assert len(cogsim.read(tmp_path / "out", partial=True).subjects) == 5
    write_faults({"log": str(tmp_path / "log")})
    resumed = run_spec(spec, tmp_path / "out")
    assert (tmp_path / "log").read_text().split() == ["1", "6", "7", "8"]  # 1 checks the code
    assert_results_identical(resumed, run_spec(spec, tmp_path / "whole"))


def test_extension_preserves_parts_and_shrinking_is_rejected(tmp_path):
    run_spec(build_toy_spec(), tmp_path / "out")
    before = read_directory_contents(tmp_path / "out" / "parts")
    extended = run_spec(build_toy_spec(analysis={"margin": 0.1}), tmp_path / "out", subjects=11)
    assert before.items() < read_directory_contents(tmp_path / "out" / "parts").items()
    assert (extended.spec["subjects"], extended.spec["analysis"]["margin"]) == (11, 0.1)
    assert_results_identical(extended, run_spec(build_toy_spec(subjects=11), tmp_path / "whole"))
    with pytest.raises(CogsimError, match="already holds 11 subjects"):
        run_spec(build_toy_spec(), tmp_path / "out")


def test_interrupted_extension_can_be_reduced(tmp_path):
    spec, write_faults = build_toy_spec_with_faults(tmp_path)
    run_spec(spec, tmp_path / "out")
    write_faults({"interrupt": [30]})
    with pytest.raises(KeyboardInterrupt):
        run_spec(spec, tmp_path / "out", subjects=1000)
    assert_results_identical(
        run_spec(spec, tmp_path / "out", subjects=7), run_spec(spec, tmp_path / "b", subjects=7)
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"trials": {"steps": 9}}, "trials.steps was 50 and is now 9"),
        ({"lesions": {"unit-loss": 1}}, r"lesions.unit-loss was not set and is now \[1.0\]"),
        ({"tasks": ["parity"]}, "tasks was .*xor.* and is now .*parity"),
        ({"protocol": {"gain": [1]}}, r"protocol.gain was 1.0 and is now \[1.0\]"),
    ],
)
def test_changed_spec_is_rejected_with_difference(keys, message, tmp_path):
    run_spec(build_toy_spec(), tmp_path)
    before = read_directory_contents(tmp_path)
    with pytest.raises(CogsimError, match=message):
        run_spec(build_toy_spec(**keys), tmp_path)
    assert read_directory_contents(tmp_path) == before


def test_explicit_default_does_not_change_spec_identity(tmp_path):
    first = run_spec(build_toy_spec(), tmp_path)
    assert_results_identical(
        first, run_spec(build_toy_spec(seed=0, protocol={"gain": 1}, learner={"pool": 8}), tmp_path)
    )


def test_version_change_is_rejected_only_if_results_differ(tmp_path, monkeypatch):
    def run_with_versions(**version_overrides):
        monkeypatch.setattr(
            versions, "get_installed_versions", lambda _: installed | version_overrides
        )
        register("shifting", Protocol(lambda case: {"subjects": {"x": shift}}))
        return run_spec({"study": "shifting", "subjects": 2 + len(version_overrides)}, tmp_path)

    installed, shift = versions.get_installed_versions(()), 0
    run_with_versions()
    assert len(run_with_versions(numpy="99.0.1").subjects) == 3
    assert cogsim.read(tmp_path).subject("xor", 1).solved
    assert "this is 99.0" in study.verify(tmp_path, jobs=1).notes[0]
    shift = 1
    with pytest.raises(CogsimError, match=r"another value .* numpy .*, and this is 99.0"):
        run_with_versions(numpy="99.0.1")
    with pytest.raises(CogsimError, match="cannot be reproduced"):
        cogsim.read(tmp_path).subject("xor", 1)


def test_changed_code_is_rejected_and_fails_verification(tmp_path):
    spec, write_faults = build_toy_spec_with_faults(tmp_path)
    run_spec(spec, tmp_path / "out")
    assert study.verify(tmp_path / "out", sample=4, jobs=1) == (4, [], [])
    before = read_directory_contents(tmp_path / "out")
    write_faults({"bias": 1e-15})
    with pytest.raises(CogsimError, match=r"subject 1 of xor now gives .* scores, column score"):
        run_spec(spec, tmp_path / "out", subjects=9)
    assert read_directory_contents(tmp_path / "out") == before
    assert len(study.verify(tmp_path / "out", jobs=1).mismatches) == 6


@pytest.mark.parametrize("name", ["thesis.txt", "run.json"])
def test_directory_with_user_files_is_not_modified(name, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(CogsimError, match="cogsim run"):
        run_spec(build_toy_spec(), tmp_path)
    with pytest.raises(CogsimError, match="cannot write"):
        run_spec(build_toy_spec(), tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_write_lock_excludes_second_writer(tmp_path):
    run_spec(build_toy_spec(), tmp_path)
    with lock_run_directory(tmp_path):
        assert study.status(tmp_path).state == "running"
        with pytest.raises(CogsimError, match="another run is writing"):
            run_spec(build_toy_spec(), tmp_path)


def test_newer_manifest_format_is_rejected(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": MANIFEST_FORMAT + 1}))
    with pytest.raises(CogsimError, match="upgrade cogsim"):
        cogsim.read(tmp_path)


def corrupt_one_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("pattern", ["parts/scores/*", "parts/*.json", "pictures/*"])
@pytest.mark.parametrize(
    "corrupt_file", [corrupt_one_bit, os.unlink, lambda path: os.truncate(path, 20)]
)
def test_damage_is_detected_and_repaired(pattern, corrupt_file, tmp_path, small_parts):
    expected = run_spec(build_toy_spec(), tmp_path / "whole")
    run_directory = shutil.copytree(tmp_path / "whole", tmp_path / "out")
    corrupt_file(max(run_directory.glob(pattern)))
    assert study.status(run_directory).state == "damaged"
    for reader in (cogsim.read, study.verify, study.export, study.analyze):
        with pytest.raises(CogsimError, match="Run the same command again"):
            reader(run_directory)
    assert_results_identical(run_spec(build_toy_spec(), run_directory), expected)
    assert len(list(run_directory.glob("parts/scores/*"))) == len(list_receipt_paths(run_directory))


def test_part_of_another_experiment_is_ignored(tmp_path):
    expected = run_spec(build_toy_spec(), tmp_path / "a")
    run_spec(build_toy_spec(seed=1), tmp_path / "b")
    shutil.copytree(tmp_path / "b/parts", tmp_path / "a/parts", dirs_exist_ok=True)
    assert_results_identical(cogsim.read(tmp_path / "a"), expected)


@pytest.mark.parametrize("write_count", range(9))
def test_full_disk_preserves_completed_parts(write_count, tmp_path, monkeypatch, small_parts):
    remaining_writes = iter(range(write_count))

    def fail_fsync_after_limit(_):
        if next(remaining_writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_fsync_after_limit)
        with pytest.raises(CogsimError, match="cannot write: No space left"):
            run_spec(build_toy_spec(), tmp_path / "out")
    stored_receipts = list_receipt_paths(tmp_path / "out")
    assert (
        len(stored_receipts) == max(write_count - 1, 0) // 3
    )  # run.json, then two tables and a receipt each
    assert_results_identical(
        run_spec(build_toy_spec(), tmp_path / "out"), run_spec(build_toy_spec(), tmp_path / "whole")
    )
    assert stored_receipts <= list_receipt_paths(tmp_path / "out") and not list(
        tmp_path.rglob("*.partial")
    )


def test_failed_subject_is_recorded_and_retried(tmp_path, caplog):
    spec, write_faults = build_toy_spec_with_faults(tmp_path)
    write_faults({"raise": [2, 5]})
    run_spec(spec, tmp_path / "out")
    assert "2 of 6 subjects failed" in caplog.text
    results = cogsim.read(tmp_path / "out")
    assert list(results.subjects.subject) == [1, 3, 4, 6]
    assert list(results.failures.seed) == [derive_seed(0, "xor", n, "growth") for n in (2, 5)]
    assert results.failures.cause[0].startswith("ZeroDivisionError: no such luck (toy.py, line")
    write_faults({})
    retried = run_spec(spec, tmp_path / "out")
    assert retried.failures.empty
    assert_results_identical(retried, run_spec(spec, tmp_path / "whole"))


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"scores": {"a": 1}}, 'one called "subjects"'),
        ({"subjects": {"a": [1, 2]}}, "length"),
        ({"subjects": {"task": 1}}, "the runner adds"),
        ({"subjects": {"a": [[1]]}}, "1-D"),
        ({"subjects": {"a": {}}}, "all numbers or all text"),
        ({"subjects": {}, "../up": {"a": 1}}, "cannot name a table"),
    ],
)
def test_invalid_protocol_output_is_recorded_as_failure(tables, cause, tmp_path):
    register("broken", Protocol(lambda case: tables))
    results = run_spec({"study": "broken", "subjects": 1}, tmp_path)
    assert results.subjects.empty and cause in results.failures.cause[0]


def test_missing_values_round_trip(tmp_path):
    scores = {"word": ["a", np.nan], "count": [None, 2], "flag": [True, None], "empty": None}
    register("gaps", Protocol(lambda case: {"subjects": {}, "scores": scores}))
    stored_scores = run_spec({"study": "gaps", "subjects": 1}, tmp_path).scores[list(scores)]
    assert stored_scores.isna().to_numpy().tolist() == [[0, 1, 0, 1], [1, 0, 1, 1]]


def test_fast_subjects_are_batched_into_few_parts(tmp_path, fake_clock):
    results = run_spec(build_toy_spec(subjects=20, protocol={"gain": range(20)}), tmp_path)
    assert len(results.subjects) == 400 and len(list_receipt_paths(tmp_path)) < 40


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.integers(0, 3), min_size=10, max_size=10))
def test_tables_are_independent_of_partition_into_parts(tmp_path_factory, part_indices):
    manifest, workload, _ = build_design(
        read_spec_request(build_toy_spec(subjects=5, protocol={"gain": [1, 2]}))
    )

    def write_and_read_table(case_batches):
        run_directory = tmp_path_factory.mktemp("cut")
        for cases in case_batches:
            chunk = workload.run_job("simulate", cases)
            parts.write_part(run_directory, manifest, chunk.cases, chunk.blocks, [])
        return parts.read_table_from_parts(
            manifest, parts.scan_run_inventory(run_directory, manifest).parts, "subjects"
        )

    partition = [
        [case for case in range(9, -1, -1) if part_indices[case] == part_index]
        for part_index in set(part_indices)
    ]
    assert write_and_read_table(partition).equals(write_and_read_table([range(10)]))


@pytest.mark.parametrize(
    ("solved", "n_hidden", "expected"),
    [("0111", [5, 9, 5, 1], 3), ("1111", [1, 6, 4, 9], 2), ("0000", [1, 5, 5, 9], 1)],
)
def test_pictured_subject_is_solver_nearest_median_size(solved, n_hidden, expected):
    columns = {"solved": [flag == "1" for flag in solved], "n_hidden": n_hidden}
    assert (
        pictures.select_pictured_subject(pd.DataFrame({"subject": [1, 2, 3, 4], **columns}))
        == expected
    )


def test_merge_rejects_gaps_overlaps_and_mixed_runs(tmp_path):
    def run_shard(name, shard_spec, **keys):
        return run_spec(build_toy_spec(**keys), tmp_path / name, shard=shard_spec).folder

    first_shard, second_shard = run_shard("a", "1/2"), run_shard("b", "2/2")
    incomplete_shard = run_shard("torn", "2/2")
    min(list_receipt_paths(incomplete_shard)).unlink()
    for directories, message in (
        ([first_shard], "missing shard 2/2"),
        ([first_shard, second_shard, first_shard], "overlap"),
        ([first_shard, run_shard("seed", "2/2", seed=3)], "different experiments: seed was 0"),
        ([first_shard, run_shard("more", "2/2", subjects=8)], "number of subjects: 6 and 8"),
        ([first_shard, run_shard("third", "2/3")], "number of shards: 2 and 3"),
        ([first_shard, run_shard("whole", None)], "not a shard"),
        ([first_shard, incomplete_shard], "subjects are missing"),
    ):
        with pytest.raises(CogsimError, match=message):
            study.merge(directories, tmp_path / "out")
        assert not (tmp_path / "out").exists()
    with pytest.raises(CogsimError, match="holds a shard"):
        study.merge([first_shard, second_shard], first_shard)
    with pytest.raises(CogsimError, match="only shard 1 of 2"):
        cogsim.read(first_shard)
    with pytest.raises(CogsimError, match="shard was 1/2 and is now 2/2"):
        run_shard("a", "2/2")


def test_extended_and_empty_shards_merge_into_existing_directory(tmp_path):
    for subjects in (2, 7):
        spec = build_toy_spec(subjects=subjects)
        shards = [run_spec(spec, tmp_path / f"{i}", shard=(i, 3)).folder for i in (3, 1, 2)]
        merged = study.merge(shards, tmp_path / "out", report=False)
        assert_results_identical(merged, run_spec(spec, tmp_path / "whole"))


def test_warm_up_chunk_finishes_before_other_chunks_are_submitted(fake_clock):
    workload = build_design(
        read_spec_request(build_toy_spec(kind=["two-module", "one-module"]))
    ).workload
    events = []

    class RecordingEngine(Engine):
        queue_capacity = 4

        def submit(self, job, case_numbers):
            events.append(case_numbers)
            return super().submit(job, case_numbers)

        def collect(self, future):
            events.append("back")
            return super().collect(future)

    results = sum(
        dispatch.ChunkDispatcher(RecordingEngine(workload), "simulate", np.arange(12)), Chunk()
    )
    assert events[:2] == [[0, 1], "back"] and "back" not in events[2:6]
    assert sorted(results.cases) == list(range(12))


def test_dispatcher_stops_after_consecutive_crash_limit():
    class CrashingEngine(Engine):
        crash_errors = (MemoryError,)

        def collect(self, future):
            raise MemoryError

    engine = CrashingEngine(build_design(read_spec_request(build_toy_spec())).workload)
    with pytest.raises(CogsimError, match="workers died 15 times in a row"):
        list(dispatch.ChunkDispatcher(engine, "simulate", np.arange(100)))
