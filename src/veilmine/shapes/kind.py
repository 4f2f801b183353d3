"""The options and the `Kind` of shapes. Importing this module loads no heavy package."""

from veilmine.errors import InputError
from veilmine.kinds import Kind
from veilmine.series.specs import SeriesOutput, SeriesSpec
from veilmine.shapes.parameters import ShapeOptions, SideBySide
from veilmine.spec import option


class ShapeSpec(ShapeOptions, SeriesSpec):
    pass


class ShapeOutput(SeriesOutput):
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


KIND = Kind(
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
    find="veilmine.shapes.finding:find_shapes",
    result="veilmine.shapes.results:Shapes",
    page="veilmine.shapes.page:shape_page",
    plot="veilmine.shapes.page:plot_shapes",
    pooled="veilmine.shapes.pooled:pooled_shapes",
    search=SideBySide,
)
