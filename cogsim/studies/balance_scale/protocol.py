"""Balance-scale protocol: Siegler's rule per epoch, accuracy per type, and rules of examples."""

import numpy as np

from cogsim.core.seeds import build_rng
from cogsim.experiment import imagination
from cogsim.experiment.longitudinal import Epochs, longitudinal
from cogsim.experiment.protocol import Case, Tables
from cogsim.learner.interface import BaseSubject
from cogsim.learner.probes import probe
from cogsim.studies.balance_scale.constants import YOUNG_EPOCH
from cogsim.tasks.children import balance_scale as scale


class BalanceScaleSettings(imagination.Imagining):
    """The `[protocol]` table of the balance-scale study."""

    epochs: Epochs = (5, 10, 15, 20, 25, *range(30, 301, 10))
    """The output epochs at which a subject imagines, and judges all 625 problems."""


def _evaluate_subject(case: Case[BalanceScaleSettings], subject: BaseSubject) -> Tables:
    def predict_answers(problems: np.ndarray, epochs: object) -> np.ndarray:
        outputs = probe(subject, problems, np.asarray(epochs).tolist())
        return subject.network.coding.evidence(outputs).argmax(axis=-1)

    test_epochs = np.array(case.settings.epochs)
    epochs = np.arange(1, subject.output_epochs + 1)
    item_indices = scale.sample_test_items(build_rng(case.seed("items")))
    correct = predict_answers(scale.PROBLEMS[item_indices.ravel()], epochs).reshape(
        -1, *item_indices.shape
    )
    correct = correct == scale.CORRECT_ANSWERS[item_indices]
    rule_by_epoch = scale.classify_siegler_rule(correct)
    onset_epochs = [
        epochs[rule_by_epoch == rule_number][0] if rule_number in rule_by_epoch else np.nan
        for rule_number in (1, 2, 3, 4)
    ]

    tables = imagination.imagine(case, subject, scale.build_diagnosis())
    imagined_rule_by_epoch = np.full(len(epochs), np.nan)
    for epoch, rule_name in zip(test_epochs, tables["imagining"]["diagnosis"], strict=False):
        if epoch <= len(epochs):
            imagined_rule_by_epoch[epoch - 1] = scale.RULE_NUMBERS.get(rule_name, np.nan)

    accuracy = scale.compute_accuracy_by_problem_type(
        predict_answers(scale.PROBLEMS, [*test_epochs, YOUNG_EPOCH, epochs[-1]])
    )
    return {
        "subjects": {
            **{
                f"onset_{rule_number}": float(onset)
                for rule_number, onset in enumerate(onset_epochs, 1)
            },
            "in_order": bool((np.diff(onset_epochs) > 0).all()),
            **_summarize_first_phase(subject),
            "iv_by_addition": scale.classify_siegler_rule(
                (scale.ADDITION_ANSWERS == scale.CORRECT_ANSWERS)[item_indices]
            )
            == 4,
            "last_rule": rule_by_epoch[-1],
            "torque_effect": accuracy["level_4"][-2] - accuracy["level_1"][-2],
            "last_torque": accuracy["torque"][-1],
            "last_addition": accuracy["addition"][-1],
        },
        "scores": {
            "epoch": epochs,
            "rule": rule_by_epoch,
            "imagined_rule": imagined_rule_by_epoch,
            "accuracy": correct.mean(axis=(1, 2)),
        },
        "problems": {
            "epoch": test_epochs,
            **{column: values[:-2] for column, values in accuracy.items()},
        },
        **tables,
    }


def _summarize_first_phase(subject: BaseSubject) -> dict[str, float | bool]:
    """Return the first output phase's length, and whether it ended at `phase_epochs`.

    A learner without phases never recruits, and gets NaN and False.
    """
    epoch_limit = dict(subject.settings).get("phase_epochs")
    if epoch_limit is None:
        return {"first_phase": np.nan, "first_phase_capped": False}
    phase_epoch_count = subject.stage_epochs[0]
    return {
        "first_phase": phase_epoch_count,
        "first_phase_capped": epoch_limit == phase_epoch_count < subject.output_epochs,
    }


PROTOCOL = longitudinal(
    _evaluate_subject,
    settings=BalanceScaleSettings,
    tasks=("balance-scale", "balance-scale-unbiased"),
    check=imagination.check,
    lesions=True,
    columns={
        "rule": "The intact subject's rule of judging on its 24 test items: 1 to 4, or missing.",
        "imagined_rule": "The rule behind its examples: 1 to 4. Missing if none fits, and at "
        "epochs when it did not imagine.",
        "accuracy": "The share correct: of the test items, or under a lesion of all problems.",
        **{f"onset_{k}": f"The first epoch in Rule {k}, if any." for k in (1, 2, 3, 4)},
        "in_order": "Whether all four rules appeared, and first did so in order.",
        "first_phase": "The output epochs before the first recruit.",
        "first_phase_capped": "Whether the limit on a phase, and not stagnation, timed it.",
        "iv_by_addition": "Whether adding weight to distance passes as Rule IV on its test items.",
        "last_rule": "The rule of judging at the last epoch.",
        "torque_effect": f"level_4 less level_1, at epoch {YOUNG_EPOCH}.",
        **{
            name: f"Accuracy on all {name.replace('_', '-')} problems."
            for name in scale.PROBLEM_TYPES
        },
        **{
            f"level_{k}": f"Accuracy on problems of those types with a torque difference of {span}."
            for k, span in enumerate(("1", "2 to 5", "6 to 9", "10 or more"), 1)
        },
        "torque": "The share of right answers to the problems on which adding is wrong.",
        "addition": "The share of additive answers to those problems.",
        "last_torque": "torque at the last epoch.",
        "last_addition": "addition at the last epoch.",
        "heavier": "The share of tipping examples with more weight on the side that goes down.",
        "further": "The share of tipping examples with more distance on that side.",
        "equal_weights": "The share of balancing examples with equal weights.",
        "equal_distances": "The share of balancing examples with equal distances.",
        "compensating": "The share of balancing examples that set weight against distance.",
        **imagination.COLUMNS,
    },
)
