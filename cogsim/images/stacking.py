"""Conversion of a set of images to one array, with one intensity scale, size and background."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from cogsim.images.arrays import load_raster
from cogsim.images.background import blend_with_background, select_background
from cogsim.images.decoding import ImageSize, Raster, decode_image_file, read_image_size
from cogsim.images.intensity import BYTE_RANGE, compute_pixel_extrema, select_intensity_ranges
from cogsim.images.limits import validate_image_set_size
from cogsim.images.listing import ImageListing
from cogsim.images.options import ImageOptions, IntensityRange
from cogsim.images.pixels import rescale_to_uint8
from cogsim.images.sizes import (
    apply_exif_orientation,
    compute_canvas_size,
    compute_centered_slices,
    fit_size_to_canvas,
    reduce_size,
    scale_size,
    validate_rescaling,
)

GRAY_TOLERANCE = 4
"""A set is grey if no pixel's channels differ by more than this, which compression may cause."""


class ImageStack(NamedTuple):
    """A set of images of one size, in the task's units."""

    values: np.ndarray
    """(images, height, width), or (images, height, width, 3)"""
    value_range: IntensityRange
    preprocessing: dict[str, Any]
    """The fields of `PreprocessedColumn` that differ from their defaults."""


def stack_image_files(listing: ImageListing, options: ImageOptions) -> ImageStack:
    """Decode `listing.paths` to values from 0 to 255."""
    paths = listing.paths
    return _stack_images(
        listing,
        list(map(str, paths)),
        [read_image_size(path) for path in paths],
        lambda index: decode_image_file(paths[index], options.max_side),
        options,
        keeps_units=False,
    )


def stack_image_arrays(
    images: Sequence[Any], listing: ImageListing, options: ImageOptions
) -> ImageStack:
    """Stack arrays, which keep their units, or Pillow images, which are converted as files are."""
    images = list(images)
    image_names = [f"images[{index}]" for index in range(len(images))]
    rasters = list(map(load_raster, image_names, images, strict=True))
    sizes = [raster.size for raster in rasters]
    is_pillow_image = [isinstance(image, Image.Image) for image in images]
    is_uniform = (
        not any(is_pillow_image)
        and len({raster.values.shape for raster in rasters}) == 1
        and max(sizes[0]) <= options.max_side
        and all(np.shape(image)[2:] not in ((2,), (4,)) for image in images)
    )
    if is_uniform:
        validate_image_set_size("images", len(images), sizes[0][0] * sizes[0][1])
        extrema = list(map(compute_pixel_extrema, image_names, rasters, strict=True))
        ranges = select_intensity_ranges(image_names, extrema, options.intensity_range, False)
        value_range, *other_ranges = set(ranges.values())
        if not other_ranges:
            values = np.stack([raster.values for raster in rasters])
            if options.intensity_range:
                values = values.clip(*value_range)
            return ImageStack(
                values, value_range, _build_intensity_range_fields(ranges, value_range, True)
            )
    keeps_units = not all(is_pillow_image)
    return _stack_images(listing, image_names, sizes, rasters.__getitem__, options, keeps_units)


def resize_raster(raster: Raster, size: ImageSize) -> Raster:
    """Resample a uint8 raster. Pillow weights each pixel by its alpha."""
    if raster.size == size:
        return raster
    if raster.alpha is None:
        return Raster(np.asarray(Image.fromarray(raster.values).resize(size)))
    planes = *np.unstack(np.atleast_3d(raster.values), axis=2), raster.alpha
    channels = np.asarray(Image.fromarray(np.stack(planes, axis=2)).resize(size))
    values = channels[..., 0] if raster.values.ndim == 2 else channels[..., :3]
    return Raster(values, channels[..., -1])


