"""Restyle one figure of a report: python analysis/restyle_figure.py RUN_DIRECTORY"""

import sys
from dataclasses import replace

import cogsim
from cogsim.analysis import build_report, draw, style

figures = {figure.name: figure for figure in build_report(cogsim.read(sys.argv[1])).figures}
with style():
    canvas = draw(replace(figures["state-trace"], size=(5.5, 2.8)))
    canvas.axes[0].set_title("A", loc="left", weight="bold")
    canvas.savefig("state-trace.pdf")
