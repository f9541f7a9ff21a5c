"""An image with an unknown part, preprocessed as the training set was."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace, PreprocessedColumn
from cogsim.images.arrays import load_raster
from cogsim.images.background import blend_with_background, infer_plain_background
from cogsim.images.decoding import ImageSize, Raster, decode_image_file, read_image_size
from cogsim.images.intensity import BYTE_RANGE, SCALE_RATIO, infer_white_level
from cogsim.images.options import IntensityRange
from cogsim.images.pixels import get_image_shape, rescale_to_uint8
from cogsim.images.sizes import (
    apply_exif_orientation,
    compute_centered_slices,
    fit_size_to_canvas,
    scale_size,
)
from cogsim.images.stacking import resize_raster

_LUMA = np.array([0.299, 0.587, 0.114])
"""Each channel's weight in a grey level, as in Pillow."""
_MIN_KNOWN_ALPHA = 128


def extract_known_pixels(space: InputSpace, fragment: Any) -> dict[str, float]:
    """Return the known pixels of `fragment`, in the form of a generator's `clamp`.

    Unknown pixels are transparent, NaN or masked. The fragment gets the intensity scale, the
    background and the resizing of the training set. The result maps input names to values in the
    task's units.
    """
    shape, black, white = get_image_shape(space), space.low.min(), space.high.max()
    preprocessing = space.columns[0]
    if not isinstance(preprocessing, PreprocessedColumn):
        preprocessing = PreprocessedColumn(**vars(preprocessing))
    is_array = not isinstance(fragment, str | os.PathLike | Image.Image)
    source_name, (stored_values, alpha), size = _load_fragment(fragment, max(shape))

    values = np.atleast_3d(stored_values).astype(float)
    if alpha is not None:
        values[alpha < _MIN_KNOWN_ALPHA] = np.nan
    if np.isinf(values).any():
        raise CogsimError(f"{source_name}: a pixel is infinite; use NaN for unknown pixels")
    if np.isnan(values).all():
        raise CogsimError(
            f"{source_name}: all of its pixels are transparent or NaN; at least one must be known"
        )
    low, high = _select_fragment_intensity_range(
        source_name, values, stored_values.dtype.name, is_array, (black, white), preprocessing
    )
    if (low, high) != (black, white):
        values = black + (values - low) * ((white - black) / (high - low))
    color = preprocessing.background or infer_plain_background(
        space.shift.reshape(shape), black, white
    )
    background = black + np.array(color) * ((white - black) / 255)
    if alpha is not None and color:
        values = blend_with_background(values, alpha[..., None], background)

    canvas_size = shape[1], shape[0]
    if preprocessing.pad_factor and not (is_array and size == canvas_size):
        padded_size = scale_size(size, preprocessing.pad_factor)
        if padded_size[0] > canvas_size[0] or padded_size[1] > canvas_size[1]:
            max_size = scale_size(canvas_size, 1 / preprocessing.pad_factor)
            raise CogsimError(
                f"{source_name}: is {size[0]} x {size[1]} pixels, but the training images were "
                f"padded to {max_size[0]} x {max_size[1]}; crop or reduce it to that size"
            )
        values = _resize_and_center(values, padded_size, canvas_size, (black, white), background)
    elif size != canvas_size:
        fitted_size, margin = fit_size_to_canvas(size, canvas_size), np.array([np.nan])
        values = _resize_and_center(values, fitted_size, canvas_size, (black, white), margin)
    if len(shape) == 2 and values.shape[2] == 3:
        # This form leaves a grey pixel's value exactly as it is.
        values = values[..., 1:2] + (values - values[..., 1:2]) @ _LUMA[:, None]
    values = np.broadcast_to(values, (*shape[:2], *(shape[2:] or [1]))).clip(black, white).ravel()

    known_indices = np.flatnonzero(~np.isnan(values))
    if len(known_indices) == len(values):
        raise CogsimError(
            f"{source_name}: has nothing to complete; make the unknown pixels transparent or NaN"
        )
    if not len(known_indices):
        raise CogsimError(
            f"{source_name}: no known pixel remains at the task's size, {shape[1]} x {shape[0]}; "
            "enlarge the known region"
        )
    return {space.names[index]: float(values[index]) for index in known_indices}


