"""Seriation report: the sequence of Piaget's stages during learning."""

from itertools import groupby
from math import factorial

from cogsim.analysis.estimates import Cell
from cogsim.analysis.longitudinal.cohorts import Claim, Cohorts, Effect
from cogsim.analysis.longitudinal.figures import Curve, curve_figure
from cogsim.analysis.longitudinal.report import (
    describe_source_attribution,
    format_protocol_setting,
    longitudinal_report,
)
from cogsim.analysis.parts import Report
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.words import format_number, listing
from cogsim.store.results import Results
from cogsim.studies.seriation.constants import YOUNG_EPOCH
from cogsim.tasks.children.seriation import MAX_MOVES, STICK_COUNT, TRAINING_ARRAY_COUNT

UNIFORM_TASK = "seriation-uniform"
UNSORTED_ARRAY_COUNT = factorial(STICK_COUNT) - 1
STAGE_LABELS = {
    "stage_1": "1: little order",
    "stage_2": "2: partial order",
    "stage_3": "3: trial and error",
    "stage_4": "4: no wrong move",
}
EFFECTS = [
    Effect(
        "stage_4",
        "stage 4 when grown",
        "the share of arrays that grown subjects sorted with no wrong move (stage 4)",
        None,
        UNIFORM_TASK,
    ),
    Effect(
        "step_effect",
        "faster learning of larger differences",
        "the share of arrays sorted when young, minus that with smaller differences in size,",
    ),
    Effect(
        "recruit_effect",
        "a gain from recruits",
        "the share of arrays sorted, minus that of a twin with no hidden units,",
    ),
    Effect("unrecruited", "sorting without recruits", "the share sorted without recruits", None),
]
METHOD_TEXT = (
    f"A subject was two networks that saw {STICK_COUNT} sizes by position. One chose which stick "
    f"to move and the other where to insert it. Both learnt from {TRAINING_ARRAY_COUNT} arrays met "
    f"along correct sorts, a regime of our own. Each of the {UNSORTED_ARRAY_COUNT} unsorted arrays "
    f"was then given up to {MAX_MOVES} moves. A sort was at stage 4 if every move was right, at 3 "
    "if it succeeded otherwise, at 2 if it failed with two or more pairs of neighbours in rising "
    f"consecutive sizes, and else at 1. Young means epoch {YOUNG_EPOCH}. For finer steps, a twin "
    "saw differences in size {finer} times as large. Another twin could not recruit."
)


def build_report(results: Results) -> Report:
    """Report the fraction of sorts at each stage, by age."""
    cohorts = Cohorts(
        results,
        {
            UNIFORM_TASK: (
                f"the {TRAINING_ARRAY_COUNT} arrays were drawn evenly from all "
                f"{UNSORTED_ARRAY_COUNT}"
            )
        },
    )
    subjects = results.subjects
    curve = Curve(results.scores, "Share of arrays", STAGE_LABELS)
    finer_step = format_protocol_setting(cohorts, "finer_step")
    return longitudinal_report(
        cohorts,
        "Seriation",
        curve_figure(
            cohorts, [curve], f"The stage of the sorts from all {UNSORTED_ARRAY_COUNT} arrays."
        ),
        [
            *(claim for cell in cohorts.main for claim in _build_modal_stage_claims(cohorts, cell)),
            *EFFECTS,
        ],
        subjects=subjects.assign(unrecruited=subjects["sorted"] - subjects.recruit_effect),
        methods=[
            f"{describe_source_attribution('Mareschal and Shultz (1999)')} "
            f"{METHOD_TEXT.format(finer=finer_step)}"
        ],
    )


def _build_modal_stage_claims(cohorts: Cohorts, cell: Cell) -> list[Claim]:
    means = select(cohorts.results.scores, **cell).groupby("epoch")[list(STAGE_LABELS)].mean()
    modal_stages = means.idxmax(axis=1).str[-1]
    transitions = [
        f"{stage} from epoch {next(stage_run)[0]:,}"
        for stage, stage_run in groupby(modal_stages.items(), key=lambda item: item[1])
    ]
    claims = [
        Claim("stages", cohorts.say(cell, f"the commonest stage was {listing(transitions)}."))
    ]
    for column in STAGE_LABELS:
        if (stage := column[-1]) not in set(modal_stages):
            fractions = means[column]
            text = (
                f"stage {stage} was never the most common. Its largest share was "
                f"{format_number(fractions.max(), 2)}, at epoch {fractions.idxmax():,}."
            )
            claims.append(
                Claim(
                    f"an age at which stage {stage} is the most common",
                    cohorts.say(cell, text),
                    False,
                    cell,
                )
            )
    return claims
