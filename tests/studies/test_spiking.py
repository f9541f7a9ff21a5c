"""The spiking study on each execution backend, and its report."""

import pytest

import cogsim
from cogsim.analysis.reporting import build_report
from tests.analysis.checks import check_report
from tests.experiment.helpers import assert_results_identical, run_spec

pytestmark = pytest.mark.brian2

SPEC = {
    "study": "spiking",
    "tasks": ["xor"],
    "subjects": 3,
    "generator": {"name": "spiking", "codegen": "numpy", "circuits": 8, "settling": 0.02},
    "trials": {"count": 4, "steps": 5},
    "lesions": {"neuron-loss": [0.5, 1.0]},
    "protocol": {"examples": 8, "bins": 2, "path": 0.6},
}


@pytest.fixture(scope="module")
def serial_results(tmp_path_factory):
    return run_spec(SPEC, tmp_path_factory.mktemp("alone"))


def test_tables_and_report(serial_results):
    assert serial_results.failures.empty and len(serial_results.scores) == 9
    activity = serial_results.table("activity").groupby("severity")
    assert activity.neurons.mean().tolist() == [64, 32, 0]
    assert activity.rate.mean()[0.5] > 1.7 * activity.rate.mean()[0]
    assert serial_results.table("sampling").notna().all(axis=None)
    text = check_report(serial_results)
    assert f"fired at {activity.rate.mean()[0]:.1f} Hz" in text and "by construction" in text


def test_parallel_run_matches_serial_run(serial_results, tmp_path):
    assert_results_identical(serial_results, run_spec(SPEC, tmp_path, jobs=2))


def test_dask_run_matches_serial_run(serial_results, tmp_path, long_dask_timeouts):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert_results_identical(
            serial_results, run_spec(SPEC, tmp_path, scheduler=cluster.scheduler_address)
        )


def test_one_subject_with_three_inputs_and_no_lesion(tmp_path):
    changes = {"tasks": [{"name": "parity", "n": 3}], "subjects": 1, "lesions": {}}
    report = build_report(run_spec(SPEC | changes, tmp_path))
    assert "from MALA's" in report.findings[0] and "quadrature" not in report.findings[0]
    assert "nan" not in " ".join(report.findings)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"generator": {"name": "mala"}, "lesions": {}}, 'name = "spiking"'),
        ({"measures": ["accuracy"]}, "needs a measure of imagining"),
    ],
)
def test_invalid_spec_is_rejected(changes, message, tmp_path):
    with pytest.raises(cogsim.CogsimError, match=message):
        run_spec(SPEC | changes, tmp_path)
