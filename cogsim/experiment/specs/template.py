"""Spec templates: a built-in spec, with every other setting added as a comment."""

import json
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from cogsim import tasks
from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.registry import get_docstring_summary
from cogsim.core.settings import Settings
from cogsim.experiment.protocol import Trials, find_protocol
from cogsim.experiment.specs.axes import to_json_compatible
from cogsim.experiment.specs.builtin import get_builtin_spec_paths
from cogsim.experiment.specs.spec import AnalysisSettings, Spec, read_toml
from cogsim.generator import GENERATORS
from cogsim.learner.registry import DEFAULT_LEARNER, LEARNERS
from cogsim.lesions import LESIONS
from cogsim.made.subject import OneModule
from cogsim.measures import MEASURES
from cogsim.runtime.files import open_atomic

TEMPLATE_GUIDE = """\
# A list in place of one value, such as steps = [10, 50], sweeps that setting.
# A line that starts with "# name =" shows a default: remove the "#" to change it.
# See what a run would cost with `cogsim run FILE --dry-run`.
"""
GROUPS_GUIDE = """
Other groups are compared with the one named controls, or else with the only one that has no lesion
and no settings of its own.
A group may have settings of its own, as in generator.beta = {uniform = [10, 30]} or
learner.pool = 4. A range under [learner] or [generator] applies to every group. The lesions are
these.
"""


def write_spec_template(name: str, base_study: str | None = None) -> Path:
    """Write NAME.toml from the built-in spec `base_study`, or else NAME, or else "dissociation".

    `name` may end in .toml. The file must not exist.
    """
    path = Path(name if name.endswith(".toml") else f"{name}.toml")
    builtin_paths = get_builtin_spec_paths()
    base_study = base_study or (path.stem if path.stem in builtin_paths else "dissociation")
    if base_study not in builtin_paths:
        raise build_unknown_name_error("study", base_study, builtin_paths)
    if path.exists():
        raise CogsimError(f"{path}: exists already; choose another name")
    with open_atomic(path) as file:
        file.write(_annotate_spec_file(builtin_paths[base_study]).encode())
    return path


def _annotate_spec_file(spec_path: Path) -> str:
    spec_values = read_toml(spec_path)
    settings_classes: dict[str, type[Settings]] = {
        "trials": Trials,
        "protocol": find_protocol(spec_values.get("study", "dissociation")).settings,
        "one-module": OneModule,
        "analysis": AnalysisSettings,
    }
    comments_by_table = {
        "learner": list(
            _format_component_comments(LEARNERS, DEFAULT_LEARNER, spec_values.get("learner", {}))
        ),
        "generator": list(
            _format_component_comments(GENERATORS, "mala", spec_values.get("generator", {}))
        ),
        **{
            name: list(_format_default_comments(settings_class, spec_values.get(name, ())))
            for name, settings_class in settings_classes.items()
        },
    }
    comments_by_table["one-module"][:0] = _wrap_toml_comment(
        'These apply where kind = "one-module".'
    )
    comments_by_table["lesions"] = [
        line
        for lesion in LESIONS.list_parts()
        if (summary := get_docstring_summary(lesion.damage))
        for line in _wrap_toml_comment(f"{lesion.name} ({lesion.module.__name__}): {summary}")
    ]
    # The split alternates table bodies with headers, each of which includes its preceding comment.
    preamble, *sections = re.split(
        r"^((?:#.*\n)*\[.+\]).*$", spec_path.read_text("utf-8"), flags=re.MULTILINE
    )
    lines = [preamble.rstrip(), "", TEMPLATE_GUIDE]
    lines += _wrap_toml_comment(
        f"Tasks: {_join_names(tasks.TASKS)}. {Spec.model_fields['tasks'].description}"
    )
    lines += _format_default_comments(
        Spec, {*spec_values, "tasks", "measures", "groups", "one_module", *comments_by_table}
    )
    if "measures" not in spec_values:
        lines += _wrap_toml_comment(
            f"measures: a list, by default of all. They are {_join_names(MEASURES)}."
        )
    for header, body in zip(sections[::2], sections[1::2], strict=True):
        name = header.rpartition("[")[2].rstrip("]")
        lines += ["", header + body.rstrip(), *comments_by_table.pop(name, ())]
    if "groups" in spec_values:
        lines += ["", *_wrap_toml_comment(GROUPS_GUIDE), *comments_by_table["lesions"]]
    for name, comment_lines in comments_by_table.items():
        if comment_lines and name not in spec_values and name != "lesions":
            lines += ["", f"[{name}]", *comment_lines]
    return "\n".join(lines) + "\n"


def _format_component_comments(
    classes_by_name: Mapping[str, type[Settings]], default_name: str, spec_table: Mapping[str, Any]
) -> Iterator[str]:
    """Yield comment lines for the settings of every class, with the selected classes first."""
    yield from _wrap_toml_comment(
        f"name picks one of {_join_names(classes_by_name)}. A list of names compares them."
    )
    if "name" not in spec_table:
        yield f"# name = {json.dumps(default_name)}"
    selected = spec_table.get("name", default_name)
    names = [selected] if isinstance(selected, str) else selected
    # Each key that is already in the table, with the first default that was listed for it.
    listed_defaults: dict[str, Any] = dict.fromkeys(spec_table)
    for name in dict.fromkeys([*names, *classes_by_name]):
        settings_class = classes_by_name[name]
        summary = get_docstring_summary(settings_class)
        yield "##"
        yield from _wrap_toml_comment(f'name = "{name}": {summary}')
        # A TOML table may have a key only once, so a key of several classes is listed once.
        defaults = {key: field.default for key, field in settings_class.model_fields.items()}
        repeated_keys = [
            key
            if key in spec_table or default_value == listed_defaults[key]
            else f"{key} (by default {default_value})"
            for key, default_value in defaults.items()
            if key in listed_defaults
        ]
        if repeated_keys:
            yield from _wrap_toml_comment(
                f"It takes these settings from above: {_join_names(repeated_keys)}."
            )
        yield from _format_default_comments(settings_class, listed_defaults)
        listed_defaults = defaults | listed_defaults


def _format_default_comments(
    settings_class: type[Settings], excluded_keys: Collection[str]
) -> Iterator[str]:
    settings_class.model_rebuild()
    for key, field in settings_class.model_fields.items():
        if key not in excluded_keys:
            default = to_json_compatible(field.get_default(call_default_factory=True))
            if default is None or default == {} or field.is_required():
                yield from _wrap_toml_comment(f"{key} (not set): {field.description or ''}")
            else:
                yield from _wrap_toml_comment(field.description or "")
                yield f"# {key} = {json.dumps(default)}"


def _wrap_toml_comment(text: str) -> list[str]:
    lines = textwrap.wrap(" ".join(text.split()), 96, break_on_hyphens=False)
    return [f"## {line}" for line in lines]


def _join_names(names: Collection[str]) -> str:
    return ", ".join(names)
