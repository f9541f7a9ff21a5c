"""Statistics of generated examples, computed identically for participants and models."""

import numpy as np
import pandas as pd

from cogsim.analysis.stats.intervals import select, split
from cogsim.studies.invention import data

HUMAN_SOURCE = "people"
EFFECT_LABELS = {
    "on_edge": "On an edge",
    "shared": "Shares a coordinate with the last",
    "shared_between": "The same, between people",
    "to_alphas": "Distance to the Alphas",
    "within": "Distance among the Betas",
}
EDGE_CHANCE = 1 - (1 - 2 / data.GRID_SIZE) ** 2


def stack_human_and_model_examples(examples: pd.DataFrame) -> pd.DataFrame:
    """Stack the human and model rows of the table `examples`, with columns `source`, `x`, `y`."""
    keys = ["subject", "participant", "experiment", "condition", "trial"]
    human_examples = examples.drop_duplicates(["participant", "trial"])[[*keys, "x", "y"]]
    simulated = examples[keys].assign(
        x=examples["simulated_x"], y=examples["simulated_y"], source=examples["model"].astype(str)
    )
    return pd.concat(
        [human_examples.assign(source=HUMAN_SOURCE, subject=1), simulated], ignore_index=True
    )


def compute_effects_by_participant(examples: pd.DataFrame) -> pd.DataFrame:
    """Compute `EFFECT_LABELS` for each real or simulated participant of experiments 1 and 2.

    `examples` comes from `stack_human_and_model_examples`. Distances are city-block, in cells.
    """
    frames, examples = [], select(examples, experiment=[1, 2])
    for group, rows in split(examples, ["source", "subject", "condition"]):
        rows = rows.sort_values(["participant", "trial"])
        participants = rows["participant"].unique()
        betas = rows[["x", "y"]].to_numpy(int).reshape(len(participants), -1, 2)
        effects = compute_example_effects(betas, data.get_alphas_by_condition()[group["condition"]])
        frames.append(pd.DataFrame(group | {"participant": participants} | effects))
    return pd.concat(frames, ignore_index=True)


def is_on_grid_edge(cells: np.ndarray) -> np.ndarray:
    """Return a mask of the `cells`, of shape (..., 2), that lie on an edge of the grid."""
    return np.asarray(np.isin(cells, [0, data.GRID_SIZE - 1]).any(axis=-1))


def compute_example_effects(betas: np.ndarray, alphas: np.ndarray) -> dict[str, np.ndarray]:
    """Compute each of `EFFECT_LABELS` for one condition, as an array of shape (participants,).

    `betas` has shape (participants, examples, 2), and `alphas` has shape (items, 2).
    """
    participant_count, example_count, _ = betas.shape
    # Element (i, j): how often j's next example has a coordinate in common with i's current one.
    coordinate_match_rates = (betas[:, None, :-1] == betas[:, 1:]).any(axis=-1).mean(axis=-1)
    within_distance_sums = np.abs(betas[:, :, None] - betas[:, None]).sum(axis=(1, 2, 3))
    return {
        "on_edge": is_on_grid_edge(betas).mean(axis=-1),
        "shared": coordinate_match_rates.diagonal(),
        "shared_between": (coordinate_match_rates.sum(axis=1) - coordinate_match_rates.diagonal())
        / (participant_count - 1),
        "to_alphas": np.abs(betas[:, :, None] - alphas).sum(axis=-1).mean(axis=(1, 2)),
        "within": within_distance_sums / (example_count * (example_count - 1)),
    }
