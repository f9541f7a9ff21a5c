"""Every built-in learner's model file opens in a process that has imported only `cogsim`."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError
from cogsim.core.registry import is_builtin
from cogsim.learner import LEARNERS

BUILTIN_LEARNERS = [name for name, learner in LEARNERS.items() if is_builtin(learner)]
LOAD_SCRIPT = """
import sys, numpy as np, cogsim
np.save(sys.argv[2], cogsim.load(sys.argv[1])(np.load(sys.argv[2])))
from cogsim.cli import main
main(["generate", sys.argv[1], "--category", "large", "-n", "8"])
"""


@pytest.fixture(scope="module")
def task():
    inputs = np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[0], [6]], 20, axis=0)
    return cogsim.Task.from_arrays(inputs, np.repeat(["small", "large"], 20))


@pytest.mark.parametrize("learner", BUILTIN_LEARNERS)
def test_model_loads_and_generates_in_new_process(learner, task, tmp_path):
    model = cogsim.grow(task, learner=learner).network
    model_path, array_path = tmp_path / "model.npz", tmp_path / "array.npy"
    model.save(model_path)
    np.save(array_path, task.inputs)
    arguments = [sys.executable, "-c", LOAD_SCRIPT, model_path, array_path]
    process = subprocess.run(arguments, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    np.testing.assert_array_equal(np.load(array_path), model(task.inputs))
    examples = pd.read_csv(io.StringIO(process.stdout))[list(task.space.names)]
    np.testing.assert_allclose(examples, cogsim.generate(model, "large", 8).x, rtol=1e-3)


def test_made_loads_in_new_process_and_generate_names_remedy(tmp_path, command):
    made = cogsim.Made(hidden=8, epsilon=1e-3).fit(np.eye(4), np.eye(4), seed=1)
    made.save(tmp_path / "made.npz")
    exit_code, _, message = command("generate", "made.npz", "--category", "a")
    assert exit_code == 1
    script = f"import cogsim; path, n = 'made.npz', 5; print({message.split()[-1]}.tolist())"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert json.loads(output) == made.sample(5).tolist()


def test_generate_applies_lesion_of_saved_learner(task, command):
    cogsim.grow(task, learner="exemplar").network.save("model.npz")
    arguments = ["generate", "model.npz", "--category", "large"]
    intact, lesioned = command(*arguments), command(*arguments, "--lesion", "lower-sensitivity=0.9")
    assert intact[0] == lesioned[0] == 0 and intact[1] != lesioned[1]
    exit_code, _, message = command(*arguments, "--lesion", "output-gain=0.5")
    assert exit_code == 1 and "choices here: " in message


def test_loading_does_not_import_module_named_in_file(task, tmp_path, monkeypatch):
    (tmp_path / "lab_learner.py").write_text("class Learner: pass")
    monkeypatch.syspath_prepend(tmp_path)
    model_path = tmp_path / "model.npz"
    cogsim.grow(task, learner="prototype").network.save(model_path)
    with np.load(model_path) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays["header"])) | {"learner": "lab_learner.Learner"}
    np.savez(model_path, **arrays | {"header": json.dumps(header)})
    with pytest.raises(CogsimError, match="register that class first"):
        cogsim.load(model_path)
    assert "lab_learner" not in sys.modules
