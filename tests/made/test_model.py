import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError, Made
from cogsim.made import progress
from tests.made.oracle import enumerate_binary_rows

TRAIN, VALID, TEST = np.split(cogsim.tasks.bars_and_stripes(3, 1200, 0.02).inputs, [600, 900])
FAST_SETTINGS = {"hidden": 16, "epsilon": 1e-4, "max_epochs": 5}


def compute_true_nll(rows):
    """Return the mean NLL under the generating process: 12 clean images, 2% of pixels flipped."""
    bars = np.repeat(enumerate_binary_rows(3)[1:-1, None], 3, axis=1)
    clean = np.concatenate([bars, bars.transpose(0, 2, 1)]).reshape(12, 9)
    return -np.log(np.where(rows[:, None] == clean, 0.98, 0.02).prod(axis=2).mean(axis=1)).mean()


@pytest.fixture(scope="module")
def trained_made():
    return Made(**FAST_SETTINGS, ordering=range(8, -1, -1)).fit(TRAIN, VALID)


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"hidden": [48, 48]},
        {"masks": 4, "conditioning": True},
        {"masks": "fresh", "ensemble": 16},
    ],
    ids=str,
)
def test_training_approaches_true_distribution(variant):
    model = Made(**{"hidden": 64, "epsilon": 1e-4, "max_epochs": 150} | variant).fit(TRAIN, VALID)
    # Independent bits fall 2.7 nats short. Fresh masks must share 64 units among every ordering.
    shortfall = 1 if model.masks == "fresh" else 0.5
    assert (
        compute_true_nll(TEST) - 0.1
        < -model.log_prob(TEST).mean()
        < compute_true_nll(TEST) + shortfall
    )
    assert np.exp(model.log_prob(enumerate_binary_rows(9))).sum() == pytest.approx(1, abs=1e-5)


def test_early_stopping_restores_best_weights():
    model = Made(hidden=64, epsilon=1e-3, patience=7).fit(TRAIN[:30], VALID)
    history = model.history
    best = history.loc[history.valid_nll.idxmin()]
    assert history.epoch.max() == best.epoch + 7
    assert -model.log_prob(VALID).mean() == pytest.approx(best.valid_nll, abs=1e-9)


def test_validation_selects_step_size():
    model = Made(hidden=16, max_epochs=4).fit(TRAIN, VALID)
    assert set(model.history.epsilon) == {1e-7, 1e-9}
    assert -model.log_prob(VALID).mean() == pytest.approx(model.history.valid_nll.min())


def test_fit_does_not_mutate_model_and_is_seeded(trained_made):
    before, untrained = trained_made.log_prob(TEST), Made(**FAST_SETTINGS)
    assert (trained_made.fit(TRAIN, VALID, seed=5).log_prob(TEST) != before).any()
    assert (
        trained_made.fit(pd.DataFrame(TRAIN > 0), VALID.tolist()).log_prob(TEST) == before
    ).all()
    assert (trained_made.log_prob(TEST) == before).all()
    assert untrained.fit(TRAIN).bits == 9
    with pytest.raises(CogsimError, match="untrained"):
        untrained.sample(1)


@pytest.mark.parametrize(
    ("settings", "orderings", "connectivities"),
    [
        ({}, 4, 4),
        ({"agnostic": "order"}, 4, 1),
        ({"agnostic": "connectivity"}, 1, 4),
        ({"ordering": np.arange(9)}, 1, 4),
    ],
)
def test_agnostic_setting_controls_mask_variation(settings, orderings, connectivities):
    masks = Made(**FAST_SETTINGS, masks=4, **settings).fit(TRAIN, VALID).kept_masks
    assert len({tuple(mask.ordering) for mask in masks}) == orderings
    assert len({tuple(mask.degrees[1]) for mask in masks}) == connectivities


def test_completion_preserves_prefixes_and_rejects_non_prefixes(trained_made):
    assert trained_made.kept_masks[0].ordering.tolist() == list(range(8, -1, -1))
    known_bits = np.where(np.tri(10, 9, k=-1), np.nan, TEST[:10])
    filled = trained_made.complete(known_bits, seed=1)
    assert ((filled == known_bits) | np.isnan(known_bits)).all() and set(filled.flat) == {0, 1}
    assert trained_made.complete([None] * 8 + [1])[0, 8] == 1
    with pytest.raises(CogsimError, match="row 0 gives column 0 but not column 1"):
        trained_made.complete([1] + [None] * 8)


def test_plain_autoencoder_reconstructs_but_has_no_distribution():
    plain = Made(hidden=8, masks=0, epsilon=1e-3, max_epochs=60).fit(TRAIN, VALID)
    assert (plain.reconstruct(TEST).round() == TEST).mean() > 0.98
    assert plain.encode(TEST).shape == (300, 8)
    for operation in (plain.log_prob, plain.complete, lambda rows: plain.sample(1)):
        with pytest.raises(CogsimError, match="plain autoencoder"):
            operation(TEST)


