"""Correlated-features report: sensitivity to the correlation in older and younger subjects."""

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
from cogsim.analysis.words import percent
from cogsim.store.results import Results
from cogsim.tasks.children.correlated_features import TEST_ANIMALS

CONTROL_TASK = "uncorrelated-features"
EFFECTS = [
    Effect(
        "gap",
        "older subjects' use of the correlation",
        "error on uncorrelated animals minus that on correlated ones",
        control=CONTROL_TASK,
    ),
    Effect("younger_gap", "younger subjects' use of the correlation", "the younger gap"),
    Effect(
        "younger_novelty",
        "interest in new features in younger subjects",
        "younger subjects' error on a novel animal minus that on correlated ones",
    ),
]
METHOD_TEXT = (
    "A sigmoid encoder saw four animals, each with four features of three values. The first two "
    "features were correlated. Its summed "
    "squared error stands in for looking time. It was tested on new animals that kept the "
    "correlation, on new ones that broke it, and on one with new values. Age was depth of "
    "learning: a younger twin stopped at a score threshold of {younger}."
)


def build_report(results: Results) -> Report:
    """Report the error gap between uncorrelated and correlated items at two depths of learning."""
    cohorts = Cohorts(results, {CONTROL_TASK: "the first two features were independent"})
    error_labels = {kind: kind.capitalize() for kind in TEST_ANIMALS}
    curves = [
        Curve(results.scores, "Squared error an animal", error_labels),
        Curve(results.scores, "Gap, uncorrelated less correlated", {"gap": ""}, 0),
    ]
    younger_threshold = format_protocol_setting(cohorts, "younger_threshold")
    return longitudinal_report(
        cohorts,
        "Correlated features",
        curve_figure(cohorts, curves, "Error on test animals, which stands in for looking time."),
        [*EFFECTS, *(_build_younger_gap_claim(cohorts, cell) for cell in cohorts.main)],
        methods=[
            f"{describe_source_attribution('Shultz and Cohen (2004)')} "
            f"{METHOD_TEXT.format(younger=younger_threshold)}"
        ],
    )


def _build_younger_gap_claim(cohorts: Cohorts, cell: Cell) -> Claim:
    gap = cohorts.estimate(cohorts.results.subjects, "younger_gap", cell)
    unrecruited_fraction = (
        select(cohorts.results.subjects, **cell)["younger_recruits"] == 0
    ).mean()
    text = f"younger subjects' gap was {gap}."
    if unrecruited_fraction:
        text = (
            f"younger subjects' gap was {gap}, and {percent(unrecruited_fraction)} of them had "
            "recruited no unit. An encoder with no hidden unit gives the same output for every "
            "animal, so its gap is zero by construction."
        )
    return Claim("recruits in younger subjects", cohorts.say(cell, text))
