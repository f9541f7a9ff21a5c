"""Fits and recoveries that release 0.2.0 stored, from the synthetic tables beside them."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest

import cogsim
from cogsim import CogsimError, study
from cogsim.fitting.search import LikelihoodFunction
from tests.experiment.helpers import assert_results_identical, read_directory_contents
from tests.store.remake_stored import STORED_DIRECTORY

STORED_FITS_DIRECTORY = STORED_DIRECTORY / "fits"
OPTIONS = {"features": ["size", "tilt"], "jobs": 1, "report": False}
RUN_FUNCTIONS = {
    "fit-choices": lambda output_directory: cogsim.fit(
        STORED_FITS_DIRECTORY / "choices.csv",
        models=["exemplar", "prototype"],
        out=output_directory,
        folds=2,
        **OPTIONS,
    ),
    "fit-examples": lambda output_directory: cogsim.fit(
        STORED_FITS_DIRECTORY / "trials.csv",
        models=["exemplar"],
        out=output_directory,
        folds=2,
        pooled=True,
        free={"lapse": None},
        **OPTIONS,
    ),
    "recovery": lambda output_directory: cogsim.recover(
        STORED_FITS_DIRECTORY / "choices.csv",
        models=["exemplar"],
        out=output_directory,
        participants=2,
        lengths=[0.5],
        **OPTIONS,
    ),
}
"""The calls that made the stored runs."""


def copy_stored_run(name, tmp_path):
    return shutil.copytree(STORED_FITS_DIRECTORY / name, tmp_path / name)


def update_manifest(run_directory, **changes):
    path = run_directory / "run.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [
        ("fit-choices", "Values were fitted separately to 2 participants, who made 32 choices."),
        ("fit-examples", "2 participants, who made 32 choices and 8 examples."),
        ("recovery", "From each model, 2 participants went through the design"),
    ],
)
def test_stored_fit_is_read_analyzed_and_exported(name, expected_text, tmp_path):
    run_directory = copy_stored_run(name, tmp_path)
    before = read_directory_contents(run_directory)
    results = study.analyze(run_directory, jobs=1)
    study.export(run_directory)
    assert results.versions["cogsim"] == "0.2.0" and {"fits", "parameters"} < set(results.tables)
    for table in results.tables:
        [path] = run_directory.glob(f"parts/{table}/*.parquet")
        expected = pq.ParquetFile(path).read().to_pandas().drop(columns="_case")
        expected = expected.sort_values([*results.factors, "subject"], kind="stable")
        expected = expected.reset_index(drop=True)
        pd.testing.assert_frame_equal(results.table(table), expected, check_exact=True)
        exported = pd.read_csv(run_directory / "export" / f"{table}.csv")
        pd.testing.assert_frame_equal(exported, expected, check_dtype=False)
    assert expected_text in (run_directory / "report.html").read_text(encoding="utf-8")
    assert before.items() <= read_directory_contents(run_directory).items()


def test_reading_and_exporting_fit_load_no_compiler(tmp_path):
    script = (
        "import sys, cogsim.study as study\n"
        "study.status(sys.argv[1]), study.export(sys.argv[1])\n"
        "sys.exit('numba' in sys.modules)"
    )
    run_directory = copy_stored_run("fit-choices", tmp_path)
    subprocess.run([sys.executable, "-c", script, run_directory], check=True)


@pytest.mark.parametrize("name", ["fit-choices", "recovery"])
def test_fit_of_choices_matches_released_values(name, tmp_path):
    """BLAS rounds differently on each machine, and the search amplifies that."""
    expected = cogsim.read(STORED_FITS_DIRECTORY / name).table("fits")
    actual = RUN_FUNCTIONS[name](tmp_path).table("fits")
    pd.testing.assert_frame_equal(actual, expected, atol=0.02)


@pytest.mark.parametrize("name", RUN_FUNCTIONS)
def test_changed_fit_is_rejected_on_another_machine(name, tmp_path, monkeypatch):
    def maximise_with_offset(self, *arguments):
        estimate = maximise(self, *arguments)
        return estimate._replace(log_likelihoods=estimate.log_likelihoods - 1)

    maximise = LikelihoodFunction.maximize
    monkeypatch.setattr(LikelihoodFunction, "maximize", maximise_with_offset)
    run_directory = copy_stored_run(name, tmp_path)
    update_manifest(run_directory, machine="another machine")
    before = read_directory_contents(run_directory)
    with pytest.raises(
        CogsimError, match=r"another value.*made with cogsim 0\.2\.0.*still be read"
    ):
        RUN_FUNCTIONS[name](run_directory)
    assert read_directory_contents(run_directory) == before
    try:
        assert study.verify(run_directory, jobs=1).mismatches
    except CogsimError as error:  # The stored model has a setting that no longer exists.
        assert "made with cogsim 0.2.0" in str(error)


def test_unchanged_recovery_of_earlier_release_extends(tmp_path, monkeypatch):
    def run_recovery(output_directory, participant_count):
        keywords = {"participants": participant_count, "lengths": [1], **OPTIONS}
        return cogsim.recover(
            STORED_FITS_DIRECTORY / "choices.csv",
            models=["exemplar"],
            out=output_directory,
            **keywords,
        )

    with monkeypatch.context() as patch:
        patch.setattr(cogsim, "__version__", "0.2.0")
        run_recovery(tmp_path / "old", 1)
    assert study.verify(tmp_path / "old", jobs=1)
    assert_results_identical(run_recovery(tmp_path / "old", 2), run_recovery(tmp_path / "new", 2))
