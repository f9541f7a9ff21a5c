"""The neurons' input: the drift and the noise of one Langevin step. Lengths are in jumps.

d = h grad log p(r) + sqrt(2 h) z

Here r is the read-out, p the target density, h the time step and z ~ N(0, I). Neuron i, whose
preferred direction is e_i, receives e_i . d.
"""

from collections.abc import Iterator
from math import exp, sqrt

import numpy as np

from cogsim.core.seeds import build_rng, derive_seed
from cogsim.core.simd import kernel
from cogsim.generator.damage import Damage
from cogsim.generator.pathway import apply_gradient_lesions
from cogsim.generator.spiking.circuit import INPUT_VOLTS_PER_JUMP
from cogsim.generator.spiking.potential import PotentialProbe, ReadoutPotential
from cogsim.generator.spiking.wiring import NEURON_COUNT, sample_orthonormal_bases

STEP_NOISE_VARIANCE = 0.32
"""The variance of one step's noise, summed over all axes. It sets the firing rate."""
DIFFERENCE_HALF_WIDTH = 0.75
"""In jumps. The difference is wide, since one spike can cross a sharp transition."""
MAX_LOG_DENSITY_DIFFERENCE = 15.0
"""The limit on that difference in the log target. Spikes could not follow a larger drift."""
CUE_STEP_COUNT, CUE_GAIN, MAX_CUE_SPEED = 200, 0.05, 0.6
INITIAL_GAIN, ANNEALING_FRACTION = 0.1, 0.8
"""Over this fraction of the settling time the gradient's gain rises to 1, so that circuits can
escape local maxima outside the category."""
_BASIS_COUNT = 61


