"""The options and the `Kind` of motifs. Importing this module loads no heavy package."""

from veilmine.errors import InputError
from veilmine.kinds import Kind
from veilmine.motifs.parameters import MotifOptions
from veilmine.series.specs import SeriesOutput, SeriesSpec
from veilmine.spec import option, real


class MotifSpec(MotifOptions, SeriesSpec):
    min_privacy: float | None = option(
        None,
        "LEVEL",
        "Use the largest alphabet with at least this privacy level, in the data's units.",
        real(above=True),
    )
    tradeoff: bool = option(False, "", "Show privacy level and information loss by alphabet size.")

    def _check(self) -> None:
        if self.epsilon is not None and (self.min_privacy is not None or self.tradeoff):
            raise InputError(
                "`--min-privacy` and `--tradeoff` look at the readings without noise. Leave them "
                "out, or leave out `--epsilon`."
            )


KIND = Kind(
    name="motifs",
    summary="Find the shapes that recur in time series.",
    example="""
        veilmine motifs meter.csv --window 1d --word 6 --series-id meter --plot days.png
        veilmine motifs readings.txt --window 100 --word 5 --step 1 --normalize window
        veilmine motifs load.csv --window 1d --word 4 --normalize window --epsilon 1
    """,
    common="window word series_id top epsilon plot output",
    spec=MotifSpec,
    output=SeriesOutput,
    data="series",
    find="veilmine.motifs.finding:find_motifs",
    result="veilmine.motifs.results:Motifs",
    page="veilmine.motifs.page:motif_page",
    plot="veilmine.motifs.page:plot_motifs",
    pooled="veilmine.motifs.pooled:pooled_motifs",
    search=MotifOptions,
)
