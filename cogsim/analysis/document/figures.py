"""Rendering a report's figures to the contents of image files."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing
from io import BytesIO
from typing import Any

from matplotlib import rcParams
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogFormatter, NullFormatter, StrMethodFormatter
from PIL import Image

from cogsim.analysis.parts import Animation, Figure
from cogsim.analysis.plots import fonts
from cogsim.analysis.plots.style import style
from cogsim.runtime.processes import WorkerPool

# Dates are omitted, so that the same run gives identical bytes.
_SAVE_OPTIONS_BY_FORMAT: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 2}},
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
}
_GIF_DPI = 130
# A report has too few figures to keep more processes busy.
_MAX_PROCESSES = 4
_FIGURES_PER_WORKER = 2

FileContents = dict[str, bytes]
"""The contents of files, by name or by suffix."""
type _Rendering = tuple[FileContents, set[str]]
"""A figure's files, and the characters in it that no installed font has."""


def draw(figure: Figure) -> Canvas:
    """Draw a report's figure, laid out and ready to edit or save.

    Parameters
    ----------
    figure : cogsim.analysis.Figure
        One of a report's `figures`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pandas as pd
    >>> figure = Figure("a", "A line.", lambda canvas: canvas.subplots().plot([0]), pd.DataFrame())
    >>> len(draw(figure).axes)
    1
    """
    canvas, missing_characters = _draw_with_fallback_fonts(figure)
    fonts.warn_about_missing_characters(missing_characters)
    return canvas


def _draw_with_fallback_fonts(figure: Figure) -> tuple[Canvas, set[str]]:
    """Return the drawn figure, and the characters that no installed font has."""
    canvas, missing_characters = _draw_with_font_families(figure, ())
    if missing_characters and (
        families := fonts.find_fallback_families(frozenset(missing_characters))
    ):
        return _draw_with_font_families(figure, families)
    return canvas, missing_characters


def _draw_with_font_families(
    figure: Figure, fallback_families: Sequence[str]
) -> tuple[Canvas, set[str]]:
    with style(), fonts.record_missing_characters() as missing_characters:
        rcParams["font.family"] = [*rcParams["font.family"], *fallback_families]
        canvas = Canvas(figsize=figure.size, dpi=300, layout="constrained")
        FigureCanvasAgg(canvas)
        figure.draw(canvas)
        for axis in (axis for ax in canvas.axes for axis in (ax.xaxis, ax.yaxis)):
            # Logarithmic axes emit TeX labels, which the style would print literally.
            if isinstance(axis.get_major_formatter(), LogFormatter):
                axis.set_major_formatter(StrMethodFormatter("{x:g}"))
                axis.set_minor_formatter(NullFormatter())
        if canvas.axes and (engine := canvas.get_layout_engine()):
            engine.execute(canvas)
        # With no engine left, saving does not lay the figure out again.
        canvas.set_layout_engine(None)
    return canvas, missing_characters


def render_figures(figures: Sequence[Figure | Animation], jobs: int) -> list[FileContents]:
    """Return each figure's file contents by suffix, using up to `jobs` processes in total."""
    process_count = min(jobs, len(figures), _MAX_PROCESSES)
    renderings = (
        _render_figures_in_processes(figures, process_count)
        if process_count > 1
        else list(map(_render_figure_files, figures))
    )
    fonts.warn_about_missing_characters(
        set().union(*(missing_characters for _, missing_characters in renderings))
    )
    return [files for files, _ in renderings]


def _render_figures_in_processes(
    figures: Sequence[Figure | Animation], process_count: int
) -> list[_Rendering]:
    pending_figures = deque(figures)
    renderings: dict[Figure | Animation, _Rendering] = {}
    futures: dict[Figure | Animation, Future[_Rendering]] = {}
    with closing(WorkerPool(process_count - 1)) as pool:
        # This process has already imported matplotlib, so it renders too. Workers are slow to
        # start, so their queue is limited to `_FIGURES_PER_WORKER` each.
        while pending_figures:
            local_figure = pending_figures.popleft()
            running_count = sum(not future.done() for future in futures.values())
            for _ in range(
                min(_FIGURES_PER_WORKER * (process_count - 1) - running_count, len(pending_figures))
            ):
                figure = pending_figures.pop()
                futures[figure] = pool.submit(_render_figure_files, figure)
            renderings[local_figure] = _render_figure_files(local_figure)
        for figure, future in futures.items():
            # Retry a worker's failure in this process, where an error has its full traceback.
            renderings[figure] = (
                _render_figure_files(figure) if future.exception() else future.result()
            )
    return [renderings[figure] for figure in figures]


def _render_figure_files(figure: Figure | Animation) -> _Rendering:
    if isinstance(figure, Animation):
        files, missing_characters = _render_figure_files(figure.still)
        return files | {"gif": _encode_gif(figure)}, missing_characters
    canvas, missing_characters = _draw_with_fallback_fonts(figure)
    files = {
        suffix: _encode_canvas(canvas, suffix, **options)
        for suffix, options in _SAVE_OPTIONS_BY_FORMAT.items()
    }
    return files, missing_characters


def _encode_canvas(canvas: Canvas, file_format: str, **save_options: Any) -> bytes:
    with style(), fonts.record_missing_characters(), BytesIO() as file:
        canvas.savefig(file, format=file_format, **save_options)
        return file.getvalue()


def _encode_gif(animation: Animation) -> bytes:
    canvases = (_draw_with_fallback_fonts(animation.frame(frame))[0] for frame in animation.frames)
    png_frames = (
        _encode_canvas(canvas, "png", dpi=_GIF_DPI, **_SAVE_OPTIONS_BY_FORMAT["png"])
        for canvas in canvases
    )
    first_image, *other_images = (
        Image.open(BytesIO(png_bytes)).convert("RGB") for png_bytes in png_frames
    )
    frame_duration_ms = round(1000 * animation.seconds_per_frame)
    durations_ms = [frame_duration_ms] * len(other_images) + [4 * frame_duration_ms]
    with BytesIO() as file:
        first_image.save(
            file, "gif", save_all=True, append_images=other_images, duration=durations_ms, loop=0
        )
        return file.getvalue()
