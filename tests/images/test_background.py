"""The background erases no image."""

import numpy as np
import pytest
from PIL import Image

from tests.images.image_sets import draw_disc, get_advised_keywords, read_pixels, save_images

DISC = draw_disc(16)


def build_cutout(foreground, alpha=DISC):
    return np.dstack([np.broadcast_to(foreground, alpha.shape), alpha]).astype(np.uint8)


def build_palette_cutout(foreground):
    image = Image.fromarray(DISC // 255)
    image.putpalette([255, 0, 255, foreground, foreground, foreground])
    image.info["transparency"] = 0
    return image


def build_color_key_cutout(foreground):
    image = Image.fromarray(np.where(DISC, 257 * foreground, 999).astype(np.uint16))
    image.info["transparency"] = 999
    return image


FORMATS = {
    "grey and alpha": (build_cutout, ".png"),
    "rgba": (lambda foreground: Image.fromarray(build_cutout(foreground)).convert("RGBA"), ".png"),
    "palette png": (build_palette_cutout, ".png"),
    "palette gif": (build_palette_cutout, ".gif"),
    "16-bit colour key": (build_color_key_cutout, ".png"),
    "nan": (lambda foreground: np.where(DISC, foreground / 255, np.nan).astype(np.float32), ".tif"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_black_and_white_shapes_get_gray_background(tmp_path, name):
    build_image, suffix = FORMATS[name]
    options = {"transparency": 999} if name == "16-bit colour key" else {}
    save_images(tmp_path, [build_image(0), build_image(255)], "ab", suffix, **options)
    assert np.array_equal(
        read_pixels(tmp_path), [np.where(DISC, foreground, 128) for foreground in (0, 255)]
    )


def test_one_opaque_dark_image_does_not_erase_dark_foreground(tmp_path):
    save_images(tmp_path, [DISC, build_cutout(0), build_cutout(10)], "abb")
    expected = [DISC, np.where(DISC, 0, 255), np.where(DISC, 10, 255)]
    assert np.array_equal(read_pixels(tmp_path), expected)


def test_silhouette_with_small_mark_is_preserved():
    foreground = np.full_like(DISC, 255)
    foreground[7:9, 7:9] = 0
    pixels = read_pixels([build_cutout(foreground), build_cutout(0)], ["a", "b"])
    assert np.array_equal(pixels[0], np.where(DISC, foreground, 128))


def test_shape_in_alpha_without_transparent_pixels_is_preserved():
    alphas = [np.maximum(mask, 5) for mask in (DISC, 255 - DISC)]
    pixels = read_pixels([build_cutout(0, alpha) for alpha in alphas], ["a", "b"])
    assert np.array_equal(pixels, 255 - np.array(alphas))


def test_outlined_white_shape_and_rounded_card_stay_on_white():
    outlined = build_cutout(np.pad(draw_disc(12), 2))
    card_alpha = np.full_like(DISC, 255)
    card_alpha[::15, ::15] = 0
    pixels = read_pixels([outlined, build_cutout(255 - DISC, card_alpha)], ["a", "b"])
    assert (pixels[:, 0, 0] == 255).all()


def test_set_with_every_gray_level_raises():
    foregrounds = np.arange(0, 256, 5)
    arguments = [build_cutout(foreground) for foreground in foregrounds], foregrounds > 99
    [advice] = get_advised_keywords("every grey would erase another", *arguments)
    pixels = read_pixels(*arguments, **advice)
    assert (pixels[:, 0, 0] == (0x30, 0x60, 0xC0)).all() and (
        pixels[:, 8, 8, 0] == foregrounds
    ).all()


def test_declared_background_that_erases_image_raises():
    arguments = [build_cutout(0), build_cutout(255)], ["a", "b"]
    get_advised_keywords(
        r"images\[1\]: has the colour of the background", *arguments, background="white"
    )
    assert read_pixels(*arguments, background=200)[:, 0, 0].tolist() == [200, 200]


@pytest.mark.parametrize(
    ("shapes", "keywords"), [([(4, 4), (8, 8)], {"mixed_sizes": "pad"}), ([(2, 8), (8, 2)], {})]
)
def test_margins_do_not_erase_solid_rectangles(shapes, keywords):
    pixels = read_pixels([np.zeros(shape, np.uint8) for shape in shapes], ["a", "b"], **keywords)
    assert (pixels == 0).sum(axis=(1, 2)).tolist() == [height * width for height, width in shapes]
