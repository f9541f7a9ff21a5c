"""Formatting numbers and lists for sentences and tables. No function prints "nan"."""

from collections.abc import Iterable, Mapping
from math import isfinite
from typing import Any

import pandas as pd

MISSING_SYMBOL = "\N{EN DASH}"
COMPONENT_FACTORS = ("learner", "generator")
"""The swept settings whose values are names, and so are printed without their key."""


def format_number(value: float, decimals: int | None = None) -> str:
    """Format `value` with a Unicode minus sign, by default to about three significant figures.

    A missing or infinite `value` is printed as a dash.
    """
    if pd.isna(value) or not isfinite(value):
        return MISSING_SYMBOL
    if decimals is None:
        decimals = 3 - sum(bool(abs(value) > threshold) for threshold in (1, 10, 100))
    return f"{value:z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def percent(share: float) -> str:
    """Format a `share` from 0 to 1 as a percentage, which is 0% or 100% only if exactly so.

    Parameters
    ----------
    share : float
        A proportion, or NaN.

    Examples
    --------
    >>> percent(0.934), percent(0.9993), percent(1)
    ('93%', '>99%', '100%')
    """
    if 0.99 < share < 1:
        return ">99%"
    if 0 < share < 0.01:
        return "<1%"
    return MISSING_SYMBOL if pd.isna(share) else format_number(100 * share, 0) + "%"


def format_p_value_cell(p: float) -> str:
    """Format `p`, which may be missing, for a table cell: ".037" or "< .001"."""
    if pd.isna(p):
        return MISSING_SYMBOL
    return "< .001" if p < 0.001 else "> .999" if p > 0.999 else f"{p:.3f}".removeprefix("0")


def p_value(p: float) -> str:
    """Format a p value, which may be missing, for a sentence.

    Parameters
    ----------
    p : float
        A p value, or NaN if there was no test.

    Examples
    --------
    >>> p_value(0.0366), p_value(1e-9)
    ('p = .037', 'p < .001')
    """
    if pd.isna(p):
        return "no test"
    return f"p = {format_p_value_cell(p)}" if 0.001 <= p <= 0.999 else f"p {format_p_value_cell(p)}"


def interval(mean: float, low: float, high: float, decimals: int | None = None) -> str:
    """Format an estimate with its interval for a table. An interval of zero width is omitted.

    Parameters
    ----------
    mean : float
        The estimate.
    low : float
        The interval's lower limit.
    high : float
        The interval's upper limit.
    decimals : int, optional
        The number of decimals. By default, about three significant figures.

    Examples
    --------
    >>> interval(0.5, 0.4, 0.6, 2), interval(0.5, 0.5, 0.5, 2)
    ('0.50 [0.40, 0.60]', '0.50')
    """
    if not low < high:
        return format_number(mean, decimals)
    if decimals is None:
        decimals = len(format_number(max(abs(low), abs(high))).partition(".")[2])
    mean_text, low_text, high_text = (format_number(value, decimals) for value in (mean, low, high))
    return f"{mean_text} [{low_text}, {high_text}]"


def estimate(
    row: Any, decimals: int | None = None, alpha: float = 0.05, noun: str = "subject"
) -> str:
    """Format a `row` of `summarise` or `paired_effects` for a sentence.

    Parameters
    ----------
    row : mapping or Series
        An estimate, with `n`, `mean`, `low` and `high`.
    decimals : int, optional
        The number of decimals. By default, about three significant figures.
    alpha : float, default 0.05
        The interval covers 1 - alpha.
    noun : str, default "subject"
        The singular name of what `n` counts.

    Examples
    --------
    >>> estimate({"mean": 0.5, "low": 0.4, "high": 0.6, "n": 20}, 2)
    '0.50 (95% CI 0.40 to 0.60)'
    >>> estimate({"mean": 1.0, "low": 1.0, "high": 1.0, "n": 20}, 2)
    '1.00 (the same in all 20 subjects)'
    """
    if row["n"] == 0:
        return "not measured"
    if decimals is None:
        decimals = len(format_number(row["mean"]).partition(".")[2])
    mean, low, high = (format_number(row[key], decimals) for key in ("mean", "low", "high"))
    if row["n"] == 1:
        return f"{mean} (one {noun}, so no interval)"
    if row["low"] == row["high"]:
        return f"{mean} (the same in all {count(int(row['n']), noun)})"
    return f"{mean} ({format_confidence_level(alpha)} CI {low} to {high})"


