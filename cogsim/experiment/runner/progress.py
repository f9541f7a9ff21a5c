"""Progress display for a batch: a bar on a terminal, or else one log line per minute."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

log = logging.getLogger("cogsim")


@contextmanager
def show_progress(completed_count: int, total_count: int) -> Iterator[Callable[[int], None]]:
    """Display progress, and yield a callback that takes the number of newly finished subjects."""
    console = Console(stderr=True)
    can_draw_bar = (
        find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal
    )
    columns = ("Subjects", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task_id = bar.add_task("", total=total_count, completed=completed_count)
    last_log_time = time.monotonic()

    def advance_progress(subject_count: int) -> None:
        nonlocal last_log_time
        bar.advance(task_id, subject_count)
        if not can_draw_bar and time.monotonic() - last_log_time > 60:
            last_log_time = time.monotonic()
            log.info("%s of %s subjects", f"{bar.tasks[0].completed:,}", f"{total_count:,}")

    if can_draw_bar:
        with bar:
            yield advance_progress
    else:
        yield advance_progress
