"""Model settings fitted to human errors on Shepard's six types, by label."""

from typing import Any

TUNED_SUFFIX = "-shepard"

TUNED_VALUES: dict[str, dict[str, Any]] = {
    "cascade-shepard": {
        "name": "cascade",
        "epochs_per_trial": 0.635,
        "units": "gaussian",
        "output_epsilon": 0.397,
        "output_patience": 2,
        "output_change": 0.0111,
        "candidate_patience": 2,
        "candidate_epsilon": 1.4,
        "pool": 10,
        "encoder": True,
        "determinism": 4.06,
        "lapse": 0.00105,
    },
    "attentive-cascade-shepard": {
        "name": "attentive-cascade",
        "epochs_per_trial": 0.65,
        "units": "gaussian",
        "output_epsilon": 1.37,
        "output_patience": 3,
        "output_change": 0.0228,
        "candidate_patience": 3,
        "candidate_epsilon": 1.81,
        "pool": 3,
        "attention_cost": 0.311,
        "determinism": 4.77,
        "lapse": 0.031,
    },
    "backprop-shepard": {
        "name": "backprop",
        "epochs_per_trial": 0.235,
        "hidden": 3,
        "layers": 2,
        "optimiser": "adam",
        "learning_rate": 0.22,
        "momentum": 0.508,
        "weight_decay": 4.32e-05,
        "determinism": 34.1,
        "lapse": 0.0046,
    },
    "exemplar-shepard": {
        "name": "exemplar",
        "sensitivity": 4.41,
        "background": 7.09,
        "determinism": 5.74,
        "lapse": 0.001,
    },
    "prototype-shepard": {
        "name": "prototype",
        "sensitivity": 23.2,
        "background": 0.00101,
        "determinism": 50.0,
        "lapse": 0.001,
    },
    "alcove-shepard": {
        "name": "alcove",
        "sensitivity": 4.61,
        "learning_rate": 0.0771,
        "attention_rate": 0.706,
        "determinism": 1.95,
        "lapse": 0.00101,
    },
    # The fit to the same data that is archived in the R package catlearn.
    "published-alcove": {
        "name": "alcove",
        "sensitivity": 5.82,
        "learning_rate": 0.075,
        "attention_rate": 0.986,
        "determinism": 1.95,
    },
}
"""`python -m benchmarks.category_learning` prints all but the last. All values were fitted."""
