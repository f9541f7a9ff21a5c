"""The judge: a classifier of an item's true category that is independent of every subject."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from cogsim.core.components import PrincipalComponents
from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.cross_validation.folds import (
    Fold,
    build_stratified_folds,
    compute_holdout_group_ids,
    compute_stimulus_ids,
    sample_stratified_rows,
)
from cogsim.cross_validation.solved import has_conflicting_targets, is_designed_set

if TYPE_CHECKING:
    from scipy.spatial import KDTree
    from sklearn.base import BaseEstimator

Judge = Callable[[np.ndarray], np.ndarray]

BATCH_ROW_COUNT = 4096
"""The rows classified per call. It bounds memory use, and does not affect the result."""
STIMULUS_TOLERANCE = 1e-4
"""Encoded items this close together differ only by rounding error."""


class BalancedAccuracy(NamedTuple):
    """A judge's mean recall over categories, on real items.

    Attributes
    ----------
    value : float
        The mean over categories of the fraction of their items that were classified correctly.
    chance : float
        The score of a uniform guess: one over the number of categories tested.
    n : float
        The effective sample size: the number of trials that gives a proportion the same variance.
    """

    value: float
    chance: float
    n: float


@dataclass(frozen=True, eq=False)
class StimulusLookup:
    """The distinct stimuli of a table, each with its modal category.

    Attributes
    ----------
    tree : scipy.spatial.KDTree
        The encoded stimuli.
    answers : (stimuli,) array of int
        The index of each one's category.
    accuracy : BalancedAccuracy
        The accuracy of predicting each row from the modal category of the other rows of its
        stimulus. It is 1 unless the table contradicts itself.
    """

    tree: "KDTree"
    answers: np.ndarray
    accuracy: BalancedAccuracy

    def find_category_indices(self, encoded_rows: np.ndarray) -> np.ndarray:
        """Return the category index of each of `encoded_rows`, or -1 if the table lacks it."""
        # KDTree returns the index after the last for a row with no stimulus within the tolerance.
        stimulus_indices = self.tree.query(encoded_rows, distance_upper_bound=STIMULUS_TOLERANCE)[1]
        return np.append(self.answers, -1)[stimulus_indices]


@dataclass(frozen=True, eq=False)
class TableJudge:
    """A classifier fitted to a table. Call it with rows, as `judge` describes.

    Attributes
    ----------
    space : InputSpace
    name : str
        The kind of classifier, as a report names it.
    classifier : scikit-learn classifier
        From encoded rows to the indices of their categories.
    candidate_accuracies : dict of str to BalancedAccuracy
        The cross-validated accuracy of each candidate. It is empty if fewer than two categories
        have a stimulus that can be held out.
    lookup : StimulusLookup or None
        The stimuli that are classified by lookup instead.
    components : Components or None
        The principal components of large images, whose scores replace the pixels as features.
    """

    space: InputSpace
    name: str
    classifier: "BaseEstimator"
    candidate_accuracies: dict[str, BalancedAccuracy]
    lookup: StimulusLookup | None
    components: PrincipalComponents | None = None

    @property
    def accuracy(self) -> BalancedAccuracy | None:
        """The classifier's accuracy on held-out stimuli, or None if it could not be tested."""
        return self.candidate_accuracies.get(self.name)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = np.asarray(X, self.space.dtype)
        rows = X.reshape(-1, X.shape[-1])
        answers = np.empty(len(rows), int)
        for start in range(0, len(rows), BATCH_ROW_COUNT):
            batch = slice(start, start + BATCH_ROW_COUNT)
            answers[batch] = self._classify_encoded_rows(self.space.encode(rows[batch]))
        return answers.reshape(X.shape[:-1])

    def _classify_encoded_rows(self, encoded_rows: np.ndarray) -> np.ndarray:
        if self.lookup is None:
            return self.classifier.predict(
                _extract_classifier_features(encoded_rows, self.components)
            )
        answers = self.lookup.find_category_indices(encoded_rows)
        if (unlisted_mask := answers < 0).any():
            answers[unlisted_mask] = self.classifier.predict(
                _extract_classifier_features(encoded_rows[unlisted_mask], self.components)
            )
        return answers


def judge(task: Task) -> Judge:
    """Return the true rule of `task` if it has one, or else `get_table_judge(task)`.

    Parameters
    ----------
    task : Task
        A task with categories.

    Returns
    -------
    callable
        From rows in the user's units, (..., columns), to the indices of their categories, (...).

    Examples
    --------
    >>> task = Task.from_arrays([[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "odd", "odd", "same"])
    >>> task.coding.get_category_names(judge(task)(np.array([[1, 0], [1, 1]]))).tolist()
    ['odd', 'same']
    """
    return task.rule if task.rule is not None else get_table_judge(task)


def get_table_judge(task: Task) -> TableJudge:
    """Return the classifier of `task`'s table, selecting and fitting it on the first call.

    Cross-validation selects the fastest candidate within one standard error of the most accurate.
    Listed stimuli are classified by lookup if the table is a designed set, or if its columns are
    all discrete and it never contradicts itself. `task` must have categories.
    """
    if not task.categories:
        raise CogsimError(f"task {task.name!r} has real-valued targets, so no categories to judge")
    # Cache it on the task, as a cached property would, so that it is pickled to workers fitted.
    if "_judge" not in vars(task):
        vars(task)["_judge"] = _fit_table_judge(task)
    return vars(task)["_judge"]


