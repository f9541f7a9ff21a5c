"""A small tidy experiment, and helpers that follow an error's advice."""

import ast
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

from cogsim import CogsimError
from cogsim.cli import app
from cogsim.cli.options import list_option_parameters
from cogsim.cli.trial_options import parse_trial_options
from cogsim.fitting import read_trials

FEATURES = ["size", "tilt"]
OUTCOMES = ["feedback", "response"]
_ADVICE = re.compile(r"`(\w+)=([^`]+)` \((--[^()]+)\)")


def build_tidy_trials(participant_count=3, trial_count=40, seed=0):
    """Return trials of participants who classify by size, with an accuracy of 85%."""
    rng = np.random.default_rng(seed)
    row_count = participant_count * trial_count
    size, tilt = rng.integers(1, 9, (2, row_count))
    is_beta = size > 4
    chose_beta = is_beta ^ (rng.random(row_count) < 0.15)
    return pd.DataFrame(
        {
            "participant": np.repeat([f"p{i + 1}" for i in range(participant_count)], trial_count),
            "trial": np.tile(np.arange(trial_count) + 1, participant_count),
            "size": size,
            "tilt": tilt,
            "feedback": np.where(is_beta, "beta", "alpha"),
            "response": np.where(chose_beta, "beta", "alpha"),
        }
    )


def read_trial_arrays(table, features=FEATURES, **keywords):
    """Return all that a likelihood depends on, for each participant in turn."""
    return [
        [
            len(trials.categories),
            *(array.tolist() for array in (trials.scaled, trials.feedback, trials.response)),
            trials.asked.tolist(),
        ]
        for trials in read_trials(table, features, **keywords)
    ]


def write_csv(frame, path, **options):
    frame.to_csv(path, index=False, **options)
    return path


def get_read_error_message(table, features=FEATURES, **keywords):
    with pytest.raises(CogsimError) as caught:
        read_trials(table, features, **keywords)
    return str(caught.value)


def apply_error_advice(table, keyword, features=FEATURES, occurrence=0, **keywords):
    """Read `table` with the value that its error gives `keyword`, in Python and as options."""
    message = get_read_error_message(table, features, **keywords)
    return apply_message_advice(message, table, keyword, features, occurrence, **keywords)


def apply_message_advice(message, table, keyword, features=FEATURES, occurrence=0, **keywords):
    """Read `table` with `keyword` as `message` gives it, and any keyword that follows "with"."""
    matches = [match for match in _ADVICE.finditer(message) if match[1] == keyword]
    assert matches, message
    advice = [matches[occurrence]]
    if message.startswith(" with `", advice[0].end()):
        advice.append(_ADVICE.search(message, advice[0].end()))
    literals = {match[1]: ast.literal_eval(match[2]) for match in advice}
    arrays = read_trial_arrays(table, features, **keywords | literals)

    options = shlex.split(" ".join(match[3] for match in advice))
    arguments = ["table.csv", "--features", "x", *options]
    parameters = get_command(app).commands["fit"].make_context("fit", arguments).params
    names = [option.name for option in list_option_parameters(parse_trial_options)]
    parsed = parse_trial_options(**{name: parameters[name] for name in names})
    assert (
        read_trial_arrays(table, features, **keywords | {k: parsed[k] for k in literals}) == arrays
    )
    return arrays


def list_advised_keywords(table, **keywords):
    return [match[1] for match in _ADVICE.finditer(get_read_error_message(table, **keywords))]


def recode_categories(frame, columns, alpha, beta):
    return frame.assign(**{c: frame[c].map({"alpha": alpha, "beta": beta}) for c in columns})


def interleave_rows(*frames):
    return pd.concat(frames).sort_index(kind="stable").reset_index(drop=True)


def split_into_sections(tidy_trials, column, names):
    """Return `tidy_trials` with a counter that restarts in each section of equal length."""
    section, position = divmod(tidy_trials["trial"] - 1, 40 // len(names))
    return tidy_trials.assign(trial=position + 1, **{column: np.array(names)[section]})
