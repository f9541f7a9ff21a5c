"""Rendering the Jinja templates in `templates/`."""

from pathlib import Path
from typing import Any

import jinja2

_HTML_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# LaTeX is full of braces and percent signs, so its templates use other delimiters.
_LATEX_ENVIRONMENT = _HTML_ENVIRONMENT.overlay(
    block_start_string="<%",
    block_end_string="%>",
    variable_start_string="<<",
    variable_end_string=">>",
    autoescape=False,
)


def render_html_page(**template_values: Any) -> str:
    """Render the report page, escaping `template_values`."""
    return _HTML_ENVIRONMENT.get_template("report.html.jinja").render(template_values)


def render_latex_table(**template_values: Any) -> str:
    """Render a LaTeX table. The caller must have escaped `template_values`."""
    return _LATEX_ENVIRONMENT.get_template("table.tex.jinja").render(template_values)
