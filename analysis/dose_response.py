"""Plot one lesion's dose-response curve: python analysis/dose_response.py RUN_DIRECTORY"""

import sys

import cogsim
from cogsim.analysis import plot_dose_response, select, style

LESION, MEASURES = "output-gain", ["accuracy", "confidence", "validity"]

results = cogsim.read(sys.argv[1])
task = results.scores["task"].iloc[0]
scores, chance = (select(results.table(name), task=task) for name in ("scores", "chance"))
with style():
    ax = plot_dose_response(scores, LESION, MEASURES, chance=chance)
    ax.figure.savefig("dose-response.pdf")
