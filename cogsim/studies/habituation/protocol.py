"""Habituation protocol: train on one grammar, and measure dishabituation to the other."""

from collections.abc import Sequence

import numpy as np

from cogsim.experiment.longitudinal import Epochs, LongitudinalSettings, grow_subject, longitudinal
from cogsim.experiment.protocol import Case, Tables
from cogsim.learner.interface import BaseSubject
from cogsim.learner.probes import probe
from cogsim.tasks.children import habituation
from cogsim.tasks.children.encoding import compute_looking_time

SyllablePairs = Sequence[Sequence[str]]


class HabituationSettings(LongitudinalSettings):
    """The `[protocol]` table of the habituation study."""

    epochs: Epochs = (1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 35, 40, 50, 60, 70, 100, 150, 200)
    """The output epochs at which each subject is tested."""
    counterbalance: bool = True
    """Whether subjects with even numbers hear the other grammar."""


def _grow_habituated_subject(
    case: Case[HabituationSettings], syllable_pairs: SyllablePairs = habituation.TRAINING_PAIRS
) -> BaseSubject:
    grammars = habituation.list_task_grammars(case.task)
    if case.settings.counterbalance and case.subject % 2 == 0:
        grammars = [_get_other_grammar(grammar) for grammar in grammars]
    return grow_subject(
        case, habituation.build_sentence_task(case.task.name, syllable_pairs, grammars)
    )


def _get_other_grammar(grammar: str) -> str:
    return habituation.GRAMMARS[1 - habituation.GRAMMARS.index(grammar)]


def _compute_looking_times(
    subject: BaseSubject, syllable_pairs: SyllablePairs, epochs: tuple[int, ...]
) -> dict[str, np.ndarray]:
    familiar_grammar = habituation.list_task_grammars(subject.task)[0]
    stimuli = {
        "heard": subject.task.inputs,
        "consistent": habituation.encode_sentences(syllable_pairs, familiar_grammar),
        "inconsistent": habituation.encode_sentences(
            syllable_pairs, _get_other_grammar(familiar_grammar)
        ),
    }
    errors = {
        name: compute_looking_time(X, probe(subject, X, epochs)) for name, X in stimuli.items()
    }
    return errors | {"log_ratio": np.log(errors["inconsistent"] / errors["consistent"])}


def _evaluate_subject(case: Case[HabituationSettings], subject: BaseSubject) -> Tables:
    twin = _grow_habituated_subject(case, habituation.SECOND_TRAINING_PAIRS)
    wide_log_ratio, narrow_log_ratio = (
        _compute_looking_times(twin, syllable_pairs, (twin.output_epochs,))["log_ratio"]
        for syllable_pairs in (habituation.TEST_PAIRS, habituation.SECOND_TEST_PAIRS)
    )
    epochs = case.settings.epochs
    return {
        "subjects": {
            "grammar": habituation.list_task_grammars(subject.task)[0],
            **_compute_looking_times(subject, habituation.TEST_PAIRS, (subject.output_epochs,)),
            "second_log_ratio": wide_log_ratio,
            "narrow_log_ratio": narrow_log_ratio,
        },
        "scores": {
            "epoch": epochs,
            **_compute_looking_times(subject, habituation.TEST_PAIRS, epochs),
        },
    }


PROTOCOL = longitudinal(
    _evaluate_subject,
    settings=HabituationSettings,
    subject=_grow_habituated_subject,
    tasks=("habituation", "habituation-both"),
    columns={
        "grammar": "The grammar that counts as consistent: the one heard, or the first of two.",
        "heard": "Summed squared error a sentence, on the sentences heard.",
        "consistent": "The same on 30 new pairs of syllables, in that grammar.",
        "inconsistent": "The same in the other grammar.",
        "log_ratio": "The natural log of inconsistent over consistent.",
        "second_log_ratio": "log_ratio, in a twin that heard a second set of syllables.",
        "narrow_log_ratio": "That twin's log ratio on ba-po and ko-ga alone.",
    },
)
