"""Small models with known optimal values, and a table to fit them to."""

from typing import ClassVar

import numpy as np
import pandas as pd

from cogsim.fitting import ChoiceModel, ExampleModel


class ThresholdChoiceModel(ChoiceModel):
    """Large items belong to the second category."""

    criterion: float = 0.5
    free: ClassVar = {"criterion": (0.0, 1.0)}

    def evidence(self, trials):
        return np.column_stack([np.zeros(len(trials)), trials.scaled[:, 0] - self.criterion])


class BiasChoiceModel(ChoiceModel):
    """One category is preferred, whatever the item."""

    bias: float = 0
    free: ClassVar = {"bias": (-3.0, 3.0)}

    def evidence(self, trials):
        return np.tile([0, self.bias], (len(trials), 1))


class ExponentialExampleModel(ExampleModel):
    """Examples fall off exponentially along the first feature."""

    rate: float = 0.0
    free: ClassVar = {"rate": (-2.0, 2.0)}

    def log_weights(self, earlier, category, points):
        return -self.rate * points[:, 0]


def build_choice_table(participant_count=3, trial_count=40, seed=0):
    """Return trials whose responses follow a noisy threshold on the feature x."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 10, participant_count * trial_count)
    frame = pd.DataFrame(
        {"participant": np.repeat(np.arange(participant_count) + 1, trial_count), "x": x}
    )
    chose_b = x + rng.logistic(0, 1.5, len(x)) > 4.5
    return frame.assign(feedback=np.where(x > 4, "b", "a"), response=np.where(chose_b, "b", "a"))
