"""Habituation report: dishabituation to an unfamiliar grammar."""

from cogsim.analysis.longitudinal.cohorts import Cohorts, Effect
from cogsim.analysis.longitudinal.figures import Curve, curve_figure
from cogsim.analysis.longitudinal.report import describe_source_attribution, longitudinal_report
from cogsim.analysis.parts import Report
from cogsim.analysis.words import listing
from cogsim.store.results import Results
from cogsim.tasks.children.habituation import SECOND_TEST_PAIRS, TEST_PAIRS, TRAINING_PAIRS

BOTH_GRAMMARS_TASK = "habituation-both"
NARROW_PAIRS_TEXT = listing(map("-".join, SECOND_TEST_PAIRS))
EFFECTS = [
    Effect(
        "log_ratio",
        "recovery to the new grammar",
        "the log of the ratio of error on the unfamiliar grammar to error on the familiar one",
        control=BOTH_GRAMMARS_TASK,
    ),
    Effect(
        "second_log_ratio",
        "recovery after other syllables",
        "the log ratio after training on a second set of syllables",
        control=BOTH_GRAMMARS_TASK,
    ),
    Effect(
        "narrow_log_ratio",
        f"recovery on {NARROW_PAIRS_TEXT} alone",
        "the log ratio on those two pairs, after the second set,",
    ),
]
METHOD_TEXT = (
    f"An encoder with six linear outputs heard {len(TRAINING_PAIRS)} sentences of three syllables, "
    "with each sound coded by its sonority. Its summed squared error stands in for looking time. "
    f"It was tested on {len(TEST_PAIRS)} pairs of new syllables in both grammars. A twin heard a "
    f"second set of syllables, and was also tested on {NARROW_PAIRS_TEXT}, whose two syllables "
    "barely differ in sonority."
)
INFANT_CAVEAT = (
    "The effect in infants is itself in doubt: a preprint by ManyBabies 3 (Visser et al., 2025, "
    "doi:10.31234/osf.io/ghrdt_v1) reports evidence against it in 839 infants."
)


def build_report(results: Results) -> Report:
    """Report the error on consistent and inconsistent sentences, after one grammar or both."""
    cohorts = Cohorts(results, {BOTH_GRAMMARS_TASK: "subjects heard both grammars"})
    error_labels = {
        "heard": "Heard",
        "consistent": "New, consistent",
        "inconsistent": "New, inconsistent",
    }
    curves = [
        Curve(results.scores, "Squared error a sentence", error_labels, log=True),
        Curve(results.scores, "Log ratio, inconsistent over consistent", {"log_ratio": ""}, 0),
    ]
    return longitudinal_report(
        cohorts,
        "Habituation to a grammar",
        curve_figure(cohorts, curves, "Error, which stands in for looking time."),
        EFFECTS,
        methods=[
            f"{describe_source_attribution('Shultz and Bale (2001)')} {METHOD_TEXT}",
            INFANT_CAVEAT,
        ],
    )
