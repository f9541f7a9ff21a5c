"""Invention protocol: fit one model to the examples of experiments 1 and 2, and predict the rest.

A subject is one random assignment of participants to folds, with one simulation of each.
"""

from pydantic import Field

from cogsim import tasks
from cogsim.core.errors import CogsimError, add_error_context
from cogsim.core.seeds import build_rng
from cogsim.core.settings import Settings
from cogsim.core.task import Task
from cogsim.experiment.protocol import Case, Protocol, Tables
from cogsim.generator.mala import Mala
from cogsim.studies.invention import data
from cogsim.studies.invention.data import InventionParticipant
from cogsim.studies.invention.variants import CASCADE, CLASSIFIER

TASK_NAME = "austerweil-alphas"


@tasks.register(TASK_NAME)
def build_austerweil_alphas_task() -> Task:
    """The four Alphas of each of Austerweil and colleagues' conditions, labelled by condition."""
    return data.build_alphas_task(TASK_NAME)


class InventionSettings(Settings):
    """The `[protocol]` table of the invention study."""

    model: str = CASCADE
    """One of the study's variants, or any registered model of examples that has a target."""
    folds: int = Field(5, ge=2, le=10)
    """The folds in which people are held out."""
    people: int | None = Field(None, ge=2)
    """For a quick look, use only this many people from each condition."""


def _select_shuffled_participants(case: Case[InventionSettings]) -> list[InventionParticipant]:
    """Select the participants, in the subject's random order, which determines the folds."""
    selected: list[InventionParticipant] = []
    for condition in data.get_alphas_by_condition():
        members = [
            participant
            for participant in data.read_participants()
            if participant.condition == condition
        ]
        selected += members[: case.settings.people]
    return [selected[index] for index in build_rng(case.seed("folds")).permutation(len(selected))]


def validate_case(case: Case[InventionSettings]) -> None:
    if case.task_name != TASK_NAME:
        raise CogsimError(
            f"tasks: this study has its own data; use {TASK_NAME!r}, not {case.task_name!r}"
        )
    if case.learner or case.lesions or case.generator != Mala():
        raise CogsimError(
            "[learner], [generator] and [lesions] have no effect in this study; choose among "
            "models with [protocol] model"
        )
    if case.settings.model != CLASSIFIER:
        from cogsim.studies.invention.fits import build_example_model_candidate

        with add_error_context("[protocol]: model"):
            build_example_model_candidate(case.settings.model)


def simulate_case(case: Case[InventionSettings]) -> Tables:
    # Imported lazily, so that loading the protocol does not load the optimiser and every model.
    from cogsim.studies.invention.fits import fit_and_predict

    return fit_and_predict(case, _select_shuffled_participants(case))


PROTOCOL = Protocol(
    simulate_case,
    settings=InventionSettings,
    check=validate_case,
    portable=False,
    columns={
        "converged": "Whether every search converged, on all the people and in each fold.",
        "fitted_to": "The trials of experiments 1 and 2 to which the value was fitted.",
        "parameter": "The name of a free setting.",
        "value": "The fitted value.",
        "on_bound": "Whether it lies at a bound of the search.",
        "participant": "The person's number.",
        "experiment": "1, 2 or 3. Nothing is fitted to experiment 3.",
        "condition": "The layout of the four Alphas.",
        "trial": "Which of the person's four Betas this is.",
        "x": "The first feature of the person's Beta, from 0 to 8.",
        "y": "Its second feature.",
        "simulated_x": "The first feature of the Beta that the model made in this person's place.",
        "simulated_y": "Its second feature.",
        "n_trials": "The person's classifications.",
        "log_likelihood": "At the values that were fitted to experiments 1 and 2, in nats.",
        "held_out_log_likelihood": "At values that were fitted without this person, in nats.",
        "unfitted_log_likelihood": "With no value fitted to any classification, in nats.",
        "chance_log_likelihood": "That of a uniform guess, in nats.",
        "own_called_beta": "The share of the person's own Betas that the person called Beta.",
        "others_called_beta": "The same for the Betas of the other people in the condition.",
        "own_predicted_beta": "The model's prediction of own_called_beta.",
        "others_predicted_beta": "The model's prediction of others_called_beta.",
    },
)
