"""Rows become participants' trials in order, or the error's advice leads to them."""

import numpy as np
import pandas as pd
import pytest

from cogsim.fitting import read_trials
from cogsim.tables import TableWarning
from tests.tables.trials.experiments import (
    FEATURES,
    apply_error_advice,
    get_read_error_message,
    interleave_rows,
    read_trial_arrays,
    split_into_sections,
)


def test_rows_without_trials_are_skipped_and_counted(
    tidy_trials, table_writer, expected_arrays, capsys
):
    instructions = tidy_trials[::20][["participant"]].assign(response="space")
    frame = interleave_rows(instructions, tidy_trials).assign(event="x")
    path = table_writer(frame[["event", *tidy_trials.columns]])
    path.write_text(path.read_text() + "END OF FILE\n")
    assert read_trial_arrays(path) == expected_arrays
    assert "skipped, with no stimulus or feedback: 7." in capsys.readouterr().err


def test_instruction_answered_with_category_key_raises(tidy_trials, table_writer, expected_arrays):
    instructions = tidy_trials[::20][["participant"]].assign(response="alpha", screen="text")
    frame = interleave_rows(instructions, tidy_trials.assign(screen="choice"))
    assert apply_error_advice(table_writer(frame), "include") == expected_arrays


@pytest.mark.parametrize("extra_screen", ["before", "after", "after with response"])
def test_row_per_screen_raises(tidy_trials, table_writer, expected_arrays, extra_screen):
    choices, extras = tidy_trials.assign(screen="choice"), tidy_trials.assign(screen="other")
    if extra_screen != "after with response":
        extras["response"] = None
    frames = (extras, choices) if extra_screen == "before" else (choices, extras)
    path = table_writer(interleave_rows(*frames).drop(columns="trial"))
    assert apply_error_advice(path, "include") == expected_arrays
    assert len(apply_error_advice(path, "include", occurrence=1)[0][1]) == 80


def test_separate_feedback_screen_counts_once(tidy_trials, table_writer):
    frame = interleave_rows(tidy_trials.assign(feedback=None), tidy_trials.assign(response=None))
    first, *_ = read_trials(table_writer(frame.drop(columns="trial")), FEATURES)
    assert (len(first.choices), (first.labels >= 0).sum()) == (40, 40)


def test_include_matches_numbers_and_case_and_rejects_unknown_values(
    tidy_trials, table_writer, expected_arrays
):
    extras = tidy_trials.assign(block=0, screen="choice", size=3)
    screens = np.where(tidy_trials["trial"] % 2, "Choice", "choice")
    path = table_writer(interleave_rows(extras, tidy_trials.assign(block=1.0, screen=screens)))
    assert read_trial_arrays(path, include={"Block": "1", "screen": ["CHOICE"]}) == expected_arrays
    assert (
        "did you mean 'choice'"
        in get_read_error_message(path, include={"screen": ["chioce"]}).lower()
    )
    assert "expected a dict" in get_read_error_message(path, include="screen")


@pytest.mark.parametrize("sort_columns", [["size"], ["response", "tilt"]])
def test_sorted_rows_raise(tidy_trials, table_writer, expected_arrays, sort_columns):
    path = table_writer(tidy_trials.sort_values(["participant", *sort_columns]))
    assert apply_error_advice(path, "order") == expected_arrays
    assert apply_error_advice(path, "order", occurrence=1) != expected_arrays


def test_phases_sorted_by_name_raise(tidy_trials, table_writer, expected_arrays):
    frame = tidy_trials.assign(phase=np.where(tidy_trials["trial"] > 25, "test", "training"))
    assert (
        apply_error_advice(table_writer(frame.sort_values(["participant", "phase"])), "order")
        == expected_arrays
    )


def test_shuffled_blocks_sort_by_block_and_trial(tidy_trials, table_writer, expected_arrays):
    frame = split_into_sections(tidy_trials, "block", ["block 2", "block 10"])
    shuffled = frame.sample(frac=1, random_state=0).sort_values("participant", kind="stable")
    assert apply_error_advice(table_writer(shuffled), "order") == expected_arrays
    assert '`order=["block", "trial"]`' in get_read_error_message(
        table_writer(frame), order="trial"
    )


