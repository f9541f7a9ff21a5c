"""Helpers that simulate one case of a spec, without a run directory or a runner."""

import numpy as np
import pandas as pd

import cogsim
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request


def build_spec_work(spec):
    return build_design(read_spec_request(spec)).workload


def simulate_spec_case(spec, case_index=0):
    """Return the case `case_index` of `spec`, and its tables as DataFrames."""
    work = build_spec_work(spec)
    case = work.build_case(case_index)
    tables = {
        name: pd.DataFrame(columns, index=range(max(map(np.size, columns.values()))))
        for name, columns in work.protocol.simulate(case).items()
    }
    return case, tables


def build_birds_task():
    """Build a user's task with three categories, a large numeric column and a text column."""
    rng, category_indices = np.random.default_rng(1), np.arange(36) % 3
    table = pd.DataFrame(
        {
            "grams": 100 + 40 * category_indices + rng.normal(0, 6, 36),
            "wing": rng.normal(10, 1, 36),
            "crest": rng.choice(["none", "short", "long"], 36),
            "bird": np.array(["$tit_", "<jay>", "crow"])[category_indices],
        }
    )
    return cogsim.Task.from_table(table, label="bird", name="birds")
