"""brian2, imported without its side effects on the process.

Its import replaces the SIGINT handler, `sys.excepthook` and the display of warnings. With its
handler, an interrupted simulation would return truncated results without an error.
"""

import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from cogsim.core.errors import CogsimError
from cogsim.generator.spiking.availability import require_brian2

__all__ = ["brian2"]


@contextmanager
def _preserve_process_state() -> Iterator[None]:
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread and "brian2" not in sys.modules:
        raise CogsimError(
            "only the main thread can load brian2; make a cogsim.SpikingLangevin() there first"
        )
    interrupt_handler, excepthook = signal.getsignal(signal.SIGINT), sys.excepthook
    handlers, showwarning = list(logging.getLogger("py.warnings").handlers), warnings.showwarning
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        finally:
            if is_main_thread:
                signal.signal(signal.SIGINT, interrupt_handler)
            sys.excepthook = excepthook
            logging.getLogger("py.warnings").handlers = handlers
            if warnings.showwarning is not showwarning:
                logging.captureWarnings(False)


require_brian2()
with _preserve_process_state():
    import brian2
