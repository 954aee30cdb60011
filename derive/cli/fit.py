"""`derive fit`."""

import re
from pathlib import Path
from typing import Any

import click

from derive.cli import data_options, options
from derive.errors import InputError, NoMethod


@click.command("fit")
@click.argument("file", type=options.PATH)
@click.argument("data", type=options.PATH, required=False)
@data_options.layout
@data_options.fitting
@click.option("--per-subject", is_flag=True, help="Fit each sequence by itself.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Fit each value of a subject column.")
@click.option("-o", "--output", type=options.PATH, help="Write those fits to a CSV file.")
@click.option(
    "--equate",
    multiple=True,
    metavar="QUESTION[=VALUE[+-ERROR]]",
    help="Equate a question to its value, or to its value in DATA.",
)
@click.option("--counts", type=options.PATH, help="Fit a table of questions and their counts.")
@click.option("--under", default="", help="The scenario or approximation of those questions.")
@options.time_limit
@options.as_json
def command(
    file: Path,
    data: Path | None,
    output: Path | None,
    equate: tuple[str, ...],
    counts: Path | None,
    under: str,
    seconds: float,
    as_json: bool,
    **request: Any,
) -> None:
    """Estimate a model's parameters from DATA by maximum likelihood, or from summaries."""
    from derive.api.study import load
    from derive.data import Fit, Fits
    from derive.data.reading.sheets import check_output

    if output and not (request["per_subject"] or request["by"]):
        raise InputError("-o writes the fits of --per-subject or --by; for one fit, use --json")
    check_output(output, file, data)
    study = load(file, seconds)
    found: Fit | Fits
    if equate or counts:
        if any([request.pop(name) for name in ("given", "score", "per_subject", "by")]):  # noqa: C419
            raise InputError("--given, --score, --per-subject and --by are not for summaries")
        observed = equate if data else dict(map(_equation, equate))
        found = study.fit_summaries(
            observed=observed, counts=counts, data=data, under=under, **request
        )
    elif data is None or under:
        raise InputError("give DATA to fit, or else --equate or --counts, which --under applies to")
    else:
        found = study.fit(data, **request)
    if as_json:
        options.print_json(found.as_dict())
    else:
        click.echo(found)
    if isinstance(found, Fits):
        if output:
            found.write(output)
        if found.failures:
            raise NoMethod(f"{found.failures} of the {len(found)} fits failed")


def _equation(text: str) -> tuple[str, list[str]]:
    question, _, value = text.rpartition("=")
    if not question.strip() or question.endswith(("=", "<", ">", "!")):
        raise InputError(
            f"--equate {text!r} needs a value, as in QUESTION=7.8, or DATA to give one"
        )
    return question.strip(), re.split(r"\+/?-|±", value)
