"""The exception for invalid input, and common validation functions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral

MAX_LISTED_CHOICES = 20


class CogsimError(ValueError):
    """Invalid input. The message names the file, row or field, and the cause.

    Examples
    --------
    >>> import cogsim
    >>> cogsim.tasks.parity(0)
    Traceback (most recent call last):
    cogsim.core.errors.CogsimError: n must be a whole number from 1 to 16, not 0
    """


def build_unknown_name_error(kind: str, name: object, valid_names: Iterable[object]) -> CogsimError:
    """Build the error for an unknown `name`, with the closest match or the `valid_names`.

    `kind` is the noun for the name in the message, such as "column".
    """
    names_by_casefold = {str(valid_name).casefold(): str(valid_name) for valid_name in valid_names}
    message = f"unknown {kind} {str(name)!r}"
    if not names_by_casefold:
        return CogsimError(f"{message}; there are none to choose from")
    # A single valid name is always suggested.
    cutoff = 0.55 if len(names_by_casefold) > 1 else 0.0
    close_matches = get_close_matches(str(name).casefold(), names_by_casefold, n=1, cutoff=cutoff)
    if close_matches:
        message += f"; did you mean {names_by_casefold[close_matches[0]]!r}?"
        if not 1 < len(names_by_casefold) <= MAX_LISTED_CHOICES:
            return CogsimError(message)
    choices = ", ".join(list(names_by_casefold.values())[:MAX_LISTED_CHOICES])
    if len(names_by_casefold) > MAX_LISTED_CHOICES:
        choices += f" and {len(names_by_casefold) - MAX_LISTED_CHOICES:,} more"
    return CogsimError(f"{message} (choices: {choices})")


def find_name_index(kind: str, name: object, valid_names: Iterable[object]) -> int:
    """Return the index of `name` in `valid_names`, or raise `CogsimError`.

    Without an exact match, case and surrounding whitespace are ignored. `kind` is the noun for the
    name in the error message.
    """
    names = [str(valid_name) for valid_name in valid_names]
    if str(name) in names:
        return names.index(str(name))
    normalized_name = str(name).strip().casefold()
    matches = [
        index for index, valid_name in enumerate(names) if valid_name.casefold() == normalized_name
    ]
    if len(matches) != 1:
        raise build_unknown_name_error(kind, name, names)
    return matches[0]


def validate_integer(parameter_name: str, value: object, minimum: int, maximum: int) -> int:
    """Return `value` if it is an integer from `minimum` to `maximum`, or raise `CogsimError`."""
    if (
        isinstance(value, (int, Integral))
        and type(value) is not bool
        and minimum <= int(value) <= maximum
    ):
        return int(value)
    raise CogsimError(
        f"{parameter_name} must be a whole number from {minimum:,} to {maximum:,}, not {value!r}"
    )


@contextmanager
def add_error_context(context: str) -> Iterator[None]:
    """Re-raise any exception as a `CogsimError` that names `context`, such as "lesion 'mine'"."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, CogsimError) else f"{type(error).__name__}: {error}"
        raise CogsimError(cause if context in cause else f"{context}: {cause}") from error
