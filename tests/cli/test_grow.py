"""The `grow` command."""
# ruff: noqa: F811

import numpy as np
import pytest

import cogsim
from tests.cli.birds import command  # noqa: F401
from tests.tables.stimuli import build_bird_table


def test_columns_and_categorical_options_define_inputs(command):
    command("grow birds.csv --label bird --out net.npz --columns eggs,length --categorical eggs")
    assert [bool(column.levels) for column in cogsim.load("net.npz").space.columns] == [True, False]


def test_column_declarations_appear_in_summary(command):
    table = build_bird_table().assign(tilt=[0.25, 0.75] * 45)
    table.loc[3, "length"] = -99
    table.to_csv("gaps.csv", index=False)
    exit_code, stdout, stderr = command(
        "grow gaps.csv --label bird --out net.npz --ignore legs --missing -99 --ranges tilt=0:1 "
        "--steps tilt=0.05 --levels sings=yes,no"
    )
    lines = [" ".join(line.split()) for line in stdout.splitlines()]
    assert exit_code == 0 and "row 5" in stderr
    assert lines[0] == "Rows: 89; 1 of 90 rows was left out for missing cells (1 in 'length')"
    assert {
        "sings input 2 levels yes, no",
        "tilt input numbers 0 to 1, in steps of 0.05",
        "bird label 3 categories finch, heron, owl",
        "legs left out as asked",
    } <= set(lines)


def test_selected_settings_are_printed(command):
    _, stdout, _ = command("grow birds.csv --label bird --out net.npz")
    selection_text, training_text = stdout.partition("cross-validation:\n")[2].split("Regime: ")
    [selected_row] = [line.split() for line in selection_text.splitlines() if line.endswith("yes")]
    assert "output_decay" in selection_text and selected_row[0] == training_text.split()[0]


def test_out_never_overwrites_non_network_file(command, tmp_path):
    np.savez("mine.npz", x=np.arange(3))
    (tmp_path / "notes").write_text("keep me")
    for name in "mine.npz", "notes":
        original_content = (tmp_path / name).read_bytes()
        exit_code, _, stderr = command(f"grow birds.csv --label bird --out {name}")
        assert exit_code == 1 and "would overwrite" in stderr
        assert (tmp_path / name).read_bytes() == original_content


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("grow birds.csv --label brid --out a.npz", "did you mean 'bird'"),
        ("grow none.csv --label bird --out a.npz", "none.csv: cannot read"),
        ("grow birds.csv --label bird --out birds.csv", "would overwrite"),
        ("grow birds.csv --label bird --out .", "is not a file"),
        ("grow birds.csv --label bird --out a.npz --ranges eggs=3", "takes COLUMN=LOW:HIGH"),
        ("grow birds.csv --label bird --out a.npz --steps eggs=two", "take numbers, not 'two'"),
        ("grow birds.csv --label bird --out no/a.npz", "no directory"),
        ("grow birds.csv --label bird --out other.xlsx", "saved as .npz"),
    ],
)
def test_invalid_input_prints_error(command, line, message):
    exit_code, stdout, stderr = command(line)
    assert (exit_code, stdout) == (1, "")
    assert message in stderr
