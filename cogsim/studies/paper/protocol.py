"""The simulations of Nobandegani & Shultz (2017, section 5), with many chains on each subject."""

from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from cogsim.core.errors import CogsimError
from cogsim.core.settings import Settings
from cogsim.experiment import battery
from cogsim.experiment.protocol import Case, Protocol, Tables, Trials
from cogsim.generator.chains import Chains
from cogsim.generator.mala import Mala
from cogsim.learner.model import LearntModel
from cogsim.studies.paper.constants import JUDGED_STATE_COUNT

MAP_POINTS_PER_AXIS = 199
"""With this count, a stride of 3 gives a uniform mesh, which matplotlib draws fastest."""


class PaperPanel(NamedTuple):
    """The settings of one run of Algorithm 1 in the paper's figures."""

    name: str
    category: str
    tau: float
    beta: float
    steps: int
    constraints: dict[str, Any] | None = None


PANELS = {
    "xor": (
        PaperPanel("2a", "positive", 5e-5, 1, 2000),
        PaperPanel("2b", "positive", 5e-3, 1, 2000),
        PaperPanel("2c", "positive", 5e-3, 10, 2000),
        PaperPanel("3", "negative", 5e-3, 10, 2000),
        # The paper gives no input bounds. These smaller bounds span the training patterns.
        PaperPanel("3*", "negative", 5e-3, 10, 2000, {"within": {"x1": (0.1, 1), "x2": (0.1, 1)}}),
        # The paper gives no tau or beta for Fig. 6. These are the values of Fig. 3.
        PaperPanel(
            "6", "positive", 5e-3, 10, 5000, {"dependent": {"x2": "0.25*sin(8*pi*x1) + 0.5"}}
        ),
    ),
    "two-spirals": (
        PaperPanel("5a", "positive", 0.7, 20, 15_000),
        PaperPanel("5b", "negative", 0.7, 20, 15_000),
    ),
}


class PaperSettings(Settings):
    """The `[protocol]` table of the paper study. The paper fixes all other settings."""

    chains: int = Field(16, ge=1, le=1024)
    """Chains for each subject and panel."""


def validate_case(case: Case[PaperSettings]) -> None:
    if case.task.name not in PANELS or case.task.rule is None:
        raise CogsimError(f"tasks: the paper has only xor and two-spirals, not {case.task_name!r}")
    case.require("separate generator")
    overrides = {
        "generator": case.generator != Mala(),
        "trials": case.trials != Trials(),
        "lesions": bool(case.lesions),
    }
    for table, is_overridden in overrides.items():
        if is_overridden:
            raise CogsimError(
                f"[{table}]: has no effect, since the paper fixes how it samples; remove this table"
            )


def _sample_panel_chains(
    case: Case[PaperSettings], network: LearntModel, panel: PaperPanel, mala: Mala | None = None
) -> Chains:
    mala = mala or Mala.paper(panel.tau, panel.beta, **panel.constraints or {})
    seed = case.seed("chains", panel.name)
    return mala.sample(network, panel.category, panel.steps, case.settings.chains, seed)


def _score_panel_chains(
    case: Case[PaperSettings], network: LearntModel, panel: PaperPanel, chains: Chains
) -> dict[str, np.ndarray]:
    assert case.task.rule
    x = chains.x[:, :: panel.steps // JUDGED_STATE_COUNT]
    category_index = network.coding.find_category_index(panel.category)
    answers = network.evidence(x.reshape(-1, 2)).argmax(axis=1).reshape(x.shape[:2])
    valid_mask = case.task.rule(x) == category_index
    balance = np.full(len(x), np.nan)
    if case.task.name == "xor":
        left_count = (valid_mask & (x[..., 0] <= 0.55)).sum(axis=1)
        balance = np.minimum(left_count, valid_mask.sum(axis=1) - left_count) / np.maximum(
            valid_mask.sum(axis=1), 1
        )
    return {
        "chain": np.arange(1, len(x) + 1),
        "acceptance": chains.acceptance_rate,
        "stuck": chains.stuck,
        "own_validity": (answers == category_index).mean(axis=1),
        "validity": valid_mask.mean(axis=1),
        "balance": balance,
    }


def simulate_case(case: Case[PaperSettings]) -> Tables:
    subject = case.two_module.subject(case.task, case.growth_seed())
    network, blocks = subject.network, []
    for panel in PANELS[case.task.name]:
        samplers = {"paper": _sample_panel_chains(case, network, panel)}
        if panel.beta > 1 and not panel.constraints:
            samplers["default"] = _sample_panel_chains(case, network, panel, Mala(beta=panel.beta))
        for sampler, chains in samplers.items():
            keys = {"panel": panel.name, "sampler": sampler}
            blocks.append(
                {key: np.full(len(chains.x), value) for key, value in keys.items()}
                | _score_panel_chains(case, network, panel, chains)
            )
    return {
        "subjects": battery.subject_row(case.two_module.build_learning_record(subject))
        | {"depth": network.depth},
        "chains": {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]},
    }


def build_picture_arrays(case: Case[PaperSettings]) -> dict[str, np.ndarray]:
    task, network = case.task, case.two_module.subject(case.task, case.growth_seed()).network
    grid = np.stack(
        np.meshgrid(*np.linspace(task.space.low, task.space.high, MAP_POINTS_PER_AXIS).T), -1
    )
    evidence = network.evidence(grid.reshape(-1, 2))[:, 0].reshape(grid.shape[:2])
    arrays = {
        "problem": np.array(task.name),
        "low": task.space.low,
        "high": task.space.high,
        "inputs": task.inputs,
        "answers": task.answers,
        # The output on the paper's scale, for any range of the output unit.
        "output": (evidence - 0.5).astype(np.float32),
        "depth": np.array(network.depth),
    }
    for panel in PANELS[task.name]:
        chains = _sample_panel_chains(case, network, panel)
        chain_index = chains.stuck.argmin()
        arrays |= {
            f"{panel.name}.x": chains.x[chain_index].astype(np.float32),
            f"{panel.name}.facts": np.array(
                [panel.tau, panel.beta, chains.acceptance_rate[chain_index]]
            ),
        }
    return arrays


PROTOCOL = Protocol(
    simulate_case,
    settings=PaperSettings,
    picture=build_picture_arrays,
    check=validate_case,
    columns={
        "depth": "Hidden layers.",
        "panel": "The paper's figure. 3* is Fig. 3 on the box [0.1, 1].",
        "sampler": '"paper" is Algorithm 1, and "default" is cogsim.Mala with the same beta.',
        "chain": "The chain's number within its subject and panel.",
        "acceptance": "The share of proposals that were accepted.",
        "stuck": "Whether the chain stayed on one item for half of its steps in a row.",
        "own_validity": "The share of states that the network puts in the asked category.",
        "validity": "The share of states in the asked category, by the task's true rule.",
        "balance": "On xor, the share of valid states in the less visited of the two quadrants.",
    },
)
