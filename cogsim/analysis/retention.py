"""The replay study's tables: retention by replay source, and the effects of lesions on it."""

from functools import cached_property

import pandas as pd

from cogsim.analysis.estimates import Analysis
from cogsim.analysis.stats.effects import CONDITION_COLUMNS, DOWNSTREAM_SITES, paired_differences
from cogsim.analysis.stats.intervals import ColumnNames, select
from cogsim.analysis.stats.verdicts import verdicts
from cogsim.store.results import Results

REPLAY_SOURCE_LABELS = {
    "imagined": "imagined items",
    "self-labelled": "self-labelled items",
    "uniform": "uniform points",
    "real": "real old items",
    "none": "no replay",
}
GENERATED_SOURCES = ["imagined", "self-labelled"]
"""The sources of replay that use the generator."""
_TESTED_MEASURES = ["retention", "acquisition", "imagined_validity"]
_DESCRIPTIVE_MEASURES = [
    "rehearsed",
    "rehearsed_truth",
    "lesson_learnt",
    "further_units",
    "further_epochs",
]


class Retention(Analysis):
    """Sources of replay against each other, and lesions against sham within each source.

    Parameters
    ----------
    results : Results
        The run, as `cogsim.run` or `cogsim.read` returns it.

    Attributes
    ----------
    means, protection, controls, effects, verdicts, rescue : DataFrame
        The report's tables.

    Examples
    --------
    >>> scores = pd.DataFrame({"task": "xor", "subject": [1, 2] * 2, "lesion": "none"})
    >>> scores = scores.assign(replay=["none"] * 2 + ["real"] * 2, retention=[0.5, 0.5, 1, 1])
    >>> Retention(Results({"scores": scores})).protection["mean"].item()
    0.5
    """

    scored_by_judge = (*Analysis.scored_by_judge, "imagined_validity", "rehearsed_truth")

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.condition_columns = [*self.cells, "replay", *CONDITION_COLUMNS]
        self.primary = {"learning": "retention", "imagining": "imagined_validity"}

    @cached_property
    def means(self) -> pd.DataFrame:
        """Every score's mean and interval, for each source in each condition."""
        measures = [*_TESTED_MEASURES, *_DESCRIPTIVE_MEASURES, *self.measures]
        return self.summary(self.scores, measures, "replay", *CONDITION_COLUMNS)

    def _compare_retention_with_source(
        self, rows: pd.DataFrame, baseline_source: str, by: ColumnNames = ()
    ) -> pd.DataFrame:
        return self.contrast(rows, "retention", "replay", {"replay": baseline_source}, by)

    @cached_property
    def protection(self) -> pd.DataFrame:
        """Under sham, each source's retention minus that with no replay."""
        return self._compare_retention_with_source(select(self.scores, lesion="none"), "none")

    @cached_property
    def controls(self) -> pd.DataFrame:
        """Under sham, each control's retention minus that with imagined items."""
        return self._compare_retention_with_source(select(self.scores, lesion="none"), "imagined")

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Each lesion's change from sham, for the replay sources that the lesion can affect."""
        scores = self.scores
        rows = scores[
            scores["replay"].isin(GENERATED_SOURCES) | ~scores["site"].isin(DOWNSTREAM_SITES)
        ]
        return self.contrast(rows, _TESTED_MEASURES, by="replay")

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """The five verdicts, with retention for learning and validity for imagining."""
        return verdicts(self.effects, *self.primary.values())

    @cached_property
    def rescue(self) -> pd.DataFrame:
        """A lesion's effect on retention with self-labelled items minus that with imagined ones."""
        rows = select(self.scores, replay=GENERATED_SOURCES)
        changes = paired_differences(rows, "retention", by=[*self.cells, "replay"])
        return self._compare_retention_with_source(changes, "imagined", CONDITION_COLUMNS)
