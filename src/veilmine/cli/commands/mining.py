"""`veilmine itemsets` and `rules`."""

import typer

from veilmine.api.specs import ItemsetSpec, RuleSpec
from veilmine.cli.arguments import Source
from veilmine.cli.command import command
from veilmine.cli.output import Output, check_spared, show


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
        common="min_support top baskets epsilon person output",
    )(itemsets)
    command(
        app,
        example="""
            veilmine rules table.csv --min-support 0.05 --min-confidence 0.9
            veilmine rules table.vmine --min-support 0.01 --target outcome --prune --top 20
        """,
        common="target min_support min_confidence top baskets epsilon person output",
    )(rules)


def itemsets(source: Source, spec: ItemsetSpec, output: ItemsetOutput) -> None:
    """Find the sets of values that many rows share."""
    from veilmine.api.itemsets import frequent_itemsets

    check_spared(spec.ledger, output.output)
    show(frequent_itemsets(source, **spec.keywords()), output, whole=spec.top is not None)


def rules(source: Source, spec: RuleSpec, output: RuleOutput) -> None:
    """Find association rules: rows with these values tend to have those."""
    from veilmine.api.itemsets import association_rules

    check_spared(spec.ledger, output.output)
    show(association_rules(source, **spec.keywords()), output, whole=spec.top is not None)
