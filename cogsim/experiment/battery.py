"""The standard test battery: score one subject on each measure, in each lesion condition."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.subject import LearningRecord, SubjectState
from cogsim.core.task import Task
from cogsim.experiment.case import Case
from cogsim.generator.adapters.classifier import Classifier
from cogsim.generator.mala import Mala
from cogsim.lesions import Lesion, apply_lesion
from cogsim.measures import Exam, Performance
from cogsim.measures.chance_baseline import ChanceBaseline

MAX_TRIAL_NUMBERS = 2**27
"""The limit on categories x trials x states x inputs in one condition."""
MAP_RESOLUTION = 128
_MAX_BATCH_ELEMENTS = 2**22


class Condition(NamedTuple):
    """A lesion at one severity. The default is the sham condition.

    Parameters
    ----------
    lesion : Lesion, optional
        The lesion, or None for sham.
    severity : float, default 0.0
        The lesion's strength, from 0 to 1.
    """

    lesion: Lesion | None = None
    severity: float = 0.0

    def apply[State: SubjectState](self, state: State, case: Case) -> State:
        """Return a lesioned copy of `state`, or `state` itself in the sham condition.

        Parameters
        ----------
        state : SubjectState
            The intact subject.
        case : Case
            The case from which the lesion's seed is derived.
        """
        if self.lesion is None:
            return state
        lesioned_state = apply_lesion(state, self.lesion, self.severity, seed=case.seed("lesion"))
        return cast("State", lesioned_state)


def conditions(case: Case) -> list[Condition]:
    """List the conditions of `case`: sham, then each lesion at each of its severities.

    Parameters
    ----------
    case : Case
        The case whose `lesions` are expanded.
    """
    return [
        Condition(),
        *(
            Condition(lesion, severity)
            for lesion, severities in case.lesions
            for severity in severities
        ),
    ]


def condition_columns(listed: Sequence[Condition]) -> dict[str, Any]:
    """Build the columns "lesion", "site" and "severity", with one row per condition.

    Parameters
    ----------
    listed : sequence of Condition
        The conditions, in row order.
    """
    return {
        "lesion": [condition.lesion.name if condition.lesion else "none" for condition in listed],
        "site": [condition.lesion.site if condition.lesion else "none" for condition in listed],
        "severity": [float(condition.severity) for condition in listed],
    }


def subject_row(record: LearningRecord) -> dict[str, Any]:
    """Build a subject's row of the table "subjects", omitting fields of `record` that are None.

    Parameters
    ----------
    record : LearningRecord
        The result of `case.develop()`.
    """
    column_names = ("solved", "n_hidden", "epochs", "ending", "held_out_accuracy")
    return {name: value for name in column_names if (value := getattr(record, name)) is not None}


def examine(case: Case, intact: SubjectState, task: Task | None = None) -> Exam:
    """Build the `Exam`: the test items and seeds that all conditions of one subject share.

    Parameters
    ----------
    case : Case
        The source of the trial count, the trial length and the seed.
    intact : SubjectState
        The subject before any lesion.
    task : Task, optional
        The task to test on. By default, `case.task`.
    """
    return Exam(task or case.task, intact, case.trials.count, case.trials.steps, case.seed("exam"))


def score(case: Case, exam: Exam, states: Sequence[SubjectState]) -> dict[str, np.ndarray]:
    """Score `states` on each measure in `case.measures`.

    Parameters
    ----------
    case : Case
        The source of the measures and the subject type.
    exam : Exam
        The result of `examine`.
    states : sequence of SubjectState
        The subject in each condition.

    Returns
    -------
    dict of str to ndarray, shape (states,)
        The scores by measure name. A measure that does not apply to the subject type is NaN.
    """
    batch_size = max(1, _MAX_BATCH_ELEMENTS // _count_trial_elements(case))
    columns = {measure.name: np.full(len(states), np.nan) for measure in case.measures}
    applicable_measures = [measure for measure in case.measures if measure.suits(case.kind)]
    for start in range(0, len(states), batch_size):
        performance = Performance(exam, states[start : start + batch_size])
        for measure in applicable_measures:
            scores = np.asarray(measure.score(performance), float)
            if scores.shape != (len(performance.states),):
                raise CogsimError(
                    f"measure {measure.name!r} must give one number for each of "
                    f"{len(performance.states)} conditions, not an array of shape {scores.shape}"
                )
            columns[measure.name][start : start + batch_size] = scores
    return columns


def score_with_chance(
    case: Case, exam: Exam, states: Sequence[SubjectState]
) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """Score `states` as `score` does, together with a chance baseline that guesses.

    Parameters
    ----------
    case : Case
        The source of the measures and the subject type.
    exam : Exam
        The result of `examine`.
    states : sequence of SubjectState
        The subject in each condition.

    Returns
    -------
    scores : dict of str to ndarray, shape (states,)
        The scores by measure name.
    chance : dict of str to float
        The baseline's score by measure name.
    """
    columns = score(case, exam, [*states, ChanceBaseline(exam.task, case.kind)])
    scores = {name: column[:-1] for name, column in columns.items()}
    return scores, {name: column[-1] for name, column in columns.items()}


def check(case: Case) -> None:
    """Raise `CogsimError` if the battery cannot test the cell of `case`.

    The task must have categories, the trials must fit in `MAX_TRIAL_NUMBERS` array elements, and
    the generator's constraints must be satisfiable.

    Parameters
    ----------
    case : Case
        Any case of the cell.
    """
    if not case.task.categories:
        raise CogsimError(
            f"task {case.task_name!r} has real-valued targets, and this study needs categories"
        )
    if (element_count := _count_trial_elements(case)) > MAX_TRIAL_NUMBERS:
        raise CogsimError(
            f"trials: count={case.trials.count:,} and steps={case.trials.steps:,} need "
            f"{element_count:,} elements on {case.task_name!r} (categories x count x steps x "
            f"inputs), above the limit of {MAX_TRIAL_NUMBERS:,}. Reduce count or steps"
        )
    generator = case.generator
    generator.region(case.task.space)
    if generator.dependent or generator.where is not None:
        # Only sampling initial states shows whether formulas are satisfiable. Any model will do.
        constant_classifier = Classifier(
            lambda X: np.full(len(X), 0.5), task=case.task, categories=(0, 1)
        )
        Mala.like(generator).trials(constant_classifier, count=1, steps=1, seed=0)


def _count_trial_elements(case: Case) -> int:
    return (
        len(case.task.categories)
        * case.trials.count
        * (case.trials.steps + 1)
        * case.task.space.width
    )


def snapshot(exam: Exam, states: Sequence[SubjectState]) -> dict[str, np.ndarray]:
    """Compute the arrays with which figures plot each state's examples beside the task's stimuli.

    Parameters
    ----------
    exam : Exam
        The result of `examine`.
    states : sequence of SubjectState
        The subject in each condition.

    Returns
    -------
    dict of str to ndarray
        The task's stimuli and feature ranges, and "examples": up to 512 per state and category.
        For two features without levels, "map" has each state's recognition outputs on a grid,
        with shape (states, 128, 128, categories).
    """
    task, space = exam.old, exam.task.space
    arrays = {
        "categories": np.array(task.categories, str),
        "columns": np.array(space.names),
        "levels": np.array([json.dumps(list(map(str, column.levels))) for column in space.columns]),
        "low": space.low,
        "high": space.high,
        "inputs": task.inputs,
        "answers": task.answers,
        "examples": np.stack([Performance(exam, [state]).examples[0, :, :512] for state in states]),
    }
    if len(space) == 2 and not any(column.levels for column in space.columns):
        grid = np.stack(np.meshgrid(*np.linspace(space.low, space.high, MAP_RESOLUTION).T), axis=-1)
        response_maps = Performance(exam, states).by_learner(
            lambda state: state.recognise(grid.reshape(-1, 2))
        )
        map_shape = (len(states), MAP_RESOLUTION, MAP_RESOLUTION, -1)
        arrays["map"] = response_maps.reshape(map_shape).astype(np.float16)
    return arrays
