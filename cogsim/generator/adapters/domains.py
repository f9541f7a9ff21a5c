"""The input space and prior of a third-party model, which does not define them itself."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.prior import Prior
from cogsim.core.prior.familiarity import fit_familiarity_prior
from cogsim.core.space import Column, InputSpace
from cogsim.core.task import Task
from cogsim.tables.arrays import convert_to_table
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.reading import parse_table


class InputDomain(NamedTuple):
    """A model's input space, and its familiarity prior if there is one."""

    space: InputSpace
    prior: Prior | None
    stimulus_shape: tuple[int, ...]
    """The shape in which the model takes one stimulus."""


def build_input_domain(task: Task | None, inputs: Any, bounds: Any) -> InputDomain:
    """Build the domain from exactly one of `task`, `inputs` and `bounds`.

    A familiarity prior is fitted to `inputs`, (stimuli, ...). `bounds` has a (low, high) pair for
    each input in the model's units, and gives a flat prior.
    """
    if sum(argument is not None for argument in (task, inputs, bounds)) != 1:
        raise CogsimError(
            "specify the model's input space with exactly one of task=, inputs= (typical rows) "
            "and bounds= (a low and a high for each input)"
        )
    if inputs is not None:
        return _fit_domain_to_inputs(inputs)
    if bounds is not None:
        return _build_domain_from_bounds(bounds)
    if not isinstance(task, Task):
        raise CogsimError(f"task must be a Task, such as cogsim.tasks.xor(), not {task!r:.60}")
    return InputDomain(task.space, task.prior, (len(task.space),))


def _fit_domain_to_inputs(inputs: Any) -> InputDomain:
    stimulus_shape = tuple(getattr(inputs, "shape", ()))[1:]
    if len(stimulus_shape) > 1:
        inputs = np.asarray(inputs).reshape(len(inputs), np.prod(stimulus_shape))
    table = convert_to_table(inputs, "inputs")
    declarations = ColumnDeclarations(columns=list(range(len(table.column_names))))
    contents = parse_table(
        table, target_indices=[], is_real_valued=False, declarations=declarations
    )
    space, rows = contents.space, contents.inputs
    return InputDomain(
        space, fit_familiarity_prior(space, space.encode(rows)), stimulus_shape or (len(space),)
    )


def _build_domain_from_bounds(bounds: Any) -> InputDomain:
    has_names = isinstance(bounds, Mapping)
    try:
        pairs = np.array(list(bounds.values()) if has_names else bounds, float)
    except TypeError, ValueError:
        pairs = np.zeros(0)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise CogsimError(
            "bounds: give a (low, high) pair for each input, such as [(0, 1), (0, 1)], "
            f"not {bounds!r:.60}"
        )
    names = map(str, bounds) if has_names else InputSpace.box(0, 1, len(pairs)).names
    columns = []
    for name, (low, high) in zip(names, pairs.tolist(), strict=True):
        if not -1e150 < low <= high < 1e150:
            raise CogsimError(f"bounds: {name}: {low:g} to {high:g} is not a finite range")
        # Scaled, so that the sampler's float32 resolves a narrow range far from 0.
        columns.append(Column(name, low, high, shift=(low + high) / 2, scale=high - low or 1.0))
    return InputDomain(InputSpace(tuple(columns)), None, (len(columns),))
