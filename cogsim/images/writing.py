"""PNG output: one contact sheet of all the images, or one file per image."""

import io
import re
from math import ceil, sqrt

import numpy as np
from PIL import Image

GUTTER_COLOR = (196, 212, 228)
"""The RGB colour between tiles. It contrasts with both black and white."""
MIN_THUMBNAIL_SIDE = 64
"""On a contact sheet, a smaller image is enlarged by an integer factor to about this side."""


def tile_images(images: np.ndarray, gutter_width: int = 1) -> np.ndarray:
    """Tile uint8 `images`, (rows, columns, height, width[, 3]), into one RGB image."""
    row_count, column_count, height, width = images.shape[:4]
    row_stride, column_stride = height + gutter_width, width + gutter_width
    canvas_height = row_count * row_stride + gutter_width
    canvas_width = column_count * column_stride + gutter_width
    canvas = np.empty((canvas_height, canvas_width, 3), np.uint8)
    canvas[:] = GUTTER_COLOR
    for row, column in np.ndindex(row_count, column_count):
        top, left = gutter_width + row * row_stride, gutter_width + column * column_stride
        canvas[top : top + height, left : left + width] = np.atleast_3d(images[row, column])
    return canvas


def build_contact_sheet(images: np.ndarray) -> np.ndarray:
    """Tile uint8 `images`, (count, height, width[, 3]), row by row into one enlarged RGB image."""
    image_count, zoom = len(images), max(1, MIN_THUMBNAIL_SIDE // max(images.shape[1:3]))
    column_count = max(min(image_count, 10), ceil(sqrt(image_count)))
    enlarged = images.repeat(zoom, axis=1).repeat(zoom, axis=2)
    tiles = np.empty(
        (ceil(image_count / column_count) * column_count, *enlarged.shape[1:3], 3), np.uint8
    )
    tiles[:image_count] = enlarged.reshape(*enlarged.shape[:3], -1)
    tiles[image_count:] = GUTTER_COLOR
    return tile_images(tiles.reshape(-1, column_count, *tiles.shape[1:]), gutter_width=2)


def build_png_file_names(category: object, file_count: int) -> list[str]:
    """Return names such as "barn_owl-001.png" for `category`, valid on every file system."""
    stem = re.sub(r"\W+", "_", str(category)).strip("_")[:50] or "example"
    digit_count = max(3, len(str(file_count)))
    return [f"{stem}-{number:0{digit_count}}.png" for number in range(1, file_count + 1)]


def encode_png(image: np.ndarray) -> bytes:
    """Encode a uint8 `image`, (height, width[, 3]), as PNG."""
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG")
    return buffer.getvalue()
