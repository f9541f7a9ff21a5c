"""The report of a recovery: which models and settings a design identifies, at each length."""

from functools import partial
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator
from scipy.stats import pearsonr

from cogsim.analysis.parts import PAGE, Figure, Report, Section, Table
from cogsim.analysis.plots.curves import plot_curve
from cogsim.analysis.plots.style import BLUE, COLOURS, GREY, legend_below, panels, wrap
from cogsim.analysis.stats.intervals import select, summarise
from cogsim.analysis.words import (
    MISSING_SYMBOL,
    count,
    format_confidence_level,
    interval,
    join_nonempty,
    listing,
    percent,
)
from cogsim.fitting.candidates import FreeParameter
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

RECOVERY_CRITERION = 0.8
"""The minimum rate of correct model selection, and the minimum correlation, for recovery."""
MIN_PARTICIPANTS = 4
"""The minimum sample size for a correlation, since a smaller one has no interval. A claim about a
model also needs this many of its simulated participants to be above chance."""


def build_recovery_report(results: Results) -> Report:
    """Build the report of a recovery in which some fit finished."""
    fits, alpha = results.table("fits"), results.spec["analysis"]["alpha"]
    trial_counts = fits.groupby("length")["n_trials"].mean().round().astype(int)
    # In nats, and higher is better.
    log_evidence = -pivot_by_model(fits, "bic", ["simulated", "length", "subject"]) / 2
    sections = []
    above_chance = _flag_above_chance_participants(fits)
    counts = above_chance.groupby("model", sort=False).sum()
    underpowered_models = list(counts.index[counts < MIN_PARTICIPANTS])
    findings = [
        describe_failures(results),
        _describe_underpowered_models(above_chance, underpowered_models),
    ]
    if len(win_rates := _compute_pairwise_win_rates(log_evidence, alpha)):
        win_rates["n_trials"] = win_rates["length"].map(trial_counts)
        findings += _describe_model_recovery(win_rates, underpowered_models)
        sections.append(
            Section(
                "Which models can be told apart",
                _build_confusion_table(log_evidence),
                _build_win_rate_figure(win_rates, alpha),
            )
        )
    if "parameters" in results.tables:
        parameters = results.table("parameters")
        correlations = _compute_recovery_correlations(parameters, alpha)
        correlations["n_trials"] = correlations["length"].map(trial_counts)
        findings += _describe_parameter_recovery(
            correlations[~correlations["model"].isin(underpowered_models)]
        )
        figures = [
            _build_recovery_scatter_figure(rows)
            for _, rows in select(parameters, length=1.0).groupby("model", sort=False)
        ]
        sections.append(
            Section(
                "Which settings can be recovered",
                _build_correlation_table(correlations, underpowered_models, alpha),
                *figures,
            )
        )
    sections.append(
        Section("The models", build_models_table(results), _build_simulation_values_table(results))
    )
    unconverged_count = int((~fits["converged"]).sum())
    sample_description = join_nonempty(
        f"From each model, {count(fits['subject'].nunique(), 'participant')} went through the "
        f"design, which has {count(trial_counts[1.0], 'scored trial')} on average.",
        f"The search did not converge in {unconverged_count:,} of {len(fits):,} fits."
        if unconverged_count
        else "Every search converged.",
    )
    title = f"Recovery in the design of {fits['task'].iloc[0]}"
    return Report(
        title,
        [*findings, _describe_chance_level_participants(fits), sample_description],
        [*sections, *build_trial_summary_sections(results)],
        [*describe_fitting_method(results), _describe_recovery_method(trial_counts)],
    )


def _flag_above_chance_participants(fits: pd.DataFrame) -> pd.Series:
    """Return whether each subject's true model beats chance by BIC, indexed by that model."""
    true_model_fits = fits[fits["simulated"] == fits["model"]]
    true_model_fits = select(true_model_fits, length=1.0).set_index("model")
    return -true_model_fits["bic"] / 2 >= true_model_fits["chance_log_likelihood"]


def _describe_underpowered_models(above_chance: pd.Series, underpowered_models: list[str]) -> str:
    if not underpowered_models:
        return ""
    counts = [
        f"{above_chance[[model]].sum():,} of {len(above_chance[[model]]):,} from {model}"
        for model in underpowered_models
    ]
    return (
        "Too few simulated participants did better than guessing to say what this design can "
        f"recover or tell apart for {listing(underpowered_models, 'or')}: {listing(counts)}, where "
        f"{MIN_PARTICIPANTS} are needed. Simulate more participants, lengthen the design, or give "
        "`values` at which the model learns the task."
    )


