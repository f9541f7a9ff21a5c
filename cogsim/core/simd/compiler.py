"""Compilation and disk caching of kernels."""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.codegen import get_host_cpu_features
from numba.extending import register_jitable

from cogsim.core.simd.pipeline import KernelCompiler

# Without numba's runtime a kernel cannot allocate, counts no references and compiles sooner.
_JIT_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "pipeline_class": KernelCompiler,
}

HAS_WIDE_REGISTERS = "+avx512f" in os.environ.get("NUMBA_CPU_FEATURES", get_host_cpu_features())
"""Whether a vector fits in one register. Kernels may differ by it in speed, never in results."""


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on its first call from Python. It cannot allocate arrays."""
    return _attach_disk_cache(numba.njit(nogil=True, **_JIT_OPTIONS)(function), function)


def cache_dispatch(dispatcher: Any) -> Callable[..., Any]:
    """Wrap `dispatcher` so that it infers numba types once for each tuple of argument classes.

    numba inspects every named tuple on every call, which can take longer than a short kernel. The
    caller must ensure that arguments of the same classes hold the same array types, and None in the
    same fields.
    """
    entry_points: dict[tuple[type, ...], Callable[..., Any]] = {}

    def call_kernel(*arguments: Any) -> Any:
        argument_classes = tuple(map(type, arguments))
        if argument_classes not in entry_points:
            entry_points[argument_classes] = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry_points[argument_classes](*arguments)

    return call_kernel


def inlined(function: Callable[..., Any]) -> Any:
    """Mark `function` for inlining into the kernels that call it."""
    return register_jitable(forceinline=True, **_JIT_OPTIONS)(function)


def compile_c_function(function: Callable[..., Any], signature: Any) -> Any:
    """Compile `function` immediately to a C function, which kernels call by its address."""
    type_signature = (signature.args, signature.return_type)
    compiled = _attach_disk_cache(
        CFunc(function, type_signature, {}, {"error_model": "numpy"}, KernelCompiler), function
    )
    compiled.compile()
    return compiled


class _FaultTolerantCache(FunctionCache):
    """A cache in which a corrupt file or a full disk causes recompilation instead of an error."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling corrupt bytes can raise any exception.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def _attach_disk_cache(dispatcher: Any, function: Callable[..., Any]) -> Any:
    # numba checks only a kernel's source file, and would run stale code after a change to a
    # function that is inlined from another. Its cache files are named after __qualname__.
    function.__qualname__ += f"_{_hash_inlinable_sources(Path(inspect.getfile(function)).parent)}"
    with suppress(RuntimeError):  # There is no writable cache directory.
        dispatcher._cache = _FaultTolerantCache(function)
    return dispatcher


@cache
def _hash_inlinable_sources(kernel_directory: Path) -> str:
    simd_directory = Path(__file__).parent
    simd_sources = [path.read_bytes() for path in sorted(simd_directory.glob("*.py"))]
    # A kernel in learner/cascade/ may also inline functions from learner/ and from core/.
    paths = sorted(
        {
            *kernel_directory.glob("*.py"),
            *kernel_directory.parent.glob("*.py"),
            *simd_directory.parent.rglob("*.py"),
        }
    )
    inlined_sources = [text for path in paths if b"@inlined" in (text := path.read_bytes())]
    return blake2b(b"".join(simd_sources + inlined_sources), digest_size=4).hexdigest()
