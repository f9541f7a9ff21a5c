import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import TTestPower

from cogsim.analysis import build_report
from cogsim.analysis.rivalry import PARTICIPANT_SD, Rivalry
from cogsim.analysis.stats.intervals import select
from cogsim.store.results import Results
from tests.studies.cases import build_spec_work

MEASURES = {"accuracy": "learning", "confidence": "learning"}
MEASURES |= {"validity": "imagining", "coverage": "imagining"}
GATE_LESION = {"gate": ("two-module", "generator", 0, 0, 0.4, 0)}


def build_synthetic_results(lesions, subject_count=20, seed=1, noise_sd=0.01):
    """Build results from `lesions`: (kind, site, *losses at severity 1). Chance is 0.5."""
    rng, rows = np.random.default_rng(seed), []
    sham_scores = {"two-module": 0.9, "one-module": 0.8}
    conditions = [("none", kind, "none", 0, np.zeros(4)) for kind in sham_scores]
    conditions += [
        (name, kind, site, severity, severity * np.array(losses))
        for name, (kind, site, *losses) in lesions.items()
        for severity in (0.4, 1.0)
    ]
    for name, kind, site, severity, losses in conditions:
        scores = sham_scores[kind] - losses + rng.normal(0, noise_sd, (subject_count, 4))
        keys = {"task": "xor", "kind": kind, "lesion": name, "site": site, "severity": severity}
        rows.append(
            pd.DataFrame(scores, columns=list(MEASURES)).assign(
                subject=range(subject_count), **keys
            )
        )
    subjects = pd.concat(rows[:2])[["task", "kind", "subject"]]
    tables = {"scores": pd.concat(rows, ignore_index=True), "subjects": subjects}
    tables["chance"] = subjects.assign(validity=0.5)
    measures = {name: {"ability": ability} for name, ability in MEASURES.items()}
    return Results(tables, spec={"study": "rival"}, factors=["kind"], measures=measures)


def build_one_module_lesion(accuracy_loss=0, confidence_loss=0, validity_loss=0.3, coverage_loss=0):
    return "one-module", "learner", accuracy_loss, confidence_loss, validity_loss, coverage_loss


def test_both_kinds_use_same_battery_by_default():
    two, one = build_spec_work({"study": "rival", "tasks": ["xor"]}).cell_cases
    assert two.measures == one.measures and two.seed("exam") == one.seed("exam")
    assert {lesion.site for lesion, _ in two.lesions} == {"generator", "learner"}
    assert "weak-label" in [lesion.name for lesion, _ in one.lesions]


def test_lesions_are_matched_against_sham_of_same_kind():
    lesions = GATE_LESION | {
        "fade": build_one_module_lesion(confidence_loss=0.4, validity_loss=0.2),
        "mild": build_one_module_lesion(validity_loss=0.05),
    }
    matches = select(
        Rivalry(build_synthetic_results(lesions, noise_sd=0)).matches, measure="confidence"
    )
    assert matches["lesion"].tolist() == ["gate", "gate", "fade", "fade"]
    assert matches["severity"].tolist() == pytest.approx([0.25, 0.5, 0.375, 0.75])
    assert matches["mean"].tolist() == pytest.approx([0, 0, -0.15, -0.3])


def test_distinguishing_measures_follow_data():
    both = {
        "fade": build_one_module_lesion(confidence_loss=0.6),
        "narrow": build_one_module_lesion(coverage_loss=0.5),
    }
    assert Rivalry(build_synthetic_results(GATE_LESION | {"fade": both["fade"]})).tests == {
        "confidence": -1
    }
    assert Rivalry(build_synthetic_results(GATE_LESION | both)).tests == {
        "confidence": -1,
        "coverage": -1,
    }
    text = " ".join(
        build_report(
            build_synthetic_results(GATE_LESION | both | {"twin": build_one_module_lesion()})
        ).findings
    )
    assert "is confidence and coverage in patients" in text and "from twin on xor" in text


def test_lesion_between_two_generator_lesions_is_not_distinguished():
    wide = {"wide": ("two-module", "generator", 0, 0, 0.4, 0.8)}
    lesions = GATE_LESION | {"narrow": build_one_module_lesion(coverage_loss=0.4)}
    assert Rivalry(build_synthetic_results(lesions)).tests == {"coverage": -1}
    assert not Rivalry(build_synthetic_results(lesions | wide)).tests


def test_identical_profiles_give_no_distinguishing_measure():
    report = build_report(
        build_synthetic_results(GATE_LESION | {"twin": build_one_module_lesion()}, noise_sd=0.04)
    )
    assert "No observation in this battery" in report.sections[-2].blocks[-1]


def test_unmatched_mild_lesion_gives_no_distinguishing_measure():
    findings = build_report(
        build_synthetic_results(GATE_LESION | {"mild": build_one_module_lesion(0, 0.5, 0.01)})
    ).findings
    assert any(finding.startswith("This run cannot say what to look for") for finding in findings)


def test_required_sample_size_matches_statsmodels():
    needs = Rivalry(
        build_synthetic_results(
            GATE_LESION | {"fade": build_one_module_lesion(confidence_loss=0.4)}, noise_sd=0
        )
    ).needs
    dz = np.array([0.1, 0.2]) / (2**0.5 * PARTICIPANT_SD)
    expected = [
        np.ceil(TTestPower().solve_power(effect_size, alpha=0.05, power=0.8)) for effect_size in dz
    ]
    assert needs["patients"].tolist() == expected


def test_only_crossing_pairs_violate_state_trace():
    def count_crossings(lesions):
        return select(
            Rivalry(build_synthetic_results(GATE_LESION | lesions)).crossings, kind="one-module"
        )["crossed"]

    assert (
        count_crossings(
            {"a": build_one_module_lesion(0.3, 0, 0.3), "b": build_one_module_lesion(0.2, 0, 0.2)}
        ).item()
        == 0
    )
    assert (
        count_crossings(
            {"a": build_one_module_lesion(0.3, 0, 0.1), "b": build_one_module_lesion(0.1, 0, 0.3)}
        ).item()
        == 4
    )
