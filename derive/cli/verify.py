"""`derive verify`."""

import sys
from functools import partial
from pathlib import Path

import click

from derive import limits
from derive.cli import options


@click.command("verify")
@click.argument("certificates", nargs=-1, required=True, type=options.PATH)
@options.time_limit
def command(certificates: tuple[Path, ...], seconds: float) -> None:
    """Check certificates, without any solver."""
    from derive import workers
    from derive.errors import TimeLimit

    failed = False
    for path in certificates:
        with path.open("rb") as file:
            content = file.read(limits.CERTIFICATE_BYTES + 1)
        try:
            fault = workers.run(partial(_fault, content, seconds))
        except TimeLimit as limit:
            fault = str(limit)
        click.echo(f"{path}: {'rejected: ' + fault if fault else 'accepted'}")
        failed |= bool(fault)
    sys.exit(failed)


def _fault(content: bytes, seconds: float) -> str:
    from derive.check.certificate import verified
    from derive.check.formulas import Rejected

    try:
        with limits.time_limit(seconds):
            verified(content)
    except Rejected as reason:
        return str(reason)
    return ""
