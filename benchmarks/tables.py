"""Compare default learning and generation on tables with scikit-learn.

python -m benchmarks.tables [FILE ...] [--only NAME ...] [--splits 5]
python -m benchmarks.tables --large

Each split holds out a quarter of a table's rows. A subject, two judges and an MLP learn the rest.

valid     the fraction of 200 examples of each category that a judge assigns to that category
real      the same fraction for real held-out rows, averaged over categories
accuracy  on the held-out rows, beside that of a default MLPClassifier
spread    the median over columns of the examples' sd divided by the real category's
copies    the fraction of examples that equal a training row

The first judge is cogsim's, and the second is a default SVC. A miss is a metric that is more than
3 points below its reference. Each FILE is an additional CSV table, with the label column last.
"""

import argparse
import resource
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.timing import time_interleaved_jobs  # isort: skip

import numpy as np
import pandas as pd
import statsmodels.datasets as statsmodels
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import cogsim
from benchmarks.realism import build_table_task, compute_copy_fraction
from cogsim.measures.judge import judge
from oracles import cascade as oracle
from oracles.shepard import SHEPARD_CATEGORIES, build_shepard_table

NamedTables = Iterator[tuple[str, pd.DataFrame]]

EXAMPLE_COUNT = 200
TOLERANCE_POINTS = 3
REFERENCE_METRICS = {"valid": "real", "valid SVC": "real SVC", "accuracy": "MLP"}
"""The reference metric for each metric that has a target."""
RESCALED_TABLE_NAMES = ("iris", "sonar")


