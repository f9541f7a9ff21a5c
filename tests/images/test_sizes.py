"""Size is never discarded silently when it predicts the category."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from cogsim import Task
from tests.images.image_sets import draw_disc, get_advised_keywords, read_pixels, save_images

CAUSE = "image size predicts the category"


def measure_extents(pixels):
    """Return the width and the height of the bright shape in each image."""
    return np.stack([(pixels > 127).any(axis=axis).sum(axis=1) for axis in (1, 2)], 1).tolist()


@pytest.mark.parametrize("route", ["directory", "table", "paths", "arrays"])
@pytest.mark.parametrize("zoom", [1, 8])
def test_predictive_size_raises_and_both_remedies_work(tmp_path, route, zoom):
    labels = ["large", "large", "small", "small"]
    images = [draw_disc(zoom * side) for side in (32, 32, 16, 16)]
    images[0] = images[0] // 255 * 240
    paths = sorted(save_images(tmp_path / "set", images, labels).glob("*/*"))
    pd.DataFrame({"file": paths, "kind": labels}).to_csv(tmp_path / "set.csv")
    source = {
        "directory": [tmp_path / "set"],
        "table": [tmp_path / "set.csv", "kind"],
        "paths": [paths, labels],
        "arrays": [images, labels],
    }[route]
    pad, rescale = get_advised_keywords(f"{CAUSE}.*{32 * zoom} x {32 * zoom}", *source, size=32)
    assert measure_extents(read_pixels(*source, size=32, **pad)) == [[24, 24]] * 2 + [[12, 12]] * 2
    assert measure_extents(read_pixels(*source, size=32, **rescale)) == [[24, 24]] * 4


def test_aspect_ratio_as_category_is_preserved_or_raises():
    wide, tall = draw_disc(32, 16), draw_disc(16, 32)
    assert measure_extents(read_pixels([wide, tall], ["wide", "tall"])) == [[24, 12], [12, 24]]
    # With a majority of wide images, the median canvas would shrink the tall ones.
    source = [wide, wide, tall], ["wide", "wide", "tall"]
    pad, _ = get_advised_keywords(CAUSE, *source)
    assert measure_extents(read_pixels(*source, **pad)) == [[24, 12], [24, 12], [12, 24]]


RNG = np.random.default_rng(0)
PREDICTIVE_SIDES = {
    "overlapping": [RNG.integers(20, 40, 30), RNG.integers(33, 60, 30)],
    "one exception": [[20] * 7 + [40], [40] * 8],
    "medium against extremes": [[30, 31, 32] * 3, [15, 16, 60, 62] * 2],
    "one category of five": [*RNG.integers(40, 60, (4, 8)), RNG.integers(20, 30, 8)],
    "two categories share one size": [[20, 20], [20, 20], [40, 40]],
    "ten percent": [[50] * 3, [55] * 3],
}
UNPREDICTIVE_SIDES = {
    "random": RNG.integers(20, 60, (2, 40)),
    "many small categories": RNG.integers(20, 60, (40, 2)),
    "same mixture": [[20, 40] * 2] * 2,
    "one outlier": [[20] * 5 + [60], [20] * 6],
    "one pixel": [[100] * 4, [101] * 4],
}


def build_discs(sides_by_category):
    pairs = [(side, index) for index, sides in enumerate(sides_by_category) for side in sides]
    return [draw_disc(int(side)) for side, _ in pairs], [f"c{index}" for _, index in pairs]


@pytest.mark.parametrize("name", PREDICTIVE_SIDES)
def test_partially_predictive_size_raises(name):
    assert get_advised_keywords(CAUSE, *build_discs(PREDICTIVE_SIDES[name]))


@pytest.mark.parametrize("name", UNPREDICTIVE_SIDES)
def test_unrelated_sizes_are_rescaled(name):
    source = build_discs(UNPREDICTIVE_SIDES[name])
    assert np.array_equal(read_pixels(*source), read_pixels(*source, mixed_sizes="rescale"))


def test_padding_uses_upright_original_size_of_jpeg(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    save_images(tmp_path, [draw_disc(512, 256)], "a", ".jpg", exif=exif)
    save_images(tmp_path, [draw_disc(128)], "b", ".jpg")
    assert Task.from_images(tmp_path, size=32, mixed_sizes="pad").space.picture_shape == (32, 16)
    assert measure_extents(read_pixels(tmp_path, size=32, mixed_sizes="pad")) == [[12, 24], [6, 6]]
