"""Rendering of the explorer page, which embeds its frames, its text and plotly.js."""

import os
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import distribution
from math import isfinite
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

import cogsim
from cogsim.analysis import words
from cogsim.core.errors import CogsimError
from cogsim.core.registry import get_docstring_summary
from cogsim.core.task import Task
from cogsim.explorer.frames import PagePlan, build_page_plan
from cogsim.explorer.views import ExampleView, JsonObject, build_example_view
from cogsim.runtime.files import open_atomic, translate_write_errors

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
_TEMPLATES.filters["counted"] = words.count


def explore(
    task: Task | str,
    out: str | os.PathLike[str],
    *,
    seed: int = 0,
    ages: int | None = None,
    lesions: Mapping[str, Sequence[float]] | None = None,
    learner: Mapping[str, Any] | None = None,
    generator: Mapping[str, Any] | None = None,
    trials: Mapping[str, int] | None = None,
    force: bool = False,
) -> Path:
    """Grow one subject, and write a page on which a reader can lesion it at any age.

    The page is one file, and needs neither Python nor a network connection. The subject is the
    first of a dissociation study with the same task, seed and settings.

    Parameters
    ----------
    task : Task or str
        A task with up to 30 categories, or the name of one, such as "two-spirals".
    out : path-like
        The file to write, whose name ends in .html.
    seed : int, default 0
        The same seed gives the same page.
    ages : int, optional
        The number of positions on the age slider, from 1 to 20. By default 8, or fewer on a large
        task.
    lesions : dict of str to list of float, optional
        Each lesion's severities, from 0 to 1. By default, those of the dissociation study.
    learner : dict, optional
        A spec's `learner` table, with one value for each setting.
    generator : dict, optional
        A spec's `generator` table, with one value for each setting.
    trials : dict, optional
        A spec's `trials` table. By default there are 128 trials for each category, or fewer on a
        large task.
    force : bool, default False
        Whether to replace `out` if it exists.

    Returns
    -------
    Path
        The path of the page.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     explore("xor", f"{directory}/xor.html", ages=2, lesions={"gate-lapses": [0.5, 1]}).name
    'xor.html'
    """
    out = Path(out).expanduser()
    validate_page_path(out, force)
    keyword_tables = {
        "lesions": lesions,
        "learner": learner,
        "generator": generator,
        "trials": trials,
    }
    spec_tables = {name: table for name, table in keyword_tables.items() if table is not None}
    for name, table in spec_tables.items():
        if not isinstance(table, Mapping):
            raise CogsimError(f"{name} must be a dict, as in a spec, not {table!r:.60}")
    with threadpool_limits(1):  # As in a run, so that the page's scores equal the run's.
        html = _render_page_html(build_page_plan(task, seed, ages, spec_tables))
    validate_page_path(out, force)  # A file may have appeared during the work.
    with open_atomic(out) as file:
        file.write(html.encode(errors="replace"))
    return out


def validate_page_path(page_path: Path, force: bool) -> None:
    """Raise `CogsimError` unless `page_path` can be a new .html file, or with `force` any one."""
    if page_path.suffix.lower() not in (".html", ".htm"):
        raise CogsimError(f"{page_path}: the name of a page must end in .html")
    with translate_write_errors(page_path):
        if not page_path.parent.is_dir():
            raise CogsimError(
                f"{page_path}: cannot write: there is no directory {page_path.parent}"
            )
        if page_path.exists() and not page_path.is_file():
            raise CogsimError(f"{page_path}: cannot write: it is not a file")
        if page_path.exists() and not force:
            raise CogsimError(
                f"{page_path} exists; to replace it, give --force (in Python, force=True)"
            )


def _render_page_html(plan: PagePlan) -> str:
    view = build_example_view(plan)
    return _TEMPLATES.get_template("page.html.jinja").render(
        plan=plan,
        case=plan.case,
        task=plan.case.task,
        view=view,
        descriptions={
            lesion.name: get_docstring_summary(lesion.damage) for lesion, _ in plan.case.lesions
        },
        data=_build_page_data(plan, view),
        chance=[_serialize_score(score)["text"] for score in plan.compute_chance_scores()],
        version=cogsim.__version__,
        library=get_plotlyjs(),
        licence=_read_plotly_license(),
    )


def _build_page_data(plan: PagePlan, view: ExampleView) -> JsonObject:
    """Return the data that page.js reads. "frames" is indexed by age and then by condition."""
    console = Console(stderr=True)
    frame_iterator = track(
        plan.generate_frames(),
        "Frames",
        total=plan.frame_count,
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    frames = [
        {
            **view.serialize_frame(frame),
            "valid": [
                _encode_mask_as_digits(category_mask[: view.displayed_count])
                for category_mask in frame.valid_mask
            ],
            "scores": [_serialize_score(score) for score in frame.scores],
        }
        for frame in frame_iterator
    ]
    frames_per_age = len(plan.conditions)
    return {
        "view": {"kind": view.kind, **view.serialize_static_data()},
        "categories": list(map(str, plan.case.task.categories)),
        "measures": [measure.name for measure in plan.case.measures],
        "ages": [
            f"{words.count(age.epoch, 'epoch')}, "
            f"{words.count(age.hidden_unit_count, 'hidden unit')}"
            for age in plan.ages
        ],
        "lesions": _build_lesion_slider_entries(plan),
        "frames": [
            frames[start : start + frames_per_age]
            for start in range(0, len(frames), frames_per_age)
        ],
    }


def _build_lesion_slider_entries(plan: PagePlan) -> list[JsonObject]:
    """Return each lesion's severities and their condition indices. The first of each is sham."""
    lesions: dict[str, JsonObject] = {}
    for condition_index, (lesion, severity) in enumerate(plan.conditions):
        if lesion is not None:
            initial_entry = {"name": lesion.name, "severities": [0.0], "conditions": [0]}
            slider = lesions.setdefault(lesion.name, initial_entry)
            slider["severities"].append(severity)
            slider["conditions"].append(condition_index)
    return list(lesions.values())


def _encode_mask_as_digits(mask: Iterable[bool]) -> str:
    return "".join("1" if is_set else "0" for is_set in mask)


def _serialize_score(value: float) -> JsonObject:
    if not isfinite(value):
        return {"value": None, "text": words.MISSING_SYMBOL}
    return {"value": round(value, 4), "text": words.percent(value)}


def _read_plotly_license() -> str:
    """Return the MIT licence text, which must accompany every copy of plotly.js."""
    files = distribution("plotly").files or []
    return "\n".join(file.read_text("utf-8") for file in files if file.name == "LICENSE.txt")
