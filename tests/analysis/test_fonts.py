"""A character that the default font lacks is drawn in another font, or gives one warning."""

import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from cogsim.analysis import Figure, draw
from cogsim.analysis.document.figures import render_figures


def build_figure(name, title):
    return Figure(name, "", lambda canvas: canvas.subplots().set_title(title), pd.DataFrame())


def has_glyph(family, character):
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return bool(FT2Font(path).get_char_index(ord(character)))


def test_installed_font_supplies_missing_glyph():
    character = "\N{CIRCLED LATIN CAPITAL LETTER A}"  # matplotlib's STIX fonts have it.
    figure = build_figure("circled", character)
    default, fallback = draw(figure).axes[0].title.get_fontfamily()
    assert not has_glyph(default, character) and has_glyph(fallback, character)
    assert render_figures([figure], jobs=1)[0]["pdf"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_unavailable_glyphs_give_one_warning(jobs, capfd):
    characters = "\U00050001\U00050002\U00050003"  # Unassigned code points.
    figures = [
        build_figure(f"figure-{index}", character) for index, character in enumerate(characters)
    ]
    with pytest.warns(UserWarning, match="no font") as caught:
        render_figures(figures, jobs)
    assert len(caught) == 1 and all(character in str(caught[0].message) for character in characters)
    assert capfd.readouterr().err == ""
