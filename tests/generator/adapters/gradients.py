"""The gradient that a sampler gets from a wrapped model, against central differences."""

import numpy as np

from cogsim.core.model import BACKWARD, FORWARD


def assert_gradient_matches_finite_differences(model, X, tolerance=1e-2):
    space, row_count = model.space, len(X)
    v = np.random.default_rng(0).normal(size=(row_count, model.coding.output_count))
    activity, input_gradients = np.zeros((2, 1, model.activity_row_count, 16), np.float32)
    run_pass = model.bind(activity, input_gradients)
    activity[0, 1 : 1 + space.width, :row_count] = space.encode(X).T
    run_pass(1, FORWARD)
    np.testing.assert_allclose(activity[0, -v.shape[1] :, :row_count].T, model(X), atol=1e-5)
    activity[0, -v.shape[1] :, :row_count] = v.T
    run_pass(1, BACKWARD)
    offsets = np.diag(1e-5 * space.scale)
    expected = [
        ((model(X + offset) - model(X - offset)) * v).sum(axis=1) / 2e-5 for offset in offsets
    ]
    assert np.abs(expected).max() > 1e-4
    np.testing.assert_allclose(
        input_gradients[0, 1 : 1 + space.width, :row_count],
        expected,
        atol=tolerance * np.abs(expected).max(),
    )
