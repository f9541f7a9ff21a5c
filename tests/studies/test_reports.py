"""The onset, replay and rival reports, on complete runs and on degenerate cohorts."""

import pytest

import cogsim
from cogsim.analysis import build_report
from cogsim.analysis.document.tables import format_table_cells
from cogsim.store.results import Results
from tests.analysis.checks import NON_FINITE_PATTERN, check_report
from tests.studies.cases import build_birds_task

SPECS = {
    "onset": {
        "tasks": [build_birds_task()],
        "subjects": 20,  # Fewer subjects lack the power to show recovery.
        "lesions": {"weight-noise": [1]},
        "measures": ["accuracy"],
    },
    "replay": {"lesions": {"gate-lapses": [1]}},
    "rival": {
        "tasks": [build_birds_task()],
        "lesions": {"gate-lapses": [1], "weak-label": [0.9]},
        "measures": ["accuracy", "confidence", "validity"],
        "one-module": {"epochs": 150, "hidden": 32},
    },
}
EXPECTED = {
    "onset": "recovered from a deficit",
    "replay": "damage to the generator impaired retention: gate-lapses",
    "rival": "The observation that would tell the kinds apart is confidence",
}


@pytest.fixture(scope="module", params=SPECS)
def results(request, tmp_path_factory):
    spec = {"study": request.param, "subjects": 8} | SPECS[request.param]
    return cogsim.run(spec, tmp_path_factory.mktemp(request.param), jobs=1, report=False)


def build_transformed_findings(results, transform_table):
    """Return the findings after `transform_table` of every table. Assert that no text has a NaN."""
    tables = {name: transform_table(results.table(name)) for name in results.tables}
    metadata = {name: getattr(results, name) for name in ("spec", "factors", "measures", "lesions")}
    report = build_report(Results(tables, **metadata))
    texts = [*report.findings, *report.methods]
    for block in (block for section in report.sections for block in section.blocks):
        texts.append(getattr(block, "caption", block))
    texts += [format_table_cells(table).to_csv() for table in report.tables]
    assert not NON_FINITE_PATTERN.search(" ".join(texts))
    return " ".join(report.findings)


def test_report_contains_expected_finding(results):
    assert results.failures.empty
    assert EXPECTED[results.spec["study"]] in check_report(results)


def test_single_subject_is_reported(results):
    assert "With one subject" in build_transformed_findings(
        results, lambda table: table[table["subject"] == 1]
    )


def test_no_solved_subjects(results):
    def mark_unsolved(table):
        return table.assign(**dict.fromkeys({"solved", "relearnt"} & set(table), False))

    findings = build_transformed_findings(results, mark_unsolved)
    assert findings.startswith("No subject learnt its task")
    assert EXPECTED[results.spec["study"]] not in findings


def test_identical_scores(results):
    def set_identical_scores(table):
        scores = table.select_dtypes("number").columns.difference(["subject", "severity"])
        return table.assign(**dict.fromkeys(scores, 1))

    assert "identical" in build_transformed_findings(results, set_identical_scores)


def test_no_lesions(results):
    def select_sham_rows(table):
        return table[table["lesion"] == "none"] if "lesion" in table else table

    assert "No lesion was scored" in build_transformed_findings(results, select_sham_rows)
