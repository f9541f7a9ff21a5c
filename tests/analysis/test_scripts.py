"""The scripts that users copy."""

import runpy
from pathlib import Path

import pytest

import cogsim
from tests.analysis.simulated import simulate_results

SCRIPT_DIRECTORY = Path(__file__).parents[2] / "analysis"


@pytest.mark.parametrize("name", ["dose_response", "restyle_figure", "subject_spread"])
def test_script_writes_pdf_figure(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [name, "a-run"])
    monkeypatch.setitem(vars(cogsim), "read", {"a-run": simulate_results()}.get)
    runpy.run_path(str(SCRIPT_DIRECTORY / f"{name}.py"), run_name="__main__")
    (figure,) = tmp_path.iterdir()
    assert figure.read_bytes().startswith(b"%PDF")
