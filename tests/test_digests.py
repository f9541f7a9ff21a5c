"""Results on the built-in tasks are pinned, bit for bit, to those of release 0.1.0.

A digest that changes means that published numbers can no longer be reproduced. If that is
intended, say so in CHANGELOG.md and write the digests again: python -m tests.test_digests
"""

import json
from functools import partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

import cogsim

DIGESTS_PATH = Path(__file__).with_name("digests.json")
PORTABLE_STUDIES = [
    *("balance-scale", "conservation", "correlated-features", "development", "dissociation"),
    *("habituation", "onset", "paper", "probability-learning", "replay", "seriation"),
    *("transfer", "transitivity"),
]
LEARNERS = {
    "xor": ("xor", {}),
    "spirals": ("two-spirals", {}),
    "sdcc": ("two-spirals", {"variant": "sdcc"}),
    "gaussian units": ("xor", {"units": ["sigmoid", "gaussian"], "preset": "shultz"}),
    "balance scale": ("balance-scale", {}),
}
GENERATORS = {
    "default": cogsim.Mala(),
    "paper": cogsim.Mala.paper(),
    "perturbation": cogsim.Mala(gradient="perturbation", beta=5),
    "clamped": cogsim.Mala(clamp={"x1": 0.2}),
    "bounded": cogsim.Mala(within={"x2": (0.5, 0.8)}, where="x1 < x2"),
    "lapsing": cogsim.lesion(cogsim.Mala(), "gate-lapses", 0.5),
    "twice blurred": cogsim.lesion(
        cogsim.lesion(cogsim.Mala(), "gradient-noise", 0.5), "gradient-noise", 0.3
    ),
    "weaker": cogsim.lesion(cogsim.Mala(), "weaker-beta", 0.9),
}


def compute_digest(*values):
    text = json.dumps([np.asarray(value).tolist() for value in values], default=str)
    return sha256(text.encode()).hexdigest()[:16]


def compute_network_digests(task_name, settings):
    subject = cogsim.grow(cogsim.tasks.make(task_name), seed=1, **settings)
    return {"weights": compute_digest(subject.network.weights, subject.stage_epochs)}


def compute_example_digests(generator):
    network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    return {
        "x": compute_digest(cogsim.generate(network, "positive", 200, 1, generator=generator).x)
    }


def compute_study_digests(study_name):
    with TemporaryDirectory() as output_directory:
        results = cogsim.run(study_name, output_directory, subjects=2, jobs=1, report=False)
        return {
            table: compute_digest(
                *(part for column in results.table(table).items() for part in column)
            )
            for table in results.tables
        }


DIGEST_FUNCTIONS = {
    **{
        f"network: {name}": partial(compute_network_digests, *arguments)
        for name, arguments in LEARNERS.items()
    },
    **{
        f"examples: {name}": partial(compute_example_digests, generator)
        for name, generator in GENERATORS.items()
    },
    **{f"study: {name}": partial(compute_study_digests, name) for name in PORTABLE_STUDIES},
}


@pytest.mark.parametrize("name", DIGEST_FUNCTIONS)
def test_result_matches_released_digest(name):
    assert DIGEST_FUNCTIONS[name]() == json.loads(DIGESTS_PATH.read_text())[name]


if __name__ == "__main__":
    digests = {name: compute() for name, compute in DIGEST_FUNCTIONS.items()}
    DIGESTS_PATH.write_text(json.dumps(digests, indent=1) + "\n")
