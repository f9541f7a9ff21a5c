"""Using cogsim as a library leaves the caller's process-wide state unchanged."""

import os
import subprocess
import sys

import numba
import numpy as np

from cogsim.core.simd import kernel

NUMBA_SCRIPT = """
import numba, numpy as np

def count_divisions():
    @numba.njit(error_model="numpy")
    def divide_repeatedly(value, count):
        for _ in range(count):
            value = 1 / (1 + value)
        return value

    divide_repeatedly(1.0, 3)
    return divide_repeatedly.inspect_llvm(divide_repeatedly.signatures[0]).count("fdiv")

print(count_divisions())
import cogsim
cogsim.grow(cogsim.tasks.xor())
print(count_divisions())
"""
STATE_SCRIPT = """
import gc, logging, os, random, signal, sys, warnings
import matplotlib, numpy as np, sklearn
import rich.style  # Its own import draws one number from `random`.

def get_state():
    return {
        "environment": dict(os.environ),
        "rcParams": dict(dict.items(matplotlib.rcParams)),
        "logging": [(log.level, log.handlers[:]) for log in map(logging.getLogger, ["", "cogsim"])],
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "hooks": (sys.excepthook, sys.unraisablehook, warnings.showwarning),
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count() > 0),
        "random": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        "numpy": (np.geterr(), np.get_printoptions()),
        "sklearn": sklearn.get_config(),
    }

matplotlib.rcParams["font.size"] = 23
gc.freeze()
initial_state = get_state()
import cogsim
spec = {"tasks": ["xor"], "subjects": 2, "lesions": {}, "trials": {"count": 8}}
cogsim.run(spec, "run", jobs=1)
cogsim.run(spec, "run", subjects=4, jobs=2, report=False)
print([name for name, value in get_state().items() if value != initial_state[name]])
"""


def run_script(script, working_directory):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    arguments = [sys.executable, "-c", script]
    return subprocess.check_output(arguments, cwd=working_directory, env=environment, text=True)


def test_caller_numba_code_compiles_as_before(tmp_path):
    count_before, count_after = run_script(NUMBA_SCRIPT, tmp_path).split()
    assert count_before == count_after != "0"


def test_kernel_loops_are_not_unrolled_at_runtime():
    def divide_repeatedly(values, count):
        for index in range(len(values)):
            for _ in range(count):
                values[index] = 1 / (1 + values[index])

    compiled = kernel(divide_repeatedly)
    compiled._cache = numba.core.caching.NullCache()  # Cached code cannot be inspected.
    values = np.ones(2)
    compiled(values, 2)
    np.testing.assert_array_equal(values, 1 / 1.5)
    llvm_code = compiled.inspect_llvm(compiled.signatures[0])
    assert "llvm.loop.unroll.runtime.disable" in llvm_code and ".epil" not in llvm_code


def test_run_and_report_leave_process_state_unchanged(tmp_path):
    assert run_script(STATE_SCRIPT, tmp_path) == "[]\n"
