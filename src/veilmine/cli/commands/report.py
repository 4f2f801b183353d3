"""`veilmine report`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from veilmine._runtime import progress
from veilmine.api.specs import ReportSpec
from veilmine.cli.command import command


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine report release.vmine -o report.html
            veilmine report table.csv --min-support 0.02 --target outcome --prune -o report.html
            veilmine report shapes.json --name "the meters of 2024" -o days.html
        """,
        common="target min_support baskets epsilon person name",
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
    spec: ReportSpec,
) -> None:
    """Write a web page to hand on: who may have it, its findings, and all the patterns.

    With no threshold, they are chosen to suit the data. A saved result is shown as it is.
    """
    from veilmine.report.writing import write_report

    write_report(source, output, **spec.keywords())
    progress.note(f"Wrote {output}. It opens by saying who may have it.")
