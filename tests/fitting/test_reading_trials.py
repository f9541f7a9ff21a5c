"""A table of trials becomes each participant's arrays, and bad input names its row."""

import numpy as np
import pandas as pd
import pytest

from cogsim import CogsimError
from cogsim.fitting import read_trials, storage
from cogsim.tables import TableWarning

TABLE = """participant,size,grey,feedback,response,asked
b,2,7,alpha,,
a,3,1,beta,alpha,
b,5,5,,beta,
a,8,0,,,beta
a,2,0,,,beta
b,4,4,beta,,
a,3,3,alpha,,
"""


@pytest.fixture
def trial_reader(tmp_path):
    def read_csv_text(text=TABLE, **keywords):
        (tmp_path / "trials.csv").write_text(text)
        return read_trials(tmp_path / "trials.csv", ["size", "grey"], **keywords)

    return read_csv_text


def test_rows_are_grouped_by_participant_in_order(trial_reader):
    b, a = trial_reader()
    assert (b.participant, a.participant, a.categories) == ("b", "a", ("alpha", "beta"))
    assert a.stimuli.tolist() == [[3, 1], [8, 0], [2, 0], [3, 3]]
    assert [a.feedback.tolist(), a.response.tolist()] == [[1, -1, -1, 0], [0, -1, -1, -1]]
    assert a.asked.tolist() == [-1, 1, 1, -1]
    assert a.grid.shape == (7 * 8, 2)
    assert np.array_equal(a.grid[a.cells], a.stimuli)


@pytest.mark.parametrize("variant", ["frame", "NA", "semicolons", "workbook", "stored"])
def test_all_table_formats_give_identical_trials(trial_reader, tmp_path, variant):
    expected = storage.serialize_trials(trial_reader())
    frame = pd.read_csv(tmp_path / "trials.csv")
    if variant == "frame":
        participants = read_trials(frame, ["size", "grey"])
    elif variant == "workbook":
        frame.to_excel(tmp_path / "trials.xlsx", index=False)
        participants = read_trials(tmp_path / "trials.xlsx", ["size", "grey"])
    elif variant == "stored":
        (tmp_path / "copy").write_bytes(expected)
        participants = storage.read_stored_trials(tmp_path / "copy")
    else:
        options = {"na_rep": "NA"} if variant == "NA" else {"sep": ";"}
        participants = trial_reader(frame.to_csv(index=False, **options))
    assert storage.serialize_trials(participants) == expected


def test_integer_categories_match_float_column_with_blanks():
    frame = pd.DataFrame({"x": [0.5, 1, 2], "feedback": [0, 1, None], "response": [1, 1, 0]})
    [trials] = read_trials(frame, "x", participant=None)
    assert trials.categories == (0, 1)
    assert (trials.feedback.tolist(), trials.response.tolist()) == ([0, 1, -1], [1, 1, 0])
    assert trials.grid is None


def test_declarations_set_grid_and_categories(trial_reader):
    keywords = {"ranges": {"size": (0, 10)}, "steps": {"grey": 0.5}}
    trials, _ = trial_reader(
        TABLE.replace("5,,beta,", "5,,c,"), categories=["c", "beta", "alpha"], **keywords
    )
    assert len(trials.grid) == 11 * 15
    assert (trials.feedback[0], trials.response[1]) == (2, 0)


@pytest.mark.parametrize(
    ("old", "new", "keywords", "message"),
    [
        ("5,5,,beta,", "5,5,,gamma,", {}, "row 4, column 'response': unknown category 'gamma'"),
        ("8,0,,,beta", "8,0,,alpha,beta", {}, "row 5: is of two kinds"),
        ("8,0,,,beta", "8,0,alpha,,beta", {}, "row 5: is of two kinds"),
        ("", "", {"ranges": {"size": (0, 7)}}, "row 5, column 'size': 8 is outside"),
        ("b,5,5", "a,5,5", {}, "row 2: participant 'b' has no response and no example"),
        ("b,5,5", ",5,5", {}, "row 4, column 'participant': names no participant"),
        ("b,5,5", "b,,5", {}, "row 4, column 'size': the value is missing"),
        ("a,2,0", "a,8,0", {"repeats": False}, "row 6: participant 'a' has made this example"),
        ("a,2,0", "a,2.5,0", {"repeats": False}, "only if the features form a grid"),
        ("a,2,0", "a,2000,2000", {}, "the grid of examples is too large"),
        ("", "", {"feedback": "feedbak"}, "did you mean 'feedback'"),
        ("", "", {"response": "size"}, "column 'size': is given two roles"),
        ("response,asked", "answer,made", {}, "nothing to fit"),
    ],
)
def test_invalid_input_error_names_location_and_cause(trial_reader, old, new, keywords, message):
    with pytest.raises(CogsimError, match=message):
        trial_reader(TABLE.replace(old, new), **keywords)


def test_choices_without_feedback_need_declared_categories():
    frame = pd.DataFrame({"x": [0, 1], "category": ["a", "b"], "response": ["a", "b"]})
    with pytest.raises(CogsimError, match=r'no trial has feedback.*feedback="category"'):
        read_trials(frame, "x", participant=None)
    [trials] = read_trials(frame, "x", participant=None, categories=["a", "b"])
    assert trials.feedback.tolist() == [-1, -1]


@pytest.mark.parametrize(("typo", "suggestion"), [("Bb", "B"), ("a", "A")])
def test_single_row_category_must_be_declared(trial_reader, typo, suggestion):
    text = "participant,size,grey,feedback,response\n" + "p,1,2,A,A\np,2,1,B,B\n" * 10
    text += f"p,1,1,{typo},A\n"
    with pytest.raises(
        CogsimError, match=f"row 22, column 'feedback'.*mean '{suggestion}'.*`categories`"
    ):
        trial_reader(text)
    assert trial_reader(text, categories=["A", "B", typo])[0].feedback[-1] == 2


def test_examples_without_feedback_warn(trial_reader):
    with pytest.warns(TableWarning, match="no trial has feedback"):
        trial_reader(
            "participant,size,grey,label,response,asked\np,1,2,A,A,\np,2,1,,,A\np,2,2,,,B\n"
        )


def test_non_numeric_error_suggests_only_supported_remedies(trial_reader):
    with pytest.raises(CogsimError, match="'five' is not a number") as caught:
        trial_reader(TABLE.replace("b,5,5", "b,five,5"))
    assert "`ignore`" not in str(caught.value)
