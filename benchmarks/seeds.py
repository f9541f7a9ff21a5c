"""Run the lesion studies on their default seed and on others, and list the verdicts that change.

    python benchmarks/seeds.py [STUDY ...] [--seeds 1 2 3] [--out results/seeds] [--findings]

Runs are stored in --out, so an interrupted check resumes and a repeated one reuses them.
"""

import argparse
from pathlib import Path

import pandas as pd

import cogsim
from cogsim.analysis import build_report
from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.recovery import Recovery
from cogsim.analysis.retention import Retention
from cogsim.analysis.rivalry import Rivalry

INCONCLUSIVE_VERDICTS = {"undecided", "no clear deficit", "not shown", "no match"}
"""A change to or from one of these reflects statistical power, and is no contradiction."""


def index_verdicts_by_label(rows, key_columns, verdict_column, label_prefix=""):
    """Return `verdict_column` of `rows` as a dict, with labels built from `key_columns`."""
    labels = (
        " ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in row)
        for row in rows[[key for key in key_columns if key != "site"]].itertuples(index=False)
    )
    return {
        f"{label_prefix} {label}".strip(): verdict
        for label, verdict in zip(labels, rows[verdict_column], strict=True)
    }


def collect_dissociation_verdicts(results):
    battery = Battery(results)
    return index_verdicts_by_label(battery.verdicts, battery.condition_columns, "verdict")


def collect_onset_verdicts(results):
    analysis = Recovery(results)
    return (
        index_verdicts_by_label(analysis.outcomes, analysis.condition_columns, "outcome")
        | index_verdicts_by_label(
            analysis.costs, [*analysis.condition_columns, "measure"], "status", "cost:"
        )
        | index_verdicts_by_label(
            analysis.timing,
            [*analysis.condition_columns, "measure"],
            "status",
            "against the first onset:",
        )
    )


def collect_replay_verdicts(results):
    analysis = Retention(results)
    source_columns = [*analysis.cells, "replay"]
    return (
        index_verdicts_by_label(analysis.verdicts, analysis.condition_columns, "verdict")
        | index_verdicts_by_label(
            analysis.protection, source_columns, "status", "against no replay:"
        )
        | index_verdicts_by_label(
            analysis.controls, source_columns, "status", "against imagined items:"
        )
    )


def collect_rival_verdicts(results):
    analysis = Rivalry(results)
    match_verdicts = analysis.needs["measure"].notna().map({True: "told apart", False: "not shown"})
    trace_verdicts = (analysis.crossings["crossed"] > 0).map({True: "broken", False: "not shown"})
    return (
        collect_dissociation_verdicts(results)
        | index_verdicts_by_label(
            analysis.needs.assign(verdict=match_verdicts),
            analysis.match_columns,
            "verdict",
            "match:",
        )
        | index_verdicts_by_label(
            analysis.crossings.assign(verdict=trace_verdicts),
            results.cells,
            "verdict",
            "state trace:",
        )
        | {"the leading observation": next(iter(analysis.tests), "not shown")}
    )


VERDICT_COLLECTORS = {
    "dissociation": collect_dissociation_verdicts,
    "onset": collect_onset_verdicts,
    "replay": collect_replay_verdicts,
    "rival": collect_rival_verdicts,
}


def find_changed_verdicts(verdicts_by_seed):
    """Return the verdicts that differ between seeds, with a Boolean column `contradicts`."""
    table = pd.DataFrame(verdicts_by_seed).fillna("no match")
    table = table[table.nunique(axis=1) > 1]
    return table.assign(
        contradicts=[len(set(row) - INCONCLUSIVE_VERDICTS) > 1 for row in table.to_numpy()]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "studies", nargs="*", help=f"of {', '.join(VERDICT_COLLECTORS)}; all by default"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--out", type=Path, default=Path("results/seeds"))
    parser.add_argument("--subjects", type=int)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--findings", action="store_true", help="print each run's findings too")
    arguments = parser.parse_args()
    if unknown_studies := set(arguments.studies) - set(VERDICT_COLLECTORS):
        parser.error(
            f"unknown study {unknown_studies.pop()!r}; "
            f"the choices are {', '.join(VERDICT_COLLECTORS)}"
        )
    for name in arguments.studies or VERDICT_COLLECTORS:
        verdicts_by_seed = {}
        for seed in [None, *arguments.seeds]:
            run_directory = arguments.out / f"{name}-{'shipped' if seed is None else seed}"
            results = cogsim.run(
                name,
                run_directory,
                seed=seed,
                subjects=arguments.subjects,
                jobs=arguments.jobs,
                report=False,
            )
            verdicts_by_seed[results.spec["seed"]] = VERDICT_COLLECTORS[name](results)
            if arguments.findings:
                findings = build_report(results).findings
                print(f"{name}, seed {results.spec['seed']}:", *findings, sep="\n  ")
        changed = find_changed_verdicts(verdicts_by_seed)
        print(
            f"{name}: {len(changed)} of {len(pd.DataFrame(verdicts_by_seed))} verdicts changed "
            f"over seeds {list(verdicts_by_seed)}, "
            f"{sum(changed['contradicts'])} from one claim to another"
        )
        for key, row in changed.iterrows():
            mark = " (!)" if row["contradicts"] else ""
            print(f"  {key}: {' | '.join(row[list(verdicts_by_seed)])}{mark}")


if __name__ == "__main__":
    try:
        main()
    except cogsim.CogsimError as error:
        raise SystemExit(f"error: {error}") from None
