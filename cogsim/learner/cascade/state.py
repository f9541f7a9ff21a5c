"""The mutable training state of a cascade, which the output and candidate phases both update."""

from typing import NamedTuple

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.simd import LANE_COUNT, allocate_buffers, count_lane_blocks, to_lanes
from cogsim.core.task import Task
from cogsim.learner.cascade.candidates import train_candidates
from cogsim.learner.cascade.pool import CandidatePool
from cogsim.learner.cascade.settings import CascadeSettings
from cogsim.learner.network import Network
from cogsim.learner.outputs import PatternBuffers, build_stopping_criterion, train_output_weights
from cogsim.learner.products import CHUNK_BLOCK_COUNT, TILE_ROW_COUNT
from cogsim.learner.propagation import compute_unit_activations
from cogsim.learner.quickprop import (
    MAX_WEIGHT,
    PhaseSettings,
    QuickpropConnections,
    randomize_weights,
)
from cogsim.learner.units import UNITS, get_default_output_kind

MAX_BYTES = 8 * 2**30


class StageRecord(NamedTuple):
    """The log of one output phase, and of the candidate phase before it."""

    unit_count: int
    """The number of installed hidden units."""
    candidate_scores: np.ndarray
    """The pool's best score in each candidate epoch."""
    output_log: np.ndarray
    """A row for each output epoch: squared error, wrong outputs, and then the output weights."""
    criterion_met: bool

    @property
    def final_error(self) -> float:
        return float(self.output_log[-1, 0])


class InstalledUnits(NamedTuple):
    """The frozen hidden units, in a weight matrix preallocated for later recruits."""

    task: Task
    output_kind: int
    weights: np.ndarray
    kinds: list[int]
    recruits: list[int]
    layers: list[int]
    sends: list[bool]

    def count_recruits(self, stage: StageRecord) -> int:
        """Return the number of recruits at `stage`. A source network counts as one."""
        return self.recruits[stage.unit_count - 1] + 1 if stage.unit_count else 0

    def get_output_weights(self, stage: StageRecord) -> np.ndarray:
        """Return the output weights after each epoch of `stage`: (epochs, outputs, senders)."""
        sender_count = 1 + self.task.space.width + stage.unit_count
        output_count = self.task.coding.output_count
        row_count = _pad_output_count(output_count)
        logged_weights = stage.output_log[:, 2:].reshape(-1, sender_count, row_count)
        return logged_weights[:, :, :output_count].transpose(0, 2, 1)

    def build_network(self, stage: StageRecord, epoch_index: int = -1) -> Network:
        """Return the network after the output epoch `epoch_index` of `stage`."""
        task, unit_count = self.task, stage.unit_count
        sender_count, output_count = 1 + task.space.width + unit_count, task.coding.output_count
        return Network(
            task.space,
            task.coding,
            task.prior,
            np.concatenate(
                [
                    self.weights[:unit_count, :sender_count],
                    self.get_output_weights(stage)[epoch_index],
                ]
            ),
            *(
                self.kinds[:unit_count] + [self.output_kind] * output_count,
                self.recruits[:unit_count],
                self.layers[:unit_count],
                self.sends[:unit_count],
            ),  # type: ignore[arg-type]
        )


