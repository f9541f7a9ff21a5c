"""Estimate a study's false-claim rate, over cohorts resampled from real runs.

    python -m benchmarks.calibration [--studies 1000] [--subjects 300] [--out results/calibration]

A large run of every built-in lesion is the population, so each true loss is known. Each simulated
study resamples a cohort from it. The run is stored in --out and reused. The exit code is 1 if the
rate exceeds alpha by more than sampling error, or if ten subjects have under 80% power for the
dissociation under gate-lapses at severity 1.
"""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

import cogsim
from cogsim.analysis.stats.effects import CONDITION_COLUMNS, DOWNSTREAM_SITES
from cogsim.analysis.stats.status import IMPAIRED, NOT_IMPAIRED, UNDECIDED, assign_statuses

COHORT_SIZES = (2, 3, 5, 10, 30, 100)
MEASURES = ["accuracy", "validity"]
MARGIN = ALPHA = 0.05


class Population(NamedTuple):
    """One task's scores, (subjects, columns). Each column is a measure in one condition."""

    column_labels: pd.DataFrame
    lesioned_scores: np.ndarray
    sham_scores: np.ndarray


def generate_populations(subject_count, output_directory):
    iris = load_iris()
    iris_task = cogsim.Task.from_arrays(iris.data, iris.target_names[iris.target], name="iris")
    for name, task in {"xor": "xor", "two-spirals": "two-spirals", "iris": iris_task}.items():
        spec = {"tasks": [task], "subjects": subject_count, "measures": MEASURES}
        scores = cogsim.run(spec, output_directory / name, jobs=1, report=False).scores
        wide_scores = scores.pivot(
            index="subject", columns=list(CONDITION_COLUMNS), values=MEASURES
        )
        column_labels = wide_scores.columns.to_frame(
            index=False, name=["measure", *CONDITION_COLUMNS]
        )
        is_sham = (column_labels["lesion"] == "none").to_numpy()
        sham_scores = wide_scores.loc[:, is_sham].droplevel(list(CONDITION_COLUMNS), axis=1)
        column_labels = column_labels[~is_sham].reset_index(drop=True)
        lesioned_scores = wide_scores.loc[:, ~is_sham].to_numpy()
        yield (
            name,
            Population(
                column_labels, lesioned_scores, sham_scores[column_labels["measure"]].to_numpy()
            ),
        )


def simulate_study_statuses(population, cohort_size, is_paired, rng):
    """Resample one cohort, and return its statuses in a joint study and in per-condition ones."""
    column_labels, lesioned_scores, sham_scores = population
    cohort_indices, control_indices = rng.integers(len(sham_scores), size=(2, cohort_size))
    if is_paired:
        changes = lesioned_scores[cohort_indices] - sham_scores[cohort_indices]
        statistics = {"mean": changes.mean(axis=0), "sd": changes.std(axis=0, ddof=1)}
    else:
        statistics = {
            "mean": lesioned_scores[cohort_indices].mean(axis=0)
            - sham_scores[control_indices].mean(axis=0),
            "sd": lesioned_scores[cohort_indices].std(axis=0, ddof=1),
            "sd_baseline": sham_scores[control_indices].std(axis=0, ddof=1),
            "n_baseline": np.full(len(column_labels), cohort_size),
        }
    statistics |= {
        "n": np.full(len(column_labels), cohort_size),
        "low": statistics["mean"],
        "high": statistics["mean"],
    }
    unaffected_mask = column_labels["site"].isin(DOWNSTREAM_SITES) & (
        column_labels["measure"] == "accuracy"
    )
    decisions = assign_statuses(
        statistics, margin=MARGIN, by_construction=unaffected_mask, alpha=ALPHA
    )
    # A study of one condition corrects for only two measures, so it is the less conservative.
    contrary_rejected_mask = decisions["p_contrary"] < ALPHA
    single_condition_masks = [
        apply_pairwise_holm_test(decisions[name]) & contrary_rejected_mask
        for name in ("p_impaired", "p_equivalent")
    ]
    return decisions["status"], np.select(
        single_condition_masks, [IMPAIRED, NOT_IMPAIRED[0]], UNDECIDED
    )


def apply_pairwise_holm_test(p_values):
    """Return a mask of the `p_values` that can pass Holm's test within their condition's pair."""
    pairs = p_values.reshape(2, -1)
    return ((pairs < ALPHA) & ~(pairs.min(axis=0) >= ALPHA / 2)).ravel()


def estimate_claim_rates(population, cohort_size, is_paired, study_count):
    rng = np.random.default_rng([cohort_size, is_paired])
    joint_statuses, single_statuses = np.stack(
        [
            simulate_study_statuses(population, cohort_size, is_paired, rng)
            for _ in range(study_count)
        ],
        axis=1,
    )
    column_labels, lesioned_scores, sham_scores = population
    impaired_mask = (sham_scores - lesioned_scores).mean(axis=0) > MARGIN

    def flag_false_claims(statuses):
        return np.where(impaired_mask, np.isin(statuses, NOT_IMPAIRED), statuses == IMPAIRED)

    def aggregate_by_condition(flags):
        return flags.reshape(study_count, 2, -1).any(axis=1)

    strongest_lesion_mask = (
        (column_labels["lesion"] == "gate-lapses") & (column_labels["severity"] == 1)
    ).to_numpy()
    learning_statuses, imagining_statuses = joint_statuses[:, strongest_lesion_mask].T
    return {
        "false claim": flag_false_claims(joint_statuses).any(axis=1).mean(),
        "worst condition alone": aggregate_by_condition(flag_false_claims(single_statuses))
        .mean(axis=0)
        .max(),
        "undecided": aggregate_by_condition(joint_statuses == UNDECIDED).mean(),
        "gate-lapses 1.0": (
            np.isin(learning_statuses, NOT_IMPAIRED) & (imagining_statuses == IMPAIRED)
        ).mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--subjects", type=int, default=300)
    parser.add_argument("--out", type=Path, default=Path("results/calibration"))
    arguments = parser.parse_args()
    table = pd.DataFrame(
        {"task": name, "design": design, "n": cohort_size}
        | estimate_claim_rates(population, cohort_size, design == "paired", arguments.studies)
        for name, population in generate_populations(arguments.subjects, arguments.out)
        for design in ("paired", "unpaired")
        for cohort_size in COHORT_SIZES
    )
    print(table.to_string(index=False, float_format="{:.1%}".format))
    max_allowed_rate = ALPHA + 2 * np.sqrt(ALPHA * (1 - ALPHA) / arguments.studies)
    worst_rate = table[["false claim", "worst condition alone"]].max(axis=None)
    power = table.query("n == 10 and design == 'paired'")["gate-lapses 1.0"].min()
    print(
        f"At most {worst_rate:.1%} of studies made a false claim, "
        f"and {max_allowed_rate:.1%} is allowed."
    )
    print(f"Ten subjects found the dissociation in at least {power:.1%} of paired studies.")
    return int(worst_rate > max_allowed_rate or power < 0.8)


if __name__ == "__main__":
    sys.exit(main())
