"""brian2 is optional, and affects neither Ctrl-C nor the state of the caller's process."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import cogsim
from cogsim.generator.spiking import drive
from cogsim.generator.spiking.brian import brian2

NO_COMPILER_SCRIPT = """
import pickle, random, signal, sys, warnings
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import cogsim, cogsim.subjects.types, cogsim.studies.spiking.protocol

network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
sys.modules["brian2"] = None
cogsim.lesion(network, "weight-noise", 0.5)
try:
    cogsim.SpikingLangevin()
except cogsim.CogsimError as error:
    print(error)
del sys.modules["brian2"]

assert "brian2" not in sys.modules

def get_process_state():
    generators = pickle.dumps((np.random.get_state(), random.getstate()))
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return generators, handlers, sys.excepthook, warnings.showwarning, signal.signal, np.geterr()

initial_state = get_process_state()
circuit = cogsim.lesion(cogsim.SpikingLangevin(settling=0.02), "membrane-noise", 0.1)
with ThreadPoolExecutor(1) as pool:
    print(pool.submit(cogsim.generate, network, "positive", 2, generator=circuit).result())
assert get_process_state() == initial_state
try:
    cogsim.generate(network, "positive", 2, generator=circuit, codegen="cython")
except cogsim.CogsimError as error:
    print(error)
"""


def test_new_process_without_compiler_falls_back_to_numpy(xor):
    environment = os.environ | {"CC": "no-such-compiler", "CXX": "no-such-compiler"}
    process = subprocess.run(
        [sys.executable, "-c", NO_COMPILER_SCRIPT], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.splitlines() == [
        "the spiking generator needs brian2 (the extra 'spiking'): "
        f"{sys.executable} -m pip install brian2",
        "<Examples: 2 of 'positive', with 2 inputs>",
        'codegen: "cython" needs a working C++ compiler; use "auto" or "numpy"',
    ]
    assert (
        process.stderr == "No C++ compiler works here, so brian2 will use numpy, which is slower.\n"
    )


def patch_drive_to_interrupt(step, monkeypatch, action):
    original_call = drive.LangevinDrive.__call__

    def call_with_interrupt(self, current_step, *arrays):
        if current_step == step:
            action()
        original_call(self, current_step, *arrays)

    monkeypatch.setattr(drive.LangevinDrive, "__call__", call_with_interrupt)


def test_ctrl_c_raises_under_brian2_handler(circuit, xor, monkeypatch):
    expected = circuit.record(xor, "positive", 0.04)
    previous_handler = signal.signal(
        signal.SIGINT, brian2._InterruptHandler(signal.default_int_handler)
    )
    try:
        patch_drive_to_interrupt(210, monkeypatch, lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            circuit.record(xor, "positive", 0.04)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert brian2.prefs.core.stop_on_keyboard_interrupt and brian2.prefs.codegen.target == "auto"
    monkeypatch.undo()
    np.testing.assert_array_equal(circuit.record(xor, "positive", 0.04).x, expected.x)


def test_stopped_simulation_raises_error(circuit, xor, monkeypatch):
    patch_drive_to_interrupt(9, monkeypatch, brian2.stop)
    with pytest.raises(cogsim.CogsimError, match="stopped after 10 of"):
        circuit.record(xor, "positive", 0.04)
    monkeypatch.undo()
    assert circuit.record(xor, "positive", 0.04).x.shape == (1, 3, 2)


def test_cython_agrees_with_numpy_and_compiles_once(circuit, xor, iris):
    from brian2.codegen.runtime.cython_rt.extension_manager import cython_extension_manager

    compiled = circuit.replace(codegen="cython")
    cython_recording, numpy_recording = (
        generator.record(xor, "positive", 0.04) for generator in (compiled, circuit)
    )
    np.testing.assert_array_equal(cython_recording.spike_neurons, numpy_recording.spike_neurons)
    modules = set(cython_extension_manager._code_cache)
    assert modules
    for name in cogsim.lesions.LESIONS.select_for_types(cogsim.SpikingLangevin):
        compiled = cogsim.lesion(compiled, name, 0.3)
    compiled.replace(beta=3, jump=0.2).trials(iris, 21, 1, seed=2)
    assert set(cython_extension_manager._code_cache) == modules
