import numpy as np

import cogsim


def test_table_trial_length_extends_until_sham_converges(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 40
    X = rng.normal(0, 4, (40, 6))[labels] + rng.normal(size=(600, 6))
    spec = {
        "tasks": [cogsim.Task.from_arrays(X, labels, name="forty"), "xor"],
        "subjects": 1,
        "lesions": {},
        "measures": ["validity_intact"],
    }

    def run_with_trial_settings(**trials):
        output_directory = tmp_path / str(trials.get("steps"))
        results = cogsim.run(
            spec | {"trials": {"count": 16} | trials}, output_directory, jobs=1, report=False
        )
        return results.spec.get("trial_steps"), results.scores.validity_intact[0]

    (steps, converged_validity), (explicit_run_steps, short_validity), (_, long_validity) = (
        run_with_trial_settings(),
        run_with_trial_settings(steps=50),
        run_with_trial_settings(steps=3200),
    )
    assert list(steps) == ["forty"] and steps["forty"] > 50 and explicit_run_steps is None
    assert short_validity < converged_validity - 0.2 and converged_validity > long_validity - 0.04
