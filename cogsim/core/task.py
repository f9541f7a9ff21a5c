"""A task: training patterns, their input space and their output coding."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.components import (
    PrincipalComponents,
    fit_principal_components,
    needs_principal_components,
)
from cogsim.core.errors import CogsimError
from cogsim.core.prior import Prior
from cogsim.core.prior.familiarity import fit_familiarity_prior
from cogsim.core.prior.images import fit_image_prior
from cogsim.core.seeds import build_rng
from cogsim.core.space import InputSpace
from cogsim.images.limits import DEFAULT_SIDE
from cogsim.tables.arrays import append_target_columns, convert_to_table
from cogsim.tables.declarations import ColumnDeclarations, Levels, Names, Ranges, Steps
from cogsim.tables.files import read_table_file
from cogsim.tables.reading import TaskData, parse_table
from cogsim.tables.summary import TableMetadata

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """A set of training patterns, with their input space and output coding.

    Parameters
    ----------
    name : str
        The task's name in messages, tables and reports.
    inputs : ndarray of shape (patterns, columns)
        The stimuli, in the task's units.
    targets : ndarray of shape (patterns, outputs)
        The target outputs, in a network's units.
    space : InputSpace
        The columns, and the valid values of each.
    coding : Coding
        The mapping between outputs and categories or real values.
    rule : callable, optional
        The true rule, if there is one: from rows to the indices of their categories.
    familiar : bool
        Whether generators use a familiarity prior, rather than a flat one.
    learner : mapping
        This task's default settings for `grow`. The caller's settings take precedence.
    environment : callable, optional
        `environment(task, rng)` samples each pattern's presentation count for one subject, in the
        form that `grow` takes. By default, each pattern is presented once an epoch.
    reading : Reading, optional
        The rows and columns that were omitted, if the task was read from a table.

    Examples
    --------
    >>> task = Task.from_arrays([[1.0, 20], [2.0, 25], [8.0, 21]], ["small", "small", "large"])
    >>> task.categories
    ('large', 'small')
    """

    name: str
    inputs: np.ndarray
    targets: np.ndarray
    space: InputSpace
    coding: Coding
    rule: Callable[[np.ndarray], np.ndarray] | None = None
    familiar: bool = False
    learner: Mapping[str, Any] = field(default_factory=dict)
    environment: Callable[[Task, np.random.Generator], np.ndarray] | None = None
    reading: TableMetadata | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", self.space.to_numeric(self.inputs).copy())
        object.__setattr__(self, "targets", np.array(self.targets, np.float32))
        if self.targets.shape != (len(self.inputs), self.coding.output_count):
            raise CogsimError(
                f"{len(self.inputs)} patterns with {self.coding.output_count} output(s) do not "
                f"match targets of shape {self.targets.shape}"
            )
        if not np.isfinite(self.targets).all():
            row = np.argwhere(~np.isfinite(self.targets))[0, 0]
            raise CogsimError(f"targets: row {row} is not a finite number")
        if self.environment is not None and not callable(self.environment):
            raise CogsimError(
                "environment: a task takes a function, draw(task, rng). For fixed counts, use "
                "grow(task, environment=counts)"
            )
        self.inputs.flags.writeable = self.targets.flags.writeable = False

    @classmethod
    def from_rule(
        cls,
        name: str,
        inputs: np.ndarray,
        space: InputSpace,
        coding: Coding,
        rule: Callable[[np.ndarray], np.ndarray],
        **fields: Any,
    ) -> Task:
        """Build a task whose patterns are labelled by `rule`.

        Parameters
        ----------
        name : str
            The task's name.
        inputs : ndarray of shape (patterns, columns)
            The stimuli, in the task's units.
        space : InputSpace
            The columns, and the valid values of each.
        coding : Coding
            The categories and their codes.
        rule : callable
            Maps rows of shape (patterns, columns) to category indices of shape (patterns,).
        **fields
            Any other parameters of `Task`.

        Returns
        -------
        Task

        Examples
        --------
        >>> def above_zero(X):
        ...     return (X[:, 0] > 0).astype(int)
        >>> space, coding = InputSpace.box(-1, 1, 1), Coding.of(["low", "high"])
        >>> Task.from_rule("sign", np.array([[-1], [1]]), space, coding, above_zero).labels.tolist()
        ['low', 'high']
        """
        return cls(name, inputs, coding.vectors[rule(inputs)], space, coding, rule, **fields)

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        *,
        columns: Names | None = None,
        ignore: Names = (),
        categorical: Names = (),
        missing: Iterable[Any] = (),
        ranges: Ranges | None = None,
        steps: Steps | None = None,
        levels: Levels | None = None,
        real: bool = False,
        decimal: str | None = None,
        name: str = "arrays",
    ) -> Task:
        """Build a task from the rows `X` and their labels `y`, with the rules of `from_table`.

        Parameters
        ----------
        X : DataFrame, or array-like of shape (rows, columns)
            An array's columns are named x1, x2, ..., and none is treated as an identifier.
        y : array-like of shape (rows,), or (rows, outputs) if `real`
            Each row's category, or its real-valued targets.
        columns : list of str, optional
            The input columns. By default, all but identifiers.
        ignore : list of str
            Columns to omit.
        categorical : list of str
            Columns whose cells name levels, even if they look like numbers.
        missing : list of numbers or str
            Missing-value codes for any column, such as [-99].
        ranges : dict of str to (low, high), optional
            By column, the range of valid values, in the units of `X`.
        steps : dict of str to float, optional
            By column, the distance between valid values, counted from the lowest.
        levels : dict of str to list, optional
            By column, all its levels in order.
        real : bool
            Whether `y` holds real values.
        decimal : {".", ","}, optional
            The decimal mark of numbers that are stored as text.
        name : str, default "arrays"
            The task's name.

        Returns
        -------
        Task

        Examples
        --------
        >>> Task.from_arrays([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
        <Task 'arrays': 4 patterns, 2 inputs, categories (0, 1)>
        """
        inputs = convert_to_table(X, "X")
        table = replace(append_target_columns(inputs, y, real), source_name="X and y")
        if columns is None and not hasattr(X, "columns"):
            columns = inputs.column_names
        declarations = ColumnDeclarations.from_keywords(
            table, columns, ignore, categorical, missing, ranges, steps, levels, decimal
        )
        label_indices = list(range(len(inputs.column_names), len(table.column_names)))
        return cls._from_contents(name, parse_table(table, label_indices, real, declarations))

    @classmethod
    def from_table(
        cls,
        table: "str | os.PathLike[str] | pd.DataFrame",
        label: str,
        *,
        columns: Names | None = None,
        ignore: Names = (),
        categorical: Names = (),
        missing: Iterable[Any] = (),
        ranges: Ranges | None = None,
        steps: Steps | None = None,
        levels: Levels | None = None,
        real: bool = False,
        sheet: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8-sig",
        name: str | None = None,
    ) -> Task:
        """Read a task from `table`, which has a row for each stimulus.

        Rows with a missing cell are omitted, if they are at most a tenth of the table. Each such
        decision is reported in a `cogsim.tables.TableWarning`.

        Parameters
        ----------
        table : path or DataFrame
            A CSV, TSV or xlsx file.
        label : str
            The column of categories or, if `real`, of real-valued targets.
        columns : list of str, optional
            The inputs. By default, all the other columns but identifiers.
        ignore : list of str
            Columns to omit.
        categorical : list of str
            Columns whose cells name levels, even if they look like numbers.
        missing : list of numbers or str
            Missing-value codes for any column, such as [-99].
        ranges : dict of str to (low, high), optional
            By column, the range of valid values, in the table's units.
        steps : dict of str to float, optional
            By column, the distance between valid values, counted from the lowest.
        levels : dict of str to list, optional
            By column, all its levels in order.
        real : bool
            Whether the label holds real values.
        sheet : str, optional
            A workbook's sheet. Like the next two, it is needed only if an error requests it.
        decimal : {".", ","}, optional
            The decimal mark.
        encoding : str, default "utf-8-sig"
            A text file's encoding.
        name : str, optional
            The task's name. By default, the file's.

        Returns
        -------
        Task

        Examples
        --------
        >>> import pandas as pd
        >>> birds = pd.DataFrame(
        ...     {"grams": [18, 90, 21], "red": ["yes", "no", "no"], "bird": ["tit", "jay", "tit"]}
        ... )
        >>> Task.from_table(birds, label="bird", name="birds")
        <Task 'birds': 3 patterns, 2 inputs, categories ('jay', 'tit')>
        """
        if isinstance(table, str | os.PathLike):
            categorical = [categorical] if isinstance(categorical, str) else list(categorical)
            verbatim = bool(categorical or levels or decimal == ",")
            cells = read_table_file(Path(table).expanduser(), str(label), sheet, encoding, verbatim)
            name = name or Path(table).stem
        elif hasattr(table, "columns"):
            cells = convert_to_table(table, "the table")
        else:
            raise CogsimError(f"a table is a path or a DataFrame, not a {type(table).__name__}")
        declarations = ColumnDeclarations.from_keywords(
            cells, columns, ignore, categorical, missing, ranges, steps, levels, decimal
        )
        contents = parse_table(cells, cells.find_columns(str(label)), real, declarations)
        return cls._from_contents(name or "table", contents)

    @classmethod
    def from_images(
        cls,
        images: Any,
        label: Any = None,
        *,
        size: int = DEFAULT_SIDE,
        mixed_sizes: str | None = None,
        intensity_range: Sequence[float] | None = None,
        background: int | str | None = None,
        category_depth: int | None = None,
        file_column: str | None = None,
        sheet: str | None = None,
        encoding: str = "utf-8-sig",
        name: str | None = None,
    ) -> Task:
        """Read a task from grey or colour `images`, with an input for each pixel and channel.

        Parameters
        ----------
        images : path, DataFrame, array or list
            A directory with a subdirectory for each category; a table with a column of file names,
            relative to the table's directory; an array of shape (images, height, width) or
            (images, height, width, channels); or a list of arrays, Pillow images or paths.
        label : str, or array-like of shape (images,)
            A table's column of categories, or else each image's category. A directory needs none.
        size : int, default 64
            Images are reduced to at most this many pixels a side, and keep their aspect ratio.
        mixed_sizes : {"pad", "rescale"}, optional
            "pad" keeps relative sizes, and "rescale" fits each image to the median size. By
            default images are rescaled, and it is an error if size predicts the category.
        intensity_range : (black, white), optional
            The stored values of black and white. By default, inferred from the whole set.
        background : int or str, optional
            A grey level from 0 to 255, or a CSS colour, for transparent pixels and margins. By
            default, one that erases no image.
        category_depth : int, optional
            The level of subdirectories that names the categories: 2 for `train/cat/1.png`.
        file_column : str, optional
            A table's column of file names. It is needed only if several columns name images.
        sheet : str, optional
            The sheet, if `images` is a workbook.
        encoding : str, default "utf-8-sig"
            The text encoding, if `images` is a CSV or TSV file.
        name : str, optional
            The task's name. By default, the directory's or the table's.

        Returns
        -------
        Task
            Its `space.picture_shape` is (height, width), or (height, width, 3) for colour.

        Examples
        --------
        >>> bars = np.array([[[1, 1], [0, 0]], [[1, 0], [1, 0]]])
        >>> Task.from_images(bars, ["lying", "standing"]).space.picture_shape
        (2, 2)
        """
        # Imported here so that reading a table does not load Pillow.
        from cogsim.images.options import parse_image_options
        from cogsim.images.reading import list_images, read_images

        if name is None and isinstance(images, str | os.PathLike):
            name = Path(images).expanduser().resolve().stem
        options = parse_image_options(size, mixed_sizes, intensity_range, background)
        listing = list_images(images, label, file_column, category_depth, sheet, encoding)
        return cls._from_contents(name or "images", read_images(images, listing, options))

    @classmethod
    def _from_contents(cls, name: str, contents: TaskData) -> Task:
        return cls(name, familiar=True, learner={"stop": "auto"}, **contents._asdict())

    @property
    def categories(self) -> tuple[Any, ...]:
        """The categories' names. There are none if the targets are real values."""
        return self.coding.categories

    @cached_property
    def answers(self) -> np.ndarray:
        """The index of each pattern's category, of shape (patterns,)."""
        return self.coding.evidence(self.targets).argmax(axis=1)

    @property
    def labels(self) -> np.ndarray:
        """Each pattern's category, or its real values."""
        if self.categories:
            return self.coding.get_category_names(self.answers)
        return self.coding.decode(self.targets)

    @cached_property
    def encoded(self) -> np.ndarray:
        """The encoded inputs, of shape (patterns, space.width)."""
        return self.space.encode(self.inputs)

    @cached_property
    def prior(self) -> Prior | None:
        """The familiarity prior, fitted to the inputs, or None if the prior is flat."""
        if not self.familiar:
            return None
        if self.space.picture_shape:
            return fit_image_prior(self.space, self.encoded, self.component_scores)
        return fit_familiarity_prior(self.space, self.encoded)

    @cached_property
    def components(self) -> PrincipalComponents | None:
        """The principal components, if the inputs are images large enough to need them."""
        return (
            fit_principal_components(self.encoded)
            if needs_principal_components(self.space)
            else None
        )

    @cached_property
    def component_scores(self) -> np.ndarray:
        """The patterns' scores on the principal components, or `encoded` if there are none."""
        return self.components.compute_scores(self.encoded) if self.components else self.encoded

    def exposure(self, seed: int) -> np.ndarray | None:
        """Sample one subject's presentation counts from the task's `environment`.

        Parameters
        ----------
        seed : int
            The seed that the subject is grown from.

        Returns
        -------
        ndarray or None
            Each pattern's presentation count, or None if the task has no `environment`.
        """
        if self.environment is None:
            return None
        counts = self.environment(self, build_rng(seed, "environment"))
        if counts is None:  # None means no environment, which would train the control condition.
            raise CogsimError(f"environment: the function of task {self.name!r} returned no counts")
        return counts

    def subset(self, rows: Any) -> Task:
        """Return a copy of the task with only the patterns that `rows` selects.

        Parameters
        ----------
        rows : slice, array of indices, or Boolean mask of shape (patterns,)
            The patterns to retain.

        Returns
        -------
        Task

        Examples
        --------
        >>> Task.from_arrays([[1], [2], [4]], ["a", "b", "b"]).subset([0, 2]).labels.tolist()
        ['a', 'b']
        """
        return replace(self, inputs=self.inputs[rows], targets=self.targets[rows])

    def __repr__(self) -> str:
        outputs_text = f"categories {self.categories}" if self.categories else "real-valued targets"
        size_text = f"{len(self.inputs)} patterns, {len(self.space)} inputs"
        return f"<Task {self.name!r}: {size_text}, {outputs_text}>"
