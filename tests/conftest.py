from itertools import count
from types import SimpleNamespace

import pytest

from cogsim.cli import main
from tests.experiment.helpers import HANG_TIMEOUT_SECONDS, REFERENCE_SPEC, run_spec


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The results of the reference spec, from one uninterrupted run with one job."""
    return run_spec(REFERENCE_SPEC, tmp_path_factory.mktemp("reference"))


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """A function that runs the CLI in an empty directory: (exit code, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main(list(map(str, arguments)))
        return exit_info.value.code, *capsys.readouterr()

    return run_command


@pytest.fixture
def fake_clock(monkeypatch):
    """Make the batch runner's clock advance by 1 ms at each reading, at any machine load."""
    ticks = count()

    def read_clock():
        return next(ticks) / 1000

    clock = SimpleNamespace(monotonic=read_clock, perf_counter=read_clock)
    for module in (
        "runner.batch",
        "runner.dispatch",
        "runner.estimate",
        "runner.progress",
        "worker",
    ):
        monkeypatch.setattr(f"cogsim.experiment.{module}.time", clock)


@pytest.fixture
def long_dask_timeouts(monkeypatch):
    """Let clients and workers take any time to connect, in this process and its children."""
    import dask

    timeout = f"{HANG_TIMEOUT_SECONDS}s"
    monkeypatch.setattr(
        "cogsim.experiment.runner.cluster.CONNECT_TIMEOUT_SECONDS", HANG_TIMEOUT_SECONDS
    )
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", timeout)
    with dask.config.set({"distributed.comm.timeouts.connect": timeout}):
        yield
