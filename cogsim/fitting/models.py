"""The interfaces of fittable models.

A name such as "packer" refers to a `ChoiceModel`, an `ExampleModel`, or one of each.
`make_model` combines them with a `ResponseRule`. Only the resulting `Model` computes likelihoods.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.registry import is_builtin
from cogsim.core.settings import Bounds
from cogsim.fitting.probabilities import (
    apply_lapse_mixture,
    build_candidate_examples,
    build_quadrature_points,
    compute_chance_log_probabilities,
    compute_log_softmax,
    estimate_quadrature_log_density,
)
from cogsim.fitting.settings import Fittable, ResponseRule
from cogsim.fitting.trials import ParticipantTrials, find_first_participant
from cogsim.lesions.registry import LESIONS


class ChoiceModel(Fittable):
    """A model of classification. A subclass declares its settings and defines `evidence`.

    Parameters
    ----------
    **settings
        Any of the fields that a subclass declares. Its `free` gives the bounds of those that are
        fitted by default.

    Examples
    --------
    >>> class BaseRate(ChoiceModel):
    ...     def evidence(self, trials):
    ...         taught = trials.labels[:, None] == np.arange(len(trials.categories))
    ...         return np.log1p(taught.cumsum(axis=0) - taught)
    """

    @abstractmethod
    def evidence(self, trials: ParticipantTrials) -> np.ndarray:
        """Return the evidence for each category on each of `trials`, before its feedback.

        Row t may depend on stimulus t and on the trials before t, and on nothing else. Choices
        follow a softmax of `determinism` times the evidence, so the log of a summed similarity
        gives Luce's rule. Only the rows in `trials.choices` are read.

        Parameters
        ----------
        trials : ParticipantTrials
            One participant's trials, in order.

        Returns
        -------
        ndarray of shape (trials, categories)
            It may hold -inf. A row of equal values, even of -inf, is a guess.
        """


class ExampleModel(Fittable):
    """A model of generated examples. A subclass declares its settings and defines `log_weights`.

    It may override `log_probabilities` and `draw` too, to be faster or more exact.

    Parameters
    ----------
    **settings
        Any of the fields that a subclass declares. Its `free` gives the bounds of those that are
        fitted by default.

    Examples
    --------
    >>> class Anywhere(ExampleModel):
    ...     def log_weights(self, earlier, category, points):
    ...         return np.zeros(len(points))
    """

    @abstractmethod
    def log_weights(
        self, earlier: ParticipantTrials, category: int, points: np.ndarray
    ) -> np.ndarray:
        """Return the unnormalised log probability that the next example is each of `points`.

        Parameters
        ----------
        earlier : ParticipantTrials
            The preceding trials, which may be empty.
        category : int
            The index of the requested category.
        points : ndarray of shape (points, features)
            In the user's units. If the features form a grid, this is all of `earlier.grid`.

        Returns
        -------
        ndarray of shape (points,)
            It may hold -inf.
        """

    def log_probabilities(self, trials: ParticipantTrials) -> np.ndarray:
        """Return the log probability of each example in `trials`, before lapses.

        Parameters
        ----------
        trials : ParticipantTrials
            One participant's trials, in order.

        Returns
        -------
        ndarray of shape (len(trials.examples),)
            On a grid, a probability among `trials.allowed`. Otherwise, a density in the user's
            units.
        """
        log_probabilities = np.empty(len(trials.examples))
        for example_index, trial_index in enumerate(trials.examples):
            earlier, category = trials.subset(slice(trial_index)), int(trials.asked[trial_index])
            if trials.grid is not None:
                log_weights = self.log_weights(earlier, category, trials.grid)
                cell_log_probabilities = compute_log_softmax(
                    log_weights, trials.allowed(trial_index)
                )
                log_probabilities[example_index] = cell_log_probabilities[trials.cells[trial_index]]
                continue
            points = np.vstack([build_quadrature_points(trials.space), trials.stimuli[trial_index]])
            log_weights = self.log_weights(earlier, category, points)
            log_probabilities[example_index] = estimate_quadrature_log_density(
                trials.space, log_weights
            )
        return log_probabilities

    def pooled_log_probabilities(self, people: tuple[ParticipantTrials, ...]) -> np.ndarray:
        """Concatenate `log_probabilities` over `people`. Override it to share computation.

        Parameters
        ----------
        people : tuple of ParticipantTrials
            Each participant's trials.

        Returns
        -------
        ndarray of shape (examples of all participants,)
        """
        return np.hstack([self.log_probabilities(trials) for trials in people])

    def draw(self, trials: ParticipantTrials, index: int, rng: np.random.Generator) -> np.ndarray:
        """Sample one example for trial `index`, before lapses.

        Parameters
        ----------
        trials : ParticipantTrials
            One participant's trials. Only those before `index` are used.
        index : int
            The index of a trial on which an example is requested.
        rng : numpy.random.Generator
            The source of random numbers.

        Returns
        -------
        ndarray of shape (features,)
            In the user's units.
        """
        points, allowed_mask = build_candidate_examples(trials, index, rng)
        log_weights = self.log_weights(
            trials.subset(slice(index)), int(trials.asked[index]), points
        )
        probabilities = np.exp(compute_log_softmax(log_weights, allowed_mask))
        return points[rng.choice(len(points), p=probabilities)]


@dataclass(frozen=True)
class Model:
    """A model with a value for every setting. `make_model` builds one.

    Parameters
    ----------
    name : str
        The registered name.
    choices : ChoiceModel or None
        The part that predicts choices.
    examples : ExampleModel or None
        The part that predicts examples.
    rule : ResponseRule
        The determinism and lapse rates.
    fixed : frozenset of str
        The settings that the user gave, which are not fitted by default.

    Examples
    --------
    >>> Model("none", None, None, ResponseRule()).with_values({"lapse": 0.2}).rule
    ResponseRule(lapse=0.2)
    """

    name: str
    choices: ChoiceModel | None
    examples: ExampleModel | None
    rule: ResponseRule
    fixed: frozenset[str] = frozenset()

    @property
    def parts(self) -> dict[str, Fittable]:
        """Those of `choices`, `examples` and `rule` that are not None, by field name."""
        parts = {"choices": self.choices, "examples": self.examples, "rule": self.rule}
        return {role: part for role, part in parts.items() if part is not None}

    def describe(self) -> str:
        """Return the description of the model that a run's spec and report show."""
        parts = [part for role, part in self.parts.items() if role != "rule"]
        return " ".join(dict.fromkeys(part.describe() for part in parts))

    def list_user_parts(self) -> list[Any]:
        """Return the parts, learners and generators whose classes are defined outside cogsim."""
        components = (
            component for part in self.parts.values() for component in part.list_components()
        )
        return [component for component in components if not is_builtin(type(component))]

    def resolve_setting_name(self, name: str) -> str:
        """Return the name in `values` of a setting that may be spelled as "generator.size"."""
        return self.examples.list_aliases().get(name, name) if self.examples else name

    def values(self) -> dict[str, Any]:
        """Return every setting and lesion severity, by name."""
        return {
            name: value for part in self.parts.values() for name, value in part.values().items()
        }

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with each of `values` applied to every part that has that setting."""
        updated_parts: dict[str, Any] = {}
        unused_names = set(values)
        for role, part in self.parts.items():
            # The generator determines which settings exist, and settings determine which lesions.
            stages = (
                {"generator"} & values.keys(),
                values.keys() - LESIONS.keys() - {"generator"},
                values.keys() & LESIONS.keys(),
            )
            for names in filter(None, stages):
                canonical_names = {name: name for name in part.values()} | part.list_aliases()
                if part_values := {
                    canonical_names[name]: values[name]
                    for name in values
                    if name in names & canonical_names.keys()
                }:
                    part = updated_parts[role] = part.with_values(part_values)
                    unused_names -= names & canonical_names.keys()
        if unused_names:
            raise build_unknown_name_error(
                f"setting of model {self.name!r}:", min(unused_names), self.values()
            )
        return replace(self, **updated_parts)

    def default_free(self) -> dict[str, Bounds]:
        """Return the bounds of the settings that are fitted by default, by name."""
        free = {
            name: bounds
            for part in self.parts.values()
            for name, bounds in part.default_free().items()
        }
        unused_names = {"determinism"} if self.choices is None else set()
        if self.choices is not None and self.examples is not None:
            free["example_lapse"] = free["lapse"]
        return {
            name: bounds for name, bounds in free.items() if name not in self.fixed | unused_names
        }

    def suited_to(self, people: Iterable[ParticipantTrials]) -> Self:
        """Return a copy with only the parts that the trials of `people` need.

        Raise `CogsimError` if a needed part is None.
        """
        people = list(people)
        required_parts: dict[str, Any] = {}
        for role in ("choices", "examples"):
            first_participant = find_first_participant(people, role)
            if first_participant is not None and getattr(self, role) is None:
                raise CogsimError(
                    f"model {self.name!r} does not predict {role}, which participant "
                    f"{first_participant.participant!r} made. Every learner does, such as the "
                    "default models"
                )
            required_parts[role] = None if first_participant is None else getattr(self, role)
        return replace(self, **required_parts)

    def evidence(self, trials: ParticipantTrials) -> np.ndarray:
        """Return the evidence for `trials.choices`, of shape (choices, categories)."""
        assert self.choices is not None
        shape = len(trials), len(trials.categories)
        return self._validate_predictions(
            "evidence", self.choices.evidence(trials), shape, trials.choices
        )

    def example_log_probabilities(self, *people: ParticipantTrials) -> np.ndarray:
        """Return the log probabilities of the examples of `people`, in order, before lapses."""
        assert self.examples is not None
        log_probabilities = self.examples.pooled_log_probabilities(people)
        shape = (sum(len(trials.examples) for trials in people),)
        return self._validate_predictions(
            "log probabilities", log_probabilities, shape, slice(None)
        )

    def _validate_predictions(
        self,
        quantity_name: str,
        predictions: Any,
        expected_shape: tuple[int, ...],
        scored_rows: Any,
    ) -> np.ndarray:
        """Return `predictions[scored_rows]`. Raise `CogsimError` for a wrong shape or a NaN."""
        if np.shape(predictions) != expected_shape:
            raise CogsimError(
                f"model {self.name!r} gave {quantity_name} of shape {np.shape(predictions)}, not "
                f"{expected_shape}"
            )
        scored_predictions = np.asarray(predictions, float)[scored_rows]
        if np.isnan(scored_predictions).any():
            raise CogsimError(
                f"model {self.name!r} gave NaN as {quantity_name}, with {self.values()}"
            )
        return scored_predictions

    def log_likelihoods(self, trials: ParticipantTrials) -> np.ndarray:
        """Return the log likelihood of each trial in `trials.scored`, in nats."""
        self.suited_to([trials])
        log_likelihoods = np.zeros(len(trials))
        if len(rows := trials.choices):
            probabilities = self.rule.compute_choice_probabilities(self.evidence(trials))
            log_likelihoods[rows] = np.log(
                probabilities[np.arange(len(rows)), trials.response[rows]]
            )
        if len(rows := trials.examples):
            log_probabilities = self.example_log_probabilities(trials)
            log_likelihoods[rows] = apply_lapse_mixture(
                log_probabilities,
                compute_chance_log_probabilities(trials)[rows],
                self.rule.example_lapse or self.rule.lapse,
            )
        return log_likelihoods[trials.scored]

    def draw(self, trials: ParticipantTrials, index: int, rng: np.random.Generator) -> np.ndarray:
        """Sample one example of shape (features,) for trial `index`, including lapses."""
        assert self.examples is not None
        if rng.random() < (self.rule.example_lapse or self.rule.lapse):
            points, allowed_mask = build_candidate_examples(trials, index, rng)
            return rng.choice(points[allowed_mask])
        return self.examples.draw(trials, index, rng)

    def simulate(self, trials: ParticipantTrials, rng: np.random.Generator) -> ParticipantTrials:
        """Return `trials` with its responses and examples replaced by samples from the model."""
        self.suited_to([trials])
        for index in trials.examples:
            stimuli = trials.stimuli.copy()
            stimuli[index] = self.draw(trials, index, rng)
            trials = replace(trials, stimuli=stimuli)
        if len(rows := trials.choices):
            uniform_samples = rng.random((len(rows), 1))
            # Evidence may depend on earlier responses, so iterate to a fixed point. Each pass
            # finalises at least one more response.
            for _ in rows:
                probabilities = self.rule.compute_choice_probabilities(self.evidence(trials))
                response = trials.response.copy()
                thresholds = probabilities.cumsum(axis=1)[:, :-1]
                response[rows] = (thresholds < uniform_samples).sum(axis=1)
                if np.array_equal(response, trials.response):
                    break
                trials = replace(trials, response=response)
        return trials
