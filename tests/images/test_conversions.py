"""Unit tests of the functions that convert sizes, pixel values and names."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cogsim
from cogsim.images import pixels, writing
from cogsim.images.arrays import load_raster
from cogsim.images.decoding import convert_to_raster, decode_image_file
from cogsim.images.directories import list_image_directory
from cogsim.images.fragments import extract_known_pixels
from cogsim.images.intensity import PixelExtrema, infer_white_level, select_intensity_ranges
from cogsim.images.options import parse_image_options
from cogsim.images.sizes import compute_canvas_size, reduce_size


def test_single_channel_axis_is_removed():
    assert load_raster("fragment", np.zeros((4, 6, 1))).values.shape == (4, 6)


def test_16_bit_values_are_preserved():
    assert convert_to_raster(Image.new("I;16", (1, 1), 4095)).values.tolist() == [[4095]]


def test_large_jpeg_is_decoded_at_reduced_size(tmp_path):
    Image.new("RGB", (640, 427)).save(tmp_path / "large.jpg")
    assert decode_image_file(tmp_path / "large.jpg", 16).size == (160, 107)


def test_absent_directory_raises():
    with pytest.raises(cogsim.CogsimError, match="nowhere: cannot read"):
        list_image_directory(Path("nowhere"), None)


def test_white_level_is_standard_or_peak_value():
    assert [infer_white_level(peak) for peak in (0.9, 16, 240, 4095)] == [1, 16, 255, 4095]
    extrema = [PixelExtrema(np.dtype("float32"), 0, high) for high in (0.1, 0.5)]
    assert select_intensity_ranges(["dim", "bright"], extrema, None, True) == {"float32": (0, 1)}


def test_options_parse_range_and_color_name():
    options = parse_image_options(64, None, [0, 4095], "grey")
    assert (options.intensity_range, options.background) == ((0, 4095), (128, 128, 128))


def test_sizes_are_reduced_and_canvas_is_median():
    assert (reduce_size((640, 480), 64), reduce_size((8, 8), 64)) == ((64, 48), (8, 8))
    assert compute_canvas_size([(32, 32), (64, 48), (40, 40)], is_padded=False) == (40, 40)


def test_rescaling_to_uint8_rounds():
    assert pixels.rescale_to_uint8(np.array([0, 4, 16]), 0, 16).tolist() == [0, 64, 255]


def test_pixel_names_determine_image_shape():
    assert pixels.format_pixel_name(0, 3) == "y0_x3"
    assert pixels.format_pixel_name(0, 3, 2) == "y0_x3_blue"
    assert pixels.infer_image_shape(["y0_x0", "y0_x1"]) == (1, 2)
    assert pixels.infer_image_shape(["mass", "span"]) is None


def test_digits_task_converts_images_and_fragments():
    task = cogsim.tasks.digits()
    assert pixels.get_image_shape(task.space) == (8, 8)
    assert pixels.convert_to_images(task.space, task.inputs[:3]).shape == (3, 8, 8)
    fragment = np.full((8, 8), np.nan)
    fragment[0, 3] = 12
    assert extract_known_pixels(task.space, fragment) == {"y0_x3": 12}


def test_tiled_images_include_gutters():
    assert writing.tile_images(np.zeros((2, 3, 4, 4), np.uint8)).shape == (11, 16, 3)
    assert writing.build_contact_sheet(np.zeros((20, 8, 8), np.uint8)).shape == (134, 662, 3)


def test_png_output_has_safe_names_and_signature():
    expected = ["barn_owl-001.png", "barn_owl-002.png"]
    assert writing.build_png_file_names("../barn owl", 2) == expected
    assert writing.encode_png(np.zeros((4, 4), np.uint8)).startswith(b"\x89PNG")
