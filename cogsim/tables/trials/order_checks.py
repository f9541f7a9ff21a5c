"""Validation that each participant's rows are distinct trials in chronological order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.keywords import convert_to_list, format_keyword
from cogsim.tables.trials.canonical import TrialTable
from cogsim.tables.trials.columns import list_unassigned_columns
from cogsim.tables.trials.loading import SOURCE_FILE
from cogsim.tables.trials.ordering import (
    compute_sort_key,
    flag_repeats_within_groups,
    parse_counter_columns,
    try_compute_sort_key,
)
from cogsim.tables.trials.sections import find_section_columns, format_order_keyword
from cogsim.tables.trials.sorting_checks import (
    KEEP_ORDER_ADVICE,
    BaseOrderValidator,
    RowOrderValidator,
)
from cogsim.tables.trials.values import combine_codes, factorize_cells, format_cell_value

MIN_COPY_LENGTH = 12
"""A shorter sequence of trials may be repeated exactly by chance."""


def validate_trial_order(trials: TrialTable, declarations: ColumnDeclarations) -> None:
    """Raise `CogsimError` for duplicated rows, unordered rows or a name reused across files."""
    if trials.options.order is False:
        return
    if not trials.options.is_design:
        _validate_no_duplicated_rows(trials)
    table = trials.table
    section_columns = find_section_columns(table, trials.columns)
    order_columns = table.find_columns(convert_to_list(trials.options.order))
    counters = parse_counter_columns(table, trials.columns)
    is_sorted_by_counter = bool(order_columns) and order_columns[-1] not in section_columns
    if is_sorted_by_counter:
        counters = {order_columns[-1]: compute_sort_key(table, order_columns[-1], declarations)}
    section_columns += [
        column_index
        for column_index in order_columns
        if column_index not in (*section_columns, *counters)
    ]
    validators = [
        _CounterValidator(
            trials, declarations, section_columns, column_index, values, is_sorted_by_counter
        )
        for column_index, values in counters.items()
    ]
    # One consistent counter establishes the order, even if other counters are inconsistent.
    if validators and all(validator.first_violation_index is not None for validator in validators):
        raise validators[0].build_error()
    if not order_columns:
        if not validators:
            _validate_participant_not_split_across_files(trials, section_columns)
        RowOrderValidator(trials, declarations, section_columns, counters).validate_rows()


def _validate_no_duplicated_rows(trials: TrialTable) -> None:
    """Raise `CogsimError` if a participant's rows, errors included, repeat two or three times."""
    table = trials.table
    columns = [*trials.columns.list_indices(), *list_unassigned_columns(table, trials.columns)]
    columns = [column for column in columns if table.column_names[column] != SOURCE_FILE]
    for name, rows in trials.iterate_participants():
        if not (trials.is_error[rows].any() or trials.is_example[rows].any()):
            continue
        for copy_count in (2, 3):
            length, remainder = divmod(rows.stop - rows.start, copy_count)
            if remainder or length < MIN_COPY_LENGTH:
                continue
            if not _is_periodic(trials.stimuli[rows], length):
                continue
            values = [
                table.cells[column].values[table.cells[column].codes[rows]] for column in columns
            ]
            is_copy = all(_is_periodic(column, length) for column in values)
            # A design that cycles through a few trials has a shorter period as well.
            is_cycle = any(
                all(_is_periodic(column, period) for column in values)
                for period in range(1, length if is_copy else 0)
                if length % period == 0
            )
            if is_copy and not is_cycle:
                cause = (
                    f"from here, participant {name!r} has an exact copy of the {length:,} rows "
                    f"from row {table.row_labels[rows.start]}; remove the copy. {KEEP_ORDER_ADVICE}"
                )
                raise table.build_error(cause, row_index=rows.start + length)


def _is_periodic(values: np.ndarray, period: int) -> bool:
    return np.array_equal(values[period:], values[:-period], equal_nan=values.dtype.kind == "f")


def _validate_participant_not_split_across_files(
    trials: TrialTable, section_columns: list[int]
) -> None:
    """Raise `CogsimError` if one section of a participant's trials continues in another file.

    This applies only to a table with no counter.
    """
    table = trials.table
    files = factorize_cells(table.cells[table.column_names.index(SOURCE_FILE)])
    if len(files.texts) == 1:
        return
    sections = (factorize_cells(table.cells[column]).codes for column in section_columns)
    keys = combine_codes([trials.participant_indices, *sections], len(table.row_labels))
    is_violation = flag_repeats_within_groups(keys, trials.participant_indices)[1:] & (
        np.diff(files.codes) != 0
    )
    if is_violation.any():
        row_index = is_violation.argmax() + 1
        cause = (
            f"{trials.format_participant(row_index)} is also in {files.get_text(row_index - 1)}. "
            "If each file is another person, give "
            f"{_format_participant_keyword(trials, SOURCE_FILE)}. If they are one person's "
            "sessions, list the files in the order of time, and give "
            f"{format_keyword('order', False)}"
        )
        raise table.build_error(cause, row_index=row_index)


def _format_participant_keyword(trials: TrialTable, column_name: str) -> str:
    names = [trials.table.column_names[column] for column in trials.columns.participant]
    if not names and len(trials.participant_names) > 1:  # Each file is a participant.
        names = [SOURCE_FILE]
    return format_keyword("participant", [*names, column_name])


