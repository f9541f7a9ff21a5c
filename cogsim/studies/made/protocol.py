"""MADE protocol: each subject is a MADE trained on a task's binary inputs."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng
from cogsim.experiment.protocol import Case, Protocol, Tables
from cogsim.made.model import Made
from cogsim.made.settings import MadeSettings
from cogsim.made.training import build_architecture

SAMPLE_ROW_COUNT = 24


class MadeStudySettings(MadeSettings):
    """The `[protocol]` table of the MADE study: `cogsim.Made`'s settings and `image_width`."""

    image_width: int | None = Field(None, ge=1)
    """Show each row as an image this many bits wide."""


class TrainValidTestSplit(NamedTuple):
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray


def validate_case(case: Case[MadeStudySettings]) -> None:
    if "learner" in case.learner:
        raise CogsimError(
            "[learner]: has no effect, since this study's subjects are MADEs; give their settings "
            "in [protocol]"
        )
    task, settings = case.task, case.settings
    X, space, task_label = task.inputs, task.space, f"task {case.task_name!r}"
    non_binary_mask = (space.low != X) & (space.high != X)
    if non_binary_mask.any():
        name = space.names[np.argwhere(non_binary_mask)[0, 1]]
        raise CogsimError(
            f"{task_label}: MADE models bits, and column {name!r} is not two-valued; binarise or "
            "remove it"
        )
    if len(X) < 5:
        raise CogsimError(
            f"{task_label}: {len(X)} rows are too few to train, validate and test on; use at least "
            "5"
        )
    if settings.masks == 0:
        raise CogsimError(
            "[protocol]: masks: 0 gives a plain autoencoder, which has no likelihood; use 1 or more"
        )
    if settings.ordering is not None and len(settings.ordering) != len(space):
        raise CogsimError(
            f"[protocol]: ordering: has {len(settings.ordering)} entries, so it is no permutation "
            f"of the {len(space)} columns"
        )
    if len(space) % (settings.image_width or 1):
        raise CogsimError(
            f"[protocol]: image_width: {settings.image_width} does not divide the {len(space)} "
            f"columns of {task_label}"
        )
    build_architecture(settings, len(space))  # Raises if the network is too large.


def _split_task_rows(case: Case[MadeStudySettings]) -> TrainValidTestSplit:
    """Split the rows at random for each subject: 60% training, 20% validation and 20% test."""
    rows = build_rng(case.seed("split")).permutation(case.task.inputs > case.task.space.low)
    test, valid, train = np.split(rows, [len(rows) // 5, 2 * (len(rows) // 5)])
    return TrainValidTestSplit(train, valid, test)


def _fit_autoencoder(case: Case[MadeStudySettings]) -> Made:
    model = Made(**{key: getattr(case.settings, key) for key in Made.model_fields})
    split = _split_task_rows(case)
    return model.fit(split.train, split.valid, seed=case.growth_seed(), progress=False)


def _estimate_bit_rates(train_rows: np.ndarray) -> np.ndarray:
    """Estimate each bit's rate, smoothed so that no test row has zero probability."""
    return (train_rows.sum(axis=0) + 0.5) / (len(train_rows) + 1)


def _compute_independent_bits_nll(train_rows: np.ndarray, test_rows: np.ndarray) -> float:
    rates = _estimate_bit_rates(train_rows)
    return -np.log(np.where(test_rows, rates, 1 - rates)).sum(axis=1).mean()


def simulate_case(case: Case[MadeStudySettings]) -> Tables:
    model, split = _fit_autoencoder(case), _split_task_rows(case)
    best = min(model.checks, key=lambda check: check.valid_nll)
    curve = [check for check in model.checks if check.epsilon == best.epsilon]
    _, epochs, train_nll, valid_nll = zip(*curve, strict=True)
    return {
        "subjects": {
            "test_nll": -model.log_prob(split.test).mean(),
            "independent_nll": _compute_independent_bits_nll(split.train, split.test),
            "best_epsilon": best.epsilon,
            "best_epoch": best.epoch,
            "epochs": epochs[-1],
        },
        "curves": {"epoch": epochs, "train_nll": train_nll, "valid_nll": valid_nll},
    }


def build_picture_arrays(case: Case[MadeStudySettings]) -> dict[str, np.ndarray]:
    model, split = _fit_autoencoder(case), _split_task_rows(case)
    noise = build_rng(case.seed("baseline")).random((SAMPLE_ROW_COUNT, model.bits))
    return {
        "data": split.test[:SAMPLE_ROW_COUNT],
        "samples": model.sample(SAMPLE_ROW_COUNT, seed=case.seed("samples")),
        "independent": noise < _estimate_bit_rates(split.train),
        "image_width": np.array(case.settings.image_width or 0),
        "direct": np.array(model.direct),
        "widths": np.array([len(layer) for layer in model.kept_masks[0].degrees]),
        "degrees": np.concatenate(model.kept_masks[0].degrees),
    }


PROTOCOL = Protocol(
    simulate_case,
    settings=MadeStudySettings,
    picture=build_picture_arrays,
    subject=_fit_autoencoder,
    check=validate_case,
    columns={
        "test_nll": "Mean negative log-likelihood (NLL) of the test rows, in nats a row.",
        "independent_nll": "The same for independent bits, at their rates in the training rows.",
        "best_epsilon": "The Adadelta step size that did best on the validation rows.",
        "best_epoch": "The epoch whose weights were kept.",
        "epochs": "Epochs of training at that step size.",
        "epoch": "Passes through the training rows so far.",
        "train_nll": "Mean NLL of this epoch's batches, each under its own mask.",
        "valid_nll": "Mean NLL of the validation rows after this epoch.",
    },
    portable=False,
)
