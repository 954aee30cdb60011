"""Options of the commands that read or write data."""

from collections.abc import Callable
from typing import Any

import click

from derive.cli import options


def _all(*decorators: Callable) -> Callable:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


# Their names are the fields of `derive.data.reading.layouts.Layout`.
layout = _all(
    options.assignments(
        "--column", "columns", metavar="DRAW=COLUMN", help="The column that holds a draw."
    ),
    click.option(
        "--subject", multiple=True, metavar="COLUMN", help="A column that names a sequence."
    ),
    click.option("--trial", default="trial", metavar="COLUMN", help="The column of trial numbers."),
    click.option("--in-order", is_flag=True, help="There is none: the rows are in order."),
    options.assignments(
        "--code", "codes", metavar="[DRAW:]CODE=VALUE", help="What a code means, such as S=1."
    ),
    click.option("--wide", default="", metavar="DRAW", help="The draw that a wide table holds."),
    click.option("--sheet", default="", metavar="NAME", help="The sheet of a workbook."),
    click.option(
        "--missing",
        type=click.Choice(["error", "skip"]),
        default="error",
        help="With skip, a trial whose response is missing did not take place.",
    ),
    click.option(
        "--no-header/--header",
        "no_header",
        default=None,
        help="A wide table has no header; or it has one, though that looks like data.",
    ),
)
seed = click.option("--seed", type=click.IntRange(0), default=0, help="The random seed.")
fitting = _all(
    click.option(
        "--given", multiple=True, metavar="DRAW", help="Condition on it; do not score it."
    ),
    click.option(
        "--hidden", multiple=True, metavar="DRAW", help="Sum it out, ignoring its column."
    ),
    click.option(
        "--score", multiple=True, metavar="DRAW", help="Score it, whatever [likelihood] says."
    ),
    options.assignments("--fix", help="Hold a parameter at a value."),
    click.option(
        "--starts",
        type=click.IntRange(1, 1000),
        default=8,
        show_default=True,
        help="How many searches to start.",
    ),
    seed,
)
