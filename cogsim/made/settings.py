"""The settings of a MADE. The defaults of those left at None depend on the number of masks."""

from numbers import Integral
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cogsim.core.errors import CogsimError, validate_integer
from cogsim.core.settings import Settings

MAX_MASKS = 10_000
MAX_LAYERS = 16
MAX_WIDTH = 100_000

PositiveCount = Annotated[int, Field(ge=1, le=10**9)]


class MadeSettings(Settings):
    """The architecture and training settings of a MADE."""

    hidden: tuple[int, ...] = (500,)
    """The width of the hidden layer, or of each of several."""
    masks: int | Literal["fresh"] = 1
    """How many masks training cycles through. "fresh" draws one for each batch; 0 means none."""
    agnostic: Literal["order", "connectivity", "both"] = "both"
    """What differs between masks: the ordering (unless one is given), hidden degrees, or both."""
    ensemble: Annotated[int, Field(ge=1, le=MAX_MASKS)] = 300
    """How many masks a model trained on fresh ones keeps, and averages over."""
    ordering: tuple[int, ...] | None = None
    """The columns, numbered from 0, in the order in which they are predicted. Else random."""
    activation: Literal["relu", "softplus", "sigmoid", "tanh"] | None = None
    """The hidden units: by default softplus, or ReLU with several masks."""
    direct: bool = True
    """Whether inputs also connect straight to outputs. The plain autoencoder's never do."""
    conditioning: bool = False
    """Whether to add weights that tell a unit which of its senders are switched off."""
    batch: PositiveCount = 100
    """The most rows in a batch."""
    epsilon: Annotated[float, Field(ge=1e-20, le=1)] | None = None
    """Adadelta's step size: by default the better of 1e-7 and 1e-9, or 1e-5 with several masks."""
    patience: PositiveCount | None = None
    """Stop after this many epochs with no gain in validation: 30, or 300 with several masks."""
    max_epochs: PositiveCount = 5000
    """Stop here in any case."""

    @field_validator("hidden", mode="before")
    @classmethod
    def _parse_hidden_widths(cls, value: Any) -> tuple[int, ...]:
        widths = (
            list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
        )
        validate_integer("the number of layers", len(widths), 1, MAX_LAYERS)
        return tuple(validate_integer("a layer's width", width, 1, MAX_WIDTH) for width in widths)

    @field_validator("masks", mode="before")
    @classmethod
    def _parse_mask_count(cls, value: Any) -> Any:
        if isinstance(value, Integral) and 0 <= int(value) <= MAX_MASKS:
            return int(value)
        if value != "fresh":
            raise CogsimError(f'must be "fresh" or from 0 to {MAX_MASKS:,}, not {value!r}')
        return value

    @field_validator("ordering")
    @classmethod
    def _validate_ordering(cls, ordering: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if ordering is not None and (missing := set(range(len(ordering))) - set(ordering)):
            raise CogsimError(
                f"is not a permutation of the columns 0 to {len(ordering) - 1}: "
                f"it lacks {min(missing)}"
            )
        return ordering

    @model_validator(mode="after")
    def _validate_ordering_compatibility(self) -> Self:
        if self.ordering is not None and self.masks == 0:
            raise CogsimError("ordering: the plain autoencoder (masks=0) has none")
        if self.ordering is not None and self.agnostic == "order":
            raise CogsimError('agnostic="order" redraws the ordering, so none can be given')
        return self

    @property
    def has_multiple_masks(self) -> bool:
        return self.masks not in (0, 1)

    @property
    def units(self) -> str:
        """The name of the effective activation function."""
        return self.activation or ("relu" if self.has_multiple_masks else "softplus")

    @property
    def epsilons(self) -> tuple[float, ...]:
        """The candidate step sizes, among which the validation NLL selects."""
        if self.epsilon:
            return (self.epsilon,)
        return (1e-5,) if self.has_multiple_masks else (1e-7, 1e-9)
