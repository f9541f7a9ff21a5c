"""The three views of examples: over an evidence map, on pairs of features, or as a gallery.

A view serialises arrays to the compact text that page.js draws. Each view has a size budget, so the
size of a page does not grow with the size of its task.
"""

from base64 import b64encode
from dataclasses import replace
from io import BytesIO
from math import isqrt, sqrt
from typing import Any

import numpy as np
from PIL import Image

from cogsim.analysis.plots.stimuli import select_discriminative_columns
from cogsim.core.seeds import build_rng
from cogsim.core.space import Column
from cogsim.core.task import Task
from cogsim.experiment import battery
from cogsim.explorer.frames import PageFrame, PagePlan
from cogsim.images.pixels import convert_to_images, get_image_shape

JsonObject = dict[str, Any]

MAX_TRAINING_ITEMS = 600
"""Per plot."""
MAX_FEATURES = 6
MAX_POINTS, MAX_IMAGES = 64, 12
"""Displayed examples per category and frame."""
IMAGES_PER_ROW = 4
COORDINATE_BUDGET = 750_000
"""The total for all frames' points, at two bytes per coordinate."""
MAP_PIXEL_BUDGET = 5_000_000
"""The total for all maps. PNG compression stores far less than a byte per pixel."""
IMAGE_BYTE_BUDGET = 8_000_000
"""The total for all frames' images, before compression."""
MAX_QUANTIZED_COORDINATE = 2**16 - 1
"""A coordinate is stored as an integer from 0 to this value, along its axis."""
MAP_SHADE_COUNT = 32
MAP_COLOR = (125, 185, 225)


class FeatureView:
    """A scatter plot of examples and training items, on the most discriminative features.

    `displayed_count` is the number of examples displayed per category and frame.
    """

    kind = "features"

    def __init__(self, plan: PagePlan) -> None:
        self._training_task = plan.exam.old
        space = self._training_task.space
        self._feature_indices = list(range(len(space)))
        if len(space) > 2:
            self._feature_indices = self._rank_feature_indices()
        self._columns = [space.columns[index] for index in self._feature_indices]
        self._jitter = np.array([_compute_jitter_width(column) for column in self._columns])
        self._low = space.low[self._feature_indices] - 2 * self._jitter
        self._high = space.high[self._feature_indices] + 2 * self._jitter
        points_per_panel = COORDINATE_BUDGET // (_count_panels(plan) * len(self._feature_indices))
        self.displayed_count = max(1, min(points_per_panel, MAX_POINTS, plan.case.trials.count))

    def _rank_feature_indices(self) -> list[int]:
        """Put the best pair of features first, because the page initially plots those."""
        inputs, answers = self._training_task.inputs, self._training_task.answers
        rankings = [
            select_discriminative_columns(inputs, answers, count) for count in (2, MAX_FEATURES)
        ]
        return list(dict.fromkeys(rankings[0] + rankings[1])) or [0]

    def serialize_static_data(self) -> JsonObject:
        """Return the data that all frames use. Call it after the last `serialize_frame`."""
        indices_by_category = _sample_indices_by_category(
            self._training_task, MAX_TRAINING_ITEMS // len(self._training_task.categories)
        )
        axes = [
            {"name": column.name, "low": low, "high": high, "levels": list(map(str, column.levels))}
            for column, low, high in zip(self._columns, self._low, self._high, strict=True)
        ]
        items = [
            self._encode_points(self._training_task.inputs[indices])
            for indices in indices_by_category
        ]
        return {"axes": axes, "positions": MAX_QUANTIZED_COORDINATE, "items": items}

    def serialize_frame(self, frame: PageFrame) -> JsonObject:
        """Return the data of `frame`, with one entry of "examples" per category."""
        return {
            "examples": [
                self._encode_points(category_examples[: self.displayed_count])
                for category_examples in frame.examples
            ]
        }

    def _encode_points(self, rows: np.ndarray) -> str:
        # A trial's jitter is the same in every frame, so a point moves only if its example does.
        offsets = build_rng(0, "jitter").uniform(-1, 1, (len(rows), len(self._feature_indices)))
        values = rows[:, self._feature_indices] + self._jitter * offsets
        fractions = np.clip((values - self._low) / (self._high - self._low), 0, 1)
        return b64encode(
            np.rint(fractions * MAX_QUANTIZED_COORDINATE).astype("<u2").tobytes()
        ).decode()


