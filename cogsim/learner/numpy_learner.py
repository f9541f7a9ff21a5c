"""The base class for a learner that is written in plain numpy."""

import os
from abc import abstractmethod
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from inspect import isgeneratorfunction, signature
from itertools import islice
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import PrivateAttr

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.model import FORWARD
from cogsim.core.prior import Prior
from cogsim.core.seeds import build_rng
from cogsim.core.simd import from_lanes, to_lanes
from cogsim.core.space import InputSpace
from cogsim.core.subject import Capability
from cogsim.core.task import Task
from cogsim.learner.assessment import assess_generalization, is_training_set_fitted
from cogsim.learner.fitted_state import FittedState
from cogsim.learner.interface import LEARNERS, BaseLearner
from cogsim.learner.model import LearntModel, deserialize_common_fields, serialize_common_fields
from cogsim.learner.trained import TrainedSubject
from cogsim.runtime.archive import Arrays, Header, write_archive

MAX_EPOCHS = 100_000
"""A `fit` that yields more often than this is treated as non-terminating."""
DIFFERENCE_STEP = 1e-4
"""The step of the numerical gradient, in encoded units."""
_BATCH_ROW_COUNT = 4096
_LEARNED_ARRAY_PREFIX = "learnt_"
"""The prefix of the learnt arrays' names in a saved file."""


