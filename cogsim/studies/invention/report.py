"""Invention report: each model's fit to the categories that participants invented."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from cogsim.analysis.parts import Report, Section, Table
from cogsim.analysis.stats.intervals import group_in_order, select, split, summarise
from cogsim.analysis.words import (
    count,
    estimate,
    format_confidence_level,
    format_number,
    interval,
    listing,
    percent,
)
from cogsim.store.results import Results
from cogsim.studies.invention import data, figures, variants
from cogsim.studies.invention.effects import (
    EDGE_CHANCE,
    EFFECT_LABELS,
    HUMAN_SOURCE,
    compute_effects_by_participant,
    is_on_grid_edge,
    stack_human_and_model_examples,
)
from cogsim.studies.invention.figures import format_source_label
from cogsim.studies.invention.variants import (
    CASCADE,
    CLASSIFIER,
    PACKER_CHAIN,
    UNINFORMED_CHAIN,
    get_model_variant,
)

TITLE = "How do people invent a category?"
DATA_CITATION = "Austerweil, Liew, Conaway and Kurtz (2024; doi:10.1007/s42113-024-00209-5)"
FITTED_EXPERIMENTS = [1, 2]
CHANCE_COLUMN, HELD_OUT_COLUMN = "chance_log_likelihood", "held_out_log_likelihood"


@dataclass(frozen=True)
class _LogLikelihoodScores:
    """Each participant's summed log likelihood under each model, on one set of trials."""

    rows: pd.DataFrame
    column: str
    alpha: float

    @cached_property
    def by_participant(self) -> pd.DataFrame:
        """Log likelihoods of shape (participants, models), averaged over the run's subjects."""
        sums = group_in_order(self.rows, ["model", "participant", "subject"])[self.column].sum(
            min_count=1
        )
        table = sums.groupby(["participant", "model"], observed=True).mean().unstack()
        return table[list(self.rows["model"].unique())].dropna(axis=1, how="all")

    @cached_property
    def chance_by_participant(self) -> pd.Series:
        first_row = self.rows.iloc[0]
        unique_rows = select(self.rows, model=first_row["model"], subject=first_row["subject"])
        return group_in_order(unique_rows, "participant")[CHANCE_COLUMN].sum()

    @cached_property
    def totals(self) -> pd.Series:
        return self.by_participant.sum()

    def estimate_gain(self, model: str, baseline: str | None = None) -> dict[str, Any]:
        """Estimate the total of `model` minus that of `baseline` (default: a uniform guess).

        The interval is over participants.
        """
        gains = self.by_participant[model] - (
            self.by_participant[baseline] if baseline else self.chance_by_participant
        )
        frame = pd.DataFrame({"subject": gains.index, "gain": gains.to_numpy() * len(gains)})
        return summarise(frame, "gain", alpha=self.alpha).to_dict("records")[0]

    def describe_gain(self, model: str, baseline: str | None = None) -> str:
        """Return a predicate that compares `model` with `baseline`, such as "better than ..."."""
        gain = self.estimate_gain(model, baseline)
        verdict = "not reliably different from"
        if gain["low"] > 0 or gain["high"] < 0:
            verdict = "better than" if gain["mean"] > 0 else "worse than"
        baseline_title = get_model_variant(baseline).title if baseline else "a uniform guess"
        total = format_number(
            self.totals[baseline] if baseline else self.chance_by_participant.sum(), 0
        )
        return (
            f"{verdict} {baseline_title} ({total}), with a difference of "
            f"{estimate(gain, 0, self.alpha)}"
        )


