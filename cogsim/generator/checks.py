"""The contract test for generators."""

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError, add_error_context
from cogsim.core.grid import compute_point_frequencies, points
from cogsim.core.space import InputSpace
from cogsim.generator.grid import GridModel, compute_exact_point_probabilities
from cogsim.generator.registry import GENERATORS
from cogsim.generator.sampler import Sampler

_GRID = InputSpace.box(0, 3, 2, whole=True)
_MODEL = GridModel(_GRID, Coding.of("ab"), np.sin(points(_GRID) @ [[0.6], [-0.4]]) / 2)
_BETA, _EXAMPLE_COUNT = 3.0, 4000


def check_sampler(
    sampler: Sampler | type[Sampler] | str, *, tolerance: float | None = 0.05
) -> None:
    """Run `sampler` on a small model, and raise an error at the first violation of its contract.

    It must return finite points of the right shape, satisfy constraints, and give the same trials
    for the same seed. Its examples must follow Eq. 1, which is computed exactly on a grid.

    Parameters
    ----------
    sampler : Sampler, subclass or str
        The generator, its class, or the name that it is registered under. Its beta and
        constraints are ignored.
    tolerance : float or None, default 0.05
        The largest total variation distance from Eq. 1 that passes. Exact draws give about 0.02.
        Give None for a generator that is not meant to be exact.

    Raises
    ------
    CogsimError
        The message names the generator and the violation.

    Examples
    --------
    >>> check_sampler("metropolis")
    """
    generator = GENERATORS.find(sampler) if isinstance(sampler, str) else sampler
    generator = generator() if isinstance(generator, type) else generator
    if not isinstance(generator, Sampler):
        raise CogsimError(f"expected a generator, such as cogsim.Mala(), not {sampler!r:.60}")
    with add_error_context(f"generator {type(generator).__name__}"):
        unconstrained = generator.replace(beta=_BETA, clamp={}, within={}, dependent={}, where=None)
        _validate_trials(unconstrained)
        if tolerance is not None:
            _validate_distribution(unconstrained, tolerance)


def _validate_trials(sampler: Sampler) -> None:
    trials = sampler.trials(_MODEL, 7, 4, seed=1)
    if np.shape(trials) != (2, 7, 5, 2) or not np.isfinite(trials).all():
        raise CogsimError("trials must be finite, of shape (categories, count, steps + 1, columns)")
    if (sampler.trials(_MODEL, 7, 4, seed=1) != trials).any():
        raise CogsimError("one seed gave two results; draw random numbers only from rng")
    constrained = sampler.replace(where="x1 <= x2").trials(_MODEL, 7, 4, seed=1)
    if (constrained[..., 0] > constrained[..., 1]).any():
        raise CogsimError('it broke a constraint: a trial has x1 > x2, despite where="x1 <= x2"')


def _validate_distribution(sampler: Sampler, tolerance: float) -> None:
    code = _MODEL.coding.vectors[0]
    frequencies = compute_point_frequencies(
        _GRID, sampler.examples(_MODEL, code, _EXAMPLE_COUNT, seed=1)[None]
    )
    expected = compute_exact_point_probabilities(_MODEL.outputs, code[None], _BETA)
    distance = np.abs(frequencies - expected).sum() / 2
    if distance > tolerance:
        raise CogsimError(
            f"its examples lie {distance:.3f} from Eq. 1 in total variation, "
            f"above tolerance={tolerance:g}"
        )
