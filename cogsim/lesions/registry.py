"""The lesion registry, and functions that apply a lesion to a module or a subject."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.registry import Registry
from cogsim.core.seeds import derive_seed
from cogsim.core.subject import SubjectState
from cogsim.generator import Sampler
from cogsim.learner.network import Network

Site = Literal["generator", "pathway", "learner", "memory"]


class Lesion(NamedTuple):
    """A registered damage function for one class of module.

    Parameters
    ----------
    name : str
        Its name in specs and tables.
    site : {"generator", "pathway", "learner", "memory"}
        The part of the subject that it affects.
    module : type
        The compatible class, including its subclasses.
    damage : function
        `damage(module, severity, seed)` returns a new module and leaves the old one intact.

    Examples
    --------
    >>> LESIONS["gradient-cut"].site
    'pathway'
    """

    name: str
    site: Site
    module: type
    damage: Callable[[Any, float, int], Any]

    def apply[Module](self, module: Module, severity: float, seed: int = 0) -> Module:
        """Return a damaged copy of a compatible `module`, for a `severity` from 0 to 1."""
        if not isinstance(severity, Real) or not 0 <= float(severity) <= 1:
            raise CogsimError(
                f"{self.name}: severity must be a number from 0 to 1, not {severity!r}"
            )
        apply_damage = partial(
            self._apply_and_validate, severity=float(severity), seed=derive_seed(seed, self.name)
        )
        return (
            module._apply_lesion(apply_damage)
            if isinstance(module, Sampler)
            else apply_damage(module)
        )

    def _apply_and_validate(self, module: Any, severity: float, seed: int) -> Any:
        damaged = self.damage(module, severity, seed)
        if not isinstance(damaged, self.module):
            raise CogsimError(
                f"lesion {self.name!r} must return a {self.module.__name__}, not {damaged!r:.60}"
            )
        # An activation function would map NaN to a finite output, which would then be scored.
        if isinstance(damaged, Network) and not np.isfinite(damaged.weights).all():
            raise CogsimError(
                f"lesion {self.name!r} at severity {severity} left weights that are NaN or infinite"
            )
        return damaged


LESIONS: Registry[Lesion] = Registry("lesion")


def register[Function: Callable[[Any, float, int], Any]](
    name: str, site: Site, module: type
) -> Callable[[Function], Function]:
    """Register the decorated function of (module, severity, seed) as the lesion `name`.

    The first line of its docstring describes it in reports.

    Parameters
    ----------
    name : str
        Its name in specs and tables.
    site : {"generator", "pathway", "learner", "memory"}
        The part of the subject that it affects.
    module : type
        The compatible class, such as `cogsim.Network` or `cogsim.Sampler`, including its
        subclasses.

    Returns
    -------
    function
        A decorator that returns the function unchanged.

    Examples
    --------
    >>> import cogsim
    >>> @register("obsession", "generator", cogsim.Mala)
    ... def obsession(mala, severity, seed):
    ...     return mala.replace(beta=mala.beta * (1 + 9 * severity))
    >>> cogsim.lesion(cogsim.Mala(), "obsession", 1)
    Mala(beta=200.0)
    >>> LESIONS.remove("obsession")
    """
    if site not in get_args(Site):
        raise build_unknown_name_error("site", site, get_args(Site))
    if name in ("none", "sham"):
        raise CogsimError(
            f"lesion name {name!r} is reserved for the undamaged condition; choose another name"
        )
    if not isinstance(module, type):
        raise CogsimError(
            f"lesion {name!r} must be for a class, such as cogsim.Network, not {module!r:.60}"
        )

    def register_function(damage: Function) -> Function:
        LESIONS.add(name, Lesion(name, site, module, damage), source=damage, target_type=module)
        return damage

    return register_function


def find_lesion(name: str, *classes: type) -> Lesion:
    """Return the registered lesion `name` that is compatible with one of `classes`.

    Parameters
    ----------
    name : str
        The lesion's name.
    *classes : type
        The module classes, at least one of which must be compatible.

    Returns
    -------
    Lesion

    Examples
    --------
    >>> import cogsim
    >>> find_lesion("unit-loss", cogsim.Network, cogsim.Mala).site
    'learner'
    """
    return LESIONS.find(name, *classes)


def lesion[Module](module: Module, name: str, severity: float, *, seed: int = 0) -> Module:
    """Return a copy of `module` with the lesion `name` applied at `severity`.

    Parameters
    ----------
    module : Network or Sampler
        The module to damage. It is not modified.
    name : str
        The lesion, such as "weight-noise" or "gate-lapses".
    severity : float
        From 0, which is sham, to 1, which abolishes the function.
    seed : int, default 0
        For a fixed seed, the damage at a lower severity is a subset of that at a higher one.

    Returns
    -------
    Network or Sampler

    Examples
    --------
    >>> import cogsim
    >>> cogsim.lesion(cogsim.Mala(), "gate-lapses", 0.5)
    Mala(damage={'gate-lapses': 0.5})
    """
    return LESIONS.find(name, type(module)).apply(module, severity, seed)


def apply_compatible_lesions[Module](
    module: Module, severities: Mapping[str, float], seed: int = 0
) -> Module:
    """Apply each lesion in `severities` that is compatible with `module`, in alphabetical order."""
    compatible_lesions = LESIONS.select_for_types(type(module))
    for name in sorted(severities.keys() & compatible_lesions.keys()):
        module = compatible_lesions[name].apply(module, severities[name], seed)
    return module


def apply_lesion(
    state: SubjectState, found: Lesion, severity: float, *, seed: int = 0
) -> SubjectState:
    """Return `state` with the lesion `found` applied to each compatible module.

    Parameters
    ----------
    state : SubjectState
        The subject, which is not modified.
    found : Lesion
        The lesion, from `find_lesion`.
    severity : float
        From 0, which is sham, to 1, which abolishes the function.
    seed : int, default 0
        The seed for the damage, as in `lesion`.

    Returns
    -------
    SubjectState

    Examples
    --------
    >>> import cogsim
    >>> from cogsim.subjects.two_module import TwoModule
    >>> state = TwoModule({}, cogsim.Mala()).develop(cogsim.tasks.xor(), seed=1).stages[-1]
    >>> apply_lesion(state, find_lesion("fewer-steps", cogsim.Mala), 0.5).modules[1]
    Mala(damage={'fewer-steps': 0.5})
    """
    return state.with_modules(
        tuple(
            found.apply(module, severity, seed) if isinstance(module, found.module) else module
            for module in state.modules
        )
    )
