"""Identifier columns cause a warning or an error, and features are retained."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from cogsim import CogsimError, Task, grow
from cogsim.cross_validation.folds import build_stratified_folds
from cogsim.tables import TableWarning
from oracles.shepard import SHEPARD_CATEGORIES, build_shepard_table

pytestmark = pytest.mark.filterwarnings("error")

ROWS = np.arange(60)
SHUFFLED = np.random.default_rng(1).permutation(ROWS)


def build_stimulus_table(**columns):
    size = np.random.default_rng(0).normal(size=60)
    return pd.DataFrame({**columns, "size": size, "kind": list("abc") * 20})


def read_input_names(table, label="kind", **options):
    return Task.from_table(table, label, **options).space.names


@pytest.mark.parametrize(
    "column",
    [
        {"ID": ROWS},
        {"stimulusId": ROWS * 7},
        {"participant": ROWS % 4},
        {"subject": np.repeat([3, 8, 9], [25, 15, 20])},
        {"ppt": [f"{i // 5}b" if i > 40 else str(i // 5) for i in ROWS]},
        {"Trial no.": ROWS % 25},
        {"picture": [f"{i}.png" for i in ROWS]},
        {"picture": [f"bird{i % 12}.png" for i in ROWS]},
        {"animal": [f"beast{max(i, 1)}" for i in ROWS]},
        {"kind_number": ROWS % 3},
        {"Target": ROWS % 3},
    ],
)
def test_identifiers_are_excluded_with_warning(column):
    with pytest.warns(TableWarning, match="left out"):
        assert read_input_names(build_stimulus_table(**column)) == ("size",)


@pytest.mark.parametrize(
    "cells",
    [
        ROWS,
        SHUFFLED * 3 // 2,
        ROWS + np.where(ROWS < 30, 1001, 2001),
        ROWS // 6,
        ROWS % 10,
        [f"S{i // 6}" for i in ROWS],
        list("xyz") * 20,
    ],
)
def test_ambiguous_column_error_gives_both_remedies(cells):
    table = build_stimulus_table(v=cells)
    with pytest.raises(CogsimError, match=r"'v', which .*--ignore v\).*`columns`"):
        read_input_names(table)
    assert read_input_names(table, ignore="v") == ("size",)
    assert read_input_names(table, columns=["v", "size"]) == ("v", "size")


def test_participant_numbers_beside_ratings_are_ambiguous():
    ratings = pd.DataFrame(np.random.default_rng(0).integers(5, size=(60, 2)), columns=["a", "b"])
    with pytest.raises(CogsimError, match="'who', which marks 10 groups"):
        read_input_names(ratings.assign(who=ROWS // 6, kind=ROWS % 2))


def test_one_error_names_every_ambiguous_column():
    table = build_stimulus_table(
        X=SHUFFLED, talker=ROWS // 6, glyph=list("xyz") * 20, at=["9:30", "9:45"] * 30
    )
    with pytest.raises(CogsimError, match=r"(?s)'at'.*--ignore X,talker,glyph"):
        read_input_names(table)


@pytest.mark.parametrize("name", ["PID", "item", "subject", "id", "class"])
def test_name_alone_does_not_exclude_column(name):
    ratings = np.random.default_rng(2).integers(7, size=60)
    for cells in ratings, ROWS / 7, ["cup", "mug", "jar", "pot"] * 15:
        assert read_input_names(build_stimulus_table(**{name: cells})) == (name, "size")


@pytest.mark.parametrize(
    "cells",
    [
        np.sort(np.random.default_rng(3).choice(2000, 60, replace=False)),
        np.sort(np.random.default_rng(3).binomial(30, 0.5, 60)),
        ROWS * 5,
        ROWS // 6 * 10,
        ROWS + 1950,
    ],
)
def test_sorted_measurement_is_feature(cells):
    assert read_input_names(build_stimulus_table(v=cells)) == ("v", "size")


def test_only_column_is_feature():
    assert read_input_names(pd.DataFrame({"dots": ROWS, "kind": ROWS > 30})) == ("dots",)


@pytest.mark.parametrize("kind", SHEPARD_CATEGORIES)
def test_shepards_types_keep_their_features(kind):
    assert len(read_input_names(pd.concat([build_shepard_table(kind)] * 3), "category")) == 3
    with pytest.warns(TableWarning, match="left out 'stimulus'"):
        assert (
            len(
                read_input_names(build_shepard_table(kind).assign(stimulus=range(1, 9)), "category")
            )
            == 3
        )


def test_sorted_factorial_design_keeps_its_factors():
    design = pd.DataFrame(product(range(10), range(9), "xyz"), columns=["width", "tilt", "hue"])
    for kind in design.tilt > 4, design.width > design.tilt, design.hue.str.upper():
        assert read_input_names(design.assign(kind=kind)) == ("width", "tilt", "hue")


def test_feature_that_defines_two_categories_is_retained_with_warning():
    table = build_stimulus_table(red=ROWS % 2).assign(kind=list("ab") * 30)
    with pytest.warns(TableWarning, match="'red' alone tells the two categories apart"):
        assert read_input_names(table) == ("red", "size")


def test_names_of_repeated_stimuli_are_excluded():
    repeated_table = pd.concat([build_stimulus_table(word=[f"w{i}" for i in ROWS])] * 2)
    with pytest.warns(TableWarning, match="left out 'word'"):
        assert read_input_names(repeated_table) == ("size",)
    for size in np.arange(120) / 7, [0.5, 1.5] * 60:
        assert read_input_names(repeated_table.assign(size=size)) == ("word", "size")


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_public_tables_keep_every_column(name):
    table = getattr(datasets, f"load_{name}")(as_frame=True).frame
    assert read_input_names(table, "target") == tuple(table.columns[:-1])


@pytest.mark.parametrize("options", [{}, {"ignore": "subject"}, {"columns": ["height", "rt"]}])
def test_folds_hold_out_participants_with_identifying_features(options):
    rng, participant_indices = np.random.default_rng(0), np.arange(24).repeat(8)
    table = pd.DataFrame(
        {
            "subject": participant_indices + 1,
            "height": rng.normal(170, 9, 24).round(1)[participant_indices],
            "rt": rng.normal(600, 80, len(participant_indices)).round(1),
            "group": np.where(participant_indices % 2, "patient", "control"),
        }
    )
    with pytest.warns(TableWarning) as notices:
        task = Task.from_table(table, "group", **options)
    assert "each 'subject' has one label and its own 'height'" in str(notices[-1].message)
    for fold in build_stratified_folds(task):
        assert not set(participant_indices[fold.train]) & set(participant_indices[fold.test])
    assert not grow(task).solved


def test_timestamp_column_raises_or_warns():
    timestamps = np.random.default_rng(0).uniform(2, 4, 60).cumsum()
    with pytest.raises(CogsimError, match="'elapsed', which rises from each row to the next"):
        read_input_names(build_stimulus_table(elapsed=timestamps))
    with pytest.warns(TableWarning, match="'t0' rises from each row"):
        assert "t0" in read_input_names(
            build_stimulus_table(t0=timestamps).assign(kind=np.repeat(list("abc"), 20))
        )


@pytest.mark.parametrize(("column", "code"), [("kind", -99), ("rating", 9), ("rating", -1)])
def test_likely_missing_code_warns(column, code):
    table = build_stimulus_table(rating=np.random.default_rng(0).integers(1, 6, 60))
    table.loc[[3, 8, 20], column] = str(code) if column == "kind" else code
    with pytest.warns(TableWarning, match=f"'{column}' has {code} in rows .* `missing`"):
        read_input_names(table)
