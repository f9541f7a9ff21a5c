"""The keywords that describe a trial file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cogsim.core.errors import CogsimError
from cogsim.tables.declarations import Levels, Names, Ranges, Steps
from cogsim.tables.keywords import convert_to_list, format_keyword

type RowFilter = Mapping[str, Any]
"""For each column's name, the value or the list of values that a row must have."""


@dataclass(frozen=True, kw_only=True)
class TrialOptions:
    """The keywords of `cogsim.fitting.read_trials`, which documents them."""

    features: Names
    participant: Names | None
    order: Names | Literal[False] | None
    include: RowFilter | None
    feedback: str | None
    feedback_if: RowFilter | None
    correct: str | None
    response: Names | None
    response_map: Mapping[Any, Any] | None
    timeout_codes: Any
    asked: str | None
    stimuli: Any
    categories: Sequence[Any] | None
    repeats: bool
    categorical: Names
    missing: Iterable[Any]
    ranges: Ranges | None
    steps: Steps | None
    levels: Levels | None
    sheet: str | None
    decimal: str | None
    encoding: str
    is_design: bool = False
    """Whether responses and examples are placeholders, as they are in a recovery."""

    def __post_init__(self) -> None:
        if not convert_to_list(self.features):
            raise CogsimError("features: is empty; name the columns that describe the stimulus")
        for keyword in ("include", "feedback_if", "response_map"):
            if not isinstance(value := getattr(self, keyword), Mapping | None):
                raise CogsimError(f"{keyword}: expected a dict, not {value!r:.60}")
        if isinstance(self.order, bool) and self.order:
            raise CogsimError("order: expected column names or False, not True")
        if self.correct is not None and self.feedback not in (None, "feedback"):
            raise CogsimError(
                f"feedback={self.feedback!r} and correct={self.correct!r} both say what each "
                "trial taught; give only one"
            )

    def format_merged_keyword(self, keyword: str, value: Any) -> str:
        """Return `format_keyword` of the list or dict `value`, merged with the current value."""
        current_value = getattr(self, keyword)
        if not isinstance(value, Mapping):
            items = {str(item): item for item in [*convert_to_list(current_value), *value]}
            return format_keyword(keyword, list(items.values()))
        current_value = dict(current_value or {})
        if keyword == "response_map":  # The keys of `value` are responses after the given map.
            targets = set(map(str, current_value.values()))
            current_value = {
                key: value.get(str(target), target) for key, target in current_value.items()
            }
            value = {} if targets.issuperset(value) else value
        else:
            names = set(map(str.casefold, value))
            current_value = {
                key: current_item
                for key, current_item in current_value.items()
                if str(key).casefold() not in names
            }
        return format_keyword(keyword, current_value | dict(value))
