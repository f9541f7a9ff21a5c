"""Feedback and responses become each participant's categories, or the advice leads to them."""

import numpy as np
import pandas as pd
import pytest

from cogsim.fitting import read_trials
from cogsim.fitting.reading import read_trial_dataset
from tests.tables.trials.experiments import (
    FEATURES,
    OUTCOMES,
    apply_error_advice,
    build_tidy_trials,
    get_read_error_message,
    list_advised_keywords,
    read_trial_arrays,
    recode_categories,
)


@pytest.mark.parametrize("names", [("dax", "wug", "fep", "zib"), ("A", "B", "a", "b")])
def test_categories_are_inferred_per_participant(tidy_trials, table_writer, expected_arrays, names):
    frame = pd.concat(
        [
            recode_categories(tidy_trials[:40], OUTCOMES, *names[:2]),
            recode_categories(tidy_trials[40:], OUTCOMES, *names[2:]),
        ]
    )
    first, second, _ = read_trials(table_writer(frame), FEATURES)
    assert first.categories + second.categories == names
    assert read_trial_arrays(table_writer(frame)) == expected_arrays
    assert [count for count, *_ in read_trial_arrays(frame, categories=names)] == [4, 4, 4]


def test_response_outside_participant_categories_raises(tidy_trials):
    frame = pd.concat(
        [tidy_trials[:40], recode_categories(tidy_trials[40:], OUTCOMES, "fep", "zib")]
    )
    frame.loc[7, "response"] = "zib"
    assert "row 7, column 'response'" in (message := get_read_error_message(frame))
    assert "never taught" in message
    assert apply_error_advice(frame, "categories")[0][0] == 4


def test_category_names_ignore_whitespace_and_case(tidy_trials, table_writer, expected_arrays):
    frame = recode_categories(
        recode_categories(tidy_trials, ["feedback"], "Type\xa0A", "Type  B"),
        ["response"],
        "type a",
        "Type B",
    )
    assert read_trial_arrays(table_writer(frame)) == expected_arrays
    assert (
        read_trial_arrays(table_writer(frame), categories=["Type A", "Type  B"]) == expected_arrays
    )


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (("alpha", "beta"), ("j", "f")),
        (("alpha", "beta"), (0, 1)),
        (("f", "j"), ("['f']", "['j']")),
        ((1, 2), ("left", "right")),
    ],
)
def test_unmapped_response_keys_raise(tidy_trials, table_writer, expected_arrays, names, keys):
    path = table_writer(
        recode_categories(recode_categories(tidy_trials, ["feedback"], *names), ["response"], *keys)
    )
    assert "`categories`" not in get_read_error_message(path)
    assert apply_error_advice(path, "response_map") == expected_arrays


def test_response_map_applies_to_correct_keys_and_punctuation(
    tidy_trials, table_writer, expected_arrays
):
    path = table_writer(recode_categories(tidy_trials, OUTCOMES, "z", "."))
    assert read_trial_arrays(path, response_map={"Z": "alpha", ".": "beta"}) == expected_arrays


def test_counterbalanced_keys_raise(tidy_trials):
    frame = pd.concat(
        [
            recode_categories(tidy_trials[:80], ["response"], "f", "j"),
            recode_categories(tidy_trials[80:], ["response"], "j", "f"),
        ]
    )
    assert "counterbalanced" in get_read_error_message(
        frame, response_map={"f": "alpha", "j": "beta"}
    )


@pytest.mark.parametrize(
    ("names", "code"),
    [(("alpha", "beta"), "None"), ((1, 2), 0), ((0, 1), -1), (("A", "B"), "Too slow!")],
)
def test_timeout_codes_raise_and_keep_feedback(tidy_trials, table_writer, names, code):
    is_timeout = tidy_trials.index % 9 == 4
    reference = read_trial_arrays(
        tidy_trials.assign(response=tidy_trials["response"].mask(is_timeout))
    )
    frame = recode_categories(tidy_trials, OUTCOMES, *names)
    path = table_writer(
        frame.assign(response=frame["response"].astype(object).mask(is_timeout, code))
    )
    assert "`categories`" not in get_read_error_message(path)
    assert apply_error_advice(path, "timeout_codes") == reference


def test_misspelled_response_raises(tidy_trials, expected_arrays):
    tidy_trials.loc[tidy_trials["response"].eq("alpha").idxmax(), "response"] = "alhpa"
    assert apply_error_advice(tidy_trials, "response_map") == expected_arrays


