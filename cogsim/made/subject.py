"""The one-module subject: a single MADE of p(label, inputs) both recognises and imagines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np
from pydantic import Field

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng
from cogsim.core.settings import Settings
from cogsim.core.subject import Capability, LearningRecord
from cogsim.core.task import Task
from cogsim.made.code import BitCode, Decoding
from cogsim.made.descent import limit_blas_threads
from cogsim.made.ensemble import MaskEnsemble
from cogsim.made.joint import BATCH_SIZE, JointNetwork
from cogsim.made.masks import Mask, build_evenly_spaced_degrees
from cogsim.made.weights import MadeArchitecture

STAGE_EPOCH_RATIO = 3


class OneModule(Settings):
    """The type of subject that has no separate generator. A spec's [one-module] table.

    Examples
    --------
    >>> import cogsim
    >>> subject = OneModule(epochs=300).subject(cogsim.tasks.xor(), seed=1)
    >>> subject.network.classify([[0.2, 0.9], [0.9, 0.9]]).tolist()
    ['positive', 'negative']
    """

    portable: ClassVar[bool] = False
    preload: ClassVar[tuple[str, ...]] = ()

    hidden: int = Field(128, ge=1, le=100_000)
    """ReLU units, with evenly spread degrees."""
    direct: bool = True
    """Whether inputs also connect straight to outputs."""
    bins: int = Field(20, ge=2, le=1000)
    """How many bins each numeric column is cut into."""
    decoding: Decoding = "count"
    """A drawn thermometer's bin: its "count" of ones, or the index of its "first-zero"."""
    jitter: float = Field(0.25, ge=0, le=100)
    """The sd, in bins, of the noise added to the inputs each epoch."""
    epsilon: float = Field(1e-5, ge=1e-20, le=1)
    """Adadelta's step size."""
    epochs: int | None = Field(None, ge=1, le=10**7)
    """The length of development: 1,000 epochs, or as many as make 2,000 batches if fewer."""
    stages: int = Field(5, ge=1, le=20)
    """How many points in training are kept. Each has had a third of the next one's epochs."""
    criterion: float = Field(0.9, ge=0, le=1)
    """The accuracy on its patterns at which a grown subject counts as having solved the task."""
    further_epochs: int = Field(100, ge=1, le=10**7)
    """The most epochs allowed for learning something new."""

    @property
    def module_types(self) -> tuple[type, ...]:
        return (JointNetwork,)

    @property
    def name(self) -> str:
        return "one-module"

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset({"epochs", "further learning"})

    def validate_task(self, task: Task) -> None:
        """Raise `CogsimError` unless `task` has categories and patterns."""
        if not task.categories:
            raise CogsimError(
                f"task {task.name!r} has real-valued targets; a one-module subject needs categories"
            )
        if not len(task.inputs):
            raise CogsimError(f"task {task.name!r} has no patterns to learn")

    def develop(self, task: Task, seed: int) -> LearningRecord:
        """Train a new subject for a fixed number of epochs, and return its record of stages."""
        return self.subject(task, seed).development

    def learn_from_scratch(self, task: Task, seed: int) -> LearningRecord:
        """Train a new subject until it makes no error, for at most `further_epochs`."""
        return self._build_untrained_network(task, seed).continue_learning(task, seed)

    def subject(self, task: Task, seed: int = 0) -> OneModuleSubject:
        """Train a new subject on `task` for a fixed number of epochs.

        Parameters
        ----------
        task : Task
            It must have categories.
        seed : int, default 0
            The seed of the initial weights, jitter and batches.

        Returns
        -------
        OneModuleSubject
            Its `network`, its `stages` and its learning `curve`.
        """
        untrained = self._build_untrained_network(task, seed)
        epochs = self.epochs or max(min(1000, 2000 // -(-len(task.inputs) // BATCH_SIZE)), 1)
        stage_epochs = sorted(
            {-(-epochs // STAGE_EPOCH_RATIO**exponent) for exponent in range(self.stages)}
        )
        stages, curve = [], []
        with limit_blas_threads():
            for epoch, nll, trainer in untrained.train_epochs(task, epochs, self.jitter, seed):
                curve.append(nll)
                if epoch in stage_epochs:
                    stages.append(untrained.with_weights(trainer.copy_weights()))
        accuracy = np.mean(stages[-1].recognise(task.inputs).argmax(axis=1) == task.answers)
        solved = bool(accuracy >= self.criterion)
        ending = "solved" if solved else "epoch limit"
        arrays = {"nll": np.array(curve)}
        record = LearningRecord(
            tuple(stages), stage_epochs, solved, epochs, self.hidden, ending, snapshot=arrays.copy
        )
        return OneModuleSubject(record, arrays["nll"])

    def _build_untrained_network(self, task: Task, seed: int) -> JointNetwork:
        self.validate_task(task)
        bit_code = BitCode(task.space, len(task.categories), self.bins)
        architecture = MadeArchitecture(
            bit_code.bit_count, (self.hidden,), "relu", self.direct, False
        )
        mask = Mask.from_ordering(
            np.arange(bit_code.bit_count),
            build_evenly_spaced_degrees(bit_code.bit_count, architecture.hidden_widths),
        )
        with limit_blas_threads():
            weights = architecture.sample_initial_weights(build_rng(seed, "weights"))
        ensemble = MaskEnsemble(architecture, weights, (mask,))
        return JointNetwork(
            task.coding, bit_code, ensemble, self.decoding, self.epsilon, self.further_epochs
        )


@dataclass(frozen=True, eq=False, repr=False)
class OneModuleSubject:
    """A trained one-module subject, with its training history."""

    development: LearningRecord
    curve: np.ndarray
    """Each epoch's mean NLL of the jittered patterns, in nats."""

    @property
    def network(self) -> JointNetwork:
        """The grown network."""
        return self.stages[-1]

    @property
    def stages(self) -> Sequence[JointNetwork]:
        """The network at each of `development.stage_epochs`."""
        return cast("Sequence[JointNetwork]", self.development.stages)

    @property
    def solved(self) -> bool:
        return self.development.solved

    @property
    def epochs(self) -> int:
        return self.development.epochs

    def __repr__(self) -> str:
        return f"<OneModuleSubject: {self.development.ending} after {self.epochs:,} epochs>"
