"""A fixture that runs commands in a directory with birds.csv and a network trained on it."""

import warnings

import pytest

from cogsim.cli import main
from cogsim.generator.examples import ImaginingWarning
from cogsim.tables.table import TableWarning
from tests.tables.stimuli import build_bird_table


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = build_bird_table(["=1+1", "Héron", "<b>"]).rename_axis("id")
    table.to_csv("birds.csv", sep=";", decimal=",", encoding="utf-8-sig")

    def run_command(command_line):
        # Let the command print these warnings, as it does for a user: tests assert on its stderr.
        with (
            warnings.catch_warnings(action="default", category=TableWarning),
            warnings.catch_warnings(action="default", category=ImaginingWarning),
            pytest.raises(SystemExit) as exit_info,
        ):
            main(command_line.split())
        return exit_info.value.code, *capsys.readouterr()

    exit_code, stdout, stderr = run_command("grow birds.csv --label BIRD --out net.npz")
    assert exit_code == 0
    assert "Held-out accuracy: " in stdout and "Growth ended by: " in stdout
    assert "left out 'id'" in stderr
    return run_command
