"""The `derive` command. Each module imports what it needs only when it runs, to keep help fast."""

import sys
from importlib import import_module
from typing import Any

import click

from derive.errors import DeriveError

_COMMANDS = ("new", "ask", "check", "build", "describe", "simulate", "fit", "compare")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"derive.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        sys.set_int_max_str_digits(0)  # `limits` bounds the numbers
        try:
            return super().invoke(ctx)
        except DeriveError as error:
            click.echo(error, err=True)
            ctx.exit(error.exit_status)


@click.group(cls=_Commands)
@click.version_option(package_name="derive-learning")
def main() -> None:
    """Derive, prove and check formulas of stochastic learning models."""
