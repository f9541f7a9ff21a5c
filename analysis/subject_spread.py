"""Plot per-subject changes with seaborn: python analysis/subject_spread.py RUN_DIRECTORY"""

import sys

import seaborn as sns
from matplotlib.figure import Figure

import cogsim
from cogsim.analysis import PAGE, paired_differences, select, style

MEASURE, SEVERITY = "validity", 0.5

results = cogsim.read(sys.argv[1])
changes = select(paired_differences(results.scores, MEASURE, by=results.cells), severity=SEVERITY)
with style():
    ax = Figure(figsize=(PAGE, 3), layout="constrained").subplots()
    sns.violinplot(
        changes, x=MEASURE, y="lesion", hue="task", cut=0, inner="quart", linewidth=0.5, ax=ax
    )
    ax.set_xlabel(f"Change in {MEASURE} at severity {SEVERITY}")
    ax.figure.savefig("subject-spread.pdf")
