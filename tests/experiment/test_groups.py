"""Specs with groups, and their runs."""

import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError, study
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from tests.experiment.helpers import run_spec

PATIENT_LESIONS = {"gate-lapses": {"uniform": [0.2, 0.6]}, "weight-noise": 0.05}
SETTING_RANGES = {
    "learner": {"pool": {"uniform": [4, 6]}},
    "generator": {"beta": {"uniform": [5, 30]}},
}


def build_group_spec(control_count=4, patient_count=2, **patient_keys):
    groups = {
        "patients": {
            "subjects": patient_count,
            "lesions": PATIENT_LESIONS,
            **SETTING_RANGES,
            **patient_keys,
        },
        "controls": {"subjects": control_count},
    }
    fast_settings = {"measures": ["accuracy", "validity"], "trials": {"count": 16}}
    return {"study": "groups", "tasks": ["xor"], "groups": groups, **fast_settings}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_spec(build_group_spec(), tmp_path_factory.mktemp("groups"))


def test_subject_row_records_sampled_values(results):
    scores = results.scores.set_index("group")
    assert list(scores.index) == ["patients"] * 2 + ["controls"] * 4
    patients, controls = scores.loc["patients"], scores.loc["controls"]
    assert patients["severity_gate_lapses"].between(0.2, 0.6).all()
    assert patients["severity_gate_lapses"].is_unique
    assert patients["generator_beta"].between(5, 30).all()
    assert patients["learner_pool"].isin([4, 5, 6]).all()
    assert (patients["severity_weight_noise"] == 0.05).all()
    assert (controls[["severity_gate_lapses", "severity_weight_noise"]] == 0).all(axis=None)
    assert list(results.subjects["recognition_intact"]) == [False] * 2 + [True] * 4
    assert results.spec["control_group"] == "controls"


def test_identical_groups_have_distinct_seeds():
    workload = build_design(
        read_spec_request(build_group_spec() | {"groups": {"controls": {}, "b": {}}})
    ).workload
    assert len({workload.build_case(case_number).growth_seed() for case_number in range(20)}) == 20


def test_regrown_patient_has_recorded_settings_and_lesions(results):
    row = results.scores.iloc[1]
    patient = results.subject("xor", 2, group="patients")
    healthy = cogsim.Mala(beta=row["generator_beta"])
    assert patient.generator == cogsim.lesion(healthy, "gate-lapses", row["severity_gate_lapses"])
    assert (patient.network.weights != patient.intact.network.weights).any()
    seed = build_design(read_spec_request(build_group_spec())).workload.build_case(2).growth_seed()
    expected_subject = cogsim.grow(cogsim.tasks.xor(), seed, pool=int(row["learner_pool"]))
    assert (patient.intact.network.weights == expected_subject.network.weights).all()
    with pytest.raises(CogsimError, match="from 1 to 2"):
        results.subject("xor", 3, group="patients")


def test_extending_one_group_matches_fresh_run(results, tmp_path):
    run_spec(build_group_spec(control_count=2), tmp_path)
    pd.testing.assert_frame_equal(run_spec(build_group_spec(), tmp_path).scores, results.scores)
    assert study.status(tmp_path)[1:5] == ("finished", None, 6, 6)
    assert study.verify(tmp_path, sample=3, jobs=1)
    with pytest.raises(CogsimError, match="group controls has 4 subjects, and cannot be cut to 3"):
        run_spec(build_group_spec(), tmp_path, subjects=3)
    with pytest.raises(CogsimError, match=r"groups\.patients\.lesions\.weight-noise was 0\.05"):
        run_spec(build_group_spec(lesions=PATIENT_LESIONS | {"weight-noise": 0.1}), tmp_path)


def test_merged_shards_match_unsharded_run(results, tmp_path):
    for shard_index in (1, 2):
        run_spec(build_group_spec(), tmp_path / str(shard_index), shard=(shard_index, 2))
    merged = study.merge([tmp_path / "1", tmp_path / "2"], tmp_path / "all", jobs=1, report=False)
    pd.testing.assert_frame_equal(merged.scores, results.scores)


