"""The Python reference lists exactly the names in public_names.txt, and all of them exist.

A released name must keep working, so a line leaves that file only with an upgrade step in
CHANGELOG.md.
"""

import inspect
import pkgutil
import re
from annotationlib import Format, get_annotations
from pathlib import Path

ROOT = Path(__file__).parents[1]
PUBLIC_NAMES = (ROOT / "tests/public_names.txt").read_text(encoding="utf-8").split()
ENTRY_PATTERN = re.compile(r"^::: (\S+)(?:\s+options:\s+members: (false|\[[^]]*]))?", re.MULTILINE)
ENTRIES = [
    entry
    for page in ROOT.glob("docs/api/*.md")
    for entry in ENTRY_PATTERN.findall(page.read_text(encoding="utf-8"))
]


def is_defined(dotted_name):
    parent_name, _, name = dotted_name.rpartition(".")
    parent = pkgutil.resolve_name(parent_name)
    if not inspect.isclass(parent):
        return pkgutil.resolve_name(dotted_name) is not None
    return hasattr(parent, name) or any(
        name in get_annotations(base, format=Format.STRING)
        or name in getattr(base, "__static_attributes__", ())
        for base in parent.__mro__
    )


def test_reference_matches_pinned_names():
    listed_names = {name for name, _ in ENTRIES} | {
        f"{name}.{member}"
        for name, members in ENTRIES
        if members != "false"
        for member in re.findall(r"\w+", members)
    }
    assert sorted(listed_names) == PUBLIC_NAMES


def test_public_names_are_defined():
    assert [name for name in PUBLIC_NAMES if not is_defined(name)] == []


def test_classes_and_modules_list_members_explicitly():
    values = [pkgutil.resolve_name(name) for name, members in ENTRIES if not members]
    assert [value for value in values if inspect.isclass(value) or inspect.ismodule(value)] == []
