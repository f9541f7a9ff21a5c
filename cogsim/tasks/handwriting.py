"""Handwritten digits, as images."""

from cogsim.core.task import Task
from cogsim.tasks.registry import register


@register("digits")
def digits() -> Task:
    """scikit-learn's 1,797 handwritten digits, of 8 x 8 pixels from 0 (paper) to 16 (ink).

    Returns
    -------
    Task

    Examples
    --------
    >>> digits().space.picture_shape
    (8, 8)
    """
    from sklearn.datasets import load_digits

    data = load_digits()
    return Task.from_images(data.images, data.target, name="digits")
