"""Balance-scale report: the sequence of Siegler's rules, and the examples generated in each."""

import pandas as pd

from cogsim.analysis.estimates import Cell
from cogsim.analysis.longitudinal.cohorts import Claim, Cohorts, Effect
from cogsim.analysis.longitudinal.figures import Curve, curve_figure
from cogsim.analysis.longitudinal.imagination import ImaginationAnalysis
from cogsim.analysis.longitudinal.report import describe_source_attribution, longitudinal_report
from cogsim.analysis.parts import Report, Table
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.tables import estimate_table
from cogsim.analysis.words import format_number, join_nonempty, listing, percent
from cogsim.store.results import Results
from cogsim.studies.balance_scale import children
from cogsim.studies.balance_scale.constants import YOUNG_EPOCH
from cogsim.tasks.children import balance_scale as scale

UNBIASED_TASK = "balance-scale-unbiased"
RULE_NUMERALS = {1: "I", 2: "II", 3: "III", 4: "IV"}
EFFECTS = [
    Effect(
        "in_order",
        "all four rules in order",
        "the share of subjects that reached all four rules in order",
        None,
        UNBIASED_TASK,
    ),
    Effect(
        "torque_effect",
        "the torque-difference effect",
        "young subjects' accuracy at the largest torque differences minus that at the smallest",
        control=UNBIASED_TASK,
    ),
    Effect(
        "mastery",
        "mastery of torque",
        "the final share of right answers minus that of answers from adding, on problems where "
        "adding is wrong,",
        control=UNBIASED_TASK,
    ),
]
RULE_LABELS = {
    "I": "Rule I",
    "II": "Rule II",
    "III": "Rule III",
    "addition": "IV: addition",
    "torque": "IV: torque",
}
FEATURE_LABELS = {
    "validity": "Truly of the category",
    "heavier": "Tips: low side heavier",
    "further": "Tips: low side further out",
    "equal_weights": "Balances: equal weights",
    "equal_distances": "Balances: equal distances",
    "compensating": "Balances: weight against distance",
}
PROBLEM_COUNT = len(scale.PROBLEMS)
_, _LEFT_DISTANCE, _, _RIGHT_DISTANCE = scale.PROBLEMS.T
DISTANCE_CHANCE_FRACTION = (_LEFT_DISTANCE > _RIGHT_DISTANCE).mean()
"""The fraction of all pairs of distances that favour a given side."""
METHOD_TEXT = (
    f"Weights and distances ran from {scale.PROBLEMS.min():g} to {scale.PROBLEMS.max():g}. A "
    f"subject began with {scale.INITIAL_PATTERN_COUNT} problems and met one more after each epoch, "
    f"{percent(scale.EQUAL_DISTANCE_FRACTION)} of them with equal distances. At every epoch it "
    "judged its own 24 test items, four of each of Siegler's six types, and was given the first "
    "rule that fitted, in the order IV, II, III, I. That order lets a subject who guesses at "
    "conflicts pass for Rule II on 38% of tests. The torque-difference effect is taken at epoch "
    f"{YOUNG_EPOCH}, between differences of {scale.TORQUE_LEVELS[-1]} or more and of "
    f"{scale.TORQUE_LEVELS[0]}. The correlation with children is over every band of ages and type "
    "of problem, with each type's mean removed. Its interval is a jackknife over subjects, and "
    "takes the children as fixed."
)


