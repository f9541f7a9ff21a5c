import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cogsim


def read_page_data(path):
    text = Path(path).read_text(encoding="utf-8")
    return json.loads(re.search(r'id="data">(.*?)</script>', text)[1])


@pytest.fixture
def received_tasks(monkeypatch):
    """The tasks that the command passes to `cogsim.explore`, which is mocked."""
    tasks = []

    def record_task(task, out, **_):
        tasks.append(task)
        out.touch()
        return out

    monkeypatch.setattr(cogsim, "explore", record_task)
    return tasks


def test_command_matches_python_api_and_overwrites_only_with_force(command):
    Path("page.html").write_text("mine")
    arguments = ("explore", "xor", "--out", "page.html", "--ages", 1, "--seed", 2)
    exit_code, _, stderr = command(*arguments)
    assert (exit_code, Path("page.html").read_text()) == (1, "mine")
    assert "give --force" in stderr

    assert command(*arguments, "--force")[0] == 0
    assert (
        Path("page.html").read_bytes()
        == cogsim.explore("xor", "b.html", seed=2, ages=1).read_bytes()
    )
    assert len(read_page_data("page.html")["lesions"]) == 9
    assert "Permission is hereby granted" in Path("page.html").read_text(encoding="utf-8")


def test_table_source_accepts_reading_options(command, received_tasks):
    Path("birds.csv").write_text("size,song,bird\n1,2,tit\n2,3,tit\n8,2,jay\n9,4,jay\n")
    options = ("--label", "bird", "--ignore", "song", "--ranges", "size=0:20")
    assert command("explore", "birds.csv", "--out", "page.html", *options)[0] == 0
    (column,) = received_tasks[0].space.columns
    assert (column.name, column.low, column.high) == ("size", 0, 20)


def test_directory_takes_precedence_over_task_of_same_name(command, received_tasks):
    for name, pixels in {"a": np.eye(4), "b": 1 - np.eye(4)}.items():
        Path("digits", name).mkdir(parents=True)
        Image.fromarray(np.uint8(255 * pixels)).save(f"digits/{name}/1.png")
    assert command("explore", "digits", "--out", "page.html", "--size", 2)[0] == 0
    assert (received_tasks[0].categories, received_tasks[0].space.picture_shape) == (
        ("a", "b"),
        (2, 2),
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("xorr --out a.html", "unknown task 'xorr'"),
        ("birds.csv --out a.html", "no such file"),
        ("xor --out a.html --label kind", "--label is for a table or images"),
        ("xor --out birds.csv --force", "must end in .html"),
        ("xor --out nowhere/a.html", "there is no directory nowhere"),
    ],
)
def test_invalid_arguments_print_error_and_write_nothing(command, arguments, message):
    exit_code, _, stderr = command("explore", *arguments.split())
    assert exit_code == 1
    assert message in stderr
    assert list(Path().iterdir()) == []
