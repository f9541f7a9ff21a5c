"""Evaluation of a subject at many epochs, from its training record."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError, validate_integer
from cogsim.learner.interface import BaseSubject

MAX_EPOCH = 10**9
MAX_ELEMENT_COUNT = 2**28


def probe(subject: BaseSubject, X: Any, epochs: Iterable[int]) -> np.ndarray:
    """Return `subject.after(epoch)(X)` for each output epoch in `epochs`.

    An epoch after the end of training uses the final model, so a cohort's curve still includes the
    subjects that finished early. The subject is not modified.

    Parameters
    ----------
    subject : BaseSubject
        The result of `grow`.
    X : array of shape (rows, columns), or DataFrame
        In the user's units.
    epochs : list of int
        Output epochs, from 1.

    Returns
    -------
    array of shape (epochs, rows, outputs)

    Examples
    --------
    >>> import cogsim
    >>> subject = cogsim.grow(cogsim.tasks.xor(), seed=1)
    >>> probe(subject, [[0.2, 0.9]], [1, 10, 10_000]).shape
    (3, 1, 1)
    """
    if not isinstance(subject, BaseSubject):
        raise CogsimError(f"probe needs the subject that grow returns, not {subject!r:.60}")
    if not isinstance(epochs, Iterable):
        raise CogsimError(f"epochs must be a list, such as [1, 10], not {epochs!r}")
    output_epochs = np.array(
        [validate_integer("epoch", epoch, 1, MAX_EPOCH) for epoch in epochs], int
    )
    network = subject.network
    encoded = network.space.encode(network.space.to_numeric(X))
    output_count = network.coding.output_count
    if len(output_epochs) * len(encoded) * output_count > MAX_ELEMENT_COUNT:
        raise CogsimError(
            f"{len(output_epochs):,} epochs x {len(encoded):,} rows x {output_count} outputs is "
            f"more than {MAX_ELEMENT_COUNT:,} numbers; pass fewer epochs or fewer rows of X"
        )
    responses = subject.respond_after(encoded, np.minimum(output_epochs, subject.output_epochs))
    return network.coding.decode(responses)
