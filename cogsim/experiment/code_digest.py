"""A digest of user code, and of the globals, closures and helper functions that it refers to.

Bytecode is hashed, since a notebook cell has no source file. Comments, docstrings and paths do not
count. A different digest means only that results may differ: see `runner/consistency.py`.
"""

import dis
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from pydantic import BaseModel

_SCALAR_TYPES = (type(None), bool, int, float, complex, str)
_CONSTANT_LOADS = ("LOAD_CONST", "LOAD_SMALL_INT")


def compute_code_digest(
    sources: Sequence[object], sources_by_name: Mapping[str, Sequence[object]]
) -> str:
    """Hash the functions or classes `sources`, with every value that is reachable from their code.

    The packages of `sources` are traversed even if installed. Other installed code is hashed by
    name. Code can look up a registered component, so a string that is a key of `sources_by_name`
    is a reference to it.
    """
    packages = {str(getattr(source, "__module__", "")).partition(".")[0] for source in sources}
    traversal, unvisited_names = _DependencyTraversal(packages), dict(sources_by_name)
    # Visited objects stay referenced, so that no temporary object's id is reused.
    visited: dict[int, tuple[int, object]] = {}
    digest, stack = sha256(), list(sources)
    while stack:
        value = stack.pop()
        if type(value) is bytes:
            digest.update(b"bytes %d:" % len(value))
            digest.update(value)
        elif type(value) in _SCALAR_TYPES:
            digest.update(f"{hex(value) if type(value) is int else ascii(value)};".encode())
            if type(value) is str:
                stack += unvisited_names.pop(value, ())
        elif id(value) in visited:
            digest.update(b"reference %d;" % visited[id(value)][0])
        else:
            if type(value) not in (tuple, frozenset):  # The compiler may share equal constants.
                visited[id(value)] = len(visited), value
            children = traversal.list_children(value)
            digest.update(f"{type(value).__name__} {len(children)}:".encode())
            stack += children
    return digest.hexdigest()


class _DependencyTraversal:
    """A traversal of the values that determine an object's behaviour."""

    def __init__(self, source_packages: set[str]) -> None:
        self._source_packages = source_packages

    def list_children(self, value: Any) -> list[Any]:
        if type(value) in (tuple, list):
            return list(value)
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if type(value) in (dict, MappingProxyType):
            return list(value.items())
        if isinstance(value, ModuleType):
            is_user_module = self._is_user_module(value.__name__)
            return _list_attributes(value) if is_user_module else [value.__name__]
        if isinstance(value, type):
            return self._list_class_children(value)
        if isinstance(value, FunctionType):
            return self._list_function_children(value)
        if isinstance(value, property):
            return [value.fget, value.fset]
        with suppress(Exception):  # A user's __getattr__ or __reduce_ex__ can raise anything.
            return self._list_instance_children(value)
        return [type(value)]  # A lock or an open file has no comparable state.

    def _is_user_module(self, module_name: str, file_path: str | None = None) -> bool:
        package = module_name.partition(".")[0]
        file_path = file_path or getattr(sys.modules.get(module_name), "__file__", None)
        if package == "cogsim" or package in sys.stdlib_module_names:
            return False
        is_installed = {"site-packages", "dist-packages"} & set(Path(file_path or "").parts)
        return package in self._source_packages or not is_installed

    def _list_class_children(self, cls: type) -> list[Any]:
        if not self._is_user_module(str(cls.__module__)):
            return [cls.__module__, cls.__qualname__]
        children = [cls.__name__, cls.__bases__, *_list_attributes(cls)]
        if issubclass(cls, BaseModel):  # pydantic moves defaults out of the class namespace.
            declared_fields = cls.model_fields | cls.__private_attributes__
            children += [
                (key, field_info.default, field_info.default_factory)
                for key, field_info in declared_fields.items()
            ]
        return children

    def _list_instance_children(self, value: Any) -> list[Any]:
        cls = type(value)
        if not self._is_user_module(cls.__module__):
            if hasattr(value, "__wrapped__"):  # functools.cache, numba.njit, classmethod
                return [cls, value.__wrapped__]
            if is_dataclass(cls):  # Only fields: a Task also caches derived values.
                return [cls, *(getattr(value, field.name) for field in fields(cls))]
        reduced = value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return [cls, reduced]
        return [cls, *reduced[:3], *(list(items or ()) for items in reduced[3:5])]

    def _list_function_children(self, function: FunctionType) -> list[Any]:
        code, closure = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable is not yet assigned.
                closure[name] = cell.cell_contents
        # functools.wraps overwrites __module__, but not the globals.
        module_name = str(function.__globals__.get("__name__"))
        if not self._is_user_module(module_name):
            return [module_name, code.co_qualname, getattr(function, "__wrapped__", closure)]
        return [
            function.__defaults__,
            function.__kwdefaults__,
            vars(function),
            *self._iterate_code_children(code, function.__globals__, closure),
        ]

    def _iterate_code_children(
        self, code: CodeType, global_values: dict[str, Any], closure: dict[str, Any]
    ) -> Iterator[Any]:
        scopes = {"LOAD_GLOBAL": global_values, "LOAD_NAME": global_values, "LOAD_DEREF": closure}
        yield code.co_argcount, code.co_kwonlyargcount, code.co_varnames, code.co_exceptiontable
        instructions = list(dis.get_instructions(code))
        for index, instruction in enumerate(instructions):
            operation, argument = instruction.opname, instruction.argval
            if isinstance(argument, CodeType):
                yield from self._iterate_code_children(argument, global_values, closure)
                continue
            yield operation, argument
            if operation in scopes and argument in scopes[operation]:
                yield self._resolve_accesses(scopes[operation][argument], instructions[index + 1 :])
            elif operation == "IMPORT_NAME":
                yield self._read_user_module(argument, global_values.get("__package__"))

    def _resolve_accesses(self, value: Any, instructions: list[dis.Instruction]) -> Any:
        """Narrow `options` to `options.gain` or `options["gain"]`: its shard index is not read."""
        match instructions:
            case [load, *remaining] if load.opname == "LOAD_ATTR":
                if isinstance(value, ModuleType) and not self._is_user_module(value.__name__):
                    return value
                if not isinstance(value, type) and load.argval in getattr(value, "__dict__", ()):
                    return self._resolve_accesses(vars(value)[load.argval], remaining)
            case [load, subscript, *remaining] if load.opname in _CONSTANT_LOADS:
                if subscript.argrepr == "[]" and type(value) is dict and load.argval in value:
                    return self._resolve_accesses(value[load.argval], remaining)
        return value

    def _read_user_module(self, module_name: str, parent_name: str | None) -> bytes | None:
        """Read a module that a function imports in its body, and that may not be loaded yet."""
        for name in (module_name, f"{parent_name}.{module_name}"):
            with suppress(ImportError, ValueError, OSError):
                package = find_spec(name.partition(".")[0])  # find_spec(name) imports its parents.
                is_user_package = package and self._is_user_module(package.name, package.origin)
                if is_user_package and (spec := find_spec(name)) and spec.origin:
                    return Path(spec.origin).read_bytes()
        return None


def _list_attributes(owner: type | ModuleType) -> list[tuple[str, Any]]:
    """List a namespace's items, without the metadata that Python and pydantic add."""
    return [
        (name, value)
        for name, value in vars(owner).items()
        if not name.startswith(("__", "_abc_"))
        or (isinstance(value, FunctionType) and not name.startswith("__annotate"))
    ]
