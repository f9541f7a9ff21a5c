"""Builders and readers of small image sets."""

import re
import tomllib

import numpy as np
import pytest
from PIL import Image, ImageDraw

from cogsim import Task
from cogsim.core.errors import CogsimError
from cogsim.images.pixels import convert_to_images


def build_bar_images(image_count=48, height=10, width=12, seed=0):
    """Return uint8 images of dark bars on white, and their labels, "lying" or "standing"."""
    rng = np.random.default_rng(seed)
    labels = np.resize(["lying", "standing"], image_count)
    images = np.full((image_count, height, width), 255, np.uint8)
    for image, label in zip(images, labels, strict=True):
        lines = image if label == "lying" else image.T
        start = len(lines) // 2 + rng.integers(-2, 1)
        lines[start : start + 2] = rng.integers(0, 90, lines[:2].shape)
    return images, labels


def is_horizontal(images):
    """Return whether row means vary more than column means. This is independent of cogsim."""
    return images.mean(axis=2).std(axis=1) > images.mean(axis=1).std(axis=1)


def save_images(directory, images, labels, suffix=".png", **options):
    """Save arrays or Pillow images under `directory`. A label may be a path, such as "train/a"."""
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (directory / label).mkdir(parents=True, exist_ok=True)
        image = image if isinstance(image, Image.Image) else Image.fromarray(image)
        image.save(directory / label / f"{index:03}{suffix}", **options)
    return directory


def draw_disc(width, height=None):
    """Return a uint8 mask of an ellipse that spans the middle three quarters of the image."""
    height = height or width
    image = Image.new("L", (width, height))
    box = width // 8, height // 8, width - 1 - width // 8, height - 1 - height // 8
    ImageDraw.Draw(image).ellipse(box, 255)
    return np.asarray(image)


def read_pixels(*arguments, **keywords):
    """Return the images of `Task.from_images` as integers from 0 to 255."""
    task = Task.from_images(*arguments, **keywords)
    return convert_to_images(task.space, task.inputs).astype(int)


def get_advised_keywords(error_pattern, *arguments, **keywords):
    """Expect an error that matches `error_pattern`, and return each `keyword=value` as a dict."""
    with pytest.raises(CogsimError, match=error_pattern) as error:
        Task.from_images(*arguments, **keywords)
    assignments = re.findall(r'\w+=(?:"[^"]*"|\[[^]]*]|\d+)', str(error.value))
    return [tomllib.loads(assignment) for assignment in assignments]
