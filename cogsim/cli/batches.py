"""The commands that run studies and manage run directories."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cogsim.cli.options import print_table

if TYPE_CHECKING:
    from cogsim.experiment.runner.estimate import CostEstimate
    from cogsim.store.results import Results

commands = typer.Typer()

RunDirectoryArgument = Annotated[Path, Argument(metavar="DIR", help="A run's folder.")]
JobsOption = Annotated[
    int | None, Option(metavar="N", help="Worker processes. [default: every core]")
]
ReportOption = Annotated[bool, Option(help="Write the report at the end.")]
SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this dask scheduler.")
]
ShardOption = Annotated[
    str | None, Option(metavar="I/N", help="Run share I of N, to be merged later.")
]

MAX_PRINTED_LINES = 20


@commands.command()
def run(
    spec: Annotated[str, Argument(metavar="NAME|SPEC.toml", help="A shipped study, or a spec.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder. [default: results/NAME]")
    ] = None,
    subjects: Annotated[int | None, Option(metavar="N", help="Subjects in each cell.")] = None,
    seed: Annotated[int | None, Option(metavar="S", help="Another cohort's seed.")] = None,
    jobs: JobsOption = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only print the design, with its time and disk.")
    ] = False,
    scheduler: SchedulerOption = None,
    shard: ShardOption = None,
    report: ReportOption = True,
) -> None:
    """Simulate a study and write its report.

    The same command continues a run that was stopped, and a larger --subjects extends one.
    """
    from cogsim import study

    if dry_run:
        return _print_run_estimate(
            study.plan(spec, subjects=subjects, seed=seed, jobs=jobs, shard=shard)
        )
    results = study.run(
        spec,
        out,
        subjects=subjects,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        shard=shard,
        report=report,
    )
    print_run_outcome(results, report, shard)


@commands.command("list")
def list_studies() -> None:
    """List the shipped studies."""
    from cogsim.experiment.registry import list_spec_studies

    print_table([[name, study.summary] for name, study in list_spec_studies().items()])


@commands.command()
def new(
    name: Annotated[str, Argument(metavar="NAME", help="The spec goes in NAME.toml.")],
    like: Annotated[
        str | None, Option(metavar="STUDY", help="The study to start from. [default: dissociation]")
    ] = None,
) -> None:
    """Write a commented spec to edit."""
    from cogsim.experiment.specs.template import write_spec_template

    path = write_spec_template(name, like)
    print(f"Wrote {path}. Edit it, then: cogsim run {shlex.quote(str(path))}")


@commands.command()
def status(folder: RunDirectoryArgument) -> None:
    """Show how far a run has come."""
    from cogsim import study

    run_status = study.status(folder)
    shard_suffix = ", shard {}/{}".format(*run_status.shard) if run_status.shard else ""
    failure_suffix = f", {len(run_status.failures):,} failed" if run_status.failures else ""
    print(
        f"{run_status.name}{shard_suffix}: {run_status.state}, "
        f"{run_status.completed_count:,} of {run_status.expected_count:,} subjects{failure_suffix}"
    )
    _print_truncated_lines([*run_status.damage, *run_status.failures])
    if run_status.state in ("damaged", "unfinished"):
        print("Run the same command again to complete it.")
    for output in run_status.stale:
        command = {"report": "analyze", "export": "export"}[output]
        print(f"Its {output} is stale: it lacks newer subjects. Run `cogsim {command}` again.")
    if run_status.damage or run_status.failures:
        raise typer.Exit(1)


@commands.command()
def analyze(folder: RunDirectoryArgument, jobs: JobsOption = None) -> None:
    """Redraw a run's report, with no simulation."""
    from cogsim import study

    print_run_outcome(study.analyze(folder, jobs=jobs), has_report=True)


@commands.command()
def export(
    folder: RunDirectoryArgument,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to write. [default: DIR/export]")
    ] = None,
) -> None:
    """Write a run's tables as CSV, with a codebook."""
    from cogsim import study

    print(*study.export(folder, out), sep="\n")


@commands.command()
def verify(
    folder: RunDirectoryArgument,
    sample: Annotated[int, Option(metavar="N", help="How many subjects to recompute.")] = 10,
    jobs: JobsOption = 1,
) -> None:
    """Recompute a sample of subjects and compare."""
    from cogsim import study

    verification = study.verify(folder, sample=sample, jobs=jobs)
    identical_count = verification.checked - len(verification.mismatches)
    print(
        f"Every file is whole. "
        f"{identical_count:,} of {verification.checked:,} recomputed subjects are identical."
    )
    _print_truncated_lines(verification.mismatches)
    for note in verification.notes:
        print(note)
    if not verification:
        raise typer.Exit(1)


@commands.command()
def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Every shard's folder.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder of the whole run.")],
    jobs: JobsOption = None,
    report: ReportOption = True,
) -> None:
    """Join shards into one run and write its report."""
    from cogsim import study

    print_run_outcome(study.merge(folders, out, jobs=jobs, report=report), report)


def print_run_outcome(results: Results, has_report: bool, shard: str | None = None) -> None:
    """Print the path of the output, and exit with code 1 if any case failed."""
    if shard:
        print(f"Shard {shard} is done. When all are, join them with `cogsim merge`.")
    print(results.folder / "report.html" if has_report and not shard else results.folder)
    if len(results.failures):
        raise typer.Exit(1)


def _print_run_estimate(estimate: CostEstimate) -> None:
    spec, cells = estimate.spec, estimate.cells
    group_sizes = [
        f"{group['subjects']:,} in {name}" for name, group in spec.get("groups", {}).items()
    ]
    cohort_description = ", ".join(group_sizes) or f"{spec['subjects']:,} subjects in each cell"
    print(f"Study {spec['study']}, seed {spec['seed']}, {cohort_description}")
    print(f"\nCells: {len(cells):,}")
    rows = [
        list(cells[0]),
        *([str(level) for level in cell.values()] for cell in cells[:MAX_PRINTED_LINES]),
    ]
    print_table(rows, indent="  ")
    if len(cells) > MAX_PRINTED_LINES:
        print(f"  and {len(cells) - MAX_PRINTED_LINES:,} more")
    if spec["lesions"]:
        print("\nLesions and severities:")
        print_table(
            [["", name, str(severities)[1:-1]] for name, severities in spec["lesions"].items()]
        )
    print(f"\nSubjects in all: {estimate.case_count:,} ({estimate.sampled_count:,} were timed)")
    print(
        f"Estimated time: {_format_duration(estimate.simulation_seconds)} "
        f"with --jobs {estimate.job_count}, and then the report"
    )
    print(
        f"Estimated disk: {max(estimate.storage_bytes / 1e6, 0.1):,.1f} MB, "
        "and the report's figures"
    )
    if estimate.failures:
        print(f"\n{len(estimate.failures):,} of the timed subjects failed:")
        _print_truncated_lines(estimate.failures)
        raise typer.Exit(1)


def _format_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _print_truncated_lines(lines: list[str]) -> None:
    for line in lines[:MAX_PRINTED_LINES]:
        print(f"  {line}")
    if len(lines) > MAX_PRINTED_LINES:
        print(f"  and {len(lines) - MAX_PRINTED_LINES:,} more")
