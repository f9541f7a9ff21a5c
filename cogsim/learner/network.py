"""The immutable trained network of cascade-correlation and backpropagation."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.model import DEFAULT_BETA, CompiledRoutine
from cogsim.core.prior import Prior
from cogsim.core.simd import LANE_COUNT, allocate_buffers, count_lane_blocks, from_lanes, to_lanes
from cogsim.core.space import InputSpace
from cogsim.learner.model import LearntModel, deserialize_common_fields, serialize_common_fields
from cogsim.learner.propagation import compile_network_callback, compute_unit_activations
from cogsim.learner.units import UNITS
from cogsim.runtime.archive import Arrays, Header, write_archive

_ARRAY_DTYPES = {
    "weights": np.float32,
    "kinds": np.int32,
    "recruits": np.int32,
    "layers": np.int32,
    "sends": np.bool_,
}
_BATCH_ROW_COUNT = 256 * LANE_COUNT


@dataclass(frozen=True, eq=False, repr=False)
class Network(LearntModel):
    """An immutable network, grown as a cascade or trained in layers: the paper's f(X; W*).

    A recruited source network is flattened into units: a linear unit for each of its inputs, then
    its own units. Every variant is therefore a triangular matrix, in which 0 is no connection.

    Parameters
    ----------
    space : InputSpace
        The input features and their encoding.
    coding : Coding
        The mapping between outputs and categories or real values.
    prior : Prior or None
        The familiarity prior for a generator. None is a flat prior.
    weights : array of shape (hidden units + outputs, 1 + encoded inputs + hidden units)
        A row for each receiving unit. The first column is the bias.
    kinds : array of shape (hidden units + outputs,)
        Each unit's activation function, as an index into `cogsim.learner.units.UNITS`.
    recruits : array of shape (hidden units,)
        The index of the recruit that each hidden unit belongs to, from 0.
    layers : array of shape (hidden units,)
        Each hidden unit's layer, from 1.
    sends : bool array of shape (hidden units,)
        Whether later units may connect to each hidden unit.
    beta : float, default 20
        The beta of Eq. 1 for a generator that does not set one.

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> network.classify([[0.2, 0.9], [0.9, 0.9]]).tolist()
    ['positive', 'negative']
    """

    space: InputSpace
    coding: Coding
    prior: Prior | None
    weights: np.ndarray
    """(hidden units + outputs, bias + encoded inputs + hidden units)"""
    kinds: np.ndarray
    """Each hidden and output unit's index in `UNITS`."""
    recruits: np.ndarray
    """The recruit, from 0, that each hidden unit belongs to."""
    layers: np.ndarray
    """Each hidden unit's layer, from 1."""
    sends: np.ndarray
    """Whether later units may connect to a hidden unit: False if lesioned or inside a source."""
    beta: float = DEFAULT_BETA
    """The beta of Eq. 1 for a generator that does not set one."""

    is_compiled = True

    def __post_init__(self) -> None:
        for name, dtype in _ARRAY_DTYPES.items():
            array: np.ndarray = np.array(getattr(self, name), dtype, order="C")
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        # Kernels do not check bounds, so every shape must be validated here.
        hidden_count = len(self.recruits)
        unit_count = hidden_count + self.coding.output_count
        shapes = [getattr(self, name).shape for name in _ARRAY_DTYPES]
        if shapes != [
            (unit_count, self.first + hidden_count),
            (unit_count,),
            *[(hidden_count,)] * 3,
        ]:
            raise ValueError(
                f"the shapes {dict(zip(_ARRAY_DTYPES, shapes, strict=True))} do not fit "
                f"{self.space.width} inputs and {self.coding.output_count} outputs"
            )
        if self.prior is not None and self.prior.input_count != self.space.width:
            raise ValueError(
                f"a prior with {self.prior.input_count} inputs does not fit {self.space.width}"
            )

    @property
    def first(self) -> int:
        """The column of `weights` that belongs to the first hidden unit."""
        return 1 + self.space.width

    @property
    def activity_row_count(self) -> int:
        return self.first + len(self.kinds)

    @property
    def n_hidden(self) -> int:
        """The number of hidden units. A source network counts as one."""
        return int(self.recruits.max(initial=-1)) + 1

    @property
    def depth(self) -> int:
        """The number of hidden layers."""
        return int(self.layers.max(initial=0))

    def with_prior(self, prior: Prior | None) -> Network:
        return replace(self, prior=prior)

    def with_beta(self, beta: float) -> Network:
        return self if beta == self.beta else replace(self, beta=beta)

    def wiring(self) -> dict[str, np.ndarray]:
        coding = self.coding
        outputs = [f"output {index + 1}" for index in range(coding.output_count)]
        if coding.categories:
            outputs = [str(coding.categories[index]) for index in coding.vectors.argmax(axis=0)]
        return {
            "weights": self.weights,
            "kinds": np.array(UNITS)[self.kinds],
            "recruits": self.recruits,
            "layers": self.layers,
            "sends": self.sends,
            "columns": np.array(self.space.names),
            "widths": np.diff(self.space.encoded_offsets),
            "outputs": np.array(outputs),
        }

    def respond(self, encoded: np.ndarray) -> np.ndarray:
        """Return the outputs for the rows of `encoded`, without validating them.

        Parameters
        ----------
        encoded : array of shape (rows, encoded inputs)

        Returns
        -------
        array of shape (rows, outputs)
            On the scale of the training targets.
        """
        outputs = np.empty((len(encoded), self.coding.output_count), np.float32)
        (buffer,) = allocate_buffers(
            (
                count_lane_blocks(min(len(encoded), _BATCH_ROW_COUNT)),
                self.activity_row_count,
                LANE_COUNT,
            )
        )
        buffer[:, 0] = 1
        weights, layout = self._kernel_arrays
        for start in range(0, len(encoded), _BATCH_ROW_COUNT):
            batch = encoded[start : start + _BATCH_ROW_COUNT]
            activity = buffer[: count_lane_blocks(len(batch))]
            to_lanes(batch, activity[:, 1 : self.first])
            compute_unit_activations(weights, layout[3:], self.first, 0, len(weights), activity)
            outputs[start : start + _BATCH_ROW_COUNT] = from_lanes(
                activity[:, -outputs.shape[1] :]
            )[: len(batch)]
        return outputs

    def bind(self, activity: np.ndarray, signals: np.ndarray) -> CompiledRoutine:
        weights, layout = self._kernel_arrays
        return CompiledRoutine(compile_network_callback().address, weights.ravel(), layout)

    @cached_property
    def _kernel_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        # Copies, since numba would compile every kernel again for read-only arrays.
        sizes = np.array([self.first, self.weights.shape[1], len(self.weights)], np.int32)
        return self.weights.copy(), np.concatenate([sizes, self.kinds])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the network to `path`, in the format that `cogsim.load` reads.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        header, arrays = serialize_common_fields(self)
        network_arrays = {name: getattr(self, name) for name in _ARRAY_DTYPES}
        write_archive(path, "network", header, network_arrays | arrays)

    def __repr__(self) -> str:
        sizes = {
            "input": len(self.space),
            "hidden unit": self.n_hidden,
            "layer": self.depth,
            "output": self.coding.output_count,
        }
        phrases = (
            f"{count} {noun}" if count == 1 else f"{count} {noun}s" for noun, count in sizes.items()
        )
        return "<Network: {}, {} in {}, {}>".format(*phrases)


def deserialize_network(header: Header, arrays: Arrays) -> Network:
    """Invert `Network.save`, and raise `ValueError` if the arrays are invalid."""
    fields = deserialize_common_fields(header, arrays)
    fields.update({name: arrays[name] for name in _ARRAY_DTYPES})
    network = Network(**fields)
    if not np.isfinite(network.weights).all():
        raise ValueError("some of its weights are not finite numbers")
    if not np.isin(network.kinds, range(len(UNITS))).all():
        raise ValueError("it has a unit of an unknown kind")
    if not np.isin(np.diff(network.recruits, prepend=-1), (0, 1)).all():
        raise ValueError("its recruits are out of order")
    return network
