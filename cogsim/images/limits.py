"""Limits on the number and size of images. Each is checked before an image is decoded."""

from cogsim.core.errors import CogsimError

DEFAULT_SIDE = 64
"""The default of `size`: the maximum side of a reduced image, in pixels."""
MAX_SIDE = 128
MAX_IMAGES = 100_000
MAX_TOTAL_PIXELS = 50_000_000
"""The limit on the pixel count of the whole set, after reduction."""
MAX_FILE_PIXELS = 64_000_000
"""The limit on the pixel count of one image, before reduction."""


def validate_image_set_size(source_name: str, image_count: int, pixels_per_image: int = 1) -> None:
    """Raise `CogsimError` if the set exceeds a limit. `pixels_per_image` is after reduction."""
    if image_count > MAX_IMAGES:
        raise CogsimError(f"{source_name}: too many images: the limit is {MAX_IMAGES:,}; use fewer")
    if image_count * pixels_per_image > MAX_TOTAL_PIXELS:
        raise CogsimError(
            f"{source_name}: too large: {image_count:,} images of {pixels_per_image:,} pixels, and "
            f"the limit is {MAX_TOTAL_PIXELS:,} pixels in all; give a smaller `size`"
        )
