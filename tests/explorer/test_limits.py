"""The explorer's input validation and size budgets."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim.explorer import frames, views

SMALL_SPEC_TABLES = {"lesions": {"gate-lapses": [1]}, "trials": {"steps": 2}}


@settings(derandomize=True, max_examples=30, deadline=None)
@given(last_epoch=st.integers(1, 10**5), max_count=st.integers(2, frames.MAX_AGES))
def test_selected_epochs_increase_from_first_to_last(last_epoch, max_count):
    epochs = frames.select_test_epochs(last_epoch, max_count)
    assert (epochs[0], epochs[-1]) == (1, last_epoch)
    assert len(epochs) <= max_count
    assert (np.diff(epochs) > 0).all()


@pytest.mark.parametrize(
    ("last_epoch", "max_count", "expected"), [(81, 3, [1, 11, 81]), (2, 8, [1, 2]), (50, 1, [50])]
)
def test_selected_epochs_have_cubic_spacing(last_epoch, max_count, expected):
    assert frames.select_test_epochs(last_epoch, max_count) == expected


def test_plan_uses_requested_ages_and_map_view_for_two_inputs():
    plan = frames.build_page_plan("xor", 0, 3, {"lesions": {"gate-lapses": [0.5, 1]}})
    assert (len(plan.ages), len(plan.conditions), plan.case.trials.count) == (3, 3, 128)
    assert views.build_example_view(plan).kind == "map"


@pytest.mark.parametrize(
    ("task", "keywords", "message"),
    [
        ("xorr", {}, "unknown task 'xorr'"),
        ("xor", {"ages": 0}, "ages"),
        ("xor", {"lesions": {}}, "at least one lesion"),
        ("xor", {"lesions": ["gate-lapses"]}, "lesions must be a dict"),
        (
            "xor",
            {"lesions": {"gate-lapses": np.linspace(0, 1, 999)}},
            "frames, above the limit of 2,000",
        ),
        ("xor", {"generator": {"beta": [1, 2]}}, "one value"),
        (([[1], [2], [4]], [0.5, 1.5, 2.0], True), {}, "a page needs categories"),
        ((np.arange(93)[:, None], np.arange(93) // 3, False), {}, "31 categories"),
    ],
)
def test_invalid_input_raises_and_writes_nothing(tmp_path, task, keywords, message):
    if isinstance(task, tuple):
        task = cogsim.Task.from_arrays(task[0], task[1], real=task[2])
    with pytest.raises(cogsim.CogsimError, match=message):
        cogsim.explore(task, tmp_path / "page.html", **keywords)
    assert list(tmp_path.iterdir()) == []


def test_compute_budget_reduces_trials_before_ages(monkeypatch):
    def compute_trial_and_age_counts(trials_by_ages):
        # Two conditions, two categories, three states of a trial and two inputs.
        monkeypatch.setattr(frames, "COMPUTE_BUDGET", trials_by_ages * 2 * 2 * 3 * 2)
        plan = frames.build_page_plan("xor", 0, None, SMALL_SPEC_TABLES)
        return plan.case.trials.count, len(plan.ages)

    assert [compute_trial_and_age_counts(budget) for budget in (9999, 8 * 40, 5 * 16, 1)] == [
        (128, 8),
        (40, 8),
        (16, 5),
        (16, 4),
    ]


def build_plan_with_task(task, panel_count):
    """Return a plan with `panel_count` example sets for `task`, without training on it."""
    plan = frames.build_page_plan("xor", 0, 1, SMALL_SPEC_TABLES)
    return replace(
        plan,
        case=replace(plan.case, task=task),
        exam=replace(plan.exam, task=task),
        conditions=plan.conditions[:1] * (panel_count // len(task.categories)),
    )


def test_large_table_fits_budget_and_lists_best_features_first():
    inputs, answers = np.random.default_rng(0).normal(size=(3000, 12)), np.arange(3000) % 2
    inputs[:, [4, 9]] += 3 * answers[:, None]
    view = views.build_example_view(
        build_plan_with_task(cogsim.Task.from_arrays(inputs, answers), panel_count=10_000)
    )
    static_data = view.serialize_static_data()
    assert [axis["name"] for axis in static_data["axes"][:2]] == ["x5", "x10"]
    assert (
        0.9
        < view.displayed_count * len(static_data["axes"]) * 10_000 / views.COORDINATE_BUDGET
        <= 1
    )
    assert (
        sum(map(len, static_data["items"]))
        == views.MAX_TRAINING_ITEMS * views.MAX_FEATURES * 2 * 4 / 3
    )


def test_image_budget_reduces_count_before_size():
    images = np.random.default_rng(0).integers(0, 256, (4, 20, 40), np.uint8)
    task = cogsim.Task.from_images(images, list("abab"))
    gallery_views = [
        views.build_example_view(build_plan_with_task(task, panel_count))
        for panel_count in (100, 1250, 10_000)
    ]
    assert [(view.displayed_count, view.displayed_size) for view in gallery_views] == [
        (12, (40, 20)),
        (8, (40, 20)),
        (4, (20, 10)),
    ]
