"""Assembly of a design from a run's cases, manifest and data files. Every study uses this."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from cogsim.core.errors import CogsimError
from cogsim.experiment import versions
from cogsim.experiment.case import BaseCase
from cogsim.experiment.registry import get_study
from cogsim.experiment.specs.axes import to_json_compatible
from cogsim.experiment.specs.spec import AnalysisSettings
from cogsim.experiment.worker import Workload
from cogsim.store.manifest import Manifest, extract_spec_identity
from cogsim.store.run_directory import compute_file_digest


class RunDesign(NamedTuple):
    """The inputs that the runner needs to compute and store a run."""

    manifest: Manifest
    workload: Workload
    """The protocol and cases, which are sent to workers."""
    data_files: Mapping[str, Path | bytes]
    """The path or content of each data file that the run keeps a copy of, by name."""


def assemble_design(
    name: str,
    cases: Sequence[BaseCase],
    cells: list[dict[str, Any]],
    files: Mapping[str, Path | bytes],
    *,
    spec: dict[str, Any],
    columns: Mapping[str, str] | None = None,
    portable: bool = True,
    **manifest_fields: Any,
) -> RunDesign:
    """Build the design of the run `name`, for the registered study that `spec["study"]` names.

    Parameters
    ----------
    name : str
        The run's name.
    cases : sequence of BaseCase
        The case of the first subject in each cell.
    cells : list of dict
        The key columns of each cell, with "task" first.
    files : dict of str to Path or bytes
        The path or content of each data file to copy into the run, by name.
    spec : dict
        JSON-compatible values that identify the run, including "study".
    columns : dict of str to str, optional
        Column descriptions to add to the protocol's.
    portable : bool, default True
        Whether results are identical on every machine, provided that the protocol's are.
    **manifest_fields
        Further fields of the `Manifest`. `subjects`, the cohort size, is required.
    """
    if (study := get_study(spec["study"])) is None:
        raise CogsimError(f"study {spec['study']!r} is not registered; call `register` first")
    if study.has_user_report:
        study.load_report()  # Raises now, and not after a long run.
    protocol = study.load_protocol()
    workload = Workload(protocol, cases, ("task", "subject", *list(cells[0])[1:]))
    portable = portable and protocol.portable
    defaults = {"lesions": {}, "analysis": AnalysisSettings().model_dump()}
    spec = to_json_compatible(
        spec | {key: value for key, value in defaults.items() if key not in spec}
    )
    identity_fields: dict[str, Any] = {
        "cells": cells,
        "files": {
            file_name: compute_file_digest(source)
            if isinstance(source, Path)
            else sha256(source).hexdigest()
            for file_name, source in files.items()
        },
        "patterns": manifest_fields.pop("patterns", {}),
        "numerics": versions.get_numerical_versions(portable, workload.preload),
    }
    manifest = Manifest(
        name=name,
        spec=spec,
        columns={**protocol.columns, **(columns or {})},
        own_report=study.has_user_report,
        portable=portable,
        versions=versions.get_installed_versions(workload.preload),
        machine=versions.get_machine_id(),
        id=sha256(
            json.dumps([identity_fields, extract_spec_identity(spec)], sort_keys=True).encode()
        ).hexdigest(),
        **identity_fields,
        **{"request": {}, "lesions": {}, "measures": {}} | manifest_fields,
    )
    return RunDesign(manifest, workload, files)
