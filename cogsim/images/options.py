"""Validation of the keywords of `Task.from_images` that control preprocessing."""

from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

from PIL import ImageColor

from cogsim.core.errors import CogsimError, validate_integer
from cogsim.images.limits import MAX_SIDE

type IntensityRange = tuple[float, float]
"""The stored values of black and of white."""


class ImageOptions(NamedTuple):
    """Validated keywords. None selects the automatic behaviour."""

    max_side: int
    mixed_sizes: str | None
    intensity_range: IntensityRange | None
    background: tuple[int, ...] | None
    """Red, green and blue, from 0 to 255."""


def parse_image_options(
    size: Any, mixed_sizes: Any, intensity_range: Any, background: Any
) -> ImageOptions:
    """Validate the keywords of `Task.from_images` that have these names."""
    if mixed_sizes is not None and str(mixed_sizes) not in ("pad", "rescale"):
        raise CogsimError(f'mixed_sizes must be "pad" or "rescale", not {mixed_sizes!r:.40}')
    return ImageOptions(
        validate_integer("size", size, 1, MAX_SIDE),
        mixed_sizes,
        None if intensity_range is None else _parse_intensity_range(intensity_range),
        None if background is None else _parse_background(background),
    )


def _parse_intensity_range(value: Any) -> IntensityRange:
    match value.tolist() if hasattr(value, "tolist") else value:
        case [Real() as low, Real() as high]:
            black, white = float(low), float(high)
            if black < white and isfinite(white - black):
                return black, white
    raise CogsimError(
        f"intensity_range must be two finite numbers (black, white) with black < white, "
        f"not {value!r:.40}"
    )


def _parse_background(value: Any) -> tuple[int, ...]:
    text = str(value)
    try:
        color = ImageColor.getrgb(f"rgb({text},{text},{text})" if text.isdecimal() else text)
    except ValueError:
        color = None
    if color is None or len(color) != 3 or max(color) > 255:
        raise CogsimError(
            "background must be an integer grey level from 0 to 255, or a colour such as "
            f'"white" or "#336699", not {value!r:.40}'
        )
    return color
