"""The base class of trained models: prediction methods, and the interface for generators."""

import os
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.model import DEFAULT_BETA, CompiledRoutine
from cogsim.core.prior import Prior
from cogsim.core.space import InputSpace
from cogsim.runtime.archive import Arrays, Header


class LearntModel:
    """A trained model, the paper's f(X; W*). It implements the protocol in `cogsim.core.model`.

    Examples
    --------
    >>> import cogsim
    >>> isinstance(cogsim.grow(cogsim.tasks.xor()).network, LearntModel)
    True
    """

    if TYPE_CHECKING:  # A subclass may hold these as fields or as properties.

        @property
        def space(self) -> InputSpace: ...
        @property
        def coding(self) -> Coding: ...
        @property
        def prior(self) -> Prior | None: ...
        @property
        def beta(self) -> float: ...
        @property
        def activity_row_count(self) -> int: ...
        @property
        def is_compiled(self) -> bool: ...

    @abstractmethod
    def respond(self, encoded: np.ndarray) -> np.ndarray:
        """Map `encoded` (rows, encoded inputs) to (rows, outputs), on the targets' scale."""

    @abstractmethod
    def bind(
        self, activity: np.ndarray, signals: np.ndarray
    ) -> CompiledRoutine | Callable[[int, int], None]:
        """Bind the forward and backward passes to the buffers that `cogsim.core.model` defines."""

    @abstractmethod
    def with_beta(self, beta: float) -> Self:
        """Return this model with `beta` as the default beta of Eq. 1."""

    @abstractmethod
    def with_prior(self, prior: Prior | None) -> Self:
        """Return this model with its familiarity prior replaced by `prior`."""

    @abstractmethod
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, in the format that `cogsim.load` reads."""

    @property
    def categories(self) -> tuple[Any, ...]:
        """The names of the categories. Real-valued targets have none."""
        return self.coding.categories

    @property
    def n_hidden(self) -> int:
        """The number of hidden units."""
        return 0

    @property
    def depth(self) -> int:
        """The number of hidden layers."""
        return 0

    def wiring(self) -> dict[str, np.ndarray]:
        """Return the arrays for plotting the model's connections, or {} if it has none."""
        return {}

    def __call__(self, X: Any) -> np.ndarray:
        """Return the model's outputs for `X`.

        Parameters
        ----------
        X : array of shape (rows, columns), or DataFrame
            In the user's units.

        Returns
        -------
        array of shape (rows, outputs)
        """
        return self.coding.decode(self.respond(self.space.encode(self.space.to_numeric(X))))

    def evidence(self, X: Any) -> np.ndarray:
        """Return the evidence for each category, for each row of `X`.

        Parameters
        ----------
        X : array of shape (rows, columns), or DataFrame
            In the user's units.

        Returns
        -------
        array of shape (rows, categories)
            From 0 to 1.
        """
        return self.coding.evidence(self(X))

    def classify(self, X: Any) -> np.ndarray:
        """Return the category whose code is nearest to the outputs, for each row of `X`.

        Parameters
        ----------
        X : array of shape (rows, columns), or DataFrame
            In the user's units.

        Returns
        -------
        array of shape (rows,)
        """
        return self.coding.get_category_names(self.evidence(X).argmax(axis=1))


def serialize_common_fields(model: LearntModel) -> tuple[Header, Arrays]:
    """Return the archive header and arrays for the space, coding, prior and beta of `model`."""
    header = {
        "space": [vars(column) for column in model.space.columns],
        "coding": asdict(model.coding),
        "beta": model.beta,
    }
    return header, {} if model.prior is None else model.prior.to_arrays()


def deserialize_common_fields(header: Header, arrays: Arrays) -> dict[str, Any]:
    """Invert `serialize_common_fields`, and return the keywords space, coding, prior and beta."""
    space = InputSpace.from_json(header["space"])
    return {
        "space": space,
        "coding": Coding.from_json(header["coding"]),
        "prior": Prior.from_arrays(arrays, space),
        "beta": float(header.get("beta", DEFAULT_BETA)),
    }
