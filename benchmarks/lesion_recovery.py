"""How well `cogsim.fit` recovers the severity of a lesion from simulated examples.

python -m benchmarks.lesion_recovery
"""

import tempfile

import numpy as np
import pandas as pd

import cogsim

LESIONS = [
    *("gate-lapses", "weaker-beta"),
    *("memory-blur", "unbinding", "memory-loss"),
    *("output-gain", "weight-noise", "unit-loss"),
]
FEATURES = ["size", "tilt"]
RANGES = dict.fromkeys(FEATURES, (0, 24))
SEVERITIES = np.linspace(0, 0.95, 20)
EXAMPLE_COUNT = 400
FIRST_SEED = 1000
"""A fit's own subjects have the seeds 0 to 7."""


def build_stimuli() -> pd.DataFrame:
    """Return 60 stimuli in six clusters round a circle, which alternate between two categories."""
    angles = np.repeat(np.arange(6) * np.pi / 3, 10)
    centers = 12 + 8 * np.column_stack([np.cos(angles), np.sin(angles)])
    points = np.random.default_rng(1).normal(centers, 1.2).round().clip(0, 24).astype(int)
    categories = np.tile(np.repeat(["dax", "wug"], 10), 3)
    return pd.DataFrame(points, columns=FEATURES).assign(feedback=categories)


def simulate_participant(
    stimuli: pd.DataFrame, lesion: str, severity: float, seed: int
) -> pd.DataFrame:
    """Return the trials of a lesioned subject that studies `stimuli` and then makes examples."""
    task = cogsim.Task.from_table(stimuli, "feedback", ranges=RANGES)
    network, generator = cogsim.grow(task, seed).network, cogsim.Mala()
    if cogsim.lesions.LESIONS[lesion].site == "generator":
        generator = cogsim.lesion(generator, lesion, severity, seed=seed)
    else:
        network = cogsim.lesion(network, lesion, severity, seed=seed)
    frames = [stimuli]
    for category in task.categories:
        examples = generator.examples(
            network, network.coding.encode_target(category), EXAMPLE_COUNT // 2, seed
        )
        frames.append(pd.DataFrame(examples, columns=FEATURES).assign(asked=category))
    return pd.concat(frames).assign(participant=seed)


def main() -> None:
    stimuli, model = build_stimuli(), {"cascade": {"generator": "mala"}}
    print("| Lesion | r | Mean absolute error | Within 0.2 |\n|---|---|---|---|")
    for lesion in LESIONS:
        frames = [
            simulate_participant(stimuli, lesion, severity, FIRST_SEED + index)
            for index, severity in enumerate(SEVERITIES)
        ]
        with tempfile.TemporaryDirectory() as directory:
            keywords = {"free": {lesion: None}, "ranges": RANGES, "folds": 2, "report": False}
            results = cogsim.fit(pd.concat(frames), FEATURES, model, directory, **keywords)
            parameters = results.table("parameters")
        fitted = parameters.loc[parameters["parameter"] == lesion, "value"].to_numpy()
        errors, correlation = np.abs(fitted - SEVERITIES), np.corrcoef(fitted, SEVERITIES)[0, 1]
        count = f"{np.count_nonzero(errors <= 0.2)} of {len(errors)}"
        print(f"| `{lesion}` | {correlation:.2f} | {errors.mean():.2f} | {count} |", flush=True)


if __name__ == "__main__":
    main()
