"""The candidate models of a fit, with their free settings and bounds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import asinh, exp, log, sinh
from typing import Any, NamedTuple, Self

import numpy as np

from cogsim.core.errors import CogsimError, add_error_context, build_unknown_name_error
from cogsim.core.settings import Bounds
from cogsim.fitting.models import Model
from cogsim.fitting.registry import make_model
from cogsim.fitting.settings import GENERATOR_PREFIX, ResponseRule
from cogsim.fitting.trials import ParticipantTrials
from cogsim.generator.registry import GENERATORS
from cogsim.generator.short_chain import ShortChain
from cogsim.lesions import LESIONS
from cogsim.tables.keywords import format_keyword

ModelSelection = str | Sequence[str | Model] | Mapping[str, str | Model | Mapping[str, Any]]
"""Names or models, or else a dict from a label to a name, a model, or {"name": ..., **settings}."""

LOG_SCALE_RATIO = 20
"""Positive bounds that span this factor or more are searched on a log scale."""
_OPTIONAL_BOUNDS = {
    "beta": ShortChain.default_fit_bounds["beta"],
    "example_lapse": ResponseRule.free["lapse"],
}
"""The default bounds of settings that only some models free by default."""


class FreeParameter(NamedTuple):
    """A free setting, bounded by `low` and `high`.

    `default_bounds` is the intersection of its default bounds with these, if these are wider. The
    search also starts there, and an asinh scale expands that interval within a range that includes
    0. For a lesion it is (0, 0).
    """

    name: str
    low: float
    high: float
    is_integer: bool = False
    default_bounds: Bounds | None = None

    @property
    def is_logarithmic(self) -> bool:
        """Whether it is searched on a log scale."""
        return self.low > 0 and self.high >= LOG_SCALE_RATIO * self.low

    @property
    def linear_width(self) -> float:
        """On an asinh scale, the distance from 0 within which it is about linear. Otherwise 0."""
        if self.default_bounds is None or self.low > 0 or self.is_integer:
            return 0.0
        low, high = self.default_bounds
        if FreeParameter(self.name, low, high).is_logarithmic:
            return low
        return high - low if self.high - self.low >= LOG_SCALE_RATIO * (high - low) else 0.0

    def convert_to_value(self, position: float) -> float:
        """Return the value at `position`, which runs from 0 at `low` to 1 at `high`."""
        # Extend each bound by 0.5, so that rounding gives every integer an equal interval.
        low, high = (self.low - 0.5, self.high + 0.5) if self.is_integer else (self.low, self.high)
        if self.is_logarithmic and 0 < position < 1:
            value = exp(log(low) + position * log(high / low))
        elif (width := self.linear_width) and 0 < position < 1:
            value = width * sinh(
                (1 - position) * asinh(low / width) + position * asinh(high / width)
            )
        else:
            value = (1 - position) * low + position * high
        value = min(max(value, self.low), self.high)
        return round(value) if self.is_integer else float(value)

    def convert_to_position(self, value: float) -> float:
        """Return the position of `value`, from 0 at `low` to 1 at `high`."""
        value = min(max(value, self.low), self.high)
        if self.is_logarithmic:
            return log(value / self.low) / log(self.high / self.low)
        if width := self.linear_width:
            low, high = asinh(self.low / width), asinh(self.high / width)
            return (asinh(value / width) - low) / (high - low)
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class CandidateModel:
    """A model to be fitted. `model` holds the values of the settings that are not free."""

    model: Model
    free_parameters: tuple[FreeParameter, ...]

    @classmethod
    def from_bounds(cls, model: Model, bounds_by_name: Mapping[str, Any]) -> Self:
        return cls(
            model, tuple(build_free_parameter(model, *item) for item in bounds_by_name.items())
        )

    def drop_unused_parts(self, participants: Iterable[ParticipantTrials]) -> Self:
        """Return a copy without the parts, and their free settings, that `participants` omit."""
        model = self.model.suited_to(participants)
        effective_names = set(_list_effective_settings(model))
        has_example_lapse = model.rule.example_lapse or any(
            parameter.name == "example_lapse" for parameter in self.free_parameters
        )
        if model.choices is None and has_example_lapse:
            effective_names.remove("lapse")
        free_parameters = tuple(
            parameter for parameter in self.free_parameters if parameter.name in effective_names
        )
        return replace(self, model=model, free_parameters=free_parameters)


def build_candidates(
    models: ModelSelection,
    participants: Sequence[ParticipantTrials],
    free: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
) -> dict[str, CandidateModel]:
    """Validate `cogsim.fit`'s `models`, `free` and `fixed`, and return candidates by label."""
    models_by_label = {
        label: model.suited_to(participants)
        for label, model in _build_labeled_models(models).items()
    }
    # Apply the generator first, since it determines which other settings a model has.
    for fixed_settings in (_select_generator_entries(fixed, models_by_label), fixed):
        values_by_label = assign_settings_to_models("fixed", fixed_settings, models_by_label)
        for label, values in values_by_label.items():
            with add_error_context(f"model {label!r}"):
                model = models_by_label[label].with_values(values)
            models_by_label[label] = replace(model, fixed=model.fixed.union(values))
    bounds_by_label = assign_settings_to_models("free", free, models_by_label)
    candidates = {}
    for label, model in models_by_label.items():
        bounds = bounds_by_label.get(label, {})
        is_empty = free == {} or (label in bounds_by_label and not bounds)
        if not is_empty and bounds.keys() <= LESIONS.keys():
            bounds = model.default_free() | bounds
        with add_error_context(f"model {label!r}"):
            candidates[label] = CandidateModel.from_bounds(model, bounds)
    return candidates


