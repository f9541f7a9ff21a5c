"""Each task's scoring functions, against reference code and subjects with a known rule."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy.stats import binom

import cogsim
from cogsim import CogsimError, tasks
from cogsim.core.space import InputSpace
from cogsim.tasks.children import balance_scale as scale
from cogsim.tasks.children import (
    conservation,
    correlated_features,
    encoding,
    habituation,
    probability_learning,
    seriation,
    transitivity,
)
from cogsim.tasks.children.examples import build_deterministic_rule

BALANCE_PROBLEMS = list(product(range(1, 6), repeat=4))


def compare_sides(left, right):
    return 0 if left > right else 2 if left < right else 1


def simulate_siegler_answers(rule, rng):
    """Return the answers to all 625 problems, from Siegler's decision trees."""

    def solve_problem(left_weight, left_distance, right_weight, right_distance):
        if rule == "addition":
            return compare_sides(left_weight + left_distance, right_weight + right_distance)
        if rule == "torque":
            return compare_sides(left_weight * left_distance, right_weight * right_distance)
        if rule == "III" and (left_weight - right_weight) * (left_distance - right_distance) < 0:
            return rng.integers(3)
        return (
            compare_sides(left_weight, right_weight)
            if rule == "I" or left_weight != right_weight
            else compare_sides(left_distance, right_distance)
        )

    return np.array([solve_problem(*problem) for problem in BALANCE_PROBLEMS])


def test_balance_scale_has_known_problem_counts():
    assert np.array_equal(tasks.balance_scale().answers, simulate_siegler_answers("torque", None))
    assert np.bincount(scale.TYPE_BY_PROBLEM + 1).tolist() == [200, 25, 100, 100, 88, 88, 24]
    assert (scale.CORRECT_ANSWERS != scale.ADDITION_ANSWERS).sum() == 52


@pytest.mark.parametrize("rule", scale.RULE_NUMBERS)
def test_answer_and_example_diagnoses_recover_rule(rule):
    rng, rules_from_answers, rules_from_examples = np.random.default_rng(1), [], []
    for _ in range(30):
        answers = simulate_siegler_answers(rule, rng)
        rules_from_answers.append(
            scale.classify_siegler_rule(
                (answers == scale.CORRECT_ANSWERS)[scale.sample_test_items(rng)]
            )
        )
        examples = [rng.choice(np.flatnonzero(answers == k), 64) for k in range(3)]
        fractions = np.array([np.bincount(indices, minlength=625) / 64 for indices in examples])
        rules_from_examples.append(scale.build_diagnosis().identify_rule(fractions).item())
    assert set(rules_from_examples) == {rule}
    assert rule == "III" or np.mean(np.array(rules_from_answers) == scale.RULE_NUMBERS[rule]) >= 0.9


def test_guessing_on_conflict_problems_is_often_classified_as_rule_two():
    correct = np.ones((20_000, 6, 4), bool)
    correct[:, scale.CW :] = np.random.default_rng(1).random((20_000, 3, 4)) < 1 / 3
    rules = scale.classify_siegler_rule(correct)
    rule_two_probability = binom.sf(0, 4, 1 / 3) * binom.cdf(2, 8, 1 / 3)
    rule_four_probability = binom.sf(7, 12, 1 / 3)
    assert round(rule_two_probability, 2) == 0.38
    fractions = [np.mean(rules == k) for k in (2, 3, 4)]
    assert fractions == pytest.approx(
        [
            rule_two_probability,
            1 - rule_two_probability - rule_four_probability,
            rule_four_probability,
        ],
        abs=0.01,
    )


def test_random_examples_have_no_rule():
    rng = np.random.default_rng(1)
    for diagnosis, size in [
        (scale.build_diagnosis(), 625),
        (conservation.build_diagnosis(tasks.conservation()), 600),
    ]:
        fractions = rng.multinomial(64, np.full(size, 1 / size), (100, 3)) / 64
        assert set(diagnosis.identify_rule(fractions)) == {None}


