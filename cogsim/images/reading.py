"""Reading of a directory, a table of file names or arrays as a task with one input per pixel."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.space import Column, InputSpace, PreprocessedColumn
from cogsim.core.user_warnings import warn_at_caller
from cogsim.images.background import infer_plain_background
from cogsim.images.directories import TABLE_ADVICE, list_image_directory
from cogsim.images.limits import validate_image_set_size
from cogsim.images.listing import IMAGE_SUFFIXES, ImageListing, list_table_images
from cogsim.images.options import ImageOptions
from cogsim.images.pixels import format_pixel_name
from cogsim.images.stacking import ImageStack, stack_image_arrays, stack_image_files
from cogsim.tables.arrays import convert_to_table
from cogsim.tables.columns import build_category_targets
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.files import read_table_file
from cogsim.tables.levels import parse_levels
from cogsim.tables.reading import TaskData
from cogsim.tables.summary import TableMetadata
from cogsim.tables.table import TableWarning


def read_images(images: Any, listing: ImageListing, options: ImageOptions) -> TaskData:
    """Load `images` and their categories, and emit a `TableWarning` for skipped files.

    `images` is as in `Task.from_images`, and `listing` is from `list_images`.
    """
    paths, table, categories = listing
    if categories.missing_mask.any():
        row_index = np.argmax(categories.missing_mask)
        raise table.build_error("the category is missing", categories.column_index, row_index)
    coding, targets = build_category_targets(table, categories)

    stack = (
        stack_image_files(listing, options)
        if paths
        else stack_image_arrays(images, listing, options)
    )
    inputs = stack.values.reshape(len(targets), -1)
    if (inputs == inputs[0]).all():
        raise table.build_error(
            "all the images are the same, and so there is nothing to learn from"
        )
    for notice in table.notices:
        warn_at_caller(f"{table.source_name}: {notice}", TableWarning)
    metadata = TableMetadata(categories.name, len(inputs))
    return TaskData(inputs, targets, _build_pixel_space(stack), coding, metadata)


def list_images(
    images: Any,
    label: Any,
    file_column: str | None,
    category_depth: int | None,
    sheet: str | None,
    encoding: str,
) -> ImageListing:
    """Return each image's category, and its path unless it is in memory.

    The parameters are those of `Task.from_images`.
    """
    is_directory = isinstance(images, str | os.PathLike) and Path(images).expanduser().is_dir()
    if category_depth is not None and not is_directory:
        raise CogsimError(
            f"category_depth is {category_depth!r}, but applies only to a directory of images; "
            "omit it"
        )
    if hasattr(images, "columns"):
        table = convert_to_table(images, "the table")
        return list_table_images(
            table, _validate_label_column(table.source_name, label), file_column, Path()
        )
    if not isinstance(images, str | os.PathLike):
        return _list_image_collection(images, label)
    path = Path(images).expanduser()
    if not path.exists():
        raise CogsimError(f"{path}: there is no such directory or file")
    if is_directory:
        if label is not None or file_column is not None:
            raise CogsimError(
                f"{path}: is a directory, which has no columns. Name none if its subdirectories "
                f"are the categories, or {TABLE_ADVICE}"
            )
        return list_image_directory(path, category_depth)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise CogsimError(
            f"{path}: is one image; give a directory with a subdirectory per category"
        )
    label = _validate_label_column(str(path), label)
    table = read_table_file(path, label, sheet, encoding, False)
    return list_table_images(table, label, file_column, path.parent)


def _validate_label_column(source_name: str, label: Any) -> str:
    if not isinstance(label, str | int):
        raise CogsimError(
            f"{source_name}: `label` must name the column of categories, not {label!r:.40}"
        )
    return str(label)


def _list_image_collection(images: Any, label: Any) -> ImageListing:
    if not isinstance(images, Collection) or not len(images):
        raise CogsimError(f"images must be a directory, a table or images, not {images!r:.40}")
    validate_image_set_size("images", len(images))
    labels = np.asarray(label, object)
    if labels.shape != (len(images),):
        raise CogsimError(
            f"label must hold a category for each of the {len(images):,} images, but has shape "
            f"{labels.shape}"
        )
    table = replace(convert_to_table(labels[:, None], "images"), column_names=["label"])
    are_paths = all(isinstance(image, str | os.PathLike) for image in images)
    paths = [Path(image).expanduser() for image in images] if are_paths else []
    return ImageListing(paths, table, parse_levels(table, 0, ColumnDeclarations()))


def _build_pixel_space(stack: ImageStack) -> InputSpace:
    """Build an input space with a mean for each pixel and one scale for all pixels.

    A per-pixel standard deviation would amplify a nearly constant pixel, such as a corner.
    """
    means = stack.values.mean(axis=0, dtype=float)
    variance = np.mean([np.mean((image - means) ** 2) for image in stack.values])
    scale = float(np.sqrt(variance))
    columns = [
        Column(
            format_pixel_name(*index),
            *stack.value_range,
            shift=float(mean),
            scale=scale,
            pixel=index,
        )
        for index, mean in np.ndenumerate(means)
    ]
    # A plain background is not recorded, because a fragment can infer it from the means.
    plain_background = infer_plain_background(means, *stack.value_range)
    if stack.preprocessing not in ({}, {"background": plain_background, "pad_factor": 0}):
        columns[0] = PreprocessedColumn(**vars(columns[0]), **stack.preprocessing)
    return InputSpace(tuple(columns))
