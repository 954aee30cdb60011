"""`derive new`."""

import os
from pathlib import Path

import click

from derive.errors import InputError

_PACKAGE = Path(__file__).parent.parent


@click.command("new")
@click.argument("name")
@click.option("--bundled", is_flag=True, help="Copy the bundled derivations into the folder NAME.")
def command(name: str, bundled: bool) -> None:
    """Write a commented starter file, NAME.toml."""
    from derive import writing

    path = Path(name if bundled or name.endswith(".toml") else f"{name}.toml")
    if os.path.lexists(path):
        raise InputError("already exists, so nothing was written", str(path))
    if bundled:
        # A wheel holds them inside the package, and a checkout beside it.
        top = next(filter(Path.is_dir, (_PACKAGE / "bundled", _PACKAGE.parent / "derivations")))
        copies = {path / file.relative_to(top): file for file in top.rglob("*") if file.is_file()}
    else:
        copies = {path: Path(__file__).with_name("starter.toml")}
    writing.write_all({copy: file.read_bytes() for copy, file in copies.items()})
    click.echo(f"Wrote {path}. Next: derive build {path}")
