"""Check that `feedback_if` leaves each participant some feedback."""

import numpy as np

from cogsim.tables.keywords import convert_to_list, format_keyword
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.table import RawTable
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.participants import ParticipantAssignment
from cogsim.tables.trials.rows import RawOutcomes
from cogsim.tables.trials.sections import TEST_PHASE
from cogsim.tables.trials.values import factorize_cells, find_equivalent_spellings


def validate_feedback_filter(
    table: RawTable,
    options: TrialOptions,
    participants: ParticipantAssignment,
    raw_outcomes: RawOutcomes,
) -> None:
    """Raise `CogsimError` if `feedback_if` matches no row of a participant who has responses."""
    participant_indices = participants.indices
    has_choices = np.bincount(participant_indices, ~raw_outcomes.response.is_blank) > 0
    for name, values in (options.feedback_if or {}).items():
        [column_index] = table.find_columns([name])
        factor = factorize_cells(table.cells[column_index])
        filter_values = convert_to_list(values) or [""]
        texts = {
            text
            for value in filter_values
            for text in find_equivalent_spellings(value, factor.texts)
        }
        is_unmatched = (
            has_choices & (np.bincount(participant_indices, factor.match_texts(texts)) == 0)
        )[participant_indices]
        if not is_unmatched.any():
            continue
        row_index = is_unmatched.argmax()
        known_texts = {"", *factor.list_distinct_texts(~is_unmatched)}
        participant_index = participant_indices[row_index]
        participant_texts = factor.list_distinct_texts(participant_indices == participant_index)
        cause = (
            "`feedback_if` matches no row of participant "
            f"{participants.names[participant_index]!r}, who has "
            f"{format_truncated_list(list(map(repr, participant_texts)))}"
        )
        if new_texts := [
            t for t in factor.texts if t not in known_texts and not TEST_PHASE.fullmatch(t)
        ]:
            keyword = options.format_merged_keyword(
                "feedback_if", {name: [*filter_values, *new_texts]}
            )
            cause += f". If they saw feedback, give {keyword}"
        names = raw_outcomes.response.texts if options.correct else raw_outcomes.feedback.texts
        keyword = format_keyword("categories", sorted(filter(None, names)))
        raise table.build_error(
            f"{cause}. If they saw no feedback, give {keyword}", column_index, row_index
        )