def build_report(results: Results) -> Report:
    """Report likelihoods, effects and predictions, for the participants and every model."""
    alpha = results.spec["analysis"]["alpha"]
    classifications = _read_table_with_model_column(results, "classifications")
    classification_scores = _LogLikelihoodScores(
        select(classifications, experiment=FITTED_EXPERIMENTS), "log_likelihood", alpha
    )
    findings, sections = _describe_classification_fit(classification_scores), []
    if "examples" in results.tables:
        examples = _read_table_with_model_column(results, "examples")
        fitted_scores = _LogLikelihoodScores(
            select(examples, experiment=FITTED_EXPERIMENTS), HELD_OUT_COLUMN, alpha
        )
        transfer_scores = _LogLikelihoodScores(
            select(examples, experiment=data.TRANSFER_EXPERIMENT), HELD_OUT_COLUMN, alpha
        )
        stacked_examples = stack_human_and_model_examples(examples)
        effects = compute_effects_by_participant(stacked_examples).assign(
            subject=lambda rows: rows["participant"]
        )
        findings = [
            _describe_held_out_fit(fitted_scores),
            *_describe_transfer_fit(transfer_scores),
            *_describe_ablation_comparisons(fitted_scores),
            *_describe_example_effects(effects),
            *findings,
        ]
        panels = {
            "Experiments 1 and 2, held out": fitted_scores,
            "Experiment 3, predicted": transfer_scores,
        }
        gains = [
            {"trials": trials, "model": model, **scores.estimate_gain(model)}
            for trials, scores in panels.items()
            for model in fitted_scores.totals.sort_values(ascending=False).index
        ]
        sections += [
            Section(
                "The examples",
                figures.build_example_map_figure(stacked_examples),
                _build_effect_table(effects, alpha),
            ),
            Section(
                "Likelihoods",
                figures.build_likelihood_gain_figure(pd.DataFrame(gains), alpha),
                _build_likelihood_table(
                    fitted_scores,
                    transfer_scores,
                    _read_table_with_model_column(results, "parameters"),
                ),
            ),
        ]
    sections += [
        Section("The later classifications", _build_classification_table(classifications, alpha)),
        Section(
            "Fitted values",
            _build_parameter_table(_read_table_with_model_column(results, "parameters")),
        ),
    ]
    return Report(
        TITLE, [*findings, *_describe_caveats(results)], sections, _describe_methods(results)
    )


def _read_table_with_model_column(results: Results, table_name: str) -> pd.DataFrame:
    """Read `table_name`, and add the column `model`, which a single-model run lacks."""
    rows = results.table(table_name)
    return rows.assign(
        model=rows["model"].astype(str) if "model" in rows else results.spec["protocol"]["model"]
    )


def _select_primary_model(scores: _LogLikelihoodScores) -> str:
    """Return the model that the findings describe: the cascade if present, or else the first."""
    return CASCADE if CASCADE in scores.totals else scores.totals.index[0]


def _describe_baseline_comparisons(
    scores: _LogLikelihoodScores, model: str, baselines: list[str]
) -> list[str]:
    available_baselines = [
        baseline for baseline in baselines if baseline in scores.totals and baseline != model
    ]
    return [
        f"It was {scores.describe_gain(model, baseline)}."
        for baseline in dict.fromkeys(available_baselines)
    ]


def _find_best_published_model(scores: _LogLikelihoodScores) -> list[str]:
    return list(scores.totals.filter(variants.PUBLISHED_LOG_LIKELIHOODS).nlargest(1).index)


def _describe_held_out_fit(scores: _LogLikelihoodScores) -> str:
    model, totals = _select_primary_model(scores), scores.totals
    opening = (
        f"On the examples of {len(scores.by_participant)} people in experiments 1 and 2, with "
        f"people held out, {get_model_variant(model).title} had a log likelihood of "
        f"{format_number(totals[model], 0)}, where a uniform guess has "
        f"{format_number(scores.chance_by_participant.sum(), 0)}."
    )
    controls = [UNINFORMED_CHAIN, PACKER_CHAIN]
    return " ".join(
        [
            opening,
            *_describe_baseline_comparisons(
                scores, model, [*_find_best_published_model(scores), *controls]
            ),
        ]
    )


def _describe_ablation_comparisons(scores: _LogLikelihoodScores) -> list[str]:
    """Describe what the chain explains without the network, and what the network adds."""
    findings, totals = [], scores.totals
    pairs = [
        *(
            (UNINFORMED_CHAIN, published_model)
            for published_model in _find_best_published_model(scores)
        ),
        (CASCADE, "chain-near-own"),
        ("cascade-near-own", "chain-near-own"),
        ("cascade-recruiting", CASCADE),
    ]
    for model, baseline in pairs:
        if model in totals and baseline in totals:
            findings.append(
                f"On experiments 1 and 2, {get_model_variant(model).title} was "
                f"{scores.describe_gain(model, baseline)}."
            )
    return findings


def _describe_transfer_fit(scores: _LogLikelihoodScores) -> list[str]:
    model, totals = _select_primary_model(scores), scores.totals
    opening = (
        f"On the {len(scores.by_participant)} people of experiment 3, to whom nothing was fitted, "
        f"{get_model_variant(model).title} scored {format_number(totals[model], 0)}. It was "
        f"{scores.describe_gain(model)}."
    )
    baselines = [*_find_best_published_model(scores), UNINFORMED_CHAIN, PACKER_CHAIN]
    rows = select(scores.rows, model=model)
    human_percentage, model_percentage = (
        percent(is_on_grid_edge(rows[[f"{prefix}x", f"{prefix}y"]].to_numpy(int)).mean())
        for prefix in ("", "simulated_")
    )
    edge_text = (
        f"Those people put {human_percentage} of their examples on an edge of the grid, and it put "
        f"{model_percentage}."
    )
    return [
        " ".join([opening, *_describe_baseline_comparisons(scores, model, baselines), edge_text])
    ]


