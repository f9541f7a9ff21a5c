"""Spiking report: the accuracy of a spiking generator, and the effects of its lesions."""

from cogsim.analysis import methods
from cogsim.analysis.battery import tables
from cogsim.analysis.battery.contrasts import Battery
from cogsim.analysis.battery.figures import build_dose_response_figure, build_lesion_profile_figure
from cogsim.analysis.battery.findings import describe_sham_baseline, describe_unsolved_cells
from cogsim.analysis.comparison import compare_parts
from cogsim.analysis.parts import Report, Section
from cogsim.analysis.pictures import MAX_PICTURES, build_example_figures
from cogsim.analysis.sentences import describe_tasks_without_usable_judge
from cogsim.analysis.stats.effects import CONDITION_COLUMNS
from cogsim.analysis.stats.intervals import select
from cogsim.store.results import Results
from cogsim.studies.spiking import findings
from cogsim.studies.spiking.figures import build_circuit_figure, build_damage_figure

TITLE = "Can spiking neurons do the imagining?"
CIRCUIT_METHOD_TEXT = (
    "The generator was a spike-coding network of leaky integrate-and-fire neurons (after Boerlin, "
    "Machens and Deneve, 2013), simulated in brian2. Its read-out followed Langevin dynamics "
    "(after Savin and Deneve, 2014), with the gradient supplied by the learner and no accept step. "
    "A circuit fired at most one spike in a time step and had no synaptic delays, neither of which "
    "is biological. Each trial was a run of its own, from a start drawn from the prior."
)


def build_report(results: Results) -> Report:
    """Report the intact circuit against exact results, and then its lesions against sham."""
    battery = Battery(results)
    sampling = battery.summary(results.table("sampling"), list(findings.SAMPLING_HEADINGS))
    activity = battery.summary(
        results.table("activity"), list(findings.ACTIVITY_HEADINGS), *CONDITION_COLUMNS
    )
    sham = select(battery.scores, lesion="none")
    part_comparison = compare_parts(battery, sham, list(battery.primary.values()), "under sham")
    pictures = results.pictures[:MAX_PICTURES]
    sections = [
        Section(
            "The circuit at work",
            *(build_circuit_figure(picture, results.picture_rule) for picture in pictures),
            findings.build_sampling_table(battery, sampling),
        ),
        Section(
            "Severity",
            describe_sham_baseline(battery),
            build_dose_response_figure(battery),
            build_damage_figure(battery, activity),
            findings.build_activity_table(battery, activity),
            tables.build_sham_and_chance_table(battery),
        ),
        *part_comparison.sections,
        Section("Examples", *build_example_figures(results)),
        Section(
            "Profiles", build_lesion_profile_figure(battery), tables.build_effect_table(battery)
        ),
    ]
    sentences = [
        f"{findings.describe_sampling_fidelity(battery, sampling)} "
        f"{findings.describe_intact_firing(battery, activity)}",
        findings.describe_rate_compensation(battery, activity),
        *findings.describe_impairment_thresholds(battery),
        findings.describe_sparing_by_construction(battery),
        describe_unsolved_cells(battery),
        describe_tasks_without_usable_judge(battery, battery.effects, battery.primary.values()),
        *part_comparison.findings,
    ]
    paragraphs = [
        methods.describe_subjects(results),
        CIRCUIT_METHOD_TEXT,
        methods.describe_lesions(results),
        methods.describe_measures(results),
        methods.describe_statistical_tests(results),
    ]
    return Report(TITLE, sentences, sections, paragraphs)
