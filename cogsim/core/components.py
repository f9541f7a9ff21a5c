"""The principal components of a set of images.

The learner, the judge and the familiarity prior do their expensive computations on the component
scores, which have far fewer dimensions than the pixels. The components do not depend on labels.
"""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from cogsim.core.seeds import build_rng
from cogsim.core.space import InputSpace

MAX_COMPONENT_COUNT = 64
SAMPLE_IMAGE_COUNT = 1_000
"""The size of the random sample of images that the components are fitted to."""


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """Orthonormal directions in the space of encoded inputs.

    `axes` is (components, encoded inputs). The common `scale` gives the scores a mean square of 1.
    """

    axes: np.ndarray
    scale: float

    def compute_scores(self, encoded: np.ndarray) -> np.ndarray:
        """Project `encoded`, (rows, encoded inputs), to scores of shape (rows, components)."""
        # einsum, since BLAS may round equal rows differently, and folds must detect duplicates.
        return np.einsum("ri,ci->rc", encoded, self.axes) / self.scale


def needs_principal_components(space: InputSpace) -> bool:
    """Return whether `space` holds images with more than `MAX_COMPONENT_COUNT` inputs."""
    return space.picture_shape is not None and space.width > MAX_COMPONENT_COUNT


def fit_principal_components(encoded_images: np.ndarray) -> PrincipalComponents:
    """Fit the components of `encoded_images`, (images, encoded inputs), deterministically.

    The images are not centred here, since the mean image is encoded as 0.
    """
    from sklearn.utils.extmath import randomized_svd

    permutation = build_rng(0, "components").permutation(len(encoded_images))
    sample = encoded_images[permutation[:SAMPLE_IMAGE_COUNT]]
    with threadpool_limits(1):  # The order of a parallel sum would change the last bits.
        _, singular_values, axes = randomized_svd(
            sample, MAX_COMPONENT_COUNT, n_iter=3, random_state=0
        )
    retained_mask = singular_values > 1e-4 * singular_values[0]
    return PrincipalComponents(
        axes[retained_mask],
        float(np.sqrt(np.mean(singular_values[retained_mask] ** 2) / len(sample))),
    )
