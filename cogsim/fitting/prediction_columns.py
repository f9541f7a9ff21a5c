"""The columns of a fit's table "predictions", which has a row for each scored trial."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cogsim.core.space import InputSpace
from cogsim.fitting.models import Model
from cogsim.fitting.trials import ParticipantTrials
from cogsim.store.names import CASE_COLUMN
from cogsim.tables.trials.loading import SOURCE_FILE, SOURCE_ROW

if TYPE_CHECKING:
    import pandas as pd

type SourceColumns = Mapping[str, np.ndarray]
"""The origin of each of one participant's trials, and the other cells of its row."""

_SOURCE_COLUMN_DESCRIPTION = "A column of the table of trials."
_OUTCOME_ROLES = ("feedback", "response", "asked")
_FIXED_COLUMN_NAMES = (
    *(CASE_COLUMN, "task", "subject", "model", "participant", "trial", *_OUTCOME_ROLES),
    *("log_likelihood", "held_out_log_likelihood"),
)


def build_prediction_columns(
    model: Model, trials: ParticipantTrials, categories: Sequence[Any], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return each scored trial, with the model's probabilities or an example that it generated.

    Each of `categories` gets a column, which is NaN if the participant does not have it.
    """
    rows, space = trials.scored, trials.space
    # BLANK selects the None.
    category_names = np.array([*map(str, trials.categories), None], object)
    columns = {"participant": np.full(len(rows), trials.participant), "trial": rows + 1}
    columns |= {f"stimulus_{name}": trials.stimuli[rows, i] for i, name in enumerate(space.names)}
    columns |= {role: category_names[getattr(trials, role)[rows]] for role in _OUTCOME_ROLES}
    if model.choices is not None:
        probabilities = np.full((len(trials), len(categories)), np.nan)
        if len(trials.choices):
            indices = np.ix_(trials.choices, list(map(categories.index, trials.categories)))
            probabilities[indices] = model.rule.compute_choice_probabilities(model.evidence(trials))
        columns |= {
            f"probability_{category}": probabilities[rows, i]
            for i, category in enumerate(categories)
        }
    if model.examples is not None:
        examples = np.full(trials.stimuli.shape, np.nan)
        for index in trials.examples:
            examples[index] = model.draw(trials, index, rng)
        columns |= {f"predicted_{name}": examples[rows, i] for i, name in enumerate(space.names)}
    return columns


def describe_feature_and_category_columns(
    space: InputSpace, categories: Iterable[Any]
) -> dict[str, str]:
    """Return the codebook's entries for the columns named after features and categories."""
    descriptions = {}
    for column in space.columns:
        level_note = f", as an index from 0 into {list(column.levels)}" if column.levels else ""
        descriptions[f"stimulus_{column.name}"] = (
            f"The {column.name} of the item or example{level_note}."
        )
        descriptions[f"predicted_{column.name}"] = (
            f"The {column.name} of an example that the fitted model made on this trial{level_note}."
        )
    for name in categories:
        descriptions[f"probability_{name}"] = f"The fitted model's probability of choosing {name}."
    return descriptions


def describe_source_columns(column_names: Iterable[str]) -> dict[str, str]:
    """Return the codebook's entries for the columns that come from the table of trials."""
    descriptions = {
        SOURCE_FILE: "The file that holds the trial. It is empty for a DataFrame.",
        SOURCE_ROW: "The trial's row in its file, or its label in a DataFrame.",
    }
    return {name: descriptions.get(name, _SOURCE_COLUMN_DESCRIPTION) for name in column_names}


def drop_source_columns(
    predictions: "pd.DataFrame", column_descriptions: Mapping[str, str]
) -> "pd.DataFrame":
    """Return `predictions` without the user's columns, whose names may collide with a report's."""
    return predictions.drop(
        columns=[
            name
            for name in predictions
            if column_descriptions.get(name) == _SOURCE_COLUMN_DESCRIPTION
        ]
    )


def list_reserved_column_names(space: InputSpace, categories: Iterable[Any]) -> list[str]:
    """Return the names of the columns that a fit itself gives to "predictions"."""
    return [*_FIXED_COLUMN_NAMES, *describe_feature_and_category_columns(space, categories)]
