"""Diagnosis of responses that match none of the participant's categories."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import compress

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables.keywords import format_keyword
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.table import RawTable
from cogsim.tables.trials.columns import (
    CATEGORY_NAME,
    TrialColumns,
    find_separating_filter,
    find_unassigned_columns,
)
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.rows import RawOutcomes
from cogsim.tables.trials.values import (
    factorize_cells,
    find_equivalent_spellings,
    find_matching_index,
    get_match_key,
)

_CORRECT_TEXT = re.compile(r"1|1\.0+|t|true|y|yes|(correct|right|hit)\W*", re.IGNORECASE)
_INCORRECT_TEXT = re.compile(
    r"0|0\.0+|-1|f|false|n|no|(incorrect|wrong|error|miss)\W*", re.IGNORECASE
)
NO_VALUE_WORD = re.compile(
    r"nan|\[\]|undefined|time[ _-]?(d[ _-]?)?out\W*|too[ _-]?(slow|late|fast)\W*"
    r"|no[ _-]?(response|resp|answer|key|feedback|fb)",
    re.IGNORECASE,
)
"""The codes in `NO_VALUE_CODE` that are never the name of a category."""
NO_VALUE_CODE = re.compile(
    rf"none|0|-1|-?9+|[-.?]+|miss(ed|ing)?|blank|nr|{NO_VALUE_WORD.pattern}", re.IGNORECASE
)
"""Values that experiments write for no response, or for no feedback."""
_KEY_LIST = re.compile(r"\[['\"]([^'\"]*)['\"]\]")
_MAX_LISTED_RESPONSES = 12


def parse_accuracy(texts: Sequence[str]) -> list[bool | None]:
    """Return True for each of `texts` that means correct, False for incorrect, or else None."""
    return [
        True if _CORRECT_TEXT.fullmatch(t) else False if _INCORRECT_TEXT.fullmatch(t) else None
        for t in texts
    ]


def is_accuracy_coding(texts: Sequence[str]) -> bool:
    """Return whether `texts` include correct and incorrect, and otherwise only missing codes."""
    values = parse_accuracy(texts)
    others = [text for text, value in zip(texts, values, strict=True) if value is None and text]
    return {True, False} <= set(values) and all(map(NO_VALUE_CODE.fullmatch, others))


def assign_responses_to_categories(confusion_counts: np.ndarray) -> np.ndarray:
    """Return each response's category in the one-to-one assignment of maximum agreement.

    `confusion_counts` has shape (responses, categories).
    """
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(confusion_counts, maximize=True)[1]


@dataclass(frozen=True)
class UnknownResponseDiagnosis:
    """The responses in the rows `is_unknown`, which are none of their participant's categories."""

    table: RawTable
    columns: TrialColumns
    options: TrialOptions
    raw_outcomes: RawOutcomes
    category_names: list[str]
    is_unknown: np.ndarray

    def build_error(self, are_categories_inferred: bool) -> CogsimError:
        """Return the error, with a keyword for each likely cause, the likeliest first."""
        table, names, row_index = self.table, self.category_names, self.is_unknown.argmax()
        if are_categories_inferred and self.raw_outcomes.feedback.texts == [""]:
            return table.build_error(self._describe_absent_feedback())
        cause = f"unknown category {self.raw_outcomes.response.get_text(row_index)[:40]!r}"
        if unknown_texts := self._select_non_category_texts(
            self.raw_outcomes.response.list_distinct_texts(self.is_unknown)
        ):
            cause += f" (the categories are {format_truncated_list(names)})"
            remedies = self._suggest_remedies(unknown_texts)
        else:
            cause += ", which this participant was never taught or asked for"
            keyword = format_keyword("categories", names)
            remedies = [f"If it was an option for everybody, give {keyword}"]
        column_index = next(
            column_index
            for column_index in self.columns.response
            if table.cells[column_index][row_index] != ""
        )
        return table.build_error(". ".join([cause, *remedies]), column_index, row_index)

    def _select_non_category_texts(self, texts: Iterable[str]) -> list[str]:
        return [
            text
            for text in texts
            if text and find_matching_index(text, self.category_names) is None
        ]

    def _describe_absent_feedback(self) -> str:
        candidates = find_unassigned_columns(self.table, self.columns, CATEGORY_NAME)
        keyword = "`feedback`"
        if candidates:
            keyword = format_keyword("feedback", self.table.column_names[candidates[0]])
        names = sorted({*self.category_names, *self.raw_outcomes.response.texts} - {""})
        return (
            "no trial has feedback, so no model is taught the categories. If a column holds the "
            f"category that was shown, give {keyword}; if one holds right or wrong, give it as "
            "`correct`. If there was no feedback, give "
            f"{format_keyword('categories', names[:_MAX_LISTED_RESPONSES])}"
        )

    def _suggest_remedies(self, unknown_texts: list[str]) -> list[str]:
        """Return the remedies for `unknown_texts`, which match no category of any participant."""
        category_count, responses = len(self.category_names), self.raw_outcomes.response
        unknown_fraction = self.is_unknown.sum() / np.count_nonzero(~responses.is_blank)
        codes = [text for text in unknown_texts if NO_VALUE_CODE.fullmatch(text)]
        invalid_texts = [text for text in unknown_texts if text not in codes]
        if category_count == 1 and len(unknown_texts) < len(set(responses.texts) - {""}):
            names = [*self.category_names, *(invalid_texts or codes)[:_MAX_LISTED_RESPONSES]]
            return [f"If only one category was taught, give {format_keyword('categories', names)}"]
        # Buttons 0 and 1 for categories 1 and 2 leave only one response unknown.
        keys = self._select_response_keys(list(filter(None, responses.texts)))
        is_recoded = unknown_fraction > (0.5 / category_count if keys else 0.5)
        keys = keys or (self._select_response_keys(unknown_texts) if is_recoded else [])
        key_remedies = self._suggest_key_remedies(keys) if keys or is_recoded else []
        remedies = []
        if is_recoded and set(keys) <= set(unknown_texts):
            codes = [code for code in codes if code not in keys]
        if codes:
            keyword = self.options.format_merged_keyword("timeout_codes", codes)
            code_list = format_truncated_list(list(map(repr, codes)))
            remedies.append(f"If {code_list} means no response, give {keyword}")
        if is_recoded:
            return key_remedies + remedies
        return (
            remedies
            + (self._suggest_invalid_response_remedies(invalid_texts) if invalid_texts else [])
            + key_remedies
        )

    def _select_response_keys(self, response_texts: list[str]) -> list[str]:
        """Return one of `response_texts` per category, without timeout codes or variants, or []."""
        keys = response_texts
        if len(keys) > len(self.category_names):
            keys = [key for key in keys if key == "0" or not NO_VALUE_CODE.fullmatch(key)]
        if len(keys) > len(self.category_names):
            keys = list({get_match_key(key): key for key in reversed(keys)}.values())
        is_paired = 2 <= len(keys) == len(self.category_names) <= _MAX_LISTED_RESPONSES
        return keys if is_paired and self._select_non_category_texts(keys) else []

    def _suggest_key_remedies(self, response_keys: list[str]) -> list[str]:
        """Return remedies for responses that are in another code than the feedback."""
        table, feedback = self.table, self.raw_outcomes.feedback
        response_map, mapped_count = self._infer_response_map(response_keys)
        remedies = ["If responses are keys, map each to its category with `response_map`"]
        if response_map:
            form = "lists of keys" if _KEY_LIST.fullmatch(response_keys[0]) else "keys"
            keyword = self.options.format_merged_keyword("response_map", response_map)
            remedies = [
                f"If responses are {form}, give {keyword}, after checking it against your design"
            ]
        if not (self.columns.feedback and is_accuracy_coding(feedback.texts)):
            return remedies
        name = table.column_names[self.columns.feedback[0]]
        remedy = f"If {name!r} says right or wrong, give {format_keyword('correct', name)}"
        for column_index in find_unassigned_columns(table, self.columns, CATEGORY_NAME):
            if set(self.raw_outcomes.response.texts) - {""} <= set(
                factorize_cells(table.cells[column_index]).texts
            ):
                remedy += f", or {format_keyword('feedback', table.column_names[column_index])}"
        # List first the interpretation under which more responses are correct.
        correct_texts = list(compress(feedback.texts, parse_accuracy(feedback.texts)))
        is_correct = feedback.match_texts(correct_texts) & ~self.raw_outcomes.response.is_blank
        return [*remedies, remedy] if mapped_count > is_correct.sum() else [remedy, *remedies]

    def _infer_response_map(self, response_keys: list[str]) -> tuple[dict[str, str], int]:
        """Return the map with the most correct responses and their count, or {} and 0 if none."""
        names, feedback = self.category_names, self.raw_outcomes.feedback
        spellings = (
            find_equivalent_spellings(name, feedback.texts) for name in names if response_keys
        )
        is_category = list(map(feedback.match_texts, spellings))
        is_key = [self.raw_outcomes.response.match_texts({key}) for key in response_keys]
        counts = np.array([[np.count_nonzero(a & b) for b in is_category] for a in is_key])
        listed_keys = [match[1] for match in map(_KEY_LIST.fullmatch, response_keys) if match]
        current_map = {
            str(key): str(name) for key, name in (self.options.response_map or {}).items()
        }
        targets = [current_map.get(key, key) for key in listed_keys]
        if len(targets) < len(response_keys) or not set(targets) <= set(names):
            targets = (
                [names[index] for index in assign_responses_to_categories(counts)]
                if counts.any()
                else []
            )
        correct_count = sum(
            counts[key_index, names.index(name)] for key_index, name in enumerate(targets)
        )
        return dict(zip(response_keys, targets, strict=False)), correct_count

    def _suggest_invalid_response_remedies(self, texts: list[str]) -> list[str]:
        """Return remedies for a few responses that are no category, among many that are."""
        texts, remedies = texts[:_MAX_LISTED_RESPONSES], []
        if close_matches := get_close_matches(texts[0], self.category_names, n=1):
            keyword = self.options.format_merged_keyword(
                "response_map", {texts[0]: close_matches[0]}
            )
            remedies.append(f"If it is a misspelling, correct it or give {keyword}")
        if row_filter := find_separating_filter(
            self.table, self.columns, ~self.is_unknown, self.is_unknown
        ):
            keyword = self.options.format_merged_keyword("include", row_filter)
            remedies.append(f"If such rows are not trials, give {keyword}")
        timeouts = self.options.format_merged_keyword("timeout_codes", texts)
        categories = format_keyword("categories", [*self.category_names, *texts])
        return [
            *remedies,
            f"If it is not a valid response, give {timeouts}",
            f"If it was an option that was never taught, give {categories}",
        ]
