"""Running a study from spec to report, and the other operations on a run directory.

The functions that simulate import the kernels when they are called, so that reading, analysing or
exporting a run never loads the compiler.

Examples
--------
>>> import tempfile
>>> spec = {"tasks": ["xor"], "subjects": 2, "lesions": {}}
>>> with tempfile.TemporaryDirectory() as root:
...     for shard_index in (1, 2):
...         _ = run(spec, f"{root}/{shard_index}", shard=(shard_index, 2), jobs=1)
...     merged = merge([f"{root}/1", f"{root}/2"], f"{root}/all", report=False).folder
...     status(merged).state, verify(merged, jobs=1).checked, export(merged)[0].name
('finished', 2, 'codebook.csv')
"""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import cogsim
from cogsim.core.errors import CogsimError, validate_integer
from cogsim.experiment.registry import get_study
from cogsim.experiment.run import Run
from cogsim.runtime.processes import resolve_job_count
from cogsim.store import reading
from cogsim.store.export import export_tables
from cogsim.store.manifest import Manifest
from cogsim.store.merging import merge_shards, read_shards
from cogsim.store.run_directory import lock_run_directory

if TYPE_CHECKING:
    from cogsim.experiment.runner.estimate import CostEstimate
    from cogsim.experiment.runner.verification import Verification
    from cogsim.experiment.specs.assembly import RunDesign
    from cogsim.experiment.specs.spec import SpecSource

log = logging.getLogger("cogsim")

DirectoryPath = str | os.PathLike[str]
Shard = str | tuple[int, int]

MAX_SHARDS = 100_000


def run(
    spec: "SpecSource",
    out: DirectoryPath | None = None,
    *,
    subjects: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: Shard | None = None,
    report: bool = True,
) -> Run:
    """Simulate the cases of `spec` that the run directory lacks, then write its report.html.

    Calling again resumes an interrupted run, and a larger `subjects` extends its cohort.

    Parameters
    ----------
    spec : str, path-like or dict
        The name of a built-in or registered study, a TOML file, or the same keys in a dict.
    out : path-like, optional
        The run directory. By default, results/NAME.
    subjects : int, optional
        The number of subjects in each cell, which overrides the spec's.
    seed : int, optional
        The run's seed, which overrides the spec's.
    jobs : int, optional
        The number of worker processes. By default, one for each core that this process may use.
    scheduler : str, optional
        The address of a dask scheduler, whose workers then simulate the subjects.
    shard : str or tuple of int, optional
        "2/8" or (2, 8) runs the second of eight shards, for `merge` to join, with no report.
    report : bool, default True
        Whether to write the report.

    Returns
    -------
    Run
        The stored results, as `read` returns them.

    Examples
    --------
    >>> import cogsim, tempfile
    >>> spec = {"tasks": ["xor"], "subjects": 2, "lesions": {"gate-lapses": [0.5]}}
    >>> with tempfile.TemporaryDirectory() as out:
    ...     cogsim.run(spec, out, jobs=1, report=False).subjects["subject"].tolist()
    [1, 2]
    """
    jobs = resolve_job_count(jobs)
    design = _build_design_from_spec(spec, subjects, seed, out, shard)
    return run_design(design, out, jobs, scheduler, shard, report)


def run_design(
    design: "RunDesign",
    out: DirectoryPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: Shard | None = None,
    report: bool = True,
) -> Run:
    """Simulate the cases of `design` that the run directory lacks, then write its report.html.

    `run`, `fit` and `recover` all call this function.

    Parameters
    ----------
    design : RunDesign
        The result of `assemble_design`.
    out : path-like, optional
        The run directory. By default, results/NAME.
    jobs : int, optional
        The number of worker processes. By default, one for each core that this process may use.
    scheduler : str, optional
        The address of a dask scheduler, whose workers then simulate the subjects.
    shard : str or tuple of int, optional
        "2/8" or (2, 8) runs the second of eight shards, for `merge` to join, with no report.
    report : bool, default True
        Whether to write the report.

    Returns
    -------
    Run
    """
    from cogsim.experiment.runner.batch import simulate_missing_cases
    from cogsim.experiment.runner.consistency import add_code_digests
    from cogsim.experiment.upgrade import build_resumed_manifest, rebuild_design

    jobs, design = resolve_job_count(jobs), add_code_digests(_select_shard(design, shard))
    manifest = design.manifest
    run_directory = _get_run_directory(out, manifest.name, shard)
    with lock_run_directory(run_directory) as stored:
        if stored:
            manifest = build_resumed_manifest(run_directory, stored, manifest)
            if stored.files.keys() < design.data_files.keys():
                # An earlier release kept fewer data files, and its tables have fewer columns.
                design = add_code_digests(rebuild_design(run_directory, manifest))
        manifest = simulate_missing_cases(run_directory, manifest, design, jobs, scheduler)
        results = Run(run_directory, manifest, design, partial=shard is not None)
        return _finalize_run(results, jobs, should_write_report=report and shard is None)


