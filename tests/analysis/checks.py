"""Checks that every report must pass. Call `check_report(results)` from a study's tests."""

import os
import re
import shutil
from itertools import combinations

import pytest
from matplotlib.text import Text
from playwright.sync_api import sync_playwright

from cogsim.analysis import Animation, build_report, draw, save_report, style
from cogsim.analysis.document.tables import format_table_cells
from tests.experiment.helpers import HANG_TIMEOUT_SECONDS

# At 300 dpi. A label's bounding box is slightly larger than its glyphs.
OVERLAP_TOLERANCE_PIXELS = 2
NON_FINITE_PATTERN = re.compile(r"\b(nan|NaN|inf)\b|<NA>")

PAGE_CHECK_SCRIPT = """() => {
    document.querySelectorAll("details").forEach(each => each.open = true);
    const faults = [...document.images].filter(each => !each.naturalWidth)
        .map(each => "image does not load: " + each.alt);
    const page = document.documentElement;
    if (page.scrollWidth > page.clientWidth) faults.push("the page is wider than the window");
    return faults;
}"""


def extract_report_text(results):
    """Return all the text of the report of `results`, and assert that it contains no NaN."""
    report = build_report(results)
    blocks = [block for section in report.sections for block in section.blocks]
    texts = [block if isinstance(block, str) else block.caption for block in blocks]
    cells = [format_table_cells(table).to_string() for table in report.tables]
    text = "\n".join([*report.findings, *texts, *cells, *report.methods])
    assert not NON_FINITE_PATTERN.search(text)
    return text


def collect_drawn_labels(canvas):
    """Map each Text that is actually drawn to its bounding box. Axes hold many undrawn ones."""
    labels = {}
    original_draw = Text.draw

    def record_label(text, renderer):
        original_draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            labels[text] = Text.get_window_extent(text, renderer).padded(-OVERLAP_TOLERANCE_PIXELS)

    Text.draw = record_label
    try:
        with style():
            canvas.draw_without_rendering()
    finally:
        Text.draw = original_draw
    return labels


def find_label_faults(canvas):
    """Find the labels of `canvas` that are clipped, overlap another or print a NaN."""
    labels = collect_drawn_labels(canvas)
    faults = []
    for text, box in labels.items():
        clip_boxes = [canvas.bbox]
        if text.get_clip_on() and text.get_clip_box() is not None:
            clip_boxes.append(text.get_clip_box())
        if not all(
            clip_box.contains(*corner) for clip_box in clip_boxes for corner in box.get_points()
        ):
            faults.append(f"clipped: {text.get_text()!r}")
        if NON_FINITE_PATTERN.search(text.get_text()):
            faults.append(f"not a number: {text.get_text()!r}")
    for (first_text, box), (second_text, other_box) in combinations(labels.items(), 2):
        if box.overlaps(other_box):
            faults.append(f"overlap: {first_text.get_text()!r} and {second_text.get_text()!r}")
    return faults


def find_figure_faults(report):
    """Find label faults in every figure, and in the first and last frame of every animation."""
    faults = []
    for figure in report.figures:
        is_animation = isinstance(figure, Animation)
        for still in [figure.frame(figure.frames[0]), figure.still] if is_animation else [figure]:
            faults += [f"{figure.name}: {fault}" for fault in find_label_faults(draw(still))]
    return faults


def find_browser_faults(page_path):
    """Load `page_path` offline in chromium, and return its faults and its visible text."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("reports are checked in chromium, which is not on PATH")
    assert chromium, "CI must have chromium on PATH"
    faults, page_uri = [], page_path.resolve().as_uri()

    def on_request(request):
        if request.url != page_uri and not request.url.startswith("data:"):
            faults.append(f"not self-contained: {request.url}")

    def on_console(message):
        if message.type == "error":
            faults.append(f"console: {message.text}")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, timeout=0)
        page = browser.new_page(offline=True, viewport={"width": 1100, "height": 900})
        page.set_default_timeout(1000 * HANG_TIMEOUT_SECONDS)
        page.on("request", on_request)
        page.on("console", on_console)
        page.on("pageerror", lambda error: faults.append(f"console: {error}"))
        page.goto(page_uri)
        faults += page.evaluate(PAGE_CHECK_SCRIPT)
        text = page.inner_text("body")
        links = page.eval_on_selector_all(".files a", "all => all.map(a => a.getAttribute('href'))")
        browser.close()
    faults += [f"dead link: {link}" for link in links if not (page_path.parent / link).is_file()]
    faults += [
        f"not a number: {line}" for line in text.splitlines() if NON_FINITE_PATTERN.search(line)
    ]
    return faults, text


def check_report(results):
    """Check a run's figures and page, and return the page's text. Writes the page if need be."""
    report, page_path = build_report(results), results.folder / "report.html"
    if not page_path.exists():
        save_report(report, results.folder, jobs=1)
    faults, text = find_browser_faults(page_path)
    faults += find_figure_faults(report)
    assert not faults, "\n".join(faults)
    return text
