"""Checks that a run's measures and lesions are meaningful for its tasks and subjects."""

import numpy as np
import pandas as pd

from cogsim.analysis.stats.effects import LEARNING_MEASURES, compute_margin_scales
from cogsim.analysis.stats.intervals import build_row_mask, compute_subject_means, select, summarise
from cogsim.analysis.words import format_number
from cogsim.core.errors import CogsimError
from cogsim.store.results import Results

BUILTIN_MEASURES = (
    *LEARNING_MEASURES,
    "validity",
    "validity_intact",
    "coverage",
    "coherence",
    "diversity",
    "exploration",
    "novelty",
    "steps_to_valid",
)
"""Exempt from the direction check: on some, such as novelty, chance does exceed sham."""


def resolve_measure_sign(results: Results, measure: str) -> int:
    """Return 1 if a higher score on `measure` is better, and -1 otherwise.

    Raise `CogsimError` if `measure` is a user's and, in its registered direction, chance exceeds
    sham by more than the margin, either significantly or in every subject.
    """
    sign = 1 if results.measures.get(measure, {}).get("higher_is_better", True) else -1
    if measure in BUILTIN_MEASURES or not {"scores", "chance"} <= set(results.tables):
        return sign
    scores, chance = results.scores, results.table("chance")
    intact_filter = {"lesion": "none"}
    if "control_group" in results.spec:
        intact_filter = {"group": results.spec["control_group"]}
    if measure not in chance or not {measure, *intact_filter} <= set(scores):
        return sign
    sham_scores, chance_scores = (
        compute_subject_means(rows, [measure], results.cells)[measure]
        for rows in (select(scores, **intact_filter), chance)
    )
    chance_advantage = (sign * (chance_scores - sham_scores)).dropna()
    if len(chance_advantage) < 2:
        return sign
    margin, alpha = (results.spec["analysis"][key] for key in ("margin", "alpha"))
    effect = pd.DataFrame({"measure": [measure], "baseline": sham_scores.mean()})
    margin *= compute_margin_scales(effect, pd.concat([scores, chance])).item()
    interval = summarise(chance_advantage.reset_index(), measure, alpha=alpha).iloc[0]
    if chance_advantage.min() > margin or interval["low"] > margin:
        direction = "higher" if sign > 0 else "lower"
        raise CogsimError(
            f"measure {measure!r} is registered as better when {direction}, yet intact subjects "
            f"score {format_number(sham_scores.mean())} and guessing scores "
            f"{format_number(chance_scores.mean())}. Register it with higher_is_better={sign < 0}, "
            "or leave it out of `measures`, and run again with a new output directory"
        )
    return sign


def find_tasks_without_new_items(results: Results) -> list[str]:
    """Find the tasks whose table lists every stimulus that can be sampled, so that none is new."""
    judges = {task: note.get("judge") or {} for task, note in results.table_notes.items()}
    return [task for task, judge in judges.items() if (judge.get("listed") or {}).get("share") == 1]


def compute_no_hidden_unit_mask(results: Results, scores: pd.DataFrame) -> np.ndarray:
    """Mark the rows of `scores` that apply `unit-loss` to a subject with no hidden unit."""
    unit_loss_mask = build_row_mask(scores, lesion="unit-loss")
    if (
        not unit_loss_mask.any()
        or "subjects" not in results.tables
        or "n_hidden" not in results.subjects
    ):
        return np.zeros(len(scores), bool)
    key_columns = [*results.cells, "subject"]
    subjects = scores[key_columns].merge(results.subjects, how="left", on=key_columns)
    no_unit_mask = build_row_mask(subjects, n_hidden=0)
    if "stage" in scores:
        # Only a cascade has no hidden unit at stage 0. A swept setting is a column of `subjects`.
        learner = subjects.get("learner", results.spec.get("learner", {}).get("name", "cascade"))
        kind = subjects.get("kind", results.spec.get("kind"))
        cascade_mask = np.asarray(learner == "cascade") & np.asarray(kind == "two-module")
        no_unit_mask = no_unit_mask | (cascade_mask & build_row_mask(scores, stage=0))
    return unit_loss_mask & no_unit_mask