def _select_generator_entries(fixed: Any, models: Mapping[str, Model]) -> dict[str, Any]:
    """Return the entries of `fixed` that name a generator, for all models or for one."""
    selected: dict[str, Any] = {}
    for key, value in fixed.items() if isinstance(fixed, Mapping) else ():
        if key in models and isinstance(value, Mapping):
            selected[key] = _select_generator_entries(value, {})
        elif key == "generator" and isinstance(value, str):
            selected[key] = value
    return selected


def build_free_parameter(model: Model, setting_name: str, bounds: Any) -> FreeParameter:
    """Validate `bounds` for a setting or lesion of `model`. With None, use its default bounds."""
    defaults = replace(model, fixed=frozenset()).default_free()
    default_bounds = (_OPTIONAL_BOUNDS | defaults).get(
        setting_name, (0, 1) if setting_name in LESIONS else None
    )
    if bounds is None:
        bounds = default_bounds
    try:
        low, high = map(float, bounds)
    except TypeError, ValueError:
        low = high = np.nan
    if isinstance(bounds, str) or not -np.inf < low < high < np.inf:
        raise CogsimError(
            f"{setting_name}: bounds must be finite with low < high, such as (0, 1), not {bounds!r}"
        )
    current_value = model.values()[setting_name]
    if isinstance(current_value, bool) or not isinstance(current_value, int | float | None):
        raise CogsimError(
            f"{setting_name}={current_value!r} is not a number, so it cannot be fitted. Give it "
            "a fixed value."
        )
    # An int field converts an integral float to an int, and rejects any other float.
    bound_values = [
        model.with_values({setting_name: end}).values()[setting_name] for end in (low, high)
    ]
    if (
        default_bounds is None
        and current_value
        and current_value > 0
        and high >= LOG_SCALE_RATIO**2 * current_value
    ):
        default_bounds = current_value / LOG_SCALE_RATIO, current_value * LOG_SCALE_RATIO
    # Starting at severity 0 makes a lesioned model fit at least as well as an intact one.
    if setting_name in LESIONS and low == 0:
        return FreeParameter(setting_name, low, high, default_bounds=(0, 0))
    overlap = default_bounds and (max(low, default_bounds[0]), min(high, default_bounds[1]))
    is_wider = overlap is not None and overlap[0] < overlap[1] and overlap != (low, high)
    return FreeParameter(
        setting_name, low, high, isinstance(bound_values[0], int), overlap if is_wider else None
    )


