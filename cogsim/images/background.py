"""The colour behind transparent pixels and margins, selected so that it erases no image."""

from collections.abc import Sequence

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.images.decoding import Raster
from cogsim.tables.keywords import format_keyword

_LIGHT_LEVEL = 192
"""A drawing with every channel above this level is shown on black."""
_MIN_CONTRASTS = (32, 8)
"""The difference in 8-bit levels at which a pixel is visible: preferred, and then sufficient."""
_GRAY_LEVELS = (255, 0, 128, *range(16, 128, 16), *range(144, 255, 16))
"""The alternatives to the default background, in order of preference."""
_BLANK_CONTRAST = 2
_SOLID_FRACTION = 0.25
"""If this fraction of a set is solid rectangles, their outlines are the stimuli."""


def select_background(
    image_names: Sequence[str],
    rasters: Sequence[Raster],
    has_margins: Sequence[bool],
    is_padded: bool,
    declared_color: tuple[int, ...] | None,
) -> np.ndarray:
    """Return an RGB colour against which every raster is visible, or raise `CogsimError`.

    `rasters` hold uint8 values. `has_margins` marks those smaller than the canvas. `is_padded`
    means `mixed_sizes="pad"`, and `declared_color` is the keyword `background`.
    """
    indices = [index for index, raster in enumerate(rasters) if raster.alpha is not None]
    # An opaque image should merge with its margins, unless its outline is all that it shows.
    solid_indices = [
        index
        for index, raster in enumerate(rasters)
        if raster.alpha is None and has_margins[index] and _is_solid_color(raster.values)
    ]
    if is_padded or len(solid_indices) >= _SOLID_FRACTION * sum(has_margins):
        indices += solid_indices

    if declared_color is not None:
        color = np.array(declared_color, float)
        for index in indices:
            if _is_erased_by_background(rasters[index], color, _BLANK_CONTRAST, only_if_blank=True):
                raise CogsimError(
                    f"{image_names[index]}: has the colour of the background {declared_color}, and "
                    "would be blank. Give another `background`, or omit it for an automatic choice"
                )
        return color
    colors = [
        _infer_default_background(rasters),
        *(np.full(3, float(gray_level)) for gray_level in _GRAY_LEVELS),
    ]
    erased_indices = []
    for min_contrast in _MIN_CONTRASTS:
        for color in colors:
            erased_candidates = (
                i for i in indices if _is_erased_by_background(rasters[i], color, min_contrast)
            )
            if (erased_index := next(erased_candidates, None)) is None:
                return color
            erased_indices.append(erased_index)
            # The image that ruled out one colour is the most likely to rule out the next.
            indices.insert(0, erased_index)
    raise CogsimError(
        f"{image_names[erased_indices[0]]}: the default background would erase this image, and "
        "every grey would erase another. Give a colour that no image has, such as "
        f"{format_keyword('background', '#3060c0')}"
    )


def blend_with_background(
    values: np.ndarray, alpha: np.ndarray, background: np.ndarray
) -> np.ndarray:
    """Blend `values` over `background` by uint8 `alpha`. The three arrays are broadcast."""
    opacity = alpha / 255
    return opacity * values + (1 - opacity) * background


def infer_plain_background(mean_image: np.ndarray, black: float, white: float) -> tuple[float, ...]:
    """Return black or white as (red, green, blue) if a set's border has that colour, else ()."""
    levels = (_extract_border_pixels(np.atleast_3d(mean_image)) - black) * (255 / (white - black))
    for level in 0.0, 255.0:
        if (np.abs(levels - level).max(axis=1) <= _MIN_CONTRASTS[-1]).mean() > 0.5:
            return (level,) * 3
    return ()


def _extract_border_pixels(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _infer_default_background(rasters: Sequence[Raster]) -> np.ndarray:
    """Return the median of opaque borders. With none, white, or black behind light drawings."""
    borders, light_count, visible_count = [], 0, 0
    for values, alpha in rasters:
        if alpha is None or _extract_border_pixels(alpha).all():
            border = _extract_border_pixels(np.atleast_3d(values))
            borders.append(border if values.ndim == 3 else border.repeat(3, axis=1))
        elif not borders:
            darkest_channel = np.atleast_3d(values).transpose(2, 0, 1).copy().min(axis=0)
            light_count += int(np.count_nonzero((darkest_channel > _LIGHT_LEVEL) & (alpha > 0)))
            visible_count += int(np.count_nonzero(alpha))
    if borders:
        return np.median(np.concatenate(borders), axis=0)
    return np.full(3, 0.0 if light_count > 0.9 * visible_count else 255.0)


def _is_solid_color(pixels: np.ndarray) -> bool:
    # The diagonal rejects most images at a fraction of the cost.
    return all(
        np.abs(sample - pixels[0, 0].astype(np.int16)).max() <= _MIN_CONTRASTS[-1]
        for sample in (pixels.diagonal().T, pixels)
    )


def _is_erased_by_background(
    raster: Raster, background_color: np.ndarray, min_contrast: int, only_if_blank: bool = False
) -> bool:
    """Return whether `raster` is blank on `background_color`, or loses most of its silhouette."""
    channels = np.atleast_3d(raster.values).transpose(2, 0, 1).copy()
    has_contrast = np.zeros(channels[0].shape, bool)
    for index, level in enumerate(map(round, background_color.tolist())):
        channel = channels[index % len(channels)]
        has_contrast |= (channel <= level - min_contrast) | (channel >= level + min_contrast)
    if (alpha := raster.alpha) is None:
        return not has_contrast.any()
    total_mass, contrast_mass = int(alpha.sum()), int((alpha * has_contrast).sum())
    if only_if_blank:
        return total_mass > 0 and contrast_mass == 0
    # The image is visible if its contrasting mass exceeds its lost mass or its transparent area.
    if contrast_mass >= min(total_mass - contrast_mass, 255 * alpha.size - total_mass):
        return False
    # A fill of the background's colour is harmless inside a contrasting outline.
    is_transparent = np.pad(alpha == 0, 1)
    is_edge = (
        is_transparent[:-2, 1:-1]
        | is_transparent[2:, 1:-1]
        | is_transparent[1:-1, :-2]
        | is_transparent[1:-1, 2:]
    )
    edge_alpha = alpha * is_edge
    return bool(2 * (edge_alpha * has_contrast).sum() <= edge_alpha.sum())
