"""The preprocessing keywords work from the command line and in a spec."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import cogsim
from cogsim.cli import app
from cogsim.core.errors import CogsimError
from cogsim.experiment.specs.images import load_image_tasks
from cogsim.experiment.specs.spec import Spec
from tests.images.image_sets import build_bar_images, draw_disc, save_images


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def get_advised_options(*arguments):
    with pytest.raises(CogsimError) as error:
        run_command(*arguments)
    return [shlex.split(option) for option in re.findall(r"\((--[^()]+)\)", str(error.value))]


@pytest.fixture
def disc_directory(tmp_path):
    """12-bit and 8-bit discs, in splits, whose size is the category."""
    for split, dtype, white in ("train", np.uint16, 4095), ("test", np.uint8, 255):
        images = [(draw_disc(side) // 255).astype(dtype) * white for side in (8, 8, 16, 16)]
        save_images(tmp_path / "discs" / split, images, ["small"] * 2 + ["large"] * 2)
    return tmp_path / "discs"


def test_command_advice_leads_to_network_that_completes_fragment(disc_directory, tmp_path):
    arguments = ["grow", disc_directory, "--out", tmp_path / "net.npz", "--background", "40"]
    for expected in "--category-depth 2", "--intensity-range 0:4095", "--mixed-sizes pad":
        option, *_ = get_advised_options(*arguments)
        assert option == expected.split()
        arguments += option
    output = run_command(*arguments)
    assert "white is 4095" in output and "#282828" in output and "then padded" in output

    fragment = (draw_disc(8) // 255).astype(np.uint16) * 4095
    fragment[4:] = 7
    Image.fromarray(fragment).save(tmp_path / "top.png", transparency=7)
    network = cogsim.load(tmp_path / "net.npz")
    examples = cogsim.generate(network, "small", 2, steps=20, fragment=tmp_path / "top.png")
    expected = np.pad(draw_disc(8), 4, constant_values=40)
    assert (examples.to_images()[:, :8] == expected[:8]).all()


def test_command_advice_for_flat_directory_works(tmp_path):
    images, labels = build_bar_images(8)
    directory = save_images(tmp_path / "flat", images, "." * 8)
    label, file_column = get_advised_options("grow", directory, "--out", tmp_path / "net.npz")
    files = sorted(path.name for path in directory.iterdir())
    pd.DataFrame({"file": files, "category": labels}).to_csv(directory / "set.csv")
    arguments = directory / "set.csv", *label, *file_column, "--out", tmp_path / "net.npz"
    assert "12 pixels wide and 10 high" in run_command("grow", *arguments)


def test_malformed_intensity_range_option_raises(disc_directory, tmp_path):
    with pytest.raises(CogsimError, match="--intensity-range takes BLACK:WHITE"):
        run_command(
            "grow", disc_directory, "--out", tmp_path / "net.npz", "--intensity-range", "4095"
        )


def test_spec_takes_preprocessing_keywords(disc_directory):
    keywords = {"category_depth": 2, "intensity_range": [0, 4095], "background": 40}
    with pytest.raises(CogsimError, match='mixed_sizes="pad"'):
        load_image_tasks(Spec(tasks=[{"images": "discs", **keywords}]), disc_directory.parent)
    keywords["mixed_sizes"] = "pad"
    spec = {"tasks": [{"images": str(disc_directory), **keywords}], "subjects": 1}
    spec |= {"measures": ["accuracy"], "lesions": {"gate-lapses": [1.0]}, "trials": {"steps": 5}}
    results = cogsim.run(spec, disc_directory.parent / "run", jobs=1, report=False)
    assert (
        results.subject("discs", 1).task.space
        == cogsim.Task.from_images(disc_directory, **keywords).space
    )
