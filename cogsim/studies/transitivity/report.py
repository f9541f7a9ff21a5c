"""Transitivity report: inference from adjacent pairs, compared with children's effects."""

from cogsim.analysis.longitudinal.cohorts import Cohorts, Effect
from cogsim.analysis.longitudinal.figures import Curve, curve_figure
from cogsim.analysis.longitudinal.report import (
    describe_source_attribution,
    format_protocol_setting,
    longitudinal_report,
)
from cogsim.analysis.parts import Report
from cogsim.store.results import Results

RING_TASK = "transitivity-ring"
EFFECTS = [
    Effect("untrained", "transitive inference", "accuracy on untrained pairs", 0.5, RING_TASK),
    Effect(
        "distance",
        "the distance effect",
        "the answer's margin (its strength) for sticks 3 steps apart minus that for neighbours",
        control=RING_TASK,
    ),
    Effect(
        "anchor",
        "the anchor effect",
        "the margin for pairs with an end stick minus that for pairs without",
        control=RING_TASK,
    ),
    Effect(
        "distance_growth",
        "a larger distance effect with deeper learning",
        "the change in the distance effect",
    ),
    Effect(
        "anchor_growth",
        "a larger anchor effect with deeper learning",
        "the change in the anchor effect",
    ),
]
METHOD_TEXT = (
    "Six sticks were coded one-hot on the left and on the right, and one output said whether the "
    "left was longer. Subjects learnt the ten ordered pairs of neighbours. A pair's margin, "
    "which is how far the output lay on the correct side of zero, stands in for the speed of the "
    "answer. Untrained pairs were 2 to 4 steps apart. The distance effect was taken among the "
    "inner sticks, and the anchor effect at matched distances. For deeper learning, a twin "
    "learnt to a score threshold of {deeper}. The original model's network for response times "
    "was not built, so effects that need it were not looked for."
)


def build_report(results: Results) -> Report:
    """Report inference and the distance and anchor effects, for a linear and a circular order."""
    cohorts = Cohorts(
        results, {RING_TASK: "subjects also learnt that the shortest beats the longest"}
    )
    subjects, scores = results.subjects, results.scores
    subjects = subjects.assign(
        distance_growth=subjects.deeper_distance - subjects.distance,
        anchor_growth=subjects.deeper_anchor - subjects.anchor,
    )
    curves = [
        Curve(scores, "Accuracy", {"trained": "Neighbours", "untrained": "Untrained pairs"}, 0.5),
        Curve(scores, "Difference in margin", {"distance": "Distance", "anchor": "Anchor"}, 0),
    ]
    deeper_threshold = format_protocol_setting(cohorts, "deeper_threshold")
    return longitudinal_report(
        cohorts,
        "Transitive inference",
        curve_figure(cohorts, curves, "Accuracy, and the two effects, as learning goes on."),
        EFFECTS,
        subjects=subjects,
        methods=[
            f"{describe_source_attribution('Shultz and Vogel (2004)')} "
            f"{METHOD_TEXT.format(deeper=deeper_threshold)}"
        ],
    )
