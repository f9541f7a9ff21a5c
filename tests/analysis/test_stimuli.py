"""A user's table in a study: its names appear literally in the figures and their data."""

import numpy as np
from sklearn.datasets import load_digits

import cogsim
from cogsim.analysis import draw
from cogsim.analysis.pictures import build_example_figures
from cogsim.analysis.plots.stimuli import detect_square_image_side, plot_square_image_grid
from tests.analysis.checks import collect_drawn_labels
from tests.tables.stimuli import build_bird_table

SPECIAL_CHARACTER_NAMES = ["=1+1", "<b>", "$x_$"]


def test_table_names_reach_dissociation_figures(tmp_path):
    build_bird_table(SPECIAL_CHARACTER_NAMES).to_csv(tmp_path / "birds.csv", index=False)
    spec = 'tasks = [{table = "birds.csv", label = "bird"}]\nsubjects = 2\n'
    (tmp_path / "spec.toml").write_text(spec + "[lesions]\ngate-lapses = [1.0]\n")
    results = cogsim.run(tmp_path / "spec.toml", out=tmp_path / "run", jobs=1, report=False)
    assert (results.subjects.held_out_accuracy > 0.8).all()
    validity = results.scores.groupby("lesion").validity.mean()
    assert validity["none"] > 0.85 and validity["gate-lapses"] < 0.6

    _, pairs = build_example_figures(results)
    assert set(pairs.data.habitat) == {"wood", "marsh", "=field"}
    assert {text.get_text() for text in collect_drawn_labels(draw(pairs))} >= {
        *SPECIAL_CHARACTER_NAMES,
        "=field",
        "eggs",
    }


def test_images_are_distinguished_from_other_tables():
    digits, rng = load_digits().data, np.random.default_rng(0)
    assert detect_square_image_side(digits) == 8
    assert detect_square_image_side(digits[:, rng.permutation(64)]) is None
    assert detect_square_image_side(rng.normal(size=(200, 64)).cumsum(axis=1)) is None


def test_image_is_drawn_in_row_major_order():
    examples = np.arange(2 * 3 * 4).reshape(2, 3, 4)
    mosaic = plot_square_image_grid(examples, ["a", "b"]).images[0].get_array()
    assert mosaic[4:6, 7:9].tolist() == examples[1, 2].reshape(2, 2).tolist()