class MapView(FeatureView):
    """A scatter plot over the learner's evidence map, for tasks with two numeric inputs."""

    kind = "map"

    def __init__(self, plan: PagePlan) -> None:
        super().__init__(plan)
        self._exam = replace(plan.exam, trials=1, steps=1)  # Only the snapshot's map is used.
        learner_conditions = [
            condition
            for condition in plan.conditions
            if condition.lesion and condition.lesion.site == "learner"
        ]
        map_count = (
            len(plan.ages) * (1 + len(learner_conditions)) * len(self._training_task.categories)
        )
        self._side_pixels = min(battery.MAP_RESOLUTION, isqrt(MAP_PIXEL_BUDGET // map_count))
        self._map_indices_by_url: dict[str, int] = {}
        self._map_indices_by_module: dict[object, list[int]] = {}

    def serialize_static_data(self) -> JsonObject:
        space, half_pixel_fraction = self._training_task.space, 0.5 / (battery.MAP_RESOLUTION - 1)
        # The outermost pixels are centred on the limits of the space.
        margin = half_pixel_fraction * (space.high - space.low)
        extent = {"low": (space.low - margin).tolist(), "high": (space.high + margin).tolist()}
        return super().serialize_static_data() | {
            "maps": list(self._map_indices_by_url),
            "extent": extent,
        }

    def serialize_frame(self, frame: PageFrame) -> JsonObject:
        learned_module = frame.state.learned_module
        if learned_module not in self._map_indices_by_module:
            evidence = battery.snapshot(self._exam, [frame.state])["map"][0]
            self._map_indices_by_module[learned_module] = [
                self._map_indices_by_url.setdefault(
                    self._encode_evidence_map(category_evidence), len(self._map_indices_by_url)
                )
                for category_evidence in np.moveaxis(evidence, -1, 0)
            ]
        return super().serialize_frame(frame) | {
            "maps": self._map_indices_by_module[learned_module]
        }

    def _encode_evidence_map(self, evidence: np.ndarray) -> str:
        """Return a PNG data URL: white for evidence 0, blue for 1. The second input points up."""
        shades = np.rint(np.clip(evidence[::-1], 0, 1) * (MAP_SHADE_COUNT - 1)).astype(np.uint8)
        image = Image.fromarray(shades).resize(
            (self._side_pixels, self._side_pixels), Image.Resampling.BOX
        )
        palette = np.linspace((255, 255, 255), MAP_COLOR, MAP_SHADE_COUNT)
        image.putpalette(np.rint(palette).astype(np.uint8).tobytes())
        return _encode_png_data_url(image)


class GalleryView:
    """A gallery of images. To fit the budget, it reduces their count and then their size.

    `displayed_count` is the number of examples displayed per category and frame. `original_size`
    and `displayed_size` are (width, height) in pixels, in the task and on the page.
    """

    kind = "gallery"

    def __init__(self, plan: PagePlan) -> None:
        self._training_task = plan.exam.old
        space = self._training_task.space
        height, width, *_ = get_image_shape(space)
        images_per_panel = IMAGE_BYTE_BUDGET / (_count_panels(plan) * len(space))
        row_count = int(
            np.clip(images_per_panel // IMAGES_PER_ROW, 1, MAX_IMAGES // IMAGES_PER_ROW)
        )
        self.displayed_count = min(row_count * IMAGES_PER_ROW, plan.case.trials.count)
        scale = min(1.0, sqrt(images_per_panel / self.displayed_count))
        self.original_size = (width, height)
        self.displayed_size = (max(1, int(width * scale)), max(1, int(height * scale)))

    def serialize_static_data(self) -> JsonObject:
        """Return the data that all frames use."""
        items = [
            {
                "strip": self._encode_image_strip(self._training_task.inputs[indices]),
                "count": len(indices),
            }
            for indices in _sample_indices_by_category(self._training_task, MAX_IMAGES)
        ]
        return {"width": self.displayed_size[0], "height": self.displayed_size[1], "items": items}

    def serialize_frame(self, frame: PageFrame) -> JsonObject:
        """Return the data of `frame`, with one entry of "examples" per category."""
        return {
            "examples": [
                self._encode_image_strip(category_examples[: self.displayed_count])
                for category_examples in frame.examples
            ]
        }

    def _encode_image_strip(self, rows: np.ndarray) -> str:
        """Stack the images in `rows` vertically, and return one PNG data URL."""
        if not len(rows):  # A rare category may have no item in the exam's sample of a large task.
            return ""
        strip = Image.fromarray(
            np.concatenate(list(convert_to_images(self._training_task.space, rows)))
        )
        width, height = self.displayed_size
        return _encode_png_data_url(strip.resize((width, height * len(rows)), Image.Resampling.BOX))


ExampleView = FeatureView | GalleryView


def build_example_view(plan: PagePlan) -> ExampleView:
    space = plan.case.task.space
    if space.picture_shape:
        return GalleryView(plan)
    if len(space) == 2 and not any(column.levels for column in space.columns):
        return MapView(plan)
    return FeatureView(plan)


def _count_panels(plan: PagePlan) -> int:
    """Return the number of example sets on the page: one per frame and category."""
    return plan.frame_count * len(plan.case.task.categories)


def _compute_jitter_width(column: Column) -> float:
    """Return the jitter half-width that separates coincident points on a discrete `column`."""
    if column.low == column.high:
        return 0.25
    if column.values:
        return 0.25 * float(np.diff(column.values).min(initial=column.high - column.low))
    return 0.25 * (column.value_spacing or column.precision)


def _sample_indices_by_category(task: Task, max_count: int) -> list[np.ndarray]:
    """Return up to `max_count` random item indices for each category of `task`."""
    order = build_rng(0, "items").permutation(len(task.answers))
    return [
        order[task.answers[order] == index][:max_count] for index in range(len(task.categories))
    ]


def _encode_png_data_url(image: Image.Image) -> str:
    buffer = BytesIO()
    image.save(buffer, "PNG")
    return f"data:image/png;base64,{b64encode(buffer.getvalue()).decode()}"
