"""Probability-learning report: probability matching, and the effects of learning cessation."""

import pandas as pd
from matplotlib.figure import Figure as Canvas

from cogsim.analysis import methods
from cogsim.analysis.longitudinal.cohorts import Cohorts, Effect
from cogsim.analysis.longitudinal.figures import Curve, curve_figure
from cogsim.analysis.longitudinal.report import describe_source_attribution, longitudinal_report
from cogsim.analysis.parts import PAGE, Figure, Report, Section
from cogsim.analysis.plots.style import BLUE, GREY, panels, wrap
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.words import format_confidence_level, join_nonempty
from cogsim.store.results import Results
from cogsim.tasks.children.probability_learning import EVENTS, OUTCOMES_PER_EVENT

SHUFFLED_TASK = "probability-learning-shuffled"
EFFECTS = [
    Effect(
        "r",
        "learning of the probabilities",
        "the correlation of outputs with them",
        0,
        SHUFFLED_TASK,
    ),
    Effect("ceased", "cessation", "the share of subjects that ceased to learn", None),
    Effect("units_saved", "a saving from cessation", "the number of hidden units saved"),
    Effect("cessation_gain", "better estimates from cessation", "the fall in absolute error"),
]
METHOD_TEXT = (
    f"One input named one of {len(EVENTS)} events. A subject saw each happen or not on "
    f"{OUTCOMES_PER_EVENT} occasions, and was never shown a probability. A twin never ceased to "
    "learn, and went on to the learner's limit."
)
CESSATION_TEXT = (
    "A cascade ceased to learn after 3 output phases in a row had each changed its error by under "
    "1%, and its limit was one of recruits."
)


def build_report(results: Results) -> Report:
    """Report outputs against true probabilities, with and without cessation."""
    cohorts = Cohorts(results, {SHUFFLED_TASK: "the outcomes were shuffled among the events"})
    subjects = results.subjects
    subjects = subjects.assign(
        units_saved=subjects.unceasing_units - subjects.n_hidden,
        cessation_gain=subjects.unceasing_error - subjects.error,
    )
    curves = [
        Curve(results.scores, "Correlation with the probabilities", {"r": ""}, 0),
        Curve(results.scores, "Mean absolute error", {"error": ""}),
    ]
    cessation = CESSATION_TEXT if "cascade" in methods.list_learner_names(results) else ""
    return longitudinal_report(
        cohorts,
        "Learning probabilities",
        curve_figure(cohorts, curves, "How well the outputs match the probabilities."),
        EFFECTS,
        subjects=subjects,
        sections=[Section("Estimates", _build_probability_estimate_figure(cohorts))],
        methods=[
            join_nonempty(
                describe_source_attribution("Kharratzadeh and Shultz (2016)"),
                METHOD_TEXT,
                cessation,
            )
        ],
    )


def _build_probability_estimate_figure(cohorts: Cohorts) -> Figure:
    summary = cohorts.summary(cohorts.results.table("events"), "estimate", "event", "probability")
    groups = {cohorts.title(cell): select(summary, **cell) for cell in cohorts.shown}

    def draw_probability_estimate_figure(canvas: Canvas) -> None:
        axes = panels(canvas, len(groups), len(groups), sharey=True)
        for ax, (title, rows) in zip(axes, groups.items(), strict=True):
            ax.plot([0, 1], [0, 1], ":", color=GREY)
            ax.vlines(rows.probability, rows.low, rows.high, color=BLUE)
            ax.plot(rows.probability, rows["mean"], "o", color=BLUE)
            ax.set(title=wrap(title, 90 // len(groups)), xlabel="True probability")
        axes[0].set_ylabel("Output")

    caption = (
        "Grown subjects' mean output for each event, with "
        f"{format_confidence_level(cohorts.alpha)} intervals."
    )
    return Figure(
        "estimates",
        caption,
        draw_probability_estimate_figure,
        pd.concat(groups.values()),
        (PAGE, 2.4),
    )
