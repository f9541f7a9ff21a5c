"""Find installed fonts for the characters that the default font lacks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from cogsim.core.user_warnings import warn_at_caller

_MISSING_GLYPH = re.compile(r"Glyph (\d+) .*missing from")
_MAX_LISTED_CHARACTERS = 20


@contextmanager
def record_missing_characters() -> Iterator[set[str]]:
    """Yield a set that receives each character that matplotlib would warn that it cannot draw."""
    characters: set[str] = set()
    with warnings.catch_warnings():
        show_warning = warnings.showwarning

        def record_glyph_warning(message: Warning | str, *arguments: Any, **keywords: Any) -> None:
            if match := _MISSING_GLYPH.match(str(message)):
                characters.add(chr(int(match[1])))
            else:
                show_warning(message, *arguments, **keywords)

        warnings.filterwarnings("always", _MISSING_GLYPH.pattern)
        warnings.showwarning = record_glyph_warning
        yield characters


@cache
def find_fallback_families(characters: frozenset[str]) -> tuple[str, ...]:
    """Return the families of a few installed fonts that together have most of `characters`."""
    coverage: dict[str, set[str]] = {}
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.name):
        # Last Resort, which matplotlib bundles, has a placeholder box for every character.
        is_regular = entry.style == "normal" and entry.weight in (400, "normal")
        if is_regular and entry.name not in coverage and "Last Resort" not in entry.name:
            with suppress(OSError, RuntimeError):  # The font may have been uninstalled.
                font = FT2Font(entry.fname)
                coverage[entry.name] = {
                    character for character in characters if font.get_char_index(ord(character))
                }
    families, remaining = [], set(characters)
    while coverage and remaining:
        family = max(coverage, key=lambda name: len(coverage[name] & remaining))
        if not coverage[family] & remaining:
            break
        families.append(family)
        remaining -= coverage[family]
    return tuple(families)


def warn_about_missing_characters(characters: set[str]) -> None:
    """Issue one warning for all of `characters`, if there are any."""
    if characters:
        character_list = " ".join(sorted(characters)[:_MAX_LISTED_CHARACTERS])
        warn_at_caller(
            f"no font that matplotlib knows has the characters {character_list}, so figures show "
            "boxes in their place. Install one that has them, such as a Noto font, and delete "
            "matplotlib's list of fonts (fontlist-*.json in matplotlib.get_cachedir())"
        )
