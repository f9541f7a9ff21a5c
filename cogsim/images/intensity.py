"""One intensity scale for a set: the stored values that stand for black and for white."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.images.decoding import Raster
from cogsim.images.options import IntensityRange
from cogsim.tables.keywords import format_keyword

BYTE_RANGE = (0.0, 255.0)
_STANDARD_WHITES = (1, 255, 65535)
_BIT_DEPTH_WHITES = (1, 255, 1023, 4095, 16383, 65535)
SCALE_RATIO = 8
"""Peak values that differ by more than this factor may be on different scales."""
_MIN_GRAY_LEVELS = 16
"""A set that would span fewer 8-bit levels is scaled from its minimum to its maximum."""


class PixelExtrema(NamedTuple):
    """The type of an image's pixels, and their minimum and maximum."""

    dtype: np.dtype
    low: float
    high: float


def compute_pixel_extrema(source_name: str, raster: Raster) -> PixelExtrema:
    """Return the extrema of the visible pixels, or raise `CogsimError` if one is not finite."""
    values = raster.values
    if raster.alpha is not None:
        if values.dtype == np.uint8:  # A dark foreground on transparency is not a binary mask.
            return PixelExtrema(values.dtype, *BYTE_RANGE)
        values = values[raster.alpha > 0]
        if not values.size and not np.isnan(raster.values).all():
            return PixelExtrema(values.dtype, 0, 0)
    low, high = (float(values.min()), float(values.max())) if values.size else (np.nan, np.nan)
    if not -np.inf < low <= high < np.inf:
        raise CogsimError(
            f"{source_name}: a pixel is not a finite number; replace NaN and infinite values, "
            "as numpy.nan_to_num(image, posinf=0, neginf=0) does"
        )
    return PixelExtrema(values.dtype, low, high)


def infer_white_level(peak_value: float) -> float:
    """Return the standard white (1, 255 or 65,535) that is 1 to 8 times `peak_value`.

    If there is none, return `peak_value` itself, or 1 if it is not positive.
    """
    for white in _STANDARD_WHITES:
        if white / SCALE_RATIO <= peak_value <= white:
            return float(white)
    return float(peak_value) if peak_value > 0 else 1.0


def select_intensity_ranges(
    image_names: Sequence[str],
    extrema: Sequence[PixelExtrema],
    declared_range: IntensityRange | None,
    is_quantized: bool,
) -> dict[str, IntensityRange]:
    """Return (black, white) by dtype name, or raise `CogsimError` if the scale is ambiguous.

    `declared_range` is the keyword `intensity_range`, and `is_quantized` is whether the images will
    be converted to 8 bits.
    """
    type_names = {dtype: dtype.name for dtype in {item.dtype for item in extrema}}
    pixel_types = np.array([type_names[item.dtype] for item in extrema])
    lows, highs = np.array([item[1:] for item in extrema], float).T
    peaks = {name: highs[pixel_types == name].max() for name in sorted(type_names.values())}
    high_depth_types = [name for name in peaks if name not in ("uint8", "bool")]
    high_depth_peaks = [peaks[name] for name in high_depth_types if peaks[name] > 0]
    # The types in one group share a scale.
    high_depth_groups = [[name] for name in high_depth_types]
    if high_depth_peaks and max(high_depth_peaks) <= SCALE_RATIO * min(high_depth_peaks):
        high_depth_groups = [high_depth_types]
    groups = [[name] for name in peaks if name not in high_depth_types] + high_depth_groups

    ranges: dict[str, IntensityRange] = {}
    for group in groups:
        indices = np.flatnonzero(np.isin(pixel_types, group))
        low, high = float(lows[indices].min()), float(highs[indices].max())
        black, white = min(0.0, low), infer_white_level(high)
        is_high_depth = group in high_depth_groups
        if group == ["uint8"] and high != 1:
            white = 255.0
        is_standard = black == 0 and white in _STANDARD_WHITES
        is_only_candidate = len(groups) == 1 or (high_depth_groups or [["uint8"]]) == [group]
        if declared_range and (is_only_candidate or not is_standard):
            black, white = declared_range
        elif len(groups) > 1 and not is_standard:
            brightest_name = image_names[int(indices[highs[indices].argmax()])]
            other_types = [name for name in peaks if name not in group]
            raise _build_mixed_types_error(brightest_name, group[0], other_types, low, high)
        else:
            is_narrow = 0 < high - low < (white - black) * _MIN_GRAY_LEVELS / 255
            if is_narrow and is_quantized and is_high_depth and len(groups) == 1:
                black, white = low, high
            group_names = [image_names[index] for index in indices.tolist()]
            _validate_single_scale(
                group_names, lows[indices], highs[indices], (black, white), is_high_depth
            )
        ranges |= dict.fromkeys(group, (black, white))
    return ranges


def _format_intensity_range_keyword(black: float, white: float) -> str:
    bounds = [Decimal(f"{value:.7g}") for value in (black, white)]  # Seven digits, and no ".0".
    return format_keyword("intensity_range", bounds)


def _build_mixed_types_error(
    image_name: str, pixel_type: str, other_types: list[str], low: float, high: float
) -> CogsimError:
    white = next((value for value in _BIT_DEPTH_WHITES if high <= value < 16 * high), high)
    return CogsimError(
        f"{image_name}: the {pixel_type} images run from {low:g} to {high:g}, so their brightness "
        f"relative to the {' and '.join(other_types)} images is unknown. Give their black and "
        f"white, such as {_format_intensity_range_keyword(min(0, low), white)}, or convert all "
        "images to one type"
    )


def _validate_single_scale(
    image_names: list[str],
    minima: np.ndarray,
    maxima: np.ndarray,
    intensity_range: IntensityRange,
    is_high_depth: bool,
) -> None:
    """Raise `CogsimError` if images of one type fall into two clusters of very different scale."""
    black, white = intensity_range
    spans, gray_level = maxima - minima, (white - black) / 255
    # One scale would flatten these images: the others have an outlier, or are in other units.
    is_flattened = (spans > 0) & (spans <= gray_level) & (is_high_depth | (maxima <= 1))
    candidates = [is_flattened]
    if is_flattened.any() and np.ptp([minima[is_flattened], maxima[is_flattened]]) > gray_level:
        candidates = []  # They differ from each other, as uniform patches with faint noise do.
    # These images fill a lower bit depth, as 12-bit data among 16-bit data do.
    if is_high_depth and any(value / 2 < maxima.max() <= value for value in _BIT_DEPTH_WHITES):
        for value in _BIT_DEPTH_WHITES:
            is_within_depth = (spans > 0) & (maxima <= value)
            if (spans[is_within_depth] > value / 2).any():
                candidates.append(is_within_depth)
    for is_faint in candidates:
        other_spans = spans[~is_faint & (spans > 0)]
        if not (is_faint.any() and other_spans.size):
            continue
        if other_spans.min() > SCALE_RATIO * spans[is_faint].max():
            low, high, widest_index = minima[is_faint].min(), maxima[is_faint].max(), spans.argmax()
            raise CogsimError(
                f"{image_names[is_faint.argmax()]}: {is_faint.sum():,} of {len(image_names):,} "
                f"images lie within {low:g} to {high:g}, but {image_names[widest_index]} runs from "
                f"{minima[widest_index]:g} to {maxima[widest_index]:g}. If their units differ, "
                "convert them to one scale. Otherwise give "
                f"{_format_intensity_range_keyword(black, white)} to keep the difference, or "
                f"{_format_intensity_range_keyword(low, high)} to clip outliers"
            )
