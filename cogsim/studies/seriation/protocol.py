"""Seriation protocol: Piaget's four stages, in a subject that consists of two networks."""

from typing import Any

import numpy as np
from pydantic import Field

from cogsim.experiment.longitudinal import Epochs, LongitudinalSettings, longitudinal
from cogsim.experiment.protocol import Case, Tables
from cogsim.learner.growth import grow
from cogsim.learner.interface import BaseSubject
from cogsim.learner.probes import MAX_EPOCH, probe
from cogsim.studies.seriation.constants import YOUNG_EPOCH
from cogsim.tasks.children import seriation


class SeriationSettings(LongitudinalSettings):
    """The `[protocol]` table of the seriation study."""

    epochs: Epochs = (1, 2, 3, 5, 7, 10, 12, 15, 20, 25, 30, 40, 50, 70, 100, 200, 500, 1000)
    """The output epochs, of each network, at which a subject is tested."""
    finer_step: float = Field(0.25, gt=0, le=1)
    """The difference in size between a twin's sticks. The subject's own is 1."""


def _grow_network_pair(
    case: Case[SeriationSettings], size_step: float = 1.0, **learner_overrides: Any
) -> tuple[BaseSubject, ...]:
    settings = {
        **case.learner,
        **learner_overrides,
        "environment": case.task.exposure(case.growth_seed()),
    }
    return tuple(
        grow(task, case.growth_seed(name), **settings)
        for name, task in zip(
            ("which", "where"), seriation.split_into_module_tasks(case.task, size_step), strict=True
        )
    )


def _classify_seriation_stages(
    networks: tuple[BaseSubject, ...], epochs: tuple[int, ...]
) -> np.ndarray:
    """Return the stage, 1 to 4, of each sort, with shape (epochs, arrays)."""
    moves = (probe(network, network.task.inputs, epochs).argmax(axis=-1) for network in networks)
    return seriation.classify_sorting_stages(*moves)


def _evaluate_subject(case: Case[SeriationSettings], networks: tuple[BaseSubject, ...]) -> Tables:
    epochs = case.settings.epochs
    stages = _classify_seriation_stages(networks, (*epochs, YOUNG_EPOCH, MAX_EPOCH))
    stage_fractions = {f"stage_{stage}": (stages == stage).mean(axis=1) for stage in (1, 2, 3, 4)}
    young_sorted, final_sorted = (stages[-2:] >= 3).mean(axis=1)
    finer_stages = _classify_seriation_stages(
        _grow_network_pair(case, case.settings.finer_step, max_output_epochs=YOUNG_EPOCH),
        (YOUNG_EPOCH,),
    )
    recruit_effect = np.nan
    if "recruiting" in case.kind.capabilities:
        unrecruited_stages = _classify_seriation_stages(
            _grow_network_pair(case, max_recruits=0), (MAX_EPOCH,)
        )
        recruit_effect = final_sorted - (unrecruited_stages >= 3).mean()
    return {
        "subjects": {
            **{name: fractions[-1] for name, fractions in stage_fractions.items()},
            "sorted": final_sorted,
            "step_effect": young_sorted - (finer_stages >= 3).mean(),
            "recruit_effect": recruit_effect,
        },
        "scores": {
            "epoch": epochs,
            **{name: fractions[:-2] for name, fractions in stage_fractions.items()},
        },
    }


PROTOCOL = longitudinal(
    _evaluate_subject,
    settings=SeriationSettings,
    twin_settings=("max_output_epochs",),
    subject=_grow_network_pair,
    tasks=("seriation", "seriation-uniform"),
    columns={
        "stage_1": "The share of the 719 arrays left unsorted, with little order.",
        "stage_2": "The share left unsorted, with two or more pairs of neighbours in order.",
        "stage_3": "The share sorted with some wrong moves.",
        "stage_4": "The share sorted with no wrong move.",
        "sorted": "The share that the grown subject sorts.",
        "step_effect": (
            f"The share sorted at epoch {YOUNG_EPOCH}, less a twin's with the finer step."
        ),
        "recruit_effect": "sorted, less that of a twin that may not recruit. Missing if "
        "the learner never does.",
    },
)
