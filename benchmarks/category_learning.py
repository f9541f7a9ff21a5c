"""Fit each model to participants' errors on Shepard's six types, with the same search for all.

    python -m benchmarks.category_learning [MODEL ...]

It prints the contents of studies/category_learning/fitted.py. Each model gets the same number of
differential-evolution evaluations, on the same trial orders. The best candidates are re-evaluated
on a larger cohort, which selects one. The study itself uses different seeds from both stages.
"""

import argparse
from time import process_time

import numpy as np
from scipy import optimize
from scipy.stats import qmc

import cogsim
from cogsim.core.seeds import derive_seed
from cogsim.fitting import make_model
from cogsim.fitting.models import ResponseRule
from cogsim.studies.category_learning import human_data
from cogsim.studies.category_learning.protocol import build_training_trials, simulate_trial_evidence
from cogsim.studies.category_learning.tuned_values import TUNED_SUFFIX

POPULATION_SIZE, GENERATION_COUNT, SEARCH_SUBJECT_COUNT = 32, 20, 8
FINALIST_COUNT, FINAL_SUBJECT_COUNT = 6, 50

# A list holds choices. A tuple holds bounds, which are searched on a log scale.
EPOCHS_PER_TRIAL_SPACE = {"epochs_per_trial": (0.06, 1.0)}
CASCADE_SPACE = EPOCHS_PER_TRIAL_SPACE | {
    "units": ["sigmoid", "gaussian"],
    "output_epsilon": (0.1, 20.0),
    "output_patience": (2, 16),
    "output_change": (0.003, 0.5),
    "candidate_patience": (1, 16),
    "candidate_epsilon": (1.0, 300.0),
    "pool": (1, 32),
}
SUMMED_SIMILARITY_SPACE = {"sensitivity": (0.1, 100.0), "background": (0.001, 100.0)}
SEARCH_SPACES = {
    "cascade": CASCADE_SPACE | {"encoder": [False, True]},
    "attentive-cascade": CASCADE_SPACE | {"attention_cost": (0.03, 0.9)},
    "backprop": EPOCHS_PER_TRIAL_SPACE
    | {
        "hidden": (2, 50),
        "layers": [1, 2],
        "optimiser": ["adam", "momentum"],
        "learning_rate": (0.003, 10.0),
        "momentum": (0.1, 0.99),
        "weight_decay": (0.00001, 0.1),
    },
    "exemplar": SUMMED_SIMILARITY_SPACE,
    "prototype": SUMMED_SIMILARITY_SPACE,
    "alcove": {
        "sensitivity": (0.5, 50.0),
        "learning_rate": (0.003, 1.0),
        "attention_rate": (0.0001, 1.0),
    },
}
PARTICIPANT_ERROR_RATES = human_data.read_human_error_rates()


def round_to_three_digits(number):
    return float(f"{number:.3g}")


def decode_parameter_value(unit_position, domain):
    """Map `unit_position`, from 0 to 1, to a value in `domain`: a list of choices, or bounds."""
    if isinstance(domain, list):
        return domain[min(int(unit_position * len(domain)), len(domain) - 1)]
    low, high = domain
    value = low * (high / low) ** unit_position
    return round(value) if isinstance(low, int) else round_to_three_digits(value)


def build_cohort_trials(stage_name, subjects_per_type):
    """Return (seed, trials) for each subject, ordered by Shepard type."""
    subjects = [
        (task, derive_seed(0, stage_name, task, subject_index))
        for task in human_data.SHEPARD_TYPES
        for subject_index in range(subjects_per_type)
    ]
    return [
        (
            seed,
            build_training_trials(
                cogsim.tasks.make(task),
                human_data.SHEPARD_BLOCK_COUNT,
                human_data.SHEPARD_REPEAT_COUNT,
                seed,
            ),
        )
        for task, seed in subjects
    ]


def fit_response_rule(model_name, parameter_values, cohort_trials):
    """Return the minimum squared error at `parameter_values`, and the fitted rule's parameters."""
    model = make_model(model_name, **parameter_values)
    evidences = np.array(
        [simulate_trial_evidence(model, trials, seed) for seed, trials in cohort_trials]
    )
    is_second = np.array([trials.feedback for _, trials in cohort_trials])[..., None] == 1
    correct_first_evidence = np.asfortranarray(np.where(is_second, evidences[..., ::-1], evidences))

    def decode_rule_parameters(log_parameters):
        return dict(zip(ResponseRule.free, np.exp(log_parameters).tolist(), strict=True))

    def compute_residuals(log_parameters):
        error_probabilities = ResponseRule(
            **decode_rule_parameters(log_parameters)
        ).compute_choice_probabilities(correct_first_evidence)[..., 1]
        by_block = error_probabilities.reshape(
            len(PARTICIPANT_ERROR_RATES),
            -1,
            human_data.SHEPARD_BLOCK_COUNT,
            8 * human_data.SHEPARD_REPEAT_COUNT,
        )
        return (by_block.mean(axis=(1, 3)) - PARTICIPANT_ERROR_RATES).ravel()

    bounds = np.log(list(ResponseRule.free.values())).T
    solution = optimize.least_squares(
        compute_residuals, np.log([3, 0.02]), bounds=bounds, ftol=1e-4
    )
    return 2 * solution.cost, {
        key: round_to_three_digits(value)
        for key, value in decode_rule_parameters(solution.x).items()
    }


def search_model_parameters(model_name):
    """Return the best parameter values of `model_name`, and their squared error."""
    search_space = SEARCH_SPACES[model_name]
    search_cohort = build_cohort_trials("search", SEARCH_SUBJECT_COUNT)
    errors_by_values = {}

    def compute_squared_error(unit_point):
        values = tuple(
            zip(
                search_space,
                map(
                    decode_parameter_value, unit_point.tolist(), search_space.values(), strict=True
                ),
                strict=True,
            )
        )
        if values not in errors_by_values:
            errors_by_values[values] = fit_response_rule(model_name, dict(values), search_cohort)[0]
        return errors_by_values[values]

    initial_population = qmc.Sobol(len(search_space), seed=0).random(POPULATION_SIZE)
    unit_bounds = [(0, 1)] * len(search_space)
    optimize.differential_evolution(
        compute_squared_error,
        unit_bounds,
        init=initial_population,
        maxiter=GENERATION_COUNT - 1,
        tol=0,
        polish=False,
        seed=0,
    )
    final_cohort = build_cohort_trials("final", FINAL_SUBJECT_COUNT)
    finalists = map(dict, sorted(errors_by_values, key=errors_by_values.get)[:FINALIST_COUNT])
    results = [
        (*fit_response_rule(model_name, values, final_cohort), values) for values in finalists
    ]
    min_error, rule_parameters, values = min(results, key=lambda result: result[0])
    return values | rule_parameters, min_error


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(SEARCH_SPACES))
    for name in parser.parse_args().models or SEARCH_SPACES:
        if name not in SEARCH_SPACES:
            parser.error(f"unknown model {name!r}")
        start_time = process_time()
        values, error = search_model_parameters(name)
        print(f"# squared error {error:.3f}, in {process_time() - start_time:.0f} CPU seconds")
        labelled_values = {"name": name, **values}
        print(f"{name + TUNED_SUFFIX!r}: {labelled_values},", flush=True)


if __name__ == "__main__":
    main()
