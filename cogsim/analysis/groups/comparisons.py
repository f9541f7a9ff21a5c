"""The result tables of a study of groups, computed lazily and cached."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from cogsim.analysis.estimates import Analysis
from cogsim.analysis.groups.effects import compute_welch_difference, unpaired_effects
from cogsim.analysis.groups.resampling import resample_group_statistics
from cogsim.analysis.groups.single_cases import run_single_case_tests
from cogsim.analysis.stats.effects import LEARNING_MEASURES
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.stats.status import (
    IMPAIRED,
    NO_JUDGE,
    NOT_IMPAIRED,
    SampleStatistics,
    assign_statuses,
)
from cogsim.analysis.stats.verdicts import verdicts
from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng
from cogsim.store.names import GROUP_COLUMN
from cogsim.store.results import Results

SIMULATED_STUDY_COUNT = 400
"""The number of simulated studies per design. A power's standard error is at most 0.025."""
ALTERNATIVE_GROUP_SIZES = (5, 10, 20, 40, 80, 160)
"""The group sizes at which power is estimated, besides the run's actual sizes."""


class Groups(Analysis):
    """A run's groups against its controls: `means`, `effects`, `verdicts`, `cases` and `power`.

    Parameters
    ----------
    results : Results
        A run of the study "groups".

    Attributes
    ----------
    controls : str
        The name of the control group.
    within : list of str
        The columns within whose values groups are compared: `task`, and any swept settings.

    Examples
    --------
    >>> scores = pd.DataFrame({"task": "xor", "group": ["old", "young"] * 9, "subject": range(18)})
    >>> scores["validity"] = [0.5, 0.9, 0.6, 1.0, 0.4, 0.8] * 3
    >>> spec = {"groups": {"young": {}, "old": {}}, "control_group": "young"}
    >>> measures = {"validity": {"ability": "imagining"}}
    >>> tables = {"scores": scores, "subjects": scores}
    >>> Groups(Results(tables, spec=spec, factors=["group"], measures=measures)).effects.status[0]
    'impaired'
    """

    def __init__(self, results: Results) -> None:
        if "groups" not in results.spec:
            raise CogsimError(
                f"study {results.spec['study']!r} has no groups to compare; "
                "Groups needs a run of the study 'groups'"
            )
        super().__init__(results)
        self.controls: str = results.spec["control_group"]
        self.within = [key for key in self.cells if key != GROUP_COLUMN]

    @cached_property
    def main_measures(self) -> list[str]:
        """The measures that decide verdicts, and coherence if it was scored."""
        coherence = ["coherence"] if "coherence" in self.measures else []
        return list(dict.fromkeys([*self.primary.values(), *coherence]))

    @cached_property
    def means(self) -> pd.DataFrame:
        """Each measure's mean and interval in each group."""
        return self.summary(self.scores, self.measures)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The rows of `unpaired_effects`."""
        return unpaired_effects(
            self.scores,
            self.measures,
            GROUP_COLUMN,
            self.controls,
            self.within,
            margin=self.margin,
            alpha=self.alpha,
            lower_is_better=[name for name in self.measures if self.sign(name) < 0],
            without_a_judge=self._unusable_judge_filter,
            primary=list(self.primary.values()),
            by_construction=self._list_comparisons_spared_by_construction(),
        )

    def _list_comparisons_spared_by_construction(self) -> pd.DataFrame:
        """List the (cell, measure of learning) pairs whose learner is configured like the
        controls'.

        Neither group may have a learner lesion, or a lesion that changed any classification.
        """
        group_specs, subjects = self.results.spec["groups"], self.results.subjects
        if "recognition_intact" not in subjects:
            return pd.DataFrame(columns=[*self.cells, "measure"])
        matching_groups = [
            name
            for name, group in group_specs.items()
            if group["learner"] == group_specs[self.controls]["learner"]
            and all(
                self.results.lesions[lesion]["site"] != "learner" for lesion in group["lesions"]
            )
        ]
        rows = []
        for cell, cohort in split(subjects, self.within):
            intact_groups = set(matching_groups) - set(
                select(cohort, recognition_intact=False)[GROUP_COLUMN]
            )
            if self.controls in intact_groups:
                rows += [
                    cell | {GROUP_COLUMN: name, "measure": measure}
                    for name in intact_groups
                    for measure in LEARNING_MEASURES
                ]
        return pd.DataFrame(rows, columns=[*self.cells, "measure"])

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """A verdict for each group except the controls. Empty unless both abilities were scored."""
        if len(self.primary) < 2:
            return pd.DataFrame(columns=[*self.cells, "learning", "imagining", "verdict"])
        return verdicts(self.effects, *self.primary.values())

    @cached_property
    def cases(self) -> pd.DataFrame:
        """Single-case tests of each subject on each main measure, against the (other) controls."""
        tables = []
        for cell, rows in split(self.judged(self.scores), self.within):
            cell_effects = select(self.effects, **cell, measure=self.main_measures)
            scale_by_measure = dict(
                zip(cell_effects["measure"], cell_effects["scale"], strict=True)
            )
            scored_measures = [name for name in self.main_measures if name in scale_by_measure]
            if measures := [name for name in scored_measures if self.is_judged(cell, name)]:
                scores = rows.set_index([*self.cells, "subject"])[measures]
                tests = run_single_case_tests(
                    scores,
                    (rows[GROUP_COLUMN] == self.controls).to_numpy(),
                    {name: self.sign(name) for name in measures},
                    scale_by_measure,
                    self.margin,
                    self.alpha,
                )
                tables.append(tests)
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    @cached_property
    def power(self) -> pd.DataFrame:
        """The estimated probability of each status, at the run's group sizes and at others.

        `truth` is the side of the margin on which this run's difference lies, and `power` is the
        fraction of simulated studies that reach that status.
        """
        effects = self.effects
        group_sizes = {
            name: group["subjects"] for name, group in self.results.spec["groups"].items()
        }
        designs = [
            group_sizes,
            *(dict.fromkeys(group_sizes, size) for size in ALTERNATIVE_GROUP_SIZES),
        ]
        true_impairment_mask = (
            -effects["measure"].map(self.sign) * effects["mean"] > effects["margin"]
        )
        true_impairment_mask &= ~effects["by_construction"]
        tables = []
        for design in designs:
            statuses = self.simulated_statuses(design, SIMULATED_STUDY_COUNT)
            impaired_fraction = (statuses == IMPAIRED).mean(axis=0)
            spared_fraction = np.isin(statuses, NOT_IMPAIRED).mean(axis=0)
            table = effects[[*self.cells, "measure", "by_construction"]].assign(
                own_design=design is group_sizes,
                n=effects[GROUP_COLUMN].map(design),
                n_controls=design[self.controls],
                impaired=impaired_fraction,
                spared=spared_fraction,
                truth=np.where(true_impairment_mask, "impaired", "spared"),
                power=np.where(true_impairment_mask, impaired_fraction, spared_fraction),
            )
            tables.append(table[effects["status"] != NO_JUDGE])
        return select(pd.concat(tables, ignore_index=True), measure=self.main_measures)

    def simulated_statuses(self, sizes: Mapping[str, int], studies: int) -> np.ndarray:
        """Simulate the status of each row of `effects` by resampling this run's subjects.

        Parameters
        ----------
        sizes : dict of str to int
            The number of subjects in each group.
        studies : int
            The number of studies to simulate.

        Returns
        -------
        ndarray of str, of shape (studies, rows)
        """
        effects, rng = self.effects, build_rng(0, "power", *sizes.values())
        resampled_statistics = {
            tuple(cell.values()): np.array(
                resample_group_statistics(
                    rows[self.measures].to_numpy(float), sizes[cell[GROUP_COLUMN]], studies, rng
                )
            )
            for cell, rows in split(self.scores, [*self.within, GROUP_COLUMN])
        }

        def stack_resampled_statistics(effect_rows: pd.DataFrame) -> np.ndarray:
            keys = effect_rows[[*self.within, GROUP_COLUMN, "measure"]].itertuples(False, None)
            return np.stack(
                [resampled_statistics[key[:-1]][..., self.measures.index(key[-1])] for key in keys],
                -1,
            )

        groups, controls = (
            stack_resampled_statistics(effects),
            stack_resampled_statistics(effects.assign(**{GROUP_COLUMN: self.controls})),
        )
        decision_arguments = {
            "margin": effects["margin"].to_numpy(),
            "scale": effects["scale"].to_numpy(),
            "higher_is_better": effects["measure"].map(self.sign).to_numpy() > 0,
            "judged": effects["status"].to_numpy() != NO_JUDGE,
            "by_construction": effects["by_construction"].to_numpy(),
            "primary": effects["measure"].isin(self.primary.values()).to_numpy(),
        }
        statuses = []
        for study_index in range(studies):
            pair = (
                SampleStatistics(*groups[:, study_index]),
                SampleStatistics(*controls[:, study_index]),
            )
            tests = assign_statuses(
                compute_welch_difference(*pair, self.alpha), **decision_arguments, alpha=self.alpha
            )
            statuses.append(tests["status"])
        return np.array(statuses)
