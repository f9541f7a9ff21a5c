"""Conservation report: the development of number conservation in judgments and examples."""

from cogsim.analysis.estimates import Cell
from cogsim.analysis.longitudinal.cohorts import Cohorts, Effect
from cogsim.analysis.longitudinal.figures import Curve, curve_figure
from cogsim.analysis.longitudinal.imagination import ImaginationAnalysis
from cogsim.analysis.longitudinal.report import (
    describe_source_attribution,
    format_protocol_setting,
    longitudinal_report,
)
from cogsim.analysis.parts import Report
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.words import percent
from cogsim.store.results import Results
from cogsim.tasks.children.conservation import (
    CONSERVATION_MASK,
    LARGE_NUMBER_LIMIT,
    SMALL_NUMBER_LIMIT,
    TRAINING_FRACTION,
)

PROPORTIONAL_TASK, EQUAL_LENGTH_TASK = "conservation-proportional", "conservation-equal-length"
CONTROLS = {
    PROPORTIONAL_TASK: (
        "an item was a sixteenth of row 1, so large rows differed as clearly as small"
    ),
    EQUAL_LENGTH_TASK: "rows started equally long and items changed density, so length was no cue",
}
EFFECTS = [
    Effect("held_out_accuracy", "held-out accuracy", "accuracy on problems never met", None),
    Effect("conserving_young", "conserving when young", "young subjects' rate of conserving", None),
    Effect("conserving_grown", "conserving when grown", "grown subjects' rate of conserving", None),
    Effect(
        "size_effect",
        "the size effect",
        "young subjects' accuracy on small rows minus that on large ones",
        control=PROPORTIONAL_TASK,
    ),
    Effect(
        "length_bias",
        "the length bias",
        "the share of young subjects' wrong choices that picked the longer row",
        0.5,
        EQUAL_LENGTH_TASK,
    ),
    Effect(
        "screening",
        "the screening effect",
        "young subjects' rate of conserving with the rows hidden minus that with the rows in view",
    ),
]
RULE_LABELS = {
    "length": "Longer row",
    "density": "Denser row",
    "before": "As before",
    "change": "Direction of change",
    "number": "Number",
}
FEATURE_LABELS = {
    "validity": "Truly of the category",
    "longer": "Unequal: the row with more is longer",
    "conserved": "Equal: one row changed length",
}
METHOD_TEXT = (
    "Thirteen inputs gave two rows' length and density before and after one row gained or lost an "
    "item, or was stretched or squeezed. Each subject learnt "
    f"{round(TRAINING_FRACTION * len(CONSERVATION_MASK))} of the {len(CONSERVATION_MASK)} "
    "problems. To conserve is to call equal rows equal after a change of length. Young scores are "
    f"means over epochs {{young}}. Small rows had under {SMALL_NUMBER_LIMIT} items, and large ones "
    f"over {LARGE_NUMBER_LIMIT}. Behind the screen, the inputs for the rows after the change "
    "repeated those before it. In imagining, the generator chose row 1's length and density, row "
    "2's extra items and the change, and the inputs followed from these; its gradient was the "
    "slope of the outputs between neighbouring problems."
)


def build_report(results: Results) -> Report:
    """Report conservation and its biases, in judgments and in examples."""
    cohorts = Cohorts(results, CONTROLS)
    imagination = ImaginationAnalysis(cohorts, RULE_LABELS, mature_rules=["number"])
    lines = {"conserving": "Conserving", "small": "Small rows", "large": "Large rows"}
    curve = Curve(results.scores, "Accuracy", lines, reference=1 / 3)
    hard_feature = ("conserved", "equal rows of which one had changed length")
    lag_claims = [
        claim
        for cell in cohorts.main
        for claim in imagination.build_lag_claims(cell, "the number rule", *hard_feature)
    ]
    predictions = [
        prediction
        for cell in cohorts.main
        for prediction in _describe_predictions_before_number_rule(imagination, cell)
    ]
    method = METHOD_TEXT.format(young=format_protocol_setting(cohorts, "young"))
    return longitudinal_report(
        cohorts,
        "Conservation of number",
        curve_figure(
            cohorts, [curve], "Accuracy on three kinds of problem. The dotted line is chance."
        ),
        [*EFFECTS, *lag_claims],
        sections=imagination.build_sections(FEATURE_LABELS, predictions, log_age=True),
        methods=[
            f"{describe_source_attribution('Shultz (1998)')} {method}",
            imagination.describe_method(),
        ],
    )


def _describe_predictions_before_number_rule(
    imagination: ImaginationAnalysis, cell: Cell
) -> list[str]:
    """Describe the examples of subjects whose judgments do not yet follow the number rule."""
    cohorts, table = imagination.cohorts, select(imagination.table, **cell)
    immature_keys = select(table, source="judged", mature=False)[["subject", "epoch"]]
    if immature_keys.empty:
        return []
    imagined, judged = (
        select(table, source=source).merge(immature_keys) for source in ("imagined", "judged")
    )
    rule_fractions = {
        name: imagined[f"is_{rule}"].mean() for rule, name in imagination.rules.items()
    }
    ranked = sorted(rule_fractions, key=rule_fractions.__getitem__, reverse=True)
    rules = "; ".join(f"{name.lower()}, {percent(rule_fractions[name])}" for name in ranked)
    longer, conserved = (
        [imagination.format_mean_percentage(rows, column, cell) for rows in (imagined, judged)]
        for column in ("longer", "conserved")
    )
    texts = [
        "in children who do not yet judge by number, the rule behind examples should be as "
        f"follows: {rules}.",
        f"asked for a row with more, they should make it the longer one in {longer[0]} of their "
        f"examples, against {longer[1]} of the rows that they judge to have more. Asked for equal "
        f"rows, they should stretch or squeeze one of two equal rows in {conserved[0]}, against "
        f"{conserved[1]} of the problems that they judge equal and half of those that truly are.",
    ]
    return [cohorts.say(cell, text) for text in texts]
