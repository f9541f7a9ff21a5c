"""Spiking protocol: generate with a spiking circuit, compare it with MALA, and lesion it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import Field

from cogsim.core.errors import CogsimError
from cogsim.core.settings import Settings
from cogsim.experiment import battery
from cogsim.experiment.distances import (
    compute_bin_fractions,
    compute_target_bin_fractions,
    compute_total_variation,
)
from cogsim.experiment.protocol import Case, Protocol, Tables
from cogsim.generator.mala import Mala
from cogsim.generator.sampler import Sampler
from cogsim.generator.spiking.sampler import SpikingLangevin
from cogsim.learner.model import LearntModel
from cogsim.lesions import lesion
from cogsim.subjects.two_module import TwoModuleState

RASTER_SECONDS, RASTER_LOSS_SEVERITY = 0.5, 0.5


class SpikingStudySettings(Settings):
    """The `[protocol]` table of the spiking study."""

    examples: int = Field(20_000, ge=1, le=1_000_000)
    """Of the task's first category, from each generator."""
    bins: int = Field(20, ge=2, le=100)
    """Along each input."""
    path: float = Field(10.0, ge=RASTER_SECONDS, le=1000)
    """Simulated seconds in the path that the report pictures."""


def _require_spiking_generator(generator: Sampler) -> SpikingLangevin:
    """Return `generator`, or raise `CogsimError` if it has no neurons to record."""
    if not isinstance(generator, SpikingLangevin):
        raise CogsimError(
            f"[generator]: this study records neurons, and {type(generator).__name__} has none; "
            'set name = "spiking"'
        )
    return generator


