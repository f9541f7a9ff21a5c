"""Execute the manual's notebook in a Jupyter kernel, and check its outputs."""

import os
import sysconfig
import tempfile
from pathlib import Path

import nbclient
import nbformat

notebook = nbformat.read(Path(__file__).parents[1] / "docs/notebook.ipynb", as_version=4)

# As in a reader's session, the environment is active and the kernel chooses the backend.
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
os.environ.pop("MPLBACKEND", None)

with tempfile.TemporaryDirectory() as working_directory:
    nbclient.execute(notebook, cwd=working_directory, timeout=600)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]

    # A failed shell command raises no error in its cell, so check for its output file.
    [command_cell] = [cell for cell in code_cells if cell.source.startswith("!cogsim run")]
    assert list(Path(working_directory).glob("results/*/report.html")), command_cell.outputs

plot_cells = [cell for cell in code_cells if "analysis.plot_" in cell.source]
assert any("ax=" not in cell.source for cell in plot_cells), "no cell draws a plot without `ax`"
for cell in plot_cells:
    images = [output for output in cell.outputs if "image/png" in output.get("data", {})]
    assert len(images) == 1, f"{len(images)} pictures came from:\n{cell.source}"
print(f"The notebook ran its {len(code_cells)} cells, and showed {len(plot_cells)} pictures.")
