"""The image features that `benchmarks.features` times, by image count and by pixel count."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from io import BytesIO
from math import isqrt
from pathlib import Path

import numpy as np
from PIL import Image

import cogsim
from benchmarks.drawn_shapes import draw_shapes
from benchmarks.workloads import BenchmarkFeature, Job, Workload, allocate_scratch_path
from cogsim.generator.examples import Examples
from cogsim.images.limits import MAX_SIDE
from cogsim.images.writing import build_contact_sheet, encode_png
from oracles import cascade as oracle

BASE_IMAGE_COUNT, BASE_PIXEL_COUNT = 200, 1600
"""Ten times BASE_PIXEL_COUNT is just within the limit of 128 pixels a side."""
EXAMPLE_COUNT = 32
LESIONS = {"gate-lapses": [0.5], "weight-noise": [0.5], "memory-blur": [0.5]}
TRIALS = {"count": 8, "steps": 16}
"""Explicit, because the default trial count and length depend on the task's size."""

ImageWorkload = Callable[[int, int], Job]
"""A function from the image count and the pixels per image to a job."""


@cache
def get_shape_images(image_count: int, pixel_count: int) -> tuple[np.ndarray, np.ndarray]:
    return draw_shapes(image_count, isqrt(pixel_count), seed=7)