def build_report(results: Results) -> Report:
    """Report the rules by age, the fit to children, and the rules that the examples follow."""
    cohorts = Cohorts(
        results, {UNBIASED_TASK: f"problems were drawn evenly from all {PROBLEM_COUNT}"}
    )
    imagination = ImaginationAnalysis(
        cohorts,
        RULE_LABELS,
        mature_rules=[name for name in RULE_LABELS if scale.RULE_NUMBERS[name] == 4],
    )
    subjects, scores = results.subjects, results.scores
    rule_indicators = scores.assign(
        **{name: scores.rule == rule_number for rule_number, name in RULE_NUMERALS.items()}
    )
    curve = Curve(
        rule_indicators,
        "Share of subjects",
        {name: f"Rule {name}" for name in RULE_NUMERALS.values()},
    )
    fit_claims, children_sections = children.compare_with_children(cohorts)
    rules_reached_text = " ".join(_describe_rules_reached(cohorts, cell) for cell in cohorts.shown)
    hard_feature = ("compensating", "balancing scales that set weight against distance")
    imagining_claims = [
        claim
        for cell in cohorts.main
        for claim in (
            *_build_rule_one_claims(imagination, cell),
            *_build_rule_order_claims(imagination, cell),
            *imagination.build_lag_claims(cell, "Rule IV", *hard_feature),
        )
    ]
    predictions = [
        text
        for cell in cohorts.main
        for text in _describe_predictions_for_children(imagination, cell)
    ]
    recruitment_notes = (_describe_capped_first_phase(cohorts, cell) for cell in cohorts.main)
    caption = join_nonempty("Siegler's rule on a subject's test items.", *recruitment_notes)
    return longitudinal_report(
        cohorts,
        "The balance scale",
        curve_figure(cohorts, [curve], caption, log_age=False),
        [
            Claim("the rules", rules_reached_text),
            EFFECTS[0],
            *fit_claims,
            *(
                claim
                for cell in cohorts.main
                for claim in _build_addition_claims(imagination, cell)
            ),
            *EFFECTS[1:],
            *imagining_claims,
        ],
        subjects=subjects.assign(mastery=subjects.last_torque - subjects.last_addition),
        sections=[
            *children_sections,
            *imagination.build_sections(
                FEATURE_LABELS, predictions, _build_rule_agreement_table(imagination), log_age=False
            ),
        ],
        methods=[
            f"{describe_source_attribution('Shultz, Mareschal and Schmidt (1994)')} {METHOD_TEXT}",
            imagination.describe_method(),
        ],
    )


def _describe_rules_reached(cohorts: Cohorts, cell: Cell) -> str:
    subjects = select(cohorts.results.subjects, **cell)
    percentages = listing(
        percent(subjects[f"onset_{rule_number}"].notna().mean()) for rule_number in RULE_NUMERALS
    )
    return cohorts.say(cell, f"the four rules were reached by {percentages} of subjects.")


def _select_rows_in_rule(
    imagination: ImaginationAnalysis, cell: Cell, rule_number: int, source: str
) -> pd.DataFrame:
    """Select the rows of `source` at the epochs when a subject tested as `rule_number`."""
    matching_keys = select(imagination.cohorts.results.scores, **cell, rule=rule_number)[
        ["subject", "epoch"]
    ]
    return select(imagination.table, **cell, source=source).merge(matching_keys)


def _build_addition_claims(imagination: ImaginationAnalysis, cell: Cell) -> list[Claim]:
    cohorts, rule_rows = imagination.cohorts, _select_rows_in_rule(imagination, cell, 4, "judged")
    if rule_rows.empty:
        return []
    subjects = select(cohorts.results.subjects, **cell)
    text = (
        "simply adding weight to distance would pass as Rule IV on "
        f"{percent(subjects.iv_by_addition.mean())} of the subjects' tests. At visits in Rule IV, "
        f"addition best explained their judgments of all {PROBLEM_COUNT} problems in "
        f"{percent(rule_rows.is_addition.mean())} of cases, and torque (weight times distance) in "
        f"{percent(rule_rows.is_torque.mean())}. On problems where adding gives the wrong answer, "
        f"subjects ended by giving the right answer to {percent(subjects.last_torque.mean())} and "
        f"the answer from adding to {percent(subjects.last_addition.mean())}."
    )
    return [Claim("addition", cohorts.say(cell, text))]


def _build_rule_one_claims(imagination: ImaginationAnalysis, cell: Cell) -> list[Claim]:
    cohorts, rule_rows = imagination.cohorts, _select_rows_in_rule(imagination, cell, 1, "imagined")
    if rule_rows.empty:
        return []
    text = (
        "a Rule I subject that imagined a scale tipping put more weight on the low side in "
        f"{cohorts.estimate(rule_rows, 'heavier', cell)} of its examples. It put that weight "
        f"further out in {cohorts.estimate(rule_rows, 'further', cell)}, where ignoring distance "
        f"gives {format_number(DISTANCE_CHANCE_FRACTION, 2)}. Its balancing scales had equal "
        f"weights in {cohorts.estimate(rule_rows, 'equal_weights', cell)}, although Rule I "
        "requires equal weights in all of them."
    )
    return [Claim("the examples of Rule I", cohorts.say(cell, text))]


