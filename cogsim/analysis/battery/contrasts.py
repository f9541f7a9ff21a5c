"""The result tables of a lesion battery, computed lazily and cached."""

from functools import cached_property
from typing import Any

import pandas as pd

from cogsim.analysis.estimates import ABILITIES, Analysis, Cell
from cogsim.analysis.stats.effects import CONDITION_COLUMNS, paired_differences
from cogsim.analysis.stats.intervals import (
    ColumnNames,
    compute_subject_means,
    group_in_order,
    select,
    split,
)
from cogsim.analysis.stats.single_case import classify_cohort_dissociations
from cogsim.analysis.stats.status import IMPAIRED
from cogsim.analysis.stats.verdicts import site_by_ability, verdicts
from cogsim.store.results import Results


class Battery(Analysis):
    """A run's lesions against sham: `means`, `effects`, `verdicts`, `interaction` and more.

    `table` names the table of scores, which has the columns `site`, `lesion` and `severity`. Its
    columns `by` subdivide each cell, and each subdivision has its own sham.

    Examples
    --------
    >>> scores = pd.DataFrame({"task": "xor", "subject": [1, 2, 3] * 2, "accuracy": 1.0})
    >>> scores["site"] = scores["lesion"] = ["none"] * 3 + ["generator"] * 3
    >>> scores["severity"], scores["validity"] = [0] * 3 + [1] * 3, [1, 1, 1, 0.5, 0.52, 0.48]
    >>> measures = {"accuracy": {"ability": "learning"}, "validity": {"ability": "imagining"}}
    >>> Battery(Results({"scores": scores}, measures=measures)).verdicts.verdict.item()
    'imagining impaired, learning spared'
    """

    def __init__(self, results: Results, table: str = "scores", by: ColumnNames = ()) -> None:
        super().__init__(results, table, by)
        self.condition_columns = [*self.cells, *CONDITION_COLUMNS]

    def sham(self, cell: Cell, measure: str) -> dict[str, Any]:
        """Return the summary row of `measure` in `cell` under sham.

        Parameters
        ----------
        cell : dict
            A task, and the value of each swept setting.
        measure : str
            The name of a measure.

        Returns
        -------
        dict
        """
        return self._sham_summaries[(*(cell[key] for key in self.cells), measure)]

    @cached_property
    def _sham_summaries(self) -> dict[tuple[Any, ...], dict[str, Any]]:
        rows = select(self.means, lesion="none").to_dict("records")
        return {tuple(row[key] for key in (*self.cells, "measure")): row for row in rows}

    @property
    def has_verdicts(self) -> bool:
        """Whether some condition has a usable score on both abilities."""
        return len(self.primary) == 2 and not self.effects.empty and not self.verdicts.empty

    @cached_property
    def means(self) -> pd.DataFrame:
        """Each measure's mean and interval in each condition, sham included."""
        return self.summary(self.scores, self.measures, *CONDITION_COLUMNS)

    @cached_property
    def chance(self) -> pd.DataFrame:
        """Each measure's mean and interval for a subject that responds at random."""
        has_table = "chance" in self.results.tables
        table = self.results.table("chance") if has_table else self.scores[:0]
        measures = [name for name in self.measures if name in table]
        return self.summary(table, measures)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Paired effects. `by_construction` marks measures of learning that the lesion cannot
        alter.
        """
        return self.contrast(self.scores, self.measures)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """A verdict for each condition, with the other measures of learning that it impairs."""
        table = verdicts(self.effects, *self.primary.values())
        learning_effects = select(self.effects, measure=self.primary["learning"])
        secondary_measures = [
            name for name in self.of("learning") if name != self.primary["learning"]
        ]
        impaired_effects = select(self.effects, measure=secondary_measures, status=IMPAIRED)
        impaired_measures_by_condition = {
            tuple(key.values()): tuple(rows["measure"])
            for key, rows in split(impaired_effects, self.condition_columns)
        }
        unreachable_conditions = select(learning_effects, by_construction=True)[
            self.condition_columns
        ]
        conditions = pd.MultiIndex.from_frame(table[self.condition_columns])
        return table.assign(
            by_construction=conditions.isin(pd.MultiIndex.from_frame(unreachable_conditions)),
            also_impaired=[impaired_measures_by_condition.get(key, ()) for key in conditions],
        )

    @cached_property
    def interaction(self) -> pd.DataFrame:
        """Site x ability contrasts, on the primary measures."""
        learning, imagining = self.primary.values()
        changes = paired_differences(self.judged(self.scores), [learning, imagining], by=self.cells)
        changes = changes.assign(
            **{measure: changes[measure] * self.sign(measure) for measure in (learning, imagining)}
        )
        return site_by_ability(changes, learning, imagining, self.cells, alpha=self.alpha)

    @cached_property
    def single_cases(self) -> pd.DataFrame:
        """The fraction of subjects with a single-case dissociation, in each condition.

        The controls are the other subjects under sham. Each ability is represented by its first
        measure that varies under sham.
        """
        tables = []
        for cell, rows in split(self.scores, self.cells):
            varying_measures_by_ability = (
                [
                    name
                    for name in (self.primary[ability], *self.of(ability))
                    if self.sham(cell, name)["sd"] > 0 and self.is_judged(cell, name)
                ]
                for ability in ABILITIES
            )
            if (
                len(
                    measure_pair := [
                        candidates[0] for candidates in varying_measures_by_ability if candidates
                    ]
                )
                < 2
            ):
                continue
            scores = compute_subject_means(
                rows, measure_pair, list(CONDITION_COLUMNS)
            ).dropna() * list(map(self.sign, measure_pair))
            cases = scores.reset_index()
            sham = select(cases, lesion="none")
            if len(sham) < 4:
                continue
            control_indices = pd.Index(sham["subject"]).get_indexer(cases["subject"])
            labels = classify_cohort_dissociations(
                cases[measure_pair], control_indices, sham[measure_pair], self.alpha
            )
            labeled_cases = cases.assign(classical=labels == "classical", strong=labels == "strong")
            rates = group_in_order(
                labeled_cases[(labels != "") & (control_indices >= 0)], list(CONDITION_COLUMNS)
            ).agg(n=("strong", "size"), classical=("classical", "mean"), strong=("strong", "mean"))
            tables.append(
                rates.reset_index().assign(
                    **cell, learning=measure_pair[0], imagining=measure_pair[1]
                )
            )
        columns = [*self.condition_columns, *ABILITIES, "n", "classical", "strong"]
        return (
            pd.concat(tables, ignore_index=True)[columns]
            if tables
            else pd.DataFrame(None, [], columns)
        )
