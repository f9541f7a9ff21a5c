"""Raw exports of jsPsych and PsychoPy give the fit of the tidy table."""

import csv
import json

import pandas as pd
import pytest

import cogsim
from tests.tables.trials.experiments import FEATURES, build_tidy_trials

KEYS = {"alpha": "f", "beta": "j"}
SCORES = ["n_trials", "log_likelihood", "held_out_log_likelihood", "chance_log_likelihood"]
OPTIONS = ["--features", "size,tilt", "--models", "exemplar", "--folds", 2, "--jobs", 1]


@pytest.fixture(scope="module")
def tidy_trials():
    frame = build_tidy_trials(2, 30)
    frame.loc[[4, 41], "response"] = None
    return frame


@pytest.fixture(scope="module")
def expected_fits(tidy_trials, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tidy")
    results = cogsim.fit(
        tidy_trials, FEATURES, ["exemplar"], directory, folds=2, jobs=1, report=False
    )
    return results.table("fits")[SCORES]


def build_jspsych_records(rows):
    """Return what jsPsych 8 records for one participant: a record for each screen."""
    records = [
        {"success": True, "timeout": False, "failed_images": [], "trial_type": "preload"},
        {"rt": 2100, "stimulus": '<p class="a">Welcome,\nfriend</p>', "response": " "},
    ]
    for row in rows.itertuples():
        key = KEYS.get(row.response)
        records += [
            {"rt": None, "stimulus": "+", "response": None, "task": "fixation"},
            {
                "rt": key and 512.5,
                "stimulus": f"img/s{row.size}{row.tilt}.png",
                "response": key,
                "task": "choice",
                "category": row.feedback,
                "correct": row.response == row.feedback,
                "trial_type": "image-keyboard-response",
            },
            {"rt": None, "stimulus": f"<p>It was {row.feedback}.</p>", "response": None},
        ]
    records.append({"rt": 9000, "response": {"age": "31"}, "trial_type": "survey-text"})
    common = {"trial_type": "html-keyboard-response", "plugin_version": "2.1.0"}
    return [
        common | record | {"trial_index": index, "time_elapsed": 700 * index}
        for index, record in enumerate(records)
    ]


def write_jspsych_csv(records, path):
    """Write `records` as jsPsych's `csv()` does: all quoted, with objects and null as JSON."""
    names = list(dict.fromkeys(name for record in records for name in record))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, names, quoting=csv.QUOTE_ALL)
        writer.writeheader()
        for record in records:
            writer.writerow(
                {k: v if isinstance(v, str) else json.dumps(v) for k, v in record.items()}
            )


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_jspsych_export(tidy_trials, expected_fits, command, tmp_path, suffix):
    (tmp_path / "data").mkdir()
    for name, rows in tidy_trials.groupby("participant"):
        records, path = build_jspsych_records(rows), tmp_path / "data" / f"{name}.{suffix}"
        write_jspsych_csv(records, path) if suffix == "csv" else path.write_text(
            json.dumps(records)
        )
    stimuli = tidy_trials[FEATURES].drop_duplicates()
    stimuli["stimulus"] = [f"s{size}{tilt}.png" for size, tilt in stimuli.to_numpy()]
    stimuli.to_csv("stimuli.csv", index=False)

    reading = ["--stimuli", "stimuli.csv", "--feedback", "category"]
    reading += ["--response-map", "f=alpha,j=beta", "--no-report"]
    code, _, errors = command("fit", "data", *OPTIONS, *reading)
    assert code == 0 and "60 trials of 2 participants" in errors
    results = cogsim.read("results/fit-data")
    pd.testing.assert_frame_equal(results.table("fits")[SCORES], expected_fits)
    first = results.table("predictions").iloc[0]
    assert (first["source_file"], first["trial_index"], first["rt"]) == (f"p1.{suffix}", 3, 512.5)
    assert (first["source_task"], first["source_response"]) == ("choice", KEYS[first["response"]])


def write_psychopy_csv(name, rows, directory):
    """Write PsychoPy's wide format: sparse rows, loop counters, and a comma that ends each line."""
    constants = {"participant": name, "session": "001", "date": "2027-01-04_10h15.33.120"}
    constants |= {"expName": "categories", "psychopyVersion": "2025.1.1", "frameRate": 59.95}
    records = [{"welcome_key.keys": "space", "welcome_key.rt": 3.25}]
    for index, row in enumerate(rows.itertuples()):
        loop, position = ("first", index) if index < 15 else ("second", index - 15)
        key = KEYS.get(row.response)
        records.append(
            {"size": row.size, "tilt": row.tilt, "corrAns": KEYS[row.feedback]}
            | {f"{loop}_loop.thisRepN": 0, f"{loop}_loop.thisTrialN": position}
            | {f"{loop}_loop.thisN": position, f"{loop}_key.keys": str(key)}
            | {f"{loop}_key.corr": int(row.response == row.feedback)}
            | {f"{loop}_key.rt": key and 0.61, "thisRow.t": 4.5 + 2 * index, "notes": ""}
        )
    records.append({"goodbye.started": 70.1})
    names = list(
        dict.fromkeys(key for record in [*records[1:], records[0], constants] for key in record)
    )
    stem = directory / f"{name}_categories_2027-01-04_10h15.33.120"
    with open(f"{stem}.csv", "w", newline="", encoding="utf-8-sig") as file:  # noqa: PTH123
        writer = csv.DictWriter(file, [*names, ""], lineterminator="\n")
        writer.writeheader()
        writer.writerows(record | constants for record in records)
    stem.with_suffix(".log").write_text("1.2 \tEXP \tCreated window\n")
    stem.with_suffix(".psydat").write_bytes(b"\x80\x04")


def test_psychopy_directory(tidy_trials, expected_fits, command, tmp_path):
    (tmp_path / "data").mkdir()
    for name, rows in tidy_trials.groupby("participant"):
        write_psychopy_csv(name, rows, tmp_path / "data")
    reading = ["--response", "first_key.keys,second_key.keys", "--feedback", "corrAns"]
    reading += ["--timeout-codes", "None", "--no-report"]
    code, _, errors = command("fit", "data", *OPTIONS, *reading)
    assert code == 0 and "not scored: 2." in errors
    results = cogsim.read("results/fit-data")
    pd.testing.assert_frame_equal(results.table("fits")[SCORES], expected_fits)
    assert set(results.table("predictions")["session"]) == {"001"}