def build_labeled_frame(X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x").assign(label=y)


def load_development_tables() -> NamedTables:
    """Yield the public and synthetic tables that were used to choose the defaults."""
    for name in ("iris", "digits", "wine", "breast_cancer"):
        yield name, build_labeled_frame(*getattr(datasets, f"load_{name}")(return_X_y=True))
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    yield "diabetes", build_labeled_frame(X, y > np.median(y))
    fair = statsmodels.fair.load_pandas().data[::4]
    yield "affairs", fair.assign(affairs=fair.affairs > 0)
    travel = statsmodels.modechoice.load_pandas().data
    travel["mode"] = travel["mode"].map({1: "air", 2: "train", 3: "bus", 4: "car"})
    yield "travel", travel.drop(columns=["individual", "choice"]).assign(label=travel.choice)
    health = statsmodels.randhie.load_pandas().data[::13]
    yield "health", health.drop(columns="mdvis").assign(label=health.mdvis > 5)
    yield "moons", build_labeled_frame(*datasets.make_moons(400, noise=0.3, random_state=0))
    yield (
        "shells",
        build_labeled_frame(
            *datasets.make_gaussian_quantiles(n_samples=600, n_features=5, random_state=0)
        ),
    )
    skewed = {"n_informative": 6, "n_classes": 3, "weights": [0.8, 0.15], "random_state": 7}
    yield "unbalanced", build_labeled_frame(*datasets.make_classification(1000, 15, **skewed))
    firms = statsmodels.grunfeld.load_pandas().data
    yield "grunfeld", firms[["invest", "value", "capital", "firm"]]
    schools = statsmodels.star98.load_pandas().data
    yield "schools", schools.iloc[:, 2:14].assign(label=schools.NABOVE > schools.NBELOW)
    X, y = datasets.make_friedman1(500, noise=1, random_state=0)
    yield "friedman", build_labeled_frame(X, np.digitize(y, np.quantile(y, [1 / 3, 2 / 3])))
    yield (
        "blobs",
        build_labeled_frame(
            *datasets.make_blobs([300, 100, 40, 20], 8, cluster_std=6, random_state=3)
        ),
    )
    X, y = datasets.make_classification(400, 8, n_informative=5, random_state=11)
    yield "levels", build_labeled_frame(np.array(list("abcd"))[np.digitize(X, [-1, 0, 1])], y)
    survey = statsmodels.anes96.load_pandas().data
    yield "survey", survey.drop(columns=["PID", "vote"]).assign(label=np.sign(survey.PID - 3))
    X, y = datasets.make_friedman3(400, noise=0.1, random_state=0)
    yield "impedance", build_labeled_frame(X, y > np.median(y))
    X, t = datasets.make_swiss_roll(600, noise=1, random_state=0)
    yield "roll", build_labeled_frame(X, (t // 2.5 % 3).astype(int))
    wide = {"n_informative": 8, "n_classes": 3, "class_sep": 1.5, "random_state": 21}
    yield "wide", build_labeled_frame(*datasets.make_classification(300, 30, **wide))


def load_held_out_tables() -> NamedTables:
    """Yield tables that did not influence the defaults. Move one to the other list if it does."""
    credit = statsmodels.ccard.load_pandas().data
    yield "credit", credit[["AVGEXP", "AGE", "INCOME", "OWNRENT"]]

    quarters = statsmodels.macrodata.load_pandas().data.query("year >= 1960")
    yield "economy", quarters[["infl", "tbilrate", "unemp"]].assign(decade=quarters.year // 10)

    activity = statsmodels.sunspots.load_pandas().data.SUNACTIVITY.to_numpy()
    years = np.lib.stride_tricks.sliding_window_view(activity, 5)
    yield "sunspots", build_labeled_frame(years[:, :-1], years[:, -1] > years[:, -2])

    counts, topics = datasets.make_multilabel_classification(
        900, n_classes=4, n_labels=1, allow_unlabeled=False, random_state=0
    )
    one_topic = topics.sum(axis=1) == 1
    yield "documents", build_labeled_frame(counts[one_topic], topics[one_topic].argmax(axis=1))

    photograph = datasets.load_sample_image("china.jpg")
    height, width, _ = photograph.shape
    row, column = np.random.default_rng(0).integers([height, width], size=(900, 2)).T
    yield "pixels", build_labeled_frame(photograph[row, column], 3 * row // height)


def build_sklearn_pipeline(estimator: object) -> Pipeline:
    """Prefix `estimator` with one-hot encoding and standardisation."""
    categorical_step = (
        OneHotEncoder(sparse_output=False),
        make_column_selector(dtype_exclude="number"),
    )
    encoder = make_column_transformer(categorical_step, remainder="passthrough")
    return make_pipeline(encoder, StandardScaler(), estimator)


def evaluate_split(training: pd.DataFrame, held_out: pd.DataFrame, seed: int) -> dict[str, float]:
    """Return one subject's metrics. Labels must be category indices."""
    task = build_table_task(training)
    network = cogsim.grow(task, seed).network
    X, y = training.iloc[:, :-1], training.iloc[:, -1]
    real, true_labels = held_out.iloc[:, :-1], held_out.iloc[:, -1]
    svc = build_sklearn_pipeline(SVC()).fit(X, y)
    mlp = build_sklearn_pipeline(MLPClassifier(random_state=seed)).fit(X, y)

    examples = [
        cogsim.generate(network, category, EXAMPLE_COUNT, seed).x for category in task.categories
    ]
    imagined = np.concatenate(examples)
    requested_categories = np.repeat(task.categories, EXAMPLE_COUNT)
    spreads = []
    for index, rows in enumerate(examples):
        sd = task.inputs[task.answers == index].std(axis=0)
        spreads.append(np.median(rows.std(axis=0)[sd > 0] / sd[sd > 0]))

    def classify_with_judge(rows: np.ndarray) -> np.ndarray:
        return task.coding.get_category_names(judge(task)(rows))

    fractions = {
        "valid": np.mean(classify_with_judge(imagined) == requested_categories),
        "real": balanced_accuracy_score(
            true_labels, classify_with_judge(task.space.to_numeric(real))
        ),
        "valid SVC": svc.score(task.space.to_frame(imagined), requested_categories),
        "real SVC": balanced_accuracy_score(true_labels, svc.predict(real)),
        "accuracy": np.mean(network.classify(real) == true_labels),
        "MLP": mlp.score(real, true_labels),
        "copies": compute_copy_fraction(imagined, task.inputs),
    }
    return {name: 100 * fraction for name, fraction in fractions.items()} | {
        "spread": np.mean(spreads)
    }


def evaluate_table(table: pd.DataFrame, split_count: int) -> pd.Series:
    """Return the mean metrics over `split_count` stratified splits."""
    label = table.columns[-1]
    table = table.assign(**{label: pd.factorize(table[label], sort=True)[0]})
    splitter = StratifiedShuffleSplit(split_count, test_size=0.25, random_state=1)
    return pd.DataFrame(
        evaluate_split(table.iloc[train], table.iloc[test], seed)
        for seed, (train, test) in enumerate(splitter.split(table, table[label]))
    ).mean()


def print_evaluation_table(
    title: str, tables: Iterable[tuple[str, pd.DataFrame]], split_count: int
) -> None:
    """Print a Markdown table row by row, and then the number of tables with a miss."""
    miss_flags = []
    for name, table in tables:
        metrics = evaluate_table(table, split_count)
        if not miss_flags:
            print(f"\n{title}\n\n| table | {' | '.join(metrics.index)} | misses |")
            print("|---" * (len(metrics) + 2) + "|")
        misses = [
            key
            for key, reference in REFERENCE_METRICS.items()
            if metrics[key] < metrics[reference] - TOLERANCE_POINTS
        ]
        cells = [f"{value:.{2 if key == 'spread' else 1}f}" for key, value in metrics.items()]
        print(f"| {name} | {' | '.join(cells)} | {', '.join(misses)} |", flush=True)
        miss_flags.append(bool(misses))
    if miss_flags:
        print(f"\n{sum(miss_flags)} of {len(miss_flags)} rows have a miss.")


def rescale_two_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Multiply the column with the largest sd by 1e-6, and add 1e6 to that with the next."""
    first, second = table.iloc[:, :-1].select_dtypes("number").std().nlargest(2).index
    return table.assign(**{first: table[first] * 1e-6, second: table[second] + 1e6})


def evaluate_shepard_types() -> None:
    for shepard_type in SHEPARD_CATEGORIES:
        task = build_table_task(build_shepard_table(shepard_type))
        subjects = [cogsim.grow(task, seed) for seed in range(100)]
        members = set(map(tuple, task.inputs[task.answers == 0]))
        example_sets = (
            cogsim.generate(subject.network, "A", 200, seed)
            for seed, subject in enumerate(subjects)
        )
        rows = [list(map(tuple, examples.x)) for examples in example_sets]
        solved_count = sum(subject.solved for subject in subjects)
        member_fraction = np.mean(
            [[row in members for row in subject_rows] for subject_rows in rows]
        )
        full_coverage_count = sum(members <= set(subject_rows) for subject_rows in rows)
        print(
            f"type {shepard_type:3}: {solved_count} of 100 learn it; "
            f"{member_fraction:.2%} of examples are members; {full_coverage_count} imagine all four"
        )


def benchmark_large_table() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 50))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:].sum(axis=1) / 10 > rng.normal(
        0, 0.3, len(X)
    )
    with tempfile.TemporaryDirectory() as scratch_directory:
        path, header = (
            Path(scratch_directory, "large.csv"),
            ",".join([*map("x{}".format, range(50)), "label"]),
        )
        np.savetxt(path, np.column_stack([X, y]), "%.6g", ",", header=header, comments="")
        del X
        start_time = time.process_time()
        task = cogsim.Task.from_table(path, "label")
    read_end_time = time.process_time()
    subject = cogsim.grow(task)
    print(subject, f"held-out accuracy {subject.held_out_accuracy:.1%}")
    print(
        f"100,000 x 50: read in {read_end_time - start_time:.1f} s, "
        f"learnt in {time.process_time() - read_end_time:.1f} s"
    )
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:.0f} MB")

    epoch_counts = [0, 0]

    def grow_with_cogsim() -> None:
        epoch_counts[0] = cogsim.grow(task, stop="victory", max_recruits=2).epochs

    def grow_with_numpy() -> None:
        epoch_counts[1] = oracle.grow_cascade(task, 0, max_recruits=2)[2]

    cogsim_milliseconds, numpy_milliseconds = (
        1000
        * np.array(time_interleaved_jobs(grow_with_cogsim, grow_with_numpy, round_count=1))
        / epoch_counts
    )
    print(
        f"an epoch takes {cogsim_milliseconds:.1f} ms, and {numpy_milliseconds:.1f} ms in numpy: "
        f"{numpy_milliseconds / cogsim_milliseconds:.1f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="tables by name, or 'shepard'")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--large", action="store_true", help="a table of 100,000 rows instead")
    arguments = parser.parse_args()
    if arguments.large:
        return benchmark_large_table()
    warnings.filterwarnings("ignore", module="sklearn")

    development_tables = dict(load_development_tables()) | {
        path.stem: pd.read_csv(path) for path in arguments.files
    }
    held_out_tables = dict(load_held_out_tables())
    names = [*development_tables, *held_out_tables, "shepard"]
    selected_names = set(arguments.only or names)
    if unknown_names := selected_names - set(names):
        parser.error(f"no table is called {min(unknown_names)}; there are {', '.join(names)}")

    def select_tables(tables: dict[str, pd.DataFrame]) -> NamedTables:
        for name, table in tables.items():
            if name in selected_names:
                yield name, table
                if name in RESCALED_TABLE_NAMES:
                    yield f"{name}, in other units", rescale_two_columns(table)

    print_evaluation_table(
        "Tables seen when the defaults were chosen",
        select_tables(development_tables),
        arguments.splits,
    )
    print_evaluation_table("Tables not seen", select_tables(held_out_tables), arguments.splits)
    if "shepard" in selected_names:
        evaluate_shepard_types()


if __name__ == "__main__":
    main()
