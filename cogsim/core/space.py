"""The input space: a task's columns, and their encoding as a model's inputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from cogsim.core.batches import iter_row_slices
from cogsim.core.errors import CogsimError, find_name_index

if TYPE_CHECKING:
    import pandas as pd

BATCH_ELEMENT_COUNT = 2**15
"""The approximate number of elements that are encoded or decoded at once."""


@dataclass(frozen=True)
class Column:
    """One feature, in the task's units. Its encoded value is (value - shift) / scale.

    In a numeric array, a column with `levels` holds each level's index. A column with more than two
    levels is one-hot encoded.
    """

    name: str
    low: float
    high: float
    whole: bool = False
    levels: tuple[Any, ...] = ()
    shift: float = 0.0
    scale: float = 1.0
    step: float = 0.0
    """If set, the only valid values are low, low + step, ..."""
    precision: float = 0.0
    """If set, the table's values are low, low + precision, ... Examples are rounded in the same
    way, but any value is a valid input."""
    values: tuple[float, ...] = ()
    """If set, the table's few distinct values, sorted. Its familiarity prior samples no others."""
    pixel: tuple[int, ...] = ()
    """In an image, the input's row and column, and then its channel if the image is in colour."""

    @property
    def value_spacing(self) -> float:
        """The distance between valid values, or 0 if the column is continuous."""
        return self.step or float(self.whole or bool(self.levels))

    @property
    def is_discrete(self) -> bool:
        return self.value_spacing > 0

    @property
    def width(self) -> int:
        """The number of encoded inputs for this column."""
        return len(self.levels) if len(self.levels) > 2 else 1

    def to_numeric(self, value: Any) -> float:
        """Convert `value` to a number, or to its index if it is the name of a level."""
        if self.levels:
            return find_name_index(f"level of {self.name!r}:", value, self.levels)
        try:
            return float(value)
        except TypeError, ValueError:
            raise CogsimError(f"column {self.name!r}: {value!r} is not a number") from None


@dataclass(frozen=True)
class PreprocessedColumn(Column):
    """The first pixel of an image space, with the preprocessing that a fragment must repeat.

    It is stored wherever columns are. A set that needs none of these fields has a plain `Column`,
    so its serialized form, which identifies a task in a run, does not include them.
    """

    intensity_ranges: tuple[tuple[str, float, float], ...] = ()
    """The name of each dtype in the source images, and its values of black and white."""
    background: tuple[float, ...] = ()
    """Red, green and blue from 0 to 255, if translucent pixels or padding show them."""
    pad_factor: float = 0.0
    """The scale factor of every image if the set was padded, and otherwise 0."""

    def __post_init__(self) -> None:
        # JSON deserialises tuples as lists.
        ranges = tuple((name, black, white) for name, black, white in self.intensity_ranges)
        object.__setattr__(self, "intensity_ranges", ranges)
        object.__setattr__(self, "background", tuple(self.background))


