import csv
import os
import threading

import matplotlib
import pandas as pd
import pytest
from PIL import Image

from cogsim import CogsimError
from cogsim.analysis import Animation, Figure, Report, Section, Table, draw, save_report
from cogsim.analysis.document.figures import render_figures
from cogsim.analysis.reporting import build_report
from cogsim.store.results import Results
from tests.analysis.checks import find_browser_faults, find_figure_faults, find_label_faults

SPECIAL_CHARACTER_NAMES = ["=1+1", "<b>", "$x_$", "50% & {more}", "../up"]


def draw_bars(canvas):
    ax = canvas.subplots()
    ax.bar(SPECIAL_CHARACTER_NAMES, [1, 10, 100, 10, 1])
    ax.set(yscale="log", title="$x_$")


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    data = pd.DataFrame(
        {"=name": SPECIAL_CHARACTER_NAMES, "score": [-1.5, 0, 1, 2, float("nan")], "p": 1e-5}
    )
    animation = Animation(
        "../up", "Film.", lambda canvas, n: canvas.suptitle(n), data, (2, 1), frames="abc"
    )
    blocks = [
        "<b>",
        Figure("up", "<b>", draw_bars, data),
        animation,
        Table("$x_$", "50% <b>", data),
    ]
    report = Report("<b>", SPECIAL_CHARACTER_NAMES, [Section("<b>", *blocks)], ["<b>"])
    original_rc_params = {
        key: matplotlib.rcParams[key] for key in matplotlib.rcParams if key != "backend"
    }
    page_path = save_report(report, tmp_path_factory.mktemp("report"), jobs=1)
    assert original_rc_params == {key: matplotlib.rcParams[key] for key in original_rc_params}
    assert find_figure_faults(report) == []
    return page_path.parent


def test_figures_and_tables_use_safe_file_names(report_directory):
    static_suffixes = ("pdf", "svg", "png", "csv", "txt")
    expected = {f"figures/{stem}.{suffix}" for stem in ("up", "up-2") for suffix in static_suffixes}
    expected |= {"figures/up-2.gif", "tables/x.csv", "tables/x.tex", "methods.txt", "report.html"}
    assert {
        path.relative_to(report_directory).as_posix() for path in report_directory.rglob("*.*")
    } == expected
    with (
        Image.open(report_directory / "figures/up-2.gif") as gif,
        Image.open(report_directory / "figures/up.png") as png,
    ):
        assert (gif.n_frames, png.width) == (3, 7.2 * 300)
    assert b"/Type3" not in (report_directory / "figures/up.pdf").read_bytes()


def test_special_characters_are_escaped(report_directory):
    page = (report_directory / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    assert "data:image/gif" in page
    rows = list(csv.reader((report_directory / "tables/x.csv").read_text().splitlines()))
    assert [row[:2] for row in rows[:3]] == [["'=name", "score"], ["'=1+1", "-1.5"], ["<b>", "0.0"]]
    latex = (report_directory / "tables/x.tex").read_text()
    for escaped in (
        r"\$x\_\allowbreak{}\$",
        r"50\% \& \{more\}",
        r"\textless{}b",
        "$-$1.50",
        "& -- &",
    ):
        assert escaped in latex


def test_label_check_detects_clipping_and_overlap():
    def draw_overlapping_labels(canvas):
        canvas.text(0.5, 0.5, "one")
        canvas.text(0.51, 0.5, "two")
        canvas.text(0.98, 0.1, "edge")

    faults = find_label_faults(draw(Figure("bad", "", draw_overlapping_labels, pd.DataFrame())))
    assert faults == ["clipped: 'edge'", "overlap: 'one' and 'two'"]


def test_browser_check_detects_page_faults(tmp_path):
    page_path = tmp_path / "bad.html"
    page_path.write_text("<img src='gone.png'><script>console.error('oops')</script><p>nan</p>")
    faults = " ".join(find_browser_faults(page_path)[0])
    for fault in ("not self-contained", "does not load", "console: oops", "not a number"):
        assert fault in faults


def test_unwritable_directory_is_named_in_error(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(CogsimError, match="taken: cannot write"):
        save_report(Report("Pilot", []), tmp_path / "taken")


def test_default_report_has_means_and_opens_with_failures():
    subjects = pd.DataFrame({"task": "xor", "subject": [1, 2], "solved": [True, False]})
    looks = pd.DataFrame({"task": "xor", "subject": [1, 1, 2], "toy": "new", "time": [1, 3, 4]})
    failures = pd.DataFrame({"task": ["xor"], "subject": 3, "seed": 2**62 + 1, "cause": "Boom"})
    tables = {"subjects": subjects, "looks": looks}
    report = build_report(Results(tables, spec={"study": "my.study"}, failures=failures))
    assert "1 of 2 subjects did not learn" in report.findings[0]
    assert "1 failed with an error" in report.findings[0]
    means = {table.name: table.data for table in report.tables}["looks-means"]
    assert means[["toy", "n", "mean"]].to_numpy().tolist() == [["new", 2, 3.0]]


def test_report_when_all_subjects_failed():
    failures = pd.DataFrame({"task": ["xor"], "subject": 1, "seed": 5, "cause": "Boom"})
    report = build_report(
        Results({"subjects": failures[["task", "subject"]][:0]}, failures=failures)
    )
    assert report.findings == [
        "No subject finished (1 failed with an error), so nothing was analysed."
    ]
    assert [table.name for table in report.tables] == ["failures", "settings"]


def test_workers_render_identical_bytes_and_unpicklable_figures_render_locally():
    def draw_process_id(canvas):
        canvas.suptitle(f"process {os.getpid()}.")

    lock = threading.Lock()  # It cannot be pickled for a worker.
    draw_functions = [
        draw_process_id,
        draw_process_id,
        draw_bars,
        lambda canvas: lock and draw_process_id(canvas),
    ]
    figures = [
        Figure("a", "", draw_function, pd.DataFrame(), (2, 1)) for draw_function in draw_functions
    ]
    # This process renders the first figure, and two workers receive the other three.
    local_files, worker_files, worker_bar_files, unpicklable_files = render_figures(figures, jobs=3)
    assert worker_bar_files == render_figures([figures[2]], jobs=1)[0]
    assert (
        local_files == unpicklable_files == render_figures([figures[0]], jobs=1)[0] != worker_files
    )
