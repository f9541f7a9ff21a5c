"""A small table of real measurements with correlated features."""

from cogsim.core.task import Task
from cogsim.tasks.registry import register


@register("wine")
def wine() -> Task:
    """scikit-learn's 178 wines from three cultivars, with 13 chemical measurements of each.

    Returns
    -------
    Task

    Examples
    --------
    >>> wine().inputs.shape
    (178, 13)
    """
    from sklearn.datasets import load_wine

    data = load_wine(as_frame=True)
    return Task.from_arrays(data.data, data.target_names[data.target], name="wine")
