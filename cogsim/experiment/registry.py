"""The registry of studies, each with its protocol, report function and default spec.

This module imports no kernels or plotting libraries, so that `cogsim list` starts quickly.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

from cogsim.core.errors import CogsimError
from cogsim.core.registry import Registry

if TYPE_CHECKING:
    from cogsim.experiment.procedure import Protocol

DEFAULT_STUDY = "dissociation"

ReportFunction = Callable[[Any], Any]
"""A function from a run's `Results` to a `cogsim.analysis.Report`."""
RebuildFunction = Callable[[Any, Mapping[str, Path]], Any]
"""A function from a stored `Manifest` and its data file paths, by name, to a `RunDesign`."""


@dataclass(frozen=True)
class Study:
    """The arguments of one call to `register`."""

    name: str
    protocol: "Protocol[Any] | str"
    report: ReportFunction | str | None
    spec: Mapping[str, Any] | Path | None
    rebuild_design: RebuildFunction | str | None
    is_builtin: bool

    def load_protocol(self) -> "Protocol[Any]":
        """Return the validated protocol, and import it if it was given by name."""
        return _validate_protocol(self.name, self._import_if_named(self.protocol))

    def load_report(self) -> ReportFunction | None:
        """Return the report function or None, and import it if it was given by name."""
        if self.report is None:
            return None
        return _validate_report_function(self.name, self._import_if_named(self.report))

    def load_rebuild_function(self) -> RebuildFunction | None:
        """Return `rebuild_design`, and import it if it was given by name."""
        return cast("RebuildFunction | None", self._import_if_named(self.rebuild_design))

    @property
    def has_user_report(self) -> bool:
        """Whether only the script that registers the study can write its report."""
        return not self.is_builtin and self.report is not None

    @property
    def summary(self) -> str:
        """The first comment line of the spec's file, if there is one."""
        if not isinstance(self.spec, Path):
            return ""
        lines = self.spec.read_text("utf-8-sig").splitlines()
        return next((line.lstrip("# ") for line in lines if line.startswith("#")), "")

    def _import_if_named(self, object_or_name: object) -> object:
        if not isinstance(object_or_name, str):
            return object_or_name
        try:
            return resolve_name(object_or_name)
        except (ImportError, AttributeError, ValueError) as error:
            raise CogsimError(
                f"study {self.name!r}: cannot import {object_or_name!r}: {error}"
            ) from error


_STUDIES: Registry[Study] = Registry("study")


def _load_registry() -> Registry[Study]:
    import_module("cogsim.studies")  # Importing the built-in studies registers them.
    return _STUDIES


def get_study(name: str) -> Study | None:
    """Return the study registered as `name`, whether or not a spec can name it."""
    return _load_registry().get(name)


def list_spec_studies() -> dict[str, Study]:
    """Return the studies that a spec can select, by name, with the built-in ones first."""
    return {name: study for name, study in _load_registry().items() if not study.rebuild_design}


def register(
    study: str,
    protocol: "Protocol[Any] | str",
    *,
    report: ReportFunction | str | None = None,
    spec: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    rebuild_design: RebuildFunction | str | None = None,
) -> None:
    """Register a study, so that `cogsim.run` and specs can select it by name.

    Parameters
    ----------
    study : str
        The study's name. A user study may be registered again, but a built-in one may not.
    protocol : Protocol or str
        The procedure for one subject. This and `report` may also be given by name, as
        ``"package.module:name"``, and are then imported only when they are needed.
    report : callable or str, optional
        ``report(results)`` returns a `cogsim.analysis.Report`. Without one, the report gives
        the means of the study's tables.
    spec : dict or path-like, optional
        The spec that ``cogsim.run(study)`` runs, or its TOML file. Another spec that names this
        study takes its tasks, kind, lesions, measures and trials from here, unless it has its own.
    rebuild_design : callable or str, optional
        Only for a study whose design is built in code, as a fit's is. No spec can name it.
        ``rebuild_design(manifest, data_paths)`` returns the design of a stored run.

    Raises
    ------
    CogsimError
        If `study` is the name of a built-in study, or an argument has the wrong type.

    Examples
    --------
    >>> import cogsim, tempfile
    >>> from cogsim.core.registry import temporary_parts
    >>> from cogsim.experiment.protocol import Protocol
    >>> def simulate(case):
    ...     return {"subjects": {"patterns": len(case.task.inputs)}}
    >>> with temporary_parts(), tempfile.TemporaryDirectory() as out:
    ...     register("sizes", Protocol(simulate), spec={"tasks": ["xor"], "subjects": 2})
    ...     cogsim.run("sizes", out, jobs=1, report=False)
    <Results 'sizes': 2 subjects on xor; tables: subjects>
    """
    if not isinstance(protocol, str):
        _validate_protocol(study, protocol)
    if report is not None and not isinstance(report, str):
        _validate_report_function(study, report)
    if isinstance(spec, str | os.PathLike):
        spec = Path(spec).expanduser().absolute()
    elif spec is not None and not isinstance(spec, Mapping):
        raise CogsimError(f"study {study!r}: spec must be a dict or a path, not {spec!r:.60}")
    # A user's study may reuse cogsim's code, so a built-in one is identified by its package.
    package = f"cogsim.studies.{str(study).replace('-', '_')}."
    if str(study).startswith("cogsim."):
        package = "cogsim."
    is_builtin = isinstance(protocol, str) and protocol.startswith(package) and not get_study(study)
    registered_study = Study(study, protocol, report, spec, rebuild_design, is_builtin)
    _load_registry().add(study, registered_study, source=Study if is_builtin else None)


def _validate_protocol(study_name: str, protocol: object) -> Protocol:
    from cogsim.experiment.procedure import Protocol  # It imports the kernels.

    if not isinstance(protocol, Protocol):
        raise CogsimError(
            f"study {study_name!r}: protocol must be a Protocol, such as Protocol(simulate), "
            f"not a {type(protocol).__name__}"
        )
    return protocol


def _validate_report_function(study_name: str, report: object) -> ReportFunction:
    if not callable(report):
        raise CogsimError(
            f"study {study_name!r}: report must be a function from results to a Report, "
            f"not a {type(report).__name__}"
        )
    return report
