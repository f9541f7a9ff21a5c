"""Habituation to ABA or ABB sentences, after Shultz & Bale (2001)."""

from collections.abc import Iterable, Sequence
from itertools import permutations, product

import numpy as np

from cogsim.core.errors import find_name_index
from cogsim.core.space import Column, InputSpace
from cogsim.core.task import Task
from cogsim.tasks.children.encoding import build_encoder_task
from cogsim.tasks.registry import register

GRAMMARS = ("ABA", "ABB")
_SONORITY_BY_SOUND_GROUP = {
    "a": 6,
    "eo": 5,
    "i": 4,
    "wl": -1,
    "n": -2,
    "j": -3,
    "f": -4,
    "bdg": -5,
    "ptk": -6,
}
SONORITY = {sound: level for sounds, level in _SONORITY_BY_SOUND_GROUP.items() for sound in sounds}
SPACE = InputSpace(
    tuple(Column(f"{part}_{k}", -6, 6) for k in (1, 2, 3) for part in ("consonant", "vowel"))
)

# Pairs of syllables, (A, B).
TRAINING_PAIRS = tuple(product(["ga", "li", "ni", "ta"], ["ti", "na", "gi", "la"]))
TEST_PAIRS = tuple(permutations(["wo", "fe", "de", "ko", "ba", "po"], 2))
SECOND_TRAINING_PAIRS = tuple(product(["le", "wi", "ji", "de"], ["di", "je", "li", "we"]))
SECOND_TEST_PAIRS = (("ba", "po"), ("ko", "ga"))


@register("habituation")
def habituation(grammar: str = "ABA") -> Task:
    """Sixteen sentences of one grammar, with each sound coded by its sonority.

    Parameters
    ----------
    grammar : {"ABA", "ABB"}, default "ABA"
        The syllable pattern of the training sentences.

    Returns
    -------
    Task

    Examples
    --------
    >>> habituation("ABB").inputs[0].tolist()
    [-5.0, 6.0, -6.0, 4.0, -6.0, 4.0]
    """
    return build_sentence_task(
        "habituation", TRAINING_PAIRS, [GRAMMARS[find_name_index("grammar", grammar, GRAMMARS)]]
    )


@register("habituation-both")
def habituation_both() -> Task:
    """The control: sentences of both grammars, so that neither is new.

    Examples
    --------
    >>> list_task_grammars(habituation_both())
    ['ABA', 'ABB']
    """
    return build_sentence_task("habituation-both", TRAINING_PAIRS, GRAMMARS)


def build_sentence_task(
    name: str, syllable_pairs: Sequence[Sequence[str]], grammars: Sequence[str]
) -> Task:
    stimuli = np.concatenate([encode_sentences(syllable_pairs, grammar) for grammar in grammars])
    return build_encoder_task(name, stimuli, SPACE, output="linear", score_threshold=0.8)


def encode_sentences(syllable_pairs: Iterable[Sequence[str]], grammar: str) -> np.ndarray:
    """Return the (pairs, 6) sonorities of syllable pairs (A, B) in `grammar`, "ABA" or "ABB"."""
    sentences = ["".join(pair["AB".index(slot)] for slot in grammar) for pair in syllable_pairs]
    return np.array([[SONORITY[sound] for sound in sentence] for sentence in sentences], float)


def list_task_grammars(task: Task) -> list[str]:
    """Return the grammars of the sentences in `task`, in order of first appearance."""
    is_aba = (task.inputs[:, :2] == task.inputs[:, 4:]).all(axis=1)
    return list(dict.fromkeys(np.where(is_aba, *GRAMMARS).tolist()))
