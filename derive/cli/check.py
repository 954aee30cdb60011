"""`derive check`."""

from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

import click

from derive.cli import options
from derive.errors import DeriveError, InputError

if TYPE_CHECKING:
    from derive.language.source import Source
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
    from derive import workers
    from derive.build.layout import documents
    from derive.language.source import read_source

    paths = tuple(dict.fromkeys(path for found in documents(paths) for path in found.sources))
    done: dict[Path | None, list[Verdict] | DeriveError] = {}
    sources = []
    for path in paths:  # read here, as one may be a pipe that only this process has
        try:
            sources.append(read_source(path))
        except InputError as error:
            done[path] = error
    verdicts: list[Verdict] = []
    errors: list[DeriveError] = []
    # An accent may be stored with its letter or after it, and looks the same.
    spellings = {
        label: {label, normalize("NFC", label), normalize("NFD", label)} for label in labels
    }
    wanted = tuple(chain(*spellings.values()))
    work = partial(_check, labels=wanted, suggest=suggest, seconds=seconds)
    with workers.each(work, sources) as arriving:
        from derive.verify.claims import report  # while the workers start

        for path in paths:
            while path not in done:  # each file is shown as soon as those before it are
                source, outcome = next(arriving)
                done[source.path] = outcome
            if isinstance(found := done[path], DeriveError):
                errors.append(found)
                continue
            verdicts += found
            if not as_json:
                _print(path, [one for one in found if not (quiet and one.as_expected)])
    if not errors:
        missing = sorted(
            k for k, v in spellings.items() if v.isdisjoint(one.label for one in verdicts)
        )
        errors += [InputError(f"no claim has the label {label}") for label in missing]
    if verdicts or not errors:
        if as_json:
            options.print_json({"claims": [report.to_json(verdict) for verdict in verdicts]})
        else:
            click.echo(report.summary(verdicts))
    for failure in errors:
        click.echo(failure, err=True)
    statuses = (error.exit_status for error in errors)
    raise SystemExit(min(statuses, default=report.exit_status(verdicts)))


def _check(
    source: "Source", labels: tuple[str, ...], suggest: bool, seconds: float
) -> "list[Verdict]":
    from derive.api.study import opened
    from derive.verify.claims import check_file

    return check_file(opened(source, seconds).workbook, labels, suggest)


def _print(path: Path, verdicts: "list[Verdict]") -> None:
    from derive.verify.claims import report

    if verdicts:
        click.secho(str(path), bold=True)
        for verdict in verdicts:
            heading, *details = report.lines(verdict)
            click.secho(heading, fg="green" if verdict.as_expected else "red")
            click.echo("".join(f"{line}\n" for line in details), nl=False)
        click.echo()
