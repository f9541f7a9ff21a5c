"""The six types of problem, after Shepard, Hovland and Jenkins (1961)."""

from itertools import product

import pandas as pd

SHEPARD_CATEGORIES = {
    "I": "AAAABBBB",
    "II": "AABBBBAA",
    "III": "AAABBABB",
    "IV": "AAABABBB",
    "V": "AAABBBBA",
    "VI": "ABBABAAB",
}
"""The categories of stimuli 000, 001, ..., 111 in each type."""


def build_shepard_table(
    problem_type: str, feature_values: tuple[object, object] = ("no", "yes")
) -> pd.DataFrame:
    """Return the eight stimuli of `problem_type`, with the category in the last column."""
    frame = pd.DataFrame(product(feature_values, repeat=3), columns=["large", "black", "square"])
    return frame.assign(category=list(SHEPARD_CATEGORIES[problem_type]))
