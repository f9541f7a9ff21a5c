"""Import rules between cogsim, tests and benchmarks. The last two use oracles/ for common code."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FORBIDDEN_IMPORTS = {
    "cogsim": {"tests", "benchmarks", "oracles"},
    "oracles": {"tests", "benchmarks"},
    "tests": {"benchmarks"},
    "benchmarks": {"tests"},
}


def iterate_imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("directory_name", FORBIDDEN_IMPORTS)
def test_directory_imports_no_forbidden_package(directory_name):
    imports = {
        path: set(iterate_imported_packages(path)) for path in (ROOT / directory_name).rglob("*.py")
    }
    assert any("numpy" in packages for packages in imports.values())
    assert [
        path for path, packages in imports.items() if packages & FORBIDDEN_IMPORTS[directory_name]
    ] == []


def iterate_imported_modules(path, module_names):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: relative import"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in module_names else node.module


def test_modules_have_no_import_cycle():
    """import-linter compares siblings, and so misses a cycle through a parent's __init__.py."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "cogsim").rglob("*.py")
    }
    imports = {name: set(iterate_imported_modules(path, paths)) for name, path in paths.items()}
    imports["cogsim.core.task"] = {
        name
        for name in imports["cogsim.core.task"]
        if not name.startswith(("cogsim.tables.", "cogsim.images."))
    }
    assert "cogsim.core.space" in imports["cogsim.core.task"]
    TopologicalSorter(imports).prepare()  # Raises CycleError, which lists the modules.