def _describe_chance_level_participants(fits: pd.DataFrame) -> str:
    """Return a finding on the subjects at chance, whose models no design can distinguish."""
    fractions = (~_flag_above_chance_participants(fits)).groupby("model", sort=False).mean()
    phrases = [
        f"{percent(fraction)} of those from {model}"
        for model, fraction in fractions.items()
        if fraction
    ]
    if not phrases:
        return ""
    text = (
        "For some simulated participants, even the true model is no better than guessing by BIC: "
        f"{listing(phrases)}."
    )
    if fits.groupby("model")["n_parameters"].max().nunique() > 1:
        text += " They favour whichever model has the fewest free settings."
    return text


def _compute_pairwise_win_rates(log_evidence: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Return how often the true model beats a rival, for each true model, rival and length."""
    true_models = set(log_evidence.index.get_level_values("simulated"))
    wins = []
    for true_model, rival in permutations(
        [model for model in log_evidence if model in true_models], 2
    ):
        true_model_rows = log_evidence.loc[true_model]
        outcomes = (
            (true_model_rows[true_model] > true_model_rows[rival] + TIE_TOLERANCE)
            .rename("won")
            .reset_index()
        )
        wins.append(outcomes.assign(simulated=true_model, rival=rival))
    if not wins:
        return pd.DataFrame()
    return summarise(pd.concat(wins), "won", ["simulated", "rival", "length"], alpha=alpha)


def _find_min_sufficient_trial_count(rows: pd.DataFrame, meets_criterion: pd.Series) -> int | None:
    """Return the smallest trial count at and above which every row `meets_criterion`, or None."""
    passes_by_trial_count = meets_criterion.groupby(rows["n_trials"]).all()
    passes_at_all_larger_counts = passes_by_trial_count[::-1].cummin()
    return (
        int(passes_at_all_larger_counts.index[passes_at_all_larger_counts].min())
        if passes_at_all_larger_counts.any()
        else None
    )


def _describe_model_recovery(win_rates: pd.DataFrame, underpowered_models: list[str]) -> list[str]:
    distinguished_pairs, findings = [], []
    models = [
        model for model in win_rates["simulated"].unique() if model not in underpowered_models
    ]
    for first, second in combinations(models, 2):
        rows = select(win_rates, simulated=[first, second], rival=[first, second])
        # With few participants, a high rate may not differ significantly from 0.5.
        meets_criterion = (rows["mean"] >= RECOVERY_CRITERION) & (rows["low"] > 0.5)
        current_rows = select(rows, length=1.0)
        required_trial_count = _find_min_sufficient_trial_count(rows, meets_criterion)
        current_rates = current_rows.set_index("simulated")["mean"]
        if meets_criterion[current_rows.index].all():
            length_note = (
                f" ({required_trial_count:,} trials are enough)" if required_trial_count else ""
            )
            distinguished_pairs.append(f"{first} from {second}{length_note}")
        elif current_rates.min() >= RECOVERY_CRITERION:
            findings.append(
                f"Too few participants were simulated to say whether this design tells {first} "
                f"from {second}."
            )
        else:
            length_advice = (
                f"No length up to {rows['n_trials'].max():,} trials is shown to be enough."
            )
            if required_trial_count:
                length_advice = f"With {required_trial_count:,} trials it could."
            findings.append(
                f"This design cannot tell {first} from {second}: between the two, BIC picks the "
                f"true one for {percent(current_rates[first])} of participants simulated from "
                f"{first}, and for {percent(current_rates[second])} of those from {second}. "
                f"{length_advice}"
            )
    if distinguished_pairs:
        findings.insert(
            0,
            f"This design tells {listing(distinguished_pairs, most=50)}. That is, whichever of "
            f"the two is true, BIC picks it for at least {percent(RECOVERY_CRITERION)} of "
            "participants.",
        )
    return findings


def _build_confusion_table(log_evidence: pd.DataFrame) -> Table:
    best_models = select_best_models(log_evidence.xs(1.0, level="length"))
    groups = best_models.groupby("simulated", sort=False)
    data = pd.DataFrame(
        {
            model: groups.apply(lambda winners, model=model: (winners == model).mean())
            for model in log_evidence
        }
    )
    data = data.add_prefix("Best: ").assign(Tie=groups.apply(lambda winners: winners.isna().mean()))
    caption = (
        "Of the participants who were simulated from each model, the share whom each model fits "
        "best by BIC, in the design as it stands."
    )
    data = data.rename_axis("Simulated from")
    return Table("confusion", caption, data.reset_index(), data.map(percent).reset_index())


def _build_win_rate_figure(win_rates: pd.DataFrame, alpha: float) -> Figure:
    caption = (
        "The share of simulated participants for whom the true model beats each rival by BIC, "
        f"with {format_confidence_level(alpha)} intervals. The dotted line is the criterion, and "
        "the upright one marks the design as it stands."
    )
    row_count = -(-win_rates["simulated"].nunique() // 4)
    return Figure(
        "model-recovery",
        caption,
        partial(_plot_win_rates, win_rates),
        win_rates,
        (PAGE, 0.7 + 1.6 * row_count),
    )


def _plot_win_rates(win_rates: pd.DataFrame, canvas: Canvas) -> None:
    models = list(win_rates["simulated"].unique())
    axes = panels(canvas, len(models), 4, sharex=True, sharey=True)
    for ax, true_model in zip(axes, models, strict=True):
        for rival, rows in select(win_rates, simulated=true_model).groupby("rival", sort=False):
            color = COLOURS[models.index(rival) % len(COLOURS)]
            plot_curve(rows, "n_trials", color=color, label=f"against {rival}", ax=ax)
        ax.axhline(RECOVERY_CRITERION, color=GREY, linestyle=":", linewidth=0.8)
        ax.axvline(select(win_rates, length=1.0)["n_trials"].iloc[0], color=GREY, linewidth=0.5)
        ax.set(
            title=wrap(f"Simulated from {true_model}", 28, 2),
            ylim=(-0.03, 1.03),
            xlabel="Scored trials",
        )
    axes[0].set_ylabel("Share won by the true model")
    legend_below(canvas)


def _is_log_scaled(parameter_rows: pd.DataFrame) -> bool:
    first_row = parameter_rows.iloc[0]
    free_parameter = FreeParameter(first_row["parameter"], first_row["low"], first_row["high"])
    return free_parameter.is_logarithmic and bool((parameter_rows["true_value"] > 0).all())


def _compute_recovery_correlations(parameters: pd.DataFrame, alpha: float) -> pd.DataFrame:
    records = []
    for (model, name, length), rows in parameters.groupby(
        ["model", "parameter", "length"], sort=False
    ):
        values = rows[["true_value", "value"]].to_numpy(float).T
        true_values, fitted_values = np.log(values) if _is_log_scaled(rows) else values
        correlation = low = high = np.nan
        if len(rows) >= MIN_PARTICIPANTS and np.ptp(true_values) > 0:
            correlation = 0.0  # Constant fitted values carry no information on the true ones.
            if np.ptp(fitted_values) > 0:
                result = pearsonr(true_values, fitted_values)
                correlation, (low, high) = result.statistic, result.confidence_interval(1 - alpha)
        records.append(
            {
                "model": model,
                "parameter": name,
                "length": length,
                "n": len(rows),
                "r": correlation,
                "low": low,
                "high": high,
            }
        )
    return pd.DataFrame(records)


def _describe_parameter_recovery(correlations: pd.DataFrame) -> list[str]:
    findings = []
    for model, model_rows in correlations.groupby("model", sort=False):
        recovered, unrecovered, untested = [], [], []
        for name, rows in model_rows.groupby("parameter", sort=False):
            [current_row] = select(rows, length=1.0).itertuples()
            correlation = current_row.r
            required_trial_count = _find_min_sufficient_trial_count(
                rows, rows["r"] >= RECOVERY_CRITERION
            )
            text = f"{name} (r = {interval(correlation, current_row.low, current_row.high, 2)}"
            if np.isnan(correlation):
                untested.append(name)
            elif correlation >= RECOVERY_CRITERION:
                note = (
                    f"; {required_trial_count:,} trials are enough" if required_trial_count else ""
                )
                recovered.append(f"{text}{note})")
            else:
                note = (
                    f"; it would with {required_trial_count:,} trials"
                    if required_trial_count
                    else ""
                )
                unrecovered.append(f"{text}{note})")
        clauses = []
        if recovered:
            clauses.append(f"recovers {listing(recovered)}")
        if unrecovered:
            clauses.append(f"does not recover {listing(unrecovered, 'or')}")
        sentences = [f"Of {model}, this design {', but '.join(clauses)}."] if clauses else []
        if untested:
            sentences.append(
                f"The recovery of {listing(untested)} in {model} was not tested, since that takes "
                f"{MIN_PARTICIPANTS} or more participants whose true values vary."
            )
        findings.append(join_nonempty(*sentences))
    return findings


def _build_correlation_table(
    correlations: pd.DataFrame, underpowered_models: list[str], alpha: float
) -> Table:
    display_rows = []
    for (model, name), rows in correlations.groupby(["model", "parameter"], sort=False):
        cells = {
            f"{row.n_trials:,} trials": interval(row.r, row.low, row.high, 2)
            for row in rows.itertuples()
        }
        required_trial_count = (
            None
            if model in underpowered_models
            else _find_min_sufficient_trial_count(rows, rows["r"] >= RECOVERY_CRITERION)
        )
        display_rows.append(
            {
                "Model": model,
                "Setting": name,
                **cells,
                "Trials needed": f"{required_trial_count:,}"
                if required_trial_count
                else MISSING_SYMBOL,
            }
        )
    caption = (
        f"The correlation of fitted with true values, with its {format_confidence_level(alpha)} "
        f"interval. A setting is recovered at {RECOVERY_CRITERION:g} or more. One that is "
        "searched on a log scale is correlated on it."
    )
    return Table("parameter-recovery", caption, correlations, pd.DataFrame(display_rows))


def _build_recovery_scatter_figure(parameters: pd.DataFrame) -> Figure:
    model, parameter_count = parameters["model"].iloc[0], parameters["parameter"].nunique()
    caption = f"Fitted against true values of {model}, in the design as it stands."
    figure_size = min(PAGE, 0.6 + 1.7 * parameter_count), 0.4 + 1.5 * -(-parameter_count // 5)
    return Figure(
        f"recovery-{model}",
        caption,
        partial(_plot_fitted_against_true, parameters),
        parameters,
        figure_size,
    )


def _plot_fitted_against_true(parameters: pd.DataFrame, canvas: Canvas) -> None:
    groups = parameters.groupby("parameter", sort=False)
    axes = panels(canvas, len(groups), 5)
    for ax, (name, rows) in zip(axes, groups, strict=True):
        values = rows[["true_value", "value"]].to_numpy(float)
        limits = [np.nanmin(values), np.nanmax(values)]
        ax.plot(limits, limits, color=GREY, linewidth=0.6)
        ax.scatter(values[:, 0], values[:, 1], s=7, color=BLUE, alpha=0.7, linewidths=0)
        if _is_log_scaled(rows):
            ax.set(xscale="log", yscale="log")
        else:
            for axis in ax.xaxis, ax.yaxis:
                axis.set_major_locator(MaxNLocator(4))
        ax.set(title=wrap(name, 22, 2), xlabel="True value", box_aspect=1)
    axes[0].set_ylabel("Fitted value")


def _build_simulation_values_table(results: Results) -> Table | None:
    rows = []
    for model, value_sets in results.spec["drawn"].items():
        for name, first_value in value_sets[0].items():
            text = "a list of values, taken in turn"
            if len(value_sets) == 1:
                text = (
                    "drawn from {:g} to {:g}".format(*first_value)
                    if isinstance(first_value, list)
                    else str(first_value)
                )
            rows.append({"Model": model, "Setting": name, "True values": text})
    caption = "What participants were simulated from. Recovery holds only for people like these."
    return Table("simulated", caption, pd.DataFrame(rows)) if rows else None


def _describe_recovery_method(trial_counts: pd.Series) -> str:
    lengths = listing(f"{trial_count:,}" for trial_count in trial_counts)
    return (
        "Participants were simulated from each model in the design of the table, and every model "
        f"was fitted to each one's first {lengths} scored trials, on average. To lengthen the "
        "design, its trials were run again. Two models count as told apart if, whichever is true, "
        f"it beats the other by BIC for {percent(RECOVERY_CRITERION)} of participants, with an "
        "interval that lies above one half. A setting counts as recovered if r is "
        f"{RECOVERY_CRITERION:g} or more. Nothing is claimed of a model unless {MIN_PARTICIPANTS} "
        "or more of its participants did better than guessing by BIC."
    )
