"""The imagery study, on a small set of bars."""

import pytest

import cogsim
from cogsim.analysis import build_report
from cogsim.core.errors import CogsimError
from cogsim.store.results import Results
from tests.analysis.checks import NON_FINITE_PATTERN
from tests.images.image_sets import build_bar_images


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    spec = {
        "study": "imagery",
        "tasks": [cogsim.Task.from_images(*build_bar_images(48, 6, 8))],
        "subjects": 4,
        "trials": {"count": 16, "steps": 32},
        "lesions": {"gate-lapses": [1.0], "unbinding": [1.0]},
    }
    return cogsim.run(spec, tmp_path_factory.mktemp("imagery"), jobs=1, report=False)


def build_transformed_findings(results, transform_table):
    tables = {name: transform_table(name, results.table(name)) for name in results.tables}
    metadata = {name: getattr(results, name) for name in ("spec", "factors", "measures", "lesions")}
    text = " ".join(build_report(Results(tables, **metadata)).findings)
    assert not NON_FINITE_PATTERN.search(text)
    return text


def test_memory_supplies_coherence_and_learner_supplies_category(results):
    means = results.table("sources").groupby("source")[["validity", "coherence"]].mean()
    assert means.loc["both"].min() > 0.9
    assert means.validity["memory"] < 0.7 and means.coherence["memory"] > 0.9
    assert means.coherence["learner"] < 0.1
    assert {"sites-images", "completions-images"} <= {f.name for f in build_report(results).figures}


def test_findings_follow_synthetic_scores(results):
    def build_synthetic_findings(dominant_source, gradient_cut_loss):
        def transform_table(name, table):
            if name == "sources":
                return table.assign(
                    resemblance=table.source.isin(["both", dominant_source]) * 0.8
                    + table.subject / 99 * (table.source == "both")
                )
            if name == "gradient":
                return table.assign(
                    validity_intact=1 - gradient_cut_loss * (table.gradient == "cut")
                )
            return table

        return build_transformed_findings(results, transform_table)

    text = build_synthetic_findings("memory", gradient_cut_loss=0.9)
    assert "More from memory" in text and "With memory, it does" in text
    text = build_synthetic_findings("learner", gradient_cut_loss=0)
    assert "More from the learner" in text and "it does" not in text


def test_single_subject_is_reported(results):
    assert "one subject" in build_transformed_findings(
        results, lambda _, table: table[table["subject"] == 1]
    )


def test_task_without_images_is_rejected(tmp_path):
    with pytest.raises(CogsimError, match="needs pictures"):
        cogsim.run({"study": "imagery", "tasks": ["xor"], "lesions": {}}, tmp_path)
