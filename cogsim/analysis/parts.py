"""The parts of a report. All of their text is plain text, escaped when it is written."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from cogsim.core.errors import CogsimError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure as Canvas

# Journal widths in inches: 89 mm and 183 mm.
COLUMN = 3.5
PAGE = 7.2


@dataclass(frozen=True, eq=False)
class Figure:
    """A figure that is yet to be drawn.

    Parameters
    ----------
    name : str
        The name of its files.
    caption : str
        Plain text, printed below it.
    draw : callable
        ``draw(canvas)`` fills an empty matplotlib Figure. It may run in another process, so it
        should hold on to summaries, and not to a run's results.
    data : DataFrame
        The numbers that it shows, which are saved beside it.
    size : tuple of float, default (PAGE, 2.6)
        Its width and height, in inches.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"x": [0, 1], "y": [1, 0]})
    >>> Figure("fall", "It falls.", lambda canvas: canvas.subplots().plot(data.y), data).size
    (7.2, 2.6)
    """

    name: str
    caption: str
    draw: "Callable[[Canvas], object]"
    data: "pd.DataFrame"
    size: tuple[float, float] = (PAGE, 2.6)


@dataclass(frozen=True, eq=False)
class Animation:
    """A GIF that is yet to be drawn. Its last frame is also saved as a still, for print.

    Parameters
    ----------
    name : str
        The name of its files.
    caption : str
        Plain text, printed below it.
    draw : callable
        ``draw(canvas, frame)`` fills an empty matplotlib Figure.
    data : DataFrame
        The numbers that it shows, which are saved beside it.
    size : tuple of float, default (COLUMN, COLUMN)
        Its width and height, in inches.
    frames : sequence
        The value that is passed to `draw` for each frame.
    seconds_per_frame : float, default 0.5
        The duration of each frame except the last, which lasts four times as long.

    Examples
    --------
    >>> import pandas as pd
    >>> draw = lambda canvas, stage: canvas.suptitle(f"Stage {stage}")
    >>> Animation("growth", "It grows.", draw, pd.DataFrame(), frames=range(3)).still.name
    'growth'
    """

    name: str
    caption: str
    draw: "Callable[[Canvas, Any], object]"
    data: "pd.DataFrame"
    size: tuple[float, float] = (COLUMN, COLUMN)
    _: KW_ONLY
    frames: Sequence[Any]
    seconds_per_frame: float = 0.5

    def frame(self, frame: Any) -> Figure:
        """Return the figure for one `frame`.

        Parameters
        ----------
        frame : object
            One of `frames`.

        Returns
        -------
        Figure
        """
        return Figure(
            self.name, self.caption, lambda canvas: self.draw(canvas, frame), self.data, self.size
        )

    @property
    def still(self) -> Figure:
        """The last frame."""
        return self.frame(self.frames[-1])


@dataclass(frozen=True, eq=False)
class Table:
    """A table of a report.

    Parameters
    ----------
    name : str
        The name of its files.
    caption : str
        Plain text, printed above it.
    data : DataFrame
        It goes to CSV in full.
    shown : DataFrame, optional
        What the page and LaTeX print. By default, `data` rounded.
    folded : bool, default False
        Whether the page hides its rows until the reader clicks.

    Examples
    --------
    >>> import pandas as pd
    >>> Table("sizes", "Hidden units.", pd.DataFrame({"task": ["xor"], "units": [4.7]})).folded
    False
    """

    name: str
    caption: str
    data: "pd.DataFrame"
    shown: "pd.DataFrame | None" = None
    folded: bool = False


Block = str | Figure | Animation | Table


class Section:
    """A heading over paragraphs, figures and tables.

    Parameters
    ----------
    title : str
        The heading.
    *blocks : str, Figure, Animation, Table or None
        Its content, in order. None and "" are left out.

    Examples
    --------
    >>> Section("Growth", "Every subject learnt.", None).blocks
    ['Every subject learnt.']
    """

    def __init__(self, title: str, *blocks: Block | None) -> None:
        for block in blocks:
            # Falsy blocks are skipped, such as the False of `enabled and figure`.
            if not isinstance(block, Block) and (hasattr(block, "shape") or block):
                raise CogsimError(
                    f"section {title!r} holds text, a Figure, an Animation or a Table, "
                    f"not a {type(block).__name__}"
                )
        self.title = title
        self.blocks = [block for block in blocks if block]


@dataclass(frozen=True, eq=False)
class Report:
    """Findings in plain sentences, then sections, then paragraphs of methods.

    Parameters
    ----------
    title : str
        The page's title.
    findings : sequence of str
        The sentences that open the page.
    sections : sequence of Section, optional
        The body of the page, in order.
    methods : sequence of str, optional
        Paragraphs, which also go to methods.txt.

    Examples
    --------
    >>> Report("Growth", ["Every subject learnt."], [Section("Size", "They are small.")]).figures
    []
    """

    title: str
    findings: Sequence[str]
    sections: Sequence[Section] = ()
    methods: Sequence[str] = ()

    def __post_init__(self) -> None:
        for field, item_type in (("findings", str), ("sections", Section), ("methods", str)):
            items = getattr(self, field)
            if isinstance(items, str) or not isinstance(items, Sequence):
                raise CogsimError(f"a Report's {field} must be a list, not {items!r:.60}")
            for item in items:
                if item is not None and not isinstance(item, item_type):
                    raise CogsimError(
                        f"each of a Report's {field} must be a {item_type.__name__}, "
                        f"not a {type(item).__name__}"
                    )

    @property
    def figures(self) -> list[Figure | Animation]:
        """Figures and animations, in the order of their numbers."""
        blocks = (block for section in self.sections for block in section.blocks)
        return [block for block in blocks if isinstance(block, Figure | Animation)]

    @property
    def tables(self) -> list[Table]:
        """Tables, in the order of their numbers."""
        blocks = (block for section in self.sections for block in section.blocks)
        return [block for block in blocks if isinstance(block, Table)]
