"""`veilmine itemsets` and `rules`."""

from dataclasses import asdict
from typing import Annotated

import typer
from typer import Option

from veilmine.cli.command import command
from veilmine.cli.options.learning import Learning
from veilmine.cli.options.mining import Mining, RuleOptions, SourceArgument, show
from veilmine.cli.options.reading import Reading
from veilmine.cli.output import Output


class ItemsetOutput(Output):
    extra_formats = ("fimi", "spmf", "pmml")


class RuleOutput(Output):
    extra_formats = ("spmf", "pmml")


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine itemsets table.csv --min-support 0.05
            veilmine itemsets table.vmine --top 20 --kind closed --with job=nurse
            veilmine itemsets baskets.txt --baskets --min-count 5 --method apriori -o sets.spmf
        """,
    )(itemsets)
    command(
        app,
        example="""
            veilmine rules table.csv --min-support 0.05 --min-confidence 0.9
            veilmine rules table.vmine --min-support 0.01 --target outcome --prune --top 20
        """,
    )(rules)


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
    from veilmine.api.itemsets import frequent_itemsets

    keywords = {**mining.keywords(), **reading.keywords(), **learning.keywords()}
    show(frequent_itemsets(source, target=target, **keywords), output, whole=mining.top is not None)


def rules(
    source: SourceArgument,
    wanted: RuleOptions,
    mining: Mining,
    reading: Reading,
    learning: Learning,
    output: RuleOutput,
) -> None:
    """Find association rules: rows with these values tend to have those."""
    from veilmine.api.itemsets import association_rules

    keywords = {**asdict(wanted), **mining.keywords(), **reading.keywords(), **learning.keywords()}
    show(association_rules(source, **keywords), output, whole=mining.top is not None)