def _describe_example_effects(effects: pd.DataFrame) -> list[str]:
    sources = list(effects["source"].unique())
    model = CASCADE if CASCADE in sources else sources[1]
    findings = []
    for source in (HUMAN_SOURCE, model):
        rows = select(effects, source=source)
        means = rows[list(EFFECT_LABELS)].mean()
        by_condition = group_in_order(rows, "condition")[["to_alphas", "within"]].mean()
        separated_condition_count = int((by_condition["to_alphas"] > by_condition["within"]).sum())
        findings.append(
            f"{format_source_label(source)} put {percent(means['on_edge'])} of examples on an edge "
            f"(chance {percent(EDGE_CHANCE)}), and {percent(means['shared'])} shared a coordinate "
            f"with the one before ({percent(means['shared_between'])} between people). They lay "
            f"further from the Alphas than from each other in {separated_condition_count} of "
            f"{len(by_condition)} conditions."
        )
    return [" ".join(findings)]


def _describe_classification_fit(scores: _LogLikelihoodScores) -> list[str]:
    model = _select_primary_model(scores)
    rows = select(scores.rows, model=model)
    means = rows.mean(numeric_only=True)
    trial_counts = rows.drop_duplicates("participant")["n_trials"]
    response_text = (
        f"Afterwards, people called {percent(means['own_called_beta'])} of their own Betas “Beta”, "
        f"and {percent(means['others_called_beta'])} of others' in their condition. "
        f"{format_source_label(model)} predicts "
        f"{percent(means['own_predicted_beta'])} and {percent(means['others_predicted_beta'])}."
    )
    likelihood_text = (
        f"On those {trial_counts.sum():,} classifications it scored "
        f"{format_number(scores.totals[model], 0)}, and a guess "
        f"{format_number(scores.chance_by_participant.sum(), 0)}."
    )
    return [
        " ".join(
            [
                response_text,
                likelihood_text,
                *_describe_baseline_comparisons(scores, model, [CLASSIFIER, PACKER_CHAIN]),
            ]
        )
    ]


def _describe_caveats(results: Results) -> list[str]:
    choice_count = len(variants.CHAIN_CHOICES) + len(variants.NETWORK_CHOICES)
    caveats = [
        f"The chain and the network's training rest on {choice_count} choices that were made after "
        "seeing experiments 1 and 2 (see the methods). Holding people out does not correct for "
        "those, so experiment 3 is the fairer test. Unless it is named as having hidden units, a "
        "cascade here learns for five epochs, and so has none."
    ]
    if len(
        unconverged := select(_read_table_with_model_column(results, "subjects"), converged=False)
    ):
        names = listing(get_model_variant(model).title for model in unconverged["model"].unique())
        caveats.append(f"A search did not converge for {names}.")
    return caveats


def _build_effect_table(effects: pd.DataFrame, alpha: float) -> Table:
    means = summarise(effects, list(EFFECT_LABELS), "source", alpha=alpha)
    display_rows = [
        {"Source": format_source_label(key["source"])}
        | {
            EFFECT_LABELS[row["measure"]]: interval(row["mean"], row["low"], row["high"], 2)
            for row in rows.to_dict("records")
        }
        for key, rows in split(means, "source")
    ]
    caption = (
        f"The examples of experiments 1 and 2: means with {format_confidence_level(alpha)} "
        "intervals over real or simulated people. The first three are shares, and distances are "
        "city-block, in cells."
    )
    return Table("effects", caption, means, pd.DataFrame(display_rows))


def _build_model_totals_table(name: str, caption: str, columns: dict[str, pd.Series]) -> Table:
    """Tabulate `columns` with one row per model, in descending order of the first column."""
    table = pd.DataFrame(columns).sort_values(next(iter(columns)), ascending=False)
    display_table = table.map(lambda total: "" if pd.isna(total) else format_number(total, 0))
    display_table = (
        display_table.rename(index=format_source_label).rename_axis("Model").reset_index()
    )
    return Table(name, caption, table.rename_axis("model").reset_index(), display_table)