def read(folder: DirectoryPath, *, partial: bool = False) -> Run:
    """Read the results stored in the run directory `folder`.

    Parameters
    ----------
    folder : path-like
        The run directory.
    partial : bool, default False
        Whether to return the stored subjects of an unfinished or damaged run, instead of raising.

    Returns
    -------
    Run
        The tables, such as `subjects` and `scores`, with the run's metadata.

    Examples
    --------
    >>> import cogsim
    >>> cogsim.read("nowhere")
    Traceback (most recent call last):
    cogsim.core.errors.CogsimError: nowhere: not a cogsim run: there is no such folder
    """
    return Run(_expand_user_path(folder), Manifest.read(_expand_user_path(folder)), partial=partial)


def plan(
    spec: "SpecSource",
    *,
    subjects: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    shard: Shard | None = None,
) -> "CostEstimate":
    """Estimate the time and disk space that `run` would need for `spec`. Nothing is written.

    Parameters
    ----------
    spec : str, path-like or dict
        The name of a built-in or registered study, a TOML file, or the same keys in a dict.
    subjects : int, optional
        The number of subjects in each cell, which overrides the spec's.
    seed : int, optional
        The run's seed, which overrides the spec's.
    jobs : int, optional
        The number of worker processes to assume. By default, one for each available core.
    shard : str or tuple of int, optional
        "2/8" or (2, 8) estimates only the second of eight shards.

    Returns
    -------
    CostEstimate
    """
    from cogsim.experiment.runner.estimate import estimate_run_cost

    design = _select_shard(_build_design_from_spec(spec, subjects, seed, None, shard), shard)
    return estimate_run_cost(design, resolve_job_count(jobs))


def status(folder: DirectoryPath) -> reading.RunStatus:
    """Read the progress, failed subjects and damaged files of the run in `folder`.

    Parameters
    ----------
    folder : path-like
        The run directory.

    Returns
    -------
    RunStatus
    """
    return reading.read_run_status(_expand_user_path(folder))


def analyze(folder: DirectoryPath, *, jobs: int | None = None) -> Run:
    """Rewrite the report from the results stored in `folder`, with no simulation.

    Parameters
    ----------
    folder : path-like
        The run directory. If its study is user-defined and has a report, register the study first.
    jobs : int, optional
        The maximum number of processes that render figures. By default, one for each core.

    Returns
    -------
    Run
    """
    folder, jobs = _expand_user_path(folder), resolve_job_count(jobs)
    Manifest.read(folder)  # Taking the lock would create a missing directory.
    with lock_run_directory(folder) as manifest:
        assert manifest
        study = get_study(manifest.spec["study"])
        if study and study.has_user_report and not manifest.own_report:
            manifest = manifest.replace(own_report=True)  # The report was added after the run.
            manifest.write(folder)
        return _finalize_run(Run(folder, manifest), jobs, should_write_report=True)


def export(folder: DirectoryPath, out: DirectoryPath | None = None) -> list[Path]:
    """Write each of a run's tables as CSV, with a codebook.

    Parameters
    ----------
    folder : path-like
        The run directory.
    out : path-like, optional
        The output directory. By default, export/ in the run directory.

    Returns
    -------
    list of Path
        The files, with the codebook first.
    """
    return export_tables(
        read(folder),
        _expand_user_path(folder) / "export" if out is None else _expand_user_path(out),
    )


def verify(folder: DirectoryPath, *, sample: int = 10, jobs: int | None = None) -> "Verification":
    """Validate every stored file, then recompute a sample of subjects and compare the results.

    Parameters
    ----------
    folder : path-like
        The run directory.
    sample : int, default 10
        The maximum number of subjects to recompute.
    jobs : int, optional
        The number of worker processes. By default, one for each core that this process may use.

    Returns
    -------
    Verification
        True if every recomputed subject is identical to the stored one.
    """
    from cogsim.experiment.runner import verification
    from cogsim.experiment.runner.batch import open_engine
    from cogsim.experiment.upgrade import rebuild_design

    folder, sample = _expand_user_path(folder), validate_integer("sample", sample, 1, 100_000)
    if damage := status(folder).damage:
        raise CogsimError(f"{damage[0]}. Run the same command again to repair the run")
    manifest = Manifest.read(folder)
    inventory = reading.require_complete_inventory(folder, manifest)
    design = rebuild_design(folder, manifest)
    if not (cases := verification.select_verification_cases(manifest, inventory, sample)):
        raise CogsimError(f"{folder}: holds no subjects to verify")
    with open_engine(design, min(resolve_job_count(jobs), len(cases))) as engine:
        mismatches = verification.find_recomputed_mismatches(manifest, inventory, engine, cases)
    notes = verification.describe_reproducibility_limits(manifest, design.manifest)
    return verification.Verification(len(cases), mismatches, notes)


