"""Every public name has a docstring with its parameters, and an example that runs as a doctest."""

import inspect
import pkgutil
from contextlib import suppress
from functools import cached_property
from importlib import import_module

import pytest

import cogsim
from cogsim.experiment import protocol


def iterate_public_names(package):
    """Yield the functions and classes that `package` and its exported subpackages export."""
    for name in package.__all__:
        value = getattr(package, name)
        if inspect.ismodule(value):
            yield from iterate_public_names(value)
        elif inspect.isfunction(value) or (
            inspect.isclass(value) and not issubclass(value, Warning)
        ):
            yield f"{package.__name__}.{name}", value


PUBLIC_OBJECTS = dict(sorted([*iterate_public_names(cogsim), *iterate_public_names(protocol)]))


def has_parameters(value):
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    if is_error:
        return False
    return bool(inspect.signature(value).parameters)


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_public_name_has_example(name):
    assert ">>>" in (inspect.getdoc(PUBLIC_OBJECTS[name]) or "")


@pytest.mark.parametrize(
    "name", [name for name in PUBLIC_OBJECTS if has_parameters(PUBLIC_OBJECTS[name])]
)
def test_public_name_documents_parameters(name):
    assert "\nParameters\n----------\n" in inspect.getdoc(PUBLIC_OBJECTS[name])


def iterate_functions(namespace, module_name):
    """Yield the functions, methods and getters without a private name that a module defines."""
    for name, value in list(vars(namespace).items()):
        if name.startswith("_") and name not in ("__init__", "__call__"):
            continue
        if isinstance(value, property):
            value = value.fget
        elif isinstance(value, cached_property):
            value = value.func
        elif isinstance(value, classmethod | staticmethod):
            value = value.__func__
        if inspect.isfunction(value) and value.__module__ == module_name:
            yield value
        elif inspect.isclass(value) and value.__module__ == module_name and name == value.__name__:
            yield from iterate_functions(value, module_name)


def test_public_signatures_can_be_inspected():
    functions = []
    for module in pkgutil.walk_packages(cogsim.__path__, "cogsim."):
        # The CLI's modules are not a Python interface. One that lacks brian2 raises CogsimError.
        if not module.name.startswith("cogsim.cli."):
            with suppress(cogsim.CogsimError):
                functions += iterate_functions(import_module(module.name), module.name)
    assert cogsim.run in functions and cogsim.Task.from_table.__func__ in functions

    unquoted_names = {}
    for function in functions:
        try:
            inspect.signature(function)
        except NameError as error:
            unquoted_names[f"{function.__module__}.{function.__qualname__}"] = error.name
    assert unquoted_names == {}, "quote each annotation that names a TYPE_CHECKING import"
