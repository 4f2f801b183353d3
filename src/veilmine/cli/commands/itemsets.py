"""`veilmine itemsets`."""

from typing import Annotated

import typer
from typer import Option

from veilmine.cli.command import command
from veilmine.cli.options.learning import Learning
from veilmine.cli.options.mining import Mining, SourceArgument, show
from veilmine.cli.options.reading import Reading
from veilmine.cli.output import Output


class ItemsetOutput(Output):
    extra_formats = ("fimi", "spmf", "pmml")


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine itemsets table.csv --min-support 0.05
            veilmine itemsets table.vmine --top 20 --kind closed --with job=nurse
            veilmine itemsets baskets.txt --baskets --min-count 5 --method apriori -o sets.spmf
        """,
    )(itemsets)


def itemsets(
    source: SourceArgument,
    mining: Mining,
    reading: Reading,
    learning: Learning,
    output: ItemsetOutput,
    target: Annotated[
        str | None, Option(metavar="COLUMN|ITEM", help="Rank by chi-square against this.")
    ] = None,
) -> None:
    """Find the sets of values that many rows share."""
    from veilmine.itemsets.frequent import frequent_itemsets

    keywords = {**mining.keywords(), **reading.keywords(), **learning.keywords()}
    show(frequent_itemsets(source, target=target, **keywords), output, whole=mining.top is not None)
