"""`derive check`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from derive import limits
from derive.cli import options
from derive.errors import InputError

if TYPE_CHECKING:
    from derive.verify.claims import Verdict

_COLOURS = {True: "green", False: "red"}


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
    from derive.language.file import read_file
    from derive.verify.claims import check_file, report
    from derive.verify.workbook import Workbook

    sources = dict.fromkeys(path for document in documents(paths) for path in document.sources)
    files = [read_file(path) for path in sources]  # bad input is reported before any work
    verdicts: list[Verdict] = []
    for file in files:
        work = partial(check_file, Workbook(file, seconds), labels, suggest)
        found = (
            limits.isolated(work, 2 * seconds * len(file.table.claims)) if file.table.claims else []
        )
        verdicts += found
        shown = [v for v in found if not (quiet and v.as_expected)]
        if shown and not as_json:
            click.secho(str(file.source.path), bold=True)
            for verdict in shown:
                heading, *details = report.lines(verdict)
                click.secho(heading, fg=_COLOURS[verdict.as_expected])
                click.echo("".join(f"{line}\n" for line in details), nl=False)
            click.echo()
    if missing := sorted(set(labels) - {verdict.label for verdict in verdicts}):
        raise InputError(f"no claim has the label {missing[0]}")
    if as_json:
        options.print_json({"claims": [report.to_json(verdict) for verdict in verdicts]})
    else:
        click.echo(report.summary(verdicts))
    raise SystemExit(report.exit_status(verdicts))
