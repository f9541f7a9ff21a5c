"""The command line. Each command parses its options, calls one public function, and prints.

Commands import their dependencies when they run, so that `--help` starts quickly.
"""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from threading import Timer
from typing import Annotated, Any

import typer

import cogsim
from cogsim.cli import batches, explore, fit, generate, grow
from cogsim.core.errors import CogsimError

app = typer.Typer(
    help="Simulated subjects that learn, imagine and can be lesioned.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(batches.commands)
app.add_typer(grow.commands)
app.add_typer(generate.commands)
app.add_typer(explore.commands)
app.add_typer(fit.commands)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"cogsim {cogsim.__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


class _StderrLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Look up sys.stderr at each call: a progress bar replaces it while it is displayed.
        print(record.getMessage(), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the CLI on `arguments`, which default to `sys.argv[1:]`.

    The exit code is 1 for invalid input or failed subjects, 2 for a usage error, and 128 plus the
    signal number after a signal.
    """
    logger, log_handler, received_signals = logging.getLogger("cogsim"), _StderrLogHandler(), []

    def raise_interrupt(signal_number: int, frame: Any) -> None:
        received_signals.append(signal_number)
        raise KeyboardInterrupt

    def handle_unraisable_exception(unraisable: Any) -> None:
        # Python discards a KeyboardInterrupt raised in a finaliser or a compiler callback.
        if unraisable.exc_type is KeyboardInterrupt:
            Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        else:
            previous_hook(unraisable)

    # MPLBACKEND from a notebook may not be installed here, and cogsim opens no window.
    os.environ.pop("MPLBACKEND", None)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the console's code page.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Skip the final garbage collections over numba's objects: a quarter of a short command's time.
    atexit.register(gc.freeze)
    previous_hook, sys.unraisablehook = sys.unraisablehook, handle_unraisable_exception
    # Handle a cluster's SIGTERM like SIGINT, so that finished work is saved before exit.
    previous_handlers = {
        signal_number: signal.signal(signal_number, raise_interrupt)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    logger.addHandler(log_handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("warning: %s", message)
            app(arguments, prog_name="cogsim")
    except BaseException as error:
        if received_signals:  # whatever a library turned the interrupt into
            logger.warning("Stopped. A run keeps its finished work; the same command continues it.")
            sys.exit(128 + received_signals[0])
        if not isinstance(error, CogsimError):
            raise
        logger.error("error: %s", error)
        sys.exit(1)
    finally:
        sys.unraisablehook = previous_hook
        logger.removeHandler(log_handler)
        logger.setLevel(logging.NOTSET)
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
