"""`derive simulate`."""

import sys
from pathlib import Path
from typing import Any

import click

from derive.cli import data_options, options


@click.command("simulate")
@click.argument("file", type=options.PATH)
@options.at
@click.option("--subjects", type=click.IntRange(1), help="By default 100, or those of --outcomes.")
@click.option("--trials", type=click.IntRange(1), help="How many trials each subject has.")
@click.option("--until", type=click.FloatRange(0), help="With clocks: the time at which to stop.")
@data_options.seed
@click.option("-o", "--output", type=options.PATH, help="The CSV file; by default it is printed.")
@click.option("--states", is_flag=True, help="Add the states; with clocks, a row for the start.")
@click.option("--under", default="", metavar="SCENARIO", help="Begin as this scenario does.")
@click.option("--settling", type=click.FloatRange(0), help="How long its asymptote takes.")
@click.option("--outcomes", type=options.PATH, help="The data of a real experiment to follow.")
@click.option("--given", multiple=True, metavar="DRAW", help="A draw to take from those data.")
@data_options.layout
@click.option("--target", type=click.Choice(["numpy", "numba"]), default="numpy")
def command(file: Path, output: Path | None, **request: Any) -> None:
    """Simulate subjects, and write a row for each trial or event."""
    from derive.data import simulate
    from derive.data.reading.sheets import check_output, write_rows
    from derive.language.file import read_file
    from derive.verify.workbook import Workbook

    check_output(output, file, request["outcomes"])
    simulation = simulate(Workbook(read_file(file)), **request)
    if output:
        simulation.write(output)
    else:
        write_rows(sys.stdout, simulation.columns)
