"""Building and writing the report of a run."""

import logging
from dataclasses import replace
from pathlib import Path

from cogsim.analysis import cohort, general, methods, sentences, table_notes
from cogsim.analysis.document.page import save_report
from cogsim.analysis.parts import Report, Section
from cogsim.core.errors import CogsimError
from cogsim.experiment.registry import ReportFunction, get_study
from cogsim.store.results import Results
from cogsim.store.run_directory import clear_stale_marker

logger = logging.getLogger("cogsim")


def build_report(results: Results) -> Report:
    """Build the report of `results`, including its cohort summary, without drawing or writing it.

    Parameters
    ----------
    results : Results
        What `cogsim.run`, `cogsim.fit`, `cogsim.recover` or `cogsim.read` returned.

    Returns
    -------
    Report
        The study's own, or the means of its tables if it has none.

    Raises
    ------
    CogsimError
        If the study has a report that is not registered here, or that returns no Report.

    Examples
    --------
    >>> import pandas as pd
    >>> subjects = pd.DataFrame({"task": "xor", "subject": [1, 2], "solved": True})
    >>> build_report(Results({"subjects": subjects}, spec={"study": "pilot"})).findings[-1]
    'All 2 subjects learnt their task. None failed with an error.'
    """
    report = Report(results.name, []) if results.subjects.empty else _build_study_report(results)
    study = get_study(results.spec["study"])
    settings_tables = cohort.build_failure_table(results), methods.build_settings_table(results)
    if study and study.rebuild_design:  # Its cases are not subjects that learnt a task.
        findings = report.findings or [cohort.describe_cohort_outcomes(results)]
        sections = [Section("Settings", *settings_tables)]
    else:
        findings = [
            *report.findings,
            sentences.describe_tasks_without_new_items(results),
            *table_notes.build_judge_findings(results),
        ]
        summary_index = len(findings) if cohort.has_only_successful_subjects(results) else 0
        findings.insert(summary_index, cohort.describe_cohort_outcomes(results))
        subjects_section = Section(
            "Subjects and settings", cohort.build_cohort_table(results), *settings_tables
        )
        sections = [*table_notes.build_stimulus_sections(results), subjects_section]
    findings = [finding for finding in findings if finding]
    return replace(report, findings=findings, sections=[*report.sections, *sections])


def write_report(results: Results, jobs: int | None = None) -> Path:
    """Write report.html, figures/ and tables/ to the run directory of `results`.

    Parameters
    ----------
    results : Results
        What `cogsim.run`, `cogsim.fit`, `cogsim.recover` or `cogsim.read` returned.
    jobs : int, optional
        The most cores to draw on. By default, all of them.

    Returns
    -------
    Path
        That of report.html.

    Examples
    --------
    >>> import pandas as pd, tempfile
    >>> tables = {"subjects": pd.DataFrame({"task": "xor", "subject": [1, 2]})}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(Results(tables, spec={"study": "pilot"}, folder=folder)).name
    'report.html'
    """
    page_path = save_report(build_report(results), results.folder, jobs, results.versions)
    clear_stale_marker(results.folder, "report")
    return page_path


def _build_study_report(results: Results) -> Report:
    report_function = _resolve_report_function(results)
    name, storage_note = results.spec["study"], f"The results are stored in {results.folder}"
    try:
        report = report_function(results)
    except CogsimError as error:
        raise CogsimError(
            f"the report of study {name!r} failed: {error}. {storage_note}"
        ) from error
    except Exception as error:
        error.add_note(f"The report of study {name!r} failed. {storage_note}.")
        raise  # The fault is in the report's code, so its author needs the traceback.
    if not isinstance(report, Report):
        raise CogsimError(
            f"the report of study {name!r} must return a cogsim.analysis.Report, "
            f"not {type(report).__name__}. {storage_note}"
        )
    return report


def _resolve_report_function(results: Results) -> ReportFunction:
    name = results.spec["study"]
    study = get_study(name)
    if study and (report_function := study.load_report()):
        return report_function
    if results.own_report:
        raise CogsimError(
            f"{results.folder}: study {name!r} has its own report, which is not registered here. "
            "Call cogsim.study.analyze from the script that registers it"
        )
    if not study:
        logger.warning("Study %r is not registered here, so its report gives only means.", name)
    return general.build_default_report
