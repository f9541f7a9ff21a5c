"""Running circuits in a potential, and decoding their read-outs."""

from typing import NamedTuple

import numpy as np

from cogsim.core.seeds import build_rng, derive_seed
from cogsim.generator.damage import Damage
from cogsim.generator.spiking.circuit import simulate_circuits
from cogsim.generator.spiking.drive import CUE_STEP_COUNT, LangevinDrive
from cogsim.generator.spiking.potential import ReadoutPotential
from cogsim.generator.spiking.recording import Recording
from cogsim.generator.spiking.wiring import NEURON_COUNT, TIME_STEP_SECONDS, build_wiring

CIRCUITS_PER_BATCH = 256
"""The circuits in one brian2 network. Larger batches are barely faster."""
_FALLBACK_STEPS = 2000
"""The steps before the first state that are searched for a valid stimulus, if it is invalid."""


class SimulationSchedule(NamedTuple):
    """The timing and options of a simulation."""

    decode_steps: np.ndarray
    """The increasing time steps after the cue at which the read-outs are decoded."""
    last_active_step: int
    """The time step after which every read-out is constant."""
    damage: Damage
    codegen: str
    record_spikes: bool


def run_circuits(
    potential: ReadoutPotential,
    codes: np.ndarray,
    schedule: SimulationSchedule,
    seed: int,
    start: np.ndarray | None = None,
) -> Recording:
    """Simulate a circuit for each row of `codes`, from its row of `start` or from the prior."""
    wiring = build_wiring(potential.dimension_count, schedule.damage)
    rng = build_rng(seed, "starts")
    readout = np.empty((len(schedule.decode_steps), len(codes), potential.dimension_count))
    x = np.empty((len(codes), len(schedule.decode_steps), len(potential.model.space)))
    unique_steps, inverse_indices = np.unique(
        np.minimum(schedule.decode_steps, schedule.last_active_step), return_inverse=True
    )
    state_by_step = {
        CUE_STEP_COUNT + int(decode_step): state for state, decode_step in enumerate(unique_steps)
    }
    fallback_steps = range(CUE_STEP_COUNT, min(state_by_step))[-_FALLBACK_STEPS::40]
    spike_batches: list[tuple[np.ndarray, np.ndarray]] = []

    def run_batch(batch: slice) -> None:
        slots = potential.sample_component_slots(len(codes[batch]), rng)
        if start is None:
            starts = potential.sample_valid_starts(slots, rng)
        else:
            starts = potential.encode_start_readouts(start[batch], slots, rng)
        first_step, batch_seed = int(schedule.decode_steps[0]), derive_seed(seed, batch.start)
        drive = LangevinDrive(
            potential,
            codes[batch],
            slots,
            starts,
            wiring.directions,
            first_step,
            batch_seed,
            schedule.damage,
        )
        fallback_readouts: list[np.ndarray] = []

        def record_and_drive(
            step: int, current_readout: np.ndarray, input_voltages: np.ndarray
        ) -> None:
            if step in state_by_step:
                readout[state_by_step[step], batch] = potential.jump * current_readout
            elif step in fallback_steps:
                fallback_readouts.append(potential.jump * current_readout)
            drive(step, current_readout, input_voltages)

        last_step = max(state_by_step)
        spike_steps, neuron_indices = simulate_circuits(
            wiring,
            len(slots),
            last_step + 1,
            record_and_drive,
            schedule.codegen,
            schedule.record_spikes,
        )
        # A spike's time is the end of its step.
        spike_batches.append((spike_steps + 1, neuron_indices + NEURON_COUNT * batch.start))
        readout[:, batch] = readout[inverse_indices, batch]
        readouts = np.concatenate([[starts, *fallback_readouts], readout[:, batch]])
        x[batch] = _decode_stimulus_paths(potential, readouts, slots)[
            :, -len(schedule.decode_steps) :
        ]

    for batch_start in range(0, len(codes), CIRCUITS_PER_BATCH):
        run_batch(slice(batch_start, batch_start + CIRCUITS_PER_BATCH))
    spike_steps, neuron_indices = map(np.concatenate, zip(*spike_batches, strict=True))
    circuits, neurons = np.divmod(neuron_indices, NEURON_COUNT)
    return Recording(
        x,
        schedule.decode_steps * TIME_STEP_SECONDS,
        readout.swapaxes(0, 1),
        (spike_steps - CUE_STEP_COUNT) * TIME_STEP_SECONDS,
        circuits,
        neurons,
        potential.jump * wiring.decoders,
        wiring.alive,
    )


def _decode_stimulus_paths(
    potential: ReadoutPotential, readouts: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    """Decode to (circuits, states, columns). An invalid state repeats the last valid one."""
    stimuli, valid_mask = potential.decode_readouts(readouts, slots)
    last_valid_indices = np.maximum.accumulate(valid_mask * np.arange(len(valid_mask))[:, None])
    return stimuli[last_valid_indices, np.arange(len(slots))].swapaxes(0, 1)
