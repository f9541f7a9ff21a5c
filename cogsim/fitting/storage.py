"""Serialisation of a run's trials, from which any of its fits can be recomputed."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.fitting.prediction_columns import SourceColumns
from cogsim.fitting.trials import ParticipantTrials, list_all_categories

TRIALS_FILE = "trials.json"
SOURCE_COLUMNS_FILE = "source-columns.json"
_ARRAY_FIELDS = ("stimuli", "feedback", "response", "asked")


def serialize_trials(participants: Sequence[ParticipantTrials]) -> bytes:
    """Serialise every participant's trials as JSON."""
    categories = list_all_categories(participants)
    content = {
        "space": [asdict(column) for column in participants[0].space.columns],
        "categories": categories,
        "repeats": participants[0].repeats,
        "people": [
            {"participant": trials.participant}
            | ({} if trials.categories == categories else {"categories": trials.categories})
            | {key: getattr(trials, key).tolist() for key in _ARRAY_FIELDS}
            for trials in participants
        ],
    }
    return json.dumps(content, separators=(",", ":")).encode()


def read_stored_trials(path: Path) -> list[ParticipantTrials]:
    """Read the output of `serialize_trials` from `path`."""
    with _translate_read_errors(path):
        content = json.loads(path.read_bytes())
        space = InputSpace.from_json(content["space"])
        return [
            ParticipantTrials(
                space=space,
                categories=tuple(fields.pop("categories", content["categories"])),
                repeats=content["repeats"],
                **fields,
            )
            for fields in content["people"]
        ]


def serialize_source_columns(source_columns: Sequence[SourceColumns]) -> bytes:
    """Return each participant's source columns as JSON, with each column's dtype."""
    content = {
        "dtypes": {name: values.dtype.str for name, values in source_columns[0].items()},
        "people": [[values.tolist() for values in columns.values()] for columns in source_columns],
    }
    return json.dumps(content, separators=(",", ":")).encode()


def read_source_columns(path: Path) -> list[SourceColumns]:
    """Read the output of `serialize_source_columns` from `path`."""
    with _translate_read_errors(path):
        content = json.loads(path.read_bytes())
        return [
            {
                name: np.array(values, dtype)
                for (name, dtype), values in zip(content["dtypes"].items(), columns, strict=True)
            }
            for columns in content["people"]
        ]


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise CogsimError(f"{path}: is missing or damaged ({error})") from None
