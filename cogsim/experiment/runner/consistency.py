"""Validation that the current code reproduces stored results, before more are added to them.

Only a recomputed case that differs rejects a run. The release and the digests of user code decide
how many cases are recomputed: a sample if they are unchanged, and otherwise all.
"""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched
from typing import Any

import numpy as np

from cogsim.core.registry import is_builtin, list_user_sources
from cogsim.experiment import versions
from cogsim.experiment.code_digest import compute_code_digest
from cogsim.experiment.runner.engines import Engine
from cogsim.experiment.runner.verification import find_recomputed_mismatches
from cogsim.experiment.specs.assembly import RunDesign
from cogsim.experiment.worker import Workload
from cogsim.store.manifest import Manifest
from cogsim.store.parts import RunInventory

log = logging.getLogger("cogsim")

CASES_PER_COMPARISON = 256
"""Bounds the memory of a full recomputation, and the work done after the first mismatch."""


def add_code_digests(design: RunDesign) -> RunDesign:
    """Return a copy of `design` whose manifest has the digest of each user-defined component."""
    spec, protocol = design.manifest.spec, design.workload.protocol
    spec_strings = set(_iterate_strings(spec))
    sources_by_name: dict[str, list[object]] = {}
    sources_by_label: dict[str, list[object]] = {}
    for kind, name, source in list_user_sources():
        sources_by_name.setdefault(name, []).append(source)
        if name in spec_strings:
            sources_by_label.setdefault(f"{kind} {name!r}", []).append(source)
    # A study's report function is excluded, since editing it changes no stored result.
    unregistered_sources: dict[str, list[Any]] = {
        f"study {spec['study']!r}": [protocol.simulate, protocol.settings, protocol.picture]
    }
    for cell in design.workload.cell_cases:
        unregistered_sources = cell.get_code_sources() | unregistered_sources
    for label, sources in unregistered_sources.items():
        if user_sources := list(filter(_is_user_source, sources)):
            sources_by_label.setdefault(label, user_sources)
    code_digests = {
        label: compute_code_digest(sources, sources_by_name)
        for label, sources in sorted(sources_by_label.items())
    }
    return design._replace(manifest=design.manifest.replace(code_digests=code_digests))


def _iterate_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _iterate_strings(item)


def _is_user_source(source: Any) -> bool:
    if isinstance(source, partial):
        arguments = [source.func, *source.args, *source.keywords.values()]
        return any(map(_is_user_source, filter(callable, arguments)))
    return source is not None and not is_builtin(source)


def find_inconsistency(
    stored: Manifest, current: Manifest, inventory: RunInventory, engine: Engine
) -> str | None:
    """Recompute stored cases, and describe the first that differs and the probable cause.

    `current` is the design's manifest, with its `code_digests`, and `engine` must be started. The
    result is None if every recomputed case is identical.
    """
    version_changes = versions.describe_version_changes(stored.numerics, current.numerics)
    changed_parts = ", ".join(stored.list_changed_code(current))
    rounding_may_differ = not stored.portable and stored.machine != versions.get_machine_id()
    if rounding_may_differ and not version_changes and not changed_parts:
        return None
    cases = _select_recheck_cases(
        stored, inventory, engine.workload, per_cell=bool(current.code_digests)
    )
    batches: list[Sequence[int]] = [cases]
    if stored.has_other_code(current) and inventory.parts:
        # completed_mask omits the later cases of a reduced cohort, which an extension reads again.
        stored_cases = np.concatenate([part.cases for part in inventory.parts])
        remaining_cases = np.setdiff1d(stored_cases, cases).tolist()
        batches += batched(remaining_cases, CASES_PER_COMPARISON, strict=False)
        changed_code = changed_parts or "cogsim's results"
        log.info("Recomputing the stored subjects, since %s may have changed", changed_code)
    for batch in batches:
        if differences := find_recomputed_mismatches(stored, inventory, engine, batch):
            causes = list(version_changes)
            if changed_parts and stored.code_digests:
                causes.append(
                    f"The code of {changed_parts}, or a value that it reads, has changed."
                )
            elif changed_parts or not causes:
                causes.append(
                    "The code of a part or the data that it reads has changed, or it draws random "
                    "numbers without its seed."
                )
            if rounding_may_differ:
                causes.append("The run was started on another machine, whose rounding may differ.")
            return " ".join([f"{differences[0]}.", *causes]).removesuffix(".")
    return None


def _select_recheck_cases(
    stored: Manifest, inventory: RunInventory, workload: Workload, per_cell: bool
) -> list[int]:
    """Select the first stored case of each cell, or else of each `recheck_key`."""
    stored_cases = np.flatnonzero(inventory.completed_mask)
    _, first_indices = np.unique(stored.split_case_number(stored_cases)[0], return_index=True)
    cases_by_key: dict[object, int] = {}
    for case in stored_cases[np.sort(first_indices)].tolist():
        if (key := workload.build_case(case).recheck_key) is not None:
            cases_by_key.setdefault(case if per_cell else key, case)
    return list(cases_by_key.values())
