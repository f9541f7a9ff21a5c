"""The files of a set of images and their categories, as a table lists them."""

from pathlib import Path
from typing import NamedTuple

from cogsim.images.limits import validate_image_set_size
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.levels import parse_levels
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.table import ParsedVariable, RawTable

IMAGE_FORMATS = {
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
}
"""The file suffixes of each supported format, by Pillow's name for it."""
IMAGE_SUFFIXES = tuple(suffix for suffixes in IMAGE_FORMATS.values() for suffix in suffixes)


class ImageListing(NamedTuple):
    """The files of a set of images, and a table with a row for each."""

    paths: list[Path]
    table: RawTable
    categories: ParsedVariable
    """The table's column of categories."""


def list_table_images(
    table: RawTable, label_column: str, file_column: str | None, base_directory: Path
) -> ImageListing:
    """List the image files that `table` names, with their categories from `label_column`.

    `file_column` holds paths relative to `base_directory`. If it is None, the table must have
    exactly one column of image file names.
    """
    validate_image_set_size(table.source_name, len(table.row_labels))
    column_index = (
        _find_file_name_column(table)
        if file_column is None
        else table.find_columns(str(file_column))[0]
    )
    paths = []
    for row_index in range(len(table.row_labels)):
        file_name = str(table.cells[column_index][row_index])
        if not file_name:
            raise table.build_error("the file name is missing", column_index, row_index)
        # A table that was made on Windows separates directories with backslashes.
        paths.append(base_directory / Path(file_name.replace("\\", "/")).expanduser())
    return ImageListing(
        paths, table, parse_levels(table, table.find_columns(label_column)[0], ColumnDeclarations())
    )


def _find_file_name_column(table: RawTable) -> int:
    matching_indices = [
        column_index
        for column_index, cells in enumerate(table.cells)
        if cells.has_text
        and any(str(value).lower().endswith(IMAGE_SUFFIXES) for value in cells.values)
    ]
    if len(matching_indices) != 1:
        names = format_truncated_list(
            [repr(table.column_names[column_index]) for column_index in matching_indices]
        )
        cause = (
            f"the columns {names} all name images" if matching_indices else "no column names images"
        )
        raise table.build_error(f"{cause}; give the column of file names as `file_column`")
    return matching_indices[0]
