"""A set has one intensity scale, whatever its pixel type."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from cogsim import Task
from cogsim.core.errors import CogsimError
from cogsim.core.space import Column
from tests.images.image_sets import get_advised_keywords, read_pixels, save_images

LABELS = list("aabb")
# Category "a" is dim, so scaling each file alone would change it.
LEVELS = (
    np.random.default_rng(0).integers(0, 256, (4, 6, 8)) // np.array([5, 5, 1, 1])[:, None, None]
)
LEVELS[:, 0, 0], LEVELS[2:, 0, 1] = 0, 255


def encode_levels(dtype, white, black=0):
    values = black + LEVELS / 255 * (white - black)
    return (values if np.dtype(dtype).kind == "f" else np.rint(values)).astype(dtype)


@pytest.fixture(params=["files", "arrays", "pillow"])
def build_source(request, tmp_path):
    """Return a function from a list of arrays to the arguments of `Task.from_images`."""
    return {
        "files": lambda arrays: (save_images(tmp_path, arrays, LABELS, ".tif"),),
        "arrays": lambda arrays: (list(arrays), LABELS),
        "pillow": lambda arrays: (list(map(Image.fromarray, arrays)), LABELS),
    }[request.param]


@pytest.mark.parametrize(
    "encoding",
    [
        ("float32", 1),
        ("float32", 0.004),
        ("float32", 1, -1),
        ("float32", 3e6),
        ("int32", 255),
        ("int32", 3000, -1000),
        ("uint16", 1023),
        ("uint16", 4095),
        ("uint16", 65535),
        (">u2", 4095),
    ],
    ids=str,
)
def test_high_depth_set_has_one_scale(build_source, encoding):
    assert np.array_equal(read_pixels(*build_source(encode_levels(*encoding))), LEVELS)


@pytest.mark.parametrize("size", [64, 4])
def test_uint8_masks_span_black_to_white(build_source, size):
    masks = (LEVELS % 2).astype(np.uint8)
    expected = read_pixels(255 * masks, LABELS, size=size)
    assert np.array_equal(read_pixels(*build_source(masks), size=size), expected)


def test_dim_8_bit_set_is_unchanged_unless_range_is_declared(build_source):
    levels = (LEVELS // 17).astype(np.uint8)
    source = build_source(levels)
    assert np.array_equal(read_pixels(*source), levels)
    assert type(Task.from_images(*source).space.columns[0]) is Column
    assert np.array_equal(read_pixels(*source, intensity_range=(0, 15)), 17 * levels)


@pytest.mark.parametrize(
    "encodings",
    [
        [("uint8", 255), ("uint16", 65535)],
        [("uint8", 255), ("float32", 1)],
        [("uint8", 255), ("int32", 255)],
        [("uint16", 65535), ("float32", 1)],
        [("uint16", 4095), ("int32", 4095)],
    ],
    ids=str,
)
def test_mixed_types_agree(build_source, encodings):
    arrays = [encode_levels(*encodings[index % 2])[index] for index in range(4)]
    assert np.array_equal(read_pixels(*build_source(arrays)), LEVELS)


@pytest.mark.parametrize("encoding", [("uint8", 255), ("float32", 1)], ids=str)
def test_12_bit_among_other_type_needs_range(build_source, encoding):
    arrays = [encode_levels(*[encoding, ("uint16", 4095)][i % 2])[i] for i in range(4)]
    source = build_source(arrays)
    [advice] = get_advised_keywords("uint16 images run from 0 to 4095", *source)
    assert np.array_equal(read_pixels(*source, **advice), LEVELS)


@pytest.mark.parametrize(
    ("dtype", "low_white", "high_white"),
    [("float32", 1, 255), ("uint16", 4095, 65535), ("uint8", 1, 255)],
)
def test_two_scales_in_one_type_raise(build_source, dtype, low_white, high_white):
    masks = LEVELS % 2
    source = build_source(
        (masks * np.array([low_white, high_white] * 2)[:, None, None]).astype(dtype)
    )
    keep_keywords, clip_keywords = get_advised_keywords("2 of 4 images lie within", *source)
    unclipped_peaks = read_pixels(*source, **keep_keywords).max(axis=(1, 2))
    assert unclipped_peaks.tolist() == [round(255 * low_white / high_white), 255] * 2
    assert np.array_equal(read_pixels(*source, **clip_keywords), 255 * masks)
    converted = build_source((masks * high_white).astype(dtype))
    assert np.array_equal(read_pixels(*converted), 255 * masks)


@pytest.mark.parametrize(("outlier", "column"), [(-9999, 0), (1e6, 1)])
def test_outlier_does_not_flatten_set(build_source, outlier, column):
    arrays = encode_levels("float32", 1)
    arrays[3, 0, column] = outlier
    source = build_source(arrays)
    _, clip_keywords = get_advised_keywords("3 of 4 images lie within 0 to 1", *source)
    assert np.array_equal(read_pixels(*source, **clip_keywords), LEVELS)


def test_luminance_series_is_one_scale():
    peaks = np.arange(1, 256, dtype=np.uint8)
    images = peaks[:, None, None] * np.eye(2, dtype=np.uint8)
    for series in images, images.astype(np.float32), 257 * images.astype(np.uint16):
        assert np.array_equal(read_pixels(series, peaks > 99), images)


def test_narrow_range_survives_conversion_to_8_bits(tmp_path):
    directory = save_images(tmp_path, encode_levels("uint16", 30255, 30000), LABELS)
    assert np.array_equal(read_pixels(directory), LEVELS)


def test_nan_in_file_is_transparent(tmp_path):
    arrays = encode_levels("float32", 20)
    arrays[0, 2, 2] = np.nan
    expected = LEVELS.copy()
    expected[0, 2, 2] = 77
    directory = save_images(tmp_path, arrays, LABELS, ".tif")
    assert np.array_equal(read_pixels(directory, background=77), expected)


@pytest.mark.parametrize(("index", "value"), [((0, 0, 0), np.inf), (0, np.nan)])
def test_non_finite_pixel_error_names_image(build_source, index, value):
    arrays = encode_levels("float32", 1)
    arrays[index] = value
    get_advised_keywords(
        r"(000\.tif|\[0\]): a pixel is not a finite number.*nan_to_num", *build_source(arrays)
    )
    repaired = build_source(np.nan_to_num(arrays, posinf=0, neginf=0))
    assert np.array_equal(read_pixels(*repaired)[1:], LEVELS[1:])


@pytest.mark.parametrize(
    "encoding", [("float32", 1, -1), ("float32", 255), ("uint8", 255)], ids=str
)
def test_alpha_has_independent_scale(encoding):
    values = encode_levels(*encoding)
    assert np.array_equal(read_pixels(np.stack([values, np.ones_like(values)], -1), LABELS), LEVELS)


def write_16_bit_png(path, values):
    """Write 2, 3 or 4 channels of 16 bits, which Pillow cannot."""
    height, width, channel_count = values.shape
    color_type = {2: 4, 3: 2, 4: 6}[channel_count]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, color_type, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def write_tiff(path, values, is_compressed=False):
    """Write unsigned little-endian samples of any width, as one strip."""
    height, width, channel_count = values.shape
    strip = values.astype(values.dtype.newbyteorder("<")).tobytes()
    strip = zlib.compress(strip) if is_compressed else strip
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if is_compressed else 1}
    tags |= {262: 2 if channel_count == 3 else 1, 273: 8, 277: channel_count, 279: len(strip)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    path.write_bytes(b"II*\0" + struct.pack("<I", 8 + len(strip)) + strip + directory)


@pytest.mark.parametrize(
    ("write_file", "channel_count"),
    [
        (write_16_bit_png, 2),
        (write_16_bit_png, 3),
        (write_16_bit_png, 4),
        (write_tiff, 3),
        (lambda path, values: write_tiff(path, values, is_compressed=True), 3),
    ],
)
def test_12_bit_channels_keep_low_byte(tmp_path, write_file, channel_count):
    gray = encode_levels("uint16", 4095)
    channels, expected = [gray], LEVELS
    if channel_count > 2:
        channels, expected = [gray, gray[::-1], gray], np.stack([LEVELS, LEVELS[::-1], LEVELS], -1)
    if channel_count != 3:
        channels.append(np.full_like(gray, 65535))
    paths = [tmp_path / str(index) for index in range(4)]
    for path, values in zip(paths, np.stack(channels, -1), strict=True):
        write_file(path, values)
    assert np.array_equal(read_pixels(paths, LABELS), expected)


def test_unsigned_32_bit_tiff_does_not_wrap(tmp_path):
    paths = [tmp_path / str(index) for index in range(4)]
    for path, values in zip(paths, encode_levels("uint32", 2**32 - 1), strict=True):
        write_tiff(path, values[..., None])
    assert np.array_equal(read_pixels(paths, LABELS), LEVELS)


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        *(("intensity_range", value) for value in (255, "01", (1, 1), (0, np.inf), (0, 1, 2))),
        *(("background", value) for value in (256, -1, 0.5, "blurple", "#00000000", True)),
        ("mixed_sizes", "crop"),
        ("category_depth", 2),
    ],
)
def test_invalid_keyword_error_names_keyword(keyword, value):
    with pytest.raises(CogsimError, match=f"^{keyword} "):
        Task.from_images(LEVELS, LABELS, **{keyword: value})
