"""The stopping rules of cascade-correlation."""

from itertools import pairwise

from cogsim.learner.cascade.state import CascadeTrainer

CESSATION_PHASES = 3
CESSATION_CHANGE = 0.01


def get_stop_reason(cascade: CascadeTrainer) -> str | None:
    """Return the reason to stop after the latest output phase, or None to continue."""
    settings, stages = cascade.settings, cascade.stages
    if stages[-1].criterion_met and settings.stop != "never":
        return "victory"
    if settings.stop == "cessation" and len(stages) > CESSATION_PHASES:
        errors = [stage.final_error for stage in stages[-CESSATION_PHASES - 1 :]]
        if all(abs(new - old) < CESSATION_CHANGE * old for old, new in pairwise(errors)):
            return "cessation"
    if cascade.completed_epochs == settings.max_output_epochs:
        return "epoch limit"
    if len(stages) > settings.max_recruits:
        return "recruit limit"
    return None


def train_cascade_until_stopped(cascade: CascadeTrainer) -> str:
    """Alternate output and candidate phases, and return the reason for stopping."""
    cascade.run_output_phase()
    while (reason := get_stop_reason(cascade)) is None:
        cascade.recruit_best_candidate()
        cascade.run_output_phase()
    return reason
