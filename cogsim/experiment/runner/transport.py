"""Serialisation of a workload for workers, including the code of user-defined components."""

import pickle
import site
import sys
from annotationlib import Format, ForwardRef, get_annotations
from io import BytesIO
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from cogsim.core.errors import CogsimError
from cogsim.experiment.worker import Workload


def serialize_workload(workload: Workload) -> bytes:
    """Pickle `workload`, with the code of any component whose module is not installed.

    The bytes are for `deserialize_workload` in this run's workers, and are never stored in a run.
    """
    modules = _list_user_modules(workload)
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        buffer = BytesIO()
        _AnnotationSafePickler(buffer).dump(workload)
        return buffer.getvalue()
    except (pickle.PicklingError, TypeError) as error:
        raise CogsimError(
            f"a task, lesion or other part of your own cannot be sent to workers ({error}); keep "
            "such objects inside its function, or run with one job"
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def deserialize_workload(payload: bytes) -> Workload | CogsimError:
    """Unpickle `payload` and prepare this process to run it. Call it in a worker's main thread.

    An error is returned, not raised, so that the first chunk can propagate it to the user.
    """
    try:
        workload = pickle.loads(payload)
        workload.prepare_process()
    except Exception as error:
        return CogsimError(f"a worker could not start: {type(error).__name__}: {error}")
    return workload


class _AnnotationSafePickler(cloudpickle.Pickler):
    """A pickler that serialises annotations as strings if they name a TYPE_CHECKING import."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ForwardRef):  # A dataclass field's type holds its module's globals.
            return ForwardRef, (value.__forward_arg__,)
        try:
            return super().reducer_override(value)
        except NameError:  # cloudpickle evaluates __annotations__.
            if not isinstance(value, FunctionType):
                raise
        annotate = value.__annotate__
        value.__annotations__ = get_annotations(value, format=Format.STRING)
        try:
            return super().reducer_override(value)
        finally:
            value.__annotate__ = annotate  # This also discards the strings.


def _list_user_modules(workload: Workload) -> list[ModuleType]:
    """List the modules that define components of `workload` and that are not installed."""
    module_names = {getattr(part, "__module__", None) or "" for part in workload.list_components()}
    module_names -= cloudpickle.list_registry_pickle_by_value()
    return [sys.modules[name] for name in module_names if _is_user_module(name)]


def _is_user_module(module_name: str) -> bool:
    # cloudpickle already pickles the code of __main__ by value.
    if module_name.partition(".")[0] in ("cogsim", "__main__"):
        return False
    file_path = getattr(sys.modules.get(module_name), "__file__", None)
    installation_roots = (sys.prefix, sys.base_prefix, site.getusersitepackages())
    return file_path is not None and not any(
        Path(file_path).is_relative_to(root) for root in installation_roots
    )
