"""Generation from a network trained on a table, through the library and the `generate` command."""
# ruff: noqa: F811

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import cogsim
from cogsim.cli.options import parse_name_value_pairs
from oracles.shepard import SHEPARD_CATEGORIES, build_shepard_table
from tests.cli.birds import command  # noqa: F401


@pytest.mark.parametrize("load_dataset", [load_iris, load_digits])
def test_examples_are_valid_varied_and_novel(load_dataset):
    X, y = (part[:400] for part in load_dataset(return_X_y=True))
    X = X * np.r_[1, 1e-6, 1, np.ones(X.shape[1] - 3)] + np.eye(X.shape[1])[2] * 1e6
    network = cogsim.grow(cogsim.Task.from_arrays(X, y)).network
    judge = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    training_rows = set(map(tuple, X))
    valid = []
    copies = []
    for category in np.unique(y):
        x, sd = cogsim.generate(network, category, 100).x, X[y == category].std(axis=0)
        valid.append(judge.predict(x) == category)
        assert 0.5 < np.median(x.std(axis=0)[sd > 1e-9] / sd[sd > 1e-9]) < 1.5
        assert ((X.min(axis=0) <= x) & (x <= X.max(axis=0))).all()
        copies += [tuple(row) in training_rows for row in x]
    assert np.mean(valid) >= 0.95 and np.mean(copies) < 0.06


@pytest.mark.parametrize("kind", SHEPARD_CATEGORIES)
@pytest.mark.parametrize("values", [("no", "yes"), (-1, 1), (0.3, 1.7)])
def test_examples_cover_exactly_members_of_shepard_types(kind, values):
    table = build_shepard_table(kind, values)
    subject = cogsim.grow(cogsim.Task.from_table(table, "category"))
    assert (subject.network.classify(table) == table.category).all()
    for category, members in table.groupby("category"):
        examples = cogsim.generate(subject.network, category, 200).to_frame()
        assert set(map(tuple, examples.to_numpy())) == set(map(tuple, members.to_numpy()[:, :3]))


def test_examples_use_original_units_and_levels(command, tmp_path):
    _, stdout, _ = command("generate net.npz --category héron -n 300 --seed 2")
    examples = pd.read_csv(io.StringIO(stdout))
    assert list(examples) == ["length", "eggs", "sings", "habitat", "legs"]
    assert examples.length.mean() == pytest.approx(35, abs=2)
    assert (examples.eggs.dtype.kind, set(examples.legs)) == ("i", {2})
    assert set(examples.sings) == {"yes", "no"}
    assert {"marsh", "'=field"} <= set(examples.habitat) <= {"marsh", "'=field", "wood"}
    api_examples = cogsim.generate(cogsim.load("net.npz"), "Héron", 300, 2)
    assert examples.length.to_numpy() == pytest.approx(api_examples.x[:, 0])
    command("generate net.npz --category héron -n 300 --seed 2 --out x.csv")
    assert (tmp_path / "x.csv").read_text(encoding="utf-8-sig") == stdout


def test_name_value_pairs_ignore_surrounding_spaces():
    assert parse_name_value_pairs("--fix", "COLUMN=VALUE", ["size = 3"]) == {"size": "3"}


def test_fix_and_lesion_options_change_examples(command):
    def generate_table(options):
        return pd.read_csv(io.StringIO(command(f"generate net.npz -n 300 {options}")[1]))

    completed = generate_table("--category <b> --fix Sings=YES --fix length=47.3")
    assert (set(completed.sings), set(completed.length)) == ({"yes"}, {47.3})
    assert generate_table("--category =1+1").length.mean() < 23
    for lesion in ("weaker-beta=1", "output-gain=1"):
        assert generate_table(f"--category =1+1 --lesion {lesion}").length.mean() > 30


def test_fixed_values_inconsistent_with_category_print_warning(command):
    line = "generate net.npz --category =1+1 -n 50 --fix habitat=wood --fix eggs=5 --fix length="
    assert "may not suit" in command(line + "50")[2]
    assert command(line + "20")[2] == ""


def test_out_overwrites_different_content_only_with_force(command, tmp_path):
    np.savez("data.npz", x=[1])
    original_contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for line in (
        "generate net.npz --category <b> --out birds.csv",
        "grow birds.csv --label bird --out data.npz",
    ):
        exit_code, _, stderr = command(line)
        assert exit_code == 1 and "would overwrite" in stderr
    assert original_contents == {path: path.read_bytes() for path in tmp_path.iterdir()}
    line = "generate net.npz --category <b> --out x.csv -n "
    assert command(line + "5")[0] == command(line + "5")[0] == 0
    # Earlier output cannot be distinguished from a user's table with the same columns.
    exit_code, _, stderr = command(line + "3")
    assert exit_code == 1 and "--force" in stderr and len(pd.read_csv("x.csv")) == 5
    assert command(line + "3 --force")[0] == 0 and len(pd.read_csv("x.csv")) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_truncated_stdout_write_is_error(command, unbuffered):
    import resource

    command("generate net.npz --category <b>")  # Compiled now, since the cache is a file too.
    with Path("x.csv").open("wb") as file:
        process = subprocess.run(
            [sys.executable, "-m", "cogsim.cli", "generate", "net.npz", "--category=<b>", "-n500"],
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
    assert process.returncode == 1
    assert process.stderr == b"error: standard output: cannot write: File too large\n"


def test_out_preserves_unreadable_file(command, tmp_path, monkeypatch):
    def open_unless_protected(path, *arguments, opener=Path.open, **options):
        if path.name == "birds.csv":
            raise PermissionError
        return opener(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_unless_protected)
    exit_code, _, stderr = command("generate net.npz --category <b> --out birds.csv")
    assert exit_code == 1 and "would overwrite" in stderr


def test_generate_imports_no_unneeded_library(command):
    line = [sys.executable, "-X", "importtime", "-m", "cogsim.cli", "generate", "net.npz"]
    process = subprocess.run(
        [*line, "--category", "<b>"], capture_output=True, text=True, check=True
    )
    imported_modules = {row.rpartition("|")[2].strip() for row in process.stderr.splitlines()}
    assert "numpy" in imported_modules
    assert not imported_modules & {"pandas", "sklearn", "matplotlib"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("generate net.npz --category <b> --out x.xlsx", "written as .csv"),
        ("generate birds.csv --category a", "not a saved cogsim model"),
        ("generate net.npz --category heron", "did you mean 'Héron'"),
        ("generate net.npz --category <b> -n 0", "n must be"),
        ("generate net.npz --category <b> --fix eggs", "COLUMN=VALUE"),
        ("generate net.npz --category <b> --fix eggs=2 --fix Eggs=3", "twice"),
        ("generate net.npz --category <b> --fix habitat=woods", "did you mean 'wood'"),
        ("generate net.npz --category <b> --lesion unit-loss=much", "from 0 to 1"),
    ],
)
def test_invalid_input_prints_error(command, line, message):
    exit_code, stdout, stderr = command(line)
    assert (exit_code, stdout) == (1, "")
    assert message in stderr
