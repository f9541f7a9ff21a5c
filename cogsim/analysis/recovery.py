"""The onset study's tables: acute effects, lasting effects and the cost of recovery."""

from functools import cached_property

import numpy as np
import pandas as pd

from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.estimates import Analysis
from cogsim.analysis.stats.effects import CONDITION_COLUMNS, paired_differences
from cogsim.analysis.stats.intervals import group_in_order, select, split
from cogsim.analysis.stats.status import (
    IMPAIRED,
    NO_JUDGE,
    NOT_IMPAIRED,
    NOTHING_TO_REMOVE,
    UNDECIDED,
    assign_statuses,
)
from cogsim.store.results import Results

COST_LABELS = {"further_units": "units", "further_epochs": "epochs"}
RECOVERED, NO_CLEAR_DEFICIT, LASTING_DEFICIT = "recovered", "no clear deficit", "lasting deficit"


class Recovery(Analysis):
    """Each lesion against the sham that was interrupted at the same onset.

    Parameters
    ----------
    results : Results
        The run, as `cogsim.run` or `cogsim.read` returns it.

    Attributes
    ----------
    acute, final : Battery
        The lesions against sham just after the lesion, and after growing on. Each onset is a cell.
    outcomes, costs, timing, interruption : DataFrame
        The report's tables.

    Examples
    --------
    >>> scores = pd.DataFrame({"task": "xor", "subject": [*range(20)] * 2, "onset": "late"})
    >>> scores["site"] = scores["lesion"] = ["none"] * 20 + ["learner"] * 20
    >>> scores = scores.assign(severity=[0] * 20 + [1] * 20, accuracy=1.0, relearnt=True)
    >>> tables = {"scores": scores, "acute": scores.assign(accuracy=1 - scores.severity / 2)}
    >>> results = Results(tables, measures={"accuracy": {"ability": "learning"}})
    >>> Recovery(results).outcomes.outcome.item()
    'recovered'
    """

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.acute, self.final = (Battery(results, table, "onset") for table in ("acute", "scores"))
        self.condition_columns = self.final.condition_columns

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """Each condition's outcome on the primary measures, and the fraction that relearnt.

        Measures from a judge near chance are ignored.
        """
        primary = list(self.final.primary.values())

        def match_condition_statuses(
            battery: Battery, statuses: list[str], aggregation: str
        ) -> pd.Series:
            rows = select(battery.effects, measure=primary)
            rows = rows[rows["status"] != NO_JUDGE]
            flagged_rows = rows.assign(met=rows["status"].isin(statuses))
            return group_in_order(flagged_rows, self.condition_columns)["met"].agg(aggregation)

        lasting_mask = match_condition_statuses(self.final, [IMPAIRED], "any")
        spared_mask = match_condition_statuses(self.final, NOT_IMPAIRED, "all")
        acute_impairment_mask = match_condition_statuses(self.acute, [IMPAIRED], "any").reindex(
            lasting_mask.index, fill_value=False
        )
        nothing_to_remove_mask = match_condition_statuses(self.final, [NOTHING_TO_REMOVE], "all")
        outcome_masks = [
            nothing_to_remove_mask,
            lasting_mask,
            spared_mask & acute_impairment_mask,
            spared_mask,
        ]
        outcomes = [NOTHING_TO_REMOVE, LASTING_DEFICIT, RECOVERED, NO_CLEAR_DEFICIT]
        return pd.DataFrame(
            {
                "outcome": np.select(outcome_masks, outcomes, UNDECIDED),
                "relearnt": group_in_order(self.scores, self.condition_columns)["relearnt"].mean()[
                    lasting_mask.index
                ],
            },
            index=lasting_mask.index,
        ).reset_index()

    @cached_property
    def costs(self) -> pd.DataFrame:
        """The further units and epochs needed after each lesion, minus those needed after sham."""
        return self.contrast(self.scores, list(COST_LABELS), by="onset", with_margin=False)

    @cached_property
    def timing(self) -> pd.DataFrame:
        """Each later onset's cost, minus the same lesion's cost at the first onset."""
        extra_costs = paired_differences(self.scores, list(COST_LABELS), by=[*self.cells, "onset"])
        tables = []
        for _, rows in split(extra_costs, self.cells):
            first_onset = rows["onset"].iloc[0]
            if rows["onset"].nunique() > 1:
                table = self.contrast(
                    rows,
                    list(COST_LABELS),
                    "onset",
                    {"onset": first_onset},
                    CONDITION_COLUMNS,
                    with_margin=False,
                )
                tables.append(table.assign(against=first_onset))
        if not tables:
            return self.costs[:0].assign(against="")
        # Cells may differ in their first onset, but their tests are one family.
        table = pd.concat(tables, ignore_index=True)
        return table.assign(**assign_statuses(table, alpha=self.alpha))

    @cached_property
    def interruption(self) -> pd.DataFrame:
        """Each onset's stage and age, and the extra units and epochs that it caused in sham."""
        key_columns = [*self.cells, "subject"]
        uninterrupted = self.results.subjects[[*key_columns, "n_hidden", "epochs"]]
        sham = select(self.scores, lesion="none").merge(
            uninterrupted, on=key_columns, suffixes=("", "_whole")
        )
        sham["extra_units"] = sham["n_hidden"] - sham["n_hidden_whole"]
        sham["extra_epochs"] = sham["age"] + sham["further_epochs"] - sham["epochs"]
        measures = ["stage", "age", "extra_units", "extra_epochs", "relearnt"]
        return self.summary(sham, measures, "onset")
