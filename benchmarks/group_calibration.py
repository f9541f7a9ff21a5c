"""Estimate the group study's false-claim rate, over groups resampled from real runs.

    python -m benchmarks.group_calibration [--studies 1000] [--subjects 300] [--out FOLDER]

The populations are those of `benchmarks.calibration`. Each lesion gives one group per severity, and
one with mixed severities. Claims come from the code that writes the report. The exit code is 1 if
the rate exceeds alpha by more than sampling error.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.calibration import ALPHA, COHORT_SIZES, MARGIN, MEASURES, generate_populations
from cogsim.analysis import Groups
from cogsim.analysis.groups.single_cases import run_single_case_tests
from cogsim.analysis.stats.status import IMPAIRED, NOT_IMPAIRED
from cogsim.store.results import Results

BORDERLINE_GROUP_COUNT = 5
"""Groups nearest the margin are also analysed alone, where Holm's test is least conservative."""


def split_scores_by_group(population):
    """Return each group's scores, (subjects, measures)."""
    column_labels, lesioned_scores, sham_scores = population
    scores_by_group = {
        "controls": sham_scores[
            :, [list(column_labels["measure"]).index(measure) for measure in MEASURES]
        ]
    }
    for lesion, rows in column_labels.groupby("lesion"):
        scores_by_severity = {
            severity: lesioned_scores[:, severity_rows.index]
            for severity, severity_rows in rows.groupby("severity")
        }
        scores_by_group |= {
            f"{lesion} {severity}": scores for severity, scores in scores_by_severity.items()
        }
        scores_by_group[f"{lesion} mixed"] = np.concatenate(list(scores_by_severity.values()))
    return scores_by_group


def build_group_analysis(scores_by_group):
    scores = pd.concat(
        pd.DataFrame(group_scores, columns=MEASURES).assign(
            task="t", group=name, subject=range(len(group_scores))
        )
        for name, group_scores in scores_by_group.items()
    ).reset_index(drop=True)
    results = Results(
        {"scores": scores, "subjects": scores},
        spec={"groups": dict.fromkeys(scores_by_group), "control_group": "controls"},
        factors=["group"],
        measures={"accuracy": {"ability": "learning"}, "validity": {"ability": "imagining"}},
    )
    return Groups(results)


def estimate_false_claim_rate(analysis, group_size, study_count):
    statuses = analysis.simulated_statuses(
        dict.fromkeys(analysis.results.spec["groups"], group_size), study_count
    )
    impaired_mask = (analysis.effects["mean"] < -MARGIN).to_numpy()
    false_claim_mask = np.where(
        impaired_mask, np.isin(statuses, NOT_IMPAIRED), statuses == IMPAIRED
    )
    return false_claim_mask.any(axis=1).mean()


def estimate_false_deficit_rate(control_scores, group_size, study_count):
    """Return the fraction of healthy cases flagged with a deficit, on the worst measure."""
    rng, rates = np.random.default_rng(group_size), []
    for _ in range(study_count // 5):
        scores = pd.DataFrame(rng.choice(control_scores, group_size + 100), columns=MEASURES)
        ones = dict.fromkeys(MEASURES, 1)
        cases = run_single_case_tests(
            scores, np.arange(group_size + 100) < group_size, ones, ones, MARGIN, ALPHA
        )
        rates.append(cases["deficit"].to_numpy().reshape(2, -1)[:, group_size:].mean(axis=1))
    return np.mean(rates, axis=0).max()


def generate_error_rate_rows(population, study_count):
    scores = split_scores_by_group(population)
    joint_analysis = build_group_analysis(scores)
    margin_distance = (
        (joint_analysis.effects["mean"] + MARGIN)
        .abs()
        .groupby(joint_analysis.effects["group"])
        .min()
    )
    single_group_analyses = [
        build_group_analysis({key: scores[key] for key in ("controls", name)})
        for name in margin_distance.nsmallest(BORDERLINE_GROUP_COUNT).index
    ]
    # Intact subjects barely vary, so mildly lesioned ones model heterogeneous controls.
    control_populations = [
        scores[name] for name in ("controls", "weight-noise 0.1", "unit-loss 0.1")
    ]
    for group_size in COHORT_SIZES:
        yield {
            "n": group_size,
            "all groups": estimate_false_claim_rate(joint_analysis, group_size, study_count),
            "worst group alone": max(
                estimate_false_claim_rate(analysis, group_size, study_count)
                for analysis in single_group_analyses
            ),
            "case, intact": estimate_false_deficit_rate(
                control_populations[0], group_size, study_count
            ),
            "case, varied": max(
                estimate_false_deficit_rate(control_scores, group_size, study_count)
                for control_scores in control_populations[1:]
            ),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--subjects", type=int, default=300)
    parser.add_argument("--out", type=Path, default=Path("results/calibration"))
    arguments = parser.parse_args()
    table = pd.DataFrame(
        {"task": name} | row
        for name, population in generate_populations(arguments.subjects, arguments.out)
        for row in generate_error_rate_rows(population, arguments.studies)
    )
    print(table.to_string(index=False, float_format="{:.1%}".format))
    max_allowed_rate = ALPHA + 2 * np.sqrt(ALPHA * (1 - ALPHA) / arguments.studies)
    worst_rate = table.drop(columns=["task", "n"]).max(axis=None)
    print(f"At most {worst_rate:.1%} of claims were false, and {max_allowed_rate:.1%} is allowed.")
    return int(worst_rate > max_allowed_rate)


if __name__ == "__main__":
    sys.exit(main())
