"""Estimating the length of generation trials on a table, if the spec does not set it.

With many features or categories, a chain from the prior needs more than the default 50 steps. If
sham chains had not converged, a lesion that only slows them would appear to impair generation.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogsim.core.seeds import build_rng, derive_seed
from cogsim.experiment.battery import MAX_TRIAL_NUMBERS
from cogsim.experiment.case import Case

log = logging.getLogger("cogsim")

MAX_STEPS = 6400
CONVERGENCE_TOLERANCE = 0.01
"""Sham has converged if 4 times the steps gain at most this validity, plus one standard error."""
_MAX_CATEGORIES = 64


def estimate_steps_by_task(cases: Sequence[Case]) -> dict[str, int]:
    """Estimate the steps per trial for each table whose `steps` is not set, by task name.

    All cells of a task use the maximum over its cells, so that they are comparable.
    """
    pilot_cases = {
        (case.task_name, case.kind.name, repr(case.generator)): case
        for case in reversed(cases)
        if case.task.familiar
        and case.task.categories
        and "steps" not in case.trials.model_fields_set
        and case.has_two_modules
    }
    steps_by_task: dict[str, int] = {}
    for case in pilot_cases.values():
        steps_by_task[case.task_name] = max(
            steps_by_task.get(case.task_name, 0), _estimate_convergence_steps(case)
        )
    return dict(sorted(steps_by_task.items()))


def apply_trial_steps(case: Case, steps_by_task: dict[str, int]) -> Case:
    """Return `case` with its task's trial length from `steps_by_task`, if there is one."""
    if case.task_name not in steps_by_task:
        return case
    return replace(case, trials=case.trials.replace(steps=steps_by_task[case.task_name]))


def _estimate_convergence_steps(case: Case) -> int:
    """Double the step count until the first subject's sham validity converges.

    Validity is judged by the subject's own network.
    """
    task, trial_count = case.task, case.trials.count
    network = case.two_module.subject(task, case.growth_seed()).network
    category_order = build_rng(case.seed("pilot")).permutation(len(task.categories))
    category_indices = category_order[:_MAX_CATEGORIES]
    example_count = int(np.clip(2**16 // task.space.width, 64, 1024))
    examples_per_category = -(-example_count // len(category_indices))
    validity_by_step_count: dict[int, np.ndarray] = {}

    def sample_category_validity(category_index: int, step_count: int) -> np.ndarray:
        code = network.coding.vectors[category_index]
        seed = derive_seed(case.seed("pilot"), category_index)
        examples = case.generator.examples(network, code, examples_per_category, seed, step_count)
        return network.evidence(examples).argmax(axis=1) == category_index

    def estimate_validity(step_count: int) -> np.ndarray:
        if step_count not in validity_by_step_count:
            validity_by_step_count[step_count] = np.concatenate(
                [sample_category_validity(index, step_count) for index in category_indices]
            ).astype(float)
        return validity_by_step_count[step_count]

    max_step_count = (
        MAX_TRIAL_NUMBERS // (len(task.categories) * trial_count * task.space.width) - 1
    )
    step_count = case.trials.steps
    while estimate_validity(step_count).mean() < 1 - CONVERGENCE_TOLERANCE:
        validity_gain = estimate_validity(4 * step_count) - estimate_validity(step_count)
        standard_error = validity_gain.std() / np.sqrt(len(validity_gain))
        if validity_gain.mean() <= CONVERGENCE_TOLERANCE + standard_error:
            break
        if 2 * step_count > min(max_step_count, MAX_STEPS):
            log.warning(
                "Sham subjects on %s have not converged at steps=%d, the automatic limit. For "
                "longer trials, lower [trials] count or set steps.",
                case.task_name,
                step_count,
            )
            break
        step_count *= 2
    return step_count
