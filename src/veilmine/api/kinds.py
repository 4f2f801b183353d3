"""The kinds of pattern whose learners lie in several layers: itemsets, rules, shapes and motifs."""

from veilmine.api.specs import ItemsetSpec, MotifSpec, RuleSpec, ShapeSpec
from veilmine.errors import InputError
from veilmine.io.output.options import Output, PlotOutput
from veilmine.kinds import Kind
from veilmine.series.parameters import MotifOptions
from veilmine.series.shapes.parameters import ShapeOptions
from veilmine.spec import option


class ItemsetOutput(Output):
    extra_formats = ("fimi", "spmf", "pmml", "html")


class RuleOutput(Output):
    extra_formats = ("spmf", "pmml", "html")


class MotifOutput(PlotOutput):
    extra_formats = ("html",)
    exact_rows = ("occurrences", "unusual", "shares")

    occurrences: bool = option(False, "", "List each window that has a pattern.")

    @property
    def rows(self) -> str | None:
        return "occurrences" if self.occurrences else None


class ShapeOutput(MotifOutput):
    unusual: bool = option(False, "", "List all unusual windows.")
    curves: bool = option(False, "", "List the shapes' curves and bands, a row for each reading.")
    shares: bool = option(False, "", "List each series' share of each shape.")

    def _check(self) -> None:
        if self.occurrences + self.unusual + self.curves + self.shares > 1:
            raise InputError("Give only one of --occurrences, --unusual, --curves and --shares.")

    @property
    def rows(self) -> str | None:
        listed = (name for name in ("unusual", "curves", "shares") if getattr(self, name))
        return next(listed, super().rows)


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
SHAPES = Kind(
    name="shapes",
    summary="Find the typical days, weeks or beats of time series, and the unusual ones.",
    example="""
        veilmine shapes load.csv --window 1d
        veilmine shapes meters.csv --window 1d --series-id meter --top 5 --curves -o days.csv
        veilmine shapes meters.csv --window 1d --series-id id --epsilon 1 --privacy-unit series
    """,
    common="window series_id top epsilon plot output",
    spec=ShapeSpec,
    output=ShapeOutput,
    data="series",
    find="veilmine.api.shapes:find_shapes",
    result="veilmine.series.shapes.results:Shapes",
    page="veilmine.report.series.shape_page:shape_page",
    plot="veilmine.report.plots.shapes:plot_shapes",
    pooled="veilmine.federation.learners.shapes:find_shapes",
    search=ShapeOptions,
)
MOTIFS = Kind(
    name="motifs",
    summary="Find the shapes that recur in time series.",
    example="""
        veilmine motifs meter.csv --window 1d --word 6 --series-id meter --plot days.png
        veilmine motifs readings.txt --window 100 --word 5 --step 1 --normalize window
        veilmine motifs load.csv --window 1d --word 4 --normalize window --epsilon 1
    """,
    common="window word series_id top epsilon plot output",
    spec=MotifSpec,
    output=MotifOutput,
    data="series",
    find="veilmine.api.motifs:find_motifs",
    result="veilmine.series.motifs.results:Motifs",
    page="veilmine.report.series.motif_page:motif_page",
    plot="veilmine.report.plots.motifs:plot_motifs",
    pooled="veilmine.federation.learners.motifs:find_motifs",
    search=MotifOptions,
)
