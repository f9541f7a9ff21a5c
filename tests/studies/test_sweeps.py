"""Each type of report, on a small run with both learners."""

import pytest

import cogsim
from cogsim.analysis import build_report
from tests.analysis.checks import extract_report_text

LEARNERS = {"subjects": 3, "learner": {"name": ["backprop", "cascade"]}}
TRIALS = {"trials": {"count": 8, "steps": 10}}
BATTERY = TRIALS | {
    "tasks": ["xor"],
    "generator": {"name": ["mala", "metropolis"]},
    "measures": ["accuracy", "validity"],
    "lesions": {"gate-lapses": [1.0], "weight-noise": [0.9]},
}
SPECS = {
    "development": BATTERY,
    "onset": BATTERY | {"protocol": {"onsets": {"early": 0.25, "grown": 1.0}}},
    "replay": BATTERY | {"lesions": {"gate-lapses": [1.0]}, "protocol": {"items": 5}},
    "rival": BATTERY | {"one-module": {"epochs": 10, "hidden": 8}},
    "balance-scale": TRIALS | {"protocol": {"epochs": [40, 80, 120, 160, 200]}, "lesions": {}},
    "transitivity": {},
}


def test_dissociation_report_compares_learners_and_generators(tmp_path):
    text = extract_report_text(cogsim.run(LEARNERS | BATTERY, tmp_path, jobs=1, report=False))
    assert "With the learner cascade against backprop, under sham" in text
    assert "With the generator metropolis against mala" in text
    assert "with metropolis: gate-lapses." in text


@pytest.mark.parametrize("study", SPECS)
def test_report_compares_learners(study, tmp_path):
    results = cogsim.run({"study": study} | LEARNERS | SPECS[study], tmp_path, jobs=1, report=False)
    assert results.failures.empty
    assert "With the learner cascade against backprop" in extract_report_text(results)


def test_cells_are_paired_with_matching_controls(tmp_path):
    results = cogsim.run({"study": "transitivity"} | LEARNERS, tmp_path, jobs=1, report=False)
    claims = [
        finding for finding in build_report(results).findings if "Under the control" in finding
    ]
    assert claims
    assert all(("(cascade)" in finding) != ("(backprop)" in finding) for finding in claims)
