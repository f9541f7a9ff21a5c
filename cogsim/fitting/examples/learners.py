"""A model of a participant's examples that combines any learner with any generator."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from cogsim.core.errors import CogsimError
from cogsim.core.registry import get_docstring_summary, is_builtin
from cogsim.core.settings import Bounds
from cogsim.core.space import InputSpace
from cogsim.fitting.examples.base_models import SHORT_CHAIN_SETTINGS, ChainModel
from cogsim.fitting.examples.ensembles import SubjectEnsemble, get_requested_code
from cogsim.fitting.examples.lattice import Lattice, build_lattice
from cogsim.fitting.examples.requests import ExampleRequest, RequestSet
from cogsim.fitting.learner_settings import LearnerSettings
from cogsim.fitting.settings import GENERATOR_PREFIX, ResponseRule
from cogsim.generator.registry import GENERATORS
from cogsim.generator.sampler import Sampler
from cogsim.generator.short_chain import ShortChain
from cogsim.learner.registry import build_learner
from cogsim.lesions.registry import LESIONS, apply_compatible_lesions
from cogsim.subjects.two_module import TwoModule, TwoModuleState

SIMULATED_EXAMPLE_COUNT = 8192
"""The sample size from which a simulated generator's distribution is estimated."""
_PSEUDOCOUNT = 0.1
"""Added to each cell's example count, so that an empty cell has a positive probability."""


