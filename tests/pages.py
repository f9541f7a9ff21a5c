"""Runs the manual's examples. `python -m tests.pages` updates the tutorials' output and figures.

A code block may be followed by `<!-- output -->` and a `text` block that contains its output. The
tests compare the two, unless the comment is `<!-- output varies -->`, which marks output that
depends on the machine or that comes from a command. An image that follows is the figure that the
block drew, or the file that a comment such as `<!-- from results/figure.png -->` names.
"""

import contextlib
import io
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

ROOT = Path(__file__).parents[1]
TUTORIALS = [ROOT / "docs" / name for name in ("first-subject.md", "tutorial.md", "notebook.md")]
NOTEBOOK = ROOT / "docs/notebook.ipynb"
CODE_BLOCK_PATTERN = re.compile(
    r"(?:<!-- saved as (?P<file>\S+) -->\n)?"
    r"^```(?P<language>\w*)\n(?P<code>.*?)^```\n"
    r"(?:\n<!-- output(?P<varies> varies)? -->\n```text\n(?P<output>.*?)^```\n)?"
    r"(?:\n(?:<!-- from (?P<source>\S+) -->\n)?!\[[^]]*\]\((?P<picture>\S+)\)\n)?",
    re.M | re.S,
)


def run_python_block(code, namespace, page_path):
    """Execute `code` in `namespace`, and return its stdout without trailing spaces."""
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        exec(compile(code, str(page_path), "exec"), namespace)
    return re.sub(r" +$", "", stdout.getvalue(), flags=re.M)


def run_shell_block(code):
    """Run `code` in sh with this interpreter's cogsim, and return its stdout."""
    script = re.sub(r"^cogsim ", f'"{sys.executable}" -m cogsim.cli ', code, flags=re.M)
    return subprocess.check_output(["sh", "-ec", script], text=True)


def save_thumbnail(source, target_path):
    """Save a reduced copy of the image `source`, or of the current figure if that is None."""
    if source is None:
        source = io.BytesIO()
        pyplot.savefig(source, format="png", dpi=150)
        pyplot.close("all")
    with Image.open(source) as image:
        image.thumbnail((900, 900))
        image.convert("RGB").quantize(128).save(target_path, optimize=True)


def update_page_outputs(page_path):
    """Run the page's blocks in an empty directory, and write their outputs into `page_path`."""
    namespace = {"__name__": "__main__"}

    def update_block(block):
        printed = ""
        if block["file"]:
            Path(block["file"]).write_text(block["code"], encoding="utf-8")
        elif block["language"] == "python":
            printed = run_python_block(block["code"], namespace, page_path)
        elif block["language"] == "sh":
            printed = run_shell_block(block["code"])
        if block["picture"]:
            save_thumbnail(block["source"], page_path.parent / block["picture"])
        if block["output"] is None:
            return block[0]
        start, end = block.span("output")
        return block.string[block.start() : start] + printed + block.string[end : block.end()]

    with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
        text = CODE_BLOCK_PATTERN.sub(update_block, page_path.read_text(encoding="utf-8"))
    page_path.write_text(text, encoding="utf-8")


def build_notebook():
    """Convert docs/notebook.md to an unexecuted Jupyter notebook."""
    text = NOTEBOOK.with_suffix(".md").read_text(encoding="utf-8")
    cells, position = [], 0
    for block in CODE_BLOCK_PATTERN.finditer(text):
        cells.append({"cell_type": "markdown", "source": text[position : block.start()].strip()})
        code = block["code"].strip()
        cells.append({"cell_type": "code", "source": code, "execution_count": None, "outputs": []})
        position = block.end()
    cells.append({"cell_type": "markdown", "source": text[position:].strip()})
    return {
        "nbformat": 4,
        "nbformat_minor": 4,
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "cells": [cell | {"metadata": {}} for cell in cells if cell["source"]],
    }


if __name__ == "__main__":
    for tutorial in [Path(name).resolve() for name in sys.argv[1:]] or TUTORIALS:
        update_page_outputs(tutorial)
    NOTEBOOK.write_text(json.dumps(build_notebook(), indent=1) + "\n", encoding="utf-8")
