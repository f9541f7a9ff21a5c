"""The report of a longitudinal study: its curve, effects, controls and null results."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from cogsim.analysis import methods as paragraphs
from cogsim.analysis.comparison import compare_parts
from cogsim.analysis.longitudinal.cohorts import Claim, Cohorts, Effect
from cogsim.analysis.longitudinal.figures import build_effect_figure, build_effect_table
from cogsim.analysis.parts import Figure, Report, Section
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.words import format_confidence_level, listing


def longitudinal_report(
    cohorts: Cohorts,
    title: str,
    development: Figure,
    findings: Sequence[Effect | Claim],
    *,
    subjects: pd.DataFrame | None = None,
    sections: Sequence[Section] = (),
    methods: Sequence[str] = (),
) -> Report:
    """Build a report that opens with the `findings` that appeared, and names those that did not.

    Effects are columns of `subjects`, which is by default the run's table of that name.

    Parameters
    ----------
    cohorts : Cohorts
        The run's cells.
    title : str
        The report's title.
    development : Figure
        The first figure, usually from `curve_figure`.
    findings : sequence of Effect or Claim
        The predicted effects, in the order of the findings.
    subjects : DataFrame, optional
        A row for each subject, with the columns of the effects.
    sections : sequence of Section, optional
        Further sections, which follow that of the effects.
    methods : sequence of str, optional
        Paragraphs on the procedure.

    Returns
    -------
    Report

    Examples
    --------
    >>> from cogsim.analysis import Curve, curve_figure
    >>> from cogsim.store.results import Results
    >>> rows = pd.DataFrame({"task": "xor", "subject": [1, 2], "epoch": 1, "gap": [-1, 1]})
    >>> cohorts = Cohorts(Results({"subjects": rows}))
    >>> curve = curve_figure(cohorts, [Curve(rows, "Gap", {"gap": "Gap"})])
    >>> longitudinal_report(cohorts, "Pilot", curve, [Effect("gap", "a gap", "it")]).findings
    ['Looked for, and not found: a gap.']
    """
    results = cohorts.results
    subjects = results.subjects if subjects is None else subjects
    effects = [finding for finding in findings if isinstance(finding, Effect)]
    claims = [
        claim
        for finding in findings
        for claim in (
            cohorts.claims(subjects, finding) if isinstance(finding, Effect) else [finding]
        )
    ]
    finding_sentences = [claim.text for claim in claims if claim.appeared]
    unconfirmed_claims = [claim for claim in claims if not claim.appeared]
    absent = [claim for claim in unconfirmed_claims if _is_claim_tested(claim, subjects)]
    untested = [claim for claim in unconfirmed_claims if claim not in absent]
    for heading, group in (("Looked for, and not found", absent), ("Not tested", untested)):
        if names := dict.fromkeys(claim.name for claim in group):
            labels = (_format_absent_claim_label(cohorts, name, group) for name in names)
            finding_sentences.append(f"{heading}: {'; '.join(labels)}.")
    main_subjects = subjects[subjects["task"].isin([cell["task"] for cell in cohorts.main])]
    comparison = compare_parts(
        cohorts, main_subjects, {effect.column: effect.measure for effect in effects}
    )
    finding_sentences += comparison.findings
    finding_sentences.append(
        cohorts.omitted(results.subjects, "These findings and the figures cover")
    )
    tasks = set(results.subjects["task"])
    controls = [
        f"In {task}, {description}."
        for task, description in cohorts.controls.items()
        if task in tasks
    ]
    block_builders = (build_effect_figure, build_effect_table) if effects else ()
    report_sections = [
        Section("Development", development),
        Section(
            "Effects and controls",
            " ".join(controls) or "This run has no control.",
            *(build_block(cohorts, subjects, effects) for build_block in block_builders),
        ),
        *comparison.sections,
        *sections,
        Section(
            "What did not appear",
            *[claim.text for claim in absent],
            "" if unconfirmed_claims else "Everything that was looked for appeared.",
        ),
        Section("What was not tested", *[claim.text for claim in untested]),
    ]
    method_paragraphs = [
        *_build_subject_method_paragraphs(cohorts),
        *methods,
        paragraphs.describe_omitted_lesions(results),
        _describe_inference_method(cohorts),
    ]
    return Report(
        title,
        list(filter(None, finding_sentences)),
        report_sections,
        list(filter(None, method_paragraphs)),
    )


def _is_claim_tested(claim: Claim, subjects: pd.DataFrame) -> bool:
    """Return whether `claim` was tested, which requires more than one subject in its cell."""
    return claim.tested and select(subjects, **claim.cell or {})["subject"].nunique() > 1


def _format_absent_claim_label(
    cohorts: Cohorts, claim_name: str, absent_claims: Sequence[Claim]
) -> str:
    """Format `claim_name`, followed by its cells if it was absent from only some."""
    cells = [claim.cell for claim in absent_claims if claim.name == claim_name]
    if not all(cells):
        return claim_name if len(cohorts.main) == 1 else f"{claim_name} (in at least one cell)"
    cell_phrase = cohorts.where(pd.DataFrame(cells), pd.DataFrame(cohorts.main))
    return f"{claim_name} ({cell_phrase})" if cell_phrase else claim_name


def _build_subject_method_paragraphs(cohorts: Cohorts) -> list[str]:
    results = cohorts.results
    if "learner" not in results.spec:
        return []
    return [paragraphs.describe_subjects(results, include_generator="imagining" in results.tables)]


def _describe_inference_method(cohorts: Cohorts) -> str:
    return (
        "Age is counted in output epochs. Subjects were tested from the record of their growth, "
        "which testing could not alter, and one that had stopped growing was tested as it ended. "
        "None was left out for failing to learn. The subject was the unit of analysis. An effect "
        f"appeared if its {format_confidence_level(cohorts.alpha)} t interval, not adjusted for "
        "the number of effects, lay on the predicted side of its null value. A share of subjects "
        "has an exact binomial interval instead."
    )


def format_protocol_setting(cohorts: Cohorts, setting_name: str) -> str:
    """Format a setting of `[protocol]` for the methods, with each of its values if it was swept."""

    def format_value(value: Any) -> str:
        return (
            listing(map(format_value, value)) if isinstance(value, (list, tuple)) else f"{value:g}"
        )

    value = cohorts.results.spec["protocol"][setting_name]
    return (
        " or ".join(map(format_value, value))
        if setting_name in cohorts.results.cells
        else format_value(value)
    )


def describe_source_attribution(citation: str) -> str:
    """State that a built-in study is modelled on `citation`, and is not a replication."""
    return (
        f"The study is after {citation}, and is not a replication: its coding, training and "
        "criteria are recalled or our own."
    )
