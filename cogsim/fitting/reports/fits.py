"""The report of a fit: model comparison, each participant's best model, and fitted values."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas

from cogsim.analysis.parts import PAGE, Figure, Report, Section, Table
from cogsim.analysis.plots.curves import plot_intervals
from cogsim.analysis.plots.style import GREY, INK
from cogsim.analysis.stats.intervals import select, summarise
from cogsim.analysis.stats.status import LESS, MORE, assign_statuses
from cogsim.analysis.words import (
    count,
    estimate,
    format_confidence_level,
    format_number,
    interval,
    join_nonempty,
    listing,
)
from cogsim.fitting.prediction_columns import drop_source_columns
from cogsim.fitting.reports.constant_responders import (
    describe_constant_responders,
    find_constant_responders,
)
from cogsim.fitting.reports.predictions import build_prediction_figures
from cogsim.fitting.reports.shared import (
    TIE_TOLERANCE,
    build_models_table,
    describe_failures,
    describe_fitting_method,
    pivot_by_model,
    select_best_models,
)
from cogsim.fitting.reports.trial_summary import build_trial_summary_sections
from cogsim.store.results import Results

HELD_OUT_COLUMN = "held_out_log_likelihood"


def build_fit_report(results: Results) -> Report:
    """Build the report of a fit in which some model finished."""
    title = f"Models fitted to {results.subjects['task'].iloc[0]}"
    fits = results.table("fits")
    held_out = pivot_by_model(fits, HELD_OUT_COLUMN, ["participant"])
    if held_out.empty:
        findings = [describe_failures(results), "No participant was fitted by every model."]
        return Report(title, findings, build_trial_summary_sections(results))
    fits = fits[fits["participant"].isin(held_out.index)]
    predictions = drop_source_columns(results.table("predictions"), results.columns)
    predictions = predictions[predictions["participant"].isin(held_out.index)]
    alpha = results.spec["analysis"]["alpha"]
    comparison = ModelComparison(fits, alpha)
    responses_by_kind = {"choices": predictions["response"], "examples": predictions["asked"]}
    response_counts = {
        kind: int(responses.count()) // held_out.shape[1]
        for kind, responses in responses_by_kind.items()
    }
    constant_findings, constant_table = _compare_without_constant_responders(
        comparison, fits, predictions
    )
    findings = [
        describe_failures(results),
        *comparison.describe_findings(),
        *constant_findings,
        _describe_best_model_counts(comparison),
        *_describe_fit_diagnostics(results),
        _describe_sample_size(results, len(held_out), response_counts),
    ]
    sections = [
        Section(
            "Which model predicts best",
            comparison.build_figure(),
            comparison.build_table(),
            constant_table,
        ),
        Section("Who is best fitted by what", *_build_best_model_tables(comparison)),
        Section("Data beside prediction", *build_prediction_figures(results, predictions)),
        Section(
            "Fitted values",
            build_models_table(results),
            _build_fitted_values_table(results),
            _build_diagnostics_table(results),
        ),
        *build_trial_summary_sections(results),
    ]
    return Report(
        title,
        findings,
        sections,
        [*describe_fitting_method(results), _describe_cross_validation(results)],
    )


def _compare_without_constant_responders(
    comparison: ModelComparison, fits: pd.DataFrame, predictions: pd.DataFrame
) -> tuple[list[str], Table | None]:
    """Return findings and a comparison table that exclude the constant responders, if any."""
    responders = find_constant_responders(predictions)
    if responders.empty:
        return [], None
    description = describe_constant_responders(responders)
    other_fits = fits[~fits["participant"].isin(responders.index)]
    if other_fits.empty:
        return [description], None
    reduced_comparison = ModelComparison(other_fits, comparison.alpha)
    change = (
        "the best model changes"
        if reduced_comparison.best_model != comparison.best_model
        else "the best model is the same"
    )
    table = reduced_comparison.build_table()
    caption = f"Without the participants who kept giving one response. {table.caption}"
    return (
        [
            join_nonempty(
                description, f"Without them, {change}.", *reduced_comparison.describe_findings()
            )
        ],
        replace(table, name="comparison-without-constant-responders", caption=caption),
    )


class ModelComparison:
    """Tests of each model against chance and the best model, over participants with every fit."""

    def __init__(self, fits: pd.DataFrame, alpha: float) -> None:
        self.alpha = alpha
        self.held_out = pivot_by_model(fits, HELD_OUT_COLUMN, ["participant"])
        self.bic = pivot_by_model(fits, "bic", ["participant"])
        self.ranked_models = list(
            self.held_out.sum().sort_values(ascending=False, kind="stable").index
        )
        self.best_model, self.best_model_by_bic = self.ranked_models[0], self.bic.sum().idxmin()
        # Intervals are over participants, even in a pooled fit.
        participants = fits["participant"]
        self.scores = fits.assign(
            subject=participants,
            above_chance=fits[HELD_OUT_COLUMN] - fits["chance_log_likelihood"],
            behind_best=participants.map(self.held_out[self.best_model]) - fits[HELD_OUT_COLUMN],
            bic_behind_best=fits["bic"] - participants.map(self.bic[self.best_model_by_bic]),
        )
        self.chance_tests = self._compare_with_zero("above_chance", self.ranked_models)
        self.held_out_tests = self._compare_with_zero("behind_best", self.ranked_models[1:])
        self.bic_tests = self._compare_with_zero(
            "bic_behind_best",
            [model for model in self.ranked_models if model != self.best_model_by_bic],
        )

    def _summarize_by_model(self, measure: str) -> pd.DataFrame:
        summary = summarise(self.scores, measure, "model", alpha=self.alpha)
        return summary.set_index("model").loc[self.ranked_models]

    def _compare_with_zero(self, measure: str, models: list[str]) -> pd.DataFrame:
        """Return the summary of `measure` for `models`, with each test's Holm-corrected status."""
        summary = self._summarize_by_model(measure).loc[models]
        return summary.assign(status=assign_statuses(summary, alpha=self.alpha)["status"])

    def _format_estimate(self, summary_row: pd.Series) -> str:
        return estimate(summary_row, 1, self.alpha, noun="participant")

    def _describe_difference(self, test_row: pd.Series) -> str:
        """Return the end of a sentence: the estimated difference, and any caveat on its test."""
        text = f"{self._format_estimate(test_row)}."
        if test_row["status"] == MORE or test_row["n"] == 1:
            return text
        if test_row["low"] > 0:
            return f"{text} That does not survive the correction for comparing several models."
        return f"{text} That does not tell the two apart."

    def describe_findings(self) -> list[str]:
        """Return sentences on held-out likelihood, chance level and BIC."""
        ranking_phrase = (
            "had the highest held-out likelihood"
            if len(self.held_out_tests)
            else "was the only model"
        )
        findings = [
            f"The model {self.best_model} {ranking_phrase}. Its held-out log likelihood for a "
            "participant, less that of guessing, was "
            f"{self._format_estimate(self.chance_tests.loc[self.best_model])}, in nats."
        ]
        for model, row in self.held_out_tests.iterrows():
            findings.append(f"Its lead over {model} was {self._describe_difference(row)}")
        statuses = self.chance_tests["status"]
        if below_chance_models := list(statuses.index[statuses == LESS]):
            findings.append(
                f"Held-out trials were predicted worse by {listing(below_chance_models)} than by "
                "guessing."
            )
        inconclusive_models = list(statuses.index[~statuses.isin([MORE, LESS])])
        if inconclusive_models and len(self.held_out) > 1:
            names = listing(inconclusive_models, "or")
            text = (
                f"From {len(self.held_out):,} participants, there is no clear evidence that "
                f"{names} beats guessing."
            )
            if positive_interval_models := [
                model for model in inconclusive_models if self.chance_tests.loc[model, "low"] > 0
            ]:
                text += (
                    f" For {listing(positive_interval_models)} the interval lies above 0, but "
                    "that does not survive the correction for testing several models."
                )
            findings.append(text)
        if len(self.bic_tests):
            runner_up = self.bic_tests["mean"].idxmin()
            row = self.bic_tests.loc[runner_up]
            agreement = "also" if self.best_model_by_bic == self.best_model else "instead"
            findings.append(
                f"BIC {agreement} puts {self.best_model_by_bic} first. For a participant, that of "
                f"the next model, {runner_up}, was higher by {self._describe_difference(row)}"
            )
        return findings

    def build_table(self) -> Table:
        """Return a table of each model's totals, and its means with intervals."""
        columns = ["log_likelihood", HELD_OUT_COLUMN, "chance_log_likelihood", "bic"]
        groups = self.scores.groupby("model")
        data = groups[columns].sum().loc[self.ranked_models].add_prefix("total_")
        data.insert(0, "n_parameters", groups["n_parameters"].max())
        display_table = data.drop(columns="total_chance_log_likelihood").map(
            format_number, decimals=0
        )
        display_table.columns = [
            "Free settings",
            "Total log likelihood",
            "Total held out",
            "Total BIC",
        ]
        for measure, heading in {HELD_OUT_COLUMN: "Mean held out", "bic": "Mean BIC"}.items():
            summary = self._summarize_by_model(measure)[["mean", "low", "high"]]
            data = data.join(summary.add_prefix(f"{measure}_"))
            display_table[heading] = [
                interval(row.mean, row.low, row.high, 1) for row in summary.itertuples()
            ]
        caption = (
            "Log likelihoods in nats, where higher is better, and BIC, where lower is better. "
            f"Means are over participants, with {format_confidence_level(self.alpha)} intervals. "
            "Guessing has a total log likelihood of "
            f"{format_number(data['total_chance_log_likelihood'].iloc[0], 0)}."
        )
        return Table(
            "comparison",
            caption,
            data.reset_index(),
            display_table.rename_axis("Model").reset_index(),
        )

    def build_figure(self) -> Figure:
        """Return a figure of each participant's scores, overlaid with their means."""
        titles = {"above_chance": "Held-out log likelihood\nabove guessing"}
        if len(self.ranked_models) > 1:
            titles["behind_best"] = "Held-out log likelihood\nbelow the best model's"
            titles["bic_behind_best"] = "BIC\nabove the best model's"
        data = self.scores[["participant", "model", *titles]]
        summaries = {measure: self._summarize_by_model(measure) for measure in titles}
        caption = (
            "Grey dots are participants, and black dots are their means, with "
            f"{format_confidence_level(self.alpha)} intervals. The best model is the one with the "
            "best total."
        )
        figure_size = PAGE, 0.9 + 0.35 * len(self.ranked_models)
        return Figure(
            "comparison",
            caption,
            partial(_plot_model_comparison, data, summaries, titles),
            data,
            figure_size,
        )


