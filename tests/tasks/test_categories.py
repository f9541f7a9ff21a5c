"""The category structures from laboratory experiments."""

import pytest

import cogsim
from oracles.shepard import SHEPARD_CATEGORIES


@pytest.mark.parametrize(("number", "labels"), list(enumerate(SHEPARD_CATEGORIES.values(), 1)))
def test_shepard_tasks_match_published_labels(number, labels):
    assert "".join(cogsim.tasks.make(f"shepard-{number}").labels) == labels


def test_partial_xor_leaves_one_quadrant_untrained():
    x, y = cogsim.tasks.partial_xor().inputs.T
    assert set(zip(x > 3, y > 3, strict=True)) == {(False, False), (True, True), (False, True)}
