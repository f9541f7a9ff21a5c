"""The training record of a cascade."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from cogsim.core.beta import estimate_default_beta
from cogsim.core.coding import Coding
from cogsim.core.errors import validate_integer
from cogsim.core.task import Task
from cogsim.learner.cascade.settings import CascadeSettings
from cogsim.learner.cascade.state import InstalledUnits, StageRecord
from cogsim.learner.interface import BaseSubject
from cogsim.learner.network import Network
from cogsim.learner.selection_record import Selection

if TYPE_CHECKING:
    import pandas as pd

_MAX_BATCH_OUTPUT_UNITS = 1024


@dataclass(frozen=True, eq=False, repr=False)
class Subject(BaseSubject):
    """The result of `grow` for a cascade. See `BaseSubject`.

    Its networks and tables are built lazily.

    Examples
    --------
    >>> import cogsim
    >>> subject = cogsim.grow(cogsim.tasks.xor(), seed=1)
    >>> subject.stages[2].n_hidden, subject.after(10).n_hidden
    (2, 0)
    """

    settings: CascadeSettings
    solved: bool
    ending: str
    """The reason that growth stopped."""
    _installed_units: InstalledUnits
    _stage_records: list[StageRecord]
    held_out_accuracy: float | None = None
    """The accuracy on a table's held-out stimuli, or None if none was held out."""
    regime: str | None = None
    """The training regime on a table: "whole" or "careful"."""
    selection: Selection | None = None
    """The result of model selection on a table, if there was any."""

    @property
    def task(self) -> Task:
        return self._installed_units.task

    @cached_property
    def network(self) -> Network:
        """The grown network."""
        network = self._installed_units.build_network(self._stage_records[-1])
        return network.with_beta(estimate_default_beta(self.task, network.respond))

    @cached_property
    def stages(self) -> tuple[Network, ...]:
        """The network after each output phase."""
        earlier_networks = map(self._installed_units.build_network, self._stage_records[:-1])
        return (
            *(network.with_beta(self.network.beta) for network in earlier_networks),
            self.network,
        )

    @cached_property
    def stage_epochs(self) -> list[int]:
        """The cumulative count of output and candidate epochs at the end of each stage."""
        return list(
            accumulate(
                len(stage.candidate_scores) + len(stage.output_log) for stage in self._stage_records
            )
        )

    @property
    def n_hidden(self) -> int:
        # Read from the record, since building `network` also estimates its beta.
        return self._installed_units.count_recruits(self._stage_records[-1])

    @property
    def recruited(self) -> int:
        return len(self._stage_records) - 1

    @property
    def output_epochs(self) -> int:
        return sum(len(stage.output_log) for stage in self._stage_records)

    def after(self, output_epoch: int) -> Network:
        """Return the network after `output_epoch` output epochs.

        Parameters
        ----------
        output_epoch : int
            From 1 to `output_epochs`.

        Returns
        -------
        Network
        """
        epoch = validate_integer("output_epoch", output_epoch, 1, self.output_epochs) - 1
        for stage in self._stage_records:
            if epoch < len(stage.output_log):
                break
            epoch -= len(stage.output_log)
        return self._installed_units.build_network(stage, epoch).with_beta(self.network.beta)

    def respond_after(self, encoded: np.ndarray, epochs: np.ndarray) -> np.ndarray:
        final_network = self.network
        hidden_count, output_count = len(final_network.recruits), final_network.coding.output_count
        responses = np.empty((len(epochs), len(encoded), output_count), np.float32)
        batch_size = max(1, _MAX_BATCH_OUTPUT_UNITS // output_count)
        for start in range(0, len(epochs), batch_size):
            # Hidden units are frozen, so one network can hold the output units of many epochs.
            output_weights = self._stack_output_weights(epochs[start : start + batch_size])
            network = replace(
                final_network,
                coding=Coding(shift=(0.0,) * len(output_weights)),
                weights=np.concatenate([final_network.weights[:hidden_count], output_weights]),
                kinds=np.concatenate(
                    [
                        final_network.kinds[:hidden_count],
                        np.full(len(output_weights), final_network.kinds[-1]),
                    ]
                ),
            )
            batch_responses = network.respond(encoded).reshape(
                len(encoded), len(output_weights) // output_count, output_count
            )
            responses[start : start + batch_size] = batch_responses.transpose(1, 0, 2)
        return responses

    def _stack_output_weights(self, epochs: np.ndarray) -> np.ndarray:
        """Return (epochs x outputs, final senders) weights, with 0 for units not yet recruited."""
        final_network = self.network
        weights = np.zeros(
            (len(epochs), final_network.coding.output_count, final_network.weights.shape[1]),
            np.float32,
        )
        start_epochs = np.cumsum([0, *(len(stage.output_log) for stage in self._stage_records)])
        stage_indices = np.searchsorted(start_epochs, epochs) - 1
        for index in np.unique(stage_indices).tolist():
            stage_mask = stage_indices == index
            stage_weights = self._installed_units.get_output_weights(self._stage_records[index])
            weights[stage_mask, :, : stage_weights.shape[2]] = stage_weights[
                epochs[stage_mask] - start_epochs[index] - 1
            ]
        return weights.reshape(-1, weights.shape[-1])

    @cached_property
    def history(self) -> "pd.DataFrame":
        """A row for each epoch.

        `error` is the summed squared error and `wrong` counts outputs past the score threshold,
        both before that epoch's update. `score` is the best candidate's.
        """
        import pandas as pd

        lengths = [
            len(part)
            for stage in self._stage_records
            for part in (stage.candidate_scores, stage.output_log)
        ]
        phase = np.repeat(np.arange(len(lengths)), lengths)
        output_phase_mask = phase % 2 == 1
        metrics = np.full((len(phase), 3), np.nan)
        metrics[output_phase_mask, :2] = np.concatenate(
            [stage.output_log[:, :2] for stage in self._stage_records]
        )
        metrics[~output_phase_mask, 2] = np.concatenate(
            [stage.candidate_scores for stage in self._stage_records]
        )
        stage = (phase - 1) // 2
        return pd.DataFrame(
            {
                "epoch": np.arange(1, len(phase) + 1),
                "output_epoch": np.cumsum(output_phase_mask),
                "phase": np.where(output_phase_mask, "output", "candidate"),
                "stage": stage,
                "n_hidden": stage + self.network.n_hidden - stage[-1],
                "error": metrics[:, 0],
                "wrong": metrics[:, 1],
                "score": metrics[:, 2],
            }
        )

    def __repr__(self) -> str:
        recruits = (
            "1 recruit" if self.network.n_hidden == 1 else f"{self.network.n_hidden} recruits"
        )
        return (
            f"<Subject on {self.task.name!r}: {recruits}, "
            f"{self.epochs} epochs, ended by {self.ending}>"
        )