def _plot_model_comparison(
    data: pd.DataFrame, summaries: dict[str, pd.DataFrame], titles: dict[str, str], canvas: Canvas
) -> None:
    axes = canvas.subplots(1, len(titles), sharey=True, squeeze=False)[0]
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(data))
    for ax, (measure, summary) in zip(axes, summaries.items(), strict=True):
        rows = summary.index.get_indexer(data["model"]) + jitter
        ax.scatter(data[measure], rows, s=4, color=GREY, alpha=0.35, linewidths=0, rasterized=True)
        plot_intervals(summary, list(summary.index), color=INK, ax=ax)
        ax.set_xlabel(titles[measure])


def _describe_best_model_counts(comparison: ModelComparison) -> str:
    if len(comparison.ranked_models) == 1 or len(comparison.held_out) == 1:
        return ""
    best_models = select_best_models(comparison.held_out)
    counts = [
        f"{model} for {participant_count:,}"
        for model, participant_count in best_models.value_counts().items()
    ]
    tie_sentence = (
        f"The best models were tied for {best_models.isna().sum():,}."
        if best_models.isna().any()
        else ""
    )
    count_sentence = (
        f"Of the {len(best_models):,} participants, held-out likelihood favoured {listing(counts)}."
    )
    return join_nonempty(count_sentence if counts else "", tie_sentence)


