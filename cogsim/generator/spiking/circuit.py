"""Copies of one circuit of leaky integrate-and-fire neurons, as a brian2 network.

A neuron's voltage is the difference between an implicit Langevin particle and the read-out,
projected on the neuron's preferred direction. It fires when its spike would reduce that difference.

The read-out is a sum of decaying jumps, as a neuron's slow input is. So each of its axes is one
more cell, which never fires, and whose `v_slow` is its value.

All copies use one table of weights, which cells read through a linked variable. brian2's
`Synapses` would store every weight once for each copy, and loading them would take a third of the
run time.
"""

import logging
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, lru_cache
from threading import Lock

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.simd import kernel
from cogsim.generator.spiking.brian import brian2
from cogsim.generator.spiking.preferences import use_default_preferences
from cogsim.generator.spiking.wiring import (
    NEURON_COUNT,
    REFRACTORY_SECONDS,
    TAU_SECONDS,
    TIME_STEP_SECONDS,
    CircuitWiring,
)

VOLTAGE_PER_JUMP = 20 * brian2.mV
"""The voltage that represents one jump of the read-out."""
CONSTANTS = {
    "tau": TAU_SECONDS * brian2.second,
    "v_threshold": VOLTAGE_PER_JUMP / 2,
    # Half a step short, so that rounding cannot add a step.
    "t_refractory": (REFRACTORY_SECONDS - TIME_STEP_SECONDS / 2) * brian2.second,
}

CELL_EQUATIONS = """
dv/dt = (-v + v_slow + v_input) / tau : volt  # relative to rest; also integrates while refractory
dv_slow/dt = -v_slow / tau : volt             # slow synapses, which offset the read-out's decay
v_input : volt                                # the learner's gradient, and the Langevin noise
t_ready : second                              # the end of the refractory period
weight_row : integer (constant)               # the offset of its outgoing weights in the table
column : integer (constant)                   # its index in each row of the table
spike_row : integer (linked)                  # its circuit's `row`
synapse : integer                             # the table index of its weight for this step's spike
w : volt (linked)                             # the weight at that index
"""
CIRCUIT_EQUATIONS = """
has_leader : boolean          # whether any neuron is able to fire
leader : integer              # of those, the cell with the highest voltage, which alone may fire
v_leader : volt (linked)
t_ready_leader : second (linked)
row_leader : integer (linked)
row : integer                 # the table offset of this step's spike, or 0 for no spike
"""
THRESHOLD = "has_leader and v_leader > v_threshold"
ON_FIRING = """
t_ready_leader = t + t_refractory
row = row_leader
"""
FIND_SYNAPSE = "synapse = spike_row + column"
# A neuron's synapse onto itself implements its reset.
ON_SPIKE = """
v -= w
v_slow += w
"""

INPUT_VOLTS_PER_JUMP = float(VOLTAGE_PER_JUMP) * TAU_SECONDS / TIME_STEP_SECONDS
"""The input, in volts, that moves a membrane by one jump in one step."""

InputCallback = Callable[[int, np.ndarray, np.ndarray], None]
"""Takes the step and the read-outs, in jumps, and writes each neuron's input, in volts.

Both arrays have a row for each circuit. In a row of inputs, the neurons come first. Both arrays are
reused in the next step.
"""

_VOLTS_PER_JUMP = float(VOLTAGE_PER_JUMP)
_NETWORK_CACHE_SIZE = 4
_simulation_lock = Lock()


