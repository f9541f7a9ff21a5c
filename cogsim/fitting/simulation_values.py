"""The values from which a recovery simulates its participants."""

from collections.abc import Mapping
from typing import Any

from cogsim.core.errors import CogsimError
from cogsim.fitting.candidates import CandidateModel, FreeParameter, assign_settings_to_models
from cogsim.fitting.settings import ResponseRule
from cogsim.store.results import Results

ATTENTIVE_RULE_BOUNDS = {
    "determinism": (1.0, 5.0),
    "lapse": (0.01, 0.1),
    "example_lapse": (0.01, 0.1),
}
"""Replacements for the response rule's default bounds, much of which gives chance performance."""


def resolve_simulation_values(
    models: Mapping[str, CandidateModel], values: Mapping[str, Any] | Results | None
) -> dict[str, list[dict[str, Any]]]:
    """Return, by model label, the values or (low, high) ranges that subjects cycle through.

    `values` is the argument of `cogsim.recover`.
    """
    if isinstance(values, Results):
        return {label: _extract_fitted_values(values, label) for label in models}
    user_values = assign_settings_to_models(
        "values", values, {label: candidate.model for label, candidate in models.items()}
    )
    return {
        label: [
            {
                parameter.name: _get_simulation_range(parameter)
                for parameter in candidate.free_parameters
            }
            | user_values.get(label, {})
        ]
        for label, candidate in models.items()
    }


def _get_simulation_range(parameter: FreeParameter) -> tuple[float, float]:
    bounds = parameter.low, parameter.high
    default_bounds = ResponseRule.free.get(parameter.name.removeprefix("example_"))
    return ATTENTIVE_RULE_BOUNDS.get(parameter.name, bounds) if default_bounds == bounds else bounds


def _extract_fitted_values(results: Results, model_label: str) -> list[dict[str, Any]]:
    if "pooled" not in results.spec or model_label not in results.spec["models"]:
        raise CogsimError(f"values: {results.folder} holds no fit of model {model_label!r}")
    if "parameters" not in results.tables:
        return [{}]
    table = results.table("parameters")
    rows_by_subject = table[table["model"] == model_label].groupby("subject")
    fitted_values = [
        dict(zip(rows["parameter"], rows["value"], strict=True)) for _, rows in rows_by_subject
    ]
    return fitted_values if fitted_values else [{}]
