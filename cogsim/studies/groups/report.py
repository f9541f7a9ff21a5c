"""Groups report: heterogeneous patient groups with several lesions, compared with controls."""

from cogsim.analysis import methods
from cogsim.analysis.groups.comparisons import Groups
from cogsim.analysis.parts import Report, Section
from cogsim.store.names import GROUP_COLUMN
from cogsim.store.results import Results
from cogsim.studies.groups import design, figures, findings, hassabis, tables

TITLE = "How do groups of patients differ from controls?"


def build_report(results: Results) -> Report:
    """Report each group against the controls, each patient as a single case, and the power."""
    groups = Groups(results)
    if not groups.measures or groups.controls not in set(groups.scores[GROUP_COLUMN]):
        return Report(TITLE, ["No control was scored, so there is nothing to compare."])
    if groups.effects.empty:
        return Report(TITLE, ["Only controls were scored, so there is nothing to compare."])
    sections = [
        Section(
            "Groups",
            figures.build_individual_scores_figure(groups),
            tables.build_verdict_table(groups),
            tables.build_effect_table(groups),
        ),
        Section(
            "Single cases",
            findings.describe_single_cases(groups),
            tables.build_single_case_table(groups),
        ),
        Section("Power", findings.describe_power(groups), tables.build_power_table(groups)),
    ]
    if "imagining" in groups.primary:
        deficits = hassabis.compute_standardized_deficits(groups)
        patient_blocks = (
            hassabis.describe_patient_comparison(deficits),
            hassabis.build_deficit_table(groups, deficits),
        )
        sections.append(Section("People", *patient_blocks, hassabis.CAVEATS))
    paragraphs = [
        methods.describe_subjects(results),
        design.describe_group_methods(results),
        methods.describe_measures(results),
        design.describe_statistical_methods(groups),
    ]
    return Report(
        TITLE,
        [sentence for sentence in findings.describe_findings(groups) if sentence],
        sections,
        paragraphs,
    )
