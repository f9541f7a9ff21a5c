"""Detect rows that were sorted, where no trial counter shows it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.keywords import format_keyword
from cogsim.tables.roles import normalize_column_name
from cogsim.tables.trials.canonical import TrialTable
from cogsim.tables.trials.columns import (
    COUNTER_NAME,
    LOOP_COUNTER_NAME,
    WEAK_COUNTER_NAME,
    find_unassigned_columns,
    list_unassigned_columns,
)
from cogsim.tables.trials.loading import SOURCE_FILE
from cogsim.tables.trials.ordering import (
    compute_diffs_within_groups,
    flag_repeats_within_groups,
    parse_counter_columns,
    try_compute_sort_key,
    try_parse_numbers,
)
from cogsim.tables.trials.sections import (
    EARLY_PHASE,
    SECTION_NUMBER_NAME,
    find_test_sections,
    format_order_keyword,
)
from cogsim.tables.trials.values import TextFactor, combine_codes, factorize_cells

KEEP_ORDER_ADVICE = f"If the rows are right as they stand, give {format_keyword('order', False)}"
_MIN_SORTED_ROWS = 12
"""Fewer rows may be sorted by chance."""


@dataclass(frozen=True)
class BaseOrderValidator:
    """The base of the validators of row order. Derived arrays cover the rows in `row_indices`."""

    trials: TrialTable
    declarations: ColumnDeclarations
    section_columns: list[int]

    @cached_property
    def row_indices(self) -> np.ndarray:
        return np.flatnonzero(self.trials.is_active)

    @cached_property
    def participant_indices(self) -> np.ndarray:
        return self.trials.participant_indices[self.row_indices]

    def _factorize_column(self, column_index: int) -> TextFactor:
        factor = factorize_cells(self.trials.table.cells[column_index])
        return factor._replace(codes=factor.codes[self.row_indices])

    def _combine_with_participant(self, *code_arrays: np.ndarray) -> np.ndarray:
        return combine_codes([self.participant_indices, *code_arrays], len(self.row_indices))


@dataclass(frozen=True)
class RowOrderValidator(BaseOrderValidator):
    """A validator of a table whose rows are in file order, because `order` is not given."""

    counters: dict[int, np.ndarray]

    @cached_property
    def section_factors(self) -> dict[int, TextFactor]:
        return {
            column_index: self._factorize_column(column_index)
            for column_index in self.section_columns
        }

    def _flag_changes_within_participant(self, codes: np.ndarray) -> np.ndarray:
        return abs(compute_diffs_within_groups(codes, self.participant_indices)) > 0

    def _is_increasing_within_participants(self, values: np.ndarray) -> bool:
        values = values[self.row_indices]
        return not (
            np.isnan(values).any()
            or (compute_diffs_within_groups(values, self.participant_indices) <= 0).any()
        )

    def validate_rows(self) -> None:
        """Raise `CogsimError` for re-sorted rows or sections, unless a counter always increases."""
        table, columns = self.trials.table, self.trials.columns
        if any(map(self._is_increasing_within_participants, self.counters.values())):
            return
        weak_counters = parse_counter_columns(table, columns, WEAK_COUNTER_NAME)
        if any(map(self._is_increasing_within_participants, weak_counters.values())):
            return
        for column_index, values in weak_counters.items():
            self._validate_weak_counters({column_index: values})
        if loop_counters := parse_counter_columns(table, columns, LOOP_COUNTER_NAME):
            self._validate_weak_counters(loop_counters)
        self._validate_section_order()

    def _validate_weak_counters(self, counters: dict[int, np.ndarray]) -> None:
        """Raise `CogsimError` if `counters` decrease while another column is sorted."""
        table, columns = self.trials.table, self.trials.columns
        parts = [values[self.row_indices] for values in counters.values()]
        ranks = combine_codes(
            (np.unique(p, return_inverse=True)[1] for p in parts), len(self.row_indices)
        )
        files = self._factorize_column(table.column_names.index(SOURCE_FILE))
        sections = (factor.codes for factor in [*self.section_factors.values(), files])
        groups = self._combine_with_participant(*sections, *map(np.isnan, parts))
        order = np.argsort(groups, kind="stable")
        steps = compute_diffs_within_groups(ranks[order], groups[order])
        participant_indices = self.participant_indices[order]
        is_suspect = np.bincount(participant_indices, steps < 0) > 0
        is_suspect &= np.bincount(participant_indices) >= _MIN_SORTED_ROWS
        # Sorting cannot restore an order from a key that repeats, such as an item's number.
        is_suspect &= (
            np.bincount(participant_indices, flag_repeats_within_groups(ranks, groups)[order]) == 0
        )
        if not is_suspect.any():
            return
        first_column = next(iter(counters))
        may_name_items = normalize_column_name(table.column_names[first_column]).endswith("id")
        never_blocked = [*columns.features, *columns.response]
        excluded = [*counters, *find_unassigned_columns(table, columns, COUNTER_NAME)]
        other_indices = [c for c in list_unassigned_columns(table, columns) if c not in excluded]
        for column_index in [*never_blocked, *columns.feedback, *columns.correct, *other_indices]:
            changes = compute_diffs_within_groups(
                self._rank_column_cells(column_index)[order], groups[order]
            )
            is_sorted = (np.bincount(participant_indices, changes > 0) > 0) ^ (
                np.bincount(participant_indices, changes < 0) > 0
            )
            is_sorted &= is_suspect
            if may_name_items:
                # With items in random order, a valid file still has increasing times and blocks.
                is_tie = (changes == 0) & is_suspect[participant_indices]
                is_stable = is_tie.sum() >= _MIN_SORTED_ROWS and (steps[is_tie] > 0).all()
                is_sorted &= (is_sorted == is_suspect).all() and (
                    column_index in never_blocked or is_stable
                )
            if is_sorted.any():
                does_restart = flag_repeats_within_groups(ranks, self.participant_indices)[
                    is_suspect[self.participant_indices]
                ]
                outer_columns = self.section_columns if does_restart.any() else []
                index = order[np.argmax((steps < 0) & is_sorted[participant_indices])]
                name = table.column_names[column_index]
                cause = f"has this column out of order, and {name!r} in order"
                raise self._build_sorted_rows_error(
                    cause, first_column, index, [*outer_columns, *counters]
                )

    def _rank_column_cells(self, column_index: int) -> np.ndarray:
        """Return the rank of each row's cell, as a spreadsheet sorts it."""
        values = try_parse_numbers(self.trials.table, column_index)
        if values is not None:
            return np.unique(values[self.row_indices], return_inverse=True)[1]
        factor = self._factorize_column(column_index)
        texts = np.array([text.casefold() for text in factor.texts], object)
        return np.unique(texts, return_inverse=True)[1][factor.codes]

    def _validate_section_order(self) -> None:
        """Raise `CogsimError` if sections are sorted by name and not chronologically."""
        table = self.trials.table
        numbered_indices = find_unassigned_columns(table, self.trials.columns, SECTION_NUMBER_NAME)
        name_violations, number_violations = {}, {}
        for column_index in self.section_columns:
            numbers = try_compute_sort_key(table, column_index, self.declarations)
            if numbers is None or column_index in self.declarations.levels:
                name_violations[column_index] = self._flag_tests_before_training(column_index)
            elif column_index in numbered_indices:
                number_violations[column_index] = self._flag_section_decreases(
                    column_index, numbers[self.row_indices]
                )
        violations = {
            c: mask for c, mask in (name_violations | number_violations).items() if mask.any()
        }
        if not violations:
            return
        column_index, is_violation = next(iter(violations.items()))
        index, factor = int(is_violation.argmax()), self.section_factors[column_index]
        cause = f"has {factor.get_text(index)!r} after {factor.get_text(index - 1)!r}"
        if column_index in name_violations:
            cause = (
                f"has {factor.get_text(index)!r} before any teaching, and the sections are in "
                "alphabetical order"
            )
        # Blocks that recur in each session are sorted within it.
        is_nested = self._has_recurring_sections(column_index)
        outer_indices = [
            c
            for c in self.section_factors
            if is_nested and c not in violations and not self._has_recurring_sections(c)
        ]
        raise self._build_sorted_rows_error(
            cause, column_index, index, [*outer_indices, *violations]
        )

    def _has_recurring_sections(self, column_index: int) -> bool:
        codes = self.section_factors[column_index].codes
        is_change = self._flag_changes_within_participant(codes)
        return bool((is_change & flag_repeats_within_groups(codes, self.participant_indices)).any())

    def _flag_section_decreases(self, column_index: int, section_numbers: np.ndarray) -> np.ndarray:
        """Return a mask of the rows at which a section's number decreases, and does not restart."""
        is_violation = compute_diffs_within_groups(section_numbers, self.participant_indices) < 0
        if not is_violation.any():
            return is_violation
        is_repeat = flag_repeats_within_groups(section_numbers, self.participant_indices)
        if self.counters:  # `_CounterValidator` has already validated the sections that recur.
            is_violation &= ~is_repeat
        for other, factor in self.section_factors.items():
            if other != column_index:
                is_new = ~flag_repeats_within_groups(factor.codes, self.participant_indices)
                is_violation &= ~(
                    self._flag_changes_within_participant(factor.codes) & (is_new | is_repeat)
                )
        return is_violation

    def _flag_tests_before_training(self, column_index: int) -> np.ndarray:
        """Return a mask of the test rows that precede all training, among alphabetical sections."""
        trials = self.trials
        factor = self.section_factors[column_index]
        participant_indices = self.participant_indices
        is_test = factor.match_texts(
            find_test_sections(trials.table, column_index, trials.has_feedback)
        )
        is_early = factor.match_texts(set(filter(EARLY_PHASE.fullmatch, factor.texts)))
        is_training = trials.has_feedback[self.row_indices] & ~is_test & ~is_early
        is_first = ~flag_repeats_within_groups(factor.codes, participant_indices)
        steps = compute_diffs_within_groups(
            self._rank_column_cells(column_index)[is_first], participant_indices[is_first]
        )
        is_alphabetical = np.bincount(participant_indices[is_first], steps < 0) == 0
        first_training_indices = np.full(len(is_alphabetical), len(participant_indices))
        np.minimum.at(
            first_training_indices, participant_indices[is_training], np.flatnonzero(is_training)
        )
        is_suspect = is_alphabetical & (first_training_indices < len(participant_indices))
        is_after = np.arange(len(participant_indices)) > first_training_indices[participant_indices]
        # Test items that are interleaved with training items are not a separate section.
        groups = self._combine_with_participant(
            *(section.codes for section in self.section_factors.values())
        )
        return (
            is_test & is_suspect[participant_indices] & (np.bincount(groups, is_after) == 0)[groups]
        )

    def _build_sorted_rows_error(
        self, cause: str, column_index: int, active_row_index: int, order_columns: list[int]
    ) -> CogsimError:
        trials, row_index = self.trials, self.row_indices[active_row_index]
        varying_indices = [
            column_index
            for column_index in order_columns
            if column_index not in self.section_factors
            or self._flag_changes_within_participant(self.section_factors[column_index].codes).any()
        ]
        remedy = format_order_keyword(
            trials.table, varying_indices, trials.options, self.declarations, trials.has_feedback
        )
        return trials.table.build_error(
            f"{trials.format_participant(row_index)} {cause}. If the rows were sorted, give "
            f"{remedy}. {KEEP_ORDER_ADVICE}",
            column_index,
            row_index,
        )
