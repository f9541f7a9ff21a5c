"""Conversion of in-memory images (arrays and Pillow images) to rasters."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from cogsim.core.errors import CogsimError
from cogsim.images.decoding import Raster, build_raster, convert_to_raster
from cogsim.images.pixels import rescale_to_uint8

_OPAQUE_VALUES = (1, 255, 4095, 65535)


def load_raster(source_name: str, image: Any) -> Raster:
    """Validate the in-memory `image`, and separate its alpha channel.

    An array is (height, width) or (height, width, channels), and the last of two or four channels
    is alpha. `source_name` identifies the image in error messages.
    """
    if isinstance(image, Image.Image):
        return convert_to_raster(ImageOps.exif_transpose(image))
    try:
        array = np.asarray(image)
    except ValueError:
        raise CogsimError(f"{source_name}: its rows differ in length") from None
    if array.dtype.kind not in "biuf":
        raise CogsimError(f"{source_name}: an image is an array of numbers, not {image!r:.40}")
    if not array.size or array.ndim not in (2, 3) or array[0, 0].size > 4:
        raise CogsimError(
            f"{source_name}: an image has the shape (height, width) or (height, width, channels), "
            f"with up to 4 channels, not {array.shape}"
        )
    if array.shape[2:] in ((), (3,)):
        return Raster(array)
    if array.shape[2] == 1:
        return Raster(array[..., 0])
    values, alpha = array[..., 0] if array.shape[2] == 2 else array[..., :3], array[..., -1]
    if array.dtype == np.uint8:
        if alpha.max() > 1:
            return build_raster(values, alpha)
        if array.max() == 1:
            values = values.astype(bool)
    # Alpha has a scale of its own: intensities may be negative, or run to 255 beside alpha to 1.
    alpha = np.nan_to_num(alpha.astype(float), posinf=0, neginf=0)
    peak = alpha.max()
    opaque_value = next((value for value in _OPAQUE_VALUES if peak < 1.1 * value), peak)
    return build_raster(values, rescale_to_uint8(alpha, 0, opaque_value))
