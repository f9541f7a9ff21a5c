"""The `generate` command, which samples examples from a saved network."""

import codecs
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

import cogsim
from cogsim.cli.options import SeedOption, parse_name_value_pairs, validate_output_path
from cogsim.core.errors import CogsimError
from cogsim.runtime.files import open_atomic

if TYPE_CHECKING:
    from cogsim.generator.examples import Examples

commands = typer.Typer()

OutputFormat = Literal["csv", "sheet", "directory"]


@commands.command()
def generate(
    network: Annotated[Path, Argument(metavar="NET.npz", help="A saved network.")],
    category: Annotated[str, Option(metavar="NAME", help="What to imagine.")],
    n: Annotated[int, Option("-n", metavar="N", help="How many examples.")] = 10,
    seed: SeedOption = 0,
    beta: Annotated[
        float | None,
        Option(metavar="B", help="Higher gives more typical examples. [default: the network's]"),
    ] = None,
    steps: Annotated[
        int | None, Option(metavar="N", help="Steps of search. [default: enough to settle]")
    ] = None,
    fix: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Hold a column at a value. May be repeated."),
    ] = None,
    fragment: Annotated[
        Path | None,
        Option(metavar="PICTURE", help="A picture to complete, whose unknown part is transparent."),
    ] = None,
    lesion: Annotated[
        list[str] | None,
        Option(metavar="NAME=SEVERITY", help="Damage the subject first. May be repeated."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="A .csv file or, for pictures, a .png sheet or a folder. [default: print CSV]",
        ),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace any file of that name.")] = False,
) -> None:
    """Imagine examples of a category, as CSV or as pictures."""
    from cogsim.generator.examples import ImaginingWarning
    from cogsim.learner.model import LearntModel

    model = cogsim.load(network)
    if not isinstance(model, LearntModel):
        raise CogsimError(
            f"{network}: holds a {type(model).__name__}, which has no categories. "
            "Draw from it in Python, with cogsim.load(path).sample(n)"
        )
    output_format: OutputFormat = (
        "csv" if out is None else _infer_output_format(out, bool(model.space.picture_shape))
    )
    if out is not None and output_format != "directory":
        for source in filter(None, [network, fragment]):
            validate_output_path(out, source)
    clamp = parse_name_value_pairs("--fix", "COLUMN=VALUE", fix)
    generator = cogsim.Mala(clamp=clamp, beta=model.beta if beta is None else beta)
    for name, severity in parse_name_value_pairs("--lesion", "NAME=SEVERITY", lesion).items():
        lesion_definition = cogsim.lesions.find_lesion(name, type(model), cogsim.Mala)
        if isinstance(model, lesion_definition.module):
            model = lesion_definition.apply(model, _parse_float_or_keep_text(severity), seed)
        else:
            generator = lesion_definition.apply(
                generator, _parse_float_or_keep_text(severity), seed
            )
    with warnings.catch_warnings():
        if lesion:  # A lesioned subject is expected to fail.
            warnings.simplefilter("ignore", ImaginingWarning)
        examples = cogsim.generate(
            model, category, n, seed, generator=generator, steps=steps, fragment=fragment
        )

    if out is None:
        _write_stdout_unbuffered(_encode_examples_as_csv(examples))
        return
    contents_by_path = _build_output_files(examples, out, output_format)
    for path, content in contents_by_path.items():
        if path.is_dir():
            raise CogsimError(f"--out would overwrite {path}, which is not a file")
        if not force and _has_different_content(path, content):
            raise CogsimError(f"--out would overwrite {path}; to replace it, give --force")
    for path, content in contents_by_path.items():
        with open_atomic(path, create_parents=output_format == "directory") as file:
            file.write(content)


def _infer_output_format(output_path: Path, is_image_task: bool) -> OutputFormat:
    suffix = output_path.suffix.lower()
    if not is_image_task:
        if output_path.is_dir() or suffix in (".csv", ".txt", ""):
            return "csv"
        raise CogsimError(
            f"--out {output_path}: examples are written as .csv, not as {output_path.suffix}"
        )
    if output_path.is_dir() or not suffix:
        if output_path.exists() and not output_path.is_dir():
            raise CogsimError(f"--out would overwrite {output_path}, which is not a directory")
        return "directory"
    if suffix not in (".png", ".csv", ".txt"):
        raise CogsimError(
            f"--out {output_path}: images are written as .png, as .csv or to a directory, "
            f"not as {suffix}"
        )
    return "sheet" if suffix == ".png" else "csv"


def _build_output_files(
    examples: Examples, output_path: Path, output_format: OutputFormat
) -> dict[Path, bytes]:
    """Return the content to write at each path."""
    if output_format == "csv":
        csv_content = _encode_examples_as_csv(examples)
        # Excel misreads accented names without a byte-order mark.
        return {
            output_path: csv_content if csv_content.isascii() else codecs.BOM_UTF8 + csv_content
        }
    from cogsim.images.writing import build_contact_sheet, build_png_file_names, encode_png

    images = examples.to_images()
    if output_format == "sheet":
        return {output_path: encode_png(build_contact_sheet(images))}
    names = build_png_file_names(examples.category, len(images))
    return {
        output_path / name: encode_png(image) for name, image in zip(names, images, strict=True)
    }


def _encode_examples_as_csv(examples: Examples) -> bytes:
    from cogsim.tables.writing import convert_to_named_columns, encode_csv

    return encode_csv(convert_to_named_columns(examples.space, examples.x))


def _has_different_content(path: Path, new_content: bytes) -> bool:
    """Return whether `path` is unreadable, or is non-empty and differs from `new_content`.

    Earlier output cannot be distinguished from a user's table, so any other content is protected.
    """
    if not path.exists():
        return False
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(new_content) + 1) not in (b"", new_content)
    return True


def _write_stdout_unbuffered(content: bytes) -> None:
    # Bypass Python's buffer, which would retry the bytes of a failed write at exit.
    stream, remaining = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), memoryview(content)
    try:
        while remaining:
            remaining = remaining[stream.write(remaining) or 0 :]
    except BrokenPipeError:  # The reader, such as `head`, closed the pipe.
        raise
    except OSError as error:
        raise CogsimError(f"standard output: cannot write: {error.strerror or error}") from None


def _parse_float_or_keep_text(text: str) -> Any:
    """Return non-numeric `text` unchanged, so that the lesion's validation reports it."""
    try:
        return float(text)
    except ValueError:
        return text
