"""`derive compare`."""

from pathlib import Path
from typing import Any

import click

from derive.cli import data_options, options
from derive.errors import NoMethod


@click.command("compare")
@click.argument("files", type=options.PATH, nargs=-1, required=True)
@click.option("--data", type=options.PATH, required=True, help="The table of trials.")
@data_options.layout
@data_options.fitting
@click.option(
    "--statistic",
    "statistics",
    multiple=True,
    metavar="QUESTION",
    help="A question, or a result's name, to evaluate on the data and on each model.",
)
@click.option("--plot", type=options.PATH, help="Draw the learning curves: PNG, PDF or SVG.")
@options.time_limit
@options.as_json
def command(
    files: tuple[Path, ...], plot: Path | None, seconds: float, as_json: bool, **request: Any
) -> None:
    """Fit several models to the same data, and set them side by side."""
    from derive.api.study import compare, load

    comparison = compare([load(file, seconds) for file in files], request.pop("data"), **request)
    if as_json:
        options.print_json(comparison.as_dict())
    else:
        click.echo(comparison)
    if plot:
        comparison.plot(plot)
    if comparison.refusals:
        raise NoMethod(f"no predictions were made for {', '.join(comparison.refusals)}")
