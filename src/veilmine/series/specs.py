"""The options that the commands on series share. No heavy package is imported."""

from veilmine.guarantee.options import LedgerOptions, SeriesPrivacy
from veilmine.io.options import ClusterOptions
from veilmine.io.output.options import PlotOutput
from veilmine.series.parameters import StepOption
from veilmine.series.read.series_options import SeriesOptions, SeriesReading
from veilmine.spec import option


class SeriesSpec(StepOption, SeriesPrivacy, LedgerOptions, SeriesReading, ClusterOptions):
    @property
    def series_options(self) -> SeriesOptions:
        return SeriesOptions.of(**self.keywords(SeriesReading))


class SeriesOutput(PlotOutput):
    extra_formats = ("html",)
    exact_rows = ("occurrences", "unusual", "shares")

    occurrences: bool = option(False, "", "List each window that has a pattern.")

    @property
    def rows(self) -> str | None:
        return "occurrences" if self.occurrences else None
