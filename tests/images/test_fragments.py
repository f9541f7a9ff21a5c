"""A fragment gets the intensity scale, the background and the padding of the training set."""

import json

import numpy as np
import pytest
from PIL import Image

from cogsim import Task
from cogsim.core.errors import CogsimError
from cogsim.core.space import Column, InputSpace
from cogsim.images.fragments import extract_known_pixels
from tests.images.image_sets import draw_disc, save_images

# The top half is dim, so it does not reveal the scale of its set.
RAMP = np.linspace(0, 1, 48).reshape(8, 6) ** 2


def read_fragment(task, fragment):
    """Return the clamped values, with NaN for unknown pixels, after a round trip through JSON."""
    space = InputSpace.from_json(json.loads(json.dumps(list(map(vars, task.space.columns)))))
    assert space == task.space
    clamp = extract_known_pixels(space, fragment)
    return np.reshape([clamp.get(name, np.nan) for name in space.names], space.picture_shape)


def assert_top_half_matches(task, fragment, tolerance=0.51):
    values = read_fragment(task, fragment)
    assert np.isnan(values[4:]).all()
    assert np.allclose(values[:4].ravel(), task.inputs[0, :24], rtol=0, atol=tolerance)


def build_ramp_task(directory, ramp, **keywords):
    return Task.from_images(save_images(directory, [ramp, ramp[::-1]], "ab", ".tif"), **keywords)


@pytest.mark.parametrize(("black", "white"), [(0, 0.1), (0, 1), (-1, 1), (0, 16), (0, 4000)])
def test_float_fragment_gets_training_scale(tmp_path, black, white):
    ramp = (black + (white - black) * RAMP).astype(np.float32)
    task = build_ramp_task(tmp_path / "set", ramp)
    ramp[4:] = np.nan
    Image.fromarray(ramp).save(tmp_path / "fragment.tif")
    for fragment in tmp_path / "fragment.tif", Image.fromarray(ramp), ramp:
        assert_top_half_matches(task, fragment)


@pytest.mark.parametrize("white", [4095, 65535])
def test_16_bit_fragment_gets_training_scale(tmp_path, white):
    ramp = np.rint(white * RAMP**2).astype(np.uint16)
    file_task = build_ramp_task(tmp_path / "set", ramp)
    array_task = Task.from_images([ramp, ramp[::-1]], ["a", "b"])
    ramp[4:] = white
    Image.fromarray(ramp).save(tmp_path / "fragment.png", transparency=white)
    for task in file_task, array_task:
        assert_top_half_matches(task, tmp_path / "fragment.png")


def test_8_bit_fragment_matches_high_depth_set(tmp_path):
    task = build_ramp_task(tmp_path, np.rint(4095 * RAMP).astype(np.uint16))
    levels = task.inputs[0].reshape(8, 6)
    assert_top_half_matches(task, np.dstack([levels, 255 * (RAMP < 0.25)]).astype(np.uint8))


def test_mask_fragment_gets_training_scale(tmp_path):
    mask = np.eye(8, 6, dtype=np.uint8)
    alpha = (255 * (RAMP < 0.25)).astype(np.uint8)
    for task in build_ramp_task(tmp_path, mask), Task.from_images([mask, mask[::-1]], ["a", "b"]):
        for values in mask, 255 * mask:
            assert_top_half_matches(task, np.dstack([values, alpha]), 1e-6)
        assert_top_half_matches(task, np.ma.masked_where(alpha == 0, mask), 1e-6)


def test_fragment_on_unknown_scale_raises(tmp_path):
    task = build_ramp_task(tmp_path, np.rint(255 * RAMP).astype(np.uint8))
    fragment = np.where(RAMP < 0.25, 4095 * RAMP, np.nan).astype(np.float32)
    with pytest.raises(CogsimError, match="white is 255; convert it to that scale"):
        read_fragment(task, Image.fromarray(fragment))
    assert_top_half_matches(task, Image.fromarray(fragment / 4095 * 255))


def test_array_that_fits_two_scales_raises(tmp_path):
    ramp = (500 * RAMP).astype(np.float32)
    task = build_ramp_task(tmp_path, ramp)
    ramp[4:] = np.nan
    with pytest.raises(CogsimError, match="0 to 500, or on the task's"):
        read_fragment(task, ramp)
    assert_top_half_matches(task, Image.fromarray(ramp))
    levels = task.inputs[0].reshape(8, 6)
    assert_top_half_matches(task, np.dstack([levels, 255 * (RAMP < 0.25)]).astype(np.uint8))


def test_translucent_pixels_get_training_background():
    alpha = np.rint(255 - 100 * RAMP)
    images = np.array(
        [np.dstack([np.full_like(alpha, foreground), alpha]) for foreground in (0, 255)], np.uint8
    )
    task = Task.from_images(images, ["a", "b"], background=200)
    images[0, 4:] = 0
    assert_top_half_matches(task, images[0])


@pytest.mark.parametrize("foreground", [0, 255])
def test_plain_background_is_inferred_for_fragment(foreground):
    alphas = [np.pad(np.full((6, 4), level), 1) for level in (180, 255)]
    images = np.array(
        [np.dstack([np.full_like(alpha, foreground), alpha]) for alpha in alphas], np.uint8
    )
    task = Task.from_images(images, ["a", "b"])
    # A record would change the stored task, and an existing run could not be resumed.
    assert type(task.space.columns[0]) is Column
    assert np.allclose(read_fragment(task, images[0])[1:-1, 1:-1], 180 if foreground else 75)


@pytest.mark.parametrize("size", [32, 16])
def test_fragment_gets_training_padding(size):
    small, large = (np.where(draw_disc(side), 0, 200).astype(np.uint8) for side in (16, 32))
    task = Task.from_images([small, large], ["a", "b"], size=size, mixed_sizes="pad")
    alpha = np.full_like(small, 255)
    alpha[8:] = 0
    values = read_fragment(task, Image.fromarray(np.dstack([small, alpha])))
    is_known = ~np.isnan(values)
    assert (~is_known).sum() == size**2 / 8
    assert np.abs(values - task.inputs[0].reshape(size, size))[is_known].mean() < 1

    oversized = Image.fromarray(np.dstack([small, alpha])).resize((64, 64))
    with pytest.raises(CogsimError, match="were padded to 32 x 32"):
        read_fragment(task, oversized)
    assert np.isnan(read_fragment(task, oversized.resize((32, 32)))).mean() == 0.5
