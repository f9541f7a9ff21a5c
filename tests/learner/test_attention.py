"""The cascade whose hidden units attend to some of the inputs."""

import numpy as np
import pandas as pd

import cogsim


def compute_first_unit_input_mask(task, seed, **settings):
    network = cogsim.grow(task, seed, learner="attentive-cascade", **settings).network
    return network.weights[0, 1 : network.first] != 0


def test_first_unit_attends_to_relevant_features():
    settings = {"units": "gaussian", "pool": 64}
    for problem_type, relevant in {1: [1, 0, 0], 2: [1, 1, 0]}.items():
        input_masks = [
            compute_first_unit_input_mask(cogsim.tasks.shepard(problem_type), seed, **settings)
            for seed in range(10)
        ]
        assert np.mean([mask.tolist() == relevant for mask in input_masks]) >= 0.8


def test_levels_of_one_column_are_attended_together():
    frame = pd.DataFrame({"colour": list("rgbrgb"), "size": [0, 0, 0, 1, 1, 1]})
    task = cogsim.Task.from_arrays(frame, list("abbabb"))
    assert compute_first_unit_input_mask(task, 1).tolist() == [True, True, True, False]
