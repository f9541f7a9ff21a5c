"""Probability-learning protocol: probability matching, with and without learning cessation."""

import numpy as np

from cogsim.experiment.longitudinal import Epochs, LongitudinalSettings, grow_subject, longitudinal
from cogsim.experiment.protocol import Case, Tables
from cogsim.learner.interface import BaseSubject
from cogsim.learner.probes import probe
from cogsim.tasks.children.probability_learning import (
    EVENTS,
    PROBABILITIES,
    compute_observed_frequencies,
    score_probability_estimates,
)


class ProbabilityLearningSettings(LongitudinalSettings):
    """The `[protocol]` table of the probability-learning study."""

    epochs: Epochs = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500)
    """The output epochs at which each subject is tested."""


def _evaluate_subject(case: Case[ProbabilityLearningSettings], subject: BaseSubject) -> Tables:
    epochs, estimates = case.settings.epochs, subject.network(EVENTS)[:, 0]
    observed_frequencies = compute_observed_frequencies(
        np.asarray(case.task.exposure(case.growth_seed()))
    )
    unceasing_network = grow_subject(case, stop="never").network
    return {
        "subjects": {
            "ceased": subject.ending == "cessation",
            **score_probability_estimates(estimates),
            "frequency_error": score_probability_estimates(observed_frequencies)["error"],
            "unceasing_error": score_probability_estimates(unceasing_network(EVENTS)[:, 0])[
                "error"
            ],
            "unceasing_units": unceasing_network.n_hidden,
        },
        "scores": {
            "epoch": epochs,
            **score_probability_estimates(probe(subject, EVENTS, epochs)[..., 0]),
        },
        "events": {
            "event": EVENTS[:, 0].astype(int),
            "probability": PROBABILITIES,
            "frequency": observed_frequencies,
            "estimate": estimates,
        },
    }


PROTOCOL = longitudinal(
    _evaluate_subject,
    settings=ProbabilityLearningSettings,
    twin_settings=("stop",),
    tasks=("probability-learning", "probability-learning-shuffled"),
    columns={
        "ceased": "Whether growth ended by cessation.",
        "r": "The correlation of the subject's ten outputs with the probabilities.",
        "error": "Their mean absolute difference.",
        "frequency_error": "error, for the frequencies that the subject saw.",
        "unceasing_error": "error, in a twin that grows to the limit of recruits.",
        "unceasing_units": "That twin's hidden units.",
        "event": "The input, from 1 to 10.",
        "probability": "The event's true probability.",
        "frequency": "The share of occasions on which the subject saw it happen.",
        "estimate": "The grown subject's output.",
    },
)
