"""Split directories are not categories, and a flat directory gets advice that works."""

import re

import pandas as pd
import pytest

from cogsim import Task
from cogsim.core.errors import CogsimError
from cogsim.tables import TableWarning
from tests.images.image_sets import build_bar_images, get_advised_keywords, save_images


def create_image_tree(directory, layout):
    subdirectories = layout.split()
    return save_images(directory, build_bar_images(len(subdirectories))[0], subdirectories)


def read_labels(*arguments, **keywords):
    return "".join(Task.from_images(*arguments, **keywords).labels)


@pytest.mark.parametrize(
    ("layout", "pooled_labels", "single_labels"),
    [
        ("train/a train/a train/b test/a test/b", "aaabb", "aab"),
        ("train/a train/b train/c val/a val/b test/c", "aabbcc", "abc"),
        ("Training_set/a Training_set/b val2017/c", "abc", "ab"),
        ("day1/a day1/b day1/b day2/a day2/b", "aabbb", "abb"),
    ],
)
def test_split_directories_raise_and_all_remedies_work(
    tmp_path, layout, pooled_labels, single_labels
):
    create_image_tree(tmp_path, layout)
    pool_keywords, keep_keywords = get_advised_keywords(
        "same subdirectories|may name splits", tmp_path
    )
    assert read_labels(tmp_path, **pool_keywords) == pooled_labels
    assert set(Task.from_images(tmp_path, **keep_keywords).categories) == {
        path.name for path in tmp_path.iterdir()
    }
    with pytest.raises(CogsimError) as error:
        Task.from_images(tmp_path)
    assert read_labels(re.search("read (.*) alone", str(error.value))[1]) == single_labels


def test_unlabeled_split_is_skipped_with_warning(tmp_path):
    pool_keywords, _ = get_advised_keywords(
        "may name splits", create_image_tree(tmp_path, "train/a train/b unlabelled")
    )
    with pytest.warns(TableWarning, match="left out unlabelled/002.png"):
        assert read_labels(tmp_path, **pool_keywords) == "ab"


@pytest.mark.parametrize(
    "layout",
    [
        "a/train a/test b/train b/test",
        "a/images b/images",
        "a/x a/y b/z b/w",
        "a a a a/old a/new b b b/old",
        "car train",
        "contest interval",
    ],
)
def test_other_nesting_keeps_top_level_categories(tmp_path, layout):
    expected = [subdirectory.split("/")[0] for subdirectory in layout.split()]
    assert Task.from_images(create_image_tree(tmp_path, layout)).labels.tolist() == expected


@pytest.mark.parametrize(
    ("layout", "keywords"), [(". .", {}), (". .", {"label": "kind"}), ("test train", {})]
)
def test_directory_without_categories_suggests_table(tmp_path, layout, keywords):
    cause = "a table with the columns file and category"
    label, file_column, *_ = get_advised_keywords(
        cause, create_image_tree(tmp_path, layout), **keywords
    )
    files = sorted(path.relative_to(tmp_path) for path in tmp_path.rglob("*.png"))
    pd.DataFrame({"file": files, "category": ["a", "b"]}).to_csv(tmp_path / "set.csv")
    assert read_labels(tmp_path / "set.csv", **label, **file_column) == "ab"


def test_wrapper_directory_error_names_inner_directory(tmp_path):
    with pytest.raises(CogsimError) as error:
        Task.from_images(create_image_tree(tmp_path, "data/a data/b"))
    assert read_labels(re.search("inside (.*), read that", str(error.value))[1]) == "ab"


def test_excessive_category_depth_raises(tmp_path):
    get_advised_keywords(
        "smaller category_depth", create_image_tree(tmp_path, "a b"), category_depth=2
    )
    assert read_labels(tmp_path, category_depth=1) == "ab"
