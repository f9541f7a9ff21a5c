"""Images in every supported format and layout give the same task as the reference images."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from cogsim import Task
from cogsim.core.errors import CogsimError
from cogsim.images import decoding, limits, stacking
from cogsim.images.pixels import convert_to_images
from cogsim.tables import TableWarning
from tests.images.image_sets import build_bar_images, save_images

REFERENCE_IMAGE = np.full((16, 24), 255, np.uint8)
REFERENCE_IMAGE[:8, :8], REFERENCE_IMAGE[8:, 8:16] = 0, 120


def get_task_images(task):
    return convert_to_images(task.space, task.inputs)


def save_rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(REFERENCE_IMAGE)).save(path, exif=exif, quality=100)


def save_transparent(path):
    foreground = np.where(REFERENCE_IMAGE == 255, 0, REFERENCE_IMAGE)
    opacity = np.where(REFERENCE_IMAGE == 255, 0, 255)
    Image.fromarray(np.dstack([foreground, opacity]).astype(np.uint8)).save(path)


def save_with_palette(path):
    image = Image.fromarray(np.searchsorted([0, 120, 255], REFERENCE_IMAGE).astype(np.uint8))
    image.putpalette([0, 0, 0, 120, 120, 120, 255, 0, 255])
    image.save(path, transparency=2)


def save_16_bit(path):
    Image.fromarray(REFERENCE_IMAGE.astype(np.uint16) * 257).save(path)


WRITERS = {
    "turned.JPG": save_rotated,
    "turned.png": save_rotated,
    "transparent.PNG": save_transparent,
    "palette.png": save_with_palette,
    "palette.gif": save_with_palette,
    "deep.png": save_16_bit,
    "deep.tif": save_16_bit,
    "deep.pgm": save_16_bit,
    "float.tiff": lambda path: Image.fromarray(REFERENCE_IMAGE / np.float32(255)).save(path),
    "cmyk.jpeg": lambda path: (
        Image.fromarray(REFERENCE_IMAGE).convert("CMYK").save(path, quality=100)
    ),
    "colour.bmp": lambda path: Image.fromarray(REFERENCE_IMAGE).convert("RGB").save(path),
    "large.webp": lambda path: (
        Image.fromarray(REFERENCE_IMAGE).resize((240, 160), 0).save(path, lossless=1)
    ),
    "narrow.png": lambda path: Image.fromarray(np.pad(REFERENCE_IMAGE, 0)[:, 4:20]).save(path),
}


@pytest.fixture
def image_directory(tmp_path):
    return save_images(
        tmp_path / "set", [REFERENCE_IMAGE, REFERENCE_IMAGE, REFERENCE_IMAGE[::-1].copy()], "aab"
    )


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_decodes_to_reference_image(image_directory, name):
    WRITERS[name](image_directory / "b" / name)
    expected = REFERENCE_IMAGE.astype(int)
    if name == "narrow.png":  # It is centred, and not stretched.
        expected[:, :4] = 255
    assert np.abs(get_task_images(Task.from_images(image_directory))[-1] - expected).mean() < 4


def test_light_drawing_on_transparency_stays_visible():
    layers = np.full((2, 6, 6, 4), 255, np.uint8)
    layers[..., 3] = 0
    layers[0, 2, 1:5, 3] = layers[1, 1:5, 2, 3] = 255
    assert (
        get_task_images(Task.from_images(layers, ["lying", "standing"])) == layers[..., 3]
    ).all()


def test_system_files_are_ignored_and_other_files_warn(image_directory, recwarn):
    for name in ".DS_Store", "a/Thumbs.db", "a/._000.png", "__MACOSX/x.png":
        (image_directory / name).parent.mkdir(exist_ok=True)
        (image_directory / name).write_bytes(b"junk")
    assert Task.from_images(image_directory).labels.tolist() == ["a", "a", "b"]
    assert not recwarn
    (image_directory / "b" / "photo.heic").write_bytes(b"junk")
    with pytest.warns(TableWarning, match="left out b/photo.heic"):
        Task.from_images(image_directory)


def test_subdirectory_name_is_category_verbatim(tmp_path):
    names = ["01", "1", "NA"]
    assert (
        Task.from_images(save_images(tmp_path, build_bar_images(3)[0], names)).labels.tolist()
        == names
    )


def test_empty_category_and_damaged_files_raise(image_directory):
    (image_directory / "c").mkdir()
    with pytest.raises(CogsimError, match="category 'c' has no images"):
        Task.from_images(image_directory)
    valid_content = (image_directory / "a" / "000.png").read_bytes()
    for content in b"", b"text", valid_content[: len(valid_content) // 2]:
        (image_directory / "c" / "bad.png").write_bytes(content)
        with pytest.raises(CogsimError, match=r"bad\.png: .*damaged"):
            Task.from_images(image_directory)


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (limits, "MAX_IMAGES", 2),
        (limits, "MAX_TOTAL_PIXELS", 999),
        (decoding, "MAX_FILE_PIXELS", 99),
    ],
)
def test_limits_are_checked_before_decoding(image_directory, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    monkeypatch.setattr(stacking, "decode_image_file", None)
    with pytest.raises(CogsimError, match=f"the limit is {value}"):
        Task.from_images(image_directory)


def test_table_list_and_directory_give_same_task(image_directory):
    table = pd.DataFrame({"n": [1, 2, 3], "file": ["a/000.png", "a\\001.png", "b/002.png"]})
    table.assign(kind=list("aab")).to_csv(image_directory.parent / "list.csv", index=False)
    with pytest.raises(CogsimError, match=r"000\.png: there is no such file"):
        Task.from_images(image_directory.parent / "list.csv", "kind")
    expected = Task.from_images(image_directory)
    (image_directory.parent / "list.csv").rename(image_directory / "list.csv")
    paths = sorted(image_directory.glob("*/*.png"))
    for task in (
        Task.from_images(image_directory / "list.csv", "kind"),
        Task.from_images(paths, list("aab")),
    ):
        assert task.space == expected.space and (task.inputs == expected.inputs).all()
        assert (task.labels == expected.labels).all()


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.integers(2, 9),
    st.integers(2, 9),
    st.sampled_from([(), (3,)]),
    st.sampled_from([1, 255, 65535]),
)
def test_arrays_round_trip(height, width, channels, white):
    images = np.random.default_rng(0).integers(256, size=(4, height, width, *channels))
    task = Task.from_images(images / 255 * white, list("abab"))
    assert task.space.high[0] == white
    assert np.array_equal(get_task_images(task), images)


def test_size_preserves_aspect_ratio():
    assert Task.from_images(*build_bar_images(4, 80, 160)).space.picture_shape == (32, 64)
    assert Task.from_images(*build_bar_images(4, 80, 160), size=8).space.picture_shape == (4, 8)


@pytest.mark.parametrize(
    ("images", "label", "message"),
    [
        (np.zeros((2, 9)), [0, 1], r"images\[0\]: an image has the shape"),
        (np.zeros((2, 3, 9, 9)), [0, 1], "up to 4 channels"),
        (np.full((2, 3, 3), np.nan), [0, 1], "not a finite number"),
        (np.zeros((2, 3, 3)), [0, 1], "all the images are the same"),
        (np.zeros((2, 3, 3)), None, "a category for each of the 2"),
        (np.zeros((3, 3, 3)), ["a", "b", None], "row 2.*category is missing"),
    ],
)
def test_invalid_arrays_raise(images, label, message):
    with pytest.raises(CogsimError, match=message):
        Task.from_images(images, label)
