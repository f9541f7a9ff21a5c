"""The base class that converts a run's scores to estimates with a status, for every report."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cogsim.analysis import table_notes
from cogsim.analysis.applicability import (
    compute_no_hidden_unit_mask,
    find_tasks_without_new_items,
    resolve_measure_sign,
)
from cogsim.analysis.stats.effects import (
    CONDITION_COLUMNS,
    PRIMARY_MEASURES,
    SHAM_FILTER,
    paired_effects,
)
from cogsim.analysis.stats.intervals import (
    ColumnNames,
    build_row_mask,
    group_in_order,
    select,
    split,
    summarise,
    to_column_list,
)
from cogsim.analysis.stats.status import NOTHING_TO_REMOVE, UNDECIDED, assign_statuses
from cogsim.analysis.words import (
    cell_name,
    format_confidence_level,
    format_setting_label,
    listing,
    to_mid_sentence_case,
)
from cogsim.store.results import Results

Cell = dict[str, Any]
"""A task, and the value of each swept setting."""

ABILITIES = ("learning", "imagining")
MAX_NAMED_CELLS = 4
"""The maximum number of cells that one sentence names."""


class Analysis:
    """A run's estimates, cell by cell, at the margin and alpha of its spec.

    `summary` gives means, `against` compares them with a value, and `contrast` tests conditions
    against a baseline within subjects. Each returns a row for each cell, group and measure, with
    `n`, `mean`, `sd`, `low` and `high`. The last two add a `status`, which is never a claim about
    a score from a judge near chance.

    Parameters
    ----------
    results : Results
        The run.
    table : str
        The name of the table that holds the run's measures.
    by : str or sequence of str
        Columns of that table that divide each cell of the design further.

    Attributes
    ----------
    cells : list of str
        The columns that name a cell: `task`, any swept settings, and `by`.
    alpha, margin : float
        Those of the spec.

    Examples
    --------
    >>> subjects = pd.DataFrame({"task": "xor", "subject": [1, 2, 3], "gap": [0.9, 1.0, 1.1]})
    >>> Analysis(Results({"subjects": subjects})).against(subjects, "gap", 0).status.item()
    'more'
    """

    max_cells: ClassVar[int] = 8
    """The maximum number of cells in a figure, so that it fits a page. Tables have every cell."""
    scored_by_judge: ClassVar[tuple[str, ...]] = (
        "validity",
        "accuracy_new",
        "coverage",
        "steps_to_valid",
    )
    """The measures that are unusable where the judge is near chance."""

    def __init__(self, results: Results, table: str = "scores", by: ColumnNames = ()) -> None:
        self.results, self._table_name = results, table
        self.cells = [*results.cells, *to_column_list(by)]
        self.alpha: float = results.spec["analysis"]["alpha"]
        self.margin: float = results.spec["analysis"]["margin"]
        self.intervals = f"{format_confidence_level(self.alpha)} intervals"
        """The name of the intervals for a caption, such as "95% intervals"."""
        self._signs: dict[str, int] = {}
        self._unusable_judge_filter = {
            "task": sorted(table_notes.find_tasks_without_usable_judge(results)),
            "measure": list(self.scored_by_judge),
        }

    @property
    def scores(self) -> pd.DataFrame:
        """The table of measures, with `accuracy_new` missing on tasks that have no new items."""
        scores = self.results.table(self._table_name)
        if "accuracy_new" not in scores or not (
            tasks := find_tasks_without_new_items(self.results)
        ):
            return scores
        return scores.assign(
            accuracy_new=scores["accuracy_new"].mask(build_row_mask(scores, task=tasks))
        )

    @cached_property
    def measures(self) -> list[str]:
        """The measures on which some subject has a score."""
        scores = self.scores if self._table_name in self.results.tables else pd.DataFrame()
        return [name for name in self.results.measures if name in scores and scores[name].count()]

    def of(self, ability: str) -> list[str]:
        """List the measures of `ability`.

        Parameters
        ----------
        ability : {"learning", "imagining"}
            The ability.

        Returns
        -------
        list of str
        """
        measure_metadata = self.results.measures
        return [name for name in self.measures if measure_metadata[name].get("ability") == ability]

    @cached_property
    def primary(self) -> dict[str, str]:
        """The measure that decides each ability's verdict: the default one, or else the first."""
        measures_by_ability = {ability: self.of(ability) for ability in ABILITIES}
        return {
            ability: PRIMARY_MEASURES[ability]
            if PRIMARY_MEASURES[ability] in measures
            else measures[0]
            for ability, measures in measures_by_ability.items()
            if measures
        }

    def label(self, measure: str) -> str:
        """Return the label of `measure`, cased for the middle of a sentence.

        Parameters
        ----------
        measure : str
            The name of a measure.

        Returns
        -------
        str
        """
        default_label = measure.replace("_", " ")
        return to_mid_sentence_case(
            self.results.measures.get(measure, {}).get("label", default_label)
        )

    def sign(self, measure: str) -> int:
        """Return 1 if a higher score on `measure` is better, and -1 otherwise.

        Parameters
        ----------
        measure : str
            The name of a measure.

        Returns
        -------
        int

        Raises
        ------
        CogsimError
            If the measure is a user's, and guessing scores better on it than intact subjects do.
        """
        if measure not in self._signs:
            self._signs[measure] = resolve_measure_sign(self.results, measure)
        return self._signs[measure]

    def is_judged(self, cell: Cell, measure: str) -> bool:
        """Return False if `measure` is scored by a judge that is near chance in `cell`.

        Parameters
        ----------
        cell : dict
            A task, and the value of each swept setting.
        measure : str
            The name of a measure.

        Returns
        -------
        bool
        """
        return cell["task"] not in self._unusable_judge_filter["task"] or (
            measure not in self.scored_by_judge
        )

    def judged(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Return `scores` with the values from a near-chance judge set to NaN.

        Parameters
        ----------
        scores : DataFrame
            One of the run's tables.

        Returns
        -------
        DataFrame
        """
        usable_mask = ~build_row_mask(scores, task=self._unusable_judge_filter["task"])
        columns = [name for name in self.scored_by_judge if name in scores]
        return scores.assign(**{name: scores[name].where(usable_mask) for name in columns})

    def summary(self, frame: pd.DataFrame, measures: ColumnNames, *by: str) -> pd.DataFrame:
        """Compute the mean and interval of `measures` in each cell and group.

        Parameters
        ----------
        frame : DataFrame
            One of the run's tables, or rows of it.
        measures : str or sequence of str
            Its columns to summarise.
        *by : str
            Columns that divide each cell into groups.

        Returns
        -------
        DataFrame
            The rows of `summarise`.
        """
        return summarise(frame, measures, [*self.cells, *by], alpha=self.alpha)

    def against(
        self, frame: pd.DataFrame, measures: ColumnNames, null: float, *by: str
    ) -> pd.DataFrame:
        """Compare the mean of each of `measures` with `null`, by its unadjusted interval.

        Parameters
        ----------
        frame : DataFrame
            One of the run's tables, or rows of it.
        measures : str or sequence of str
            Its columns to summarise.
        null : float
            The value under the null hypothesis, in the measures' units.
        *by : str
            Columns that divide each cell into groups.

        Returns
        -------
        DataFrame
            The rows of `summary`, with the status "more", "less" or "undecided".
        """
        rows = self.summary(frame, measures, *by)
        usable_mask = ~build_row_mask(rows, **self._unusable_judge_filter)
        return rows.assign(**assign_statuses(rows, null=null, judged=usable_mask, adjust=False))

    def mean(
        self, frame: pd.DataFrame, column: str, cell: Cell, null: float = 0.0
    ) -> Mapping[str, Any]:
        """Return the row of `against` for `column` in `cell`. Its `n` is 0 if `cell` has no rows.

        Parameters
        ----------
        frame : DataFrame
            One of the run's tables, or rows of it.
        column : str
            The column that holds the scores.
        cell : dict
            A task, and the value of each swept setting.
        null : float, default 0.0
            The value under the null hypothesis.

        Returns
        -------
        mapping
        """
        rows = self.against(select(frame, **cell), column, null).to_dict("records")
        missing = dict.fromkeys(("mean", "sd", "low", "high"), np.nan)
        return rows[0] if rows else {"n": 0, "status": UNDECIDED, **missing}

    def contrast(
        self,
        frame: pd.DataFrame,
        measures: ColumnNames,
        conditions: ColumnNames = CONDITION_COLUMNS,
        baseline: Mapping[str, Any] = SHAM_FILTER,
        by: ColumnNames = (),
        *,
        with_margin: bool = True,
    ) -> pd.DataFrame:
        """Compute within-subject changes from `baseline`, with Holm's correction.

        Parameters
        ----------
        frame : DataFrame
            One of the run's tables, or rows of it.
        measures : str or sequence of str
            Its columns to compare.
        conditions : str or sequence of str
            The columns that name a condition. A swept setting may be one.
        baseline : mapping
            The column values that identify the baseline's rows.
        by : str or sequence of str
            Columns that divide each cell into groups.
        with_margin : bool
            Whether changes are tested against the spec's margin, or only against zero.

        Returns
        -------
        DataFrame
            The rows of `paired_effects`. The status of `unit-loss` is "nothing to remove" where no
            subject had a hidden unit.
        """
        cell_columns = [key for key in self.cells if key not in to_column_list(conditions)]
        cost_measures = [
            name for name in to_column_list(measures) if with_margin and self.sign(name) < 0
        ]
        effects = paired_effects(
            frame,
            measures,
            conditions,
            baseline,
            [*cell_columns, *to_column_list(by)],
            margin=self.margin if with_margin else None,
            alpha=self.alpha,
            lower_is_better=cost_measures,
            without_a_judge=self._unusable_judge_filter,
            primary=list(self.primary.values()),
            learning=self.of("learning"),
        )
        if "lesion" in to_column_list(conditions):
            key_columns = to_column_list(
                [*cell_columns, *to_column_list(by), *to_column_list(conditions)]
            )
            no_unit_groups = group_in_order(
                frame.assign(none=compute_no_hidden_unit_mask(self.results, frame)), key_columns
            )["none"]
            nothing_to_remove_mask = effects[key_columns].merge(
                no_unit_groups.all().reset_index(), how="left"
            )["none"]
            effects.loc[nothing_to_remove_mask, "status"] = NOTHING_TO_REMOVE
        return effects

    def cells_of(self, rows: pd.DataFrame) -> list[Cell]:
        """List the cells that occur in `rows`, in order of appearance.

        Parameters
        ----------
        rows : DataFrame
            Rows of a table that has the columns of `cells`.

        Returns
        -------
        list of dict
        """
        keys = [key for key in self.cells if key in rows]
        return rows[keys].drop_duplicates().to_dict("records")

    def by_cell(
        self, rows: pd.DataFrame, most: int | None = None
    ) -> list[tuple[Cell, pd.DataFrame]]:
        """Split `rows` by cell. If there are more cells than `most`, select round-robin by task.

        Parameters
        ----------
        rows : DataFrame
            Rows of a table that has the columns of `cells`.
        most : int, optional
            The most cells to return. By default `max_cells`.

        Returns
        -------
        list of (dict, DataFrame)
        """
        groups = split(rows, [key for key in self.cells if key in rows])
        tasks = pd.Series([cell["task"] for cell, _ in groups], dtype=object)
        rank_within_task = tasks.groupby(tasks).cumcount().sort_values(kind="stable")
        return [groups[index] for index in sorted(rank_within_task.index[: most or self.max_cells])]

    def omitted(
        self, rows: pd.DataFrame, subject: str = "The figure covers", most: int | None = None
    ) -> str:
        """Return a sentence that begins with `subject` and names the cells that `by_cell` omits.

        Parameters
        ----------
        rows : DataFrame
            Rows of a table that has the columns of `cells`.
        subject : str, default "The figure covers"
            The sentence's subject and verb.
        most : int, optional
            As given to `by_cell`.

        Returns
        -------
        str
        """
        all_cells, included_cells = (
            self.cells_of(rows),
            [cell for cell, _ in self.by_cell(rows, most)],
        )
        if len(included_cells) == len(all_cells):
            return ""
        omitted_names = listing(cell_name(cell) for cell in all_cells if cell not in included_cells)
        return (
            f"{subject} {len(included_cells)} of {len(all_cells):,} cells. The tables have them "
            f"all, including {omitted_names}."
        )

    def where(self, rows: pd.DataFrame, among: pd.DataFrame) -> str:
        """Name the cells of `among` that occur in `rows`, as "on xor", or return "" if all do.

        Parameters
        ----------
        rows : DataFrame
            Rows of a table that has the columns of `cells`.
        among : DataFrame
            Rows of every cell that might have had them.

        Returns
        -------
        str
        """
        matching_cells, all_cells = self.cells_of(rows), self.cells_of(among)
        if len(matching_cells) == len(all_cells):
            return ""
        for key in matching_cells[0]:
            values = list(dict.fromkeys(cell[key] for cell in matching_cells))
            if sum(cell[key] in values for cell in all_cells) == len(matching_cells):
                value_list = listing(
                    (format_setting_label(key, value) for value in values), most=MAX_NAMED_CELLS
                )
                return f"on {value_list}" if key == "task" else f"with {value_list}"
        return f"on {listing(map(cell_name, matching_cells), most=MAX_NAMED_CELLS)}"
