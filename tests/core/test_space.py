"""Encoding and decoding rows."""

import numpy as np
import pytest

from cogsim.core.space import Column, InputSpace

SPACE = InputSpace(
    (
        Column("size", 0.5, 9.5, shift=4.1, scale=2.3, precision=0.1),
        Column("colour", 0, 2, levels=("red", "green", "blue")),
        Column("legs", 0, 8, whole=True, shift=3.3, scale=1.7),
    )
)


@pytest.mark.parametrize("shape", [(), (1,), (11,), (5, 4)])
def test_decode_inverts_encode_for_any_batch_count(shape, monkeypatch):
    monkeypatch.setattr("cogsim.core.space.BATCH_ELEMENT_COUNT", 7)
    X = np.random.default_rng(0).integers([5, 0, 0], [96, 3, 9], (*shape, 3)) / [10, 1, 1]
    np.testing.assert_array_equal(SPACE.decode(SPACE.encode(X)), X)
