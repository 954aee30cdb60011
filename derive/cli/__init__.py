"""The `derive` command. Each module imports what it needs only when it runs, to keep help fast."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from derive.errors import DeriveError

_COMMANDS = ("new", "ask", "check", "verify", "build", "describe", "simulate", "fit", "compare")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"derive.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _printing():
                return super().invoke(ctx)
        except DeriveError as error:
            click.echo(error, err=True)
            ctx.exit(error.exit_status)
        except BrokenPipeError:  # click ends quietly on it
            raise
        except OSError as error:  # a full disk, above all
            click.echo(f"{error.filename or 'derive'}: {error.strerror or error}", err=True)
            with suppress(OSError):  # or Python would try to flush it again, and complain
                sys.stdout.close()
            ctx.exit(DeriveError.exit_status)


@contextmanager
def _printing() -> Iterator[None]:
    """Let any character and any number be printed. What is redirected is UTF-8, like every file."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    digits = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)  # `limits` bounds the numbers
    try:
        yield
    finally:
        sys.set_int_max_str_digits(digits)
        if sys.stdout:
            sys.stdout.flush()


@click.group(cls=_Commands)
@click.version_option(package_name="derive-learning")
def main() -> None:
    """Derive, prove and check formulas of stochastic learning models."""
