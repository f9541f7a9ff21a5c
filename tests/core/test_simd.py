import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from cogsim.core.simd import allocate_buffers, cache_dispatch, kernel
from cogsim.core.simd.elementary import compute_cos_sin, exp, ln, sigmoid
from cogsim.core.simd.lanes import (
    accumulate_row_sums,
    build_zero_tile,
    fill,
    from_bits,
    get_lane_indices,
    load,
    load_tile,
    store,
    sum_lanes,
)
from cogsim.core.simd.philox import compute_philox_block, convert_uniforms_to_normals, fill_uniform


@kernel
def compute_elementary_functions(x, out):
    for k in range(0, len(x), 16):
        lanes = load(x, k)
        store(out, (0, k), sigmoid(lanes))
        store(out, (1, k), exp(lanes))
        store(out, (2, k), ln(lanes))
        cosine, sine = compute_cos_sin(lanes)
        store(out, (3, k), cosine)
        store(out, (4, k), sine)


@pytest.mark.parametrize(
    ("row", "x", "reference", "rtol", "atol"),
    [
        (0, np.linspace(-30, 30, 16000), lambda x: expit(x) - 0.5, 0, 4e-7),
        (1, np.linspace(-40, 40, 16000), np.exp, 4e-7, 0),
        (2, np.geomspace(1e-30, 1e30, 16000), np.log, 2e-7, 1e-7),
        (3, np.linspace(0, 1, 16000), lambda x: np.cos(2 * np.pi * x), 0, 3e-7),
        (4, np.linspace(0, 1, 16000), lambda x: np.sin(2 * np.pi * x), 0, 3e-7),
    ],
)
def test_elementary_functions_match_libm(row, x, reference, rtol, atol):
    x, out = x.astype(np.float32), np.empty((5, len(x)), np.float32)
    compute_elementary_functions(x, out)
    np.testing.assert_allclose(out[row], reference(x.astype(float)), rtol=rtol, atol=atol)


def test_sigmoid_saturates_exactly():
    x, out = np.geomspace(17, 1e30, 1600, dtype=np.float32), np.empty((5, 1600), np.float32)
    compute_elementary_functions(-x, out)
    assert (out[0] == -0.5).all()


@kernel
def compute_philox_words(seed, counter, out):
    a, b, c, d = compute_philox_block(
        seed, fill(counter[0]), fill(counter[1]), fill(counter[2]), fill(counter[3])
    )
    store(out, 0, from_bits(a))
    store(out, 1, from_bits(b))
    store(out, 2, from_bits(c))
    store(out, 3, from_bits(d))


@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [  # Random123's known-answer vectors
        (0, [0] * 4, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        (-1, [0xFFFFFFFF] * 4, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            0x299F31D0_A4093822,
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_matches_known_answer_vectors(key, counter, expected):
    out = np.empty((4, 16), np.float32)
    compute_philox_words(key, np.array(counter), out)
    assert (expected == out.view(np.uint32).T).all()


@kernel
def fill_normals(out):
    fill_uniform(out, len(out), 4, 1, get_lane_indices(), 0, 0)
    convert_uniforms_to_normals(out, len(out), 0, 4)


def test_normals_are_normal_and_uncorrelated():
    out = np.empty((4000, 4, 16), np.float32)
    fill_normals(out)
    assert stats.kstest(out.ravel(), "norm").pvalue > 1e-3
    rows = out.transpose(1, 0, 2).reshape(4, -1)
    np.testing.assert_allclose(np.corrcoef(rows), np.eye(4), atol=4 / np.sqrt(rows.shape[1]))


@kernel
def compute_row_sums(rows, out):
    accumulate_row_sums(out, (0, 0), load_tile(rows, 0, build_zero_tile(8)))
    for row in range(8):
        out[1, row] = sum_lanes(load(rows, row))


def test_tile_sums_equal_single_row_sums():
    rows, out = allocate_buffers((8, 16), (2, 8))
    rows[:] = np.random.default_rng(1).normal(size=rows.shape)
    compute_row_sums(rows, out)
    assert (out[0] == out[1]).all()
    np.testing.assert_allclose(out[0], rows.sum(axis=1, dtype=float), atol=1e-5)


def test_cached_dispatch_distinguishes_argument_classes():
    @cache_dispatch
    @kernel
    def scale_value(x, factors):
        if factors is None:
            return 2 * x
        return x * factors[0]

    calls = [(2, None), (2.5, None), (2, np.array([3.0])), (4, None)]
    assert [scale_value(*arguments) for arguments in calls] == [4, 5, 6, 8]
