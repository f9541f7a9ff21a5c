"""Re-sorted rows raise an error whose advice restores their order, and valid orders are read."""

import numpy as np
import pytest

from tests.tables.trials.experiments import (
    apply_error_advice,
    build_tidy_trials,
    get_read_error_message,
    read_trial_arrays,
    split_into_sections,
)


def sort_within_participant(frame, *columns):
    return frame.sort_values(["participant", *columns], kind="stable")


@pytest.mark.parametrize("has_counter", [True, False])
@pytest.mark.parametrize(
    ("names", "phases_without_feedback"),
    [
        (["training", "test"], []),
        (["study", "quiz"], ["quiz"]),
        (["practice", "train", "test", "transfer"], ["test", "transfer"]),
        (["pretest", "training", "posttest", "transfer"], ["pretest", "posttest", "transfer"]),
        (["train1", "test1", "train2", "test2"], ["test1", "test2"]),
    ],
)
def test_alphabetical_phases_raise(table_writer, names, phases_without_feedback, has_counter):
    tidy = build_tidy_trials(seed=1)
    frame = split_into_sections(tidy, "phase", names).drop(columns=[] if has_counter else "trial")
    frame["feedback"] = frame["feedback"].mask(frame["phase"].isin(phases_without_feedback))
    path = table_writer(sort_within_participant(frame, "phase"))
    assert apply_error_advice(path, "order") == read_trial_arrays(frame)
    assert apply_error_advice(path, "order", occurrence=1) != read_trial_arrays(frame)


def test_file_per_phase_raises(tidy_trials, table_writer, tmp_path, expected_arrays):
    frame = split_into_sections(tidy_trials, "part", ["train", "test"])
    for (name, part), rows in frame.groupby(["participant", "part"]):
        table_writer(rows, f"{name}_{part}.csv")
    assert apply_error_advice(tmp_path, "order") == expected_arrays


def test_pretest_is_read_if_named_or_numbered(tidy_trials, expected_arrays):
    assert (
        read_trial_arrays(split_into_sections(tidy_trials, "phase", ["pretest", "training"]))
        == expected_arrays
    )
    frame = split_into_sections(tidy_trials, "phase", ["test", "training"])
    assert read_trial_arrays(frame.assign(trial=tidy_trials["trial"])) == expected_arrays
    assert apply_error_advice(frame, "order", occurrence=1) == expected_arrays


def test_test_items_among_training_items_are_read(tidy_trials, expected_arrays):
    frame = tidy_trials.assign(item=np.where(tidy_trials["trial"] % 4 == 1, "test", "training"))
    assert read_trial_arrays(frame.drop(columns="trial")) == expected_arrays


@pytest.mark.parametrize("prefix", ["", "block "])
@pytest.mark.parametrize("session_count", [1, 2])
def test_blocks_sorted_as_text_raise(
    tidy_trials, table_writer, expected_arrays, prefix, session_count
):
    names = [f"{prefix}{number}" for number in range(1, 11)] * session_count
    frame = split_into_sections(tidy_trials, "block", names)
    frame["session"] = (tidy_trials["trial"] - 1) * session_count // 40
    assert read_trial_arrays(table_writer(frame)) == expected_arrays
    assert (
        apply_error_advice(
            table_writer(sort_within_participant(frame, "session", "block")), "order"
        )
        == expected_arrays
    )


def test_counterbalanced_block_numbers_are_read(tidy_trials, expected_arrays):
    frame = split_into_sections(tidy_trials, "block", [2, 1])
    assert read_trial_arrays(frame.assign(trial=tidy_trials["trial"])) == expected_arrays
    assert read_trial_arrays(frame.rename(columns={"block": "block_type"})) == expected_arrays


@pytest.mark.parametrize("name", ["trials.thisN", "Event Index", "time_elapsed", "trial_id"])
@pytest.mark.parametrize("sort_column", ["tilt", "feedback", "item"])
def test_sorted_rows_beside_weak_counter_raise(
    tidy_trials, table_writer, expected_arrays, name, sort_column
):
    frame = tidy_trials.rename(columns={"trial": name}).assign(
        item=tidy_trials["size"].map("s{}.png".format)
    )
    assert read_trial_arrays(frame) == expected_arrays
    assert (
        apply_error_advice(table_writer(sort_within_participant(frame, sort_column)), "order")
        == expected_arrays
    )


def test_item_numbers_in_random_order_are_read(tidy_trials, expected_arrays):
    rng = np.random.default_rng(0)
    frame = tidy_trials.assign(
        onset=tidy_trials["trial"] * 2.5, half=tidy_trials["trial"] > 20
    ).drop(columns="trial")
    frame["trial_id"] = np.concatenate([rng.permutation(40) for _ in range(3)])
    assert read_trial_arrays(frame) == expected_arrays
    blocked = sort_within_participant(frame, "feedback")
    assert read_trial_arrays(blocked) == read_trial_arrays(blocked, order=False)


@pytest.mark.parametrize("is_nested", [True, False])
def test_psychopy_loop_counters_restore_order(
    tidy_trials, table_writer, expected_arrays, is_nested
):
    position = tidy_trials.pop("trial") - 1
    if is_nested:
        tidy_trials["outer.thisN"], tidy_trials["inner.thisN"] = divmod(position, 10)
    else:
        tidy_trials["early.thisN"] = position.where(position < 25)
        tidy_trials["late.thisN"] = (position - 25).where(position >= 25)
    assert (
        read_trial_arrays(table_writer(tidy_trials))
        == read_trial_arrays(tidy_trials[tidy_trials.columns[::-1]])
        == expected_arrays
    )
    assert (
        apply_error_advice(table_writer(sort_within_participant(tidy_trials, "size")), "order")
        == expected_arrays
    )
    loops = list(tidy_trials.columns[-2:])
    tidy_trials[loops] = tidy_trials[loops].mask(position == 7)
    assert "cannot sort" in get_read_error_message(tidy_trials, order=loops)