def test_order_by_words_needs_levels(tidy_trials, expected_arrays):
    frame = split_into_sections(tidy_trials, "phase", ["training", "test"])
    frame = frame.sort_values(["participant", "size"])
    assert "`levels`" in get_read_error_message(frame, order=["phase", "trial"])
    levels = {"phase": ["training", "test"]}
    assert read_trial_arrays(frame, order=["phase", "trial"], levels=levels) == expected_arrays


@pytest.mark.parametrize(
    ("column", "names"),
    [
        ("phase", ["training", "test"]),
        ("Block_Number", [1, 2, 3, 4]),
        ("session", [1, 2]),
        ("epoch", [0, 1, 2, 3]),
        ("display", ["Learning", "Transfer"]),
        ("phase", ["training", "test", "training", "test"]),
    ],
)
def test_counter_may_restart_in_new_section(tidy_trials, expected_arrays, column, names):
    assert read_trial_arrays(split_into_sections(tidy_trials, column, names)) == expected_arrays


@pytest.mark.parametrize("phases", [["training"], ["training", "test"]])
def test_two_participants_with_one_name_raise(tidy_trials, table_writer, expected_arrays, phases):
    frame = split_into_sections(tidy_trials, "phase", phases)
    frame["group"] = np.where(tidy_trials["participant"] == "p2", "patients", "controls")
    frame["rt"] = np.arange(len(frame)) + 300
    path = table_writer(frame.replace({"participant": {"p2": "p1"}}))
    assert apply_error_advice(path, "participant") == expected_arrays
    assert len(apply_error_advice(path, "order")) == 2
    assert "'group'" in get_read_error_message(path, order="trial")
    names = [
        p.participant for p in read_trials(path, FEATURES, participant=["group", "participant"])
    ]
    assert names == ["controls/p1", "patients/p1", "controls/p3"]


def test_restart_without_explaining_column_raises(tidy_trials):
    assert "different people" in get_read_error_message(
        tidy_trials.replace({"participant": {"p2": "p1"}})
    )


@pytest.mark.parametrize("has_counter", [True, False])
def test_duplicated_participant_raises(tidy_trials, table_writer, has_counter):
    frame = pd.concat([tidy_trials, tidy_trials[:40]]).drop(columns=[] if has_counter else "trial")
    message = get_read_error_message(table_writer(frame))
    assert "row 122" in message and "copy of the 40 rows from row 2" in message


def test_duplicated_row_raises(tidy_trials, table_writer):
    assert "row 8, column 'trial'" in get_read_error_message(
        table_writer(interleave_rows(tidy_trials, tidy_trials[5:6]))
    )


def test_names_differing_in_case_are_resolved_by_counter(tidy_trials, expected_arrays):
    two_participants = tidy_trials.replace({"participant": {"p1": "ab12", "p2": "AB12"}})
    assert read_trial_arrays(two_participants) == expected_arrays
    assert "letter case" in get_read_error_message(two_participants.drop(columns="trial"))
    levels = {"participant": ["ab12", "AB12", "p3"]}
    assert (
        read_trial_arrays(two_participants.drop(columns="trial"), levels=levels) == expected_arrays
    )

    tidy_trials.loc[20:39, "participant"] = "P1"
    with pytest.warns(TableWarning, match="one participant"):
        assert read_trial_arrays(tidy_trials) == expected_arrays


def test_absent_participant_column_is_inferred_or_raises(
    tidy_trials, table_writer, expected_arrays
):
    one_participant = tidy_trials[:40].drop(columns="participant")
    reference = read_trial_arrays(tidy_trials[:40])
    assert read_trial_arrays(one_participant) == reference
    assert (
        apply_error_advice(table_writer(one_participant.drop(columns="trial")), "participant")
        == reference
    )
    assert (
        apply_error_advice(tidy_trials.rename(columns={"participant": "Subject ID"}), "participant")
        == expected_arrays
    )
    assert (
        apply_error_advice(tidy_trials.rename(columns={"participant": "name"}), "participant")
        == expected_arrays
    )


