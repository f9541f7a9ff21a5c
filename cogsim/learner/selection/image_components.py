"""Training on the principal components of large images.

A cascade trains much faster on component scores than on pixels. Scores are linear in the pixels, so
its input weights are then transformed to pixel space. The result is an ordinary network with the
same outputs.
"""

from dataclasses import dataclass, replace

import numpy as np

from cogsim.core.components import PrincipalComponents
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.learner.cascade.state import InstalledUnits, StageRecord
from cogsim.learner.network import Network


@dataclass(frozen=True, eq=False)
class PixelSpaceUnits:
    """An adapter for `InstalledUnits` that builds networks with pixel inputs.

    `units` were trained on `project_task_onto_components(task, components)`.
    """

    task: Task
    components: PrincipalComponents
    units: InstalledUnits

    def count_recruits(self, stage: StageRecord) -> int:
        return self.units.count_recruits(stage)

    def build_network(self, stage: StageRecord, epoch_index: int = -1) -> Network:
        """Return the pixel-input network after the output epoch `epoch_index` of `stage`."""
        to_pixels = self.components.axes / self.components.scale
        network = _transform_input_weights(
            self.units.build_network(stage, epoch_index), self.task.space, to_pixels
        )
        return replace(network, prior=self.task.prior)


def project_task_onto_components(task: Task, components: PrincipalComponents) -> Task:
    """Return `task` with each image's component scores as its inputs."""
    is_cached = components is task.components
    scores = task.component_scores if is_cached else components.compute_scores(task.encoded)
    max_score = float(np.abs(scores).max())
    space = InputSpace.box(-max_score, max_score, scores.shape[1])
    return replace(task, inputs=scores, space=space, rule=None, familiar=False)


def project_network_onto_components(
    network: Network, components: PrincipalComponents
) -> tuple[Network, PrincipalComponents]:
    """Return an equivalent of `network` that takes component scores, and the components.

    A network that was lesioned or trained on other images may respond to directions outside
    `components`. Those directions are appended.
    """
    weights = network.weights[:, 1 : network.first].astype(float)
    residual_weights = weights - weights @ components.axes.T @ components.axes
    _, singular_values, directions = np.linalg.svd(residual_weights, full_matrices=False)
    extra_axes = directions[singular_values > 1e-4 * np.linalg.norm(weights)].astype(np.float32)
    extended_components = replace(components, axes=np.vstack([components.axes, extra_axes]))
    space = InputSpace.box(-1, 1, len(extended_components.axes))
    return _transform_input_weights(
        network, space, extended_components.axes.T * extended_components.scale
    ), extended_components


def _transform_input_weights(
    network: Network, new_space: InputSpace, transform_matrix: np.ndarray
) -> Network:
    """Return `network` for `new_space`. `transform_matrix` has shape (old inputs, new inputs)."""
    bias, inputs, hidden = np.split(network.weights, [1, network.first], axis=1)
    # einsum, since BLAS would let the last bit depend on the number of threads.
    weights = np.hstack([bias, np.einsum("ui,ij->uj", inputs, transform_matrix), hidden])
    return replace(network, space=new_space, prior=None, weights=weights)
