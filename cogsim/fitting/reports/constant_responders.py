"""Detection of participants who gave nearly the same response on every trial."""

import pandas as pd

from cogsim.analysis.words import listing

MIN_CHOICE_COUNT = 10
MIN_RESPONSE_FRACTION = 0.95
"""A participant responds constantly if one category has this fraction of their choices."""
_MAX_LISTED_PARTICIPANTS = 12


def find_constant_responders(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return, indexed by participant, the `response`, its `count` and the `total` of choices."""
    choices = predictions[predictions["response"].notna()].drop_duplicates(["participant", "trial"])
    counts = choices.groupby(["participant", "response"], sort=False).size().rename("count")
    rows = counts.reset_index("response")
    rows["total"] = rows.groupby("participant")["count"].transform("sum")
    is_constant = rows["count"] >= MIN_RESPONSE_FRACTION * rows["total"]
    return rows[is_constant & (rows["total"] >= MIN_CHOICE_COUNT)]


def describe_constant_responders(responders: pd.DataFrame) -> str:
    """Return a sentence that names the participants in `responders`."""
    phrases = [
        f"{name} chose {response} on {count:,} of {total:,} trials"
        for name, response, count, total in responders.head(_MAX_LISTED_PARTICIPANTS).itertuples()
    ]
    if len(responders) > _MAX_LISTED_PARTICIPANTS:
        phrases.append(f"{len(responders) - _MAX_LISTED_PARTICIPANTS:,} more did likewise")
    return f"Participant {listing(phrases)}, which says little about how categories are learnt."
