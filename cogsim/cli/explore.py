"""The `explore` command, which writes an interactive page for one subject."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import cogsim
from cogsim.cli.options import SeedOption
from cogsim.cli.reading_options import READING_OPTIONS, read_task, with_reading_options
from cogsim.core.errors import CogsimError

if TYPE_CHECKING:
    from cogsim.core.task import Task

commands = typer.Typer()


@commands.command()
@with_reading_options
def explore(
    source: Annotated[
        str,
        Argument(
            metavar="TASK|TABLE|FOLDER",
            help="A task's name, such as two-spirals, or else a table or a folder of pictures.",
        ),
    ],
    out: Annotated[Path, Option(metavar="PAGE.html", help="Where to write the page.")],
    seed: SeedOption = 0,
    ages: Annotated[
        int | None,
        Option(metavar="N", help="Stops on the slider for age. [default: 8, or fewer if large]"),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file, if there is one.")] = False,
    **reading_options: Any,
) -> None:
    """Write an offline page on which a reader can lesion one subject at any age."""
    from cogsim.explorer.page import validate_page_path

    validate_page_path(out.expanduser(), force)  # Fail before the slow read.
    page_path = cogsim.explore(
        _resolve_task_source(source, reading_options), out, seed=seed, ages=ages, force=force
    )
    print(f"Saved {page_path} ({page_path.stat().st_size / 1e6:.1f} MB). Open it in a browser.")


def _resolve_task_source(source: str, reading_options: dict[str, Any]) -> Task | str:
    """Read `source` as a path, or return it as a task name. An existing path takes precedence."""
    path = Path(source)
    if path.exists() or path.suffix or path.name != source:
        return read_task(path, **reading_options)
    cogsim.tasks.TASKS.find(source)  # A mistyped name is reported before any misplaced option.
    for option in READING_OPTIONS:
        if reading_options[option.name] != option.default:
            option_name = option.name.replace("_", "-")
            raise CogsimError(
                f"--{option_name} is for a table or images, not for the task {source!r}"
            )
    return source