def _build_best_model_tables(comparison: ModelComparison) -> list[Table]:
    held_out, bic, models = comparison.held_out, comparison.bic, comparison.ranked_models
    best_models = pd.DataFrame(
        {
            "By held-out likelihood": select_best_models(held_out),
            "By BIC": select_best_models(-bic / 2),
        }
    )
    counts = pd.DataFrame(
        {
            name: column.value_counts().reindex(models, fill_value=0)
            for name, column in best_models.items()
        }
    )
    caption = (
        "The number of participants whom each model fitted best. Those whose best models lie "
        f"within {TIE_TOLERANCE:g} nats are not counted."
    )
    sorted_scores = np.sort(held_out.to_numpy(), axis=1)
    participant_table = best_models.fillna("tie")
    if len(models) > 1:
        participant_table.insert(1, "Lead, in nats", sorted_scores[:, -1] - sorted_scores[:, -2])
    participant_table = (
        participant_table.join(held_out[models].add_prefix("Held out: "))
        .rename_axis("Participant")
        .reset_index()
    )
    return [
        Table("best-models", caption, counts.rename_axis("Model").reset_index()),
        Table(
            "participants",
            "Each participant's best model.",
            participant_table,
            participant_table.astype({"Participant": str}),
            folded=True,
        ),
    ]


def _build_fit_diagnostics(results: Results) -> pd.DataFrame:
    """Return a row for each fit, with its convergence and the settings that ended at a bound."""
    keys = ["model", "subject"]
    fits = results.table("fits").drop_duplicates(keys).set_index(keys)
    diagnostics = pd.DataFrame({"participant": fits["participant"], "converged": fits["converged"]})
    if results.spec["pooled"]:
        diagnostics["participant"] = "everybody"
    diagnostics["on_bound"] = ""
    if "parameters" in results.tables:
        rows = select(results.table("parameters"), on_bound=True)
        texts = pd.Series(
            [f"{row.parameter} = {row.value:.3g}" for row in rows.itertuples()],
            rows.index,
            dtype=object,
        )
        joined = texts.groupby([rows[key] for key in keys]).agg(", ".join)
        diagnostics["on_bound"] = joined.reindex(diagnostics.index, fill_value="")
    return diagnostics.reset_index().drop(columns="subject")


