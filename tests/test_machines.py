"""Portability: each test simulates a condition of another platform or environment."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest

import cogsim
import start
from cogsim import CogsimError, study
from cogsim.analysis import Report, Section, Table, save_report
from cogsim.core.simd import kernel
from cogsim.generator.spiking import availability
from cogsim.store.run_directory import LOCK_MARKER_FILE_NAME
from tests.experiment.helpers import build_toy_spec, run_spec

ACCENTED_TABLE = pd.DataFrame({"word": [normalize("NFD", "fée")], "known": [True]})


def test_command_tolerates_invalid_backend_and_cp1252_console(tmp_path):
    (tmp_path / "t.csv").write_text("x,kind\n1.5,łoś\n2.5,łoś\n7.5,żubr\n8.25,żubr\n", "utf-8")
    script = (
        "from cogsim.cli import main\n"
        "try: main('grow t.csv --label kind --out n.npz'.split())\n"
        "finally: import matplotlib"
    )
    environment_overrides = {"MPLBACKEND": "no_such_backend", "PYTHONIOENCODING": "cp1252"}
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | environment_overrides,
        capture_output=True,
    )
    assert process.returncode == 0, process.stderr
    assert rb"\u017cubr" in process.stdout


def test_plot_without_axes_uses_pyplot_figure():
    from matplotlib import pyplot as plt

    figure = cogsim.analysis.plot_patterns(cogsim.tasks.xor()).figure
    assert figure is plt.gcf()
    plt.close(figure)


def test_kernel_runs_with_corrupt_or_unwritable_cache(tmp_path, monkeypatch):
    def build_kernel():
        return kernel(lambda x: 2 * x)

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert build_kernel()(2) == 4
    (index_path,) = tmp_path.rglob("*.nbi")
    index_path.write_bytes(b"")
    assert build_kernel()(3) == 6 and index_path.stat().st_size

    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", raise_disk_full)
    assert build_kernel()(2.5) == 5


@pytest.mark.parametrize("error_number", [errno.ENOSYS, errno.ENOLCK])
def test_run_succeeds_without_file_locks(tmp_path, monkeypatch, error_number):
    def raise_lock_error(*arguments):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", raise_lock_error)
    run_spec(build_toy_spec(), tmp_path)
    assert study.status(tmp_path).state == "finished"
    (tmp_path / LOCK_MARKER_FILE_NAME).write_text("4242\nanother-node\n")
    with pytest.raises(CogsimError, match=f"If none is running, delete .*{LOCK_MARKER_FILE_NAME}"):
        run_spec(build_toy_spec(subjects=7), tmp_path)
    (tmp_path / LOCK_MARKER_FILE_NAME).unlink()
    assert len(run_spec(build_toy_spec(subjects=7), tmp_path).subjects) == 7


def test_locked_table_file_is_reported_and_other_files_are_written(tmp_path, monkeypatch):
    def replace_unless_locked(path, target, replace=Path.replace):
        if target.name == "words.csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    with pytest.raises(CogsimError, match=r"words.csv: cannot write.*close it"):
        save_report(Report("T", [], [Section("S", Table("words", "C.", ACCENTED_TABLE))]), tmp_path)
    assert (tmp_path / "report.html").exists() and (tmp_path / "tables/words.tex").exists()


def test_report_tables_are_compatible_with_excel_pdflatex_and_r(tmp_path):
    save_report(Report("T", [], [Section("S", Table("words", "C.", ACCENTED_TABLE))]), tmp_path)
    text = (tmp_path / "tables/words.csv").read_text("utf-8")
    assert text.startswith("\ufeff") and text.endswith(",TRUE\n")
    assert "f\N{LATIN SMALL LETTER E WITH ACUTE}e" in (tmp_path / "tables/words.tex").read_text(
        "utf-8"
    )


def test_run_ignores_macos_metadata_and_marks_stale_outputs(tmp_path, command):
    run_directory = tmp_path / "out"
    run_directory.mkdir()
    for name in ".DS_Store", "._.DS_Store":
        (run_directory / name).touch()
    run_spec(build_toy_spec(), run_directory, report=True)
    study.export(run_directory)
    assert study.status(run_directory).stale == []
    run_spec(build_toy_spec(subjects=7), run_directory)
    assert "Its report is stale" in command("status", run_directory)[1]
    study.analyze(run_directory, jobs=1)
    assert study.status(run_directory).stale == ["export"]
    study.export(run_directory)
    assert study.status(run_directory).stale == []


def test_bit_flip_in_archive_directory_never_loads_different_network(tmp_path):
    path = tmp_path / "net.npz"
    cogsim.grow(cogsim.Task.from_arrays([[1.5], [2.5], [7.5], [9]], list("aabb"))).network.save(
        path
    )
    intact, content = cogsim.load(path), path.read_bytes()
    for byte_index in range(content.index(b"PK\x01\x02"), len(content)):
        path.write_bytes(
            content[:byte_index] + bytes([content[byte_index] ^ 4]) + content[byte_index + 1 :]
        )
        try:
            loaded = cogsim.load(path)
        except CogsimError:
            continue
        np.testing.assert_equal(loaded.prior.to_arrays(), intact.prior.to_arrays())


@pytest.mark.parametrize("missing", [(), ("ensurepip",), ("ensurepip", "pip")])
def test_start_finds_pip_and_prefers_wheels(tmp_path, monkeypatch, missing):
    calls = []

    def record_call(command, **options):
        calls.append(command)
        return command[2] in missing

    monkeypatch.setattr(start.subprocess, "call", record_call)
    monkeypatch.setattr(start.compileall, "compile_dir", lambda *arguments, **options: None)
    monkeypatch.setattr(start, "ENVIRONMENT", tmp_path)
    monkeypatch.setattr(start, "PYTHON", tmp_path)
    if "pip" in missing:
        with pytest.raises(SystemExit, match="apt install python3-venv"):
            start.install_project("")
    else:
        start.install_project("")
        assert "--prefer-binary" in calls[-1] and ("--python" in calls[-1]) == bool(missing)


@pytest.fixture
def start_runner(tmp_path, monkeypatch):
    """A function that calls start.main as a given Python version, and returns the extras."""
    requested_extras = []
    monkeypatch.setattr(start, "ENVIRONMENT", tmp_path)
    monkeypatch.setattr(start, "install_project", requested_extras.append)
    monkeypatch.setattr(start, "os", SimpleNamespace(name="posix", execv=lambda *arguments: None))

    def call_main(python_version, *arguments):
        monkeypatch.setattr(
            start, "sys", SimpleNamespace(version_info=python_version, exit=sys.exit)
        )
        start.main(list(arguments))
        return requested_extras

    return call_main


@pytest.mark.parametrize(
    ("config_line", "message"),
    [
        ("version = 3.11.9", r"made by Python 3.11, and this is Python 3.15\. Delete .* again\.$"),
        ("version_info = 3.14.2", "To keep it, run start.py with Python 3.14"),
    ],
)
def test_start_rejects_environment_of_other_python(tmp_path, start_runner, config_line, message):
    config_path = tmp_path / "pyvenv.cfg"
    config_path.write_text(f"home = /usr/bin\n{config_line}\n")
    with pytest.raises(SystemExit, match=message):
        start_runner((3, 15, 1), "list")
    config_path.write_text("version = 3.15.0\n")
    assert start_runner((3, 15, 1), "list") == [""]


@pytest.mark.parametrize(("python_version", "extras"), [((3, 14, 0), "spiking"), ((3, 15, 0), "")])
def test_start_installs_brian2_only_where_wheel_exists(start_runner, python_version, extras):
    assert start_runner(python_version, "run", "spiking") == [extras]


@pytest.mark.parametrize(
    ("python_version", "remedy"),
    [((3, 14, 0), "python -m pip install brian2"), ((3, 15, 0), "3.15. Use Python 3.14")],
)
def test_missing_brian2_error_names_remedy(command, monkeypatch, python_version, remedy):
    monkeypatch.setattr(availability, "find_spec", lambda name: None)
    monkeypatch.setattr(
        availability, "sys", SimpleNamespace(version_info=python_version, executable="python")
    )
    exit_code, _, errors = command("run", "spiking")
    assert exit_code == 1 and remedy in errors and not Path("results").exists()
