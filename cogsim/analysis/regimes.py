"""Sentences for a manuscript's methods on each table's training regime."""

from collections.abc import Mapping
from typing import Any

from cogsim.analysis.words import count, join_nonempty, listing

_REGIME_DESCRIPTIONS = {
    "whole": "on every row, with nothing to guard against noise",
    "careful": (
        "with weight decay, more weight on the rows of rarer categories, Gaussian noise on the "
        "inputs if rows were few, and a size chosen on held-out rows"
    ),
}


def describe_training_regimes(spec: Mapping[str, Any]) -> str:
    """Describe how cascades were trained on each table, and how that regime was selected.

    `spec` is resolved, with the cascade's settings under "learner". The result is "" if it has no
    regimes.
    """
    sentences = []
    for task, regimes in spec.get("regimes", {}).items():
        task_settings = spec.get("task_learner", {}).get(task, {})
        base_settings = {"max_recruits": spec["learner"]["max_recruits"], **task_settings}
        descriptions = [
            f"{_REGIME_DESCRIPTIONS[regime['name']]} "
            f"({_format_regime_settings(base_settings | regime)})"
            for regime in regimes
        ]
        sentences.append(f"On {task} it was trained {listing(dict.fromkeys(descriptions), 'or')}.")
        # Runs of 0.1.0 kept no record of their cross-validation.
        selection_records = [regime["selection"] for regime in regimes if "selection" in regime]
        if len(regimes) == 1 and selection_records:
            sentences += [
                _describe_cross_validation(selection_records[0]),
                _describe_validation_errors(selection_records[0]),
                _describe_network_size_selection(selection_records[0]),
            ]
        elif selection_records:
            sentences.append(_describe_cross_validation(selection_records[0]))
            sentences.append("The choice was made separately for each setting of the learner.")
    return join_nonempty(*sentences)


def _format_regime_settings(settings: Mapping[str, Any]) -> str:
    return listing(
        f"{key} = {value}" for key, value in settings.items() if key not in ("name", "selection")
    )


def _describe_cross_validation(selection_record: Mapping[str, Any]) -> str:
    sample_clause = (
        f" on a random sample of {selection_record['rows']:,} rows"
        if selection_record["sampled"]
        else ""
    )
    return (
        f"This was chosen by {selection_record['folds']}-fold cross-validation{sample_clause}, "
        "with each stimulus held out together with its repeats."
    )


def _describe_validation_errors(selection_record: Mapping[str, Any]) -> str:
    error_phrases = []
    for configuration in selection_record["tried"]:
        settings = {
            key: configuration[key] for key in ("candidate_decay", "output_decay", "input_noise")
        }
        label = (
            "training whole"
            if configuration["regime"] == "whole"
            else _format_regime_settings(settings)
        )
        mark = " (chosen)" if configuration["chosen"] else ""
        error_phrases.append(f"{configuration['error']:g} with {label}{mark}")
    verdict = "were better" if selection_record["better_than_chance"] else "were no better"
    return (
        f"The mean squared error on held-out stimuli was {'; '.join(error_phrases)}. "
        f"The held-out outputs {verdict} than chance by a permutation test."
    )


def _describe_network_size_selection(selection_record: Mapping[str, Any]) -> str:
    if selection_record["recruits"] is None:
        return ""
    recruit_text = count(selection_record["recruits"], "recruit")
    if selection_record["per_subject_size"]:
        return (
            f"Early stopping chose {recruit_text}. Each subject grew on from that size until its "
            "error on a held-out tenth of the stimuli stopped falling."
        )
    return (
        f"Early stopping chose {recruit_text}, and each subject grew on all rows up to that size."
    )
