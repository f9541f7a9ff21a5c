"""Settings, data readers and plotting helpers of the built-in studies."""

import numpy as np
import pytest

import cogsim
from cogsim.made.masks import Mask
from cogsim.studies.balance_scale import children
from cogsim.studies.balance_scale.protocol import BalanceScaleSettings
from cogsim.studies.category_learning.human_data import read_human_error_rates
from cogsim.studies.category_learning.protocol import (
    CategoryLearningSettings,
    build_training_trials,
)
from cogsim.studies.conservation.protocol import ConservationSettings
from cogsim.studies.correlated_features.protocol import CorrelatedFeaturesSettings
from cogsim.studies.habituation.protocol import HabituationSettings
from cogsim.studies.invention.data import get_alphas_by_condition, read_participants
from cogsim.studies.invention.effects import compute_example_effects
from cogsim.studies.invention.protocol import InventionSettings, build_austerweil_alphas_task
from cogsim.studies.invention.variants import get_model_variant
from cogsim.studies.made.masks import plot_bit_rows, plot_mask, plot_wiring
from cogsim.studies.made.protocol import MadeStudySettings
from cogsim.studies.onset.protocol import OnsetSettings
from cogsim.studies.paper.protocol import PaperSettings
from cogsim.studies.probability_learning.protocol import ProbabilityLearningSettings
from cogsim.studies.replay.protocol import ReplaySettings
from cogsim.studies.seriation.protocol import SeriationSettings
from cogsim.studies.spiking.spikes import plot_interspike_intervals, plot_spike_raster
from cogsim.studies.transfer.protocol import TransferSettings
from cogsim.studies.transitivity.protocol import TransitivitySettings


def test_settings_defaults():
    assert BalanceScaleSettings().epochs[-1] == 300
    assert ConservationSettings().young[0] == 50
    assert CorrelatedFeaturesSettings().younger_threshold == 0.6
    assert ProbabilityLearningSettings().epochs[-1] == 500
    assert SeriationSettings().finer_step == 0.25
    assert TransitivitySettings().deeper_threshold == 0.2
    assert CategoryLearningSettings(models=["exemplar"]).values == {"exemplar": {}}


@pytest.mark.parametrize(
    ("settings_class", "values", "expected"),
    [
        (HabituationSettings, {"counterbalance": False}, "counterbalance=False"),
        (InventionSettings, {"model": "packer", "folds": 2}, "model='packer', folds=2"),
        (MadeStudySettings, {"hidden": 64, "image_width": 5}, "hidden=(64,), image_width=5"),
        (PaperSettings, {"chains": 4}, "chains=4"),
        (ReplaySettings, {"items": 20}, "items=20"),
        (TransferSettings, {"degrees": 90}, "degrees=90.0"),
    ],
)
def test_settings_repr_lists_overridden_values(settings_class, values, expected):
    assert repr(settings_class(**values)) == f"{settings_class.__name__}({expected})"


def test_extreme_onsets_map_to_first_and_last_stage():
    settings = OnsetSettings(onsets={"birth": 0, "grown": 1})
    assert settings.compute_onset_stages(last_stage=6) == {"birth": 0, "grown": 6}


def test_children_summary_is_complete_and_correlates_with_itself():
    summary = children.read_children_summary()
    assert summary["children"].sum() == 1001
    accuracy = summary[list(children.PROBLEM_TYPES)].to_numpy()
    assert children.compute_correlation_with_children(accuracy).round(6) == 1


def test_human_error_rates_match_published_means():
    means = read_human_error_rates().mean(axis=1)
    assert means.round(2).tolist() == [0.01, 0.05, 0.09, 0.1, 0.11, 0.19]


def test_training_trials_cover_all_blocks_and_repeats():
    task = cogsim.tasks.shepard(1)
    assert len(build_training_trials(task, block_count=16, repeat_count=2, seed=1)) == 256


def test_invention_stimuli_are_parsed():
    assert read_participants()[0].betas.tolist() == [[0, 8], [1, 8], [0, 7], [1, 7]]
    assert get_alphas_by_condition()["row"].tolist() == [[1, 1], [3, 1], [5, 1], [7, 1]]
    assert build_austerweil_alphas_task().inputs.shape == (28, 2)


def test_example_effects_match_hand_computation():
    betas = np.array([[[0, 4], [2, 4]], [[3, 3], [0, 5]]])
    effects = compute_example_effects(betas, np.array([[0, 0]]))
    assert {name: values.tolist() for name, values in effects.items()} == {
        "on_edge": [0.5, 0.5],
        "shared": [1.0, 0.0],
        "shared_between": [1.0, 0.0],
        "to_alphas": [5.0, 5.5],
        "within": [2.0, 5.0],
    }


def test_model_variant_falls_back_to_registered_name():
    assert get_model_variant("cascade-near-own").name == "cascade"
    assert get_model_variant("alcove").title == "alcove"


def test_mask_and_bit_plots():
    mask = Mask.from_ordering([2, 0, 1], [np.array([1, 2])])
    assert plot_mask(mask).get_title() == "50% on"
    assert len(plot_wiring(mask).texts) == 8
    assert plot_bit_rows(np.eye(4), image_width=2).images[0].get_array().shape == (2, 17)


def test_spike_plots():
    assert plot_spike_raster([0.1, 0.2], [0, 2], [True, False, True]).get_ylabel() == "Neuron"
    assert plot_interspike_intervals([0.01, 0.02, 0.05]).get_yscale() == "log"
