"""`derive check`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from derive.cli import options
from derive.errors import DeriveError, InputError

if TYPE_CHECKING:
    from derive.verify.claims import Verdict


@click.command("check")
@click.argument("paths", nargs=-1, required=True, type=options.PATH)
@click.option("--label", "labels", multiple=True, help="Check only the claims with this label.")
@click.option("--quiet", "-q", is_flag=True, help="Show only the verdicts that are not expected.")
@click.option("--suggest/--no-suggest", default=True, help="Search for repairs of failed claims.")
@options.time_limit
@options.as_json
def command(
    paths: tuple[Path, ...],
    labels: tuple[str, ...],
    quiet: bool,
    suggest: bool,
    seconds: float,
    as_json: bool,
) -> None:
    """Give each claim of the files and folders a verdict."""
    from derive.build.layout import documents
    from derive.build.workers import each
    from derive.verify.claims import report

    sources = list(dict.fromkeys(path for found in documents(paths) for path in found.sources))
    work = partial(_check, labels=labels, suggest=suggest, seconds=seconds)
    arriving = each(work, sources, seconds)
    done: dict[Path, list[Verdict] | DeriveError] = {}
    verdicts: list[Verdict] = []
    errors: list[DeriveError] = []
    for path in sources:
        while path not in done:  # each file is shown as soon as those before it are
            done.update([next(arriving)])
        if isinstance(found := done[path], DeriveError):
            errors.append(found)
            continue
        verdicts += found
        if not as_json:
            _print(path, [verdict for verdict in found if not (quiet and verdict.as_expected)])
    arriving.close()
    if not errors:
        missing = sorted(set(labels) - {verdict.label for verdict in verdicts})
        errors += [InputError(f"no claim has the label {label}") for label in missing]
    if verdicts or not errors:
        if as_json:
            options.print_json({"claims": [report.to_json(verdict) for verdict in verdicts]})
        else:
            click.echo(report.summary(verdicts))
    for error in errors:
        click.echo(error, err=True)
    statuses = (error.exit_status for error in errors)
    raise SystemExit(min(statuses, default=report.exit_status(verdicts)))


def _check(path: Path, labels: tuple[str, ...], suggest: bool, seconds: float) -> "list[Verdict]":
    from derive.language.file import read_file
    from derive.verify.claims import check_file
    from derive.verify.workbook import Workbook

    return check_file(Workbook(read_file(path), seconds), labels, suggest)


def _print(path: Path, verdicts: "list[Verdict]") -> None:
    from derive.verify.claims import report

    if verdicts:
        click.secho(str(path), bold=True)
        for verdict in verdicts:
            heading, *details = report.lines(verdict)
            click.secho(heading, fg="green" if verdict.as_expected else "red")
            click.echo("".join(f"{line}\n" for line in details), nl=False)
        click.echo()
