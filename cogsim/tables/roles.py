"""Classification of columns as features, identifiers or duplicates of the label.

A subject trained on row numbers would score perfectly on any table sorted by category. A column is
flagged only on the evidence of its cells. Its name can confirm a flag, but is never sufficient.
"""

import re
from dataclasses import dataclass, field

import numpy as np

from cogsim.tables.table import ParsedVariable, RawTable

MIN_IDENTIFIER_VALUES = 8
"""A column with fewer distinct values than this is plausibly a factor of the design."""
DOMINANT_FRACTION = 0.9
SIGNIFICANCE_LEVEL = 0.01
"""A pattern with a lower probability than this is not attributed to chance."""
YEAR_RANGE = range(1600, 2100)
"""Integers that all lie in this range are treated as years, and not as serial numbers."""

_INDEX_COLUMN_NAME = re.compile(r"|unnamed: \d+|\.\.\.1|rownames|row\.names", re.IGNORECASE)
_IDENTIFIER_NAME = re.compile(
    r"(.* )?id|id .*|(participant|subject|subj|ppt|pid|trial|stimulus|stim|item)"
    r"( ?(id|no|nr|num|number|code|name|index))?"
)
_TIMESTAMP_NAME = re.compile(r"time|clock|elapsed|start|stop|onset", re.IGNORECASE)
_LABEL_WORDS = {"category", "class", "code", "label", "target"}
FILE_NAME = re.compile(r".+\.[a-zA-Z]\w{2,3}")


@dataclass
class ColumnRoles:
    """Reasons, by column index, for the columns that may not be features.

    An `excluded` column is not a feature. An `ambiguous` one needs the user's decision. One in
    `notices` is used as a feature, with a warning.
    """

    excluded: dict[int, str] = field(default_factory=dict)
    ambiguous: dict[int, str] = field(default_factory=dict)
    notices: dict[int, str] = field(default_factory=dict)

    def flag_non_feature(self, variable: ParsedVariable, reason: str, is_confirmed: bool) -> None:
        """Record `variable` as excluded if `is_confirmed`, and otherwise as ambiguous."""
        (self.excluded if is_confirmed else self.ambiguous)[variable.column_index] = reason

    def is_usable_column(self, variable: ParsedVariable) -> bool:
        """Return whether `variable` is neither excluded nor ambiguous."""
        return (
            variable.column_index not in self.excluded
            and variable.column_index not in self.ambiguous
        )


def is_index_column(table: RawTable, column_index: int) -> bool:
    """Return whether the column is the unnamed leading index that R and pandas write."""
    if not all(map(_INDEX_COLUMN_NAME.fullmatch, table.column_names[: column_index + 1])):
        return False
    values = table.cells[column_index].values
    return not any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", str(value)) for value in values[:100])


def infer_column_roles(
    variables: list[ParsedVariable], declared_indices: set[int], label: ParsedVariable | None
) -> ColumnRoles:
    """Find the `variables` that are not features, or may not be.

    The columns in `declared_indices` were selected by the user, and are always features. `label`
    holds the categories, or is None.
    """
    roles = ColumnRoles()
    varying_variables = [
        variable
        for variable in variables
        if np.nanmin(variable.numbers) < np.nanmax(variable.numbers)
    ]
    candidates = [
        variable
        for variable in varying_variables
        if variable.column_index not in declared_indices and _has_integer_codes(variable)
    ]
    # Flag row identifiers first: they would mask a factorial design among the other columns.
    for variable in candidates:
        _flag_row_identifier(variable, roles)
    for variable in filter(roles.is_usable_column, varying_variables):
        if (
            variable.column_index not in declared_indices
            and not variable.levels
            and len(varying_variables) > 1
        ):
            _flag_increasing_column(variable, label, roles)
    usable_variables = list(filter(roles.is_usable_column, varying_variables))
    for variable in filter(roles.is_usable_column, candidates):
        other_variables = [other for other in usable_variables if other is not variable]
        if other_variables and label:
            _flag_label_duplicate(variable, other_variables, label, roles)
        if other_variables and roles.is_usable_column(variable):
            _flag_stimulus_or_group_identifier(variable, other_variables, label, roles)
        if not roles.is_usable_column(variable):
            usable_variables = other_variables
    if len(varying_variables) - len(roles.excluded) == 1:
        roles.ambiguous.clear()  # The only remaining column must be the feature.
    return roles


