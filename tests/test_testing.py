"""Every built-in part meets its contract, and the checks detect parts that do not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError, testing
from cogsim.analysis import Figure, Report, Section
from cogsim.core.registry import temporary_parts
from cogsim.experiment.protocol import Protocol, register
from cogsim.generator import GENERATORS, Metropolis
from cogsim.learner import LEARNERS
from cogsim.lesions import LESIONS
from tests.marks import mark_brian2


@pytest.fixture(autouse=True)
def temporary_registries():
    with temporary_parts():
        yield


@pytest.mark.parametrize("name", mark_brian2(GENERATORS))
def test_builtin_generator_meets_contract(name):
    if name == "spiking":  # It is approximate, and tests of its own say how near it comes.
        testing.check_sampler(cogsim.SpikingLangevin(codegen="numpy"), tolerance=None)
    else:  # The short chain stops before it settles, and its own tests give its distribution.
        testing.check_sampler(name, tolerance=None if name == "short-chain" else 0.05)


@pytest.mark.parametrize("name", list(LEARNERS))
def test_builtin_learner_meets_contract(name):
    testing.check_learner(name)


@pytest.mark.parametrize(
    "name", mark_brian2(LESIONS, LESIONS.select_for_types(cogsim.SpikingLangevin))
)
def test_builtin_lesion_meets_contract(name):
    testing.check_lesion(name)


class GreedySampler(cogsim.Sampler):
    def step(self, target, x, rng):
        proposal = rng.random(x.shape)
        return np.where(
            (target.log_density(proposal) > target.log_density(x))[:, None], proposal, x
        )


class UnseededSampler(Metropolis):
    def step(self, target, x, rng):
        return super().step(target, x, np.random.default_rng())


class RaisingSampler(cogsim.Sampler):
    def step(self, target, x, rng):
        return x[:, 99]


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (GreedySampler, "from Eq. 1"),
        (UnseededSampler, "one seed"),
        (RaisingSampler, "IndexError"),
    ],
)
def test_faulty_generator_is_named_in_error(sampler, message):
    with pytest.raises(CogsimError, match=f"generator {sampler.__name__}: .*{message}"):
        testing.check_sampler(sampler)


def scale_weights(network, factor):
    return replace(network, weights=network.weights * factor)


@pytest.mark.parametrize(
    ("module", "damage", "message"),
    [
        (
            cogsim.Network,
            lambda network, severity, seed: scale_weights(network, 0.5),
            "at severity 0",
        ),
        (
            cogsim.Network,
            lambda network, severity, seed: scale_weights(
                network, 1 - severity * np.random.default_rng().random()
            ),
            "one seed",
        ),
        (cogsim.Network, lambda network, severity, seed: scale_weights(network, np.nan), "NaN"),
        (dict, lambda module, severity, seed: module, "no registered subject"),
    ],
)
def test_faulty_lesion_is_named_in_error(module, damage, message):
    cogsim.lesions.register("mine", "learner", module)(damage)
    with pytest.raises(CogsimError, match=f"lesion 'mine'.*{message}"):
        testing.check_lesion("mine")


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (Report("T", [f"The mean is {np.nan}."]), "missing value"),
        (
            Report(
                "T", ["A."], [Section("S", Figure("f", "C.", lambda canvas: 1 / 0, pd.DataFrame()))]
            ),
            "division",
        ),
        ("text", "must return a cogsim.analysis.Report"),
    ],
)
def test_faulty_report_is_named_in_error(report, message, tmp_path):
    register("mine", Protocol(lambda case: {"subjects": {"x": 1}}), report=lambda results: report)
    results = cogsim.run({"study": "mine", "subjects": 1}, tmp_path, jobs=1, report=False)
    with pytest.raises(CogsimError, match=f"study 'mine'.*{message}"):
        testing.check_report(results)


@pytest.mark.parametrize(
    ("spec_overrides", "message"),
    [
        ({"generator": {"name": "broken"}}, "generator RaisingSampler: IndexError"),
        ({"lesions": {"void": [0.5]}}, "lesion 'void' at severity 0.5 left weights that are NaN"),
        ({"lesions": {"homeless": [0.5]}}, "lesion 'homeless' applies to a dict"),
        ({"measures": ["lone"]}, "measure 'lone' must give one number for each"),
    ],
)
def test_faulty_part_is_named_before_batch_starts(spec_overrides, message, tmp_path):
    cogsim.generator.register("broken")(RaisingSampler)
    cogsim.lesions.register("void", "learner", cogsim.Network)(
        lambda network, severity, _: scale_weights(network, np.nan)
    )
    cogsim.lesions.register("homeless", "learner", dict)(lambda module, severity, _: module)
    cogsim.measures.register("lone", "learning")(lambda performance: 1.0)
    spec = {
        "tasks": ["xor"],
        "subjects": 1,
        "lesions": {},
        "measures": ["accuracy"],
    } | spec_overrides
    with pytest.raises(CogsimError, match=message):
        cogsim.run(spec, tmp_path / "out", jobs=1)
    assert not (tmp_path / "out").exists()
