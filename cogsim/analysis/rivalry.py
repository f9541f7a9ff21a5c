"""The rival study's tables: measures that distinguish lesions that impair imagining equally.

A match is a lesion at the severity that moves imagining a given fraction (its depth) of the
distance from its subject kind's sham to chance. A measure excludes a one-module match if it differs
there from every matched generator lesion, all in the same direction.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.stats.effects import DOWNSTREAM_SITES, find_measures_outside_unit_range
from cogsim.analysis.stats.intervals import group_in_order, select, split, summarize_subject_scores
from cogsim.analysis.stats.power import subjects_needed
from cogsim.analysis.stats.status import LESS, MORE, UNDECIDED, assign_statuses, holm
from cogsim.store.results import Results

MATCH_DEPTHS = (0.25, 0.5)
PARTICIPANT_SD = 0.1
"""The assumed extra sd of participants' scores over simulated subjects', on a 0 to 1 scale."""
GENERATOR_ACCOUNT, LEARNER_ACCOUNT, ONE_MODULE_ACCOUNT = (
    "two modules, generator",
    "two modules, learner",
    "one module",
)
UNOBSERVABLE_MEASURES = ["validity_intact"]
"""Measures that need the subject's state before its lesion, so cannot be taken on a patient."""


def get_lesion_account(subject_kind: str, lesion_site: str) -> str:
    """Return the theoretical account of a patient's deficit that a lesion represents."""
    if subject_kind == "one-module":
        return ONE_MODULE_ACCOUNT
    return GENERATOR_ACCOUNT if lesion_site in DOWNSTREAM_SITES else LEARNER_ACCOUNT


