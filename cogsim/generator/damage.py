"""The lesions that have been applied to a generator. They are separate from its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import sqrt
from typing import Self

LESIONS_BY_REMOVED_SETTING = {
    "noise_loss": "proposal-noise",
    "step_loss": "fewer-steps",
    "gate_lapses": "gate-lapses",
    "beta_loss": "weaker-beta",
    "gradient_loss": "gradient-cut",
    "gradient_noise": "gradient-noise",
    "neuron_loss": "neuron-loss",
    "sector_loss": "sector-loss",
    "synaptic_noise": "synaptic-noise",
    "membrane_noise": "membrane-noise",
    "input_loss": "weaker-input",
}
"""Rejected settings that would also damage the sham condition, and the lesion to use for each."""


@dataclass(frozen=True)
class Damage:
    """The severity of each lesion, by name. `damage["gate-lapses"]` is 0 if there is none."""

    severities: Mapping[str, float] = field(default_factory=dict)
    seeds: Mapping[str, int] = field(default_factory=dict)
    """The seed of each stochastic lesion."""

    def __getitem__(self, lesion_name: str) -> float:
        return self.severities.get(lesion_name, 0.0)

    def get_seed(self, lesion_name: str) -> int:
        return self.seeds.get(lesion_name, 0)

    def with_lesion(
        self, lesion_name: str, severity: float, seed: int | None = None, *, is_noise: bool = False
    ) -> Self:
        """Return a copy with one more lesion.

        A repeated lesion removes the fraction `severity` of what the first left intact, and retains
        the first seed. With `is_noise`, severities are sds, and the fraction applies to the
        variance.
        """
        if not severity:
            return self
        previous_severity = self[lesion_name]
        if is_noise:
            combined_severity = sqrt(
                previous_severity**2 + severity**2 * (1 - previous_severity**2)
            )
        else:
            combined_severity = previous_severity + severity * (1 - previous_severity)
        seeds = self.seeds if seed is None else {lesion_name: seed, **self.seeds}
        return type(self)({**self.severities, lesion_name: min(combined_severity, 1.0)}, seeds)
