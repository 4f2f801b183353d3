"""`veilmine confirm`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from veilmine.cli.command import command
from veilmine.cli.commands.learn import check_target
from veilmine.cli.options.mining import show
from veilmine.cli.options.privacy import Privacy, check_spared
from veilmine.cli.options.reading import Data, Reading
from veilmine.cli.output import Output


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine confirm rules.json held-out.csv --significant
            veilmine confirm rules.json table.csv --epsilon 1 --schema table.schema.json
        """,
    )(confirm)


def confirm(
    result: Annotated[
        Path, Argument(metavar="RESULT.json", help="What itemsets or rules wrote with -o.")
    ],
    data: Data,
    privacy: Privacy,
    reading: Reading,
    output: Output,
    significant: Annotated[
        bool, Option("--significant", help="Only rules whose lift is above 1 beyond chance.")
    ] = False,
    person: Annotated[
        str | None, Option(metavar="COL", help="A person's rows are one draw, and one unit.")
    ] = None,
    max_rows: Annotated[
        int | None,
        Option(metavar="N", help="With --epsilon: the most rows a person counts as. Default: 1."),
    ] = None,
) -> None:
    """Count saved itemsets or rules on data, and say which rules stand.

    Use rows that did not propose them, or --epsilon on the rows of the release that did.
    """
    check_spared(privacy.ledger, output.output)
    if output.output is not None:
        check_target(output.output, [*data, *filter(None, [reading.schema])])

    from veilmine.api.confirm import confirm as count_afresh

    confirmed = count_afresh(
        result,
        data,
        significant=significant,
        person=person,
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        ledger=privacy.ledger,
        max_rows=max_rows,
        **reading.keywords(),
    )
    show(confirmed, output, whole=False)
