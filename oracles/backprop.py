"""Backpropagation in plain float64 numpy, with one hidden layer, sigmoid outputs and Adam."""

import numpy as np
from scipy.special import expit


def train_and_predict(initial_network, task, environment, learning_rate=0.03):
    """Train for one epoch per row of `environment`, and return the outputs for `task`."""
    hidden_count = len(initial_network.recruits)
    X = np.column_stack([np.ones(len(task.inputs)), task.encoded])
    hidden_weights = initial_network.weights[:hidden_count, : initial_network.first].astype(float)
    output_weights = np.delete(
        initial_network.weights[hidden_count:], range(1, initial_network.first), axis=1
    ).astype(float)
    first_moments, second_moments = [0, 0], [0, 0]

    def forward():
        units = np.column_stack([X[:, 0], expit(X @ hidden_weights.T) - 0.5])
        return units, expit(units @ output_weights.T) - 0.5

    for t, counts in enumerate(environment, 1):
        units, outputs = forward()
        signals = (outputs - task.targets) * (counts / counts.sum())[:, None]
        hidden_signals = signals @ output_weights[:, 1:] * (0.25 - units[:, 1:] ** 2)
        slopes = hidden_signals.T @ X, signals.T @ units
        for layer, (weights, slope) in enumerate(
            zip((hidden_weights, output_weights), slopes, strict=True)
        ):
            first_moments[layer] = 0.9 * first_moments[layer] + 0.1 * slope
            second_moments[layer] = 0.999 * second_moments[layer] + 0.001 * slope**2
            denominator = np.sqrt(second_moments[layer] / (1 - 0.999**t)) + 1e-8
            weights -= learning_rate * first_moments[layer] / (1 - 0.9**t) / denominator
    return forward()[1]