@dataclass(frozen=True)
class InputSpace:
    """A box of columns. *Encoded* rows are in a model's units, and all others in the task's."""

    columns: tuple[Column, ...]

    @classmethod
    def box(cls, low: float, high: float, inputs: int, whole: bool = False) -> InputSpace:
        """Build a hypercube of unscaled columns, named x1, x2, ...

        Parameters
        ----------
        low : float
            The minimum of every column.
        high : float
            The maximum of every column.
        inputs : int
            The number of columns.
        whole : bool, default False
            Whether only integers are valid.
        """
        return cls(tuple(Column(f"x{i + 1}", low, high, whole) for i in range(inputs)))

    @classmethod
    def from_json(cls, columns: list[dict[str, Any]]) -> InputSpace:
        """Build a space from `columns`, the result of `dataclasses.asdict` on each column."""
        parsed_columns = (
            (PreprocessedColumn if "pad_factor" in fields else Column)(**fields)
            for fields in columns
        )
        space = cls(
            tuple(
                replace(c, levels=tuple(c.levels), values=tuple(c.values), pixel=tuple(c.pixel))
                for c in parsed_columns
            )
        )
        is_finite = np.isfinite([space.low, space.high, space.shift, space.scale]).all()
        if not (is_finite and (space.low <= space.high).all() and (space.scale > 0).all()):
            raise ValueError("its input space has an impossible range")
        return space

    def __hash__(self) -> int:
        # Caches hash a space on every call, and an image has thousands of columns.
        return hash((len(self), self.columns[:1]))

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def picture_shape(self) -> tuple[int, ...] | None:
        """(height, width), or (height, width, 3) for colour, if the columns are a full image."""
        shape = tuple(index + 1 for index in self.columns[-1].pixel)
        return shape if shape and prod(shape) == len(self) else None

    @property
    def dtype(self) -> type[np.floating]:
        """The dtype of rows in the task's units: float32 for images, to save memory."""
        return np.float32 if self.picture_shape else np.float64

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def low(self) -> np.ndarray:
        return np.array([column.low for column in self.columns], float)

    @cached_property
    def high(self) -> np.ndarray:
        return np.array([column.high for column in self.columns], float)

    @cached_property
    def shift(self) -> np.ndarray:
        return np.array([column.shift for column in self.columns], float)

    @cached_property
    def scale(self) -> np.ndarray:
        return np.array([column.scale for column in self.columns], float)

    @cached_property
    def value_spacing(self) -> np.ndarray:
        return np.array([column.value_spacing for column in self.columns], float)

    @cached_property
    def discrete_mask(self) -> np.ndarray:
        return self.value_spacing > 0

    @cached_property
    def encoded_offsets(self) -> np.ndarray:
        """The index of each column's first encoded input, followed by the encoded input count."""
        return np.cumsum([0, *(column.width for column in self.columns)])

    @cached_property
    def precision(self) -> np.ndarray:
        return np.array([column.precision for column in self.columns], float)

    @cached_property
    def source_column_indices(self) -> np.ndarray:
        """The index of the column that each encoded input comes from."""
        return np.repeat(np.arange(len(self)), np.diff(self.encoded_offsets))

    @cached_property
    def encoded_low(self) -> np.ndarray:
        """Each encoded input's minimum."""
        return self._encode_bound(self.low, one_hot_value=0)

    @cached_property
    def encoded_high(self) -> np.ndarray:
        """Each encoded input's maximum."""
        return self._encode_bound(self.high, one_hot_value=1)

    def _encode_bound(self, bound: np.ndarray, one_hot_value: int) -> np.ndarray:
        scaled = (bound - self.shift) / self.scale
        one_hot_mask = np.diff(self.encoded_offsets) > 1
        return np.where(one_hot_mask, one_hot_value, scaled)[self.source_column_indices]

    @cached_property
    def width(self) -> int:
        """The number of encoded inputs."""
        return int(self.encoded_offsets[-1])

    @cached_property
    def is_unscaled(self) -> bool:
        """Whether the encoding is the identity."""
        return all((c.shift, c.scale, c.width) == (0, 1, 1) for c in self.columns)

    @cached_property
    def one_hot_slices(self) -> list[tuple[int, slice]]:
        """The index of each one-hot encoded column, and its slice of the encoded inputs."""
        return [
            (
                column_index,
                slice(self.encoded_offsets[column_index], self.encoded_offsets[column_index + 1]),
            )
            for column_index, column in enumerate(self.columns)
            if column.width > 1
        ]

    def to_numeric(self, X: Any) -> np.ndarray:
        """Validate `X` and convert it to a numeric array of shape (rows, columns).

        `X` is an array, images, or a DataFrame whose columns are matched by name.
        """
        if hasattr(X, "columns"):
            X = np.column_stack([self._read_frame_column(X, column) for column in self.columns])
        try:
            X = np.atleast_2d(np.asarray(X, self.dtype))
        except (TypeError, ValueError) as error:
            raise CogsimError(f"the inputs are not rows of numbers: {error}") from None
        if self.picture_shape in (X.shape, X.shape[1:]):
            X = X.reshape(-1, len(self))
        if X.ndim != 2 or X.shape[1] != len(self):
            raise CogsimError(f"expected rows of {len(self)} inputs, not an array of {X.shape}")
        if not np.isfinite(X).all():
            self._raise_invalid_cell(X, ~np.isfinite(X), "is not a finite number")
        if (categorical_mask := np.array([bool(column.levels) for column in self.columns])).any():
            invalid_mask = categorical_mask & ((X < 0) | (self.high < X) | (np.rint(X) != X))
            if invalid_mask.any():
                self._raise_invalid_cell(X, invalid_mask, "is not the index of a level")
        return X

    def _raise_invalid_cell(self, X: np.ndarray, invalid_mask: np.ndarray, cause: str) -> None:
        row, column_index = np.argwhere(invalid_mask)[0]
        value = "NaN" if np.isnan(X[row, column_index]) else X[row, column_index]
        raise CogsimError(
            f"inputs: row {row}, column {self.names[column_index]!r}: {value} {cause}"
        )

    @staticmethod
    def _read_frame_column(frame: pd.DataFrame, column: Column) -> np.ndarray:
        values = frame.iloc[:, find_name_index("column", column.name, frame.columns)]
        if not column.levels and values.dtype.kind in "biuf":
            return values.to_numpy(float, na_value=np.nan)
        inverse_indices, distinct_values = values.factorize(use_na_sentinel=False)
        numbers = np.array([column.to_numeric(value) for value in distinct_values], float)
        return numbers[inverse_indices]

    def encode(self, X: np.ndarray) -> np.ndarray:
        """Encode the numeric rows `X`: shift and scale in float64, then convert to float32."""
        if self.is_unscaled:
            return np.asarray(X, np.float32)
        if self.picture_shape:
            scaled = np.subtract(X, self.shift, dtype=np.float32)
            return np.divide(scaled, self.scale, out=scaled, dtype=np.float32)
        X = np.asarray(X)
        scaled = np.empty_like(X, np.float32)
        for rows, out in zip(_split_into_batches(X), _split_into_batches(scaled), strict=True):
            out[:] = (rows - self.shift) / self.scale
        if not self.one_hot_slices:
            return scaled
        encoded = np.repeat(scaled, np.diff(self.encoded_offsets), axis=-1)
        for column_index, span in self.one_hot_slices:
            encoded[..., span] = X[..., column_index, None] == np.arange(span.stop - span.start)
        return encoded

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Convert `encoded` to the nearest valid rows, in the task's units."""
        if self.picture_shape:
            X = np.multiply(encoded, self.scale, dtype=np.float32)
            X += self.shift.astype(np.float32)
            # With arrays for its bounds, `clip` takes several times as long.
            np.maximum(X, self.low.astype(np.float32), out=X)
            return np.minimum(X, self.high.astype(np.float32), out=X)
        X = (
            encoded[..., self.encoded_offsets[:-1]] if self.one_hot_slices else encoded
        ) * self.scale
        X += self.shift
        for column_index, span in self.one_hot_slices:
            X[..., column_index] = encoded[..., span].argmax(axis=-1)
        for rows in _split_into_batches(X):
            self._round_to_valid_values(rows)
        return X

    def _round_to_valid_values(self, X: np.ndarray) -> None:
        self._restore_decimal_values(X)
        if self.discrete_mask.any():
            value_spacing = np.where(self.discrete_mask, self.value_spacing, 1)
            rounded = np.rint((X - self.low) / value_spacing) * value_spacing + self.low
            # Use the exact upper bound, which has no accumulated rounding error.
            np.copyto(rounded, self.high, where=rounded > self.high - value_spacing / 2)
            np.copyto(X, rounded, where=self.discrete_mask)
        np.clip(X, self.low, self.high, out=X)

    def _restore_decimal_values(self, X: np.ndarray) -> None:
        """Undo, in place, the float32 rounding error of table values such as 5.1 or 0."""
        if self.is_unscaled and not self.precision.any():
            return
        precision_mask = self.precision > 0
        steps = np.rint((X - self.low) / np.where(precision_mask, self.precision, 1))
        decimal_values = (
            np.rint((self.low + steps * self.precision) * self._decimal_multipliers)
            / self._decimal_multipliers
            * precision_mask
        )
        for column_index, values in self._irregular_values:
            decimal_values[..., column_index] = values[
                np.searchsorted((values[1:] + values[:-1]) / 2, X[..., column_index])
            ]
        np.copyto(
            X,
            decimal_values,
            where=np.abs(decimal_values - X) < 1e-5 * self.scale + 2e-7 * np.abs(X - self.shift),
        )

    @cached_property
    def _decimal_multipliers(self) -> np.ndarray:
        """For each column, the power of ten that makes its table values integers."""
        return 10.0 ** np.array(
            [
                max(_count_decimal_places(c.low), _count_decimal_places(c.precision))
                if c.precision
                else 0
                for c in self.columns
            ]
        )

    @cached_property
    def _irregular_values(self) -> list[tuple[int, np.ndarray]]:
        columns = enumerate(self.columns)
        return [(index, np.array(c.values)) for index, c in columns if c.values and not c.precision]

    def to_frame(self, X: np.ndarray) -> "pd.DataFrame":
        """Convert the numeric rows `X` to a DataFrame with column names and level names."""
        import pandas as pd

        def restore_dtype(column: Column, values: np.ndarray) -> Any:
            if column.levels:
                return pd.Index(column.levels)[values.astype(int)]
            return values.astype(np.int64) if column.whole else values

        return pd.DataFrame({c.name: restore_dtype(c, X[:, i]) for i, c in enumerate(self.columns)})


def _split_into_batches(X: np.ndarray) -> list[np.ndarray]:
    """Return views of the rows of `X`, small enough that temporary arrays take little memory."""
    if X.size <= BATCH_ELEMENT_COUNT or X.ndim == 1:
        return [X]
    return [X[rows] for rows in iter_row_slices(len(X), X[0].size, BATCH_ELEMENT_COUNT)]


def _count_decimal_places(number: float) -> int:
    return len(np.format_float_positional(number, 12, fractional=False).partition(".")[2])
