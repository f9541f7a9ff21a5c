"""`Made`, the public interface of the masked autoencoder."""

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import PrivateAttr

from cogsim.core.errors import CogsimError, validate_integer
from cogsim.core.seeds import build_rng
from cogsim.made import training
from cogsim.made.descent import limit_blas_threads
from cogsim.made.ensemble import MaskEnsemble
from cogsim.made.masks import Mask
from cogsim.made.progress import ValidationReporter
from cogsim.made.rows import get_column_names, parse_binary_rows, reorder_columns
from cogsim.made.settings import MadeSettings
from cogsim.runtime.archive import Arrays, Header, write_archive

if TYPE_CHECKING:
    import pandas as pd

MAX_SAMPLED_BITS = 10**9


class Made(MadeSettings):
    """A masked autoencoder: an exact model of a distribution over rows of bits.

    Parameters
    ----------
    hidden : int or list of int, default 500
        The width of the hidden layer, or of each of several.
    masks : int or "fresh", default 1
        How many masks training cycles through. "fresh" draws one for each batch.
    agnostic : {"order", "connectivity", "both"}
        What differs between masks.
    ensemble : int, default 300
        How many masks a model trained on fresh ones averages over.
    ordering : list of int, optional
        The columns, from 0, in the order in which they are predicted. By default it is random.
    activation : {"relu", "softplus", "sigmoid", "tanh"}, optional
        The hidden units' function. By default softplus, or ReLU with several masks.
    direct : bool, default True
        Whether to add masked weights from inputs to outputs.
    conditioning : bool, default False
        Whether to add weights whose input is the mask itself.
    batch : int, default 100
        The maximum number of rows in a batch.
    patience : int, optional
        The epochs without a lower validation NLL that end training: 30, or 300 with several masks.
    max_epochs : int, default 5000
        The maximum number of epochs.
    epsilon : float, optional
        Adadelta's step size.

    Examples
    --------
    >>> rows = [[0, 0, 1], [1, 1, 0]] * 50
    >>> made = Made(hidden=8, epsilon=1e-3).fit(rows, rows, seed=1)
    >>> np.exp(made.log_prob([[0, 0, 1], [1, 1, 1]])).round(1).tolist()
    [0.5, 0.0]
    >>> made.sample(5, seed=1).shape
    (5, 3)
    """

    _ensemble: MaskEnsemble | None = PrivateAttr(None)
    _checks: tuple[training.ValidationCheck, ...] = PrivateAttr(())
    _columns: tuple[str, ...] = PrivateAttr(())

    def fit(self, train: Any, valid: Any = None, *, seed: int = 0, progress: bool = True) -> Self:
        """Return a new model trained on `train`, without modifying this one.

        Parameters
        ----------
        train : array of shape (rows, bits)
            Zeros and ones.
        valid : array of shape (rows, bits), optional
            The validation rows, for early stopping. By default, a fifth of `train`.
        seed : int, default 0
            The seed of the validation split, initial weights, masks and batches.
        progress : bool, default True
            Whether to show the progress of training.

        Returns
        -------
        Made
        """
        columns, train = get_column_names(train), parse_binary_rows("train", train)
        bit_count = train.shape[1]
        if self.ordering is not None and len(self.ordering) != bit_count:
            raise CogsimError(
                f"ordering: has {len(self.ordering)} columns, so it is not a permutation of the "
                f"{bit_count} in the rows"
            )
        if valid is None:
            if len(train) < 2:
                raise CogsimError(
                    "train has 1 row, too few for a validation split. Add rows, or give valid."
                )
            shuffled = build_rng(seed, "split").permutation(train)
            valid, train = np.split(shuffled, [max(len(train) // 5, 1)])
        valid = parse_binary_rows("valid", reorder_columns("valid", valid, columns), bit_count)
        if not len(valid):
            raise CogsimError("valid: the validation set is empty, and early stopping needs it")
        reporter = ValidationReporter(progress)
        with limit_blas_threads():
            ensemble = training.train_mask_ensemble(self, train, valid, seed, reporter)
        return self._copy_with_trained_state(ensemble, tuple(reporter.checks), columns)

    def _copy_with_trained_state(
        self,
        ensemble: MaskEnsemble,
        checks: tuple[training.ValidationCheck, ...],
        columns: tuple[str, ...],
    ) -> Self:
        model = self.model_copy()
        model._ensemble, model._checks, model._columns = ensemble, checks, columns
        return model

    @property
    def _trained_ensemble(self) -> MaskEnsemble:
        if self._ensemble is None:
            raise CogsimError("this Made is untrained: use the model that fit() returns")
        return self._ensemble

    def _parse_rows(self, rows: Any, allow_missing: bool = False) -> np.ndarray:
        return parse_binary_rows(
            "rows", reorder_columns("rows", rows, self._columns), self.bits, allow_missing
        )

    def _require_distribution(self, operation_name: str) -> MaskEnsemble:
        if self.masks == 0:
            raise CogsimError(
                f"a plain autoencoder (masks=0) has no {operation_name}: each output sees its own "
                "input, so the outputs are not probabilities of the data; use masks=1 or more"
            )
        return self._trained_ensemble

    @property
    def bits(self) -> int:
        """The number of bits in a row."""
        return self._trained_ensemble.architecture.bit_count

    @property
    def kept_masks(self) -> tuple[Mask, ...]:
        """The masks that the model averages over, each with its `ordering` and `degrees`."""
        return self._trained_ensemble.masks

    @property
    def checks(self) -> tuple[training.ValidationCheck, ...]:
        """The result of each evaluation on the validation set during training."""
        return self._checks

    @property
    def history(self) -> "pd.DataFrame":
        """The checks as a table: epsilon, epoch, train_nll, valid_nll."""
        import pandas as pd

        return pd.DataFrame(self._checks, columns=training.ValidationCheck._fields)

    def log_prob(self, rows: Any) -> np.ndarray:
        """Return the exact log probability of each of `rows`.

        Parameters
        ----------
        rows : array of shape (rows, bits)
            Zeros and ones.

        Returns
        -------
        array of shape (rows,)
            In nats.
        """
        with limit_blas_threads():
            return self._require_distribution("log_prob").compute_log_probabilities(
                self._parse_rows(rows)
            )

    def sample(self, n: int, *, seed: int = 0) -> np.ndarray:
        """Sample `n` independent rows from the distribution that `log_prob` describes.

        Parameters
        ----------
        n : int
            The number of rows.
        seed : int, default 0
            The seed of the sample.

        Returns
        -------
        array of shape (n, bits)
        """
        ensemble = self._require_distribution("samples")
        n = validate_integer("n", n, 0, MAX_SAMPLED_BITS // self.bits)
        return ensemble.sample_rows(n, build_rng(seed, "sample"))

    def complete(self, rows: Any, *, seed: int = 0) -> np.ndarray:
        """Sample the missing bits of each of `rows`, conditional on its other bits.

        Parameters
        ----------
        rows : array of shape (rows, bits)
            NaN or None marks a missing bit. The rest must be a prefix of the ordering.
        seed : int, default 0
            The seed of the sample.

        Returns
        -------
        array of shape (rows, bits)
        """
        ensemble = self._require_distribution("completions")
        known_bits = self._parse_rows(rows, allow_missing=True)
        orderings = np.unique([mask.ordering for mask in ensemble.masks], axis=0)
        for ordering in orderings:
            missing_mask = np.isnan(known_bits)[:, ordering]
            if (non_prefix_mask := missing_mask[:, :-1] & ~missing_mask[:, 1:]).any():
                row, position = np.argwhere(non_prefix_mask)[0]
                raise CogsimError(
                    f"rows: row {row} gives column {ordering[position + 1]} but not column "
                    f"{ordering[position]}, which the model predicts earlier; only a prefix can be "
                    "completed, so fit with an `ordering` that starts with the known columns"
                )
        with limit_blas_threads():
            return ensemble.sample_rows(len(known_bits), build_rng(seed, "sample"), known_bits)

    def reconstruct(self, rows: Any) -> np.ndarray:
        """Return each output's probability of a 1 for `rows`, averaged over the masks.

        Parameters
        ----------
        rows : array of shape (rows, bits)
            Zeros and ones.

        Returns
        -------
        array of shape (rows, bits)
        """
        ensemble, rows = self._trained_ensemble, self._parse_rows(rows)
        total = np.zeros(rows.shape)
        with limit_blas_threads():
            for mask_index in range(len(ensemble.masks)):
                total += ensemble.get_network(mask_index).compute_output_probabilities(rows)
        return total / len(ensemble.masks)

    def encode(self, rows: Any) -> np.ndarray:
        """Return the last hidden layer's activations for `rows`, under the first mask.

        Parameters
        ----------
        rows : array of shape (rows, bits)
            Zeros and ones.

        Returns
        -------
        array of shape (rows, units)
        """
        with limit_blas_threads():
            return self._trained_ensemble.get_network().compute_activations(
                self._parse_rows(rows), -2
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the weights, masks and history to a file that `cogsim.load` reads.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        ensemble = self._trained_ensemble
        layers = zip(*(mask.degrees[:-1] for mask in ensemble.masks), strict=True)
        arrays = {f"degrees{i}": np.array(layer, np.int32) for i, layer in enumerate(layers)}
        arrays |= {"weights": ensemble.weights, "history": np.array(self._checks, float)}
        header = {"settings": self.model_dump(mode="json"), "columns": self._columns}
        write_archive(path, "made", header, arrays)


def from_archive(header: Header, arrays: Arrays) -> Made:
    """Rebuild the model that `Made.save` wrote. Raise ValueError if its parts are inconsistent."""
    model = Made(**header["settings"])
    mask_count, bit_count = arrays["degrees0"].shape
    architecture = training.build_architecture(model, bit_count)
    weights = arrays["weights"]
    if weights.shape != (architecture.weight_count,) or weights.dtype != np.float32:
        raise ValueError("its weights do not match its layers")
    if not np.isfinite(weights).all():
        raise ValueError("its weights are not all finite")
    widths = architecture.layer_widths[:-1]
    layers = [arrays[f"degrees{i}"].astype(int, casting="safe") for i in range(len(widths))]
    expected_mask_count = training.count_masks(model)
    expected_shapes = [(expected_mask_count, width) for width in widths]
    if not bit_count or [layer.shape for layer in layers] != expected_shapes:
        raise ValueError("its masks do not match its layers")
    if model.masks == 0:
        masks = [Mask.build_unmasked(bit_count, model.hidden)]
    elif (np.sort(layers[0]) != np.arange(1, bit_count + 1)).any():
        raise ValueError("an ordering is not a permutation")
    elif any(layer.min() < 1 or layer.max() > bit_count for layer in layers):
        raise ValueError("a hidden unit has an impossible degree")
    else:
        masks = [
            Mask((*(layer[mask_index] for layer in layers), layers[0][mask_index]))
            for mask_index in range(mask_count)
        ]
    history = np.asarray_chkfinite(arrays["history"], float).tolist()
    checks = tuple(
        training.ValidationCheck(epsilon, round(epoch), *nlls) for epsilon, epoch, *nlls in history
    )
    if len(columns := tuple(map(str, header["columns"]))) not in (0, bit_count):
        raise ValueError("its column names do not match its layers")
    return model._copy_with_trained_state(
        MaskEnsemble(architecture, weights, tuple(masks)), checks, columns
    )
