"""The learner interface: `BaseLearner` trains a subject, and `BaseSubject` records the training."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.registry import Registry
from cogsim.core.settings import Bounds, Settings
from cogsim.core.subject import Capability
from cogsim.core.task import Task
from cogsim.learner.model import LearntModel
from cogsim.learner.trial_sequence import ApplyLesions, TrialSequence

if TYPE_CHECKING:
    import pandas as pd

StopRule = Literal["victory", "cessation", "held-out", "auto", "never"]
SELECTION_STOPS = ("auto", "held-out")
"""The values of a network's `stop` that call for model selection on held-out rows."""


class BaseLearner(Settings):
    """A learning algorithm, with its settings as fields. To write one, subclass `NumpyLearner`.

    Parameters
    ----------
    **values
        Any of the settings that the subclass declares.

    Examples
    --------
    >>> import cogsim
    >>> sorted(cogsim.Learner().capabilities)
    ['epochs', 'further learning', 'recruiting']
    """

    portable: ClassVar[bool] = True
    """Whether a seed gives the same subject on every machine."""

    default_fit_bounds: ClassVar[Mapping[str, Bounds]] = {}
    """The settings that `cogsim.fit` frees by default, with their bounds."""
    default_ensemble_size: ClassVar[int] = 8
    """The number of subjects, each from its own seed, whose predictions a fit averages."""
    has_smooth_predictions: ClassVar[bool] = True
    """Whether, for one seed, predictions change smoothly with the settings."""
    response_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that change no stored value, so that a grown model's `replace` applies them."""
    growth_only_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that `predict_trial_evidence` does not use."""
    trial_defaults: ClassVar[Mapping[str, Any]] = {}
    """Default settings for `predict_trial_evidence`, which has no task to select them from."""
    invention_defaults: ClassVar[Mapping[str, Any]] = {}
    """Default settings in a fit of examples of a category that was never shown."""

    @property
    @abstractmethod
    def model_type(self) -> type[LearntModel]:
        """The class of the trained model, which determines the compatible lesions."""

    @property
    @abstractmethod
    def capabilities(self) -> frozenset[Capability]:
        """The features of this learner that studies and measures may require."""

    @abstractmethod
    def grow(
        self, task: Task, seed: int, start: LearntModel | None, exposure: np.ndarray | None
    ) -> BaseSubject:
        """Train one subject on `task`. `cogsim.grow` calls this with validated arguments.

        Parameters
        ----------
        task : Task
            The task to learn. If there is a `start`, the task is in its scaling and codes.
        seed : int
            The seed for all of the subject's random numbers.
        start : LearntModel or None
            A model of class `model_type` to resume training from.
        exposure : float32 array of shape (epochs, patterns), or None
            Each pattern's presentations in each epoch. The last row applies to all later epochs.
        """

    @property
    def rehearses_trials(self) -> bool:
        """Whether `predict_trial_evidence` learns in epochs, by `sequence.environment`."""
        return "epochs" in self.capabilities

    def predict_trial_evidence(
        self, sequence: TrialSequence, seed: int, apply_lesions: ApplyLesions | None = None
    ) -> np.ndarray:
        """Return one subject's evidence on each trial, from the earlier trials only.

        A learner that rehearses is grown once, and any other is grown again after each trial with
        feedback. A subclass may override this with a faster method.

        Parameters
        ----------
        sequence : TrialSequence
            The stimuli, and the category that each trial teaches.
        seed : int
            The seed for all of the subject's random numbers.
        apply_lesions : function, optional
            Damages the model that answers a trial. Learning itself is left intact.

        Returns
        -------
        ndarray of shape (trials, categories)
            Before any training, the evidence is equal for all categories.
        """
        if not (self.rehearses_trials and sequence.epoch_counts.any()):
            epoch_counts = (
                sequence.epoch_counts if self.rehearses_trials else sequence.feedback_counts
            )
            return sequence.compute_evidence_by_epoch(
                epoch_counts,
                lambda count: (
                    self.grow(sequence.feedback_task.subset(slice(count)), seed, None, None).network
                ),
                apply_lesions,
            )
        subject = self.grow(sequence.task, seed, None, sequence.environment)
        epoch_counts = np.minimum(sequence.epoch_counts, subject.output_epochs)
        return sequence.compute_evidence_by_epoch(epoch_counts, subject.after, apply_lesions)

    def check(self, task: Task) -> None:
        """Raise `CogsimError` if this learner cannot learn `task`."""

    @classmethod
    def task_defaults(cls, task: Task) -> Mapping[str, Any]:
        """Return the entries of `task.learner` (cascade settings) that apply to this learner."""
        return {}

    @property
    def given(self) -> dict[str, Any]:
        """The settings that were passed explicitly, excluding defaults."""
        return {key: value for key, value in self if key in self.model_fields_set}

    def for_task(self, task: Task) -> Self:
        """Return this learner with the defaults of `task` for settings that are not in `given`."""
        defaults = self.task_defaults(task)
        return type(self)(**{**defaults, **self.given}) if defaults else self


LEARNERS: Registry[type[BaseLearner]] = Registry("learner")
"""Each learner's class, by name. `cogsim.learner.registry` populates it."""


