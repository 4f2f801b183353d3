"""`veilmine report`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from veilmine._runtime import progress
from veilmine.cli.command import command
from veilmine.cli.options.learning import Learning
from veilmine.cli.options.mining import Mining, RuleOptions
from veilmine.cli.options.reading import Reading


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine report release.vmine -o report.html
            veilmine report table.csv --min-support 0.02 --target outcome --prune -o report.html
            veilmine report shapes.json --name "the meters of 2024" -o days.html
        """,
    )(report)


def report(
    source: Annotated[
        list[str],
        Argument(
            metavar="SOURCE",
            help="A .vmine model, data files (- is standard input), or the JSON that itemsets, "
            "rules, confirm, motifs or shapes wrote.",
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The page to write, ending in .html.")
    ],
    wanted: RuleOptions,
    mining: Mining,
    reading: Reading,
    learning: Learning,
    name: Annotated[
        str | None,
        Option(metavar="TEXT", help="What the title calls the data. Default: the file's name."),
    ] = None,
) -> None:
    """Write a web page to hand on: who may have it, its findings, and all the patterns.

    With no threshold, they are chosen to suit the data. A saved result is shown as it is.
    """
    from veilmine.report.writing import write_report

    keywords = {**asdict(wanted), **mining.keywords(), **reading.keywords(), **learning.keywords()}
    write_report(source, output, name=name, **keywords)
    progress.note(f"Wrote {output}. It opens by saying who may have it.")
