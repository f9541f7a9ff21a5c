"""The output coding of a model: a target vector for each category, or scaled real values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError, find_name_index


@dataclass(frozen=True)
class Coding:
    """The mapping between a model's outputs and the task's categories or real values.

    `codes[j]` is the paper's L_j, the target output vector of `categories[j]`. Real-valued targets
    have no categories, and their value in the task's units is output * scale + shift.
    """

    categories: tuple[Any, ...] = ()
    codes: tuple[tuple[float, ...], ...] = ()
    shift: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    @classmethod
    def of(cls, categories: Sequence[Any]) -> Coding:
        """Build the coding of `categories`, with codes of +-0.5.

        Two categories have one output, which is +0.5 for the second. More have one output each.
        """
        if len(categories) < 2:
            detail = f"every row is {categories[0]!r}" if categories else "there are no rows"
            raise CogsimError(f"a task needs at least two categories, but {detail}")
        codes = np.eye(len(categories)) - 0.5
        if len(categories) == 2:
            codes = codes[:, 1:]
        return cls(tuple(categories), tuple(map(tuple, codes.tolist())))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Coding:
        """Build a coding from `fields`, the result of `dataclasses.asdict`."""
        coding = cls(
            tuple(fields["categories"]),
            tuple(map(tuple, fields["codes"])),
            tuple(fields["shift"]),
            tuple(fields["scale"]),
        )
        if len(coding.vectors) != len(coding.categories) or not np.isfinite(coding.vectors).all():
            raise ValueError("its categories and their codes do not match")
        return coding

    @cached_property
    def vectors(self) -> np.ndarray:
        """The codes as an array of shape (categories, outputs)."""
        return np.array(self.codes, np.float32)

    @property
    def output_count(self) -> int:
        return len(self.codes[0] if self.codes else self.shift)

    def find_category_index(self, category: Any) -> int:
        return find_name_index("category", category, self.categories)

    def compute_category_weights(self, request: Any) -> np.ndarray:
        """Return each category's weight in `request`, normalised to a sum of 1.

        `request` is one category, or a mapping from categories to weights.
        """
        weights = np.zeros(len(self.categories))
        for category, weight in request.items() if isinstance(request, Mapping) else [(request, 1)]:
            if not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
                raise CogsimError(
                    f"the weight of {category!r} must be a number from 0 up, not {weight!r}"
                )
            weights[self.find_category_index(category)] += weight
        if not weights.any():
            raise CogsimError(f"a blend needs a category with a weight above 0, not {request!r}")
        return weights / weights.sum()

    def encode_target(self, request: Any) -> np.ndarray:
        """Return Eq. 1's L for `request`: a category, a blend, or values in the task's units."""
        if self.categories:
            weights = self.compute_category_weights(request)
            return (weights[:, None] * self.vectors).sum(axis=0).astype(np.float32)
        try:
            values = np.asarray(request, float).reshape(self.output_count)
        except TypeError, ValueError:
            values = np.array(np.nan)
        if not np.isfinite(values).all():
            raise CogsimError(
                f"this model has no categories: ask for {self.output_count} number(s), "
                f"not {request!r}"
            )
        return self.encode(values)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Convert real `values` from the task's units to output units."""
        return ((values - self.shift) / self.scale).astype(np.float32)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Convert `outputs` to the task's units."""
        return outputs * self.scale + self.shift if self.shift else outputs

    def evidence(self, outputs: np.ndarray) -> np.ndarray:
        """Return the evidence, (..., categories), that `outputs` gives for each category.

        It is minus half the squared distance to the code, less the terms common to all categories.
        For codes of +-0.5 it ranges from 0 to 1.
        """
        if not self.categories:
            raise CogsimError("this model has real-valued outputs, and no categories to choose")
        weights, offsets = self._linear_discriminant
        # einsum, since BLAS would let the last bit depend on the processor.
        return np.einsum("...o,co->...c", outputs, weights) + offsets

    @cached_property
    def _linear_discriminant(self) -> tuple[np.ndarray, np.ndarray]:
        codes = self.vectors.astype(float)
        center = (codes.min(axis=0) + codes.max(axis=0)) / 2
        codes = codes - center
        squared_norms = (codes**2).sum(axis=1)
        # A single output encodes both categories, so its gain is doubled.
        gain, floor = (2, 0) if self.output_count == 1 else (1, codes.min(axis=0))
        weights = gain * (codes - floor)
        norm_terms = gain * (squared_norms - squared_norms.max()) / 2
        return weights, 0.5 - (weights * center).sum(axis=1) - norm_terms

    def get_category_names(self, category_indices: np.ndarray) -> np.ndarray:
        return np.array(self.categories)[category_indices]