def _flag_row_identifier(variable: ParsedVariable, roles: ColumnRoles) -> None:
    numbers = variable.numbers[~variable.missing_mask]
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) <= 2:  # A binary feature.
        return
    has_identifier_name = is_identifier_name(variable.name)
    if variable.levels and len(values) > DOMINANT_FRACTION * len(variable.numbers):
        roles.flag_non_feature(variable, "names each row", is_confirmed=True)
    elif len(values) == len(numbers) and (
        has_identifier_name or (not variable.levels and _are_serial_numbers(values))
    ):
        roles.flag_non_feature(variable, "numbers each row", is_confirmed=has_identifier_name)
    elif has_identifier_name and _has_digit_in_every_level(variable):
        is_sequential = np.isin(np.diff(numbers), (0, 1)).mean() > DOMINANT_FRACTION
        is_balanced = (
            _are_counts_balanced(counts)
            if len(values) >= MIN_IDENTIFIER_VALUES
            else not np.ptp(counts)
        )
        if is_sequential or is_balanced:
            roles.flag_non_feature(variable, "numbers groups of rows", is_confirmed=True)


def _flag_increasing_column(
    variable: ParsedVariable, label: ParsedVariable | None, roles: ColumnRoles
) -> None:
    """Flag a strictly increasing `variable`: it is a timestamp, or a measurement used to sort."""
    numbers = variable.numbers[~variable.missing_mask]
    if len(numbers) < MIN_IDENTIFIER_VALUES or (np.diff(numbers) <= 0).any():
        return
    observation = "rises from each row to the next, as a clock would"
    if _TIMESTAMP_NAME.search(variable.name):
        roles.flag_non_feature(variable, observation, is_confirmed=False)
    elif label and np.mean(np.diff(label.numbers) == 0) > DOMINANT_FRACTION:
        steps = np.diff(numbers)
        if not np.allclose(steps, steps[0]):  # Equal steps indicate a designed series.
            roles.notices[variable.column_index] = observation


def find_group_identifying_features(
    group: ParsedVariable, inputs: list[ParsedVariable], targets: list[ParsedVariable]
) -> list[ParsedVariable]:
    """Return the `inputs` that identify a group of rows, such as one participant's trials.

    If each participant has one label and a distinct age, a subject can memorise the label from the
    age, and only held-out participants test generalisation. `group` is a column that is not an
    input. The result is empty if it defines no such groups.
    """
    group_count = len(np.unique(group.numbers[~group.missing_mask]))
    min_group_count = max(MIN_IDENTIFIER_VALUES, len(targets[0].levels) + 1)
    if not min_group_count <= group_count <= len(group.numbers) / 2:
        return []
    if not _has_functional_dependency(group, targets):
        return []
    constant_features = [
        variable for variable in inputs if _has_functional_dependency(group, [variable])
    ]
    if not 0 < len(constant_features) < len(inputs):
        return []
    return constant_features if _count_distinct_rows(constant_features) > group_count / 2 else []


def _flag_label_duplicate(
    variable: ParsedVariable,
    other_variables: list[ParsedVariable],
    label: ParsedVariable,
    roles: ColumnRoles,
) -> None:
    category_count = len(label.levels)
    if len(np.unique(variable.numbers[~variable.missing_mask])) != category_count:
        return
    if not _has_functional_dependency(variable, [label]):
        return
    if not _has_functional_dependency(label, [variable], ~variable.missing_mask):
        return
    words = set(normalize_column_name(variable.name).split())
    label_words = set(normalize_column_name(label.name).split())
    has_label_name = bool(words & _LABEL_WORDS or (label_words and label_words <= words))
    stimulus_count = _count_distinct_rows([variable, *other_variables])
    # One feature may define the categories of a factorial design, as in Shepard's type I.
    is_factorial = stimulus_count == category_count * _count_distinct_rows(other_variables)
    if not has_label_name and (is_factorial or stimulus_count == category_count):
        return
    if has_label_name or category_count > 2:
        roles.flag_non_feature(variable, "restates the label", is_confirmed=has_label_name)
    else:
        roles.notices[variable.column_index] = "alone tells the two categories apart"


