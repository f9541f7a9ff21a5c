"""Conversion between a task's input vectors and images."""

import re
from collections.abc import Sequence
from math import prod

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace

CHANNELS = ("red", "green", "blue")


def rescale_to_uint8(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map `pixels` linearly from [`black`, `white`] to [0, 255], and clip values outside."""
    return np.rint((pixels - float(black)) * (255 / (white - black))).clip(0, 255).astype(np.uint8)


def get_image_shape(space: InputSpace) -> tuple[int, ...]:
    """Return (height, width[, 3]), or raise `CogsimError` if `space` is not of images."""
    if space.picture_shape is None:
        raise CogsimError("this subject was not trained on images; see Task.from_images")
    return space.picture_shape


def format_pixel_name(row: int, column: int, channel: int | None = None) -> str:
    """Return an input name such as "y0_x3" or "y0_x3_blue". Indices start at the top left."""
    name = f"y{row}_x{column}"
    return name if channel is None else f"{name}_{CHANNELS[channel]}"


def infer_image_shape(input_names: Sequence[str] | np.ndarray) -> tuple[int, ...] | None:
    """Return the (height, width[, 3]) that `input_names` imply, or None if they are not pixels."""
    last_match = re.fullmatch(rf"y(\d+)_x(\d+)(_{CHANNELS[-1]})?", str(input_names[-1]))
    if last_match is None:
        return None
    shape = (
        int(last_match[1]) + 1,
        int(last_match[2]) + 1,
        *([len(CHANNELS)] if last_match[3] else []),
    )
    return shape if prod(shape) == len(input_names) else None


def convert_to_images(space: InputSpace, X: np.ndarray) -> np.ndarray:
    """Convert `X`, (..., columns) in the task's units, to uint8 (..., height, width[, 3])."""
    shape = get_image_shape(space)
    return rescale_to_uint8(X, space.low.min(), space.high.max()).reshape(*X.shape[:-1], *shape)
