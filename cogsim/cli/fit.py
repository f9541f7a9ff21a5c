"""The `fit` command: model fitting and parameter recovery on a table of trials."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import cogsim
from cogsim.cli.batches import (
    JobsOption,
    ReportOption,
    SchedulerOption,
    ShardOption,
    print_run_outcome,
)
from cogsim.cli.options import SeedOption, parse_name_value_pairs
from cogsim.cli.reading_options import (
    RepeatedValues,
    build_repeated_option,
    parse_comma_separated_names,
)
from cogsim.cli.trial_options import parse_trial_options, with_trial_options
from cogsim.core.errors import CogsimError

commands = typer.Typer()

BOUNDS_SYNTAX, VALUE_SYNTAX = "NAME=LOW:HIGH", "NAME=VALUE"
SETTING_KEY_PATTERN = re.compile(r"(?:(?P<label>.+?)\.)??(?P<name>(?:generator\.)?[^.]*)")
"""[MODEL.]NAME. A label may contain dots, and "generator." belongs to the setting's name."""


@commands.command()
@with_trial_options
def fit(
    tables: Annotated[
        list[Path],
        Argument(
            metavar="TABLE...", help="CSV, TSV, JSON or xlsx files of trials, or a directory."
        ),
    ],
    features: Annotated[
        list[str], build_repeated_option("A,B", "The columns that describe the stimulus.")
    ],
    models: Annotated[
        RepeatedValues, build_repeated_option("A,B", "By default, cascade and exemplar.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder. [default: results/fit-TABLE]")
    ] = None,
    free: Annotated[
        RepeatedValues,
        build_repeated_option(
            BOUNDS_SYNTAX, "Fit this setting instead of the defaults, or this lesion too."
        ),
    ] = None,
    fixed: Annotated[
        RepeatedValues, build_repeated_option(VALUE_SYNTAX, "Hold a setting at this value.")
    ] = None,
    pooled: Annotated[bool, Option("--pooled", help="Fit one set of values to all.")] = False,
    folds: Annotated[int, Option(metavar="N", help="Folds for the held-out likelihood.")] = 5,
    recover: Annotated[
        int | None,
        Option(metavar="N", help="Instead, simulate N participants from each model, and refit."),
    ] = None,
    seed: SeedOption = 0,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    shard: ShardOption = None,
    report: ReportOption = True,
    **trial_options: Any,
) -> None:
    """Fit models to people's choices and examples, and write a report.

    The same command continues a fit that was stopped. In --free and --fixed, MODEL.NAME stands for
    the setting of one model alone, and generator.NAME for a setting of the generator.
    """
    keywords: dict[str, Any] = {
        "out": out,
        "free": _group_settings_by_model(
            {
                k: _parse_bounds(v)
                for k, v in parse_name_value_pairs("--free", BOUNDS_SYNTAX, free).items()
            }
        ),
        "fixed": _group_settings_by_model(
            {
                k: _parse_toml_value(v)
                for k, v in parse_name_value_pairs("--fixed", VALUE_SYNTAX, fixed).items()
            }
        ),
        **parse_trial_options(**trial_options),
        "seed": seed,
        "jobs": jobs,
        "scheduler": scheduler,
        "shard": shard,
        "report": report,
    }
    table = tables[0] if len(tables) == 1 else tables
    if models:
        keywords["models"] = parse_comma_separated_names(models)
    if recover is None:
        results = cogsim.fit(
            table, parse_comma_separated_names(features), pooled=pooled, folds=folds, **keywords
        )
    elif pooled:
        raise CogsimError("--recover fits each simulated participant alone, so leave out --pooled")
    else:
        results = cogsim.recover(
            table, parse_comma_separated_names(features), participants=recover, **keywords
        )
    print_run_outcome(results, report, shard)


def _parse_bounds(text: str) -> list[float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise CogsimError(
            f"--free takes {BOUNDS_SYNTAX}, such as lapse=0.01:0.5, not {text!r}"
        ) from None
    return [low, high]


def _parse_toml_value(text: str) -> Any:
    """Parse `text` as a TOML value, or return it unchanged so that strings need no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _group_settings_by_model(flat_settings: dict[str, Any]) -> dict[str, Any] | None:
    """Convert {"exemplar.lapse": x} to {"exemplar": {"lapse": x}}."""
    nested_settings: dict[str, Any] = {}
    for key, value in flat_settings.items():
        match = SETTING_KEY_PATTERN.fullmatch(key)
        label, name = match.groups() if match else (None, key)
        settings = nested_settings.setdefault(label, {}) if label else nested_settings
        if not isinstance(settings, dict):
            raise CogsimError(f"{key}: {label!r} is given both as a setting and as a model's label")
        settings[name] = value
    return nested_settings or None
