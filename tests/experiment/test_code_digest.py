"""What the digest of user code depends on, and what it ignores."""

import os
import subprocess
import sys
from importlib import invalidate_caches

import pytest

from cogsim.experiment.code_digest import compute_code_digest

IMPORTS = """
import argparse, dataclasses, enum, functools, logging, threading
import numba, numpy as np, pandas as pd, cogsim
from cogsim.core.settings import Settings
"""
# Each script defines `part`. VALUE stands for the number that is edited.
EDITED_SCRIPTS = {
    "literal": "def part(x): return x * VALUE",
    "global": "K = VALUE\ndef part(x): return x * K",
    "comprehension": "K = VALUE\ndef part(x): return sum(K * item for item in x)",
    "default": "def part(x, k=VALUE): return x * k",
    "keyword-default": "def part(x, *, k=VALUE): return x * k",
    "closure": "part = (lambda k: lambda x: x * k)(VALUE)",
    "helper": "def scale(x): return x * VALUE\ndef part(x): return scale(x)",
    "recursion": "def part(x): return part(x - 1) if x else VALUE",
    "cached-helper": "@functools.cache\ndef scale(x): return VALUE\ndef part(x): return scale(x)",
    "jitted-helper": "@numba.njit\ndef scale(x): return VALUE\ndef part(x): return scale(x)",
    "wraps-builtin": "@functools.wraps(cogsim.tasks.xor)\ndef part(): return VALUE",
    "partial": "part = functools.partial(pow, exp=VALUE)",
    "array": "W = np.zeros(5000); W[2500] = VALUE\ndef part(x): return W @ x",
    "data-frame": "T = pd.DataFrame({'a': ['b'], 'k': [VALUE]})\ndef part(x): return T.k",
    "set": "S = {'a', 'b', 'c', 'd', VALUE}\ndef part(x): return x in S",
    "cycle": "L = [VALUE]; L.append(L)\ndef part(x): return len(L)",
    "attribute": "A = argparse.Namespace(k=VALUE)\ndef part(x): return A.k",
    "item": "D = {'k': VALUE}\ndef part(x): return D['k']",
    "variable-key": "D = {'k': VALUE}\ndef part(x): return D[x]",
    "enum": "E = enum.Enum('E', {'K': VALUE})\ndef part(x): return E.K.value",
    "settings": "M = cogsim.Mala(beta=VALUE)\ndef part(x): return M",
    "lock": "L = threading.Lock(), logging.getLogger('a'), VALUE\ndef part(x): return L",
    "base-class": "class Base:\n def run(self): return VALUE\nclass part(Base): pass",
    "property": "class part:\n @property\n def k(self): return VALUE",
    "static-method": "class part:\n @staticmethod\n def k(): return VALUE",
    "field-default": "class part(Settings):\n k: int = VALUE",
    "private-default": "class part(Settings):\n _k: int = VALUE",
    "instance": "class P:\n def __call__(self): return self.k\npart = P(); part.k = VALUE",
}


def compute_script_digest(script, value=2):
    namespace = {"__name__": "user_script"}
    exec(IMPORTS + script.replace("VALUE", str(value)), namespace)
    return compute_code_digest([namespace["part"]], {})


@pytest.mark.parametrize("script", EDITED_SCRIPTS.values(), ids=EDITED_SCRIPTS)
def test_digest_changes_only_with_edit(script):
    first, repeated, edited = (compute_script_digest(script, value) for value in (2, 2, 3))
    assert first == repeated != edited


@pytest.mark.parametrize(
    "script",
    [
        "def part(x):\n 'Docstring VALUE.'\n return x  # VALUE",
        "SUBJECTS = VALUE\ndef part(x): return x",
        "A = argparse.Namespace(k=1, shard=VALUE)\ndef part(x): return A.k",
        "D = {'k': 1, 'shard': VALUE}\ndef part(x): return D['k']",
        "x = VALUE\ndef part(x): return lambda: x",
    ],
)
def test_digest_ignores_values_that_are_not_read(script):
    assert compute_script_digest(script, 2) == compute_script_digest("\n\n" + script, 3)


@pytest.mark.parametrize(
    "script",
    [
        "import lab_helpers\ndef part(): return lab_helpers.K",
        "def part():\n import lab_helpers\n return lab_helpers.K",
    ],
)
def test_digest_covers_imported_user_module(script, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    digests = []
    for value in (2, 2, 3):
        (tmp_path / "lab_helpers.py").write_text(f"K = {value}")
        invalidate_caches()
        digests.append(compute_script_digest(script))
        sys.modules.pop("lab_helpers", None)
    assert digests[0] == digests[1] != digests[2]


def test_digest_covers_part_looked_up_by_name():
    def compute_digest(name, factor):
        return compute_code_digest([lambda find: find("inner")], {name: [lambda: factor]})

    assert compute_digest("inner", 2) != compute_digest("inner", 3)
    assert compute_digest("unused", 2) == compute_digest("unused", 3)


def test_digest_is_equal_in_new_process():
    script = (
        f"from {__name__} import *\n"
        "print(*map(compute_script_digest, EDITED_SCRIPTS.values()), sep='\\n')"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    digests = dict(zip(EDITED_SCRIPTS, output.split(), strict=True))
    assert digests == {name: compute_script_digest(text) for name, text in EDITED_SCRIPTS.items()}
