"""Training on images, generation, fragment completion and PNG output."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from typer.testing import CliRunner

import cogsim
from cogsim.cli import app
from cogsim.core.errors import CogsimError
from cogsim.core.prior.mixture import GaussianMixture
from cogsim.learner.selection.image_components import project_network_onto_components
from tests.images.image_sets import build_bar_images, is_horizontal, save_images

IMAGES, LABELS = build_bar_images()


@pytest.fixture(scope="module")
def subject():
    return cogsim.grow(cogsim.Task.from_images(IMAGES, LABELS), seed=1)


def generate_images(network, category, **settings):
    return cogsim.generate(network, category, n=20, steps=100, **settings).to_images()


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_generated_images_are_novel_category_members(subject):
    images = generate_images(subject.network, "lying")
    assert (images.shape, images.dtype) == ((20, 10, 12), np.uint8)
    assert is_horizontal(images).all() and np.median(images) > 240
    assert cdist(images.reshape(20, -1), subject.task.inputs).min() > 20
    assert not is_horizontal(generate_images(subject.network, "standing")).any()


def test_generated_color_images_preserve_channels():
    red = np.stack([np.full_like(IMAGES, 255), IMAGES, IMAGES], axis=-1)[:16]
    images = generate_images(
        cogsim.grow(cogsim.Task.from_images(red, LABELS[:16])).network, "lying"
    )
    assert images[..., 0].min() > 240 and is_horizontal(images[..., 2]).all()


def test_pixel_network_matches_component_network(subject):
    new_images, labels = build_bar_images(seed=1)
    assert subject.task.components and (subject.network.classify(new_images) == labels).all()
    # Noise adds weight components outside the span of the images, which resumed training must keep.
    rng, network = np.random.default_rng(0), subject.network
    noisy = replace(network, weights=network.weights + rng.normal(0, 0.02, network.weights.shape))
    start, components = project_network_onto_components(noisy, subject.task.components)
    points = rng.normal(size=(9, 120)).astype(np.float32)
    assert np.allclose(
        start.respond(components.compute_scores(points)), noisy.respond(points), atol=1e-4
    )
    assert (cogsim.grow(subject.task, start=noisy).network.classify(new_images) == labels).all()


def test_fragment_is_preserved_and_completed(subject):
    full_image = build_bar_images(seed=2)[0][1]
    known_mask = np.broadcast_to(np.arange(10)[:, None] < 5, full_image.shape)
    layers = np.dstack([full_image, 255 * known_mask]).astype(np.uint8)
    fragments = (
        np.where(known_mask, full_image, np.nan),
        np.where(known_mask, full_image / 255, np.nan),
        layers,
    )
    reference, *others = (
        generate_images(subject.network, "standing", fragment=fragment) for fragment in fragments
    )
    assert (reference[:, :5] == full_image[:5]).all() and not is_horizontal(reference[:, 5:]).any()
    assert all(np.abs(images - reference.astype(int)).mean() < 1 for images in others)
    larger = Image.fromarray(layers).resize((120, 100), 0)
    assert not is_horizontal(
        generate_images(subject.network, "standing", fragment=larger)[:, 5:]
    ).any()


def test_category_determines_completion_of_ambiguous_fragment(subject):
    fragment = np.full((10, 12), np.nan)
    fragment[:3, :3] = 255
    assert is_horizontal(generate_images(subject.network, "lying", fragment=fragment)).all()
    assert not is_horizontal(generate_images(subject.network, "standing", fragment=fragment)).any()


def test_invalid_completion_requests_raise(subject):
    for fragment, message in (IMAGES[0], "nothing to complete"), (IMAGES[0] * np.nan, "all of"):
        with pytest.raises(CogsimError, match=message):
            generate_images(subject.network, "lying", fragment=fragment)
    with pytest.raises(CogsimError, match="not trained on images"):
        generate_images(cogsim.grow(cogsim.tasks.xor()).network, "positive")


def test_noisy_evidence_weights_components_by_density():
    rng = np.random.default_rng(0)
    mixture = GaussianMixture(*(rng.random(shape) for shape in [3, (3, 4), (3, 4), (3, 4, 2)]))
    marginal, values = mixture.select_marginal(np.arange(3)), rng.random(3)
    densities = marginal.weights * [
        multivariate_normal(mean, np.diag(variances + 0.3) + loadings @ loadings.T).pdf(values)
        for mean, variances, loadings in zip(
            marginal.means, marginal.variances, marginal.loadings, strict=True
        )
    ]
    assert np.allclose(
        mixture.condition_on_inputs(np.arange(3), values, 0.3).normalized_weights,
        densities / densities.sum(),
    )


def test_grow_and_generate_commands_handle_images(tmp_path):
    directory = save_images(tmp_path / "bars", IMAGES[:16], LABELS[:16])
    network_path = tmp_path / "net.npz"
    assert (
        "12 pixels wide and 10 high" in run_command("grow", directory, "--out", network_path).output
    )
    generate_arguments = "generate", network_path, "--category", "lying", "-n", 3, "--steps", 50
    run_command(*generate_arguments, "--out", tmp_path / "sheet.png")
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert sheet.width > 3 * 12

    output_directory = tmp_path / "out"
    run_command(*generate_arguments, "--out", output_directory)
    written_images = [np.asarray(Image.open(path)) for path in sorted(output_directory.iterdir())]
    expected = cogsim.generate(cogsim.load(network_path), "lying", 3, steps=50).to_images()
    assert np.array_equal(written_images, expected)

    (output_directory / "lying-001.png").unlink()
    (output_directory / "lying-002.png").write_bytes(b"mine")
    with pytest.raises(CogsimError, match=r"overwrite .*lying-002\.png"):
        run_command(*generate_arguments, "--out", output_directory)
    assert not (output_directory / "lying-001.png").exists()

    layers = np.dstack([IMAGES[0], np.full((10, 12), 255, np.uint8)])
    layers[:, 6:] = 0
    Image.fromarray(layers).save(tmp_path / "half.png")
    run_command(
        *generate_arguments,
        "--fragment",
        tmp_path / "half.png",
        "--out",
        output_directory,
        "--force",
    )
    assert (
        np.asarray(Image.open(output_directory / "lying-002.png"))[:, :6] == IMAGES[0, :, :6]
    ).all()
