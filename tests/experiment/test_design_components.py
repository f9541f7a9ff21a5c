"""Unit tests of the functions from which a design is built."""

from pathlib import Path

import numpy as np

from cogsim import Mala, Task
from cogsim.experiment.case import Case
from cogsim.experiment.group import Group, UniformRange
from cogsim.experiment.longitudinal import LongitudinalSettings
from cogsim.experiment.registry import list_spec_studies
from cogsim.experiment.specs.groups import select_control_group
from cogsim.experiment.specs.images import load_image_tasks
from cogsim.experiment.specs.notes import build_table_notes
from cogsim.experiment.specs.regimes import select_training_regimes
from cogsim.experiment.specs.spec import Spec, read_spec_request
from cogsim.experiment.specs.task_axis import build_task_axis
from cogsim.runtime.processes import resolve_job_count
from cogsim.store.names import format_group_parameter_column
from cogsim.store.tasks import format_task_file_name


def test_integer_range_includes_upper_bound():
    value = UniformRange(4, 4).sample(np.random.default_rng(1))
    assert type(value) is int and value == 4


def test_replace_ranges_substitutes_selected_value():
    group = Group("patients", lesions={"gate-lapses": UniformRange(0.2, 0.6)})
    upper_bound_group = group.replace_ranges(lambda table, key, value_range: value_range.high)
    assert upper_bound_group.lesions == {"gate-lapses": 0.6}


def test_control_group_name_is_case_insensitive():
    assert select_control_group([Group("old"), Group("Controls")]) == "Controls"


def test_longitudinal_epochs_are_sorted():
    assert LongitudinalSettings(epochs=[20, 10]).epochs == (10, 20)


def test_builtin_spec_is_read_by_name_with_overrides():
    assert list_spec_studies()["dissociation"].spec.name == "dissociation.toml"
    assert read_spec_request("dissociation", subjects=3).values["subjects"] == 3


def test_task_axis_has_one_choice_per_task():
    assert [choice.value[0] for choice in build_task_axis(["xor"], Path).choices] == ["xor"]


def test_large_images_reduce_default_trial_count():
    task = Task.from_images(np.eye(2, 32 * 64).reshape(2, 32, 64), ["a", "b"])
    assert load_image_tasks(Spec(tasks=[task]), Path()).trials == {"count": 64}


def test_exhaustive_table_has_full_lookup_coverage():
    task = Task.from_arrays([[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "odd", "odd", "same"])
    case = Case(task=task, task_name="pairs", subject=1, generator=Mala())
    assert build_table_notes([case])["pairs"]["judge"]["listed"]["share"] == 1.0


def test_empty_case_list_has_no_training_regimes():
    assert select_training_regimes([]) == {}


def test_explicit_job_count_is_unchanged():
    assert resolve_job_count(3) == 3


def test_stored_column_and_file_names_are_stable():
    assert format_group_parameter_column("lesions", "gate-lapses") == "severity_gate_lapses"
    assert format_group_parameter_column("generator", "beta") == "generator_beta"
    assert format_task_file_name(0) == "task-1.npy"