class Rivalry(Battery):
    """A run of both kinds: `matches`, `gaps`, `tests`, `needs` and `crossings`.

    Parameters
    ----------
    results : Results
        The run, as `cogsim.run` or `cogsim.read` returns it.

    Attributes
    ----------
    matched_on : str
        The measure of imagining on which lesions are matched.
    compared : list of str
        The measures that might tell the kinds apart.
    traces, matches, gaps, needs, crossings : DataFrame
        The report's tables, beside those of a `Battery`.

    Examples
    --------
    >>> scores = pd.DataFrame({"task": ["xor"], "kind": "one-module", "validity": 0.9})
    >>> measures = {"validity": {"ability": "imagining"}}
    >>> Rivalry(Results({"scores": scores}, factors=["kind"], measures=measures)).matched_on
    'validity'
    """

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.groups = [key for key in results.cells if key != "kind"]
        """The columns that name a pair of cells, one of each kind."""
        self.match_columns = [*self.groups, "depth", "account", "lesion"]
        self.matched_on = self.primary["imagining"]
        scored_in_all_kinds = group_in_order(self.scores, "kind")[self.measures].count().all()
        self.unshared_measures = [name for name in self.measures if not scored_in_all_kinds[name]]
        excluded_measures = [self.matched_on, *UNOBSERVABLE_MEASURES, *self.unshared_measures]
        self.compared = [name for name in self.measures if name not in excluded_measures]

    def _iter_lesion_score_arrays(
        self,
    ) -> Iterator[tuple[dict[str, Any], np.ndarray, np.ndarray, Any, np.ndarray]]:
        """Yield keys, severities (sham first), depths, subjects and scores for each cell and
        lesion.

        Scores are (severities, subjects, measures). A measure that is not bounded by 0 and 1 is
        divided by its sham mean, as it is for the margin.
        """
        measure_names = [self.matched_on, *self.compared]
        unbounded_mask = np.isin(
            measure_names, find_measures_outside_unit_range(self.scores, measure_names)
        )
        for cell, rows in split(self.judged(self.scores), self.cells):
            sham = select(rows, lesion="none")
            chance = select(self.chance, **cell, measure=self.matched_on)["mean"].mean()
            sham_to_chance_distance = chance - sham[self.matched_on].mean()
            if not abs(sham_to_chance_distance) > self.margin:
                continue
            score_scales = np.where(
                unbounded_mask, sham[measure_names].mean().replace(0, np.nan), 1
            )
            lesioned = rows[rows["severity"] > 0]
            for key, lesion_rows in split(lesioned, ["site", "lesion"]):
                table = pd.concat([sham, lesion_rows]).sort_values(["severity", "subject"])
                scores = (
                    table[measure_names].to_numpy(float).reshape(-1, len(sham), len(measure_names))
                )
                depths = (scores[..., 0] - scores[0, :, 0]).mean(axis=1) / sham_to_chance_distance
                keys = {name: cell[name] for name in self.groups}
                keys |= {
                    "account": get_lesion_account(cell["kind"], key["site"]),
                    "lesion": key["lesion"],
                }
                subjects = np.sort(sham["subject"].to_numpy())
                yield (
                    keys,
                    table["severity"].unique(),
                    depths,
                    subjects,
                    (scores / score_scales)[..., 1:],
                )

    @cached_property
    def traces(self) -> pd.DataFrame:
        """Each measure's mean change from sham, beside the depth that each severity reached."""
        rows = [
            keys | {"severity": severity, "depth": depth, "measure": measure, "mean": change}
            for keys, severities, depths, _, scores in self._iter_lesion_score_arrays()
            for severity, depth, severity_scores in zip(severities, depths, scores, strict=True)
            for measure, change in zip(
                self.compared, (severity_scores - scores[0]).mean(axis=0), strict=True
            )
        ]
        return pd.DataFrame(rows, columns=[*self.match_columns, "severity", "measure", "mean"])

    @cached_property
    def changes(self) -> pd.DataFrame:
        """Each subject's change from sham in each match, interpolated between two severities.

        `spread` is the sd of the difference between a lesioned subject and another under sham.
        """
        tables = []
        for keys, severities, depths, subjects, scores in self._iter_lesion_score_arrays():
            for depth in (
                match_depth for match_depth in MATCH_DEPTHS if depths.max() >= match_depth
            ):
                upper_index = int(np.argmax(depths >= depth))
                bracket_indices = [upper_index - 1, upper_index]
                interpolation_weight = (depth - depths[upper_index - 1]) / (
                    depths[upper_index] - depths[upper_index - 1]
                )
                matched_scores = scores[upper_index - 1] + interpolation_weight * (
                    scores[upper_index] - scores[upper_index - 1]
                )
                variance = pd.DataFrame(matched_scores).var() + pd.DataFrame(scores[0]).var()
                columns = {
                    "depth": depth,
                    "severity": np.dot(
                        [1 - interpolation_weight, interpolation_weight],
                        severities[bracket_indices],
                    ),
                    "subject": np.repeat(subjects, len(self.compared)),
                    "measure": self.compared * len(subjects),
                    "change": (matched_scores - scores[0]).ravel(),
                    "spread": np.tile(np.sqrt(variance), len(subjects)),
                }
                tables.append(pd.DataFrame(keys | columns).dropna(subset="change"))
        column_names = [*self.match_columns, "severity", "subject", "measure", "change", "spread"]
        return (
            pd.concat(tables, ignore_index=True)[column_names]
            if tables
            else pd.DataFrame(columns=column_names)
        )

    @cached_property
    def matches(self) -> pd.DataFrame:
        """The mean change in each measure at each match, with the matched severity."""
        return self._summarize_column_by_measure(
            self.changes, "change", [*self.match_columns, "severity"]
        )

    def _summarize_column_by_measure(
        self, rows: pd.DataFrame, column: str, group_columns: list[str]
    ) -> pd.DataFrame:
        by = [*group_columns, "name"]
        scores = rows.rename(columns={"measure": "name"}).set_index(by)[[column]].astype(float)
        table = summarize_subject_scores(scores, by, self.alpha).drop(columns="measure")
        return table.rename(columns={"name": "measure"})

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """For each one-module match and measure, its change minus the nearest generator lesion's.

        The nearest is the hardest to tell from it. `p` tests for a gap beyond the margin, and is
        the largest over the generator lesions (an intersection-union test).
        """
        changes = self.changes
        one_module_changes, generator_changes = (
            select(changes, account=account) for account in (ONE_MODULE_ACCOUNT, GENERATOR_ACCOUNT)
        )
        join_columns = [*self.groups, "depth", "subject", "measure"]
        pairs = one_module_changes.merge(
            generator_changes, on=join_columns, suffixes=("", "_generator")
        )
        pairs["gap"] = pairs["change"] - pairs["change_generator"]
        pairs["spread"] = np.fmax(pairs["spread"], pairs["spread_generator"])
        table = self._summarize_column_by_measure(
            pairs, "gap", [*self.match_columns, "lesion_generator", "spread"]
        )
        # A gap in either direction counts, so each is tested as if its own direction were a loss.
        tests = assign_statuses(table, margin=self.margin, higher_is_better=table["mean"] < 0)
        table["p"] = tests["p_impaired"]
        by = [*self.match_columns, "measure"]
        groups = group_in_order(table.assign(size=table["mean"].abs()), by)
        same_sign_mask = groups["mean"].transform("min") * groups["mean"].transform("max") > 0
        table["p"] = groups["p"].transform("max").where(same_sign_mask | (table["n"] < 2), 1.0)
        table["spread"] = groups["spread"].transform("max")
        table = table.loc[groups["size"].idxmin()].reset_index(drop=True)
        table["p_holm"] = holm(table["p"])
        table["excluded"] = table["p_holm"] < self.alpha
        direction = np.where(table["mean"] > 0, MORE, LESS)
        table["status"] = np.where(table["excluded"], direction, UNDECIDED)
        return table.rename(columns={"lesion_generator": "nearest"})

    @cached_property
    def tests(self) -> dict[str, int]:
        """A small set of measures that together exclude the most one-module matches.

        Each maps to the sign of its gap. Selection is greedy by the number of remaining matches
        excluded, with ties broken by the larger minimum gap.
        """
        remaining_gaps, signs_by_measure = select(self.gaps, excluded=True), {}
        while len(remaining_gaps):
            signed_gaps = remaining_gaps.assign(
                sign=np.sign(remaining_gaps["mean"]), size=remaining_gaps["mean"].abs()
            )
            ranks = group_in_order(signed_gaps, ["measure", "sign"])["size"].agg(["count", "min"])
            measure, sign = ranks.sort_values(["count", "min"], kind="stable").index[-1]
            signs_by_measure[measure] = int(sign)
            covered_gaps = select(signed_gaps, measure=measure, sign=sign)
            covered_mask = remaining_gaps.set_index(self.match_columns).index.isin(
                covered_gaps.set_index(self.match_columns).index
            )
            remaining_gaps = remaining_gaps[~covered_mask & (remaining_gaps["measure"] != measure)]
        return signs_by_measure

    @cached_property
    def needs(self) -> pd.DataFrame:
        """For each one-module match, the best of `tests`, and the patients needed to find its gap.

        Each patient has one control, and alpha is shared among the tests. `measure` is missing
        where none of them excludes the match.
        """
        gaps = self.gaps
        rows = gaps[gaps["excluded"] & (np.sign(gaps["mean"]) == gaps["measure"].map(self.tests))]
        alpha = self.alpha / max(1, len(self.tests))
        for column, extra_sd in (("patients_as_simulated", 0.0), ("patients", PARTICIPANT_SD)):
            # The floor avoids division by zero, and gives the minimum sample size.
            spread = np.sqrt(rows["spread"].astype(float) ** 2 + 2 * extra_sd**2).clip(lower=1e-3)
            sample_sizes = [subjects_needed(dz, alpha=alpha) for dz in rows["mean"] / spread]
            rows = rows.assign(**{column: pd.array(sample_sizes, "Int64")})
        best_tests = group_in_order(
            rows.sort_values("patients", kind="stable"), self.match_columns
        ).head(1)
        columns = [
            *self.match_columns,
            "measure",
            "mean",
            "low",
            "high",
            "patients_as_simulated",
            "patients",
        ]
        return (
            gaps[self.match_columns]
            .drop_duplicates()
            .merge(best_tests[columns], how="left", on=self.match_columns)
        )

    @cached_property
    def crossings(self) -> pd.DataFrame:
        """In each cell, the pairs of conditions that break a single rising state trace.

        In such a pair one condition is reliably better at learning and reliably worse at imagining.
        """
        rows = []
        for cell, cell_rows in split(self.judged(self.scores), self.cells):
            if not all(self.is_judged(cell, measure) for measure in self.primary.values()):
                continue
            t_by_measure = []
            for measure in self.primary.values():
                wide_scores = cell_rows.pivot(
                    index="subject", columns=["lesion", "severity"], values=measure
                )
                t_by_measure.append(
                    self.sign(measure) * _compute_pairwise_paired_t(wide_scores.to_numpy(float))
                )
            weaker_t = np.where(
                t_by_measure[0] * t_by_measure[1] < 0,
                np.minimum(np.abs(t_by_measure[0]), np.abs(t_by_measure[1])),
                0,
            )
            p_values = holm(2 * stdtr(len(wide_scores) - 1, -weaker_t))
            rows.append(
                cell | {"pairs": len(p_values), "crossed": int((p_values < self.alpha).sum())}
            )
        return pd.DataFrame(rows, columns=[*self.cells, "pairs", "crossed"])


def _compute_pairwise_paired_t(scores: np.ndarray) -> np.ndarray:
    """Compute the paired t for each pair of columns. A constant nonzero difference has a huge t."""
    first, second = np.triu_indices(scores.shape[1], 1)
    if len(scores) < 2 or not len(first):
        return np.zeros(len(first))
    covariance, mean = np.cov(scores, rowvar=False), scores.mean(axis=0)
    variance = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
    return (mean[first] - mean[second]) / np.sqrt(np.maximum(variance, 1e-18) / len(scores))
