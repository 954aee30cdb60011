"""`derive new`."""

import shutil
from pathlib import Path

import click

from derive.errors import InputError

_PACKAGE = Path(__file__).parent.parent


@click.command("new")
@click.argument("name")
@click.option("--bundled", is_flag=True, help="Copy the bundled derivations into the folder NAME.")
def command(name: str, bundled: bool) -> None:
    """Write a commented starter file, NAME.toml."""
    path = Path(name if bundled or name.endswith(".toml") else f"{name}.toml")
    if path.exists():
        raise InputError("already exists, so nothing was written", str(path))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if bundled:
            # A wheel holds them inside the package, and a checkout beside it.
            folders = (_PACKAGE / "bundled", _PACKAGE.parent / "derivations")
            shutil.copytree(next(filter(Path.is_dir, folders)), path)
        else:
            shutil.copyfile(Path(__file__).with_name("starter.toml"), path)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", str(path)) from None
    click.echo(f"Wrote {path}. Next: derive build {path}")