def test_missing_code_does_not_blank_participant(tidy_trials, expected_arrays):
    numbered = tidy_trials.replace({"participant": {"p1": "98", "p2": "99", "p3": "100"}})
    assert read_trial_arrays(numbered, missing=[99]) == expected_arrays


def test_summary_lists_participants(tidy_trials, capsys):
    frame = tidy_trials.assign(phase=np.where(tidy_trials["trial"] > 30, "test", "training"))
    read_trials(frame, FEATURES)
    summary = capsys.readouterr().err
    accuracy = (tidy_trials["feedback"] == tidy_trials["response"])[:40].mean()
    assert ["p1", "40", f"{accuracy:.0%}", "alpha,", "beta"] in map(str.split, summary.splitlines())
    assert "120 trials of 3 participants" in summary and "Every trial taught" in summary
    assert '`feedback_if={"phase": ["training"]}`' in summary

    first, *_ = read_trials(frame, FEATURES, feedback_if={"phase": "training"})
    assert (first.labels >= 0).tolist() == [True] * 30 + [False] * 10
    assert "Every trial taught" not in capsys.readouterr().err


def test_counter_restart_with_run_raises(tidy_trials):
    assert (
        len(apply_error_advice(split_into_sections(tidy_trials, "run", [1, 2]), "participant")) == 6
    )


def test_suggested_include_drops_extra_screens_and_keeps_current_filter(
    tidy_trials, table_writer, expected_arrays
):
    screens = [
        tidy_trials.assign(zone=zone, response=None) for zone in ("cross", "preview", "verdict")
    ]
    frame = interleave_rows(*screens[:2], tidy_trials.assign(zone="choice"), screens[2]).assign(
        pilot="no"
    )
    frame = pd.concat([frame, frame[:160].assign(participant="p0", pilot="yes")])
    assert (
        apply_error_advice(table_writer(frame), "include", include={"pilot": "no"})
        == expected_arrays
    )


def test_study_and_test_trials_alternate(tidy_trials):
    frame = interleave_rows(tidy_trials.assign(response=None), tidy_trials.assign(feedback=None))
    assert "one screen of a trial" in get_read_error_message(frame)
    frame["trial"] = frame.groupby("participant").cumcount()
    assert read_trial_arrays(frame) == read_trial_arrays(frame, order=False)
    assert "one screen of a trial" in get_read_error_message(
        frame.rename(columns={"trial": "trial_index"})
    )


def test_name_on_first_row_is_filled_down(tidy_trials, table_writer, expected_arrays):
    tidy_trials["participant"] = tidy_trials["participant"].where(tidy_trials["trial"] == 1)
    assert read_trial_arrays(table_writer(tidy_trials)) == expected_arrays
    assert "fill in the name" in get_read_error_message(
        table_writer(tidy_trials.drop(columns="trial"))
    )
    tidy_trials.loc[40, "participant"] = None
    assert "has 1 after 40" in get_read_error_message(table_writer(tidy_trials))


def test_feedback_filter_without_match_for_participant_raises(tidy_trials, table_writer, capsys):
    frame = split_into_sections(tidy_trials, "phase", ["learn", "test"])
    keywords = {"feedback_if": {"phase": "learn"}}
    reference = read_trial_arrays(frame, **keywords)
    frame.loc[40:79, "phase"] = frame["phase"].replace({"learn": "Phase A", "test": "transfer"})
    assert "matches no row of participant 'p2'" in get_read_error_message(
        table_writer(frame), **keywords
    )
    assert apply_error_advice(table_writer(frame), "feedback_if", **keywords) == reference
    apply_error_advice(table_writer(frame), "categories", **keywords)
    assert "Participants with no feedback: p2." in capsys.readouterr().err
