"""Decoding of one image file to its stored pixel values. Pillow does the decoding."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from cogsim.core.errors import CogsimError
from cogsim.images.limits import MAX_FILE_PIXELS
from cogsim.images.listing import IMAGE_FORMATS

type ImageSize = tuple[int, int]
"""Width and height in pixels."""

_SWAPPED_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class Raster(NamedTuple):
    """One upright image, before any scaling."""

    values: np.ndarray
    """(height, width) or (height, width, 3), in the type and the units of the source."""
    alpha: np.ndarray | None = None
    """uint8 of shape (height, width), or None if the image is opaque."""

    @property
    def size(self) -> ImageSize:
        return self.values.shape[1], self.values.shape[0]


def build_raster(values: np.ndarray, alpha: np.ndarray) -> Raster:
    """Return a raster that keeps `alpha` only if some pixel is not opaque."""
    return Raster(values, None if alpha.min() == 255 else alpha)


def read_image_size(path: Path) -> ImageSize:
    """Return the size in the header of the file at `path`, without decoding its pixels."""
    with _open_image(path) as image:
        return image.size


def decode_image_file(path: Path, max_side: int) -> Raster:
    """Decode the first frame of the image file at `path`.

    A JPEG file far larger than `max_side` is decoded at a fraction of its size, which is many times
    faster.
    """
    with _open_image(path) as image:
        image.draft(None, (4 * max_side, 4 * max_side))
        if image.mode in ("RGB", "RGBA") and ";16" in (raw_mode := _get_raw_mode(image)):
            return _decode_16_bit_channels(path, raw_mode)
        ImageOps.exif_transpose(image, in_place=True)
        return convert_to_raster(image)


def convert_to_raster(image: Image.Image) -> Raster:
    """Convert an upright Pillow `image` of any mode. NaN pixels become transparent."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        tags = getattr(image, "tag_v2", None)
        if image.mode == "I" and tags and tags.get(ExifTags.Base.SampleFormat, (1,)) == (1,):
            values = values.view(np.uint32)  # Pillow has no mode for unsigned 32-bit TIFF.
        return _mask_transparent_pixels(values, image.info.get("transparency"))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        mode = "LA" if image.mode == "LA" else "RGBA"
    values = np.asarray(image if image.mode == mode else image.convert(mode))
    if not mode.endswith("A"):
        return Raster(values)
    return build_raster(values[..., 0] if mode == "LA" else values[..., :3], values[..., -1])


def _mask_transparent_pixels(values: np.ndarray, transparent_value: object) -> Raster:
    if transparent_value is None and values.dtype.kind != "f":
        return Raster(values)
    mask = np.isnan(values) if transparent_value is None else values == transparent_value
    return build_raster(values, ~np.atleast_3d(mask).all(axis=2) * np.uint8(255))


def _get_raw_mode(image: ImageFile.ImageFile) -> str:
    """Return Pillow's name for the pixel layout of a PNG or TIFF file, such as "RGB;16B"."""
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return ""
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _decode_16_bit_channels(path: Path, raw_mode: str) -> Raster:
    """Decode all 16 bits of a multichannel file.

    Pillow keeps only the high byte, which leaves 16 levels of 12-bit data. Decoding again with the
    opposite byte order yields the low byte.
    """

    def decode_bytes(mode: str) -> np.ndarray:
        with _open_image(path) as image:
            image.tile = [
                tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
                for tile in image.tile
            ]
            return np.asarray(ImageOps.exif_transpose(image))

    if raw_mode == "LA;16B":  # It has no little-endian form, but the four bytes fit in RGBA.
        channels = decode_bytes("RGBA").view(">u2")
        return build_raster(channels[..., 0], (channels[..., 1] >> 8).astype(np.uint8))
    high_bytes = decode_bytes(raw_mode)
    values = high_bytes[..., :3].astype(np.uint16) << 8
    if not raw_mode.startswith("RGBa"):  # Pillow divides premultiplied bytes by their alpha.
        values |= decode_bytes(raw_mode[:-1] + _SWAPPED_BYTE_ORDER[raw_mode[-1]])[..., :3]
    if high_bytes.shape[2] == 4:
        return build_raster(values, high_bytes[..., 3])
    with _open_image(path) as image:
        return _mask_transparent_pixels(values, image.info.get("transparency"))


@contextmanager
def _open_image(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Open the image at `path`, and convert decoding failures in the block to `CogsimError`."""
    if not path.is_file():
        raise CogsimError(f"{path}: there is no such file")
    try:
        with warnings.catch_warnings():
            # Pillow warns of damaged metadata, and of sizes that are rejected below.
            warnings.simplefilter("ignore")
            with Image.open(path, formats=list(IMAGE_FORMATS)) as image:
                if image.width * image.height > MAX_FILE_PIXELS:
                    raise Image.DecompressionBombError
                yield image
    except CogsimError:
        raise
    except Image.DecompressionBombError:
        raise CogsimError(
            f"{path}: too large: the limit is {MAX_FILE_PIXELS:,} pixels for one image"
        ) from None
    except UnidentifiedImageError:
        raise CogsimError(
            f"{path}: damaged, or not an image ({', '.join(IMAGE_FORMATS)})"
        ) from None
    except PermissionError as error:
        raise CogsimError(f"{path}: cannot read: {error.strerror}") from None
    except Exception as error:  # Pillow's decoders raise errors of many kinds.
        raise CogsimError(f"{path}: the image is damaged ({error})") from None
