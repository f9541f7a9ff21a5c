import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim.core.coding import Coding
from cogsim.core.seeds import derive_seed
from cogsim.core.space import Column, InputSpace


def test_spiral_rule_selects_radially_nearest_arm():
    task = cogsim.tasks.two_spirals()
    assert task.labels.tolist() == ["positive", "negative"] * 97
    X = np.random.default_rng(1).uniform(-6.5, 6.5, (2000, 2))
    # Enumerate the angles at which each arm crosses a point's ray.
    crossing_angles = np.arctan2(X[:, 0], X[:, 1])[:, None] + 2 * np.pi * np.arange(-1, 5)
    distances = []
    for angle in crossing_angles, crossing_angles - np.pi:
        radius = 6.5 * (104 - angle * 16 / np.pi) / 104
        distance = np.abs(radius - np.hypot(*X.T)[:, None])
        distances.append(
            np.where((angle >= 0) & (angle <= 6 * np.pi), distance, np.inf).min(axis=1)
        )
    assert (task.rule(X) == np.argmin(distances, axis=0)).all()


def test_xor_matches_published_grid():
    task = cogsim.tasks.xor()
    assert np.unique(task.inputs).tolist() == [k / 10 for k in range(1, 11)]
    assert ((task.targets[:, 0] > 0) == ((task.inputs > 0.55).sum(axis=1) == 1)).all()


@pytest.mark.parametrize(
    "codes",
    [
        ((0.5,), (-0.5,)),
        ((0.0,), (1.0,)),
        ((0.5, -0.5), (-0.5, 0.5), (0, 0)),
        Coding.of("abcd").codes,
    ],
)
def test_evidence_is_highest_for_nearest_code(codes):
    coding = Coding(tuple(range(len(codes))), codes)
    outputs = np.random.default_rng(1).uniform(-1, 1, (500, coding.output_count))
    distances = ((outputs[:, None] - coding.vectors) ** 2).sum(axis=2)
    assert (coding.evidence(outputs).argmax(axis=1) == distances.argmin(axis=1)).all()


@settings(derandomize=True, deadline=None)
@given(st.floats(0, 1), st.integers(-3, 9), st.integers(0, 2), st.sampled_from([0.1, 0.3]))
def test_decoding_inverts_encoding(fraction, count, level, size):
    space = InputSpace(
        (
            Column("far", 1e6, 1e6 + 1, shift=1e6, scale=0.3),
            Column("count", -3, 9, whole=True, shift=2.2, scale=3.1),
            Column("colour", 0, 2, levels=("a", "b", "c")),
            Column("size", 0.1, 0.3, step=0.2, shift=0.2, scale=0.1),
        )
    )
    far, *rest = space.decode(space.encode(np.array([[1e6 + fraction, count, level, size]])))[0]
    assert far == pytest.approx(1e6 + fraction, abs=1e-6) and rest == [count, level, size]


def test_distinct_keys_derive_distinct_seeds():
    keys = [(1, "xor", 1), (1, "xor", 2), (2, "xor", 1), (1, "xor1"), (1, "xor", 1, "growth")]
    assert len({derive_seed(*key) for key in keys}) == len(keys)
    assert derive_seed(np.int64(1), "xor", np.int64(1)) == derive_seed(1, "xor", 1)