class LangevinDrive:
    """The `InputCallback` that cues each read-out from rest to its start, then applies Langevin
    steps.
    """

    def __init__(
        self,
        potential: ReadoutPotential,
        codes: np.ndarray,
        slots: np.ndarray,
        starts: np.ndarray,
        directions: np.ndarray,
        settling_step_count: int,
        seed: int,
        damage: Damage,
    ) -> None:
        self.potential, self.damage = potential, damage
        self.seed = derive_seed(seed, "pathway")
        self.starts = starts / potential.jump
        self.sd = sqrt(STEP_NOISE_VARIANCE / potential.dimension_count)
        self.probe = PotentialProbe(potential, codes, slots, 2 * potential.dimension_count)
        # Views of the probe's results, as (circuits, side, axis).
        self.log_likelihood, self.log_prior = (
            values.ravel()[: 2 * starts.size].reshape(len(starts), 2, -1)
            for values in (self.probe.state.log_likelihood, self.probe.state.log_prior)
        )
        self.differences = np.empty(starts.shape, np.float32)
        self.annealing_step_count = ANNEALING_FRACTION * settling_step_count
        self.axes = list(sample_orthonormal_bases(_BASIS_COUNT, potential.dimension_count))
        self.offsets = [DIFFERENCE_HALF_WIDTH * np.concatenate([axes, -axes]) for axes in self.axes]
        signal_gain = sqrt(1 - damage["membrane-noise"] ** 2)
        self.encoders = np.ascontiguousarray(INPUT_VOLTS_PER_JUMP * signal_gain * directions.T)
        self.private_sd = INPUT_VOLTS_PER_JUMP * damage["membrane-noise"] * self.sd
        # Separate streams, so that sham and lesioned circuits receive the same Langevin noise.
        self.shared_noise = _iter_standard_normals(build_rng(seed, "noise"), starts.shape)
        self.private_bit_generator = build_rng(
            seed, "membrane", damage.get_seed("membrane-noise")
        ).bit_generator

    def __call__(self, step: int, readout: np.ndarray, input_voltages: np.ndarray) -> None:
        if step < CUE_STEP_COUNT:
            move = CUE_GAIN * (self.starts - readout)
            move /= np.maximum(np.linalg.norm(move, axis=1, keepdims=True) / MAX_CUE_SPEED, 1)
        else:
            move = next(self.shared_noise)
            potential, basis_index = self.potential, step % _BASIS_COUNT
            remaining_fraction = (
                max(1 - (step - CUE_STEP_COUNT) / self.annealing_step_count, 0)
                if self.annealing_step_count
                else 0
            )
            self.probe.evaluate(readout, potential.jump, self.offsets[basis_index])
            _compute_central_differences(self.log_likelihood, self.differences)
            differences = apply_gradient_lesions(self.differences, self.damage, self.seed, step)
            _compute_langevin_move(
                differences,
                self.log_prior,
                INITIAL_GAIN**remaining_fraction,
                self.axes[basis_index],
                readout,
                potential.jump,
                potential.is_gaussian,
                potential.free_count,
                self.sd,
                move,
            )
        _encode_move_as_input(move, self.encoders, input_voltages)
        if self.private_sd:
            # Uniform noise is fastest, and a membrane's sum of hundreds of samples is normal.
            random_words = self.private_bit_generator.random_raw(
                (len(input_voltages), NEURON_COUNT // 2)
            ).view(np.uint32)
            _add_uniform_noise(random_words, self.private_sd * sqrt(12), input_voltages)


def _iter_standard_normals(
    rng: np.random.Generator, shape: tuple[int, ...]
) -> Iterator[np.ndarray]:
    """Yield an array of `shape` for each step. Sampling 16 steps at once is faster."""
    while True:
        yield from rng.standard_normal((16, *shape))


@kernel
def _compute_central_differences(log_likelihoods: np.ndarray, differences: np.ndarray) -> None:
    """Subtract side 1 from side 0 of (circuits, sides, axes). numpy is slow on such short rows."""
    for circuit in range(len(differences)):
        for axis in range(differences.shape[1]):
            differences[circuit, axis] = (
                log_likelihoods[circuit, 0, axis] - log_likelihoods[circuit, 1, axis]
            )


@kernel
def _add_uniform_noise(
    random_words: np.ndarray, noise_range: float, input_voltages: np.ndarray
) -> None:
    """Add zero-mean uniform noise, from the top 24 bits of each of `random_words`."""
    for circuit in range(len(random_words)):
        for i in range(NEURON_COUNT):
            input_voltages[circuit, i] += noise_range * (
                np.int32(random_words[circuit, i] >> 8) * 2.0**-24 - 0.5
            )


@kernel
def _compute_langevin_move(
    differences: np.ndarray,
    log_prior: np.ndarray,
    gain: float,
    axes: np.ndarray,
    readout: np.ndarray,
    jump: float,
    is_gaussian: bool,
    free_count: int,
    sd: float,
    move: np.ndarray,
) -> None:
    """Convert `move` in place from z to d, as the module's docstring defines them.

    `differences` holds the central difference of the log likelihood along each of `axes`.
    """
    dimension_count, h = len(axes), sd * sd / 2
    for circuit in range(len(readout)):
        for j in range(dimension_count):
            r = readout[circuit, j]
            if not is_gaussian:
                # A logistic barrier at +-1. Reflecting the mass beyond it leaves the prior flat.
                boundary_excess = abs(r) - 1 / jump
                slope = -np.sign(r) / (1 + exp(-boundary_excess)) if boundary_excess > -12 else 0.0
            else:
                slope = 0.0 if j < free_count else -r * jump * jump
            move[circuit, j] = h * slope + sd * move[circuit, j]
        for axis in range(dimension_count):
            difference = gain * differences[circuit, axis]
            difference += log_prior[circuit, 0, axis] - log_prior[circuit, 1, axis]
            if difference == difference:  # It is NaN if both sides violate the constraints.
                limit = MAX_LOG_DENSITY_DIFFERENCE
                slope = min(max(difference, -limit), limit) / (2 * DIFFERENCE_HALF_WIDTH)
                for j in range(dimension_count):
                    move[circuit, j] += h * slope * axes[axis, j]


@kernel
def _encode_move_as_input(
    move: np.ndarray, encoders: np.ndarray, input_voltages: np.ndarray
) -> None:
    for circuit in range(len(move)):
        # A read-out has at least two axes.
        first_component, second_component = move[circuit, 0], move[circuit, 1]
        for i in range(NEURON_COUNT):
            input_voltages[circuit, i] = (
                first_component * encoders[0, i] + second_component * encoders[1, i]
            )
        for j in range(2, len(encoders)):
            component = move[circuit, j]
            for i in range(NEURON_COUNT):
                input_voltages[circuit, i] += component * encoders[j, i]
