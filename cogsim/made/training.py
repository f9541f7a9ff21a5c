"""MADE training: mask generation, gradient descent and early stopping."""

from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng
from cogsim.made.descent import AdadeltaTrainer
from cogsim.made.ensemble import MaskEnsemble
from cogsim.made.masks import Mask, sample_hidden_degrees
from cogsim.made.settings import MadeSettings
from cogsim.made.weights import MadeArchitecture

VALIDATION_MASK_COUNT = 32
EPOCHS_PER_CHECK = 5  # with several masks, since a check then costs more than an epoch
MIN_IMPROVEMENT = 1e-4  # In nats per row. On noiseless data the NLL decreases indefinitely.


class ValidationCheck(NamedTuple):
    """One evaluation on the validation rows. NLLs are in nats per row."""

    epsilon: float
    epoch: int
    train_nll: float
    valid_nll: float


def build_architecture(settings: MadeSettings, bit_count: int) -> MadeArchitecture:
    # Unmasked direct connections would let a plain autoencoder copy its input.
    direct = settings.direct and settings.masks != 0
    return MadeArchitecture(
        bit_count, settings.hidden, settings.units, direct, settings.conditioning
    )


def count_masks(settings: MadeSettings) -> int:
    """Return the number of masks that a trained model averages over."""
    return settings.ensemble if settings.masks == "fresh" else max(settings.masks, 1)


def generate_masks(
    settings: MadeSettings, bit_count: int, rng: np.random.Generator
) -> Iterator[Mask]:
    """Yield an infinite sequence of masks, which vary according to `settings.agnostic`."""
    ordering = (
        rng.permutation(bit_count) if settings.ordering is None else np.array(settings.ordering)
    )
    hidden_degrees = sample_hidden_degrees(bit_count, settings.hidden, rng)
    while True:
        yield (
            Mask.from_ordering(ordering, hidden_degrees)
            if settings.masks
            else Mask.build_unmasked(bit_count, settings.hidden)
        )
        if settings.agnostic != "connectivity" and settings.ordering is None:
            ordering = rng.permutation(bit_count)
        if settings.agnostic != "order":
            hidden_degrees = sample_hidden_degrees(bit_count, settings.hidden, rng)


def train_mask_ensemble(
    settings: MadeSettings,
    training_rows: np.ndarray,
    validation_rows: np.ndarray,
    seed: int,
    on_validation: Callable[[ValidationCheck], None],
) -> MaskEnsemble:
    """Return the ensemble with the lowest validation NLL over all epochs and step sizes."""
    bit_count = training_rows.shape[1]
    architecture = build_architecture(settings, bit_count)
    initial_weights = architecture.sample_initial_weights(build_rng(seed, "weights"))
    mask_generator = generate_masks(settings, bit_count, build_rng(seed, "masks"))
    mask_count = count_masks(settings)
    masks = tuple(islice(mask_generator, mask_count))
    check_interval = EPOCHS_PER_CHECK if settings.has_multiple_masks else 1
    # With several masks the validation NLL can stall for over 100 epochs, and then fall again.
    max_stalled_epochs = settings.patience or (300 if settings.has_multiple_masks else 30)

    best_nll, best_weights = np.inf, initial_weights
    for epsilon in settings.epsilons:
        schedule: Mask | Iterator[Mask] = mask_generator
        if settings.masks != "fresh":
            schedule = cycle(masks) if mask_count > 1 else masks[0]
        trainer = AdadeltaTrainer(architecture, initial_weights, schedule, epsilon)
        rng, improvement_threshold, last_improved_epoch = build_rng(seed, "batches"), np.inf, 0
        for epoch in range(1, settings.max_epochs + 1):
            train_nll = trainer.train_epoch(training_rows, settings.batch, rng)
            if epoch % check_interval and epoch < settings.max_epochs:
                continue
            validation_model = trainer.network or MaskEnsemble(
                architecture, trainer.copy_weights(), masks[:VALIDATION_MASK_COUNT]
            )
            valid_nll = -float(validation_model.compute_log_probabilities(validation_rows).mean())
            if not np.isfinite(valid_nll + train_nll):
                raise CogsimError(f"epsilon: training diverged at {epsilon:g}; try a smaller one")
            on_validation(ValidationCheck(epsilon, epoch, train_nll, valid_nll))
            if valid_nll < best_nll:
                best_nll, best_weights = valid_nll, trainer.copy_weights()
            if valid_nll < improvement_threshold:
                improvement_threshold, last_improved_epoch = valid_nll - MIN_IMPROVEMENT, epoch
            elif epoch - last_improved_epoch >= max_stalled_epochs:
                break
    return MaskEnsemble(architecture, best_weights, masks)
