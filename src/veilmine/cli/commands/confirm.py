"""`veilmine confirm`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from veilmine.api.specs import ConfirmSpec
from veilmine.cli.arguments import Data
from veilmine.cli.command import command
from veilmine.cli.output import Output, show


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine confirm rules.json held-out.csv --significant
            veilmine confirm hypotheses.txt table.csv --epsilon 1 --person patient
        """,
        common="significant epsilon person schema output",
    )(confirm)


def confirm(
    result: Annotated[
        Path,
        Argument(
            metavar="LIST",
            help="What itemsets, rules or sequences wrote with -o, or a text file with a pattern a "
            "line, such as: age>=50, sex=f -> died=yes",
        ),
    ],
    data: Data,
    spec: ConfirmSpec,
    output: Output,
) -> None:
    """Count a list of itemsets or rules on data, and say which rules stand.

    Use rows that did not propose them, or --epsilon on the rows of the release that did.
    """
    from veilmine.api.confirm import confirm as count_afresh

    show(count_afresh(result, data, **spec.keywords()), output, data)