def assign_settings_to_models(
    argument_name: str, settings: Mapping[str, Any] | None, models: Mapping[str, Model]
) -> dict[str, dict[str, Any]]:
    """Return, by model label, the entries of `settings` that apply to each model.

    A key of `settings` is either a setting name, which applies to every model that has it, or a
    model label with a dict for that model. A model with no entry is omitted. `argument_name` names
    `settings` in error messages.
    """
    if not isinstance(settings, Mapping | None):
        raise CogsimError(f"{argument_name} must be a dict by setting name, not {settings!r:.60}")
    settings = settings or {}
    names_by_label = {label: _list_effective_settings(model) for label, model in models.items()}
    per_model_settings = {
        key: value
        for key, value in settings.items()
        if key in models and isinstance(value, Mapping)
    }
    settings_by_label: dict[str, dict[str, Any]] = {}
    common_settings = {
        key: value for key, value in settings.items() if key not in per_model_settings
    }
    for name, value in _flatten_generator_settings(common_settings).items():
        resolved_names = {
            label: model.resolve_setting_name(name) for label, model in models.items()
        }
        matching_labels = [
            label for label in models if resolved_names[label] in names_by_label[label]
        ]
        if not matching_labels:
            raise _build_unknown_setting_error(
                argument_name, "setting", name, chain(*names_by_label.values())
            )
        for label in matching_labels:
            settings_by_label.setdefault(label, {})[resolved_names[label]] = value
    for label, values in per_model_settings.items():
        settings_by_label.setdefault(label, {})
        for name, value in _flatten_generator_settings(values).items():
            resolved_name = models[label].resolve_setting_name(name)
            if resolved_name not in names_by_label[label]:
                raise _build_unknown_setting_error(
                    argument_name, f"setting of model {label!r}:", name, names_by_label[label]
                )
            settings_by_label[label][resolved_name] = value
    return settings_by_label


def _flatten_generator_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Convert {"generator": {"size": x}} to {"generator.size": x}."""
    flattened = dict(values)
    if isinstance(flattened.get("generator"), Mapping):
        flattened |= {
            GENERATOR_PREFIX + name: value for name, value in flattened.pop("generator").items()
        }
    return flattened


def _build_unknown_setting_error(
    argument_name: str, name_kind: str, name: str, valid_names: Iterable[str]
) -> CogsimError:
    """Build the error for a `name` outside `valid_names`, with any generator that it needs."""
    valid_names = list(dict.fromkeys(valid_names))
    role = f"a lesion of the {LESIONS[name].site}" if name in LESIONS else "a generator's setting"
    generator_name = _find_supporting_generator(name)
    if generator_name and "generator" in valid_names:
        remedy = format_keyword("fixed", {"generator": generator_name})
        cause = f"{name!r} is {role} that needs another generator; give {remedy}"
    elif generator_name:
        cause = f"{name!r} is {role}, which needs a learner and trials with examples"
    elif name in LESIONS:
        choices = ", ".join(choice for choice in valid_names if choice in LESIONS) or "none"
        cause = f"{name!r} is {role} that does not apply to this model (choices: {choices})"
    else:
        cause = str(build_unknown_name_error(name_kind, name, valid_names))
    return CogsimError(f"{argument_name}: {cause}")


def _find_supporting_generator(name: str) -> str | None:
    """Return the first generator, starting with MALA, that has the lesion or setting `name`."""
    if name in LESIONS and LESIONS[name].site == "memory":
        return "mala"
    for generator_name, generator_type in ({"mala": GENERATORS["mala"]} | dict(GENERATORS)).items():
        names = {*generator_type.model_fields, *LESIONS.select_for_types(generator_type)}
        if name.removeprefix(GENERATOR_PREFIX) in names:
            return generator_name
    return None


def _list_effective_settings(model: Model) -> list[str]:
    """Return the names of the settings that can change a prediction of `model`."""
    unused_names = {"determinism"} if model.choices is None else set()
    unused_names |= {"example_lapse"} if model.examples is None else set()
    return [name for name in model.values() if name not in unused_names]


def _build_labeled_models(models: ModelSelection) -> dict[str, Model]:
    if isinstance(models, Mapping):
        models_by_label = {
            str(label): _resolve_model(entry, str(label)) for label, entry in models.items()
        }
    else:
        is_collection = isinstance(models, Iterable) and not isinstance(models, str)
        model_list = [
            _resolve_model(entry, "") for entry in (models if is_collection else [models])
        ]
        models_by_label = {model.name: model for model in model_list}
        if len(models_by_label) < len(model_list):
            names = [model.name for model in model_list]
            raise CogsimError(
                f"models: {max(names, key=names.count)!r} is listed twice; give a dict, with a "
                "label for each"
            )
    if "generator" in models_by_label:
        raise CogsimError("models: the label 'generator' is reserved; choose another")
    if not models_by_label:
        raise CogsimError("models is empty. Name at least one model.")
    return models_by_label


def _resolve_model(entry: Any, label: str) -> Model:
    if isinstance(entry, Model):
        return entry
    if isinstance(entry, Mapping):
        values = dict(entry)
        return make_model(values.pop("name", label), **values)
    return make_model(entry)
