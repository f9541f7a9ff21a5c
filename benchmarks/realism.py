"""Test whether a random forest can distinguish generated examples from held-out real rows.

python -m benchmarks.realism FOLDER... [--only NAME ...] [--splits 4]

A subject learns a random half of a table, and generates as many examples of each category as the
other half has. The AUC is that of a cross-validated random forest that separates the examples from
that other half, given the features and the category: 0.5 is perfect, and 1 is the worst. Copying
the training rows would also score well, so the fraction of copies is given too, beside the fraction
of held-out rows that equal a training row.

Each FOLDER is searched for penguins.csv, pb1952.csv, word_frequency.csv and one_999.csv.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.datasets as statsmodels
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split

import cogsim

COLUMNS_BY_FILE = {
    "penguins": ("species", None),
    "pb1952": ("vowel", ["f0", "f1", "f2", "f3"]),
    "word_frequency": ("cat", None),
    "one_999": ("cat", None),
}
"""Each file's label, and its features if they are not all the other columns."""


def load_tables(data_directories: Sequence[Path]) -> Iterator[tuple[str, pd.DataFrame | None]]:
    """Yield each table's name and complete rows, label last, or None if its file is missing."""
    for name, (label, features) in COLUMNS_BY_FILE.items():
        paths = [path for directory in data_directories for path in directory.glob(f"{name}.csv")]
        if not paths:
            yield name, None
            continue
        table = pd.read_csv(paths[0])
        yield name, table[[*(features or table.columns.drop(label)), label]].dropna()
    yield "wine", datasets.load_wine(as_frame=True).frame
    yield "breast_cancer", datasets.load_breast_cancer(as_frame=True).frame
    # logpopul is not in the survey: statsmodels computes it from popul.
    survey = statsmodels.anes96.load_pandas().data.drop(columns="logpopul")
    yield "anes96", survey.astype({"vote": int})
    fair = statsmodels.fair.load_pandas().data.sample(1200, random_state=0)
    yield "fair", fair.assign(affairs=fair.affairs > 0)


def build_table_task(table: pd.DataFrame) -> cogsim.Task:
    """Return the task that predicts the last column of `table` from the others."""
    *features, label = table.columns
    return cogsim.Task.from_table(table, label, columns=features)


def estimate_two_sample_auc(real: pd.DataFrame, imagined: pd.DataFrame, seed: int) -> float:
    """Return the cross-validated AUC of a random forest that separates `real` from `imagined`."""
    rows = pd.get_dummies(pd.concat([real, imagined]).astype({real.columns[-1]: str}))
    is_imagined = np.repeat([False, True], [len(real), len(imagined)])
    forest = RandomForestClassifier(60, min_samples_leaf=3, random_state=seed)
    folds = StratifiedKFold(shuffle=True, random_state=seed)
    return cross_val_score(forest, rows, is_imagined, cv=folds, scoring="roc_auc").mean()


def compute_copy_fraction(rows: np.ndarray, training_rows: np.ndarray) -> float:
    """Return the fraction of `rows` that equal one of `training_rows` in single precision."""
    training_set = set(map(tuple, training_rows.astype(np.float32)))
    return np.mean([tuple(row) in training_set for row in rows.astype(np.float32)])


def evaluate_split(table: pd.DataFrame, seed: int) -> dict[str, float]:
    """Return the AUC and the percentages of copies, for one random split and one subject."""
    *features, label = table.columns
    training, held_out = train_test_split(
        table, test_size=0.5, stratify=table[label], random_state=seed
    )
    task = build_table_task(training)
    network = cogsim.grow(task, seed).network
    frames = []
    for index, (category, members) in enumerate(held_out.groupby(label)):
        # A separate seed per category gives each category's chains different initial states.
        examples = cogsim.generate(network, category, len(members), 1000 * seed + index)
        frames.append(examples.to_frame()[features].assign(**{label: category}))
    imagined = pd.concat(frames)
    copies, real_copies = (
        compute_copy_fraction(task.space.to_numeric(rows[features]), task.inputs)
        for rows in (imagined, held_out)
    )
    return {
        "AUC": estimate_two_sample_auc(held_out, imagined, seed),
        "copies %": 100 * copies,
        "real copies %": 100 * real_copies,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="tables by name")
    parser.add_argument("--splits", type=int, default=4, help="random halves to average over")
    arguments = parser.parse_args()
    tables_by_name = dict(load_tables(arguments.folders))
    if unknown_names := set(arguments.only or ()) - set(tables_by_name):
        parser.error(
            f"no table is called {min(unknown_names)}; there are {', '.join(tables_by_name)}"
        )

    aucs = []
    print(f"{'':16}{'AUC':>6}{'copies %':>10}{'real copies %':>15}   AUC of each split")
    for name in arguments.only or tables_by_name:
        if tables_by_name[name] is None:
            print(f"{name:16}left out: {name}.csv is in none of the folders")
            continue
        splits = pd.DataFrame(
            evaluate_split(tables_by_name[name], seed) for seed in range(arguments.splits)
        )
        auc, copies, real_copies = splits.mean()
        split_aucs = " ".join(f"{value:.2f}" for value in splits["AUC"])
        print(f"{name:16}{auc:6.2f}{copies:10.1f}{real_copies:15.1f}   {split_aucs}", flush=True)
        aucs.append(auc)
    if aucs:
        print(f"Over {len(aucs)} table(s), the mean AUC is {np.mean(aucs):.3f}", end=" ")
        print(f"and the highest is {max(aucs):.3f}.")


if __name__ == "__main__":
    main()
