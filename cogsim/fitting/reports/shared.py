"""Tables and text that the reports of a fit and of a recovery both use."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cogsim.analysis.parts import Table
from cogsim.analysis.words import listing
from cogsim.store.results import Results

TIE_TOLERANCE = 0.01
"""Models whose scores lie within this many nats of each other are tied."""


def pivot_by_model(fits: pd.DataFrame, value_column: str, index_columns: list[str]) -> pd.DataFrame:
    """Return `value_column` with a column for each model, without rows that lack any model."""
    wide = fits.pivot(index=index_columns, columns="model", values=value_column)
    row_order = (
        pd.MultiIndex.from_frame(fits[index_columns].drop_duplicates())
        if len(index_columns) > 1
        else fits[index_columns[0]].unique()
    )
    return wide.reindex(index=row_order, columns=fits["model"].unique()).dropna()


def select_best_models(scores: pd.DataFrame) -> pd.Series:
    """Return the column name of each row's highest score, or a missing value for a tie."""
    best_mask = scores.ge(scores.max(axis=1) - TIE_TOLERANCE, axis=0)
    return scores.idxmax(axis=1).where(best_mask.sum(axis=1) == 1)


def describe_failures(results: Results) -> str:
    """Return a finding on the fits that raised an error, or "" if none did."""
    if not (failure_count := len(results.failures)):
        return ""
    return (
        f"{failure_count:,} of {failure_count + len(results.subjects):,} fits failed with an "
        "error. Models are compared only on participants to whom all of them were fitted, and a "
        "model that never finished is left out."
    )


def build_models_table(results: Results) -> Table:
    """Return a table of each model's description, free settings and bounds."""
    rows = [
        {
            "Model": label,
            "What it is": model["summary"],
            "Free settings": _format_bounds(model["free"]) or "none",
        }
        for label, model in results.spec["models"].items()
    ]
    return Table("models", "The models, and the bounds of the search.", pd.DataFrame(rows))


def _format_bounds(bounds_by_name: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} ({low:g} to {high:g})" for name, (low, high) in bounds_by_name.items()
    )


def _describe_generators_and_lesions(results: Results) -> Iterator[str]:
    for label, model in results.spec["models"].items():
        if generator_name := model["fixed"].get("generator"):
            yield f"The examples of {label} came from the generator {generator_name}."
        severities = model["fixed"] | dict.fromkeys(model["free"], "fitted")
        if lesions := [
            f"{name} (severity {severities[name]})"
            for name in results.lesions
            if name in severities
        ]:
            yield f"The subjects of {label} were lesioned by {listing(lesions)}."


def describe_fitting_method(results: Results) -> list[str]:
    """Return paragraphs on how the likelihoods were defined and maximised."""
    spec, features = results.spec, results.spec["features"]
    response_kinds = spec["responses"]
    models = spec["models"]
    noun, pronoun = ("model was", "It") if len(models) == 1 else ("models were", "Each")
    sentences = [
        f"The {noun} {listing(models)}. {pronoun} predicted every trial from that "
        f"participant's earlier trials only, with the features {listing(features)}.",
        *_describe_generators_and_lesions(results),
    ]
    if "choices" in response_kinds:
        sentences.append(
            "A choice followed a softmax of the model's evidence times a determinism parameter."
        )
    if "examples" in response_kinds and all(feature["step"] for feature in features.values()):
        cell_count = np.prod(
            [
                round((feature["high"] - feature["low"]) / feature["step"]) + 1
                for feature in features.values()
            ]
        )
        exclusion_clause = (
            "" if spec["repeats"] else ", less the participant's earlier examples of that category"
        )
        sentences.append(
            f"An example's likelihood was its probability on a grid of {cell_count:,} "
            f"cells{exclusion_clause}."
        )
    elif "examples" in response_kinds:
        sentences.append("An example's likelihood was a density, in the units of the table.")
    sentences.append("In every model, a share of responses (the lapse rate) were uniform guesses.")
    search_paragraph = (
        "Free settings were fitted by maximum likelihood within bounds, with scipy "
        f"{results.versions.get('scipy', '')}. The search was L-BFGS-B from the best points of a "
        "Sobol sample, or DIRECT for settings on which predictions do not depend smoothly. Where "
        "either had not converged, the Nelder-Mead method went on from its best point."
    )
    return [" ".join(sentences), search_paragraph]
