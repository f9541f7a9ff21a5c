"""The summary points out what may be a mistake, with advice that corrects it."""

import numpy as np
import pandas as pd
import pytest

from tests.tables.trials.experiments import (
    apply_message_advice,
    build_tidy_trials,
    read_trial_arrays,
    recode_categories,
)


@pytest.fixture
def summary_reader(capsys):
    def read_summary(table, **keywords):
        capsys.readouterr()
        read_trial_arrays(table, **keywords)
        return capsys.readouterr().err

    return read_summary


@pytest.mark.parametrize("marker", ["loop", "response", "show_feedback", "noFeedback"])
def test_rows_without_feedback_get_feedback_if_hint(
    tidy_trials, table_writer, summary_reader, marker
):
    is_test, keywords = tidy_trials["trial"] > 30, {}
    reference = read_trial_arrays(
        tidy_trials.assign(feedback=tidy_trials["feedback"].mask(is_test))
    )
    if marker == "loop":
        tidy_trials["testLoop.thisN"] = (tidy_trials["trial"] - 31).where(is_test)
    elif marker == "response":
        response = tidy_trials.pop("response")
        tidy_trials["key.keys"] = response.mask(is_test)
        tidy_trials["test_key.keys"] = response.where(is_test)
        keywords = {"response": ["key.keys", "test_key.keys"]}
    else:
        tidy_trials[marker] = is_test if marker == "noFeedback" else 1 - is_test
    summary = summary_reader(path := table_writer(tidy_trials), **keywords)
    assert apply_message_advice(summary, path, "feedback_if", **keywords) == reference
    tidy_trials["feedback"] = tidy_trials["feedback"].mask(is_test)
    assert "feedback_if" not in summary_reader(tidy_trials, **keywords)


def test_accuracy_column_gets_no_hint(tidy_trials, summary_reader):
    tidy_trials["feedback_type"] = np.where(
        tidy_trials["feedback"] == tidy_trials["response"], "correct", "wrong"
    )
    assert "feedback_if" not in summary_reader(tidy_trials)


def test_unread_response_column_gets_hint(tidy_trials, summary_reader, expected_arrays):
    is_late = tidy_trials["trial"] > 30
    tidy_trials["late.keys"] = tidy_trials["response"].where(is_late)
    tidy_trials["response"] = tidy_trials["response"].mask(is_late)
    assert (
        apply_message_advice(summary_reader(tidy_trials), tidy_trials, "response")
        == expected_arrays
    )


def test_participant_below_chance_is_named(summary_reader):
    tidy = build_tidy_trials(6)
    assert "below chance" not in summary_reader(tidy)
    frame = pd.concat([tidy[:200], recode_categories(tidy[200:], ["response"], "beta", "alpha")])
    assert "Far below chance, as with reversed keys: p6 (" in summary_reader(frame)


def test_identical_participants_are_named(tidy_trials, summary_reader):
    assert "identical" not in summary_reader(tidy_trials)
    frame = pd.concat([tidy_trials, tidy_trials[40:80].assign(participant="p9")])
    assert "identical trials and responses: p2 = p9." in summary_reader(frame)