def _build_rule_order_claims(imagination: ImaginationAnalysis, cell: Cell) -> list[Claim]:
    """Compare the rule of the examples with the rule of the judgments at each test epoch.

    A lead in reaching Rule IV can hide epochs at which the examples revert to an earlier rule.
    """
    rows = select(imagination.table, **cell).set_index(["source", "subject", "epoch"])
    ranks = rows["diagnosis"].astype(object).map(scale.RULE_NUMBERS)
    rank_differences = (ranks["imagined"] - ranks["judged"]).dropna()
    if rank_differences.empty:
        return []
    text = (
        "at visits where a subject's examples and its judgments both followed a rule, the examples "
        f"followed the same rule in {percent((rank_differences == 0).mean())} of cases, an earlier "
        f"one in {percent((rank_differences < 0).mean())} and a later one in "
        f"{percent((rank_differences > 0).mean())}. This count was chosen after looking at the "
        "results."
    )
    return [Claim("the order of the two rules", imagination.cohorts.say(cell, text))]


def _describe_predictions_for_children(imagination: ImaginationAnalysis, cell: Cell) -> list[str]:
    def format_feature_fraction(rule_number: int, column: str, source: str = "imagined") -> str:
        return imagination.format_mean_percentage(
            _select_rows_in_rule(imagination, cell, rule_number, source), column, cell
        )

    texts = {
        1: (
            "children who test as Rule I, asked for a scale that tips, should make the low side "
            f"heavier in {format_feature_fraction(1, 'heavier')} of their examples, and set its "
            f"weight further out in {format_feature_fraction(1, 'further')}. Asked for one that "
            "balances, they should use equal weights in "
            f"{format_feature_fraction(1, 'equal_weights')}."
        ),
        4: (
            "children who test as Rule IV, asked for a scale that balances, should set weight "
            f"against distance in {format_feature_fraction(4, 'compensating')} of their examples, "
            f"against {format_feature_fraction(4, 'compensating', 'judged')} of the scales that "
            "they judge to balance."
        ),
    }
    return [
        imagination.cohorts.say(cell, text)
        for rule_number, text in texts.items()
        if len(_select_rows_in_rule(imagination, cell, rule_number, "imagined"))
    ]


def _describe_capped_first_phase(cohorts: Cohorts, cell: Cell) -> str:
    subjects = select(cohorts.results.subjects, **cell)
    # For a learner without phases, the column is absent or has no values.
    if "first_phase_capped" not in subjects:
        return ""
    if (capped_subjects := select(subjects, first_phase_capped=True)).empty:
        return ""
    text = (
        f"{percent(len(capped_subjects) / len(subjects))} of subjects recruited their first hidden "
        f"unit after epoch {capped_subjects.first_phase.max():,.0f} because they had reached the "
        "limit on the length of a training phase. A sudden change at that age therefore comes from "
        "this setting."
    )
    return cohorts.say(cell, text)


def _build_rule_agreement_table(imagination: ImaginationAnalysis) -> Table | None:
    cohorts, rule_labels = imagination.cohorts, list(imagination.rules.values())
    columns = [f"is_{rule}" for rule in imagination.rules]
    data = pd.DataFrame(
        cell
        | {"Rule on the test": name, "Read from": source, "Visits": len(rule_rows)}
        | dict(zip(rule_labels, rule_rows[columns].mean(), strict=True))
        for cell in cohorts.main
        for rule_number, name in RULE_NUMERALS.items()
        for source in ("judged", "imagined")
        for rule_rows in [_select_rows_in_rule(imagination, cell, rule_number, source)]
    )
    rows = data.assign(**{name: data[name].map(percent) for name in rule_labels})
    caption = (
        "Siegler's rule on the test, against the rule read from all judgments and from examples at "
        "the same visit. Where both of a pair of rows depart from the test, the cause is the way "
        "of diagnosing, and not imagining."
    )
    headings = {name: name for name in data if name not in cohorts.cells}
    return estimate_table(cohorts, "agreement", caption, rows, headings, data=data, folded=False)
