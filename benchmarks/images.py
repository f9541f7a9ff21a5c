"""Measure the validity, novelty and cost of generated images.

python -m benchmarks.images [--sheets FOLDER] [--only quality|scale]

Quality. A subject learns one set of images. An SVC on raw pixels, trained on a second set,
classifies the subject's examples and its completions of half-images from a third set. An image is a
copy if its distance to a training image is under a fifth of the third set's median distance.

Scale. A new process reads 3,000 PNG files of 64 x 64 pixels, learns them and generates 100. Its
time includes Python's start-up, but not the first compilation of the kernels.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.svm import SVC

import cogsim
from benchmarks.drawn_shapes import draw_shapes
from cogsim.images.pixels import convert_to_images
from cogsim.images.writing import build_contact_sheet

MIN_VALIDITY, MAX_COPY_FRACTION = 0.9, 0.01
MAX_SECONDS, MAX_MEGABYTES = 20, 1000
EXAMPLE_COUNT, FRAGMENT_COUNT, COMPLETIONS_PER_FRAGMENT = 100, 40, 5
LARGE_TASK_SCRIPT = """
import sys, cogsim
network = cogsim.grow(cogsim.Task.from_images(sys.argv[1]), seed=1).network
assert len(cogsim.generate(network, "circle", n=100).to_images()) == 100
"""

LabeledImages = tuple[np.ndarray, np.ndarray]


def generate_image_datasets() -> Iterator[tuple[str, LabeledImages, LabeledImages, LabeledImages]]:
    """Yield each data set's name, and its images for the subject, the classifier and the test."""
    digits = load_digits()
    splits = np.split(np.random.default_rng(1).permutation(len(digits.target)), [900, 1700])
    training_set, classifier_set, test_set = (
        (digits.images[rows], digits.target[rows]) for rows in splits
    )
    yield "digits", training_set, classifier_set, test_set
    for name, style in {
        "shapes": {},
        "outlines": {"outline": True},
        "colour": {"in_color": True},
    }.items():
        training_set, classifier_set, test_set = (
            draw_shapes(image_count, 32, image_count, **style) for image_count in (600, 1200, 100)
        )
        yield name, training_set, classifier_set, test_set


def complete_half_images(
    network: cogsim.Network, test_set: LabeledImages
) -> tuple[np.ndarray, np.ndarray]:
    """Complete top and left halves of `test_set`, and return the completions and their labels."""
    completed = []
    for index, (image, label) in enumerate(
        zip(*(array[:FRAGMENT_COUNT] for array in test_set), strict=True)
    ):
        fragment, middle = image.astype(float), len(image) // 2
        fragment[np.s_[middle:] if index < FRAGMENT_COUNT // 2 else np.s_[:, middle:]] = np.nan
        completed.append(
            cogsim.generate(network, label, COMPLETIONS_PER_FRAGMENT, index, fragment=fragment).x
        )
    return np.concatenate(completed), test_set[1][:FRAGMENT_COUNT].repeat(COMPLETIONS_PER_FRAGMENT)


def measure_image_quality(sheet_directory: Path | None) -> pd.DataFrame:
    """Return one row of quality metrics per data set."""
    rows = []
    for name, training_set, classifier_set, test_set in generate_image_datasets():
        task = cogsim.Task.from_images(*training_set)
        network = cogsim.grow(task, seed=1).network
        classifier = SVC(C=10).fit(
            classifier_set[0].reshape(len(classifier_set[0]), -1), classifier_set[1]
        )
        real = test_set[0].reshape(len(test_set[0]), -1)
        imagined = np.concatenate(
            [cogsim.generate(network, category, EXAMPLE_COUNT).x for category in task.categories]
        )
        completed, requested_categories = complete_half_images(network, test_set)
        median_real_distance = np.median(pairwise_distances_argmin_min(real, task.inputs)[1])
        nearest_distances = pairwise_distances_argmin_min(
            np.vstack([imagined, completed]), task.inputs
        )[1]
        row = {
            "set": name,
            "real": classifier.score(real, test_set[1]),
            "imagined": classifier.score(imagined, np.repeat(task.categories, EXAMPLE_COUNT)),
            "completed": classifier.score(completed, requested_categories),
            "copies": np.mean(nearest_distances < median_real_distance / 5),
            "distance": np.median(nearest_distances[: len(imagined)]) / median_real_distance,
        }
        is_valid = min(row["imagined"], row["completed"]) >= MIN_VALIDITY
        rows.append(row | {"met": is_valid and row["copies"] <= MAX_COPY_FRACTION})
        if sheet_directory:
            sheet_directory.mkdir(parents=True, exist_ok=True)
            sheet_examples = np.vstack(
                [imagined[:: len(imagined) // 60][:60], completed[::COMPLETIONS_PER_FRAGMENT]]
            )
            Image.fromarray(
                build_contact_sheet(convert_to_images(task.space, sheet_examples))
            ).save(sheet_directory / f"{name}.png")
    return pd.DataFrame(rows)


def measure_large_task_cost() -> pd.DataFrame:
    """Return the time and peak memory of a new process, for greyscale and for colour images."""
    rows = []
    for name in "grey", "colour":
        with TemporaryDirectory() as image_directory:
            for index, (image, label) in enumerate(
                zip(*draw_shapes(3000, 64, 0, in_color=name == "colour"), strict=True)
            ):
                Path(image_directory, label).mkdir(exist_ok=True)
                Image.fromarray(image).save(Path(image_directory, label, f"{index}.png"))
            start_time = time.perf_counter()
            child = subprocess.Popen([sys.executable, "-c", LARGE_TASK_SCRIPT, image_directory])
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start_time
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        rows.append(
            {
                "pictures": name,
                "seconds": seconds,
                "CPU seconds": usage.ru_utime + usage.ru_stime,
                "MB": megabytes,
                "met": not status and seconds < MAX_SECONDS and megabytes < MAX_MEGABYTES,
            }
        )
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sheets", type=Path, help="a folder for sheets of the pictures")
    parser.add_argument("--only", choices=["quality", "scale"])
    options = parser.parse_args()
    if options.only != "scale":
        print(measure_image_quality(options.sheets).round(3).to_string(index=False))
    if options.only != "quality":
        print(measure_large_task_cost().round(1).to_string(index=False))


if __name__ == "__main__":
    main()
