"""Generating examples of a category."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cogsim.core.errors import CogsimError, validate_integer
from cogsim.core.model import DifferentiableModel, has_model_interface
from cogsim.core.space import InputSpace
from cogsim.core.user_warnings import warn_at_caller
from cogsim.generator.adapters.classifier import Classifier
from cogsim.generator.mala import Mala
from cogsim.generator.sampler import Sampler
from cogsim.images.pixels import convert_to_images

if TYPE_CHECKING:
    import pandas as pd

MAX_EXAMPLE_COUNT = 10_000_000
MAX_PIXEL_COUNT = 100_000_000
"""The limit over all images that one call generates, counting each channel."""
MAX_STEP_COUNT = 1_000_000
_CHECKED_EXAMPLE_COUNT = 1000
_CLASSIFIER_KEYWORDS = ("task", "inputs", "bounds", "categories", "outputs", "shape")


class ImaginingWarning(UserWarning):
    """A warning that an intact subject's examples do not match the requested category or value."""


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """The result of `generate`.

    Attributes
    ----------
    x : ndarray of shape (n, columns)
        The examples, in the task's units. A column with levels holds their indices.
    category : object
        The requested category, blend or value.
    space : InputSpace
        The columns.
    categories : tuple
        All categories of the model.
    """

    x: np.ndarray
    category: Any
    space: InputSpace
    categories: tuple[Any, ...] = ()

    def to_frame(self) -> "pd.DataFrame":
        """Return the examples as a DataFrame, with the task's column names and level names."""
        return self.space.to_frame(self.x)

    def to_images(self) -> np.ndarray:
        """Return the examples as images, if the subject was trained on images.

        Returns
        -------
        uint8 array of shape (n, height, width), or (n, height, width, 3) for colour
            The polarity is that of the stimuli: dark pixels there are dark here.

        Examples
        --------
        >>> import cogsim
        >>> task = cogsim.Task.from_images([[[1, 1], [0, 0]], [[1, 0], [1, 0]]], ["row", "pole"])
        >>> generate(cogsim.grow(task).network, "pole", n=5).to_images().shape
        (5, 2, 2)
        """
        return convert_to_images(self.space, self.x)

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"<Examples: {len(self):,} of {self.category!r}, with {len(self.space)} inputs>"


def generate(
    model: Any,
    category: Any,
    n: int = 1000,
    seed: int = 0,
    *,
    generator: Sampler | None = None,
    steps: int | None = None,
    fragment: Any = None,
    **settings: Any,
) -> Examples:
    """Generate `n` examples of `category`, or of an output value for real-valued targets.

    Parameters
    ----------
    model : Network, or another model
        A scikit-learn classifier, a PyTorch module or a function also takes the keywords of
        `Classifier`, and needs one of `task`, `inputs` and `bounds`.
    category : object
        One of the model's categories, or a blend such as {"owl": 0.5, "duck": 0.5}. For
        real-valued targets, a value in the task's units.
    n : int, default 1000
        The number of examples.
    seed : int, default 0
        The same seed gives the same examples.
    generator : Sampler, optional
        By default `Mala()`.
    steps : int, optional
        The length of each example's chain, as `[trials] steps` sets it in a study. By default it
        is long enough for an intact generator to converge.
    fragment : path, PIL.Image.Image or array, optional
        For a subject trained on images, an image to complete. Its unknown pixels are transparent or
        NaN, and every example retains the others.
    **settings
        Changes to the generator's settings: `beta`, `clamp`, `within`, `dependent`, `where` and so
        on.

    Returns
    -------
    Examples

    Warns
    -----
    ImaginingWarning
        If the generator is intact, and yet the model itself rejects most of the examples.

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> examples = generate(network, "positive", n=100, seed=1, clamp={"x1": 0.2})
    >>> bool((examples.x[:, 1] > 0.5).all())
    True
    """
    n = validate_integer("n", n, 1, MAX_EXAMPLE_COUNT)
    generator = Mala() if generator is None else generator
    if not isinstance(generator, Sampler):
        raise CogsimError(f"generator must be one such as cogsim.Mala(), not {generator!r:.60}")
    classifier_options = {key: settings.pop(key) for key in _CLASSIFIER_KEYWORDS if key in settings}
    if callable(settings.get("gradient")):
        classifier_options["gradient"] = settings.pop("gradient")
    model = _wrap_external_model(model, classifier_options)
    if model.space.picture_shape:
        validate_integer("n", n, 1, min(MAX_EXAMPLE_COUNT, MAX_PIXEL_COUNT // model.space.width))
    if settings:
        generator = generator.replace(**settings)
    if fragment is not None:
        # Imported here so that generating from a table does not load Pillow.
        from cogsim.images.fragments import extract_known_pixels

        generator = generator.replace(
            clamp=extract_known_pixels(model.space, fragment) | generator.clamp
        )
    steps = None if steps is None else validate_integer("steps", steps, 1, MAX_STEP_COUNT)
    x = generator.examples(model, model.coding.encode_target(category), n, seed, steps)
    if generator.is_intact:
        _warn_if_examples_miss_target(model, generator, category, x[:_CHECKED_EXAMPLE_COUNT])
    return Examples(x, category, model.space, model.coding.categories)


def _warn_if_examples_miss_target(
    model: DifferentiableModel, generator: Sampler, category: Any, examples: np.ndarray
) -> None:
    """Warn if `model` does not assign most `examples` to `category`.

    Eq. 1 only ranks the allowed stimuli, so it yields the closest ones even if none matches.
    """
    coding, outputs = model.coding, model.respond(model.space.encode(examples))
    if coding.categories:
        indices = np.flatnonzero(coding.compute_category_weights(category))
        match_fraction = np.mean(np.isin(coding.evidence(outputs).argmax(axis=1), indices))
        if match_fraction >= 0.5:
            return
        names = " or ".join(repr(coding.categories[index]) for index in indices)
        symptom = f"the subject itself calls only {match_fraction:.0%} of these {names}"
        cause = "it has not learnt to tell that category from the others"
        if match_fraction > 0:
            cause += ", or finds too few members for this beta; a higher one may help"
    else:
        beta = generator.for_model(model).beta
        residuals = outputs.mean(axis=0) - coding.encode_target(category)
        # For a reachable value, outputs are distributed around it with an sd of 1 / sqrt(2 beta).
        if np.abs(residuals).max() <= 2 / np.sqrt(2 * beta):
            return
        mean_text = ", ".join(f"{value:.4g}" for value in coding.decode(outputs.mean(axis=0)))
        symptom = f"{category} is out of reach: the subject itself rates these examples {mean_text}"
        cause = "few or none of the items that it can imagine come nearer"
    if not generator.region(model.space).is_unconstrained:
        cause = "the fixed values or other constraints may not suit what was asked for"
    warn_at_caller(f"{symptom}; {cause}", ImaginingWarning)


def _wrap_external_model(model: Any, classifier_options: dict[str, Any]) -> DifferentiableModel:
    if not has_model_interface(model):
        return Classifier(model, **classifier_options)
    if classifier_options:
        raise CogsimError(
            f"{next(iter(classifier_options))}: {model!r} defines its inputs and outputs; to "
            "restrict its input space, give within="
        )
    return model
