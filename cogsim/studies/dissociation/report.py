"""Dissociation report: which lesions impair generation and spare learning, by site."""

from cogsim.analysis import methods
from cogsim.analysis.battery import figures, findings, tables
from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.comparison import compare_parts
from cogsim.analysis.parts import Report, Section
from cogsim.analysis.pictures import build_example_figures
from cogsim.analysis.stats.intervals import select
from cogsim.store.results import Results

TITLE = "Can imagining fail while learning is spared?"


def build_report(results: Results) -> Report:
    """Report each lesion's effect against sham, on both abilities."""
    if "scores" not in results.tables or results.scores.empty:
        return Report(TITLE, ["No subject was scored, so there is nothing to compare."])
    battery = Battery(results)
    sham = select(battery.scores, lesion="none")
    part_comparison = compare_parts(battery, sham, list(battery.primary.values()), "under sham")
    sections = [
        Section(
            "Severity",
            findings.describe_sham_baseline(battery),
            figures.build_dose_response_figure(battery),
            tables.build_sham_and_chance_table(battery),
        ),
        *part_comparison.sections,
        Section("Examples", *build_example_figures(results)),
        Section(
            "Profiles",
            figures.build_lesion_profile_figure(battery),
            tables.build_effect_table(battery),
        ),
    ]
    if battery.has_verdicts:
        sections.insert(
            1,
            Section(
                "Verdicts",
                figures.build_verdict_figure(battery),
                tables.build_verdict_table(battery),
            ),
        )
        sections += [
            Section(
                "Site and ability",
                findings.describe_site_by_ability_interaction(battery),
                tables.build_interaction_table(battery),
                figures.build_state_trace_figure(battery),
            ),
            Section(
                "Single cases",
                findings.describe_single_case_false_positives(battery),
                tables.build_single_case_table(battery),
            ),
        ]
    paragraphs = [
        methods.describe_subjects(results),
        methods.describe_lesions(results),
        methods.describe_measures(results),
        methods.describe_statistical_tests(results),
        "Single cases were tested after Crawford and Howell (1998) and Crawford and Garthwaite "
        "(2005).",
    ]
    sentences = [
        *findings.build_battery_findings(battery),
        *part_comparison.findings,
        methods.describe_omitted_lesions(results),
    ]
    return Report(TITLE, [sentence for sentence in sentences if sentence], sections, paragraphs)
