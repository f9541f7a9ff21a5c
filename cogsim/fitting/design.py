"""Construction of the batch runner's `RunDesign` for a fit or a recovery.

A cell of the design is a model, or a pair of models, and a subject is a participant.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError, add_error_context
from cogsim.experiment.specs.assembly import RunDesign, assemble_design
from cogsim.experiment.specs.axes import to_json_compatible
from cogsim.fitting import protocols, storage
from cogsim.fitting.candidates import CandidateModel, FreeParameter, build_free_parameter
from cogsim.fitting.checks import validate_no_lookahead
from cogsim.fitting.models import Model
from cogsim.fitting.prediction_columns import (
    describe_feature_and_category_columns,
    describe_source_columns,
)
from cogsim.fitting.reading import TrialDataset
from cogsim.fitting.registry import make_model
from cogsim.fitting.trials import ParticipantTrials, find_first_participant, list_all_categories
from cogsim.lesions import LESIONS
from cogsim.store.manifest import Manifest

SimulationValues = Mapping[str, Sequence[Mapping[str, Any]]]
"""By model label, a list of values or (low, high) ranges that subjects cycle through."""


def build_fit_design(
    dataset: TrialDataset,
    models: Mapping[str, CandidateModel],
    pooled: bool,
    fold_count: int,
    seed: int,
) -> RunDesign:
    """Build the design of a fit, with a cell for each label in `models`."""
    participants = dataset.participants
    categories = list_all_categories(participants)
    cases = [
        protocols.FitCase(
            task_name=dataset.name,
            subject=1,
            spec_seed=seed,
            candidate=candidate,
            participants=participants,
            pooled=pooled,
            fold_count=fold_count,
            categories=categories,
            source_columns=dataset.source_columns,
        )
        for candidate in models.values()
    ]
    cells = [{"task": dataset.name, "model": label} for label in models]
    spec = {"study": "cogsim.fit", "seed": seed, "pooled": pooled, "folds": fold_count}
    return _assemble_candidate_design(
        dataset, models, spec, cases, cells, 1 if pooled else len(participants)
    )


def build_recovery_design(
    dataset: TrialDataset,
    models: Mapping[str, CandidateModel],
    simulation_values: SimulationValues,
    length_factors: Sequence[float],
    participant_count: int,
    seed: int,
) -> RunDesign:
    """Build the design of a recovery, with a cell for each ordered pair of `models`."""
    participants = dataset.participants
    if not participants[0].repeats:
        for trials in participants:
            longest_trials = protocols.resize_trials(trials, max(length_factors))
            max_example_count = np.bincount(
                longest_trials.asked[longest_trials.examples], minlength=1
            ).max()
            if trials.grid is not None and max_example_count > len(trials.grid):
                raise CogsimError(
                    f"lengths: at {max(length_factors):g}, participant {trials.participant!r} "
                    f"needs {max_example_count:,} distinct examples, but the grid has "
                    f"{len(trials.grid):,} cells. Reduce lengths, or allow repeats."
                )
    spec = {
        "study": "cogsim.recover",
        "seed": seed,
        "lengths": list(length_factors),
        "drawn": simulation_values,
    }
    parsed_values = {}
    for label, candidate in models.items():
        with add_error_context(f"model {label!r}"):
            parsed_values[label] = [
                _parse_simulation_values(candidate.model, values)
                for values in simulation_values[label]
            ]
    label_pairs = list(product(models, models))
    cases = [
        protocols.RecoveryCase(
            task_name=dataset.name,
            subject=1,
            spec_seed=seed,
            candidate=models[label],
            participants=participants,
            model_label=label,
            true_model=models[true_label].model,
            true_model_label=true_label,
            simulation_values=parsed_values[true_label],
            length_factors=length_factors,
        )
        for true_label, label in label_pairs
    ]
    cells = [
        {"task": dataset.name, "simulated": true_label, "model": label}
        for true_label, label in label_pairs
    ]
    dataset = replace(dataset, source_columns=())  # A recovery has no table of predictions.
    return _assemble_candidate_design(dataset, models, spec, cases, cells, participant_count)


def _parse_simulation_values(
    model: Model, values: Mapping[str, Any]
) -> dict[str, FreeParameter | float]:
    """Validate `values` against `model`, and convert each (low, high) to a `FreeParameter`."""
    fixed_values = {
        name: value for name, value in values.items() if not isinstance(value, list | tuple)
    }
    model.with_values(fixed_values)
    # Without default bounds, a value is sampled uniformly on a linear or a log scale.
    return {
        name: fixed_values[name]
        if name in fixed_values
        else build_free_parameter(model, name, value)._replace(default_bounds=None)
        for name, value in values.items()
    }


def rebuild_fit_design(manifest: Manifest, data_paths: Mapping[str, Path]) -> RunDesign:
    dataset, models = _read_stored_inputs(manifest, data_paths)
    spec = manifest.spec
    return build_fit_design(dataset, models, spec["pooled"], spec["folds"], spec["seed"])


def rebuild_recovery_design(manifest: Manifest, data_paths: Mapping[str, Path]) -> RunDesign:
    dataset, models = _read_stored_inputs(manifest, data_paths)
    simulation_values, length_factors, seed = (
        manifest.spec[key] for key in ("drawn", "lengths", "seed")
    )
    return build_recovery_design(
        dataset, models, simulation_values, length_factors, manifest.subjects, seed
    )


def _read_stored_inputs(
    manifest: Manifest, data_paths: Mapping[str, Path]
) -> tuple[TrialDataset, dict[str, CandidateModel]]:
    participants = storage.read_stored_trials(data_paths[storage.TRIALS_FILE])
    source_path = data_paths.get(storage.SOURCE_COLUMNS_FILE)
    source_columns = storage.read_source_columns(source_path) if source_path else []
    descriptions = manifest.spec["models"].items()
    models = {
        label: _deserialize_candidate(description, participants)
        for label, description in descriptions
    }
    return TrialDataset(manifest.cells[0]["task"], participants, source_columns), models


def _deserialize_candidate(
    description: Mapping[str, Any], participants: Sequence[ParticipantTrials]
) -> CandidateModel:
    model = make_model(description["name"]).suited_to(participants)
    defaults = to_json_compatible(model.values())
    changed_values = {
        key: value for key, value in description["fixed"].items() if defaults.get(key) != value
    }
    return CandidateModel.from_bounds(model.with_values(changed_values), description["free"])


def _serialize_candidate(candidate: CandidateModel) -> dict[str, Any]:
    free_bounds = {
        free_parameter.name: [free_parameter.low, free_parameter.high]
        for free_parameter in candidate.free_parameters
    }
    fixed_values = {
        name: value
        for name, value in candidate.model.values().items()
        if name not in free_bounds and (value or name not in (*LESIONS, "example_lapse"))
    }
    return {
        "name": candidate.model.name,
        "summary": candidate.model.describe(),
        "free": free_bounds,
        "fixed": fixed_values,
    }


def _assemble_candidate_design(
    dataset: TrialDataset,
    models: Mapping[str, CandidateModel],
    spec: dict[str, Any],
    cases: Sequence[protocols.CandidateCase],
    cells: list[dict[str, Any]],
    subject_count: int,
) -> RunDesign:
    dataset_name, participants = dataset.name, dataset.participants
    for label, candidate in models.items():
        # Some settings can be validated only against trials, so evaluate once before the run.
        with add_error_context(f"model {label!r}"):
            midpoint_values = {
                parameter.name: parameter.convert_to_value(0.5)
                for parameter in candidate.free_parameters
            }
            candidate.model.with_values(midpoint_values).log_likelihoods(participants[0])
        if candidate.model.list_user_parts():
            validate_no_lookahead(candidate.model, participants)
    first_participant, categories = participants[0], list_all_categories(participants)
    files = {storage.TRIALS_FILE: storage.serialize_trials(participants)}
    column_descriptions = describe_feature_and_category_columns(first_participant.space, categories)
    if dataset.source_columns:
        files[storage.SOURCE_COLUMNS_FILE] = storage.serialize_source_columns(
            dataset.source_columns
        )
        column_descriptions = (
            describe_source_columns(dataset.source_columns[0]) | column_descriptions
        )
    spec = spec | {
        "features": {
            column.name: {
                "low": column.low,
                "high": column.high,
                "step": column.value_spacing,
                "levels": column.levels,
            }
            for column in first_participant.space.columns
        },
        "categories": list(map(str, categories)),
        "responses": [
            response_kind
            for response_kind in ("choices", "examples")
            if find_first_participant(participants, response_kind) is not None
        ],
        "repeats": first_participant.repeats,
        "models": {label: _serialize_candidate(candidate) for label, candidate in models.items()},
    }
    lesions = {
        name: {"site": LESIONS[name].site}
        for model in spec["models"].values()
        for name in model["free"] | model["fixed"]
        if name in LESIONS
    }
    return assemble_design(
        f"{spec['study'].removeprefix('cogsim.')}-{dataset_name}",
        cases,
        cells,
        files,
        spec=spec,
        subjects=subject_count,
        lesions=lesions,
        columns=column_descriptions,
        table_notes={dataset_name: dict(dataset.summary)} if dataset.summary else {},
    )
