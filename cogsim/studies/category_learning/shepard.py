"""Model fits to human data on Shepard's six types: squared error, difficulty order, type IV."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import norm

from cogsim.analysis.parts import Figure, Section, Table
from cogsim.analysis.plots.facets import Band, XAxis, assign_line_styles, facet_figure
from cogsim.analysis.stats.intervals import select, summarise
from cogsim.analysis.words import (
    format_confidence_level,
    format_number,
    interval,
    join_nonempty,
    listing,
)
from cogsim.core.seeds import build_rng
from cogsim.studies.category_learning import human_data
from cogsim.studies.category_learning.tuned_values import TUNED_SUFFIX

RESAMPLE_COUNT = 500
MIN_ERROR_DIFFERENCE = 0.01
"""Two types whose mean errors differ by less than this are tied."""
TYPE_NUMERALS = list(human_data.SHEPARD_TYPES.values())
HUMAN_DIFFICULTY_RANKS = [1, 2, 3, 3, 3, 4]
"""The standard human order of difficulty: I < II < III = IV = V < VI."""
HUMAN_LABEL = "People"


class ShepardTypeComparison:
    """Each model's mean errors, with bootstrap intervals over simulated subjects.

    `scores` has the rows of all six types, for subjects trained on the human schedule.
    """

    def __init__(self, scores: pd.DataFrame, alpha: float) -> None:
        self.scores = scores
        self.alpha = alpha
        self.human_errors = human_data.read_human_error_rates()
        self.fitted_value_counts = scores.groupby("model", sort=False)["fitted_values"].first()
        self.error_curves = {
            model: np.stack(
                [_bootstrap_error_curves(scores, model, task) for task in human_data.SHEPARD_TYPES],
                axis=1,
            )
            for model in self.fitted_value_counts.index
        }
        """By model, (1 + resamples, types, blocks). Index 0 is the observed mean."""
        self.cascade_label, self.attentive_label, self.alcove_label = (
            name + TUNED_SUFFIX if name + TUNED_SUFFIX in self.error_curves else name
            for name in ("cascade", "attentive-cascade", "alcove")
        )
        """The labels that the findings compare: the tuned ones, if the run has them."""

    def compute_squared_error(self, model: str) -> np.ndarray:
        """Return the summed squared error from the human means, of shape (1 + resamples,)."""
        return np.square(self.error_curves[model] - self.human_errors).sum(axis=(1, 2))

    def estimate_interval(self, resampled: np.ndarray) -> tuple[float, float, float]:
        """Return `resampled[0]` and its normal interval, whose limits are NaN for one subject."""
        half_width = norm.isf(self.alpha / 2) * resampled[1:].std()
        if self.scores["subject"].nunique() < 2:
            half_width = np.nan
        return resampled[0], resampled[0] - half_width, resampled[0] + half_width

    def _format_estimate(self, resampled: np.ndarray) -> str:
        return interval(*self.estimate_interval(resampled), 3)

    def find_order_violations(self, model: str) -> tuple[list[str], list[str]]:
        """Return the pairs of types that `model` reverses, and the pairs that it ties."""
        means, reversals, ties = self.error_curves[model].mean(axis=2), [], []
        for easier_index, harder_index in combinations(range(len(HUMAN_DIFFICULTY_RANKS)), 2):
            if HUMAN_DIFFICULTY_RANKS[easier_index] == HUMAN_DIFFICULTY_RANKS[harder_index]:
                continue
            difference, low, high = self.estimate_interval(
                means[:, harder_index] - means[:, easier_index]
            )
            if abs(difference) < MIN_ERROR_DIFFERENCE or low <= 0 <= high:
                ties.append(f"{TYPE_NUMERALS[easier_index]} = {TYPE_NUMERALS[harder_index]}")
            elif difference < 0:
                reversals.append(f"{TYPE_NUMERALS[harder_index]} < {TYPE_NUMERALS[easier_index]}")
        return reversals, ties

    def describe_findings(self) -> list[str]:
        """Describe the ranking of the models, their order violations, and the type IV gap."""
        ranked = sorted(self.error_curves, key=lambda model: self.compute_squared_error(model)[0])
        errors = [
            f"{model} {format_number(self.compute_squared_error(model)[0], 3)}" for model in ranked
        ]
        ranking = (
            "On Shepard's six types, the summed squared error from people's "
            f"{self.human_errors.size} means was, from least to most: "
            f"{listing(errors, most=len(errors))}."
        )
        if self.fitted_value_counts.any():
            ranking += " The shipped values were fitted to those same means, so this is in sample."
        return [
            ranking,
            self._describe_cascade_versus_alcove(),
            self._describe_difficulty_orders(),
            self._describe_type_four_gap(),
        ]

    def _describe_cascade_versus_alcove(self) -> str:
        if not {self.cascade_label, self.alcove_label} <= self.error_curves.keys():
            return ""
        difference = self.compute_squared_error(self.cascade_label) - self.compute_squared_error(
            self.alcove_label
        )
        verdict = self._select_phrase_by_sign(
            difference, "worse than", "better than", "no differently from"
        )
        return (
            f"The cascade fitted {verdict} ALCOVE: its squared error less ALCOVE's was "
            f"{self._format_estimate(difference)}, with "
            f"{self.fitted_value_counts[self.cascade_label]} fitted values against "
            f"{self.fitted_value_counts[self.alcove_label]}."
        )

    def _select_phrase_by_sign(
        self, resampled: np.ndarray, if_positive: str, if_negative: str, if_undecided: str
    ) -> str:
        _, low, high = self.estimate_interval(resampled)
        if low > 0:
            return if_positive
        return if_negative if high < 0 else if_undecided

    def _describe_difficulty_orders(self) -> str:
        violations = {model: self.find_order_violations(model) for model in self.error_curves}
        matching_models = [
            model for model, (reversals, ties) in violations.items() if not reversals + ties
        ]
        text = "People's order of difficulty is I < II < III, IV, V < VI. "
        text += (
            f"It held for {listing(matching_models)}."
            if matching_models
            else "No model had all of it."
        )
        violation_sentences = [
            f"For {model}, {listing(reversals + ties)}."
            for model, (reversals, ties) in violations.items()
            if reversals + ties
            and model in (self.cascade_label, self.attentive_label, self.alcove_label)
        ]
        return join_nonempty(text, *violation_sentences)

    def _describe_type_four_gap(self) -> str:
        if self.cascade_label not in self.error_curves:
            return ""
        cascade_gap = _compute_type_four_gap(self.error_curves[self.cascade_label])
        text = (
            "Mean error on type IV, less that on types III and V, was "
            f"{format_number(float(_compute_type_four_gap(self.human_errors)), 3)} for people and "
            f"{self._format_estimate(cascade_gap)} for the cascade."
        )
        if self.attentive_label not in self.error_curves:
            return text
        attentive_gap = _compute_type_four_gap(self.error_curves[self.attentive_label])
        human_gap = _compute_type_four_gap(self.human_errors)
        change = np.abs(attentive_gap - human_gap) - np.abs(cascade_gap - human_gap)
        verdict = self._select_phrase_by_sign(
            change, "widened", "narrowed", "did not clearly change"
        )
        return (
            f"{text} With attention to inputs it was {self._format_estimate(attentive_gap)}, so "
            f"attention {verdict} the gap from people."
        )

    def build_section(self) -> Section:
        return Section(
            "Shepard's six types", self._build_learning_curve_figure(), self._build_fit_table()
        )

    def _build_learning_curve_figure(self) -> Figure | None:
        task, block = np.indices(self.human_errors.shape).reshape(2, -1)
        human_rows = pd.DataFrame(
            {
                "model": HUMAN_LABEL,
                "task": np.array(list(human_data.SHEPARD_TYPES))[task],
                "block": block + 1,
                **dict.fromkeys(["mean", "low", "high"], self.human_errors.ravel()),
            }
        )
        model_rows = summarise(self.scores, "error", ["model", "task", "block"], alpha=self.alpha)
        rows = pd.concat([human_rows, model_rows], ignore_index=True)
        rows = rows.assign(panel=rows["model"], line=rows["task"], x=rows["block"])
        caption = (
            "Error by block on each type. People are the means of Nosofsky et al. (1994), and "
            f"models have {format_confidence_level(self.alpha)} intervals over simulated subjects."
        )
        lines = assign_line_styles(
            {task: f"Type {numeral}" for task, numeral in human_data.SHEPARD_TYPES.items()}
        )
        bands = [Band("Probability of error", rows, covers=[0, 0.5])]
        x_axis = XAxis("Block of 16 trials", {block: str(block) for block in (1, 4, 8, 12, 16)})
        return facet_figure("six-types", caption, bands, lines, x_axis, across=4)

    def _build_fit_table(self) -> Table:
        human_means = dict(zip(TYPE_NUMERALS, self.human_errors.mean(axis=1), strict=True))
        data: list[dict[str, object]] = [{"model": HUMAN_LABEL, **human_means}]
        display_rows = [
            {
                "Model": HUMAN_LABEL,
                **{key: format_number(mean_error, 3) for key, mean_error in human_means.items()},
            }
        ]
        for model, curves in self.error_curves.items():
            means = dict(zip(TYPE_NUMERALS, curves[0].mean(axis=1), strict=True))
            error, low, high = self.estimate_interval(self.compute_squared_error(model))
            reversals, ties = self.find_order_violations(model)
            violations = ", ".join(reversals + ties) or "none"
            fitted_value_count = self.fitted_value_counts[model]
            fit = {
                "squared_error": error,
                "low": low,
                "high": high,
                "fitted_values": fitted_value_count,
            }
            data.append({"model": model, **means, **fit, "wrong_order": violations})
            display_rows.append(
                {
                    "Model": model,
                    **{key: format_number(mean_error, 3) for key, mean_error in means.items()},
                    "Squared error": interval(error, low, high, 3),
                    "Fitted values": str(fitted_value_count),
                    "Wrong order": violations,
                }
            )
        caption = (
            "Mean error on each type, and the summed squared error from people's means by block, "
            f"with a {format_confidence_level(self.alpha)} bootstrap interval over simulated "
            "subjects. Two types are equal (=) if they differ by less than "
            f"{MIN_ERROR_DIFFERENCE}, or if the unadjusted interval of their difference includes 0."
        )
        return Table(
            "six-types", caption, pd.DataFrame(data), pd.DataFrame(display_rows).fillna("")
        )


def _bootstrap_error_curves(scores: pd.DataFrame, model: str, task: str) -> np.ndarray:
    """Return mean errors of shape (1 + resamples, blocks). Row 0 is the observed mean.

    All models use the same resamples, because they had the same trials.
    """
    errors = (
        select(scores, model=model, task=task)["error"]
        .to_numpy()
        .reshape(-1, human_data.SHEPARD_BLOCK_COUNT)
    )
    uniform_weights = np.full(len(errors), 1 / len(errors))
    resample_counts = build_rng(0, "bootstrap", task).multinomial(
        len(errors), uniform_weights, RESAMPLE_COUNT
    )
    return np.vstack([uniform_weights, resample_counts / len(errors)]) @ errors


def _compute_type_four_gap(error_curves: np.ndarray) -> np.ndarray:
    means = error_curves.mean(axis=-1)
    return means[..., 3] - (means[..., 2] + means[..., 4]) / 2
