"""Options that several commands share."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from derive import limits


def _assignments(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    found = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            raise click.BadParameter(f"{text!r} is not of the form NAME=VALUE")
        if name in found:
            raise click.BadParameter(f"{name} is given twice")
        found[name] = value
    return found


def assignments(*names: str, help: str, metavar: str = "NAME=VALUE") -> Any:
    """A repeatable option whose value is a dictionary of texts."""
    return click.option(*names, multiple=True, metavar=metavar, callback=_assignments, help=help)


def _seconds(_: click.Context, __: click.Parameter, seconds: float) -> float:
    if math.isnan(seconds):  # which no range excludes
        raise click.BadParameter("nan is not a number of seconds")
    return seconds


def on_study(work: Callable[[Any], Any], file: Path, seconds: float) -> Any:
    """Open a file in a worker and work on its `Study` there, all within one time limit."""
    from derive import workers
    from derive.language.source import read_source

    # It is read here, as it may be a pipe that only this process has.
    return workers.run(partial(_on_study, work, read_source(file), seconds))


def _on_study(work: Callable[[Any], Any], source: Any, seconds: float) -> Any:
    from derive.api.study import opened

    with limits.time_limit(seconds):
        return work(opened(source, seconds))


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2))  # in ASCII, which no reader can decode wrongly


PATH = click.Path(path_type=Path)
at = assignments("--at", help="A parameter's value, as a decimal or a fraction.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
time_limit = click.option(
    "--time-limit",
    "seconds",
    type=click.FloatRange(0, min_open=True),
    callback=_seconds,
    default=limits.SECONDS,
    show_default=True,
    help="Seconds allowed for each question.",
)
