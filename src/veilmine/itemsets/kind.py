"""The specs and the `Kind` of itemsets and of rules. Importing this loads no heavy package."""

from veilmine.density.settings import LearningOptions
from veilmine.errors import InputError
from veilmine.guarantee.options import PrivacyOptions, ReleaseOptions
from veilmine.io.options import ClusterOptions, JoiningOptions
from veilmine.io.output.options import Output
from veilmine.itemsets.request import MiningOptions, RuleRequest
from veilmine.kinds import Kind


class ItemsetSpec(
    MiningOptions, ReleaseOptions, PrivacyOptions, JoiningOptions, LearningOptions, ClusterOptions
):
    def _check(self) -> None:
        if self.scheduler is not None and self.epsilon is None:
            raise InputError(
                "Without `--epsilon`, give `--scheduler` to learn, and mine its model."
            )


class RuleSpec(RuleRequest, ItemsetSpec):
    def _check(self) -> None:
        self._set(intervals=self.intervals or self.by_risk)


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