def write_image_directory(image_directory: Path, image_count: int, pixel_count: int) -> Path:
    """Write PNG files, with one subdirectory per category."""
    for index, (image, label) in enumerate(
        zip(*get_shape_images(image_count, pixel_count), strict=True)
    ):
        Path(image_directory, label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(Path(image_directory, label, f"{index}.png"))
    return image_directory


def write_command_files(output_directory: str) -> None:
    """Write the small and large image directories and networks for `benchmarks.commands`."""
    for name, size in {"few-pictures": (100, 16 * 16), "many-pictures": (2000, 64 * 64)}.items():
        write_image_directory(Path(output_directory, name), *size)
        get_image_network(*size).save(Path(output_directory, f"{name}.npz"))


@cache
def get_image_directory(image_count: int, pixel_count: int) -> Path:
    return write_image_directory(allocate_scratch_path(), image_count, pixel_count)


@cache
def get_image_task(image_count: int, pixel_count: int) -> cogsim.Task:
    return cogsim.Task.from_images(*get_shape_images(image_count, pixel_count), size=MAX_SIDE)


@cache
def get_image_network(image_count: int, pixel_count: int) -> cogsim.Network:
    return cogsim.grow(get_image_task(image_count, pixel_count), seed=1).network


def _warm_up_job(job: Job) -> Job:
    """Call `job` once to fill its caches, and return it."""
    job()
    return job


def prepare_array_read_job(image_count: int, pixel_count: int) -> Job:
    return partial(
        cogsim.Task.from_images, *get_shape_images(image_count, pixel_count), size=MAX_SIDE
    )


def prepare_numpy_array_read_job(image_count: int, pixel_count: int) -> Job:
    return partial(_standardize_images, get_shape_images(image_count, pixel_count)[0])


def prepare_file_read_job(image_count: int, pixel_count: int) -> Job:
    return partial(
        cogsim.Task.from_images, get_image_directory(image_count, pixel_count), size=MAX_SIDE
    )


def prepare_pillow_file_read_job(image_count: int, pixel_count: int) -> Job:
    image_directory = get_image_directory(image_count, pixel_count)
    return lambda: _standardize_images(
        np.array([Image.open(path) for path in image_directory.glob("*/*.png")])
    )


def _standardize_images(images: np.ndarray) -> np.ndarray:
    centered = images - images.mean(axis=0)
    return centered / centered.std()


def prepare_growth_job(image_count: int, pixel_count: int) -> Job:
    """Grow on a fresh copy at each call: a task caches its components, settings and prior."""
    task = get_image_task(image_count, pixel_count)
    return lambda: cogsim.grow(replace(task), seed=1).network


def prepare_five_unit_growth_job(image_count: int, pixel_count: int) -> Job:
    """Fix the number of hidden units, which would otherwise depend on `image_count`."""
    return _warm_up_job(
        partial(cogsim.grow, get_image_task(image_count, pixel_count), stop="never", max_recruits=5)
    )


def prepare_growth_to_criterion_job(image_count: int, pixel_count: int) -> Job:
    return _warm_up_job(
        partial(cogsim.grow, get_image_task(image_count, pixel_count), stop="victory")
    )


def prepare_numpy_growth_to_criterion_job(image_count: int, pixel_count: int) -> Job:
    """Use the numpy oracle, which trains on pixels instead of principal components."""
    return partial(oracle.grow_cascade, get_image_task(image_count, pixel_count), 0)


def prepare_generation_job(image_count: int, pixel_count: int) -> Job:
    model = get_image_network(image_count, pixel_count)
    return _warm_up_job(partial(cogsim.generate, model, "circle", EXAMPLE_COUNT, steps=128))


def prepare_completion_job(image_count: int, pixel_count: int) -> Job:
    """Alternate between two top halves, because the prior for the last fragment is cached."""
    model = get_image_network(image_count, pixel_count)
    labeled_images = get_shape_images(image_count, pixel_count)
    fragments = labeled_images[0][:2].astype(float)
    fragments[:, isqrt(pixel_count) // 2 :] = np.nan
    return lambda: [
        cogsim.generate(model, label, EXAMPLE_COUNT // 2, steps=128, fragment=fragment)
        for fragment, label in zip(fragments, labeled_images[1][:2], strict=True)
    ]


def prepare_save_and_load_job(image_count: int, pixel_count: int) -> Job:
    model, path = get_image_network(image_count, pixel_count), allocate_scratch_path(".npz")
    return lambda: (model.save(path), cogsim.load(path))


def _build_image_examples(image_count: int, pixel_count: int) -> Examples:
    task = get_image_task(image_count, pixel_count)
    return Examples(task.inputs, "circle", task.space)


def prepare_png_write_job(image_count: int, pixel_count: int) -> Job:
    examples = _build_image_examples(image_count, pixel_count)
    return lambda: list(map(encode_png, examples.to_images()))


def prepare_pillow_png_write_job(image_count: int, pixel_count: int) -> Job:
    images = get_shape_images(image_count, pixel_count)[0]
    return lambda: [Image.fromarray(image).save(BytesIO(), "PNG") for image in images]


def prepare_sheet_write_job(image_count: int, pixel_count: int) -> Job:
    examples = _build_image_examples(image_count, pixel_count)
    return lambda: encode_png(build_contact_sheet(examples.to_images()))


def prepare_imagery_batch_job(image_count: int, pixel_count: int) -> Job:
    """Run two subjects of the imagery study, from reading the files to storing the scores."""
    source = {"images": str(get_image_directory(image_count, pixel_count)), "size": MAX_SIDE}
    spec = {"study": "imagery", "tasks": [source], "lesions": LESIONS, "trials": TRIALS}
    return lambda: cogsim.run(spec, allocate_scratch_path(), subjects=2, jobs=1, report=False)


def prepare_explorer_job(image_count: int, pixel_count: int) -> Job:
    task = get_image_task(image_count, pixel_count)
    settings = {"ages": 2, "lesions": LESIONS, "trials": TRIALS}
    return lambda: cogsim.explore(replace(task), allocate_scratch_path(".html"), **settings)


def build_count_and_size_features(
    name: str, workload: ImageWorkload, baseline: tuple[str, ImageWorkload] | None = None
) -> list[BenchmarkFeature]:
    """Return two features for `workload`: one varies the image count, and one the pixel count."""

    def bind_pixel_count(workload: ImageWorkload) -> Workload:
        return lambda image_count: workload(image_count, BASE_PIXEL_COUNT)

    def bind_image_count(workload: ImageWorkload) -> Workload:
        return lambda pixel_count: workload(BASE_IMAGE_COUNT, pixel_count)

    dimensions = (
        (BASE_IMAGE_COUNT, "pictures", bind_pixel_count),
        (BASE_PIXEL_COUNT, "pixels", bind_image_count),
    )
    return [
        BenchmarkFeature(
            f"{name}, {unit}",
            base_size,
            unit,
            bind(workload),
            baseline and (baseline[0], bind(baseline[1])),
        )
        for base_size, unit, bind in dimensions
    ]


IMAGE_FEATURES = [
    *build_count_and_size_features(
        "read arrays", prepare_array_read_job, ("numpy", prepare_numpy_array_read_job)
    ),
    *build_count_and_size_features(
        "read PNG files", prepare_file_read_job, ("Pillow", prepare_pillow_file_read_job)
    ),
    *build_count_and_size_features("grow, a new set", prepare_growth_job),
    *build_count_and_size_features("grow 5 units", prepare_five_unit_growth_job),
    *build_count_and_size_features(
        "grow to victory",
        prepare_growth_to_criterion_job,
        ("numpy", prepare_numpy_growth_to_criterion_job),
    ),
    *build_count_and_size_features(f"generate {EXAMPLE_COUNT}", prepare_generation_job),
    *build_count_and_size_features("complete a half", prepare_completion_job),
    *build_count_and_size_features("save and load", prepare_save_and_load_job),
    *build_count_and_size_features(
        "write PNG files", prepare_png_write_job, ("Pillow", prepare_pillow_png_write_job)
    ),
    *build_count_and_size_features("write a sheet", prepare_sheet_write_job),
    *build_count_and_size_features("imagery batch", prepare_imagery_batch_job),
    *build_count_and_size_features("explore", prepare_explorer_job),
]
