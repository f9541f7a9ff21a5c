"""A spec names an image directory, and its stored run does not depend on that directory."""

import shutil

import pytest

import cogsim
from cogsim import study
from cogsim.analysis.pictures import build_example_figures
from cogsim.core.errors import CogsimError
from tests.images.image_sets import build_bar_images, save_images

SPEC = """
tasks = [{images = "bars", size = 6}]
subjects = 1
measures = ["accuracy", "validity"]
trials = {steps = 20}
lesions = {gate-lapses = [1.0]}
"""


def test_run_stores_its_images(tmp_path):
    image_directory = save_images(tmp_path / "bars", *build_bar_images(24))
    (tmp_path / "spec.toml").write_text(SPEC)
    results = cogsim.run(tmp_path / "spec.toml", tmp_path / "run", jobs=1, report=False)
    assert [figure.name for figure in build_example_figures(results)] == ["images-bars"]
    shutil.rmtree(image_directory)
    assert results.subject("bars", 1).task.space.picture_shape == (5, 6)
    assert study.verify(tmp_path / "run", jobs=1)


def test_misspelled_image_setting_raises(tmp_path):
    with pytest.raises(CogsimError, match=r"setting of pictures: 'sizes'.*size"):
        cogsim.run({"tasks": [{"images": "bars", "sizes": 8}]}, tmp_path)
