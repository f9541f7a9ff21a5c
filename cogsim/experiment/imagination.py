"""Generation across training: each epoch's examples, compared with judgments and with Eq. 1."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.grid import compute_point_frequencies, points
from cogsim.core.model import DifferentiableModel
from cogsim.core.seeds import build_rng
from cogsim.experiment import battery
from cogsim.experiment.longitudinal import Epochs, LongitudinalSettings
from cogsim.experiment.protocol import Case, Tables
from cogsim.generator.grid import GridModel, compute_exact_point_probabilities
from cogsim.generator.sampler import Sampler
from cogsim.learner.interface import BaseSubject
from cogsim.learner.model import LearntModel
from cogsim.learner.probes import probe
from cogsim.tasks.children.examples import Diagnosis

SOURCES = ("imagined", "exact", "judged")
COLUMNS = {
    "source": "imagined: the generator's examples. exact: as many independent draws from Eq. 1, "
    "worked out on every problem. judged: all the problems that the subject judges to be of the "
    "category.",
    "diagnosis": "The rule that is likeliest to have given these examples, if any beats guessing.",
    "validity": "The share of examples that truly are of their category.",
    "misfit": "The total variation distance of the examples from Eq. 1, from 0 to 1.",
}


class Imagining(LongitudinalSettings):
    """The `[protocol]` table of a study whose subjects generate examples at each tested epoch.

    Examples
    --------
    >>> Imagining(lesion_epochs=40).lesion_epochs
    (40,)
    """

    lesion_epochs: Epochs | None = None
    """The output epochs at which lesions are applied: by default, the last of `epochs`."""


def check(case: Case[Imagining]) -> None:
    """Raise `CogsimError` if `battery.check` fails or the generator has a constraint.

    Parameters
    ----------
    case : Case
        Any case of the cell.
    """
    battery.check(case)
    if not case.generator.region(case.task.space).is_unconstrained:
        raise CogsimError(
            "[generator]: this study infers a subject's rule from all possible problems, so "
            "set no constraint (clamp, within, dependent or where)"
        )


def imagine(case: Case[Imagining], subject: BaseSubject, diagnosis: Diagnosis) -> Tables:
    """Build the tables "imagining" and "lesions" from the examples that `subject` generates.

    Where inputs are derived from the free quantities, the task must have a pattern for each
    problem, in the order of `points(diagnosis.free)`.

    Parameters
    ----------
    case : Case
        The case, whose `settings` are an `Imagining`.
    subject : BaseSubject
        The trained subject, of any learner.
    diagnosis : Diagnosis
        The problems, and the candidate rules that explain a set of them.

    Returns
    -------
    dict of tables
        "lesions" is present only if the case has lesions.

    Examples
    --------
    >>> import cogsim
    >>> from cogsim.tasks.children.balance_scale import build_diagnosis
    >>> case = Case(task=cogsim.tasks.balance_scale(), task_name="balance-scale", subject=1,
    ...             generator=cogsim.Mala(), settings=Imagining(epochs=[20]))
    >>> tables = imagine(case, cogsim.grow(case.task, seed=1), build_diagnosis())
    >>> tables["imagining"]["source"].tolist()
    ['imagined', 'exact', 'judged']
    """
    epochs, coding, trial_count = case.settings.epochs, subject.network.coding, case.trials.count
    outputs = probe(subject, _get_problem_inputs(case, diagnosis), epochs)
    generator = case.generator.for_model(subject.network)
    target_probabilities = compute_exact_point_probabilities(
        outputs, coding.vectors, generator.beta
    )
    answers = coding.evidence(outputs).argmax(axis=-1)
    judged_mask = answers[:, None] == np.arange(len(coding.categories))[:, None]
    sample_fractions = _build_problem_sampler(case, diagnosis)
    problem_fractions = np.array(
        [
            [
                sample_fractions(_get_model_at_epoch(subject, epoch), generator, epoch)
                for epoch in epochs
            ],
            [
                build_rng(case.seed("exact", epoch)).multinomial(trial_count, probabilities)
                / trial_count
                for epoch, probabilities in zip(epochs, target_probabilities, strict=True)
            ],
            judged_mask / np.maximum(judged_mask.sum(axis=-1, keepdims=True), 1),
        ]
    )
    scores = _score_problem_fractions(diagnosis, problem_fractions)
    scores["misfit"] = (
        np.abs(problem_fractions - target_probabilities).sum(axis=-1).mean(axis=-1) / 2
    )
    table = {"source": np.repeat(SOURCES, len(epochs)), "epoch": np.tile(epochs, len(SOURCES))}
    tables = {"imagining": table | {name: values.ravel() for name, values in scores.items()}}
    if case.lesions:
        tables["lesions"] = _build_lesion_table(case, subject, diagnosis)
    return tables


def _get_problem_inputs(case: Case[Imagining], diagnosis: Diagnosis) -> np.ndarray:
    """Return the inputs of all problems, in the order of `diagnosis` and not of the task."""
    problems, task = points(diagnosis.free), case.task
    if task.space == diagnosis.free:
        return problems
    if len(task.inputs) != len(problems):
        raise CogsimError(
            f"task {task.name!r} has {len(task.inputs):,} patterns, and needs one for each of the "
            f"diagnosis's {len(problems):,} problems"
        )
    return task.inputs


def _get_model_at_epoch(subject: BaseSubject, epoch: int) -> LearntModel:
    return subject.after(min(epoch, subject.output_epochs))


def _build_problem_sampler(
    case: Case[Imagining], diagnosis: Diagnosis
) -> Callable[[LearntModel, Sampler, int], np.ndarray]:
    def sample_problem_fractions(
        network: LearntModel, generator: Sampler, epoch: int
    ) -> np.ndarray:
        """Return the fraction of examples on each problem, with shape (categories, problems)."""
        model: DifferentiableModel = network
        if network.space != diagnosis.free:
            model = GridModel(diagnosis.free, network.coding, network.respond(case.task.encoded))
        trials = generator.trials(
            model, case.trials.count, case.trials.steps, case.seed("trials", epoch)
        )
        return compute_point_frequencies(diagnosis.free, trials[:, :, -1])

    return sample_problem_fractions


def _score_problem_fractions(
    diagnosis: Diagnosis, problem_fractions: np.ndarray
) -> dict[str, np.ndarray]:
    return {
        "diagnosis": diagnosis.identify_rule(problem_fractions),
        **diagnosis.compute_feature_means(problem_fractions),
    }


def _build_lesion_table(
    case: Case[Imagining], subject: BaseSubject, diagnosis: Diagnosis
) -> dict[str, Any]:
    epochs = case.settings.lesion_epochs or case.settings.epochs[-1:]
    conditions, sample_fractions = battery.conditions(case), _build_problem_sampler(case, diagnosis)
    problem_fractions, accuracies = [], []
    for epoch in epochs:
        intact_state = case.two_module.build_state(_get_model_at_epoch(subject, epoch))
        for condition in conditions:
            state = condition.apply(intact_state, case)
            problem_fractions.append(sample_fractions(state.network, state.generator, epoch))
            answers = state.recognise(case.task.inputs).argmax(axis=1)
            accuracies.append((answers == case.task.answers).mean())
    return {
        "epoch": np.repeat(epochs, len(conditions)),
        **battery.condition_columns(conditions * len(epochs)),
        "accuracy": accuracies,
        **_score_problem_fractions(diagnosis, np.array(problem_fractions)),
    }
