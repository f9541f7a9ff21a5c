"""Files, directories, JSON and a table of stimuli give the trials of one tidy table."""

import gzip
import json

import pandas as pd
import pytest

from cogsim.fitting import read_trials
from cogsim.tables import files
from tests.tables.trials.experiments import (
    FEATURES,
    apply_error_advice,
    get_read_error_message,
    read_trial_arrays,
    split_into_sections,
)


@pytest.fixture
def trial_directory(tidy_trials, table_writer, tmp_path):
    """A file for each participant, with no participant column."""
    for name, rows in tidy_trials.groupby("participant"):
        table_writer(rows.drop(columns="participant"), f"{name}.csv")
    return tmp_path


def test_one_participant_per_file(trial_directory, expected_arrays):
    (trial_directory / "README.txt").write_text("Collected in spring.")
    (trial_directory / "._p1.csv").write_bytes(b"\0\5\26\7")
    (trial_directory / "p3.csv").rename(trial_directory / "p10.csv")
    assert [p.participant for p in read_trials(trial_directory, FEATURES)] == ["p1", "p2", "p10"]
    assert read_trial_arrays(trial_directory) == expected_arrays
    assert read_trial_arrays([trial_directory / "p2.csv", trial_directory / "p1.csv"]) == [
        expected_arrays[1],
        expected_arrays[0],
    ]


def test_files_differ_in_format_column_order_and_case(
    tidy_trials, table_writer, tmp_path, expected_arrays
):
    first, second, third = (rows for _, rows in tidy_trials.groupby("participant"))
    table_writer(first, "a.csv.gz", sep=";")
    second[second.columns[::-1]].rename(columns=str.upper).to_excel(
        tmp_path / "b.xlsx", index=False
    )
    third.assign(note="late").to_json(tmp_path / "c.jsonl", orient="records", lines=True)
    assert read_trial_arrays(tmp_path) == expected_arrays


def test_equal_stems_in_subdirectories_are_distinct_participants(
    tidy_trials, table_writer, tmp_path, expected_arrays
):
    for name, rows in tidy_trials.groupby("participant"):
        (tmp_path / name).mkdir()
        table_writer(rows.drop(columns="participant"), f"{name}/data.csv")
    assert read_trials(tmp_path, FEATURES)[1].participant == "p2/data"
    assert read_trial_arrays(tmp_path) == expected_arrays


def test_error_names_file_and_row(trial_directory):
    path = trial_directory / "p2.csv"
    lines = path.read_text().splitlines()
    lines[4] = "4,big,2,beta,beta"
    path.write_text("\n".join(lines))
    assert "row 5 of p2.csv, column 'size'" in get_read_error_message(trial_directory)


def test_file_without_trials_is_named(trial_directory):
    (trial_directory / "aborted.csv").write_text("date,frameRate\n2027-01-01,60\n")
    assert "aborted.csv" in get_read_error_message(trial_directory)


@pytest.mark.parametrize("has_counter", [True, False])
def test_one_name_in_two_files_raises(
    tidy_trials, table_writer, tmp_path, expected_arrays, has_counter
):
    for name, rows in tidy_trials.drop(columns=[] if has_counter else "trial").groupby(
        "participant"
    ):
        table_writer(rows.assign(participant="anonymous"), f"{name}.csv")
    assert apply_error_advice(tmp_path, "participant") == expected_arrays
    assert len(apply_error_advice(tmp_path, "order")) == 1


def test_sessions_in_separate_files_continue(tidy_trials, table_writer, tmp_path, expected_arrays):
    for session, rows in tidy_trials.groupby(tidy_trials["trial"] > 20):
        table_writer(
            rows.assign(session=int(session), trial=(rows["trial"] - 1) % 20),
            f"day{int(session)}.csv",
        )
    assert read_trial_arrays(tmp_path) == expected_arrays