@dataclass(frozen=True)
class _CounterValidator(BaseOrderValidator):
    """A validator of one counter column, over the active rows in which it has a value."""

    column_index: int
    all_values: np.ndarray
    is_sort_key: bool

    @cached_property
    def row_indices(self) -> np.ndarray:
        return np.flatnonzero(self.trials.is_active & ~np.isnan(self.all_values))

    @cached_property
    def counter_values(self) -> np.ndarray:
        return self.all_values[self.row_indices]

    def _get_column_codes(self, column_index: int) -> np.ndarray:
        return self._factorize_column(column_index).codes

    @cached_property
    def section_codes(self) -> np.ndarray:
        """A code for each combination of participant and section."""
        return self._combine_with_participant(*map(self._get_column_codes, self.section_columns))

    @cached_property
    def is_new_section(self) -> np.ndarray:
        return ~flag_repeats_within_groups(self.section_codes, self.participant_indices)

    def _flag_participants_with_repeats(self, group_codes: np.ndarray) -> np.ndarray:
        """Return, for each participant, whether a counter value occurs twice within one group."""
        is_repeat = flag_repeats_within_groups(self.counter_values, group_codes)
        return np.bincount(self.participant_indices, is_repeat) > 0

    @cached_property
    def first_violation_index(self) -> int | None:
        """The index in `row_indices` of the first invalid step of the counter, or None."""
        if not len(self.row_indices):
            return None
        steps = np.diff(self.counter_values, prepend=-np.inf)
        is_violation = (steps <= 0) & (np.diff(self.participant_indices, prepend=-1) == 0)
        if not is_violation.any():
            return None
        # A counter that repeats no value does not restart: its sections are out of order.
        does_restart = self._flag_participants_with_repeats(self.participant_indices)
        is_violation &= ~(self.is_new_section & does_restart[self.participant_indices])
        if not is_violation.any():
            return None
        if not self.is_sort_key and self._are_violations_by_design(is_violation, steps):
            return None
        return int(is_violation.argmax())

    def _are_violations_by_design(
        self, is_violation: np.ndarray, counter_steps: np.ndarray
    ) -> bool:
        """Return whether the violations are trials of several rows, or phases that alternate."""
        if self._find_distinguishing_column(int(is_violation.argmax())) is not None:
            return False
        stimuli = self.trials.stimuli[self.row_indices]
        is_new_stimulus = np.diff(stimuli, axis=0, prepend=np.nan).any(axis=1)
        is_section_change = np.diff(self.section_codes, prepend=-1) != 0
        is_same_trial = (counter_steps == 0) & is_new_stimulus & ~is_section_change
        is_recurring_phase = (
            is_section_change
            & ~self.is_new_section
            & (self.counter_values == self.counter_values.min())
        )
        affected_count = len(np.unique(self.participant_indices[is_violation]))
        is_common = 2 * affected_count > len(self.trials.participant_names)
        return bool(is_common and (is_same_trial | is_recurring_phase)[is_violation].all())

    def _find_distinguishing_column(self, violation_index: int) -> int | None:
        """Return a column that splits the participant at `violation_index` into valid sequences."""
        participant = self.participant_indices[violation_index]
        participant_mask = self.participant_indices == participant
        if not self._flag_participants_with_repeats(self.section_codes)[participant]:
            return None
        for column_index in list_unassigned_columns(self.trials.table, self.trials.columns):
            codes = self._get_column_codes(column_index)
            # A column such as the reaction time would split them into single rows.
            if 4 * len(np.unique(codes[participant_mask])) > participant_mask.sum():
                continue
            group_codes = self._combine_with_participant(self.section_codes, codes)
            if not self._flag_participants_with_repeats(group_codes)[participant]:
                return column_index
        return None

    def _select_minimal_section_columns(self) -> list[int]:
        """Return the fewest section columns within which the counter does not restart."""
        table = self.trials.table
        codes = {c: self._get_column_codes(c) for c in self.section_columns}
        repeat_count = self._flag_participants_with_repeats(self.section_codes).sum()
        # Columns of words are dropped first, since their order can only be guessed.
        for column_index in sorted(
            codes, key=lambda c: try_compute_sort_key(table, c, self.declarations) is not None
        ):
            other_codes = self._combine_with_participant(
                *(codes[other] for other in codes if other != column_index)
            )
            if self._flag_participants_with_repeats(other_codes).sum() == repeat_count:
                del codes[column_index]
        return list(codes)

    def build_error(self) -> CogsimError:
        """Build the error for `first_violation_index`, with a keyword for each interpretation."""
        violation_index, trials, table = self.first_violation_index, self.trials, self.trials.table
        assert violation_index is not None
        row_index = self.row_indices[violation_index]
        previous_row_index = self.row_indices[violation_index - 1]
        cells = table.cells[self.column_index]
        participant = self.participant_indices[violation_index]
        cause = (
            f"{trials.format_participant(row_index)} has {format_cell_value(cells[row_index])} "
            f"after {format_cell_value(cells[previous_row_index])}"
        )
        if not self._flag_participants_with_repeats(self.section_codes)[participant]:
            columns = [*self._select_minimal_section_columns(), self.column_index]
            keyword = format_order_keyword(
                table, columns, trials.options, self.declarations, trials.has_feedback
            )
            remedy = f"If the rows are out of order, give {keyword}"
        elif (column_index := self._find_distinguishing_column(violation_index)) is not None:
            name = table.column_names[column_index]
            cause += f", and each value of {name!r} has a sequence of its own"
            remedy = (
                "If those are different people or separate learning problems, give "
                f"{_format_participant_keyword(trials, name)}"
            )
            if name == SOURCE_FILE:
                remedy += ". If they are one person's sessions, list the files in the order of time"
        else:
            remedy = (
                "If rows were pasted twice, remove the copy. If they are different people, give "
                "each a name of their own"
            )
        return table.build_error(
            f"{cause}. {remedy}. {KEEP_ORDER_ADVICE}", self.column_index, row_index
        )
