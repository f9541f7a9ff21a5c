"""Helpers for the tests of batch runs."""

import json
import time

import numpy as np
import pandas as pd

import cogsim
import tests.experiment.toy  # noqa: F401 (registers the study)

HANG_TIMEOUT_SECONDS = 900
"""Ends a test that would hang. No passing test comes near it, at any machine load."""

REFERENCE_SPEC = {
    "tasks": ["xor", "two-spirals"],
    "subjects": 6,
    "trials": {"count": 16, "steps": 10},
    "lesions": {"gate-lapses": [0.5], "gradient-noise": [0.5], "weight-noise": [0.1, 1.0]},
}


def build_toy_spec(**keys):
    return {"study": "toy", "tasks": ["xor"], "subjects": 6} | keys


def run_spec(spec, output_directory, **options):
    return cogsim.run(spec, output_directory, **{"jobs": 1, "report": False} | options)


def build_toy_spec_with_faults(directory, **keys):
    """Return a toy spec, and a function that writes the faults to inject into its subjects."""
    path = directory / "orders.json"

    def write_faults(faults):
        # The replacement is atomic, since a worker may be reading the file.
        path.with_suffix(".new").write_text(json.dumps(faults))
        path.with_suffix(".new").replace(path)

    return build_toy_spec(protocol={"orders": str(path)}, **keys), write_faults


def assert_results_identical(actual, expected):
    assert actual.tables == expected.tables
    for name in actual.tables:
        pd.testing.assert_frame_equal(actual.table(name), expected.table(name), check_exact=True)
    assert [picture[:2] for picture in actual.pictures] == [
        picture[:2] for picture in expected.pictures
    ]
    for actual_picture, expected_picture in zip(actual.pictures, expected.pictures, strict=True):
        np.testing.assert_equal(actual_picture.arrays, expected_picture.arrays)


def read_directory_contents(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


def list_receipt_paths(run_directory):
    return set(run_directory.glob("parts/*.json"))


def wait_until(condition):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + HANG_TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} is false after {HANG_TIMEOUT_SECONDS} s"
        time.sleep(0.02)
    return value
