"""Comparison of simulated groups with the patients of Hassabis et al. (2007)."""

import numpy as np
import pandas as pd

from cogsim.analysis.groups.comparisons import Groups
from cogsim.analysis.groups.effects import compute_welch_difference
from cogsim.analysis.parts import Table
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.stats.status import NO_JUDGE, SampleStatistics
from cogsim.analysis.words import (
    MISSING_SYMBOL,
    format_confidence_level,
    format_number,
    interval,
    join_nonempty,
    percent,
    to_sentence_case,
)
from cogsim.studies.groups.findings import format_group_label

# Hassabis, Kumaran, Vann & Maguire (2007), PNAS 104, 1726-1731, Table 1. The first measure is the
# experiential index. The second is spatial coherence, whose scale has no true zero.
MEASURES = ("experiential index", "spatial coherence")
PATIENTS = SampleStatistics(np.array([5, 5]), np.array([27.54, 0.10]), np.array([13.12, 3.21]))
CONTROLS = SampleStatistics(np.array([10, 10]), np.array([45.06, 3.68]), np.array([4.02, 1.30]))
HUMAN_VARIATION = CONTROLS.sd[0] / CONTROLS.mean[0]
MIN_CONTROL_VARIATION = HUMAN_VARIATION / 4
"""Below this coefficient of variation in controls, any deficit is a very large number of sds."""
CAVEATS = (
    "The patients and the model did different tasks, so only the sizes of their deficits can be "
    "compared. One patient was unimpaired. All five were amnesic: what was spared in them was "
    "earlier knowledge, not new learning. Squire et al. (2010) found no such deficit in six "
    "patients, and Mullally et al. (2014) found normal scene construction after early damage."
)


def compute_standardized_deficits(groups: Groups) -> pd.DataFrame:
    """Return the human patients' deficits, followed by each group's on imagining measures."""
    human_rows = pd.DataFrame(compute_welch_difference(PATIENTS, CONTROLS, groups.alpha)).assign(
        who="Hassabis et al. (2007)", label=MEASURES, baseline=[CONTROLS.mean[0], np.nan]
    )
    imagining_measures = [name for name in groups.main_measures if name in groups.of("imagining")]
    model_rows = select(groups.effects, measure=imagining_measures)
    model_rows = model_rows[model_rows["status"] != NO_JUDGE]
    model_rows = model_rows.assign(
        who=[
            to_sentence_case(format_group_label(cell))
            for cell in model_rows[groups.cells].to_dict("records")
        ],
        label=[groups.label(name) for name in model_rows["measure"]],
    )
    rows = pd.concat([human_rows, model_rows[human_rows.columns]], ignore_index=True)
    baseline = rows["baseline"].abs().replace(0, np.nan)
    variation = rows["sd_baseline"] / baseline
    control_sd = rows["sd_baseline"].where(
        (variation >= MIN_CONTROL_VARIATION) | (rows.index < len(human_rows))
    )
    return rows[["who", "label", "n", "n_baseline"]].assign(
        relative=rows["mean"] / baseline,
        variation=variation,
        z=rows["mean"] / control_sd,
        low=rows["low"] / control_sd,
        high=rows["high"] / control_sd,
    )


def describe_patient_comparison(deficits: pd.DataFrame) -> str:
    """Describe the patients' deficit, and whether simulated controls vary enough to compare sds."""
    human_row, model_rows = deficits.iloc[0], deficits.iloc[len(MEASURES) :]
    text = (
        f"Hassabis et al. (2007) asked {PATIENTS.n[0]} patients with hippocampal damage to imagine "
        f"new scenes. Their experiential index was {percent(-human_row['relative'])} below that of "
        f"{CONTROLS.n[0]} controls, which is {format_number(-human_row['z'], 1)} control sds. The "
        f"controls' sd was {percent(HUMAN_VARIATION)} of their mean."
    )
    if model_rows["z"].isna().any():
        text += (
            f" Where the model's controls have an sd under {MIN_CONTROL_VARIATION:.1%} of their "
            "mean, a quarter of that, they are too alike to stand for people, and no difference is "
            "given in their sds. To make them differ, give them ranges of settings or of mild "
            "lesions."
        )
    return text


def build_deficit_table(groups: Groups, deficits: pd.DataFrame) -> Table:
    """Tabulate `deficits` as fractions of the controls' mean, and in control sds."""

    def format_percentages(values: pd.Series) -> list[str]:
        return [
            MISSING_SYMBOL if pd.isna(fraction) else f"{format_number(100 * fraction, 1)}%"
            for fraction in values
        ]

    standardized_intervals = [
        MISSING_SYMBOL if pd.isna(z) else interval(z, low, high, 1)
        for z, low, high in zip(deficits["z"], deficits["low"], deficits["high"], strict=True)
    ]
    display_columns = {
        "Patients": deficits["who"],
        "Measure": deficits["label"].map(to_sentence_case),
        "Difference / control mean": format_percentages(deficits["relative"]),
        "Control sd / mean": format_percentages(deficits["variation"]),
        "Difference / control sd": standardized_intervals,
    }
    caption = join_nonempty(
        f"People beside the model, with {format_confidence_level(groups.alpha)} Welch intervals "
        "that take the",
        "controls' sd as known. Spatial coherence has no true zero, so it has no percentages.",
    )
    return Table("patients", caption, deficits, pd.DataFrame(display_columns))
