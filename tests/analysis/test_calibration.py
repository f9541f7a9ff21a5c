"""Error rates over 1,000 simulated studies. Run with -s to see them."""

import numpy as np
import pandas as pd
import pytest

from cogsim import analysis
from cogsim.analysis.stats.status import assign_statuses
from cogsim.analysis.stats.verdicts import (
    BOTH_IMPAIRED,
    DISSOCIATION,
    NEITHER_IMPAIRED,
    REVERSE_DISSOCIATION,
    UNDECIDED,
)

STUDY_COUNT, SUBJECT_COUNT, LESION_COUNT = 1000, 20, 5
# 5%, and two standard errors of a rate over this many studies.
MAX_ERROR_RATE = 0.05 + 2 * (0.05 * 0.95 / STUDY_COUNT) ** 0.5
MEASURES = ["accuracy", "validity"]


def simulate_studies(loss, seed):
    """Simulate large between-subject variance, with one noisy sham common to all lesions."""
    rng = np.random.default_rng(seed)
    levels = [range(STUDY_COUNT), range(SUBJECT_COUNT), range(LESION_COUNT + 1)]
    frame = pd.MultiIndex.from_product(levels, names=["study", "subject", "lesion"]).to_frame(False)
    for measure in MEASURES:
        ability = rng.uniform(0.3, 0.7, STUDY_COUNT * SUBJECT_COUNT).repeat(LESION_COUNT + 1)
        frame[measure] = ability + rng.normal(0, 0.03, len(frame)) - loss * (frame.lesion > 0)
    return frame


def compute_effects_by_study(frame):
    """Compute all effects in one call, then assign statuses with each study as one family."""
    table = analysis.paired_effects(frame, MEASURES, "lesion", {"lesion": 0}, by="study")
    columns = ("n", "mean", "sd", "low", "high")
    arrays = [table[column].to_numpy().reshape(STUDY_COUNT, -1) for column in columns]
    families = (
        dict(zip(columns, study_arrays, strict=True)) for study_arrays in zip(*arrays, strict=True)
    )
    decisions = [assign_statuses(family, margin=0.05) for family in families]
    first_study_effects = analysis.paired_effects(
        frame[frame.study == 0], MEASURES, "lesion", {"lesion": 0}
    )
    assert first_study_effects.p_holm.tolist() == pytest.approx(decisions[0]["p_holm"])
    return table.assign(
        **{key: np.concatenate([decision[key] for decision in decisions]) for key in decisions[0]}
    )


def compute_familywise_rate(label, effects, reported_mask):
    fraction = reported_mask.groupby(effects.study).any().mean()
    print(f"{label}: {fraction:.1%} of studies")
    return fraction


def test_null_effect_keeps_error_rate_and_interval_coverage():
    frame = simulate_studies(loss=0, seed=1)
    effects = compute_effects_by_study(frame)
    assert (
        0.02
        < compute_familywise_rate("a change, with none", effects, effects.p_holm < 0.05)
        <= MAX_ERROR_RATE
    )
    assert (
        compute_familywise_rate("a change, with none, uncorrected", effects, effects.p < 0.05) > 0.2
    )
    assert (
        compute_familywise_rate("impaired, with no loss", effects, effects.status == "impaired")
        <= MAX_ERROR_RATE
    )
    means = analysis.summarise(frame, MEASURES, ["study", "lesion"])
    for name, table, truth in (("effects", effects, 0), ("means", means, 0.5)):
        coverage = ((table.low < truth) & (truth < table.high)).mean()
        print(f"intervals of {name} cover: {coverage:.1%}")
        assert 0.93 <= coverage <= 0.97


def test_loss_equal_to_margin_is_rarely_spared_or_impaired():
    effects = compute_effects_by_study(simulate_studies(loss=0.05, seed=2))
    for status in ("spared", "impaired"):
        assert (
            compute_familywise_rate(f"{status}, at the margin", effects, effects.status == status)
            <= MAX_ERROR_RATE
        )
    for test in ("p_equivalent_holm", "p_impaired_holm"):
        assert (
            0.02
            < compute_familywise_rate(f"{test}, at the margin", effects, effects[test] < 0.05)
            <= MAX_ERROR_RATE
        )


def test_interaction_and_single_case_tests_keep_nominal_level():
    rng = np.random.default_rng(3)
    gaps = rng.normal(size=(STUDY_COUNT, SUBJECT_COUNT, 3)) * [1, 1, 4]
    participants = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (STUDY_COUNT, 11))
    cases = [
        analysis.dissociation_test(study_scores[0], study_scores[1:])
        for study_scores in participants
    ]
    tests = {
        "interaction": [analysis.repeated_anova(study_scores).p for study_scores in gaps],
        "deficit": [case.first.p for case in cases],
        "RSDT": [case.difference.p for case in cases],
    }
    for name, p in tests.items():
        print(f"{name}, with no effect: {np.mean(np.less(p, 0.05)):.1%} of studies")
        assert 0.03 < np.mean(np.less(p, 0.05)) <= MAX_ERROR_RATE


def test_simulated_effects_yield_all_verdicts():
    losses_by_verdict = {
        DISSOCIATION: (0, 0.2),
        REVERSE_DISSOCIATION: (0.2, 0),
        BOTH_IMPAIRED: (0.2, 0.2),
        NEITHER_IMPAIRED: (0, 0),
        UNDECIDED: (0.05, 0.2),
    }
    rng = np.random.default_rng(4)
    ability = rng.uniform(0.5, 0.8, (40, 2))
    frame = pd.concat(
        pd.DataFrame(ability - losses + rng.normal(0, 0.02, (40, 2)), columns=MEASURES).assign(
            subject=range(40), lesion=name
        )
        for name, losses in ({"none": (0, 0)} | losses_by_verdict).items()
    )
    table = analysis.verdicts(analysis.paired_effects(frame, MEASURES, "lesion"))
    assert table.verdict.tolist() == table.lesion.tolist() == list(losses_by_verdict)
