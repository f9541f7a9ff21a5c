"""Locating and reading a spec, and validating its top-level keys."""

import logging
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, field_validator

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.core.seeds import MAX_SEED
from cogsim.core.settings import Settings
from cogsim.core.task import Task
from cogsim.experiment.registry import DEFAULT_STUDY, Study, list_spec_studies

log = logging.getLogger("cogsim")

MAX_SPEC_BYTES = 2**20
INHERITED_KEYS = ("tasks", "kind", "lesions", "measures", "trials", "groups")
"""The keys that a spec inherits from its study's default spec, unless it sets them."""

TOML_SYNTAX_HINTS = {
    "[\u201c\u201d\u2018\u2019]": "use straight quotes",
    r"\\": "write a path with / and not \\",
    r"\b(True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r"(?<![\d\w\"'/.])\.\d": "write 0.5, not .5",
    r"=\s*\d+,\d": "write decimals with a point, and a list in [brackets]",
    r"=[\s\[]*(?!true|false)[A-Za-z]": "put text in quotes",
}
"""The remedy for each common TOML mistake, by a regular expression that matches its line."""

SpecSource = str | os.PathLike[str] | Mapping[str, Any]
"""A study's name, the path of a TOML file, or the same keys in a dict."""

WrapInList = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class AnalysisSettings(Settings):
    """The [analysis] table: settings that affect the report and no stored result."""

    margin: float = Field(default=0.05, gt=0, lt=1)
    """An ability counts as spared if it is shown to lie within this of sham."""
    alpha: float = Field(default=0.05, gt=0, lt=0.5)
    """The level of the tests."""


class Spec(Settings):
    """The top-level keys of a spec. Its tables are validated later, once per cell of the design."""

    study: str = DEFAULT_STUDY
    """What is done with each subject, and what the report shows."""
    tasks: Annotated[list[Any], WrapInList] = Field(min_length=1)
    """Each is a name, {name = "parity", n = 6} or {table = "iris.csv", label = "species"}."""
    subjects: int = Field(100, ge=1, strict=True)
    """Subjects in each cell of the design."""
    seed: int = Field(0, ge=0, le=MAX_SEED, strict=True)
    """With the task and a subject's number, this decides all that is random about the subject."""
    kind: str | list[str] = "two-module"
    """The kind of subject: "two-module" or "one-module"."""
    measures: Annotated[list[str], WrapInList] | None = None
    """The scores to take. All of them, unless some are named."""
    learner: dict[str, Any] = Field(default_factory=dict)
    generator: dict[str, Any] = Field(default_factory=dict)
    one_module: dict[str, Any] = Field(default_factory=dict)
    trials: dict[str, Any] = Field(default_factory=dict)
    lesions: dict[str, Annotated[list[Any], WrapInList]] | None = None
    groups: dict[str, dict[str, Any]] | None = None
    protocol: dict[str, Any] = Field(default_factory=dict)
    analysis: AnalysisSettings = Field(default_factory=AnalysisSettings)

    @field_validator("lesions")
    @classmethod
    def _validate_severities(cls, lesions: dict[str, list[Any]] | None) -> Any:
        for name, severities in (lesions or {}).items():
            if not severities:
                raise ValueError(f"{name}: needs at least one severity")
            for severity in severities:
                if type(severity) not in (int, float) or not 0 <= severity <= 1:
                    raise ValueError(
                        f"{name}: severity must be a number from 0 to 1, not {severity!r}"
                    )
            if len(set(severities)) < len(severities):
                raise ValueError(f"{name}: a severity is listed twice in {severities}")
        return lesions and {name: list(map(float, values)) for name, values in lesions.items()}


SPEC_KEYS = [key.replace("_", "-") for key in Spec.model_fields]


class SpecRequest(NamedTuple):
    """An unvalidated spec, with its source."""

    name: str
    """The run's name, which is also the default name of its directory."""
    values: dict[str, Any]
    source_label: str
    """The prefix of error messages: a file path, a study name or "spec"."""
    base_directory: Path
    """The directory against which relative paths are resolved."""
    stored_control_group: str | None = None
    """The control group of the stored run that is being resumed, which takes precedence."""


def read_spec_request(source: SpecSource, **overrides: Any) -> SpecRequest:
    """Read `source`: a study's name, a TOML path or a dict. `overrides` of None are ignored."""
    spec_request = _resolve_spec_source(source)
    override_values = to_toml_types(
        {key: value for key, value in overrides.items() if value is not None}
    )
    values = spec_request.values | override_values
    if "subjects" in override_values and "groups" in values:
        values["groups"] = _remove_group_sizes(values["groups"])
    return spec_request._replace(values=values)


def _remove_group_sizes(groups: Any) -> Any:
    """Return `groups` without their `subjects` keys, so that the spec's `subjects` applies."""
    if not isinstance(groups, dict) or not all(
        isinstance(table, dict) for table in groups.values()
    ):
        return groups  # `parse_spec` reports the invalid type.
    return {
        name: {key: value for key, value in table.items() if key != "subjects"}
        for name, table in groups.items()
    }


def _resolve_spec_source(source: SpecSource) -> SpecRequest:
    if isinstance(source, Mapping):
        values = to_toml_types(source)
        return SpecRequest(str(values.get("study", DEFAULT_STUDY)), values, "spec", Path())
    if not isinstance(source, str | os.PathLike):
        raise CogsimError(f"spec must be a study's name, a path or a dict, not {source!r}")
    path = Path(source).expanduser()
    if not path.suffix and not path.is_file() and Path(f"{path}.toml").is_file():
        path = Path(f"{path}.toml")
    study = None
    if isinstance(source, str):
        study = list_spec_studies().get(source) or list_spec_studies().get(source.casefold())
    # A file of the same name takes precedence over a study that has no default spec.
    if study and (study.spec is not None or not path.is_file()):
        if path.suffix == ".toml" and path.is_file() and path.absolute() != study.spec:
            study_origin = "shipped" if study.is_builtin else "registered"
            log.warning("This is the %s %s. For your own spec, run %s", study_origin, source, path)
        return _read_default_spec(study)
    if not path.suffix and not path.is_file() and len(path.parts) == 1:
        raise build_unknown_name_error("study", source, list_spec_studies())
    return SpecRequest(path.stem, read_toml(path), str(path), path.parent)


def _read_default_spec(study: Study) -> SpecRequest:
    if isinstance(study.spec, Path):
        values, base_directory = read_toml(study.spec), study.spec.parent
    else:
        values, base_directory = to_toml_types(study.spec or {}), Path()
    return SpecRequest(study.name, values | {"study": study.name}, study.name, base_directory)


def read_toml(path: Path) -> dict[str, Any]:
    """Parse the TOML file at `path`, or raise `CogsimError` if it is unreadable or invalid."""
    try:
        if path.stat().st_size > MAX_SPEC_BYTES:
            raise CogsimError(f"{path}: a spec may be at most 1 MB")
        text = path.read_text("utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise CogsimError(f"{path}: cannot read: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise CogsimError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = _describe_toml_error(text, error)
        raise CogsimError(f"{path}: is not valid TOML: {error}{hint}") from None


def _describe_toml_error(toml_text: str, error: Exception) -> str:
    """Return a message suffix with the line of `toml_text` that caused `error`, and any hint."""
    line_match = re.search(r"at line (\d+)", str(error))
    line_index = int(line_match[1]) - 1 if line_match else -1
    line = toml_text.split("\n")[line_index][:100]
    hint = next(
        (f"; {hint}" for pattern, hint in TOML_SYNTAX_HINTS.items() if re.search(pattern, line)), ""
    )
    return f": {line!r}{hint}" if line else ""


def to_toml_types(value: Any) -> Any:
    """Convert `value` recursively to the types that tomllib returns. A `Task` is left unchanged."""
    if isinstance(value, Mapping):
        return {str(key): to_toml_types(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [to_toml_types(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float | Task):
        return value
    raise CogsimError(
        f"a spec holds numbers, text, lists, dicts and tasks, not a {type(value).__name__}; "
        "give settings as a dict, and a table or network as the path of its file"
    )


def parse_spec(values: Mapping[str, Any]) -> tuple[Spec, bool]:
    """Validate the keys of `values`, and fill in those inherited from the study's default spec.

    Returns the spec, and whether its lesions are inherited.
    """
    for key in values:
        if key not in SPEC_KEYS:
            raise build_unknown_name_error("key", key, SPEC_KEYS)
    # In TOML, a key appended to the file belongs to the last table.
    for table in ("lesions", "trials", "learner", "generator", "one-module", "analysis"):
        for key in ("study", "tasks", "subjects", "seed", "kind", "measures"):
            if isinstance(values.get(table), Mapping) and key in values[table]:
                raise CogsimError(f"[{table}]: {key} belongs at the top, above the first [table]")
    defaults: dict[str, Any] = {"tasks": ["xor"]}
    if study := list_spec_studies().get(str(values.get("study", DEFAULT_STUDY))):
        default_request = _read_default_spec(study)
        defaults |= {
            key: default_request.values[key]
            for key in INHERITED_KEYS
            if key in default_request.values
        }
        defaults["tasks"] = _resolve_task_paths(default_request.base_directory, defaults["tasks"])
        if "subjects" in values and "groups" in defaults:
            defaults["groups"] = _remove_group_sizes(defaults["groups"])
        # The generator's name is inherited even if the spec overrides some of its settings.
        inherited_generator = default_request.values.get("generator")
        spec_generator = values.get("generator", {})
        if (
            isinstance(inherited_generator, Mapping)
            and "name" in inherited_generator
            and isinstance(spec_generator, Mapping)
        ):
            values = {
                **values,
                "generator": {"name": inherited_generator["name"], **spec_generator},
            }
    fields = {key.replace("-", "_"): value for key, value in (defaults | dict(values)).items()}
    return Spec(**fields), "lesions" not in values


def _resolve_task_paths(base_directory: Path, tasks: Any) -> Any:
    """Resolve the file paths in inherited `tasks` against the study's `base_directory`."""
    if isinstance(tasks, list):
        return [_resolve_task_paths(base_directory, task_entry) for task_entry in tasks]
    if not isinstance(tasks, dict):
        return tasks
    path_keys = [key for key in ("table", "images") if isinstance(tasks.get(key), str)]
    return tasks | {
        key: str(base_directory.absolute() / Path(tasks[key]).expanduser()) for key in path_keys
    }
