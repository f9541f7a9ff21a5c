"""Isolating a simulation from the caller's brian2 preferences and device, which are global."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from cogsim.generator.spiking.brian import brian2

_RESET_CATEGORIES = ("core.", "codegen.", "legacy.")
_TOOLCHAIN_PREFERENCES = (
    "codegen.cpp.compiler",
    "codegen.cpp.include_dirs",
    "codegen.cpp.library_dirs",
    "codegen.cpp.runtime_library_dirs",
    "codegen.cpp.msvc_",
    "codegen.runtime.cython.",
)
"""Prefixes of the preferences that locate the compiler and its cache. They change no result."""
_OVERRIDES = {
    "core.stop_on_keyboard_interrupt": False,
    # Otherwise each run starts with a full garbage collection, which numba's objects make slow.
    "logging.warn_for_unused_objects": False,
}


@contextmanager
def use_default_preferences() -> Iterator[None]:
    """Use brian2's defaults and its runtime device. The caller's are restored on exit."""
    defaults = {
        name: preference.default
        for category, (preferences, _) in brian2.prefs.pref_register.items()
        for key, preference in preferences.items()
        if (name := f"{category}.{key}").startswith(_RESET_CATEGORIES)
        and not name.startswith(_TOOLCHAIN_PREFERENCES)
    }
    # Not set_device, which would reset the caller's device on reactivating it.
    devices: Any = import_module("brian2.devices.device")
    caller_preferences, caller_device = dict(brian2.prefs), devices.active_device
    try:
        brian2.prefs.update(defaults | _OVERRIDES)
        devices.active_device = devices.runtime_device
        yield
    finally:
        devices.active_device = caller_device
        brian2.prefs.update(caller_preferences)
