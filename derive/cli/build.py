"""`derive build`."""

import sys
from pathlib import Path
from typing import Any

import click

from derive.cli import options


@click.command("build")
@click.argument("paths", nargs=-1, type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    default="generated",
    show_default=True,
    help="The folder to write into.",
)
@click.option(
    "--target",
    type=click.Choice(["numpy", "numba"]),
    default="numpy",
    show_default=True,
    help="What the modules compute with.",
)
@click.option("--check", is_flag=True, help="Write nothing; fail if the output is stale.")
@click.option("--pdf", is_flag=True, help="Also compile each appendix, with latexmk.")
@click.option("--html", is_flag=True, help="Also write each appendix as one web page.")
@click.option(
    "--width",
    type=click.FloatRange(150, 550),
    default=345.0,
    show_default=True,
    help="The width of a line of text, in points.",
)
@click.option(
    "--templates",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of templates to use in place of derive's.",
)
@click.option("-j", "--jobs", type=click.IntRange(1), help="How many files to build at once.")
@options.time_limit
def command(
    paths: tuple[Path, ...], output: Path, target: str, width: float, seconds: float, **rest: Any
) -> None:
    """Derive, check, and write modules and appendices. PATHS defaults to `derivations`."""
    from derive.build.driver import Options, build
    from derive.build.layout import documents
    from derive.build.records import Recipe

    found = documents(paths or [Path("derivations")])
    count = sum(len(document.sources) for document in found)
    chosen = Options(Recipe(target, width, seconds), **rest)
    with click.progressbar(
        [source for document in found for source in document.sources],
        show_pos=True,
        show_eta=False,
        item_show_func=lambda path: path and path.name,
        file=sys.stderr,
        hidden=count < 2 or not sys.stderr.isatty(),
    ) as bar:
        report = build(found, output, chosen, lambda path: bar.update(1, path))
    for problem in report.problems:
        click.echo(problem, err=True)
    if report.status:
        click.echo(f"{output} was left as it is", err=True)
        sys.exit(report.status)
    counts = {"file": count, "result": report.results, "claim": report.claims}
    summary = ", ".join(f"{number} {noun}{'s' * (number != 1)}" for noun, number in counts.items())
    state = (
        f"{len(report.changed)} changed in {output}"
        if report.changed
        else f"{output} is up to date"
    )
    click.echo(f"{summary}; {state}")