def test_several_response_columns_are_merged(tidy_trials, table_writer, expected_arrays):
    is_early, response = tidy_trials["trial"] <= 20, tidy_trials.pop("response")
    tidy_trials["first.keys"] = response.where(is_early)
    tidy_trials["second.keys"] = response.mask(is_early)
    assert apply_error_advice(table_writer(tidy_trials), "response") == expected_arrays
    tidy_trials.loc[30, "first.keys"] = "space"
    assert "row 32" in get_read_error_message(
        table_writer(tidy_trials), response=["first.keys", "second.keys"]
    )


@pytest.mark.parametrize("has_category_column", [True, False])
@pytest.mark.parametrize(
    ("names", "codes"),
    [
        ((0, 1), (0, 1)),
        (("alpha", "beta"), ("Wrong!", "Correct!")),
        ((1, 2), (0, 1)),
        (("f", "j"), (False, True)),
    ],
)
def test_accuracy_as_feedback_raises(
    tidy_trials, table_writer, expected_arrays, names, codes, has_category_column
):
    frame = recode_categories(tidy_trials, OUTCOMES, *names)
    if has_category_column:
        frame["category"] = frame["feedback"]
    frame["feedback"] = [
        codes[is_correct] for is_correct in tidy_trials["feedback"] == tidy_trials["response"]
    ]
    assert apply_error_advice(table_writer(frame), "correct") == expected_arrays
    if has_category_column:
        assert apply_error_advice(table_writer(frame), "feedback") == expected_arrays


@pytest.mark.parametrize("seed", range(20))
def test_binary_categories_beside_accuracy_are_read(seed):
    tidy = build_tidy_trials(1 + seed % 3, 30, seed)
    if seed % 2:  # Categories that no similarity predicts.
        tidy["tilt"], tidy["size"] = np.random.default_rng([seed, 1]).random((2, len(tidy)))
    frame = recode_categories(tidy, OUTCOMES, 0, 1).assign(
        correct=(tidy["feedback"] == tidy["response"]) * 1
    )
    assert read_trial_arrays(frame) == read_trial_arrays(tidy)


def test_correct_with_one_key_timeouts_and_three_categories(tidy_trials):
    tidy_trials.loc[:39, "response"] = "alpha"
    tidy_trials.loc[50, ["response", "feedback"]] = None
    frame = tidy_trials.assign(accuracy=tidy_trials["feedback"] == tidy_trials["response"]).drop(
        columns="feedback"
    )
    assert read_trial_arrays(frame, correct="accuracy") == read_trial_arrays(tidy_trials)
    frame.loc[60, "response"] = "gamma"
    assert "exactly two categories" in get_read_error_message(frame, correct="accuracy")
    assert "neither right nor wrong" in get_read_error_message(
        frame.assign(accuracy="so-so"), correct="accuracy"
    )
    assert "only one" in get_read_error_message(frame, correct="accuracy", feedback="category")


@pytest.mark.parametrize(
    ("names", "code", "keyword"),
    [(("alpha", "beta"), "test", "missing"), ((1, 2), 3, "feedback_if")],
)
def test_label_for_no_feedback_raises(tidy_trials, table_writer, names, code, keyword):
    is_test = tidy_trials["trial"] > 30
    reference = read_trial_arrays(
        tidy_trials.assign(feedback=tidy_trials["feedback"].mask(is_test))
    )
    frame = recode_categories(tidy_trials, OUTCOMES, *names)
    path = table_writer(frame.assign(feedback=frame["feedback"].mask(is_test, code)))
    assert apply_error_advice(path, keyword) == reference
    assert apply_error_advice(path, "categories")[0][0] == 3
    assert len(read_trial_dataset(path, FEATURES, {}, is_design=True).participants) == 3


def test_unchosen_category_of_one_participant_is_read(tidy_trials):
    frame = tidy_trials[:40].assign(
        feedback=tidy_trials["feedback"].mask(tidy_trials["trial"] > 30, "gamma")
    )
    assert read_trial_arrays(frame)[0][0] == 3
    assert "nobody ever chose" in get_read_error_message(frame.replace("gamma", "none"))


@pytest.mark.parametrize("is_interleaved", [False, True])
def test_practice_categories_raise(tidy_trials, table_writer, expected_arrays, is_interleaved):
    practice = recode_categories(build_tidy_trials(3, 40, seed=1), OUTCOMES, "cat", "dog")
    practice = practice if is_interleaved else practice[practice["trial"] <= 8]
    frame = pd.concat([practice.assign(part="practice"), tidy_trials.assign(part="main")])
    if is_interleaved:
        frame = frame.sort_index(kind="stable")
    path = table_writer(frame.drop(columns="trial"))
    assert apply_error_advice(path, "include") == expected_arrays
    assert apply_error_advice(path, "categories")[0][0] == 4


def test_category_named_like_blank_raises(tidy_trials, table_writer, expected_arrays):
    path = table_writer(recode_categories(tidy_trials, OUTCOMES, "EU", "NA"))
    assert apply_error_advice(path, "categories") == expected_arrays
    assert "only the category 'EU'" in get_read_error_message(pd.read_csv(path))


