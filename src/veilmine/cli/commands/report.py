"""`veilmine report`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from veilmine._runtime import progress
from veilmine.cli.command import command
from veilmine.cli.options.learning import Learning
from veilmine.cli.options.mining import Mining, RuleOptions, SourceArgument
from veilmine.cli.options.reading import Reading


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine report release.vmine -o report.html
            veilmine report table.csv --min-support 0.02 --target outcome --prune -o report.html
        """,
    )(report)


def report(
    source: SourceArgument,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The page to write, ending in .html.")
    ],
    wanted: RuleOptions,
    mining: Mining,
    reading: Reading,
    learning: Learning,
) -> None:
    """Write a web page to hand on: the protection that applies, rules, itemsets and dependence.

    With no threshold, both the support and the confidence are chosen to suit the data. For time
    series, add -o report.html to `veilmine motifs`.
    """
    from veilmine.report.writing import write_report

    keywords = {**asdict(wanted), **mining.keywords(), **reading.keywords(), **learning.keywords()}
    write_report(source, output, **keywords)
    progress.note(f"Wrote {output}. Its first section says what protects it.")
