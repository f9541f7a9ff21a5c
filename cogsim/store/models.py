"""Loading saved models."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from cogsim.core.errors import CogsimError
from cogsim.learner import network, numpy_learner
from cogsim.learner.registry import LEARNERS
from cogsim.runtime.archive import Arrays, Header, read_archive


def load(path: str | os.PathLike[str]) -> Any:
    """Load the model saved at `path`. No code in the file is executed.

    Parameters
    ----------
    path : str or path
        A file that a model's `save` wrote.

    Returns
    -------
    Network, Made or NumpyLearner
        A learner of your own must be registered before its models are opened.

    Examples
    --------
    >>> import cogsim, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cogsim.grow(cogsim.tasks.xor()).network.save(f"{folder}/net.npz")
    ...     cogsim.load(f"{folder}/net.npz").categories
    ('positive', 'negative')
    """
    builders: dict[str, Callable[[Header, Arrays], Any]] = {
        "network": network.deserialize_network,
        "learner": partial(numpy_learner.deserialize_numpy_learner, learners=LEARNERS),
        "made": _build_made_from_archive,
    }
    model = read_archive(path, builders)
    if isinstance(model, str):
        raise CogsimError(f"{path}: was saved by the learner {model!r}; register that class first")
    return model


def _build_made_from_archive(header: Header, arrays: Arrays) -> Any:
    from cogsim.made import model  # Not at the top: a network has no need of it.

    return model.from_archive(header, arrays)
