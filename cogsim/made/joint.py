"""A MADE of p(label, inputs), as a subject state that classifies, generates and trains further."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError, validate_integer
from cogsim.core.seeds import build_rng
from cogsim.core.subject import LearningRecord, SingleModule
from cogsim.core.task import Task
from cogsim.made.code import BitCode, Decoding
from cogsim.made.descent import AdadeltaTrainer, limit_blas_threads
from cogsim.made.ensemble import MaskEnsemble
from cogsim.made.model import MAX_SAMPLED_BITS
from cogsim.made.network import CHUNK_ROW_COUNT, MaskedNetwork

BATCH_SIZE = 100


@dataclass(frozen=True, eq=False, repr=False)
class JointNetwork(SingleModule):
    """A one-module subject at one point in training. It is its own only module.

    Examples
    --------
    >>> import cogsim
    >>> from cogsim.made.subject import OneModule
    >>> network = OneModule(epochs=10).subject(cogsim.tasks.xor()).network
    >>> network.recognise([[0.2, 0.9]]).shape, network.generate("positive", 5).shape
    ((1, 2), (5, 2))
    """

    coding: Coding
    bit_code: BitCode
    ensemble: MaskEnsemble
    decoding: Decoding
    epsilon: float
    further_epochs: int
    """This and the two fields above are the `OneModule` settings of the same names."""

    @property
    def n_hidden(self) -> int:
        """The number of hidden units."""
        return sum(self.ensemble.architecture.hidden_widths)

    def with_weights(self, weights: np.ndarray) -> Self:
        return replace(self, ensemble=replace(self.ensemble, weights=weights))

    def recognise(self, X: Any) -> np.ndarray:
        """Return each category's probability: p(label, x), normalised over the labels.

        `X` is (rows, columns) in the user's units, or a DataFrame. The result is (rows,
        categories).
        """
        X = self.bit_code.space.to_numeric(X)
        with limit_blas_threads():
            log_joint = self._compute_log_joint(
                self.ensemble.get_network(), self.bit_code.encode(X, np.zeros(len(X), int))
            )
        weights = np.exp(log_joint - log_joint.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def _compute_log_joint(self, network: MaskedNetwork, rows: np.ndarray) -> np.ndarray:
        """Return each row's log probability with each label substituted, as (rows, categories)."""
        label_codes = self.bit_code.label_codes
        log_joint = np.empty((len(rows), len(label_codes)))
        chunk_size = max(CHUNK_ROW_COUNT // len(label_codes), 1)
        for start in range(0, len(rows), chunk_size):
            chunk = slice(start, start + chunk_size)
            relabeled = np.repeat(rows[chunk, None], len(label_codes), axis=1)
            relabeled[:, :, : label_codes.shape[1]] = label_codes
            log_probs = network.compute_log_probabilities(
                relabeled.reshape(-1, self.bit_code.bit_count)
            )
            log_joint[chunk] = log_probs.reshape(-1, len(label_codes))
        return log_joint

    def classify(self, X: Any) -> np.ndarray:
        """Return each row's most probable category. `X` is as for `recognise`."""
        return self.coding.get_category_names(self.recognise(X).argmax(axis=1))

    def _sample_bit_rows(
        self, category_indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Clamp each row's label bits to its category, and sample the remaining bits."""
        known_bits = np.full((len(category_indices), self.bit_code.bit_count), np.nan, np.float32)
        label_codes = self.bit_code.label_codes
        known_bits[:, : label_codes.shape[1]] = label_codes[category_indices]
        return self.ensemble.sample_rows(len(known_bits), rng, known_bits)

    def _sample_examples(
        self, category_indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self.bit_code.decode(
            self._sample_bit_rows(category_indices, rng), self.decoding, rng
        )

    def _repeat_category_index(self, category: Any, example_count: int) -> np.ndarray:
        example_count = validate_integer(
            "n", example_count, 1, MAX_SAMPLED_BITS // self.bit_code.bit_count
        )
        return np.full(example_count, self.coding.find_category_index(category))

    def generate(self, category: Any, n: int, *, seed: int = 0) -> np.ndarray:
        """Sample `n` examples of `category`, of shape (n, columns) in the user's units."""
        return self._sample_examples(
            self._repeat_category_index(category, n), build_rng(seed, "imagine")
        )

    def well_formed(self, category: Any, n: int = 1000, *, seed: int = 0) -> float:
        """Sample `n` rows of bits for `category`, and return the fraction that are valid codes."""
        rows = self._sample_bit_rows(
            self._repeat_category_index(category, n), build_rng(seed, "imagine")
        )
        return float(self.bit_code.is_well_formed(rows).mean())

    def generate_trials(self, trial_count: int, step_count: int, seed: int) -> np.ndarray:
        """Return examples of shape (categories, trials, 1, columns). `step_count` is unused."""
        category_count = len(self.bit_code.label_codes)
        examples = self._sample_examples(
            np.repeat(np.arange(category_count), trial_count), build_rng(seed, "imagine")
        )
        return examples.reshape(category_count, trial_count, 1, len(self.bit_code.space))

    def train_epochs(
        self, task: Task, epoch_count: int, jitter_sd: float, seed: int
    ) -> Iterator[tuple[int, float, AdadeltaTrainer]]:
        """Train a copy of the weights, and yield each epoch's number, its NLL and the trainer."""
        ensemble, rng = self.ensemble, build_rng(seed, "training")
        trainer = AdadeltaTrainer(
            ensemble.architecture, ensemble.weights, ensemble.masks[0], self.epsilon
        )
        rows = self.bit_code.encode(task.inputs, task.answers)
        for epoch in range(1, epoch_count + 1):
            if jitter_sd:
                noise = rng.normal(0, jitter_sd, task.inputs.shape)
                rows = self.bit_code.encode(task.inputs, task.answers, noise)
            yield epoch, trainer.train_epoch(rows, BATCH_SIZE, rng), trainer

    def continue_learning(self, task: Task, seed: int) -> LearningRecord:
        """Continue training, without jitter, until every pattern is classified correctly.

        Patterns of different categories that share all their bins are indistinguishable, and are
        excluded from that criterion. A lesioned unit does not recover, since a ReLU with zero
        weights has no gradient. `task` must have the columns and categories of the original task.
        """
        if (
            task.space.names != self.bit_code.space.names
            or task.categories != self.coding.categories
        ):
            raise CogsimError(
                f"task {task.name!r} has other columns or categories than this subject learnt"
            )
        rows = self.bit_code.encode(task.inputs, task.answers)
        unambiguous_mask = _compute_unambiguous_mask(
            rows[:, self.bit_code.column_offsets[0] :], task.answers
        )
        rows, answers = rows[unambiguous_mask], task.answers[unambiguous_mask]
        error_indices = np.arange(len(rows))

        def is_error_free(network: MaskedNetwork) -> bool:
            # Test the previous errors first, and the other rows only once those are correct.
            nonlocal error_indices
            for row_indices in (error_indices, np.arange(len(rows))):
                error_indices = row_indices[
                    self._compute_log_joint(network, rows[row_indices]).argmax(axis=1)
                    != answers[row_indices]
                ]
                if len(error_indices):
                    return False
            return True

        with limit_blas_threads():
            trained_network, epochs, solved = self, 0, is_error_free(self.ensemble.get_network())
            if not solved:
                for epochs, _, trainer in self.train_epochs(task, self.further_epochs, 0, seed):  # noqa: B007
                    assert trainer.network
                    if solved := is_error_free(trainer.network):
                        break
                trained_network = self.with_weights(trainer.copy_weights())
        ending = "solved" if solved else "epoch limit"
        return LearningRecord((trained_network,), (epochs,), solved, epochs, self.n_hidden, ending)

    def __repr__(self) -> str:
        return (
            f"<JointNetwork: {self.bit_code.bit_count} bits, {self.n_hidden} hidden units, "
            f"categories {self.coding.categories}>"
        )


def _compute_unambiguous_mask(input_bits: np.ndarray, category_indices: np.ndarray) -> np.ndarray:
    """Return whether each row of `input_bits` occurs in only one category."""
    keys = [code.tobytes() for code in input_bits]
    categories_by_code: dict[bytes, set[int]] = {}
    for key, answer in zip(keys, category_indices.tolist(), strict=True):
        categories_by_code.setdefault(key, set()).add(answer)
    return np.array([len(categories_by_code[key]) == 1 for key in keys], bool)
