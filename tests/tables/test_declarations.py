"""Declared ranges, steps and levels."""

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError, Task
from cogsim.experiment.specs.task_axis import build_task_axis

pytestmark = pytest.mark.filterwarnings("error")

TABLE = pd.DataFrame(
    {
        "slider": [0.25, 0.75] * 4,
        "dots": [2, 2, 4, 4, 8, 8, 2, 8],
        "size": ["small", "large", "large", "small"] * 2,
        "kind": list("aaaabbbb"),
    }
)


def read_input_columns(**declarations):
    return Task.from_table(TABLE, "kind", **declarations).space.columns


def test_declared_range_overrides_inferred_discrete_values():
    slider, dots, _ = read_input_columns()
    assert (slider.step, dots.values, dots.precision) == (0.5, (2, 4, 8), 2)
    slider, dots, _ = read_input_columns(ranges={"slider": (0, 1), "Dots": [1, 12]})
    assert (slider.low, slider.high, slider.is_discrete, slider.precision) == (0, 1, False, 0)
    assert (dots.low, dots.high, dots.whole, dots.values, dots.precision) == (1, 12, True, (), 0)


def test_declared_range_preserves_measurement_precision():
    x = np.random.default_rng(0).uniform(1, 9, (60, 1)).round(1)
    task = Task.from_arrays(x, x[:, 0] > 5, ranges={"x1": (0, 10)})
    assert task.space.columns[0].precision == 0.1


def test_examples_respect_declared_step():
    task = Task.from_table(TABLE, "kind", ranges={"slider": (0, 1)}, steps={"slider": 0.05})
    slider = cogsim.generate(cogsim.grow(task).network, "a", 200).x[:, 0]
    assert slider == pytest.approx(np.rint(slider * 20) / 20) and len(set(slider)) > 2
    assert read_input_columns(steps={"dots": 2})[1].values == ()


def test_declared_levels_keep_order_and_need_not_occur():
    levels = {"size": ["small", "medium", "large"], "dots": np.array([8, 4, 2]), "kind": ["b", "a"]}
    task = Task.from_table(TABLE, "kind", levels=levels)
    assert [column.levels for column in task.space.columns] == [
        (),
        (8, 4, 2),
        ("small", "medium", "large"),
    ]
    assert task.space.to_frame(task.inputs).to_dict() == TABLE.drop(columns="kind").to_dict()
    assert task.categories == ("b", "a") and task.labels.tolist() == TABLE.kind.tolist()


@pytest.mark.parametrize(
    ("declarations", "message"),
    [
        ({"ranges": {"dots": (0, 5)}}, "row 4, column 'dots': 8 is outside .* like 2 more"),
        ({"steps": {"dots": 4}}, "row 2, column 'dots': 4 is not a whole number of declared"),
        ({"steps": {"dots": 2}, "ranges": {"dots": (0, 9)}}, "the top of the range, 9"),
        ({"levels": {"size": ["small", "big"]}}, "row 1, column 'size': unknown level 'large'"),
        ({"ranges": {"size": (0, 1)}}, "must be numbers, not 'small'"),
        ({"ranges": {"dots": (5, 0)}}, "'dots' needs .*low < high"),
        ({"ranges": (0, 1)}, "for each column's name"),
        ({"ranges": {"kind": (0, 1)}}, "is the label"),
        ({"steps": {"dots": 0}}, "needs a positive number"),
        ({"steps": {"dot": 1}}, "did you mean 'dots'"),
        ({"levels": {"size": "small"}}, "needs a list of different names"),
        ({"steps": {"dots": 1}, "categorical": "dots"}, "cannot have a range or a step"),
    ],
)
def test_violated_or_invalid_declaration_raises(declarations, message):
    with pytest.raises(CogsimError, match=message):
        read_input_columns(**declarations)


def test_spec_sweeps_only_lists_of_declarations(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    entry = {
        "table": "t.csv",
        "label": "kind",
        "missing": [-99, "skipped"],
        "ranges": {"slider": [0, 1]},
        "levels": {"size": ["small", "large"]},
    }
    [choice] = build_task_axis([entry], tmp_path.joinpath).choices
    slider, _, size = choice.value[1].space.columns
    assert (slider.high, size.levels) == (1, ("small", "large"))
    swept = build_task_axis(
        [entry | {"steps": [{"slider": 0.25}, {"slider": 0.05}]}], tmp_path.joinpath
    )
    assert [choice.value[1].space.columns[0].step for choice in swept.choices] == [0.25, 0.05]
