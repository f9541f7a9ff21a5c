"""Find the columns that divide a participant's trials into phases, blocks or sessions."""

import re
from collections.abc import Sequence

import numpy as np

from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.keywords import format_keyword
from cogsim.tables.table import RawTable
from cogsim.tables.trials.columns import (
    TrialColumns,
    find_unassigned_columns,
    list_unassigned_columns,
)
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.ordering import try_compute_sort_key
from cogsim.tables.trials.values import factorize_cells, get_natural_sort_key

_SECTION = r"(phase|block|session|stage|epoch)"
_SECTION_NAME = re.compile(rf"(.* )?{_SECTION}(s|n|no|nr|num|number|\d)?( .*)?")
SECTION_NUMBER_NAME = re.compile(rf"(\w+ )?{_SECTION} ?(s|n|no|nr|num|number|index|idx)?")
"""Unlike `block_type`, such a column counts its sections."""

_SUFFIX = r"(ing)?[ _-]?(phase|block|trials?)?[ _-]?\d*"
TEST_PHASE = re.compile(rf"((post|final)[ _-]?)?(test|transfer|generali[sz]ation){_SUFFIX}", re.I)
PRACTICE_PHASE = re.compile(rf"practi[cs]e{_SUFFIX}", re.I)
EARLY_PHASE = re.compile(rf"(pre[ _-]?test|baseline){_SUFFIX}|{PRACTICE_PHASE.pattern}", re.I)
_TRAINING_PHASE = re.compile(rf"(train|learn|study|acquisition){_SUFFIX}", re.I)
MAX_PHASE_COUNT = 12


def find_section_columns(table: RawTable, columns: TrialColumns) -> list[int]:
    """Return the columns that are named like sections, or that have two values such as "test"."""
    named_indices = find_unassigned_columns(table, columns, _SECTION_NAME)
    return [
        column_index
        for column_index in list_unassigned_columns(table, columns)
        if column_index in named_indices
        or _count_phase_names(table.cells[column_index].values) >= 2
    ]


def _count_phase_names(values: np.ndarray) -> int:
    texts = {str(value).casefold() for value in values} if len(values) <= MAX_PHASE_COUNT else ()
    patterns = TEST_PHASE, EARLY_PHASE, _TRAINING_PHASE
    return sum(any(pattern.fullmatch(text) for pattern in patterns) for text in texts)


def find_test_sections(table: RawTable, column_index: int, has_feedback: np.ndarray) -> set[str]:
    """Return the column's values that are named like a test, or that never have feedback."""
    factor = factorize_cells(table.cells[column_index])
    feedback_sections = set(factor.list_distinct_texts(has_feedback))
    return {
        text
        for text in filter(None, factor.texts)
        if (text not in feedback_sections or TEST_PHASE.fullmatch(text))
        and not EARLY_PHASE.fullmatch(text)
    }


def format_order_keyword(
    table: RawTable,
    order_columns: Sequence[int],
    options: TrialOptions,
    declarations: ColumnDeclarations,
    has_feedback: np.ndarray,
) -> str:
    """Format `order`, with `levels` for any column of words: practice, training, then tests."""
    names, levels = [table.column_names[column_index] for column_index in order_columns], {}
    for column_index in order_columns:
        if try_compute_sort_key(table, column_index, declarations) is None:
            factor = factorize_cells(table.cells[column_index])
            first_rows = np.unique(factor.codes, return_index=True)[1]
            texts = list(filter(None, map(factor.get_text, np.sort(first_rows))))
            test_sections = find_test_sections(table, column_index, has_feedback)
            texts.sort(key=lambda text: (text in test_sections, not EARLY_PHASE.fullmatch(text)))
            if all(text[-1].isdecimal() for text in texts):  # train1, test1, train2, test2
                texts.sort(key=lambda text: get_natural_sort_key(text)[-2])
            levels[table.column_names[column_index]] = texts
    keyword = format_keyword("order", names[0] if len(names) == 1 else names)
    if not levels:
        return keyword
    return (
        f"{keyword} with {options.format_merged_keyword('levels', levels)}, after checking the "
        "levels' order against your design"
    )
