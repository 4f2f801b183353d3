"""`veilmine rules`."""

from dataclasses import asdict

import typer

from veilmine.cli.command import command
from veilmine.cli.options.learning import Learning
from veilmine.cli.options.mining import Mining, RuleOptions, SourceArgument, show
from veilmine.cli.options.reading import Reading
from veilmine.cli.output import Output


class RuleOutput(Output):
    extra_formats = ("spmf", "pmml")


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine rules table.csv --min-support 0.05 --min-confidence 0.9
            veilmine rules table.vmine --min-support 0.01 --target outcome --prune --top 20
        """,
    )(rules)


def rules(
    source: SourceArgument,
    wanted: RuleOptions,
    mining: Mining,
    reading: Reading,
    learning: Learning,
    output: RuleOutput,
) -> None:
    """Find association rules: rows with these values tend to have those."""
    from veilmine.itemsets.rules.association import association_rules

    keywords = {**asdict(wanted), **mining.keywords(), **reading.keywords(), **learning.keywords()}
    show(association_rules(source, **keywords), output, whole=mining.top is not None)
