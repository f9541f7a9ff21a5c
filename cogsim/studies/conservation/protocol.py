"""Conservation protocol: the size effect, length bias, screening, and rules of examples."""

import numpy as np

from cogsim.experiment import imagination
from cogsim.experiment.longitudinal import Epochs, longitudinal
from cogsim.experiment.protocol import Case, Tables
from cogsim.learner.interface import BaseSubject
from cogsim.learner.probes import probe
from cogsim.tasks.children import conservation


class ConservationSettings(imagination.Imagining):
    """The `[protocol]` table of the conservation study."""

    epochs: Epochs = (10, 20, 30, 50, 70, 100, 150, 200, 300, 500, 1000, 2600)
    """The output epochs at which a subject imagines, and judges all 600 problems."""
    young: Epochs = tuple(range(50, 151, 10))
    """The output epochs over which the effects in young subjects are taken."""


def _evaluate_subject(case: Case[ConservationSettings], subject: BaseSubject) -> Tables:
    task, settings = case.task, case.settings

    def predict_answers(problems: np.ndarray, epochs: tuple[int, ...]) -> np.ndarray:
        return subject.network.coding.evidence(probe(subject, problems, epochs)).argmax(axis=-1)

    def diagnose_answers(problems: np.ndarray, epochs: tuple[int, ...]) -> dict[str, np.ndarray]:
        return dict(conservation.score_answers(task, predict_answers(problems, epochs)))

    young_scores = {
        name: values.mean()
        for name, values in diagnose_answers(task.inputs, settings.young).items()
    }
    screened_conserving = diagnose_answers(
        conservation.build_screened_inputs(task), settings.young
    )["conserving"].mean()
    (final_answers,) = predict_answers(task.inputs, (subject.output_epochs,))
    held_out_mask = np.asarray(task.exposure(case.growth_seed()))[-1] == 0
    scores = diagnose_answers(task.inputs, settings.epochs)
    tables = imagination.imagine(case, subject, conservation.build_diagnosis(task))
    return {
        "subjects": {
            "held_out_accuracy": (final_answers == task.answers)[held_out_mask].mean(),
            "conserving_young": young_scores["conserving"],
            "conserving_grown": conservation.score_answers(task, final_answers)["conserving"],
            "size_effect": young_scores["small"] - young_scores["large"],
            "length_bias": young_scores["wrong_longer"] / (young_scores["wrong_rows"] or np.nan),
            "screening": screened_conserving - young_scores["conserving"],
        },
        "scores": {
            "epoch": settings.epochs,
            **{name: scores[name] for name in ("accuracy", "conserving", "small", "large")},
            "imagined_rule": tables["imagining"]["diagnosis"][: len(settings.epochs)],
        },
        **tables,
    }


PROTOCOL = longitudinal(
    _evaluate_subject,
    settings=ConservationSettings,
    tasks=("conservation", "conservation-proportional", "conservation-equal-length"),
    check=imagination.check,
    lesions=True,
    columns={
        "accuracy": "The share correct of all 600 problems.",
        "conserving": "Accuracy where the rows are equal and one changes length.",
        "small": f"Accuracy where row 1 has under {conservation.SMALL_NUMBER_LIMIT} items.",
        "large": f"Accuracy where row 1 has over {conservation.LARGE_NUMBER_LIMIT} items.",
        "imagined_rule": "The rule behind the subject's examples, if any fits.",
        "held_out_accuracy": "The grown subject's accuracy on the problems that it never met.",
        "conserving_young": "conserving, over the young epochs.",
        "conserving_grown": "conserving, when grown.",
        "size_effect": "small less large, over the young epochs.",
        "length_bias": "The share of young wrong choices of a row, after a change of length, that "
        "pick the longer.",
        "screening": "Young conserving with the result of the change hidden, less that in view.",
        "longer": "The share of unequal examples in which the row with more is the longer.",
        "conserved": "The share of equal examples in which one of two equal rows changes length.",
        "items": "The mean number of items in an example's row 1.",
        **imagination.COLUMNS,
    },
)
