"""Validation that all shards of a run were computed by equivalent code."""

from collections.abc import Sequence

from cogsim.core.errors import CogsimError
from cogsim.experiment.runner.batch import open_engine
from cogsim.experiment.runner.consistency import add_code_digests, find_inconsistency
from cogsim.experiment.specs.assembly import RunDesign
from cogsim.store.merging import StoredShard


def validate_shard_code(
    shards: Sequence[StoredShard], design: RunDesign | None, job_count: int
) -> dict[str, str]:
    """Raise CogsimError if merging the shards could mix the results of different user code.

    `design` is None if the user's parts are not registered in this process, and then only the
    stored digests are compared. Returns the `code_digests` of the merged run.
    """
    first_shard = shards[0]
    if design is None:
        for shard in shards:
            if changed_parts := first_shard.manifest.list_changed_code(shard.manifest):
                raise CogsimError(
                    f"{first_shard.directory} and {shard.directory} may hold results of different "
                    f"code: the digests of {', '.join(changed_parts)} differ. Call "
                    "cogsim.study.merge from the script that registers those parts, which "
                    "recomputes and compares"
                )
        return first_shard.manifest.code_digests
    design = add_code_digests(design)
    if design.manifest.code_digests or any(shard.manifest.code_digests for shard in shards):
        with open_engine(design, job_count) as engine:
            for directory, manifest, inventory in shards:
                if cause := find_inconsistency(manifest, design.manifest, inventory, engine):
                    raise CogsimError(
                        f"{directory}: holds results of different code: {cause}. "
                        "Run that shard again into a new directory, and merge that one"
                    )
    return design.manifest.code_digests