def merge(
    folders: Sequence[DirectoryPath],
    out: DirectoryPath,
    *,
    jobs: int | None = None,
    report: bool = True,
) -> Run:
    """Merge all shards of one run into the directory `out`, and write its report.

    Parameters
    ----------
    folders : sequence of path-like
        The directory of every shard. They are not modified.
    out : path-like
        The directory of the merged run.
    jobs : int, optional
        The number of worker processes. By default, one for each core that this process may use.
    report : bool, default True
        Whether to write the report.

    Returns
    -------
    Run
    """
    from cogsim.experiment.runner.batch import mark_run_finished, open_engine
    from cogsim.experiment.runner.shards import validate_shard_code
    from cogsim.experiment.upgrade import rebuild_design

    out, jobs = _expand_user_path(out), resolve_job_count(jobs)
    shards = read_shards(list(map(_expand_user_path, folders)))
    design = None
    try:
        design = rebuild_design(shards[0].directory, shards[0].manifest)
    except CogsimError as error:
        log.warning("No subject will be pictured. %s", error)
    with merge_shards(shards, out, validate_shard_code(shards, design, jobs)) as manifest:
        if design is None:
            manifest = mark_run_finished(out, manifest, None)
        else:
            with open_engine(design, jobs if len(manifest.cells) > 2 * jobs else 1) as engine:
                manifest = mark_run_finished(out, manifest, engine)
        return _finalize_run(Run(out, manifest), jobs, should_write_report=report)


def _expand_user_path(path: DirectoryPath) -> Path:
    return Path(path).expanduser()


def _get_run_directory(
    output_directory: DirectoryPath | None, run_name: str, shard: Shard | None
) -> Path:
    if output_directory is not None:
        return _expand_user_path(output_directory)
    if shard is None:
        return Path("results", run_name)
    shard_index, shard_count = _parse_shard(shard)
    return Path("results", f"{run_name}-shard-{shard_index}-of-{shard_count}")


def _build_design_from_spec(
    spec: SpecSource,
    subject_count: int | None,
    seed: int | None,
    output_directory: DirectoryPath | None,
    shard: Shard | None,
) -> RunDesign:
    from cogsim.experiment.specs.design import build_design
    from cogsim.experiment.specs.spec import read_spec_request

    spec_request = read_spec_request(spec, subjects=subject_count, seed=seed)
    run_directory = _get_run_directory(output_directory, spec_request.name, shard)
    with suppress(CogsimError):  # No stored run. `lock_run_directory` reports a damaged one.
        stored_control_group = Manifest.read(run_directory).control_group
        spec_request = spec_request._replace(stored_control_group=stored_control_group)
    return build_design(spec_request)


def _select_shard(design: RunDesign, shard: Shard | None) -> RunDesign:
    index_and_count = None if shard is None else _parse_shard(shard)
    return design._replace(manifest=design.manifest.replace(shard=index_and_count))


def _parse_shard(shard: Shard) -> tuple[int, int]:
    error = CogsimError(
        f"shard must be I/N, with I from 1 to N and N up to {MAX_SHARDS:,}, not {shard!r}"
    )
    try:
        shard_index, shard_count = map(int, shard.split("/") if isinstance(shard, str) else shard)
    except ValueError, TypeError:
        raise error from None
    if not 1 <= shard_index <= shard_count <= MAX_SHARDS:
        raise error
    return shard_index, shard_count


def _finalize_run(results: Run, job_count: int, *, should_write_report: bool) -> Run:
    """Log a warning if any subject failed, and write the report if `should_write_report`."""
    if failure_count := len(results.failures):
        first_failure = results.failures.iloc[0]
        log.warning(
            f"{failure_count:,} of {failure_count + len(results.subjects):,} subjects failed, "
            f"such as subject {first_failure['subject']} of {first_failure['task']} "
            f"(seed {first_failure['seed']}): {first_failure['cause']}"
        )
    if should_write_report:
        cogsim.analysis.write_report(results, jobs=job_count)
    return results