def _describe_fit_diagnostics(results: Results) -> list[str]:
    if "parameters" not in results.tables:
        return ["No setting was free, so nothing was fitted."]
    diagnostics = _build_fit_diagnostics(results)
    unconverged = diagnostics[~diagnostics["converged"]]
    counts_text = listing(
        f"{fit_count:,} of {model}"
        for model, fit_count in unconverged["model"].value_counts().items()
    )
    sentences = [
        f"The search did not converge in {len(unconverged):,} of {count(len(diagnostics), 'fit')} "
        f"({counts_text}), so those likelihoods may be too low."
        if len(unconverged)
        else "Every search converged."
    ]
    if bound_fit_count := int((diagnostics["on_bound"] != "").sum()):
        rows = select(results.table("parameters"), on_bound=True)
        bound_counts = (
            rows.groupby(["model", "parameter"], sort=False)
            .size()
            .sort_values(ascending=False, kind="stable")
        )
        phrases = [
            f"{name} of {model} ({fit_count:,})"
            for (model, name), fit_count in bound_counts.head(3).items()
        ]
        qualifier = "namely" if len(bound_counts) == len(phrases) else "most often"
        sentences.append(
            f"In {bound_fit_count:,} of {count(len(diagnostics), 'fit')} a value sits on a bound, "
            f"{qualifier} {listing(phrases)}. Such a value is a limit, and not an estimate."
        )
    else:
        sentences.append("No value sits on a bound.")
    return [join_nonempty(*sentences)]


def _build_diagnostics_table(results: Results) -> Table | None:
    diagnostics = _build_fit_diagnostics(results)
    diagnostics = diagnostics[~diagnostics["converged"] | (diagnostics["on_bound"] != "")]
    if diagnostics.empty:
        return None
    diagnostics = diagnostics.sort_values("converged", kind="stable")
    display_table = diagnostics.astype({"participant": str}).set_axis(
        ["Model", "Participant", "Converged", "On a bound"], axis=1
    )
    caption = "Each fit that did not converge, or that has a value on a bound."
    return Table("flags", caption, diagnostics, display_table, folded=len(diagnostics) > 12)


def _build_fitted_values_table(results: Results) -> Table | None:
    if "parameters" not in results.tables:
        return None
    groups = results.table("parameters").groupby(["model", "parameter"], sort=False)
    data = groups.agg(
        fits=("value", "size"),
        median=("value", "median"),
        lower_quartile=("value", lambda values: values.quantile(0.25)),
        upper_quartile=("value", lambda values: values.quantile(0.75)),
        on_bound=("on_bound", "sum"),
    ).reset_index()
    quartiles = data[["median", "lower_quartile", "upper_quartile"]].itertuples(index=False)
    display_table = pd.DataFrame(
        {
            "Model": data["model"],
            "Setting": data["parameter"],
            "Value": [_format_median_with_quartiles(*row) for row in quartiles],
            "Fits on a bound": [f"{row.on_bound:,} of {row.fits:,}" for row in data.itertuples()],
        }
    )
    caption = "The fitted values."
    if data["fits"].max() > 1:
        caption = "The median of each fitted value over participants, with its quartiles."
    return Table("values", caption, data, display_table)


def _format_median_with_quartiles(
    median: float, lower_quartile: float, upper_quartile: float
) -> str:
    # A rate may be far below 0.001, so use significant figures instead of decimal places.
    return f"{median:.3g}" + (
        f" [{lower_quartile:.3g}, {upper_quartile:.3g}]" if lower_quartile < upper_quartile else ""
    )


def _describe_sample_size(
    results: Results, participant_count: int, response_counts: dict[str, int]
) -> str:
    responses_text = listing(
        count(response_count, kind.removesuffix("s"))
        for kind, response_count in response_counts.items()
        if response_count
    )
    opening = (
        "One set of values was fitted to"
        if results.spec["pooled"]
        else "Values were fitted separately to"
    )
    if participant_count == 1:
        opening = "Values were fitted to"
    return f"{opening} {count(participant_count, 'participant')}, who made {responses_text}."


def _describe_cross_validation(results: Results) -> str:
    fold_count, participant_count = results.spec["folds"], results.subjects["n_participants"].max()
    if participant_count > 1:
        fold_description = (
            f"Participants were dealt to {min(fold_count, participant_count)} folds, and each "
            "fold was scored at values fitted to the others. BIC's penalty was that of all the "
            "trials, and was shared among participants in proportion to their trials."
        )
    else:
        fold_description = (
            f"A participant's responses were dealt in turn to {fold_count} folds. Each fold was "
            "scored at values fitted to the others, and the model still learnt from every earlier "
            "trial."
        )
    return (
        f"{fold_description} Intervals are t intervals over participants. Each model was compared "
        "with guessing and with the best model by paired t tests, with Holm's correction over "
        "models."
    )