class CascadeTrainer:
    """A trainer for one cascade. Alternate `run_output_phase` and `recruit_best_candidate`.

    The output phase comes first. `exposure` holds each pattern's weight, with shape (output epochs,
    patterns). Its last row applies to all later epochs.
    """

    def __init__(
        self,
        task: Task,
        settings: CascadeSettings,
        seed: int,
        initial_network: Network | None = None,
        exposure: np.ndarray | None = None,
    ) -> None:
        self.settings, self.seed = settings, seed
        self.first_unit_row, self.output_count = 1 + task.space.width, task.coding.output_count
        self.stages: list[StageRecord] = []
        self.completed_epochs = 0
        """Counts output epochs only."""
        self._candidate_scores = _NO_SCORES
        self._disconnected_rows: list[int] = []
        self._criterion = build_stopping_criterion(
            task, settings.score_threshold, settings.error_index, settings.stop
        )
        self._output_phase_settings = PhaseSettings(
            settings.output_epsilon,
            settings.output_decay,
            settings.mu,
            settings.output_patience,
            settings.output_change,
        )
        self._candidate_phase_settings = PhaseSettings(
            settings.candidate_epsilon,
            settings.candidate_decay,
            settings.mu,
            settings.candidate_patience,
            settings.candidate_change,
        )

        max_units_per_recruit = max(
            (source.activity_row_count - 1 for source in settings.sources), default=1
        )
        hidden_count = len(initial_network.recruits) if initial_network else 0
        max_unit_count = hidden_count + settings.max_recruits * max_units_per_recruit
        max_sender_count = self.first_unit_row + max_unit_count
        block_count = count_lane_blocks(len(task.inputs))
        output_row_count = _pad_output_count(self.output_count)
        buffer_row_count = max_sender_count + 2 * self.output_count
        required_bytes = 4 * buffer_row_count * (block_count * LANE_COUNT + max_unit_count)
        if required_bytes > MAX_BYTES:
            raise CogsimError(
                f"max_recruits={settings.max_recruits} needs {len(task.inputs):,} patterns x "
                f"{max_sender_count:,} units, above the limit of {MAX_BYTES >> 30} GB; reduce "
                "max_recruits, or use fewer patterns"
            )
        activity, targets, errors, exposure_lanes, self._sums, *connections = allocate_buffers(
            (block_count, max_sender_count, LANE_COUNT),
            *[(block_count, self.output_count, LANE_COUNT)] * 2,
            (block_count, 1 if exposure is None else len(exposure), LANE_COUNT),
            (CHUNK_BLOCK_COUNT, output_row_count, LANE_COUNT),
            *[(max_sender_count, output_row_count)] * 5,
        )
        self.patterns = PatternBuffers(activity, targets, errors, exposure_lanes)
        self.connections = QuickpropConnections(*connections)
        self.pool = CandidatePool(settings, task.space, self.output_count, max_sender_count)
        # Allocated separately, since a subject retains these weights but not the buffers.
        weights = np.zeros((max_unit_count, max_sender_count), np.float32)
        self.installed_units = InstalledUnits(
            task,
            UNITS.index(get_output_unit_kind(task, settings, initial_network)),
            weights,
            [],
            [],
            [],
            [],
        )
        self._kinds = np.zeros(max_unit_count, np.int32)

        activity[:, 0] = 1
        to_lanes(task.encoded, activity[:, 1 : self.first_unit_row])
        to_lanes(task.targets, targets)
        if exposure is None:
            exposure_lanes.ravel()[: len(task.inputs)] = 1
        else:
            to_lanes(exposure.T, exposure_lanes)
        self.connections.limits[:, : self.output_count] = MAX_WEIGHT
        if settings.encoder:
            self.connections.limits[1 : self.first_unit_row] = 0
        if initial_network is None:
            randomize_weights(self.connections, self.first_unit_row, seed, 0)
            self.connections.weights[self.first_unit_row :] = 0
        else:
            self._install_units(
                initial_network.weights[:hidden_count],
                initial_network.kinds[:hidden_count].tolist(),
                initial_network.recruits.tolist(),
                initial_network.layers.tolist(),
                initial_network.sends.tolist(),
            )
            self.connections.weights[: self.sender_count, : self.output_count] = (
                initial_network.weights[hidden_count:].T
            )

    @property
    def sender_count(self) -> int:
        """The number of rows for the bias, the inputs and the installed units."""
        return self.first_unit_row + len(self.installed_units.kinds)

    def run_output_phase(self) -> StageRecord:
        settings, sender_count = self.settings, self.sender_count
        epoch_count = settings.phase_epochs
        if settings.max_output_epochs is not None:
            epoch_count = min(epoch_count, settings.max_output_epochs - self.completed_epochs)
        log_column_count = 2 + sender_count * self._sums.shape[1]
        log = np.empty((epoch_count, log_column_count + LANE_COUNT), np.float32)
        epoch_count, criterion_met = train_output_weights(
            self.patterns,
            self.connections,
            sender_count,
            self.installed_units.output_kind,
            self._criterion,
            self._output_phase_settings,
            self.completed_epochs,
            self._sums,
            log,
        )
        self.completed_epochs += epoch_count
        stage = StageRecord(
            sender_count - self.first_unit_row,
            self._candidate_scores,
            log[:epoch_count, :log_column_count].copy(),
            criterion_met,
        )
        self.stages.append(stage)
        return stage

    def recruit_best_candidate(self) -> None:
        """Train a new pool, and install its best candidate."""
        pool, installed_units, sender_count = self.pool, self.installed_units, self.sender_count
        depth, recruit_index = (
            (installed_units.layers[-1], installed_units.recruits[-1] + 1)
            if installed_units.kinds
            else (0, 0)
        )
        top_layer_rows = (
            [
                self.first_unit_row + unit
                for unit, layer in enumerate(installed_units.layers)
                if layer == depth
            ]
            if pool.sibling_count
            else []
        )
        pool.initialize_candidates(
            self.patterns.activity,
            sender_count,
            self._disconnected_rows,
            top_layer_rows,
            self.seed,
            recruit_index + 1,
        )
        scores = np.empty(self.settings.phase_epochs + 1, np.float32)
        epoch_count, best_candidate = train_candidates(
            self.patterns,
            self.completed_epochs,
            pool.connections,
            sender_count,
            pool.rows,
            pool.sources,
            self._candidate_phase_settings,
            scores,
        )
        self._candidate_scores = scores[:epoch_count]

        weights, kinds, covariances, is_sibling = pool.extract_candidate_units(
            best_candidate, sender_count
        )
        unit_count, sending_unit_count = len(kinds), len(covariances)
        layer = depth if is_sibling and depth else depth + 1
        self._install_units(
            weights,
            kinds,
            [recruit_index] * unit_count,
            [layer] * unit_count,
            [False] * (unit_count - sending_unit_count) + [True] * sending_unit_count,
        )
        sending_rows = slice(self.sender_count - sending_unit_count, self.sender_count)
        self.connections.weights[sending_rows, : self.output_count] = -covariances

    def _install_units(
        self,
        weights: np.ndarray,
        kinds: list[int],
        recruits: list[int],
        layers: list[int],
        sends: list[bool],
    ) -> None:
        installed_units = self.installed_units
        start, stop = len(installed_units.kinds), len(installed_units.kinds) + len(kinds)
        installed_units.weights[start:stop, : weights.shape[1]] = weights
        self._kinds[start:stop] = kinds
        installed_units.kinds.extend(kinds)
        installed_units.recruits.extend(recruits)
        installed_units.layers.extend(layers)
        installed_units.sends.extend(sends)
        compute_unit_activations(
            installed_units.weights,
            self._kinds,
            self.first_unit_row,
            start,
            stop,
            self.patterns.activity,
        )
        if not all(sends):
            self._disconnected_rows += [
                self.first_unit_row + start + unit
                for unit, is_sending in enumerate(sends)
                if not is_sending
            ]
            self.connections.limits[self._disconnected_rows] = 0


_NO_SCORES = np.zeros(0, np.float32)


def get_output_unit_kind(
    task: Task, settings: CascadeSettings, initial_network: Network | None
) -> str:
    """Return the output kind of `initial_network`, or else that of `settings` or the default."""
    if initial_network is not None:
        return UNITS[initial_network.kinds[-1]]
    return settings.output or get_default_output_kind(task)


def _pad_output_count(output_count: int) -> int:
    """Round three or more outputs up to whole tiles, which is faster."""
    return output_count if output_count < 3 else output_count + -output_count % TILE_ROW_COUNT