def _load_fragment(fragment: Any, max_side: int) -> tuple[str, Raster, ImageSize]:
    """Return the fragment's name in error messages, its pixels and its original size."""
    if isinstance(fragment, str | os.PathLike):
        path = Path(fragment).expanduser()
        raster = decode_image_file(path, max_side)
        return str(fragment), raster, apply_exif_orientation(read_image_size(path), raster.size)
    if np.ma.isMaskedArray(fragment):
        fragment = np.ma.filled(fragment.astype(float), np.nan)
    raster = load_raster("fragment", fragment)
    return "fragment", raster, raster.size


def _select_fragment_intensity_range(
    source_name: str,
    pixels: np.ndarray,
    pixel_type: str,
    is_array: bool,
    task_range: IntensityRange,
    preprocessing: PreprocessedColumn,
) -> IntensityRange:
    """Return the fragment's values of black and white, or raise `CogsimError` if no scale fits."""
    low, high = np.nanmin(pixels), np.nanmax(pixels)
    training_ranges = {
        name: (black, white) for name, black, white in preprocessing.intensity_ranges
    }
    if pixel_type == "bool":
        return 0, 1
    # An array of another type may be in the task's units, as a row of `task.inputs` is.
    if pixel_type in training_ranges and (pixel_type == "uint8" or not is_array):
        black, white = training_ranges[pixel_type]
        # A new image may exceed the extrema of the training set a little, and is then clipped.
        if 2 * black - white < low and high < 2 * white - black:
            return black, white
        candidates = [(black, white), *([BYTE_RANGE] if pixel_type == "uint8" else [])]
    elif pixel_type == "uint8":
        return (0, 1) if high == 1 == task_range[1] else BYTE_RANGE
    else:
        # The narrowest scale that holds the values is the most plausible one.
        standard_ranges = [(0.0, 1.0)] if task_range[1] >= 255 else []
        standard_ranges += [task_range, BYTE_RANGE]
        source_ranges = sorted(set(training_ranges.values()) - set(standard_ranges))
        candidates = [bounds for bounds in source_ranges if bounds[1] < 255 / SCALE_RATIO]
        candidates += standard_ranges + source_ranges
        for black, white in source_ranges:
            is_similar_scale = 255 / SCALE_RATIO <= white <= 255 * SCALE_RATIO
            if is_similar_scale and max(black, 0) <= low and high <= min(white, 255):
                raise CogsimError(
                    f"{source_name}: may be on the training files' scale, {black:g} to {white:g}, "
                    "or on the task's, 0 to 255. Give a file of the training files' type for the "
                    "first, or uint8 with an alpha channel for the second"
                )
        if not is_array and infer_white_level(high) == 65535:
            candidates.append((0, 65535))
    for black, white in candidates:
        if black <= low and high <= white:
            return black, white
    black, white = training_ranges.get(pixel_type, task_range)
    raise CogsimError(
        f"{source_name}: its pixels run from {low:g} to {high:g}, but in the training set black is "
        f"{black:g} and white is {white:g}; convert it to that scale, or to 8 bits"
    )


def _resize_and_center(
    pixels: np.ndarray,
    size: ImageSize,
    canvas_size: ImageSize,
    task_range: IntensityRange,
    margin_color: np.ndarray,
) -> np.ndarray:
    """Resize `pixels`, in which NaN is unknown, and centre them on a three-channel canvas."""
    if pixels.shape[1::-1] != size:
        black, white = task_range
        alpha = ~np.isnan(pixels).any(axis=2) * np.uint8(255)
        levels = rescale_to_uint8(np.nan_to_num(pixels), black, white)
        resized = resize_raster(
            Raster(levels if pixels.shape[2] == 3 else levels[..., 0], alpha), size
        )
        pixels = black + np.atleast_3d(resized.values) * ((white - black) / 255)
        pixels[np.asarray(resized.alpha) < _MIN_KNOWN_ALPHA] = np.nan
    canvas = np.full((*canvas_size[::-1], 3), margin_color)
    canvas[compute_centered_slices(size, canvas_size)] = pixels
    return canvas
