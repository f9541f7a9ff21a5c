"""Row batches that are small enough for the processor's cache."""

from collections.abc import Iterator


def iter_row_slices(row_count: int, row_length: int, max_element_count: int) -> Iterator[slice]:
    """Yield slices of at most `max_element_count` elements each, and of at least one row."""
    rows_per_slice = max(1, max_element_count // max(row_length, 1))
    return (slice(start, start + rows_per_slice) for start in range(0, row_count, rows_per_slice))
