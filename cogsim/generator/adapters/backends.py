"""Backends that return a third-party model's raw outputs and vector-Jacobian product (VJP).

Neither scikit-learn nor PyTorch is imported here: if a model is theirs, they are already loaded.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError, find_name_index
from cogsim.core.space import InputSpace

VectorJacobianProduct = Callable[[np.ndarray], np.ndarray]
"""Maps v, shaped like the outputs, to the gradient of v . outputs for each row of inputs."""
Backend = Callable[[np.ndarray], tuple[Any, VectorJacobianProduct | None]]
"""Takes (rows, columns) in the task's units. If the VJP is None, finite differences are used."""


def compute_logistic(z: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * z)


# Each activation function, and its derivative as a function of the activation.
_MLP_ACTIVATIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "identity": (lambda z: z, lambda value: 1),
    "logistic": (compute_logistic, lambda value: value * (1 - value)),
    "tanh": (np.tanh, lambda value: 1 - value**2),
    "relu": (lambda z: np.maximum(z, 0), lambda value: value > 0),
}


def is_torch_module(model: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def is_plain_mlp_classifier(model: Any) -> bool:
    """Return whether `model` is a fitted single-label MLPClassifier, and not a subclass.

    Only then do its weights fully determine its predictions.
    """
    module = sys.modules.get("sklearn.neural_network")
    if module is None or type(model) is not module.MLPClassifier or not hasattr(model, "coefs_"):
        return False
    return model.out_activation_ == "softmax" or model.n_outputs_ == 1


def build_mlp_backend(model: Any, space: InputSpace) -> Backend:
    """Build a backend for an MLPClassifier's logits, which backpropagates through its weights."""
    activate, derivative = _MLP_ACTIVATIONS[model.activation]
    weights = [np.array(matrix, float) for matrix in model.coefs_]
    biases = [np.array(bias, float) for bias in model.intercepts_]
    weights[0] = weights[0][np.argsort(_match_estimator_features(model, space))]

    def run_forward(X: np.ndarray) -> tuple[np.ndarray, VectorJacobianProduct]:
        layers = [X]
        for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
            layers.append(activate(layers[-1] @ matrix + bias))

        def compute_vjp(v: np.ndarray) -> np.ndarray:
            for matrix, layer in zip(weights[:0:-1], layers[:0:-1], strict=True):
                v = v @ matrix.T * derivative(layer)
            return v @ weights[0].T

        return layers[-1] @ weights[-1] + biases[-1], compute_vjp

    return run_forward


def build_predict_proba_backend(model: Any, space: InputSpace) -> Backend:
    """Build a backend for `model.predict_proba`. A model fitted on a DataFrame gets DataFrames."""
    column_order = _match_estimator_features(model, space)

    def run_forward(X: np.ndarray) -> tuple[np.ndarray, None]:
        if not hasattr(model, "feature_names_in_"):
            return model.predict_proba(X), None
        frame = space.to_frame(X).iloc[:, column_order].set_axis(model.feature_names_in_, axis=1)
        return model.predict_proba(frame), None

    return run_forward


def _match_estimator_features(estimator: Any, space: InputSpace) -> list[int]:
    """Return the index in `space` of each feature of `estimator`."""
    if (feature_count := getattr(estimator, "n_features_in_", len(space))) != len(space):
        raise CogsimError(f"the model takes {feature_count} inputs, and the space has {len(space)}")
    names = list(getattr(estimator, "feature_names_in_", space.names))
    has_default_names = space.names == InputSpace.box(0, 1, len(space)).names
    if has_default_names and set(names) != set(space.names):
        return list(range(len(space)))
    return [find_name_index("column", name, space.names) for name in names]


def build_torch_backend(module: Any, stimulus_shape: tuple[int, ...]) -> Backend:
    """Build an autograd backend. `module` runs in eval mode, and its modes are then restored."""
    torch = sys.modules["torch"]
    template_tensor = next(
        (parameter for parameter in module.parameters() if parameter.is_floating_point()),
        torch.zeros(()),
    )

    def run_forward(X: np.ndarray) -> tuple[np.ndarray, VectorJacobianProduct | None]:
        training_modes = {submodule: submodule.training for submodule in module.modules()}
        try:
            module.eval()
            # The caller may be inside no_grad or inference_mode.
            with torch.inference_mode(False), torch.enable_grad():
                x = torch.tensor(
                    X,
                    dtype=template_tensor.dtype,
                    device=template_tensor.device,
                    requires_grad=True,
                )
                # A copy, since a first layer may work in place.
                outputs = module(x.reshape(-1, *stimulus_shape).clone())
        finally:
            for submodule, training in training_modes.items():
                submodule.training = training
        if not torch.is_tensor(outputs):
            raise CogsimError(f"the model must return a tensor, not a {type(outputs).__name__}")

        def compute_vjp(v: np.ndarray) -> np.ndarray:
            output_gradient = torch.as_tensor(v).to(outputs).reshape(outputs.shape)
            (gradient,) = torch.autograd.grad(outputs, x, output_gradient, materialize_grads=True)
            return gradient.cpu().double().numpy()

        return (
            outputs.detach().cpu().double().numpy(),
            compute_vjp if outputs.requires_grad else None,
        )

    return run_forward


def build_function_backend(
    function: Callable[..., Any], stimulus_shape: tuple[int, ...]
) -> Backend:
    """Build a backend that calls `function` on a copy of the rows, which it may modify."""
    return lambda X: (function(X.reshape(-1, *stimulus_shape).copy()), None)
