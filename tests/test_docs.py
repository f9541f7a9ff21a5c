"""The manual's examples run, its specs and commands are valid, and its links resolve."""

import json
import re
import shlex
import tomllib

import pytest
from matplotlib import pyplot
from typer.main import get_command

import cogsim
from cogsim.cli import app
from cogsim.core.registry import temporary_parts
from tests import pages
from tests.marks import mark_brian2

ROOT = pages.ROOT
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def list_code_blocks(page, *languages):
    matches = pages.CODE_BLOCK_PATTERN.finditer(page.read_text(encoding="utf-8"))
    return [block for block in matches if block["language"] in languages]


def needs_brian2(page):
    """Return whether an example on `page` builds the spiking generator or a spec that uses it."""
    examples = "".join(block["code"] for block in list_code_blocks(page, "python", "toml"))
    return bool(re.search(r'SpikingLangevin\(|"spiking"', examples))


def parametrize_by_page(*languages):
    selected_pages = [page for page in PAGES if not languages or list_code_blocks(page, *languages)]
    if "python" in languages:
        selected_pages = mark_brian2(
            selected_pages, [page for page in selected_pages if needs_brian2(page)]
        )
    return pytest.mark.parametrize(
        "page", selected_pages, ids=lambda page: str(page.relative_to(ROOT))
    )


@parametrize_by_page("python", "toml")
def test_examples_run(page, tmp_path, monkeypatch):
    from cogsim.experiment.specs.design import build_design
    from cogsim.experiment.specs.spec import read_spec_request

    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    with temporary_parts():
        for block in list_code_blocks(page, "python", "toml"):
            if block["language"] == "python":
                printed = pages.run_python_block(block["code"], namespace, page)
                if block["output"] is not None and not block["varies"]:
                    assert printed == block["output"], "run `python -m tests.pages`"
            else:
                assert build_design(read_spec_request(tomllib.loads(block["code"]))).manifest.cells
    pyplot.close("all")


def test_notebook_matches_markdown_source():
    assert json.loads(pages.NOTEBOOK.read_text(encoding="utf-8")) == pages.build_notebook()


def test_command_table_lists_every_command():
    rows = re.findall(r"^\| `(\w+)", (ROOT / "docs/commands.md").read_text(encoding="utf-8"), re.M)
    assert set(get_command(app).commands) <= set(rows)


def test_reference_lists_every_public_name():
    text = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/api/*.md"))
    assert [name for name in cogsim.__all__ if not re.search(rf"cogsim\.{name}\b", text)] == []


@parametrize_by_page("sh", "bash", "console", "")
def test_commands_parse(page):
    commands = get_command(app).commands
    for block in list_code_blocks(page, "sh", "bash", "console", ""):
        text = block["code"]
        lines = re.findall(
            r"^(?:\$ )?(?:cogsim|python3 start.py) (?!test)(.+)", text.replace("\\\n", ""), re.M
        )
        for line in (line for line in lines if "[" not in line):  # not a synopsis
            name, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
            commands[name].make_context(name, arguments)
        for module in re.findall(r"python3? -m ((?:benchmarks|tests)[\w.]*)", text):
            assert (ROOT / module.replace(".", "/")).with_suffix(
                ".py"
            ).exists() or module == "benchmarks"


@parametrize_by_page()
def test_links_and_anchors_resolve(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
