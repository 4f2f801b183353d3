"""The kinds of pattern whose learners lie in several layers: itemsets and rules."""

from veilmine.api.specs import ItemsetSpec, RuleSpec
from veilmine.io.output.options import Output
from veilmine.kinds import Kind


class ItemsetOutput(Output):
    extra_formats = ("fimi", "spmf", "pmml", "html")


class RuleOutput(Output):
    extra_formats = ("spmf", "pmml", "html")


RULES = Kind(
    name="rules",
    summary="Find association rules: rows with these values tend to have those.",
    example="""
        veilmine rules table.csv --min-support 0.05 --min-confidence 0.9
        veilmine rules table.vmine --min-support 0.01 --target outcome --prune --top 20
    """,
    common="target min_support min_confidence top baskets epsilon person output",
    spec=RuleSpec,
    output=RuleOutput,
    data="table",
    find="veilmine.api.itemsets:association_rules",
    result="veilmine.itemsets.results.patterns:Rules",
    page="veilmine.report.writing:pattern_result_page",
)
ITEMSETS = Kind(
    name="itemsets",
    summary="Find the sets of values that many rows share.",
    example="""
        veilmine itemsets table.csv --min-support 0.05
        veilmine itemsets table.vmine --top 20 --kind closed --with job=nurse
        veilmine itemsets baskets.txt --baskets --min-count 5 --method apriori -o sets.spmf
    """,
    common="min_support top baskets epsilon person output",
    spec=ItemsetSpec,
    output=ItemsetOutput,
    data="table",
    find="veilmine.api.itemsets:frequent_itemsets",
    result="veilmine.itemsets.results.patterns:Itemsets",
    page="veilmine.report.writing:pattern_result_page",
)