def _build_candidate_classifiers(has_images: bool) -> dict[str, BaseEstimator]:
    """Return class-balanced classifiers by name, in increasing order of prediction time."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, RobustScaler
    from sklearn.tree import DecisionTreeClassifier

    # Pixels already share one scale. Scaling each one would amplify those with low variance.
    scaler = FunctionTransformer if has_images else partial(RobustScaler, unit_variance=True)
    return {
        "logistic regression": make_pipeline(scaler(), LogisticRegression(class_weight="balanced")),
        "decision tree": DecisionTreeClassifier(class_weight="balanced", random_state=0),
        # An exact kernel machine, such as SVC, takes up to 30 times as long to predict.
        "Gaussian-kernel logistic regression": make_pipeline(
            scaler(),
            Nystroem(n_components=300 if has_images else 100, random_state=0),
            LogisticRegression(alpha=0.1, class_weight="balanced"),
        ),
        "random forest": RandomForestClassifier(
            n_estimators=30, min_samples_leaf=3, class_weight="balanced", random_state=0
        ),
    }


def _fit_table_judge(task: Task) -> TableJudge:
    from sklearn.neighbors import KNeighborsClassifier

    candidates = _build_candidate_classifiers(bool(task.space.picture_shape))
    sample = task.subset(sample_stratified_rows(task))
    features = _extract_classifier_features(sample.encoded, task.components)
    folds = build_stratified_folds(sample)
    tested_categories = {answer for fold in folds for answer in sample.answers[fold.test]}
    with threadpool_limits(1), warnings.catch_warnings():
        # scikit-learn warns of small tables and of slow convergence. The user can change neither,
        # and cross-validation already measures what they cost.
        warnings.filterwarnings("ignore", category=UserWarning, module="sklearn")
        if len(tested_categories) > 1:
            accuracies = {
                name: _cross_validate_classifier(candidate, features, sample, folds)
                for name, candidate in candidates.items()
            }
            name = _select_within_one_standard_error(accuracies)
            classifier = candidates[name]
        else:
            accuracies, name, classifier = {}, "nearest-neighbour rule", KNeighborsClassifier(1)
        classifier.fit(features, sample.answers)
    return TableJudge(
        task.space, name, classifier, accuracies, _build_stimulus_lookup(task), task.components
    )


def _extract_classifier_features(
    encoded_rows: np.ndarray, components: PrincipalComponents | None
) -> np.ndarray:
    if components is not None:
        encoded_rows = components.compute_scores(np.asarray(encoded_rows, np.float32))
    return np.asarray(encoded_rows, float)


def _cross_validate_classifier(
    classifier: BaseEstimator, features: np.ndarray, task: Task, folds: list[Fold]
) -> BalancedAccuracy:
    answers = task.answers
    predictions = [
        classifier.fit(features[train], answers[train]).predict(features[test])
        for train, test in folds
    ]
    rows = np.concatenate([fold.test for fold in folds])
    return _estimate_balanced_accuracy(
        answers[rows], np.concatenate(predictions), compute_holdout_group_ids(task)[rows]
    )


def _estimate_balanced_accuracy(
    true_indices: np.ndarray, predicted_indices: np.ndarray, independent_unit_ids: np.ndarray
) -> BalancedAccuracy:
    """Return the mean recall. Rows with equal `independent_unit_ids` count as one observation."""
    category_masks = [true_indices == category for category in np.unique(true_indices)]
    recall = np.mean(
        [np.mean(predicted_indices[mask] == true_indices[mask]) for mask in category_masks]
    )
    # The variance of a mean of proportions depends on the harmonic mean of their sample sizes.
    effective_sample_size = len(category_masks) / np.mean(
        [1 / len(np.unique(independent_unit_ids[mask])) for mask in category_masks]
    )
    return BalancedAccuracy(float(recall), 1 / len(category_masks), float(effective_sample_size))


def _select_within_one_standard_error(accuracies: dict[str, BalancedAccuracy]) -> str:
    best = max(accuracies.values(), key=lambda accuracy: accuracy.value)
    threshold = best.value - np.sqrt(best.value * (1 - best.value) / best.n)
    return next(name for name, accuracy in accuracies.items() if accuracy.value >= threshold)


def _build_stimulus_lookup(task: Task) -> StimulusLookup | None:
    from scipy.spatial import KDTree

    # Among noisy labels, one row is weaker evidence than a classifier of the whole table.
    is_discrete = (task.space.discrete_mask | (task.space.low == task.space.high)).all()
    if not (is_designed_set(task) or (is_discrete and not has_conflicting_targets(task))):
        return None
    ids, rows = compute_stimulus_ids(task.inputs), np.arange(len(task.inputs))
    votes = np.zeros((ids.max() + 1, len(task.categories)), int)
    np.add.at(votes, (ids, task.answers), 1)

    other_votes = votes[ids]
    other_votes[rows, task.answers] -= 1
    leave_one_out_predictions = np.where(
        other_votes.any(axis=1), other_votes.argmax(axis=1), task.answers
    )
    stimuli = task.encoded[np.unique(ids, return_index=True)[1]]
    return StimulusLookup(
        KDTree(stimuli),
        votes.argmax(axis=1),
        _estimate_balanced_accuracy(task.answers, leave_one_out_predictions, rows),
    )
