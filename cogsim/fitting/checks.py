"""Validation that a model predicts each trial from earlier trials only."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogsim.core.errors import CogsimError, add_error_context
from cogsim.fitting.models import Model
from cogsim.fitting.trials import BLANK, ParticipantTrials, find_first_participant

CHECKED_TRIAL_COUNT = 4
"""The number of choice trials, and of example trials, that are checked."""


def validate_no_lookahead(model: Model, participants: Sequence[ParticipantTrials]) -> None:
    """Raise `CogsimError` if a prediction depends on its trial's outcome or on later trials.

    Only the first of `participants` with choices, and the first with examples, are checked.
    `cogsim.fit` calls this for user models.
    """
    for response_kind in ("choices", "examples"):
        trials = find_first_participant(participants, response_kind)
        if trials is None:
            continue
        trial_indices = getattr(trials, response_kind)
        with add_error_context(f"model {model.name!r}"):
            full_predictions = _predict_responses(model, trials, response_kind)
            positions = np.linspace(0, len(trial_indices) - 1, CHECKED_TRIAL_COUNT).astype(int)
            for position in np.unique(positions):
                prefix = _perturb_last_outcome(trials.subset(slice(trial_indices[position] + 1)))
                prediction = _predict_responses(model, prefix, response_kind)[-1]
                if not np.allclose(prediction, full_predictions[position], atol=1e-6):
                    raise CogsimError(
                        f"its prediction of trial {trial_indices[position] + 1} changes with that "
                        "trial's outcome, with later trials, or from one call to the next. It may "
                        "use only the earlier trials, and a fixed seed"
                    )


def _predict_responses(model: Model, trials: ParticipantTrials, response_kind: str) -> np.ndarray:
    """Return choice probabilities or example log probabilities, according to `response_kind`."""
    if response_kind == "choices":
        return model.rule.compute_choice_probabilities(model.evidence(trials))
    return model.example_log_probabilities(trials)


def _perturb_last_outcome(trials: ParticipantTrials) -> ParticipantTrials:
    """Return `trials` with the last response and feedback changed, unless they are blank."""
    outcomes = {"feedback": trials.feedback.copy(), "response": trials.response.copy()}
    for category_indices in outcomes.values():
        if category_indices[-1] != BLANK:
            category_indices[-1] = (category_indices[-1] + 1) % len(trials.categories)
    return replace(trials, feedback=outcomes["feedback"], response=outcomes["response"])
