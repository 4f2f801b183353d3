"""A private run's reading, without its look."""

from veilmine.series.read.private import PrivateSeriesTable
from veilmine.series.read.tables import SeriesReader
from veilmine.series.units import SeriesSource


def read_private(data, options, *, by_clock):
    series = SeriesReader(data, options, PrivateSeriesTable, by_clock=by_clock).read()
    return [each for each in series if len(each)]


def bounded(search, data, options):
    """The rows that a search's queries sum over."""
    return search.apply(SeriesSource(data, options, search.unit)).rows
