"""`veilmine rules`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, ClassVar

import typer
from typer import Option

from veilmine.cli.commands.itemsets import Mining, Source, show
from veilmine.cli.frame import command
from veilmine.cli.learning import Learning
from veilmine.cli.output import Output
from veilmine.cli.reading import Reading
from veilmine.itemsets.request import DEFAULT_CONFIDENCE


@dataclass(frozen=True, kw_only=True)
class RuleOptions:
    """Which rules to keep."""

    min_confidence: Annotated[
        float | None,
        Option(metavar="C", help=f"Default: {DEFAULT_CONFIDENCE}, or none if --min-lift is given."),
    ] = None
    min_lift: Annotated[
        float | None, Option(metavar="L", help="The least lift; 1 is independence.")
    ] = None
    target: Annotated[
        str | None, Option(metavar="COLUMN|ITEM", help="Only rules that predict this.")
    ] = None
    prune: Annotated[
        bool, Option("--prune", help="Drop a rule if a simpler one is as confident.")
    ] = False
    sort_by: Annotated[
        str, Option(metavar="lift|confidence|support", help="The order. Default: lift.")
    ] = "lift"


class RuleOutput(Output):
    extra_formats = ("spmf", "pmml")
    extensions: ClassVar[Mapping[str, str]] = {"xml": "pmml"}


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine rules table.csv --min-support 0.05 --min-confidence 0.9
            veilmine rules table.vmine --min-support 0.01 --target outcome --prune --top 20
        """,
    )(rules)


def rules(
    source: Source,
    wanted: RuleOptions,
    mining: Mining,
    reading: Reading,
    learning: Learning,
    output: RuleOutput,
) -> None:
    """Find association rules: rows with these values tend to have those."""
    from veilmine.itemsets.rules import association_rules

    keywords = {**asdict(wanted), **mining.keywords(), **reading.keywords(), **learning.keywords()}
    show(association_rules(source, **keywords), output, whole=mining.top is not None)