def format_confidence_level(alpha: float) -> str:
    """Format 1 - `alpha` as a percentage."""
    return f"{100 * (1 - alpha):g}%"


def count(n: int, noun: str, plural: str = "") -> str:
    """Format a count with its noun.

    Parameters
    ----------
    n : int
        The count.
    noun : str
        The singular noun.
    plural : str, optional
        The plural noun. By default `noun` with an s.

    Examples
    --------
    >>> count(1, "subject"), count(2000, "subject"), count(2, "severity", "severities")
    ('1 subject', '2,000 subjects', '2 severities')
    """
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], last: str = "and", most: int = 12) -> str:
    """Join items with commas and the conjunction `last`. Those after `most` are only counted.

    Parameters
    ----------
    items : iterable
        The items, each converted with `str`.
    last : str, default "and"
        The conjunction before the last item.
    most : int, default 12
        The number of items named when the list is truncated.

    Examples
    --------
    >>> listing(["xor", "spirals", "iris"]), listing(range(9), most=3)
    ('xor, spirals and iris', '0, 1, 2 and 6 more')
    """
    texts = [str(item) for item in items]
    if len(texts) > most + 1:
        texts = [*texts[:most], f"{len(texts) - most:,} more"]
    return f" {last} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def cell_name(cell: Mapping[str, Any]) -> str:
    """Name a cell of the design: its task, then the values of any swept settings.

    Parameters
    ----------
    cell : mapping
        A task, and the value of each swept setting.

    Examples
    --------
    >>> cell_name({"task": "xor"}), cell_name({"task": "xor", "beta": 10.0})
    ('xor', 'xor (beta 10)')
    >>> cell_name({"task": "xor", "learner": "backprop", "generator": "mala"})
    'xor (backprop, mala)'
    """
    setting_labels = [
        format_setting_label(key, value) for key, value in cell.items() if key != "task"
    ]
    return str(cell["task"]) + (f" ({', '.join(setting_labels)})" if setting_labels else "")


def format_setting_label(key: str, value: Any) -> str:
    """Format a swept setting as "beta 10". A task, learner or generator omits `key`."""
    return str(value) if key in ("task", *COMPONENT_FACTORS) else f"{key} {either(value)}"


def either(setting: Any) -> str:
    """Format the value of `setting`, or its values joined by "or" if it was swept.

    Parameters
    ----------
    setting : object or list
        A value from a resolved spec, or the list of its swept values.

    Examples
    --------
    >>> either(0.50), either([10.0, 20.0])
    ('0.5', '10 or 20')
    """
    values = wrap_in_list(setting)
    return listing((f"{value:g}" if isinstance(value, float) else value for value in values), "or")


def wrap_in_list(setting: Any) -> list[Any]:
    """Return the values of `setting`, which is already a list if it was swept."""
    return setting if isinstance(setting, list) else [setting]


def format_value_range(values: pd.Series, decimals: int | None = None) -> str:
    """Format the range of `values` as "0.50 to 0.93", or as one number if both ends print alike."""
    return " to ".join(
        dict.fromkeys(format_number(value, decimals) for value in (values.min(), values.max()))
    )


def join_nonempty(*texts: str, separator: str = " ") -> str:
    return separator.join(filter(None, texts))


def to_sentence_case(text: str) -> str:
    """Capitalise the first letter of `text`, and leave the rest unchanged."""
    return text[:1].upper() + text[1:]


def to_mid_sentence_case(text: str) -> str:
    """Lowercase the first letter of `text`, unless it begins an abbreviation."""
    return text[0].lower() + text[1:] if text[1:2].islower() or text[1:2] == " " else text
