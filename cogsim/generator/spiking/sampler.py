"""The spiking generator: its settings and sampling methods."""

from importlib import import_module
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cogsim.core.errors import CogsimError, validate_integer
from cogsim.core.model import DifferentiableModel, validate_model
from cogsim.core.space import InputSpace
from cogsim.generator.chains import Chains
from cogsim.generator.constraints import ConstrainedRegion
from cogsim.generator.registry import register
from cogsim.generator.sampler import Sampler
from cogsim.generator.spiking.availability import require_brian2
from cogsim.generator.spiking.potential import ReadoutPotential
from cogsim.generator.spiking.recording import Recording
from cogsim.generator.spiking.wiring import TIME_STEP_SECONDS

MAX_FREE_INPUT_COUNT = 16
"""With more free encoded inputs, 64 neurons would be too few to cover all directions."""
MAX_STORED_ELEMENTS = 2**27
MAX_CIRCUIT_COUNT = 2**20
MAX_SECONDS, MAX_RECORDED_SECONDS = 1_000_000, 20_000
"""Simulated time, summed over all circuits of one call."""
MIN_SAMPLING_SECONDS = 1.0
"""The minimum simulated time over which one circuit's examples are spaced."""


@register("spiking")
class SpikingLangevin(Sampler):
    """Langevin sampling in spiking neurons.

    A circuit of 64 leaky integrate-and-fire neurons runs in brian2. The learner supplies the
    gradient, and examples are decoded from the spikes. There is no acceptance step, so the sampling
    is approximate.

    Parameters
    ----------
    circuits : int, default 512
        Runs of the circuit whose examples are pooled.
    settling : float, default 5
        Simulated seconds before a run's first example.
    interval : float, default 0.02
        Simulated seconds in one step of a trial or a chain.
    jump : float, optional
        The change in the read-out per spike, as a fraction of the box or in sds of the prior.
    codegen : {"auto", "cython", "numpy"}, default "auto"
        brian2's code generation target.
    **settings
        Those of `Sampler`: `beta`, `prior` and the constraints.

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> brief = SpikingLangevin(beta=10, settling=0.1, codegen="numpy")
    >>> cogsim.generate(network, "positive", n=8, generator=brief).x.shape
    (8, 2)
    """

    # The first module imports the second, and prevents it from replacing the SIGINT handler.
    preload: ClassVar[tuple[str, ...]] = ("cogsim.generator.spiking.brian", "brian2")

    circuits: int = Field(512, ge=1, le=MAX_CIRCUIT_COUNT)
    """Runs of the circuit whose examples are pooled. One run seldom leaves its own mode."""
    settling: float = Field(5.0, ge=0, le=1000)
    """Simulated seconds before a run's first example, in which the learner's input fades in."""
    interval: float = Field(0.02, ge=TIME_STEP_SECONDS, le=10)
    """Simulated seconds in one step of a trial or a chain, and at least that between examples."""
    jump: float | None = Field(None, ge=0.005, le=0.5)
    """How far a spike moves the read-out: by default 0.02 of the box, or 0.16 of the prior's sd."""
    codegen: Literal["auto", "cython", "numpy"] = "auto"
    """brian2's target. "auto" is Cython if there is a C++ compiler, and else numpy."""

    @model_validator(mode="after")
    def _load_brian2(self) -> Self:
        require_brian2()
        # Only the main thread can import brian2, and any thread may use this generator later.
        import_module(self.preload[0])
        return self

    def region(self, space: InputSpace) -> ConstrainedRegion:
        region = super().region(space)
        free_count = sum(space.columns[index].width for index in region.free_columns)
        if free_count > MAX_FREE_INPUT_COUNT:
            raise CogsimError(
                f"the spiking generator takes at most {MAX_FREE_INPUT_COUNT} free inputs, "
                f"and this has {free_count} (a column with levels counts one for each); "
                "clamp some, or use Mala"
            )
        return region

    def examples(
        self,
        model: DifferentiableModel,
        code: np.ndarray,
        n: int,
        seed: int,
        steps: int | None = None,
    ) -> np.ndarray:
        """Sample `n` examples: every circuit's first, then every circuit's second, and so on.

        Parameters
        ----------
        model : DifferentiableModel
            A trained model, such as a network.
        code : ndarray of shape (outputs,)
            Eq. 1's L, the target output vector.
        n : int
            The number of examples.
        seed : int
            The random seed.
        steps : int, optional
            If given, each example is instead the last state of a trial of this many steps.

        Returns
        -------
        ndarray of shape (n, columns)
            The examples, in the task's units.
        """
        if steps:
            codes = np.tile(code, (n, 1))
            return self._simulate_recording(
                model, codes, 0, steps * self._steps_per_interval, 2, seed
            ).x[:, -1]
        circuit_count = min(n, self.circuits)
        examples_per_circuit = -(-n // circuit_count)
        steps_between_states = max(
            self._steps_per_interval,
            round(MIN_SAMPLING_SECONDS / examples_per_circuit / TIME_STEP_SECONDS),
        )
        recording = self._simulate_recording(
            model,
            np.tile(code, (circuit_count, 1)),
            round(self.settling / TIME_STEP_SECONDS),
            steps_between_states,
            examples_per_circuit,
            seed,
        )
        return recording.x.swapaxes(0, 1).reshape(examples_per_circuit * circuit_count, -1)[:n]

    def choose_step_count(self, model: DifferentiableModel, code: np.ndarray, seed: int) -> int:
        return 0

    def trials(self, model: DifferentiableModel, count: int, steps: int, seed: int) -> np.ndarray:
        codes = model.coding.vectors.repeat(count, axis=0)
        x = self._simulate_recording(model, codes, 0, self._steps_per_interval, steps + 1, seed).x
        return x.reshape(-1, count, *x.shape[1:])

    def record_trials(
        self, model: DifferentiableModel, count: int, steps: int, seed: int
    ) -> Recording:
        """Run the same chains as `trials`, and record their spikes.

        Parameters
        ----------
        model : DifferentiableModel
            A trained model, such as a network.
        count : int
            The number of consecutive circuits for each category.
        steps : int
            The number of steps in each trial, each of `interval` seconds.
        seed : int
            The random seed.

        Returns
        -------
        Recording
        """
        codes = model.coding.vectors.repeat(count, axis=0)
        return self._simulate_recording(
            model, codes, 0, self._steps_per_interval, steps + 1, seed, record_spikes=True
        )

    def sample(
        self,
        model: DifferentiableModel,
        category: Any,
        steps: int = 2000,
        chains: int = 1,
        seed: int = 0,
        start: Any = None,
    ) -> Chains:
        """Simulate a circuit for each chain. There is no acceptance step, so every rate is 1.

        Parameters
        ----------
        model : DifferentiableModel
            A trained model, such as a network.
        category : object
            A category or, for real-valued targets, a value in the task's units.
        steps : int, default 2000
            The number of states in each chain, `interval` seconds apart.
        chains : int, default 1
            The number of chains.
        seed : int, default 0
            The random seed.
        start : array_like of shape (columns,) or (chains, columns), optional
            The start states, in the task's units. By default they are sampled from the prior.

        Returns
        -------
        Chains
        """
        steps = validate_integer("steps", steps, 2, 2**24)
        codes = _tile_target_code(model, category, chains)
        recording = self._simulate_recording(
            model, codes, 0, self._steps_per_interval, steps, seed, start
        )
        return Chains(recording.x, np.ones(chains), self.region(model.space))

    def record(
        self,
        model: DifferentiableModel,
        category: Any,
        seconds: float = 2.0,
        circuits: int = 1,
        seed: int = 0,
        start: Any = None,
    ) -> Recording:
        """Simulate circuits for `seconds`, and record their decoded paths and every spike.

        Parameters
        ----------
        model : DifferentiableModel
            A trained model, such as a network.
        category : object
            A category or, for real-valued targets, a value in the task's units.
        seconds : float, default 2
            The simulated time.
        circuits : int, default 1
            The number of circuits.
        seed : int, default 0
            The random seed.
        start : array_like of shape (columns,) or (circuits, columns), optional
            The start states, in the task's units. By default they are sampled from the prior.

        Returns
        -------
        Recording
        """
        if not isinstance(seconds, Real) or not self.interval <= seconds <= MAX_RECORDED_SECONDS:
            raise CogsimError(
                f"seconds must be a number from {self.interval:g} (the interval) to "
                f"{MAX_RECORDED_SECONDS:,}, not {seconds!r}"
            )
        codes = _tile_target_code(model, category, circuits, "circuits")
        state_count = 1 + round(seconds / TIME_STEP_SECONDS) // self._steps_per_interval
        return self._simulate_recording(
            model, codes, 0, self._steps_per_interval, state_count, seed, start, record_spikes=True
        )

    @property
    def _steps_per_interval(self) -> int:
        return round(self.interval / TIME_STEP_SECONDS)

    def _simulate_recording(
        self,
        model: DifferentiableModel,
        codes: np.ndarray,
        first_step: int,
        steps_between_states: int,
        state_count: int,
        seed: int,
        start: Any = None,
        record_spikes: bool = False,
    ) -> Recording:
        """Simulate a circuit for each row of `codes`, and decode `state_count` evenly spaced
        states.
        """
        self.region(model.space)
        potential = ReadoutPotential(
            model, self.coordinates(model), self._compute_effective_beta(model), self.jump
        )
        seconds = (first_step + steps_between_states * (state_count - 1)) * TIME_STEP_SECONDS
        max_seconds = MAX_RECORDED_SECONDS if record_spikes else MAX_SECONDS
        element_count = len(codes) * state_count * (potential.dimension_count + model.space.width)
        if len(codes) * seconds > max_seconds or element_count > MAX_STORED_ELEMENTS:
            raise CogsimError(
                f"{len(codes):,} circuits x {seconds:,g} s, with {element_count:,} elements "
                f"to store, exceeds the limits for one call ({max_seconds:,} s and "
                f"{MAX_STORED_ELEMENTS:,} elements); ask for less at a time"
            )
        if start is not None:
            start = model.space.to_numeric(start)
            if len(start) not in (1, len(codes)):
                raise CogsimError(f"start: expected 1 or {len(codes)} rows, not {len(start)}")
            start = np.broadcast_to(start, (len(codes), start.shape[1]))

        from cogsim.generator.spiking.simulation import (  # This imports brian2.
            SimulationSchedule,
            run_circuits,
        )

        decode_steps = first_step + steps_between_states * np.arange(state_count)
        schedule = SimulationSchedule(
            decode_steps,
            self._count_active_steps(decode_steps[-1]),
            self.damage,
            self.codegen,
            record_spikes,
        )
        return run_circuits(potential, codes, schedule, seed, start)


def _tile_target_code(
    model: DifferentiableModel, category: Any, circuit_count: int, parameter_name: str = "chains"
) -> np.ndarray:
    code = validate_model(model).coding.encode_target(category)
    return np.tile(code, (validate_integer(parameter_name, circuit_count, 1, MAX_CIRCUIT_COUNT), 1))
