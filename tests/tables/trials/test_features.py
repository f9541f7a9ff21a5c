"""A feature's scale and grid are independent of its units, and an outlier raises an error."""

import numpy as np
import pandas as pd
import pytest

from cogsim.fitting import make_model, read_trials
from tests.tables.trials.experiments import (
    FEATURES,
    apply_error_advice,
    get_read_error_message,
    read_trial_arrays,
)


@pytest.mark.parametrize(
    ("rows", "value"), [([5], 44), ([5, 70], 22), ([5], -30), (range(5, 20), 999)]
)
def test_outlier_raises(tidy_trials, table_writer, rows, value):
    tidy_trials.loc[list(rows), "size"] = value
    assert f"row 7, column 'size': {value} lies far" in get_read_error_message(
        table_writer(tidy_trials)
    )
    scaled = np.array(apply_error_advice(table_writer(tidy_trials), "ranges")[0][1])
    assert scaled[5, 0] == (value > 0)


def test_distant_transfer_item_and_rare_cue_are_read(tidy_trials):
    tidy_trials.loc[tidy_trials["trial"] == 40, "size"] = 30
    tidy_trials["tilt"] = (tidy_trials.index == 3) * 1
    assert len(read_trial_arrays(tidy_trials)) == 3


def test_absent_cue_advises_indicator_columns(tidy_trials):
    cues = tidy_trials.assign(size=np.where(tidy_trials["size"] > 4, "rash", "fever"), tilt="cough")
    cues.loc[30:, "tilt"] = None
    assert "give each cue a column" in get_read_error_message(cues)


def build_example_trials(scale):
    points = [
        [0, 0],
        [1, 1],
        [8, 8],
        [7, 7],
        [8, 1],
        [7, 0],
        [6, 2],
        [5, 3],
        [4, 4],
        [3, 5],
        [2, 6],
    ]
    frame = pd.DataFrame(np.multiply(points, scale) + 100, columns=FEATURES).assign(participant=1)
    has_feedback = frame.index < 4
    return frame.assign(
        feedback=np.where(has_feedback, "a", None), asked=np.where(has_feedback, None, "b")
    )


@pytest.mark.parametrize("scale", [2, 10, 45])
def test_example_likelihood_ignores_units(scale):
    [unit], [scaled] = (
        read_trials(build_example_trials(factor), FEATURES) for factor in (1, scale)
    )
    model = make_model("copy-and-tweak")
    assert len(scaled.grid) == 81
    np.testing.assert_allclose(model.log_likelihoods(scaled), model.log_likelihoods(unit))


def test_grid_step_needs_evidence_and_declarations_override_it():
    def count_cells(frame, **keywords):
        return len(read_trials(frame, FEATURES, **keywords)[0].grid)

    assert count_cells(build_example_trials(2)[:6]) == 17**2
    assert count_cells(build_example_trials(10), steps={"size": 5}) == 17 * 9
    assert count_cells(build_example_trials(10), ranges={"size": (100, 200)}) == 11 * 9
    assert count_cells(build_example_trials(10), ranges={"size": (100, 185)}) == 86 * 9