def _flag_stimulus_or_group_identifier(
    variable: ParsedVariable,
    other_variables: list[ParsedVariable],
    label: ParsedVariable | None,
    roles: ColumnRoles,
) -> None:
    numbers = variable.numbers[~variable.missing_mask]
    values, counts = np.unique(numbers, return_counts=True)
    has_identifier_name = is_identifier_name(variable.name)
    if len(values) <= 2 or (len(values) < MIN_IDENTIFIER_VALUES and not has_identifier_name):
        return
    if variable.levels and all(FILE_NAME.fullmatch(str(level)) for level in variable.levels):
        roles.flag_non_feature(variable, "names the stimuli's files", is_confirmed=True)
        return
    # A numeric feature that is a function of one other, such as its square, is no identifier.
    may_identify = (
        has_identifier_name
        or variable.levels
        or (len(other_variables) > 1 and _are_serial_numbers(values))
    )
    if may_identify and _has_functional_dependency(variable, other_variables):
        if _count_distinct_rows(other_variables) > DOMINANT_FRACTION * len(values):
            is_confirmed = has_identifier_name or bool(variable.levels)
            roles.flag_non_feature(variable, "identifies each stimulus", is_confirmed)
        return
    if not (_are_counts_balanced(counts) and _is_counter(values)):
        return
    is_contiguous = np.count_nonzero(np.diff(numbers)) + 1 == len(values) and counts.min() > 1
    if _has_digit_in_every_level(variable):
        is_grouped = is_contiguous or (
            label is not None and _is_crossed_with_label(variable, label)
        )
    else:
        is_grouped = is_contiguous and has_identifier_name
    # A factor of a design forms groups too, but each group repeats the stimuli of the others.
    if (
        is_grouped
        and _count_distinct_rows([variable, *other_variables])
        < len(values) * _count_distinct_rows(other_variables) / 2
    ):
        reason = f"marks {len(values):,} groups of rows, as a participant's number would"
        roles.flag_non_feature(variable, reason, is_confirmed=has_identifier_name)


def _is_crossed_with_label(variable: ParsedVariable, label: ParsedVariable) -> bool:
    """Return whether every value of `variable` occurs equally often with every category."""
    present_mask = ~variable.missing_mask
    values, inverse = np.unique(variable.numbers[present_mask], return_inverse=True)
    _, counts = np.unique(
        inverse * len(label.levels) + label.numbers[present_mask], return_counts=True
    )
    return len(counts) == len(values) * len(label.levels) and not np.ptp(counts)


def _has_integer_codes(variable: ParsedVariable) -> bool:
    """Return whether `variable` holds levels or integers. Any other column is a measurement."""
    return np.array_equal(variable.numbers, np.rint(variable.numbers), equal_nan=True)


def _has_digit_in_every_level(variable: ParsedVariable) -> bool:
    """Return whether `variable` is numeric, or has only levels such as "S01"."""
    return all(re.search(r"\d", str(level)) for level in variable.levels)


def _is_counter(sorted_values: np.ndarray) -> bool:
    """Return whether the integers `sorted_values` have a minimum step of 1, and are not years."""
    are_years = int(sorted_values[0]) in YEAR_RANGE and int(sorted_values[-1]) in YEAR_RANGE
    return bool(np.diff(sorted_values).min() == 1) and not are_years


def _are_serial_numbers(sorted_values: np.ndarray) -> bool:
    """Return whether distinct integers are so dense that random measurements would have a tie."""
    gaps = np.diff(sorted_values)
    # The few wide gaps are discounted, as between a group numbered from 101 and one from 201.
    span = 1 + np.minimum(gaps, np.quantile(gaps, DOMINANT_FRACTION, method="lower")).sum()
    no_tie_probability = np.prod(1 - np.arange(len(sorted_values)) / span)
    return bool(no_tie_probability < SIGNIFICANCE_LEVEL) and _is_counter(sorted_values)


def _are_counts_balanced(value_counts: np.ndarray) -> bool:
    """Return whether `value_counts` have under a quarter of the variance of Poisson counts."""
    return bool(value_counts.var() < value_counts.mean() / 4)


def _has_functional_dependency(
    determinant: ParsedVariable,
    dependents: list[ParsedVariable],
    row_mask: np.ndarray | None = None,
) -> bool:
    """Return whether rows that are equal in `determinant` are equal in all of `dependents`."""
    row_mask = ~determinant.missing_mask if row_mask is None else row_mask
    _, first_indices, inverse = np.unique(
        determinant.numbers[row_mask], return_index=True, return_inverse=True
    )
    columns = (other.numbers[row_mask] for other in dependents)
    return all(
        np.array_equal(values, values[first_indices][inverse], equal_nan=True) for values in columns
    )


def _count_distinct_rows(variables: list[ParsedVariable]) -> int:
    """Count the distinct rows of `variables` that have no missing value."""
    rows = np.column_stack([variable.numbers for variable in variables])
    return len(np.unique(rows[~np.isnan(rows).any(axis=1)], axis=0))


def is_identifier_name(column_name: str) -> bool:
    """Return whether `column_name` is typical of an identifier, such as "stimulusId"."""
    return bool(_IDENTIFIER_NAME.fullmatch(normalize_column_name(column_name)))


def normalize_column_name(name: str) -> str:
    """Return `name` as lower-case words: "trial id" for "trialId" or "Trial_ID"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
