"""The expected range of each statistic in the seven developmental studies."""

from itertools import groupby
from math import inf

from cogsim.analysis import select, summarise
from cogsim.studies.balance_scale import children


def build_mean_measure(column):
    return lambda results, task: select(results.subjects, task=task)[column].mean()


def build_rule_reached_measure(rule):
    return lambda results, task: select(results.subjects, task=task)[f"onset_{rule}"].notna().mean()


def compute_correlation_with_children(results, task):
    accuracy = children.select_accuracy_by_age_band(select(results.table("problems"), task=task))
    return children.compute_correlation_with_children(accuracy.mean(axis=0))


def score_dominant_stage_order(results, task):
    means = select(results.scores, task=task).groupby("epoch").mean(numeric_only=True)
    dominant_stages = means.filter(like="stage_").idxmax(axis=1)
    return float([stage[-1] for stage, _ in groupby(dominant_stages)] == ["1", "3", "4"])


def build_lower_bound_measure(column, null_value=0.0):
    """Return a measure: the 95% interval's lower bound minus `null_value`, <= 0 for no effect."""

    def compute_lower_bound(results, task):
        return summarise(select(results.subjects, task=task), column).low[0] - null_value

    return compute_lower_bound


# study -> (task, statistic, measure, minimum, maximum)
EXPECTED_RANGES = {
    "balance-scale": [
        *[
            ("balance-scale", f"reach rule {k}", build_rule_reached_measure(k), 0.75, 1)
            for k in (1, 2, 3, 4)
        ],
        ("balance-scale", "all four in order", build_mean_measure("in_order"), 0.45, 1),
        ("balance-scale", "r with children", compute_correlation_with_children, 0.75, 1),
        *[
            ("balance-scale-unbiased", f"reach rule {k}", build_rule_reached_measure(k), 0, 0.15)
            for k in (1, 2)
        ],
        ("balance-scale-unbiased", "r with children", compute_correlation_with_children, -1, 0.3),
    ],
    "conservation": [
        ("conservation", "held-out accuracy", build_mean_measure("held_out_accuracy"), 0.88, 1),
        ("conservation", "conserving, young", build_mean_measure("conserving_young"), 0, 0.45),
        ("conservation", "conserving, grown", build_mean_measure("conserving_grown"), 0.88, 1),
        ("conservation", "size effect", build_mean_measure("size_effect"), 0.02, 1),
        ("conservation", "length bias", build_mean_measure("length_bias"), 0.56, 1),
        ("conservation-proportional", "size effect", build_mean_measure("size_effect"), -1, 0),
        ("conservation-equal-length", "length bias", build_mean_measure("length_bias"), 0, 0.5),
    ],
    "transitivity": [
        ("transitivity", "untrained pairs", build_mean_measure("untrained"), 0.95, 1),
        ("transitivity", "distance effect", build_mean_measure("distance"), 0.12, 1),
        ("transitivity", "anchor effect", build_mean_measure("anchor"), 0.12, 1),
        (
            "transitivity-ring",
            "distance, low end of CI",
            build_lower_bound_measure("distance"),
            -1,
            0,
        ),
        ("transitivity-ring", "anchor, low end of CI", build_lower_bound_measure("anchor"), -1, 0),
    ],
    "seriation": [
        ("seriation", "1, 3 and 4 lead in turn", score_dominant_stage_order, 1, 1),
        ("seriation", "stage 4, grown", build_mean_measure("stage_4"), 0.65, 1),
        ("seriation-uniform", "stage 4, grown", build_mean_measure("stage_4"), 0, 0.3),
    ],
    "habituation": [
        ("habituation", "log error ratio", build_mean_measure("log_ratio"), 0.5, inf),
        ("habituation-both", "log error ratio", build_mean_measure("log_ratio"), -0.1, 0.1),
    ],
    "correlated-features": [
        ("correlated-features", "gap, older", build_mean_measure("gap"), 0.8, inf),
        ("uncorrelated-features", "gap, older", build_mean_measure("gap"), -0.15, 0.15),
    ],
    "probability-learning": [
        ("probability-learning", "cease", build_mean_measure("ceased"), 0.95, 1),
        ("probability-learning", "r", build_mean_measure("r"), 0.93, 1),
        ("probability-learning-shuffled", "r", build_mean_measure("r"), -0.15, 0.15),
    ],
}
