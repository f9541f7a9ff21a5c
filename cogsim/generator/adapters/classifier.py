"""The adapter that gives any classifier the model interface (the paper's section 6)."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import Any, Literal

import numpy as np

from cogsim.core.beta import estimate_default_beta
from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.model import DEFAULT_BETA, FORWARD
from cogsim.core.prior.sampling import sample_stimuli
from cogsim.core.seeds import build_rng
from cogsim.core.simd import from_lanes, to_lanes
from cogsim.core.task import Task
from cogsim.generator.adapters import backends
from cogsim.generator.adapters.backends import VectorJacobianProduct
from cogsim.generator.adapters.domains import build_input_domain
from cogsim.generator.evaluation import FINITE_DIFFERENCE_STEP

OutputKind = Literal["probabilities", "logits"]

PROBE_ROW_COUNT = 37
"""The rows in the initial test call. Few models have 37 classes, so a transposed result shows."""
_BATCH_ELEMENT_COUNT = 2**22
_ROUNDING_TOLERANCE = 1e-3
_MIN_MAJORITY_FRACTION = 2 / 3


class Classifier:
    """A scikit-learn classifier, a PyTorch module or a function, for any generator to sample.

    Eq. 1's f is the probabilities minus 0.5. Logits are converted by a softmax, or by the logistic
    function if there is only one. Two categories have one output, as in a network.

    Parameters
    ----------
    model : object
        Anything with `predict_proba`, a PyTorch module, or a function of rows.
    task : Task, optional
        Supplies the input space and prior. Give exactly one of `task`, `inputs` and `bounds`.
    inputs : array_like of shape (rows, ...), optional
        Typical rows, in the model's units, to fit a familiarity prior to.
    bounds : list or dict of (low, high), optional
        Each input's range, for a flat prior.
    categories : list, optional
        The outputs' names: by default the model's `classes_`, or the task's, or 0, 1, ...
    outputs : {"probabilities", "logits"}, optional
        By default "logits" for a module, and "probabilities" otherwise.
    shape : tuple of int, optional
        The shape of one stimulus, if it is not a row.
    gradient : function, optional
        `gradient(X)` gives the outputs' derivatives, of shape (rows, outputs, inputs).

    Examples
    --------
    >>> import cogsim
    >>> high = Classifier(lambda X: 20 * (X[:, 0] - 7), bounds=[(0, 10)], outputs="logits")
    >>> high.classify([[2], [9]]).tolist()
    [0, 1]
    >>> bool(cogsim.Mala().sample(high, 1, steps=100).x[0, -1] > 7)
    True
    """

    is_compiled = False

    def __init__(
        self,
        model: Any,
        *,
        task: Task | None = None,
        inputs: Any = None,
        bounds: Any = None,
        categories: Sequence[Any] | None = None,
        outputs: OutputKind | None = None,
        shape: Sequence[int] | None = None,
        gradient: Callable[[np.ndarray], Any] | None = None,
    ) -> None:
        is_estimator = hasattr(model, "predict_proba")
        if not (is_estimator or callable(model)):
            raise CogsimError(
                "expected a network (such as subject.network), a classifier with predict_proba, "
                f"a PyTorch module or a function, not {model!r:.80}"
            )
        if outputs not in (None, "probabilities", "logits"):
            raise build_unknown_name_error("outputs", outputs, ("probabilities", "logits"))
        if is_estimator and (outputs == "logits" or shape is not None):
            raise CogsimError(
                "predict_proba takes rows and gives probabilities: omit outputs and shape"
            )
        if gradient is not None and not callable(gradient):
            raise CogsimError(f"gradient must be a function, not {gradient!r:.60}")
        self.space, self.prior, self._stimulus_shape = build_input_domain(task, inputs, bounds)
        if shape is not None:
            self._stimulus_shape = tuple(np.atleast_1d(shape).tolist())
            if prod(self._stimulus_shape) != len(self.space):
                raise CogsimError(
                    f"shape: {self._stimulus_shape} does not hold {len(self.space)} inputs"
                )
        self._model_name, self._gradient, self._task = type(model).__name__, gradient, task

        if backends.is_plain_mlp_classifier(model) and gradient is None:
            self._backend, outputs = backends.build_mlp_backend(model, self.space), "logits"
        elif backends.is_torch_module(model):
            self._backend = backends.build_torch_backend(model, self._stimulus_shape)
        elif is_estimator:
            self._backend = backends.build_predict_proba_backend(model, self.space)
        else:
            self._backend = backends.build_function_backend(model, self._stimulus_shape)
        self._raw_output_count = 0
        probe_outputs = self._probe_raw_outputs()
        self._raw_output_count = probe_outputs.shape[1]
        if outputs is None and backends.is_torch_module(model):
            outputs = _infer_output_kind(probe_outputs)
        self._has_logits = outputs == "logits"
        if categories is None:
            # A bound method, such as `estimator.predict_proba`, uses its instance's class order.
            categories = getattr(getattr(model, "__self__", model), "classes_", None)
        self.coding = _build_output_coding(categories, task, self._raw_output_count)
        # Each of f's outputs is the probability of the category that has +0.5 there.
        self._output_indices = (
            self.coding.vectors.argmax(axis=0) if self._raw_output_count > 1 else np.zeros(1, int)
        )
        self.activity_row_count = 1 + self.space.width + self.coding.output_count
        if task is not None and task.categories:
            if categories is None:
                self._validate_output_order(task)
            elif set(self.categories) == set(task.categories):
                # In the task's order, a category has one colour in every plot.
                codes = dict(zip(self.categories, self.coding.codes, strict=True))
                self.coding = Coding(task.categories, tuple(codes[c] for c in task.categories))

    @property
    def categories(self) -> tuple[Any, ...]:
        return self.coding.categories

    @cached_property
    def beta(self) -> float:
        """The beta of Eq. 1 for a generator that has no explicit one, estimated from `task`."""
        if self._task is None or self._task.categories != self.categories:
            return DEFAULT_BETA
        return estimate_default_beta(self._task, self.respond, self.coding)

    def respond(self, encoded: np.ndarray) -> np.ndarray:
        """Evaluate Eq. 1's f on encoded rows.

        Parameters
        ----------
        encoded : ndarray of shape (rows, encoded inputs)
            The encoded stimuli.

        Returns
        -------
        ndarray of shape (rows, outputs)
        """
        return self._compute_outputs(self.space.decode(encoded))[0]

    def __call__(self, X: Any) -> np.ndarray:
        """Return Eq. 1's f, (rows, outputs), for the rows `X` in the task's units."""
        return self._compute_outputs(self.space.to_numeric(X))[0]

    def evidence(self, X: Any) -> np.ndarray:
        """Return each category's probability.

        Parameters
        ----------
        X : array_like or DataFrame of shape (rows, columns)
            The stimuli, in the task's units.

        Returns
        -------
        ndarray of shape (rows, categories)
        """
        return self.coding.evidence(self(X))

    def classify(self, X: Any) -> np.ndarray:
        """Return each row's most probable category.

        Parameters
        ----------
        X : array_like or DataFrame of shape (rows, columns)
            The stimuli, in the task's units.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.coding.get_category_names(self.evidence(X).argmax(axis=1))

    def bind(self, activity: np.ndarray, signals: np.ndarray) -> Callable[[int, int], None]:
        """Return the function that runs the forward and backward passes. Generators call this.

        Parameters
        ----------
        activity : ndarray of shape (groups, activity_row_count, 16)
            The buffer of encoded inputs and outputs.
        signals : ndarray of shape (groups, activity_row_count, 16)
            The buffer that receives the gradient with respect to the inputs.
        """
        space, output_count = self.space, self.coding.output_count
        # Categorical columns get a zero gradient. The acceptance step corrects for any drift.
        numeric_columns = np.flatnonzero([not column.levels for column in space.columns])
        vjp: VectorJacobianProduct

        def run_pass(group_count: int, direction: int) -> None:
            nonlocal vjp
            if direction == FORWARD:
                X = space.decode(from_lanes(activity[:group_count, 1 : 1 + space.width]))
                f, vjp = self._compute_outputs(X)
                to_lanes(f, activity[:group_count, -output_count:])
                return
            gradient = vjp(from_lanes(activity[:group_count, -output_count:]).astype(float))
            if not np.isfinite(gradient).all():
                raise CogsimError("the model's gradient is NaN or infinite for some inputs")
            encoded = np.zeros((len(gradient), space.width))
            numeric_inputs = space.encoded_offsets[numeric_columns]
            encoded[:, numeric_inputs] = (gradient * space.scale)[:, numeric_columns]
            to_lanes(encoded, signals[:group_count, 1 : 1 + space.width])

        return run_pass

    def _compute_outputs(self, X: np.ndarray) -> tuple[np.ndarray, VectorJacobianProduct]:
        """Return Eq. 1's f, (rows, outputs), at `X`, and its vector-Jacobian product."""
        raw_outputs, backend_vjp = self._compute_raw_outputs(X)
        if not self._has_logits:
            probabilities = raw_outputs
            if not _are_probabilities(probabilities):
                raise CogsimError(
                    f"the model returned {probabilities.min():.3g} to {probabilities.max():.3g}, "
                    'and probabilities run from 0 to 1; if these are logits, give outputs="logits"'
                )
        elif self._raw_output_count == 1:
            probabilities = backends.compute_logistic(raw_outputs)
        else:
            probabilities = np.exp(raw_outputs - raw_outputs.max(axis=1, keepdims=True))
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        f = probabilities[:, self._output_indices] - 0.5

        def compute_vjp(v: np.ndarray) -> np.ndarray:
            if backend_vjp is None and self._gradient is None:
                return self._estimate_vjp_by_finite_differences(X, f, v)
            output_gradient = np.zeros_like(probabilities)
            output_gradient[:, self._output_indices] = v
            if self._has_logits:  # The softmax's Jacobian, which is the logistic's for one output.
                output_gradient = probabilities * (
                    output_gradient - (output_gradient * probabilities).sum(axis=1, keepdims=True)
                )
            if backend_vjp is not None and self._gradient is None:
                return backend_vjp(output_gradient)
            return np.einsum("ro,roi->ri", output_gradient, self._compute_user_jacobian(X))

        return f, compute_vjp

    def _compute_raw_outputs(
        self, X: np.ndarray
    ) -> tuple[np.ndarray, VectorJacobianProduct | None]:
        """Return the model's validated outputs at `X`, (rows, outputs), and the backend's VJP."""
        backend_outputs, backend_vjp = self._backend(X)
        raw_outputs = np.asarray(backend_outputs, float)
        output_count = self._raw_output_count or prod(raw_outputs.shape[1:])
        if (
            raw_outputs.shape != (len(X), output_count)
            and (raw_outputs.shape, output_count) != ((len(X),), 1)
        ) or not output_count:
            raise CogsimError(
                f"the model returned shape {raw_outputs.shape} for {len(X)} rows; "
                "it must take many rows at once, and return "
                f"(rows, {self._raw_output_count or 'categories'})"
            )
        raw_outputs = raw_outputs.reshape(len(X), output_count)
        if not np.isfinite(raw_outputs).all():
            row = np.isfinite(raw_outputs).all(axis=1).argmin()
            value_text = "NaN" if np.isnan(raw_outputs[row]).any() else "an infinite number"
            input_text = np.array2string(X[row], precision=4, threshold=8)
            raise CogsimError(f"the model returned {value_text} for the input {input_text}")
        return raw_outputs, backend_vjp

    def _compute_user_jacobian(self, X: np.ndarray) -> np.ndarray:
        assert self._gradient
        jacobian = np.asarray(self._gradient(X.reshape(-1, *self._stimulus_shape).copy()), float)
        expected_shape = (len(X), self._raw_output_count, *self._stimulus_shape)
        is_squeezed = self._raw_output_count == 1 and jacobian.shape == (
            len(X),
            *self._stimulus_shape,
        )
        if jacobian.shape != expected_shape and not is_squeezed:
            raise CogsimError(f"gradient returned shape {jacobian.shape}, and not {expected_shape}")
        return jacobian.reshape(len(X), self._raw_output_count, -1)

    def _estimate_vjp_by_finite_differences(
        self, X: np.ndarray, f: np.ndarray, v: np.ndarray
    ) -> np.ndarray:
        """Estimate the gradient of v . f at `X`, where `f` holds the outputs (the paper's section
        4).

        Many inputs are perturbed in each call of the model, and all stay within their ranges.
        """
        space, gradient = self.space, np.zeros_like(X)
        step_sizes = np.minimum(FINITE_DIFFERENCE_STEP * space.scale, (space.high - space.low) / 2)
        step_sizes = np.where(space.discrete_mask, space.value_spacing, step_sizes)
        offsets = np.where(X + step_sizes <= space.high, step_sizes, -step_sizes)
        for column_index, column in enumerate(space.columns):
            if column.values:  # The model may treat these values as levels, and reject others.
                values = np.array(column.values)
                next_indices = np.searchsorted(values, X[:, column_index], "right")
                previous_indices = np.searchsorted(values, X[:, column_index]) - 1
                offsets[:, column_index] = (
                    values[np.where(next_indices < len(values), next_indices, previous_indices)]
                    - X[:, column_index]
                )
        free_columns = np.flatnonzero([c.low < c.high and not c.levels for c in space.columns])
        columns_per_batch = max(1, _BATCH_ELEMENT_COUNT // X.size)
        for start in range(0, len(free_columns), columns_per_batch):
            column_indices = free_columns[start : start + columns_per_batch]
            perturbed = np.repeat(X[None], len(column_indices), axis=0)
            batch_offsets = offsets[:, column_indices]
            perturbed[np.arange(len(column_indices)), :, column_indices] += batch_offsets.T
            output_differences = (
                self._compute_outputs(perturbed.reshape(-1, len(space)))[0].reshape(-1, *f.shape)
                - f
            )
            gradient[:, column_indices] = (
                np.einsum("iro,ro->ri", output_differences, v) / batch_offsets
            )
        return gradient

    def _probe_raw_outputs(self) -> np.ndarray:
        """Return the raw outputs for a few valid rows. Raise unless the model is deterministic."""
        X = sample_stimuli(self.space, self.prior, PROBE_ROW_COUNT, build_rng(0, "probe"))
        try:
            first_outputs = self._compute_raw_outputs(X)[0].copy()
            second_outputs = self._compute_raw_outputs(X)[0]
        except CogsimError:
            raise
        except Exception as error:
            raise CogsimError(
                f"the model failed on inputs of shape {(PROBE_ROW_COUNT, *self._stimulus_shape)}: "
                f"{type(error).__name__}: {error}"
            ) from error
        if not np.allclose(first_outputs, second_outputs, _ROUNDING_TOLERANCE, _ROUNDING_TOLERANCE):
            raise CogsimError(
                "the model gave two answers for one input, and must be deterministic; "
                "disable dropout and any other randomness in it"
            )
        return first_outputs

    def _validate_output_order(self, task: Task) -> None:
        """Raise `CogsimError` if predictions on `task` are a permutation of its categories."""
        modal_predictions = []
        for category_index in range(len(task.categories)):
            rows = task.inputs[task.answers == category_index]
            if not len(rows):
                return
            predictions = self.evidence(rows[:: -(-len(rows) // PROBE_ROW_COUNT)]).argmax(axis=1)
            if np.bincount(predictions).max() < _MIN_MAJORITY_FRACTION * len(predictions):
                return
            modal_predictions.append(int(np.bincount(predictions).argmax()))
        if modal_predictions != sorted(modal_predictions) == list(range(len(modal_predictions))):
            raise CogsimError(
                "the model's predictions permute the task's categories, so its outputs are in "
                "another order than the task's; name them in order with categories="
            )

    def __repr__(self) -> str:
        summary = f"{len(self.space)} inputs, categories {self.categories}"
        return f"<Classifier ({self._model_name}): {summary}>"


def _are_probabilities(raw_outputs: np.ndarray) -> bool:
    return bool(
        raw_outputs.min() >= -_ROUNDING_TOLERANCE and raw_outputs.max() <= 1 + _ROUNDING_TOLERANCE
    )


def _infer_output_kind(probe_outputs: np.ndarray) -> OutputKind:
    """Infer whether a module returns logits. A second softmax would flatten the target."""
    if not _are_probabilities(probe_outputs):
        return "logits"
    if probe_outputs.shape[1] > 1 and np.allclose(
        probe_outputs.sum(axis=1), 1, atol=_ROUNDING_TOLERANCE
    ):
        return "probabilities"
    raise CogsimError(
        'the module\'s outputs lie between 0 and 1; give outputs="probabilities" or "logits"'
    )


def _build_output_coding(
    categories: Sequence[Any] | None, task: Task | None, raw_output_count: int
) -> Coding:
    category_count = max(raw_output_count, 2)
    if categories is None and task is not None and task.categories:
        # A single output then refers to the same category as a network's output on this task.
        coding = task.coding
    else:
        names = range(category_count) if categories is None else categories
        coding = Coding.of(
            [name.item() if isinstance(name, np.generic) else name for name in names]
        )
    if len(set(coding.categories)) != category_count or len(coding.categories) != category_count:
        raise CogsimError(
            f"the model returns {raw_output_count} number(s) a row, which do not match "
            f"the categories {coding.categories}"
        )
    return coding