class NumpyLearner(BaseLearner, LearntModel):
    """The base class of user-defined learners. A subclass defines settings, `fit` and `outputs`.

    Settings are annotated class attributes. A subject's `network` is an instance of your class
    that holds what `fit` returned, in `learnt`, so a lesion is registered for your class too.

    Two more methods are optional. `gradient(X)` replaces the numerical gradient.
    `fit_more(task, rng)` is like `fit`, but resumes from `self.learnt`; without it, measures and
    studies of further learning are rejected.

    Parameters
    ----------
    **values
        Any of the settings that your class declares.

    Examples
    --------
    >>> import cogsim
    >>> class Linear(NumpyLearner):
    ...     def fit(self, task, rng):
    ...         return {"weights": np.linalg.lstsq(task.encoded, task.targets)[0]}
    ...     def outputs(self, X):
    ...         return X @ self.learnt["weights"]
    >>> cogsim.grow(cogsim.tasks.xor(), learner=Linear).solved
    False
    """

    portable: ClassVar[bool] = False  # The last bits of numpy's results depend on the processor.

    _fitted_state: FittedState | None = PrivateAttr(None)

    if TYPE_CHECKING:
        fit_more: ClassVar[Callable[..., Any]]

    @abstractmethod
    def fit(self, task: Task, rng: np.random.Generator) -> Any:
        """Train on `task` from an untrained state.

        Parameters
        ----------
        task : Task
            `task.encoded` is (patterns, inputs), `task.targets` is (patterns, outputs), and
            `task.answers` is each pattern's category, as an index.
        rng : numpy.random.Generator
            The only source of random numbers to use.
        environment : array of shape (epochs, patterns)
            Passed only if the method has a parameter of this name: how often each pattern is
            presented in each epoch. The last row applies to all later epochs.

        Returns
        -------
        dict of arrays
            The fitted arrays. An iterative learner yields such a dict after each epoch.
        """

    @abstractmethod
    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Compute the model's outputs for `X` from `self.learnt`.

        Parameters
        ----------
        X : array of shape (rows, inputs)
            Encoded, like `task.encoded`.

        Returns
        -------
        array of shape (rows, outputs)
            On the scale of `task.targets`. Probabilities of shape (rows, categories) become
            outputs by `probabilities @ self.coding.vectors`.
        """

    def gradient(self, X: np.ndarray) -> np.ndarray:
        """Compute the Jacobian of `outputs` at `X`, by default with central differences.

        Parameters
        ----------
        X : array of shape (rows, inputs)
            Encoded, like `task.encoded`.

        Returns
        -------
        array of shape (rows, outputs, inputs)
        """
        steps = DIFFERENCE_STEP * np.eye(X.shape[1])
        differences = [self.respond(X + step) - self.respond(X - step) for step in steps]
        return np.stack(differences, axis=-1) / (2 * DIFFERENCE_STEP)

    @property
    def learnt(self) -> Mapping[str, np.ndarray]:
        """The arrays that `fit` returned, read-only."""
        return MappingProxyType(self._required_state.arrays)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with `changes` applied to its settings or learnt arrays, as in a lesion.

        Parameters
        ----------
        **changes
            Each is named after a setting, or after a key of `learnt`.
        """
        fields = type(self).model_fields
        state = self._fitted_state
        valid_names = [*fields, *(state.arrays if state else ())]
        for key in changes:
            if key not in valid_names:
                raise build_unknown_name_error("setting or learnt array", key, valid_names)
        updated = super().replace(**{key: changes[key] for key in changes if key in fields})
        if state is None:
            return updated
        arrays = {key: changes[key] for key in changes if key not in fields}
        arrays = state.arrays | self._validate_and_copy_arrays("replace", arrays)
        modified_settings = state.modified_settings | (changes.keys() & fields.keys())
        return updated._with_fitted_state(
            replace(state, arrays=arrays, modified_settings=modified_settings)
        )

    # The learner interface.

    @property
    def model_type(self) -> type[LearntModel]:
        return type(self)

    @property
    def capabilities(self) -> frozenset[Capability]:
        capabilities: set[Capability] = set()
        if isgeneratorfunction(self.fit):
            capabilities.add("epochs")
        if hasattr(self, "fit_more"):
            capabilities.add("further learning")
        return frozenset(capabilities)

    @property
    def rehearses_trials(self) -> bool:
        return super().rehearses_trials and _has_environment_parameter(self.fit)

    def check(self, task: Task) -> None:
        if task.environment is not None:
            self._validate_accepts_environment(self.fit, task)

    def grow(
        self, task: Task, seed: int, start: LearntModel | None, exposure: np.ndarray | None
    ) -> TrainedSubject:
        assert start is None or isinstance(start, NumpyLearner)

        def train_on_subset(training_task: Task) -> Callable[[np.ndarray], np.ndarray]:
            fold_learner, arrays_by_epoch = self._run_fit_method(training_task, seed, start, None)
            fold_state = replace(fold_learner._required_state, arrays=arrays_by_epoch[-1])
            return fold_learner._with_fitted_state(fold_state).respond

        learner, arrays_by_epoch = self._run_fit_method(task, seed, start, exposure)
        state = replace(learner._required_state, space=task.space, prior=task.prior)

        def build_model_at_epoch(epoch: int) -> NumpyLearner:
            return learner._with_fitted_state(replace(state, arrays=arrays_by_epoch[epoch - 1]))

        respond = build_model_at_epoch(len(arrays_by_epoch)).respond
        is_solved, accuracy = is_training_set_fitted(task, respond, exposure), None
        if task.familiar and exposure is None:
            is_solved, accuracy = assess_generalization(
                task, seed, is_solved, respond, train_on_subset
            )

        def compute_epoch_errors() -> np.ndarray:
            models = map(build_model_at_epoch, range(1, len(arrays_by_epoch) + 1))
            residuals = (model.respond(task.encoded) - task.targets for model in models)
            return np.array([np.square(residual).sum() for residual in residuals])

        return TrainedSubject(
            self,
            task,
            is_solved,
            "end of training",
            len(arrays_by_epoch),
            build_model_at_epoch,
            compute_epoch_errors,
            # `start` may have been trained on the held-out rows.
            accuracy if start is None else None,
        )

    def _run_fit_method(
        self, task: Task, seed: int, initial_model: NumpyLearner | None, exposure: np.ndarray | None
    ) -> tuple[NumpyLearner, list[Arrays]]:
        """Call `fit` or `fit_more`. Return the initial model, and the arrays after each epoch."""
        if initial_model is None:
            learner: NumpyLearner = self._with_fitted_state(
                FittedState(task.space, task.coding, None, {})
            )
            method: Callable[..., Any] = learner.fit
        elif "further learning" in self.capabilities:
            # Settings that a lesion changed take precedence, so that the lesion persists.
            lesioned_settings = {
                key: getattr(initial_model, key)
                for key in initial_model._required_state.modified_settings
            }
            settings = initial_model.given | self.given | lesioned_settings
            learner = type(self)(**settings)._with_fitted_state(initial_model._required_state)
            method = learner.fit_more
        else:
            raise CogsimError(
                f"start: {self._error_prefix} has no fit_more, so it cannot resume training; "
                "define fit_more, or omit start"
            )

        keywords = {}
        if exposure is not None:
            self._validate_accepts_environment(method, task)
            keywords["environment"] = exposure
        elif _has_environment_parameter(method):
            keywords["environment"] = np.ones((1, len(task.inputs)), np.float32)
        result = method(task, build_rng(seed, "weights"), **keywords)
        epochs = result if isinstance(result, Iterator) else [result]
        arrays_by_epoch = [
            self._validate_and_copy_arrays(method.__name__, arrays)
            for arrays in islice(epochs, MAX_EPOCHS + 1)
        ]
        if not 1 <= len(arrays_by_epoch) <= MAX_EPOCHS:
            raise CogsimError(
                f"{self._error_prefix}: {method.__name__} must yield from 1 to {MAX_EPOCHS:,} times"
            )
        return learner, arrays_by_epoch

    def _validate_accepts_environment(self, fit_method: Callable[..., Any], task: Task) -> None:
        if not _has_environment_parameter(fit_method):
            raise CogsimError(
                f"{self._error_prefix}: task {task.name!r} presents its patterns at unequal rates, "
                f"so it needs {fit_method.__name__}(self, task, rng, environment)"
            )

    # The model interface.

    @property
    def space(self) -> InputSpace:
        """The input features of the training task."""
        return self._required_state.space

    @property
    def coding(self) -> Coding:
        """The output coding. `coding.vectors` has shape (categories, outputs)."""
        return self._required_state.coding

    @property
    def prior(self) -> Prior | None:
        """The familiarity prior for a generator, or None for a flat prior."""
        return self._required_state.prior

    @property
    def beta(self) -> float:
        """The beta of Eq. 1 for a generator that does not set one."""
        return self._required_state.beta

    @property
    def activity_row_count(self) -> int:
        return 1 + self.space.width + self.coding.output_count

    @property
    def is_compiled(self) -> bool:
        return False

    def with_prior(self, prior: Prior | None) -> Self:
        return self._with_fitted_state(replace(self._required_state, prior=prior))

    def with_beta(self, beta: float) -> Self:
        return self._with_fitted_state(replace(self._required_state, beta=beta))

    def respond(self, encoded: np.ndarray) -> np.ndarray:
        return self._call_in_batches(self.outputs, encoded, outputs=self.coding.output_count)

    def jacobian(self, encoded: np.ndarray) -> np.ndarray:
        """Return the validated `gradient` at `encoded`, of shape (rows, outputs, inputs)."""
        sizes = {"outputs": self.coding.output_count, "inputs": self.space.width}
        return self._call_in_batches(self.gradient, encoded, **sizes)

    def bind(self, activity: np.ndarray, signals: np.ndarray) -> Callable[[int, int], None]:
        inputs, outputs = slice(1, 1 + self.space.width), slice(-self.coding.output_count, None)

        def run_pass(group_count: int, direction: int) -> None:
            X = from_lanes(activity[:group_count, inputs])
            if direction == FORWARD:
                to_lanes(self.respond(X), activity[:group_count, outputs])
            else:
                vectors = from_lanes(activity[:group_count, outputs])
                to_lanes(
                    self._compute_vector_jacobian_product(X, vectors), signals[:group_count, inputs]
                )

        return run_pass

    def _compute_vector_jacobian_product(
        self, X: np.ndarray, output_vectors: np.ndarray
    ) -> np.ndarray:
        """Multiply each row's Jacobian by its row of `output_vectors`, giving (rows, inputs)."""
        return np.einsum("ro,roi->ri", output_vectors, self.jacobian(X))

    def save(self, path: str | os.PathLike[str]) -> None:
        name = next(
            (key for key, learner_class in LEARNERS.items() if learner_class is type(self)), None
        )
        if name is None:
            raise CogsimError(
                f"{self._error_prefix}: the class is not registered; decorate it with "
                "cogsim.learner.register, so that cogsim.load can find it"
            )
        header, arrays = serialize_common_fields(self)
        header |= {"learner": name, "settings": self.model_dump(mode="json")}
        arrays |= {_LEARNED_ARRAY_PREFIX + key: array for key, array in self.learnt.items()}
        write_archive(path, "learner", header, arrays)

    def __str__(self) -> str:
        return repr(self)

    def __repr__(self) -> str:
        settings = super().__repr__()
        if self._fitted_state is None:
            return settings
        return f"<{settings}: learnt {', '.join(self.learnt)}>"

    # Storage and validation of the subclass's results.

    @property
    def _error_prefix(self) -> str:
        return f"learner {type(self).__name__}"

    @property
    def _required_state(self) -> FittedState:
        # Read once, since pydantic is slow to find a private attribute.
        if (state := self._fitted_state) is None:
            raise CogsimError(
                f"{self._error_prefix} is not fitted; use cogsim.grow(task, learner=...).network"
            )
        return state

    def _with_fitted_state(self, state: FittedState) -> Self:
        copy = self.model_copy()
        copy._fitted_state = state
        return copy

    def _validate_and_copy_arrays(self, source_name: str, raw_arrays: Any) -> Arrays:
        """Return read-only copies, since a learner may continue to mutate the arrays it yields."""
        if not isinstance(raw_arrays, Mapping) or not all(
            isinstance(key, str) for key in raw_arrays
        ):
            raise CogsimError(
                f"{self._error_prefix}: {source_name} must give a dict of arrays, such as "
                f'{{"weights": W}}, not {raw_arrays!r:.60}'
            )
        arrays = {key: np.array(value) for key, value in raw_arrays.items()}
        fields = type(self).model_fields
        for key, array in arrays.items():
            if key in fields:
                raise CogsimError(
                    f"{self._error_prefix}: {source_name} gave {key!r}, which is the name of a "
                    "setting; rename that array"
                )
            if array.dtype.kind not in "biuf":
                raise CogsimError(
                    f"{self._error_prefix}: {source_name} gave {key!r} with dtype {array.dtype}; "
                    "expected a numeric or Boolean array"
                )
            if np.isnan(array).any():
                raise CogsimError(f"{self._error_prefix}: {source_name} gave NaN in {key!r}")
            array.flags.writeable = False
        return arrays

    def _call_in_batches(
        self, method: Callable[..., Any], encoded: np.ndarray, **dimension_sizes: int
    ) -> np.ndarray:
        """Return `method(encoded)`, validated as finite and of shape (rows, *dimension_sizes)."""
        result = np.empty((len(encoded), *dimension_sizes.values()))
        # In batches, since a model that compares each row with each pattern needs much memory.
        for start in range(0, len(encoded), _BATCH_ROW_COUNT):
            batch = slice(start, start + _BATCH_ROW_COUNT)
            batch_result = method(np.array(encoded[batch], float))
            if np.shape(batch_result) != result[batch].shape:
                raise CogsimError(
                    f"{self._error_prefix}: {method.__name__} must return "
                    f"(rows, {', '.join(dimension_sizes)}), which is {result[batch].shape} here, "
                    f"not shape {np.shape(batch_result)}"
                )
            result[batch] = batch_result
        if not np.isfinite(result).all():
            row = np.argwhere(~np.isfinite(result))[0, 0]
            raise CogsimError(
                f"{self._error_prefix}: {method.__name__} returned NaN or infinity for the encoded "
                f"input {np.array2string(encoded[row], precision=4, threshold=8)}"
            )
        return result


def deserialize_numpy_learner(
    header: Header, arrays: Arrays, learners: Mapping[str, type[BaseLearner]]
) -> NumpyLearner | str:
    """Invert `NumpyLearner.save`, or return the learner's name if it is not in `learners`."""
    learner_class = learners.get(header["learner"])
    if learner_class is None or not issubclass(learner_class, NumpyLearner):
        return str(header["learner"])
    learner = learner_class(**header["settings"])
    learned_arrays = {
        key.removeprefix(_LEARNED_ARRAY_PREFIX): arrays[key]
        for key in arrays
        if key.startswith(_LEARNED_ARRAY_PREFIX)
    }
    common_fields = deserialize_common_fields(header, arrays)
    return learner._with_fitted_state(
        FittedState(
            arrays=learner._validate_and_copy_arrays("the file", learned_arrays), **common_fields
        )
    )


def _has_environment_parameter(method: Callable[..., Any]) -> bool:
    return "environment" in signature(method, annotation_format=Format.FORWARDREF).parameters