def test_subjects_option_overrides_all_group_sizes():
    sizes = build_design(read_spec_request(build_group_spec(), subjects=7)).manifest.group_sizes
    assert sizes == {"patients": 7, "controls": 7}


def test_global_range_applies_only_to_learners_with_setting():
    values = build_group_spec(learner={}) | {
        "learner": {"name": ["cascade", "backprop"], **SETTING_RANGES["learner"]}
    }
    cells = build_design(read_spec_request(values)).workload.cell_cases
    assert ["pool" in case.individual().learner for case in cells] == [True, True, False, False]


def test_codebook_describes_all_columns(results, tmp_path):
    codebook = pd.read_csv(study.export(results.folder, tmp_path)[0])
    assert codebook["meaning"].notna().all()
    assert "swept" not in " ".join(codebook["meaning"])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (build_group_spec(patient_count=0), r"\[groups.patients\]: subjects: .* 2, not 0"),
        (
            build_group_spec(lesions={"gate-lapses": {"uniform": [0.6, 0.2]}}),
            "gate-lapses: .* is reversed",
        ),
        (build_group_spec(lesions={"gate-lapses": {"uniform": [0.5, 2]}}), "from 0 to 1"),
        (build_group_spec(lesions={"gate-lapses": {"normal": [0.5, 0.1]}}), "expected a number or"),
        (build_group_spec(lesions={"gate-lapses": [0.2, 0.6]}), r"uniform = \[LOW, HIGH\]"),
        (build_group_spec(lesions={"gate-lapse": 0.5}), "gate-lapse.*gate-lapses"),
        (build_group_spec(lesions={"unbinding": 0.5}), "needs a familiarity prior"),
        (build_group_spec(generator={"betta": 5}), "generator: .*betta.*beta"),
        (build_group_spec(generator={"beta": {"uniform": [0, 5]}}), "beta: .*greater than 0"),
        (build_group_spec(learner={"pool": {"uniform": [4, 999]}}), "pool: .*256"),
        (build_group_spec(learner={"pool": {"uniform": [4.5, 6]}}), "whole numbers"),
        (build_group_spec(learner={"variant": {"uniform": [1, 2]}}), "is not a number"),
        (build_group_spec(lesion={}), "lesion.*lesions"),
        (build_group_spec() | {"generator": {"beta": [5, 10]}}, "is swept"),
        (
            build_group_spec() | {"generator": {"name": ["mala", "metropolis"]}},
            "gate-lapses.*Metropolis",
        ),
        (build_group_spec() | {"kind": "one-module"}, "no separate learner"),
        (build_group_spec() | {"groups": {"controls": {}}}, "two groups or more"),
        (build_group_spec() | {"lesions": {"gate-lapses": 0.5}}, "belong to a group"),
        (build_group_spec() | {"study": "dissociation"}, 'write study = "groups"'),
        ({"generator": SETTING_RANGES["generator"]}, 'only study = "groups" draws'),
    ],
)
def test_invalid_group_spec_raises_before_run_starts(values, message, tmp_path):
    with pytest.raises(CogsimError, match=message):
        run_spec(values, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_paired_functions_reject_groups_and_summary_counts_all_subjects(results):
    scores, controls = results.scores, {"group": "controls"}
    renamed = scores.assign(subject=range(6)).rename(columns={"group": "lesion"})
    for call in (
        lambda: cogsim.analysis.paired_effects(scores, "validity"),
        lambda: cogsim.analysis.paired_effects(scores, "validity", "group", controls),
        lambda: cogsim.analysis.paired_differences(scores, "validity", "group", controls),
        lambda: cogsim.analysis.paired_effects(
            renamed, "validity", "lesion", {"lesion": "controls"}
        ),
    ):
        with pytest.raises(CogsimError, match="unpaired_effects"):
            call()
    assert cogsim.analysis.summarise(scores, "validity")["n"].item() == 6


def test_methods_text_counts_subjects_of_all_groups(results):
    text = cogsim.analysis.build_report(results).methods[0]
    assert text.startswith("We simulated 6 subjects for each task (xor) with")
