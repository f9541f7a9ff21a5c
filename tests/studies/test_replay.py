import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import cogsim
from cogsim.analysis.retention import REPLAY_SOURCE_LABELS, Retention
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.stats.verdicts import BOTH_IMPAIRED, DISSOCIATION
from cogsim.experiment import battery
from cogsim.store.results import Results
from cogsim.studies.replay import protocol as replay
from tests.studies.cases import build_birds_task, build_spec_work, simulate_spec_case

SPEC = {"study": "replay", "lesions": {"gate-lapses": [0, 1], "unit-loss": [1]}}


@pytest.fixture(scope="module")
def simulated_case():
    case, tables = simulate_spec_case(SPEC)
    curriculum = replay.build_curriculum(case.task, 0.5)
    state = case.kind.develop(curriculum.old_task, case.seed("growth")).stages[-1]
    return case, tables["scores"], curriculum, state


def test_old_items_are_inner_half(simulated_case):
    curriculum = simulated_case[2]
    old, new = (np.hypot(*task.inputs.T) for task in (curriculum.old_task, curriculum.new_task))
    assert (len(old), len(new)) == (96, 98) and old.max() < new.min()
    assert np.bincount(curriculum.old_task.answers).tolist() == [48, 48]


def test_imagined_items_are_first_cued_trials_of_lesioned_generator(simulated_case):
    case, _, curriculum, intact = simulated_case
    state = battery.Condition(case.lesions[0][0], 1.0).apply(intact, case)
    items = replay.generate_imagined_rehearsal(case, state)
    lesioned = cogsim.lesion(cogsim.Mala(), "gate-lapses", 1)
    final_states = lesioned.trials(intact.network, 128, 50, case.seed("replay", 0))[1, :, -1]
    cued = final_states[curriculum.old_mask[cdist(final_states, case.task.inputs).argmin(axis=1)]][
        :50
    ]
    assert 0 < len(cued) < len(final_states)
    np.testing.assert_array_equal(items.inputs[items.answers == 1][: len(cued)], cued)


def test_control_rehearsals_have_expected_items_and_labels(simulated_case):
    case, scores, curriculum, state = simulated_case
    counts = scores.groupby("replay")["rehearsed"].agg(set).to_dict()
    assert counts == dict.fromkeys(REPLAY_SOURCE_LABELS, {100}) | {"none": {0}}  # noqa: RUF024
    real = replay.sample_real_rehearsal(case)
    assert {*map(tuple, real.inputs)} == {*map(tuple, curriculum.old_task.inputs)}
    np.testing.assert_array_equal(real.answers, case.task.rule(real.inputs))
    points = replay.build_self_labeled_rehearsal(state, replay.sample_uniform_items(case))
    assert curriculum.old_mask[cdist(points.inputs, case.task.inputs).argmin(axis=1)].all()
    labels = np.array(case.task.categories)[points.answers]
    np.testing.assert_array_equal(labels, state.network.classify(points.inputs))


def test_no_replay_equals_training_on_new_items_only(simulated_case):
    case, scores, curriculum, state = simulated_case
    after = cogsim.grow(curriculum.new_task, case.seed("regrowth"), start=state.network)
    row = select(scores, replay="none", lesion="none").squeeze()
    retention = np.mean(
        after.network.classify(curriculum.old_task.inputs) == curriculum.old_task.labels
    )
    assert (row.retention, row.further_epochs) == (pytest.approx(retention), after.epochs)


def test_lesion_changes_only_dependent_conditions(simulated_case):
    epochs = simulated_case[1].pivot(index="replay", columns=["lesion", "severity"])[
        "further_epochs"
    ]
    changed = epochs.ne(epochs["none", 0], axis=0)
    assert not changed["gate-lapses", 0].any()
    assert set(changed.index[changed["gate-lapses", 1]]) == {"imagined", "self-labelled"}
    assert changed["unit-loss", 1].all()


def test_unmet_cue_gives_empty_rehearsal():
    outside = {"generator": {"within": {"x1": [6, 6.5]}}, "trials": {"count": 4, "steps": 2}}
    _, tables = simulate_spec_case(SPEC | outside | {"lesions": {}})
    rows = select(tables["scores"], replay=["imagined", "self-labelled", "none"])
    assert rows["rehearsed"].tolist() == [0, 0, 0] and rows["retention"].nunique() == 1


def test_one_module_subject_rehearses_on_table_task():
    spec = SPEC | {"tasks": [build_birds_task()], "kind": "one-module", "lesions": {}}
    _, tables = simulate_spec_case(spec | {"one-module": {"epochs": 60, "further_epochs": 10}})
    assert select(tables["scores"], replay="imagined")["rehearsed"].item() == 150


def test_single_item_category_is_rejected():
    task = cogsim.Task.from_arrays([[0.0], [0.4], [1.0]], ["a", "a", "b"])
    with pytest.raises(cogsim.CogsimError, match="category 'b' needs two items"):
        build_spec_work(SPEC | {"tasks": [task]})


def test_synthetic_effects_give_expected_verdicts():
    rng, rows = np.random.default_rng(1), []
    for source, retention in zip(REPLAY_SOURCE_LABELS, (0.9, 0.9, 0.9, 0.95, 0.4), strict=True):
        for lesion, site, severity in (("none", "none", 0), ("gate", "generator", 1)):
            keys = {"task": "xor", "replay": source, "lesion": lesion, "site": site}
            rows.append(
                pd.DataFrame(keys | {"subject": range(20), "severity": severity}).assign(
                    retention=retention
                    - 0.3 * severity * (source == "imagined")
                    + rng.normal(0, 0.01, 20),
                    imagined_validity=0.9 - 0.3 * severity,
                    acquisition=1.0,
                )
            )
    analysis = Retention(Results({"scores": pd.concat(rows)}))
    verdicts = analysis.verdicts.set_index("replay")["verdict"].to_dict()
    assert verdicts == {"imagined": BOTH_IMPAIRED, "self-labelled": DISSOCIATION}
    assert analysis.rescue["mean"].item() == pytest.approx(0.3, abs=0.02)
    assert select(analysis.controls, replay=["uniform", "none"])["status"].tolist() == [
        "spared",
        "impaired",
    ]
