"""Rebuilding and resuming a stored run, whichever release of cogsim made it.

No release is listed as compatible: stored subjects are recomputed and compared instead.
"""

from pathlib import Path

from cogsim.core.errors import CogsimError, add_error_context
from cogsim.experiment import versions
from cogsim.experiment.registry import get_study
from cogsim.experiment.specs.assembly import RunDesign
from cogsim.experiment.specs.design import rebuild_spec_design
from cogsim.store.manifest import Manifest
from cogsim.store.run_directory import get_data_file_paths


def rebuild_design(run_directory: Path, stored: Manifest) -> RunDesign:
    """Rebuild the design of a stored run from its manifest and its copies of the data files."""
    study = get_study(stored.spec["study"])
    rebuild = (study and study.load_rebuild_function()) or rebuild_spec_design
    context = f"{run_directory}: cannot rebuild its design (register any parts of your own first)"
    try:
        with add_error_context(context):
            design: RunDesign = rebuild(stored, get_data_file_paths(run_directory, stored))
            if differences := stored.list_differences(design.manifest):
                raise CogsimError("; ".join(differences))
    except CogsimError as error:
        raise CogsimError(add_release_advice(str(error), stored)) from error
    return design


def build_resumed_manifest(run_directory: Path, stored: Manifest, requested: Manifest) -> Manifest:
    """Return the manifest with which the `stored` run continues as `requested`.

    It keeps the stored versions and code digests, which `find_inconsistency` compares next.
    """
    differences = stored.list_differences(requested)
    if stored.shard != requested.shard:
        stored_shard, requested_shard = (
            "{}/{}".format(*manifest.shard) if manifest.shard else "not set"
            for manifest in (stored, requested)
        )
        differences.append(f"shard was {stored_shard} and is now {requested_shard}")
    if differences:
        raise build_different_run_error(run_directory, stored, "; ".join(differences))
    if requested.subjects < stored.finished:
        raise CogsimError(
            f"{run_directory}: already holds {stored.finished:,} subjects in each cell; "
            f"set subjects to at least that, not {requested.subjects:,}, or choose another "
            "directory"
        )
    updated_fields = ("subjects", "request", "spec", "own_report", "table_notes", "portable")
    return stored.replace(**{name: getattr(requested, name) for name in updated_fields})


def build_different_run_error(run_directory: Path, stored: Manifest, cause: str) -> CogsimError:
    """Build the error for a request that does not match the `stored` run, because of `cause`."""
    message = add_release_advice(f"{run_directory}: holds a different run: {cause}", stored)
    return CogsimError(f"{message}. Choose another directory")


def add_release_advice(message: str, stored: Manifest) -> str:
    """Append to an error message the release that made the run, unless it is the installed one."""
    for change in versions.describe_release_change(stored.numerics):
        if change.removesuffix(".") not in message:
            message += f". {change}"
        return (
            f"{message.removesuffix('.')}. It can still be read, analysed and exported, and "
            f"cogsim {stored.release} can recompute it"
        )
    return message
