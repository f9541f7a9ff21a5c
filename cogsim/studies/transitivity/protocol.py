"""Transitivity protocol: inference to untrained pairs, and the distance and anchor effects."""

import numpy as np
from pydantic import Field

from cogsim.experiment.longitudinal import Epochs, LongitudinalSettings, grow_subject, longitudinal
from cogsim.experiment.protocol import Case, Tables
from cogsim.learner.interface import BaseSubject
from cogsim.learner.probes import probe
from cogsim.tasks.children import transitivity


class TransitivitySettings(LongitudinalSettings):
    """The `[protocol]` table of the transitivity study."""

    epochs: Epochs = (*range(1, 11), 12, 15, 20, 30, 50, 100, 200)
    """The output epochs at which each subject is tested."""
    deeper_threshold: float = Field(0.2, gt=0)
    """The score threshold of a twin that learns more deeply."""


def _evaluate_subject(case: Case[TransitivitySettings], subject: BaseSubject) -> Tables:
    def diagnose_subject(subject: BaseSubject, epochs: tuple[int, ...]) -> dict[str, np.ndarray]:
        outputs = probe(subject, transitivity.PAIRS, epochs)
        return transitivity.score_pair_evidence(subject.network.coding.evidence(outputs))

    twin = grow_subject(case, score_threshold=case.settings.deeper_threshold)
    final_scores, twin_scores = (
        diagnose_subject(trained_subject, (trained_subject.output_epochs,))
        for trained_subject in (subject, twin)
    )
    return {
        "subjects": final_scores
        | {f"deeper_{name}": twin_scores[name] for name in ("distance", "anchor")},
        "scores": {
            "epoch": case.settings.epochs,
            **diagnose_subject(subject, case.settings.epochs),
        },
    }


PROTOCOL = longitudinal(
    _evaluate_subject,
    settings=TransitivitySettings,
    twin_settings=("score_threshold",),
    tasks=("transitivity", "transitivity-ring"),
    columns={
        "trained": "The share correct of pairs of neighbours.",
        "untrained": "The share correct of pairs 2 to 4 steps apart, which neither task teaches.",
        "distance": "The margin at 3 steps apart less that at 1, among the inner sticks.",
        "anchor": "The margin with an end stick less that without, matched at 1 to 3 steps.",
        "deeper_distance": "distance, in a twin that learnt to the deeper threshold.",
        "deeper_anchor": "anchor, in that twin.",
    },
)
