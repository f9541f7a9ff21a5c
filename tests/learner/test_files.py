import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim import CogsimError


@pytest.fixture(scope="module")
def network_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "net.npz"
    cogsim.grow(cogsim.tasks.xor()).network.save(path)
    return path


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_corrupted_file_is_rejected_or_loads_same_network(
    network_path, offset_fraction, xor_mask, truncate
):
    data = bytearray(network_path.read_bytes())
    corrupted_path = network_path.with_name("damaged.npz")
    data[int(offset_fraction * len(data))] ^= xor_mask
    corrupted_path.write_bytes(data[: int(offset_fraction * len(data))] if truncate else data)
    try:
        assert (cogsim.load(corrupted_path).weights == cogsim.load(network_path).weights).all()
    except CogsimError as error:
        assert "damaged.npz" in str(error)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: {"weights": a["weights"][:, 1:]}, "do not fit"),
        (lambda a: {"weights": a["weights"] * np.nan}, "not finite"),
        (lambda a: {"kinds": a["kinds"] + 9}, "unknown kind"),
        (lambda a: {"recruits": a["recruits"] - 5}, "out of order"),
        (lambda a: {"weights": np.array([print], object)}, "Object arrays cannot be loaded"),
        (
            lambda a: {"header": json.dumps(json.loads(str(a["header"])) | {"format": 99})},
            "upgrade",
        ),
    ],
)
def test_inconsistent_archive_error_names_cause(network_path, tmp_path, change, message):
    with np.load(network_path) as arrays:
        np.savez(tmp_path / "bad.npz", **dict(arrays) | change(arrays))
    with pytest.raises(CogsimError, match=message):
        cogsim.load(tmp_path / "bad.npz")


def test_missing_file_or_directory_error_names_path(network_path, tmp_path):
    with pytest.raises(CogsimError, match=r"none\.npz: cannot read"):
        cogsim.load(tmp_path / "none.npz")
    with pytest.raises(CogsimError, match=r"net\.npz: cannot write"):
        cogsim.load(network_path).save(tmp_path / "none" / "net.npz")
