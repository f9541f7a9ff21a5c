"""The `grow` command, which trains one network on a table or on images."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import cogsim
from cogsim.cli.options import SeedOption, print_table, validate_output_path
from cogsim.cli.reading_options import read_task, with_reading_options
from cogsim.core.errors import CogsimError
from cogsim.core.user_warnings import warn_at_caller

if TYPE_CHECKING:
    from cogsim.core.task import Task
    from cogsim.learner.subject import Subject

commands = typer.Typer()


@commands.command()
@with_reading_options
def grow(
    table: Annotated[
        Path,
        Argument(
            metavar="TABLE|FOLDER",
            help="A CSV, TSV or xlsx file, or a folder of pictures with a subfolder per category.",
        ),
    ],
    out: Annotated[Path, Option(metavar="NET.npz", help="Where to save the network.")],
    seed: SeedOption = 0,
    **reading_options: Any,
) -> None:
    """Grow one subject on a table or on pictures, and save its network."""
    _validate_network_output_path(out, table)
    task = read_task(table, **reading_options)
    subject = cogsim.grow(task, seed)
    subject.network.save(out)
    _print_task_summary(task)
    _print_preprocessing(task)
    _print_model_selection(subject)
    _print_training_summary(subject)
    print(f"Saved {out}")


def _validate_network_output_path(output_path: Path, source_path: Path) -> None:
    """Raise `CogsimError` unless `output_path` is new, empty or a previously saved network."""
    from cogsim.tables.files import WORKBOOK_SUFFIXES

    validate_output_path(output_path, source_path)
    if output_path.suffix.lower() in (".csv", ".tsv", ".txt", ".toml", *WORKBOOK_SUFFIXES):
        raise CogsimError(
            f"--out {output_path}: a network is saved as .npz, not as {output_path.suffix}"
        )
    if output_path.is_file() and output_path.stat().st_size:
        try:
            cogsim.load(output_path)
        except CogsimError:
            raise CogsimError(
                f"--out would overwrite {output_path}, which is not a saved network; "
                "choose another path"
            ) from None


def _print_task_summary(task: Task) -> None:
    """Print the row count, and the role and type of each column."""
    from cogsim.tables.summary import column_summary

    excluded_rows_suffix = (
        f"; {task.reading}" if task.reading and task.reading.rows_left_out else ""
    )
    heading = "Pictures" if task.space.picture_shape else "Rows"
    print(f"{heading}: {len(task.inputs):,}{excluded_rows_suffix}")
    print("Columns:")
    print_table([list(row.values()) for row in column_summary(task)], indent="  ")


def _print_preprocessing(task: Task) -> None:
    """Print the intensity ranges, the background and the padding that the task recorded."""
    from cogsim.core.space import PreprocessedColumn

    settings = task.space.columns[0]
    if not isinstance(settings, PreprocessedColumn):
        return
    for pixel_type, black, white in settings.intensity_ranges:
        print(f"Intensity of {pixel_type} images: black is {black:g}, white is {white:g}")
    if settings.background:
        print(f"Background: #{bytes(map(round, settings.background)).hex()}")
    if settings.pad_factor:
        print(f"Sizes: all scaled by {settings.pad_factor:.3g}, then padded")


def _print_model_selection(subject: Subject) -> None:
    """Print the cross-validated candidate settings, and mark the selected one."""
    candidates = subject.selection.summary() if subject.selection else []
    if not candidates:
        return
    print("Settings tried by cross-validation:")
    rows = [[_format_table_cell(value) for value in row.values()] for row in candidates]
    print_table([list(candidates[0]), *rows], indent="  ")


def _format_table_cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:.3g}"
    return "-" if value is None else str(value)


def _print_training_summary(subject: Subject) -> None:
    task, network = subject.task, subject.network
    print(f"Regime: {subject.regime}")
    print(f"Hidden units: {network.n_hidden}, after {subject.epochs:,} epochs")
    print(f"Growth ended by: {subject.ending}")
    if task.categories:
        print(f"Accuracy on the table: {(network.classify(task.inputs) == task.labels).mean():.1%}")
        accuracy = subject.held_out_accuracy
        held_out_text = "none; no stimulus was held out" if accuracy is None else f"{accuracy:.1%}"
        print(f"Held-out accuracy: {held_out_text}")
    if not subject.solved:
        warn_at_caller("this subject did not learn the table; its examples mean little")