@pytest.mark.parametrize(
    ("names", "code", "keyword"),
    [
        (("alpha", "beta"), "None", "missing"),
        (("alpha", "beta"), "undefined", "missing"),
        ((1, 2), 0, "feedback_if"),
        ((0, 1), -1, "feedback_if"),
    ],
)
@pytest.mark.parametrize("layout", ["tests and timeouts", "timeouts", "feedback of timeouts"])
def test_no_value_code_raises(tidy_trials, table_writer, names, code, keyword, layout):
    is_timeout = tidy_trials.index % 17 == 4
    has_no_feedback = tidy_trials["trial"] > 30 if layout == "tests and timeouts" else is_timeout
    frame = recode_categories(tidy_trials, OUTCOMES, *names).astype(object)
    frame.loc[is_timeout, "response"] = None
    frame.loc[has_no_feedback, "feedback"] = None
    reference = read_trial_arrays(table_writer(frame))
    frame = frame.fillna({"feedback": code} if layout == "feedback of timeouts" else code)
    assert apply_error_advice(table_writer(frame), keyword) == reference
    assert apply_error_advice(table_writer(frame), keyword, timeout_codes=[code]) == reference
    assert apply_error_advice(table_writer(frame), "categories")[0][0] == 3


@pytest.mark.parametrize("names", [(0, 1), (0, 1, 2), (-1, 0, 1), ("none", "mild", "severe")])
@pytest.mark.parametrize("error_rate", [0, 0.2, 1])
def test_chosen_category_named_like_code_is_read(tidy_trials, table_writer, names, error_rate):
    rng = np.random.default_rng(1)
    tidy_trials["feedback"] = np.array(names)[(tidy_trials["size"] - 1) * len(names) // 8]
    is_guess = rng.random(len(tidy_trials)) < error_rate
    tidy_trials["response"] = np.where(
        is_guess, rng.choice(names, len(tidy_trials)), tidy_trials["feedback"]
    )
    assert read_trial_arrays(table_writer(tidy_trials))[0][0] == len(names)


def test_rare_unchosen_label_raises(tidy_trials):
    tidy_trials.loc[[3, 50], "feedback"] = "btea"
    assert "only 2 rows have the category 'btea'" in (
        message := get_read_error_message(tidy_trials)
    )
    assert "did you mean 'beta'" in message
    tidy_trials = tidy_trials.replace("btea", "oops")
    assert apply_error_advice(tidy_trials, "missing") == read_trial_arrays(
        tidy_trials.replace({"oops": None})
    )


@pytest.mark.parametrize(
    ("names", "keys", "keywords"),
    [
        ((1, 2), (2, 1), {}),
        ((1.0, 2.0), (2, 1), {}),
        ((1.0, 2.0), (0, 1), {}),
        ((0, 1), (1, 2), {}),
        ((False, True), (0, 1), {}),
        (("alpha", "beta"), ("f", "j"), {"response_map": {"f": "beta", "j": "alpha"}}),
        (("alpha", "beta"), ("f", "j"), {"response_map": {"f": "alpha"}}),
        (("f", "j"), ("['f']", "['j']"), {"response_map": {"f": "alpha", "j": "beta"}}),
    ],
)
def test_recoded_responses_get_response_map_first(
    tidy_trials, table_writer, expected_arrays, names, keys, keywords
):
    path = table_writer(
        recode_categories(recode_categories(tidy_trials, ["feedback"], *names), ["response"], *keys)
    )
    assert list_advised_keywords(path, **keywords)[0] == "response_map"
    assert apply_error_advice(path, "response_map", **keywords) == expected_arrays


def test_reversed_codes_in_short_sessions_raise():
    frame = recode_categories(build_tidy_trials(8, 9, seed=1), ["response"], "beta", "alpha")
    assert "far below chance" in get_read_error_message(frame)


def test_feedback_for_one_category_needs_categories(tidy_trials):
    tidy_trials["feedback"] = tidy_trials["feedback"].where(tidy_trials["feedback"] == "alpha")
    assert list_advised_keywords(tidy_trials) == ["categories"]
    assert apply_error_advice(tidy_trials, "categories") == read_trial_arrays(
        tidy_trials, categories=["alpha", "beta"]
    )


def test_suggested_timeout_codes_include_current_codes(tidy_trials):
    tidy_trials.loc[[3, 50], "response"] = None
    reference = read_trial_arrays(tidy_trials)
    tidy_trials.loc[[3, 50], "response"] = ["late", "None"]
    assert apply_error_advice(tidy_trials, "timeout_codes", timeout_codes="late") == reference
