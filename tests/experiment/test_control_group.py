"""Selection of the control group, and its persistence in a stored run."""

import pytest

import cogsim
from cogsim import CogsimError, study
from cogsim.experiment.specs import groups
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from cogsim.experiment.specs.template import write_spec_template

SEVERE = {"lesions": {"gate-lapses": 0.9}}
MILD = {"lesions": {"weight-noise": 0.01}}
BETA_RANGE = {"generator": {"beta": {"uniform": [15, 25]}}}


def build_spec(group_tables, **keys):
    spec = {"study": "groups", "tasks": ["xor"], "subjects": 3, "groups": group_tables}
    return spec | {"measures": ["accuracy", "validity"], "trials": {"count": 16}} | keys


@pytest.mark.parametrize(
    ("group_tables", "keys", "expected"),
    [
        ({"patients": SEVERE, "healthy": {}}, {}, "healthy"),
        ({"patients": SEVERE, "healthy": {}}, BETA_RANGE, "healthy"),
        ({"patients": SEVERE, "sham": {"lesions": {"gate-lapses": 0}}}, {}, "sham"),
        ({"a": SEVERE, "b": {"lesions": {"gate-lapses": {"uniform": [0, 0]}}}}, {}, "b"),
        ({"healthy": {}, "Control": MILD, "young": {}}, {}, "Control"),
    ],
)
def test_named_or_only_intact_group_is_selected(group_tables, keys, expected):
    assert (
        build_design(read_spec_request(build_spec(group_tables, **keys))).manifest.control_group
        == expected
    )


@pytest.mark.parametrize(
    ("group_tables", "cause"),
    [
        ({"patients": SEVERE, "healthy": MILD}, r"every group has a lesion \(patients, healthy\)"),
        ({"old": {"learner": {"pool": 2}}, "young": {}}, r"no lesion \(old, young\)"),
        ({"patients": {"generator": {"beta": 1}}, "healthy": MILD}, r"its own generator\.beta"),
        ({"control": {}, "controls": {}}, "control and controls are each named"),
    ],
)
def test_ambiguous_control_group_is_rejected(group_tables, cause, tmp_path):
    with pytest.raises(CogsimError, match=cause):
        cogsim.run(build_spec(group_tables), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_following_advice_compares_patients_with_healthy_group(command, tmp_path):
    spec_path = tmp_path / "clinic.toml"
    spec_path.write_text(
        'study = "groups"\ntasks = ["xor"]\nsubjects = 3\nmeasures = ["accuracy", "validity"]\n'
        "trials = {count = 16}\n"
        "[groups.patients]\nlesions = {gate-lapses = 0.9}\n"
        "[groups.healthy]\nlesions = {weight-noise = 0.01}\n"
    )
    arguments = ["run", spec_path, "--jobs", 1, "--no-report"]
    exit_code, _, message = command(*arguments)
    assert exit_code == 1 and "clinic.toml" in message and "Traceback" not in message
    advised_header = message.split()[-1]
    spec_path.write_text(spec_path.read_text().replace("[groups.healthy]", advised_header))
    assert command(*arguments)[0] == 0
    results = cogsim.read(tmp_path / "results" / "clinic")
    validity = results.scores.groupby("group")["validity"].mean()
    assert validity[results.spec["control_group"]] > validity["patients"] + 0.1


@pytest.mark.parametrize("output_directory", [None, "elsewhere"])
def test_stored_run_keeps_its_control_group(output_directory, tmp_path, monkeypatch):
    def run_with_subject_count(subject_count):
        spec = build_spec({"first": SEVERE, "second": MILD}, subjects=subject_count)
        return cogsim.run(spec, output_directory, jobs=1, report=False)

    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:  # Release 0.2.0 selected the first group.
        patch.setattr(groups, "select_control_group", lambda *_: "first")
        run_directory = run_with_subject_count(2).folder
    assert study.verify(run_directory, jobs=1)
    assert cogsim.read(run_directory).subject("xor", 1, group="second") is not None
    extended = run_with_subject_count(3)
    assert (extended.spec["control_group"], len(extended.subjects)) == ("first", 6)


def test_spec_template_states_control_group_rule(tmp_path):
    spec_path = write_spec_template(str(tmp_path / "clinic"), "groups")
    comments = spec_path.read_text("utf-8").replace("\n## ", " ")
    assert "named controls, or else with the only one that has no lesion" in comments
