"""A user's functions may have annotations that name imports made only under TYPE_CHECKING."""

from annotationlib import get_annotations
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pytest

import cogsim
from cogsim.core.registry import temporary_parts
from tests.experiment.helpers import assert_results_identical, run_spec

if TYPE_CHECKING:
    from numpy.typing import NDArray


@pytest.fixture(autouse=True)
def restore_registries():
    with temporary_parts():
        yield


def test_constraint_function_with_unresolved_annotation():
    def is_below_diagonal(x1: NDArray, x2: NDArray) -> NDArray:
        return x2 < x1

    network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    x1, x2 = cogsim.generate(network, "positive", 20, where=is_below_diagonal).x.T
    assert (x2 < x1).all()


def test_registered_parts_with_unresolved_annotations_run_in_workers(tmp_path):
    @dataclass
    class Stimuli:
        inputs: NDArray

    @cogsim.tasks.register("halves")
    def build_task(row_count: int = 20, inputs: NDArray | None = None):
        stimuli = Stimuli(np.random.default_rng(0).random((row_count, 2)))
        return cogsim.Task.from_arrays(stimuli.inputs, stimuli.inputs[:, 0] > 0.5)

    @cogsim.learner.register("nearest")
    class NearestNeighbour(cogsim.learner.NumpyLearner):
        def fit(self, task, rng, environment: NDArray) -> dict[str, NDArray]:
            return {"items": task.encoded, "targets": self.coding.vectors[task.answers]}

        def outputs(self, X: NDArray) -> NDArray:
            distances = np.square(Stimuli(X).inputs[:, None] - self.learnt["items"]).sum(axis=2)
            return self.learnt["targets"][distances.argmin(axis=1)]

    spec = {
        "tasks": [{"name": "halves", "row_count": 12}],
        "subjects": 2,
        "learner": {"name": "nearest"},
        "lesions": {},
        "measures": ["accuracy"],
    }
    results = run_spec(spec, tmp_path / "workers", jobs=2)
    assert results.failures.empty and set(results.scores.accuracy) == {1}
    assert_results_identical(results, run_spec(spec, tmp_path / "serial"))
    with pytest.raises(NameError, match="NDArray"):  # Pickling has not replaced the annotations.
        get_annotations(NearestNeighbour.fit)
