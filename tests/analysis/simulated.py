"""Synthetic results with known effects, in the format of the dissociation study."""

import numpy as np
import pandas as pd

from cogsim.store.results import Picture, Results

# name -> site, and the losses of accuracy, confidence and validity at severity 1
LESIONS = {
    "proposal-noise": ("generator", 0, 0, 0.4),
    "gradient-cut": ("pathway", 0, 0, 0),
    "weight-noise": ("learner", 0.4, 0.4, 0.4),
    "output-gain": ("learner", 0, 0.6, 0.4),
}
MEASURES = {
    "accuracy": "learning",
    "confidence": "learning",
    "relearning_epochs": "learning",
    "validity": "imagining",
    "coverage": "imagining",
}


def simulate_results(
    subject_count=20,
    tasks=("xor",),
    lesions=LESIONS,
    severities=(0.5, 1.0),
    noise_sd=0.02,
    **results_arguments,
):
    rng = np.random.default_rng(1)
    subjects = pd.MultiIndex.from_product(
        [tasks, range(1, subject_count + 1)], names=["task", "subject"]
    )
    subjects = subjects.to_frame(index=False)
    row_count = len(subjects)

    def sample_noisy_scores(mean):
        return (mean + rng.normal(0, noise_sd, row_count)).clip(0, 1)

    sham = subjects.assign(stage=4, lesion="none", site="none", severity=0.0, accuracy=1.0)
    sham = sham.assign(
        confidence=sample_noisy_scores(0.9), relearning_epochs=200 * sample_noisy_scores(0.5)
    )
    sham = sham.assign(validity=sample_noisy_scores(0.9), coverage=sample_noisy_scores(0.5))
    scores = [sham]
    for name, (site, *losses) in lesions.items():
        for severity in severities:
            rows = sham.assign(lesion=name, site=site, severity=severity)
            for measure, loss in zip(("accuracy", "confidence", "validity"), losses, strict=True):
                if loss or measure == "validity":
                    rows[measure] = sample_noisy_scores(sham[measure] - loss * severity)
            scores.append(rows)
    tables = {
        "subjects": subjects.assign(
            solved=True, n_hidden=rng.integers(3, 7, row_count), epochs=400
        ),
        "scores": pd.concat(scores).sort_values("subject", kind="stable", ignore_index=True),
        "chance": subjects.assign(
            accuracy=sample_noisy_scores(0.5), validity=sample_noisy_scores(0.5)
        ),
    }
    measures = {
        name: {
            "ability": ability,
            "label": name.replace("_", " "),
            "description": "",
            "higher_is_better": name != "relearning_epochs",
        }
        for name, ability in MEASURES.items()
    }
    lesion_metadata = {
        name: {"site": site, "description": ""} for name, (site, *_) in lesions.items()
    }
    return Results(tables, **{"measures": measures, "lesions": lesion_metadata} | results_arguments)


def combine_swept_results(results_by_levels, factors):
    """Combine (factor values, results) pairs into one run that sweeps `factors`."""
    first_results = results_by_levels[0][1]
    tables = {
        name: pd.concat(
            [
                results.table(name).assign(**dict(zip(factors, values, strict=True)))
                for values, results in results_by_levels
            ],
            ignore_index=True,
        )
        for name in first_results.tables
    }
    return Results(
        tables, factors=factors, measures=first_results.measures, lesions=first_results.lesions
    )


def build_picture(task, conditions, categories=("positive", "negative"), feature_count=2):
    rng = np.random.default_rng(1)
    arrays = {
        "categories": np.array(categories),
        "columns": np.array([f"$x_{index}" for index in range(feature_count)]),
        "low": np.zeros(feature_count),
        "high": np.ones(feature_count),
        "inputs": rng.random((30, feature_count)),
        "answers": np.arange(30) % len(categories),
        "conditions": np.array(["none", *conditions]),
        "severities": np.array([0] + [1.0] * len(conditions)),
        "examples": rng.random((1 + len(conditions), len(categories), 64, feature_count)),
    }
    if feature_count == 2:
        arrays["map"] = rng.random((1 + len(conditions), 8, 8, len(categories)))
    return Picture({"task": task}, 1, arrays)
