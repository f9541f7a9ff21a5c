"""Cascade-correlation in plain float64 numpy: the kernels' oracle, and their speed baseline."""

import numpy as np
from scipy.special import expit

ACTIVATIONS = {
    "sigmoid": lambda z: (v := expit(z) - 0.5, 0.25 - v * v),
    "asymmetric-sigmoid": lambda z: (v := expit(z), v - v * v),
    "gaussian": lambda z: (v := np.exp(-0.5 * z * z), -z * v),
    "linear": lambda z: (z, 1.0),
}


def compute_network_outputs(network, encoded):
    """Return the outputs of `network` for `encoded`, computed one unit at a time."""
    activity = np.ones((network.activity_row_count, len(encoded)))
    activity[1 : network.first] = encoded.T
    for unit, (weights, kind) in enumerate(zip(network.weights, network.kinds, strict=True)):
        row = network.first + unit
        sender_count = min(row, len(weights))
        activity[row] = list(ACTIVATIONS.values())[kind](
            weights[:sender_count] @ activity[:sender_count]
        )[0]
    return activity[-network.coding.output_count :].T


class ReferenceQuickprop:
    def __init__(self, weights):
        self.weights = np.array(weights, float)
        self.step, self.slope = np.zeros((2, *self.weights.shape))

    def update(self, slope, epsilon, decay=0.0, mu=2.0):
        if decay:
            slope = slope + decay * self.weights
        direction = np.sign(self.step)
        directed_slope = slope * direction
        within_growth_limit = directed_slope > mu / (1 + mu) * self.slope * direction
        factor = np.divide(
            slope, self.slope - slope, out=np.full_like(slope, mu), where=within_growth_limit
        )
        self.step = factor * self.step - epsilon * slope * (directed_slope <= 0)
        self.weights += self.step
        self.slope = slope

    def add_sender(self, weights):
        self.weights = np.column_stack([self.weights, weights])
        self.step, self.slope = (np.pad(a, ((0, 0), (0, 1))) for a in (self.step, self.slope))


def train_output_weights(connections, activity, targets, epochs=100, kind="sigmoid", epsilon=1.0):
    """Return the errors by epoch, the last error signals, and whether the criterion was met.

    `activity` has shape (senders, patterns).
    """
    errors, reference_metric, deadline = [], None, 12
    for epoch in range(1, epochs + 1):
        values, slopes = ACTIVATIONS[kind](connections.weights @ activity)
        residuals = values - targets
        signals = residuals * (slopes + 0.1 * ("sigmoid" in kind))
        errors.append(error := np.vdot(residuals, residuals))
        if np.abs(residuals).max() <= 0.4:
            return errors, signals, True
        connections.update(signals @ activity.T, epsilon / activity.shape[1], 1e-4)
        if epoch == 1:
            reference_metric = error
        elif abs(error - reference_metric) > 0.01 * reference_metric:
            reference_metric, deadline = error, epoch + 12
        if epoch >= deadline:
            break
    return errors, signals, False


def train_candidates(connections, activity, signals, epochs=100, kind="sigmoid", epsilon=100.0):
    """Return the best scores by epoch, the best candidate's index, and its covariances."""
    centered_errors = (signals - signals.mean(axis=1, keepdims=True)) / np.vdot(signals, signals)
    best_scores, reference_metric, deadline, signs = [], None, epochs, None
    for epoch in range(epochs + 1):
        values, slopes = ACTIVATIONS[kind](connections.weights @ activity)
        covariances = values @ centered_errors.T
        scores = np.abs(covariances).sum(axis=1)
        best_scores.append(score := scores.max())
        if epoch:
            connections.update(
                (signs @ centered_errors * slopes) @ activity.T, epsilon / activity.size
            )
            if epoch == 1:
                reference_metric = score
            elif abs(score - reference_metric) > 0.03 * reference_metric:
                reference_metric, deadline = score, epoch + 8
            if epoch >= deadline:
                break
        signs = -np.sign(covariances)
    return best_scores, scores.argmax(), covariances[scores.argmax()]


def grow_cascade(task, seed, max_recruits=25):
    """Return (solved, hidden units, epochs), under the default settings."""
    rng, targets = np.random.default_rng(seed), task.targets.T.astype(float)
    activity = np.vstack([np.ones(len(task.inputs)), task.encoded.T])
    outputs, epochs = ReferenceQuickprop(rng.uniform(-1, 1, (len(targets), len(activity)))), 0
    for recruits in range(max_recruits + 1):
        errors, signals, criterion_met = train_output_weights(outputs, activity, targets)
        epochs += len(errors)
        if criterion_met or recruits == max_recruits:
            break
        pool = ReferenceQuickprop(rng.uniform(-1, 1, (8, len(activity))))
        scores, best_candidate, covariances = train_candidates(pool, activity, signals)
        epochs += len(scores)
        activity = np.vstack([activity, expit(pool.weights[best_candidate] @ activity) - 0.5])
        outputs.add_sender(-covariances)
    return criterion_met, recruits, epochs
