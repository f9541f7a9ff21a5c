"""Synthetic images of simple shapes, which vary in position, size, rotation and intensity."""

import numpy as np
from PIL import Image, ImageDraw

_CROSS_HALF_WIDTH = 0.3
SHAPE_VERTICES = {
    "circle": 0.9 * np.exp(2j * np.pi * np.arange(60) / 60),
    "cross": np.outer(
        1j ** np.arange(4),
        [
            1 - _CROSS_HALF_WIDTH * 1j,
            1 + _CROSS_HALF_WIDTH * 1j,
            _CROSS_HALF_WIDTH + _CROSS_HALF_WIDTH * 1j,
        ],
    ).ravel(),
    "square": 0.85 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]),
    "triangle": np.array([-1j, 1 + 0.85j, -1 + 0.85j]),
}
"""Each shape's vertices, as complex numbers."""


def draw_shapes(
    image_count: int, side_pixels: int, seed: int, in_color: bool = False, outline: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return uint8 images of dark shapes on white, and the shapes' names as labels."""
    rng = np.random.default_rng(seed)
    labels = np.resize(list(SHAPE_VERTICES), image_count)
    images = []
    for label in labels:
        supersampled_side = 4 * side_pixels  # Drawing large and then reducing smooths the edges.
        center = complex(*rng.uniform(0.4, 0.6, 2))
        radius, tilt = rng.uniform(0.22, 0.36), rng.uniform(-0.2, 0.2)
        points = supersampled_side * (center + radius * np.exp(1j * tilt) * SHAPE_VERTICES[label])
        vertices = [(point.real, point.imag) for point in points]
        fill_color = (
            tuple(rng.integers(0, 200, 3).tolist()) if in_color else int(rng.integers(0, 60))
        )
        image = Image.new(
            "RGB" if in_color else "L", (supersampled_side, supersampled_side), "white"
        )
        if outline:
            ImageDraw.Draw(image).line(
                vertices + vertices[:2], fill_color, supersampled_side // 14, joint="curve"
            )
        else:
            ImageDraw.Draw(image).polygon(vertices, fill_color)
        images.append(np.asarray(image.reduce(4)))
    return np.array(images), labels
