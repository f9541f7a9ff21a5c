"""Registries that look up tasks, lesions, measures, generators and other parts by name."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

from cogsim.core.errors import CogsimError, build_unknown_name_error


class _RegistryEntry[Part](NamedTuple):
    part: Part
    is_builtin: bool
    source: object


class Registry[Part](Mapping[str, Part]):
    """A mapping from names to the registered parts of one kind.

    A part may be registered for a target type, as a lesion is. It then applies to every subclass
    too, and one name can have a different part for each of several types. `kind` is the noun for a
    part in error messages, such as "lesion".
    """

    _instances: ClassVar[list[Registry]] = []

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, dict[type, _RegistryEntry[Part]]] = {}
        self._instances.append(self)

    def add(self, name: str, part: Part, *, source: object, target_type: type = object) -> None:
        """Register `part` under `name`, or raise `CogsimError` if it would replace a built-in part.

        A user's part can be replaced, as when a notebook cell is run again. `source` is the part's
        function or class, whose module determines whether it is built in.
        """
        if not isinstance(name, str) or not name:
            raise CogsimError(f"a {self.kind} is registered under a name, not {name!r:.60}")
        # A user's class may override a built-in part for itself.
        if not is_builtin(source) and (target_type is object or is_builtin(target_type)):
            existing_entry = self._find_entry(name, target_type)
            if existing_entry is not None and existing_entry.is_builtin:
                raise CogsimError(
                    f"{self.kind} {name!r} is one of cogsim's own; choose another name"
                )
        self._entries.setdefault(name, {})[target_type] = _RegistryEntry(
            part, is_builtin(source), source
        )

    def select_for_types(self, *target_types: type) -> dict[str, Part]:
        """Return the parts that apply to any of `target_types`, by name."""
        entries = {name: self._find_entry(name, *target_types) for name in self._entries}
        return {name: entry.part for name, entry in entries.items() if entry is not None}

    def find(self, name: str, *target_types: type) -> Part:
        """Return the part called `name`, for the first of `target_types` that has one.

        Raises `CogsimError`, with the valid names, if there is none.
        """
        applicable_parts = self.select_for_types(*target_types) if target_types else self
        if isinstance(name, str) and name in applicable_parts:
            return applicable_parts[name]
        if not isinstance(name, str) or name not in self:
            raise build_unknown_name_error(self.kind, name, applicable_parts or self)
        supported_names = " or ".join(target_type.__name__ for target_type in self._entries[name])
        requested_names = " or ".join(target_type.__name__ for target_type in target_types)
        choices = f" (choices here: {', '.join(applicable_parts)})" if applicable_parts else ""
        raise CogsimError(
            f"{self.kind} {name!r} applies to a {supported_names}, not a {requested_names}{choices}"
        )

    def list_parts(self) -> list[Part]:
        """List every part, including each version of a name that has several target types."""
        return [
            entry.part
            for entries_by_type in self._entries.values()
            for entry in entries_by_type.values()
        ]

    def remove(self, name: str) -> None:
        """Unregister every part called `name`."""
        del self._entries[name]

    def _find_entry(self, name: str, *target_types: type) -> _RegistryEntry[Part] | None:
        entries = self._entries.get(name, {})
        bases = (base for target_type in target_types for base in target_type.__mro__)
        return next((entries[base] for base in bases if base in entries), None)

    def __getitem__(self, name: str) -> Part:
        return next(iter(self._entries[name].values())).part

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def is_builtin(function_or_class: object) -> bool:
    return str(getattr(function_or_class, "__module__", "")).startswith("cogsim.")


def list_user_sources() -> list[tuple[str, str, object]]:
    """List the kind, name and `source` of every user-registered part that has a source."""
    return [
        (registry.kind, name, entry.source)
        for registry in Registry._instances
        for name, entries_by_type in registry._entries.items()
        for entry in entries_by_type.values()
        if not entry.is_builtin and entry.source is not None
    ]


def get_docstring_summary(function_or_class: object) -> str:
    """Return the first line of the docstring, which reports show as a part's description."""
    return (function_or_class.__doc__ or "").strip().partition("\n")[0]


@contextmanager
def temporary_parts() -> Iterator[None]:
    """On exit, unregister the parts that user code registered inside the block."""
    snapshots = {
        id(registry): {
            name: dict(entries_by_type) for name, entries_by_type in registry._entries.items()
        }
        for registry in Registry._instances
    }
    try:
        yield
    finally:
        for registry in Registry._instances:
            restored_entries = snapshots.get(id(registry), {})
            # Built-in parts register only once, when their module is first imported.
            for name, entries_by_type in registry._entries.items():
                for target_type, entry in entries_by_type.items():
                    if entry.is_builtin:
                        restored_entries.setdefault(name, {})[target_type] = entry
            registry._entries = restored_entries