def simulate_circuits(
    wiring: CircuitWiring,
    circuit_count: int,
    step_count: int,
    input_callback: InputCallback,
    codegen: str,
    record_spikes: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate from rest, and return the step and the neuron of each spike before the last step.

    Neurons are indexed consecutively across the circuits.
    """
    with _simulation_lock, use_default_preferences():  # brian2 keeps global state.
        codegen = brian2.prefs["codegen.target"] = _resolve_codegen_target(codegen)
        circuits = _get_circuit_batch(circuit_count, wiring.directions.shape[1], codegen)
        circuits.reset(wiring, record_spikes)
        return circuits.run(step_count, input_callback)


class _FixedNetwork(brian2.Network):
    """A network whose objects and constants never change, so its code is generated only once."""

    _is_prepared = False

    def before_run(self, run_namespace: dict[str, object]) -> None:
        # brian2's own preparation also undoes an earlier call of `brian2.stop`.
        if not self._is_prepared or self._globally_stopped:
            super().before_run(run_namespace)
            self._is_prepared = True


class CircuitBatch:
    """A reusable brian2 network of identical circuits.

    Its names are fixed, and sizes and lesions are data, so that brian2 compiles it only once.
    """

    def __init__(self, circuit_count: int, dimension_count: int, codegen: str) -> None:
        """Build the network. `codegen` is only a cache key: instances retain generated code."""
        clock = brian2.Clock(TIME_STEP_SECONDS * brian2.second, name="cogsim_clock")
        cells_per_circuit = NEURON_COUNT + dimension_count
        table = brian2.NeuronGroup(
            (1 + NEURON_COUNT) * cells_per_circuit, "w : volt", clock=clock, name="cogsim_weights"
        )
        cells = brian2.NeuronGroup(
            circuit_count * cells_per_circuit,
            CELL_EQUATIONS,
            method="euler",
            clock=clock,
            name="cogsim_cells",
        )
        circuits = brian2.NeuronGroup(
            circuit_count,
            CIRCUIT_EQUATIONS,
            threshold=THRESHOLD,
            reset=ON_FIRING,
            clock=clock,
            name="cogsim_circuits",
        )
        circuit_index, column = np.divmod(np.arange(len(cells)), cells_per_circuit)
        _get_state_array(cells, "column")[:] = column
        _get_state_array(cells, "weight_row")[:] = (1 + column) * cells_per_circuit
        cells.spike_row = brian2.linked_var(circuits, "row", index=circuit_index)
        cells.w = brian2.linked_var(table, "w", index="synapse")
        circuits.v_leader = brian2.linked_var(cells, "v", index="leader")
        circuits.t_ready_leader = brian2.linked_var(cells, "t_ready", index="leader")
        circuits.row_leader = brian2.linked_var(cells, "weight_row", index="leader")
        cells.run_regularly(FIND_SYNAPSE, when="after_resets", name="cogsim_find_synapse")
        cells.run_regularly(ON_SPIKE, when="end", name="cogsim_on_spike")
        self.network = _FixedNetwork(
            table,
            cells,
            circuits,
            brian2.NetworkOperation(self._update_inputs, clock=clock, when="start"),
            brian2.NetworkOperation(
                self._select_firing_candidates, clock=clock, when="before_thresholds"
            ),
        )
        # Explicit, since editing the preference's list in place also edits its default.
        self.network.schedule = ["start", "groups", "thresholds", "synapses", "resets", "end"]
        # Row 0, which represents no spike, stays at zero.
        self._weights = _get_state_array(table, "w").reshape(-1, cells_per_circuit)[1:]
        self._v, self._v_slow, self._input, self._t_ready = (
            _get_state_array(cells, name).reshape(circuit_count, cells_per_circuit)
            for name in ("v", "v_slow", "v_input", "t_ready")
        )
        self._has_leader, self._leader, self._row = (
            _get_state_array(circuits, name) for name in ("has_leader", "leader", "row")
        )
        self._voltage_bits = self._v.view(np.int64)
        self._readout = np.empty((circuit_count, dimension_count))

    def reset(self, wiring: CircuitWiring, record_spikes: bool) -> None:
        """Return to rest at time 0, with the weights of `wiring`."""
        self._weights[:] = _VOLTS_PER_JUMP * np.hstack([wiring.weights, wiring.decoders])
        self._v[:] = self._v_slow[:] = self._t_ready[:] = self._row[:] = 0
        self._record_spikes, self._alive = record_spikes, wiring.alive
        self.network.t_ = self._step = 0

    def run(self, step_count: int, input_callback: InputCallback) -> tuple[np.ndarray, np.ndarray]:
        self._input_callback = input_callback
        self._spike_rows = np.zeros(
            (step_count if self._record_spikes else 0, len(self._row)), np.int16
        )
        try:
            self.network.run(step_count * TIME_STEP_SECONDS * brian2.second, namespace=CONSTANTS)
        finally:
            del self._input_callback
            brian2.Network._globally_running = False  # Otherwise its handler would ignore Ctrl-C.
        if self._step != step_count:
            raise CogsimError(f"brian2 was stopped after {self._step:,} of {step_count:,} steps")
        return self._decode_spikes()

    def _decode_spikes(self) -> tuple[np.ndarray, np.ndarray]:
        rows, (circuit_count, cells_per_circuit) = self._spike_rows[1:].ravel(), self._v.shape
        spikes = np.flatnonzero(rows != 0)
        step, circuit_index = np.divmod(spikes, circuit_count)
        neuron = rows[spikes] // cells_per_circuit - 1
        return step.astype(np.int32), (circuit_index * NEURON_COUNT + neuron).astype(np.int32)

    def _update_inputs(self) -> None:
        if self._record_spikes:
            # The last step's spikes. A SpikeMonitor would resize its arrays in every step.
            self._spike_rows[self._step] = self._row
        _copy_readout(self._v_slow, self._readout)
        self._input_callback(self._step, self._readout, self._input)

    def _select_firing_candidates(self) -> None:
        self._row.fill(0)
        now = self._step * TIME_STEP_SECONDS
        _find_highest_voltage_neurons(
            self._voltage_bits, self._t_ready, now, self._alive, self._has_leader, self._leader
        )
        self._step += 1


_get_circuit_batch = lru_cache(maxsize=_NETWORK_CACHE_SIZE)(CircuitBatch)


@kernel
def _copy_readout(v_slow: np.ndarray, readout: np.ndarray) -> None:
    """Copy the read-out cells to `readout`, in jumps. numpy is slow over rows as short as these."""
    for circuit_index in range(len(readout)):
        for axis in range(readout.shape[1]):
            readout[circuit_index, axis] = (
                v_slow[circuit_index, NEURON_COUNT + axis] / _VOLTS_PER_JUMP
            )


@kernel
def _find_highest_voltage_neurons(
    voltage_bits: np.ndarray,
    t_ready: np.ndarray,
    t: float,
    alive: np.ndarray,
    has_leader: np.ndarray,
    leader: np.ndarray,
) -> None:
    """Write each circuit's live, non-refractory neuron with the highest voltage to `leader`.

    Only that neuron may fire in this step, since similar neurons would all correct the same error.
    `voltage_bits` is the voltages viewed as integers, which preserves the order of positive
    numbers.
    """
    for circuit_index in range(len(voltage_bits)):
        max_key = 0
        for i in range(NEURON_COUNT):
            # The lowest bits encode the neuron's index, so the search is one branchless maximum.
            key = (voltage_bits[circuit_index, i] | (NEURON_COUNT - 1)) - i
            max_key = max(max_key, key & -np.int64((t_ready[circuit_index, i] <= t) & alive[i]))
        has_leader[circuit_index] = max_key >= NEURON_COUNT
        leader[circuit_index] = circuit_index * voltage_bits.shape[1] + (
            ~max_key & (NEURON_COUNT - 1)
        )


def _get_state_array(group: brian2.Group, variable_name: str) -> np.ndarray:
    """Return a view of a state variable of `group`, in SI units."""
    return group.variables[variable_name].get_value()


@cache
def _resolve_codegen_target(codegen: str) -> str:
    """Resolve `codegen` to "cython" or "numpy", as brian2 would but without its warnings."""
    if codegen == "numpy":
        return codegen
    # The first instance creates the files for compiler output, and leaks two file objects.
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        brian2.utils.logger.std_silent()
    log_capture = brian2.utils.logger.catch_logs()
    with log_capture, ExitStack() as cleanup:
        # brian2 restores the other handlers, but leaves this one installed.
        cleanup.callback(logging.getLogger("brian2").removeHandler, log_capture.handler)
        if brian2.CythonCodeObject.is_available():
            return "cython"
    if codegen == "cython":
        raise CogsimError('codegen: "cython" needs a working C++ compiler; use "auto" or "numpy"')
    logging.getLogger("cogsim").warning(
        "No C++ compiler works here, so brian2 will use numpy, which is slower."
    )
    return "numpy"
