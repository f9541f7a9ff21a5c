"""Settings validate every copy, and can be subclassed in any kind of script."""

import copy
import sys

import pytest

import cogsim
from cogsim.core.settings import Settings


def test_copy_replace_rejects_invalid_values_and_unknown_names():
    with pytest.raises(cogsim.CogsimError, match=r"pool: .* not -5"):
        copy.replace(cogsim.Learner(), pool=-5)
    with pytest.raises(cogsim.CogsimError, match="unknown setting 'poool'"):
        copy.replace(cogsim.Learner(), poool=4)


def test_copy_replace_converts_values_and_keeps_unset_fields_unset():
    learner = copy.replace(cogsim.Learner(pool=4), units="gaussian")
    assert learner.given == {"units": ("gaussian",), "pool": 4}


def test_settings_subclass_needs_no_source_file(tmp_path, monkeypatch):
    launcher = tmp_path / "launcher.py"
    launcher.write_text("if True:\n    pass\nelse:\n    pass\n")
    monkeypatch.setattr(sys.modules["__main__"], "__file__", str(launcher), raising=False)
    namespace = {"__name__": "__main__", "Settings": Settings}
    exec("\n\nclass Delay(Settings):\n    days: int = 1\n", namespace)
    assert namespace["Delay"](days=2).days == 2
