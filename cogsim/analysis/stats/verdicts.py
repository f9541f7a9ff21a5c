"""Whether a lesion dissociates imagining from learning."""

from itertools import combinations

import numpy as np
import pandas as pd

from cogsim.analysis.stats.intervals import (
    ColumnNames,
    compute_subject_means,
    group_by_index_levels,
    select,
    summarize_subject_scores,
    to_column_list,
)
from cogsim.analysis.stats.models import repeated_anova
from cogsim.analysis.stats.status import (
    IMPAIRED,
    NOT_IMPAIRED,
    NOT_TESTED,
    UNDECIDED,
    assign_statuses,
)

DISSOCIATION = "imagining impaired, learning spared"
REVERSE_DISSOCIATION = "learning impaired, imagining spared"
BOTH_IMPAIRED, NEITHER_IMPAIRED = "both impaired", "neither impaired"
VERDICTS = (DISSOCIATION, REVERSE_DISSOCIATION, BOTH_IMPAIRED, NEITHER_IMPAIRED, UNDECIDED)


def verdicts(
    effects: pd.DataFrame, learning: str = "accuracy", imagining: str = "validity"
) -> pd.DataFrame:
    """Assign one of five verdicts to each condition of `effects`, from one measure of each ability.

    An improved ability counts as spared. If either ability is undecided, so is the verdict.
    A condition has no row if one of the two measures comes from a judge near chance, or if
    the lesion had nothing to remove.

    Parameters
    ----------
    effects : DataFrame
        Rows of `paired_effects`.
    learning : str, default "accuracy"
        The measure of learning.
    imagining : str, default "validity"
        The measure of imagining.

    Returns
    -------
    DataFrame
        A row for each condition, with the statuses `learning` and `imagining`, and the `verdict`.

    Examples
    --------
    >>> effects = pd.DataFrame({"lesion": "cut", "measure": ["accuracy", "validity"]})
    >>> verdicts(effects.assign(status=["spared", "impaired"])).verdict.item()
    'imagining impaired, learning spared'
    """
    key_columns = list(effects.columns[: list(effects.columns).index("measure")])
    table = effects[key_columns].drop_duplicates()
    for ability, measure in (("learning", learning), ("imagining", imagining)):
        status = select(effects, measure=measure)[[*key_columns, "status"]]
        table = table.merge(status.rename(columns={"status": ability}), how="left", on=key_columns)
        table[ability] = table[ability].fillna("not measured")
    untested_mask = table[["learning", "imagining"]].isin(NOT_TESTED).any(axis=1)
    table = table[~untested_mask].reset_index(drop=True)
    (learning_impaired, learning_spared), (imagining_impaired, imagining_spared) = (
        (table[ability] == IMPAIRED, table[ability].isin(NOT_IMPAIRED))
        for ability in ("learning", "imagining")
    )
    verdict_masks = [
        imagining_impaired & learning_spared,
        learning_impaired & imagining_spared,
        learning_impaired & imagining_impaired,
        learning_spared & imagining_spared,
    ]
    return table.assign(verdict=np.select(verdict_masks, VERDICTS[:4], UNDECIDED))


def site_by_ability(
    changes: pd.DataFrame,
    learning: str = "accuracy",
    imagining: str = "validity",
    by: ColumnNames = (),
    *,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Test the site x ability interaction in `changes`, which must have a `site` column.

    A subject's gap at a site is its change in imagining minus its change in learning, averaged
    over that site's conditions. Each row contrasts the gaps at two sites. `f`, `df1`, `df2` and
    `p_overall` test all of the group's sites at once, and `overall` says the same in words.

    Parameters
    ----------
    changes : DataFrame
        Rows of `paired_differences`.
    learning : str, default "accuracy"
        The measure of learning.
    imagining : str, default "validity"
        The measure of imagining.
    by : str or sequence of str, optional
        The columns that name a group.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.

    Returns
    -------
    DataFrame
        A row for each group and pair of sites.

    Examples
    --------
    >>> changes = pd.DataFrame({"subject": [1, 2, 3] * 2})
    >>> changes["site"] = ["generator"] * 3 + ["learner"] * 3
    >>> changes["validity"], changes["accuracy"] = -0.4, [0, 0, 0, -0.3, -0.4, -0.5]
    >>> site_by_ability(changes)[["site", "against", "mean"]]
            site  against  mean
    0  generator  learner  -0.4
    """
    by = to_column_list(by)
    gaps = changes.assign(gap=changes[imagining] - changes[learning])
    gaps_by_site = compute_subject_means(gaps, ["gap"], [*by, "site"])["gap"].unstack("site")
    sites = list(changes["site"].unique())
    pairs = list(combinations(sites, 2))
    if not pairs:
        return pd.DataFrame(columns=[*by, "site", "against"])
    contrasts = pd.DataFrame(
        {index: gaps_by_site[a] - gaps_by_site[b] for index, (a, b) in enumerate(pairs)}
    )
    table = summarize_subject_scores(contrasts, by, alpha)
    tests = assign_statuses(table, alpha=alpha)
    # `summarize_subject_scores` gives a row for each group and pair, with groups in this order.
    groups = group_by_index_levels(gaps_by_site, by)
    anovas = [repeated_anova(rows.dropna(axis=1, how="all")) for _, rows in groups]
    overall = pd.DataFrame(
        [(anova.f, *anova.df, anova.p, str(anova)) for anova in anovas for _ in pairs],
        columns=["f", "df1", "df2", "p_overall", "overall"],
    )
    site_pairs = pd.DataFrame(pairs * len(anovas), columns=["site", "against"])
    estimates = table.drop(columns=[*by, "measure"])
    estimates = estimates.assign(
        **{key: tests[key] for key in ("t", "p", "p_holm", "status", "note")}
    )
    table = pd.concat([table[by], site_pairs, estimates, overall], axis=1)[table["n"] > 0]
    return changes[by].drop_duplicates().merge(table) if by else table.reset_index(drop=True)
