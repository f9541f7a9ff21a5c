"""Merging the shards of one run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cogsim.core.errors import CogsimError
from cogsim.store.manifest import Manifest, describe_dict_changes
from cogsim.store.parts import (
    ResultPart,
    RunInventory,
    copy_part,
    delete_damaged_parts,
    scan_run_inventory,
)
from cogsim.store.pictures import delete_pictures
from cogsim.store.reading import require_complete_inventory
from cogsim.store.run_directory import copy_data_files, get_data_file_paths, lock_run_directory


class StoredShard(NamedTuple):
    """A finished shard."""

    directory: Path
    manifest: Manifest
    inventory: RunInventory


def read_shards(directories: Sequence[Path]) -> list[StoredShard]:
    """Read and validate every shard of one experiment, and return them in order of index."""
    return [
        StoredShard(directory, manifest, require_complete_inventory(directory, manifest))
        for directory, manifest in _read_shard_manifests(directories).items()
    ]


@contextmanager
def merge_shards(
    shards: Sequence[StoredShard], output_directory: Path, code_digests: Mapping[str, str]
) -> Iterator[Manifest]:
    """Copy the parts of `shards` into `output_directory`, and hold its lock for the block.

    `code_digests` are those of user code that reproduces the results of every shard. The manifest
    that is yielded is not yet marked as finished.
    """
    first_directory = shards[0].directory
    manifest = shards[0].manifest.replace(shard=None, finished=0, code_digests=code_digests)
    with lock_run_directory(output_directory) as stored:
        if stored:
            _validate_same_experiment(output_directory, stored, first_directory, manifest)
            if stored.shard or stored.subjects > manifest.subjects:
                content_label = "a shard" if stored.shard else "a larger cohort"
                raise CogsimError(
                    f"{output_directory}: holds {content_label}; merge into a new directory"
                )
            manifest = manifest.replace(id=stored.id)
        # An interrupted merge, or one of a smaller cohort, may have copied some of these parts.
        existing_inventory = scan_run_inventory(output_directory, manifest)
        existing_keys = {
            _get_content_key(part) for part in existing_inventory.parts if len(part.cases)
        }
        parts = [part for shard in shards for part in shard.inventory.parts]
        if existing_keys - set(map(_get_content_key, parts)):
            raise CogsimError(
                f"{output_directory}: holds results that are not in these shards; "
                "merge into a new directory"
            )
        if stored and stored.list_changed_code(manifest):
            delete_pictures(output_directory)
        manifest.write(output_directory)
        delete_damaged_parts(output_directory, existing_inventory)
        copy_data_files(output_directory, manifest, get_data_file_paths(first_directory, manifest))
        for part in parts:
            if _get_content_key(part) not in existing_keys:
                copy_part(part, output_directory, manifest)
        yield manifest


def _get_content_key(part: ResultPart) -> tuple[bytes, frozenset[str]]:
    """Identify a part by its cases and its rows. Edited code gives other rows for equal cases."""
    return part.cases.tobytes(), frozenset(table["sha256"] for table in part.tables.values())


def _read_shard_manifests(directories: Sequence[Path]) -> dict[Path, Manifest]:
    """Read the manifests in shard order, and validate that each shard of one run occurs once."""
    if not directories:
        raise CogsimError("no shards were given; name the directory of each shard to merge")
    manifests = {directory: Manifest.read(directory) for directory in directories}
    first_manifest = manifests[directories[0]]
    shard_count = first_manifest.shard[1] if first_manifest.shard else 0
    directory_by_index: dict[int, Path] = {}
    for directory in directories:
        manifest = manifests[directory]
        if manifest.shard is None:
            raise CogsimError(f"{directory}: is a whole run, not a shard")
        _validate_same_experiment(directories[0], first_manifest, directory, manifest)
        for quantity, expected, actual in (
            *(
                (f"subjects in group {name}", size, manifest.group_sizes[name])
                for name, size in first_manifest.group_sizes.items()
            ),
            ("subjects", first_manifest.subjects, manifest.subjects),
            ("shards", shard_count, manifest.shard[1]),
        ):
            if expected != actual:
                raise CogsimError(
                    f"{directories[0]} and {directory} differ in their number of {quantity}: "
                    f"{expected:,} and {actual:,}"
                )
        if (index := manifest.shard[0]) in directory_by_index:
            raise CogsimError(
                f"{directory_by_index[index]} and {directory} overlap: "
                f"both are shard {index}/{shard_count}"
            )
        directory_by_index[index] = directory
    if missing_shards := [
        f"{index}/{shard_count}"
        for index in range(1, shard_count + 1)
        if index not in directory_by_index
    ]:
        overflow_suffix = (
            f" and {len(missing_shards) - 10} more" if len(missing_shards) > 10 else ""
        )
        raise CogsimError(
            f"missing shard {', '.join(missing_shards[:10])}{overflow_suffix}; "
            f"name the directories of all {shard_count:,} shards"
        )
    return {
        directory_by_index[index]: manifests[directory_by_index[index]]
        for index in sorted(directory_by_index)
    }


def _validate_same_experiment(
    directory: Path, manifest: Manifest, other_directory: Path, other_manifest: Manifest
) -> None:
    other_numerics = {
        name: other_manifest.numerics.get(name, version)
        for name, version in manifest.numerics.items()
    }
    version_changes = describe_dict_changes("the version of ", manifest.numerics, other_numerics)
    if differences := [*manifest.list_differences(other_manifest), *version_changes]:
        raise CogsimError(
            f"{directory} and {other_directory} are different experiments: {'; '.join(differences)}"
        )
