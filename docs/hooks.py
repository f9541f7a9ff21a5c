"""MkDocs hooks that add the figures outside docs/ to the site."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
FIGURE_DIRECTORY = "results/figures/"


def on_files(files, config):
    for path in (ROOT / FIGURE_DIRECTORY).iterdir():
        files.append(File.generated(config, FIGURE_DIRECTORY + path.name, abs_src_path=str(path)))


def on_page_markdown(markdown, **_):
    return markdown.replace(f"../{FIGURE_DIRECTORY}", FIGURE_DIRECTORY)
