"""The interface for defining a study: a protocol simulates one case, and the runner calls it.

A study is a protocol, a report and a default spec, which `register` puts under one name.
"""

from cogsim.core.errors import build_unknown_name_error
from cogsim.experiment.case import Case, Trials
from cogsim.experiment.procedure import Protocol, Tables
from cogsim.experiment.registry import list_spec_studies, register

__all__ = ["Case", "Protocol", "Tables", "Trials", "register"]


def find_protocol(study: str) -> Protocol:
    """Return the protocol of the registered study named `study`, or raise `CogsimError`.

    Parameters
    ----------
    study : str
        The name of a study that a spec can select.
    """
    if study not in list_spec_studies():
        raise build_unknown_name_error("study", study, list_spec_studies())
    return list_spec_studies()[study].load_protocol()