class BaseSubject(ABC):
    """The training record that `cogsim.grow` returns, for any learner.

    Attributes
    ----------
    settings : BaseLearner
        The learner, with the task's defaults applied.
    solved : bool
        Whether the subject learnt its task.
    ending : str
        The reason that training stopped.
    held_out_accuracy : float or None
        For a table: the accuracy on held-out rows of a model trained on the remaining rows.
    regime : str or None
        The training regime of a cascade on a table: "whole" or "careful".
    selection : object or None
        The result of model selection on a table.

    Examples
    --------
    >>> import cogsim
    >>> subject = cogsim.grow(cogsim.tasks.xor(), seed=1, learner="backprop")
    >>> subject.solved, subject.stage_epochs[-1] == subject.epochs
    (True, True)
    """

    if TYPE_CHECKING:  # A subclass may hold these as fields or as properties.

        @property
        def settings(self) -> BaseLearner: ...
        @property
        def solved(self) -> bool: ...
        @property
        def ending(self) -> str: ...
        @property
        def held_out_accuracy(self) -> float | None: ...
        @property
        def regime(self) -> str | None: ...
        @property
        def selection(self) -> Any: ...
        @property
        def task(self) -> Task: ...

    @property
    @abstractmethod
    def network(self) -> LearntModel:
        """The trained model."""

    @property
    @abstractmethod
    def stages(self) -> Sequence[LearntModel]:
        """The model at each stage of learning. All have the beta of the last, `network`."""

    @property
    @abstractmethod
    def stage_epochs(self) -> list[int]:
        """The cumulative epoch count at the end of each stage."""

    @property
    @abstractmethod
    def history(self) -> "pd.DataFrame":
        """A row for each epoch, with the columns `epoch` and `error` among others."""

    @abstractmethod
    def after(self, output_epoch: int) -> LearntModel:
        """Return the model after `output_epoch` output epochs, counted from 1."""

    @property
    def epochs(self) -> int:
        """The total number of training epochs."""
        return self.stage_epochs[-1]

    @property
    def output_epochs(self) -> int:
        """The number of epochs that trained the output weights."""
        return self.epochs

    @property
    def n_hidden(self) -> int:
        """The number of hidden units in the trained model."""
        return self.network.n_hidden

    @property
    def recruited(self) -> int | None:
        """The number of recruits in this training, or None if the learner does not recruit."""
        return None

    @property
    def has_criterion(self) -> bool:
        """Whether training had an error criterion, and not only a fixed duration."""
        return self.settings.given.get("stop") != "never"

    def get_network_with_beta(self, beta: float) -> LearntModel:
        """Return `network` with `beta`. A subclass may skip estimating the default beta."""
        return self.network.with_beta(beta)

    def respond_after(self, encoded: np.ndarray, epochs: np.ndarray) -> np.ndarray:
        """Return `after(epoch).respond(encoded)` for all `epochs`: (epochs, rows, outputs)."""
        outputs = np.empty((len(epochs), len(encoded), self.task.coding.output_count), np.float32)
        for index in np.argsort(epochs):
            outputs[index] = self.after(int(epochs[index])).respond(encoded)
        return outputs

    def snapshot(self) -> dict[str, np.ndarray]:
        """Return the error by epoch and the model's `wiring` arrays, for figures."""
        return {"error": self.history["error"].to_numpy(), **self.network.wiring()}


def validate_environment(environment: Any, task: Task) -> np.ndarray:
    """Return `environment` as a float32 array of shape (epochs, patterns), or raise an error."""
    try:
        exposure = np.atleast_2d(np.asarray(environment, np.float32))
    except TypeError, ValueError:
        raise CogsimError(
            f"environment: expected an array of counts, not {environment!r:.60}. A function that "
            "draws them belongs to the task: dataclasses.replace(task, environment=draw)"
        ) from None
    if exposure.ndim != 2 or exposure.shape[1] != len(task.inputs) or not len(exposure):
        raise CogsimError(
            f"environment: expected (epochs, {len(task.inputs)} patterns), not {exposure.shape}"
        )
    valid_mask = (np.isfinite(exposure) & (exposure >= 0)).all(axis=1) & exposure.any(axis=1)
    if not valid_mask.all():
        raise CogsimError(
            f"environment: row {valid_mask.argmin()} must show some pattern; its counts must be "
            "finite, non-negative and not all 0"
        )
    return exposure