def test_data_frames_are_matched_by_column_name(tmp_path):
    frame = pd.DataFrame(TRAIN, columns=list("abcdefghi"))
    Made(**FAST_SETTINGS).fit(frame).save(tmp_path / "made.npz")
    model = cogsim.load(tmp_path / "made.npz")
    assert (model.log_prob(frame[list("bcadefihg")]) == model.log_prob(TRAIN)).all()
    with pytest.raises(CogsimError, match="unknown column of rows: 'a'"):
        model.log_prob(frame.rename(columns={"a": "z"}))


def test_only_long_fits_show_progress(capsys, monkeypatch):
    monkeypatch.setattr(progress, "PRINT_INTERVAL_SECONDS", 1e9)
    Made(**FAST_SETTINGS).fit(TRAIN, VALID)
    monkeypatch.setattr(progress, "PRINT_INTERVAL_SECONDS", 0)
    Made(**FAST_SETTINGS).fit(TRAIN, VALID, progress=False)
    assert capsys.readouterr().err == ""
    Made(**FAST_SETTINGS).fit(TRAIN, VALID)
    assert "epoch 5: validation NLL" in capsys.readouterr().err


@pytest.mark.parametrize("masks", [0, 1, 3, "fresh"])
def test_saved_model_round_trips(masks, tmp_path):
    model = Made(**FAST_SETTINGS | {"hidden": [8, 6]}, masks=masks, ensemble=5).fit(TRAIN, VALID)
    model.save(tmp_path / "made.npz")
    loaded = cogsim.load(tmp_path / "made.npz")
    assert repr(loaded) == repr(model) and loaded.checks == model.checks
    assert (loaded.reconstruct(TEST) == model.reconstruct(TEST)).all()
    if masks:
        assert (loaded.sample(50, seed=1) == model.sample(50, seed=1)).all()


@pytest.mark.parametrize(
    ("array_name", "corrupt", "cause"),
    [
        ("weights", lambda a: a[:-1], "weights do not match"),
        ("weights", lambda a: a * np.nan, "finite"),
        ("degrees0", np.ones_like, "not a permutation"),
        ("degrees1", lambda a: a[:, 1:], "masks do not match"),
        ("degrees1", lambda a: -a, "impossible degree"),
        ("history", lambda a: a[:, :2], "damaged"),
    ],
)
def test_corrupt_file_is_rejected(trained_made, array_name, corrupt, cause, tmp_path):
    trained_made.save(path := tmp_path / "made.npz")
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {array_name: corrupt(arrays[array_name])})
    with pytest.raises(CogsimError, match=cause):
        cogsim.load(path)


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        (lambda m: m.fit([[0, 1], [1, 2]]), "train: row 1, column 1 is 2, and must be 0 or 1"),
        (lambda m: m.fit(TRAIN, VALID / 2), "valid: row .* is 0.5"),
        (lambda m: m.log_prob([np.nan] * 9), "row 0, column 0 is NaN"),
        (lambda m: m.log_prob([["a"] * 9]), "not rows of 0 and 1"),
        (lambda m: m.fit(pd.DataFrame({"a": [0, 3]}, [7, 8])), "row 8, column 'a' is 3"),
        (lambda m: m.fit(pd.DataFrame({"a": [0], "id": "p1"})), "row 0, column 'id' is 'p1'"),
        (lambda m: m.fit("rows.csv"), "not a file's name"),
        (lambda m: m.fit([[0, 1], [1]]), "all of one width"),
        (lambda m: m.fit(TRAIN, VALID[:, 1:]), "valid: the rows have 8 bits, but the model has 9"),
        (lambda m: m.log_prob(TEST[:, 1:]), "have 8 bits"),
        (lambda m: m.fit(TRAIN, VALID[:0]), "validation set is empty"),
        (lambda m: m.fit(TRAIN, []), "validation set is empty"),
        (lambda m: m.fit([]), "train: there are no rows"),
        (lambda m: m.fit(TRAIN[:, 1:]), "ordering: .* not a permutation"),
        (lambda m: Made(ordering=[0, 1, 1]), "ordering: is not a permutation .* lacks 2"),
        (lambda m: Made(ordering=[1, 2, 3]), "lacks 0"),
        (lambda m: Made(hidden=0), "hidden: .* width"),
        (lambda m: Made(masks=-1), "masks: must be"),
        (lambda m: Made(hidden=[50_000] * 2).fit(TRAIN), "the limit is"),
        (lambda m: m.sample(-1), "n must be"),
        (lambda m: cogsim.tasks.bars_and_stripes(noise=2), "noise must be"),
    ],
)
def test_invalid_input_error_names_cause(trained_made, operation, cause):
    with pytest.raises(CogsimError, match=cause):
        operation(trained_made)


def test_default_activation_is_relu_with_multiple_masks():
    assert Made(hidden=[64, 64], masks="fresh").units == "relu"