class LearnerModel(LearnerSettings, ChainModel):
    """A learner that imagines by Eq. 1. A subclass names a registered `learner`.

    The subjects are those of `grow` on the trials that had feedback, of `learn_category` if these
    hold one category, and of `invent` if the category was never shown. The short chain is computed
    exactly where the space has a lattice. Any other generator is simulated, as `generate` runs it.

    Examples
    --------
    >>> from cogsim.learner.registry import DEFAULT_LEARNER
    >>> class Langevin(LearnerModel):
    ...     learner = DEFAULT_LEARNER
    ...     generator: str = "mala"
    >>> Langevin().with_values({"tau": 0.01}).subject_generator
    Mala(tau=0.01)
    """

    learner: ClassVar[str]
    """The name of a registered learner."""
    free: ClassVar[Mapping[str, Bounds]] = ShortChain.default_fit_bounds

    beta: float | None = Field(None, gt=0, le=1e6)
    """Eq. 1's damping factor. By default it is each subject's own."""
    generator: str = "short-chain"
    """A registered generator. Except for the short chain, its examples are independent."""
    generator_steps: int | None = Field(None, ge=1)
    """The length of such a generator's chains. By default it is the one that `generate` finds."""
    subject_generator: Sampler
    """That generator with its settings, except for `beta`."""

    @model_validator(mode="before")
    @classmethod
    def _resolve_part_names(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Resolve the learner and generator names once, since workers lack user registrations."""
        if "subject_learner" not in values:
            values = values | {"subject_learner": build_learner(learner=cls.learner)}
        if values.get("subject_generator") is None:
            name = values.get("generator", cls.model_fields["generator"].default)
            values = values | {"subject_generator": GENERATORS.find(name)()}
        return values

    @property
    def is_simulated(self) -> bool:
        """Whether the likelihood is simulated, as it is for every generator but the short chain."""
        return type(self.subject_generator) is not ShortChain

    def describe(self) -> str:
        if not is_builtin(type(self)):
            return get_docstring_summary(type(self))
        return super().describe()

    def list_components(self) -> list[Any]:
        return [*super().list_components(), self.subject_generator]

    def is_smooth(self, space: InputSpace, names: set[str]) -> bool:
        learner = self.subject_learner
        learner_names = {*type(learner).model_fields, *LESIONS.select_for_types(learner.model_type)}
        is_learner_smooth = learner.has_smooth_predictions or not names & learner_names
        return super().is_smooth(space, names) and not self.is_simulated and is_learner_smooth

    def default_free(self) -> dict[str, Bounds]:
        bounds = dict(self.free)
        if self.is_simulated:
            aliases, generator = self.list_aliases(), self.subject_generator
            bounds = {name: bounds[name] for name in bounds if name not in LearnerModel.free} | {
                aliases[GENERATOR_PREFIX + name]: generator_bounds
                for name, generator_bounds in generator.default_fit_bounds.items()
            }
        return {**self.subject_learner.default_fit_bounds, **bounds}

    def modules(self) -> tuple[type, ...]:
        return self.subject_learner.model_type, type(self.subject_generator)

    def list_aliases(self) -> dict[str, str]:
        aliases = {
            GENERATOR_PREFIX + field: name
            for name, field in self._map_generator_setting_names().items()
        }
        return (aliases if self.is_simulated else super().list_aliases()) | {
            GENERATOR_PREFIX + "beta": "beta"
        }

    def values(self) -> dict[str, Any]:
        hidden_names = {"subject_generator", *(SHORT_CHAIN_SETTINGS if self.is_simulated else ())}
        hidden_names -= type(self.subject_learner).model_fields.keys()
        if not self.subject_generator.uses_own_prior:  # There is then no memory to lesion.
            lesions = LESIONS.select_for_types(*self.modules())
            hidden_names |= {name for name, lesion in lesions.items() if lesion.site == "memory"}
        values = {
            name: value for name, value in super().values().items() if name not in hidden_names
        }
        names = self._map_generator_setting_names()
        return values | {name: getattr(self.subject_generator, names[name]) for name in names}

    def with_values(self, values: Mapping[str, Any]) -> Self:
        if values.get("generator", self.generator) != self.generator:
            updated_model = self.replace(generator=values["generator"], subject_generator=None)
            return updated_model.with_values(values)
        names = self._map_generator_setting_names()
        changes = {name: value for name, value in values.items() if name not in names}
        if generator_changes := {names[name]: values[name] for name in values if name in names}:
            changes["subject_generator"] = self.subject_generator.replace(**generator_changes)
        return super().with_values(changes)

    def compute_log_target(self, requests: RequestSet, points: np.ndarray) -> np.ndarray:
        """Return Eq. 1, in which f is the mean output of the ensemble."""
        ensemble, lattice = _build_ensemble(self), build_lattice(requests.space)
        if lattice is not None and points is lattice.points:
            return ensemble.compute_lattice_log_target(requests, lattice, self.beta)
        return np.array(
            [
                ensemble.compute_log_target(request, points, self.beta)
                for request in requests.members
            ]
        )

    def _map_generator_setting_names(self) -> dict[str, str]:
        """Map names in `values` to a simulated generator's settings, prefixing any collision."""
        if not self.is_simulated:
            return {}
        reserved_names = {*type(self).model_fields, *ResponseRule.model_fields}
        reserved_names -= set(SHORT_CHAIN_SETTINGS)
        reserved_names |= {"seed", "forgetting", *type(self.subject_learner).model_fields}
        fields = [name for name in type(self.subject_generator).model_fields if name != "beta"]
        return {
            GENERATOR_PREFIX + name if name in reserved_names else name: name for name in fields
        }

    def _compute_cell_log_weights(self, requests: RequestSet, lattice: Lattice) -> np.ndarray:
        if not self.is_simulated:
            return super()._compute_cell_log_weights(requests, lattice)
        return np.array(
            [
                _compute_log_example_counts(self, request.training_request, lattice)
                for request in requests.members
            ]
        )

    def _simulate_examples(self, request: ExampleRequest) -> np.ndarray:
        if not self.is_simulated:
            return super()._simulate_examples(request)
        return _generate_examples(self, request.training_request)


@lru_cache(maxsize=8)
def _build_ensemble(model: LearnerModel) -> SubjectEnsemble:
    learner = model.subject_learner
    # A default beta depends on every setting, so settings are deferred only if beta is given.
    deferred_names = learner.response_settings if model.beta else ()
    deferred_settings = {
        name: value
        for name, value in learner.given.items()
        if name in deferred_names and value is not None
    }
    settings = {
        name: value for name, value in learner.given.items() if name not in deferred_settings
    }
    applicable_lesions = LESIONS.select_for_types(learner.model_type)
    lesions = {
        name: severity for name, severity in model.lesions.items() if name in applicable_lesions
    }
    return SubjectEnsemble(
        type(learner),
        settings,
        model.ensemble_size,
        model.circular,
        not model.beta,
        deferred_settings,
        lesions,
    )


@lru_cache(maxsize=8)
def _generate_examples(model: LearnerModel, request: ExampleRequest) -> np.ndarray:
    """Return the subjects' simulated examples, concatenated.

    All settings and severities use common random numbers, and all severities use the intact
    subject's step count, so the likelihood changes little between neighbouring values.
    """
    if model.circular or model.attraction:
        raise CogsimError(
            f"circular={model.circular} and attraction={model.attraction:g}: these settings need "
            f"the generator 'short-chain', not {model.generator!r}. Remove them, or use it."
        )
    subjects = _build_intact_subjects(model.replace(lesions={}), request)
    example_count, examples = -(-SIMULATED_EXAMPLE_COUNT // len(subjects)), []
    for seed, (state, step_count) in enumerate(subjects):
        network = apply_compatible_lesions(state.network, model.lesions, seed)
        generator = apply_compatible_lesions(state.generator, model.lesions, seed)
        examples.append(
            generator.examples(
                network, get_requested_code(network, request), example_count, seed, step_count
            )
        )
    return np.concatenate(examples)


@lru_cache(maxsize=256)
def _build_intact_subjects(
    model: LearnerModel, request: ExampleRequest
) -> list[tuple[TwoModuleState, int]]:
    """Return each subject's state, with its number of sampler steps per example."""
    generator = model.subject_generator.replace(**({"beta": model.beta} if model.beta else {}))
    subject_type, subjects = TwoModule(model.subject_learner, generator), []
    for seed, network in enumerate(_build_ensemble(model).build_subject_models(request)):
        state, code = subject_type.build_state(network), get_requested_code(network, request)
        step_count = model.generator_steps or state.generator.choose_step_count(network, code, seed)
        subjects.append((state, step_count))
    return subjects


@lru_cache(maxsize=64)
def _compute_log_example_counts(
    model: LearnerModel, request: ExampleRequest, lattice: Lattice
) -> np.ndarray:
    return np.log(lattice.count_stimuli_per_cell(_generate_examples(model, request)) + _PSEUDOCOUNT)
