"""Correlated-features protocol: sensitivity to a feature correlation, by depth of learning."""

import numpy as np
from pydantic import Field

from cogsim.experiment.longitudinal import Epochs, LongitudinalSettings, grow_subject, longitudinal
from cogsim.experiment.protocol import Case, Tables
from cogsim.learner.interface import BaseSubject
from cogsim.learner.probes import probe
from cogsim.tasks.children.correlated_features import TEST_ANIMALS, encode_animals
from cogsim.tasks.children.encoding import compute_looking_time


class CorrelatedFeaturesSettings(LongitudinalSettings):
    """The `[protocol]` table of the correlated-features study."""

    epochs: Epochs = (1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 35, 40, 50, 60, 70, 100, 150, 200)
    """The output epochs at which each subject is tested."""
    younger_threshold: float = Field(0.6, gt=0)
    """The score threshold of a younger twin, which learns less from the same animals."""


def _compute_looking_times(subject: BaseSubject, epochs: tuple[int, ...]) -> dict[str, np.ndarray]:
    stimuli = {kind: encode_animals(names) for kind, names in TEST_ANIMALS.items()}
    errors = {
        kind: compute_looking_time(X, probe(subject, X, epochs)) for kind, X in stimuli.items()
    }
    return errors | {
        "gap": errors["uncorrelated"] - errors["correlated"],
        "novelty": errors["novel"] - errors["correlated"],
    }


def _evaluate_subject(case: Case[CorrelatedFeaturesSettings], subject: BaseSubject) -> Tables:
    twin = grow_subject(case, score_threshold=case.settings.younger_threshold)
    older, younger = (
        _compute_looking_times(trained_subject, (trained_subject.output_epochs,))
        for trained_subject in (subject, twin)
    )
    return {
        "subjects": {
            **older,
            **{f"younger_{name}": younger[name] for name in ("gap", "novelty")},
            "younger_recruits": twin.network.n_hidden,
        },
        "scores": {
            "epoch": case.settings.epochs,
            **_compute_looking_times(subject, case.settings.epochs),
        },
    }


PROTOCOL = longitudinal(
    _evaluate_subject,
    settings=CorrelatedFeaturesSettings,
    twin_settings=("score_threshold",),
    tasks=("correlated-features", "uncorrelated-features"),
    columns={
        **{
            kind: f"Summed squared error an animal, on {' and '.join(names)}."
            for kind, names in TEST_ANIMALS.items()
        },
        "gap": "uncorrelated less correlated.",
        "novelty": "novel less correlated.",
        "younger_gap": "gap, in a twin that learnt only to the younger threshold.",
        "younger_novelty": "novelty, in that twin.",
        "younger_recruits": "That twin's hidden units.",
    },
)
