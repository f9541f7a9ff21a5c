"""Stimulus sets that several tests share."""

import numpy as np
import pandas as pd


def build_bird_table(category_names=("finch", "heron", "owl"), row_count=90):
    """Return a noisy table with continuous, integer, binary, categorical and constant columns."""
    rng = np.random.default_rng(0)
    category_indices = np.arange(row_count) % len(category_names)
    return pd.DataFrame(
        {
            "length": np.round(rng.normal(20 + 15 * category_indices, 4), 1),
            "eggs": rng.poisson(6 - category_indices),
            "sings": np.where(rng.random(row_count) < 0.9 - 0.3 * category_indices, "yes", "no"),
            "habitat": np.array(["wood", "marsh", "=field"])[
                (category_indices + (rng.random(row_count) < 0.2)) % 3
            ],
            "legs": 2,
            "bird": np.array(category_names)[category_indices],
        }
    )
