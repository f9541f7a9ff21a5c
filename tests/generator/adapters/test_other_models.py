"""Third-party classifiers, against quadrature, finite differences and their own predictions."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import chisquare
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import cogsim
from cogsim import Classifier, CogsimError, generate
from tests.generator.adapters.gradients import assert_gradient_matches_finite_differences

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SQUARE = [(0, 1), (0, 1)]
SLOPES = np.array([[3.0, -2, 0], [1, 2, -3]])
IRIS = load_iris(as_frame=True)


def compute_logits(X):
    return X @ SLOPES


def compute_probabilities(X):
    return softmax(compute_logits(X), axis=1)


def compute_jacobian(X):
    return np.broadcast_to(SLOPES.T, (len(X), 3, 2))


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (compute_probabilities, {}),
        (compute_logits, {"outputs": "logits"}),
        (compute_logits, {"outputs": "logits", "gradient": compute_jacobian}),
    ],
)
def test_function_examples_follow_equation_1(function, keywords):
    x = generate(function, 1, 2000, seed=1, bounds=SQUARE, beta=3, **keywords).x
    cell_centers = (np.indices((80, 80)).reshape(2, -1).T + 0.5) / 80
    residuals = np.array([-0.5, 0.5, -0.5]) - (compute_probabilities(cell_centers) - 0.5)
    density = np.exp(-3 * (residuals**2).sum(axis=1)).reshape(4, 20, 4, 20).sum(axis=(1, 3)).ravel()
    counts = np.histogram2d(*x.T, bins=4, range=SQUARE)[0].ravel()
    assert chisquare(counts, 2000 * density / density.sum()).pvalue > 1e-4
    assert_gradient_matches_finite_differences(
        Classifier(function, bounds=SQUARE, **keywords), np.full((1, 2), 0.4)
    )


def test_wrapped_network_gives_same_chains():
    task = cogsim.tasks.xor()
    network = cogsim.grow(task, seed=1).stages[1]
    wrapped = Classifier(lambda X: network(X) + 0.5, task=task)
    mala = cogsim.Mala(gradient="perturbation")
    native_chains, wrapped_chains = (
        mala.sample(model, "positive", 5, 32, seed=1) for model in (network, wrapped)
    )
    assert np.median(np.abs(native_chains.x - wrapped_chains.x)[:, -1]) < 1e-3


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
@pytest.mark.parametrize("class_count", [2, 3])
def test_mlp_probabilities_and_gradient_are_exact(activation, class_count):
    X, y = IRIS.data.to_numpy(), IRIS.target.to_numpy() % class_count
    mlp = MLPClassifier((6, 5), activation, max_iter=5, random_state=0).fit(X, y)
    model = Classifier(mlp, inputs=X)
    np.testing.assert_allclose(model.evidence(X), mlp.predict_proba(X), atol=1e-9)
    assert_gradient_matches_finite_differences(model, X[50:60], tolerance=1e-3)


def test_columns_are_matched_by_name():
    mlp = MLPClassifier((6,), max_iter=5, random_state=0).fit(IRIS.data, IRIS.target)
    shuffled = IRIS.data.iloc[:, [2, 0, 3, 1]]
    for estimator in (mlp, make_pipeline(mlp)):
        evidence = Classifier(estimator, inputs=shuffled).evidence(shuffled)
        np.testing.assert_allclose(evidence, mlp.predict_proba(IRIS.data), atol=1e-9)


def test_independent_classifier_accepts_mlp_examples():
    names = IRIS.target_names[IRIS.target]
    mlp = MLPClassifier((8,), "tanh", solver="lbfgs", random_state=0).fit(IRIS.data, names)
    examples = generate(mlp, "Versicolor", 200, task=cogsim.Task.from_arrays(IRIS.data, names))
    assert np.mean(SVC().fit(IRIS.data, names).predict(examples.to_frame()) == "versicolor") > 0.85


def test_pipeline_receives_level_names_and_satisfies_constraints():
    frame = IRIS.data.assign(soil=np.resize(["clay", "loam", "sand"], 150))
    preprocessor = make_column_transformer((OneHotEncoder(), ["soil"]), remainder=StandardScaler())
    pipeline = make_pipeline(preprocessor, LogisticRegression()).fit(frame, IRIS.target == 0)
    model = Classifier(pipeline, inputs=frame)
    chains = cogsim.Mala(clamp={"soil": "loam"}).sample(model, True, steps=160, chains=16)
    final_states = model.space.to_frame(chains.x[:, -1])
    assert set(final_states["soil"]) == {"loam"}
    assert pipeline.predict(final_states).mean() > 0.9


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3))
@settings(derandomize=True, deadline=None, max_examples=10)
def test_function_receives_only_points_within_bounds(low, width):
    def compute_rising_probability(X):
        assert ((low <= X) & (low + width >= X)).all()
        return expit(40 * ((X[:, 0] - low) / width - 0.9))

    model = Classifier(
        compute_rising_probability, bounds={"dose": (low, low + width)}, categories=["no", "yes"]
    )
    x = cogsim.Mala().sample(model, "yes", steps=100, chains=16).x[:, -1]
    assert np.median(x) > low + 0.9 * width


def test_image_inputs_retain_shape():
    images = np.random.default_rng(0).random((40, 2, 3))
    model = Classifier(lambda X: X[:, 1, 2], inputs=images)
    np.testing.assert_allclose(model.evidence(images.reshape(40, 6))[:, 1], images[:, 1, 2])


def _return_nan_in_corner(X):
    return np.where(X.min(axis=1) > 0.99, np.nan, X[:, 0])


@pytest.mark.parametrize(
    ("model", "keywords", "message"),
    [
        (lambda X: X[:, 0] * np.nan, {}, "returned NaN for the input"),
        (_return_nan_in_corner, {}, r"returned NaN for the input \[(0.99|1)"),
        (lambda X: compute_probabilities(X).T, {}, r"returned shape \(3, 37\) for 37 rows"),
        (lambda X: 0.5, {}, r"returned shape \(\)"),
        (lambda X: ["yes"] * len(X), {}, "failed on inputs"),
        (lambda a, b: a, {}, "failed on inputs of shape"),
        (compute_logits, {}, 'give outputs="logits"'),
        (compute_logits, {"outputs": "logit"}, "did you mean 'logits'"),
        (lambda X: np.random.default_rng().random(len(X)), {}, "two answers for one input"),
        (compute_probabilities, {"gradient": lambda X: X}, "gradient returned shape"),
        (
            compute_probabilities,
            {"gradient": lambda X: compute_jacobian(X) * np.nan},
            "gradient is NaN",
        ),
        (compute_probabilities, {"categories": ["a", "b"]}, "do not match the categories"),
        (compute_probabilities, {"shape": (3, 3)}, "does not hold 2 inputs"),
        (compute_probabilities, {"bounds": None}, "exactly one of task="),
        (compute_probabilities, {"inputs": np.eye(2)}, "exactly one of task="),
        (compute_probabilities, {"bounds": (0, 1)}, "pair for each input"),
        (compute_probabilities, {"bounds": [(1, 0), (0, 1)]}, "x1: 1 to 0 is not a finite range"),
        (compute_probabilities, {"where": "x1 > 0.5", "within": {"x1": (2, 3)}}, "empty"),
        (MLPClassifier(), {}, "not fitted"),
        (LogisticRegression().fit(IRIS.data[::10], IRIS.target[::10]), {}, "takes 4 inputs"),
        (SVC(), {}, "a classifier with predict_proba"),
    ],
)
def test_invalid_model_raises_descriptive_error(model, keywords, message):
    with pytest.raises(CogsimError, match=message):
        generate(model, 1, 16, **{"bounds": SQUARE} | keywords)


def test_network_rejects_bounds():
    with pytest.raises(CogsimError, match="give within="):
        generate(cogsim.grow(cogsim.tasks.xor()).network, "positive", bounds=SQUARE)


def test_wrapping_function_imports_neither_torch_nor_scikit_learn():
    script = (
        "import sys, cogsim; cogsim.Classifier(lambda X: X[:, 0], bounds=[(0, 1)]);"
        "assert not {'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_permuted_outputs_are_reordered_or_rejected():
    task = cogsim.tasks.xor()  # "positive" comes first here, and last in scikit-learn
    tree = DecisionTreeClassifier(random_state=0).fit(task.inputs, task.labels)

    def predict_without_class_names(X):
        return tree.predict_proba(X)

    for model, keywords in [
        (tree, {}),
        (tree.predict_proba, {}),
        (predict_without_class_names, {"categories": tree.classes_}),
        (lambda X: predict_without_class_names(X)[:, ::-1], {}),
        (lambda X: predict_without_class_names(X)[:, 1], {}),
    ]:
        wrapped = Classifier(model, task=task, **keywords)
        assert wrapped.categories == task.categories
        assert (wrapped.classify(task.inputs) == task.labels).all()
    assert (tree.predict(generate(tree, "positive", 16, task=task).x) == "positive").all()
    for model in predict_without_class_names, lambda X: predict_without_class_names(X)[:, 0]:
        with pytest.raises(CogsimError, match="in another order"):
            Classifier(model, task=task)
