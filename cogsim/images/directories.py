"""Listing of a directory of images, in which subdirectories name the categories."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from cogsim.core.errors import CogsimError, validate_integer
from cogsim.images.limits import MAX_IMAGES, validate_image_set_size
from cogsim.images.listing import IMAGE_FORMATS, IMAGE_SUFFIXES, ImageListing
from cogsim.tables.keywords import format_keyword
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.table import ColumnCells, ParsedVariable, RawTable

TABLE_ADVICE = (
    "list the images in a table with the columns file and category, and give "
    f"{format_keyword('label', 'category')} and {format_keyword('file_column', 'file')} with that "
    "table"
)
_MAX_CATEGORY_DEPTH = 8
_SYSTEM_NAMES = ("thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "icon\r")
_SPLIT_NAME = re.compile(
    r"(?<![a-z])(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval(uation)?|holdout)"
    r"(set|data)?(?![a-z])",
    re.IGNORECASE,
)


def list_image_directory(directory: Path, category_depth: int | None) -> ImageListing:
    """List the images in `directory`, which has a subdirectory for each category.

    Hidden and operating-system files are ignored. Any other skipped file is named in the table's
    `notices`. `category_depth` is as in `Task.from_images`.
    """
    depth = 1
    if category_depth is not None:
        depth = validate_integer("category_depth", category_depth, 1, _MAX_CATEGORY_DEPTH)
    subdirectories, skipped_paths = [directory], []
    for _ in range(depth):
        entries = [entry for parent in subdirectories for entry in _list_visible_entries(parent)]
        subdirectories = [entry for entry in entries if entry.is_dir()]
        skipped_paths += [entry for entry in entries if not entry.is_dir()]
    # Directory names are used verbatim, including "NA", which a table would parse as missing.
    paths_by_category: dict[str, list[Path]] = {
        name: [] for name in sorted(s.name for s in subdirectories)
    }
    if len(paths_by_category) < 2:
        raise _build_no_categories_error(directory, subdirectories, depth)
    image_count = 0
    for subdirectory in subdirectories:
        files = list(islice(_walk_files(subdirectory), MAX_IMAGES + 1))
        validate_image_set_size(str(directory), image_count + len(files))
        for file in files:
            is_image = file.suffix.lower() in IMAGE_SUFFIXES
            (paths_by_category[subdirectory.name] if is_image else skipped_paths).append(file)
            image_count += is_image
    if category_depth is None:
        _validate_category_level(directory, paths_by_category)
    for subdirectory in subdirectories:
        if not paths_by_category[subdirectory.name]:
            raise CogsimError(
                f"{subdirectory}: the category {subdirectory.name!r} has no images "
                f"({', '.join(IMAGE_FORMATS)}); add some, or remove the directory"
            )

    paths = [path for category_paths in paths_by_category.values() for path in category_paths]
    labels = np.repeat(
        np.arange(len(paths_by_category)), list(map(len, paths_by_category.values()))
    )
    table = RawTable(
        str(directory),
        ["subfolder"],
        [ColumnCells.from_values(labels.tolist())],
        np.arange(len(paths)),
    )
    if skipped_paths:
        skipped_names = format_truncated_list(
            [path.relative_to(directory).as_posix() for path in skipped_paths]
        )
        table.notices.append(
            f"left out {skipped_names}; only images ({', '.join(IMAGE_FORMATS)}) inside a "
            "category's subdirectory are read"
        )
    return ImageListing(
        paths, table, ParsedVariable(0, "subfolder", labels.astype(float), tuple(paths_by_category))
    )


def _build_no_categories_error(
    directory: Path, subdirectories: list[Path], depth: int
) -> CogsimError:
    remedy = f"Move the images into such subdirectories, or {TABLE_ADVICE}"
    if depth > 1:
        remedy = "Give a smaller category_depth"
    elif subdirectories and sum(map(Path.is_dir, _list_visible_entries(subdirectories[0]))) > 1:
        remedy = f"If the categories are inside {subdirectories[0]}, read that directory"
    return CogsimError(
        f"{directory}: needs a subdirectory of images for each of two or more categories, and has "
        f"{len({path.name for path in subdirectories})}. {remedy}"
    )


def _validate_category_level(directory: Path, paths_by_category: dict[str, list[Path]]) -> None:
    """Raise `CogsimError` if the top-level subdirectories may be splits, and not categories."""
    depth = len(directory.parts) + 1
    inner_names: dict[str, set[str]] = {}
    for name, paths in paths_by_category.items():
        nested_names = [parts[depth] for path in paths if len(parts := path.parts) > depth + 1]
        if 2 * len(nested_names) > len(paths):
            inner_names[name] = set(nested_names)
    inner_counts = Counter(inner.casefold() for names in inner_names.values() for inner in names)
    has_inner_categories = len(inner_counts) > 1 and not all(map(_SPLIT_NAME.search, inner_counts))
    shared_names = sorted(name for name, count in inner_counts.items() if count > 1)
    split_names = [name for name in paths_by_category if _SPLIT_NAME.search(name)]
    nested_splits = [name for name in split_names if len(inner_names.get(name, ())) > 1]

    if has_inner_categories and shared_names:
        cause = (
            f"{format_truncated_list(list(inner_names))} hold the same subdirectories "
            f"({format_truncated_list(shared_names)})"
        )
    elif len(split_names) > 1 or (has_inner_categories and nested_splits):
        cause = (
            f"{format_truncated_list(split_names)} may name splits of the data, and not categories"
        )
    else:
        return
    remedy = f"To give other categories, {TABLE_ADVICE}"
    if has_inner_categories:
        largest_name = max(
            inner_names, key=lambda name: (len(inner_names[name]), len(paths_by_category[name]))
        )
        remedy = (
            f"If the inner subdirectories are the categories, read {directory / largest_name} "
            f"alone, or give {format_keyword('category_depth', 2)} to pool them"
        )
    raise CogsimError(
        f"{directory}: {cause}. {remedy}. If {format_truncated_list(list(paths_by_category))} are "
        f"the categories, give {format_keyword('category_depth', 1)}"
    )


def _list_visible_entries(directory: Path) -> list[Path]:
    """Return a directory's entries without hidden and system files, sorted by name."""
    try:
        entries = sorted(directory.iterdir(), key=lambda entry: entry.name)
    except OSError as error:
        raise CogsimError(f"{directory}: cannot read: {error.strerror or error}") from None
    return [
        entry
        for entry in entries
        if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_NAMES
    ]


def _walk_files(directory: Path) -> Iterator[Path]:
    """Yield the files at any depth. Links to directories may form a cycle, and are not followed."""
    for entry in _list_visible_entries(directory):
        if entry.is_dir() and not entry.is_symlink():
            yield from _walk_files(entry)
        else:
            yield entry