def _stack_images(
    listing: ImageListing,
    image_names: list[str],
    sizes: list[ImageSize],
    load_image: Callable[[int], Raster],
    options: ImageOptions,
    keeps_units: bool,
) -> ImageStack:
    source_name, is_padded = listing.table.source_name, options.mixed_sizes == "pad"
    pad_factor = min(1.0, options.max_side / max(map(max, sizes))) if is_padded else 0.0
    reduced_sizes = [
        scale_size(size, pad_factor) if is_padded else reduce_size(size, options.max_side)
        for size in sizes
    ]
    reduced_sizes.append(compute_canvas_size(reduced_sizes, is_padded))
    validate_image_set_size(source_name, len(image_names), max(map(prod, reduced_sizes)))

    rasters, sizes, ranges = _load_reduced_rasters(
        image_names, sizes, load_image, options, pad_factor
    )
    canvas_size = compute_canvas_size([raster.size for raster in rasters], is_padded)
    if options.mixed_sizes is None and len(set(sizes)) > 1:
        labels = listing.categories.numbers.astype(int)
        validate_rescaling(source_name, sizes, canvas_size, labels, listing.categories.levels)
    fitted_sizes = [
        raster.size if is_padded else fit_size_to_canvas(raster.size, canvas_size)
        for raster in rasters
    ]
    has_margins = [size != canvas_size for size in fitted_sizes]
    alphas = [raster.alpha for raster in rasters if raster.alpha is not None]
    background = np.zeros(3)
    if alphas or any(has_margins) or is_padded:
        background = select_background(
            image_names, rasters, has_margins, is_padded, options.background
        )
    values = _composite_on_canvases(rasters, fitted_sizes, canvas_size, background)

    value_range, *other_ranges = set(ranges.values())
    if other_ranges or not keeps_units:
        value_range = BYTE_RANGE
    if value_range != BYTE_RANGE:
        black, white = value_range
        values = black + values * np.float32((white - black) / 255)
    preprocessing = _build_intensity_range_fields(ranges, value_range, keeps_units)
    if is_padded or any(((alpha > 0) & (alpha < 255)).any() for alpha in alphas):
        preprocessing |= {"background": tuple(background.tolist()), "pad_factor": pad_factor}
    return ImageStack(values, value_range, preprocessing)


def _load_reduced_rasters(
    image_names: list[str],
    sizes: list[ImageSize],
    load_image: Callable[[int], Raster],
    options: ImageOptions,
    pad_factor: float,
) -> tuple[list[Raster], list[ImageSize], dict[str, IntensityRange]]:
    """Return the reduced uint8 rasters, their original upright sizes, and the intensity ranges.

    An ordinary 8-bit image is loaded once. Any other is loaded again when the scale of the set is
    known, so that only one image is in memory at full size.
    """
    extrema = []
    upright_sizes: list[ImageSize] = []
    rasters: dict[int, Raster] = {}

    def store_reduced_raster(index: int, raster: Raster) -> None:
        size = reduce_size(raster.size, options.max_side)
        if pad_factor:
            size = scale_size(upright_sizes[index], pad_factor)
        rasters[index] = resize_raster(raster, size)

    for index, header_size in enumerate(sizes):
        raster = load_image(index)
        upright_sizes.append(apply_exif_orientation(header_size, raster.size))
        extrema.append(compute_pixel_extrema(image_names[index], raster))
        if raster.values.dtype == np.uint8 and extrema[-1].high > 1:
            store_reduced_raster(index, raster)
        del raster
    ranges = select_intensity_ranges(image_names, extrema, options.intensity_range, True)
    for index in range(len(image_names)):
        if index not in rasters or ranges["uint8"] != BYTE_RANGE:
            values, alpha = load_image(index)
            if alpha is not None:
                values = np.nan_to_num(values, posinf=0, neginf=0)
            store_reduced_raster(
                index, Raster(rescale_to_uint8(values, *ranges[values.dtype.name]), alpha)
            )
    return [rasters[index] for index in range(len(image_names))], upright_sizes, ranges


def _composite_on_canvases(
    rasters: list[Raster], sizes: list[ImageSize], canvas_size: ImageSize, background: np.ndarray
) -> np.ndarray:
    """Resize each raster to its entry in `sizes`, and centre it on the background."""
    if not np.ptp(background) and all(raster.values.ndim == 2 for raster in rasters):
        background = background[:1]
    stack = np.empty((len(rasters), *canvas_size[::-1], len(background)), np.uint8)
    is_grayscale = True
    for canvas, raster, size in zip(stack, rasters, sizes, strict=True):
        values, alpha = resize_raster(raster, size)
        values = np.atleast_3d(values)
        if alpha is not None:
            # Channels first: broadcasting over a last axis of 3 is several times slower.
            planes = np.ascontiguousarray(values.transpose(2, 0, 1))
            blended = blend_with_background(planes, alpha, background[:, None, None])
            values = np.rint(blended).transpose(1, 2, 0)
        if size != canvas_size:
            canvas[:] = np.rint(background)
        canvas[compute_centered_slices(size, canvas_size)] = values
        if is_grayscale and len(background) == 3:
            channel_range = np.ptp(canvas.transpose(2, 0, 1).copy(), axis=0)
            is_grayscale = int(channel_range.max()) <= GRAY_TOLERANCE
    return stack[..., len(background) // 2] if is_grayscale else stack


def _build_intensity_range_fields(
    ranges: dict[str, IntensityRange], value_range: IntensityRange, keeps_units: bool
) -> dict[str, Any]:
    """Return the ranges that a fragment could not infer from the task's own range."""
    recorded_ranges = tuple(
        (name, *bounds)
        for name, bounds in ranges.items()
        if (bounds != BYTE_RANGE if name == "uint8" else bounds != value_range or not keeps_units)
    )
    return {"intensity_ranges": recorded_ranges} if recorded_ranges else {}