@dataclass(frozen=True, eq=False)
class ActivityRecordingState(TwoModuleState):
    """A subject state that records neural activity during the trials that the battery scores."""

    reference_histograms: list[np.ndarray]
    """For each category, the normalised histograms of MALA's examples."""
    bin_count: int
    activity: dict[str, Any] = field(default_factory=dict)

    def generate_trials(self, trial_count: int, step_count: int, seed: int) -> np.ndarray:
        recording = _require_spiking_generator(self.generator).record_trials(
            self.network, trial_count, step_count, seed
        )
        paths = recording.x.reshape(-1, trial_count, *recording.x.shape[1:])
        cv, alive = recording.cv, recording.alive
        histograms = [
            compute_bin_fractions(
                category_paths[:, step_count // 2 :], self.network.space, self.bin_count
            )
            for category_paths in paths
        ]
        self.activity.update(
            neurons=alive.sum(),
            rate=recording.rates[:, alive].mean() if alive.any() else np.nan,
            cv=np.nanmean(cv) if np.isfinite(cv).any() else np.nan,
            spikes_per_step=recording.spikes_per_step,
            distance=np.mean(
                list(
                    map(compute_total_variation, histograms, self.reference_histograms, strict=True)
                )
            ),
        )
        return paths


def simulate_case(case: Case[SpikingStudySettings]) -> Tables:
    kind, conditions = case.two_module, battery.conditions(case)
    subject = kind.subject(case.task, case.growth_seed())
    record, intact = kind.build_learning_record(subject), kind.build_state(subject.network)
    network, bin_count = intact.network, case.settings.bins
    mala = Mala.like(intact.generator)
    reference_histograms = [
        compute_bin_fractions(
            _sample_category_examples(case, mala, network, index), network.space, bin_count
        )
        for index in range(len(network.categories))
    ]
    lesioned = [condition.apply(intact, case) for condition in conditions]
    states = [
        ActivityRecordingState(state.network, state.subject_type, reference_histograms, bin_count)
        for state in lesioned
    ]
    scores, chance = battery.score_with_chance(case, battery.examine(case, intact), states)
    keys = battery.condition_columns(conditions)
    return {
        "subjects": battery.subject_row(record),
        "scores": {"stage": len(record.stages) - 1, **keys, **scores},
        "chance": chance,
        "activity": keys
        | {name: [state.activity[name] for state in states] for name in states[0].activity},
        "sampling": _score_sampling_fidelity(case, intact, reference_histograms[0]),
    }


def _sample_category_examples(
    case: Case[SpikingStudySettings], generator: Sampler, network: LearntModel, category_index: int
) -> np.ndarray:
    target_code = network.coding.vectors[category_index]
    return generator.examples(
        network, target_code, case.settings.examples, case.seed("examples", category_index)
    )


def _score_sampling_fidelity(
    case: Case[SpikingStudySettings], intact: TwoModuleState, mala_histogram: np.ndarray
) -> dict[str, float]:
    """Compare the intact circuit's stationary examples with MALA's and with quadrature."""
    network, circuit = intact.network, intact.generator
    space, bin_count = network.space, case.settings.bins
    examples = _sample_category_examples(case, circuit, network, 0)
    spiking_histogram = compute_bin_fractions(examples, space, bin_count)
    exact_histogram = np.full(mala_histogram.shape, np.nan)
    has_flat_prior = network.prior is None or circuit.prior == "flat"
    if (
        has_flat_prior
        and len(space) == 2
        and circuit.region(space).is_unconstrained
        and not space.discrete_mask.any()
    ):
        code = network.coding.vectors[0]
        exact_histogram = compute_target_bin_fractions(network, code, circuit.beta, bin_count)
    return {
        "in_category": np.mean(network.evidence(examples).argmax(axis=1) == 0),
        "spiking_to_exact": compute_total_variation(spiking_histogram, exact_histogram),
        "spiking_to_mala": compute_total_variation(spiking_histogram, mala_histogram),
        "mala_to_exact": compute_total_variation(mala_histogram, exact_histogram),
    }


def build_picture_arrays(case: Case[SpikingStudySettings]) -> dict[str, np.ndarray]:
    kind = case.two_module
    intact = kind.build_state(kind.subject(case.task, case.growth_seed()).network)
    # Simulation is slow, and the figure needs only each lesion's highest severity below 1.
    severe_conditions = [
        battery.Condition(listed_lesion, max(severities, key=lambda severity: severity % 1))
        for listed_lesion, severities in case.lesions
    ]
    conditions = [battery.Condition(), *severe_conditions]
    states = [condition.apply(intact, case) for condition in conditions]
    columns = battery.condition_columns(conditions)
    arrays = battery.snapshot(battery.examine(case, intact), states) | {
        "conditions": np.array(columns["lesion"]),
        "severities": np.array(columns["severity"]),
        "raster_seconds": np.array(RASTER_SECONDS),
    }
    intact_circuit = _require_spiking_generator(intact.generator)
    halved_circuit = lesion(
        intact_circuit, "neuron-loss", RASTER_LOSS_SEVERITY, seed=case.seed("lesion")
    )
    for name, circuit in (("intact", intact_circuit), ("halved", halved_circuit)):
        category, seed = case.task.categories[0], case.seed("raster")
        recording = circuit.record(intact.network, category, case.settings.path, seed=seed)
        raster_mask = recording.spike_times > recording.times[-1] - RASTER_SECONDS
        arrays |= {
            "times": recording.times,
            f"{name}_path": recording.x[0],
            f"{name}_alive": recording.alive,
            f"{name}_spike_times": recording.spike_times[raster_mask],
            f"{name}_spike_neurons": recording.spike_neurons[raster_mask],
            f"{name}_intervals": recording.intervals.astype(np.float32),
            f"{name}_rates": recording.rates[0],
            f"{name}_cv": recording.cv[0],
        }
    return arrays


def validate_case(case: Case[SpikingStudySettings]) -> None:
    case.require("separate generator")
    _require_spiking_generator(case.generator)
    if not any(measure.ability == "imagining" for measure in case.measures):
        raise CogsimError("measures: this study needs a measure of imagining; add validity")
    battery.check(case)


COLUMNS = {
    "neurons": "Living neurons in the circuit.",
    "rate": "The living neurons' mean firing rate during the trials, in Hz.",
    "cv": "The mean, over neurons and trials, of the coefficient of variation of their intervals.",
    "spikes_per_step": "The circuit's spikes in a time step. It cannot exceed 1.",
    "distance": "Total variation from the second halves of the trials to MALA's examples.",
    "in_category": "The share of the settled circuit's examples that the network itself accepts.",
    "spiking_to_exact": "Total variation from the settled circuit's examples to quadrature.",
    "spiking_to_mala": "Total variation from the settled circuit's examples to MALA's.",
    "mala_to_exact": "Total variation from as many of MALA's examples to quadrature.",
}

PROTOCOL = Protocol(
    simulate_case,
    SpikingStudySettings,
    picture=build_picture_arrays,
    check=validate_case,
    columns=COLUMNS,
    portable=False,
)
