"""The registry of generators, by their names in specs."""

from collections.abc import Callable

from cogsim.core.errors import CogsimError
from cogsim.core.registry import Registry
from cogsim.generator.sampler import Sampler

GENERATORS: Registry[type[Sampler]] = Registry("generator")


def register[SamplerClass: type[Sampler]](name: str) -> Callable[[SamplerClass], SamplerClass]:
    """Register the decorated subclass of `Sampler`, so that specs can select it by `name`.

    Parameters
    ----------
    name : str
        The generator's name in specs, as `[generator] name = "..."`, and in the tables of a run.

    Returns
    -------
    function
        A decorator that returns the class unchanged.

    Examples
    --------
    >>> @register("restless")
    ... class Restless(Sampler):
    ...     def step(self, target, x, rng):
    ...         return rng.random(x.shape)
    >>> GENERATORS["restless"]()
    Restless()
    >>> GENERATORS.remove("restless")
    """
    if not isinstance(name, str):
        raise CogsimError('give the generator a name, as in @cogsim.generator.register("mine")')

    def register_class(sampler_class: SamplerClass) -> SamplerClass:
        if not (isinstance(sampler_class, type) and issubclass(sampler_class, Sampler)):
            raise CogsimError(
                f"generator {name!r} must be a subclass of cogsim.Sampler, "
                f"not {sampler_class!r:.60}"
            )
        GENERATORS.add(name, sampler_class, source=sampler_class)
        return sampler_class

    return register_class