def _build_likelihood_table(
    fitted_scores: _LogLikelihoodScores,
    transfer_scores: _LogLikelihoodScores,
    parameters: pd.DataFrame,
) -> Table:
    free_parameter_counts = group_in_order(select(parameters, fitted_to="examples"), "model")[
        "parameter"
    ].nunique()
    columns = {
        "Held out": fitted_scores.totals,
        "In sample": _LogLikelihoodScores(
            fitted_scores.rows, "log_likelihood", fitted_scores.alpha
        ).totals,
        "Published": pd.Series(variants.PUBLISHED_LOG_LIKELIHOODS).reindex(
            fitted_scores.totals.index
        ),
        "Free settings": free_parameter_counts,
        "Experiment 3": transfer_scores.totals,
    }
    for key, rows in split(transfer_scores.rows.sort_values("condition"), "condition"):
        columns[f"Of that, {key['condition']}"] = _LogLikelihoodScores(
            rows, HELD_OUT_COLUMN, fitted_scores.alpha
        ).totals
    caption = (
        "Log likelihoods of the examples, in nats. The first three columns are experiments 1 and "
        "2. The published fits are in sample, on everybody, and have no lapse rate. The published "
        f"PACKER scores {format_number(variants.PUBLISHED_TRANSFER_LOG_LIKELIHOOD, 0)} on "
        "experiment 3 when fitted to it."
    )
    return _build_model_totals_table("likelihoods", caption, columns)


def _build_classification_table(classifications: pd.DataFrame, alpha: float) -> Table:
    experiments = {
        "Experiments 1 and 2": FITTED_EXPERIMENTS,
        "Experiment 3": [data.TRANSFER_EXPERIMENT],
    }
    columns = {
        f"{name}{suffix}": _LogLikelihoodScores(experiment_rows, column, alpha).totals
        for name, experiment_numbers in experiments.items()
        for suffix, column in (
            ("", "log_likelihood"),
            (", no rule fitted", "unfitted_log_likelihood"),
        )
        if len(experiment_rows := select(classifications, experiment=experiment_numbers))
    }
    caption = (
        "Log likelihoods of the classifications, in nats. No value of a model of examples was "
        "fitted again. Its rule for choices (a bias, a determinism and a lapse rate) was fitted to "
        "experiments 1 and 2, in sample, as were all the values of the exemplar classifier."
    )
    return _build_model_totals_table("classifications", caption, columns)


def _build_parameter_table(parameters: pd.DataFrame) -> Table:
    display_rows = []
    # Subjects differ only in their folds, so their fits to all participants are identical.
    unique_rows = parameters.drop_duplicates(["model", "fitted_to", "parameter"])
    for key, rows in split(unique_rows, ["model", "fitted_to"]):
        values = [
            f"{row['parameter']} "
            f"{format_number(row['value'])}{' (at a bound)' if row['on_bound'] else ''}"
            for row in rows.to_dict("records")
        ]
        row = {"Model": format_source_label(key["model"]), "Fitted to": key["fitted_to"]}
        display_rows.append(row | {"Values": ", ".join(values)})
    caption = "The values that fit all the people of experiments 1 and 2."
    return Table("parameters", caption, unique_rows, pd.DataFrame(display_rows))


def _describe_methods(results: Results) -> list[str]:
    folds = count(results.spec["protocol"]["folds"], "fold")
    return [
        f"The data are those of {DATA_CITATION}. People studied four Alphas, made four different "
        "Betas with two sliders on a 9 by 9 grid, and then classified the grid without feedback. "
        "Each example was predicted from the Alphas and that person's earlier Betas, whose cells "
        "had no probability. One set of values, with a lapse rate, was fitted to experiments 1 and "
        f"2 by maximum likelihood, and again with people held out in {folds}. Experiment 3 was "
        "predicted from the fit to everybody. For its circles, the second feature wrapped round "
        "for every model. Differences between models are totals over people, with t intervals that "
        "are not corrected for the number of comparisons.",
        "The chain was worked out exactly on the grid. These parts of its form were chosen after "
        f"seeing experiments 1 and 2: {listing(variants.CHAIN_CHOICES)}. So were these parts of "
        f"the cascade's training: {listing(variants.NETWORK_CHOICES)}. In five epochs a cascade "
        "recruits no hidden unit, so each subject is a single logistic unit. The cascade with "
        "hidden units had phases of five epochs, and up to 25 recruits. The models that stay near "
        "their own examples have a prior that falls with the mean distance from the person's "
        "earlier Betas.",
        "To predict a classification, the evidence for Beta was a model's log target at that cell "
        "after the fourth Beta, less its mean over the grid. The settings table's learner, "
        "generator, trials and measures play no part in this study.",
    ]