@pytest.mark.parametrize("layout", ["list", "lines", "list on each line", "collection"])
def test_json_layouts_are_equivalent(tidy_trials, tmp_path, expected_arrays, layout):
    records = tidy_trials.to_dict("records")
    documents = {
        "list": [records],
        "lines": records,
        "list on each line": [records[:40], records[40:]],
        "collection": [{"trials": records}],
    }[layout]
    for name in ("trials.json", "results.txt"):
        (tmp_path / name).write_text("\n".join(map(json.dumps, documents)))
        assert read_trial_arrays(tmp_path / name) == expected_arrays


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.mat", b"MATLAB 5.0 MAT-file\0\xff", "MATLAB"),
        ("t.json", b'[{"size": 1,', "not valid JSON"),
        ("t.json", b"[1, 2]", "expected a record"),
        ("t.json", b"[]", "is empty"),
        ("t.csv.gz", b"size,response\n1,a\n", "cannot read"),
        ("t.csv.gz", gzip.compress(b"size,response\n1,a\n" * 9, mtime=0)[:-12], "cannot read"),
    ],
)
def test_unreadable_file_names_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in (message := get_read_error_message(tmp_path / name)) and name in message


def test_gzip_expansion_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"size,response\n" * 1000))
    assert "too large" in get_read_error_message(tmp_path / "t.csv.gz")


def test_invalid_sources_raise(tmp_path, table_writer, tidy_trials):
    assert "holds no CSV" in get_read_error_message(tmp_path)
    assert "list of files is empty" in get_read_error_message([])
    assert "type int" in get_read_error_message(3)
    assert "listed 2 times" in get_read_error_message([table_writer(tidy_trials)] * 2)


@pytest.mark.parametrize("is_reordered", [False, True])
def test_second_header_raises(tidy_trials, table_writer, tmp_path, expected_arrays, is_reordered):
    columns = tidy_trials.columns[::-1] if is_reordered else tidy_trials.columns
    parts = [
        table_writer(tidy_trials[:40], "a.csv"),
        table_writer(tidy_trials[40:][columns], "b.csv", encoding="utf-8-sig"),
    ]
    (tmp_path / "joined.csv").write_bytes(b"".join(path.read_bytes() for path in parts))
    message = get_read_error_message(tmp_path / "joined.csv")
    assert "row 42: repeats the header" in message and "split the file" in message
    assert ("another order" in message) == is_reordered
    assert read_trial_arrays(parts) == expected_arrays


def split_stimulus_table(tidy, pattern):
    """Return the trials with a name in place of the features, and the table of stimuli."""
    named = tidy.assign(stimulus=[pattern.format(*row) for row in tidy[FEATURES].to_numpy()])
    stimuli = named[["stimulus", *FEATURES]].drop_duplicates()
    return named.drop(columns=FEATURES), stimuli


@pytest.mark.parametrize("pattern", ["s{}{}.png", "shape-{}-{}", "{:04b}{:04b}"])
def test_stimulus_names_need_table_of_features(tidy_trials, table_writer, expected_arrays, pattern):
    trials, stimuli = split_stimulus_table(tidy_trials, pattern)
    path = table_writer(trials)
    assert "`stimuli`" in get_read_error_message(path, ["stimulus"])
    assert read_trial_arrays(path, stimuli=table_writer(stimuli, "stimuli.csv")) == expected_arrays
    [[_, scaled, *_], *_] = apply_error_advice(path, "categorical", ["stimulus"])
    assert len(scaled[0]) == len(stimuli)


def test_bit_strings_without_leading_zeros_raise(tidy_trials):
    trials, _ = split_stimulus_table(tidy_trials, "{:04b}{:04b}")
    assert "digit for each feature" in get_read_error_message(
        trials.astype({"stimulus": int}), ["stimulus"]
    )
    magnitudes = trials.assign(stimulus=10 ** (tidy_trials["size"] % 4))
    assert len(read_trial_arrays(magnitudes, ["stimulus"])) == 3