def test_feature_means_of_rule_one():
    answer_mask = simulate_siegler_answers("I", None) == np.arange(3)[:, None]
    means = scale.build_diagnosis().compute_feature_means(
        answer_mask / answer_mask.sum(axis=1, keepdims=True)
    )
    expected = {"heavier": 1, "further": 0.4, "equal_weights": 1, "equal_distances": 0.2}
    assert {name: means[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task_name", "expected_fraction"), [("balance-scale", 0.9), ("balance-scale-unbiased", 0.2)]
)
def test_exposure_grows_by_one_problem_per_epoch(task_name, expected_fraction):
    task = tasks.make(task_name)
    exposures = np.array([task.exposure(seed) for seed in range(10)])
    assert (exposures.sum(axis=2) == np.arange(100, 400)).all()
    assert (np.diff(exposures, axis=1) >= 0).all()
    equal_distance_mask = task.inputs[:, 1] == task.inputs[:, 3]
    assert exposures[:, -1, equal_distance_mask].sum() / 3990 == pytest.approx(
        expected_fraction, abs=0.025
    )


def test_conservation_is_derived_from_its_free_quantities():
    task, rows = tasks.conservation(), []
    for length, density, extra, row, change in product(
        range(2, 7), range(2, 7), (-1, 0, 1), (0, 1), range(4)
    ):
        numbers = [length * density, length * density + extra]
        before = [[number / density, density] for number in numbers]
        after, step = list(before), (-1, 1)[change % 2]
        if change < 2:
            numbers[row] += step
            after[row] = [numbers[row] / density, density]
        else:
            after[row] = [before[row][0] + step, numbers[row] / (before[row][0] + step)]
        signs = [2 * row - 1, *(1 if change == k else -1 for k in range(4))]
        rows.append([*np.ravel(before + after), *signs, compare_sides(*numbers)])
    np.testing.assert_allclose(np.column_stack([task.inputs, task.answers]), rows)
    assert task.exposure(1).sum() == 420


@pytest.mark.parametrize("control", ["conservation-proportional", "conservation-equal-length"])
def test_conservation_controls_preserve_answers(control):
    assert np.array_equal(tasks.make(control).answers, tasks.conservation().answers)


def test_length_rule_never_conserves():
    task = tasks.conservation()
    answers = np.array([compare_sides(*np.round(row[[4, 6]], 6)) for row in task.inputs])
    scores = conservation.score_answers(task, answers)
    assert scores["conserving"] == 0
    assert scores["wrong_longer"] == scores["wrong_rows"] > 0
    answer_mask = answers == np.arange(3)[:, None]
    assert (
        conservation.build_diagnosis(task).identify_rule(
            answer_mask / answer_mask.sum(axis=1)[:, None]
        )
        == "length"
    )


def test_transitivity_effects_on_known_values():
    values = np.array([0.5, 0.1, 0.05, -0.05, -0.1, -0.5]) / 2
    left, right = transitivity.PAIRS.astype(int).T
    outputs = (values[left] - values[right])[:, None]
    scores = transitivity.score_pair_evidence(transitivity.CODING.evidence(outputs))
    assert scores["untrained"] == 1
    assert scores["distance"] == pytest.approx((0.2 - 0.2 / 3) / 2)
    assert scores["anchor"] == pytest.approx((0.4 + 0.45 + 0.55 - 0.2 / 3 - 0.15 - 0.2) / 6)
    ring = tasks.transitivity_ring()
    assert ring.labels[(ring.inputs == [5, 0]).all(axis=1)].tolist() == ["longer"]


def find_correct_move(array):
    destination = next(index for index, size in enumerate(array) if size != index)
    return array.index(destination), destination


@pytest.mark.parametrize("error_rate", [0.4, 0.7])
def test_seriation_stages_match_list_based_reference(error_rate):
    rng, (sorted_array, *arrays) = np.random.default_rng(1), permutations(range(6))
    moves = {
        array: tuple(rng.integers(6, size=2))
        if rng.random() < error_rate
        else find_correct_move(array)
        for array in arrays
    }

    def classify_stage(array):
        is_error_free = True
        for _ in range(20):
            (source, destination), sticks = moves[array], list(array)
            is_error_free &= (source, destination) == find_correct_move(array)
            sticks.insert(destination, sticks.pop(source))
            if (array := tuple(sticks)) == sorted_array:
                return 4 if is_error_free else 3
        return 2 if (np.diff(array) == 1).sum() >= 2 else 1

    expected = list(map(classify_stage, arrays))
    assert len(set(expected)) == 4
    source, destination = np.array(list(moves.values())).T
    assert (
        seriation.classify_sorting_stages(
            np.array([source] * 2), np.array([destination] * 2)
        ).tolist()
        == [expected] * 2
    )
    module_answers = [
        module_task.answers for module_task in seriation.split_into_module_tasks(tasks.seriation())
    ]
    assert list(zip(*module_answers, strict=True)) == list(map(find_correct_move, arrays))


def test_seriation_exposure_has_100_arrays():
    with_repeats, without_repeats = (
        tasks.seriation(repeats).exposure(1) for repeats in (True, False)
    )
    assert with_repeats.sum() == without_repeats.sum() == 100
    assert with_repeats.max() > without_repeats.max() == 1


def test_habituation_sentences():
    assert habituation.encode_sentences([("li", "na")], "ABB").tolist() == [[-1, 4, -2, 6, -2, 6]]
    assert habituation.list_task_grammars(tasks.habituation("abb")) == ["ABB"]
    with pytest.raises(CogsimError, match="unknown grammar 'AAB'"):
        tasks.habituation("AAB")


def test_outcome_frequencies_match_probabilities_unless_shuffled():
    real, shuffled = (
        np.array(
            [
                probability_learning.compute_observed_frequencies(task.exposure(seed))
                for seed in range(100)
            ]
        )
        for task in (tasks.probability_learning(), tasks.probability_learning_shuffled())
    )
    np.testing.assert_allclose(real.mean(axis=0), probability_learning.PROBABILITIES, atol=0.025)
    np.testing.assert_allclose(shuffled.mean(axis=0), 0.47, atol=0.025)
    np.testing.assert_allclose(real.sum(axis=1), shuffled.sum(axis=1))
    expected = np.corrcoef(real[0], probability_learning.PROBABILITIES)[0, 1]
    assert probability_learning.score_probability_estimates(real)["r"][0] == pytest.approx(expected)


def test_saved_conservation_network_generates_only_valid_problems(tmp_path):
    task = tasks.conservation()
    cogsim.grow(task, seed=1).network.save(tmp_path / "net.npz")
    X = cogsim.generate(cogsim.load(tmp_path / "net.npz"), "equal", n=100, seed=1).x
    assert np.abs(X[:, None] - task.inputs).max(axis=2).min(axis=1).max() < 1e-5
    assert (task.rule(X) == 1).mean() > 0.9


def test_balance_test_items_cover_torque_levels_and_identify_rule_one():
    items = scale.sample_test_items(np.random.default_rng(1))
    assert scale.LEVEL_BY_PROBLEM[items[scale.W]].tolist() == [1, 2, 3, 4]
    answers = simulate_siegler_answers("I", None)
    assert scale.classify_siegler_rule((answers == scale.CORRECT_ANSWERS)[items]) == 1
    assert scale.build_diagnosis().identify_rule(build_deterministic_rule(answers)) == "I"


def test_addition_rule_solves_weight_problems_but_not_torque_problems():
    accuracy = scale.compute_accuracy_by_problem_type(scale.ADDITION_ANSWERS)
    assert (accuracy["weight"], accuracy["torque"]) == (1, 0)


def test_screened_inputs_repeat_sizes_from_before_change():
    inputs = conservation.build_screened_inputs(tasks.conservation())
    assert inputs[0, :8].tolist() == [2, 2, 1.5, 2] * 2


def test_correct_answers_conserve_and_follow_number_rule():
    task = tasks.conservation()
    assert conservation.score_answers(task, task.answers)["conserving"] == 1
    fractions = build_deterministic_rule(task.answers)
    assert conservation.build_diagnosis(task).identify_rule(fractions) == "number"


def test_animal_encoding_marks_present_feature_value():
    assert correlated_features.encode_animals(["2111"])[0, :3].tolist() == [-0.5, 0.5, -0.5]


def test_encoder_task_sets_encoder_option():
    task = encoding.build_encoder_task("pair", np.eye(2), InputSpace.box(0, 1, 2))
    assert task.learner["encoder"] is True


def test_looking_time_is_mean_summed_squared_error():
    assert encoding.compute_looking_time([[0, 0], [0, 0]], np.array([[1, 1], [2, 0]])) == 3


def test_sentence_task_has_one_aba_sentence_per_syllable_pair():
    task = habituation.build_sentence_task("second", habituation.SECOND_TRAINING_PAIRS, ["ABA"])
    assert len(task.inputs) == 16
    assert habituation.list_task_grammars(tasks.habituation()) == ["ABA"]
    assert habituation.encode_sentences([("wo", "fe")], "ABA").tolist() == [[-1, 5, -4, 5, -1, 5]]


def test_seriation_size_step_scales_inputs_about_midpoint():
    which_task, _ = seriation.split_into_module_tasks(tasks.seriation(), size_step=0.5)
    assert which_task.inputs[0].tolist() == [2.25, 2.75, 3.25, 3.75, 4.75, 4.25]


def test_correct_moves_reach_seriation_stage_four():
    _, *arrays = permutations(range(6))
    sources, destinations = np.transpose(list(map(find_correct_move, arrays)))
    assert set(seriation.classify_sorting_stages(sources, destinations)) == {4}
