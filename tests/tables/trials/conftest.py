import pytest

from tests.tables.trials.experiments import build_tidy_trials, read_trial_arrays, write_csv


@pytest.fixture
def tidy_trials():
    return build_tidy_trials()


@pytest.fixture(scope="session")
def expected_arrays():
    """The result of `read_trial_arrays` for `tidy_trials`."""
    return read_trial_arrays(build_tidy_trials())


@pytest.fixture
def table_writer(tmp_path):
    """A function that writes a DataFrame as CSV, and returns its path."""
    return lambda frame, name="trials.csv", **options: write_csv(frame, tmp_path / name, **options)
