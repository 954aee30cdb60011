"""`derive ask`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from derive.cli import options


@click.command("ask")
@click.argument("file", type=options.PATH)
@click.argument("question")
@options.at
@click.option("--digits", type=int, default=20, show_default=True, help="Digits of the value.")
@click.option("--under", default="", help="A scenario, or an approximation: expected_operator.")
@click.option("--given", multiple=True, metavar="CONDITION", help="A condition on the parameters.")
@click.option("--simulate", is_flag=True, help="Estimate by simulation, with a standard error.")
@click.option("--subjects", type=click.IntRange(2), help="How many subjects to simulate.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The simulation's seed.")
@click.option("--plot", type=options.PATH, help="Draw the answer into a PNG, PDF or SVG file.")
@options.assignments("--over", metavar="NAME=DOMAIN", help="A plot's axis, such as n=1..25.")
@click.option("--certificate", type=options.PATH, help="Save the answer with its proof, as JSON.")
@options.time_limit
@options.as_json
def command(file: Path, as_json: bool, seconds: float, **request: Any) -> None:
    """Answer a question, or one of the file's results by name."""
    answer = options.on_study(partial(_answer, **request), file, seconds)
    if as_json:
        options.print_json(answer)
        return
    click.echo(answer["formula"] or "no formula")
    lines = [("status", answer["status"]), *(("provided", test) for test in answer["conditions"])]
    lines += [("value", answer["value"]), ("error", answer.get("standard_error"))]
    lines += [("bounds", answer["bounds"] and " to ".join(answer["bounds"]))]
    for label, text in [*lines, *(("note", note) for note in answer["notes"])]:
        if text is not None:
            click.echo(f"  {label + ':':9} {text}")


def _answer(
    study: Any,
    question: str,
    at: dict[str, str],
    digits: int,
    under: str,
    given: tuple[str, ...],
    simulate: bool,
    subjects: int | None,
    seed: int,
    plot: Path | None,
    over: dict[str, str],
    certificate: Path | None,
) -> dict[str, Any]:
    from derive.errors import InputError
    from derive.solve.result import Status
    from derive.writing import write

    if simulate and certificate:
        raise InputError(
            "a simulated answer has no proof, so --certificate cannot go with --simulate"
        )
    if simulate:
        found = study.estimate(question, at, under=under, subjects=subjects, seed=seed)
        return dict.fromkeys(["formula", "latex", "bounds"]) | {
            "conditions": [],
            "status": str(Status.SIMULATED),
            "value": f"{found.value:#.15g}",
            "standard_error": f"{found.standard_error:.3g}",
            "notes": list(found.notes),
        }
    answer = study.ask(question, at, under=under, given=list(given))
    if certificate:
        write(certificate, study.workbook.certificate(answer.result))
    if plot:
        answer.plot(plot, over)
    return answer.as_dict(digits)