def test_stimuli_match_without_directory_and_supply_feedback(
    tidy_trials, table_writer, tmp_path, expected_arrays
):
    trials, stimuli = split_stimulus_table(tidy_trials, "s{}{}.png")
    stimuli["category"] = tidy_trials["feedback"]
    table_writer(
        trials.drop(columns="feedback").assign(stimulus="img\\" + trials["stimulus"].str.upper())
    )
    keywords = {"stimuli": table_writer(stimuli, "stimuli.csv"), "feedback": "category"}
    assert read_trial_arrays(tmp_path, **keywords) == expected_arrays


def test_stimulus_table_errors_name_stimulus_row(tidy_trials, table_writer):
    trials, stimuli = split_stimulus_table(tidy_trials, "s{}{}.png")
    path, name = table_writer(trials), stimuli["stimulus"].iloc[0]

    def get_error_for_stimuli(table):
        return get_read_error_message(path, stimuli=table_writer(table, "stimuli.csv"))

    assert f"trials.csv: row 2, column 'stimulus': {name!r} is not in" in get_error_for_stimuli(
        stimuli[1:]
    )
    assert "is also in row 2" in get_error_for_stimuli(pd.concat([stimuli, stimuli[:1]]))
    assert "exactly one column" in get_error_for_stimuli(stimuli.assign(trial=1))
    assert "shares none" in get_error_for_stimuli(stimuli.rename(columns={"stimulus": "image"}))
    mistyped = stimuli.astype({"tilt": object})
    mistyped.iloc[3, 2] = "steep"
    assert "stimuli.csv: row 5, column 'tilt': 'steep'" in get_error_for_stimuli(mistyped)


def test_text_files_with_needed_columns_are_data(trial_directory, expected_arrays, capsys):
    (trial_directory / "p1.csv").rename(trial_directory / "p1.dat")
    (trial_directory / "p2.csv").rename(trial_directory / "p2.txt")
    (trial_directory / "items.txt").write_text("size,tilt\n1,2\n")
    (trial_directory / "raw.dat").write_bytes(b"\0\xff" * 9)
    (trial_directory / "p4.csv").write_bytes(b"\xef\xbb\xbf\n")
    assert read_trial_arrays(trial_directory) == expected_arrays
    summary = capsys.readouterr().err
    assert "needed columns): items.txt, raw.dat." in summary and "(empty): p4.csv." in summary
    with (trial_directory / "p2.txt").open("a") as file:
        file.write("1,2,3,4,5,6,7\n")
    assert "p2.txt: row 42 has 7 cells" in get_read_error_message(trial_directory)


def test_response_column_renamed_in_one_file_raises(trial_directory, expected_arrays):
    path = trial_directory / "p2.csv"
    path.write_text(path.read_text().replace("response", "pressed"))
    assert apply_error_advice(trial_directory, "response") == expected_arrays


def test_qualtrics_header_rows_are_skipped(tidy_trials, table_writer, expected_arrays):
    questions = {name: f"Which {name}?" for name in tidy_trials}
    identifiers = {name: json.dumps({"ImportId": name}) for name in tidy_trials}
    assert (
        read_trial_arrays(
            table_writer(pd.concat([pd.DataFrame([questions, identifiers]), tidy_trials]))
        )
        == expected_arrays
    )


def test_stimuli_match_by_last_directories(tidy_trials, table_writer, expected_arrays):
    trials, stimuli = split_stimulus_table(tidy_trials, "size{}/tilt{}.png")
    trials["stimulus"] = "C:\\images\\" + trials["stimulus"].str.replace("/", "\\")
    assert read_trial_arrays(trials, stimuli=stimuli) == expected_arrays
    trials.loc[0, "stimulus"] = "size9/tilt1.png"
    assert "is not in the stimuli" in get_read_error_message(trials, stimuli=stimuli)


def test_one_name_in_two_files_with_phases_raises(
    tidy_trials, table_writer, tmp_path, expected_arrays
):
    frame = split_into_sections(tidy_trials, "task", ["train", "test"]).drop(columns="trial")
    for name, rows in frame.groupby("participant"):
        table_writer(rows.assign(participant="anonymous"), f"{name}.csv")
    assert apply_error_advice(tmp_path, "participant") == expected_arrays
