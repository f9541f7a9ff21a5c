"""Encoding of feedback, responses and requests as indices of each participant's categories."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.keywords import format_keyword
from cogsim.tables.levels import parse_levels
from cogsim.tables.numerals import MISSING_MARKERS
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.table import MAX_CATEGORIES, ColumnCells, RawTable
from cogsim.tables.trials import response_errors
from cogsim.tables.trials.canonical import BLANK
from cogsim.tables.trials.columns import TrialColumns, find_separating_filter
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.participants import ParticipantAssignment
from cogsim.tables.trials.rows import RawOutcomes, get_declared_categories
from cogsim.tables.trials.values import (
    TextFactor,
    factorize_cells,
    find_matching_index,
    format_cell_value,
)

_MARKER_FRACTION = 0.1
"""If this fraction of the trials has NA as both feedback and response, it may be a category."""


class EncodedOutcomes(NamedTuple):
    """The fields of `TrialTable` that describe categories."""

    categories: tuple[Any, ...]
    has_category: np.ndarray
    are_categories_declared: bool
    feedback: np.ndarray
    response: np.ndarray
    asked: np.ndarray


@dataclass(frozen=True)
class CategoryEncoder:
    """An encoder of one table's outcomes as category indices.

    Unless categories are declared, a participant has those in their feedback or `asked` cells.
    """

    table: RawTable
    columns: TrialColumns
    options: TrialOptions
    declarations: ColumnDeclarations
    participants: ParticipantAssignment
    raw_outcomes: RawOutcomes

    def encode_outcomes(self) -> EncodedOutcomes:
        """Return the categories, and each row's index into them for each role."""
        if self.raw_outcomes.response.texts == [""] and self.raw_outcomes.asked.texts == [""]:
            raise self.table.build_error(
                "no row has a response or an example: there is nothing to fit"
            )
        declared_names = get_declared_categories(self.options, self.columns, self.declarations)
        # A `correct` column names no category, so the categories come from the responses.
        naming_role = "response" if self.columns.correct else "feedback"
        if declared_names is None:
            self._validate_missing_markers()
            categories, (feedback_indices, request_indices) = self._infer_categories(naming_role)
            has_category = self._build_participant_category_mask(
                len(categories), feedback_indices, request_indices
            )
        else:
            categories = _validate_categories(declared_names)
            request_indices = self._encode_with_declared_categories("asked", categories)
            feedback_indices = (
                None
                if self.columns.correct
                else self._encode_with_declared_categories("feedback", categories)
            )
            has_category = np.ones((len(self.participants.names), len(categories)), bool)
        response = self._encode_responses(
            categories, has_category, feedback_indices, declared_names is None
        )
        if self.columns.correct:
            feedback_indices = self._derive_feedback_from_accuracy(
                categories, has_category, response
            )
        assert feedback_indices is not None
        is_declared = declared_names is not None
        return EncodedOutcomes(
            categories, has_category, is_declared, feedback_indices, response, request_indices
        )

    def _validate_missing_markers(self) -> None:
        """Raise `CogsimError` if a marker such as NA is often both the feedback and response."""
        if not (self.columns.feedback and self.columns.response):
            return
        feedback = factorize_cells(self.table.cells[self.columns.feedback[0]])
        response = factorize_cells(self.table.cells[self.columns.response[0]])
        is_inactive = np.logical_and.reduce([factor.is_blank for factor in self.raw_outcomes[:3]])
        for marker in sorted(
            MISSING_MARKERS.intersection(feedback.texts) - self.declarations.missing_texts
        ):
            rows = is_inactive & feedback.match_texts({marker}) & response.match_texts({marker})
            is_ever_answered = (feedback.match_texts({marker}) & ~is_inactive).any()
            if rows.sum() >= max(3, _MARKER_FRACTION * len(rows)) and is_ever_answered:
                names = sorted({marker, *self.raw_outcomes.feedback.texts} - {""})
                cause = (
                    f"{marker!r} is both the feedback and the response in {rows.sum():,} rows. If "
                    f"it is a category, give {format_keyword('categories', names)}. If it stands "
                    f"for a blank, give {self.options.format_merged_keyword('missing', [marker])}"
                )
                raise self.table.build_error(cause, self.columns.feedback[0], rows.argmax())

    def _infer_categories(self, naming_role: str) -> tuple[tuple[Any, ...], np.ndarray]:
        """Return the names in `naming_role` and `asked`, and the two columns' indices into them."""
        factors = getattr(self.raw_outcomes, naming_role), self.raw_outcomes.asked
        texts = [text for factor in factors for text in factor.texts]
        if self.columns.correct:  # A participant may never have pressed one of the keys.
            texts += map(format_cell_value, (self.options.response_map or {}).values())
        cells = ColumnCells.from_values(texts)
        row_codes = np.stack([factors[0].codes, factors[1].codes + len(factors[0].texts)])
        codes = np.append(cells.codes[row_codes], cells.codes)
        # Texts that look like integers become integers, unless a DataFrame held them as text.
        indices = [*getattr(self.columns, naming_role), *self.columns.asked]
        has_text = any(
            isinstance(value, str) and value and value not in MISSING_MARKERS
            for column_index in indices
            for value in self.table.cells[column_index].values[:MAX_CATEGORIES].tolist()
        )
        separator = self.table.separator if has_text else ""
        name = self.table.column_names[indices[0]] if indices else naming_role
        stacked = replace(
            self.table,
            column_names=[name],
            cells=[ColumnCells(cells.values, codes)],
            row_labels=codes,
            separator=separator,
            read_errors={},
        )
        variable = parse_levels(stacked, 0, ColumnDeclarations())
        if len(variable.levels) > MAX_CATEGORIES:
            cause = f"has {len(variable.levels):,} categories, and the limit is {MAX_CATEGORIES:,}"
            raise self.table.build_error(cause, indices[0])
        numbers = np.nan_to_num(variable.numbers[: row_codes.size], nan=BLANK)
        return variable.levels, numbers.astype(np.intp).reshape(row_codes.shape)

    def _build_participant_category_mask(
        self, category_count: int, *category_index_arrays: np.ndarray
    ) -> np.ndarray:
        has_category = np.zeros((len(self.participants.names), category_count), bool)
        for indices in category_index_arrays:
            rows = indices != BLANK
            has_category[self.participants.indices[rows], indices[rows]] = True
        if self.columns.correct and category_count == 2:
            has_category[:] = True
        return has_category

    def _encode_with_declared_categories(
        self, role: str, categories: tuple[Any, ...]
    ) -> np.ndarray:
        factor: TextFactor = getattr(self.raw_outcomes, role)
        names = list(map(format_cell_value, categories))
        matches = [find_matching_index(text, names) if text else BLANK for text in factor.texts]
        is_unknown = np.array([match is None for match in matches])[factor.codes]
        if is_unknown.any():
            row_index = is_unknown.argmax()
            error = build_unknown_name_error("category", factor.get_text(row_index), names)
            cause = f"{error}. Correct it, add it to `categories`, or declare it `missing`"
            if row_filter := find_separating_filter(
                self.table, self.columns, ~is_unknown, is_unknown
            ):
                keyword = self.options.format_merged_keyword("include", row_filter)
                cause += f". To leave such rows out, give {keyword}"
            raise self.table.build_error(cause, getattr(self.columns, role)[0], row_index)
        return np.array(matches)[factor.codes]

    def _encode_responses(
        self,
        categories: tuple[Any, ...],
        has_category: np.ndarray,
        feedback_indices: np.ndarray | None,
        are_categories_inferred: bool,
    ) -> np.ndarray:
        """Return each response's index, matched among its participant's categories only."""
        factor, names = self.raw_outcomes.response, list(map(format_cell_value, categories))
        if self.columns.correct and feedback_indices is not None:
            return feedback_indices
        category_sets, set_indices = np.unique(has_category, axis=0, return_inverse=True)
        pair_codes = set_indices[self.participants.indices] * len(factor.texts) + factor.codes
        pairs, inverse = np.unique(pair_codes, return_inverse=True)
        indices, is_unknown = np.full(len(pairs), BLANK), np.zeros(len(pairs), bool)
        for pair_index, pair in enumerate(pairs.tolist()):
            set_index, code = divmod(pair, len(factor.texts))
            if text := factor.texts[code]:
                category_indices = np.flatnonzero(category_sets[set_index])
                match = find_matching_index(text, [names[index] for index in category_indices])
                is_unknown[pair_index] = match is None
                indices[pair_index] = BLANK if match is None else category_indices[match]
        if is_unknown.any():
            raise response_errors.UnknownResponseDiagnosis(
                self.table,
                self.columns,
                self.options,
                self.raw_outcomes,
                names,
                is_unknown[inverse],
            ).build_error(are_categories_inferred)
        return indices[inverse]

    def _derive_feedback_from_accuracy(
        self, categories: tuple[Any, ...], has_category: np.ndarray, response: np.ndarray
    ) -> np.ndarray:
        """Return `response` on correct trials, and the other category on incorrect ones."""
        [column_index] = self.columns.correct
        is_correct = response_errors.parse_accuracy(self.raw_outcomes.feedback.texts)
        has_feedback = ~self.raw_outcomes.feedback.is_blank & (response != BLANK)
        values = np.array([BLANK if value is None else value for value in is_correct])
        values = values[self.raw_outcomes.feedback.codes]
        if (is_invalid := has_feedback & (values == BLANK)).any():
            row_index = is_invalid.argmax()
            text = self.raw_outcomes.feedback.get_text(row_index)
            cause = (
                f"{text[:40]!r} is neither right nor wrong; `correct` takes 1 and 0, true and "
                "false, or correct and incorrect"
            )
            raise self.table.build_error(cause, column_index, row_index)
        if (is_not_binary := has_category.sum(axis=1) != 2).any():
            index = is_not_binary.argmax()
            names = format_truncated_list(
                [repr(categories[k]) for k in np.flatnonzero(has_category[index])]
            )
            raise self.table.build_error(
                f"`correct` needs exactly two categories, but participant "
                f"{self.participants.names[index]!r} has {names or 'none'}. List any code for no "
                "response in `timeout_codes`, give the two in `categories`, or give `feedback`, "
                "the column of the true category, in place of `correct`"
            )
        index_sums = (has_category @ np.arange(len(categories)))[self.participants.indices]
        return np.where(has_feedback, np.where(values == 1, response, index_sums - response), BLANK)


def _validate_categories(names: list[Any]) -> tuple[Any, ...]:
    # numpy's scalars cannot be stored as JSON.
    categories = tuple(name.item() if hasattr(name, "item") else name for name in names)
    are_scalars = all(isinstance(name, str | int | float) for name in categories)
    are_distinct = len(set(map(format_cell_value, categories))) == len(names)
    if not (categories and are_scalars and are_distinct):
        raise CogsimError(f"categories: expected a list of different names, not {names!r:.60}")
    return categories
