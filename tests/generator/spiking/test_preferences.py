"""The caller's brian2 preferences and device neither affect a simulation nor are changed by it."""

import gc
import logging
import subprocess
import sys

import numpy as np
import pytest

import cogsim
from cogsim.generator.spiking import circuit as circuit_module
from cogsim.generator.spiking import drive
from cogsim.generator.spiking.brian import brian2

CALLER_PREFERENCES = {
    "core.default_float_dtype": np.float32,
    "core.default_integer_dtype": np.int8,
    "core.network.default_schedule": ["start", "resets", "thresholds", "groups", "synapses", "end"],
    "codegen.target": "cython",
    "codegen.loop_invariant_optimisations": False,
}
PREFERENCE_FILE_SCRIPT = """
import logging, brian2, numpy as np, cogsim
brian2.set_device("cpp_standalone", build_on_run=False)
def get_state():
    return dict(brian2.prefs), brian2.get_device(), set(logging.getLogger("brian2").handlers)
initial_state = get_state()
assert brian2.prefs.core.default_float_dtype is np.float32
generator = cogsim.SpikingLangevin(codegen="numpy", circuits=64, settling=0.1)
np.save("readout.npy", generator.record(cogsim.load("xor.npz"), "positive", 0.04).readout)
assert get_state() == initial_state
"""


@pytest.fixture
def caller_preferences():
    """Restore the preferences, and discard networks that were cached under other ones."""
    initial_preferences = dict(brian2.prefs)
    yield brian2.prefs
    brian2.prefs.update(initial_preferences)
    circuit_module._get_circuit_batch.cache_clear()


@pytest.mark.parametrize("name", CALLER_PREFERENCES)
def test_preference_does_not_change_spikes_and_is_preserved(name, caller_preferences, circuit, xor):
    expected = circuit.record(xor, "positive", 0.04)
    circuit_module._get_circuit_batch.cache_clear()
    caller_preferences[name] = CALLER_PREFERENCES[name]
    expected_preferences = dict(caller_preferences)
    recording = circuit.record(xor, "positive", 0.04)
    np.testing.assert_array_equal(recording.spike_neurons, expected.spike_neurons)
    np.testing.assert_array_equal(recording.readout, expected.readout)
    assert dict(caller_preferences) == expected_preferences


def test_preference_file_and_standalone_device_have_no_effect(circuit, xor, tmp_path):
    (tmp_path / "brian_preferences").write_text("core.default_float_dtype = float32\n")
    xor.save(tmp_path / "xor.npz")
    subprocess.run([sys.executable, "-c", PREFERENCE_FILE_SCRIPT], cwd=tmp_path, check=True)
    expected = circuit.record(xor, "positive", 0.04).readout
    np.testing.assert_array_equal(np.load(tmp_path / "readout.npy"), expected)


def test_preferences_are_restored_after_error(caller_preferences, circuit, xor, monkeypatch):
    caller_preferences["core.default_float_dtype"] = np.float32
    monkeypatch.setattr(drive.LangevinDrive, "__call__", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        circuit.record(xor, "positive", 0.04)
    assert caller_preferences["core.default_float_dtype"] is np.float32


def test_compiler_check_leaves_no_log_handler():
    handlers = logging.getLogger("brian2").handlers
    expected = set(handlers)
    circuit_module._resolve_codegen_target.__wrapped__("auto")
    assert set(handlers) == expected


def test_frozen_objects_stay_frozen(circuit, xor):
    tracked_object = []
    gc.freeze()
    try:
        cogsim.generate(xor, "positive", 2, generator=circuit)
        assert not any(candidate is tracked_object for candidate in gc.get_objects())
    finally:
        gc.unfreeze()
    assert any(candidate is tracked_object for candidate in gc.get_objects())
