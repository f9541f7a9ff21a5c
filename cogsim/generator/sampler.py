"""The base class of generators. A subclass needs to implement only `step`."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from math import sqrt
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, field_validator

from cogsim.core.errors import CogsimError, validate_integer
from cogsim.core.model import DEFAULT_BETA, DifferentiableModel, validate_model
from cogsim.core.prior import Prior
from cogsim.core.seeds import build_rng, derive_seed
from cogsim.core.settings import Bounds, Settings
from cogsim.core.space import InputSpace
from cogsim.generator.chains import Chains
from cogsim.generator.constraints import ConstrainedRegion
from cogsim.generator.coordinates import ChainCoordinates
from cogsim.generator.damage import LESIONS_BY_REMOVED_SETTING, Damage
from cogsim.generator.formulas import parse_formula
from cogsim.generator.runs import ChainRecord, ChainRun
from cogsim.generator.stepping import run_step_function
from cogsim.generator.target import Target

PILOT_STEP_COUNTS = (64, 128, 256, 512, 1024, 2048, 4096)
"""The chain lengths that are tried, in order, to estimate the burn-in."""


class Sampler(Settings):
    """The base class of generators. Subclass it, and implement `step`.

    A generator is immutable, and a lesion returns a copy. Declare your settings as annotated
    attributes with defaults. The first line of your class's docstring describes it in reports.

    Parameters
    ----------
    beta : float, optional
        Eq. 1's damping factor: the penalty on the squared distance from the category's code. By
        default it is the model's, which is 20 unless the model was trained on a table.
    prior : {"own", "flat"}, default "own"
        The model's prior (familiarity, for a table), or one that is flat on its box.
    clamp : dict, optional
        Columns to fix at a value, in the task's units: a fragment to complete.
    within : dict, optional
        Columns to restrict to a (low, high) range, in the task's units. Either may be None.
    dependent : dict, optional
        Columns to compute from the others, by a formula or a function of columns by name.
    where : str or function, optional
        A condition that every example satisfies, as a formula or a function.

    Examples
    --------
    >>> import cogsim
    >>> class Guess(Sampler):
    ...     def step(self, target, x, rng):
    ...         new = rng.random(x.shape)
    ...         keep = np.log(rng.random(len(x))) < target.log_density(new) - target.log_density(x)
    ...         return np.where(keep[:, None], new, x)
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> cogsim.generate(network, "positive", n=5, generator=Guess()).x.shape
    (5, 2)
    """

    portable: ClassVar[bool] = False
    """Whether its results are bit-identical on every machine. numpy's log and exp are not."""
    preload: ClassVar[tuple[str, ...]] = ()
    """Modules that a worker must import in its main thread."""
    default_fit_bounds: ClassVar[Mapping[str, Bounds]] = {}
    """The settings that `cogsim.fit` frees by default, with their bounds."""

    beta: float = Field(DEFAULT_BETA, gt=0, le=1e6)
    """How hard a departure from the category is penalised. On a table, the default suits it."""
    prior: Literal["own", "flat"] = "own"
    """The model's own prior (familiarity, for users' data), or one that is flat on its box."""
    clamp: dict[str, Any] = Field(default_factory=dict)
    """Columns to hold at a value: a fragment to complete."""
    within: dict[str, tuple[float | None, float | None]] = Field(default_factory=dict)
    """Columns to keep between two values."""
    dependent: dict[str, str | Callable[..., Any]] = Field(default_factory=dict)
    """Columns that follow from the others, by a formula or a function of columns by name."""
    where: str | Callable[..., Any] | None = None
    """A condition that every example meets, given in the same way."""

    _damage: Damage = PrivateAttr(Damage())
    _deferred_beta_lesion: Callable[[DifferentiableModel], Sampler] | None = PrivateAttr(None)
    """If a lesion changed a default beta, a function that applies it to a given model's beta."""

    def step(self, target: Target, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Advance every chain by one step.

        Parameters
        ----------
        target : Target
            The distribution to sample, with `log_density(x)` and `gradient(x)`.
        x : ndarray of shape (chains, dimensions)
            The current states, in the unit box.
        rng : numpy.random.Generator
            The only source of random numbers to use.

        Returns
        -------
        ndarray of shape (chains, dimensions)
            The next states. The log density must be finite there.
        """
        raise CogsimError(f"generator {type(self).__name__} needs a method step(target, x, rng)")

    # Generation

    def examples(
        self,
        model: DifferentiableModel,
        code: np.ndarray,
        n: int,
        seed: int,
        steps: int | None = None,
    ) -> np.ndarray:
        """Sample `n` examples, each the last state of a separate chain. `generate` calls this.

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
            The length of each chain. By default, long enough for an intact generator to converge.

        Returns
        -------
        ndarray of shape (n, columns)
            The examples, in the task's units.
        """
        steps = steps or self.choose_step_count(model, code, seed)
        run = ChainRun(model, self.coordinates(model), code[None], n, steps + 1, False, seed)
        record = self._run_chains(run)
        return run.coordinates.region.decode(np.ascontiguousarray(record.trace[0, :, :n].T))

    def choose_step_count(self, model: DifferentiableModel, code: np.ndarray, seed: int) -> int:
        """Return the default `steps` of `examples`, in which an intact generator converges.

        Parameters
        ----------
        model : DifferentiableModel
            A trained model, such as a network.
        code : ndarray of shape (outputs,)
            Eq. 1's L, the target output vector.
        seed : int
            The seed of the examples.

        Returns
        -------
        int
            It is 0 for a generator whose examples are not the last states of separate chains.
        """
        pilot_seed = derive_seed(seed, "pilot")
        run = ChainRun(model, self.coordinates(model), code[None], 1, 1, False, pilot_seed)
        return self._copy_without_damage()._estimate_burn_in_steps(run)

    def trials(self, model: DifferentiableModel, count: int, steps: int, seed: int) -> np.ndarray:
        """Run `count` short chains for every category, from starts that ignore the category.

        Parameters
        ----------
        model : DifferentiableModel
            A trained model, such as a network.
        count : int
            The number of chains for each category.
        steps : int
            The number of steps in each chain.
        seed : int
            The random seed.

        Returns
        -------
        ndarray of shape (categories, count, steps + 1, columns)
            The states, in the task's units.
        """
        coordinates, codes = self.coordinates(model), model.coding.vectors
        run = ChainRun(
            model, coordinates, codes, count, steps + 1, True, seed, uses_common_randoms=True
        )
        return run.decode_paths(self._run_chains(run)).reshape(len(codes), count, steps + 1, -1)

    def sample(
        self,
        model: DifferentiableModel,
        category: Any,
        steps: int = 2000,
        chains: int = 1,
        seed: int = 0,
        start: Any = None,
    ) -> Chains:
        """Run chains for `category` and return all of their states, as Algorithm 1 does.

        Parameters
        ----------
        model : DifferentiableModel
            A trained model, such as a network.
        category : object
            A category or, for real-valued targets, a value in the task's units.
        steps : int, default 2000
            The number of states in each chain, including the start.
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
        chains = validate_integer("chains", chains, 1, 2**24)
        coordinates = self.coordinates(model)
        if start is not None:
            start_positions = coordinates.invert_stimuli(start, build_rng(seed, "start"))
            if len(start_positions) not in (1, chains):
                raise CogsimError(f"start: expected 1 or {chains} rows, not {len(start_positions)}")
            start = np.broadcast_to(start_positions, (chains, start_positions.shape[1]))
        code = model.coding.encode_target(category)
        run = ChainRun(model, coordinates, code[None], chains, steps, True, seed, start)
        record = self._run_chains(run)
        acceptance_rates = record.accepted_counts[:chains].astype(float) / (steps - 1)
        return Chains(run.decode_paths(record), acceptance_rates, coordinates.region)

    def target(self, model: DifferentiableModel, category: Any, seed: int = 0) -> Target:
        """Return the distribution that this generator samples, as `step` receives it.

        Parameters
        ----------
        model : DifferentiableModel
            A trained model, such as a network.
        category : object
            A category or, for real-valued targets, a value in the task's units.
        seed : int, default 0
            The seed of the gradient noise, if a lesion adds any.

        Returns
        -------
        Target
        """
        coordinates, code = self.coordinates(model), model.coding.encode_target(category)
        return Target(
            model, coordinates, code, self._compute_effective_beta(model), self.damage, seed
        )

    def region(self, space: InputSpace) -> ConstrainedRegion:
        """Return the subset of `space` that satisfies this generator's constraints.

        Parameters
        ----------
        space : InputSpace
            A model's input space.
        """
        return ConstrainedRegion(space, self.clamp, self.within, self.dependent, self.where)

    @property
    def uses_own_prior(self) -> bool:
        """Whether it samples under the model's prior, rather than a flat one."""
        return self.prior == "own"

    def coordinates(self, model: DifferentiableModel, walled: bool = False) -> ChainCoordinates:
        """Return the coordinate system of chains, which encodes the prior and the constraints.

        Parameters
        ----------
        model : DifferentiableModel
            A trained model, such as a network.
        walled : bool, default False
            Whether a flat prior is in the task's units and rejects moves out of the box. Otherwise
            each side has length 1, and the boundaries reflect.
        """
        model = validate_model(model)
        prior = model.prior if self.uses_own_prior else None
        if self.clamp or self.within or self.dependent or self.where is not None:
            return ChainCoordinates(self.region(model.space), prior, walled)
        return _build_unconstrained_coordinates(model.space, prior, walled)

    def _run_chains(self, run: ChainRun) -> ChainRecord:
        """Execute `run` with `step`. A compiled generator overrides this, and needs no `step`."""
        beta = self._compute_effective_beta(run.model)
        step_count = self._count_active_steps(run.state_count - 1)
        return run_step_function(run, self.step, type(self).__name__, beta, step_count, self.damage)

    def _estimate_burn_in_steps(self, run: ChainRun) -> int:
        """Return twice the step count after which pilot chains' mean likelihood stops rising.

        The likelihood is also flat while chains have not found a rare category, so it must also be
        near the mean that importance sampling from the prior gives.
        """

        def sample_final_log_likelihoods(chain_count: int, step_count: int) -> np.ndarray:
            record = self._run_chains(
                run._replace(chains_per_code=chain_count, state_count=step_count + 1)
            )
            return record.log_likelihood.astype(float)

        # Fewer pilot chains are less precise, but more would dominate a slow model's run time.
        pilot_count = (
            256 if run.model.is_compiled and len(run.coordinates.free_indices) <= 128 else 64
        )
        prior_log_likelihoods = sample_final_log_likelihoods(16 * pilot_count, 0)
        expected_mean = np.average(
            prior_log_likelihoods,
            weights=np.exp(prior_log_likelihoods - prior_log_likelihoods.max()),
        )
        previous = sample_final_log_likelihoods(pilot_count, PILOT_STEP_COUNTS[0])
        for step_count in PILOT_STEP_COUNTS[1:]:
            current = sample_final_log_likelihoods(pilot_count, step_count)
            increase = current - previous
            if (
                increase.mean() <= 2 * increase.std() / sqrt(pilot_count)
                and current.mean() > expected_mean - 1
            ):
                break
            previous = current
        return step_count

    # Beta

    def for_model(self, model: DifferentiableModel) -> Self:
        """Return this generator with an explicit beta: its own if it has one, or else the model's.

        Parameters
        ----------
        model : DifferentiableModel
            A trained model, such as a network.

        Returns
        -------
        Sampler
        """
        if self._has_explicit_beta:
            return self
        if self._deferred_beta_lesion is not None:
            return self.replace(beta=self._deferred_beta_lesion(model).beta)
        return self.model_copy(update={"beta": model.beta})

    @property
    def _has_explicit_beta(self) -> bool:
        return (
            "beta" in self.model_fields_set
            and self._private_attributes["_deferred_beta_lesion"] is None
        )

    @property
    def _private_attributes(self) -> dict[str, Any]:
        """The dict of private attributes. pydantic's attribute look-up is ten times slower."""
        return self.__pydantic_private__ or {}

    # Damage

    @property
    def damage(self) -> Damage:
        """The severity of each applied lesion, such as `damage["gate-lapses"]`."""
        return self._private_attributes["_damage"]

    @property
    def is_intact(self) -> bool:
        """Whether no lesion has changed it."""
        return self._damage == Damage() and self._deferred_beta_lesion is None

    def damaged(
        self, lesion: str, severity: float, seed: int | None = None, *, noise: bool = False
    ) -> Self:
        """Return a copy whose `damage` records one more lesion, for its `step` to act on.

        Parameters
        ----------
        lesion : str
            The lesion's name.
        severity : float
            From 0 to 1.
        seed : int, optional
            The seed of a stochastic lesion.
        noise : bool, default False
            Whether the severity is the sd of a noise, so that two such lesions add in variance.

        Returns
        -------
        Sampler
        """
        copy = self.model_copy()
        copy._damage = self.damage.with_lesion(lesion, severity, seed, is_noise=noise)
        return copy

    def _apply_lesion(self, lesion: Callable[[Self], Self]) -> Self:
        """Apply `lesion`. A change to a default beta is deferred until the model is known."""
        damaged = lesion(self)
        if not self._has_explicit_beta and damaged._has_explicit_beta:
            damaged._deferred_beta_lesion = partial(_apply_lesion_with_model_beta, self, lesion)
        return damaged

    def _copy_without_damage(self) -> Self:
        copy = self.model_copy()
        copy._damage = Damage()
        return copy

    def _compute_effective_beta(self, model: DifferentiableModel) -> float:
        return self.for_model(model).beta * (1 - self.damage["weaker-beta"])

    def _count_active_steps(self, requested_step_count: int) -> int:
        return round(requested_step_count * (1 - self.damage["fewer-steps"]))

    # Settings

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with `changes` applied, and with the same damage.

        Parameters
        ----------
        **changes
            New values, by the names of their settings.
        """
        copy = super().replace(**changes)
        copy._damage = self._damage
        copy._deferred_beta_lesion = None if "beta" in changes else self._deferred_beta_lesion
        return copy

    @classmethod
    def _reject_misplaced_key(cls, key: str) -> None:
        if key in LESIONS_BY_REMOVED_SETTING:
            raise CogsimError(
                f"{key} is damage, and sham is always intact; use the lesion "
                f'"{LESIONS_BY_REMOVED_SETTING[key]}", under [lesions] in a spec '
                "or with cogsim.lesion"
            )

    @field_validator("dependent", "where")
    @classmethod
    def _validate_formulas(cls, value: Any) -> Any:
        for formula in value.values() if isinstance(value, dict) else [value]:
            if isinstance(formula, str):
                parse_formula(formula)
        return value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sampler) or type(other) is not type(self):
            return NotImplemented
        return dict(self) == dict(other) and self.damage == other.damage

    def __repr_args__(self) -> Any:
        damage = [("damage", self.damage.severities)] if self.damage.severities else []
        return [*super().__repr_args__(), *damage]


def _apply_lesion_with_model_beta(
    sampler: Sampler, lesion: Callable[[Any], Sampler], model: DifferentiableModel
) -> Sampler:
    return lesion(sampler.for_model(model))


@lru_cache(maxsize=4)
def _build_unconstrained_coordinates(
    space: InputSpace, prior: Prior | None, rejects_out_of_bounds: bool
) -> ChainCoordinates:
    return ChainCoordinates(
        ConstrainedRegion(space, {}, {}, {}, None), prior, rejects_out_of_bounds
    )
